//! Time and memory at one size and at ten times that size.

mod earlier_format;
mod histories;
mod work;

use std::fs;

use anyhow::{Result, ensure};

use self::histories::{import, snapshots, turns};
use self::work::{Costs, SECRET, forget_the_secret, keeper, list, save, typical, undo, wt};
use crate::large_tree::{CHANGED, new_by_wt, remove_by_wt};
use crate::many_trees::put_to_work;
use crate::support::process::Cost;
use crate::support::repo::{Repo, unique};
use crate::support::sandbox::Sandbox;
use crate::support::{heading, megabytes, time, verdict};
use crate::{Plan, Row};

const FACTOR: usize = 10;
/// Ten times, and half as much again for the noise in so few runs.
const LIMIT: f64 = 15.0;
const LEGEND: &str = "A time is the median of three runs on a warm cache where the work can be repeated, and else of one. \
Memory is the peak resident size of the largest process, git's included, but for the keeper its own. \
The verdict allows 15 times the cost for 10 times the size.";

type Scenario = fn(&Plan, &Sandbox, usize) -> Result<Costs>;

const SCENARIOS: [(Row, &str, usize, Scenario); 7] = [
    (Row::GrowthCommits, "commits", 10_000, commits),
    (Row::GrowthSnapshots, "snapshots", 1000, snapshots),
    (Row::GrowthTurns, "turns", 1000, turns),
    (Row::GrowthImport, "snapshots of format 2", 1000, import),
    (Row::GrowthTrees, "trees", 20, trees),
    (Row::GrowthChanges, "changed files", 2000, changes),
    (Row::GrowthFiles, "files", 50_000, files),
];

pub fn measure_rows(plan: &Plan, sandbox: &Sandbox) -> Result<()> {
    heading(&[
        "size", "work", "time", "at 10×", "ratio", "memory", "at 10×", "ratio", "verdict",
    ]);
    for (_, unit, size, scenario) in SCENARIOS.into_iter().filter(|(row, ..)| plan.wants(*row)) {
        let size = plan.size(size);
        let small = scenario(plan, sandbox, size)?;
        let large = scenario(plan, sandbox, size * FACTOR)?;
        for ((work, small), (_, large)) in small.iter().zip(&large) {
            let slower = large.wall.div_duration_f64(small.wall);
            let bigger = large.memory as f64 / small.memory as f64;
            println!(
                "| {size} {unit} | {work} | {} | {} | {slower:.1} | {} | {} | {bigger:.1} | {} |",
                time(small.wall),
                time(large.wall),
                megabytes(small.memory),
                megabytes(large.memory),
                verdict(slower <= LIMIT && bigger <= LIMIT),
            );
        }
    }
    println!("\n{LEGEND}");
    Ok(())
}

fn files(_: &Plan, sandbox: &Sandbox, count: usize) -> Result<Costs> {
    // Bare, since a main checkout would double the time that this takes.
    let repo = Repo::bare(sandbox, count, 1)?;
    let name = unique("tree");
    let mut costs = vec![("`wt new`", new_by_wt(&repo, &name)?.cost)];
    costs.push(("`wt check`", typical(|| wt(&repo, &["check", &name]))?));
    costs.push(("`wt list`", list(&repo, std::slice::from_ref(&name))?));
    costs.push(("`wt save`", save(&repo, &name)?));
    costs.push(("`wt undo`", undo(&repo, &name)?));
    costs.push((
        "the keeper: start and one autosave (CPU)",
        keeper(&repo, std::slice::from_ref(&name))?,
    ));
    costs.push((
        "`wt save` with every file deleted",
        save_without_files(&repo, &name)?,
    ));
    let removal = remove_by_wt(&repo, &name)?;
    costs.extend([
        ("`wt rm`", removal.cost),
        ("its reaper", removal.background),
    ]);
    Ok(costs)
}

/// The files only step aside, and come back afterwards.
fn save_without_files(repo: &Repo, name: &str) -> Result<Cost> {
    let (tree, aside) = (repo.tree(name), repo.sandbox.root().join(unique("aside")));
    repo.wt(&["restore", name])?;
    fs::create_dir(&aside)?;
    repo.sandbox.sh(
        &tree,
        &format!(
            "cp -p \"$(git rev-parse --git-path index)\" '{0}'; mv part* '{0}'",
            aside.display()
        ),
    )?;
    let run = wt(repo, &["save", name])?;
    ensure!(
        repo.git(&["ls-tree", "--name-only", name])? == ".gitignore",
        "`wt save` missed a deletion"
    );
    repo.wt(&["restore", name])?;
    repo.sandbox.sh(
        &tree,
        &format!(
            "mv '{0}'/part* .; cp -p '{0}/index' \"$(git rev-parse --git-path index)\"",
            aside.display()
        ),
    )?;
    Ok(run.cost)
}

