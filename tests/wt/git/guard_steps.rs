//! What a guarded command changed or deleted is a step: its own, or that of the turn which ran it.

use crate::lab::*;

const SIDE: &str = "git switch -qc side; echo side > a.txt; git commit -qam side; git switch -q -";
const STASHES: &str = "for n in one two; do echo $n > a.txt; git stash -q -m $n; done";

fn without_a_keeper(script: &str) -> Lab {
    let lab = Lab::new();
    lab.sh(&format!("git config wt.autosave false; {script}"));
    lab
}

fn branches_and_stash(lab: &Lab) -> String {
    lab.sh("git for-each-ref refs/heads; git stash list --format='%H %gs'")
}

/// The command at the end of what the next prompt says.
fn suggested(lab: &Lab) -> String {
    let said = lab.wt("__notices").success().err();
    let (_, command) = said.rsplit_once("back: ").expect("there is no hint");
    command.trim().into()
}

fn a_command_is_a_step_between_my_edits(command: &str) {
    let lab = without_a_keeper("git config alias.wipe '!git checkout'");
    lab.write("a.txt", "mine\n");
    lab.guarded(command).success();
    lab.write("b.txt", "next\n");

    lab.wt("undo").success().stdout("changed       b.txt\n");
    lab.wt("undo").success().stderr(contains(command));

    assert_eq!(lab.read("a.txt"), "mine\n");
}
cases!(a_command_is_a_step_between_my_edits {
    plain: ("git checkout -q a.txt"),
    in_a_shell_alias: ("git wipe -q a.txt"),
});

#[test]
fn my_command_between_an_agents_calls_is_not_the_turns() {
    let lab = without_a_keeper("echo mine > a.txt");
    let claude = lab.agent("1");
    claude.prompt("Go");
    claude.write("b.txt", "one\n");
    lab.guarded("git checkout -q a.txt").success();
    let hint = suggested(&lab);
    claude.write("c.txt", "two\n");
    claude.stop();

    lab.try_sh(&hint).success().stdout("changed       a.txt\n");

    assert_eq!(lab.sh("cat a.txt b.txt c.txt"), "mine\none\ntwo");
}

#[test]
fn the_prompt_suggests_the_whole_turn_and_that_holds_after_the_next() {
    let lab = without_a_keeper("echo mine > a.txt");
    let claude = lab.agent("1");
    claude.prompt("Tidy up");
    claude.write("junk.txt", "junk\n");
    claude.shell("wt guard -- git checkout -q a.txt");
    claude.write("b.txt", "bad\n");
    claude.stop();
    let hint = suggested(&lab);
    claude.turn("Go on", "echo good > c.txt");

    lab.try_sh(&hint).success().stderr(contains("Tidy up"));

    assert_eq!(lab.status(), " M a.txt\n M c.txt");
    lab.wt("__notices")
        .stderr(contains("\"Go on\" changed main"));
}

#[test]
fn the_prompt_is_silent_about_a_turn_that_changed_nothing_or_was_taken_back() {
    let lab = without_a_keeper("true");
    let claude = lab.agent("1");

    claude.turn("Look", "true");
    lab.wt("__notices").success().stderr("");
    claude.turn("Edit", "echo bad > a.txt");
    lab.wt("undo").success();
    lab.wt("__notices").success().stderr("");
}

fn what_was_deleted_comes_back_and_goes_again(before: &str, command: &str, in_a_turn: bool) {
    let lab = without_a_keeper(&format!("{before}; echo mine > b.txt"));
    let refs = branches_and_stash(&lab);
    let state = lab.state();
    if in_a_turn {
        lab.agent("1").turn("Tidy up", command);
    } else {
        lab.guarded(command).success();
    }
    let refs_after = branches_and_stash(&lab);
    let state_after = lab.state();

    let author = if in_a_turn { "Tidy up" } else { command };
    lab.wt("undo").success().stderr(contains(author));
    assert_eq!(branches_and_stash(&lab), refs);
    lab.assert_is(&state);

    lab.wt("redo").success();
    assert_eq!(branches_and_stash(&lab), refs_after);
    lab.assert_is(&state_after);
}
cases!(what_was_deleted_comes_back_and_goes_again {
    a_merged_branch: ("git branch side", "git branch -d side", false),
    a_branch: (SIDE, "git branch -D side", false),
    a_dropped_entry: (STASHES, "git stash drop", false),
    all_entries: (STASHES, "git stash clear", false),
    a_popped_entry: (STASHES, "git stash pop", false),
    a_branch_in_a_turn: (SIDE, "git branch -D side", true),
    a_branch_in_a_guarded_turn: (SIDE, "wt guard -- git branch -D side", true),
    a_popped_entry_in_a_turn: (STASHES, "git stash pop", true),
    a_popped_entry_in_a_guarded_turn: (STASHES, "wt guard -- git stash pop", true),
});

