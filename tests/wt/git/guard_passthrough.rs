//! For every other purpose, the guard is git.

use crate::lab::*;

#[test]
fn arguments_streams_and_status_are_gits_own() {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    lab.sh("git config alias.loop loop; git config alias.odd \"'unclosed\"; git config alias.status 'reset --hard'");

    for command in [
        "git",
        "git --version",
        "git -C",
        "git -C nowhere reset --hard",
        "git --no-such-option reset --hard",
        "git stauts",
        "git status",
        "git loop",
        "git odd",
        "git hash-object --stdin",
        r"git rev-parse --sq-quote '' 'a b' $'\xff\n' '*'",
        "git reset -h",
        "git clean -n",
        "git checkout nowhere",
        "git branch -D nowhere",
        "git worktree list",
        "git worktree add",
        "git push nowhere",
        "cd /; git reset --hard",
        "git version >&-",
        "git -c alias.x='!echo three >&3' x 3>&1",
        "git -c alias.x='!env' x | grep -v -e ^PATH= -e ^WT_ -e ^_= -e ^SHLVL= | sort",
        "trap '' HUP PIPE; git -c alias.x='!kill -HUP $$; echo alive' x",
        "git -c alias.x='!kill -TERM $PPID' x & wait $! 2> /dev/null",
    ] {
        let run = |prefix: &str| {
            tree.pipe(
                "input",
                &format!("{prefix} bash -c {}", shell_words::quote(command)),
            )
        };
        let (plain, guarded) = (run(""), run("wt guard -- wt guard --"));
        assert_eq!(guarded.get_output(), plain.get_output(), "{command}");
    }
}

#[test]
fn the_guard_becomes_git_and_leaves_no_process_between() {
    let lab = Lab::new();
    lab.root.write_script("bin/git", "echo $$");

    let pids = lab.guarded("git status & echo $!; wait").success().out();

    assert_eq!(pids.lines().next(), pids.lines().nth(1));
}

#[test]
fn harmless_commands_take_no_snapshot() {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");

    tree.guarded("git status; git diff; git log --grep reset -- clean; git clean -n; git switch -c other; git branch")
        .success();

    assert!(!lab.has_snapshots());
}

/// Hands on to the first git on PATH that is not itself.
const SKIPS_ITSELF: &str = r#"echo "$1" >> ~/seen; IFS=:
    for folder in $PATH; do
        if test -x "$folder/git" && ! test "$folder/git" -ef "$0"; then exec "$folder/git" "$@"; fi
    done"#;
/// Takes its own folder off PATH, and hands on.
const LEAVES_PATH: &str =
    r#"echo "$1" >> ~/seen; PATH=$(echo "$PATH" | sed "s,$LAB/other:,,g") exec git "$@""#;

fn it_works_beside_another_wrapper(wrapper: &str, outside: &str, inside: &str) {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    lab.root.write_script("other/git", wrapper);

    lab.sh(&format!(
        "{outside} wt guard -- sh -ec '{inside} git rev-parse HEAD; {inside} git worktree remove -f login'"
    ));

    assert!(lab.home.read("seen").contains("rev-parse") && !tree.exists());
    lab.assert_restores(&tree, &before);
}
const FIRST: &str = "PATH=$LAB/other:$PATH";
cases!(it_works_beside_another_wrapper {
    before_one_that_skips_itself: (SKIPS_ITSELF, FIRST, ""),
    after_one_that_skips_itself: (SKIPS_ITSELF, "", FIRST),
    before_one_that_leaves_path: (LEAVES_PATH, FIRST, ""),
    after_one_that_leaves_path: (LEAVES_PATH, "", FIRST),
});

#[test]
fn two_guards_from_two_state_folders_do_not_call_each_other_for_ever() {
    let lab = Lab::new();

    assert_eq!(
        lab.sh("wt guard -- env XDG_STATE_HOME=$HOME/other wt guard -- git rev-parse HEAD"),
        lab.rev("HEAD")
    );
}

#[test]
fn git_keeps_working_when_wt_is_deleted() {
    let lab = Lab::new();
    lab.install_a_copy_of_wt();
    lab.new_tree("login");

    lab.guarded("rm $LAB/bin/wt; git status; git reset --hard; git worktree remove login; git branch -D login")
        .success();

    assert!(!lab.has_branch("login"));
}

#[test]
fn the_guard_keeps_guarding_when_wt_is_upgraded() {
    let lab = Lab::new();
    lab.install_a_copy_of_wt();
    let (tree, before) = lab.tree_with_work("login");

    lab.guarded("cp $LAB/bin/wt $LAB/new; mv $LAB/new $LAB/bin/wt; git worktree remove -f login")
        .success();

    lab.assert_restores(&tree, &before);
}

#[test]
fn a_bad_setting_does_not_break_git_or_let_it_destroy() {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    lab.git("config wt.mode nonsense");

    tree.guarded("git status; git worktree add -q ../other; git config wt.mode")
        .success();
    tree.guarded("git clean -fd");

    assert!(tree.has("docs/notes.md") || lab.holds(NOTES));
}

#[test]
fn with_no_real_git_it_says_so() {
    let lab = Lab::new();

    lab.guarded("PATH=${PATH%%:*} git status")
        .failure()
        .stderr(contains("git"));
}

#[test]
fn wt_guard_passes_on_the_status_and_names_a_missing_command() {
    let lab = Lab::empty();

    lab.guarded("exit 9").code(9);
    lab.wt("guard -- no-such-editor")
        .failure()
        .stderr(contains("no-such-editor"));
}

fn it_can_be_left_out(shell: Shell) {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    let terminal = lab
        .terminal_with(shell, &shell.init_line("--no-guard"))
        .enter(&tree);

    assert_eq!(terminal.output("command -v git"), lab.sh("command -v git"));
    terminal.exit();

    lab.wait_for_wip("login");
}
in_every_shell!(it_can_be_left_out);
