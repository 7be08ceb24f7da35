//! Many snapshots, many trees and deep folders. Work is counted, never timed.

use crate::lab::*;

/// Gives the tree's one snapshot a past of 60 autosaves, a minute apart, in one hour of last week.
const AN_HOUR_OF_AUTOSAVES: &str = r#"
    ref=$(git for-each-ref --format='%(refname)' 'refs/wt/*/snapshot'); real=$(git rev-parse $ref)
    start=$(( ($(date +%s) / 3600 - 170) * 3600 ))
    for minute in $(seq 0 59); do
        git cat-file commit $real | sed "s/Reason: save/Reason: autosave/; s/> [0-9]* +0000/> $((start + minute * 60)) +0000/" |
            git hash-object -w -t commit --stdin | tee ~/last | xargs git update-ref -m autosave $ref
    done
    git update-ref -m save $ref $real; git pack-refs --all
"#;

fn old_autosaves_are_thinned_to_one_an_hour(flags: &str) {
    let has_reftable = flags.contains("reftable");
    if has_reftable && !git_is_at_least(45, "reftable") {
        return;
    }
    let lab = Lab::empty().with_repository(flags);
    let (tree, before) = lab.tree_with_work("login");
    lab.new_tree("other");
    lab.wt("save login --mode snapshot").success();
    lab.wait_until_idle();
    lab.sh(AN_HOUR_OF_AUTOSAVES);
    let kept = [lab.last_snapshot("login"), lab.home.read("last").trim().into()];
    let log_modes = || lab.sh("find .git -path '*/logs/refs/wt/*' -name snapshot -printf '%m\n' | sort -u");
    let (modes, count) = (log_modes(), lab.snapshots("login").len());

    // The removal wakes a keeper, which strace follows to its end.
    lab.sh("rm -f .git/wt-state/maintained; strace -f -o ~/trace -e trace=/rename wt rm other");

    let left: Vec<_> = lab.snapshots("login").iter().map(|snapshot| snapshot["id"].clone()).collect();
    assert_eq!((count, left), (61, kept.map(Into::into).to_vec()));
    assert_eq!((log_modes(), lab.sh("git fsck --no-dangling 2>&1; find .git/refs -name '*.lock'")), (modes, "".into()));
    let rewrites = lab.home.read("trace").lines().filter(|line| line.contains("/logs/refs/wt/")).count();
    assert_eq!(rewrites, usize::from(!has_reftable));
    lab.sh("git gc -q --prune=now; rm -rf .worktrees/login");
    lab.assert_restores(&tree, &before);
}
cases!(old_autosaves_are_thinned_to_one_an_hour {
    in_one_pass: ("--shared=group"),
    with_sha256: ("--object-format=sha256"),
    with_reftable: ("--ref-format=reftable"),
});

#[test]
fn many_trees_are_reaped_with_few_open_files() {
    let lab = Lab::in_memory();
    lab.sh("for n in $(seq 60); do wt new --no-sync tree$n; done");
    lab.wait_until_idle();

    lab.sh("ulimit -n 100; strace -f --seccomp-bpf -Z -o ~/trace -e trace=openat,pipe2 wt prune --older-than 0s");

    assert!(!lab.home.read("trace").contains("EMFILE"));
    assert_eq!(lab.sh("ls .worktrees; find .git/wt-state/trash -name a.txt"), "");
}

/// A shell can go deeper than any path can name.
fn a_tree_that_is_too_deep_to_read_stays(folder: &str) {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    let deep = "d/".repeat(700);
    tree.sh(&format!("for step in {folder} {deep} {deep} {deep}; do mkdir -p $step; cd $step; done; echo deep > file"));

    let refusal = lab.wt("rm login").code(2).stderr(contains("File name too long")).stderr(contains("hint:"));
    assert!(refusal.get_output().stderr.len() < 1000);

    assert!(lab.holds(NOTES));
    assert_eq!(tree.sh("find . -name file -execdir cat {} +"), "deep");
    tree.sh(&format!("rm -rf {folder}"));
}
cases!(a_tree_that_is_too_deep_to_read_stays { ignored: ("data.db"), in_a_cache: ("target") });

#[test]
fn a_deep_tracked_file_survives_a_removal() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    let file = format!("{}file", "d/".repeat(1500));
    tree.write(&file, "committed");
    tree.sh("git add -A; git commit -qm deep");
    tree.write(&file, "edited");
    tree.write(&format!("target/{file}"), "built");

    lab.sh("ulimit -n 256; wt list; wt rm login");
    lab.wait_until_idle();
    lab.sh("ulimit -n 256; wt restore login");

    assert_eq!(tree.read(&file), "edited");
    assert!(!tree.has("target"), "the reaper did not finish");
    lab.sh("rm -rf .worktrees");
}

#[test]
fn a_save_leaves_the_checkout_of_a_guarded_git_unread() {
    let lab = Lab::new();
    lab.sh("echo '* text=auto' > .gitattributes; git add -A; git commit -qm attributes");
    // The clock must have moved on since the checkout, as it has for all but the last files of a large one.
    lab.write_script(".git/hooks/post-checkout", "until [ ~/now -nt src/lib.txt ]; do touch ~/now; done");
    lab.guarded("git worktree add -q .worktrees/login").success();
    let tree = lab.at(".worktrees/login");
    tree.sh(r"printf 'dos\r\n' > b.txt; git commit -qam dos; git update-index -q --refresh --force-write-index");
    let before = tree.state();
    lab.kill_everything();

    tree.sh("strace -f -b execve -o ~/trace -e trace=/open wt save");

    let trace = lab.home.read("trace");
    assert!(trace.contains("login/b.txt") && !trace.contains("login/src/lib.txt"), "{trace}");
    lab.sh("rm -rf .worktrees/login");
    lab.assert_restores(&tree, &before);
}
