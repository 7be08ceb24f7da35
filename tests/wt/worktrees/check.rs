//! Each kind of work that `git worktree remove --force` and `git branch -D` would destroy:
//! `wt check` names it, and `wt rm` followed by `wt restore` gives it back.

use crate::lab::*;

/// Lets a file of 2,000 bytes count as large.
const SMALL_LIMIT: &str = "git config wt.maxFileSize 1k; seq 1000 > ~/large";
/// Commits and pushes, so that what came before is no work.
const PUBLISH: &str = "git add -A; git commit -qm base; git push -q origin HEAD:main";
const LOSSY: &str =
    "git config filter.strip.clean 'sed /output/d'; echo '*.nb filter=strip' > .gitattributes";

fn is_found_and_survives(work: &str, expected: &[&str]) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(work);
    let before = tree.state();

    let findings = tree.findings();

    for finding in expected {
        assert!(
            findings.iter().any(|found| found.starts_with(finding)),
            "no `{finding}` in {findings:?}"
        );
    }
    tree.assert_is(&before);
    assert!(!lab.has_snapshots());
    lab.assert_survives_removal(&tree);
}
cases!(is_found_and_survives {
    everyday_work: (WORK, &["staged a.txt", "modified a.txt", "modified b.txt", "modified c.txt", "untracked docs/"]),
    staged_only_in_the_index: ("echo work > new; git add new; rm new", &["staged new"]),
    staged_removal_of_a_file_that_stays: ("git rm -q --cached a.txt", &["staged a.txt", "untracked a.txt"]),
    staged_ignored_file: ("echo KEY=1 > .env; git add -f .env; echo KEY=2 > .env", &["staged .env"]),
    rename: ("git mv src lib", &["staged"]),
    everything_deleted: ("git rm -qr .", &["staged"]),
    intent_to_add: ("echo work > new; touch empty; git add -N new empty", &[""]),
    folder_became_a_link: ("mv src real; ln -s real src", &["modified src/lib.txt", "untracked src"]),
    link_that_leads_outside: ("ln -s ~ home; ln -s $'\\xff' broken", &["untracked home"]),
    odd_names: (
        r#"for f in -rf $'a\nb' '*' ':(top)x' '"q"' 'back\slash' ' ' .git.bak; do echo work > "./$f"; done"#,
        &["untracked -rf", "untracked *"]
    ),
    names_that_are_not_utf8: (
        r"mkdir $'\xe9'; echo work > $'\xe9/\xff'; echo rows > $'\xe9/\xff.db'",
        &["untracked", "ignored"]
    ),
    untracked_files_not_shown: ("git config status.showUntrackedFiles no; echo work > new", &["untracked new"]),
    run_bit_not_shown: ("git config core.fileMode false; chmod +x a.txt", &[""]),
    same_size_and_time: (
        "git config core.trustCtime false; git config core.checkStat minimal; touch -t 202001010000 a.txt; git status
        echo 'FIRST a.txt' > a.txt; touch -t 202001010000 a.txt",
        &[""],
    ),
    stale_file_monitor: (
        r#"printf '#!/bin/sh\nprintf "token\\0"' > ~/monitor; chmod +x ~/monitor; git config core.fsmonitor ~/monitor
        git status; git status; echo work > a.txt"#,
        &[""],
    ),
    assume_unchanged: ("git update-index --assume-unchanged a.txt b.txt; echo work > a.txt", &["hidden a.txt"]),
    skip_worktree: ("git update-index --skip-worktree a.txt b.txt; echo work > a.txt; rm b.txt", &["hidden a.txt"]),
    ignore_stat: (
        "git config core.ignoreStat true; echo one > a.txt; git add a.txt; echo two > a.txt",
        &["hidden a.txt"]
    ),
    swallowed_by_a_filter: (
        &format!("{LOSSY}; echo code > run.nb; {PUBLISH}; echo output >> run.nb; git add run.nb"),
        &["hidden run.nb"]
    ),
    line_ends_that_git_would_change: (
        r"git config core.autocrlf true; git config core.safecrlf true; printf 'a\nb\r\n' > a.txt",
        &["modified a.txt"]
    ),
    another_encoding: (
        r"echo '*.ps1 working-tree-encoding=UTF-16' > .gitattributes; printf '\xfe\xff\0h\0\n' > a.ps1",
        &["untracked a.ps1"]
    ),
    expanded_keyword: ("echo 'a.txt ident' > .gitattributes; echo '$Id: mine $' > a.txt", &["modified a.txt"]),
    ignored_file: ("echo KEY=1 > .env; chmod +x .env; ln -s .env link.db", &["ignored .env", "ignored link.db"]),
    ignored_file_unlike_the_main_checkouts: ("echo KEY=1 > .env; echo KEY=2 > ../../.env", &["ignored .env"]),
    ignored_folder: (
        "echo scratch > ../../.git/info/exclude; mkdir -p scratch/deep; echo work > scratch/deep/idea",
        &["ignored scratch"]
    ),
    ignored_for_this_user: (
        "git config core.excludesFile '~/ignore'; echo '*.log' > ~/ignore; echo work > a.log",
        &["ignored a.log"]
    ),
    folder_that_ignores_itself: (
        "mkdir notes; echo '*' > notes/.gitignore; echo work > notes/idea",
        &["ignored notes"]
    ),
    rule_negated_below: ("echo '!keep.db' > src/.gitignore; echo work > src/keep.db", &["untracked src/keep.db"]),
    cache_name_that_is_not_ignored: ("mkdir __pycache__; echo work > __pycache__/mine", &["untracked __pycache__"]),
    tracked_file_in_a_cache: (
        &format!("mkdir node_modules; touch node_modules/mine; git add -f node_modules; {PUBLISH}; echo work > node_modules/mine"),
        &["modified node_modules/mine"]
    ),
    large_file: (&format!("{SMALL_LIMIT}; cp ~/large data; cp ~/large a.txt; cp ~/large big.db"), &["large data"]),
    nested_repository: (
        "git clone -q $LAB/origin.git dep; cd dep; git commit -q --allow-empty -m mine; echo work > a.txt",
        &["nested-repository dep"]
    ),
    nested_repository_without_a_commit: ("git init -q dep; echo work > dep/file", &["nested-repository dep"]),
    nested_repository_in_a_tracked_folder: (
        "cd src; git init -q; git add .; git commit -qm mine",
        &["nested-repository src"]
    ),
    nested_repository_in_a_cache: (
        "git clone -q $LAB/origin.git node_modules/deep/dep; cd node_modules/deep/dep; git commit -q --allow-empty -m mine",
        &["nested-repository node_modules/deep/dep"],
    ),
    submodule_edit: (
        &format!("{SUBMODULE} echo work > lib/lib.txt; git config diff.ignoreSubmodules all"),
        &["submodule lib"]
    ),
    submodule_new_file: (&format!("{SUBMODULE} echo work > lib/new"), &["submodule lib"]),
    submodule_commit: (&format!("{SUBMODULE} cd lib; echo work > lib.txt; git commit -qam mine"), &["submodule lib"]),
    submodule_never_initialised: (&format!("{SUBMODULE} git submodule -q deinit lib; echo work > lib/mine"), &[""]),
    unpushed_commit: ("git commit -q --allow-empty -m mine", &["unpushed"]),
    commit_on_a_detached_head: (
        &format!("git checkout -q --detach; git commit -q --allow-empty -m mine; {WORK}"),
        &["unpushed"]
    ),
    branch_without_a_commit: ("git checkout -q --orphan fresh; echo work > new", &["untracked new"]),
    conflict: (&format!("{RIVALS} git merge side || git branch -D side"), &["conflict a.txt", "operation"]),
    conflict_without_an_operation: (
        "echo mine > a.txt; git stash -q; echo ours > a.txt; git add .; git commit -qm ours; git stash pop || git stash drop",
        &["conflict a.txt"]
    ),
});

