//! A session ends, one way or another, and the work in its trees is saved.

use crate::lab::*;

/// A terminal in a tree with work. With autosave off, only the session's end can save it.
fn at_work(lab: &Lab, shell: Shell) -> (Folder, State, Terminal) {
    lab.git("config wt.autosave false");
    let tree = lab.new_tree("login");
    let terminal = lab.terminal(shell).enter(&tree);
    tree.sh(WORK);
    let before = tree.state();
    (tree, before, terminal)
}

fn ctrl_d(mut terminal: Terminal) {
    terminal.end_with("\x04");
}

fn two_hangups(mut terminal: Terminal) {
    signal(terminal.pid(), libc::SIGHUP);
    signal(terminal.pid(), libc::SIGHUP);
    terminal.wait_for_the_end();
}

fn exec_another_program(mut terminal: Terminal) {
    terminal.end_with("exec true\n");
}

fn hang_up_on_a_job(terminal: Terminal) {
    terminal.start("exec sleep 600");
    terminal.hang_up();
}

fn the_work_is_committed_once_and_nothing_keeps_running(shell: Shell) {
    for end in [
        Terminal::exit,
        ctrl_d,
        Terminal::hang_up,
        two_hangups,
        hang_up_on_a_job,
        Terminal::kill,
        exec_another_program,
    ] {
        let lab = Lab::new();
        let (tree, before, terminal) = at_work(&lab, shell);

        end(terminal);
        lab.wait_for_wip("login");
        lab.wait_until_idle();

        assert_eq!(tree.status(), "");
        assert_eq!(lab.show("login:docs/notes.md"), NOTES.trim());
        assert_eq!(lab.rev("login~"), lab.rev("main"));
        let reasons: Vec<_> = lab
            .snapshots("login")
            .iter()
            .map(|row| row["reason"].clone())
            .collect();
        assert_eq!(reasons, ["session-end"]);
        lab.assert_restores(&tree, &before);
    }
}
in_every_shell!(the_work_is_committed_once_and_nothing_keeps_running);

fn the_trap_saves_without_the_keeper_and_says_so(shell: Shell) {
    let lab = Lab::new();
    let (_, _, mut terminal) = at_work(&lab, shell);
    wait_until("there is a keeper", || !lab.keepers().is_empty());
    lab.keepers()
        .into_iter()
        .for_each(|pid| signal(pid, libc::SIGKILL));
    terminal.clear_screen();

    terminal.end_with("exit\n");

    lab.wait_for_wip("login");
    terminal.wait_for("login");
}
in_every_shell!(the_trap_saves_without_the_keeper_and_says_so);

#[test]
fn a_keeper_that_polls_notices_a_killed_shell() {
    let lab = Lab::new();
    lab.set_env("WT_POLL", "1");
    let (_, _, terminal) = at_work(&lab, Shell::Zsh);

    terminal.kill();

    lab.wait_for_wip("login");
    lab.wait_until_idle();
}

#[test]
fn after_a_power_cut_the_next_command_finishes_the_session() {
    let lab = Lab::new();
    let (tree, before, _terminal) = at_work(&lab, Shell::Bash);
    lab.kill_everything();

    lab.wt("list").success();

    lab.wait_for_wip("login");
    lab.wait_until_idle();
    lab.assert_restores(&tree, &before);
}

fn a_multiplexer_does_not_hold_the_tree(command: &str) {
    let lab = Lab::new();
    lab.git("config wt.autosave false");
    lab.home.write(".zshrc", Shell::Zsh.init_line(""));
    let (tree, _) = lab.tree_with_work("login");
    // The server stands in the tree that it was started in.
    tree.sh(
        "tmux -S $LAB/tmux new -ds work 'zsh -i'; tmux -S $LAB/tmux new -ds other -c / 'sleep 600'
        tmux -S $LAB/tmux send -t work 'touch ~/ready' Enter",
    );
    wait_until("the shell has started", || lab.home.has("ready"));

    lab.sh(&format!("tmux -S $LAB/tmux {command}"));

    lab.wait_for_wip("login");
}
cases!(a_multiplexer_does_not_hold_the_tree {
    pane_killed: ("kill-session -t work"),
    server_killed: ("kill-server")
});

