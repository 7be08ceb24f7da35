//! An undo that is killed, or meets a full disk, is done or not done once the next command has run.

use crate::lab::*;

const BAD: &str = "echo bad > a.txt; rm -r docs .env; echo junk > junk; git add -A; git commit -qm bad; git switch -qc other";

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
        lab.root
            .sh(&format!("head -c {free}k /dev/zero > spare; cat /dev/zero > filler 2> /dev/null || true; rm spare"));

        lab.wt("undo");
        lab.root.sh("rm filler");
        lab.wt("list").success();

        if lab.state() == bad {
            lab.wt("undo").success();
        }
        assert_eq!(good.differences(&lab.state()), "", "with {free} kB free");
    }
}
