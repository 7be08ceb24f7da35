//! Saving, making and removing a tree of 50,000 files.

use std::cell::RefCell;
use std::fs::File;
use std::path::Path;
use std::thread::{self, available_parallelism};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::fs::{AtFlags, statat};

use crate::pair::{Run, alone, alternate, print_ratio};
use crate::support::process::{Keeper, measure, settle};
use crate::support::repo::{Repo, file_name, unique};
use crate::support::sandbox::Sandbox;
use crate::support::terminal::Terminal;
use crate::support::wait_for;
use crate::{Plan, Row, session};

pub const CHANGED: usize = 20;
/// With the warm-up it is an even number, which `remove` needs.
const SLOW_ROUNDS: usize = 5;

pub fn measure_rows(plan: &Plan, sandbox: &Sandbox) -> Result<()> {
    if !plan.wants_any(&[Row::Save, Row::Autosave, Row::Session, Row::New, Row::Rm]) {
        return Ok(());
    }
    let repo = Repo::new(sandbox, plan.size(50_000), 1)?;
    if plan.wants(Row::Session) {
        session::measure_idle_keeper(&repo)?;
        session::measure_rows(&repo, &repo.new_trees(1)?[0])?;
    }
    if plan.wants_any(&[Row::Save, Row::Autosave]) {
        let name = repo.new_trees(1)?.remove(0);
        if plan.wants(Row::Save) {
            save(&repo, &name)?;
        }
        if plan.wants(Row::Autosave) {
            autosave(&repo, &name)?;
        }
    }
    if plan.wants_any(&[Row::New, Row::Rm]) {
        let trees = make(&repo)?;
        if plan.wants(Row::Rm) {
            remove(&repo, trees)?;
        }
    }
    Ok(())
}

fn save(repo: &Repo, name: &str) -> Result<()> {
    let tree = repo.tree(name);
    let run = |program, args: &[&str]| alone(&mut repo.sandbox.command(&tree, program, args)?);
    // All sides share one tree. The files that the reset rewrites are those that are edited
    // next, so no unchanged file is ever as new as the index.
    let round = |saved_in: &str, work: &dyn Fn() -> Result<Duration>| {
        let edit = repo.edit(name, CHANGED)?;
        let time = work()?;
        ensure!(
            repo.holds(saved_in, &edit) && repo.is_clean(name)?,
            "the work is not in {saved_in}"
        );
        repo.sandbox
            .sh(&tree, "git reset -q --hard main; git stash clear")?;
        Ok((time, edit))
    };
    let files: Vec<String> = (0..repo.files).map(file_name).collect();
    let cores = available_parallelism()?.get();

    let [ours, stash, commit, floor] = alternate(
        12,
        [
            &mut || {
                let (time, edit) = round(name, &|| Ok(run("wt", &["save"])?.cost.wall))?;
                ensure!(repo.has_snapshot_of(&edit)?, "`wt save` took no snapshot");
                Ok(time)
            },
            &mut || Ok(round("stash", &|| Ok(run("git", &["stash", "-u"])?.cost.wall))?.0),
            &mut || {
                let add = || Ok(run("git", &["add", "-A"])?.cost.wall);
                let commit = || {
                    measure(
                        &mut repo
                            .sandbox
                            .command(&tree, "git", &["commit", "-m", "wip"])?,
                    )
                };
                Ok(round(name, &|| add().and_then(|add| Ok(add + commit()?.0.wall)))?.0)
            },
            &mut || lstat_each(&tree, &files, cores),
        ],
    )?;
    let work = format!("`wt save`, {} files, {CHANGED} changed", repo.files);
    print_ratio((&work, &ours), ("`git stash -u`", &stash), Some(0.5));
    print_ratio(
        ("the same", &ours),
        ("`git add -A && git commit`", &commit),
        Some(1.0),
    );
    let beside = format!("the floor: one `lstat` of each file, on {cores} threads");
    print_ratio(("the same", &ours), (&beside, &floor), None);
    Ok(())
}

fn lstat_each(tree: &Path, files: &[String], threads: usize) -> Result<Duration> {
    let tree = File::open(tree)?;
    let lstat = |file: &String| statat(&tree, file, AtFlags::SYMLINK_NOFOLLOW).is_ok();
    let start = Instant::now();
    let found = thread::scope(|scope| {
        let shares = files.chunks(files.len().div_ceil(threads));
        let workers: Vec<_> = shares
            .map(|share| scope.spawn(|| share.iter().all(lstat)))
            .collect();
        workers
            .into_iter()
            .all(|worker| worker.join().unwrap_or(false))
    });
    ensure!(found, "a file is missing from the tree");
    Ok(start.elapsed())
}

