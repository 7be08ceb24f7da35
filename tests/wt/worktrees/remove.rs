//! `wt rm`: its refusals, the branch, the trash and the reaper.

use crate::lab::*;

#[test]
fn it_says_how_to_get_the_tree_back_and_git_forgets_it() {
    let lab = Lab::new();
    lab.tree_with_work("login");

    lab.wt("rm login")
        .success()
        .stdout("")
        .stderr(contains("wt restore login"));

    assert!(!lab.git("worktree list").contains("login"));
    lab.sh("git fsck --no-dangling; git worktree add -q .worktrees/login login");
}

fn a_refusal_names_the_obstacle_and_changes_nothing(obstacle: &str, force_overrides: bool) {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    let name = tree.sh(obstacle);
    let before = tree.state();

    lab.wt("rm login")
        .code(1)
        .stderr(contains(&name).and(contains("hint")));
    tree.assert_is(&before);
    assert!(!lab.holds(NOTES));

    lab.wt("rm --force login").code(i32::from(!force_overrides));
    if force_overrides {
        lab.wt("restore login").success();
    }
    tree.assert_is(&before);
}
cases!(a_refusal_names_the_obstacle_and_changes_nothing {
    a_lock: (
        "git worktree lock --reason 'agent at work' .; echo agent at work",
        true
    ),
    a_process_inside: ("cd src; sleep 600 > /dev/null 2>&1 & echo $!", true),
    a_writer_outside: (
        "exec 3>> a.txt; cd /; sleep 600 > /dev/null 2>&1 & echo $!",
        true
    ),
    a_worktree_inside: ("git worktree add -q src/inner; echo inner", false),
    a_worktree_in_a_cache: ("git worktree add -q node_modules/inner; echo inner", false),
});

#[test]
fn another_terminal_in_the_tree_is_in_the_way_but_one_in_a_namesake_is_not() {
    let lab = Lab::new();
    let (_, longer) = (lab.new_tree("api"), lab.new_tree("api-v2"));
    let terminal = lab.terminal(Shell::Zsh).enter(&longer);

    lab.wt("rm api").success();
    lab.wt("rm api-v2")
        .code(1)
        .stderr(contains(terminal.pid().to_string()));
}

#[test]
fn the_main_checkout_is_refused_by_any_name() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    lab.sh("ln -s repo ../link");

    for name in ["main", "../..", "../../../link"] {
        tree.wt(&format!("rm --force {name}"))
            .code(1)
            .stderr(contains("main"));
    }

    assert_eq!(lab.status(), "");
}

#[test]
fn a_folder_inside_a_tree_is_not_the_tree() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");

    tree.wt("rm src").failure();

    assert!(tree.has("src"));
}

#[test]
fn one_refusal_does_not_stop_the_other_removals() {
    let lab = Lab::new();
    lab.sh("wt new one; wt new two; wt new three; git worktree lock two");

    lab.wt("rm one two three").code(1);

    assert_eq!(lab.sh("ls .worktrees"), "two");
}

const COMMIT: &str = "echo work > a.txt; git commit -qam mine";

fn the_branch(history: &str, flags: &str, stays: bool) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(history);
    let (branch, before) = (tree.git("branch --show-current"), tree.state());

    lab.wt(&format!("rm {flags} {tree}")).success();

    assert_eq!(lab.has_branch(&branch), stays);
    lab.collect_garbage();
    lab.assert_restores(&tree, &before);
}
cases!(the_branch {
    goes_if_unused: ("", "", false),
    goes_if_merged: (
        &format!("{COMMIT}; git push -q origin HEAD:main"),
        "",
        false
    ),
    goes_if_squashed: (
        &format!("{COMMIT}; cd ../..; git merge --squash login; git commit -m squashed; git push"),
        "",
        false
    ),
    stays_on_request: ("", "--keep-branch", true),
    stays_with_a_commit: (COMMIT, "", true),
    stays_with_a_pushed_commit: (&format!("{COMMIT}; git push -q origin login"), "", true),
    stays_with_work_after_the_merge: (
        &format!("{COMMIT}; git push -q origin HEAD:main; echo more > b.txt"),
        "",
        true
    ),
    stays_if_it_is_the_default: (
        "git -C ../.. checkout -q --detach; git checkout -q main",
        "",
        true
    ),
});

#[test]
fn a_branch_that_another_tree_is_on_stays() {
    let lab = Lab::new();
    lab.new_tree("login");
    lab.git("worktree add -qf ../twin login");

    lab.wt("rm .worktrees/login").success();

    assert!(lab.has_branch("login"));
}

