//! Why a tree gets a snapshot alone, where a `wip:` commit or a stash was asked for.

use std::collections::HashSet;

use anyhow::{Result, anyhow};

use super::stash::paths_of;
use crate::git::files::convert::Converter;
use crate::git::objects::trees::{Lookup, SUBMODULE};
use crate::git_hooks::Hindrance;
use crate::inspect::{Class, WorkKind, database};
use crate::name::RepoPath;
use crate::os::{files, path, process};
use crate::snapshot::Taken;
use crate::snapshot::manifest::Held;
use crate::state::LockedTree;

#[derive(Debug)]
pub enum Obstacle {
    MainCheckout,
    Operation(&'static str),
    Conflicts,
    Detached,
    Unborn,
    DefaultBranch,
    SharedBranch,
    /// A new file stands above or below an entry that the index hides.
    HiddenEntry,
    /// A stash would take away the `.gitignore` that hides a secret.
    ExposesIgnored,
    /// What a stash would take out cannot be parted from what stays.
    Tangled,
    NeedsFilters,
    /// It holds back only a commit that nobody asked for.
    NoPushCheck(Hindrance),
    /// These three hold back only the end of a session.
    StillWritten,
    EditorsTerminal,
    MostlyDeleted,
    Failed(anyhow::Error),
}

impl Obstacle {
    /// Whether it is wt's own caution, and not a state of the tree that the user can see.
    pub fn is_a_precaution(&self) -> bool {
        matches!(
            self,
            Self::NoPushCheck(_) | Self::StillWritten | Self::EditorsTerminal | Self::MostlyDeleted
        )
    }
}

pub fn to_parking(tree: &LockedTree, taken: &Taken) -> Result<Option<Obstacle>> {
    let repo = &tree.project.repo;
    let head = &taken.contents.head;
    let inspection = &taken.inspection;
    Ok(Some(match (&head.branch, inspection.operation.name) {
        _ if !tree.policy().is_disposable => Obstacle::MainCheckout,
        _ if tree.record.merging.is_some() => Obstacle::Operation("merge"),
        (_, Some(operation)) => Obstacle::Operation(operation),
        _ if inspection.index.has_conflicts() => Obstacle::Conflicts,
        (None, _) => Obstacle::Detached,
        _ if head.commit.is_none() => Obstacle::Unborn,
        (Some(branch), _) if repo.default_branch().is(branch) => Obstacle::DefaultBranch,
        (Some(branch), _) if repo.other_worktree_on(branch, tree.git_dir())?.is_some() => {
            Obstacle::SharedBranch
        }
        _ if displaces_a_hidden_entry(taken) => Obstacle::HiddenEntry,
        _ => return Ok(None),
    }))
}

/// A file cannot be added above or below an entry without taking that entry, and its flags, away.
fn displaces_a_hidden_entry(taken: &Taken) -> bool {
    let absent = taken.contents.manifest.all(Held::Absent);
    let hidden = path::Footprint::of(absent.map(|line| line.path.as_slice()));
    taken
        .unstaged
        .iter()
        .any(|(file, entry)| entry.is_some() && hidden.displaces(file))
}

pub fn to_taking_files_out(tree: &LockedTree, taken: &Taken) -> Result<Option<Obstacle>> {
    let repo = &tree.project.repo;
    let paths = paths_of(&taken.contents);
    let inspection = &taken.inspection;
    let staying: Vec<_> = inspection
        .items
        .iter()
        .filter(|item| !item.belongs_in_git() && item.class != Class::Unconverted)
        .collect();
    let has_ignored = staying.iter().any(|item| {
        matches!(
            item.class,
            Class::Cache | Class::Shared | Class::Work(WorkKind::Ignored)
        )
    });
    let mut committed = Lookup::new(repo, repo.tree_of(taken.contents.head.commit)?);
    let mut is_tangled = staying.iter().any(|item| {
        paths.contains(&item.path)
            || path::folders_above(&item.path).any(|folder| paths.contains(&RepoPath::from(folder)))
    });
    let staying_paths: HashSet<&[u8]> = staying.iter().map(|item| item.path.as_slice()).collect();
    for path in &paths {
        let entries = [
            committed.get(path)?,
            committed.after(&taken.contents.files, path)?,
        ];
        let has_side_files = database::family(path)[1..]
            .iter()
            .any(|side| files::exists(&tree.checkout.file(side)));
        is_tangled |= has_side_files
            || entries
                .iter()
                .flatten()
                .any(|entry| entry.mode == SUBMODULE)
            || path::folders_above(path).any(|folder| staying_paths.contains(folder));
    }
    let open = process::written_under(tree.path());
    let needs_filter = || -> Result<bool> {
        let rules = Converter::new(&tree.checkout, inspection.index.attribute_files())
            .rules(&paths.iter().map(|path| path.as_bstr()).collect::<Vec<_>>())?;
        Ok(rules.iter().any(|rule| rule.filter.is_some()))
    };
    let is_ignore_file = |path: &&RepoPath| path::last_part(path) == b".gitignore";
    let is_open = |path: &&RepoPath| open.contains(&tree.checkout.file(path));
    let obstacle = if has_ignored && paths.iter().any(is_ignore_file) {
        Obstacle::ExposesIgnored
    } else if paths.iter().any(is_open) {
        Obstacle::StillWritten
    } else if files::exists(&tree.git_dir().join("index.lock")) {
        Obstacle::Failed(anyhow!("git's index is locked"))
    } else if is_tangled {
        Obstacle::Tangled
    } else if !tree.project.is_trusted() && needs_filter()? {
        Obstacle::NeedsFilters
    } else {
        return Ok(None);
    };
    Ok(Some(obstacle))
}
