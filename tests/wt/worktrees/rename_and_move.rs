//! `wt mv`, and `wt new --move`.

use crate::lab::*;

const HOOK: &str = ".git/hooks/post-checkout";

#[test]
fn the_folder_the_branch_the_history_and_the_shell_follow() {
    let lab = Lab::new();
    let (tree, state) = lab.tree_with_work("task");
    tree.sh("git push -qu origin task; wt save --mode snapshot");
    let (earlier, renamed) = (lab.last_snapshot("task"), lab.at(".worktrees/fix/login"));
    let terminal = lab.terminal(Shell::Zsh).enter(&tree.at("src"));

    terminal.run("echo later > ../a.txt; wt mv .. fix/login");

    assert_eq!(terminal.output("pwd"), format!("{renamed}/src"));
    assert_eq!(lab.git("config branch.fix/login.merge"), "refs/heads/task");
    renamed.wt(&format!("undo {earlier}")).success();
    assert_eq!(
        (renamed.files(), renamed.git("branch --show-current")),
        (state.files, "fix/login".into())
    );
    assert!(!tree.exists() && !lab.has_branch("task"));
}

#[test]
fn a_parked_tree_resumes_and_a_deleted_one_comes_back_under_the_new_name() {
    let lab = Lab::new();
    let (_, state) = lab.tree_with_work("task");
    let renamed = lab.at(".worktrees/login");

    lab.sh("wt save task; wt mv task login; wt restore login");
    let resumed = renamed.state();
    lab.sh("rm -rf .worktrees/login; git worktree prune; git branch -D login; wt restore login");

    renamed.assert_is(&resumed);
    assert_eq!(
        (resumed.files, lab.has_branch("task")),
        (state.files, false)
    );
}

fn mv_refuses(first: &str, new: &str, cause: &str) {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("task");
    lab.sh(first);
    let before = tree.state();

    lab.wt(&format!("mv task -- {new}"))
        .failure()
        .stderr(contains(cause).and(contains("hint:")));

    tree.assert_is(&before);
}
cases!(mv_refuses {
    a_trees_name: ("wt new api", "api", "a tree already"),
    a_branchs_name: ("git branch fix/api", "fix", "fix/api"),
    a_remote_branchs_name: ("", "origin/main", "a remote's branch"),
    no_name: ("", "../out", "cannot be the name"),
    under_a_process: (
        "cd .worktrees/task; setsid -f sleep 600 > /dev/null 2>&1",
        "api",
        "sleep"
    ),
    under_a_lock: ("git worktree lock .worktrees/task", "api", "locked"),
    with_a_submodule: (
        &format!("cd .worktrees/task; {SUBMODULE}"),
        "api",
        "submodule"
    ),
});

#[test]
fn work_moves_out_of_the_main_checkout_and_an_undo_brings_it_back() {
    let lab = Lab::new();
    lab.sh(&format!(
        "{WORK} echo planned > planned; git add -N planned; echo KEY=1 > .env"
    ));
    let (before, status) = (lab.state(), lab.status());

    let tree = lab.at(lab.wt("new login --move").success().out());

    assert_eq!(
        (tree.status(), lab.status(), lab.read(".env")),
        (status, String::new(), "KEY=1\n".into())
    );
    assert_eq!(tree.read("a.txt"), "first a.txt\nstaged\nunstaged\n");
    lab.wt("undo").success().stderr(contains("--move"));
    lab.sh("wt rm login");
    lab.assert_is(&before);
}

fn what_stays_behind_is_named(script: &str, status: &str, message: &str) {
    let lab = Lab::new();
    lab.sh(script);

    lab.wt("new login --move")
        .success()
        .stderr(contains(message));

    assert_eq!(lab.status(), status);
}
cases!(what_stays_behind_is_named {
    written_during_the_move: (
        &format!(
            "{WORK} printf '#!/bin/sh\\necho late > $LAB/repo/late.txt' > {HOOK}; chmod +x {HOOK}"
        ),
        "?? late.txt",
        "late.txt stays"
    ),
    ignored_by_a_rule_that_moves: (
        "echo notes > src/.gitignore; echo mine > src/notes",
        "?? src/notes",
        "src/notes stays"
    ),
    a_repository: (
        "git init -q inner; touch inner/file",
        "?? inner/",
        "inner stays"
    ),
    nothing: ("", "", "no changes to move"),
});

#[test]
fn a_conflict_is_not_moved() {
    let lab = Lab::new();
    lab.sh(&format!("{RIVALS} git merge side || true"));
    lab.wt("new login --move").code(1);
    assert!(!lab.has_branch("login"));
}

/// Whatever the moment, the work is whole in the tree that git lists, or in a snapshot of main.
/// A new tree takes hundreds of steps, so only every few are tried.
#[cfg(target_os = "linux")]
fn killed_on_the_way(arguments: &str, stride: usize) {
    let lab = Lab::in_memory();
    let tree = lab.new_tree("task");
    tree.sh(&format!(
        "echo own > own; git add own; git commit -qm own; {WORK}"
    ));
    lab.sh("git config wt.sync false; echo other > other; git add other; git commit -qm other; echo mine > src/lib.txt");
    let files = tree.files();

    lab.kill_at_every_nth_step(arguments, stride, || {
        lab.wait_until_idle();

        let rows = lab.wt("list --json").success().rows();
        let name = if rows
            .iter()
            .any(|row| row["name"] == "login" && arguments.starts_with("mv"))
        {
            "login"
        } else {
            "task"
        };
        let found = lab.at(lab.wt(&format!("switch {name}")).success().out());
        assert_eq!(
            (found.files(), found.git("branch --show-current")),
            (files.clone(), name.into())
        );
        assert_eq!(found.subjects("-1"), ["own"]);
        assert!(lab.read("src/lib.txt") == "mine\n" || lab.holds("mine\n"));
    });
}
#[cfg(target_os = "linux")]
cases!(killed_on_the_way {
    mv: ("mv task login", 1),

    new: ("new login --move", 3)
});
