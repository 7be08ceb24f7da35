//! What an undo of one step does to the index, HEAD, branches, the stash and an operation under way.

use super::steps::{LINES, changed_lines, lab_after, replace, turn, undo};
use crate::lab::*;

/// The turn is taken back after the user has done `since`, and a redo gives the day again.
fn after_an_undo(before: &str, step: &str, since: &str, look: &str, expected: &str) {
    let lab = lab_after(before);
    turn(&lab, "Tidy up", step);
    lab.sh(since);
    let day = lab.state();

    undo(&lab, "--turn").success();

    let seen = lab.sh(&format!("git status --porcelain; {look}"));
    assert_eq!(seen, expected);
    lab.wt("redo").success();
    lab.assert_is(&day);
}
const LOG: &str = "git log --format=%s | xargs";
const BRANCH: &str = "git branch --show-current";
const MERGING: &str = "test -e .git/MERGE_HEAD && echo merging || echo not";
const BAD_COMMIT: &str = "echo bad > a.txt; git commit -qam bad";
cases!(after_an_undo {
    what_it_staged_is_unstaged: ("echo mine > a.txt", "git add a.txt", "", "", " M a.txt"),
    what_i_staged_since_stays: (
        "",
        "echo bad > a.txt; git add a.txt",
        "echo mine > b.txt; git add b.txt",
        "",
        "M  b.txt"
    ),
    an_entry_that_i_staged_again_stays: (
        "echo 1 > a.txt",
        "git add a.txt; echo bad > b.txt",
        "echo 2 > a.txt; git add a.txt",
        "git show :a.txt",
        "M  a.txt\n2"
    ),
    a_file_that_it_only_added_stays: (
        "echo mine > new",
        "git add new",
        "",
        "cat new",
        "?? new\nmine"
    ),
    an_ignored_file_that_it_only_added_stays: (
        "echo KEY > .env",
        "git add -f .env",
        "",
        "cat .env",
        "KEY"
    ),
    data_that_it_only_added_stays: (
        "echo rows > dev.db",
        "git add -f dev.db",
        "",
        "cat dev.db",
        "rows"
    ),
    my_work_that_it_committed_stays: (
        "echo mine | tee b.txt > new",
        "echo bad > a.txt; git add -A; git commit -qm all",
        "",
        LOG,
        " M b.txt\n?? new\nfirst"
    ),
    commits_at_the_tip_come_off: (
        "",
        BAD_COMMIT,
        "echo mine > b.txt; git add b.txt",
        LOG,
        "M  b.txt\nfirst"
    ),
    commits_under_later_ones_are_undone_as_edits: (
        "",
        "echo bad | tee a.txt > junk; rm c.txt; git add -A; git commit -qm bad",
        "echo mine > b.txt; git commit -qam mine",
        LOG,
        " M a.txt\n D junk\n?? c.txt\nmine bad first"
    ),
    what_i_committed_for_it_is_undone_as_an_edit: (
        "",
        "echo bad > a.txt; git add a.txt",
        "git commit -qm mine",
        LOG,
        " M a.txt\nmine first"
    ),
    an_amended_commit_is_as_before: (
        "git commit -q --allow-empty -m mine",
        "echo bad > a.txt; git commit -qa --amend -m bad",
        "echo mine > b.txt",
        LOG,
        " M b.txt\nmine first"
    ),
    head_leaves_its_branch: (
        "",
        "git switch -qc other",
        "echo mine > b.txt",
        BRANCH,
        " M b.txt\nmain"
    ),
    head_stays_where_i_have_put_it: (
        "",
        "git switch -qc other; echo bad > a.txt",
        "git switch -qc mine",
        BRANCH,
        "mine"
    ),
    a_branch_that_i_have_left_loses_its_commits: (
        "git branch mine",
        BAD_COMMIT,
        "git switch -q mine",
        "git branch --show-current; git log --format=%s main",
        "mine\nfirst"
    ),
    a_merge_that_it_began_is_over: (
        RIVALS,
        "git merge side || true",
        "echo mine > b.txt",
        MERGING,
        " M b.txt\nnot"
    ),
    a_merge_that_it_aborted_goes_on: (
        &format!("{RIVALS} git merge side || true"),
        "git merge --abort",
        "echo mine > b.txt",
        MERGING,
        "UU a.txt\n M b.txt\nmerging"
    ),
    a_merge_that_i_began_since_goes_on: (
        RIVALS,
        "echo bad > b.txt",
        "git merge side || true",
        MERGING,
        "UU a.txt\nmerging"
    ),
    a_branch_that_it_deleted_is_back: (
        "git switch -qc side; git commit -q --allow-empty -m aside; git switch -q main",
        "git branch -qD side",
        "echo mine > b.txt",
        "git log -1 --format=%s side",
        " M b.txt\naside"
    ),
    a_stash_entry_that_it_popped_is_back: (
        "echo mine > a.txt; git stash -q",
        "git stash pop -q; echo bad > b.txt",
        "",
        "git show stash:a.txt",
        "mine"
    ),
});