#[test]
fn deletions_in_a_clean_checkout_come_back_one_by_one_after_a_gc() {
    let lab = without_a_keeper(&format!("{SIDE}; git branch other"));
    lab.guarded("git branch -d other; git branch -D side")
        .success();
    lab.collect_garbage();

    lab.wt("undo").success();
    assert!(lab.show("side:a.txt") == "side" && !lab.has_branch("other"));
    lab.wt("undo").success();
    assert!(lab.has_branch("other"));
}

fn a_branch_that_a_turn_renamed_gets_its_name_back(name: &str) {
    let lab = without_a_keeper(SIDE);
    let tip = lab.rev(name);
    let state = lab.state();
    lab.agent("1")
        .turn("Rename", &format!("git branch -m {name} other"));

    lab.wt("undo").success();

    assert_eq!(lab.rev(name), tip);
    lab.assert_is(&state);
}
cases!(a_branch_that_a_turn_renamed_gets_its_name_back {
    the_current_one: ("main"),
    another: ("side"),
});

#[test]
fn a_command_that_git_refuses_leaves_no_step() {
    let lab = without_a_keeper(&format!("{SIDE}; {STASHES}"));
    lab.agent("1").turn("The last", "echo bad > a.txt");

    for command in [
        "branch -d side",
        "branch -D main",
        "stash drop 7",
        "stash pop",
    ] {
        lab.guarded(&format!("git {command}")).failure();
    }

    lab.wt("undo").success().stderr(contains("The last"));
}

#[test]
fn a_forgotten_branch_does_not_come_back_and_the_undo_says_so() {
    let lab = without_a_keeper(SIDE);
    lab.guarded("git branch -D side").success();
    lab.sh("wt undo; wt redo; wt forget side --yes");
    lab.collect_garbage();

    lab.wt("undo").code(1).stderr(contains("left side alone"));

    assert!(!lab.has_branch("side") && !lab.holds("side\n"));
}

#[test]
fn a_password_in_a_url_is_in_no_label_or_notice() {
    const URL: &str = "(https://me:hunter2@example.invalid/x)";
    let lab = without_a_keeper(&format!("echo work > a.txt; git stash -q -m 'from {URL}'"));
    let long = format!("{} '{URL}'", "x".repeat(178));

    lab.agent("1").turn(&long, "echo 1 > b.txt");
    lab.wt(&format!("save -m 'see \"{URL}\"'")).success();
    lab.guarded("git stash drop -q; git checkout b.txt 'pg://host?password=hunter2' || true")
        .success();

    lab.collect_garbage();
    assert!(!lab.has_on_disk("hunter2"));
    lab.wt("log --json")
        .stdout(contains("from (https://example.invalid/x)"));
}

#[test]
fn in_a_new_sparse_tree_the_first_edit_after_a_save_is_undone() {
    let lab = without_a_keeper("git sparse-checkout set docs");
    let tree = lab.new_tree("login");
    tree.wt("save")
        .success()
        .stderr(contains("no uncommitted changes"));
    let before = tree.state();
    tree.write("a.txt", "edited\n");

    tree.wt("undo").success();

    tree.assert_is(&before);
    assert!(!lab.has_wip("login"));
}

#[test]
fn an_autosave_inside_a_commits_hook_ends_no_step() {
    let lab = Lab::new();
    // As lint-staged does, it hides the edits that are not staged.
    lab.write_script(
        ".git/hooks/pre-commit",
        "cp b.txt ~/hidden; git show :b.txt > b.txt; echo linting > lint.txt
        until test -e ~/go; do sleep 0.05; done
        cp ~/hidden b.txt; rm lint.txt",
    );
    let terminal = lab.terminal(Shell::Bash);
    lab.sh("echo staged > a.txt; git add a.txt; echo unstaged > b.txt; wt save");
    let before = lab.state();

    terminal.start("git commit -qm mine; touch ~/done");
    // Only once it is in the log has wt looked whether git is at work.
    wait_until("the hook's state is a snapshot", || {
        !lab.wt("log --json -- lint.txt").rows().is_empty()
    });
    lab.home.write("go", "");
    wait_until("git has ended", || lab.home.has("done"));
    lab.wt("undo").success();

    lab.assert_is(&before);
}

#[test]
fn the_result_of_a_pop_is_not_labelled_as_the_state_before() {
    let lab = without_a_keeper(STASHES);

    lab.guarded("git stash pop").success();

    assert_eq!(lab.snapshots("main")[0]["label"], "git stash pop");
}
