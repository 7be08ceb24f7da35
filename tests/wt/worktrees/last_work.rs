//! Which snapshot a tree's name stands for: its last work, which is not always the newest.

use crate::lab::*;

/// Runs `script` in the tree `login`, and waits for the autosave that follows.
fn autosaved(lab: &Lab, tree: &Folder, script: &str) {
    let before = lab.snapshots("login");
    tree.sh(script);
    wait_until("there is a new autosave", || {
        lab.snapshots("login").first() != before.first()
    });
}

#[test]
fn a_slow_deletion_is_passed_over_though_a_log_was_written_meanwhile() {
    let lab = Lab::new();
    lab.sh("echo '*.log' >> .git/info/exclude");
    let (tree, _) = lab.tree_with_work("login");
    tree.write("dev.log", "started\n");
    let _terminal = lab.terminal(Shell::Zsh);
    lab.wait_until_saved(NOTES);

    autosaved(
        &lab,
        &tree,
        "rm -rf docs a.txt b.txt; echo 'a.txt is gone' >> dev.log",
    );
    lab.sh("rm -rf .worktrees/login");

    lab.wt("restore login")
        .success()
        .stderr(contains("Passed over"));
    assert_eq!(tree.read("docs/notes.md"), NOTES);
}

#[test]
fn a_deletion_that_was_parked_stays_deleted() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("echo more >> a.txt; echo scratch > scratch.txt");
    let terminal = lab.terminal(Shell::Zsh).enter(&tree);
    lab.wait_until_saved("scratch\n");
    autosaved(&lab, &tree, "rm -r src scratch.txt");
    let before = tree.state();

    terminal.exit();
    lab.wait_for_wip("login");
    lab.git("worktree remove --force .worktrees/login");

    lab.assert_restores(&tree, &before);
}

#[test]
fn a_tree_that_was_emptied_and_then_removed_comes_back_whole_or_names_the_snapshot_that_is() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    tree.wt("save --mode snapshot").success();
    let whole = lab.last_snapshot("login");
    tree.sh("rm -rf -- *");
    lab.guarded("git worktree remove --force .worktrees/login")
        .success();

    let said = lab.wt("restore login").err();

    if tree.state() != before {
        assert!(
            said.contains(&whole[..8]) && !said.contains("Restored"),
            "{said}"
        );
        lab.wt(&format!("restore {whole}")).success();
    }
    tree.assert_is(&before);
}

#[test]
fn a_stash_that_the_user_popped_is_not_the_last_work() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("echo old > a.txt; wt save --mode stash; git stash pop -q; echo new > a.txt; wt save --mode snapshot");

    lab.wt("restore login --to ../copy").success();

    assert_eq!(lab.root.read("copy/a.txt"), "new\n");
}

#[test]
fn restoring_an_earlier_snapshot_names_the_newer_changes_that_stay() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("echo good >> a.txt; wt save --mode snapshot");
    let good = lab.last_snapshot("login");
    tree.sh("echo bad >> b.txt; echo bad > junk.txt");

    let restore = tree.wt(&format!("restore {good}"));

    restore.stderr(
        contains("junk.txt")
            .and(contains("b.txt"))
            .and(contains("Restored").not()),
    );
    assert_eq!(tree.read("junk.txt"), "bad\n");
}

#[test]
fn a_tree_that_another_tool_rebuilt_from_the_remote_gets_its_work_back() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    let _terminal = lab.terminal(Shell::Bash).enter(&tree);
    lab.wait_until_saved(NOTES);

    lab.sh("git worktree remove -f .worktrees/login; git worktree add -q -B login .worktrees/login origin/main");

    lab.assert_restores(&tree, &before);
}

fn a_reused_name_leads_to_the_last_tree_that_had_work(in_the_new_tree: &str, expected: &str) {
    let lab = Lab::new();
    lab.new_tree("login")
        .sh("echo earlier > a.txt; wt save --mode snapshot");
    lab.sh("git worktree remove --force .worktrees/login; git branch -D login");
    let tree = lab.new_tree("login");
    tree.sh(in_the_new_tree);

    lab.wt("diff login")
        .stdout(contains(format!("+{expected}")));
    lab.wt("restore login --to ../copy").success();
    lab.wt("restore login").success();

    assert_eq!(
        [
            lab.root.read("copy/a.txt").trim(),
            tree.read("a.txt").trim()
        ],
        [expected; 2]
    );
}
cases!(a_reused_name_leads_to_the_last_tree_that_had_work {
    untouched: ("true", "earlier"),
    removed_untouched: ("cd ../..; wt rm login", "earlier"),
    deleted_untouched: ("cd ..; rm -rf login", "earlier"),
    with_work_of_its_own: ("echo later > a.txt; cd ../..; wt rm login", "later"),
});

fn an_earlier_trees_commit_in_the_branchs_reflog_is_no_work_of_the_new_tree(first: &str) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(&format!(
        "{first}; echo earlier > a.txt; wt save --mode commit"
    ));
    lab.sh("git worktree remove .worktrees/login; git worktree add -q -B login .worktrees/login main; wt rm login");

    lab.wt("restore login").success();

    assert_eq!(tree.read("a.txt"), "earlier\n");
}
cases!(
    an_earlier_trees_commit_in_the_branchs_reflog_is_no_work_of_the_new_tree {
        parked: ("true"),
        parked_and_resumed: ("echo first > a.txt; wt save --mode commit; wt restore"),
        the_users_own: ("git commit -q --allow-empty -m mine"),
    }
);

fn a_deletion_beside_a_programs_output_is_passed_over_or_named(
    beside: &str,
    afterwards: Option<&str>,
) {
    let lab = Lab::new();
    lab.sh("echo output >> .git/info/exclude; echo '*.tmp' >> .git/info/exclude");
    let tree = lab.new_tree("login");
    tree.sh("echo started > output; echo my-work > work.txt");
    let _terminal = lab.terminal(Shell::Zsh);
    lab.wait_until_saved("my-work\n");
    let whole = lab.last_snapshot("login");
    autosaved(&lab, &tree, &format!("rm work.txt b.txt; {beside}"));
    if let Some(script) = afterwards {
        autosaved(&lab, &tree, script);
    }
    lab.sh("rm -rf .worktrees/login");

    let said = lab.wt("restore login").err();

    assert!(
        tree.has("work.txt") || afterwards.is_some() && said.contains(&whole[..8]),
        "{said}"
    );
}
cases!(
    a_deletion_beside_a_programs_output_is_passed_over_or_named {
        a_new_log: ("echo line > dev.log", None),
        a_new_ignored_file: ("echo line > a.tmp", None),
        an_ignored_file_later: ("true", Some("echo line >> output")),
    }
);

#[test]
fn of_two_vanished_trees_with_one_name_the_last_to_be_saved_comes_back() {
    let lab = Lab::new();
    lab.git("config wt.mode snapshot");
    lab.new_tree("login")
        .sh("echo first > a.txt; cd ../..; wt rm login");
    let first = lab.last_snapshot("login");
    lab.sh("git branch -D login || true");
    let tree = lab.new_tree("login");
    tree.sh("echo second > a.txt; cd ../..; wt rm login");
    let removed = lab.sh("date +%s");
    wait_until("the clock has gone on", || lab.sh("date +%s") != removed);
    lab.wt(&format!("restore {first}")).success();
    tree.sh("echo third > a.txt; wt save; cd ../..; rm -rf .worktrees/login; git worktree prune");

    lab.wt("restore login").success();

    assert_eq!(tree.read("a.txt"), "third\n");
}
