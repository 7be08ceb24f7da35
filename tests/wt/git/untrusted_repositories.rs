//! Entering an unpacked repository runs nothing that its config or hooks name.

use crate::lab::*;

/// A repository with a tree, as it might come out of an archive: each program that git could be
/// made to run only notes in `~/ran` that it was.
fn unpacked() -> (Lab, Folder, State) {
    let lab = Lab::new();
    lab.git("worktree add -q .worktrees/login");
    let tree = lab.at(".worktrees/login");
    tree.sh(&format!(
        "{SUBMODULE} {WORK} echo work > lib/lib.txt; git init -q dep; echo plain > api.key"
    ));
    tree.write(
        ".gitattributes",
        "*.txt filter=one diff=one\n*.key filter=Two.x=y\n*.md filter=three\n",
    );
    let before = tree.state();
    lab.root.write_script(
        "bin/tell",
        r#"echo "$1" >> ~/ran; test "$1" = clean && exec cat"#,
    );
    for hook in [
        "reference-transaction",
        "post-index-change",
        "post-checkout",
        "pre-commit",
        "pre-auto-gc",
    ] {
        lab.write_script(&format!(".git/hooks/{hook}"), &format!("tell {hook}; true"));
    }
    tree.sh("
        : > ~/ran; echo '* filter=one' > $(git -C lib rev-parse --git-path info/attributes)
        for repository in . lib dep; do
            git -C $repository config filter.one.clean 'tell clean'
            git -C $repository config core.fsmonitor 'tell fsmonitor'
        done
        for key in filter.one.smudge diff.one.textconv diff.external gpg.program core.sshCommand core.pager \\
            core.alternateRefsCommand wt.setup wt.teardown hook.mine.command; do git config $key \"tell $key\"; done
        git config hook.mine.event reference-transaction; git config commit.gpgSign true
        git config remote.origin.url mock:repo.git; git config wt.hooks false
        git config include.path more; git config -f ../../.git/more filter.Two.x=y.clean 'tell clean'
        git config extensions.worktreeConfig true; git config --worktree filter.three.process 'tell process'
    ");
    (lab, tree, before)
}

fn a_session_saves_the_work_and_runs_nothing(mode: &str) {
    let (lab, tree, before) = unpacked();
    lab.git(&format!("config wt.mode {mode}"));

    let terminal = lab.terminal(Shell::Zsh).enter(&tree);
    wait_until("there is an autosave", || lab.has_snapshots());
    terminal.exit();
    lab.wait_until_idle();
    lab.terminal(Shell::Bash).enter(&tree).kill();
    lab.wait_until_idle();

    assert_eq!(lab.home.read("ran"), "");
    assert!(
        !lab.git_holds("plain\n"),
        "a file went into git without its filter"
    );
    lab.sh("rm -rf .worktrees/login; wt restore login --to ../copy");
    assert_eq!(lab.root.read("copy/api.key"), "plain\n");
    assert_eq!(lab.root.at("copy").files()["a.txt"], before.files["a.txt"]);
}
cases!(a_session_saves_the_work_and_runs_nothing {
    commit: ("commit"),
    stash: ("stash")
});

/// Whether a session's end runs the repository's own filter.
fn runs_its_filter(lab: &Lab, tree: &Folder) -> bool {
    tree.sh(
        "git config filter.mine.clean 'touch ~/ran; cat'; echo '*.key filter=mine' > .gitattributes
        echo $$ > api.key; rm -f ~/ran",
    );
    lab.terminal(Shell::Zsh).enter(tree).exit();
    lab.wait_until_idle();
    lab.home.has("ran")
}

fn trust_comes_with(action: &str, trusted: bool) {
    let lab = Lab::new();
    lab.sh(&format!(
        "git worktree add -q ../login; git worktree add -q ../spare; {action}"
    ));
    lab.wait_until_idle();

    assert_eq!(runs_its_filter(&lab, &lab.root.at("login")), trusted);
}
cases!(trust_comes_with {
    making_a_tree: ("wt new other", true),
    saving_one: ("wt save spare", true),
    removing_one: ("wt rm spare", true),
    a_guarded_add: (
        "wt guard -- git worktree add -q ../other; rm -rf ../other",
        true
    ),
    a_guarded_removal: ("wt guard -- git worktree remove ../spare", true),
    but_not_with_looking: (
        "wt list; wt log; wt check spare; wt guard -- git status",
        false
    ),
});

#[test]
fn trust_does_not_travel_in_the_archive() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");

    lab.set_env("XDG_STATE_HOME", &format!("{}/another user", lab.home));

    assert!(!runs_its_filter(&lab, &tree));
}

#[test]
fn the_users_own_filters_always_run() {
    let lab = Lab::new();
    lab.sh("git worktree add -q ../login; git config --global filter.crypt.clean 'tr a-z n-za-m'");
    let tree = lab.root.at("login");
    tree.sh("echo '*.key filter=crypt' > .gitattributes; echo plain > api.key");

    lab.terminal(Shell::Zsh).enter(&tree).exit();

    lab.wait_until_saved("cynva\n");
}

#[test]
fn a_partial_clone_is_not_made_to_fetch() {
    let lab = Lab::new();
    lab.root.write_script("bin/ssh", "touch ~/ran; exit 255");
    lab.root.sh("git -C origin.git config uploadpack.allowFilter true; rm -rf repo
        git clone -qn --filter=blob:none file://$LAB/origin.git repo; cd repo; git remote set-url origin mock:repo.git
        git worktree add -q --no-checkout ../login; cd ../login; git read-tree HEAD; echo work > a.txt; rm -f ~/ran");

    lab.terminal(Shell::Zsh).enter(&lab.root.at("login")).exit();
    wait_until("there is a snapshot", || lab.has_snapshots());
    lab.wait_until_idle();

    assert!(!lab.home.has("ran"));
}
