//! After `kill -9`, a `forget` is all or nothing, and recovery leaves other gits' lock files alone.

use crate::lab::*;

fn a_killed_forget_changes_nothing_or_is_finished_by_the_next_command(mode: &str) {
    let lab = Lab::in_memory();
    lab.git("config wt.sync false");
    let tree = lab.new_tree("leak");
    tree.sh("echo leak-work > new.txt; echo leak-key > .env");
    let before = tree.state();
    lab.sh(&format!("git config wt.mode {mode}; wt rm leak"));
    let blob = lab.sh("echo leak-work | git hash-object --stdin");

    lab.kill_at_every_step("forget leak --yes", || {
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

#[test]
fn a_killed_forget_of_one_file_keeps_the_rest_and_is_finished_by_the_next_command() {
    let lab = Lab::in_memory();
    let tree = lab.new_tree("leak");
    tree.sh("git config wt.sync false; git config wt.mode snapshot; echo work > new.txt");
    let without_it = tree.state();
    tree.sh("echo leak-key > .env; cd ../..; wt rm leak");

    lab.kill_at_every_step("forget --yes -- .env", || {
        lab.sh("wt list; wt restore leak");

        if !tree.has(".env") {
            assert!(!lab.has_on_disk("leak-key"), "it is half forgotten");
        }
        tree.sh("rm -f .env");
        tree.assert_is(&without_it);
    });
}

/// A lab in which `wt rm login` was killed just after it had moved the tree's folder.
fn with_a_cut_off_removal() -> Lab {
    let lab = Lab::in_memory();
    let tree = lab.new_tree("login");
    tree.sh("git config wt.sync false; echo work > a.txt; wt save");
    lab.checkpoint();
    for step in 1.. {
        let mut wt = lab.command("wt");
        wt.args(["rm", "login"]);
        kill_after_step(wt, step).expect("the tree never went");
        if !tree.exists() {
            break;
        }
        lab.roll_back();
    }
    lab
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
