//! Saved work outlives the repository and the machine.

use crate::lab::*;

pub const DAY: &str = "echo mine > src/lib.txt; git commit -qam 'zebra commit'; echo KEY=zebra > .env; echo zebra > zebra.txt";

/// A tree with a commit, staged and unstaged work and a secret, and a backup of that.
pub fn backed_up(arguments: &str) -> (Lab, Folder, State) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(&format!("{DAY} \n {WORK}"));
    let state = tree.state();
    lab.sh(&format!("wt backup on {arguments}"));
    (lab, tree, state)
}

pub fn sealed_refs(lab: &Lab) -> Vec<String> {
    let refs = lab
        .root
        .at("origin.git")
        .git("for-each-ref --format=%(refname) refs/wt-sealed");
    refs.lines().map(String::from).collect()
}

/// Restores the tree on that machine, and expects it to be as it was on the first.
#[track_caller]
pub fn assert_arrives(desktop: &Lab, name: &str, state: &State) {
    desktop
        .at(desktop.wt(&format!("switch {name}")).success().out())
        .assert_is(state);
}

fn kilobytes(repository: &Folder) -> u64 {
    let sizes =
        repository.sh("git rev-list --objects --no-object-names --all | git cat-file --batch-check='%(objectsize)'");
    sizes
        .lines()
        .map(|size| size.parse::<u64>().unwrap())
        .sum::<u64>()
        >> 10
}

fn another_machine_gets_the_tree(arguments: &str) {
    let (lab, _, state) = backed_up(arguments);
    lab.wt("backup status").success().stdout(contains("login"));
    let desktop = lab.second_machine();
    let refs = desktop.git("for-each-ref refs/heads refs/remotes");

    desktop.sh(&format!("LAB={}; wt backup pull {arguments}", lab.root));

    assert_eq!(desktop.git("for-each-ref refs/heads refs/remotes"), refs);
    desktop.collect_garbage();
    assert_arrives(&desktop, "login", &state);
    assert_eq!(desktop.status(), "");
    desktop.git("fsck --strict");
}
cases!(another_machine_gets_the_tree {
    through_the_remote: (""),
    through_a_url: ("file://$LAB/origin.git"),
    through_a_folder: ("\"$LAB/my drive\""),
    through_a_branch: ("origin --branch keep"),
});

#[test]
fn the_host_learns_nothing_and_the_repository_gains_nothing() {
    let (lab, ..) = backed_up("");
    let origin = lab.root.at("origin.git");

    let seen = origin
        .sh("git for-each-ref; git cat-file --batch-all-objects --batch | tr -cd '[:print:]'");

    let public = lab.sh("age-keygen -y ~/.config/wt/backup-key");
    for word in [
        "zebra",
        "login",
        "notes.md",
        "AGE-SECRET-KEY",
        &public,
        &lab.root.to_string(),
    ] {
        assert!(!seen.contains(word), "the host can read {word}");
    }
    assert_eq!(origin.git("for-each-ref").lines().count(), 2);
    lab.run(
        "git",
        &format!("cat-file -e {}", origin.rev(&sealed_refs(&lab)[0])),
    )
    .failure();
    assert_eq!(
        lab.sh("ls -l ~/.config/wt/backup-key | cut -c1-10; ls .git/wt-state/backup | grep -c tmp || true"),
        "-rw-------\n0"
    );
}

#[test]
fn the_manuals_recipe_needs_only_age_and_git() {
    let (lab, tree, _) = backed_up("");
    tree.sh("head -c 9000000 /dev/urandom > picture; echo KEY=later > .env; wt backup push; echo more >> b.txt; wt backup push");
    let desktop = lab.second_machine();
    desktop.root.sh("rm bin/wt");
    let recipes = |manual: &'static str| {
        manual
            .split("```bash\n")
            .skip(1)
            .map(|block| block.split("```").next().unwrap())
    };
    let fetch: String = recipes(include_str!("../../../docs/backup.md")).collect();
    let put_back: String = recipes(include_str!("../../../docs/format.md")).collect();

    desktop.sh(&format!(
        r#"{{ {fetch} }} > ~/listed
        id=$(tail -1 ~/listed | cut -d'"' -f4)
        {put_back}"#
    ));

    assert_eq!(desktop.root.at("recovered").files(), tree.files());
}

