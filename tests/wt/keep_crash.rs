//! After `kill -9`, a `forget` is all or nothing, and recovery leaves other gits' lock files alone.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::lab::*;

/// Kills `wt COMMAND` after each of its steps in turn, in a new lab that `prepare` has set up.
fn at_every_step<T>(command: &str, prepare: impl Fn(&Lab) -> T, check: impl Fn(&Lab, T)) {
    let mut failures = Vec::new();
    for step in 1.. {
        let lab = Lab::in_memory();
        lab.git("config wt.sync false");
        let prepared = prepare(&lab);
        lab.wait_until_idle();
        let mut wt = lab.command("wt");
        wt.args(command.split(' '));

        let Some(cut) = kill_after_step(wt, step) else {
            assert!(step > 5, "the tracer saw too little");
            break;
        };

        if catch_unwind(AssertUnwindSafe(|| check(&lab, prepared))).is_err() {
            failures.push(format!("step {step}, in {}", cut.process));
            eprintln!("that was after step {step}");
        }
    }
    assert!(
        failures.is_empty(),
        "it failed when killed after:\n{}",
        failures.join("\n")
    );
}

fn a_killed_forget_changes_nothing_or_is_finished_by_the_next_command(mode: &str) {
    let prepare = |lab: &Lab| {
        let tree = lab.new_tree("leak");
        tree.sh("echo leak-work > new.txt; echo leak-key > .env");
        let before = tree.state();
        lab.sh(&format!("git config wt.mode {mode}; wt rm leak"));
        (
            tree,
            before,
            lab.sh("echo leak-work | git hash-object --stdin"),
        )
    };
    at_every_step("forget leak --yes", prepare, |lab, (tree, before, blob)| {
        lab.wt("list").success();

        if lab.snapshots("").is_empty() {
            assert!(!lab.has_on_disk("leak-key"), "the ignored file is left");
            assert!(!lab.holds("leak-work\n"), "a ref still holds the work");
            assert!(
                !lab.run("git", &format!("cat-file -e {blob}")).succeeded(),
                "git has the work"
            );
        } else {
            let said = lab.wt("restore leak").err();
            assert!(
                tree.has(".git") && tree.state() == before,
                "it is half forgotten: {said}"
            );
        }
        assert_eq!(lab.locks(), "");
    });
}
cases!(
    a_killed_forget_changes_nothing_or_is_finished_by_the_next_command {
        commit: ("commit"),
        stash: ("stash")
    }
);

/// A lab in which `wt rm login` was killed just after it had moved the tree's folder.
fn with_a_cut_off_removal() -> Lab {
    let try_step = |step| {
        let lab = Lab::in_memory();
        let tree = lab.new_tree("login");
        tree.sh("git config wt.sync false; echo work > a.txt; wt save");
        let mut wt = lab.command("wt");
        wt.args(["rm", "login"]);
        kill_after_step(wt, step).expect("the tree never went");
        if tree.exists() { None } else { Some(lab) }
    };
    (1..).find_map(try_step).unwrap()
}

#[test]
fn the_recovery_of_a_removal_leaves_lock_files_that_wt_did_not_make() {
    let lab = with_a_cut_off_removal();
    lab.sh("touch -d '1 minute ago' .git/packed-refs.lock .git/config.lock");

    lab.wt("list").success();
    lab.wt("restore login");

    assert!(
        lab.has(".git/packed-refs.lock") && lab.has(".git/config.lock"),
        "only these are left: {}",
        lab.locks()
    );
    lab.sh("rm .git/packed-refs.lock .git/config.lock; wt restore login");
    assert_eq!(lab.read(".worktrees/login/a.txt"), "work\n");
}
