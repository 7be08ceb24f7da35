//! Many snapshots, many trees and deep folders. Work is counted, never timed.

use crate::lab::*;

/// Gives the tree's one snapshot a past of 60 autosaves, a minute apart, in one hour of last week.
const AN_HOUR_OF_AUTOSAVES: &str = r#"
    log=$(echo ~/.local/share/wt/*/logs/*.log); real=$(cat $log); id=$(echo "$real" | cut -d'"' -f4 | xargs)
    start=$(( ($(date +%s) / 3600 - 170) * 3600 ))
    for minute in $(seq 0 59); do
        new=$(echo $minute | git hash-object --stdin | tee ~/last); at=$((start + minute * 60))000
        echo "$real" | sed -E "s/$id/$new/; s/\"save\"/\"autosave\"/; s/\"(time|stamp)\":[0-9]+/\"\1\":$at/g"
    done > $log
    echo "$real" >> $log
"#;

fn old_autosaves_are_thinned_to_one_an_hour(flags: &str) {
    let lab = Lab::empty().with_repository(flags);
    let (tree, before) = lab.tree_with_work("login");
    lab.new_tree("other");
    lab.wt("save login --mode snapshot").success();
    lab.wait_until_idle();
    lab.sh(AN_HOUR_OF_AUTOSAVES);
    let kept = [
        lab.last_snapshot("login"),
        lab.home.read("last").trim().into(),
    ];
    let log = lab.in_vaults("logs/*.log").remove(0);
    let count = lab.snapshots("login").len();

    // The removal wakes a keeper, which strace follows to its end.
    lab.sh("rm -f .git/wt-state/maintained; strace -f -o ~/trace -e trace=/rename wt rm other");

    let left: Vec<_> = lab
        .snapshots("login")
        .iter()
        .map(|snapshot| snapshot["id"].clone())
        .collect();
    assert_eq!((count, left), (61, kept.map(Into::into).to_vec()));
    let rewrites = lab
        .home
        .read("trace")
        .lines()
        .filter(|line| line.contains(log.to_str().unwrap()))
        .count();
    assert_eq!(rewrites, 1);
    lab.sh("git gc -q --prune=now; rm -rf .worktrees/login");
    lab.assert_restores(&tree, &before);
}
cases!(old_autosaves_are_thinned_to_one_an_hour {
    in_one_pass: (""),
    with_sha256: ("--object-format=sha256"),
});

#[test]
fn many_trees_are_reaped_with_few_open_files() {
    let lab = Lab::in_memory();
    lab.sh("for n in $(seq 60); do wt new --no-sync tree$n; done");
    lab.wait_until_idle();

    lab.sh("ulimit -n 100; strace -f --seccomp-bpf -Z -o ~/trace -e trace=openat,pipe2 wt prune --older-than 0s");

    assert!(!lab.home.read("trace").contains("EMFILE"));
    assert_eq!(
        lab.sh("ls .worktrees; ls .git/wt-state/pending; find .git/wt-state/trash -name '*.txt'"),
        ""
    );
}

/// A shell can go deeper than any path can name.
fn a_tree_that_is_too_deep_to_read_stays(folder: &str) {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    let deep = "d/".repeat(700);
    tree.sh(&format!("for step in {folder} {deep} {deep} {deep}; do mkdir -p $step; cd $step; done; echo deep > file"));

    let refusal = lab
        .wt("rm login")
        .code(2)
        .stderr(contains("File name too long"))
        .stderr(contains("hint:"));
    assert!(refusal.get_output().stderr.len() < 1000);

    assert!(lab.holds(NOTES));
    assert_eq!(tree.sh("find . -name file -execdir cat {} +"), "deep");
    tree.sh(&format!("rm -rf {folder}"));
}
cases!(a_tree_that_is_too_deep_to_read_stays {
    ignored: ("data.db"),
    in_a_cache: ("node_modules")
});

#[test]
fn a_deep_tracked_file_survives_a_removal() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    let file = format!("{}file", "d/".repeat(1500));
    tree.write(&file, "committed");
    tree.sh("git add -A; git commit -qm deep");
    tree.write(&file, "edited");
    tree.write(&format!("node_modules/{file}"), "built");

    lab.sh("ulimit -n 256; wt list; wt rm login");
    lab.wait_until_idle();
    lab.sh("ulimit -n 256; wt restore login");

    assert_eq!(tree.read(&file), "edited");
    assert!(!tree.has("node_modules"), "the reaper did not finish");
    lab.sh("rm -rf .worktrees");
}

/// A checkout so slow that the clock moves on before it ends, and a hook that hides a file's line endings.
const SLOW_CHECKOUT_AND_HOOK: &str = r#"
    printf '* text=auto\nz filter=lfs\n' > .gitattributes; touch z; git add -A; git commit -qm attributes
    git config filter.lfs.smudge 'until [ ! -e src/lib.txt ] || [ ~/now -nt src/lib.txt ]; do touch ~/now; done; cat'
    git config filter.lfs.clean cat; mkdir -p .git/hooks
    printf '%s\n' '#!/bin/sh' "printf 'first b.txt\r\n' > b.txt; git add b.txt" \
        'until [ ~/now -nt b.txt ]; do touch ~/now; done' > .git/hooks/post-checkout
    chmod +x .git/hooks/post-checkout; git config checkout.workers 1
"#;

fn a_save_reads_what_was_written_since_the_checkout_and_no_more(make: &str) {
    let lab = Lab::new();
    lab.sh(SLOW_CHECKOUT_AND_HOOK);
    lab.guarded(make).success();
    let tree = lab.at(".worktrees/login");
    tree.git("update-index -q --refresh --force-write-index");
    let before = tree.state();
    lab.kill_everything();

    tree.sh("strace -f -b execve -o ~/trace -e trace=/open wt save");

    let trace = lab.home.read("trace");
    assert!(
        trace.contains("login/b.txt") && !trace.contains("login/src/lib.txt"),
        "{trace}"
    );
    lab.sh("rm -rf .worktrees/login");
    lab.assert_restores(&tree, &before);
}
cases!(
    a_save_reads_what_was_written_since_the_checkout_and_no_more {
        made_by_wt: ("wt new --no-sync login"),
        made_by_a_guarded_git: ("git worktree add -q .worktrees/login"),
        moved_since: ("wt new --no-sync login; echo /gone/.worktrees/login/.git > .git/worktrees/login/gitdir"),
    }
);

#[test]
fn expiring_many_trees_sweeps_the_store_once() {
    let lab = Lab::in_memory();
    lab.sh("for n in $(seq 12); do wt new --no-sync tree$n; echo KEY=$n > .worktrees/tree$n/.env; wt rm tree$n; done");
    lab.wait_until_idle();

    lab.sh("strace -f --seccomp-bpf -o ~/trace -e trace=/open wt prune --expire 0s");

    let trace = lab.home.read("trace");
    let listings = trace
        .lines()
        .filter(|line| line.contains("/store/.\"") || line.contains("/store\""));
    assert!((1..12).contains(&listings.count()));
    assert!(!lab.has_on_disk("KEY=7"));
}

#[test]
fn reapers_that_hang_do_not_hold_up_a_save() {
    let lab = Lab::in_memory();
    lab.sh("git config wt.autosave false; git config wt.sync false; echo 'c.txt filter=shout' > .gitattributes
        git config filter.shout.clean 'tr A-Z a-z'; git add -A; git commit -qm attributes; git push -q
        git config filter.shout.smudge 'case $(ps -o args= -p $(ps -o ppid= -p $PPID)) in *__keeper*)
            echo >> ~/hanging; exec sleep 600; esac; tr a-z A-Z'");
    lab.sh("for n in $(seq 13); do wt new tree$n; wt rm tree$n; done");
    wait_until("the reapers hang", || {
        lab.home.has("hanging") && lab.home.read("hanging").len() >= 12
    });
    let tree = lab.new_tree("login");
    tree.sh("rm .gitattributes c.txt; git commit -qam plain; echo work > new.txt");

    lab.terminal(Shell::Zsh).enter(&tree).kill();

    lab.wait_for_wip("login");
}
