//! `wt switch`: to a tree, a removed tree, or a branch that has none.

use crate::lab::*;

fn the_work_is_as_it_was_left(meanwhile: &str, name: &str) {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    lab.sh(meanwhile);
    let terminal = lab.terminal(Shell::Bash);

    assert_eq!(
        terminal.output(&format!("wt switch {name} && pwd")),
        tree.to_string()
    );

    tree.assert_is(&before);
}
cases!(the_work_is_as_it_was_left {
    saved: ("wt save login", "login"),
    stashed: ("wt save login --mode stash", ".worktrees/login"),
    removed: ("wt rm login", "login"),
    deleted: ("wt save login; rm -rf .worktrees", "login"),
});

#[test]
fn a_local_branch_gets_a_tree() {
    let lab = Lab::new();
    lab.sh("git checkout -qb fix/tls; git commit -q --allow-empty -m mine; git checkout -q main");
    let tip = lab.rev("fix/tls");

    let tree = lab.at(lab.wt("switch fix/tls").success().out());

    assert_eq!(
        (tree.git("branch --show-current"), tree.rev("HEAD")),
        ("fix/tls".into(), tip)
    );
}

fn a_remote_branch_gets_a_tree_that_tracks_it(name: &str) {
    let lab = Lab::new();
    let theirs = lab.colleague_pushes("git checkout -qb review; git config push.default current");
    lab.git("fetch -q");

    let tree = lab.at(lab.wt(&format!("switch {name}")).success().out());

    assert_eq!(
        (tree.git("branch --show-current"), tree.rev("HEAD")),
        ("review".into(), theirs)
    );
    assert_eq!(
        tree.git("rev-parse --abbrev-ref @{upstream}"),
        "origin/review"
    );
}
cases!(a_remote_branch_gets_a_tree_that_tracks_it {
    by_its_name: ("review"),
    with_its_remote: ("origin/review")
});

#[test]
fn each_terminal_has_its_own_previous_tree() {
    let lab = Lab::new();
    let (first, second) = (lab.terminal(Shell::Zsh), lab.terminal(Shell::Fish));
    assert_eq!(first.status_of("wt switch -"), 2);

    first.run("wt new one; wt new two");
    second.run("wt new three; wt new four");

    assert!(first.output("wt switch -; pwd").ends_with("/one"));
}

fn the_picker(keys: &str, place: &str) {
    let lab = Lab::new();
    lab.sh("wt new api; wt new login-form; wt new search");
    let terminal = lab.terminal(Shell::Bash);

    terminal.press("TERM=xterm wt switch; pwd > ~/picked; mv ~/picked ~/place\n");
    terminal.wait_for("login-form");
    terminal.press(keys);

    wait_until("the picker has closed", || lab.home.has("place"));
    assert_eq!(lab.home.read("place"), format!("{}{place}\n", *lab));
}
cases!(the_picker {
    finds_a_tree_by_a_few_letters: ("lgfrm\r", "/.worktrees/login-form"),
    can_be_left: ("\x1b", "")
});

#[test]
fn without_a_terminal_there_is_no_picker() {
    let lab = Lab::new();
    lab.new_tree("login");

    lab.wt("switch").code(2).stderr(contains("hint"));
}

#[test]
fn a_tree_that_lacks_commits_of_the_remote_branch_says_so() {
    let lab = Lab::new();
    lab.new_tree("alice");
    lab.sh("git commit -q --allow-empty -m hers; git push -q origin main:alice");

    lab.wt("switch origin/alice")
        .success()
        .stderr(contains("lacks 1 commit of origin/alice"));
}

#[test]
fn a_remote_branch_leads_to_its_tree_the_second_time_too() {
    let lab = Lab::new();
    lab.git("push -q origin main:alice");
    let tree = lab.at(lab.wt("switch origin/alice").success().out());

    assert_eq!(
        lab.wt("switch origin/alice").success().out(),
        tree.to_string()
    );
    tree.sh("echo work > notes; cd ../..; wt rm alice; wt switch origin/alice");
    assert_eq!(tree.status(), "?? notes");
}