#[test]
fn the_reaper_frees_caches_submodules_and_committed_files_and_keeps_the_rest() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(&format!(
        "{SUBMODULE} mkdir node_modules; echo rebuildable > node_modules/out; echo KEY=1 > .env"
    ));

    lab.wt("rm login").success();
    lab.wait_until_idle();

    assert!(!lab.has_on_disk("rebuildable") && !lab.has_on_disk("first b.txt"));
    assert_eq!(lab.sh("find .git -name lib.txt"), "");
    assert!(lab.has_on_disk("KEY=1"));
}

#[test]
fn the_reaper_follows_no_link() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("mkdir target ~/shared; touch target/.rustc_info.json; cp src/lib.txt ~/shared; ln -s ~/shared target/link; ln -s ~/shared node_modules
        rm -r src; ln -s ~/shared src");

    lab.sh("wt rm login; wt forget login --yes");
    lab.wait_until_idle();

    assert!(lab.home.has("shared/lib.txt"));
}

#[test]
fn a_write_after_the_removal_is_kept_in_the_trash() {
    let lab = Lab::new();
    lab.new_tree("login");

    // The writer waits until the reaper has been through the tree.
    lab.sh("exec 3>> .worktrees/login/a.txt; wt rm --force login 3>&-
        while grep -rq 'first b.txt' .git/wt-state; do sleep 0.1; done; echo 'written late' >&3");
    lab.wait_until_idle();

    assert!(lab.has_on_disk("written late"));
}

#[test]
fn git_fails_in_the_trash_and_cannot_reach_a_new_tree_of_the_same_name() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");

    tree.sh(
        "echo KEY=1 > .env; wt rm --force login; (cd $LAB/repo; wt new login)
        if git commit --allow-empty -m stray; then exit 1; fi",
    );

    assert_eq!(lab.git("log --branches --format=%s"), "first");
}

#[test]
fn a_tree_whose_folder_is_gone_can_be_removed_and_keeps_its_last_save() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    lab.sh("wt save login --mode snapshot; rm -rf .worktrees/login");

    lab.wt("rm login").success();

    assert!(!lab.git("worktree list").contains("login"));
    lab.assert_restores(&tree, &before);
}

#[test]
fn a_copy_of_the_project_holds_nothing_of_a_removed_tree() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(
        "git config wt.mode snapshot; echo dist/ >> ../../.git/info/exclude; mkdir dist
        for file in a.txt new.txt .env dev.db dev.db-wal dist/app.js dist/.env; do echo hunter2 $file > $file; done
        chmod 600 .env; chmod +x new.txt; ln -s hunter2 link; ln -s app.js dist/link",
    );
    let before = tree.state();

    lab.wt("rm login").success();
    lab.wait_until_idle();

    assert_eq!(
        lab.sh("find .git/wt-state/trash/*/files ! -type d ! -name .git"),
        ""
    );
    lab.try_sh("grep -r hunter2 .").failure();
    lab.assert_restores(&tree, &before);
    assert_eq!(tree.sh("find .env -perm 600"), ".env");
}

#[test]
fn output_beyond_the_budget_stays_in_the_trash() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("git config wt.autosaveBudget 1m
        for size in 700000 10 500000; do head -c $size /dev/urandom > $size.db; done");
    let before = tree.state();

    lab.wt("rm login").success();
    lab.wait_until_idle();

    assert_eq!(
        lab.sh("cd .git/wt-state/trash/*/files; ls *.db"),
        "700000.db"
    );
    lab.assert_restores(&tree, &before);
}

#[test]
fn the_reaper_leaves_a_file_whose_stored_copy_has_changed() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.write(".env", "KEY=1\n");
    let before = tree.state();
    // While a process stands in the tree, the reaper leaves its work alone.
    let mut sleeper = tree
        .command("sleep")
        .arg("600")
        .env("HOME", "/")
        .spawn()
        .unwrap();
    lab.wt("rm --force login").success();
    lab.wait_until_idle();
    lab.sh("test -f .git/wt-state/trash/*/files/.env");
    sleeper.kill().unwrap();
    sleeper.wait().unwrap();
    lab.home.sh("echo KEY=2 > $(grep -rl KEY=1 .)");

    lab.sh("rm -f .git/wt-state/maintained; wt new other; wt rm other");
    lab.wait_until_idle();
    lab.sh("wt new another; wt rm another");
    lab.wait_until_idle();

    lab.try_sh("grep -r was_in_use .git/wt-state/trees")
        .failure();
    lab.assert_restores(&tree, &before);
}

fn a_restore_names_what_the_vault_has_lost_and_gives_the_rest(damage: &str) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.write(".env", "KEY=1\n");
    lab.wt("rm login").success();
    lab.wait_until_idle();
    lab.home.sh(damage);

    lab.wt("restore login").code(1).stderr(contains(".env"));

    assert_eq!(tree.status(), "");
}
cases!(a_restore_names_what_the_vault_has_lost_and_gives_the_rest {
    one_file: ("rm $(grep -rl KEY=1 .)"),
    the_store: ("rm .local/share/wt/*/store/[0-9a-f]*"),
});
