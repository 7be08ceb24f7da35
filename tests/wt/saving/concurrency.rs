//! Many wt processes at once, beside the user's own git and `git gc`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::lab::*;

/// Runs `job` for each number at the same time, while the user commits and collects garbage.
fn in_a_crowd<T: Send>(lab: &Lab, size: usize, job: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                lab.sh("echo line >> a.txt; git commit -qam mine");
                // Git's own gc may lose a race for a ref with any other git, and says so.
                lab.try_sh("git gc -q");
            }
        });
        let jobs: Vec<_> = (0..size)
            .map(|number| {
                let job = &job;
                scope.spawn(move || job(number))
            })
            .collect();
        let results: Vec<_> = jobs.into_iter().map(|job| job.join()).collect();
        done.store(true, Ordering::Relaxed);
        results.into_iter().map(Result::unwrap).collect()
    })
}

fn assert_tidy(lab: &Lab) {
    lab.wait_until_idle();
    assert_eq!(lab.locks(), "");
    lab.git("fsck --no-dangling");
}

#[test]
fn trees_are_made_saved_removed_and_restored_side_by_side() {
    let lab = Lab::new();

    in_a_crowd(&lab, 6, |number| {
        let mode = ["commit", "stash", "snapshot"][number % 3];
        let tree = lab.new_tree(&format!("tree-{number}"));
        for round in 0..3 {
            tree.sh(&format!(
                "echo {number} {round} | tee new-{round} .env >> b.txt"
            ));
            // Git's own gc may remove the folder in which `git add` is about to write.
            tree.sh("git add b.txt || git add b.txt || git add b.txt; echo more >> b.txt");
            let before = tree.state();
            lab.sh(&format!(
                "wt save tree-{number} --mode {mode}; wt list; wt rm tree-{number}"
            ));
            lab.assert_restores(&tree, &before);
        }
    });

    assert_tidy(&lab);
    assert_eq!(lab.git("stash list"), "");
}

#[test]
fn one_tree_is_saved_removed_and_restored_by_many() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    let commands = [
        "save login",
        "rm login",
        "restore login",
        "save login --mode stash",
        "prune --older-than 0s",
    ];

    in_a_crowd(&lab, 5, |number| {
        for round in 0..5 {
            let status = lab.wt(commands[(number + round) % 5]).get_output().status;
            assert!(matches!(status.code(), Some(0..=2)), "{status}");
        }
    });

    lab.wt("restore login");
    tree.assert_is(&before);
    assert_tidy(&lab);
}

#[test]
fn the_git_of_another_wt_is_no_user_of_a_tree() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    // Stops in the tree, once, for as long as the test needs it there.
    let pause = r#"case $PWD in */login) [ -e ~/paused ] || { : > ~/paused; read -r _ < ~/resume; } ;; esac"#;
    let (home, git) = (lab.at(lab.sh("echo ~").trim()), lab.sh("command -v git"));
    home.write_script("slow/git", &format!("{pause}\nexec {} \"$@\"", git.trim()));
    lab.sh("mkfifo ~/resume; PATH=~/slow:$PATH wt list > /dev/null 2>&1 &");
    wait_until("the other wt runs git in the tree", || home.has("paused"));

    let listed = lab.sh("wt list | grep login");
    let removed = lab.wt("rm login");
    lab.sh("echo > ~/resume");

    assert!(!listed.contains("git"), "{listed}");
    removed.success();
    lab.assert_restores(&tree, &before);
}

#[test]
fn a_git_that_wt_runs_for_the_user_is_a_user_of_the_tree() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    lab.sh(
        "mkfifo ~/input; wt run --name login -- git cat-file --batch <> ~/input > /dev/null 2>&1 &",
    );

    wait_until("git is listed", || {
        lab.sh("wt list | grep login").contains("git")
    });

    lab.wt("rm login").failure();
    assert!(tree.exists());
}

#[test]
fn of_many_who_want_one_name_exactly_one_gets_it() {
    let lab = Lab::new();

    let made = in_a_crowd(&lab, 6, |_| lab.wt("new login").succeeded());

    assert_eq!(made.iter().filter(|made| **made).count(), 1);
    assert_eq!(lab.at(".worktrees/login").findings(), [""; 0]);
    assert_tidy(&lab);
}

#[test]
fn the_users_commits_in_the_tree_are_never_lost_to_a_save() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");

    in_a_crowd(&lab, 3, |number| {
        for round in 0..10 {
            if number > 0 {
                tree.sh(&format!("echo {round} > draft-{number}; wt save || true"));
                continue;
            }
            // Git refuses to work while anybody holds the index, and then a user tries again.
            let commit = format!(
                "echo {round} > mine-{round}; git add mine-{round}; git commit -q --allow-empty -m 'round {round}'"
            );
            wait_until("the user has committed", || {
                tree.try_sh(&commit).succeeded()
            });
        }
    });

    assert_eq!(
        lab.git("log --format=%s login").matches("round ").count(),
        10
    );
    assert_eq!(
        lab.git("ls-tree --name-only login")
            .matches("mine-")
            .count(),
        10
    );
    assert_tidy(&lab);
}