#[test]
fn commits_under_later_ones_are_merged_out_by_line() {
    let lab = lab_after(LINES);
    let bad = turn(
        &lab,
        "Bad",
        &format!("{}; git commit -qam bad", replace(3, "bad")),
    );
    turn(
        &lab,
        "Good",
        &format!("{}; git commit -qam good", replace(27, "good")),
    );
    lab.git("push -q");

    undo(&lab, &format!("--only {bad}"))
        .success()
        .stderr(contains("Its commits stay"));

    assert_eq!(changed_lines(&lab), "good");
    assert_eq!(lab.status(), " M a.txt");
    assert_eq!(lab.subjects("-2"), ["good", "bad"]);
}

#[test]
fn a_cherry_pick_that_an_undo_has_brought_back_ends_with_the_next() {
    let lab = lab_after(RIVALS);
    turn(&lab, "Pick it", "git cherry-pick side || true");
    turn(&lab, "Give up", "git reset -q --hard");

    lab.wt("undo").success();
    assert!(lab.has(".git/CHERRY_PICK_HEAD"));
    lab.wt("undo").success();

    assert!(!lab.has(".git/CHERRY_PICK_HEAD"));
}

#[test]
fn pushed_commits_come_off_only_by_force() {
    let lab = lab_after("");
    turn(&lab, "Bad", &format!("{BAD_COMMIT}; git push -q"));
    lab.write("b.txt", "mine\n");
    let day = lab.state();

    let refused = undo(&lab, "--turn")
        .code(1)
        .stderr(contains("a remote has"));
    lab.assert_is(&day);
    lab.sh(&refused.hinted("to do it anyway"));

    assert_eq!(lab.status(), " M b.txt");
    assert_eq!(lab.subjects("main"), ["first"]);
}

#[test]
fn a_redo_after_i_have_dropped_the_stash_entry_again_still_works() {
    let lab = lab_after("echo older > c.txt; git stash -q; echo mine > a.txt; git stash -q");
    turn(&lab, "Tidy up", "git stash pop -q");
    lab.sh("wt undo; git stash drop -q");

    lab.wt("redo").success();

    assert_eq!(lab.read("a.txt"), "mine\n");
    assert_eq!(lab.show("stash:c.txt"), "older");
}

#[test]
fn a_private_file_stays_private_under_later_commits() {
    let lab = lab_after("chmod 600 a.txt");
    turn(&lab, "Bad", BAD_COMMIT);
    lab.git("commit -q --allow-empty -m later");

    undo(&lab, "--turn").success();

    assert_eq!(
        lab.sh("cat a.txt; ls -l a.txt | cut -c1-10"),
        "first a.txt\n-rw-------"
    );
}

#[test]
fn an_autosave_from_inside_a_commits_hook_ends_no_step() {
    let lab = Lab::new();
    lab.sh("echo staged > a.txt; git add a.txt; echo mine > b.txt; wt save");
    let before = lab.state();
    let hide_the_rest =
        "echo hidden > b.txt; until test -e ~/go; do sleep 0.05; done; echo mine > b.txt";
    lab.write_script(".git/hooks/pre-commit", hide_the_rest);
    let terminal = lab.terminal(Shell::Bash);
    terminal.run("true");

    terminal.press("git commit -qm staged; touch ~/done\n");
    wait_until("the hook's state is saved", || lab.has_stored("hidden\n"));
    lab.let_the_keeper_finish();
    lab.home.write("go", "");
    wait_until("the commit is made", || lab.home.has("done"));
    lab.wt("undo").success();

    lab.assert_is(&before);
}

fn what_is_autosaved_beside_a_git_that_changes_nothing_here_ends_a_step(
    place: &str,
    outcome: &str,
) {
    let lab = Lab::new();
    lab.new_tree("login");
    lab.sh("echo first > b.txt; wt save");
    let wait = format!("touch ~/began; until test -e ~/go; do sleep 0.05; done; {outcome}");
    lab.write_script(".git/hooks/pre-commit", &wait);
    let terminal = lab.terminal(Shell::Bash);
    terminal.press(&format!(
        "git -C {place} commit -q --allow-empty -m empty\n"
    ));
    wait_until("git is at work", || lab.home.has("began"));
    lab.write("b.txt", "second\n");
    lab.wait_until_saved("second\n");
    if place == "." {
        lab.home.write("go", "");
        let newest = "tail -qn1 ~/.local/share/wt/*/logs/main.log";
        wait_until("git has been outlasted", || {
            !lab.sh(newest).contains("is_amid_git")
        });
    }

    lab.sh("rm b.txt; wt undo; touch ~/go");

    assert_eq!(lab.read("b.txt"), "second\n");
}
cases!(
    what_is_autosaved_beside_a_git_that_changes_nothing_here_ends_a_step {
        a_commit_in_a_tree_inside: (".worktrees/login", "true"),
        a_commit_that_fails: (".", "false"),
    }
);
