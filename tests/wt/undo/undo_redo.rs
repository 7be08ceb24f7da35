//! `wt undo` and `wt redo`.

use crate::lab::*;

const SAVE: &str = "wt save --mode snapshot";

fn tree_after(lab: &Lab, good: &str, bad: &str) -> (Folder, State, State) {
    let tree = lab.new_tree("login");
    tree.sh(&format!("{good}\nwt save --mode snapshot -m good"));
    let before = tree.state();
    tree.sh(bad);
    let after = tree.state();
    (tree, before, after)
}

fn goes_back_and_forth(good: &str, bad: &str) {
    let lab = Lab::new();
    let (tree, before, after) = tree_after(&lab, good, bad);

    tree.wt("undo --dry-run")
        .success()
        .stderr(contains("Would take back"));
    tree.assert_is(&after);
    tree.wt("undo").success().stderr(contains("wt redo"));
    tree.assert_is(&before);
    lab.collect_garbage();
    tree.wt("redo").success();
    tree.assert_is(&after);
}
cases!(goes_back_and_forth {
    edits_and_a_commit: (
        WORK,
        "echo bad > a.txt; rm -r docs; echo junk > junk; git add -A; git commit -qm bad"
    ),
    an_ignored_file: ("echo KEY=1 > .env", "echo oops > .env"),
    staging_alone: ("echo new > a.txt", "git add a.txt"),
    a_file_that_became_a_folder: (
        "echo file > thing",
        "rm thing; mkdir -p thing/deep; echo x > thing/deep/file"
    ),
    a_commit_and_then_a_switch: (
        WORK,
        "git commit -qam half; git switch -qc other; git commit -q --allow-empty -m more"
    ),
    a_deleted_branch: (
        "git commit -q --allow-empty -m mine",
        "git switch -q --detach main; git branch -qD login"
    ),
    commits_on_no_branch: (
        "git switch -q --detach",
        "echo x > a.txt; git commit -qam loose"
    ),
    an_aborted_merge: (
        &format!("{RIVALS} git merge side || echo resolved > a.txt"),
        "git merge --abort"
    ),
    an_edit_in_a_nested_repository: (
        "git clone -q $LAB/origin.git inner; echo mine > inner/a.txt",
        "echo x > inner/b.txt"
    ),
});

#[test]
fn git_knows_at_once_that_a_file_is_unchanged_again() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(&format!(
        "echo new > new.txt; {SAVE}; echo bad >> a.txt; {SAVE}"
    ));

    tree.wt("undo").success();

    assert_eq!(tree.git("diff-files --name-only"), "");
}

#[test]
fn each_undo_goes_one_step_further_and_each_redo_one_back() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(&format!("for n in 1 2 3; do echo $n > a.txt; {SAVE}; done"));

    for (command, version) in [
        ("undo", "2"),
        ("undo", "1"),
        ("redo", "2"),
        ("redo", "3"),
        ("undo", "2"),
    ] {
        tree.wt(command).success();
        assert_eq!(tree.read("a.txt").trim(), version, "after {command}");
    }
}

#[test]
fn it_lists_what_it_changed() {
    let lab = Lab::new();
    let (tree, ..) = tree_after(
        &lab,
        WORK,
        "echo bad > a.txt; rm b.txt; echo junk > $'j\\e[2Junk'; git commit -qm bad",
    );

    let undone = tree.wt("undo").success();

    assert_eq!(
        undone.out(),
        "changed       a.txt\nbrought back  b.txt\ntaken away    j\\u{1b}[2Junk"
    );
    assert!(
        undone
            .err()
            .contains("1 file changed, 1 brought back, 1 taken away, 1 commit taken off."),
        "{}",
        undone.err()
    );
}

#[test]
fn after_new_edits_of_the_same_file_a_redo_names_a_command_that_works() {
    let lab = Lab::new();
    let (tree, _, after) = tree_after(&lab, WORK, "echo bad > a.txt");
    tree.sh("wt undo; echo newer > a.txt");

    let command = tree.wt("redo").code(1).hinted("to go back");
    assert_eq!(tree.read("a.txt"), "newer\n");
    lab.sh(&command);

    tree.assert_is(&after);
    assert!(lab.holds("newer\n"));
}

