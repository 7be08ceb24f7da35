//! Another program's git destroys nothing that has not been saved.

use crate::lab::*;

/// A manager like Hermes: it hides git's output, and force-removes its tree and branch as it ends.
const MANAGER: &str = r#"
    exec > /dev/null 2>&1
    finish() {
        trap '' HUP; trap - EXIT
        git worktree unlock agent; git worktree remove .worktrees/agent --force && git branch -D bot/agent
        echo $? > ~/status; mv ~/status ~/finished; exit
    }
    trap finish EXIT HUP
    git -c core.hooksPath=/dev/null worktree add -b bot/agent .worktrees/agent; git worktree lock agent
    touch ~/started; until test -e ~/quit; do sleep 0.1; done
"#;

fn manager_at_work(lab: &Lab, terminal: &Terminal) -> (Folder, State) {
    lab.git("config wt.autosave false");
    terminal.start(MANAGER);
    wait_until("the manager has started", || lab.home.has("started"));
    let tree = lab.at(".worktrees/agent");
    tree.sh(&format!(
        "git commit -q --allow-empty -m mine; {WORK} echo KEY=1 > .env"
    ));
    let before = tree.state();
    (tree, before)
}

fn a_managers_cleanup_goes_through_and_the_next_prompt_says_so_once(shell: Shell) {
    let lab = Lab::new();
    let terminal = lab.terminal(shell);
    let (tree, before) = manager_at_work(&lab, &terminal);

    lab.home.write("quit", "");
    terminal.wait_for("wt restore agent");

    assert!(lab.home.read("finished") == "0\n" && !tree.exists() && !lab.has_branch("bot/agent"));
    terminal.run("true");
    terminal.clear_screen();
    terminal.run("true");
    assert!(!terminal.screen().contains("wt restore"));
    lab.collect_garbage();
    lab.assert_restores(&tree, &before);
}
in_every_shell!(a_managers_cleanup_goes_through_and_the_next_prompt_says_so_once);

#[test]
fn when_the_window_closes_under_a_manager_the_next_terminal_says_so() {
    let lab = Lab::new();
    let terminal = lab.terminal(Shell::Zsh);
    let (tree, before) = manager_at_work(&lab, &terminal);

    terminal.hang_up();
    lab.wait_until_idle();

    assert!(lab.home.read("finished") == "0\n" && !tree.exists());
    lab.terminal(Shell::Fish).wait_for("wt restore agent");
    lab.assert_restores(&tree, &before);
}

#[test]
fn a_tree_that_a_manager_made_joins_the_session() {
    let lab = Lab::new();
    let terminal = lab.terminal(Shell::Bash);
    terminal.run(
        "sh -c 'git -C src -c core.hooksPath=/dev/null worktree add -b bot ../../agent; echo work > ../agent/a.txt'",
    );

    terminal.exit();

    lab.wait_for_wip("bot");
}

fn a_removal_is_understood(command: &str) {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    lab.sh("git config alias.wr 'worktree remove'; git config alias.nuke 'wr \"--force\"'; git config alias.w '-c a.b=c worktree'");

    lab.guarded(command).success();

    assert!(!tree.exists() && lab.has_branch("login"));
    lab.assert_restores(&tree, &before);
}
cases!(a_removal_is_understood {
    by_the_end_of_its_path: ("git worktree remove -f login"),
    with_an_abbreviated_flag: ("git worktree remove .worktrees/login/ --fo"),
    after_two_dashes: ("git worktree remove -ff -- .worktrees/login"),
    from_inside: ("cd .worktrees/login; git worktree remove -f ."),
    with_global_options: ("cd /; git --no-pager -C $LAB -C repo/src -c a.b=c worktree remove -f ../.worktrees/login"),
    with_a_git_dir_option: ("cd /; git --git-dir $LAB/repo/.git worktree remove -f login"),
    with_a_git_dir_variable: ("cd /; GIT_DIR=$LAB/repo/.git git worktree remove -f login"),
    through_an_alias: ("git wr -f login"),
    through_two_aliases: ("git NUKE login"),
    through_an_alias_with_options: ("git w remove -f login"),
    through_an_alias_on_the_command_line: ("git -c alias.x='worktree remove -f' x login"),
    when_locked_and_forced_twice: ("git worktree lock login; git worktree remove -f -f login"),
    with_a_process_inside: ("(cd .worktrees/login; sleep 600 > /dev/null 2>&1 &); git worktree remove -f login"),
    under_two_guards: ("wt guard -- git worktree remove -f login"),
});