fn every_tree_that_the_session_entered_is_saved_and_no_other(shell: Shell) {
    let lab = Lab::new();
    lab.sh("git worktree add -qb plain '../by hand'; git worktree add -qb linked ../linked; ln -s linked/src ../link");
    let (unvisited, untouched) = lab.tree_with_work("unvisited");
    let terminal = lab.terminal(shell);
    for line in [
        "wt new made --no-cd",
        "cd '../by hand/src'",
        "cd $LAB/link",
        "cd $LAB/repo",
    ] {
        terminal.run(line);
    }
    lab.sh("for tree in . .worktrees/made ../by* ../linked; do echo work > \"$tree/a.txt\"; done");

    terminal.hang_up();

    for branch in ["made", "plain", "linked"] {
        lab.wait_for_wip(branch);
    }
    lab.wait_until_idle();
    unvisited.assert_is(&untouched);
    assert_eq!(lab.status(), " M a.txt");
    assert!(!lab.has_wip("main"));
}
in_every_shell!(every_tree_that_the_session_entered_is_saved_and_no_other);

#[test]
fn a_session_may_span_repositories() {
    let lab = Lab::new();
    lab.root.sh("git clone -q origin.git second");
    let (first, _, terminal) = at_work(&lab, Shell::Zsh);
    let second = lab.at(lab.root.at("second").wt("new login").success().out());
    let terminal = terminal.enter(&second).enter(&lab.home);
    second.sh(WORK);

    terminal.kill();

    wait_until("both are committed", || {
        first.has_wip("login") && second.has_wip("login")
    });
}

fn entering_and_working_on_one_line_counts(shell: Shell) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    let terminal = lab.terminal(shell);
    terminal.press("cd .worktrees/login && sh -c 'echo half > half.txt; exec sleep 600'\n");
    wait_until("the job has written", || tree.has("half.txt"));

    terminal.hang_up();

    lab.wait_for_wip("login");
}
in_every_shell!(entering_and_working_on_one_line_counts);

#[test]
fn an_untouched_tree_gets_no_commit() {
    let lab = Lab::new();

    lab.terminal(Shell::Zsh)
        .enter(&lab.new_tree("login"))
        .exit();
    lab.wait_until_idle();

    assert_eq!(lab.rev("login"), lab.rev("main"));
}

#[test]
fn a_session_that_comes_back_finds_its_work_whoever_left_meanwhile() {
    let lab = Lab::new();
    let (tree, before, first) = at_work(&lab, Shell::Zsh);
    let second = lab.terminal(Shell::Fish).enter(&tree).enter(&lab.home);

    first.exit();
    let_the_keeper_catch_up(&lab);
    let _second = second.enter(&tree);

    tree.assert_is(&before);
}

#[test]
fn the_commit_waits_for_the_last_terminal_in_the_tree() {
    let lab = Lab::new();
    let (tree, before, first) = at_work(&lab, Shell::Zsh);
    let second = lab.terminal(Shell::Fish).enter(&tree);

    first.exit();
    lab.wait_until_saved(NOTES);
    let_the_keeper_catch_up(&lab);
    tree.assert_is(&before);

    second.exit();
    lab.wait_for_wip("login");
}

fn the_commit_waits_for_a_process_and_includes_its_late_write(mode: &str, job: &str) {
    let lab = Lab::new();
    lab.sh(&format!("git config wt.mode {mode}; mkfifo ~/go"));
    let (tree, _, terminal) = at_work(&lab, Shell::Bash);
    terminal.start(&format!("trap '' HUP; {job}"));
    wait_until("the job is ready", || lab.home.has("ready"));
    let before = tree.state();

    terminal.hang_up();
    lab.wait_until_saved(NOTES);
    let_the_keeper_catch_up(&lab);
    tree.assert_is(&before);
    lab.sh("echo > ~/go");
    lab.wait_until_idle();

    assert_eq!(tree.status(), "");
    lab.wt("restore login").success();
    assert_eq!(tree.read("late.txt"), "late\n");
}
cases!(the_commit_waits_for_a_process_and_includes_its_late_write {
    standing_inside: (
        "commit",
        "cd src; touch ~/ready; read _ < ~/go; echo late > ../late.txt"
    ),
    writing_from_outside: (
        "commit",
        "exec 3> late.txt; cd /; touch ~/ready; read _ < ~/go; echo late >&3"
    ),
    in_stash_mode: (
        "stash",
        "touch ~/ready; read _ < ~/go; echo late > late.txt"
    ),
});

