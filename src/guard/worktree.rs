//! `git worktree remove`, which becomes wt's own removal, and what follows `add` and `move`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::{Query, Then, project};
use crate::git::index::Index;
use crate::git::locate::Location;
use crate::git::objects::trees::SUBMODULE;
use crate::git::worktree::Link;
use crate::git::{Repo, Worktree};
use crate::os::{child, files, path};
use crate::session;
use crate::session::deferred::DeferredJob;
use crate::setup::git_hooks;
use crate::state::{Access, notices, standing};
use crate::text::{show_path, word};
use crate::tree::{self, RemoveOptions, Resumes};
use crate::ui::{Progress, terminal, words};

pub fn remove(query: &Query, typed: &[u8], force: usize) -> Result<Then> {
    let Some(location) = query.location()? else {
        return Ok(Then::RunGit);
    };
    let project = project::open(&location, Access::Trusting)?;
    let Some(tree) = find(query, &project.repo, typed)? else {
        return Ok(Then::RunGit);
    };
    if git_would_refuse(query, &project.repo, &tree, force)? {
        return Ok(Then::RunGit);
    }
    let _progress = Progress::start(format!("wt is saving {} first", project.shown(&tree.path)));
    let options = RemoveOptions {
        ignore_lock: force > 1,
        ignore_processes: true,
        keep_branch: true,
        ..RemoveOptions::default()
    };
    let removed = tree::remove(&project, &tree, options)?;
    if let Some(summary) = words::removed(&removed) {
        let name = word(&removed.name);
        notices::post_about(
            &project.repo.common,
            &removed.name,
            format!(
                "`git worktree remove` took {name}. {summary} To bring it back: wt restore {name}"
            ),
        );
    }

    project::follow_up(&project, DeferredJob::Reap);
    Ok(Then::Exit(0))
}

/// As git finds it: the only tree whose path ends so, or else the one at that path.
fn find(query: &Query, repo: &Repo, typed: &[u8]) -> Result<Option<Worktree>> {
    let ignores_case = repo.config.flag("core.ignorecase") == Some(true);
    let fold = |name: &[u8]| {
        if ignores_case {
            name.to_ascii_lowercase()
        } else {
            name.to_vec()
        }
    };
    let main = Worktree {
        path: repo.anchor().to_owned(),
        git_dir: repo.common.clone(),
        link: Link::Sound,
        is_main: true,
    };
    let trees = [vec![main], repo.linked_worktrees()?].concat();
    let ends_so = |tree: &&Worktree| {
        let listed = fold(path::bytes(&listed_path(tree)));
        !typed.is_empty()
            && listed
                .strip_suffix(fold(typed).as_slice())
                .is_some_and(|rest| rest.last().is_none_or(|end| *end == b'/'))
    };
    if let [only] = trees.iter().filter(ends_so).collect::<Vec<_>>()[..] {
        return Ok(Some(only.clone()));
    }
    let wanted = fold(path::bytes(&query.resolve(typed)));
    Ok(trees.into_iter().find(|tree| {
        !typed.is_empty() && fold(path::bytes(&path::resolve(&listed_path(tree)))) == wanted
    }))
}

/// The path in git's own list, which a move or a symbolic link can make differ from the real one.
fn listed_path(tree: &Worktree) -> PathBuf {
    if tree.is_main {
        return tree.path.clone();
    }
    let link = files::read(&tree.git_dir.join("gitdir"))
        .ok()
        .flatten()
        .unwrap_or_default();
    let listed = link
        .trim_end()
        .strip_suffix(b"/.git")
        .map(|folder| Path::new(path::os(folder)));
    listed
        .filter(|folder| folder.is_absolute())
        .unwrap_or(&tree.path)
        .to_owned()
}

fn git_would_refuse(query: &Query, repo: &Repo, tree: &Worktree, force: usize) -> Result<bool> {
    if tree.is_main || tree.link == Link::Foreign || force < 2 && tree.lock_reason().is_some() {
        return Ok(true);
    }
    Ok(force == 0
        && tree.is_present()
        && (has_submodules(repo, tree)? || looks_changed(query, tree)?))
}

