//! What a released wt stored opens whole. `tests/fixtures/make-format-1.sh` tells what the archive holds.

use crate::lab::*;

const TREES: [&str; 8] =
    ["parked", "stashed", "removed", "vanished", "unregistered", "half-removed", "half-restored", "half-stashed"];

fn stored_by_format_1() -> Lab {
    let lab = Lab::empty();
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1.tar.gz");
    lab.root.sh(&format!("tar -xzf '{archive}'"));
    // The fresh stamp keeps the earlier snapshots from expiring under the test, however old the archive is.
    lab.sh(r#"touch .git/wt-state/maintained; git init -q --bare ../origin.git
        grep -rlI /tmp/wt-format-1 . | xargs perl -pi -e 's|/tmp/wt-format-1|$ENV{LAB}|'"#);
    lab
}

#[test]
fn every_tree_comes_back_with_its_work_and_its_earlier_snapshot() {
    let lab = stored_by_format_1();

    for name in TREES {
        lab.wt(&format!("restore {name}")).success();

        let tree = lab.at(".worktrees").at(name);
        assert_eq!(tree.status(), "MM a.txt\n D c.txt\n?? notes.md", "{name}");
        assert_eq!(tree.sh("cat notes.md .env b.txt"), format!("{name}\n{name}\nfirst b.txt"));
        assert_eq!(tree.git("log -1 --format=%s%d"), format!("own commit of {name} (HEAD -> {name})"));
        let earliest = lab.snapshots(name).pop().unwrap();
        lab.wt(&format!("restore {} --to ../{name}", earliest["id"])).success();
        assert_eq!(lab.root.at(name).sh("cat notes.md .env"), format!("earlier {name}\nearlier {name}"));
    }
    assert_eq!(lab.git("stash list"), "");
    lab.git("fsck --no-dangling");
}

#[test]
fn a_deleted_branch_comes_back() {
    let lab = stored_by_format_1();

    lab.wt("restore side").success();

    assert_eq!(lab.git("log -1 --format=%s side"), "only on side");
}

#[test]
fn the_installed_hooks_still_stop_a_wip_commit() {
    let lab = stored_by_format_1();

    lab.run("git", "push ../origin.git parked").failure().stderr(contains("wip:"));
    lab.git("push ../origin.git main");
}

#[test]
fn looking_and_pruning_drop_nothing() {
    let lab = stored_by_format_1();
    let before = lab.wt("log --json").success().rows();

    lab.sh("wt list; wt doctor || true; wt prune --older-than 0s --expire 100years");
    lab.wait_until_idle();

    let after = lab.wt("log --json").success().rows();
    assert!(before.len() > 2 * TREES.len());
    assert!(before.iter().all(|row| after.iter().any(|kept| kept["id"] == row["id"])));
}

fn the_commit_hooks_join_the_installed_ones(command: &str) {
    let lab = stored_by_format_1();
    lab.sh(command);

    lab.sh("cd .worktrees/parked; git commit -q --allow-empty -m mine");

    assert_eq!(lab.subjects("main..parked"), ["mine", "own commit of parked"]);
}
cases!(the_commit_hooks_join_the_installed_ones {
    status: ("wt hooks status"),
    a_new_tree: ("wt new --no-sync next"),
    a_guarded_commit: ("wt guard -- git commit -q --allow-empty -m more"),
});
