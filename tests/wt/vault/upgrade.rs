//! What a released wt stored opens whole. The scripts in `tests/fixtures/` tell what each archive holds.

use crate::lab::*;

/// An archive of a repository, and the trees in it.
struct Format {
    name: &'static str,
    trees: &'static [&'static str],
}

const FORMAT_1: Format = Format {
    name: "format-1",
    trees: &[
        "parked",
        "stashed",
        "removed",
        "vanished",
        "unregistered",
        "half-removed",
        "half-restored",
        "half-stashed",
    ],
};
const FORMAT_2: Format = Format {
    name: "format-2",
    trees: &[
        "parked",
        "stashed",
        "removed",
        "vanished",
        "half-removed",
        "days-gone",
    ],
};

fn unpack(lab: &Lab, name: &str) {
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
    lab.root.sh(&format!("tar -xzf '{fixtures}/{name}.tar.gz'"));
}

fn stored_by(format: &Format) -> Lab {
    let lab = Lab::empty();
    unpack(&lab, format.name);
    // The fresh stamp keeps the earlier snapshots from expiring under the test, however old the archive is.
    lab.sh("touch .git/wt-state/maintained; git init -q --bare ../origin.git");
    let made_in = format!("/tmp/wt-{}", format.name);
    lab.sh(&format!(
        "grep -rlI --exclude-dir=store {made_in} . | xargs perl -pi -e 's|{made_in}|$ENV{{LAB}}|'"
    ));
    lab
}

/// The work that the scripts' `tree_with_work` does.
#[track_caller]
fn assert_has_its_work(lab: &Lab, name: &str) {
    let tree = lab.at(".worktrees").at(name);
    assert_eq!(tree.status(), "MM a.txt\n D c.txt\n?? notes.md", "{name}");
    assert_eq!(
        tree.sh("cat notes.md .env b.txt"),
        format!("{name}\n{name}\nfirst b.txt")
    );
    assert_eq!(
        tree.git("log -1 --format=%s%d"),
        format!("own commit of {name} (HEAD -> {name})")
    );
}

fn every_tree_comes_back_with_its_work_and_its_earlier_snapshot(format: Format) {
    let lab = stored_by(&format);

    for name in format.trees {
        lab.wt(&format!("restore {name}")).success();

        assert_has_its_work(&lab, name);
        let earliest = lab.snapshots(name).pop().unwrap();
        lab.wt(&format!("restore {} --to ../{name}", earliest["id"]))
            .success();
        assert_eq!(
            lab.root.at(name).sh("cat notes.md .env"),
            format!("earlier {name}\nearlier {name}")
        );
    }
    assert_eq!(lab.git("stash list"), "");
    lab.git("fsck --no-dangling");
}
cases!(
    every_tree_comes_back_with_its_work_and_its_earlier_snapshot {
        format_1: (FORMAT_1),
        format_2: (FORMAT_2)
    }
);

#[test]
fn every_tree_comes_back_with_its_output_and_one_comes_from_the_attic() {
    let lab = stored_by(&FORMAT_2);
    lab.collect_garbage();

    for name in FORMAT_2.trees.iter().chain(&["long-gone"]) {
        lab.wt(&format!("restore {name}")).success();

        assert_has_its_work(&lab, name);
        assert_eq!(
            lab.read(&format!(".worktrees/{name}/dist/app.js")),
            format!("built in {name}\n")
        );
    }
}

#[test]
fn a_manifest_in_parts_opens_whole() {
    let lab = stored_by(&FORMAT_2);

    lab.wt("restore many").success();

    for number in 1..=600 {
        assert_eq!(
            lab.read(&format!(".worktrees/many/.env.{number}")),
            format!("KEY={number}\n")
        );
    }
}

