//! After `kill -9` or a full disk, a merge is done whole or not at all, and the tree is as it was.

use super::merge::ready;
use crate::lab::*;

fn assert_is_whole_or_undone(lab: &Lab, tree: &Folder, main_before: &State, tree_before: &State) {
    let said = lab.wt("list").success().err();

    if lab.subjects("-1 main") == ["other"] {
        assert_eq!(main_before.differences(&lab.state()), "", "{said}");
        tree.assert_is(tree_before);
    } else {
        assert_eq!(lab.subjects("main"), ["two", "one", "other", "first"]);
        assert_eq!(tree.read("scratch.txt"), "draft\n");
    }
    assert_eq!(lab.status(), " M src/lib.txt");
    assert_eq!(lab.locks(), "");
}

fn with_work_in_both(lab: &Lab, tree: &Folder) -> (State, State) {
    lab.sh("git config wt.sync false; echo mine > src/lib.txt");
    tree.sh("echo staged > c.txt; git add c.txt");
    (lab.state(), tree.state())
}

#[test]
fn killed_on_the_way() {
    let (lab, tree) = ready(Lab::in_memory());
    let (main_before, tree_before) = with_work_in_both(&lab, &tree);

    // It has hundreds of steps, so the seed picks which are tried.
    lab.kill_at_every_nth_step("merge --keep login", 11, || {
        assert_is_whole_or_undone(&lab, &tree, &main_before, &tree_before)
    });
}

#[test]
fn with_a_full_disk() {
    let Some(disk) = small_disk(8) else { return };
    let (lab, tree) = ready(Lab::empty_in(&disk).with_the_usual_repository());
    let (main_before, tree_before) = with_work_in_both(&lab, &tree);
    lab.checkpoint();
    for free in (0..).step_by(40) {
        lab.root.sh(&format!("head -c {free}k /dev/zero > spare; cat /dev/zero > filler 2> /dev/null || true; rm spare"));

        let has_merged = lab.wt("merge --keep login").succeeded();
        lab.kill_everything();
        lab.root.sh("rm filler");

        assert_is_whole_or_undone(&lab, &tree, &main_before, &tree_before);
        if has_merged {
            return assert!(free > 0, "the disk was never full");
        }
        lab.roll_back();
    }
}

#[test]
fn a_kill_during_the_check_gives_the_tree_back_with_its_wip_commit() {
    let (lab, tree) = ready(Lab::new());
    lab.wt("save login").success();
    lab.git("config wt.check 'sh -c \"kill -9 $PPID\"'");
    let before = tree.state();

    lab.wt("merge login").failure();
    lab.wt("list").success();

    tree.assert_is(&before);
    lab.wt("restore login").success();
    assert_eq!(tree.status(), "?? scratch.txt");
}

#[test]
fn a_commit_that_is_made_after_a_kill_can_be_had_back() {
    let (lab, tree) = ready(Lab::new());
    lab.home.write_script(
        "check",
        "touch late; git add late; git commit -qm late; kill -9 $PPID",
    );
    lab.sh("git config wt.check ~/check");
    lab.wt("merge login").failure();

    // The keeper may be the one that goes back, so it is the prompt that tells.
    lab.wt("list").success();
    let terminal = lab.terminal(Shell::Bash);
    wait_until("the prompt tells", || {
        terminal.run(":");
        terminal.screen().contains("cut off")
    });

    let told = terminal.screen().replace('\n', "");
    let (_, id) = told.split_once("wt undo ").unwrap();
    tree.wt(&format!("undo {}", &id[..8])).success();
    assert_eq!(lab.subjects("-1 login"), ["late"]);
}
