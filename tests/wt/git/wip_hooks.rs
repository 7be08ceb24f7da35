//! A git that no guard sees, such as an editor's, meets a `wip:` commit.

use super::wip_guard::parked;
use crate::lab::*;

#[test]
fn a_commit_on_top_is_lifted_and_the_rest_is_uncommitted_again() {
    let lab = Lab::new();
    let (tree, _) = parked(&lab);

    let said = tree
        .try_sh(
            "echo again | tee -a b.txt >> docs/notes.md; echo new > new.txt; git add -A
            git commit -q -m 'Subject' -m 'Body' --author 'Ann <ann@example.invalid>' --date '2001-02-03 04:05 +0600'",
        )
        .success();

    assert_eq!(tree.subjects("main..task"), ["Subject", "feature"]);
    assert_eq!(
        tree.git("log -1 --format=%an|%ai|%b"),
        "Ann|2001-02-03 04:05:00 +0600|Body"
    );
    assert_eq!(tree.git("show --format= --name-only"), "b.txt\nnew.txt");
    assert_eq!(tree.status(), "MM a.txt\n D c.txt\n?? docs/notes.md");
    assert_eq!(tree.read("docs/notes.md"), "half done\nagain\n");
    said.stderr(contains("Left out docs/notes.md"));
    tree.git("push -q origin task");
}

#[test]
fn a_folder_in_the_place_of_a_parked_deletion_stays_in_the_commit() {
    let lab = Lab::new();
    let (tree, _) = parked(&lab);

    tree.sh("mkdir c.txt; echo inner > c.txt/inner; git add c.txt; git commit -qm folder");

    assert_eq!(tree.show("HEAD:c.txt/inner"), "inner");
    assert_eq!(tree.subjects("main..task"), ["folder", "feature"]);
}

fn a_signed_commit(second_time: &str, subjects: usize) {
    let lab = Lab::new();
    let (tree, _) = parked(&lab);
    let signer = r#"echo '[GNUPG:] BEGIN_SIGNING
[GNUPG:] SIG_CREATED ' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\n%s\n-----END PGP SIGNATURE-----\n' "$(cksum)""#;
    lab.root.write_script(
        "gpg",
        &format!("[ ! -e ~/signed ] || {second_time}\ntouch ~/signed; {signer}"),
    );

    let said = tree
        .try_sh(
            "git config gpg.program $LAB/gpg; echo 1 > one; git add one; git commit -qS -m mine",
        )
        .success();

    assert_eq!(tree.subjects("main..task").len(), subjects);
    assert_eq!(said.err().contains("cannot be signed again"), subjects == 3);
    let unsigned = tree.sh("git cat-file commit HEAD | sed '/^gpgsig/,/END PGP/d' | cksum");
    assert!(tree.git("cat-file commit HEAD").contains(&unsigned));
}
cases!(a_signed_commit {
    is_signed_again: ("true", 2),
    stays_if_that_fails: ("exit 1", 3)
});

fn no_hook_touches_it(command: &str) {
    let lab = Lab::new();
    let (tree, _) = parked(&lab);

    tree.sh(command);

    assert!(
        tree.subjects("main..task")
            .iter()
            .any(|subject| subject.starts_with("wip:"))
    );
    assert_eq!(tree.status(), "");
}
cases!(no_hook_touches_it {
    during_a_rebase: (&format!("echo 1 > one; git add one; {COMMIT_UNSEEN}; git rebase -q main")),
    with_resuming_off: ("git config wt.resume false; git commit -q --allow-empty -m mine"),
    once_it_is_amended: ("echo 1 >> a.txt; git commit -qa --amend --no-edit; git commit -q --allow-empty -m mine"),
    once_it_is_tagged: ("git tag keep; git commit -q --allow-empty -m mine"),
});

fn a_merge_is_stopped(merge: &str) {
    for way_on in ["to merge anew without it", "to take it in as it is"] {
        let lab = Lab::new();
        let (tree, before) = parked(&lab);
        let main = lab.rev("main");

        let said = lab
            .try_sh(merge)
            .failure()
            .stderr(contains("wt stopped this commit"));
        assert_eq!(lab.rev("main"), main);

        lab.sh(&format!(
            "{}; git diff --quiet HEAD || git commit -qm landed",
            said.hinted(way_on)
        ));
        assert!(lab.has_committed("main", "feature.txt"));
        assert_eq!(
            lab.has_committed("main", "docs/notes.md"),
            way_on == "to take it in as it is"
        );
        assert_eq!(tree.files(), before.files);
    }
}
cases!(a_merge_is_stopped {
    a_true_one: ("git merge --no-edit --no-verify task"),
    a_squash: ("git merge --squash task; git commit --no-verify -m landed"),
    a_squash_whose_tree_is_resumed_meanwhile: ("git merge --squash task; wt restore task; git commit -m landed"),
});