#[test]
fn the_main_checkouts_work_goes_into_the_other_one() {
    for (start, name) in [("", "main"), ("git switch -qc feature;", "feature")] {
        let lab = Lab::new();
        lab.sh(&format!("{start} {DAY} \n {WORK} wt backup on"));
        let desktop = lab.second_machine();
        let pulled = desktop.wt("backup pull").success();

        desktop.write("b.txt", "newer\n");
        desktop
            .try_sh(&pulled.hinted("To put it into"))
            .code(1)
            .stderr(contains("b.txt"));
        assert_eq!(desktop.git("branch --format=%(refname:short)"), "main");
        desktop.sh("git checkout -q b.txt");
        desktop.wt(&format!("restore {name}")).success();

        desktop.assert_is(&lab.state());
    }
}

const BRANCH_AND_STASH: &str =
    "git switch -qc side; echo side > a.txt; git commit -qam 'on the side'; git switch -q main
    git branch merged; echo stashed > b.txt; echo new > new.txt; git stash -qu";

#[test]
fn branches_and_stash_entries_come_back_as_if_they_had_been_deleted() {
    let lab = Lab::new();
    lab.sh(&format!("{BRANCH_AND_STASH}; wt backup on"));
    let desktop = lab.second_machine();

    let pulled = desktop
        .wt("backup pull")
        .success()
        .stderr(contains("merged").not());

    assert_eq!(desktop.git("for-each-ref refs/heads/side refs/stash"), "");
    desktop
        .wt("backup pull")
        .success()
        .stderr(contains("nothing new"));
    desktop.collect_garbage();
    desktop.sh(&pulled.hinted("To make it here"));
    assert_eq!(desktop.rev("side"), lab.rev("side"));
    desktop.sh(&pulled.hinted("To put it into this checkout"));
    assert_eq!(desktop.sh("cat b.txt new.txt"), "stashed\nnew");
}

#[test]
fn status_misses_a_branch_or_a_stash_entry_that_was_not_sent() {
    let (lab, ..) = backed_up("");
    lab.sh(BRANCH_AND_STASH);

    lab.wt("backup status")
        .code(1)
        .stderr(contains("side").and(contains("the stash")));

    lab.sh("wt backup push; wt backup status");
}

#[test]
fn a_stash_entry_with_a_large_file_is_named_and_left_out() {
    let lab = Lab::new();
    lab.sh("git config wt.backupMaxSize 1m; head -c 2000000 /dev/urandom > film; git stash -qu");

    lab.wt("backup on")
        .success()
        .stderr(contains("stash@{0} (over wt.backupMaxSize)"));

    assert!(kilobytes(&lab.root.at("origin.git")) < 100);
}

#[test]
fn it_goes_where_a_push_would_go_and_is_read_from_there_with_no_push_options() {
    let lab = Lab::new();
    lab.sh(
        "git init -q --bare ../writable.git; git config push.pushOption ci.skip
        git config url.$LAB/writable.pushInsteadOf $LAB/origin; echo work > a.txt",
    );

    lab.sh("wt backup on; wt backup status");

    assert!(sealed_refs(&lab).is_empty());
    assert_ne!(lab.root.at("writable.git").git("for-each-ref"), "");
}

#[test]
fn the_work_of_an_earlier_repository_at_the_same_path_is_not_sent() {
    let lab = Lab::new();
    lab.tree_with_work("login");
    lab.sh("echo earlier > a.txt; wt save --mode snapshot; wt save login");
    lab.wait_until_idle();
    lab.root.sh("rm -rf repo; git clone -q origin.git repo");

    lab.sh("wt log; wt backup on");

    lab.second_machine()
        .wt("backup pull")
        .success()
        .stderr(contains("nothing new"));
}

#[test]
fn a_project_without_a_remote_comes_back_from_a_folder() {
    let lab = Lab::new();
    lab.sh("git remote remove origin; wt backup on ../drive");
    let state = lab.state();
    lab.wait_until_idle();

    lab.root
        .sh("rm -rf repo; git init -q repo; cd repo; wt backup pull ../drive; wt restore main");

    lab.assert_is(&state);
}

