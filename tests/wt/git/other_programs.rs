//! A program that is run from a wt shell behaves as it does without wt.

use crate::lab::*;

/// A test suite's repository, in which no shell stands.
const MAKE_REPOSITORY: &str =
    "cd $LAB; git init -q r; cd r; echo a > a; git add a; git commit -qm a";

/// Runs a script as a program that the terminal's shell has started.
fn run_suite(lab: &Lab, terminal: &Terminal, script: &str) {
    lab.root.write_script("suite", &format!("set -e\n{script}"));
    terminal.run("$LAB/suite");
}

fn a_suite_can_delete_its_repository_at_once(test: &str) {
    let lab = Lab::new();
    let terminal = lab.terminal(Shell::Bash);

    let once = format!("{MAKE_REPOSITORY}; {test}; cd ..; rm -rf r w; test ! -e r");
    run_suite(
        &lab,
        &terminal,
        &format!("for i in 1 2 3 4 5 6 7 8; do {once}; done"),
    );

    assert!(
        !terminal.screen().contains("wt: "),
        "the prompt speaks of a repository that is gone"
    );
    terminal.exit();
    lab.wait_until_idle();
    assert!(!lab.root.has("r"));
    assert_eq!(lab.wt("list --all --json").rows().len(), 1);
}
cases!(a_suite_can_delete_its_repository_at_once {
    after_adding_a_tree: ("git worktree add -q ../w; echo y > ../w/g"),
    after_removing_a_tree: ("git worktree add -q ../w; echo y > ../w/g; git worktree remove -f ../w"),
    after_a_reset_in_a_tree: ("git worktree add -q ../w; echo y > ../w/a; git -C ../w reset -q --hard"),
    after_deleting_a_branch: ("git switch -qc b; git commit -q --allow-empty -m b; git switch -q -; git branch -qD b"),
});

#[test]
fn the_main_checkout_of_a_suites_repository_is_left_alone() {
    let lab = Lab::new();
    let terminal = lab.terminal(Shell::Bash);

    let test = "echo b > a; git reset -q --hard; echo c > c; git clean -fdq; echo d > a; git stash -q; git stash drop";
    run_suite(&lab, &terminal, &format!("{MAKE_REPOSITORY}; {test}"));

    assert!(!lab.root.has("r/.git/wt-state"));
}

#[test]
fn a_manager_that_is_started_outside_the_repository_loses_nothing() {
    let lab = Lab::new();
    let terminal = lab.terminal(Shell::Zsh);

    let manager = "git worktree add -q ../w; echo work > ../w/g; git worktree remove -f ../w; git branch -qD w";
    run_suite(
        &lab,
        &terminal,
        &format!("{MAKE_REPOSITORY}; {manager}; ls .git/hooks > ../hooks"),
    );

    assert!(
        lab.root
            .read("hooks")
            .lines()
            .all(|hook| hook.ends_with(".sample"))
    );
    terminal.wait_for("&& wt restore w");
    lab.root.at("r").wt("restore w").success();
    assert_eq!(lab.root.read("w/g"), "work\n");
}

#[test]
fn a_tree_that_outlasts_its_maker_is_adopted_at_the_next_prompt() {
    let lab = Lab::new();
    let terminal = lab.terminal(Shell::Zsh);
    run_suite(
        &lab,
        &terminal,
        &format!("{MAKE_REPOSITORY}; git worktree add -q ../w"),
    );

    lab.root.write("w/notes.md", NOTES);

    wait_until("the tree is autosaved", || lab.root.at("r").holds(NOTES));
}

#[test]
fn the_last_removal_leaves_no_empty_folder_in_git() {
    let lab = Lab::new();
    lab.guarded("git worktree add -q --detach ../w; git worktree remove ../w")
        .success();
    assert!(!lab.has(".git/worktrees"));
}

#[test]
fn a_program_that_git_starts_by_name_is_guarded() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    lab.root
        .write_script("bin/git-gtr", r#"git worktree remove --force "$1""#);

    lab.guarded("git gtr .worktrees/login").success();

    assert!(!tree.exists());
    lab.assert_restores(&tree, &before);
}

fn the_guard_stays_first_when_an_environment_brings_its_own_git(shell: Shell) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    lab.sh("git config wt.autosave false; mkdir ../env; ln -s $(command -v git) ../env/git");
    let terminal = lab.terminal(shell).enter(&tree);

    terminal.run(if shell == Shell::Fish {
        "set -gx PATH $LAB/env $PATH"
    } else {
        "PATH=$LAB/env:$PATH"
    });
    terminal.run("echo lost > a.txt; git reset -q --hard");

    assert!(lab.holds("lost\n"));
}
in_every_shell!(the_guard_stays_first_when_an_environment_brings_its_own_git);