fn is_no_work(script: &str) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(script);

    assert_eq!(tree.findings(), [""; 0]);
    lab.wt("rm login").success();

    assert!(!tree.exists());
}
cases!(is_no_work {
    touched_files: ("touch -t 202001010000 a.txt; cp b.txt new; mv new b.txt"),
    flags_without_edits: ("git update-index --assume-unchanged a.txt; git update-index --skip-worktree b.txt"),
    well_known_caches: ("printf '.venv\\n__pycache__\\n' > ../../.git/info/exclude
        for d in node_modules .venv src/__pycache__; do mkdir $d; echo built > $d/out; done"),
    tagged_cache: ("echo out > ../../.git/info/exclude; mkdir out; echo built > out/a.o
        echo 'Signature: 8a477f597d28d172789f06886806bc55' > out/CACHEDIR.TAG"),
    configured_caches: ("git config wt.cache 'tmp.*'; git config --add wt.cache src/gen.db; touch tmp.db; mkdir src/gen.db; touch src/gen.db/a"),
    ignored_file_like_the_main_checkouts: ("echo KEY=1 | tee .env > ../../.env"),
    clean_submodule: (SUBMODULE),
    converted_line_ends: (&format!(
        "echo '*.txt eol=crlf' > .gitattributes; {PUBLISH}; rm a.txt; git checkout a.txt"
    )),
    commit_on_the_remote: ("git commit -q --allow-empty -m mine; git push -q origin login"),
    commit_under_a_tag: ("git commit -q --allow-empty -m mine; git tag -am v1 v1"),
    commit_on_another_branch: ("git commit -q --allow-empty -m mine; git branch copy"),
    commit_that_the_user_let_go: ("git commit -q --allow-empty -m mine; git reset -q --hard HEAD~"),
});

#[test]
fn wts_own_refs_do_not_make_a_commit_safe() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");

    tree.sh("git commit -q --allow-empty -m mine; touch new; wt save --mode snapshot; rm new");

    assert_eq!(tree.findings(), ["unpushed"]);
}

#[test]
fn check_tells_a_person_which_files_are_in_the_way() {
    let lab = Lab::new();
    lab.tree_with_work("login");

    lab.wt("check login")
        .code(1)
        .stdout(contains("a.txt").and(contains("docs")));
}

fn an_operation_can_be_finished_after_a_removal(start: &str, finish: &str) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(&format!("{RIVALS} {start} || true; git branch -D side"));
    assert!(
        tree.findings()
            .iter()
            .any(|finding| finding.starts_with("operation"))
    );
    let status = tree.git("status");

    lab.assert_survives_removal(&tree);

    assert_eq!(tree.git("status"), status);
    tree.sh(&format!("{finish}; git fsck --no-dangling"));
    assert_eq!(tree.git("branch --show-current"), "login");
}
cases!(an_operation_can_be_finished_after_a_removal {
    merge: (
        "git merge side",
        "git checkout --theirs a.txt; git commit -a --no-edit; git show HEAD^2"
    ),
    merge_that_changes_nothing: (
        "git merge -s ours --no-commit side",
        "git commit --no-edit; git show HEAD^2"
    ),
    rebase: ("git rebase side", "git add a.txt; git rebase --continue"),
    rebase_aborted: (
        "git rebase --apply side",
        "git rebase --abort; grep ours a.txt"
    ),
    rebase_with_an_autostash: (
        "echo mine > b.txt; git rebase --autostash side",
        "git rebase --skip; grep mine b.txt"
    ),
    cherry_picks_still_to_come: (
        "git checkout -q side; touch more; git add more; git commit -qm more; git checkout -q -; git cherry-pick side~ side",
        "git add a.txt; git cherry-pick --continue; test -e more",
    ),
    revert: ("git revert side", "git add a.txt; git revert --continue"),
    bisect: (
        "git commit --allow-empty -m 2; git commit --allow-empty -m 3; git bisect start HEAD main",
        "git bisect good; git bisect reset"
    ),
});

