//! The vault notes the repository too, and gives back what is deleted of it: a branch, its state, or all of it.

use crate::lab::*;

const SIDE_AND_STASH: &str = "
    git switch -qc side; echo side > a.txt; git commit -qam 'On the side'; git switch -q main
    echo stashed > b.txt; git stash -q
";

fn reasons(lab: &Lab) -> Vec<String> {
    let log = lab.sh("wt log --json");
    let rows: Vec<serde_json::Value> = serde_json::from_str(&log).unwrap();
    let reasons = rows.iter().map(|row| row["reason"].as_str().unwrap());
    reasons.map(String::from).collect()
}

fn count(lab: &Lab, reason: &str) -> usize {
    reasons(lab).iter().filter(|it| *it == reason).count()
}

#[test]
fn a_branch_and_a_stash_entry_that_go_unseen_come_back() {
    let lab = Lab::new();
    lab.sh(&format!("{SIDE_AND_STASH} wt save"));
    lab.sh("git branch -qD side; git stash clear");
    lab.collect_garbage();

    assert_eq!(count(&lab, "branch-delete"), 1);
    assert_eq!(count(&lab, "stash-drop"), 1);
    lab.sh("wt save; wt restore side; wt restore stash");
    assert_eq!(lab.git("log -1 --format=%s side"), "On the side");
    assert_eq!(lab.read("b.txt").trim(), "stashed");
}

#[test]
fn a_renamed_or_merged_branch_and_a_popped_entry_are_no_loss() {
    let lab = Lab::new();
    lab.sh(&format!("{SIDE_AND_STASH} git branch old side; wt save"));

    lab.sh("git branch -m side other; git branch -qD old; git stash pop -q; wt save");

    assert_eq!(count(&lab, "branch-delete"), 0);
    assert_eq!(count(&lab, "stash-drop"), 0);
}

#[test]
fn a_branch_that_was_forgotten_is_not_kept_anew() {
    let lab = Lab::new();
    lab.sh(&format!("{SIDE_AND_STASH} wt save"));

    lab.sh("wt guard -- git branch -qD side; wt forget side --yes; wt save");

    assert_eq!(count(&lab, "branch-delete"), 0);
}

#[test]
fn a_lost_record_is_made_again_from_the_vault() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    lab.sh(&format!("{SIDE_AND_STASH} wt guard -- git branch -qD side"));
    lab.sh("wt save --mode snapshot login; rm -rf .worktrees/login; git worktree prune");
    lab.wait_until_idle();

    lab.sh("rm -r .git/wt-state");

    lab.assert_restores(&tree, &before);
    lab.sh("wt restore side");
    assert_eq!(lab.git("log -1 --format=%s side"), "On the side");
}

fn suggestion(said: &str, lead: &str) -> String {
    let rest = said.split_once(lead).expect(said).1;
    rest.lines().next().unwrap().into()
}

/// Saves work on an unpushed commit in the main checkout, and returns its state.
fn save_work(lab: &Lab) -> State {
    lab.sh(&format!(
        "echo mine > src/lib.txt; git commit -qam mine; {WORK} echo KEY=1 > .env; wt save"
    ));
    lab.state()
}

fn delete(lab: &Lab) {
    lab.wait_until_idle();
    lab.root.sh("rm -rf repo");
}

fn a_deleted_repository_comes_back_whole(flags: &str) {
    let lab = Lab::empty().with_repository(flags);
    let (tree, tree_before) = lab.tree_with_work("login");
    lab.sh(&format!(
        "wt save --mode snapshot login; echo local.cfg >> .git/info/exclude; {SIDE_AND_STASH}"
    ));
    let before = save_work(&lab);
    let ask = "git stash list; git log --format=%s side login; git remote -v; git status -sb";
    let expected = lab.sh(ask);
    delete(&lab);
    assert_eq!(lab.root.wt("list --all --json").rows()[0]["deleted"], true);

    let restore = lab.root.wt("restore ./repo").success();

    restore.stderr(contains("tags").and(contains("login")));
    lab.assert_restores(&tree, &tree_before);
    lab.assert_is(&before);
    assert_eq!(lab.sh(ask), expected);
    lab.git("check-ignore local.cfg");
    lab.wt("list --all").stdout(contains("deleted").not());
}
cases!(a_deleted_repository_comes_back_whole {
    usual: (""),
    sha256: ("--object-format=sha256")
});

#[test]
fn a_remotes_password_is_not_noted() {
    let lab = Lab::new();
    lab.git("config remote.origin.pushurl https://me:hunter2@example.invalid/a.git");
    save_work(&lab);
    delete(&lab);

    lab.root.wt("restore repo").success();

    assert!(!lab.has_on_disk("hunter2"));
    let url = lab.git("remote get-url --push origin");
    assert_eq!(url, "https://example.invalid/a.git");
}

