//! An undo that is killed, or meets a full disk, is done or not done once the next command has run.

use super::steps::{FILL, LINES, WIPE, replace, turn};
use crate::lab::*;

const BAD: &str = "echo bad > a.txt; rm -r docs .env; echo junk > junk; git add -A; git commit -qm bad; git switch -qc other";

const STASH: &str = "git stash list | grep -c .; git show stash:b.txt";

fn good_and_bad(lab: &Lab) -> (State, State) {
    lab.sh(&format!("{WORK} echo KEY=1 > .env; wt save"));
    let good = lab.state();
    lab.sh(&format!("{BAD}; wt save"));
    lab.wait_until_idle();
    (good, lab.state())
}

#[test]
fn killed_at_every_step() {
    let lab = Lab::in_memory();
    let (good, bad) = good_and_bad(&lab);

    lab.kill_at_every_step("undo", || {
        lab.wt("list").success();

        if lab.state() == bad {
            lab.wt("undo").success();
        }
        lab.assert_is(&good);
        lab.wt("redo").success();
        lab.assert_is(&bad);
        assert_eq!(lab.locks(), "");
    });
}

/// A turn pops a stash entry, wipes a database and commits, and then the user edits the same file.
struct OlderTurn {
    undo: String,
    with_it: State,
    without_it: State,
}

impl OlderTurn {
    fn in_lab(lab: &Lab) -> Self {
        let mine = replace(27, "mine");
        lab.sh(&format!(
            "git config wt.autosave false; {LINES}; {FILL}
            echo older > c.txt; git stash -q; echo stashed > b.txt; git stash -q; {mine}"
        ));
        let without_it = lab.state();
        let bad = replace(3, "bad");
        lab.git("checkout -q a.txt");
        let id = turn(
            lab,
            "Bad",
            &format!("git stash pop -q; {WIPE}; {bad}; git commit -qam bad"),
        );
        lab.sh(&mine);
        lab.wait_until_idle();
        Self {
            undo: format!("undo --only {id}"),
            with_it: lab.state(),
            without_it,
        }
    }

    /// After an undo that may have been cut off.
    fn assert_goes_back_and_forth(&self, lab: &Lab) {
        lab.wt("list").success();
        if lab.state() == self.with_it {
            assert_eq!(lab.sh(STASH), "1\nfirst b.txt");
            lab.wt(&self.undo).success();
        }
        lab.assert_is(&self.without_it);
        assert_eq!(lab.sh(STASH), "2\nstashed");

        lab.wt("redo").success();
        lab.assert_is(&self.with_it);
        assert_eq!(lab.sh(STASH), "1\nfirst b.txt");
        assert_eq!(lab.locks(), "");
    }
}

#[test]
fn an_older_turn_killed_at_every_step() {
    let lab = Lab::in_memory();
    let turn = OlderTurn::in_lab(&lab);

    lab.kill_at_every_step(&turn.undo, || turn.assert_goes_back_and_forth(&lab));
}

/// Stops an undo just before it moves HEAD, with the files already back.
fn cut_off(lab: &Lab) {
    let real = lab.sh("command -v git");
    lab.home.write_script(
        "killer/git",
        &format!("test $1 = update-index && {{ kill -9 $PPID; exit 1; }}; exec {real} \"$@\""),
    );
    lab.try_sh("PATH=~/killer:$PATH wt undo").failure();
    assert!(lab.has(".env") && lab.git("branch --show-current") == "other");
}

#[test]
fn running_it_again_finishes_that_undo_and_goes_no_further() {
    let lab = Lab::new();
    lab.sh("wt save -m start");
    let (good, _) = good_and_bad(&lab);
    cut_off(&lab);

    lab.wt("undo").success().stderr(contains("cut off"));

    lab.assert_is(&good);
}

#[test]
fn what_was_written_after_the_crash_stays() {
    let lab = Lab::new();
    good_and_bad(&lab);
    cut_off(&lab);
    lab.write("a.txt", "newer\n");

    lab.wt("undo").success();

    assert_eq!(
        (lab.read("a.txt"), lab.git("branch --show-current")),
        ("newer\n".into(), "main".into())
    );
}

#[test]
fn after_a_new_commit_it_is_given_up_and_saving_goes_on() {
    let lab = Lab::new();
    let (_, bad) = good_and_bad(&lab);
    cut_off(&lab);
    lab.sh("git commit -q --allow-empty -m since");

    let way_back = lab.wt("save").success().hinted("To go back");

    assert_eq!(lab.subjects("-1"), ["since"]);
    lab.sh(&way_back);
    lab.assert_is(&bad);
}

#[test]
fn a_full_disk_leaves_the_state_before_or_after() {
    let Some(disk) = small_disk(8) else { return };
    for free in (0..200).step_by(12) {
        let lab = Lab::empty_in(&disk).with_the_usual_repository();
        let (good, bad) = good_and_bad(&lab);
        undo_on_a_full_disk(&lab, "undo", free);
        lab.wt("list").success();

        if lab.state() == bad {
            lab.wt("undo").success();
        }
        assert_eq!(good.differences(&lab.state()), "", "with {free} kB free");
    }
}

#[test]
fn a_full_disk_leaves_all_of_an_older_turn_or_none() {
    let Some(disk) = small_disk(8) else { return };
    let lab = Lab::empty_in(&disk).with_the_usual_repository();
    let turn = OlderTurn::in_lab(&lab);
    lab.checkpoint();
    for free in (0..120).step_by(8) {
        println!("with {free} kB free");
        undo_on_a_full_disk(&lab, &turn.undo, free);

        turn.assert_goes_back_and_forth(&lab);
        lab.roll_back();
    }
}

fn undo_on_a_full_disk(lab: &Lab, command: &str, free_kilobytes: usize) {
    lab.root.sh(&format!(
        "head -c {free_kilobytes}k /dev/zero > spare; cat /dev/zero > filler 2> /dev/null || true; rm spare"
    ));
    lab.wt(command);
    lab.root.sh("rm filler");
}