fn files_that_nobody_added_stop_the_push(command: &str) {
    let lab = Lab::new();
    parked(&lab);
    lab.try_sh(&format!("{command}; git commit -qm landed"))
        .success()
        .stderr(contains("docs/notes.md"));
    lab.colleague_pushes("true");
    lab.sh("wt restore task; git pull -q --rebase");

    let said = lab
        .run("git", "push")
        .failure()
        .stderr(contains("docs/notes.md"));
    lab.sh(&format!(
        "{}; git push -q",
        said.hinted("to leave that out")
    ));

    assert!(!lab.has_committed("origin/main", "docs/notes.md"));
    assert_eq!(lab.show("origin/main:b.txt"), "first b.txt\nedited");
}
cases!(files_that_nobody_added_stop_the_push {
    checkout: ("git checkout task -- ."),
    pick: ("git cherry-pick -n task"),
});

fn files_that_the_user_added_stop_nothing(resume: &str) {
    let lab = Lab::new();
    let (tree, _) = parked(&lab);

    tree.sh(&format!(
        "{resume}; git add -A; git commit -qm mine; git push -q origin HEAD"
    ));

    assert!(tree.has_committed("HEAD", "docs/notes.md"));
}
cases!(files_that_the_user_added_stop_nothing {
    after_resuming: ("wt restore"),
    after_a_reset: ("git reset -q HEAD~"),
    on_a_new_branch: ("git checkout -qb next; wt restore"),
});

#[test]
fn a_buried_one_is_shown_with_the_command_that_takes_it_out() {
    let lab = Lab::new();
    let (tree, before) = parked(&lab);
    tree.sh(&format!(
        "echo 1 > one; git add one; {COMMIT_UNSEEN}; git merge -q --no-edit main"
    ));
    let wip = lab.rev("task~2");

    let listed = lab.wt("list").success().stdout(contains("wip:"));
    lab.wt("doctor")
        .stdout(contains("wip:").and(contains("wt lift task")));
    assert_eq!(lab.wt("list --json").rows()[1]["buried_wip"], wip);
    lab.terminal(Shell::Zsh)
        .enter(&tree)
        .wait_for("wt lift task");
    lab.sh(&listed.hinted("To take it out"));

    assert_eq!(
        tree.subjects("--first-parent main..task"),
        ["Merge branch 'main' into task", "on top", "feature"]
    );
    assert_eq!(tree.rev("HEAD^2"), lab.rev("main"));
    assert_eq!(
        tree.status(),
        "MM a.txt\n M b.txt\n D c.txt\n?? docs/notes.md"
    );
    assert!(
        before
            .files
            .iter()
            .all(|(path, content)| tree.files()[path] == *content)
    );
    lab.wt("doctor").stdout(contains("wip:").not());
}

#[test]
fn the_hint_of_a_stopped_push_lifts_several_from_anywhere() {
    let lab = Lab::new();
    let (tree, _) = parked(&lab);
    tree.sh(&format!(
        "{COMMIT_UNSEEN}; echo 2 > two; wt save; echo 3 > three; git add three; {COMMIT_UNSEEN}"
    ));

    let said = lab
        .home
        .run("git", &format!("-C {tree} push origin task"))
        .failure();
    lab.home.sh(&said.hinted("to take it out"));

    assert_eq!(tree.subjects("main..task"), ["on top", "on top", "feature"]);
    assert_eq!(
        tree.status(),
        "MM a.txt\n M b.txt\n D c.txt\n?? docs/notes.md\n?? two"
    );
}

#[test]
fn lifting_what_no_snapshot_holds_keeps_the_old_branch() {
    let lab = Lab::new();
    let (tree, _) = parked(&lab);
    tree.sh("echo later > b.txt; git commit -qa --amend --no-edit");
    lab.sh("git worktree remove .worktrees/task; wt lift task");

    lab.collect_garbage();

    assert_eq!(lab.subjects("main..task"), ["feature"]);
    assert!(lab.holds("later\n"));
}

