//! All that wt keeps unasked stays within one budget, whatever the clock says.

use super::output_files::{BUILD, TURN, kept_megabytes, lab_with_output, versions};
use crate::lab::*;

/// Runs a script with the clock this many days off, and then the keeper's hourly work.
fn on_day(lab: &Lab, days: i32, script: &str) {
    let chore = "rm -f .git/wt-state/maintained; wt new chore$$; wt rm chore$$";
    // Without semaphores, libfaketime shares no state between processes. It leaks them, and then fails at random.
    lab.root.sh(
        "[ -e no-sem.so ] || echo 'void *sem_open() { return 0; }' | cc -shared -xc - -o no-sem.so",
    );
    let preload = "LD_PRELOAD=$LAB/no-sem.so:$(faketime -f +0 printenv LD_PRELOAD)";
    // A timed wait never ends if the monotonic clock is faked too.
    let clock = format!("DONT_FAKE_MONOTONIC=1 FAKETIME={days:+}d");
    // A keeper that has just done that work would not do it again.
    for script in [script, chore] {
        let script = shell_words::quote(script);
        lab.sh(&format!("{preload} {clock} bash -ec {script}"));
        lab.wait_until_idle();
    }
}

fn every_kind_of_snapshot_counts(snapshot: &str) {
    let (lab, tree) = lab_with_output();
    lab.sh("git config wt.autosaveBudget 1m; git config wt.mode snapshot");
    for _ in 0..10 {
        tree.sh(&format!(
            "head -c 400000 /dev/urandom > picture.png; {snapshot}"
        ));
    }
    lab.wait_until_idle();

    let used = kept_megabytes(&lab);
    assert!((0.8..1.6).contains(&used), "it takes {used} MB");
    let before = tree.state();
    lab.sh("git fsck; rm -rf .worktrees/task");
    lab.assert_restores(&tree, &before);
}
cases!(every_kind_of_snapshot_counts {
    a_turn: (TURN),
    the_guard: ("wt guard -- git checkout -q -- a.txt"),
    the_end_of_a_session: (r#"bash -c 'eval "$(wt init bash)"'"#),
});

#[test]
fn what_the_user_saved_and_the_last_state_are_outside_it() {
    let (lab, tree) = lab_with_output();
    lab.git("config wt.autosaveBudget 0");

    tree.sh(&format!(
        "echo 1 > a.txt; wt save --mode snapshot; for n in 2 3; do echo $n > a.txt; {BUILD}; {TURN}; done"
    ));

    assert_eq!(versions(&lab, "a.txt"), ["3", "1"]);
    let before = tree.state();
    lab.sh("rm -rf .worktrees/task");
    lab.assert_restores(&tree, &before);
}

#[test]
fn output_gives_way_to_source() {
    let (lab, tree) = lab_with_output();
    lab.git("config wt.autosaveBudget 1m");

    tree.sh(&format!(
        "for n in 1 2 3 4 5; do echo $n | tee .env > idea.txt; {BUILD}; wt guard -- git restore a.txt; done"
    ));

    assert_eq!(
        [
            versions(&lab, "idea.txt").len(),
            versions(&lab, ".env").len()
        ],
        [5, 5]
    );
    assert!(kept_megabytes(&lab) < 3.1);
}

#[test]
fn older_source_gives_way_to_the_last_hour() {
    let (lab, tree) = lab_with_output();
    lab.git("config wt.autosaveBudget 1m");
    let edit = |numbers: &str| {
        format!(
            "cd {tree}; for n in {numbers}; do (echo $n; head -c 200000 /dev/urandom) > f; {TURN}; done"
        )
    };
    on_day(&lab, 0, &edit("1 2 3 4"));

    on_day(&lab, 1, &edit("5 6 7 8"));

    assert_eq!(versions(&lab, "f"), ["8", "7", "6", "5", "4"]);
}

#[test]
fn a_growing_log_leaves_few_snapshots() {
    let (lab, tree) = lab_with_output();
    lab.git("config wt.autosave true");
    tree.write("a.txt", "work\n");
    let _terminal = lab.terminal(Shell::Bash);
    for line in 0..5 {
        tree.sh(&format!("echo line {line} >> server.log"));
        wait_until("the log is saved", || {
            lab.has_on_disk(&format!("line {line}"))
        });
    }

    wait_until("only the first and the last are left", || {
        lab.snapshots("task").len() == 2
    });
}

fn after_a_jump_of_the_clock(saved_on: i32, looked_on: i32, is_kept: bool) {
    let (lab, tree) = lab_with_output();
    lab.new_tree("gone").write("idea.txt", "idea\n");
    on_day(
        &lab,
        saved_on,
        &format!("wt rm gone; cd {tree}; for n in 1 2; do echo $n > a.txt; {TURN}; done"),
    );

    on_day(
        &lab,
        looked_on,
        &format!("wt prune --expire 30d --older-than 10y; cd {tree}; echo 3 > a.txt; {TURN}"),
    );

    assert_eq!(
        versions(&lab, "a.txt"),
        if is_kept {
            &["3", "2", "1"][..]
        } else {
            &["3", "2"]
        }
    );
    assert_eq!(lab.wt("restore gone").succeeded(), is_kept);
}
cases!(after_a_jump_of_the_clock {
    forwards_nothing_expires: (0, 365, true),
    backwards_nothing_expires: (0, -365, true),
    and_back_again_nothing_expires: (-365, 0, true),
    but_after_forty_days_it_does: (0, 40, false),
});

#[test]
fn a_copy_of_a_forgotten_branch_opens() {
    let lab = Lab::new();
    lab.new_tree("task")
        .sh("echo staged > a.txt; git add a.txt; echo work > a.txt; wt rm .");
    lab.sh("git branch other task; wt forget -y task");

    lab.sh("wt switch other; wt lift other; git fsck");

    assert_eq!(
        lab.sh("cd .worktrees/other; git diff --cached > /dev/null; cat a.txt"),
        "work"
    );
}

#[test]
fn commits_that_only_earlier_snapshots_need_count() {
    let (lab, tree) = lab_with_output();
    lab.git("config wt.autosaveBudget 1m");

    tree.sh(&format!(
        "for n in $(seq 8); do git reset -q --hard origin/main; head -c 400000 /dev/urandom > picture.png
            git add .; git commit -qm $n; echo $n > a.txt; {TURN}; done"
    ));

    let used = kept_megabytes(&lab);
    assert!((0.4..1.7).contains(&used), "it takes {used} MB");
}

#[cfg(target_os = "linux")]
#[test]
fn history_gives_way_while_the_disk_is_nearly_full() {
    let Some(disk) = small_disk(100) else { return };
    let lab = Lab::empty_in(&disk).with_repository("--template=");
    lab.git("config wt.autosave false");
    let tree = lab.new_tree("task");
    tree.sh(&format!(
        "for n in 1 2 3 4 5 6; do (echo $n; head -c 900000 /dev/urandom) > f; {TURN}; done"
    ));
    lab.wait_until_idle();
    assert_eq!(lab.snapshots("task").len(), 6);

    lab.root
        .sh("head -c $(( $(df -B1 --output=avail . | tail -1) - 3000000 )) /dev/zero > ballast");
    tree.sh(&format!("echo more > a.txt; {TURN}"));
    lab.root.sh("rm ballast");

    let left = versions(&lab, "f");
    assert!(
        left[0] == "6" && (2..5).contains(&left.len()),
        "{left:?} are left"
    );
}

#[test]
fn the_next_snapshot_sweeps_what_a_killed_one_has_left() {
    let (lab, tree) = lab_with_output();
    tree.sh(&format!("echo work > a.txt; {TURN}"));
    lab.wait_until_idle();
    lab.home.sh("cd .local/share/wt/*/store; mkdir -p tmp-drafts/tmp-x; echo half a copy > tmp-drafts/tmp-x/1");

    tree.sh(&format!("echo more > a.txt; {TURN}"));

    assert!(!lab.has_on_disk("half a copy"));
}

#[test]
fn trees_that_are_long_gone_still_come_back() {
    let (lab, tree) = lab_with_output();
    tree.sh(&format!(
        "git commit -q --allow-empty -m mine; {WORK} echo KEY=1 > .env; {BUILD}"
    ));
    let before = tree.state();
    lab.new_tree("secret")
        .sh("git config wt.mode snapshot; echo KEY=2 > .env; echo token > token.txt");
    on_day(&lab, 0, "wt rm task secret; git branch -D task");

    on_day(&lab, 31, ":");
    lab.collect_garbage();

    assert_eq!(lab.snapshots("task").len(), 1);
    lab.sh("wt forget -y secret; git gc -q --prune=now; git fsck");
    assert!(!lab.holds("token\n") && !lab.has_on_disk("KEY=2"));
    lab.assert_restores(&tree, &before);
}

#[test]
fn doctor_shows_where_the_room_goes_and_each_command_frees_it() {
    let (lab, tree) = lab_with_output();
    tree.sh(&format!("{BUILD}; echo work > a.txt; wt rm ."));
    lab.sh("git branch -qD task");
    lab.new_tree("task")
        .sh("head -c 900000 /dev/urandom > picture.png; wt save --mode snapshot");
    lab.wait_until_idle();
    let rows = || {
        let checks = lab.wt("doctor --json").json()["checks"]
            .as_array()
            .unwrap()
            .clone();
        let rows = checks.iter().filter(|check| {
            check["fix"]
                .as_str()
                .is_some_and(|fix| fix.starts_with("wt forget"))
        });
        rows.map(|row| ["message", "fix"].map(|key| row[key].as_str().unwrap().to_owned()))
            .collect::<Vec<_>>()
    };
    let found = rows();
    assert!(
        found[0][0] == "task (removed): 2 MB of output" && found[1][0].contains("KB of snapshots"),
        "{found:?}"
    );

    for [_, fix] in &found {
        lab.sh(&format!("{fix} --yes"));
    }

    assert!(rows().is_empty() && kept_megabytes(&lab) < 0.3);
    assert!(lab.holds("work\n"));
}

#[test]
fn the_prompt_says_once_that_removed_trees_hold_more_than_the_budget() {
    let (lab, _) = lab_with_output();
    lab.git("config wt.autosaveBudget 3m");
    let remove_one = |name: &str| {
        lab.new_tree(name).sh(&format!("{BUILD}; wt rm ."));
        lab.wait_until_idle();
        lab.wt("__notices").err().contains("Removed trees take")
    };

    assert_eq!(
        ["one", "two", "three"].map(remove_one),
        [false, true, false]
    );
}
