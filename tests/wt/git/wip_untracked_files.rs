//! A file that nobody added reaches no remote from a commit that wt made unasked.

use crate::lab::*;

const WITH_A_SECRET: &str = "echo mine >> a.txt; git commit -qam mine --date 2020-01-01T00:00:00; echo hunter2 > creds.json";
const HUSKY: &str = "git config core.hooksPath .husky/_";

fn closed_after(setting: &str) -> (Lab, Folder) {
    let lab = Lab::new();
    lab.sh(setting);
    let tree = lab.new_tree("login");
    lab.work_and_close(&tree, WITH_A_SECRET);
    (lab, tree)
}

#[track_caller]
fn assert_a_push_publishes_no_secret(lab: &Lab) {
    lab.try_sh("git push -q origin login");
    assert!(
        !lab.root
            .at("origin.git")
            .git("rev-list --objects --all")
            .contains("creds.json")
    );
}

fn where_no_push_is_checked_the_snapshot_is_taken_alone(setting: &str, cause: &str) {
    let (lab, tree) = closed_after(setting);
    assert_a_push_publishes_no_secret(&lab);
    assert!(lab.holds("hunter2\n"));
    let before = tree.state();

    lab.wt("rm login")
        .success()
        .stderr(contains("snapshot").and(contains(cause)));

    assert_a_push_publishes_no_secret(&lab);
    lab.assert_restores(&tree, &before);
    lab.wt("save login")
        .success()
        .stderr(contains("warning:").and(contains(cause)));
    assert!(lab.has_wip("login"));
}
cases!(where_no_push_is_checked_the_snapshot_is_taken_alone {
    beside_husky: (HUSKY, "core.hooksPath"),
    with_hooks_off: ("git config wt.hooks false", "wt.hooks"),
    once_they_are_uninstalled: ("wt hooks uninstall", "not installed"),
});

#[test]
fn setting_the_mode_brings_the_commit_back() {
    let (lab, _) = closed_after(&format!("{HUSKY}; git config wt.mode commit"));

    lab.wt("list").success();

    assert!(lab.has_wip("login"));
}

#[test]
fn the_doctor_says_what_wt_does_beside_husky() {
    let (lab, _) = closed_after(HUSKY);

    lab.wt("doctor")
        .stdout(contains("is saved as a snapshot").and(contains("2.54").not()));
}

fn when_the_check_goes_the_unasked_commits_come_off(change: &str) {
    let (lab, tree) = closed_after("");
    lab.tree_with_work("removed");
    lab.tree_with_work("asked");
    lab.sh("wt rm removed; wt save asked");

    lab.sh(change);

    assert!(!lab.has_wip("login") && !lab.has_wip("removed") && lab.has_wip("asked"));
    assert_eq!(tree.status(), "?? creds.json");
    lab.sh("wt restore removed; test -e .worktrees/removed/docs/notes.md");
}
cases!(when_the_check_goes_the_unasked_commits_come_off {
    at_a_command: (&format!("{HUSKY}; wt list")),
    at_a_guarded_git: (&format!("{HUSKY}; wt guard -- git add -u")),
    at_an_uninstall: ("wt hooks uninstall"),
});

fn when_the_check_goes_the_files_of_an_amendment_are_named(then: &str) {
    let (lab, tree) = closed_after("");
    tree.sh(&format!("git commit -q --amend -m better; {then}; {HUSKY}"));

    let listed = lab
        .wt("list")
        .success()
        .stderr(contains("login has creds.json"));
    let said = String::from_utf8_lossy(&listed.get_output().stderr).into_owned();
    let (_, rest) = said.split_once("To leave that out: ").unwrap();
    lab.sh(rest.lines().next().unwrap());

    lab.wt("list").stderr(contains("creds.json").not());
    assert_a_push_publishes_no_secret(&lab);
    assert_eq!(tree.status(), "?? creds.json");
}
cases!(when_the_check_goes_the_files_of_an_amendment_are_named {
    at_the_tip: (":"),
    under_a_later_commit: ("wt restore login || :; git commit -q --allow-empty -m later"),
});

