//! Both hooks around an agent's tool call, in a large tree with a keeper.

use std::fs;
use std::io::{Seek, Write};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use crate::pair::{alternate, pause, print_ratio, timed_after_a_pause};
use crate::session::{ROUNDS, git_status};
use crate::support::process::measure;
use crate::support::repo::{Repo, file_name, unique};

/// Sends the installed script what Claude Code does.
struct Agent<'a> {
    repo: &'a Repo<'a>,
    tree: &'a str,
    session: &'a str,
}

impl Agent<'_> {
    fn hook(&self, action: &str, mut message: Value) -> Result<Command> {
        let sandbox = self.repo.sandbox;
        let folder = self.repo.tree(self.tree);
        message["session_id"] = json!(self.session);
        message["cwd"] = json!(folder);
        let mut input = tempfile::tempfile()?;
        write!(input, "{message}")?;
        input.rewind()?;
        let script = sandbox.home().join(".claude/wt-hook");
        let mut command = sandbox.command(&folder, script, &[action, "claude"])?;
        command.stdin(input);
        Ok(command)
    }

    /// The time of both hooks, and of the edit between them if there is one.
    fn call(&self, call: Value, edits: bool) -> Result<Duration> {
        let before = timed_after_a_pause(&mut self.hook("before-tool", call.clone())?)?;
        let began = Instant::now();
        let edit = edits.then(|| self.repo.edit(self.tree, 1)).transpose()?;
        let editing = began.elapsed();
        let after = measure(&mut self.hook("after-tool", call)?)?.0.wall;
        if let Some(edit) = edit {
            ensure!(self.repo.has_snapshot_of(&edit)?, "the edit is not saved");
        }
        Ok(before + editing + after)
    }
}

fn command_call() -> Value {
    json!({"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_use_id": unique("call")})
}

pub fn measure_rows(repo: &Repo, tree: &str) -> Result<()> {
    repo.wt(&["hooks", "install", "--agent", "claude"])?;
    let agents = ["one", "two", "three"].map(|session| Agent {
        repo,
        tree,
        session,
    });
    for agent in &agents {
        measure(&mut agent.hook("prompt", json!({"prompt": "Go on"}))?)?;
    }
    one_agent(&agents[0])?;
    all_at_once(&agents)?;
    for agent in &agents {
        measure(&mut agent.hook("turn-end", json!({}))?)?;
    }
    Ok(())
}

fn one_agent(agent: &Agent) -> Result<()> {
    let repo = agent.repo;
    let file = repo.tree(agent.tree).join(file_name(0));
    let edit_call = || json!({"tool_name": "Edit", "tool_input": {"file_path": file}, "tool_use_id": unique("call")});
    let twin = Repo::new(repo.sandbox, repo.files, 1)?;
    let jj = |args: &[&str]| {
        let command = twin.sandbox.command(&twin.path, "jj", args);
        command.context("these rows need jj 0.40, which conda-forge has as `jujutsu`")
    };
    let version = measure(&mut jj(&["--version"])?)?.1;
    measure(&mut jj(&["git", "init", "--colocate"])?)?;
    measure(&mut jj(&["status"])?)?;
    let change_and_jj = &mut || {
        let mut status = jj(&["status"])?;
        pause();
        let began = Instant::now();
        fs::write(twin.path.join(file_name(0)), unique("edit"))?;
        let editing = began.elapsed();
        let (cost, output) = measure(&mut status)?;
        ensure!(output.contains(&file_name(0)), "jj misses the change");
        Ok(editing + cost.wall)
    };

    let [idle, edit, change, status, with_jj] = alternate(
        ROUNDS,
        [
            &mut || agent.call(command_call(), false),
            &mut || agent.call(edit_call(), true),
            &mut || agent.call(command_call(), true),
            &mut || git_status(repo, agent.tree),
            change_and_jj,
        ],
    )?;
    let beside = ("`git status`", &status[..]);
    let work = "both hooks around a command that changes nothing";
    print_ratio((work, &idle), beside, Some(0.2));
    print_ratio(("both hooks around an edit tool", &edit), beside, Some(0.2));
    let work = "both hooks around a command that changes one file";
    let beside = format!("that change and `jj status` ({version})");
    print_ratio((work, &change), (&beside, &with_jj), Some(0.1));
    Ok(())
}

/// To wait for no more than one snapshot is to take at most twice as long as alone.
fn all_at_once(agents: &[Agent]) -> Result<()> {
    let [together, alone] = alternate(
        ROUNDS,
        [&mut || slowest_after_an_edit(agents), &mut || {
            slowest_after_an_edit(&agents[..1])
        }],
    )?;
    let work = "the slowest of three agents' hooks that start at once, after an edit";
    print_ratio((work, &together), ("one agent's", &alone), Some(2.0));
    Ok(())
}

fn slowest_after_an_edit(agents: &[Agent]) -> Result<Duration> {
    let mut hooks = Vec::new();
    for agent in agents {
        let call = command_call();
        measure(&mut agent.hook("before-tool", call.clone())?)?;
        hooks.push(agent.hook("after-tool", call)?);
    }
    let Agent { repo, tree, .. } = agents[0];
    pause();
    let edit = repo.edit(tree, agents.len())?;
    let slowest = thread::scope(|scope| {
        let threads: Vec<_> = hooks
            .iter_mut()
            .map(|hook| scope.spawn(|| measure(hook)))
            .collect();
        let mut slowest = Duration::ZERO;
        for thread in threads {
            let (cost, _) = thread.join().map_err(|_| anyhow!("a thread panicked"))??;
            slowest = slowest.max(cost.wall);
        }
        anyhow::Ok(slowest)
    })?;
    ensure!(repo.has_snapshot_of(&edit)?, "the edits are not saved");
    Ok(slowest)
}
