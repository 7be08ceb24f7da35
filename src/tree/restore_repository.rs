//! Bringing back a deleted repository from its vault.
//!
//! It is made under another name, and gets its own only when it is whole.

use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result};
use bstr::{BString, ByteSlice};
use tempfile::TempDir;

use crate::error::{Explained, OrLog};
use crate::git::locate::Location;
use crate::git::refs::stash;
use crate::git::refs::{Transaction, branch_ref};
use crate::git::remote::remake;
use crate::git::{Head, Oid};
use crate::name::BranchName;
use crate::os::{durable, files, path};
use crate::state::{Access, Project, TreeId, plain};
use crate::text::{show_path, without_passwords};
use crate::vault::notes::Notes;
use crate::vault::place::{self, Vault};
use crate::vault::{commits, log};
use crate::{history, snapshot};

/// `beside` is a free place for a copy of the saved files.
#[derive(Debug, thiserror::Error)]
pub enum RestoreRepositoryError {
    #[error("{} is gone too", show_path(.parent))]
    ParentIsGone { parent: PathBuf },
    #[error("{} is not empty", show_path(.anchor))]
    PlaceTaken {
        anchor: PathBuf,
        beside: Option<PathBuf>,
    },
    #[error(
        "cannot get the commits that {} builds on: {}",
        show_path(.anchor),
        without_passwords(&format!("{:#}", .cause))
    )]
    CannotClone {
        anchor: PathBuf,
        beside: Option<PathBuf>,
        cause: Error,
    },
}

/// A new repository in a temporary folder, which reads the vault of a deleted one.
pub struct StandIn {
    pub project: Project,
    notes: Notes,
    folder: TempDir,
}

/// What did not come back with a repository.
#[derive(Default)]
pub struct Missing {
    /// The remotes that could not be fetched.
    pub remotes: Vec<(BString, Error)>,
    /// Nobody has all the commits of these.
    pub branches: Vec<BranchName>,
    pub stash_entries: usize,
}

impl StandIn {
    pub fn new(vault: &Vault, parent: &Path) -> Result<Self> {
        let notes = Notes::read(&vault.folder).or_log("the snapshots still serve");
        let notes = notes.flatten().unwrap_or_default();
        let folder = tempfile::Builder::new()
            .prefix(".wt-restore-")
            .tempdir_in(parent)
            .with_context(|| files::cannot_write(parent))?;
        let top = path::resolve(folder.path());
        let location = remake::init(&top, notes.uses_sha256, vault.repository.main().is_none())?;
        let empty = Project::open(&location, Access::Reading)?;
        for (key, value) in &notes.settings {
            empty.repo.git.add_setting(key, value)?;
        }
        // Opened anew, since the config is read once.
        let project = Project::open(&location, Access::Reading)?.without_registering();
        place::read_in_place_of(&project.repo, vault)?;
        snapshot::rebuild_records(&project)?;
        Ok(Self {
            project,
            notes,
            folder,
        })
    }

    /// Returns the remotes that could not be fetched.
    pub fn fetch(&self) -> Vec<(BString, Error)> {
        let repo = &self.project.repo;
        let mut failed = Vec::new();
        for remote in repo.remotes() {
            if let Err(error) = remake::fetch_everything(repo, remote) {
                failed.push((remote.to_owned(), error));
            }
        }
        if let (Some(remote), Some(branch)) = (repo.remotes().first(), &self.notes.default_branch) {
            remake::set_remote_head(repo, remote, branch).or_log("the default branch is guessed");
        }
        failed
    }

    /// Those of these commits that neither a remote nor the vault has given in full.
    fn bring_in(&self, ids: &[Oid]) -> Result<Vec<Oid>> {
        let repo = &self.project.repo;
        if commits::bring_in(&self.project, ids).is_ok() && repo.has_all_under(ids)? {
            return Ok(Vec::new());
        }
        let mut lost = Vec::new();
        for &id in ids {
            commits::bring_in(&self.project, &[id]).or_log("that commit is lost");
            if !repo.has_all_under(&[id])? {
                lost.push(id);
            }
        }
        Ok(lost)
    }

    /// Where the main checkout's last work was saved.
    fn last_head(&self) -> Result<Option<Head>> {
        let Some(record) = self.project.record(TreeId::Main)? else {
            return Ok(None);
        };
        let work = history::last_work(&self.project, &record).or_log("the newest snapshot serves");
        let snapshot = match work.flatten() {
            Some(work) => Some(work.snapshot),
            None => snapshot::latest(&self.project, TreeId::Main)?,
        };
        Ok(snapshot.map(|snapshot| snapshot.head))
    }