/// The real keeper mostly waits, so this compares CPU time: from before the write until the
/// snapshot is there and the keeper is at rest again.
fn autosave(repo: &Repo, name: &str) -> Result<()> {
    let tree = repo.tree(name);
    repo.age_indexes(&[&tree])?;
    let terminal = Terminal::open(repo.sandbox, "zsh", &tree)?;
    let keeper = Keeper::at_rest()?;
    // Like the keeper, this status leaves the index alone.
    let mut status = repo
        .sandbox
        .command(&tree, "git", &["--no-optional-locks", "status"])?;

    let [ours, theirs] = alternate(
        9,
        [
            &mut || {
                let (snapshots, before) = (repo.newest_snapshots()?, keeper.cpu()?);
                let edit = repo.edit(name, 1)?;
                wait_for("no autosave", || {
                    thread::sleep(Duration::from_millis(200));
                    Ok(repo.newest_snapshots()? != snapshots)
                })?;
                keeper.wait_until_quiet(Duration::from_millis(300))?;
                ensure!(repo.has_snapshot_of(&edit)?, "an autosave lacks its change");
                Ok(keeper.cpu()? - before)
            },
            &mut || {
                let (cost, output) = measure(&mut status)?;
                ensure!(
                    output.contains(&file_name(0)),
                    "`git status` misses the change"
                );
                Ok(cost.cpu)
            },
        ],
    )?;
    terminal.hang_up()?;
    settle()?;
    print_ratio(
        ("an autosave of one changed file there (CPU)", &ours),
        ("`git status`", &theirs),
        Some(0.5),
    );
    Ok(())
}

/// Returns the trees that wt made, then those that git made.
fn make(repo: &Repo) -> Result<Vec<String>> {
    let (mut by_wt, mut by_git) = (Vec::new(), Vec::new());
    let [ours, theirs] = alternate(
        SLOW_ROUNDS,
        [
            &mut || {
                let name = unique("tree");
                let run = new_by_wt(repo, &name)?;
                by_wt.push(name);
                Ok(run.cost.wall)
            },
            &mut || {
                let name = unique("tree");
                let folder = format!(".worktrees/{name}");
                // Plain git must not pay for wt's post-checkout hook.
                let args = [
                    "-c",
                    "core.hooksPath=/dev/null",
                    "worktree",
                    "add",
                    "-b",
                    &name,
                    &folder,
                ];
                let run = alone(
                    repo.sandbox
                        .command(&repo.path, "git", &args)?
                        .env("WT_INSIDE", "1"),
                )?;
                check_complete(repo, &name)?;
                by_git.push(name);
                Ok(run.cost.wall)
            },
        ],
    )?;
    let work = format!("`wt new`, {} files", repo.files);
    print_ratio((&work, &ours), ("`git worktree add`", &theirs), Some(1.0));
    Ok([by_wt, by_git].concat())
}

pub fn new_by_wt(repo: &Repo, name: &str) -> Result<Run> {
    let run = alone(&mut repo.sandbox.command(&repo.path, "wt", &["new", name])?)?;
    check_complete(repo, name)?;
    Ok(run)
}

fn check_complete(repo: &Repo, name: &str) -> Result<()> {
    // Refreshed first, or the check would read every file and the next command would too.
    repo.age_indexes(&[repo.tree(name)])?;
    let last = repo.tree(name).join(file_name(repo.files - 1));
    ensure!(
        last.is_file() && repo.is_clean(name)?,
        "{name} is no full checkout"
    );
    Ok(())
}

/// Both sides of a round get trees from the same maker, since the layout on disk may differ.
fn remove(repo: &Repo, trees: Vec<String>) -> Result<()> {
    let trees = RefCell::new(trees);
    let next = || {
        trees
            .borrow_mut()
            .pop()
            .context("no tree is left to remove")
    };
    let mut reaper = Vec::new();
    let [ours, theirs] = alternate(
        SLOW_ROUNDS,
        [
            &mut || {
                let run = remove_by_wt(repo, &next()?)?;
                reaper.push(run.background.wall);
                Ok(run.cost.wall)
            },
            &mut || {
                let name = next()?;
                repo.edit(&name, CHANGED)?;
                let args = [
                    "worktree",
                    "remove",
                    "--force",
                    &format!(".worktrees/{name}"),
                ];
                let run = alone(&mut repo.sandbox.command(&repo.path, "git", &args)?)?;
                check_gone(repo, &name)?;
                Ok(run.cost.wall)
            },
        ],
    )?;
    let beside = ("`git worktree remove --force`", &theirs[..]);
    let work = format!("`wt rm` of such a tree, {CHANGED} changed, until it returns");
    print_ratio((&work, &ours), beside, Some(0.25));
    print_ratio(
        ("its reaper, in the background after that", &reaper[1..]),
        beside,
        None,
    );
    Ok(())
}

pub fn remove_by_wt(repo: &Repo, name: &str) -> Result<Run> {
    let edit = repo.edit(name, CHANGED)?;
    let run = alone(&mut repo.sandbox.command(&repo.path, "wt", &["rm", name])?)?;
    check_gone(repo, name)?;
    ensure!(repo.has_snapshot_of(&edit)?, "`wt rm` saved nothing");
    // Of all the removed trees' files, only changed ones may still be in the trash.
    let script = "find \"$(git rev-parse --git-common-dir)/wt-state/trash\" -name 'file*.txt' | sed 's|.*/||' | sort -u | wc -l";
    let left: usize = repo.sandbox.sh(&repo.path, script)?.trim().parse()?;
    // `put_to_work` changes three more.
    ensure!(
        left <= CHANGED + 3,
        "the reaper left {left} files in the trash"
    );
    Ok(run)
}

fn check_gone(repo: &Repo, name: &str) -> Result<()> {
    let listed = repo
        .git(&["worktree", "list", "--porcelain"])?
        .contains(name);
    ensure!(
        !listed && !repo.tree(name).exists(),
        "{name} is still there"
    );
    Ok(())
}