#[test]
fn a_restore_overwrites_nothing_at_the_path() {
    let lab = Lab::new();
    let before = save_work(&lab);
    delete(&lab);
    lab.root.sh("mkdir repo; echo newer > repo/a.txt");

    let refused = lab.root.wt("restore ./repo").code(1);

    assert_eq!(lab.root.sh("ls -A repo; cat repo/a.txt"), "a.txt\nnewer");
    lab.root
        .sh(&suggestion(&refused.err(), "to get the saved files: "));
    assert_eq!(lab.root.at("repo-saved-1").files(), before.files);
}

#[test]
fn without_its_remote_the_saved_files_are_left() {
    let lab = Lab::new();
    save_work(&lab);
    delete(&lab);
    lab.root.sh("mv origin.git away.git");

    let failed = lab.root.wt("restore ./repo").code(2);

    assert_eq!(lab.root.sh("ls -A | grep -c 'repo\\|wt-restore' || :"), "0");
    let copy = lab
        .root
        .try_sh(&suggestion(&failed.err(), "to get the saved files: "));
    copy.code(1).stderr(contains("may be missing"));
    let left = lab
        .root
        .sh("cd repo-saved-1; cat docs/notes.md .env src/lib.txt");
    assert_eq!(left, "half done\nKEY=1\nmine");
}

#[test]
fn a_base_that_nobody_has_is_named_and_the_rest_comes_back() {
    let lab = Lab::new();
    save_work(&lab);
    delete(&lab);
    lab.root
        .sh("rm -rf origin.git; git init -q --bare origin.git");

    let restore = lab.root.wt("restore ./repo").code(1);

    let copy = suggestion(&restore.err(), "to get all that is left: ");
    lab.try_sh(&copy).code(1);
    assert_eq!(lab.sh("cat .worktrees/saved-*/docs/notes.md"), "half done");
}

#[test]
fn only_forget_drops_a_deleted_repositorys_vault() {
    let lab = Lab::new();
    save_work(&lab);
    delete(&lab);
    let grow_old = "find ~/.local/share/wt -exec touch -t 202001010000 {} +";
    lab.root.sh(grow_old);
    lab.root.wt("forget ./repo").code(1);
    lab.root.wt("list --all").stdout(contains("deleted"));

    lab.root.wt("forget ./repo --yes").success();

    assert_eq!(lab.root.sh("ls -A ~/.local/share/wt"), "");
}

#[test]
fn a_vault_that_has_no_more_than_a_clone_goes_unasked() {
    let lab = Lab::new();
    lab.sh("wt save");
    delete(&lab);
    lab.root.wt("list --all").stdout(contains("deleted").not());

    lab.root
        .sh("find ~/.local/share/wt/* -exec touch -t 202001010000 {} +; wt list --all");

    assert_eq!(lab.root.sh("ls -A ~/.local/share/wt"), "");
}

fn the_prompt_says_once_that_the_repository_is_gone(shell: Shell) {
    let lab = Lab::new();
    let before = save_work(&lab);
    let terminal = lab.terminal(shell).enter(&lab.root);
    wait_until("the keeper has left", || lab.keepers().is_empty());

    terminal.run("rm -rf repo");
    terminal.run("true");
    terminal.run("true");

    assert_eq!(terminal.screen().matches("is gone").count(), 1);
    terminal.run("wt restore ./repo");
    lab.assert_is(&before);
}
in_every_shell!(the_prompt_says_once_that_the_repository_is_gone);

#[test]
fn a_shell_that_stands_in_the_deleted_folder_gets_it_back() {
    let lab = Lab::new();
    let before = save_work(&lab);
    let terminal = lab.terminal(Shell::Zsh);

    lab.root.sh("mv repo doomed; rm -rf doomed");
    terminal.run("wt restore");

    terminal.run("test -e .env");
    lab.assert_is(&before);
}

#[test]
fn a_fresh_clone_at_the_same_path_has_the_branches_and_the_stash() {
    let lab = Lab::new();
    lab.sh(&format!("{SIDE_AND_STASH} wt save"));
    delete(&lab);
    lab.root.git("clone -q --no-local origin.git repo");

    lab.sh("wt restore side; wt restore stash");

    assert_eq!(lab.git("log -1 --format=%s side"), "On the side");
    assert_eq!(lab.read("b.txt").trim(), "stashed");
}

#[test]
fn a_parked_branch_comes_back_beneath_its_wip_commit() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    lab.sh("wt save login; wt save");
    delete(&lab);

    lab.root.wt("restore ./repo").success();

    assert_eq!(lab.rev("login"), lab.rev("main"));
    lab.assert_restores(&tree, &before);
}
