//! A guarded git command is one step, in the main checkout too, and the prompt says how to take it back.

use crate::lab::*;

/// The command at the end of the last notice.
fn suggested(terminal: &Terminal) -> String {
    terminal.wait_for("back: wt");
    let screen = terminal.screen();
    screen
        .rsplit_once("back: ")
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap()
        .trim()
        .into()
}

fn the_notice_takes_it_back_after_more_edits(before: &str, command: &str) {
    let lab = Lab::new();
    lab.sh(before);
    let state = lab.state();
    let terminal = lab.terminal(Shell::Zsh);

    terminal.run(&format!("git {command}; echo later > later.txt"));
    terminal.run(&suggested(&terminal));

    lab.assert_is(&state);
}
const OVERWRITES_ENV: &str =
    "git switch -qc side; echo theirs > .env; git add -f .env; git commit -qm env; git switch -q -";
cases!(the_notice_takes_it_back_after_more_edits {
    checkout: (WORK, "checkout ."),
    reset_to_a_remote_that_is_ahead: (
        &format!("git commit -q --allow-empty -m on; git push -q; git reset -q HEAD~; {WORK}"),
        "reset -q --hard origin/main"
    ),
    clean_with_output: (
        "echo dist/ >> .gitignore; mkdir dist; echo built > dist/app; echo KEY > .env",
        "clean -fdxq"
    ),
    rm: (WORK, "rm -qf a.txt b.txt"),
    rm_cached: (WORK, "rm -qf --cached a.txt"),
    merge_abort: (
        &format!("{RIVALS} git merge side || echo resolved > a.txt"),
        "merge --abort"
    ),
    rebase_abort: (
        &format!("{RIVALS} git rebase side || echo resolved > a.txt"),
        "rebase --abort"
    ),
    cherry_pick_abort: (
        &format!("{RIVALS} git cherry-pick side || echo resolved > a.txt"),
        "cherry-pick --abort"
    ),
    merge_over_an_ignored_file: (
        &format!("{OVERWRITES_ENV}; echo mine > .env"),
        "merge -q side"
    ),
    pull_over_an_ignored_file: (
        &format!("{OVERWRITES_ENV}; git push -q origin side:main; echo mine > .env"),
        "pull -q"
    ),
});

#[test]
fn edits_right_after_the_command_are_a_step_of_their_own() {
    let lab = Lab::new();
    let terminal = lab.terminal(Shell::Bash);
    terminal.run("echo mine > a.txt; git checkout -q a.txt; echo next > b.txt");

    lab.wt("undo").success().stdout("changed       b.txt\n");
    lab.wt("undo")
        .success()
        .stderr(contains("Took back `git checkout -q a.txt`"));

    assert_eq!(lab.read("a.txt"), "mine\n");
}

#[test]
fn a_merge_that_overwrites_nothing_takes_no_snapshot() {
    let lab = Lab::new();
    lab.sh("git switch -qc side; echo new > new.txt; git add .; git commit -qm new; git switch -q -; echo KEY > .env");

    lab.guarded("git merge -q side").success();

    assert!(lab.snapshots("").is_empty());
}

fn a_dropped_stash_is_a_row_that_restores(command: &str) {
    let lab = Lab::new();
    lab.sh(&format!("{WORK} true"));
    let state = lab.state();
    lab.sh("git stash -qu -m 'the good one'; echo other > a.txt; git stash -q");

    lab.guarded(command).success();
    lab.collect_garbage();

    let all = lab.snapshots("");
    let row = all
        .iter()
        .find(|row| {
            row["label"]
                .as_str()
                .is_some_and(|label| label.contains("the good one"))
        })
        .unwrap();
    lab.wt(&format!("restore {}", row["id"].as_str().unwrap()))
        .success();
    lab.assert_is(&state);
    // Expiring the reflogs has dropped the other entry too.
    assert_eq!(all.len(), 2);
}
cases!(a_dropped_stash_is_a_row_that_restores {
    by_number: ("git stash drop -q 1"),
    by_name: ("git stash drop 'stash@{1}'"),
    all: ("git stash clear"),
});

fn no_push_carries_a_stash_entry(push: &str, status: i32) {
    let lab = Lab::new();
    lab.git("config wt.hooks false");
    lab.new_tree("login")
        .sh("echo secret > token; wt save --mode stash");

    lab.guarded(push).code(status);

    let look = format!("git -C ../origin.git cat-file -e {}", lab.rev("refs/stash"));
    lab.try_sh(&look).failure();
}
cases!(no_push_carries_a_stash_entry {
    mirror: ("git push --mirror origin", 0),
    by_its_name: ("git push origin stash:refs/heads/kept", 1),
    by_its_number: ("git push origin '+refs/stash@{0}:refs/heads/kept'", 1),
});

#[test]
fn a_password_in_a_command_line_is_in_no_label() {
    let lab = Lab::new();
    lab.sh("echo KEY > .env");

    lab.guarded("git pull file://me:hunter2@/nowhere").failure();

    assert_eq!(lab.snapshots("")[0]["label"], "before git pull URL");
    assert!(!lab.has_on_disk("hunter2"));
}

#[test]
fn a_pull_keeps_an_ignored_file_that_is_too_large_for_a_snapshot() {
    let lab = Lab::new();
    lab.colleague_pushes("echo theirs > dev.db; git add -f dev.db");
    lab.sh("git config wt.autosaveBudget 1m; head -c 12000000 /dev/zero | tee dev.db > other.db; wt list");

    let said = lab.guarded("git pull -q").success().err();

    let kept = said.split_once("from before is ").unwrap().1.trim();
    assert_eq!(
        lab.sh(&format!("wc -c < {kept}; find .git -name other.db"))
            .trim(),
        "12000000"
    );
}

#[test]
fn what_was_written_while_nobody_was_there_is_noted_on_entering() {
    let lab = Lab::new();
    lab.terminal(Shell::Bash).exit();
    lab.wait_until_idle();
    lab.write(".env", "KEY=1\n");

    let terminal = lab.terminal(Shell::Bash);

    // A busy machine may take longer than the prompt waits.
    wait_until("it is noted", || {
        lab.has(".git/wt-state/trees/main.looked") && lab.has_on_disk("KEY=1")
    });
    terminal.run("rm .env; wt undo");
    assert_eq!(lab.read(".env"), "KEY=1\n");
}
