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
