//! Repositories as people really have them.

use crate::lab::*;

/// Saves in each mode and resumes, then removes and restores.
fn round_trip(lab: &Lab, tree: &Folder) {
    tree.sh(WORK);
    let (before, status) = (tree.state(), tree.status());
    for mode in ["commit", "stash", "snapshot"] {
        tree.wt(&format!("save --mode {mode}")).success();
        lab.assert_restores(tree, &before);
    }
    lab.wt("list").success().stdout(contains("login"));
    lab.assert_survives_removal(tree);
    assert_eq!(tree.status(), status);
}

fn a_repository_made_with(flags: &str) {
    let lab = Lab::empty().with_repository(flags);
    round_trip(&lab, &lab.new_tree("login"));
}
cases!(a_repository_made_with {
    sha256: ("--object-format=sha256"),
    no_template: ("--template="),
    group_sharing: ("--shared=group"),
});

fn a_clone_made_with(flags: &str) {
    let lab = Lab::new();
    lab.colleague_pushes("echo second >> a.txt");
    lab.root.sh(&format!(
        "git -C origin.git config uploadpack.allowFilter true; mv repo first; git clone -q {flags} file://$LAB/origin.git repo"
    ));
    round_trip(&lab, &lab.new_tree("login"));
}
cases!(a_clone_made_with {
    no_blobs: ("--filter=blob:none"),
    no_trees: ("--filter=tree:0"),
    no_history: ("--depth=1"),
    no_checkout: ("--bare"),
    borrowed_objects: ("--reference first"),
    its_git_folder_elsewhere: ("--separate-git-dir store.git"),
});

fn a_tree_set_up_with(setup: &str) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(setup);
    round_trip(&lab, &tree);
}
cases!(a_tree_set_up_with {
    a_split_index: ("git config core.splitIndex true; git update-index --split-index"),
    many_files: ("git config feature.manyFiles true; git update-index --index-version 4 --untracked-cache; git status"),
    a_sparse_cone: ("git sparse-checkout set --cone docs"),
    a_sparse_index: ("git sparse-checkout set --cone --sparse-index docs"),
    sparse_patterns: ("git sparse-checkout set --no-cone '/*' '!/src/'"),
    packed_refs: ("git gc -q"),
    no_reflogs: ("git config core.logAllRefUpdates false"),
    links_as_files: ("ln -s a.txt link; git add link; git commit -qm link; git config core.symlinks false; rm link; git checkout link"),
    a_tag_named_like_the_branch: ("git tag login; git commit -q --allow-empty -m mine; git config core.warnAmbiguousRefs false"),
    loud_settings: ("git config color.ui always; git config diff.noprefix true; git config diff.external false
        git config log.showSignature true; git config status.branch true; git config core.abbrev 4; git config i18n.logOutputEncoding UTF-16"),
});

#[test]
#[ignore = "needs git 2.45; tests/run brings one"]
fn a_reftable_on_a_recent_git() {
    a_repository_made_with("--ref-format=reftable");
}

#[test]
#[ignore = "needs git 2.48; tests/run brings one"]
fn relative_worktree_links_on_a_recent_git() {
    let lab = Lab::new();
    lab.git("config worktree.useRelativePaths true");
    lab.sh("git worktree add -q ../by-git; grep -q 'gitdir: \\.\\./' ../by-git/.git");
    round_trip(&lab, &lab.new_tree("login"));
}

#[test]
fn a_sparse_tree_is_clean_and_comes_back_sparse_with_its_own_settings() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("git sparse-checkout set docs; git config --worktree user.name Agent");
    assert_eq!(tree.findings(), [""; 0]);
    tree.write("src/outside the cone.txt", "work\n");

    lab.assert_survives_removal(&tree);

    assert_eq!(
        tree.sh("git sparse-checkout list; git config user.name"),
        "docs\nAgent"
    );
    assert_eq!(lab.git("config user.name"), "Lab");
}

#[test]
fn large_file_storage_gets_pointers_and_its_prune_loses_nothing() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("git lfs install --skip-repo; git lfs track '*.png'; echo logo > logo.png; git add .; git commit -qm logo
        git push -q origin HEAD:main");
    assert_eq!(tree.findings(), [""; 0]);
    tree.sh("echo staged > staged.png; git add staged.png; echo draft > draft.png");
    let before = tree.state();

    lab.wt("rm login").success();
    assert!(lab.show("login:draft.png").contains("git-lfs"));
    lab.wait_until_idle();
    lab.sh("git branch -D login; git lfs prune --force");

    lab.assert_restores(&tree, &before);
}

#[test]
fn an_encrypting_filter_keeps_plain_text_out_of_git() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(
        "for way in clean smudge; do git config filter.crypt.$way 'tr a-z n-za-m'; done
        echo '*.key filter=crypt' > .gitattributes; echo plain > api.key",
    );

    round_trip(&lab, &tree);

    lab.pipe("plain\n", "git cat-file -e $(git hash-object --stdin)")
        .failure();
}

fn a_version_that_only_the_index_had_outlives_lfs_prune(mode: &str) {
    let lab = Lab::new();
    lab.git(&format!("config wt.mode {mode}"));
    let tree = lab.new_tree("login");
    tree.sh(
        "git lfs install --skip-repo; git lfs track '*.png'; git add .; git commit -qm lfs
        echo staged > logo.png; git add logo.png; echo later > logo.png",
    );

    lab.wt("rm login").success();
    lab.wait_until_idle();
    lab.sh("rm -rf .git/lfs/objects/*");
    lab.collect_garbage();
    lab.wt("restore login").success();

    assert_eq!(
        tree.sh("cat logo.png; git checkout -q logo.png; cat logo.png"),
        "later\nstaged"
    );
}
cases!(a_version_that_only_the_index_had_outlives_lfs_prune {
    commit: ("commit"),
    snapshot: ("snapshot")
});
