//! While a session is open, work survives things that give no warning.

use crate::lab::*;

/// Writes to the tree and waits for the autosave, which then has all that was written before.
fn wait_for_autosave(lab: &Lab, tree: &Folder) {
    let mark = tree.sh("echo mark $$ $RANDOM | tee mark.txt") + "\n";
    lab.wait_until_saved(&mark);
}

fn rm_rf_loses_nothing(polling: bool) {
    let lab = Lab::new();
    if polling {
        lab.set_env("WT_POLL", "1");
    }
    let tree = lab.new_tree("login");
    // The session stays in the main checkout, and never enters the tree.
    let _terminal = lab.terminal(Shell::Zsh);
    wait_for_autosave(&lab, &tree);
    tree.sh(&format!(
        "{WORK} echo KEY=1 > .env; mkdir -p new/deep/folder"
    ));
    wait_for_autosave(&lab, &tree.at("new/deep/folder"));
    wait_for_autosave(&lab, &tree.at("new/deep/folder"));
    let before = tree.state();
    assert_eq!(lab.snapshots("login")[0]["reason"], "autosave");
    assert!(!lab.has_wip("login") && !lab.git_holds("KEY=1\n"));

    lab.sh("rm -rf .worktrees/login");

    lab.assert_restores(&tree, &before);
    wait_for_autosave(&lab, &tree);
}
cases!(rm_rf_loses_nothing {
    with_file_events: (false),
    polling: (true)
});

fn a_change_is_noticed(change: &str) {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    tree.sh("echo scratch > ../../.git/info/exclude; mkdir scratch node_modules; touch scratch/idea node_modules/mine; git add -f node_modules");
    let _terminal = lab.terminal(Shell::Bash);
    wait_for_autosave(&lab, &tree);
    let last = lab.last_snapshot("login");

    tree.sh(change);
    wait_until("there is a new autosave", || {
        lab.last_snapshot("login") != last
    });
    let before = tree.state();
    lab.sh("rm -rf .worktrees/login");

    lab.assert_restores(&tree, &before);
}
cases!(a_change_is_noticed {
    staging_alone: ("git add b.txt"),
    a_commit: ("git commit -qm mine"),
    a_run_bit: ("chmod +x src/lib.txt"),
    a_renamed_folder: ("mv src lib"),
    a_file_in_an_ignored_folder: ("echo work > scratch/idea"),
    a_tracked_file_in_a_cache: ("echo work > node_modules/mine"),
});

fn a_tree_that_appears_later_is_watched(polling: &str) {
    let lab = Lab::new();
    lab.sh("git config wt.hooks false");
    if !polling.is_empty() {
        lab.set_env("WT_POLL", polling);
    }
    let _terminal = lab.terminal(Shell::Fish);

    for name in ["first", "second"] {
        lab.git(&format!("worktree add -q ../{name}"));
        wait_for_autosave(&lab, &lab.root.at(name));
    }
}
cases!(a_tree_that_appears_later_is_watched {
    with_file_events: (""),
    polling: ("1")
});

#[test]
fn a_slow_deletion_is_passed_over() {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    let _terminal = lab.terminal(Shell::Zsh);
    wait_for_autosave(&lab, &tree);
    let before = tree.state();

    for doomed in ["docs", "src b.txt"] {
        let last = lab.last_snapshot("login");
        tree.sh(&format!("rm -r {doomed}"));
        wait_until("the deletion is autosaved", || {
            lab.last_snapshot("login") != last
        });
    }
    lab.sh("rm -rf .worktrees/login");

    lab.assert_restores(&tree, &before);
}

#[test]
fn constant_writing_does_not_put_it_off_for_ever() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    let terminal = lab.terminal(Shell::Zsh).enter(&tree);
    wait_for_autosave(&lab, &tree);

    terminal.start("echo early > early.txt; while :; do echo line >> build.log; sleep 0.2; done");

    lab.wait_until_saved("early\n");
}

#[test]
fn caches_and_a_main_checkout_that_is_turned_off_cause_no_snapshot() {
    let lab = Lab::new();
    lab.git("config wt.main false");
    let (tree, other) = (lab.new_tree("login"), lab.new_tree("other"));
    let _terminal = lab.terminal(Shell::Zsh);
    wait_for_autosave(&lab, &tree);
    let before = lab.snapshots("login").len();

    tree.sh(
        "mkdir -p node_modules/debug; cd node_modules/debug; seq 2000 | xargs touch; echo rebuildable > out",
    );
    lab.write("a.txt", "in the main checkout\n");
    wait_for_autosave(&lab, &other);
    wait_for_autosave(&lab, &other);

    assert_eq!(lab.snapshots("login").len(), before);
    assert!(!lab.has_on_disk("rebuildable") && !lab.holds("in the main checkout\n"));
}

#[test]
fn it_neither_needs_the_index_lock_nor_writes_the_index() {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    lab.sh("cd .git/worktrees/login; ln index ~/index; echo theirs > index.lock");
    let _terminal = lab.terminal(Shell::Zsh);

    wait_for_autosave(&lab, &tree);

    lab.sh("cd .git/worktrees/login; test index -ef ~/index; grep theirs index.lock");
}