/// Has the keeper finish a later session, so that it has had its chance to act on earlier ones.
fn let_the_keeper_catch_up(lab: &Lab) {
    let tree = lab.new_tree("later");
    let terminal = lab.terminal(Shell::Zsh).enter(&tree);
    tree.write("later.txt", "later\n");
    terminal.kill();
    wait_until("the later session is finished", || tree.status().is_empty());
}

#[test]
fn a_reader_does_not_hold_the_commit_back() {
    let lab = Lab::new();
    let (_, _, terminal) = at_work(&lab, Shell::Zsh);
    lab.sh("sleep 600 < .worktrees/login/a.txt > /dev/null 2>&1 &");

    terminal.exit();

    lab.wait_for_wip("login");
}

fn other_modes_leave_the_tree_as_it_is(mode: &str, snapshots: usize) {
    let lab = Lab::new();
    lab.git(&format!("config wt.mode {mode}"));
    let (tree, before, terminal) = at_work(&lab, Shell::Zsh);

    terminal.exit();
    lab.wait_until_idle();

    tree.assert_is(&before);
    assert_eq!(lab.wt("log --json").rows().len(), snapshots);
}
cases!(other_modes_leave_the_tree_as_it_is {
    snapshot: ("snapshot", 1),
    off: ("off", 0)
});

#[test]
fn a_slow_save_outlives_the_shell_and_its_window() {
    let lab = Lab::new();
    let (tree, _, mut terminal) = at_work(&lab, Shell::Zsh);
    tree.sh(
        "git config filter.slow.clean 'until test -e ~/go; do sleep 0.1; done; cat'
        echo 'notes.md filter=slow' > .gitattributes",
    );

    terminal.end_with("exit\n");
    drop(terminal);
    lab.home.write("go", "");

    lab.wait_for_wip("login");
}

#[test]
fn a_save_that_failed_is_reported_and_tried_again() {
    let lab = Lab::new();
    let (tree, _, mut terminal) = at_work(&lab, Shell::Bash);
    tree.sh("chmod 0 docs/notes.md");

    terminal.end_with("exit\n");
    terminal.wait_for("notes.md");
    tree.sh("chmod 644 docs/notes.md");

    wait_until("a later command has saved it", || {
        lab.wt("list").succeeded() && lab.holds(NOTES)
    });
}

#[test]
fn a_tree_removed_during_the_session_stays_removed_and_its_namesake_is_left_alone() {
    let lab = Lab::new();
    let (_, _, terminal) = at_work(&lab, Shell::Zsh);
    terminal.run("wt rm login; git branch -D login");
    let (namesake, before) = lab.tree_with_work("login");

    terminal.exit();
    lab.wait_until_idle();

    namesake.assert_is(&before);
}

fn a_script_is_a_session(shell: Shell, start: &str, end: &str, status: i32) {
    let lab = Lab::new();
    lab.home.write(
        "job",
        format!(
            "{start}\n{}wt new login\necho work > a.txt\n{end}",
            shell.init_line("")
        ),
    );

    lab.run(shell.name(), "../home/job").code(status);

    lab.wait_for_wip("login");
    lab.wait_until_idle();
}
cases!(a_script_is_a_session {
    bash: (Shell::Bash, "", "exit 3", 3),
    zsh: (Shell::Zsh, "", "exit 3", 3),
    strict_bash: (Shell::Bash, "set -euo pipefail", "false; exit 3", 1),
    strict_zsh: (Shell::Zsh, "set -euo pipefail", "false; exit 3", 1),
});

#[test]
fn a_fish_script_is_no_session() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    lab.home
        .write(Shell::Fish.rc_file(), Shell::Fish.init_line(""));

    tree.run("fish", "-c 'cd src'").success();
    lab.wait_until_idle();

    tree.assert_is(&before);
}
