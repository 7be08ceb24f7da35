//! The commands that are measured at several kinds of size, each with a check that it did its job.

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::large_tree::CHANGED;
use crate::many_trees::autosave_all;
use crate::pair::{Run, alone};
use crate::support::process::{Cost, Keeper, settle};
use crate::support::repo::{self, Repo};
use crate::support::terminal::Terminal;
use crate::support::{MB, median};

const WARM_UPS: usize = 4;
pub const SECRET: &str = "sk-live-4f9a";

pub type Costs = Vec<(&'static str, Cost)>;

pub fn wt(repo: &Repo, args: &[&str]) -> Result<Run> {
    alone(&mut repo.sandbox.command(&repo.path, "wt", args)?)
}

pub fn typical(mut work: impl FnMut() -> Result<Run>) -> Result<Cost> {
    // A kernel may drop a large tree from its cache, and then only one size would wait for the disk.
    let mut first = work()?.cost;
    for _ in 0..WARM_UPS {
        if first.disk_reads >= MB {
            first = work()?.cost;
        }
    }
    let costs = [first, work()?.cost, work()?.cost];
    Ok(Cost {
        wall: median(&costs.map(|cost| cost.wall)),
        cpu: median(&costs.map(|cost| cost.cpu)),
        memory: costs.iter().map(|cost| cost.memory).max().unwrap_or(0),
        ..Cost::default()
    })
}

pub fn list(repo: &Repo, trees: &[String]) -> Result<Cost> {
    typical(|| {
        let run = wt(repo, &["list"])?;
        ensure!(
            trees.iter().all(|name| run.output.contains(name)),
            "`wt list` misses a tree"
        );
        Ok(run)
    })
}

pub fn save(repo: &Repo, name: &str) -> Result<Cost> {
    typical(|| {
        let edit = repo.edit(name, CHANGED)?;
        let run = wt(repo, &["save", name])?;
        ensure!(
            repo.holds(name, &edit) && repo.has_snapshot_of(&edit)?,
            "`wt save` lost a change"
        );
        Ok(run)
    })
}

pub fn undo(repo: &Repo, name: &str) -> Result<Cost> {
    repo.wt(&["restore", name])?;
    let file = repo.tree(name).join(repo::file_name(0));
    typical(|| {
        let before = fs::read(&file)?;
        repo.edit(name, 1)?;
        let run = wt(repo, &["undo", name])?;
        ensure!(
            fs::read(&file)? == before,
            "`wt undo` did not take the edit back"
        );
        Ok(run)
    })
}

pub fn keeper(repo: &Repo, trees: &[String]) -> Result<Cost> {
    let terminal = Terminal::open(repo.sandbox, "zsh", &repo.tree(&trees[0]))?;
    let keeper = Keeper::at_rest()?;
    autosave_all(repo, trees, &keeper)?;
    let cpu = keeper.cpu()?;
    let memory = keeper.peak_memory().context("the keeper has gone")?;
    terminal.hang_up()?;
    settle()?;
    Ok(Cost {
        wall: cpu,
        cpu,
        memory,
        ..Cost::default()
    })
}

pub fn forget_the_secret(repo: &Repo) -> Result<Cost> {
    let store = repo.vault().0.join("store");
    let search = format!("grep -rl {SECRET} . | wc -l");
    let copies = || -> Result<usize> { Ok(repo.sandbox.sh(&store, &search)?.trim().parse()?) };
    ensure!(copies()? > 0, "the secret was never saved");
    let run = wt(repo, &["forget", "-S", SECRET, "--yes"])?;
    ensure!(copies()? == 0, "`wt forget -S` left a copy");
    Ok(run.cost)
}
