//! Saved work goes only for a stated reason, and `wt forget` says truly what is left.

use std::time::{Duration, Instant};

use crate::lab::*;

#[test]
fn run_keeps_what_its_command_wrote_and_then_discarded() {
    let lab = Lab::new();

    lab.wt("run --name task -- sh -c 'echo work > f; echo KEY > .env; git clean -xfdq'")
        .success();
    lab.wait_until_idle();

    lab.wt("restore task --to ../copy").success();
    assert_eq!(lab.root.sh("cat copy/f copy/.env"), "work\nKEY");
}

#[test]
fn expiry_counts_from_when_the_tree_went_and_not_from_its_last_save() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(&format!("{WORK} echo KEY > .env"));
    let before = tree.state();
    tree.wt("save").success();
    let saved = Instant::now();
    wait_until("the save is older than the limit", || {
        saved.elapsed() > Duration::from_secs(6)
    });

    lab.sh("git worktree remove --force .worktrees/login; wt prune --expire 5s");

    lab.assert_restores(&tree, &before);
}

#[test]
fn prune_keeps_a_clean_tree_whose_snapshots_held_work() {
    let lab = Lab::new();
    let (used, unused) = (lab.new_tree("used"), lab.new_tree("unused"));
    used.guarded("echo work > a.txt; git checkout .").success();

    lab.wt("prune --older-than 0s")
        .success()
        .stdout(contains("snapshots"));

    assert!(used.exists() && !unused.exists());
}

#[test]
fn another_trees_damaged_record_does_not_leave_a_forget_half_done() {
    let lab = Lab::new();
    lab.new_tree("leak")
        .sh("echo work > new.txt; echo leak-key > .env; cd ../..; wt rm leak");
    lab.new_tree("other").sh("echo other-key > .env; wt save");
    lab.wait_until_idle();
    let record = format!(
        ".git/wt-state/trees/{}.json",
        lab.read(".git/worktrees/other/wt-id").trim()
    );
    let sound = lab.read(&record);
    lab.write(&record, "{ damaged");

    let forgotten = lab.wt("forget leak --yes").succeeded();
    lab.write(&record, sound);

    assert_eq!(lab.has_on_disk("leak-key"), !forgotten);
    assert_eq!(lab.wt("restore leak").succeeded(), !forgotten);
    lab.wt("restore other --to ../copy").success();
    assert_eq!(lab.root.read("copy/.env"), "other-key\n");
}

#[test]
fn forgetting_a_stashed_tree_puts_its_work_back_first() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    tree.wt("save --mode stash").success();

    lab.wt("forget login --yes").success();

    tree.assert_is(&before);
    assert_eq!(lab.git("stash list"), "");
}

#[test]
fn forget_refuses_when_the_stash_has_the_only_copy_and_cannot_go_back() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("echo stashed > a.txt; wt save --mode stash; echo newer > a.txt");

    lab.wt("forget login --yes")
        .code(1)
        .stderr(contains("only copy"));

    assert_eq!(lab.show("stash:a.txt"), "stashed");
    assert_eq!(tree.read("a.txt"), "newer\n");
}

#[test]
fn forget_names_a_file_that_another_tree_has_saved_too() {
    let lab = Lab::new();
    for name in ["leak", "other"] {
        lab.new_tree(name).sh(&format!(
            "echo shared-key > .env; echo {name} > own.db; wt save"
        ));
    }
    lab.wt("rm leak").success();

    lab.wt("forget leak --yes")
        .success()
        .stderr(contains(".env").and(contains("own.db").not()));

    assert!(lab.has_on_disk("shared-key"));
}

#[test]
fn forget_says_how_to_delete_what_git_has_packed() {
    let lab = Lab::new();
    let blob = lab
        .new_tree("leak")
        .sh("echo secret > token; git hash-object token");
    lab.wt("rm leak").success();
    lab.git("gc -q");

    lab.wt("forget leak --yes")
        .success()
        .stderr(contains("git gc --prune=now"));

    lab.git(&format!("cat-file -e {blob}"));
    lab.git("gc --prune=now");
    lab.run("git", &format!("cat-file -e {blob}")).failure();
}

fn only_a_real_multiplexer_is_no_reason_to_keep_a_tree(program: &str, is_removed: bool) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    lab.root
        .sh(&format!("cp \"$(command -v bash)\" bin/{program}"));
    let mut command = tree.command(&format!("{}/bin/{program}", lab.root));
    let mut process = command
        .args(["-c", "read line"])
        .stdin(std::process::Stdio::piped())
        .spawn()
        .unwrap();

    let removal = lab.wt("rm login");
    process.wait().unwrap();

    assert_eq!(tree.exists(), !is_removed, "{}", removal.err());
    assert_eq!(removal.err().contains(program), !is_removed);
}
cases!(only_a_real_multiplexer_is_no_reason_to_keep_a_tree {
    screenshots: ("screenshots", false),
    screen: ("screen", true)
});

fn forget_names_what_a_user_would_not_expect(script: &str, expected: &str) {
    let lab = Lab::new();
    lab.new_tree("leak");

    let said = lab.sh(&format!("T=.worktrees/leak; ({script}) 2>&1"));

    assert!(
        said.contains(expected) && !said.contains("commit stays"),
        "{said}"
    );
}
cases!(forget_names_what_a_user_would_not_expect {
    nothing: ("echo x > $T/s; wt rm leak; wt forget leak -y", "Forgot"),
    gits_own_list: (
        "echo x > $T/s; wt save leak; rm -rf $T; wt forget leak -y",
        "git worktree prune &&"
    ),
    detached_commits: (
        "git -C $T checkout -q --detach; git -C $T commit -q --allow-empty -m mine; wt rm leak; wt forget leak -y",
        "1 commit of yours"
    ),
});

#[test]
fn forget_names_the_files_that_a_restore_set_aside() {
    let lab = Lab::new();
    let tree = lab.new_tree("leak");
    tree.sh("git config wt.mode snapshot; echo work > new.txt; wt save");
    let first = lab.last_snapshot("leak");
    tree.sh("echo leak-key > .env; cd ../..; wt rm leak");
    let second = lab.last_snapshot("leak");
    lab.wt(&format!("restore {first}")).success();

    lab.wt(&format!("forget {second} --yes"))
        .success()
        .stderr(contains("earlier-files-"));
}

#[test]
fn forget_follows_a_renamed_branch() {
    let lab = Lab::new();
    let tree = lab.new_tree("leak");
    tree.sh("echo leak-work > new.txt; wt save --mode commit; wt restore; rm new.txt; git branch -m other");

    lab.wt("forget leak --yes").success();

    assert!(!lab.git("reflog --format=%s other").contains("wip:"));
}

#[test]
fn a_forget_that_git_refuses_leaves_the_work() {
    let lock = ".git/refs/heads/login.lock";
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    lab.wt("rm login").success();
    lab.wait_until_idle();
    lab.write(lock, "");

    lab.wt("forget login --yes").code(2);

    lab.sh(&format!(
        "rm {lock}; wt list; test -d .git/wt-state/trash/*/files; wt restore login"
    ));
    assert_eq!(tree.read("docs/notes.md"), NOTES);
}
