//! The main checkout is autosaved and guarded, and nothing in it changes.

use crate::lab::*;

const BIG: &str = "head -c 11000000 /dev/urandom";

fn paths_saved(lab: &Lab) -> String {
    lab.sh(&format!(
        "rm -rf ~/copy; wt restore {} --to ~/copy 2> /dev/null; cd ~/copy; find . -type f | sort",
        lab.last_snapshot("main")
    ))
}

#[test]
fn its_work_is_autosaved_and_never_parked() {
    let lab = Lab::new();
    let terminal = lab.terminal(Shell::Zsh);
    lab.sh(&format!("{WORK} echo KEY=1 > .env"));
    let before = lab.state();
    lab.wait_until_saved(NOTES);
    wait_until("all of it is saved", || {
        lab.wt("list").out().contains(" saved: 4 files")
    });

    terminal.hang_up();
    lab.wait_until_idle();

    lab.assert_is(&before);
    assert!(paths_saved(&lab).contains("./.env") && !lab.git_holds("KEY=1\n"));
}

fn the_very_first_step_can_be_undone(step: &str) {
    let lab = Lab::new();
    let before = lab.state();
    let terminal = lab.terminal(Shell::Bash);
    wait_until("the state is noted", || {
        lab.try_sh("grep -q noted .git/wt-state/trees/main.json")
            .succeeded()
    });
    assert!(!lab.has_snapshots());

    terminal.run(&format!("{step}; wt undo"));

    lab.assert_is(&before);
}
cases!(the_very_first_step_can_be_undone {
    an_edit: ("echo bad > a.txt; touch new"),
    a_commit: ("echo bad > a.txt; git commit -qam bad"),
    a_switch: ("git switch -qc other"),
});

#[test]
fn list_and_doctor_say_whether_it_is_saved() {
    let lab = Lab::new();
    lab.sh(WORK);
    lab.wt("list").stdout(contains("unsaved: 4 files"));
    lab.wt("doctor")
        .success()
        .stdout(contains("the main checkout holds unsaved work"));

    lab.sh("wt save");

    lab.wt("list").stdout(contains(" saved: 4 files"));
    lab.wt("doctor")
        .success()
        .stdout(contains("no unsaved work in the main checkout"));
}

#[test]
fn list_and_doctor_name_ignored_files_that_no_snapshot_has() {
    let lab = Lab::new();
    lab.sh("git config wt.autosave false; echo KEY > .env; echo rows > dev.db");
    lab.wt("list").stdout(contains("unsaved: .env and dev.db"));
    lab.wt("check")
        .success()
        .stderr(contains("apart from its ignored files"));

    lab.sh("wt save; git commit -qm next --allow-empty");
    lab.wt("doctor")
        .stdout(contains("no unsaved work in the main checkout"));

    lab.sh("echo more >> dev.db; touch -d yesterday .env");
    lab.wt("doctor")
        .stdout(contains("holds unsaved work: .env and dev.db"));
}

#[test]
fn the_setting_turns_it_all_off() {
    let lab = Lab::new();
    lab.sh("git config wt.main false; echo work > a.txt; echo KEY > .env");
    let terminal = lab.terminal(Shell::Bash);

    terminal
        .run("echo {} | wt __hook turn-start claude; git stash -q; git stash drop; git reset --hard; git clean -fdx");
    terminal.exit();
    lab.wait_until_idle();

    assert!(lab.snapshots("").is_empty());
    lab.wt("doctor").stdout(contains("as wt.main asks"));
}

#[test]
fn a_repository_that_only_the_guard_has_met_is_left_alone() {
    let lab = Lab::new();

    lab.home
        .guarded("cd $LAB/repo; echo work > a.txt; git reset -q --hard; git rm -q b.txt")
        .success();

    assert!(!lab.has(".git/wt-state"));
}

#[test]
fn large_output_trees_and_caches_are_left_out() {
    let lab = Lab::new();
    lab.new_tree("login").sh("echo theirs > theirs.txt");
    lab.sh("git config wt.autosave false; git config wt.autosaveBudget 20m");
    lab.sh(&format!(
        "printf 'dist/\\ndata/\\nmany/\\n' > .git/info/exclude; git worktree add -q inner/tree; mkdir dist data many node_modules
        echo small | tee dist/app data/key node_modules/x; {BIG} > data/set; {BIG} | split -n r/120 - many/
        git init -q clone; {BIG} > clone/blob; echo {{}} | wt __hook turn-end"
    ));

    let saved = paths_saved(&lab);

    let extra: Vec<&str> = saved
        .lines()
        .filter(|path| !lab.has_committed("HEAD", &path[2..]))
        .collect();
    assert_eq!(extra, ["./data/key", "./dist/app"]);
    lab.wt("doctor").stdout(contains("left out of main: clone"));
    lab.sh("wt save");
    assert!(paths_saved(&lab).contains("./clone/blob"));
    lab.wt("doctor")
        .stdout(contains("no unsaved work in the main checkout"));
}

#[test]
fn before_git_deletes_large_output_wt_keeps_what_the_budget_holds_and_names_the_rest() {
    let lab = Lab::new();
    lab.sh(&format!("echo '*.bin' >> .git/info/exclude; git config wt.autosaveBudget 24m; {BIG} > one.bin; cat one.bin one.bin > two.bin"));
    let kept = lab.files()["one.bin"].clone();

    lab.guarded("git clean -fdxq")
        .success()
        .stderr(contains("two.bin").and(contains("one.bin").not()));
    lab.wt("restore -- one.bin").success();

    assert_eq!(lab.files()["one.bin"], kept);
}

#[test]
fn output_that_has_outgrown_its_snapshots_is_not_overwritten() {
    let lab = Lab::new();
    lab.sh(
        "echo dist/ >> .git/info/exclude; git config wt.autosaveBudget 1m; mkdir dist; echo small > dist/app; wt save",
    );
    let id = lab.last_snapshot("main");
    lab.sh(&format!("{BIG} > dist/app"));
    let before = lab.state();

    lab.wt(&format!("restore {id}"))
        .stderr(contains("Kept the newer dist"));
    lab.wt(&format!("restore {id} -- dist"))
        .code(1)
        .stderr(contains("left dist/app alone"));
    lab.wt(&format!("undo {id}")).success();

    lab.assert_is(&before);
}

#[test]
fn in_the_home_folder_only_tracked_files_are_saved_and_none_is_taken_away() {
    let lab = Lab::new();
    let home = &lab.home;
    home.sh("git init -q; echo one > .profile; git add .profile; git commit -qm dots; echo private | tee diary letter; echo two > .profile; wt save");
    home.sh("echo three > .profile; git add letter");

    home.wt("undo").success();

    assert_eq!(
        (home.read(".profile"), home.has("diary"), home.has("letter")),
        ("two\n".into(), true, true)
    );
    assert_eq!(home.sh("git ls-files"), ".profile");
    assert!(!home.wt("log --json").out().contains("diary"));
}

#[test]
fn an_undo_to_a_snapshot_without_ignored_files_deletes_none() {
    let lab = Lab::new();
    lab.sh("echo KEY > .env; echo one > a.txt; git config wt.main false; wt save; git config wt.main true; echo two > a.txt");

    lab.wt("undo").success();

    assert_eq!(
        (lab.read("a.txt"), lab.read(".env")),
        ("one\n".into(), "KEY\n".into())
    );
}
