//! From what the user typed to one tree.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::pull_request::PullRequest;
use crate::error::Explained;
use crate::git::Worktree;
use crate::git::locate::{Location, working_folder};
use crate::history::{self, Worth};
use crate::inspect::{self, Options};
use crate::os::time::Time;
use crate::os::{files, path};
use crate::snapshot;
use crate::state::{DeletedBranch, Owner, Project, Record, TreeId, Whereabouts};
use crate::text::{show, show_path, word};

#[derive(Debug, thiserror::Error)]
pub enum FindError {
    #[error("there is no tree named {}", word(.typed))]
    Unknown {
        typed: BString,
        similar: Option<BString>,
        /// Why some tree's record cannot be read.
        damaged: Option<anyhow::Error>,
    },
    #[error("{} could be {}", show(.typed), any_of(.folders))]
    Ambiguous {
        typed: BString,
        folders: Vec<PathBuf>,
    },
    #[error("{} was removed", show(.0))]
    Removed(BString),
    #[error("{} is a copy of {}", show_path(.copy), show_path(.original))]
    InACopy { copy: PathBuf, original: PathBuf },
    #[error("this folder is in no tree")]
    InNoTree,
}

fn any_of(folders: &[PathBuf]) -> String {
    let shown: Vec<String> = folders.iter().map(|folder| show_path(folder)).collect();
    shown.join(" or ")
}

#[derive(Clone)]
pub enum Target {
    /// Git lists it, though its folder may be absent.
    Live(Worktree),
    Gone(Box<Record>),
    Branch(DeletedBranch),
}

impl Target {
    pub fn of(project: &Project, owner: Owner) -> Result<Self> {
        Ok(match owner {
            Owner::Tree(record) => project
                .worktree_with(record.id)?
                .map_or(Self::Gone(record), Self::Live),
            Owner::Branch(branch) => Self::Branch(branch),
        })
    }

    /// None for a tree that wt has never written anything about.
    pub fn owner(&self, project: &Project) -> Result<Option<Owner>> {
        Ok(match self {
            Self::Live(tree) => project.record_of(tree)?.map(Owner::from),
            Self::Gone(record) => Some(Owner::Tree(record.clone())),
            Self::Branch(branch) => Some(Owner::Branch(branch.clone())),
        })
    }

    pub fn name(&self, project: &Project) -> BString {
        match self {
            Self::Live(tree) => label(project, tree),
            Self::Gone(record) => record.name.0.clone(),
            Self::Branch(branch) => branch.name.0.clone(),
        }
    }

    fn has_work(&self, project: &Project) -> Result<bool> {
        let worth = match self.owner(project)? {
            Some(Owner::Tree(record)) => history::worth(project, &record)?,
            Some(Owner::Branch(_)) => Worth::Source,
            None => Worth::Nothing,
        };
        match self {
            _ if worth > Worth::Nothing => Ok(true),
            Self::Live(tree) if tree.is_main => Ok(false),
            Self::Live(tree) if tree.is_present() => {
                let checkout = project.repo.checkout(tree)?;
                Ok(
                    inspect::inspect(&checkout, &project.settings, &Options::default())?
                        .has_uncommitted_work(),
                )
            }
            Self::Live(tree) => Ok(!tree.is_absent()),
            Self::Gone(record) => Ok(matches!(
                project.whereabouts(record)?,
                Whereabouts::Unregistered
            )),
            Self::Branch(_) => Ok(true),
        }
    }
}

/// What a person calls a worktree. The main checkout goes by its branch, as its folder has the project's name.
pub fn label(project: &Project, tree: &Worktree) -> BString {
    match project.repo.branch_of(&tree.git_dir) {
        Ok(Some(branch)) if tree.is_main && !project.repo.is_plain() => branch.0,
        _ => project.name_of(tree),
    }
}

/// A name, a branch, a path or a request; none is the current tree.
pub fn find(project: &Project, typed: Option<&[u8]>) -> Result<Target> {
    let Some(typed) = typed else {
        return current(project);
    };
    let mut found = look_up(project, typed)?;
    // That is how a hint writes a name which would pass for an option.
    if found.is_none() && typed.starts_with(b"./-") {
        found = look_up(project, &typed[2..])?;
    }
    if found.is_none()
        && let Some(request) = PullRequest::parse(typed)?
    {
        found = look_up(project, &request.branch)?;
    }
    found.ok_or_else(|| unknown(project, typed))
}

