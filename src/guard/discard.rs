//! `reset`, `checkout`, `switch` and `restore` in a tree: a snapshot first, if anything could go.

use anyhow::Result;
use bstr::{BStr, ByteSlice};

use super::Query;
use super::risk::Discard;
use crate::git::index::Index;
use crate::git::locate::Location;
use crate::git::{Checkout, Oid, Worktree};
use crate::inspect::{self, Class, Kind, Options};
use crate::os::files::Stat;
use crate::os::path;
use crate::report::Progress;
use crate::snapshot::{self, Reason};
use crate::state::{Access, Project, notices};
use crate::{history, session, tree};

/// Whether ignored files are among what the command may delete.
#[derive(Clone, Copy, PartialEq)]
pub enum Ignored {
    Safe,
    AtRisk,
}

pub fn save(query: &Query, discard: &Discard) -> Result<()> {
    let Some(location) = query.location()? else { return Ok(()) };
    for (project, tree) in trees_at(&location)? {
        // In a submodule, the command is not about the tree's own index and commits.
        let is_direct = tree.git_dir == location.git_dir;
        let at_stake = match discard {
            Discard::Staged if is_direct => {
                has_version_only_in_index(&project, &tree).unwrap_or(true).then_some(Ignored::Safe)
            }
            Discard::SwitchOrFiles(word) if is_a_path(query, word.as_bstr())? => Some(Ignored::Safe),
            Discard::SwitchTo(word) | Discard::SwitchOrFiles(word) if is_direct => {
                would_overwrite(&project, &tree, word).unwrap_or(true).then_some(Ignored::AtRisk)
            }
            _ => Some(Ignored::Safe),
        };
        at_stake.map_or(Ok(()), |ignored| take_snapshot(query, &project, &tree, ignored))?;
    }
    Ok(())
}

/// The tree whose index git will write, and the one whose files it will. Only `--git-dir` and
/// `--work-tree` make them differ.
pub fn trees_at(location: &Location) -> Result<Vec<(Project, Worktree)>> {
    let around = location.top.as_deref().and_then(|top| Location::around(top).ok());
    let mut places: Vec<&Location> = around.iter().chain([location]).filter(|place| place.is_linked()).collect();
    places.dedup_by_key(|place| &place.git_dir);
    let mut trees = Vec::new();
    for place in places {
        let project = Project::open(place, Access::Reading)?;
        trees.extend(project.repo.worktree_of(&place.git_dir).filter(Worktree::is_present).map(|tree| (project, tree)));
    }
    Ok(trees)
}

pub fn take_snapshot(query: &Query, project: &Project, tree: &Worktree, ignored: Ignored) -> Result<()> {
    let _progress = Progress::start("wt is saving the tree first");
    let mut tree = tree::lock(project, tree)?;
    let taken = snapshot::take(&mut tree, Reason::Guard)?;
    taken.complete()?;
    if ignored == Ignored::AtRisk {
        taken.ensure_output()?;
    }
    history::keep_within_budget(&mut tree);
    // A keeper of an earlier release could not go on from this snapshot, and is replaced.
    session::wake_keeper(&project.repo.common);
    let has_ignored = taken.inspection.paths_of(Class::Work(Kind::Ignored)).next().is_some();
    if taken.inspection.has_uncommitted_work() || has_ignored && ignored == Ignored::AtRisk {
        let (name, command, id) = (tree.name(), query.title(), taken.snapshot.id.short());
        notices::post(
            &project.repo.common,
            format!("Saved {name} before {command}. To get that state back: wt restore {id}"),
        );
    }
    Ok(())
}

fn has_version_only_in_index(project: &Project, tree: &Worktree) -> Result<bool> {
    let inspection = inspect::inspect(&project.repo.checkout(tree)?, &project.settings, &Options::default())?;
    Ok(inspection.complete()?.items.iter().any(|item| inspection.staged.get(&item.path).is_some_and(Option::is_some)))
}

/// A word that names a commit is that commit, whatever files there are.
fn is_a_path(query: &Query, word: &BStr) -> Result<bool> {
    let ask = |args: &[&str], word: &[u8]| query.ask(args.iter().map(AsRef::as_ref).chain([path::os(word)]));
    if ask(&["rev-parse", "-q", "--verify", "--end-of-options"], &[revision(word), b"^{commit}"].concat())?.is_some() {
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
        for (file, _) in changes.iter().filter(|(file, entry)| entry.is_some() && index.get(file).is_none()) {
            for place in path::folders_above(file).chain([file.as_slice()]).filter(|place| index.get(place).is_none()) {
                if Stat::of(&checkout.file(place))?.is_some_and(|stat| place == file || !stat.is_folder()) {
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
    if let Some(commit) = branch.map_or_else(|| checkout.git.commit_named(revision(word)), |tip| Ok(Some(tip)))? {
        return Ok(vec![commit]);
    }
    let (remote_branches, ending) = (checkout.git.refs(&["refs/remotes"])?, [b"/", word].concat());
    Ok(remote_branches.into_iter().filter(|(name, _)| name.ends_with(&ending)).map(|(_, tip)| tip).collect())
}
