//! Finding saved work and putting it back: `log`, `diff` and `restore`.

use crate::lab::*;

/// Saves three versions of a.txt, and returns the id of the first.
fn three_versions(tree: &Folder) -> String {
    tree.sh(
        "for n in 1 2 3; do echo version $n | tee a.txt > new.txt; echo KEY=$n > .env; wt save --mode snapshot; done",
    );
    tree.snapshots("login")[2]["id"].as_str().unwrap().into()
}

#[test]
fn the_log_lists_snapshots_newest_first_of_removed_trees_too() {
    let lab = Lab::new();
    let first = three_versions(&lab.new_tree("login"));
    lab.tree_with_work("api");
    lab.wt("rm api").success();

    let rows = lab.wt("log --json").success().rows();

    let summary: Vec<_> = rows
        .iter()
        .map(|row| format!("{} {}", row["tree"], row["reason"]).replace('"', ""))
        .collect();
    assert_eq!(
        summary.iter().filter(|row| *row == "login save").count(),
        3,
        "{summary:?}"
    );
    assert!(summary.contains(&"api remove".into()), "{summary:?}");
    assert!(rows.iter().all(|row| !row["time"].is_null()));
    assert_eq!(
        lab.saved_file(&lab.last_snapshot("login"), "a.txt"),
        "version 3"
    );
    lab.wt("log login --snapshots").success().stdout(
        contains(&first[..7])
            .and(contains("save"))
            .and(contains("a.txt")),
    );
}

#[test]
fn the_diff_is_a_patch_that_git_can_apply() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    tree.wt("save").success();
    let blank = lab.new_tree("blank");

    blank.sh("wt diff login | git apply");

    assert_eq!(blank.files(), before.files);
}

#[test]
fn on_a_terminal_the_diff_goes_through_gits_pager_in_colour() {
    let lab = Lab::new();
    lab.tree_with_work("login")
        .0
        .sh("wt save; git config core.pager 'cat > ~/paged'");
    let terminal = lab.terminal(Shell::Bash);

    terminal.run("TERM=xterm wt diff login");
    assert!(
        lab.home.read("paged").contains("half done") && lab.home.read("paged").contains("\x1b[32m")
    );

    terminal.clear_screen();
    terminal.run("TERM=xterm NO_COLOR=1 GIT_PAGER=cat wt diff login");
    assert!(terminal.screen().contains("+half done") && !terminal.screen().contains("\x1b[32m"));
}

#[test]
fn an_older_version_goes_to_another_folder_and_the_tree_is_untouched() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    let first = three_versions(&tree);
    let before = tree.state();

    lab.wt(&format!("diff {}", &first[..8]))
        .success()
        .stdout(contains("+version 1"));
    lab.at("src")
        .wt(&format!("restore {} --to ../../old/copy", &first[..8]))
        .success();

    assert_eq!(
        lab.root.sh("cd old/copy; cat a.txt new.txt .env b.txt"),
        "version 1\nversion 1\nKEY=1\nfirst b.txt"
    );
    tree.assert_is(&before);
}

#[test]
fn an_older_version_of_a_removed_tree_can_be_chosen() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    let first = three_versions(&tree);
    lab.wt("rm login").success();

    lab.wt(&format!("restore {first}")).success();

    assert_eq!(tree.sh("cat a.txt .env"), "version 1\nKEY=1");
    assert!(lab.holds("version 3\n") && lab.has_on_disk("KEY=3"));
}

#[test]
fn a_folder_that_holds_something_is_never_restored_over() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    lab.wt("rm login").success();
    tree.write("a.txt", "somebody else's\n");

    lab.wt("restore login").failure().stderr(contains("--to"));
    lab.wt("restore login --to .worktrees/login").failure();
    assert_eq!(tree.sh("ls -A; cat a.txt"), "a.txt\nsomebody else's");

    lab.wt("restore login --to ../copy").success();
    assert_eq!(lab.root.at("copy").files(), before.files);
}

fn newer_work_is_never_overwritten(newer: &str, look: &str) {
    for mode in ["commit", "stash", "snapshot"] {
        let lab = Lab::new();
        let (tree, _) = lab.tree_with_work("login");
        tree.sh(&format!(
            "echo KEY=1 > .env; wt save --mode {mode}; {newer}"
        ));

        let restore = tree.wt("restore");

        assert!(
            restore.succeeded() || restore.err().contains("--to"),
            "{mode}: {}",
            restore.err()
        );
        assert_eq!(tree.sh(look), "newer", "{mode}");
        assert!(lab.holds(NOTES));
    }
}
cases!(newer_work_is_never_overwritten {
    an_edit: ("echo newer > b.txt", "cat b.txt"),
    a_file_that_had_been_deleted: ("echo newer > c.txt", "cat c.txt"),
    a_file_where_a_folder_was: ("rm -rf docs; echo newer > docs", "cat docs"),
    an_ignored_file: ("echo newer > .env", "cat .env"),
    a_hidden_edit: (
        "git update-index --assume-unchanged b.txt; echo newer > b.txt",
        "cat b.txt"
    ),
    a_staged_version: (
        "cp b.txt ~; echo newer > b.txt; git add b.txt; cp ~/b.txt .",
        "git show :b.txt"
    ),
    a_commit: (
        "echo newer > b.txt; git commit -qam newer",
        "git log -1 --format=%s login"
    ),
});