fn loading_prints_nothing_and_the_first_prompt_tells(shell: Shell) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    lab.work_and_close(&tree, WORK);

    let load = format!("cd {tree}\n{}", shell.init_line(""));
    let terminal = lab.terminal_with(shell, &format!("{load}echo end of the start-up file"));

    terminal.wait_for("Resumed login");
    let screen = terminal.screen();
    assert!(
        screen.find("end of the start-up file").unwrap() < screen.find("wt: ").unwrap(),
        "{screen}"
    );
}
in_every_shell!(loading_prints_nothing_and_the_first_prompt_tells);

#[test]
fn many_guarded_commands_make_one_notice() {
    let lab = Lab::new();
    lab.git("config wt.autosave false");
    let terminal = lab.terminal(Shell::Zsh).enter(&lab.new_tree("login"));

    terminal.run("sh -c 'for i in 1 2 3 4 5; do echo $i >> a.txt; git checkout -q -- a.txt; done'");

    terminal.wait_for("5 saves");
    assert_eq!(terminal.screen().matches("wt: ").count(), 1);
}

#[test]
fn head_may_be_a_symbolic_link() {
    let lab = Lab::new();
    lab.sh("git config core.preferSymlinkRefs true; git worktree add -q ../w; git branch other");
    let tree = lab.root.at("w");
    tree.sh("git checkout -qb linked; echo work > a.txt");

    tree.guarded("git checkout -qf other").success();

    assert!(lab.holds("work\n"));
}

#[test]
fn an_unreadable_file_stops_only_a_command_that_would_destroy_it() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("echo more >> a.txt; echo mine > b.txt; echo secret > new.txt; chmod 0 b.txt new.txt");

    tree.guarded("git restore a.txt").success();
    tree.guarded("git restore b.txt")
        .code(128)
        .stderr(contains("b.txt"));
    tree.guarded("git clean -fq")
        .code(128)
        .stderr(contains("new.txt"));

    assert!(lab.holds("first a.txt\nmore\n") && tree.has("new.txt"));
}

#[test]
fn where_wt_cannot_write_git_runs_with_a_warning() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.write("new.txt", "new");
    lab.wait_until_idle();
    lab.sh("chmod -R a-w .git");

    let cleaned = tree.guarded("git clean -fq");

    lab.sh("chmod -R u+w .git");
    cleaned
        .success()
        .stderr(contains("git runs with nothing saved"));
    assert!(!tree.has("new.txt"));
}

#[test]
fn a_trace_of_git_has_none_of_wts_calls() {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");

    tree.guarded("GIT_TRACE=$LAB/trace git reset -q --hard")
        .success();

    assert_eq!(lab.root.read("trace").lines().count(), 1);
}

#[test]
fn a_walk_through_many_repositories_leaves_one_keeper() {
    let lab = Lab::new();
    lab.root.sh("for i in $(seq 20); do git init -q r$i; done");
    let terminal = lab.terminal(Shell::Zsh);

    terminal.run("for i in {1..20}; do cd $LAB/r$i; done");

    wait_until("one keeper is left", || lab.keepers().len() <= 1);
    terminal.run("cd /");
    wait_until("no keeper is left", || lab.keepers().is_empty());
}

#[cfg(target_os = "linux")]
fn a_visit_by_root_leaves_nothing_of_roots(script: &str) {
    if !runs_as_root() {
        return;
    }
    let lab = Lab::new();
    lab.sh(
        "git worktree add -q ../w; echo work > ../w/a.txt; git config --global safe.directory '*'",
    );
    lab.sh("chmod -R a+rwX $LAB; chown -R 65534:65534 $LAB/repo $LAB/w");

    lab.root.sh(script);
    lab.wait_until_idle();

    // The lab's commands lack root's right to look into the owner's private folder.
    let mut find = assert_cmd::Command::new("find");
    find.current_dir(&lab.path)
        .args([".git", "-path", "*wt*", "-user", "root"])
        .assert()
        .success()
        .stdout("");
}
#[cfg(target_os = "linux")]
cases!(a_visit_by_root_leaves_nothing_of_roots {
    in_a_shell: (r#"eval "$(wt init bash)"; cd repo; cd ../w; git checkout -q -- b.txt"#),
    to_save_and_lift: ("cd w; wt save; wt lift $PWD"),
});
