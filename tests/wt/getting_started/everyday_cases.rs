//! Small cases of `list`, `prune`, `doctor` and completion that ordinary work meets.

use crate::lab::*;

fn row(lab: &Lab, name: &str) -> serde_json::Value {
    lab.wt("list --json")
        .success()
        .rows()
        .into_iter()
        .find(|row| row["name"] == name)
        .unwrap()
}

#[test]
fn a_tree_in_mid_rebase_is_not_listed_as_merged() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("echo mine > a.txt; git commit -qam mine");
    lab.sh("echo theirs > a.txt; git commit -qam theirs");

    tree.sh("git rebase main || true");

    let row = row(&lab, "login");
    assert!(
        row["merged"] == false && row["ahead"] == 1 && row["operation"] == "rebase",
        "{row}"
    );
}

#[test]
fn a_wip_commit_counts_as_a_commit_only_once_it_is_published() {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");

    tree.wt("save").success();
    assert_eq!(row(&lab, "login")["ahead"], 0);

    tree.git("push -q --no-verify origin login");
    assert_eq!(row(&lab, "login")["ahead"], 1);
}

#[test]
fn a_tree_that_is_pruned_now_outlives_the_same_commands_expiry() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.write(".env", "KEY=1\n");

    lab.wt("prune --older-than 0s --expire 0s").success();

    assert!(!tree.exists());
    lab.wt("restore login").success();
    assert_eq!(tree.read(".env"), "KEY=1\n");
}

#[test]
fn the_doctor_misses_no_hooks_before_the_first_tree() {
    Lab::new()
        .wt("doctor")
        .success()
        .stdout(contains("wt hooks install").not());
}

fn a_renamed_command_completes_a_branch_as_text(shell: Shell) {
    let lab = Lab::new();
    lab.git("branch 'odd$(>ran)'");
    // Completion is set up after wt here, as in many a .zshrc.
    let compinit = if shell == Shell::Zsh {
        "autoload -U compinit; compinit -uD\n"
    } else {
        ""
    };
    let terminal = lab.terminal_with(
        shell,
        &format!("{}{compinit}", shell.init_line("--cmd tree")),
    );

    terminal.press("tree switch od\t\x01echo completed: \n");

    terminal.wait_for("completed: tree switch odd$(>ran)");
    assert!(!lab.has("ran"));
}
in_every_shell!(a_renamed_command_completes_a_branch_as_text);
