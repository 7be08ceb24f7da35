//! What wt adds to every shell start, prompt and git call.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::pair::{alternate, print_fact, print_ratio};
use crate::support::process::{Keeper, Process, measure, settle};
use crate::support::repo::Repo;
use crate::support::sandbox::Sandbox;
use crate::support::terminal::{SHELLS, Terminal};
use crate::{Plan, Row, worktrunk};

const ROUNDS: usize = 300;

pub fn measure_rows(plan: &Plan, sandbox: &Sandbox) -> Result<()> {
    if !plan.wants_any(&[Row::Init, Row::Shell, Row::Guard, Row::Prompt]) {
        return Ok(());
    }
    let repo = Repo::new(sandbox, 100, 1)?;
    let tree = repo.tree(&repo.new_trees(1)?[0]);
    if plan.wants(Row::Init) {
        init(sandbox, &tree)?;
    }
    if plan.wants(Row::Shell) {
        new_shell(sandbox, &repo.path)?;
    }
    if plan.wants(Row::Guard) {
        guard(sandbox, &tree)?;
    }
    if plan.wants(Row::Prompt) {
        prompt(sandbox, &tree)?;
    }
    Ok(())
}

fn init(sandbox: &Sandbox, tree: &Path) -> Result<()> {
    let mut ours = sandbox.command(tree, "wt", &["init", "zsh"])?;
    let mut theirs = sandbox.command(
        tree,
        worktrunk::binary()?,
        &["config", "shell", "init", "zsh"],
    )?;
    let script = |command: &mut Command| -> Result<String> {
        let script = measure(command)?.1;
        let check = format!("{script}\n(( $+functions[wt] ))");
        measure(&mut sandbox.command(sandbox.root(), "zsh", &["-fc", &check])?)
            .context("an init script defines no wt")?;
        Ok(script)
    };
    let (our_script, their_script) = (script(&mut ours)?, script(&mut theirs)?);
    let [ours, theirs] = alternate(
        ROUNDS,
        [&mut || printing(&mut ours, &our_script), &mut || {
            printing(&mut theirs, &their_script)
        }],
    )?;
    print_ratio(
        ("`wt init zsh`", &ours),
        ("worktrunk's `config shell init zsh`", &theirs),
        Some(0.25),
    );
    Ok(())
}

fn new_shell(sandbox: &Sandbox, checkout: &Path) -> Result<()> {
    let first = Terminal::open(sandbox, "zsh", checkout)?;
    let keeper = Keeper::at_rest()?;
    let start = |line: &str| {
        let time = Terminal::time_to_first_prompt(sandbox, checkout, line)?;
        keeper.wait_until_quiet(Duration::from_millis(50))?;
        Ok(time)
    };
    let peer = format!(
        "eval \"$('{}' config shell init zsh)\"",
        worktrunk::binary()?.display()
    );
    let [ours, theirs] = alternate(
        60,
        [&mut || start("eval \"$(wt init zsh)\""), &mut || {
            start(&peer)
        }],
    )?;
    first.hang_up()?;
    settle()?;
    print_ratio(
        ("a new zsh in a repository, up to its prompt", &ours),
        ("the same with worktrunk", &theirs),
        Some(1.0),
    );
    Ok(())
}

fn guard(sandbox: &Sandbox, tree: &Path) -> Result<()> {
    let args = ["rev-parse", "HEAD"];
    let head = sandbox.git(tree, &args)?;
    let mut guarded = sandbox.guarded_git(tree, &args)?;
    let mut plain = sandbox.command(tree, "git", &args)?;
    let [guarded, plain] = alternate(
        ROUNDS,
        [&mut || printing(&mut guarded, &head), &mut || {
            printing(&mut plain, &head)
        }],
    )?;
    print_ratio(
        ("guarded `git rev-parse HEAD`", &guarded),
        ("plain git", &plain),
        Some(1.6),
    );
    Ok(())
}

fn printing(command: &mut Command, expected: &str) -> Result<Duration> {
    settle()?;
    let (cost, output) = measure(command)?;
    ensure!(output == expected, "{command:?} printed {output:?}");
    Ok(cost.wall)
}

fn prompt(sandbox: &Sandbox, tree: &Path) -> Result<()> {
    for shell in SHELLS {
        let mut terminal = Terminal::open(sandbox, shell, tree)?;
        // No keeper would mean no session, and nothing to measure.
        Keeper::at_rest()?;
        let lines = [
            "true",
            "cd part0",
            "cd area0/module0",
            "cd ../../..",
            "true",
        ];
        let started = starts_a_process(&mut terminal, &lines)?;
        ensure!(
            starts_a_process(&mut terminal, &["env true"])?,
            "cannot see {shell}'s children"
        );
        terminal.hang_up()?;
        settle()?;

        let found = if started { "a process" } else { "no process" };
        print_fact(
            &format!("a prompt, and a `cd` inside one tree, in {shell}"),
            found,
            "no process",
            !started,
        );
    }
    Ok(())
}

fn starts_a_process(terminal: &mut Terminal, lines: &[&str]) -> Result<bool> {
    let before = Process::read(terminal.pid).context("the shell has gone")?;
    lines.iter().try_for_each(|line| terminal.run(line))?;
    let running = before.has_children();
    let after = Process::read(terminal.pid).context("the shell has gone")?;
    Ok(running || after.child_faults != before.child_faults)
}