#[test]
fn the_keeper_sees_the_check_go() {
    let (lab, _) = closed_after("");
    let terminal = lab.terminal(Shell::Zsh);

    terminal.run(HUSKY);

    wait_until("the commit is off", || !lab.has_wip("login"));
}

fn an_editor_does_not_adopt_its_files(script: &str) {
    let (lab, tree) = closed_after("");

    tree.sh(script);

    assert_a_push_publishes_no_secret(&lab);
    lab.wt("merge login").code(1).stderr(contains("wip:"));
    assert!(tree.has("creds.json"));
}
cases!(an_editor_does_not_adopt_its_files {
    by_an_amendment: ("git commit -q --amend -m better"),
    by_one_with_an_edit: ("echo hunter3 > creds.json; git commit -qa --amend -m better"),
    by_a_soft_reset: ("git reset -q --soft HEAD~; wt list; git commit -qm again"),
    by_both_and_a_squash: ("git commit -q --amend -m better; wt list; git reset -q --soft main; git commit -qm all"),
    by_a_fixup: ("GIT_SEQUENCE_EDITOR='sed -i.bak 2s/pick/fixup/' git rebase -qi main"),
    by_a_fixup_that_keeps_an_old_date: ("GIT_SEQUENCE_EDITOR='sed -i.bak 2s/pick/fixup/' git rebase -qi --committer-date-is-author-date main"),
    by_an_amendment_with_an_old_date: ("GIT_COMMITTER_DATE=2020-01-01T00:00:00 git commit -q --amend -m better"),
    edited_on_a_new_branch:
        ("git reset -q --soft HEAD~; git switch -qc other; echo hunter3 > creds.json
        git commit -qam again; git switch -qC login"),
    edited_on_no_branch:
        ("git switch -q --detach; echo hunter3 > creds.json; git commit -qa --amend -m better
        git switch -qC login"),
    by_way_of_a_stash:
        ("git reset -q --soft HEAD~; git stash -q; wt guard -- git add -u; git stash pop -q
        git commit -qm again"),
    under_another_name: ("git commit -q --amend -m better; git branch -m other; wt guard -- git add -u; git branch login"),
});

fn a_file_that_is_added_on_purpose_is_pushed(script: &str) {
    let (lab, tree) = closed_after("");

    tree.sh(&format!("{script}; git push -q origin login"));

    assert!(
        lab.root
            .at("origin.git")
            .has_committed("login", "creds.json")
    );
}
cases!(a_file_that_is_added_on_purpose_is_pushed {
    after_a_resume: ("wt restore login; git add creds.json; git commit -qm creds"),
    after_a_reset: ("git reset -q HEAD~; wt guard -- git add creds.json; git commit -qm creds"),
    by_amending_what_wt_save_made: ("wt save; git commit -q --amend -m creds"),
});

#[test]
fn an_earlier_commit_of_the_same_file_is_pushed() {
    let (lab, _) = closed_after(
        "export GIT_COMMITTER_DATE=2020-01-01T00:00:00; git switch -qc earlier
        echo hunter2 > creds.json; git add creds.json; git commit -qm meant; git switch -q main",
    );

    lab.git("push -q origin earlier");
}

#[test]
fn the_way_past_the_stopped_push_works() {
    let (lab, tree) = closed_after("");
    tree.sh("git commit -q --amend -m better");

    tree.sh(&tree
        .try_sh("git push origin login")
        .failure()
        .hinted("to leave that out"));

    tree.git("push -q origin login");
    assert_a_push_publishes_no_secret(&lab);
    assert_eq!(tree.status(), "?? creds.json");
}

#[test]
fn a_file_under_intent_to_add_can_be_committed_and_merged_after_a_restore() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("echo mine > notes.md; git add -N notes.md");
    lab.sh("wt rm login; wt restore login");

    tree.sh("git add notes.md; git commit -qm Notes");
    lab.sh("wt merge login");

    assert_eq!(lab.git("show main:notes.md"), "mine");
}
