//! Odd states that a removal and a restore must keep exactly.

use crate::lab::*;

#[test]
fn an_included_secret_stays_ignored_where_its_rule_is_not_committed() {
    let lab = Lab::new();
    lab.sh("echo token >> .gitignore; echo token > .worktreeinclude; echo secret > token");
    let tree = lab.new_tree("login");

    tree.sh("echo work > notes; wt save");

    assert_eq!(tree.read("token"), "secret\n");
    assert!(lab.holds("work\n") && !lab.git_holds("secret\n"));
}

#[test]
fn a_copy_of_another_tree_is_stored_whole() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    lab.sh("git -c core.hooksPath=/dev/null worktree add -q ../other; cp -a ../other .worktrees/login/backup");
    tree.write("backup/notes", "work\n");

    lab.sh(
        "wt save login; rm -rf .worktrees/login; wt restore login; wt rm login; wt restore login",
    );

    assert_eq!(tree.read("backup/notes"), "work\n");
}

#[test]
fn a_bare_repository_inside_stays_out_of_git() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");

    tree.sh("git init -q --bare mirror.git; echo secret > mirror.git/token; wt save");

    assert!(!lab.git_holds("secret\n") && lab.has_on_disk("secret"));
    tree.wt("check")
        .code(1)
        .stdout(contains("nested-repository"));
}

#[test]
fn a_merge_of_a_deleted_tag_can_be_finished() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    lab.sh("echo theirs > a.txt; git commit -qam theirs; git tag -am release v1");
    tree.sh("echo ours > a.txt; git commit -qam ours; git merge v1 || true");

    lab.sh("wt rm login; git tag -d v1");
    lab.wait_until_idle();
    lab.collect_garbage();
    lab.wt("restore login").success();

    tree.sh("git commit -qam merged");
    assert_eq!(tree.rev("HEAD^2"), lab.rev("main"));
}

#[test]
fn a_stash_that_cannot_be_popped_does_not_fail_the_trees_return() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("echo earlier > a.txt; wt save --mode stash; echo later > a.txt");

    lab.wt("rm login").success();

    lab.wt("restore login").success().stderr(contains("--to"));
    assert_eq!(tree.read("a.txt"), "later\n");
    assert!(lab.holds("earlier\n"));
}

#[test]
fn a_private_folder_comes_back_private() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("mkdir -m 700 keys; echo key > keys/key");

    for round_trip in [
        "wt save login --mode stash",
        "wt save login --mode snapshot; rm -rf .worktrees/login",
    ] {
        lab.sh(&format!("{round_trip}; wt restore login"));
        assert_eq!(tree.sh("ls -ld keys | cut -c 1-10"), "drwx------");
    }
}

#[test]
fn ignore_rules_outside_a_sparse_checkout_still_count() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("git sparse-checkout set --no-cone /src/; echo KEY=1 > .env; echo work > src/new");

    tree.wt("save").success();

    assert!(lab.holds("work\n") && !lab.git_holds("KEY=1\n"));
}

#[test]
fn a_restore_leaves_an_inner_repositorys_newer_commit_on_its_branch() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("git init -q inner; git -C inner commit -q --allow-empty -m one; wt save");
    let newer = tree.sh(
        "cd inner; git commit -q --allow-empty -m two; git pack-refs --all; git rev-parse HEAD",
    );

    tree.wt("restore").success();

    assert_eq!(tree.at("inner").rev("HEAD"), newer);
}

#[test]
fn a_submodule_pushed_only_to_a_fork_comes_back() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    lab.sh("git init -q ~/lib; git -C ~/lib commit -q --allow-empty -m one; git init -q --bare ~/fork.git");
    tree.sh("git -c protocol.file.allow=always submodule -q add ~/lib lib; cd lib; echo work > f; git add f");
    tree.sh("cd lib; git commit -qm two; git remote add fork ~/fork.git; git push -q fork HEAD:refs/heads/x");
    tree.sh("git add lib; git commit -qm bump");

    lab.assert_survives_removal(&tree);
}

#[test]
fn a_stash_stays_while_its_staged_version_cannot_come_back() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("echo one > a.txt; git add a.txt; git show HEAD:a.txt > a.txt; wt save --mode stash");
    tree.sh("echo two > a.txt; git add a.txt");

    tree.wt("restore").code(1).stderr(contains("a.txt"));

    assert_eq!(tree.git("stash list").lines().count(), 1);
}

#[test]
fn a_committed_file_keeps_line_endings_that_a_checkout_would_change() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("echo '*.bat eol=crlf' > .gitattributes; echo line > run.bat; git add -A; git commit -qm script");
    let before = tree.state();

    lab.sh("wt save login; rm -rf .worktrees/login");

    lab.assert_restores(&tree, &before);
}

#[test]
fn a_commit_after_the_last_snapshot_does_not_keep_the_other_files_away() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("echo one > a.txt; echo draft > notes; echo KEY=1 > .env; wt save --mode snapshot");
    tree.sh("echo two > a.txt; git commit -qam two");
    let before = tree.state();

    lab.sh("rm -rf .worktrees/login");

    lab.assert_restores(&tree, &before);
}

#[test]
fn an_intent_to_add_comes_back_beside_a_conflict() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(&format!(
        "{RIVALS} git merge side || true; echo new > new.txt; git add -N new.txt"
    ));
    let before = tree.state();

    lab.sh("wt save login; rm -rf .worktrees/login .git/worktrees/login");

    lab.assert_restores(&tree, &before);
}