#[test]
fn a_branch_that_has_gone_on_is_not_moved_back() {
    let lab = Lab::new();
    lab.tree_with_work("login");
    lab.sh("wt rm login; git checkout -q login; git commit -q --allow-empty -m newer; git checkout -q main");
    let tip = lab.rev("login");

    let restore = lab.wt("restore login");

    assert!(
        restore.succeeded() || restore.err().contains("--to"),
        "{}",
        restore.err()
    );
    assert_eq!(lab.rev("login"), tip);
}

#[test]
fn a_branch_that_is_checked_out_elsewhere_is_not_pulled_from_under_it() {
    let lab = Lab::new();
    lab.tree_with_work("login");
    lab.sh("wt rm login; git checkout -q login");

    lab.wt("restore login");

    assert_eq!(lab.status(), "");
    assert_eq!(lab.git("worktree list").matches("[login]").count(), 1);
}

fn work_comes_back_after(mishap: &str) {
    for mode in ["commit", "snapshot"] {
        let lab = Lab::new();
        let (tree, _) = lab.tree_with_work("login");
        tree.sh("echo KEY=1 > .env; git update-index --skip-worktree src/lib.txt");
        let before = tree.state();

        lab.sh(&format!("wt save login --mode {mode}; {mishap}"));
        lab.collect_garbage();

        lab.assert_restores(&tree, &before);
        lab.wt("restore login");
        tree.assert_is(&before);
    }
}
cases!(work_comes_back_after {
    rm_rf: ("rm -rf .worktrees"),
    rm_rf_and_a_prune: ("rm -rf .worktrees; git worktree prune; git branch -D login"),
    an_unguarded_manager: ("git worktree remove --force login; git branch -D login"),
    a_removal_and_a_deleted_branch: ("wt rm login; git branch -D login"),
    a_reset_and_a_clean: ("cd .worktrees/login; git reset -q --hard main; git clean -xfdq"),
});

#[test]
fn a_restore_leaves_other_absent_trees_registered() {
    let lab = Lab::new();
    lab.sh("wt new away; wt new login; touch .worktrees/login/new; wt save login; mv .worktrees ../unplugged");

    lab.wt("restore login").success();

    lab.sh("mv ../unplugged/away .worktrees; git -C .worktrees/away status");
}

#[test]
fn a_reused_name_means_the_latest_tree_and_the_earlier_one_is_kept() {
    let lab = Lab::new();
    lab.git("config wt.mode snapshot");
    let (tree, first) = lab.tree_with_work("login");
    lab.wt("rm login").success();
    let earlier = lab.last_snapshot("login");
    lab.new_tree("login").write("second.txt", "second\n");

    lab.assert_survives_removal(&tree);

    lab.wt(&format!("restore {earlier} --to ../earlier"))
        .success();
    assert_eq!(lab.root.at("earlier").files(), first.files);
}

#[test]
fn a_private_file_comes_back_private() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("echo KEY=1 > .env; chmod 600 .env");

    lab.assert_survives_removal(&tree);

    assert!(tree.sh("ls -l .env").starts_with("-rw-------"));
}

#[test]
fn a_restore_never_writes_through_a_link() {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    tree.sh("echo rows > docs/dev.db; wt save --mode snapshot; rm -r docs; mkdir ~/outside; ln -s ~/outside docs");

    tree.wt("restore");

    assert_eq!(lab.home.sh("ls outside"), "");
}

#[test]
fn a_damaged_store_is_reported_and_never_passed_off_as_the_file() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("echo KEY=1 > .env; wt save; rm -rf $PWD");
    lab.sh("f=$(grep -rl KEY=1 ~/.local/share/wt/*/store); chmod u+w $f; echo KEY=? > $f");

    lab.wt("restore login").code(2).stderr(contains(".env"));
}

#[test]
fn with_nothing_saved_it_says_so() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");

    tree.wt("restore").failure().stderr(contains("login"));
    tree.wt(&format!("restore {}", lab.rev("main"))).code(2);

    tree.assert_is(&before);
    assert_eq!(lab.snapshots("login").len(), 0);
}
