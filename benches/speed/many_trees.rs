//! A day's work spread over 20 trees of 5,000 files.

use std::fs;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::pair::{alternate, print_fact, print_ratio};
use crate::support::process::{Keeper, measure, settle};
use crate::support::repo::Repo;
use crate::support::sandbox::Sandbox;
use crate::support::terminal::Terminal;
use crate::support::{MB, megabytes, time, wait_for};
use crate::{Plan, Row, worktrunk};

const TREES: usize = 20;
const IDLE: Duration = Duration::from_secs(10);

pub fn measure_rows(plan: &Plan, sandbox: &Sandbox) -> Result<()> {
    if !plan.wants_any(&[Row::List, Row::Idle, Row::Cache]) {
        return Ok(());
    }
    let repo = Repo::new(sandbox, plan.size(5000), 1)?;
    let trees = repo.new_trees(TREES)?;
    put_to_work(&repo, &trees)?;
    let size = format!("{TREES} trees of {} files", repo.files);
    if plan.wants(Row::List) {
        list(&repo, &trees, &size, 0.5)?;
    }
    let terminal = Terminal::open(sandbox, "zsh", &repo.tree(&trees[0]))?;
    let keeper = Keeper::at_rest()?;
    if plan.wants(Row::List) {
        list(&repo, &trees, &format!("{size}, with a session"), 0.1)?;
    }
    autosave_all(&repo, &trees, &keeper)?;
    if plan.wants(Row::Idle) {
        idle(&keeper, &size, 20)?;
    }
    if plan.wants(Row::Cache) {
        fill_cache(&repo, &trees[0], &keeper, plan.size(100_000))?;
    }
    // A keeper that had stopped watching would have done well above.
    autosave_all(&repo, &trees, &keeper)?;
    terminal.hang_up()?;
    settle()?;
    Ok(())
}

/// Every third tree gets a commit of its own, and every second one uncommitted changes.
pub fn put_to_work(repo: &Repo, trees: &[String]) -> Result<()> {
    let committed: Vec<_> = trees.iter().step_by(3).collect();
    for name in &committed {
        repo.edit(name, 3)?;
        repo.sandbox
            .git(&repo.tree(name), &["commit", "-qam", "Work"])?;
    }
    repo.age_indexes(
        &committed
            .iter()
            .map(|name| repo.tree(name))
            .collect::<Vec<_>>(),
    )?;
    trees
        .iter()
        .step_by(2)
        .try_for_each(|name| repo.edit(name, 3).map(drop))
}

fn list(repo: &Repo, trees: &[String], size: &str, target: f64) -> Result<()> {
    let rows: Vec<Value> = serde_json::from_str(&repo.wt(&["list", "--json"])?)?;
    for name in trees {
        let row = rows
            .iter()
            .find(|row| row["name"] == **name)
            .context("`wt list` misses a tree")?;
        ensure!(
            repo.is_clean(name)? || row["clean"] == false,
            "`wt list` misses the changes in {name}"
        );
    }

    let listing = |command: &mut Command| {
        let (cost, output) = measure(command)?;
        ensure!(
            trees.iter().all(|name| output.contains(name)),
            "a tree is missing:\n{output}"
        );
        Ok(cost.wall)
    };
    let mut ours = repo.sandbox.command(&repo.path, "wt", &["list"])?;
    let mut theirs = repo
        .sandbox
        .command(&repo.path, worktrunk::binary()?, &["list"])?;
    let [ours, theirs] = alternate(
        12,
        [&mut || listing(&mut ours), &mut || listing(&mut theirs)],
    )?;
    print_ratio(
        (&format!("`wt list`, {size}"), &ours),
        ("worktrunk's `list`", &theirs),
        Some(target),
    );
    Ok(())
}

/// Changes a file in every tree, and waits until the keeper has saved them all and is at rest.
pub fn autosave_all(repo: &Repo, trees: &[String], keeper: &Keeper) -> Result<()> {
    let before = repo.newest_snapshots()?;
    let edits = trees
        .iter()
        .map(|name| repo.edit(name, 1))
        .collect::<Result<Vec<_>>>()?;
    wait_for("the keeper does not save every tree", || {
        sleep(Duration::from_millis(200));
        Ok(repo
            .newest_snapshots()?
            .iter()
            .filter(|id| !before.contains(id))
            .count()
            == trees.len())
    })?;
    keeper.wait_until_quiet(Duration::from_secs(3))?;
    ensure!(
        repo.has_snapshot_of(&edits[edits.len() - 1])?,
        "an autosave lacks its change"
    );
    Ok(())
}

pub fn idle(keeper: &Keeper, size: &str, most_megabytes: u64) -> Result<()> {
    let before = keeper.cpu()?;
    sleep(IDLE);
    let cpu = keeper.cpu()? - before;
    let memory = keeper.memory().context("the keeper has gone")?;

    let work = format!("the idle keeper, {size}");
    let limit = IDLE / 1000;
    print_fact(
        &format!("{work}: CPU in {IDLE:?}"),
        &time(cpu),
        &format!("{limit:?}"),
        cpu <= limit,
    );
    print_fact(
        &format!("{work}: resident memory"),
        &megabytes(memory),
        &format!("{most_megabytes} MB"),
        memory < most_megabytes * MB,
    );
    Ok(())
}

fn fill_cache(repo: &Repo, name: &str, keeper: &Keeper, files: usize) -> Result<()> {
    let (snapshots, before) = (repo.newest_snapshots()?, keeper.cpu()?);
    for number in 0..files {
        let folder = repo
            .tree(name)
            .join(format!("node_modules/unit{}", number / 100));
        if number % 100 == 0 {
            fs::create_dir_all(&folder)?;
        }
        fs::write(folder.join(format!("{number}.o")), "built")?;
    }
    keeper.wait_until_quiet(Duration::from_secs(5))?;

    let none = repo.newest_snapshots()? == snapshots;
    let outcome = if none { "no snapshot" } else { "a snapshot" };
    let found = format!("{outcome}, {} CPU", time(keeper.cpu()? - before));
    print_fact(
        &format!("{files} files written into an ignored cache"),
        &found,
        "no snapshot",
        none,
    );
    // Cheaper now than after the next row has flushed it to disk.
    fs::remove_dir_all(repo.tree(name).join("node_modules"))?;
    Ok(())
}