pub fn find_live(project: &Project, typed: Option<&[u8]>) -> Result<Worktree> {
    let target = find(project, typed)?;
    let Target::Live(tree) = target else {
        return Err(FindError::Removed(target.name(project)).failed());
    };
    Ok(tree)
}

/// If the target has no work: the newest earlier tree of the same name or branch that has some.
pub fn earlier_with_work(
    project: &Project,
    target: &Target,
    typed: Option<&[u8]>,
) -> Result<Option<Target>> {
    let name = typed.map_or_else(|| target.name(project), BString::from);
    let is_main = matches!(target, Target::Live(tree) if tree.is_main);
    let own = target.owner(project)?.map(|owner| owner.id());
    let mut earlier = namesakes(project, &name)?;
    if is_main && (typed.is_none() || project.repo.default_branch().is(&name)) {
        earlier.retain(|owner| {
            owner
                .elsewhere()
                .is_some_and(|pulled| pulled.tree == TreeId::Main)
        });
    }
    earlier.retain(|owner| Some(owner.id()) != own);
    if earlier.is_empty() || target.has_work(project)? {
        return Ok(None);
    }
    for owner in earlier {
        let candidate = Target::of(project, owner)?;
        if candidate.has_work(project)? {
            return Ok(Some(candidate));
        }
    }
    Ok(None)
}

fn current(project: &Project) -> Result<Target> {
    if project.repo.is_plain()
        && let Some(folder) = project.repo.main_worktree()
    {
        return Ok(Target::Live(folder));
    }
    let folder = working_folder()?;
    let location = Location::around(&folder);
    let tree = location
        .as_ref()
        .ok()
        .and_then(|location| project.repo.worktree_at(location));
    // From a tree that is gone or has lost its link, git would see the main checkout around it.
    if tree
        .as_ref()
        .is_none_or(|tree| tree.is_main && tree.path != folder)
        && let Some(broken) = broken_tree_around(project, &folder)?
    {
        return Ok(broken);
    }
    let location = location?;
    match (
        tree,
        project.repo.worktree_of(&location.git_dir),
        location.top,
    ) {
        (Some(tree), ..) => Ok(Target::Live(tree)),
        (None, Some(original), Some(copy)) => {
            let original = original.path;
            Err(FindError::InACopy { copy, original }.refused())
        }
        _ => Err(FindError::InNoTree.failed()),
    }
}

fn broken_tree_around(project: &Project, folder: &Path) -> Result<Option<Target>> {
    let mut listed = project.repo.linked_worktrees()?.into_iter();
    if let Some(tree) = listed.find(|tree| !tree.is_present() && folder.starts_with(&tree.path)) {
        return Ok(Some(Target::Live(tree)));
    }
    for record in gone(project)?.iter().filter_map(Owner::record) {
        let top = project.path_of(record);
        if folder.starts_with(&top)
            && (!files::exists(&top)
                || matches!(project.whereabouts(record)?, Whereabouts::Unregistered))
        {
            return Ok(Some(Target::Gone(record.clone().into())));
        }
    }
    Ok(None)
}

/// The owners that git no longer lists, the last to go first.
fn gone(project: &Project) -> Result<Vec<Owner>> {
    let live: HashSet<TreeId> = project
        .repo
        .worktrees()?
        .iter()
        .filter_map(|tree| project.id_of(tree).ok()?)
        .collect();
    let mut owners = project.owners()?;
    owners.retain(|owner| !live.contains(&owner.id()));
    // wt may notice a vanished tree much later, so those are sorted by their last save.
    owners.sort_by_cached_key(|owner| {
        let created = owner.record().map_or(Time(0), |record| record.created);
        let removed = owner
            .record()
            .map_or(owner.gone_since(), |record| Some(record.removal()?.time));
        // Breaks ties: the lock file was made with the id, and its time has nanoseconds.
        let id_made = project
            .state()
            .join(format!("locks/{}", owner.id()))
            .metadata()
            .and_then(|file| file.modified())
            .ok();
        let last_seen = || {
            let newest = snapshot::latest(project, owner.id()).ok().flatten();
            newest.map_or(created, |newest| newest.time.max(created))
        };
        std::cmp::Reverse((removed.unwrap_or_else(last_seen), created, id_made))
    });
    Ok(owners)
}

