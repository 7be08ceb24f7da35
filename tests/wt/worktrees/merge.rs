//! `wt merge`.

use crate::lab::*;

/// A tree with two commits and uncommitted work, and a main that has gone on.
pub fn ready(lab: Lab) -> (Lab, Folder) {
    let tree = lab.new_tree("login");
    tree.sh("echo one > a.txt; git commit -qam one --author 'Ada <ada@example.invalid>'; echo two > new.txt; git add .
        git commit -qm two; echo draft > scratch.txt");
    lab.sh("echo other > b.txt; git commit -qam other");
    (lab, tree)
}

fn it_lands(first: &str, flags: &str, subjects: &[&str]) {
    let (lab, tree) = ready(Lab::new());
    lab.sh(first);
    let published = lab.git("ls-remote origin main");

    tree.wt(&format!("merge {flags}")).success();

    assert_eq!(lab.subjects("main"), subjects);
    assert_eq!(
        (lab.read("a.txt"), lab.status(), lab.has("scratch.txt")),
        ("one\n".into(), String::new(), false)
    );
    assert!(
        !tree.exists() && lab.holds("draft\n") && lab.git("ls-remote origin main") == published
    );
}
cases!(it_lands {
    by_a_rebase: ("", "", &["two", "one", "other", "first"]),
    when_parked: ("wt save login", "", &["two", "one", "other", "first"]),
    when_stashed: (
        "wt save --mode stash login",
        "",
        &["two", "one", "other", "first"]
    ),
    squashed: ("", "--squash", &["one", "other", "first"]),
    with_a_message: (
        "",
        "--squash -m '--all of it'",
        &["--all of it", "other", "first"]
    ),
    without_what_main_has: (
        "git cherry-pick login~",
        "",
        &["two", "one", "other", "first"]
    ),
    after_main_was_merged_in: (
        "git -C .worktrees/login merge -q --no-edit main; git commit -q --allow-empty -m more",
        "",
        &["two", "one", "more", "other", "first"]
    ),
    after_its_check: (
        "git config wt.check 'test -f new.txt'",
        "",
        &["two", "one", "other", "first"]
    ),
});

#[test]
fn the_remotes_commits_come_first_and_one_undo_takes_all_back() {
    let (lab, _) = ready(Lab::new());
    lab.sh("git push -q; echo mine > c.txt");
    let before = lab.rev("main");
    lab.colleague_pushes("echo theirs > theirs.txt");

    lab.wt("merge login")
        .success()
        .stderr(contains("up to its remote"));

    assert_eq!(
        lab.subjects("main"),
        ["two", "one", "theirs", "other", "first"]
    );
    assert_eq!(
        (lab.git("log -1 --format=%an main~"), lab.status()),
        ("Ada".into(), " M c.txt".into())
    );
    lab.wt("undo --force")
        .success()
        .stderr(contains("wt merge login"));
    assert_eq!((lab.rev("main"), lab.status()), (before, " M c.txt".into()));
}

#[test]
fn a_remote_with_a_relative_url_is_fetched() {
    let (lab, tree) = ready(Lab::new());
    lab.sh("git push -q");
    lab.colleague_pushes("echo theirs > theirs.txt");
    lab.sh("git remote set-url origin ../origin.git; git ls-remote origin; git remote set-head origin -d");

    tree.wt("merge")
        .success()
        .stderr(contains("up to its remote"));

    assert!(lab.has("theirs.txt"));
}

#[test]
fn a_clean_tree_goes_with_its_branch_and_main_need_not_be_checked_out() {
    let (lab, tree) = ready(Lab::new());
    lab.sh("git switch -qc elsewhere");

    tree.sh("rm scratch.txt; wt merge");

    assert_eq!(
        (lab.subjects("-1 main"), lab.subjects("-1")),
        (vec!["two".into()], vec!["other".into()])
    );
    assert!(!lab.has_branch("login"));
}

#[test]
fn a_squash_names_the_other_authors() {
    let (lab, tree) = ready(Lab::new());

    tree.wt("merge -m both").success();

    assert_eq!(
        lab.git("log -1 --format=%B").trim(),
        "both\n\nCo-authored-by: Ada <ada@example.invalid>"
    );
}

#[test]
fn the_check_sees_just_the_commit_that_lands_and_the_ignored_files() {
    let (lab, tree) = ready(Lab::new());
    lab.git("config wt.maxFileSize 1k");
    tree.sh("echo KEY=1 > .env; echo staged > c.txt; git add c.txt; head -c 5000 /dev/urandom > large.bin
        echo hidden > src/lib.txt; git update-index --assume-unchanged src/lib.txt");
    let files = tree.files();
    lab.home.write_script(
        "check",
        "{ git rev-parse HEAD; git status --short --ignored; cat src/lib.txt b.txt; } > ~/saw",
    );

    lab.sh("git config wt.check ~/check; wt merge --keep login");

    assert_eq!(
        lab.home.read("saw"),
        format!("{}\n!! .env\nfirst src/lib.txt\nother\n", lab.rev("main"))
    );
    assert_eq!(tree.status(), "M  c.txt\n?? large.bin\n?? scratch.txt");
    for file in ["large.bin", "src/lib.txt", ".env"] {
        assert_eq!(tree.files()[file], files[file]);
    }
}

#[test]
fn what_a_check_leaves_behind_goes_into_a_snapshot() {
    let (lab, tree) = ready(Lab::new());
    let before = tree.state();
    lab.git("config wt.check 'sh -c \"echo report > report.txt; echo formatted > a.txt; exit 1\"'");

    let refused = tree.wt("merge").code(1);

    tree.assert_is(&before);
    assert!(
        tree.sh(&refused.hinted("files were written"))
            .contains("+report")
    );
}

fn the_trees_own_rules_say_what_is_ignored(in_main: &str, in_the_tree: &str, check: &str) {
    let (lab, tree) = ready(Lab::new());
    lab.sh(in_main);
    tree.sh(in_the_tree);
    tree.sh("mkdir -p node_modules; echo library > node_modules/x.js");
    let before = tree.state();
    lab.git(&format!("config wt.check 'sh -c \"{check}; exit 1\"'"));

    tree.wt("merge").code(1);

    tree.assert_is(&before);
    assert_eq!(tree.read("node_modules/x.js"), "library\n");
}
cases!(the_trees_own_rules_say_what_is_ignored {
    uncommitted_ones: (
        ":",
        "echo > .gitignore; git commit -qam none; echo node_modules > .gitignore",
        ":"
    ),
    where_main_ignores_less: ("echo > .gitignore; git commit -qam none", ":", ":"),
    where_main_ignores_more: (
        "echo scratch.txt >> .gitignore; git commit -qam more",
        ":",
        "echo theirs > scratch.txt"
    ),
    after_a_conflict_in_them: (
        "echo theirs > .gitignore; git commit -qam theirs",
        "echo mine > .gitignore; git commit -qam mine; echo node_modules >> .gitignore",
        ":"
    ),
});

fn an_ignored_file_outlasts_a_failed_merge(first: &str, file: &str, cause: &str) {
    let (lab, tree) = ready(Lab::new());
    lab.sh(&format!(
        "track() {{ mkdir -p $(dirname $1); echo theirs > $1; git add -f $1; git commit -qm track; }}
        git config wt.check false; {first}"
    ));
    tree.sh(&format!("mkdir -p $(dirname {file}); echo mine > {file}"));
    let before = tree.state();

    let refused = tree.wt("merge").code(1);

    assert_eq!(tree.read(file), "mine\n");
    tree.assert_is(&before);
    refused.stderr(contains(cause));
}
cases!(an_ignored_file_outlasts_a_failed_merge {
    in_a_cache: (
        "track node_modules/x.js",
        "node_modules/x.js",
        "overwrite node_modules/x.js"
    ),
    in_place_of_a_folder: (
        "track node_modules/x/y.js",
        "node_modules/x",
        "overwrite node_modules/x"
    ),
    in_a_folder_in_place_of_a_file: (
        "track node_modules/x",
        "node_modules/x/y.js",
        "overwrite node_modules/x/y.js"
    ),
    once_tracked_on_the_branch: (
        "cd .worktrees/login; track node_modules/x.js; git rm -q node_modules/x.js; git commit -qm untrack",
        "node_modules/x.js",
        "overwrite node_modules/x.js"
    ),
    beside_a_tracked_one: ("track node_modules/x.js", "node_modules/y.js", "wt.check"),
    that_a_snapshot_has: ("track .env", ".env", "wt.check"),
});

fn a_failed_merge_leaves_no_trace_of_the_target(in_main: &str, flags: &str) {
    let (lab, tree) = ready(Lab::new());
    lab.sh(&format!(
        "{in_main}; git commit -qm more; git config wt.check false"
    ));
    let before = tree.state();

    tree.wt(&format!("merge {flags}"))
        .code(1)
        .stderr(contains("warning").not());

    tree.assert_is(&before);
    assert_eq!(tree.status(), "?? scratch.txt");
    assert!(!tree.has("vendor"));
}
const CRLF: &str = "echo '*.txt text eol=crlf' > .gitattributes; git add .gitattributes";
cases!(a_failed_merge_leaves_no_trace_of_the_target {
    its_line_ends: (CRLF, ""),
    its_line_ends_in_a_squash: (CRLF, "--squash"),
    its_line_ends_after_a_conflict: (
        &format!("{CRLF}; echo theirs > new.txt; git add new.txt"),
        ""
    ),
    its_submodule: (
        "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),vendor/lib",
        ""
    ),
});

#[test]
fn a_commit_that_is_made_during_a_failing_check_is_named() {
    let (lab, tree) = ready(Lab::new());
    lab.git(r#"config wt.check 'sh -c "touch late; git add late; git commit -qm late; exit 1"'"#);

    let refused = tree.wt("merge").code(1);

    tree.sh(&refused.hinted("to have it on the branch"));
    assert_eq!(lab.subjects("-1 login"), ["late"]);
}

#[test]
fn nothing_lands_on_the_targets_wip_commit() {
    let (lab, _) = ready(Lab::new());
    let develop = lab.new_tree("develop");
    develop.sh("git reset -q --hard main; echo hunter2 > creds.json; wt save");

    lab.wt("merge login --into develop")
        .success()
        .stderr(contains("Took the wip: commit off develop"));

    assert_eq!(lab.subjects("develop"), ["two", "one", "other", "first"]);
    assert_eq!(develop.status(), "?? creds.json");
}

#[test]
fn a_merge_that_fails_says_that_the_targets_wip_commit_is_off() {
    let (lab, _) = ready(Lab::new());
    let develop = lab.new_tree("develop");
    develop.sh("git reset -q --hard main; echo mine > new.txt; wt save");

    lab.wt("merge login --into develop")
        .code(1)
        .stderr(contains("Took the wip: commit off develop").and(contains("nothing was merged")));

    assert_eq!(develop.status(), "?? new.txt");
}

#[test]
fn a_remotes_head_is_no_branch_to_land_on() {
    let (lab, tree) = ready(Lab::new());
    lab.git("remote set-head origin main");

    tree.wt("merge --into HEAD")
        .code(2)
        .stderr(contains("no branch named HEAD"));
}

#[test]
fn an_interrupted_check_leaves_all_as_it_was() {
    let (lab, tree) = ready(Lab::new());
    let before = (lab.state(), tree.state());
    lab.git("config wt.check 'sh -c \"touch ~/checking; exec sleep 600\"'");
    let terminal = lab.terminal_with(Shell::Bash, "");
    terminal.press("wt merge login\n");
    wait_until("the check runs", || lab.home.has("checking"));

    terminal.press("\x03");

    terminal.wait_for("nothing was merged");
    assert_eq!((lab.state(), tree.state()), before);
}

#[test]
fn a_tree_is_not_removed_or_undone_in_the_middle_of_its_merge() {
    let (lab, tree) = ready(Lab::new());
    lab.home.write_script(
        "check",
        "! wt rm --force login 2> ~/said && ! wt undo && wt list",
    );

    tree.sh("git config wt.check ~/check; wt merge --keep");

    let said = lab.home.read("said");
    assert!(said.contains("`wt merge`"), "{said}");
    assert_eq!(tree.status(), "?? scratch.txt");
}

#[test]
fn a_target_that_moves_during_the_check_gets_nothing() {
    let (lab, tree) = ready(Lab::new());
    let before = tree.state();
    lab.git(r#"config wt.check 'sh -c "git -C $WT_MAIN commit -q --allow-empty -m meanwhile"'"#);

    tree.wt("merge").code(1).stderr(contains("main has moved"));

    assert_eq!(lab.subjects("main"), ["meanwhile", "other", "first"]);
    tree.assert_is(&before);
}

#[test]
fn merges_take_turns() {
    let (lab, _) = ready(Lab::new());
    lab.new_tree("api")
        .sh("echo api > api.txt; git add .; git commit -qm api");
    lab.home.write_script(
        "check",
        "touch ~/$WT_NAME; until [ -e ~/go ]; do sleep 0.05; done",
    );

    lab.sh("git config wt.check ~/check; wt merge login & first=$!
        until [ -e ~/login ]; do sleep 0.05; done
        wt merge api 2> ~/said & second=$!
        until grep -qs waiting ~/said; do sleep 0.05; done
        test ! -e ~/api; touch ~/go; wait $first; wait $second");

    assert_eq!(
        lab.subjects("main"),
        ["api", "two", "one", "other", "first"]
    );
    assert_eq!(lab.status(), "");
}

#[test]
fn commits_are_signed_and_noted_as_git_would_and_no_other_branch_moves() {
    let (lab, tree) = ready(Lab::new());
    lab.sh("ssh-keygen -qN '' -t ed25519 -f ~/key; git config gpg.format ssh; git config user.signingKey ~/key
        git config commit.gpgSign true; git config notes.rewriteRef refs/notes/commits; git config rebase.updateRefs true
        git notes add -m reviewed login; git branch stacked login~");
    let stacked = lab.rev("stacked");

    tree.wt("merge").success();

    assert!(lab.git("cat-file commit main~").contains("gpgsig"));
    assert_eq!(lab.git("notes show main"), "reviewed");
    assert_eq!(lab.rev("stacked"), stacked);
}

fn a_conflict_that_rerere_knows_is_resolved(flags: &str) {
    let (lab, tree) = ready(Lab::new());
    lab.sh("git config rerere.enabled true; git config rerere.autoUpdate true; echo theirs > a.txt; git commit -qam theirs
        ! git merge -q login; echo both > a.txt; git commit -qam merged; git reset -q --hard HEAD~");

    tree.wt(&format!("merge {flags}")).success();

    assert_eq!(lab.read("a.txt"), "both\n");
}
cases!(a_conflict_that_rerere_knows_is_resolved {
    in_a_rebase: (""),
    in_a_squash: ("--squash")
});

fn a_tree_from_another_branch_lands_only_where_it_is_told(making: &str) {
    let lab = Lab::new();
    lab.sh("git switch -qc develop; git commit -q --allow-empty -m unreleased; git switch -q main");
    lab.sh(&format!(
        "{making}; cd .worktrees/login; echo mine > a.txt; git commit -qam mine"
    ));

    let refused = lab
        .wt("merge login")
        .code(1)
        .stderr(contains("began on develop"));
    lab.wt("merge login --into nowhere")
        .code(2)
        .stderr(contains("no branch named nowhere"));
    lab.sh(&refused.hinted("to merge it there"));

    assert_eq!(lab.subjects("develop"), ["mine", "unreleased", "first"]);
    assert_eq!(lab.subjects("main"), ["first"]);
}
cases!(a_tree_from_another_branch_lands_only_where_it_is_told {
    made_by_wt: ("wt new login --from develop"),
    made_by_git: ("git worktree add -q -b login .worktrees/login develop"),
});

#[test]
fn a_tree_that_was_rebased_off_its_first_branch_lands() {
    let lab = Lab::new();
    lab.sh("git switch -qc develop; git commit -q --allow-empty -m unreleased; git switch -q main");
    lab.sh("cd $(wt new login --from develop); echo mine > a.txt; git commit -qam mine; git rebase -q --onto main develop");

    lab.wt("merge login").success();

    assert_eq!(lab.subjects("main"), ["mine", "first"]);
}

#[test]
fn a_squash_obeys_the_commit_hooks() {
    let (lab, tree) = ready(Lab::new());
    let before = tree.state();
    lab.write_script(
        ".git/hooks/commit-msg",
        r#"grep -q ^feat "$1" || { echo 'begin with feat' >&2; exit 1; }"#,
    );

    tree.wt("merge -m stuff")
        .code(1)
        .stderr(contains("begin with feat"));
    tree.assert_is(&before);
    tree.wt("merge -m 'feat: stuff'").success();

    assert_eq!(lab.subjects("main"), ["feat: stuff", "other", "first"]);
}

#[test]
fn a_tree_that_is_kept_moves_to_the_new_commits_with_its_work() {
    let (lab, tree) = ready(Lab::new());
    tree.sh("echo staged > c.txt; git add c.txt; wt save");

    lab.wt("merge --keep login").success();

    assert_eq!(
        (tree.rev("login"), tree.read("b.txt")),
        (lab.rev("main"), "other\n".into())
    );
    assert_eq!(tree.status(), "M  c.txt\n?? scratch.txt");
}

fn it_refuses_and_changes_nothing(first: &str, cause: &str) {
    let (lab, tree) = ready(Lab::new());
    lab.sh(&format!("t=.worktrees/login; {first}"));
    let before = (
        lab.state(),
        tree.state(),
        lab.git("for-each-ref refs/heads"),
    );

    lab.wt("merge login")
        .code(1)
        .stderr(contains(cause).and(contains("hint:")));

    assert_eq!(
        (
            lab.state(),
            tree.state(),
            lab.git("for-each-ref refs/heads")
        ),
        before
    );
}
cases!(it_refuses_and_changes_nothing {
    a_conflict: (
        "echo theirs > a.txt; git commit -qam theirs; wt save login",
        "a.txt"
    ),
    a_failed_check: ("git config wt.check false", "wt.check"),
    a_check_that_fails_only_on_the_result: ("git config wt.check 'grep first b.txt'", "wt.check"),
    a_check_that_needs_uncommitted_work: ("git config wt.check 'test -f scratch.txt'", "wt.check"),
    a_hook: (
        "printf '#!/bin/sh\\necho not today; exit 1' > .git/hooks/pre-rebase; chmod +x .git/hooks/pre-rebase",
        "not today"
    ),
    a_missing_key: (
        "git config commit.gpgSign true; git config gpg.program false",
        "sign"
    ),
    a_conflict_of_a_stashed_tree: (
        "echo theirs > a.txt; git commit -qam theirs; wt save --mode stash login",
        "a.txt"
    ),
    an_edit_in_main: (
        "git config merge.autoStash true; echo mine > a.txt",
        "a.txt"
    ),
    a_hook_that_guards_main: (
        "h=.git/hooks/reference-transaction; printf '#!/bin/sh\\n! grep -q heads/main' > $h; chmod +x $h",
        "mend that"
    ),
    an_untracked_file_in_main: ("echo mine > new.txt", "new.txt"),
    an_ignored_file_in_main: (
        "echo mine > .env; cd $t; echo x > .env; git add -f .env; git commit -qm env",
        ".env"
    ),
    no_commit_of_its_own: (
        "git -C $t reset -q --soft main~; wt save login",
        "never merged"
    ),
    a_buried_wip_commit: (
        &format!("wt save login; cd $t; {COMMIT_UNSEEN}"),
        "wt lift login"
    ),
    an_operation: ("git -C $t bisect start", "bisect"),
    a_lock: ("git worktree lock $t", "--keep"),
    work_in_a_merge_commit: (
        "(cd $t; git merge -q --no-commit main; echo extra > c.txt; git commit -qam merge); git commit -q --allow-empty -m on",
        "--squash",
    ),
});