fn has_submodules(repo: &Repo, tree: &Worktree) -> Result<bool> {
    let checkout = repo.checkout(tree)?;
    let index = Index::of(&checkout)?;
    let mut submodules = index
        .all()
        .iter()
        .filter(|tracked| tracked.entry().mode == SUBMODULE);
    Ok(tree.git_dir.join("modules").is_dir()
        || submodules.any(|found| Location::at(&checkout.file(found.path())).is_some()))
}

/// Git's own test, with the user's settings. It only decides who answers, never what is saved.
fn looks_changed(query: &Query, tree: &Worktree) -> Result<bool> {
    let folder = tree.path.as_os_str();
    let git_dir = tree.git_dir.as_os_str();
    let place = [
        OsStr::new("-C"),
        folder,
        "--git-dir".as_ref(),
        git_dir,
        "--work-tree".as_ref(),
        folder,
    ];
    let status = query.ask(
        place
            .into_iter()
            .chain(["status", "--porcelain", "--ignore-submodules=none"].map(OsStr::new)),
    )?;
    Ok(!status
        .with_context(|| format!("`git status` fails in {}", show_path(&tree.path)))?
        .is_empty())
}

pub fn add(query: &Query, args: &[OsString]) -> Result<Then> {
    // The flags are not parsed: the path is whichever argument is a tree afterwards, and was none before.
    let mut places: Vec<PathBuf> = query
        .line
        .args
        .iter()
        .skip(1)
        .map(|arg| query.resolve(arg))
        .collect();
    places.retain(|place| !files::exists(&place.join(".git")));
    let status = child::stand_in_for(query.git.command().args(args).env("WT_INSIDE", "1"))?;
    if let Some(made) = places
        .iter()
        .filter_map(|place| Location::at(place))
        .find(Location::is_linked)
        && let Err(error) = adopt(&made)
    {
        notices::post(
            &made.common,
            format!(
                "wt is not watching the tree that {} made: {error:#}",
                query.title()
            ),
        );
    }
    Ok(Then::Exit(child::end_like(status)))
}

fn adopt(made: &Location) -> Result<()> {
    if standing::is_read_only(&made.common) {
        return Ok(());
    }
    let project = project::open(made, Access::Trusting)?;
    let tree = project
        .repo
        .worktree_of(&made.git_dir)
        .context("it is gone")?;
    tree.set_link_time(tree.end_of_checkout());
    if !project.is_in_use {
        project::follow_up(&project, DeferredJob::Adopt(&tree));
        return Ok(());
    }
    project.register();
    git_hooks::install_unasked(&project);
    // It may be for the branch of a removed tree, which ends in that one's work.
    if project.settings.resume
        && let Some(resumed) = tree::resume_for_git(&project, &tree, Resumes::AnyCommit)?
    {
        terminal::say_inside_git(&made.common, &words::resumed(&resumed));
    }
    session::join_or_watch(&project, &tree)
}

/// Before 2.48, git leaves a moved tree's relative `.git` file, as wt writes it, pointing nowhere.
pub fn relocate(query: &Query, args: &[OsString]) -> Result<Then> {
    let Some(location) = query.location()? else {
        return Ok(Then::RunGit);
    };
    let status = child::stand_in_for(query.git.command().args(args))?;
    if status.success()
        && let Err(error) = mend_moved_trees(&location)
    {
        notices::post(
            &location.common,
            format!("A moved tree may need `git worktree repair`: {error:#}"),
        );
    }
    Ok(Then::Exit(child::end_like(status)))
}

fn mend_moved_trees(location: &Location) -> Result<()> {
    let project = project::open(&Location::bare(&location.common), Access::Automatic)?;
    let mut moved = project
        .repo
        .linked_worktrees()?
        .into_iter()
        .filter(|tree| tree.link == Link::Moved);
    // Taking a tree's lock mends its links.
    moved.try_for_each(|tree| project.lock_tree(&tree).map(drop))
}