#[test]
fn with_nothing_to_take_back_nothing_changes() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");

    tree.wt("undo").code(1).stderr(contains("nothing to undo"));
    tree.wt("redo").code(1);
    tree.sh(SAVE);
    tree.wt("undo").code(1).stderr(contains("nothing to undo"));
    tree.wt("redo").code(1).stderr(contains("no undo"));
    tree.wt("undo --at 3d")
        .code(1)
        .stderr(contains("no snapshot from that time"));
    tree.wt("undo --at whenever")
        .code(2)
        .stderr(contains("yesterday"));
    tree.wt("undo 0123456789").code(2);

    tree.assert_is(&before);
}

#[test]
fn a_time_means_the_newest_snapshot_by_then() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    let moment = tree
        .sh(&format!("echo early > a.txt; {SAVE}; date -u +%FT%T.%3NZ; echo late > a.txt; {SAVE}; echo last > a.txt"));

    tree.wt(&format!("undo --at {moment}")).success();

    assert_eq!(tree.read("a.txt"), "early\n");
}

#[test]
fn commits_that_a_remote_has_need_force() {
    let lab = Lab::new();
    let (tree, before, after) =
        tree_after(&lab, WORK, "git commit -qam mine; git push -q origin login");

    let command = tree
        .wt("undo")
        .code(1)
        .stderr(contains("a remote has"))
        .hinted("to do it anyway");
    tree.assert_is(&after);
    tree.sh(&command);

    tree.assert_is(&before);
}

#[test]
fn a_branch_that_is_checked_out_elsewhere_stops_it() {
    let lab = Lab::new();
    let (tree, _, after) = tree_after(
        &lab,
        WORK,
        "git switch -qc other; git worktree add -q ../second login",
    );

    tree.wt("undo --force")
        .code(1)
        .stderr(contains("checked out in").and(contains("second")));

    tree.assert_is(&after);
}

#[test]
fn a_branch_that_somebody_else_has_moved_needs_force_and_a_redo_gives_it_back() {
    let lab = Lab::new();
    let theirs =
        "git update-ref refs/heads/login $(git commit-tree -p login -m theirs login^{tree})";
    let (tree, before, _) = tree_after(&lab, WORK, &format!("git switch -qc other; {theirs}"));

    tree.wt("undo").code(1).stderr(contains("from elsewhere"));
    tree.wt("undo --force").success();
    tree.assert_is(&before);
    lab.collect_garbage();
    tree.wt("redo").success();

    assert_eq!(lab.subjects("-1 login"), ["theirs"]);
}

#[test]
fn a_finished_rebase_goes_back_to_its_conflict_and_can_be_finished_again() {
    let lab = Lab::new();
    let finish = "git add a.txt; GIT_EDITOR=true git rebase --continue";
    let (tree, before, _) = tree_after(
        &lab,
        &format!("{RIVALS} git rebase side || true"),
        &format!("echo one > a.txt; {finish}"),
    );

    tree.wt("undo").success();
    tree.assert_is(&before);
    tree.sh(&format!("echo two > a.txt; {finish}"));

    assert_eq!(
        (tree.show("login:a.txt"), tree.subjects("-2 login")),
        ("two".into(), vec!["ours".into(), "theirs".into()])
    );
}

#[test]
fn output_and_caches_stay_as_they_are() {
    let lab = Lab::new();
    let good = "printf 'dist/\\nbuild/\\n' >> .gitignore; mkdir dist build node_modules; echo 1 | tee dist/app build/app node_modules/x";
    let (tree, ..) = tree_after(&lab, good, "echo 2 > dist/app; rm -r build .gitignore");
    tree.sh("git checkout -q .gitignore; printf 'dist/\\nbuild/\\n' > .gitignore");

    let good = lab.last_snapshot("login");
    let command = tree
        .wt(&format!("undo {good}"))
        .success()
        .hinted("Output stays deleted");

    assert_eq!(
        (
            tree.read("dist/app"),
            tree.has("node_modules/x"),
            tree.has("build")
        ),
        ("2\n".into(), true, false)
    );
    tree.sh(&command);
    assert_eq!(tree.read("build/app"), "1\n");
}

#[test]
fn a_repository_that_was_cloned_since_is_named_and_never_deleted() {
    let lab = Lab::new();
    let (tree, ..) = tree_after(
        &lab,
        WORK,
        "git clone -q $LAB/origin.git inner; echo junk > junk",
    );

    tree.wt("undo")
        .code(1)
        .stderr(contains("stays as it is: inner"));

    assert_eq!(
        (tree.at("inner").status(), tree.has("junk")),
        (String::new(), false)
    );
}