#[test]
fn a_merge_under_way_and_a_removed_tree_come_along() {
    let lab = Lab::new();
    let (merging, (_, removed)) = (lab.new_tree("merging"), lab.tree_with_work("removed"));
    merging.sh(&format!("{RIVALS} git merge side || true"));
    lab.sh("wt rm removed; wt backup on");
    let desktop = lab.second_machine();

    desktop.wt("backup pull").success();

    assert_arrives(&desktop, "merging", &merging.state());
    assert_arrives(&desktop, "removed", &removed);
}

#[test]
fn two_machines_with_a_tree_of_one_name_both_keep_theirs() {
    let (lab, tree, _) = backed_up("");
    let desktop = lab.second_machine();
    desktop.sh("wt backup pull; cd $(wt switch login); echo desktop > a.txt; git commit -qam desktop; echo 2 > b.txt; wt backup on");
    tree.sh("echo laptop > a.txt; git commit -qam laptop; wt backup push");
    let (ours, theirs) = (tree.state(), desktop.at(".worktrees/login").state());

    let pulled = lab.wt("backup pull").success();
    lab.wt("backup pull")
        .success()
        .stderr(contains("nothing new"));

    assert_eq!(sealed_refs(&lab).len(), 2);
    let rows = lab.snapshots("login");
    assert!(
        rows.iter().any(|row| row["machine"].is_string())
            && rows.iter().any(|row| row["machine"].is_null())
    );
    let beside = lab.at(lab.sh(&pulled.hinted("To go there")));
    assert_eq!(
        (beside.files(), beside.subjects("-1")),
        (theirs.files, vec!["desktop".into()])
    );
    tree.assert_is(&ours);
}

#[test]
fn work_goes_to_and_fro_with_its_commits() {
    let (lab, tree, _) = backed_up("");
    let desktop = lab.second_machine();
    desktop.sh("git config wt.mode snapshot; wt backup pull; wt restore login; wt rm login");
    tree.sh("git commit -qam further; echo again > a.txt; wt backup push");

    desktop.wt("backup pull").success();

    assert_arrives(&desktop, "login", &tree.state());
}

#[test]
fn a_copy_of_the_repository_has_a_ref_of_its_own_and_a_move_does_not() {
    let lab = Lab::new();
    lab.sh("echo one > a.txt; wt backup on");
    lab.wait_until_idle();

    lab.root
        .sh("cp -a repo copy; mv repo moved; (cd copy; wt backup push); cd moved; wt backup status; wt backup push");

    assert_eq!(sealed_refs(&lab).len(), 2);
}

#[test]
fn a_wipe_does_not_replace_the_only_good_copy() {
    let (lab, tree, state) = backed_up("");
    tree.sh("rm -rf ./* .env; wt save --mode snapshot; wt backup push");
    let desktop = lab.second_machine();

    desktop.wt("backup pull").success();

    let before = desktop.snapshots("login")[1]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    desktop.wt(&format!("restore {before}")).success();
    desktop.at(".worktrees/login").assert_is(&state);
}

#[test]
fn output_and_large_files_are_named_and_left_out() {
    let (lab, tree, state) = backed_up("");
    tree.sh(
        "git config wt.backupMaxSize 1m; head -c 2000000 /dev/urandom > big.bin; truncate -s 11M dev.db
        echo '*.log' >> ../../.git/info/exclude; echo line > server.log",
    );

    lab.wt("backup push")
        .success()
        .stderr(contains("server.log (output)").and(contains("dev.db (large data)")))
        .stderr(contains("big.bin (over wt.backupMaxSize)"));

    lab.wt("backup status")
        .success()
        .stderr(contains("big.bin"));
    assert!(kilobytes(&lab.root.at("origin.git")) < 100);
    let desktop = lab.second_machine();
    desktop.wt("backup pull").success();
    assert_arrives(&desktop, "login", &state);
}

