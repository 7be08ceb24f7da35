//! What wt costs when it has nothing to do, and in memory. Counted, never timed.

use crate::lab::*;

/// The lines of an strace log that start a process. A thread is none.
fn spawns(trace: &str) -> Vec<&str> {
    let starts = |line: &&str| {
        ["fork(", "clone(", "clone3(", "execve("]
            .iter()
            .any(|call| line.contains(call))
    };
    trace
        .lines()
        .filter(starts)
        .filter(|line| !line.contains("CLONE_THREAD"))
        .collect()
}

fn an_ordinary_prompt_and_a_cd_inside_one_tree_start_no_process(shell: Shell) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    let real = lab.sh(&format!("command -v {}", shell.name()));
    // Without `-f`, only the shell is traced. With `-D` it keeps its pid, and its terminal.
    lab.root.write_script(
        &format!("bin/{}", shell.name()),
        &format!(r#"exec strace -D -o ~/trace -e trace=process,chdir,fchdir {real} "$@""#),
    );
    // Fish's own prompt runs git.
    let prompt = if shell == Shell::Fish {
        "function fish_prompt; end; function fish_title; end\n"
    } else {
        ""
    };
    let terminal = lab.terminal_with(shell, &format!("{prompt}{}", shell.init_line("")));

    for place in [&tree, &lab] {
        terminal.run(&format!("cd {place}"));
        let entering = lab.home.read("trace");
        for line in ["true", "cd src", "echo work > new.txt", "cd .."] {
            terminal.run(line);
        }

        let working = lab.home.read("trace").split_off(entering.len());
        assert!(
            !spawns(&entering).is_empty() && working.contains("chdir("),
            "the trace is blind"
        );
        assert_eq!(spawns(&working), [""; 0], "in {place}");
    }
}
in_every_shell!(an_ordinary_prompt_and_a_cd_inside_one_tree_start_no_process);

fn init_runs_no_git(shell: Shell) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");

    tree.sh(&format!(
        "strace -f -o ~/trace -e trace=process wt init {}",
        shell.name()
    ));

    let trace = lab.home.read("trace");
    assert_eq!(
        spawns(&trace).len(),
        1,
        "more than wt itself was started:\n{trace}"
    );
}
in_every_shell!(init_runs_no_git);

/// Runs wt, and returns the most memory that it or any git under it held, in megabytes.
fn peak_memory(lab: &Lab, arguments: &str) -> u64 {
    lab.sh(&format!("env time -o ~/peak -f %M wt {arguments}"));
    lab.home.read("peak").trim().parse::<u64>().unwrap() / 1000
}

/// `WT_TEST_FILE_MB=2048` tries a larger file.
#[test]
fn a_large_file_is_saved_and_restored_in_little_memory() {
    let megabytes = setting("WT_TEST_FILE_MB").unwrap_or(150);
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(&format!("head -c {megabytes}M /dev/urandom > data.bin"));
    let before = tree.state();

    let saving = peak_memory(&lab, "save login");
    lab.sh("rm -rf .worktrees/login");
    let restoring = peak_memory(&lab, "restore login");
    let removing = peak_memory(&lab, "rm login");

    say(&format!(
        "a {megabytes} MB file took {saving} MB to save, {restoring} MB to restore and {removing} MB to remove"
    ));
    assert!(saving.max(restoring).max(removing) < 100);
    lab.assert_restores(&tree, &before);
}
