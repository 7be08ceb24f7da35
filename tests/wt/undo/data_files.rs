//! An undo where files are not plain source: data, output, caches and large files.

use crate::lab::*;

/// `large FILE TEXT` writes a sparse file.
const LARGE: &str =
    r#"large() { mkdir -p "$(dirname "$1")"; echo $2 > "$1"; truncate -s 11M "$1"; }"#;
/// Lets the files that are there be older than the next turn.
const PAUSE: &str = "sleep 0.05";

fn lab_with(script: &str) -> Lab {
    let lab = Lab::new();
    lab.sh("git config wt.autosave false; printf '%s\\n' data/ dist/ logs/ target/ node_modules/ '*.bin' >> .git/info/exclude");
    lab.sh(&with_large(script));
    lab
}

fn with_large(script: &str) -> String {
    format!("{LARGE}\n{script}")
}

fn turn(checkout: &Folder, commands: &[&str]) {
    let agent = checkout.agent("1");
    agent.prompt("Tidy up");
    for command in commands {
        agent.shell(&with_large(command));
    }
    agent.stop();
}

fn a_large_file_goes_back_turn_by_turn_and_comes_again(file: &str) {
    let lab = lab_with(&format!("large {file} one"));
    turn(&lab, &["echo good > a.txt", &format!("large {file} two")]);
    turn(
        &lab,
        &[
            &format!("large {file} half"),
            &format!("large {file} three"),
        ],
    );
    let after = |command: &str| lab.sh(&format!("wt {command} > /dev/null; head -n1 {file}"));

    let versions = ["undo", "undo", "redo", "redo"].map(after);

    assert_eq!(versions, ["two", "one", "two", "three"]);
}
cases!(a_large_file_goes_back_turn_by_turn_and_comes_again {
    source: ("film.mov"),
    database: ("dev.db"),
});

#[test]
fn large_data_that_an_undo_has_written_comes_back_after_i_delete_it() {
    let lab = lab_with("large data/set one");
    turn(&lab, &["rm -r data"]);

    lab.sh("wt undo; rm -r data; wt undo");

    assert_eq!(lab.sh("head -n1 data/set"), "one");
}

#[test]
fn large_source_that_i_have_changed_since_stays() {
    let lab = lab_with("large film.mov one");
    turn(&lab, &["large film.mov two"]);
    lab.sh(&with_large("large film.mov mine"));

    let undo = lab.wt("undo --turn").code(1);

    assert_eq!(lab.sh("head -n1 film.mov"), "mine");
    lab.sh(&undo.hinted("To get the earlier version"));
    assert_eq!(lab.sh("head -n1 film.mov"), "one");
}

#[test]
fn large_source_with_no_copy_is_named_and_is_not_my_step() {
    let lab = lab_with("git config wt.autosaveBudget 1m");
    let tree = lab.new_tree("task");
    tree.sh(&with_large("large film.mov one"));
    turn(&tree, &["large film.mov two; echo bad > a.txt"]);

    tree.wt("undo")
        .code(1)
        .stderr(contains("left film.mov alone"));

    assert_eq!(tree.sh("head -qn1 film.mov a.txt"), "two\nfirst a.txt");
}

#[test]
fn what_was_only_appended_to_is_in_no_step_however_large() {
    let lab = lab_with("large set.bin one; mkdir logs; echo 1 | tee logs/old logs/new");
    turn(
        &lab,
        &["echo row >> set.bin; echo 2 >> logs/new; rm logs/old"],
    );

    lab.wt("undo").success();

    assert_eq!(
        lab.sh("tail -c4 set.bin; cat logs/old logs/new"),
        "row\n1\n1\n2"
    );
}

#[test]
fn output_that_only_the_guard_has_copied_comes_back() {
    let lab = lab_with("large dist/app one");
    turn(&lab, &["wt guard -- git clean -fdxq"]);

    lab.wt("undo").success();

    assert_eq!(lab.sh("head -n1 dist/app"), "one");
}

#[test]
fn deleted_output_with_no_copy_is_named_unless_it_was_built_again() {
    let lab = lab_with("large dist/app one");
    turn(&lab, &["rm -r dist; echo bad > a.txt"]);

    lab.wt("undo --dry-run")
        .code(1)
        .stderr(contains("left dist alone"));
    lab.sh("mkdir dist; echo two > dist/app");
    lab.wt("undo").success();

    assert_eq!(lab.sh("cat dist/app a.txt"), "two\nfirst a.txt");
}