    fn put_back_refs(&self, lost: &[Oid], missing: &mut Missing) -> Result<()> {
        let repo = &self.project.repo;
        let mut refs = Transaction::default();
        for branch in &self.notes.branches {
            if lost.contains(&branch.commit) {
                missing.branches.push(branch.name.clone());
            } else {
                refs = refs.set(branch_ref(&branch.name), Some(branch.commit));
            }
        }
        refs.commit(&repo.git, "wt: restore")?;
        for entry in self.notes.users_stash().into_iter().rev() {
            if lost.contains(&entry) {
                missing.stash_entries += 1;
            } else {
                stash::add_entry(repo, entry, &repo.commit(entry)?.subject().to_str_lossy())?;
            }
        }
        Ok(())
    }

    /// `head` has no commit if that is lost. A branch that has gone on from it stays where it is.
    fn check_out(&self, head: &Head) -> Result<()> {
        let repo = &self.project.repo;
        if let Some(branch) = &head.branch
            && repo.branch_tip(branch)?.is_none()
        {
            Transaction::default()
                .swap(branch_ref(branch), None, head.commit)
                .commit(&repo.git, "wt: restore")?;
        }
        repo.git.point_head(head.branch.as_ref(), head.commit)?;
        if repo.main.is_some() && repo.head_of(&repo.common)?.commit.is_some() {
            remake::check_out_for_the_first_time(repo)?;
        }
        Ok(())
    }
}

/// Makes the repository again with all that was noted, and a plain checkout. The saved work is still to be put in.
pub fn revive(vault: &Vault) -> Result<(Project, Missing)> {
    let anchor = vault.repository.anchor();
    let above = free_place(&anchor)?;
    if vault.repository.is_of_a_plain_folder() {
        files::make_folders(&anchor)?;
        return Ok((
            adopt_vault(&plain::make(&anchor)?, vault)?,
            Missing::default(),
        ));
    }
    let stand_in = StandIn::new(vault, above)?;
    let notes = &stand_in.notes;
    let mut missing = Missing {
        remotes: stand_in.fetch(),
        ..Missing::default()
    };
    let mut head = stand_in.last_head()?.unwrap_or_else(|| Head {
        commit: None,
        branch: notes.current_branch.clone(),
    });
    let mut wanted = notes.commits();
    wanted.extend(head.commit);
    for owner in log::owners(&stand_in.project.repo)? {
        wanted.extend(snapshot::latest(&stand_in.project, owner)?.and_then(|it| it.head.commit));
    }
    let lost = stand_in.bring_in(&wanted)?;
    // A later try may get what is lacking, so nothing is given up while the first remote is out of reach.
    let first_remote = stand_in.project.repo.default_branch().remote.as_ref();
    if let Some((remote, _)) = missing.remotes.first()
        && Some(remote) == first_remote
        && !lost.is_empty()
    {
        let (_, error) = missing.remotes.remove(0);
        return Err(cannot_clone(&anchor, error));
    }
    head.commit.take_if(|commit| lost.contains(commit));

    stand_in.put_back_refs(&lost, &mut missing)?;
    let common = stand_in.project.repo.common.clone();
    files::make_folders(&common.join("info"))?;
    std::fs::write(common.join("info/exclude"), &notes.exclude)
        .with_context(|| files::cannot_write(&common))?;
    stand_in
        .check_out(&head)
        .map_err(|error| cannot_clone(&anchor, error))?;
    files::remove_all(&stand_in.project.state())?;

    if !files::vacate(&anchor) {
        return Err(in_the_way(&anchor));
    }
    durable::rename_synced(stand_in.folder.path(), &anchor)?;
    Ok((adopt_vault(&Location::around(&anchor)?, vault)?, missing))
}

fn adopt_vault(location: &Location, vault: &Vault) -> Result<Project> {
    place::adopt(&Project::open(location, Access::Trusting)?, vault)?;
    let project = Project::open(location, Access::Trusting)?;
    project.register();
    snapshot::rebuild_records(&project)?;
    Ok(project)
}

/// The folder above the repository's place, if that place is free.
fn free_place(anchor: &Path) -> Result<&Path> {
    if files::exists(anchor) && !files::is_as_good_as_empty(anchor) {
        return Err(in_the_way(anchor));
    }
    let parent = anchor.parent().unwrap_or(anchor);
    if !parent.is_dir() {
        let parent = parent.to_owned();
        return Err(RestoreRepositoryError::ParentIsGone { parent }.refused());
    }
    Ok(parent)
}

fn in_the_way(anchor: &Path) -> Error {
    let error = RestoreRepositoryError::PlaceTaken {
        anchor: anchor.to_owned(),
        beside: free_folder_beside(anchor),
    };
    error.refused()
}

fn cannot_clone(anchor: &Path, cause: Error) -> Error {
    let error = RestoreRepositoryError::CannotClone {
        anchor: anchor.to_owned(),
        beside: free_folder_beside(anchor),
        cause,
    };
    error.failed()
}

fn free_folder_beside(anchor: &Path) -> Option<PathBuf> {
    let beside = |number| {
        let mut name = anchor.as_os_str().to_owned();
        name.push(format!("-saved-{number}"));
        PathBuf::from(name)
    };
    (1..1000).map(beside).find(|it| !files::exists(it))
}
