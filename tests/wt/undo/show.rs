//! Looking at steps: `wt show`, the rows of `wt log`, and `wt diff --base`.

use crate::lab::*;

fn quiet_lab() -> Lab {
    let lab = Lab::new();
    lab.git("config wt.autosave false");
    lab
}

/// Without the table's heading.
fn rows(folder: &Folder, flags: &str) -> Vec<String> {
    let log = folder.wt(&format!("log {flags}")).success().out();
    log.lines().skip(1).map(String::from).collect()
}

#[test]
fn a_turn_is_one_row_and_its_patch_has_nothing_of_mine() {
    let lab = quiet_lab();
    let claude = lab.agent("1");
    claude.prompt("Add it");
    claude.shell("echo scratch > tmp; echo feature > a.txt; git commit -qam 'The feature'");
    claude.shell("rm tmp; echo KEY=okapi > .env; seq 20 > b.txt");
    lab.sh("echo mine > notes");
    claude.write("b.txt", "last\n");
    claude.stop();

    let shown = lab.wt("show").success().out();
    for wanted in ["Claude: Add it", "The feature", "+feature", "+last", ".env"] {
        assert!(shown.contains(wanted), "{wanted} is not in {shown}");
    }
    for other in ["scratch", "mine", "okapi"] {
        assert!(!shown.contains(other), "{other} is in {shown}");
    }
    lab.wt("show -- .env")
        .stdout(contains("+KEY=okapi").and(contains("+last").not()));
    lab.wt("show --stat").stdout(contains("2 files changed"));

    let listed = rows(&lab, "");
    assert!(
        listed.len() == 2 && listed[0].ends_with("Claude: Add it"),
        "{listed:?}"
    );
    lab.wt(&format!("show {}", &listed[1][..8]))
        .stdout(contains("+mine").and(contains("+last").not()));
    let snapshots = lab.snapshots("");
    let authors: Vec<_> = snapshots.iter().map(|row| row["author"].clone()).collect();
    assert_eq!(authors, ["Claude", "you", "Claude", "Claude"]);
    assert!(snapshots[1]["label"].is_null() && snapshots[3]["step"] == snapshots[0]["id"]);

    lab.wt(&format!("undo --only {}", &listed[0][..8]))
        .success();
    let listed = rows(&lab, "-n 2");
    assert!(
        listed.len() == 2 && listed[0].ends_with("wt undo"),
        "{listed:?}"
    );
    assert!(listed[1].ends_with("(undone) Claude: Add it"), "{listed:?}");
    lab.wt("show").stdout(contains("+mine"));
    lab.write("notes", "unsaved\n");
    lab.wt("show")
        .stdout(contains("+unsaved").and(contains("not saved yet")));
}

#[test]
fn a_file_that_another_changed_in_between_is_shown_twice() {
    let lab = quiet_lab();
    let one = lab.agent("1");
    let two = lab.agent("2");
    one.prompt("Mine");
    one.write("a.txt", "first\n");
    two.turn("Theirs", "echo theirs >> a.txt");
    one.shell("echo second >> a.txt");
    one.stop();

    lab.wt("show").stdout(
        contains("+first")
            .and(contains("+second"))
            .and(contains("+theirs").not()),
    );
}

#[test]
fn what_is_no_step_can_still_be_found() {
    let lab = quiet_lab();
    let tree = lab.new_tree("login");
    tree.sh("echo zebra > notes; wt save --mode snapshot; echo rows > dev.db; wt save --mode snapshot -m seeded");
    tree.sh("echo more > dev.db; wt save --mode snapshot; echo okapi > notes; wt rm .");

    let listed = rows(&lab, "");
    assert!(
        listed.len() == 3 && listed[1].ends_with("seeded"),
        "{listed:?}"
    );
    assert_eq!(rows(&lab, "--snapshots").len(), 4);
    lab.wt("show login").stdout(contains("+okapi"));
    lab.wt(&format!("show {}", &listed[1][..8]))
        .stderr(contains("no step"));
    let found = rows(&lab, "-S zebra");
    assert!(
        found[0].contains("went from notes") && found[1].contains("came in notes"),
        "{found:?}"
    );
}

fn the_base_is_where_its_own_work_begins(then: &str) {
    let lab = quiet_lab();
    lab.new_tree("api")
        .sh("echo inherited > b.txt; git commit -qam api");
    lab.sh(&format!(
        "wt new login --from api; cd .worktrees/api; echo inherited > c.txt; git commit -qam more
        cd ../login; echo committed > a.txt; git commit -qam own; {then}"
    ));

    lab.wt("diff login --base").success().stdout(
        contains("+committed")
            .and(contains("+loose"))
            .and(contains("inherited").not()),
    );
    lab.wt("diff login")
        .stderr(contains("wt diff login --base"));
}
cases!(the_base_is_where_its_own_work_begins {
    rebased: ("git rebase -q api; echo loose > new"),
    merged_and_parked: ("git merge -q --no-edit api; echo loose > new; wt save"),
    stashed: ("echo loose > new; wt save --mode stash"),
    removed: ("echo loose > new; wt rm ."),
});
