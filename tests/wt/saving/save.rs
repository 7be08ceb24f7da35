//! Saving by hand: snapshots and the `wip:` commit.

use crate::lab::*;

#[test]
fn a_snapshot_changes_nothing_and_git_sees_nothing_of_it() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    let git_has = || {
        lab.sh("git for-each-ref; git cat-file --batch-all-objects --batch-check; cat .git/config; find .git/logs -type f | sort")
    };
    let in_git = git_has();

    tree.wt("save --mode snapshot").success().stdout("");

    tree.assert_is(&before);
    assert_eq!(git_has(), in_git);
    let id = lab.last_snapshot("login");
    tree.sh("git reset -q --hard; git clean -fdq");
    lab.collect_garbage();
    tree.wt(&format!("restore {id}")).success();
    tree.assert_is(&before);
}

#[test]
fn a_snapshot_runs_no_filter() {
    let lab = Lab::new();
    lab.home
        .write_script("rot", "touch ~/ran; exec tr a-z n-za-m");
    lab.sh("for way in clean smudge; do git config filter.rot.$way ~/rot; done
        echo '*.key filter=rot' > .gitattributes; echo one > a.key; echo two > b.key; git add .; git commit -qm key
        echo changed > a.key; echo new > c.key; rm ~/ran");

    lab.wt("save").success();

    assert!(!lab.home.has("ran"));
    let id = lab.last_snapshot("main");
    assert_eq!(lab.saved_file(&id, "{a,b,c}.key"), "changed\ntwo\nnew");
}

#[test]
fn a_save_mends_a_stored_copy_that_has_changed() {
    let lab = Lab::new();
    lab.sh("echo precious > notes.md; wt save");
    let key = &lab.sh("sha256sum notes.md")[..64];
    std::fs::write(&lab.in_vaults(&format!("store/{key}"))[0], "PRECIOUS\n").unwrap();

    lab.sh("wt save; rm notes.md");

    assert_eq!(
        lab.saved_file(&lab.last_snapshot("main"), "notes.md"),
        "precious"
    );
}

fn the_commit_under_a_snapshot_outlives(before: &str, loss: &str) {
    let lab = Lab::new();
    lab.sh(&format!(
        "echo committed > b.txt; git commit -qam mine; {before}; echo work > a.txt; wt save"
    ));
    let id = lab.last_snapshot("main");

    lab.sh(&format!("git reset -q --hard HEAD~; {loss}"));
    lab.collect_garbage();

    assert_eq!(lab.saved_file(&id, "{a,b}.txt"), "work\ncommitted");
}
cases!(the_commit_under_a_snapshot_outlives {
    a_deleted_remote_branch: ("git push -q origin HEAD:side", "git push -q origin :side"),
    a_rewrite_of_the_default_branch: ("git push -q", "git push -qf; echo later > c.txt; wt save"),
});

#[test]
fn history_that_exceeds_the_budget_is_named_and_the_files_are_saved() {
    let lab = Lab::new();
    lab.sh("git config wt.autosaveBudget 1m; head -c 34000000 /dev/urandom > big; git add big; git commit -qm big; echo work > a.txt");

    lab.wt("save").success().stderr(contains("only .git has"));

    assert!(lab.has_stored("work\n") && lab.in_vaults("commits/*.pack").is_empty());
}

fn an_unchanged_state_gets_no_second_snapshot(mode: &str) {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");

    tree.sh(&format!(
        "git config wt.mode {mode}; wt save; touch a.txt; wt save"
    ));

    assert_eq!(lab.snapshots("login").len(), 1);
    lab.assert_restores(&tree, &before);
}
cases!(an_unchanged_state_gets_no_second_snapshot {
    commit: ("commit"),
    snapshot: ("snapshot"),
    off: ("off")
});

fn any_change_gets_a_snapshot(change: &str) {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    tree.sh(&format!(
        "git config wt.mode snapshot; echo KEY=1 > .env; wt save; {change}; wt save"
    ));
    let before = tree.state();

    lab.sh("rm -rf .worktrees/login");

    lab.assert_restores(&tree, &before);
}
cases!(any_change_gets_a_snapshot {
    staging: ("git add b.txt"),
    a_flag: ("git update-index --skip-worktree src/lib.txt"),
    intent_to_add: ("git add -N docs"),
    an_ignored_file: ("echo KEY=2 > .env"),
    a_run_bit: ("chmod +x .env"),
    the_branch: ("git checkout -qb other"),
    a_deliberate_deletion: ("rm b.txt"),
});

#[test]
fn the_commit_names_its_snapshot_and_holds_nothing_private() {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    tree.sh(
        "git config wt.maxFileSize 1k; seq 1000 > large; echo KEY=1 > .env; git init -q dep
        git update-index --skip-worktree src/lib.txt; echo password > src/lib.txt",
    );
    let before = tree.state();

    tree.wt("save").success();

    assert_eq!(
        tree.git("log -1 --format=%(trailers:key=Wt-Snapshot,valueonly)"),
        lab.last_snapshot("login")
    );
    assert_eq!(
        tree.git("diff --name-status main login"),
        "M\ta.txt\nM\tb.txt\nD\tc.txt\nA\tdocs/notes.md"
    );
    assert_eq!(tree.status(), "?? dep/\n?? large");
    assert_eq!(tree.files(), before.files);
    tree.sh(
        "for f in large .env; do if git cat-file -e $(git hash-object $f); then exit 1; fi; done",
    );
    lab.assert_restores(&tree, &before);
}

#[test]
fn the_commit_needs_no_identity_and_runs_no_hook_and_no_signing() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    for hook in [
        "pre-commit",
        "commit-msg",
        "post-commit",
        "reference-transaction",
        "post-index-change",
        "sign",
    ] {
        lab.write_script(
            &format!(".git/hooks/{hook}"),
            &format!("echo {hook} >> ~/ran; exit 1"),
        );
    }
    lab.sh(
        "git config --global --remove-section user; git config user.useConfigOnly true; : > ~/ran
        git config commit.gpgSign true; git config gpg.program $PWD/.git/hooks/sign",
    );

    tree.wt("save").success();

    assert!(lab.has_wip("login"));
    assert_eq!(lab.home.read("ran"), "");
    lab.assert_restores(&tree, &before);
}

