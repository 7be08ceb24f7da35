//! `wt forget` and `wt prune --expire`: the only ways to drop saved work.

use crate::lab::*;

/// Leaves NAME's work in a new file and an ignored one, beside an ignored file that all share.
fn save_work(lab: &Lab, name: &str) -> Folder {
    let tree = lab.new_tree(name);
    tree.sh(&format!(
        "echo {name} work > new.txt; echo {name}-key > .env; echo shared > dev.db; wt save"
    ));
    tree
}

fn only_what_was_named_is_gone_for_good(mode: &str, command: &str) {
    let lab = Lab::new();
    lab.git(&format!("config wt.mode {mode}"));
    save_work(&lab, "leak");
    let kept = save_work(&lab, "kept");
    lab.wt("rm leak").success();

    lab.wt(command).success();
    lab.wait_until_idle();

    assert!(!lab.holds("leak work\n") && !lab.has_on_disk("leak-key"));
    lab.wt("restore leak").failure();
    lab.sh("rm -rf .worktrees/kept; wt restore kept");
    assert_eq!(
        kept.sh("cat new.txt .env dev.db"),
        "kept work\nkept-key\nshared"
    );
}
cases!(only_what_was_named_is_gone_for_good {
    forget_a_snapshot: ("snapshot", "forget leak --yes"),
    forget_a_stash: ("stash", "forget leak --yes"),
    forget_a_commit: ("commit", "forget leak --yes"),
    expire: ("snapshot", "prune --expire 0s"),
});

#[test]
fn nothing_else_drops_it() {
    let lab = Lab::new();
    let tree = save_work(&lab, "login");
    lab.wt("rm login").success();

    lab.wt("forget login").failure().stderr(contains("--yes"));
    lab.sh("wt prune --older-than 0s; wt prune --expire 1h; wt prune --expire 0s --dry-run");
    lab.wait_until_idle();
    lab.collect_garbage();

    lab.wt("restore login").success();
    assert_eq!(tree.sh("cat new.txt .env"), "login work\nlogin-key");
}

fn it_lists_what_would_go_and_asks(answer: &str, forgotten: bool) {
    let lab = Lab::new();
    save_work(&lab, "login");
    lab.wt("rm login").success();
    let terminal = lab.terminal(Shell::Bash);

    terminal.press("wt forget login; echo finished $?\n");
    terminal.wait_for("y/");
    terminal.press(answer);
    wait_until("it has finished", || {
        terminal.screen().contains(if forgotten {
            "finished 0"
        } else {
            "finished 1"
        })
    });

    assert_eq!(lab.wt("restore login").succeeded(), !forgotten);
}
cases!(it_lists_what_would_go_and_asks {
    yes: ("y\n", true),
    no: ("n\n", false),
    enter: ("\n", false)
});

fn one_snapshot_can_be_forgotten(position: usize) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("for n in 2 1 0; do echo version $n > a.txt; echo KEY=$n > .env; wt save --mode snapshot; done");
    let before = tree.state();
    let mut snapshots = lab.snapshots("login");

    lab.wt(&format!(
        "forget {} --yes",
        snapshots.remove(position)["id"]
    ))
    .success();
    lab.wait_until_idle();

    assert_eq!(lab.snapshots("login"), snapshots);
    for n in 0..3 {
        assert_eq!(lab.holds(&format!("version {n}\n")), n != position);
        assert_eq!(lab.has_on_disk(&format!("KEY={n}")), n != position);
    }
    tree.assert_is(&before);
}
cases!(one_snapshot_can_be_forgotten {
    newest: (0),
    middle: (1),
    oldest: (2)
});

#[test]
fn the_users_own_commits_and_files_are_not_wts_to_forget() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("echo mine > a.txt; git commit -qam mine; echo draft > new.txt; wt save");

    lab.wt("forget login --yes").success();
    assert_eq!(tree.read("new.txt"), "draft\n");

    lab.sh("wt rm login; wt forget login --yes");
    assert_eq!(lab.show("login:a.txt"), "mine");
}

