//! A command that the user typed logs in as their git does. Background work never asks.

use crate::lab::*;

/// A remote that lets in only those whose `GIT_ASKPASS` or terminal gives the password, as git's own helpers do.
fn with_a_remote_that_asks() -> Lab {
    let lab = Lab::new();
    lab.root.write_script(
        "bin/git-remote-asking",
        r#"printf 'protocol=https\nhost=example.invalid\nusername=me\n' | git credential fill | grep -qx password=sesame || exit 1
        unset GIT_OBJECT_DIRECTORY; exec git remote-ext "$1" "git %s $LAB/origin.git""#,
    );
    lab.home
        .write_script("askpass", "touch ~/asked; echo sesame");
    lab.sh("git remote set-url origin asking::origin");
    lab
}

#[test]
fn a_new_tree_and_a_backup_log_in_by_git_askpass() {
    let lab = with_a_remote_that_asks();
    let newest = lab.colleague_pushes("echo new > b.txt");
    lab.set_env("GIT_ASKPASS", &lab.home.at("askpass").to_string());

    assert_eq!(lab.new_tree("login").rev("HEAD"), newest);
    lab.sh("echo work > a.txt; wt backup on; wt backup status");
}

#[test]
fn the_terminal_is_asked_for_a_password() {
    let lab = with_a_remote_that_asks();
    let newest = lab.colleague_pushes("echo new > b.txt");
    let terminal = lab.terminal(Shell::Bash);

    terminal.press("wt new login\n");
    terminal.wait_for("Password for");
    terminal.press("sesame\n");

    terminal.wait_for(".worktrees/login");
    assert_eq!(lab.rev("login"), newest);
}

#[test]
fn the_keeper_never_asks() {
    let lab = with_a_remote_that_asks();
    lab.set_env("GIT_ASKPASS", &lab.home.at("askpass").to_string());
    let (tree, _) = lab.tree_with_work("login");
    lab.sh("wt backup on");
    lab.wait_until_idle();
    lab.home.sh("rm asked");

    lab.work_and_close(&tree, "echo more > more.txt");

    assert!(!lab.home.has("asked"));
    lab.wt("doctor").stdout(contains("the last backup failed"));
}