#[test]
fn the_main_checkout_keeps_its_turns_and_labels_and_output() {
    let lab = stored_by(&FORMAT_2);
    let rows = lab.snapshots("main");
    let labelled = |text: &str| {
        rows.iter().find(|row| {
            row["label"]
                .as_str()
                .is_some_and(|label| label.contains(text))
        })
    };
    assert!(
        labelled("Write the zebra").is_some() && labelled("Tidy the zebra").is_some(),
        "{rows:?}"
    );

    lab.wt("undo").success();
    assert_eq!(
        lab.sh("cat a.txt b.txt .env; git log --format=%s"),
        "mine\nzebra\nmine\nfirst"
    );
    lab.wt("undo").success();
    assert_eq!(lab.sh("cat a.txt b.txt .env"), "mine\nfirst b.txt\nmine");

    lab.wt(&format!(
        "restore {} --to ../named",
        labelled("Tests pass").unwrap()["id"]
    ))
    .success();
    assert_eq!(
        lab.root.at("named").sh("cat notes.md dist/app.js"),
        "mine\nbuilt in main"
    );
}

#[test]
fn a_dropped_stash_comes_back() {
    let lab = stored_by(&FORMAT_2);
    let rows = lab.wt("log --json").success().rows();
    let dropped = rows
        .iter()
        .find(|row| row["reason"].as_str().unwrap().contains("stash"))
        .unwrap();

    lab.wt(&format!("restore {} --to ../dropped", dropped["id"]))
        .success();

    assert_eq!(lab.root.read("dropped/b.txt"), "only in the stash\n");
}

#[test]
fn a_backup_gives_every_checkout_to_a_fresh_clone() {
    let lab = Lab::empty();
    unpack(&lab, "backup-1");
    lab.sh("git clone -q --no-local ../origin.git .");

    lab.wt("backup pull").success();

    for name in ["live", "removed"] {
        lab.wt(&format!("restore {name}")).success();
        assert_has_its_work(&lab, name);
    }
    let rows = lab.wt("log --json").success().rows();
    let of_main = rows
        .iter()
        .find(|row| row["tree"].as_str().unwrap().starts_with("repo@"))
        .unwrap();
    lab.wt(&format!("restore {}", of_main["tree"])).success();
    assert_eq!(lab.sh("cat a.txt notes.md .env"), "mine\nmine\nmine");
}

cases!(a_deleted_branch_comes_back {
    format_1: (FORMAT_1),
    format_2: (FORMAT_2)
});
fn a_deleted_branch_comes_back(format: Format) {
    let lab = stored_by(&format);

    lab.wt("restore side").success();

    assert_eq!(lab.git("log -1 --format=%s side"), "only on side");
}

cases!(the_installed_hooks_still_stop_a_wip_commit {
    format_1: (FORMAT_1),
    format_2: (FORMAT_2)
});
fn the_installed_hooks_still_stop_a_wip_commit(format: Format) {
    let lab = stored_by(&format);

    lab.run("git", "push ../origin.git parked")
        .failure()
        .stderr(contains("wip:"));
    lab.git("push ../origin.git main");
}

cases!(looking_and_pruning_drop_nothing {
    format_1: (FORMAT_1),
    format_2: (FORMAT_2)
});
fn looking_and_pruning_drop_nothing(format: Format) {
    let lab = stored_by(&format);
    let before = lab.wt("log --json").success().rows();

    lab.sh("wt list; wt doctor || true; wt prune --older-than 0s --expire 100years");
    lab.wait_until_idle();

    let after = lab.wt("log --json").success().rows();
    assert!(before.len() > 2 * format.trees.len());
    assert!(
        before
            .iter()
            .all(|row| after.iter().any(|kept| kept["id"] == row["id"]))
    );
}

fn the_commit_hooks_join_the_installed_ones(command: &str) {
    let lab = stored_by(&FORMAT_1);
    lab.sh(command);

    lab.sh("cd .worktrees/parked; git commit -q --allow-empty -m mine");

    assert_eq!(
        lab.subjects("main..parked"),
        ["mine", "own commit of parked"]
    );
}
cases!(the_commit_hooks_join_the_installed_ones {
    status: ("wt hooks status"),
    a_new_tree: ("wt new --no-sync next"),
    a_guarded_commit: ("wt guard -- git commit -q --allow-empty -m more"),
});

