//! `wt merge`.

use crate::lab::*;

/// A tree with two commits and uncommitted work, and a main that has gone on.
fn ready() -> (Lab, Folder) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("echo one > a.txt; git commit -qam one --author 'Ada <ada@example.invalid>'; echo two > new.txt; git add .
        git commit -qm two; echo draft > scratch.txt");
    lab.sh("echo other > b.txt; git commit -qam other");
    (lab, tree)
}

fn it_lands(first: &str, flags: &str, subjects: &[&str]) {
    let (lab, tree) = ready();
    lab.sh(first);
    let published = lab.git("ls-remote origin main");

    tree.wt(&format!("merge {flags}")).success();

    assert_eq!(lab.subjects("main"), subjects);
    assert_eq!(
        (lab.read("a.txt"), lab.status(), lab.has("scratch.txt")),
        ("one\n".into(), String::new(), false)
    );
    assert!(
        !tree.exists() && lab.holds("draft\n") && lab.git("ls-remote origin main") == published
    );
}
cases!(it_lands {
    by_a_rebase: ("", "", &["two", "one", "other", "first"]),
    when_parked: ("wt save login", "", &["two", "one", "other", "first"]),
    when_stashed: (
        "wt save --mode stash login",
        "",
        &["two", "one", "other", "first"]
    ),
    squashed: ("", "--squash", &["one", "other", "first"]),
    with_a_message: (
        "",
        "--squash -m '--all of it'",
        &["--all of it", "other", "first"]
    ),
    without_what_main_has: (
        "git cherry-pick login~",
        "",
        &["two", "one", "other", "first"]
    ),
    after_main_was_merged_in: (
        "git -C .worktrees/login merge -q --no-edit main; git commit -q --allow-empty -m more",
        "",
        &["two", "one", "more", "other", "first"]
    ),
    after_its_check: (
        "git config wt.check 'test -f new.txt'",
        "",
        &["two", "one", "other", "first"]
    ),
});

#[test]
fn the_remotes_commits_come_first_and_one_undo_takes_all_back() {
    let (lab, _) = ready();
    lab.sh("git push -q; echo mine > c.txt");
    let before = lab.rev("main");
    lab.colleague_pushes("echo theirs > theirs.txt");

    lab.wt("merge login")
        .success()
        .stderr(contains("up to its remote"));

    assert_eq!(
        lab.subjects("main"),
        ["two", "one", "theirs", "other", "first"]
    );
    assert_eq!(
        (lab.git("log -1 --format=%an main~"), lab.status()),
        ("Ada".into(), " M c.txt".into())
    );
    lab.wt("undo --force")
        .success()
        .stderr(contains("wt merge login"));
    assert_eq!((lab.rev("main"), lab.status()), (before, " M c.txt".into()));
}

#[test]
fn a_clean_tree_goes_with_its_branch_and_main_need_not_be_checked_out() {
    let (lab, tree) = ready();
    lab.sh("git switch -qc elsewhere");

    tree.sh("rm scratch.txt; wt merge");

    assert_eq!(
        (lab.subjects("-1 main"), lab.subjects("-1")),
        (vec!["two".into()], vec!["other".into()])
    );
    assert!(!lab.has_branch("login"));
}

#[test]
fn a_squash_names_the_other_authors() {
    let (lab, tree) = ready();

    tree.wt("merge -m both").success();

    assert_eq!(
        lab.git("log -1 --format=%B").trim(),
        "both\n\nCo-authored-by: Ada <ada@example.invalid>"
    );
}

#[test]
fn a_check_that_saw_uncommitted_work_is_pointed_out() {
    let (lab, tree) = ready();
    lab.git("config wt.check 'test -f scratch.txt'");

    tree.wt("merge")
        .success()
        .stderr(contains("wt.check saw uncommitted work"));
}

#[test]
fn a_tree_that_is_kept_moves_to_the_new_commits_with_its_work() {
    let (lab, tree) = ready();
    tree.sh("echo staged > c.txt; git add c.txt; wt save");

    lab.wt("merge --keep login").success();

    assert_eq!(
        (tree.rev("login"), tree.read("b.txt")),
        (lab.rev("main"), "other\n".into())
    );
    assert_eq!(tree.status(), "M  c.txt\n?? scratch.txt");
}

fn it_refuses_and_changes_nothing(first: &str, cause: &str) {
    let (lab, tree) = ready();
    lab.sh(&format!("t=.worktrees/login; {first}"));
    let before = (
        lab.state(),
        tree.state(),
        lab.git("for-each-ref refs/heads"),
    );

    lab.wt("merge login")
        .code(1)
        .stderr(contains(cause).and(contains("hint:")));

    assert_eq!(
        (
            lab.state(),
            tree.state(),
            lab.git("for-each-ref refs/heads")
        ),
        before
    );
}
cases!(it_refuses_and_changes_nothing {
    a_conflict: (
        "echo theirs > a.txt; git commit -qam theirs; wt save login",
        "a.txt"
    ),
    a_failed_check: ("git config wt.check false", "wt.check"),
    an_edit_in_main: (
        "git config merge.autoStash true; echo mine > a.txt",
        "a.txt"
    ),
    an_untracked_file_in_main: ("echo mine > new.txt", "new.txt"),
    an_ignored_file_in_main: (
        "echo mine > .env; cd $t; echo x > .env; git add -f .env; git commit -qm env",
        ".env"
    ),
    no_commit_of_its_own: (
        "git -C $t reset -q --soft main~; wt save login",
        "never merged"
    ),
    a_buried_wip_commit: (
        &format!("wt save login; cd $t; {COMMIT_UNSEEN}"),
        "wt lift login"
    ),
    an_operation: ("git -C $t bisect start", "bisect"),
    a_lock: ("git worktree lock $t", "--keep"),
    work_in_a_merge_commit: (
        "(cd $t; git merge -q --no-commit main; echo extra > c.txt; git commit -qam merge); git commit -q --allow-empty -m on",
        "--squash",
    ),
});