#[test]
fn a_forgotten_snapshot_takes_its_undone_commit_from_a_removals_pins() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    let blob = tree.sh("echo secret > token; git hash-object token");
    tree.sh("wt save; wt restore; rm token; echo harmless > notes");
    let leak = lab.last_snapshot("login");
    lab.sh("wt rm login; wt restore login");

    lab.wt(&format!("forget {leak} --yes")).success();

    lab.run("git", &format!("cat-file -e {blob}")).failure();
    lab.run("git", "fsck").success();
}

fn is_anywhere(lab: &Lab, text: &str) -> bool {
    lab.wait_until_idle();
    let in_git = lab.sh("git cat-file --batch-all-objects --batch | tr -d '\\0'");
    lab.has_on_disk(text) || in_git.contains(text)
}

fn a_file_goes_from_every_snapshot_and_the_rest_stays(mode: &str, leak: &str, which: &str) {
    let lab = Lab::new();
    lab.sh("echo dist/ >> .git/info/exclude");
    let tree = lab.new_tree("login");
    for (checkout, n) in [(&tree, 1), (&tree, 2), (&*lab, 3)] {
        checkout.sh(&format!(
            "mkdir -p dist; echo built > dist/app.js; echo {n} > b.txt; secret='hunter2 {n}'; {leak}
            wt save --mode {mode}; wt restore"
        ));
    }
    for checkout in [&tree, &*lab] {
        checkout.sh("git reset -q --hard; git clean -fdxq");
    }
    let ids = || {
        lab.snapshots("")
            .into_iter()
            .map(|row| row["id"].clone())
            .collect::<Vec<_>>()
    };
    let before = ids();

    lab.wt(&format!("forget {which}"))
        .code(1)
        .stderr(contains("--yes"));
    assert!(is_anywhere(&lab, "hunter2"));
    lab.wt(&format!("forget --yes {which}"))
        .success()
        .stderr(contains("still have").not());

    assert!(!is_anywhere(&lab, "hunter2"));
    assert_eq!(ids(), before);
    let first = lab.snapshots("login").pop().unwrap();
    let first = first["id"].as_str().unwrap();
    assert_eq!(lab.saved_file(first, "b.txt"), "1");
    assert_eq!(lab.saved_file(first, "dist/app.js"), "built");
    lab.git("fsck");
}
cases!(a_file_goes_from_every_snapshot_and_the_rest_stays {
    untracked: ("snapshot", "echo $secret > creds", "-- creds"),
    in_a_folder: (
        "snapshot",
        "mkdir -p keys; echo $secret > keys/one",
        "-- keys"
    ),
    ignored: ("snapshot", "echo $secret > .env", "-- .env"),
    in_output: ("snapshot", "echo $secret > dist/keys.js", "-S hunter2"),
    staged: (
        "snapshot",
        "echo $secret > a.txt; git add a.txt; echo x > a.txt",
        "-S hunter2"
    ),
    in_a_wip_commit: ("commit", "echo $secret > creds", "-- creds"),
    in_a_stash_entry: ("stash", "echo $secret > creds", "-S hunter2"),
});

#[test]
fn a_text_takes_only_the_versions_and_the_words_that_have_it() {
    let lab = Lab::new();
    lab.sh("echo harmless > notes; wt save");
    let harmless = lab.last_snapshot("main");
    lab.sh("echo key=hunter2 > notes; wt save -m 'try hunter2 first'; rm notes");

    lab.wt("forget --yes -S hunter2")
        .success()
        .stdout(contains("notes"));

    assert!(!is_anywhere(&lab, "hunter2"));
    assert_eq!(lab.saved_file(&harmless, "notes"), "harmless");
    lab.wt("log").stdout(contains("try … first"));
}

#[test]
fn with_a_tree_it_spares_the_others() {
    let lab = Lab::new();
    save_work(&lab, "leak");
    save_work(&lab, "kept");

    lab.wt("forget leak --yes -- .env").success();

    assert!(!lab.has_on_disk("leak-key") && lab.has_on_disk("kept-key"));
}