fn commits_that_only_the_tree_knows_outlive_it(script: &str) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(&format!(
        "echo work > a.txt; git commit -qam mine; {script}"
    ));

    lab.wt("rm login").success();
    lab.wait_until_idle();
    lab.collect_garbage();

    assert!(lab.holds("work\n"));
}
cases!(commits_that_only_the_tree_knows_outlive_it {
    in_its_reflog: ("git reset -q --hard HEAD~"),
    under_a_ref_of_its_own: ("git update-ref refs/worktree/keep HEAD; git reset -q --hard HEAD~; git reflog expire --expire=now --all"),
});

fn work_that_a_submodule_keeps_out_of_sight_survives(hide: &str, show: &str) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(&format!("{SUBMODULE} cd lib; {hide}"));
    assert_eq!(tree.findings(), ["submodule lib"]);

    lab.assert_survives_removal(&tree);

    assert_eq!(tree.at("lib").sh(show), "work");
}
cases!(work_that_a_submodule_keeps_out_of_sight_survives {
    on_a_branch: (
        "git checkout -qb mine; echo work > lib.txt; git commit -qam mine; git checkout -q main",
        "git show mine:lib.txt"
    ),
    in_its_stash: (
        "echo work > lib.txt; git stash -q",
        "git show stash:lib.txt"
    ),
    ignored: (
        "git config core.excludesFile ~/ignore; echo .env > ~/ignore; echo work > .env",
        "cat .env"
    ),
});

#[test]
fn a_named_pipe_or_a_read_only_folder_does_not_stop_a_removal() {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    tree.sh(
        "mkfifo pipe pipe.db; mkdir -p node_modules/mod; echo rebuildable > node_modules/mod/out; chmod -R a-w node_modules docs src",
    );

    lab.assert_survives_removal(&tree);

    assert!(!lab.has_on_disk("rebuildable"));
}
