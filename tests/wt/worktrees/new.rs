//! Making a tree.

use crate::lab::*;

#[test]
fn a_new_tree_is_on_its_own_branch_and_hidden_from_the_main_checkout() {
    let lab = Lab::new();

    let tree = lab.new_tree("fix/login");

    assert_eq!(tree.path, lab.path.join(".worktrees/fix/login"));
    assert_eq!(tree.git("branch --show-current"), "fix/login");
    assert_eq!(tree.findings(), [""; 0]);
    assert_eq!(lab.status(), "");
    assert_eq!(lab.keepers(), [0; 0]);
}

#[test]
fn it_starts_at_the_remotes_fresh_tip_and_does_not_track_it() {
    let lab = Lab::new();
    let (local, theirs) = (
        lab.rev("main"),
        lab.colleague_pushes("echo new > theirs.txt"),
    );

    let tree = lab.new_tree("login");

    assert_eq!(tree.rev("HEAD"), theirs);
    assert_eq!(lab.rev("main"), local);
    tree.try_sh("git rev-parse @{upstream}").failure();
}

#[test]
fn it_says_when_that_leaves_out_local_commits() {
    let lab = Lab::new();
    lab.colleague_pushes("true");
    lab.wt("new behind")
        .success()
        .stderr(contains("unpushed").not());
    lab.git("commit --allow-empty -m mine");

    lab.wt("new ahead")
        .success()
        .stderr(contains("without 1 unpushed commit of main"));
}

#[test]
fn the_remotes_default_branch_need_not_be_main_nor_the_remote_origin() {
    let lab = Lab::new();
    lab.sh("git -C ../origin.git branch -m main trunk; cd ..; rm -rf repo; git clone -qo upstream origin.git repo");
    let theirs = lab.colleague_pushes("true");
    lab.sh("git checkout -qb elsewhere; git commit -q --allow-empty -m mine");

    assert_eq!(lab.new_tree("login").rev("HEAD"), theirs);
}

fn starts_where_it_is_told(setup: &str, flags: &str, start: &str) {
    let lab = Lab::new();
    lab.colleague_pushes("true");
    lab.sh(&format!(
        "git tag v1; git commit -q --allow-empty -m local; {setup}"
    ));

    assert_eq!(
        lab.new_tree(&format!("login {flags}")).rev("HEAD"),
        lab.rev(start)
    );
}
cases!(starts_where_it_is_told {
    no_sync_flag: ("", "--no-sync", "main"),
    no_sync_setting: ("git config wt.sync false", "", "main"),
    from_a_tag: ("", "--from v1", "v1"),
    from_an_expression: ("", "--from HEAD~1", "v1"),
    no_remote: ("git remote remove origin", "", "main"),
});

fn without_an_answer_from_the_remote_it_says_what_it_used(ssh: &str) {
    let lab = Lab::new();
    lab.root.write_script("bin/ssh", ssh);
    lab.git("remote set-url origin mock:repo.git");

    let made = lab.wt("new login").success().stderr(contains("main"));

    assert_eq!(lab.at(made.out()).rev("HEAD"), lab.rev("main"));
    lab.wait_until_idle();
}
cases!(without_an_answer_from_the_remote_it_says_what_it_used {
    offline: ("exit 255"),
    hanging: ("exec sleep 900")
});

#[test]
fn a_remote_that_wants_a_password_cannot_ask_for_it() {
    let lab = Lab::new();
    lab.root
        .write_script("bin/ssh", "echo 'Your password:' > /dev/tty; exit 255");
    lab.git("remote set-url origin mock:repo.git");
    let terminal = lab.terminal(Shell::Zsh);

    terminal.run("wt new login");

    assert!(!terminal.screen().contains("Your password"));
}

#[test]
fn without_a_name_it_invents_one() {
    let lab = Lab::new();

    let (first, second) = (lab.new_tree(""), lab.new_tree(""));

    assert_ne!(first.path, second.path);
    assert!(first.path.ends_with(first.git("branch --show-current")));
}

#[test]
fn a_tree_made_from_inside_another_goes_beside_it() {
    let lab = Lab::new();

    let made = lab.new_tree("first").at("src").wt("new second").success();

    assert_eq!(
        made.out(),
        format!("{}/.worktrees/second", lab.path.display())
    );
    assert_eq!(
        lab.read(".git/info/exclude").matches(".worktrees").count(),
        1
    );
}

#[test]
fn an_exclude_file_without_a_final_newline_keeps_its_last_rule() {
    let lab = Lab::new();
    lab.sh("printf '*.log' > .git/info/exclude; touch build.log");

    lab.new_tree("login");

    assert_eq!(lab.status(), "");
}