fn it_can_be_turned_off(setting: &str) {
    let lab = Lab::new();
    lab.git(&format!("config {setting}"));
    lab.root
        .sh("git clone -q origin.git second; git -C second worktree add -q ../watched");
    let (tree, _) = lab.tree_with_work("login");
    let watched = lab.root.at("watched");
    let _terminal = lab.terminal(Shell::Zsh).enter(&tree).enter(&watched);

    // Another repository's autosave shows that the time for one has come.
    for content in ["one\n", "two\n"] {
        watched.write("a.txt", content);
        wait_until("the other repository is autosaved", || {
            watched.holds(content)
        });
    }

    assert!(!lab.holds(NOTES));
}
cases!(it_can_be_turned_off {
    by_itself: ("wt.autosave false"),
    with_everything_automatic: ("wt.mode off")
});

#[test]
fn lost_and_broken_trees_do_not_stop_the_rest_and_a_failure_is_reported() {
    let lab = Lab::new();
    let [_, _, broken, login] =
        ["deleted", "moved", "broken", "login"].map(|name| lab.new_tree(name));
    let terminal = lab.terminal(Shell::Zsh);
    wait_for_autosave(&lab, &login);

    lab.sh("rm -rf .worktrees/deleted; git worktree move moved ../moved");
    broken.sh("echo garbage > $(git rev-parse --git-dir)/index; echo work > a.txt");

    wait_for_autosave(&lab, &login);
    wait_for_autosave(&lab, &lab.root.at("moved"));
    wait_until("a prompt reports it", || {
        terminal.status_of("true") == 0 && terminal.screen().contains("broken")
    });
}

#[test]
fn old_autosaves_are_thinned_to_the_budget_but_not_the_last_before_a_deletion() {
    let lab = Lab::new();
    lab.git("config wt.autosaveBudget 1m");
    let tree = lab.new_tree("login");
    let _terminal = lab.terminal(Shell::Zsh);
    tree.write("precious.txt", "precious\n");
    wait_for_autosave(&lab, &tree);
    tree.sh("rm precious.txt");

    for _ in 0..7 {
        tree.sh("head -c 300000 /dev/urandom > dev.db");
        wait_for_autosave(&lab, &tree);
    }

    let kilobytes = || {
        lab.sh("find ~/.local/share/wt/*/store -type f -exec cat {} + | wc -c || echo 0")
            .trim()
            .parse::<u32>()
            .unwrap()
            / 1024
    };
    // The newest copy of the data is outside the budget.
    wait_until("the store is within the budget", || {
        kilobytes() <= 1024 + 300
    });
    assert!(lab.holds("precious\n"));
    let before = tree.state();
    lab.sh("rm -rf .worktrees/login");
    lab.assert_restores(&tree, &before);
}

#[test]
fn there_is_one_keeper_which_stands_in_no_tree_and_leaves_with_the_last_session() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    let terminals = [Shell::Zsh, Shell::Bash, Shell::Fish]
        .map(|shell| lab.terminal(shell).enter(&tree).enter(&lab));
    wait_for_autosave(&lab, &tree);

    wait_until("there is one keeper", || lab.keepers().len() == 1);
    lab.wt("rm login").success();

    terminals.into_iter().for_each(Terminal::exit);
    lab.wait_until_idle();
}

#[test]
fn the_keeper_takes_a_last_snapshot_when_it_is_told_to_stop() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    let _terminal = lab.terminal(Shell::Zsh).enter(&tree);
    wait_for_autosave(&lab, &tree);
    let keeper = lab.keepers()[0];

    tree.write("a.txt", "last moment\n");
    signal(keeper, libc::SIGTERM);

    wait_until("the keeper has gone", || !is_alive(keeper));
    assert!(lab.holds("last moment\n"));
}

#[test]
fn the_next_command_replaces_a_killed_keeper() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    let terminal = lab.terminal(Shell::Zsh).enter(&tree);
    // No prompt comes, which would replace it too.
    terminal.start("sleep 600");
    wait_for_autosave(&lab, &tree);
    let keeper = lab.keepers()[0];
    signal(keeper, libc::SIGKILL);
    wait_until("the keeper has gone", || !is_alive(keeper));

    lab.wt("list").success();

    wait_for_autosave(&lab, &tree);
}

#[test]
fn the_keeper_holds_no_pipe_of_whoever_started_it() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    let terminal = lab.terminal(Shell::Bash).enter(&lab.home);
    terminal.run("exec 7> >(cat; touch ~/closed)");
    lab.keepers()
        .into_iter()
        .for_each(|keeper| signal(keeper, libc::SIGKILL));
    wait_until("there is no keeper", || lab.keepers().is_empty());

    let terminal = terminal.enter(&tree);
    terminal.run("exec 7>&-");

    wait_until("the reader sees the end", || lab.home.has("closed"));
    wait_for_autosave(&lab, &tree);
}

#[test]
fn a_deleted_gitignore_does_not_put_secrets_into_git() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.write(".env", "KEY=1\n");
    let _terminal = lab.terminal(Shell::Zsh);
    wait_for_autosave(&lab, &tree);
    let (before, last) = (tree.state(), lab.last_snapshot("login"));

    tree.sh("rm .gitignore");
    wait_until("the deletion is autosaved", || {
        lab.last_snapshot("login") != last
    });
    lab.sh("rm -rf .worktrees/login");

    assert!(!lab.git_holds("KEY=1\n"));
    lab.assert_restores(&tree, &before);
}

#[test]
fn at_its_real_pace_a_write_is_saved_and_a_closed_window_is_parked() {
    let lab = Lab::new();
    lab.set_env("WT_TEST_HASTE", "1");
    let tree = lab.new_tree("login");
    let terminal = lab.terminal(Shell::Zsh).enter(&tree);

    tree.write("notes.md", NOTES);
    lab.wait_until_saved(NOTES);
    terminal.hang_up();

    lab.wait_for_wip("login");
}
