//! `wt restore -- PATH`.

use crate::lab::*;

/// Three versions of a tracked, an untracked and an ignored file. The last is not saved.
fn with_versions(lab: &Lab) -> (Folder, String) {
    let tree = lab.new_tree("login");
    tree.sh("mkdir docs; echo 1 | tee a.txt docs/new .env; wt save --mode snapshot");
    let first = lab.last_snapshot("login");
    tree.sh(
        "echo 2 | tee a.txt docs/new .env; git add a.txt; wt save --mode snapshot; echo 3 | tee a.txt docs/new .env",
    );
    (tree, first)
}

fn versions(tree: &Folder) -> String {
    tree.sh("cat a.txt docs/new .env | tr -d '\\n'")
}

fn puts_back(from: &str, arguments: &str, expected: &str) {
    let lab = Lab::new();
    let (tree, first) = with_versions(&lab);

    tree.at(from)
        .wt(&format!("restore {}", arguments.replace("FIRST", &first)))
        .success();

    assert_eq!(
        (versions(&tree), tree.show(":a.txt")),
        (expected.into(), "2".into())
    );
    assert!(lab.holds("3\n"));
}
cases!(puts_back {
    the_newest_version_that_differs: ("", "-- a.txt .env", "232"),
    from_an_id: ("", "FIRST -- .env", "331"),
    from_a_time: ("", "--at 0s -- docs", "323"),
    from_a_folder_below: ("src", "-- ../docs/new", "323"),
    from_the_main_checkout: ("../..", "login -- docs/", "323"),
    by_its_path_in_the_tree: ("../..", "FIRST -- .worktrees/login/a.txt", "133"),
    everything: ("", "FIRST -- .", "111"),
});

#[test]
fn an_undo_takes_it_back() {
    let lab = Lab::new();
    let (tree, first) = with_versions(&lab);

    tree.sh(&format!("wt restore {first} -- .env a.txt; wt undo"));

    assert_eq!(versions(&tree), "333");
}

#[test]
fn one_unknown_path_stops_all_of_it() {
    let lab = Lab::new();
    let (tree, first) = with_versions(&lab);

    tree.wt("restore -- a.txt nowhere")
        .code(2)
        .stderr(contains("nowhere"));
    tree.wt(&format!("restore {first} -- a.txt '*.txt'"))
        .code(2)
        .stderr(contains("*.txt"));
    tree.wt("restore -- a.txt /etc/passwd")
        .code(2)
        .stderr(contains("outside"));
    tree.wt("restore -- b.txt")
        .code(1)
        .stderr(contains("no saved version"));

    assert_eq!(versions(&tree), "333");
}

#[test]
fn a_word_that_names_a_tree_keeps_that_meaning() {
    let lab = Lab::new();
    let (tree, _) = with_versions(&lab);
    let (docs, before) = lab.tree_with_work("docs");
    lab.sh("wt rm docs");

    tree.wt("restore -- docs").success();
    docs.assert_is(&before);
    assert_eq!(versions(&tree), "333");

    tree.wt("restore -- ./docs").success();
    assert_eq!(versions(&tree), "323");
}

#[test]
fn a_deleted_folder_comes_back_and_newer_files_in_it_stay() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("rm -r src; mkdir src; echo mine > src/other");

    tree.wt("restore -- src").success();

    assert_eq!(tree.status(), "?? src/other");
}

#[test]
fn a_database_comes_back_without_a_side_file_of_another_moment() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(
        "echo old > dev.db; wt save --mode snapshot; echo newer > dev.db; echo log > dev.db-wal",
    );

    tree.wt("restore -- dev.db").success();

    assert_eq!(
        (tree.read("dev.db"), tree.has("dev.db-wal")),
        ("old\n".into(), false)
    );
    tree.sh("wt restore -- dev.db");
    assert_eq!(
        (tree.read("dev.db"), tree.read("dev.db-wal")),
        ("newer\n".into(), "log\n".into())
    );
}

#[test]
fn a_file_is_never_written_through_a_link() {
    let lab = Lab::new();
    let (tree, first) = with_versions(&lab);
    tree.sh("mv docs ~/elsewhere; ln -s ~/elsewhere docs");

    tree.wt(&format!("restore {first} -- docs"))
        .code(1)
        .stderr(contains("left docs/new alone"));

    assert_eq!(lab.home.read("elsewhere/new"), "3\n");
}

#[test]
fn the_files_of_a_removed_tree_go_to_a_folder_of_their_own() {
    let lab = Lab::new();
    with_versions(&lab);
    lab.sh("wt rm login");

    lab.sh(&lab
        .wt("restore login -- docs")
        .code(1)
        .hinted("to get only"));

    assert_eq!(
        lab.sh("cd .worktrees/saved-*; find . -type f; cat docs/new"),
        "./docs/new\n3"
    );
}

#[test]
fn a_deleted_file_is_offered_as_a_completion() {
    let lab = Lab::new();
    let (tree, _) = with_versions(&lab);
    tree.sh("rm -r docs");

    assert_eq!(tree.wt("__complete -- wt restore -- do").out(), "docs/\t");
    assert_eq!(
        tree.at("src").wt("__complete -- wt log -- ../docs/").out(),
        "../docs/new\t"
    );
}

#[test]
fn a_database_that_a_program_has_open_is_left_alone() {
    let lab = Lab::new();
    lab.sh("sqlite3 dev.db 'create table t(n); insert into t values (1)'; wt save; sqlite3 dev.db 'insert into t values (2)'");

    let refused = lab.try_sh("exec 3<> dev.db; wt restore -- dev.db 3>&-; true");

    refused.code(1).stderr(contains("a program has it open"));
    assert_eq!(lab.sh("sqlite3 dev.db 'select count(*) from t'"), "2");
}

#[test]
fn hints_about_a_path_work_from_a_folder_below() {
    let lab = Lab::new();
    lab.sh("echo 1 > a.txt; wt save");
    let first = lab.last_snapshot("main");
    lab.sh("echo 2 > src/new.txt; wt save; rm src/new.txt");
    let below = lab.at("src");

    assert!(
        below
            .sh(&below
                .wt(&format!("restore {first} -- new.txt"))
                .hinted("to see which"))
            .contains("src/new.txt")
    );
    below.sh(&below.wt("restore new.txt").hinted("if it is a file"));

    assert_eq!(below.read("new.txt"), "2\n");
}

#[test]
fn work_in_a_submodule_comes_back() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(&format!(
        "{SUBMODULE} echo mine > lib/lib.txt; wt save --mode snapshot; git reset -q --hard --recurse-submodules"
    ));

    tree.wt("undo").success();

    assert_eq!(tree.read("lib/lib.txt"), "mine\n");
}
