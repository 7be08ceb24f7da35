//! Commands that discard files or the index of a checkout: a snapshot first, if anything could go.

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};

use super::risk::{Discard, Selection};
use super::stake::Stake;
use super::step::Step;
use super::{Query, project};
use crate::git::index::Index;
use crate::git::locate::Location;
use crate::git::{Checkout, Oid, Worktree};
use crate::inspect::{self, Item, Options};
use crate::os::files::Stat;
use crate::os::path;
use crate::state::{Access, Project};

pub fn save(query: &Query, location: &Location, discard: &Discard) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    for (project, tree) in trees_at(location)? {
        // In a submodule, the command is not about the tree's own index and commits.
        let is_direct = tree.git_dir == location.git_dir;
        let stake = match discard {
            Discard::Staged
                if is_direct && !has_version_only_in_index(&project, &tree).unwrap_or(true) =>
            {
                continue;
            }
            Discard::Staged => Stake::Staged,
            Discard::Files(selection) => Stake::Files(selection.clone()),
            Discard::SwitchOrFiles(word) if is_a_path(query, word.as_bstr())? => {
                Stake::Files(Selection {
                    source: None,
                    paths: vec![word.clone()],
                })
            }
            Discard::SwitchTo(word) | Discard::SwitchOrFiles(word) => {
                if is_direct && !would_overwrite(&project, &tree, word).unwrap_or(true) {
                    continue;
                }
                Stake::Switch(revision(word).into())
            }
            Discard::Merge(words) => {
                let overwrites = |word: &&BString| {
                    is_direct && would_overwrite(&project, &tree, word).unwrap_or(true)
                };
                let Some(word) = words.iter().find(overwrites) else {
                    continue;
                };
                Stake::Switch(revision(word).into())
            }
            Discard::Pull if is_direct && has_ignored_files(&project, &tree).unwrap_or(true) => {
                Stake::Pull
            }
            Discard::Pull => continue,
        };
        steps.extend(Step::begin(query, location, project, tree, &stake)?);
    }
    Ok(steps)
}

/// For a command that may destroy anything in the checkouts where it runs.
pub fn save_all(query: &Query, location: &Location, stake: &Stake) -> Result<Vec<Step>> {
    let steps = trees_at(location)?
        .into_iter()
        .map(|(project, tree)| Step::begin(query, location, project, tree, stake));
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

fn has_ignored_files(project: &Project, tree: &Worktree) -> Result<bool> {
    let inspection = inspect::inspect(
        &project.repo.checkout(tree)?,
        &project.settings,
        &Options::quick(),
    )?;
    Ok(inspection.items.iter().any(Item::is_ignored))
}

fn has_version_only_in_index(project: &Project, tree: &Worktree) -> Result<bool> {
    let inspection = inspect::inspect(
        &project.repo.checkout(tree)?,
        &project.settings,
        &Options::quick(),
    )?;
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

fn revision(word: &[u8]) -> &[u8] {
    if word == b"-" { b"@{-1}" } else { word }
}

/// Git refuses to switch over changed and untracked files, but overwrites ignored ones unasked.
fn would_overwrite(project: &Project, tree: &Worktree, word: &[u8]) -> Result<bool> {
    let checkout = project.repo.checkout(tree)?;
    // `A...B` is a merge base, which only a checkout takes for a commit.
    if word.contains_str("...") {
        return Ok(true);
    }
    let (repo, index) = (&project.repo, Index::of(&checkout)?);
    let current = repo.tree_of(checkout.head()?.commit)?;
    for target in targets(&checkout, word)? {
        let changes = repo.diff(current, repo.tree_of(Some(target))?)?;
        for (file, _) in changes
            .iter()
            .filter(|(file, entry)| entry.is_some() && index.get(file).is_none())
        {
            for place in path::folders_above(file)
                .chain([file.as_slice()])
                .filter(|place| index.get(place).is_none())
            {
                if Stat::of(&checkout.file(place))?
                    .is_some_and(|stat| place == file || !stat.is_folder())
                {
                    return Ok(true);
                }
            }
        }
    }
    Ok(false)
}

/// The commits that git may take the word for: it prefers a branch, and last tries the remotes'.
fn targets(checkout: &Checkout, word: &[u8]) -> Result<Vec<Oid>> {
    let branch = checkout.repo.branch_tip(word).ok().flatten();
    if let Some(commit) = branch.map_or_else(
        || checkout.git.commit_named(revision(word)),
        |tip| Ok(Some(tip)),
    )? {
        return Ok(vec![commit]);
    }
    let (remote_branches, ending) = (checkout.git.refs(&["refs/remotes"])?, [b"/", word].concat());
    Ok(remote_branches
        .into_iter()
        .filter(|(name, _)| name.ends_with(&ending))
        .map(|(_, tip)| tip)
        .collect())
}