#[test]
fn a_later_save_replaces_the_commit_and_looks_through_it() {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    let (twin, _) = lab.tree_with_work("twin");
    let more = "echo staged since > new.txt; git add new.txt; echo later >> b.txt";
    twin.sh(more);

    tree.sh(&format!("wt save; {more}; wt save"));

    assert_eq!(
        (lab.rev("login~"), tree.status()),
        (lab.rev("main"), String::new())
    );
    let log = lab.sh("cat ~/.local/share/wt/*/logs/*.log | tail -1");
    assert!(
        log.contains(&format!(r#""commit":"{}""#, lab.rev("main"))),
        "{log}"
    );
    tree.wt("restore").success();
    assert_eq!(tree.git("ls-files --stage"), twin.git("ls-files --stage"));
    assert_eq!(tree.files(), twin.files());
}

fn the_snapshot_alone_is_taken(situation: &str) {
    for mode in ["commit", "stash"] {
        let lab = Lab::new();
        let tree = lab.new_tree("login");
        tree.sh(&format!("{situation}\necho work > new.txt"));
        let before = tree.state();

        tree.wt(&format!("save --mode {mode}"))
            .success()
            .stderr(contains("snapshot"));

        tree.assert_is(&before);
        assert!(lab.holds("work\n"));
    }
}
cases!(the_snapshot_alone_is_taken {
    on_the_default_branch: ("git -C ../.. checkout -q --detach; git checkout -q main"),
    where_a_folder_replaces_a_flagged_file: ("git update-index --skip-worktree a.txt; rm a.txt; mkdir a.txt; touch a.txt/new"),
    on_a_detached_head: ("git checkout -q --detach"),
    during_a_merge: (&format!("{RIVALS} git merge -s ours --no-commit side")),
    during_a_rebase: (&format!("{RIVALS} git rebase side || true")),
});

#[test]
fn somebody_elses_index_lock_is_respected() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    lab.write(".git/worktrees/login/index.lock", "theirs");

    tree.wt("save");

    tree.assert_is(&before);
    assert!(lab.holds(NOTES));
    assert_eq!(lab.read(".git/worktrees/login/index.lock"), "theirs");
}

#[test]
fn a_branch_that_another_tree_has_checked_out_is_not_moved() {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    lab.git("worktree add -qf ../twin login");

    tree.wt("save").success();

    assert_eq!(lab.root.at("twin").status(), "");
}

#[test]
fn the_main_checkout_is_saved_only_when_asked_and_only_as_a_snapshot() {
    let lab = Lab::new();
    lab.sh("git checkout -qb feature; echo mine > a.txt");
    lab.tree_with_work("login");
    lab.tree_with_work("api");

    lab.wt("save --all").success();
    assert!(lab.has_wip("login") && lab.has_wip("api") && !lab.git_holds("mine\n"));

    lab.wt("save --mode commit").success();
    assert!(lab.holds("mine\n"));
    assert_eq!(lab.status(), " M a.txt");
}

#[test]
fn earlier_snapshots_survive_gc_and_stay_out_of_git_log() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");

    tree.sh("for n in 1 2 3; do echo version $n > a.txt; wt save --mode snapshot; done; git gc -q --prune=now");

    let (snapshots, log) = (lab.snapshots("login"), lab.git("rev-list --all"));
    assert_eq!(snapshots.len(), 3);
    let oldest = snapshots[2]["id"].as_str().unwrap();
    assert_eq!(lab.saved_file(oldest, "a.txt"), "version 1");
    assert!(!log.contains(oldest));
}

