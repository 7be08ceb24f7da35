//! The files of a submodule that no snapshot holds, since the submodule's own commit has them.

use std::path::Path;

use anyhow::{Context, Result};

use crate::git::locate::Location;
use crate::git::objects::trees::{Lookup, SUBMODULE};
use crate::git::worktree::Link;
use crate::git::{Repo, Worktree};
use crate::name::RepoPath;
use crate::os::path;
use crate::snapshot::Contents;
use crate::snapshot::compare::{ChangeSite, Changed};
use crate::state::LockedTree;
use crate::steps::submodules;
use crate::text::show;
use crate::write::materialise;

/// Makes plain files of those that can go back: their submodule stands on the commit that it had `then`.
/// For the others, the submodule stands.
pub fn open(
    tree: &LockedTree,
    now: &Contents,
    then: &Contents,
    changes: &mut [Changed],
) -> Result<()> {
    let mut old = then.view(&tree.project.repo)?;
    let mut new = now.view(&tree.project.repo)?;
    for change in changes
        .iter_mut()
        .filter(|it| it.place == ChangeSite::Submodule)
    {
        let Some(top) = submodules::around(&mut old, &change.path)?.map(RepoPath::from) else {
            continue;
        };
        let is_checked_out = Location::at(&tree.checkout.file(&top)).is_some();
        if is_checked_out
            && submodules::heads(&mut old, top.as_bstr())?
                == submodules::heads(&mut new, top.as_bstr())?
        {
            change.place = ChangeSite::Plain;
        } else {
            change.path = top;
        }
    }
    Ok(())
}

/// Whether a state has this file as a submodule's commit does, which may be not at all.
pub fn is_committed(tree: &LockedTree, state: &Contents, file: &RepoPath) -> Result<bool> {
    let mut view = state.view(&tree.project.repo)?;
    Ok(submodules::around(&mut view, file)?.is_some()
        && submodules::saved(&view, file.as_bstr()).is_none())
}

/// Writes such a file under an empty folder. Returns its path there.
pub fn check_out(tree: &LockedTree, file: &[u8], into: &Path) -> Result<RepoPath> {
    let mut repositories = path::folders_above(file)
        .filter_map(|top| Some((top, Location::at(&tree.checkout.file(top))?)));
    let (top, location) = repositories
        .next()
        .with_context(|| format!("{} is in no submodule", show(file)))?;
    let inner = RepoPath::from(&file[top.len() + 1..]);
    let repo = Repo::open(&location, tree.project.repo.programs)?;
    let worktree = Worktree {
        path: tree.checkout.file(top),
        git_dir: location.git_dir.clone(),
        link: Link::Sound,
        is_main: false,
    };
    let checkout = repo.checkout(&worktree)?;
    let commit = checkout.head()?.commit;
    let entry = Lookup::new(&repo, repo.tree_of(commit)?).get(&inner)?;
    if let Some(entry) = entry.filter(|it| it.mode != SUBMODULE) {
        materialise::check_out(&checkout, commit, &[(inner.clone(), entry)], into)?;
    }
    Ok(inner)
}
