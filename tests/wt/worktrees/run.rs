//! `wt run`: a command in a tree of its own.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use crate::lab::*;

/// Starts `wt run` on a script, and waits until the script has reached `ready`.
fn start(lab: &Lab, script: &str) -> Child {
    let script = format!("ready() {{ touch ~/ready; while :; do sleep 0.1; done; }}; {script}");
    let mut wt = lab.command("wt");
    wt.args(["run", "--name", "job", "--", "sh", "-c", &script])
        .stdin(Stdio::null())
        .stderr(Stdio::null());
    let child = wt.spawn().unwrap();
    wait_until("the command is ready", || lab.home.has("ready"));
    child
}

/// How a process ended, as a shell would tell it.
fn status(mut child: Child) -> i32 {
    wait_until("wt has ended", || child.try_wait().unwrap().is_some());
    let status = child.wait().unwrap();
    status
        .code()
        .or(status.signal().map(|signal| 128 + signal))
        .unwrap()
}

#[test]
fn input_output_arguments_and_status_are_the_commands() {
    let lab = Lab::new();
    lab.root.write_script(
        "bin/agent",
        r#"cat; printf '[%s]' "$@"; echo complaint >&2; exit 9"#,
    );

    let ran = lab.pipe("prompt\n", "wt run -- agent --name '' 'a b' -- $'\\xff'");

    ran.code(9)
        .stdout(&b"prompt\n[--name][][a b][--][\xff]"[..])
        .stderr(contains("complaint"));
}

fn afterwards(cleanup: &str, script: &str, tree_stays: bool, branch_stays: bool) {
    let lab = Lab::new();
    lab.git(&format!("config wt.cleanup {cleanup}"));

    lab.wt(&format!("run --name job -- sh -c '{script}'"))
        .success();
    lab.wait_until_idle();

    assert_eq!(
        (lab.has(".worktrees/job"), lab.has_branch("job")),
        (tree_stays, branch_stays)
    );
    assert_eq!(lab.holds("work\n"), script.contains("work >"));
}
cases!(afterwards {
    an_unused_tree_goes: ("unused", "true", false, false),
    a_cache_is_no_use: (
        "unused",
        "mkdir node_modules; touch node_modules/out",
        false,
        false
    ),
    an_edit_stays: ("unused", "echo work > a.txt", true, true),
    an_ignored_file_stays: ("unused", "echo KEY=1 > .env", true, true),
    a_commit_stays: (
        "unused",
        "echo work > a.txt; git commit -qam mine",
        true,
        true
    ),
    a_pushed_commit_stays: (
        "unused",
        "echo work > a.txt; git commit -qam mine; git push -q origin job",
        true,
        true
    ),
    never_keeps_an_unused_tree: ("never", "true", true, true),
    always_saves_first: ("always", "echo work > a.txt", false, true),
});

#[test]
fn a_tree_that_was_there_before_is_not_removed() {
    let lab = Lab::new();
    let tree = lab.new_tree("job");

    lab.wt("run --name job -- pwd -P")
        .success()
        .stdout(format!("{tree}\n"));

    assert!(tree.exists());
}

fn the_same_name_resumes_the_work(between: &str) {
    let lab = Lab::new();
    let left = lab.wt(&format!(
        "run --name job -- sh -c {}",
        shell_words::quote(&format!("{WORK} git status -s"))
    ));
    lab.wait_for_wip("job");
    lab.sh(between);

    lab.wt("run --name job -- git status -s")
        .success()
        .stdout(left.out() + "\n");
}
cases!(the_same_name_resumes_the_work {
    in_place: (""),
    after_a_removal: ("wt rm job")
});

fn a_signal_reaches_the_command_and_its_last_words_are_saved(number: i32) {
    let lab = Lab::new();
    let wt = start(
        &lab,
        "trap 'echo last words > a.txt; exit 9' HUP INT QUIT TERM USR1; ready",
    );

    signal(wt.id(), number);

    assert_eq!(status(wt), 9);
    lab.wait_for_wip("job");
    assert_eq!(lab.show("job:a.txt"), "last words");
}
cases!(a_signal_reaches_the_command_and_its_last_words_are_saved {
    hup: (libc::SIGHUP),
    int: (libc::SIGINT),
    quit: (libc::SIGQUIT),
    term: (libc::SIGTERM),
    usr1: (libc::SIGUSR1),
});

#[test]
fn a_command_that_is_killed_looks_killed() {
    let lab = Lab::new();
    let wt = start(&lab, "echo work > a.txt; touch ~/ready; kill -9 $$");

    assert_eq!(status(wt), 137);
    lab.wait_for_wip("job");
}

#[test]
fn the_work_is_saved_when_wt_itself_is_killed() {
    let lab = Lab::new();
    lab.git("config wt.autosave false");
    let wt = start(&lab, "echo work > a.txt; ready");

    signal(wt.id(), libc::SIGKILL);

    assert_eq!(status(wt), 137);
    lab.wait_until_saved("work\n");
}

#[test]
fn on_a_terminal_the_command_gets_the_keys_and_job_control() {
    let lab = Lab::new();
    lab.root.write_script(
        "bin/agent",
        "trap 'echo interrupted >> keys.txt; echo interrupted' INT; trap 'echo continued' CONT; echo listening
        until read -r line && test \"$line\" = bye; do :; done",
    );
    let terminal = lab.terminal(Shell::Bash);

    terminal.press("wt run --name job -- agent\n");
    terminal.wait_for("listening");
    terminal.press("\x03");
    terminal.wait_for("interrupted");
    terminal.press("\x1a");
    terminal.wait_for("Stopped");
    terminal.press("fg\n");
    terminal.wait_for("continued");
    terminal.press("bye\n");

    lab.wait_for_wip("job");
    assert_eq!(lab.show("job:keys.txt"), "interrupted");
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let lab = Lab::new();

    assert_eq!(
        lab.sh("nohup wt run -- sh -c 'kill -HUP $$; echo alive'"),
        "alive"
    );
}

#[test]
fn the_command_runs_under_the_guard() {
    let lab = Lab::new();

    lab.sh("wt run -- sh -c 'echo work > a.txt; git reset -q --hard'");

    assert!(lab.holds("work\n"));
}

#[test]
fn a_tree_is_not_removed_from_under_a_job_that_the_command_left() {
    let lab = Lab::new();

    lab.sh("mkfifo ~/go; wt run --name job -- sh -c '(read _ < ~/go; echo late > a.txt) > /dev/null 2>&1 &'");
    lab.sh("echo > ~/go");

    lab.wait_for_wip("job");
}

#[test]
fn a_command_that_does_not_exist_leaves_no_tree() {
    let lab = Lab::new();

    lab.wt("run --name job -- no-such-agent")
        .failure()
        .stderr(contains("no-such-agent"));

    assert!(!lab.has(".worktrees/job") && !lab.has_branch("job"));
}
