//! One command's connection to a destination: the key, the backup's lock, and a place for objects.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use bstr::BString;

use super::destination::{Address, Destination};
use super::error::{BackupError, is_a_newer_format};
use super::index::PushIndex;
use super::key::Key;
use super::ledger::Sender;
use super::sealed;
use crate::error::Explained;
use crate::git::locate::is_git_dir;
use crate::git::objects::packing;
use crate::git::refs::branch_ref;
use crate::git::remote::side_repo;
use crate::git::remote::transfer::{Peer, TransferFailure};
use crate::git::{Config, Hasher, Oid, SideRepo};
use crate::os::lock::Lock;
use crate::os::{files, path};
use crate::state::Project;
use crate::text::show;

const SEALED: &str = "refs/wt-sealed/";

pub struct Connection<'p> {
    pub project: &'p Project,
    pub destination: &'p Destination,
    pub key: Key,
    pub sender: Sender,
    pub side: SideRepo,
    /// In a folder: the repository that is this one's.
    pub in_folder: Option<PathBuf>,
    peer: Peer,
    _lock: Lock,
}

/// Where the default branch begins, or else the main checkout's.
fn first_commit(project: &Project) -> Result<Option<Oid>> {
    let repo = &project.repo;
    let tip = repo
        .default_branch()
        .tips(repo)?
        .first()
        .copied()
        .or(repo.head_of(&repo.common)?.commit);
    match tip {
        Some(tip) if !files::exists(&repo.common.join("shallow")) => {
            packing::first_commit_under(repo, tip)
        }
        _ => Ok(None),
    }
}

pub fn known_by_remote(project: &Project) -> Option<String> {
    let remote = project.repo.default_branch().remote.as_ref()?;
    Some(
        Hasher::digest(
            project
                .repo
                .config
                .get(Config::key("remote", remote, "url"))?,
        )
        .to_string(),
    )
}

impl<'p> Connection<'p> {
    pub fn open(project: &'p Project, destination: &'p Destination) -> Result<Self> {
        let key = Key::load()?;
        let lock = project.lock("backup")?;
        let folder = project.folder("backup")?;
        for leftover in files::names_in(&folder)?
            .iter()
            .filter(|name| name.starts_with(b"tmp-"))
        {
            files::remove_all(&path::under(&folder, leftover))?;
        }
        let mut sender = Sender::of(project)?;
        let side = side_repo::side_repo_in(&project.repo, &folder)?;
        if sender.first_commit.is_none() {
            sender.first_commit = first_commit(project)?;
        }
        if sender.known_by.is_none() {
            sender.known_by = sender
                .first_commit
                .map(String::from)
                .or_else(|| known_by_remote(project));
        }
        let mut in_folder = None;
        let peer = match &destination.address {
            Address::Remote { name, url } => {
                Peer::at(url, &side).with_settings_of(&project.repo, Some(name))
            }
            Address::Url(url) if project.is_trusted() => {
                Peer::at(&project.repo.config.for_pushing(url), &side)
                    .with_settings_of(&project.repo, None)
            }
            Address::Url(url) => {
                Peer::at(&project.repo.config.of_the_user().for_pushing(url), &side)
            }
            Address::Repository(folder) => Peer::at(path::bytes(folder), &side),
            Address::Folder(folder) => {
                let name = key.name_for(sender.known_by.as_ref().unwrap_or(&sender.id));
                Peer::at(
                    path::bytes(in_folder.insert(folder.join(format!("{name}.git")))),
                    &side,
                )
            }
        };
        Ok(Self {
            project,
            destination,
            key,
            sender,
            side,
            in_folder,
            peer,
            _lock: lock,
        })
    }

    /// For another repository in the same folder.
    pub fn turn_to(&mut self, repository: PathBuf) {
        self.peer = Peer::at(path::bytes(self.in_folder.insert(repository)), &self.side);
    }

    /// The branch that the user asked for, which the first clone gets as it is.
    pub fn shared_ref(&self) -> Option<BString> {
        self.destination
            .branch
            .as_ref()
            .map(|branch| branch_ref(branch))
    }