fn old_snapshot_ids(lab: &Lab) -> String {
    lab.sh("for ref in $(git for-each-ref --format='%(refname)' 'refs/wt/*/snapshot'); do git log -g --format=%H --grep=Wt-Format $ref; done")
}

/// What `wt log` says of each snapshot, apart from its age.
fn whole_log(lab: &Lab) -> Vec<String> {
    let rows = lab.wt("log --json").success().rows();
    let said = |row: &serde_json::Value| {
        format!(
            "{} {} {} {}",
            row["id"], row["time"], row["reason"], row["label"]
        )
    };
    let mut log: Vec<String> = rows.iter().map(said).collect();
    log.sort();
    log
}

#[track_caller]
fn assert_nothing_old_is_left(lab: &Lab) {
    assert_eq!(lab.git("for-each-ref refs/wt"), "");
    assert_eq!(lab.try_sh("git config fetch.hideRefs; ls .git/objects/pack .git/wt-state/trees | grep -E 'keep|shelf|seen|labels'").out(), "");
    assert!(!lab.at(".git/wt-state/store").exists());
}

fn the_import_keeps_ids_and_needs_nothing_of_git_afterwards(format: Format) {
    let lab = stored_by(&format);
    let ids = old_snapshot_ids(&lab);

    let log = whole_log(&lab).concat();

    assert!(ids.lines().count() > 10);
    for id in ids.lines() {
        assert!(log.contains(id), "{id} is not in {log}");
    }
    assert_nothing_old_is_left(&lab);
    lab.collect_garbage();
    for name in format.trees {
        lab.wt(&format!("restore {name}")).success();
        assert_has_its_work(&lab, name);
    }
    lab.git("fsck --no-dangling");
}
cases!(the_import_keeps_ids_and_needs_nothing_of_git_afterwards {
    format_1: (FORMAT_1),
    format_2: (FORMAT_2)
});

fn an_import_that_is_killed_goes_on(format: Format, stride: u64) {
    let lab = stored_by(&format);
    let old = old_snapshot_ids(&lab);
    // Each kill takes a whole import to check, so a run tries a sample unless it is asked for more.
    let stride = setting("WT_TEST_STRIDE").unwrap_or(stride) as usize;

    lab.kill_at_every_nth_step("log removed", stride, || {
        let log = whole_log(&lab).concat();
        assert!(old.lines().all(|id| log.contains(id)), "{log}");
        assert_nothing_old_is_left(&lab);
        lab.collect_garbage();
        lab.wt("restore vanished").success();
        assert_has_its_work(&lab, "vanished");
    });
}
cases!(an_import_that_is_killed_goes_on {
    format_1: (FORMAT_1, 53),
    format_2: (FORMAT_2, 499)
});

#[test]
fn a_guarded_git_saves_and_imports_nothing() {
    let lab = stored_by(&FORMAT_2);
    lab.sh("echo before the import > a.txt");

    // The lock holds up the keeper that the guard starts, which does import. A guard that tried would say that it waits.
    let discard = "git checkout -- a.txt; git for-each-ref refs/wt";
    lab.try_sh(&format!(
        "flock -o .git/wt-state/locks/import wt guard -- sh -ec '{discard}'"
    ))
    .success()
    .stdout(contains("refs/wt/"))
    .stderr(contains("waiting for").not());

    lab.wt("undo").success();
    assert_eq!(lab.read("a.txt"), "before the import\n");
}

#[test]
fn an_imported_label_loses_its_password() {
    let lab = stored_by(&FORMAT_2);
    lab.sh(r"perl -pi -e 's|Tidy the zebra|Tidy https://me:hunter2\@host/x|' .git/wt-state/trees/main.labels");

    lab.wt("log main --snapshots")
        .success()
        .stdout(contains("https://host/x"));
}