#[test]
fn small_data_a_secret_among_output_and_a_file_too_large_for_git_are_sent() {
    let (lab, tree, _) = backed_up("");
    tree.sh(
        "git config wt.maxFileSize 100k; head -c 200000 /dev/urandom > film; echo rows > dev.db
        echo dist/ >> ../../.git/info/exclude; mkdir dist; echo built > dist/app; echo KEY=2 > dist/.env",
    );

    lab.wt("backup push")
        .success()
        .stderr(contains("dist (output)").and(contains("film").not()));

    let desktop = lab.second_machine();
    desktop.sh(&format!(
        "wt backup pull; cd \"$(wt switch login)\"; test ! -e dist/app
        for file in film dev.db dist/.env; do cmp $file {tree}/$file; done"
    ));
}

#[test]
fn a_push_sends_what_changed_and_old_pieces_do_not_pile_up() {
    let (lab, tree, _) = backed_up("");
    let origin = lab.root.at("origin.git");
    tree.sh("head -c 300000 /dev/urandom > picture; wt backup push");
    let before = kilobytes(&origin);

    tree.sh("for n in 1 2 3 4 5 6 7; do echo more >> a.txt; wt backup push; done");
    assert!(kilobytes(&origin) - before < 7 * 5);

    for _ in 0..8 {
        tree.sh("head -c 200000 /dev/urandom > draft; wt backup push");
        assert!(kilobytes(&origin) < 2 * 500);
    }
    let desktop = lab.second_machine();
    desktop.wt("backup pull").success();
    assert_arrives(&desktop, "login", &tree.state());
}

#[test]
fn the_keeper_sends_at_a_sessions_end_after_a_removal_and_by_the_clock() {
    let (lab, tree, _) = backed_up("");
    let tip = || lab.root.at("origin.git").rev(&sealed_refs(&lab)[0]);

    tree.sh("echo 1 > a.txt; wt save --mode snapshot");
    lab.wait_until_idle();
    lab.wt("backup status")
        .code(1)
        .stderr(contains("behind for login"));

    lab.work_and_close(&tree, "echo 2 > a.txt");
    lab.wt("backup status").success();

    lab.sh("echo 3 > .worktrees/login/a.txt; wt rm login");
    lab.wait_until_idle();
    lab.wt("backup status").success();

    let (before, _terminal) = (tip(), lab.terminal(Shell::Bash));
    lab.sh("git config wt.backupEvery 1s; echo 4 > a.txt");
    wait_until("it is sent", || tip() != before);
}

#[test]
fn one_global_folder_serves_every_repository() {
    let (lab, ..) = backed_up("../drive");
    lab.sh("wt backup off; git config --global wt.backup $LAB/drive");
    let other = lab.root.at("other");
    lab.root
        .sh("git init -q other; cd other; echo other > f; git add f; git commit -qm other");

    let terminal = lab.terminal(Shell::Bash).enter(&other);
    other.write("f", "edited\n");
    terminal.hang_up();
    lab.wait_until_idle();

    assert_eq!(lab.root.sh("ls drive | wc -l").trim(), "2");
    other.wt("backup status").success();
    other.wt("backup off").success();
    other.wt("backup status").code(1).stderr(contains("off"));
}

#[test]
fn forgotten_work_leaves_the_backup_and_the_folder() {
    let (lab, ..) = backed_up("../drive");
    lab.sh("head -c 300000 /dev/urandom > .worktrees/login/picture; wt backup push; wt rm login");
    lab.wait_until_idle();
    let first_pieces = lab
        .root
        .sh("cd drive/*; git rev-list --objects --no-object-names --all");

    lab.wt("forget login --yes")
        .success()
        .stderr(contains("old ciphertext"));
    lab.wt("backup push").success();

    let pieces = lab
        .root
        .sh("cd drive/*; git fsck; git cat-file --batch-all-objects --batch-check");
    assert!(first_pieces.lines().all(|piece| !pieces.contains(piece)));
    let desktop = lab.second_machine();
    desktop
        .wt(&format!("backup pull {}/drive", lab.root))
        .success()
        .stderr(contains("wt switch").not());
    assert!(kilobytes(&lab.root.at(lab.root.sh("echo drive/*"))) < 100);
}

