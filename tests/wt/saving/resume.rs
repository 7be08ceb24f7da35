//! Coming back to a tree undoes wt's own `wip:` commit or stash, and nothing of the user's.

use crate::lab::*;

fn entering_brings_back_what_was_left(shell: Shell) {
    for mode in ["commit", "stash"] {
        let lab = Lab::new();
        lab.git(&format!("config wt.mode {mode}"));
        let (tree, before) = lab.tree_with_work("login");
        lab.terminal(shell).enter(&tree).hang_up();
        lab.wait_until_idle();
        assert_eq!(tree.status(), "");

        let terminal = lab.terminal(shell);
        terminal.run("cd .w*/l*/src");

        tree.assert_is(&before);
        assert_eq!(lab.git("stash list"), "");
        assert!(terminal.screen().to_lowercase().contains("resum"));
    }
}
in_every_shell!(entering_brings_back_what_was_left);

fn a_window_that_opens_in_the_tree_resumes_it(shell: Shell) {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    tree.wt("save").success();

    let _terminal = lab.terminal_with(shell, &format!("cd {tree}\n{}", shell.init_line("")));

    tree.assert_is(&before);
}
in_every_shell!(a_window_that_opens_in_the_tree_resumes_it);

#[test]
fn with_resuming_off_it_only_says_how() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    tree.sh("wt save; git config wt.resume false");

    lab.terminal(Shell::Zsh).enter(&tree).wait_for("wt restore");

    assert!(lab.has_wip("login"));
    lab.wait_until_idle();
    lab.assert_restores(&tree, &before);
}

#[test]
fn a_second_terminal_changes_nothing_under_the_first() {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    let first = lab.terminal(Shell::Zsh).enter(&tree);
    first.run("wt save");

    let _second = lab.terminal(Shell::Bash).enter(&tree);

    assert!(lab.has_wip("login"));
}

fn a_commit_that_the_user_took_over_stays(takeover: &str) {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    tree.sh(&format!("wt save; {takeover}"));
    let theirs = lab.rev("login");

    let terminal = lab.terminal(Shell::Zsh).enter(&tree);
    assert_eq!(lab.rev("login"), theirs);
    terminal.run("echo more > b.txt; wt save");

    assert_eq!(lab.rev("login~"), theirs);
}
cases!(a_commit_that_the_user_took_over_stays {
    amended: ("echo fix > a.txt; git commit -qa --amend --no-edit"),
    reworded: ("git commit -q --amend -m 'wip: my own words'"),
    amended_and_rebased: ("echo fix > a.txt; git commit -qa --amend --no-edit
        git -C $LAB/repo commit -q --allow-empty -m more; git rebase -q main"),
    reworded_in_a_rebase: ("GIT_SEQUENCE_EDITOR='sed -i.bak s/^pick/reword/' GIT_EDITOR='sed -i.bak 1s/:.*/:mine/' \
        git rebase -qi HEAD~"),
    buried: (COMMIT_UNSEEN),
    tagged: ("git tag -am keep keep"),
    merged: ("git -C $LAB/repo merge -q login"),
    pushed: ("git push -q --no-verify origin login"),
});

fn edits_made_in_the_meantime_are_kept(mode: &str) {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    tree.sh(&format!(
        "wt save --mode {mode}; echo newer > b.txt; echo staged since > new.txt; git add new.txt"
    ));

    let _terminal = lab.terminal(Shell::Zsh).enter(&tree);

    assert_eq!(tree.read("b.txt"), "newer\n");
    assert_eq!(tree.show(":new.txt"), "staged since");
    assert!(lab.holds("first b.txt\nedited\n") && lab.holds("first a.txt\nstaged\n"));
}
cases!(edits_made_in_the_meantime_are_kept {
    commit: ("commit"),
    stash: ("stash")
});

#[test]
fn a_tree_that_has_moved_to_another_branch_is_left_alone() {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    tree.sh("wt save; git checkout -qb other main");
    let before = tree.state();

    let _terminal = lab.terminal(Shell::Zsh).enter(&tree);

    tree.assert_is(&before);
    assert!(lab.has_wip("login"));
}

#[test]
fn reopening_at_once_never_leaves_the_commit_under_the_user() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    let rc = format!("cd {tree}\n{}", Shell::Zsh.init_line(""));

    for _ in 0..10 {
        let terminal = lab.terminal_with(Shell::Zsh, &rc);
        tree.assert_is(&before);
        terminal.kill();
    }
}

fn it_is_still_known(change: &str) {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    let status = tree.status();
    lab.sh("wt save login; echo more > more.txt; git add more.txt; git commit -qm more");
    let tree = tree.at(tree.sh(&format!("{{ {change}\n}} >&2; pwd")));

    let _terminal = lab.terminal(Shell::Zsh).enter(&tree);

    assert!(!tree.has_wip("HEAD"));
    assert_eq!(tree.status(), status);
    assert_eq!(tree.show(":a.txt"), "first a.txt\nstaged");
}
cases!(it_is_still_known {
    after_a_rebase: ("git rebase -q main"),
    on_a_new_branch: ("git checkout -qb next"),
    beside_another_branch: ("git branch keep"),
    in_another_tree: ("cd $LAB/repo; wt rm login; git -c core.hooksPath=/dev/null worktree add ../other login; cd ../other"),
});

#[test]
fn a_rebase_that_changed_a_staged_file_does_not_stage_its_old_version() {
    let lab = Lab::new();
    lab.sh("seq 20 > a.txt; seq 20 > b.txt; git commit -qam long; git push -q");
    let tree = lab.new_tree("login");
    tree.sh("echo staged | tee -a a.txt >> b.txt; git add .; echo unstaged >> b.txt; wt save");
    lab.sh("perl -pi -e 's/^1$/one/' a.txt b.txt; git commit -qam one; git -C .worktrees/login rebase -q main");

    lab.wt("restore login").success();

    assert_eq!(tree.status(), "M  a.txt\n M b.txt");
    assert_eq!(
        tree.sh("head -qn1 a.txt b.txt; tail -qn1 a.txt b.txt"),
        "one\none\nstaged\nunstaged"
    );
}

#[test]
fn nothing_is_resumed_under_a_running_pull() {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    let status = tree.status();
    lab.sh("wt save login; mkfifo ~/go");
    lab.colleague_pushes("echo theirs > theirs.txt");
    let slow = "--upload-pack=touch ~/fetching; read _ < ~/go; git-upload-pack";
    let mut pull = tree
        .command("git")
        .args(["pull", "-q", "--rebase", slow, "origin", "main"])
        .spawn()
        .unwrap();
    wait_until("the pull is fetching", || lab.home.has("fetching"));

    let terminal = lab.terminal(Shell::Zsh).enter(&tree);
    assert!(terminal.screen().contains("`git pull`") && lab.has_wip("login"));
    tree.guarded("git commit -qam mine")
        .code(128)
        .stderr(contains("`git pull`"));
    lab.sh("echo > ~/go");
    assert!(pull.wait().unwrap().success());

    terminal.run("wt restore login");
    assert_eq!(tree.status(), status);
    assert!(tree.has("theirs.txt"));
}

#[test]
fn edits_that_a_commit_hook_had_hidden_are_pointed_to() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("echo staged >> a.txt; git add a.txt; echo unstaged >> a.txt; wt save --mode snapshot");
    let before = tree.state();
    lab.work_and_close(&tree, "git checkout -q -- .");

    let said = lab.wt("restore login").success();
    lab.sh(&said.hinted("To get them back"));

    tree.assert_is(&before);
}