#[test]
fn a_nested_repository_that_was_deleted_comes_back_whole() {
    let lab = Lab::new();
    let (tree, before, _) = tree_after(
        &lab,
        "git clone -q $LAB/origin.git inner; echo mine > inner/a.txt",
        "rm -rf inner",
    );

    tree.wt("undo").success();

    tree.assert_is(&before);
}

fn parking_is_no_step(mode: &str) {
    let lab = Lab::new();
    let (tree, before, _) = tree_after(&lab, WORK, "echo bad > a.txt");
    tree.sh(&format!(
        "wt save --mode {mode}; echo {{}} | wt __hook turn-end"
    ));

    tree.wt("undo").success();

    tree.assert_is(&before);
    assert_eq!(
        (lab.has_wip("login"), lab.git("stash list")),
        (false, String::new())
    );
}
cases!(parking_is_no_step {
    commit: ("commit"),
    stash: ("stash")
});

#[test]
fn it_waits_for_no_git_that_holds_the_index() {
    let lab = Lab::new();
    let (tree, _, after) = tree_after(
        &lab,
        WORK,
        "echo bad > a.txt; touch $(git rev-parse --git-dir)/index.lock",
    );

    tree.wt("undo").code(1).stderr(contains("index.lock"));

    tree.assert_is(&after);
}

#[test]
fn the_id_of_a_removed_trees_snapshot_brings_the_tree_back() {
    let lab = Lab::new();
    let (tree, before, _) = tree_after(&lab, WORK, "echo bad > a.txt");
    let id = lab.last_snapshot("login");
    lab.sh("wt rm login");

    lab.wt("undo login")
        .code(1)
        .stderr(contains("wt restore login"));
    lab.wt(&format!("undo {id}")).success();

    tree.assert_is(&before);
}

#[test]
fn a_named_snapshot_outlives_the_reflog_and_the_budget_until_it_is_forgotten() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("git config wt.autosaveBudget 1k; echo KEY=named > .env; wt save --mode snapshot -m 'tests pass'");
    let id = lab.last_snapshot("login");
    tree.sh("for n in 1 2 3; do echo $n > .env; echo {} | wt __hook turn-end; done");
    lab.collect_garbage();

    tree.wt(&format!("undo {id}")).success();
    assert_eq!(tree.read(".env"), "KEY=named\n");
    tree.sh(&format!("wt redo; wt forget {id} --yes"));

    assert!(!lab.has_on_disk("tests pass") && !tree.wt("log").out().contains(&id[..8]));
}

fn a_file_that_has_turned_into_output_comes_back(file: &str, step: &str) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(&format!(
        "echo notes/ >> .gitignore; mkdir logs notes; echo good > {file}; wt save --mode snapshot"
    ));
    tree.agent("1").turn("Go", step);
    let bad = tree.files().remove(file);

    tree.wt("undo").success();
    assert_eq!(tree.read(file), "good\n");
    tree.wt("redo").success();

    assert_eq!(tree.files().remove(file), bad);
}
cases!(a_file_that_has_turned_into_output_comes_back {
    by_a_new_rule: (
        "logs/handler.py",
        "echo logs/ >> .gitignore; echo bad > logs/handler.py"
    ),
    among_many: (
        "notes/plan.md",
        "echo bad > notes/plan.md; cd notes; seq 110 | xargs touch"
    ),
    by_growing: ("notes/conf.json", "seq 400000 > notes/conf.json"),
});

#[test]
fn a_private_file_stays_private() {
    let lab = Lab::new();
    lab.sh("chmod 600 a.txt; wt save -m clean; echo bad >> a.txt; wt undo");
    assert_eq!(
        lab.sh("cat a.txt; ls -l a.txt | cut -c1-10"),
        "first a.txt\n-rw-------"
    );
}

#[test]
fn it_names_what_was_too_large_to_bring_back_under_its_old_name() {
    let lab = Lab::new();
    lab.sh("git config wt.autosave false; head -c 12000000 /dev/zero > dev.db; echo {} | wt __hook turn-end; mv dev.db dev.bak");
    lab.wt("undo")
        .code(1)
        .stderr(contains("dev.db").and(contains("no copy")));
}