#[test]
fn turning_it_off_deletes_only_this_clones_backup_and_only_on_request() {
    let (lab, ..) = backed_up("");
    let desktop = lab.second_machine();
    desktop.sh("wt backup on; wt backup off");
    assert_eq!(sealed_refs(&lab).len(), 2);

    desktop.wt("backup off --delete").success();

    assert_eq!(sealed_refs(&lab).len(), 1);
    lab.wt("backup status").success();
    desktop
        .wt("backup push")
        .code(1)
        .stderr(contains("wt backup on"));
}

#[test]
fn two_clones_on_one_branch_name_do_not_overwrite_each_other() {
    let (lab, _, state) = backed_up("--branch keep");
    let desktop = lab.second_machine();

    desktop.sh("echo desktop > a.txt; wt backup on --branch keep; wt backup pull");

    assert_arrives(&desktop, "login", &state);
    lab.wt("backup pull")
        .success()
        .stderr(contains("main checkout"));
    lab.wt("backup status").success();
    lab.wt("backup on --branch main")
        .code(2)
        .stderr(contains("other commits"));
}

#[test]
fn a_repository_with_sha_256_is_backed_up() {
    let lab = Lab::empty().with_repository("--object-format=sha256");
    let (_, state) = lab.tree_with_work("login");
    lab.sh("wt backup on ../drive; wt backup on origin");
    let desktop = lab.second_machine();

    desktop
        .wt(&format!("backup pull {}/drive", lab.root))
        .success();

    assert_arrives(&desktop, "login", &state);
}

#[test]
fn the_last_edit_in_the_main_checkout_is_sent_when_its_window_closes() {
    let lab = Lab::new();
    lab.sh("wt backup on");
    let terminal = lab.terminal(Shell::Bash);

    terminal.press("echo last > a.txt; exit\n");
    wait_until("the shell has gone", || !is_alive(terminal.pid()));
    lab.wait_until_idle();

    let desktop = lab.second_machine();
    desktop.sh("wt backup pull; wt restore main");
    assert_eq!(desktop.read("a.txt"), "last\n");
}

#[test]
fn an_lfs_file_of_an_unpushed_commit_comes_along() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("git lfs install --skip-repo; git lfs track '*.bin'; seq 5000 > c.bin; git add -A; git commit -qm lfs; wt backup on");
    let desktop = lab.second_machine();

    desktop.sh("git lfs install --skip-repo; wt backup pull");

    assert_arrives(&desktop, "login", &tree.state());
}

#[test]
fn a_submodules_commits_in_the_main_checkout_are_named() {
    let lab = Lab::new();
    lab.sh(&format!(
        "{SUBMODULE} git -C lib commit -q --allow-empty -m more; git commit -qam bump"
    ));
    lab.wt("backup on")
        .success()
        .stderr(contains("lib (a submodule's own commits)"));
}

#[test]
fn a_shallow_clones_backup_in_a_folder_is_found_by_a_whole_one() {
    let lab = Lab::new();
    lab.root.sh("git clone -q --depth 1 --no-local $LAB/origin.git shallow; cd shallow; echo work > a.txt; wt backup on ../drive");

    lab.sh("wt backup pull ../drive; wt restore main");

    assert_eq!(lab.read("a.txt"), "work\n");
}

#[test]
fn the_command_that_a_pull_names_gives_that_work_and_not_a_namesakes() {
    let (lab, _, state) = backed_up("");
    let desktop = lab.second_machine();
    desktop.sh(
        "git config wt.mode snapshot; cd $(wt new login); echo own > a.txt; cd ../..; wt rm login",
    );

    let pulled = desktop.wt("backup pull").success();

    desktop
        .at(desktop.sh(&pulled.hinted("To go there")))
        .assert_is(&state);
}

#[test]
fn deleting_takes_an_earlier_clone_in_the_same_place_too_and_works_once_it_is_off() {
    let (lab, ..) = backed_up("../drive");
    lab.wait_until_idle();
    lab.root.sh("rm -rf repo; git clone -q origin.git repo");

    lab.sh("wt backup on ../drive; wt backup off; wt backup off --delete");

    assert_eq!(lab.root.sh("cd drive/*; git for-each-ref"), "");
}
