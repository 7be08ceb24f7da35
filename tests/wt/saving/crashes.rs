//! `kill -9` at every step that writes, and a full disk at every level, lose nothing.

use crate::lab::*;

/// What has happened before, and the command that is cut off.
struct Scene {
    mode: &'static str,
    before: &'static str,
    command: &'static str,
}

const fn scene(mode: &'static str, before: &'static str, command: &'static str) -> Scene {
    Scene {
        mode,
        before,
        command,
    }
}

impl Scene {
    fn set(&self, lab: &Lab) -> (Folder, State) {
        lab.sh(&format!(
            "git config wt.mode {}; git config wt.sync false",
            self.mode
        ));
        let tree = lab.new_tree("login");
        tree.sh(&format!(
            "{WORK} echo KEY=1 > .env; mkdir node_modules; touch node_modules/out"
        ));
        let state = tree.state();
        lab.sh(self.before);
        lab.wait_until_idle();
        (tree, state)
    }
}

/// The work is in place or one `wt restore` away, and wt and git both carry on.
fn assert_recovers(lab: &Lab, tree: &Folder, before: &State) {
    lab.wt("list").success();
    let restore = lab.wt("restore login");
    assert!(tree.has(".git"), "the tree is not back: {}", restore.err());
    let differences = before.differences(&tree.state());
    assert!(
        differences.is_empty(),
        "{differences}wt restore said: {}",
        restore.err()
    );

    tree.sh(
        "echo more > more.txt; wt save --mode commit; git commit -q --amend -m mine
        cd ../..; wt rm login",
    );
    lab.wait_until_idle();
    lab.git("fsck --no-dangling --connectivity-only");
    assert_eq!(lab.show("login:more.txt"), "more");
    assert_eq!(lab.git("stash list"), "");
    assert_eq!(lab.locks(), "");
}

/// Runs one trial, and turns its failure into a line of the report, so that all are seen at once.
fn attempt(what: String, failures: &mut Vec<String>, trial: impl FnOnce()) {
    if let Err(panic) = std::panic::catch_unwind(std::panic::AssertUnwindSafe(trial)) {
        let message = panic.downcast_ref::<String>().map_or("", String::as_str);
        failures.push(format!("{what}: {message}"));
    }
}

fn killed_at_every_step(scene: Scene) {
    let lab = Lab::in_memory();
    let (tree, before) = scene.set(&lab);

    lab.kill_at_every_step(scene.command, || assert_recovers(&lab, &tree, &before));
}
/// Every save and removal begins with the steps of `a_snapshot`, which need trying only once.
const SNAPSHOT: &str = "wt save login --mode snapshot";
cases!(killed_at_every_step {
    a_snapshot: (scene("snapshot", "", "save login")),
    a_commit: (scene("commit", SNAPSHOT, "save login")),
    a_stash: (scene("stash", SNAPSHOT, "save login")),
    a_removal_and_its_reaper: (scene("commit", "wt save login", "rm login")),
    a_removal_that_deletes_the_branch: (scene("snapshot", SNAPSHOT, "rm login")),
    a_restore_of_a_removed_tree: (scene("commit", "wt rm login", "restore login")),
    undoing_a_commit: (scene("commit", "wt save login", "restore login")),
    undoing_a_stash: (scene("stash", "wt save login", "restore login")),
    taking_a_commit_off: (scene("commit", "wt save login", "lift login")),
    taking_it_off_a_removed_trees_branch: (scene("commit", "wt rm login", "lift login")),
});

#[test]
fn a_lift_that_is_cut_off_is_done_or_not_done() {
    let lab = Lab::in_memory();
    let (tree, _) = scene("commit", "", "").set(&lab);
    let status = tree.status();
    lab.sh(&format!(
        "wt save login; cd .worktrees/login; echo 1 > one; git add one; {COMMIT_UNSEEN}"
    ));

    lab.kill_at_every_step("lift login", || {
        lab.sh("wt lift login");

        assert_eq!(tree.status(), status);
        assert_eq!(lab.locks(), "");
        assert_eq!(lab.subjects("main..login"), ["on top"]);
    });
}

