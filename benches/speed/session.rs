//! Commands in a large tree while a session is open, so that the keeper can tell them what has changed.

use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::desktop::Desktop;
use crate::many_trees::idle;
use crate::pair::{alternate, print_ratio, timed_after_a_pause};
use crate::support::process::{Keeper, settle};
use crate::support::repo::{Repo, file_name};
use crate::support::terminal::Terminal;
use crate::{history, tool_calls};

pub const ROUNDS: usize = 20;

pub fn measure_rows(repo: &Repo, name: &str) -> Result<()> {
    let terminal = Terminal::open(repo.sandbox, "zsh", &repo.tree(name))?;
    Keeper::at_rest()?;
    let desktop = Desktop::start(repo.sandbox)?;
    discard(
        repo,
        name,
        &["checkout", "--", &file_name(0)],
        "guarded `git checkout -- FILE`",
    )?;
    discard(
        repo,
        name,
        &["reset", "--hard"],
        "guarded `git reset --hard`",
    )?;
    beside_status(repo, name)?;
    tool_calls::measure_rows(repo, name)?;
    repo.sandbox.git(&repo.tree(name), &["reset", "--hard"])?;
    history::undo_far_back(repo, name)?;
    drop(desktop);
    repo.sandbox.git(&repo.tree(name), &["reset", "--hard"])?;
    terminal.hang_up()?;
    // The hook has asked for the tree to be watched for an hour, unless it goes.
    repo.wt(&["rm", "--force", name])?;
    settle().map(drop)
}

/// For before the repository has a tree.
pub fn measure_idle_keeper(repo: &Repo) -> Result<()> {
    let terminal = Terminal::open(repo.sandbox, "zsh", &repo.path)?;
    idle(
        &Keeper::at_rest()?,
        &format!("a main checkout of {} files", repo.files),
        15,
    )?;
    terminal.hang_up()?;
    settle().map(drop)
}

pub fn git_status(repo: &Repo, name: &str) -> Result<Duration> {
    let args = ["--no-optional-locks", "status"];
    timed_after_a_pause(&mut repo.sandbox.command(&repo.tree(name), "git", &args)?)
}

fn discard(repo: &Repo, name: &str, args: &[&str], work: &str) -> Result<()> {
    let tree = repo.tree(name);
    let mut guarded = repo.sandbox.guarded_git(&tree, args)?;
    // Plain git must not pay for wt's post-checkout hook.
    let mut plain = repo.sandbox.command(
        &tree,
        "git",
        &[&["-c", "core.hooksPath=/dev/null"], args].concat(),
    )?;
    let round = |command: &mut Command| {
        let edit = repo.edit(name, 1)?;
        let time = timed_after_a_pause(command)?;
        ensure!(repo.is_clean(name)?, "git has left the change");
        Ok((time, edit))
    };
    let [ours, theirs] = alternate(
        ROUNDS,
        [
            &mut || {
                let (time, edit) = round(&mut guarded)?;
                ensure!(
                    repo.has_snapshot_of(&edit)?,
                    "the guard has not saved the change"
                );
                Ok(time)
            },
            &mut || Ok(round(&mut plain)?.0),
        ],
    )?;
    print_ratio(
        (
            &format!("{work}, {} files, with a session", repo.files),
            &ours,
        ),
        ("plain git", &theirs),
        Some(1.5),
    );
    Ok(())
}

fn beside_status(repo: &Repo, name: &str) -> Result<()> {
    let tree = repo.tree(name);
    let wt = |args: &[&str]| timed_after_a_pause(&mut repo.sandbox.command(&tree, "wt", args)?);
    let edit_and_save = || {
        let edit = repo.edit(name, 1)?;
        let time = wt(&["save", "--mode", "snapshot"])?;
        ensure!(repo.has_snapshot_of(&edit)?, "the change is not saved");
        Ok(time)
    };
    let [save, undo, status] = alternate(
        ROUNDS,
        [
            &mut || edit_and_save(),
            &mut || {
                edit_and_save()?;
                let before = fs::read(tree.join(file_name(0)))?;
                repo.edit(name, 1)?;
                let time = wt(&["undo"])?;
                ensure!(
                    fs::read(tree.join(file_name(0)))? == before,
                    "`wt undo` has not taken the edit back"
                );
                Ok(time)
            },
            &mut || git_status(repo, name),
        ],
    )?;
    let beside = ("`git status`", &status[..]);
    let work = "`wt save --mode snapshot` there, one file changed";
    print_ratio((work, &save), beside, Some(0.5));
    print_ratio(("`wt undo` of one file there", &undo), beside, Some(0.5));
    Ok(())
}
