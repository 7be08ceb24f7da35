//! Data keeps every version while there is room, and what a snapshot lacks is named.

use super::output_files::{TURN, lab_with_output, versions};
use crate::lab::*;

/// Writes a file whose first line is its version.
fn write(file: &str, version: u32, bytes: u32) -> String {
    format!("(echo {version}; head -c {bytes} /dev/urandom) > {file}")
}

fn hook(action: &str) -> String {
    format!(r#"echo '{{"session_id": "1", "prompt": "Go"}}' | wt __hook {action} claude"#)
}

#[test]
fn output_gives_way_before_data_and_data_before_source() {
    let (lab, tree) = lab_with_output();
    lab.git("config wt.autosaveBudget 1m");
    tree.sh(&format!(
        "{}; {TURN}; rm server.log",
        write("server.log", 0, 350_000)
    ));

    for version in 1..=5 {
        let data = write("dump.bin", version, 350_000);
        tree.sh(&format!("echo {version} > a.txt; {data}; {TURN}"));
    }

    assert_eq!(versions(&lab, "a.txt")[..5], ["5", "4", "3", "2", "1"]);
    assert_eq!(versions(&lab, "dump.bin"), ["5", "4", "3"]);
    assert!(versions(&lab, "server.log").is_empty());
}

#[test]
fn the_data_from_before_a_turn_goes_last() {
    let (lab, tree) = lab_with_output();
    lab.git("config wt.autosaveBudget 1m");
    let data = |version| write("dump.bin", version, 600_000);

    tree.sh(&[data(1), hook("turn-start"), data(2), hook("turn-end")].join("\n"));
    for version in 3..=4 {
        tree.sh(&format!("{}; {TURN}", data(version)));
    }

    assert_eq!(versions(&lab, "dump.bin"), ["4", "1"]);
}

#[test]
fn autosave_keeps_each_version_of_data() {
    let (lab, tree) = lab_with_output();
    lab.git("config wt.autosave true");
    let _terminal = lab.terminal(Shell::Bash);

    for version in 1..=4 {
        // No autosave may find it empty.
        tree.sh(&format!("echo dump {version} > ~/dump; mv ~/dump dump.bin"));
        wait_until("it is saved", || lab.snapshots("task").len() == version);
    }

    let expected = ["dump 4", "dump 3", "dump 2", "dump 1"];
    assert_eq!(versions(&lab, "dump.bin"), expected);
}

#[test]
fn forgetting_output_leaves_the_data() {
    let (lab, tree) = lab_with_output();
    tree.sh("echo rows > dump.bin; echo line > server.log; wt rm .");

    lab.sh("wt forget task --output --yes; wt restore task");

    assert!(tree.read("dump.bin") == "rows\n" && !tree.has("server.log"));
}

/// A main checkout whose budget has no room for its data set.
fn lab_with_a_data_set() -> Lab {
    let lab = Lab::new();
    lab.sh(
        "git config wt.autosave false; git config wt.autosaveBudget 2m; echo set.bin >> .git/info/exclude
        truncate -s 11M set.bin",
    );
    lab
}

#[test]
fn what_does_not_fit_is_named_and_the_prompt_says_so_once() {
    let lab = lab_with_a_data_set();
    let prompt_after_a_turn = |work: &str| {
        lab.sh(&format!("echo {work} > a.txt; {TURN}"));
        lab.wt("__notices").err().contains("set.bin (11 MB)")
    };

    assert_eq!(["one", "two"].map(prompt_after_a_turn), [true, false]);
    lab.wt("list").stdout(contains("unsaved: set.bin (11 MB)"));
    lab.wt("restore main --to ../copy")
        .stderr(contains("left out set.bin"));
    lab.guarded("git reset -q --hard").success();
    lab.wt("__notices").stderr(contains("all but set.bin"));
}

fn the_setting_that_doctor_gives_takes_it_in(setting: &str, snapshot: &str) {
    let lab = lab_with_a_data_set();
    lab.sh(&format!("git config {setting}; {TURN}"));

    let report = lab.wt("doctor").out();
    assert!(!report.contains("no unsaved work in the main"), "{report}");
    let fix = report.split_once("from now on: ").expect(&report).1;
    lab.sh(fix.lines().next().unwrap());
    lab.sh(&hook(snapshot));

    lab.wt("doctor")
        .stdout(contains("no unsaved work in the main").and(contains("left out").not()));
}
cases!(the_setting_that_doctor_gives_takes_it_in {
    data_over_the_budget: ("wt.autosaveBudget 2m", "turn-start"),
    data_that_waits_for_a_turn: ("wt.autosaveBudget 1g", "turn-end"),
    output_over_the_budget: ("wt.output set.bin", "turn-end"),
});

#[test]
fn an_undo_names_what_has_changed_and_was_left_out() {
    let lab = lab_with_a_data_set();
    let work = "echo bad > a.txt; echo more >> set.bin";
    lab.sh(&[&hook("turn-start"), work, &hook("turn-end")].join("\n"));

    lab.wt("undo")
        .code(1)
        .stderr(contains("set.bin").and(contains("no copy")));

    assert_eq!(lab.read("a.txt"), "first a.txt\n");
}

#[test]
fn a_restore_says_how_old_the_copy_of_a_skipped_file_is() {
    let lab = lab_with_a_data_set();
    lab.sh(&format!(
        "wt save; echo more >> set.bin; echo work > a.txt; {TURN}"
    ));
    let id = lab.last_snapshot("main");
    let older = || contains("an older copy of set.bin (saved ");

    lab.wt("restore main --to ../copy").stderr(older());
    lab.sh("rm set.bin");
    lab.wt(&format!("restore {id} -- set.bin")).stderr(older());

    assert_eq!(lab.sh("wc -c < set.bin"), (11 << 20).to_string());
}
