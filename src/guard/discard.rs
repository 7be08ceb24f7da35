//! Commands that discard files or the index of a checkout: a snapshot first, if anything could go.

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};

use super::at_risk::AtRisk;
use super::guarded_command::GuardedCommand;
use super::in_the_way::{self, revision};
use super::risk::{Discard, Selection};
use super::{Query, project};
use crate::git::Worktree;
use crate::git::locate::Location;
use crate::inspect::{self, Inspection, Item, Options};
use crate::os::path;
use crate::state::{Access, Project};

pub fn save(query: &Query, location: &Location, discard: &Discard) -> Result<Vec<GuardedCommand>> {
    let mut steps = Vec::new();
    for (project, tree) in trees_at(location)? {
        // In a submodule, the command is not about the tree's own index and commits.
        let is_direct = tree.git_dir == location.git_dir;
        let at_risk = match discard {
            Discard::Staged
                if is_direct && !has_version_only_in_index(&project, &tree).unwrap_or(true) =>
            {
                continue;
            }
            Discard::Staged => AtRisk::Staged,
            Discard::Files(selection) => AtRisk::Files(selection.clone()),
            Discard::SwitchOrFiles(word) if is_a_path(query, word.as_bstr())? => {
                AtRisk::Files(Selection {
                    source: None,
                    paths: vec![word.clone()],
                })
            }
            Discard::SwitchTo(word) | Discard::SwitchOrFiles(word) => {
                if is_direct && !would_overwrite(&project, &tree, word).unwrap_or(true) {
                    continue;
                }
                AtRisk::Switch(revision(word).into())
            }
            Discard::Merge(words) => {
                let overwrites = |word: &&BString| {
                    is_direct && would_overwrite(&project, &tree, word).unwrap_or(true)
                };
                let Some(word) = words.iter().find(overwrites) else {
                    continue;
                };
                AtRisk::Switch(revision(word).into())
            }
            Discard::Pull if is_direct && has_ignored_files(&project, &tree).unwrap_or(true) => {
                AtRisk::Pull
            }
            Discard::Pull => continue,
            Discard::Rebase(_) if !is_direct => continue,
            Discard::Rebase(rebase) => {
                match in_the_way::of_rebase(query, &project, &tree, rebase) {
                    Ok(paths) if paths.is_empty() => continue,
                    Ok(paths) => AtRisk::Paths(paths),
                    Err(_) => AtRisk::Unknown,
                }
            }
            Discard::Move {
                sources,
                destination,
            } => AtRisk::Paths(in_the_way::of_move(query, sources, destination)),
            Discard::Sparse(kept) => in_the_way::of_sparse_checkout(query, &project, &tree, kept)
                .map_or(AtRisk::Unknown, AtRisk::Paths),
        };
        steps.extend(GuardedCommand::begin(
            query,
            location.top.as_deref(),
            project,
            tree,
            &at_risk,
        )?);
    }
    Ok(steps)
}

/// For a command that may destroy anything in the checkouts where it runs.
pub fn save_all(
    query: &Query,
    location: &Location,
    at_risk: &AtRisk,
) -> Result<Vec<GuardedCommand>> {
    let steps = trees_at(location)?.into_iter().map(|(project, tree)| {
        GuardedCommand::begin(query, location.top.as_deref(), project, tree, at_risk)
    });
    steps.filter_map(Result::transpose).collect()
}

/// The tree whose index git will write, and the one whose files it will. Only `--git-dir` and
/// `--work-tree` make them differ.
fn trees_at(location: &Location) -> Result<Vec<(Project, Worktree)>> {
    let around = location
        .top
        .as_deref()
        .and_then(|top| Location::around(top).ok());
    let mut places: Vec<&Location> = around
        .iter()
        .chain([location])
        .filter(|place| place.is_linked() || project::is_in_use(place))
        .collect();
    places.dedup_by_key(|place| &place.git_dir);
    let mut trees = Vec::new();
    for place in places {
        let project = project::open(place, Access::Reading)?;
        let tree = project
            .repo
            .worktree_of(&place.git_dir)
            .filter(|tree| tree.is_present() && project.protects(tree));
        trees.extend(tree.map(|tree| (project, tree)));
    }
    Ok(trees)
}

fn inspect_quickly(project: &Project, tree: &Worktree) -> Result<Inspection> {
    let checkout = project.repo.checkout(tree)?;
    inspect::inspect(&checkout, &project.settings, &Options::quick())
}

fn has_ignored_files(project: &Project, tree: &Worktree) -> Result<bool> {
    let inspection = inspect_quickly(project, tree)?;
    Ok(inspection.items.iter().any(Item::is_ignored))
}

fn has_version_only_in_index(project: &Project, tree: &Worktree) -> Result<bool> {
    let inspection = inspect_quickly(project, tree)?;
    let is_staged_too = |item: &Item| {
        inspection
            .staged
            .get(&item.path)
            .is_some_and(Option::is_some)
    };
    Ok(!inspection.problems.is_empty() || inspection.items.iter().any(is_staged_too))
}

/// A word that names a commit is that commit, whatever files there are.
fn is_a_path(query: &Query, word: &BStr) -> Result<bool> {
    let ask = |args: &[&str], word: &[u8]| {
        query.ask(args.iter().map(AsRef::as_ref).chain([path::os(word)]))
    };
    if ask(
        &["rev-parse", "-q", "--verify", "--end-of-options"],
        &[revision(word), b"^{commit}"].concat(),
    )?
    .is_some()
    {
        return Ok(false);
    }
    Ok(ask(&["ls-files", "--"], word)?.is_none_or(|files| !files.is_empty()))
}

fn would_overwrite(project: &Project, tree: &Worktree, word: &[u8]) -> Result<bool> {
    // `A...B` is a merge base, which only a checkout takes for a commit.
    Ok(word.contains_str("...") || !in_the_way::of_switch(project, tree, word)?.is_empty())
}