#[test]
fn a_save_from_inside_another_trees_git_hook_goes_to_the_right_tree() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    lab.write_script(".git/hooks/pre-commit", "cd .worktrees/login && wt save");

    lab.sh("echo mine > b.txt; git --git-dir=$PWD/.git --work-tree=$PWD commit -qam mine");

    assert_eq!(
        lab.git("show --name-only --format=%s main"),
        "mine\n\nb.txt"
    );
    assert!(lab.has_wip("login"));
    lab.assert_restores(&tree, &before);
}

#[test]
fn what_wt_keeps_is_private_and_clear_of_worktrunks_places() {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");

    tree.sh("umask 0; echo KEY=1 > .env; wt guard -- wt save");

    for folder in [".git/wt-state", "~/.local/state/wt", "~/.local/share/wt/*"] {
        assert!(
            lab.sh(&format!("ls -ld {folder}"))
                .starts_with("drwx------"),
            "{folder}"
        );
    }
    assert!(!lab.has(".git/wt") && lab.git("for-each-ref refs/wt-backup").is_empty());
}

#[test]
fn decrypted_files_lie_only_in_a_private_temporary_folder() {
    let lab = Lab::new();
    lab.root.sh("mkdir tmp");
    lab.set_env("TMPDIR", &lab.root.at("tmp").to_string());
    lab.home.write_script(
        "decrypt",
        "ls -ld $TMPDIR/* $TMPDIR/.??* 2> /dev/null | cut -c-10 >> ~/modes; exec tr a-z n-za-m",
    );
    lab.sh("git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge ~/decrypt
        echo '*.key filter=rot' > .gitattributes; echo secret > a.key; git add .; git commit -qm key; git push -q");
    let (tree, _) = lab.tree_with_work("login");
    lab.home.sh(": > modes");

    tree.wt("check").code(1);

    assert_eq!(lab.home.sh("sort -u modes"), "drwx------");
}