#[test]
fn with_nothing_parked_neither_hooks_nor_the_guard_start_wt() {
    let lab = Lab::new();
    lab.install_a_copy_of_wt();
    let (tree, _) = parked(&lab);
    lab.sh("wt restore task; wt guard -- true");
    lab.wait_until_idle();
    lab.root.write_script("bin/wt", "touch ~/ran");

    tree.sh("PATH=~/.local/state/wt/guard:$PATH
        git add -A; git commit -qm mine; git -C $LAB/repo commit -q --allow-empty -m more");

    assert!(!lab.home.has("ran"));
}

#[test]
fn earlier_commit_hooks_still_run_once_and_can_refuse() {
    let lab = Lab::new();
    for hook in ["prepare-commit-msg", "post-commit"] {
        lab.write_script(
            &format!(".git/hooks/{hook}"),
            r#"echo "${0##*/} $2" >> ~/ran; test ! -e ~/veto"#,
        );
    }
    let (tree, _) = parked(&lab);

    tree.sh("rm ~/ran; git commit -q --allow-empty -m mine");

    assert_eq!(
        lab.home.read("ran"),
        "prepare-commit-msg message\npost-commit \n"
    );
    assert_eq!(tree.subjects("main..task"), ["mine", "feature"]);
    tree.try_sh("touch ~/veto; git commit -q --allow-empty -m vetoed")
        .failure();
}

#[test]
fn damage_to_wts_state_stops_no_commit() {
    let lab = Lab::new();
    parked(&lab);

    lab.guarded("echo 99 > .git/wt-state/format; git commit -q --allow-empty -m mine")
        .success();

    assert_eq!(lab.subjects("-1"), ["mine"]);
}

#[test]
fn the_way_past_a_stopped_merge_saves_what_the_user_had_staged() {
    let lab = Lab::new();
    parked(&lab);
    let said = lab
        .try_sh("git merge --squash task; echo mine > CHANGES; git add CHANGES; git commit -m x")
        .failure();

    lab.sh(&said.hinted("to merge anew without it"));

    assert!(lab.holds("mine\n"));
}

/// Nothing on any branch tells where the file came from by the time of the push.
fn a_file_that_nobody_added_is_still_known(script: &str) {
    let lab = Lab::new();
    let tree = lab.new_tree("task");
    tree.sh("git commit -q --allow-empty -m own; echo secret > creds.json; wt save");
    lab.sh(script);

    let said = lab
        .try_sh("git push origin --all")
        .failure()
        .stderr(contains("creds.json"));
    lab.sh(&format!(
        "{}; git push -q origin --all",
        said.hinted("to leave that out")
    ));

    assert!(
        !lab.root
            .at("origin.git")
            .git("rev-list --objects --all")
            .contains("creds.json")
    );
}
cases!(a_file_that_nobody_added_is_still_known {
    staged_before_a_resume: ("git checkout task -- .; wt restore task; git commit -qm x"),
    committed_with_no_hook: ("git checkout task -- .; git -c core.hooksPath=/dev/null commit -qm x; wt restore task"),
    under_a_later_commit: ("git checkout task -- .; git commit -qm x; wt restore task; git commit -q --allow-empty -m y"),
    after_an_amendment: ("git checkout task -- .; git commit -qm x; wt restore task; git commit -q --amend --date=2001-01-01 -m y"),
    after_a_squash_by_reset: ("cd .worktrees/task; git reset --soft main; git commit -qm all"),
});

fn the_only_commit_of_a_branch_is_squashed(git: &str) {
    let lab = Lab::new();
    lab.new_tree("task").sh("echo secret > creds.json; wt save");

    lab.sh(&format!(
        "{git} merge --squash task; wt rm task; git branch -D task; git commit -qm landed"
    ));

    lab.run("git", "push")
        .failure()
        .stderr(contains("creds.json"));
}
cases!(the_only_commit_of_a_branch_is_squashed {
    guarded: ("wt guard -- git"),
    unguarded: ("git")
});

fn a_squash_is_known_though_its_commit_waited_for_a_slow_hook(afterwards: &str) {
    let lab = Lab::new();
    lab.new_tree("task").sh("echo secret > creds.json; wt save");
    lab.write_script(
        ".git/hooks/pre-commit",
        "now=$(date +%s); until [ $(date +%s) != $now ]; do sleep 0.05; done",
    );

    lab.sh("git merge --squash task; wt rm task; git branch -D task; git commit -qm landed");
    lab.sh(afterwards);

    lab.run("git", "push")
        .failure()
        .stderr(contains("creds.json"));
}
cases!(a_squash_is_known_though_its_commit_waited_for_a_slow_hook {
    as_it_is: ("true"),
    after_a_rebase: ("git rebase -q --onto $(git commit-tree -p HEAD~ -m other HEAD~^{tree}) HEAD~"),
});

#[test]
fn a_file_that_is_added_after_a_merge_was_given_up_stops_nothing() {
    let lab = Lab::new();
    let tree = lab.new_tree("task");
    tree.sh("echo code > new.txt; wt save");
    lab.guarded("git merge --squash task; git reset -q --hard")
        .success();

    tree.sh("wt restore; git add new.txt; git commit -qm mine");

    lab.sh("git merge --squash task; git commit -qm landed; git push -q origin main task");
}

#[test]
fn a_fast_forward_onto_the_default_branch_is_shown_and_can_be_lifted() {
    let lab = Lab::new();
    parked(&lab);
    lab.sh("git reset -q --hard origin/main; git merge -q task");

    lab.wt("doctor").stdout(contains("wt lift main"));

    lab.sh("wt lift main; git push -q");
    assert_eq!(lab.subjects("origin/main"), ["feature", "first"]);
}