#[test]
fn going_back_to_a_moment_brings_back_no_half_of_a_folder() {
    let lab = lab_with("large data/1.ldb rows; echo 1 > data/CURRENT; wt save");
    let id = lab.last_snapshot("main");
    lab.sh("rm -r data; echo bad > a.txt");

    let undo = lab.wt(&format!("undo {id}"));

    assert!(!lab.has("data"));
    lab.sh(&undo.hinted("To get that too"));
    assert_eq!(lab.sh("head -qn1 data/*"), "rows\n1");
}

#[test]
fn a_folder_with_an_open_file_stays_whole_when_all_else_goes_back() {
    let lab = lab_with("mkdir data; echo 1 | tee data/CURRENT data/LOG; wt save");
    let id = lab.last_snapshot("main");
    lab.sh("echo 2 | tee data/CURRENT data/LOG");
    let log = std::fs::File::options()
        .append(true)
        .open(lab.path.join("data/LOG"));

    lab.wt(&format!("undo {id}"))
        .code(1)
        .stderr(contains("left data alone"));

    assert_eq!(lab.sh("cat data/*"), "2\n2");
    drop(log);
}

fn a_turn_that_changes_ignore_rules_goes_back_whole(set_up: &str, commands: &[&str]) {
    let lab = lab_with(set_up);
    let before = lab.files();
    turn(&lab, commands);

    lab.wt("undo").success();

    assert_eq!(lab.files(), before);
}
cases!(a_turn_that_changes_ignore_rules_goes_back_whole {
    made_and_then_ignored: (
        "",
        &["mkdir gen; echo 1 > gen/a", "echo gen/ >> .gitignore"]
    ),
    changed_and_then_shown: (
        "mkdir gen; echo 1 > gen/a; echo gen/ >> .gitignore",
        &["echo 2 > gen/a", "sed -i /gen/d .gitignore"]
    ),
    ignored_and_deleted: (
        "mkdir out; echo 1 | tee out/a out/b",
        &["echo out/ >> .gitignore; rm out/a"]
    ),
});

fn no_undo_takes_away_what_was_there_before(set_up: &str, command: &str, file: &str) {
    let lab = lab_with(&format!(
        "git config wt.autosaveBudget 1m; {set_up}; {PAUSE}"
    ));
    turn(&lab, &[&format!("{command}; mv b.txt moved.txt")]);

    lab.wt("undo").code(1).stderr(contains(file));

    assert!(lab.has(file) && lab.has("b.txt") && !lab.has("moved.txt"));
}
cases!(no_undo_takes_away_what_was_there_before {
    in_a_cache_by_its_sign: (
        "mkdir target; echo mine > target/labels.csv; touch Cargo.toml",
        "rm Cargo.toml",
        "target/labels.csv"
    ),
    in_a_renamed_cache: (
        "mkdir node_modules; echo m > node_modules/m",
        "mv node_modules nm",
        "nm/m"
    ),
    moved_in: (
        "mkdir ~/scans; echo only > ~/scans/1",
        "mv ~/scans .",
        "scans/1"
    ),
});

#[test]
fn an_edit_in_a_cache_is_named_and_does_not_cost_the_turn_before() {
    let lab = lab_with("mkdir node_modules; echo mine > node_modules/i.js");
    turn(&lab, &["echo good > a.txt"]);
    let agent = lab.agent("1");
    agent.prompt("Patch it");
    agent.write("node_modules/i.js", "bad\n");
    agent.stop();

    lab.wt("undo")
        .code(1)
        .stderr(contains("left node_modules/i.js alone"));

    assert_eq!(lab.read("a.txt"), "good\n");
}

#[test]
fn a_database_that_git_sees_is_one_thing_and_its_reader_changes_nothing() {
    let sql = |statement: &str| {
        format!("sqlite3 app.sqlite '.dbconfig no_ckpt_on_close on' '{statement}' | tail -n1")
    };
    let lab = lab_with(
        "sqlite3 app.sqlite 'pragma journal_mode=wal; create table t(n); insert into t values (1)'",
    );
    turn(&lab, &["sqlite3 app.sqlite 'delete from t'"]);
    lab.sh(&sql("select * from t"));

    lab.wt("undo").success();

    assert_eq!(lab.sh(&sql("select count(*) from t")), "1");
}

#[test]
fn a_repository_that_a_turn_makes_in_a_plain_folder_is_named() {
    let lab = Lab::empty();
    lab.sh("git config --global wt.autosave false; mkdir app; echo mine > app/f");
    turn(&lab, &["git init -q app; echo bad > app/f"]);

    lab.sh(&lab.wt("undo").code(1).hinted("To get the files"));

    assert_eq!(lab.sh("cat app/f saved-*/app/f"), "bad\nmine");
}
