//! All that wt keeps unasked stays within one budget, whatever the clock says.

use std::process::Stdio;

use crate::lab::*;
use crate::output::{BUILD, TURN, lab_with_output, megabytes, versions};

/// Runs a script with the clock this many days off, and then the keeper's hourly work.
fn on_day(lab: &Lab, days: i32, script: &str) -> String {
    let script = format!(
        "{script}\ncd $LAB/repo; rm -f .git/wt-state/maintained; wt new chore$$ >&2; wt rm chore$$"
    );
    // Without semaphores, libfaketime shares no state between processes. It leaks them, and then fails at random.
    lab.root.sh(
        "[ -e no-sem.so ] || echo 'void *sem_open() { return 0; }' | cc -shared -xc - -o no-sem.so",
    );
    let preload = "LD_PRELOAD=$LAB/no-sem.so:$(faketime -f +0 printenv LD_PRELOAD)";
    // A timed wait never ends if the monotonic clock is faked too.
    let clock = format!("DONT_FAKE_MONOTONIC=1 FAKETIME={days:+}d");
    let said = lab.sh(&format!(
        "{preload} {clock} bash -ec {}",
        shell_words::quote(&script)
    ));
    lab.wait_until_idle();
    said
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

    let used = megabytes(&lab.at(".git"));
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
    assert!(megabytes(&lab.at(".git")) < 3.1);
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
    let _terminal = lab.terminal(Shell::Bash);
    tree.write("a.txt", "work\n");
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

/// A tree that was removed two days ago, with an earlier `.env` and a commit that only its reflog reached.
fn gone_for_two_days() -> (Lab, Folder, State, String) {
    let (lab, tree) = lab_with_output();
    let lost =
        tree.sh("git commit -q --allow-empty -m lost; git rev-parse HEAD; git reset -q HEAD~");
    tree.sh(&format!(
        "{WORK} echo KEY=earlier > .env; wt save --mode snapshot; echo KEY=later > .env"
    ));
    let before = tree.state();
    on_day(
        &lab,
        0,
        "git config wt.mode snapshot; wt rm task; git branch -D task || true",
    );
    on_day(&lab, 2, ":");
    (lab, tree, before, lost)
}

fn the_history_ref_goes_after_a_day_and_its_commits_stay(later_day: i32) {
    let (lab, tree, before, lost) = gone_for_two_days();
    let id =
        lab.sh("git for-each-ref --format='%(refname) %(subject)' refs/wt | grep 'snapshot wt: task' | cut -d/ -f3");
    assert_eq!(lab.git(&format!("for-each-ref refs/wt/{id}/history")), "");
    assert_eq!(
        (
            lab.snapshots("task").len(),
            lab.sh("grep -c refs/heads/ .git/packed-refs || true")
        ),
        (2, "0".into())
    );

    on_day(&lab, later_day, ":");
    lab.collect_garbage();

    assert_eq!(lab.subjects(&format!("-1 {lost}")), ["lost"]);
    lab.assert_restores(&tree, &before);
    lab.git(&format!(
        "merge-base --is-ancestor {lost} refs/wt/{id}/history"
    ));
}
cases!(the_history_ref_goes_after_a_day_and_its_commits_stay {
    alone: (3),
    when_the_others_follow: (33)
});

#[test]
#[ignore = "needs git 2.41; tests/run brings one"]
fn a_fetch_reads_no_snapshot_of_trees_gone_on_a_recent_git() {
    let (lab, ..) = gone_for_two_days();
    let snapshot =
        lab.sh("git for-each-ref --format='%(objectname)' 'refs/wt/*/snapshot' | cut -c3-");

    let opened = lab.sh("strace -f -e trace=openat git fetch -q 2>&1");

    assert!(opened.contains("FETCH_HEAD") && !snapshot.is_empty());
    assert!(!snapshot.lines().any(|id| opened.contains(id)), "{opened}");
}

fn the_users_hidden_refs_stay_as_they_are(theirs: &str, with_ours: &str) {
    let (lab, _) = lab_with_output();
    on_day(
        &lab,
        0,
        &format!(
            "git config fetch.hideRefs '{theirs}'; git -C .worktrees/task commit -q --allow-empty -m mine; wt rm task"
        ),
    );
    let before = lab.sh("git config --get-all fetch.hideRefs");

    on_day(&lab, 2, ":");
    assert_eq!(
        lab.sh("git config --get-all fetch.hideRefs | xargs"),
        with_ours
    );

    lab.sh("wt uninstall");
    assert_eq!(
        (&*before, &*lab.sh("git config --get-all fetch.hideRefs")),
        (theirs, theirs)
    );
}
cases!(the_users_hidden_refs_stay_as_they_are {
    others: ("refs/wt-backup", "refs/wt-backup refs/wt"),
    refused: ("!refs/wt", "!refs/wt"),
});

#[test]
fn an_uninstall_leaves_hidden_refs_in_an_included_file() {
    let (lab, _) = lab_with_output();
    lab.sh("git config --file .git/more fetch.hideRefs refs/wt; git config include.path more");

    lab.sh("wt uninstall");

    assert_eq!(lab.git("config fetch.hideRefs"), "refs/wt");
}

/// What is too large for wt's pack goes at once, and leaves the packed snapshot with a hole.
fn a_copy_of_a_forgotten_branch_opens_though_its_snapshot_was_packed(base: &str, work: &str) {
    let lab = Lab::new();
    lab.sh(&format!("{base}; git add .; git commit -q --allow-empty -m base; git push -q; git config gc.auto 200"));
    lab.new_tree("task").sh(&format!(
        "{work}; echo work > a.txt; seq 1000 1060 | split -l 1 - new-; wt rm ."
    ));
    on_day(&lab, 0, ":");
    assert_ne!(lab.sh("find .git/objects -name '*.keep'"), "");
    lab.sh("git branch other task; wt forget -y task");

    lab.sh("wt switch other; wt lift other; git fsck");

    assert_eq!(
        lab.sh("cd .worktrees/other; git diff --cached > /dev/null; cat a.txt"),
        "work"
    );
}
cases!(
    a_copy_of_a_forgotten_branch_opens_though_its_snapshot_was_packed {
        a_wide_folder: ("seq 900 | split -a 3 -l 1 - wide-", ":"),
        a_large_staged_file: (":", "head -c 30000 /dev/urandom > a.txt; git add a.txt"),
    }
);

#[test]
fn an_outdated_attic_takes_no_room() {
    let (lab, ..) = gone_for_two_days();
    let outdated = [lab.rev("refs/wt/attic"), lab.rev("refs/wt/attic^")];

    on_day(
        &lab,
        2,
        "wt new other; git -C .worktrees/other commit -q --allow-empty -m other; wt rm other",
    );
    on_day(&lab, 4, ":");

    for commit in outdated {
        lab.try_sh(&format!("git cat-file -e {commit}")).failure();
    }
}

#[test]
fn the_commit_that_a_fetch_reads_of_the_attic_does_not_grow() {
    let (lab, ..) = gone_for_two_days();
    let size = lab.git("cat-file -s refs/wt/attic");

    on_day(&lab, 33, ":");

    assert_eq!(lab.git("cat-file -s refs/wt/attic"), size);
    assert!(
        lab.git("log --no-walk --oneline refs/wt/attic^^@")
            .contains("wt: task")
    );
}

#[test]
fn the_store_stays_whole_if_a_mirrors_fetch_then_prunes_the_refs() {
    let (lab, ..) = gone_for_two_days();
    // Any other tree that has lost its refs would keep the store whole too.
    lab.sh("for tree in $(grep -L task .git/wt-state/trees/*.json); do rm ${tree%json}*; done");
    lab.git("fetch -q --prune origin +refs/wt/*:refs/wt/*");

    on_day(
        &lab,
        2,
        "wt new other; echo KEY=1 > .worktrees/other/.env; wt rm other; wt forget -y other",
    );

    assert!(lab.has_on_disk("KEY=earlier"));
}

#[test]
fn trees_that_are_long_gone_share_one_ref_and_still_come_back() {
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

    assert_eq!(
        lab.sh("git for-each-ref --format='%(subject)' refs/wt | grep -v -e chore -e first"),
        "wt: trees long gone"
    );
    assert_eq!(lab.snapshots("task").len(), 1);
    lab.sh("wt forget -y secret; git gc -q --prune=now; git fsck");
    assert!(!lab.holds("token\n") && !lab.has_on_disk("KEY=2"));
    lab.assert_restores(&tree, &before);
}

fn thinning_leaves_git_gc_nothing_to_warn_of(meanwhile: &str) {
    let (lab, tree) = lab_with_output();
    // As git 2.39 does by default, and with a limit that a test can reach.
    lab.sh("git config gc.cruftPacks false; git config gc.auto 200");
    let edits = format!(
        "mkdir -p new; for n in $(seq 12); do for f in $(seq 30); do echo $n $f > new/$f; done; {TURN}; done"
    );
    on_day(&lab, 0, &format!("cd {tree}; {edits}; {meanwhile}"));

    on_day(&lab, 31, ":");

    assert_eq!(lab.snapshots("task").len(), 1);
    let loose: u32 = lab
        .sh("git gc -q; git fsck --no-dangling; git count-objects | cut -d' ' -f1")
        .parse()
        .unwrap();
    assert!(loose < 60, "{loose} objects lie loose");
    assert_eq!(lab.sh("find .git/objects -name '*.keep'"), "");
}
cases!(thinning_leaves_git_gc_nothing_to_warn_of {
    alone: (":"),
    after_a_gc: ("git gc -q")
});

#[test]
fn objects_that_were_thinned_do_not_count_towards_a_pack() {
    let (lab, tree) = lab_with_output();
    lab.git("config gc.auto 400");
    let write = |count: u32, text: &str| {
        format!("cd {tree}; rm -f new-*; seq -f '{text} %g' {count} | split -l 1 - new-; {TURN}")
    };
    let packs = || lab.sh("find .git/objects -name '*.pack' | wc -l");
    on_day(
        &lab,
        0,
        &format!("{}; {}", write(60, "first"), write(1, "second")),
    );
    on_day(&lab, 31, ":");

    on_day(&lab, 31, &write(60, "third"));
    assert_eq!(packs(), "0");

    on_day(&lab, 31, &write(60, "fourth"));
    assert_eq!(packs(), "1");
}

#[test]
fn many_files_that_are_written_again_unchanged_are_not_kept_twice() {
    let lab = Lab::new();
    let tree = lab.new_tree("task");
    let save = "seq 600 | split -l 1 - note-; wt save --mode snapshot";
    tree.sh(save);
    lab.wait_until_idle();
    let size_of_indexes = || {
        lab.sh("cat .git/objects/pack/*.idx | wc -c")
            .parse::<u64>()
            .unwrap()
    };
    let before = size_of_indexes();

    tree.sh(&format!("echo more > a.txt; {save}"));

    lab.wait_until_idle();
    assert_eq!(lab.snapshots("task").len(), 2);
    assert!(size_of_indexes() < before * 3 / 2);
}

#[test]
fn thinned_objects_stay_while_git_is_packing() {
    let (lab, tree) = lab_with_output();
    on_day(
        &lab,
        0,
        &format!("cd {tree}; for n in 1 2 3; do echo version $n > notes; {TURN}; done"),
    );
    let has_the_first = || {
        lab.try_sh("git cat-file -e $(echo version 1 | git hash-object --stdin)")
            .get_output()
            .status
            .success()
    };
    let mut packing = lab.command("git");
    // With another HOME, the lab does not wait for it.
    packing
        .args(["pack-objects", "--stdout"])
        .env("HOME", &lab.root.path)
        .stdin(Stdio::piped())
        .stdout(Stdio::null());
    let mut packing = packing.spawn().unwrap();

    on_day(
        &lab,
        31,
        &format!("cd {tree}; echo version 4 > notes; {TURN}"),
    );
    assert_eq!((lab.snapshots("task").len(), has_the_first()), (2, true));

    packing.wait().unwrap();
    on_day(&lab, 62, ":");
    assert!(!has_the_first());
}

#[test]
fn a_main_checkout_whose_work_is_committed_shows_no_snapshot_in_the_log() {
    let lab = Lab::new();
    lab.sh("echo 1 > a.txt; wt save; echo 2 > a.txt; wt save");
    assert!(lab.git("log --all --oneline").contains("wt:"));

    on_day(&lab, 0, "git commit -qam mine");

    assert!(!lab.git("log --all --oneline").contains("wt: repo"));
    lab.sh("echo 3 > a.txt; wt save");
    assert_eq!(lab.snapshots("main").len(), 3);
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
        found[0][0] == "task (removed): 1 MB of output" && found[1][0].contains("KB of snapshots"),
        "{found:?}"
    );

    for [_, fix] in &found {
        lab.sh(&format!("{fix} --yes"));
    }

    assert!(rows().is_empty() && megabytes(&lab.at(".git")) < 0.3);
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