    /// The prefix shared by the refs of all clones that have this key.
    pub fn ref_prefix(&self) -> BString {
        let start = self
            .shared_ref()
            .map_or(SEALED.into(), |branch| [branch.as_slice(), b"-"].concat());
        [start, format!("{}-", self.key.tag()).into_bytes()]
            .concat()
            .into()
    }

    /// Every ref at the destination that may be a backup, with whichever key.
    pub fn refs(&self) -> Result<Vec<(BString, Oid)>> {
        if let (Address::Folder(folder), Some(own)) = (&self.destination.address, &self.in_folder) {
            if !folder.is_dir() {
                return Err(BackupError::NoFolder(folder.clone()).failed());
            }
            if !is_git_dir(own) {
                return Ok(Vec::new());
            }
        }
        let shared = self.shared_ref();
        let prefix = self.ref_prefix();
        let start = shared.clone().unwrap_or(SEALED.into());
        let mut refs = self
            .peer
            .refs(&[[start.as_slice(), b"*"].concat().into()])
            .map_err(|error| self.explain(error))?;
        refs.retain(|(name, _)| match &shared {
            Some(shared) => name == shared || name.starts_with(&prefix),
            None => name.starts_with(&start),
        });
        Ok(refs)
    }

    pub fn fetch(&self, name: &[u8]) -> Result<()> {
        self.peer.fetch(name).map_err(|error| self.explain(error))
    }

    /// Fetches a backup, and decrypts all of it into the side repository. Returns its pushes, oldest first.
    pub fn read(&self, name: &[u8], tip: Oid) -> Result<Vec<PushIndex>> {
        self.fetch(name)?;
        let unseal = || {
            let pushes = sealed::indexes(&self.key, &self.side, tip)?;
            let named = name.strip_prefix(self.ref_prefix().as_slice());
            let is_its_own =
                |push: &PushIndex| named.is_none_or(|clone| clone == push.clone.as_bytes());
            anyhow::ensure!(pushes.iter().all(is_its_own), "it is another clone's");
            sealed::unseal(&self.key, &self.side, &pushes).map(|()| pushes)
        };
        unseal().map_err(|cause| {
            let name = BString::from(name);
            let destination = self.destination.name();
            if is_a_newer_format(&cause) {
                return BackupError::TooNewToRead { name, destination }.failed();
            }
            let error = BackupError::Damaged {
                may_have_another_key: self.shared_ref().as_ref() == Some(&name),
                name,
                destination,
                cause,
            };
            error.refused()
        })
    }

    /// Sets or deletes a ref that is at `old`, and reads it back.
    pub fn swap(&self, name: &[u8], old: Option<Oid>, new: Option<Oid>, bytes: u64) -> Result<()> {
        if let Some(own) = self.in_folder.as_ref().filter(|own| !is_git_dir(own)) {
            side_repo::make_backup_repo(&self.project.repo, own)?;
        }
        self.peer
            .swap(name, old, new, bytes)
            .map_err(|error| self.explain(error))?;
        if self
            .refs()?
            .iter()
            .find(|(listed, _)| listed == name)
            .map(|(_, id)| *id)
            != new
        {
            let cause = anyhow!("it does not show {} as it was pushed", show(name));
            return Err(self.rejected(cause).failed());
        }
        Ok(())
    }

    fn rejected(&self, cause: anyhow::Error) -> BackupError {
        BackupError::Rejected {
            destination: self.destination.name(),
            is_on_a_branch: self.destination.branch.is_some(),
            cause,
        }
    }

    fn explain(&self, cause: anyhow::Error) -> anyhow::Error {
        let destination = self.destination.name();
        let error = match TransferFailure::of(&cause) {
            TransferFailure::Rejected => self.rejected(cause),
            TransferFailure::Login => BackupError::Login { destination, cause },
            TransferFailure::Unreachable => BackupError::Unreachable { destination, cause },
        };
        error.failed()
    }
}