fn the_root_can_be_elsewhere(root: &str, place: &str) {
    let lab = Lab::new();
    lab.git(&format!("config wt.root '{root}'"));

    let (tree, _) = lab.tree_with_work("login");

    assert_eq!(tree.path, lab.root.path.join(place));
    assert_eq!(lab.status(), "");
    lab.assert_survives_removal(&tree);
}
cases!(the_root_can_be_elsewhere {
    beside_the_repository: ("../{repo}.trees", "repo.trees/login"),
    deeper_inside: ("tmp/my [trees]", "repo/tmp/my [trees]/login"),
});

#[test]
fn carry_copies_uncommitted_changes_and_leaves_the_originals() {
    let lab = Lab::new();
    lab.sh(WORK);
    let before = lab.state();

    let tree = lab.new_tree("login --carry");

    assert_eq!(tree.files(), before.files);
    assert_eq!(tree.status(), lab.status());
    assert_eq!(lab.read("docs/notes.md"), NOTES);
    assert_eq!(lab.git("stash list"), "");
}

#[test]
fn carry_does_not_undo_what_the_remote_has_gained() {
    let lab = Lab::new();
    lab.colleague_pushes("echo theirs > theirs.txt");
    lab.write("a.txt", "mine\n");

    assert_eq!(lab.new_tree("login --carry").status(), " M a.txt");
}

fn a_refused_name_leaves_nothing_behind(setup: &str, arguments: &str) {
    let lab = Lab::new();
    lab.new_tree("taken");
    lab.sh(setup);
    let look = || {
        lab.sh("git branch; git worktree list; find .. -name .git -prune -o -path '../repo/*' -print; ls ..")
    };
    let before = look();

    lab.wt(&format!("new {arguments}"))
        .code(2)
        .stdout("")
        .stderr(is_empty().not());

    assert_eq!(look(), before);
}
cases!(a_refused_name_leaves_nothing_behind {
    a_tree_has_it: ("", "taken"),
    a_branch_has_it: ("git branch login", "login"),
    a_folder_has_it: (
        "mkdir .worktrees/login; touch .worktrees/login/mine",
        "login"
    ),
    below_a_tree: ("", "taken/more"),
    above_a_branch: ("git branch fix/login", "fix"),
    empty: ("", "''"),
    with_a_space: ("", "'log in'"),
    climbing_out: ("", "../../login"),
    like_an_option: ("", "-- -f"),
    head: ("", "HEAD"),
    previous_branch: (
        "git checkout -qb old; git checkout -q main; git branch -qD old",
        "@{-1}"
    ),
    too_long: ("", &format!("deep/{}", "x".repeat(300))),
    unknown_start: ("", "deep/login --from nowhere"),
    start_like_an_option: ("", "login --from=--detach"),
});

#[test]
fn it_says_that_a_remote_has_a_branch_of_that_name_even_before_any_fetch() {
    let lab = Lab::new();
    lab.sh("git push -q ../origin.git $(git commit-tree -p HEAD -m alice HEAD^{tree}):refs/heads/alice");

    lab.sh(&lab.wt("new alice").success().hinted("To go on from that"));

    assert_eq!(lab.subjects("-1 alice"), ["alice"]);
}

#[test]
fn a_tree_of_a_repository_that_git_crypt_has_unlocked_is_unlocked_too() {
    let lab = Lab::new();
    lab.sh(
        "git-crypt init; echo '*.key filter=git-crypt' > .gitattributes; echo secret > a.key
        git add -A; git commit -qm key; git push -q",
    );
    lab.write_script(".git/hooks/post-checkout", "touch ~/hook-ran");

    let tree = lab.new_tree("login");

    assert_eq!(
        (tree.read("a.key"), tree.status(), lab.home.has("hook-ran")),
        ("secret\n".into(), String::new(), true)
    );
    tree.sh("echo other > a.key; wt save --mode snapshot");
    let state = tree.state();
    lab.sh("rm -rf .worktrees/login; git worktree prune");
    lab.assert_restores(&tree, &state);
    assert!(!lab.git_holds("other\n"));
}

#[test]
fn the_first_tree_without_the_env_file_says_how_to_get_it() {
    let lab = Lab::new();
    lab.wt("new before")
        .success()
        .stderr(contains(".worktreeinclude").not());
    lab.write(".env", "KEY=1\n");

    let first = lab.wt("new first").success();
    lab.wt("new second")
        .success()
        .stderr(contains(".worktreeinclude").not());

    lab.sh(&first.hinted("To copy it"));
    assert_eq!(lab.new_tree("third").read(".env"), "KEY=1\n");
}