fn where_git_would_refuse_git_refuses(setup: &str, command: &str) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(setup);
    let before = tree.state();

    let (guarded, plain) = (lab.guarded(command), lab.try_sh(command));

    assert_eq!(guarded.get_output(), plain.get_output());
    tree.assert_is(&before);
}
cases!(where_git_would_refuse_git_refuses {
    work_without_force: (WORK, "git worktree remove login"),
    force_taken_back: (WORK, "git worktree remove -f --no-force login"),
    a_submodule_without_force: (SUBMODULE, "git worktree remove login"),
    a_lock_forced_once: ("git worktree lock .", "git worktree remove -f login"),
    the_main_checkout: ("", "git worktree remove -f ."),
    an_unknown_tree: ("", "git worktree remove -f nowhere"),
    a_branch_name: ("git branch -m renamed", "git worktree remove -f renamed"),
    two_trees: (WORK, "git worktree remove -f login login"),
    an_unknown_flag: (WORK, "git worktree remove -f --gently login"),
    a_call_for_help: (WORK, "git worktree remove -f login -h"),
});

#[test]
fn what_git_calls_clean_is_saved_before_an_unforced_removal() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("echo KEY=1 > .env; git update-index --assume-unchanged a.txt; echo work > a.txt");
    let before = tree.state();

    lab.guarded("git worktree remove login").success();

    lab.assert_restores(&tree, &before);
}

#[test]
fn a_tree_that_holds_another_is_not_destroyed_with_it() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("git worktree add -q inner; echo work > inner/a.txt");

    lab.guarded("git worktree remove -f login").failure();

    assert_eq!(tree.read("inner/a.txt"), "work\n");
}

fn what_was_discarded_can_be_restored(command: &str) {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    tree.sh("echo KEY=1 > .env; git config alias.undo 'reset --hard'");
    let before = tree.state();

    tree.guarded(command).success();

    assert_ne!(tree.state(), before);
    let saved = lab.snapshot_before_git("login");
    lab.wt(&format!("restore {saved} --to ../copy")).success();
    assert_eq!(lab.root.at("copy").files(), before.files);
}
cases!(what_was_discarded_can_be_restored {
    by_an_alias: ("git undo"),
    by_a_clean_of_ignored_files: ("git clean -fX"),
    from_outside_the_tree: ("cd /; git -C $LAB/repo/.worktrees/login checkout ."),
    by_naming_the_tree: ("t=$PWD; g=$(git rev-parse --absolute-git-dir); cd /; git --git-dir=$g --work-tree $t reset --hard"),
    by_paths_on_standard_input: ("echo b.txt | git restore --pathspec-from-file=-"),
    by_answering_questions: ("yes | git checkout -p"),
    with_automatic_saves_off: ("git config wt.autosave false; git switch --discard-changes -c other main"),
});

#[test]
fn a_discard_is_undone_in_place() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");

    tree.guarded("git reset --hard").success();
    lab.wt("undo login").success();

    tree.assert_is(&before);
}

#[test]
fn a_clean_that_deletes_trees_saves_them_first() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");

    lab.guarded("git clean -xdff").success();

    assert!(!tree.exists());
    lab.assert_restores(&tree, &before);
}

#[test]
fn a_main_checkout_that_is_turned_off_is_the_users_own_business() {
    let lab = Lab::new();
    lab.git("config wt.main false");
    lab.sh(WORK);

    lab.guarded("git reset --hard; git clean -fd").success();

    assert_eq!((lab.status(), lab.has_snapshots()), Default::default());
}

#[test]
fn a_deleted_branch_is_pinned_and_listed() {
    let lab = Lab::new();
    lab.sh("for b in one two; do git checkout -qb $b main; echo $b > a.txt; git commit -qam $b; done; git checkout -q main");

    lab.guarded("git branch -D one two")
        .success()
        .stdout(contains("Deleted branch two"));
    lab.collect_garbage();

    assert!(lab.holds("one\n") && lab.holds("two\n") && !lab.has_branch("one"));
    assert!(
        lab.wt("log --json")
            .rows()
            .iter()
            .any(|row| row["reason"] == "branch-delete")
    );
}