/// A third of the changes are staged, a third are not, and a third are new files under `git add -N`.
fn changes(_: &Plan, sandbox: &Sandbox, count: usize) -> Result<Costs> {
    let repo = Repo::new(sandbox, count * 2 / 3, 1)?;
    let trees = repo.new_trees(1)?;
    let (name, tree) = (&trees[0], repo.tree(&trees[0]));
    repo.edit(name, repo.files / 2)?;
    sandbox.git(&tree, &["add", "-u"])?;
    repo.edit(name, repo.files)?;
    fs::create_dir(tree.join("new"))?;
    (repo.files..count)
        .try_for_each(|number| fs::write(tree.join(format!("new/{number}")), unique("new")))?;
    sandbox.git(&tree, &["add", "-N", "new"])?;
    let status = || sandbox.git(&tree, &["status", "--porcelain", "--untracked-files=all"]);
    let before = status()?;

    let mut costs = vec![("`wt list`", list(&repo, &trees)?)];
    costs.push(("`wt save`", wt(&repo, &["save", name])?.cost));
    ensure!(repo.is_clean(name)?, "`wt save` left changes");
    costs.push((
        "`wt restore` of its `wip:` commit",
        wt(&repo, &["restore", name])?.cost,
    ));
    costs.push(("`wt rm`", wt(&repo, &["rm", name])?.cost));
    costs.push((
        "`wt restore` from the trash",
        wt(&repo, &["restore", name])?.cost,
    ));
    fs::remove_dir_all(&tree)?;
    costs.push((
        "`wt restore` after `rm -rf`",
        wt(&repo, &["restore", name])?.cost,
    ));
    ensure!(status()? == before, "the changes did not all come back");
    sandbox.sh(&tree, "wt save --mode snapshot; git reset -q --hard")?;
    costs.push(("`wt undo` of a reset", wt(&repo, &["undo", name])?.cost));
    ensure!(
        status()? == before,
        "`wt undo` did not bring all changes back"
    );
    let moved = unique("tree");
    costs.push(("`wt mv`", wt(&repo, &["mv", name, &moved])?.cost));
    sandbox.sh(&repo.tree(&moved), "git add -A; git commit -qm Work")?;
    costs.push(("`wt merge`", wt(&repo, &["merge", &moved])?.cost));
    ensure!(
        repo.path.join(format!("new/{}", count - 1)).exists(),
        "`wt merge` did not update the main checkout"
    );
    Ok(costs)
}

fn trees(plan: &Plan, sandbox: &Sandbox, count: usize) -> Result<Costs> {
    let repo = Repo::new(sandbox, plan.size(500).max(CHANGED), 1)?;
    let trees = repo.new_trees(count)?;
    put_to_work(&repo, &trees)?;
    let mut costs = vec![("`wt list`", list(&repo, &trees)?)];
    let save_all = || {
        let before = repo.newest_snapshots()?;
        trees
            .iter()
            .try_for_each(|name| repo.edit(name, 1).map(drop))?;
        let run = wt(&repo, &["save", "--all", "--mode", "snapshot"])?;
        let saved = repo
            .newest_snapshots()?
            .iter()
            .filter(|id| !before.contains(id))
            .count();
        ensure!(
            saved == count,
            "`wt save --all` saved {saved} of {count} trees"
        );
        Ok(run)
    };
    costs.push(("`wt save --all`", typical(save_all)?));
    costs.push((
        "the keeper: start and an autosave of each (CPU)",
        keeper(&repo, &trees)?,
    ));
    let name = unique("tree");
    costs.push(("`wt new`", new_by_wt(&repo, &name)?.cost));
    costs.push(("`wt rm`", remove_by_wt(&repo, &name)?.cost));
    for name in &trees {
        fs::write(repo.tree(name).join(".env"), format!("{name}={SECRET}"))?;
    }
    repo.wt(&["save", "--all", "--mode", "snapshot"])?;
    for name in &trees {
        fs::remove_file(repo.tree(name).join(".env"))?;
    }
    costs.push(("`wt forget -S`, in each", forget_the_secret(&repo)?));

    let repo = Repo::new(sandbox, repo.files, 1)?;
    repo.new_trees(count)?;
    let pruning = wt(&repo, &["prune", "--older-than", "0s"])?;
    ensure!(
        repo.git(&["worktree", "list"])?.lines().count() == 1,
        "`wt prune` left trees"
    );
    costs.extend([
        ("`wt prune` of all", pruning.cost),
        ("their reaper", pruning.background),
    ]);
    Ok(costs)
}

fn commits(_: &Plan, sandbox: &Sandbox, count: usize) -> Result<Costs> {
    let repo = Repo::new(sandbox, 500, count)?;
    let (fresh, stale) = (unique("tree"), unique("tree"));
    let mut costs = vec![("`wt new`", new_by_wt(&repo, &fresh)?.cost)];
    // A branch that left main at the very start, so that comparing them walks all history.
    repo.wt(&["new", &stale, "--from", &format!("main~{}", count - 1)])?;
    put_to_work(&repo, std::slice::from_ref(&stale))?;
    costs.push(("`wt list`", list(&repo, &[fresh, stale.clone()])?));
    costs.push((
        "`wt prune --dry-run`",
        typical(|| wt(&repo, &["prune", "--dry-run"]))?,
    ));
    costs.push(("`wt save`", save(&repo, &stale)?));
    costs.push(("`wt rm`", remove_by_wt(&repo, &stale)?.cost));
    Ok(costs)
}