/// Leaves exactly this many pages free.
fn fill(disk: &Folder, pages: usize) {
    disk.sh(&format!("cat /dev/zero > filler 2> /dev/null || truncate -s -$(({pages} * $(getconf PAGESIZE))) filler"));
}

fn with_a_full_disk(scene: Scene) {
    let Some(disk) = small_disk(4) else { return };
    let mut failures = Vec::new();
    for pages in 0.. {
        let lab = Lab::empty_in(&disk).with_the_usual_repository();
        let (tree, before) = scene.set(&lab);
        fill(&lab.root, pages);

        let outcome = lab.wt(scene.command);
        lab.kill_everything();
        lab.root.sh("rm filler");

        attempt(
            format!("{pages} pages free, wt said {}", outcome.err()),
            &mut failures,
            || {
                assert!(
                    matches!(outcome.get_output().status.code(), Some(0 | 2)),
                    "{:?}",
                    outcome.get_output()
                );
                assert_recovers(&lab, &tree, &before);
            },
        );
        if outcome.succeeded() && !outcome.err().contains("space") {
            say(&format!(
                "`wt {}` in {} mode ran out of space at {pages} levels",
                scene.command, scene.mode
            ));
            assert!(pages > 0, "the disk was never full");
            break;
        }
        assert!(pages < 200, "it never succeeds: {}", outcome.err());
    }
    assert!(
        failures.is_empty(),
        "{} failed:\n{}",
        failures.len(),
        failures.join("\n")
    );
}
cases!(with_a_full_disk {
    a_commit: (scene("commit", "", "save login")),
    a_stash: (scene("stash", "", "save login")),
    a_removal: (scene("commit", "", "rm login")),
    a_restore_of_a_removed_tree: (scene("commit", "wt rm login", "restore login")),
    undoing_a_stash: (scene("stash", "wt save login", "restore login")),
});

#[test]
fn autosave_pauses_on_a_nearly_full_disk_and_the_next_prompt_says_so() {
    let Some(disk) = small_disk(4) else { return };
    let lab = Lab::empty_in(&disk).with_repository("");
    let elsewhere = Lab::empty();
    lab.set_env("XDG_STATE_HOME", &elsewhere.home.to_string());
    let tree = lab.new_tree("login");
    let terminal = lab.terminal(Shell::Zsh).enter(&tree);

    fill(&lab.root, 30);
    tree.write("a.txt", "work\n");
    wait_until("a prompt says so", || {
        terminal.press("\n");
        terminal.screen().contains("disk")
    });
    assert!(!lab.holds("work\n"));

    lab.root.sh("rm filler");
    lab.wait_until_saved("work\n");
}

#[test]
fn the_reaper_never_crosses_a_mount() {
    let Some(disk) = small_disk(4) else { return };
    let lab = Lab::empty_in(&disk).with_repository("");
    let tree = lab.new_tree("login");
    tree.sh("mkdir -p node_modules/shared ~/shared; echo theirs > ~/shared/file; mount --bind ~/shared node_modules/shared");

    lab.sh("wt rm login && wt forget login --yes || true");
    lab.wait_until_idle();

    assert_eq!(lab.home.read("shared/file"), "theirs\n");
}

#[test]
fn the_keeper_polls_when_it_runs_out_of_watches() {
    let Some(_) = small_disk(4) else { return };
    // The limit belongs to this test's own user namespace.
    std::fs::write("/proc/sys/user/max_inotify_watches", "8").unwrap();
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("for n in $(seq 30); do mkdir $n; echo first > $n/file; done");
    let _terminal = lab.terminal(Shell::Zsh).enter(&tree);
    lab.wait_until_saved("first\n");

    for folder in ["1", "17", "30"] {
        tree.write(&format!("{folder}/file"), folder);
        lab.wait_until_saved(folder);
    }
}