/// All that is gone and had this name, branch or path, the likeliest first.
pub fn namesakes(project: &Project, typed: &[u8]) -> Result<Vec<Owner>> {
    let as_path = as_path(typed);
    let had_branch = |record: &Record| match record.removal() {
        Some(removal) => removal.branch.as_ref().is_some_and(|it| it == typed),
        None => snapshot::latest(project, record.id).is_ok_and(|last| {
            last.and_then(|last| last.head.branch)
                .is_some_and(|branch| branch == typed)
        }),
    };
    // A deleted branch must not hide the work of the tree that had it.
    let rank = |owner: &Owner| match owner {
        Owner::Tree(record) if *record.name == *typed => Some(0),
        Owner::Tree(record) if had_branch(record) || Some(project.path_of(record)) == as_path => {
            Some(1)
        }
        Owner::Tree(record)
            if record
                .elsewhere()
                .is_some_and(|pulled| *pulled.name == *typed) =>
        {
            Some(1)
        }
        Owner::Branch(branch) if *branch.name == *typed => Some(2),
        _ => None,
    };
    let mut found: Vec<_> = gone(project)?
        .into_iter()
        .filter_map(|owner| Some((rank(&owner)?, owner)))
        .collect();
    found.sort_by_key(|(rank, _)| *rank);
    // A tree that `wt run` or a subagent never used is not worth bringing back.
    let was_in_vain = |record: &Record| {
        record.removal().is_some_and(|removal| removal.was_unused)
            && history::worth(project, record).is_ok_and(|worth| worth < Worth::Source)
    };
    Ok(found
        .into_iter()
        .map(|(_, owner)| owner)
        .filter(|owner| !owner.record().is_some_and(was_in_vain))
        .collect())
}

fn as_path(typed: &[u8]) -> Option<PathBuf> {
    if typed.is_empty() {
        None
    } else {
        Some(path::resolve(&path::under(&working_folder().ok()?, typed)))
    }
}

pub fn look_up(project: &Project, typed: &[u8]) -> Result<Option<Target>> {
    let has_branch = |tree: &Worktree| {
        project
            .repo
            .branch_of(&tree.git_dir)
            .is_ok_and(|branch| branch.is_some_and(|branch| branch == typed))
    };
    let live = project.repo.worktrees()?;
    let mut found: Vec<&Worktree> = live
        .iter()
        .filter(|tree| !tree.is_main && project.name_of(tree) == typed || has_branch(tree))
        .collect();
    if let ([], Some(folder)) = (&found[..], as_path(typed)) {
        found = live.iter().filter(|tree| tree.path == folder).collect();
    }
    match found[..] {
        [] => {}
        [tree] => return Ok(Some(Target::Live(tree.clone()))),
        _ => {
            let error = FindError::Ambiguous {
                typed: typed.into(),
                folders: found.iter().map(|tree| tree.path.clone()).collect(),
            };
            return Err(error.failed());
        }
    }
    if let Some(owner) = namesakes(project, typed)?.into_iter().next() {
        return Target::of(project, owner).map(Some);
    }
    // For `wt doctor` to name one of several trees that had the same name.
    if let Some(owner) = TreeId::parse(typed)
        .filter(|id| *id != TreeId::Main)
        .map_or(Ok(None), |id| project.owner(id))?
    {
        return Target::of(project, owner).map(Some);
    }
    Ok(live
        .into_iter()
        .find(|tree| tree.is_main && path::file_name(&tree.path) == typed)
        .map(Target::Live))
}

fn unknown(project: &Project, typed: &[u8]) -> anyhow::Error {
    let mut names: Vec<BString> = project
        .repo
        .worktrees()
        .unwrap_or_default()
        .iter()
        .map(|tree| project.name_of(tree))
        .collect();
    names.extend(
        gone(project)
            .unwrap_or_default()
            .iter()
            .map(|owner| owner.name().0.clone()),
    );
    let likeness =
        |name: &BString| strsim::jaro_winkler(&name.to_str_lossy(), &typed.to_str_lossy());
    let nearest = names
        .into_iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let damaged = project
        .owners_or_errors()
        .unwrap_or_default()
        .into_iter()
        .find_map(Result::err);
    let error = FindError::Unknown {
        typed: typed.into(),
        similar: nearest.filter(|name| likeness(name) > 0.75),
        damaged,
    };
    error.failed()
}