fn a_removed_tree_comes_back_without_the_file(settings: &str) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(&format!("{settings}; {WORK}"));
    let without_it = tree.state();
    tree.sh("echo hunter2 > creds; git add creds; echo hunter2 > dev.db; echo rows > dev.db-wal");
    lab.wt("rm login").success();
    lab.wait_until_idle();

    lab.wt("forget --yes -S hunter2").success();

    assert!(!is_anywhere(&lab, "hunter2"));
    lab.collect_garbage();
    lab.assert_restores(&tree, &without_it);
    lab.git("fsck");
}
cases!(a_removed_tree_comes_back_without_the_file {
    from_the_vault: ("git config wt.mode snapshot"),
    from_the_trash: ("git config wt.mode snapshot; git config wt.autosaveBudget 0"),
    stashed: ("git config wt.mode stash"),
    once_parked: ("echo hunter2 > creds; wt save; wt restore; rm creds; git config wt.mode snapshot"),
});

fn it_names_the_commits_that_still_have_it(which: &str) {
    let lab = Lab::new();
    lab.sh("echo hunter2 > creds; wt save; git add creds; git commit -qm oops");
    let oops = lab.rev("HEAD");
    lab.sh("git rm -q creds; git commit -qm mended");

    lab.at("src")
        .wt(&format!("forget --yes {which}"))
        .success()
        .stderr(contains(&oops[..7]).and(contains(&lab.rev("HEAD")[..7]).not()));

    assert_eq!(lab.show("HEAD~:creds"), "hunter2");
}
cases!(it_names_the_commits_that_still_have_it {
    by_path: ("-- ../creds"),
    by_text: ("-S hunter2"),
});

#[test]
fn the_hint_for_a_removed_trees_wip_commit_works() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("git commit -q --allow-empty -m one; git commit -q --allow-empty --amend -m two");
    tree.sh("echo hunter2 > creds; echo work > a.txt");
    lab.wt("rm login").success();

    lab.wt("forget --yes -- creds")
        .success()
        .stderr(contains("wt restore login"));
    lab.sh("wt restore login; rm -f .worktrees/login/creds; wt forget --yes -- creds");

    assert!(!is_anywhere(&lab, "hunter2"));
    assert_eq!(tree.status(), " M a.txt");
    assert!(!in_the_vaults_commits(&lab).contains("hunter2"));
}

fn in_the_vaults_commits(lab: &Lab) -> String {
    lab.root
        .sh("git clone -q --bare origin.git packs.git; cd packs.git
        find ~/.local/share/wt -name '*.pack' -exec sh -c 'git unpack-objects -q < $0' {} ';'
        git cat-file --batch-all-objects --batch | tr -d '\\0'")
}

#[test]
fn commits_that_only_a_forgotten_tree_had_go_too() {
    let lab = Lab::new();
    let tree = lab.new_tree("leak");
    tree.sh(
        "git checkout -q --detach; echo shared > b.txt; git commit -qam shared; git branch kept",
    );
    tree.sh("echo hunter2 > a.txt; git commit -qam oops; echo work > c.txt; wt save");
    lab.sh("wt switch kept; cd .worktrees/kept; echo work > c.txt; wt save --mode snapshot");

    lab.sh("wt rm leak; wt forget leak --yes");

    let left = in_the_vaults_commits(&lab);
    assert!(left.contains("shared") && !left.contains("hunter2"));
}

fn bad_usage_drops_nothing(arguments: &str) {
    let lab = Lab::new();
    lab.sh("echo work > a.txt; wt save");

    lab.wt(&format!("forget --yes {arguments}")).code(2);

    assert!(lab.holds("work\n"));
}
cases!(bad_usage_drops_nothing {
    nothing: (""),
    an_empty_text: ("-S ''"),
    an_empty_path: ("-- ''"),
    both: ("-S work -- a.txt"),
    with_output: ("main --output -- a.txt"),
});

#[test]
fn a_file_that_was_deleted_before_a_forgotten_snapshot_stays_deleted() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("rm c.txt; echo work > a.txt; echo scratch > notes; wt save --mode snapshot");
    let first = lab.last_snapshot("login");
    tree.sh("rm notes; echo {} | wt __hook turn-end");
    let before = tree.state();

    lab.sh(&format!("wt forget {first} --yes; rm -rf {tree}"));

    lab.assert_restores(&tree, &before);
}
