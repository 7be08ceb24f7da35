//! `repository.json`, with which a vault names its repository.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::pointer;
use crate::git::Repo;
use crate::git::locate::{Location, is_git_dir, is_plain};
use crate::name::Raw;
use crate::os::{self, account, durable, files, path};

pub const FILE: &str = "repository.json";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Nameplate {
    /// A random word, which the repository's pointer has too.
    pub id: String,
    common: Raw,
    /// None for a bare repository.
    main: Option<Raw>,
    machine: String,
    /// Where the repository's file system is mounted.
    mount: Raw,
    /// Of the git folder. A rename keeps these two, and a copy does not.
    inode: u64,
    born: Option<(u64, u32)>,
    /// The vaults of the repositories that stood at its path before.
    pub(super) earlier: Vec<Raw>,
}

/// What has become of the repository that a vault names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    There,
    /// It was deleted, or it was moved and wt has not run there since.
    Gone,
    /// It is gone, and another repository stands at its path.
    Replaced,
    /// Its drive is not mounted, or it is on another machine.
    OutOfReach,
}

fn birth_of(folder: &Path) -> (u64, Option<(u64, u32)>) {
    let Ok(found) = folder.metadata() else {
        return (0, None);
    };
    let born = found.created().ok();
    let born = born.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let born = born.map(|time| (time.as_secs(), time.subsec_nanos()));
    (found.ino(), born)
}

impl Nameplate {
    pub(super) fn new(id: &str, repo: &Repo) -> Self {
        let (inode, born) = birth_of(&repo.common);
        Self {
            id: id.into(),
            common: Raw::of(path::bytes(&repo.common)),
            main: repo.main.as_deref().map(|main| Raw::of(path::bytes(main))),
            machine: os::machine().into(),
            mount: Raw::of(path::bytes(&files::mount_point(repo.anchor()))),
            inode,
            born,
            earlier: Vec::new(),
        }
    }

    /// The same vault's, for the repository as it is now.
    pub(super) fn renewed(&self, repo: &Repo) -> Self {
        let mut renewed = Self::new(&self.id, repo);
        renewed.earlier = self.earlier.clone();
        // From a tree, a main checkout with a separate git folder cannot be seen.
        if renewed.common == self.common && renewed.main.is_none() {
            renewed.main = self.main.clone();
            renewed.mount = self.mount.clone();
        }
        renewed
    }

    /// None unless the folder is a vault of this user's.
    pub fn read(vault: &Path) -> Option<Self> {
        let content = files::read(&vault.join(FILE)).ok()??;
        let plate: Self = serde_json::from_slice(&content).ok()?;
        let is_sound = !plate.id.is_empty() && plate.common().is_absolute();
        (is_sound && !account::belongs_to_another(vault)).then_some(plate)
    }

    pub(super) fn write(&self, vault: &Path) -> Result<()> {
        durable::write(&vault.join(FILE), &serde_json::to_vec_pretty(self)?)
    }

    /// The common git folder.
    pub fn common(&self) -> &Path {
        path::os(&self.common).as_ref()
    }

    pub fn main(&self) -> Option<&Path> {
        Some(path::os(self.main.as_ref()?).as_ref())
    }

    /// The main checkout, or the bare repository.
    pub fn anchor(&self) -> PathBuf {
        self.main().unwrap_or(self.common()).to_owned()
    }

    pub(super) fn is_of_this_machine(&self) -> bool {
        self.machine == os::machine()
    }

    /// Whether this is the git folder that the vault was made for, at whatever path.
    pub(super) fn is_for_the_folder(&self, common: &Path) -> bool {
        // A new folder often gets the inode of a deleted one, so without a time it takes the id too.
        birth_of(common) == (self.inode, self.born)
            && (self.born.is_some() || self.common() == common && self.is_known_to(common))
    }

    /// Whether a repository has pointed to this vault, for any machine or user. Its copies have too.
    pub(super) fn is_known_to(&self, common: &Path) -> bool {
        pointer::all(common).iter().any(|it| it.id == self.id)
    }

    /// Whether the vault belongs to the repository with this git folder.
    pub(super) fn names(&self, common: &Path) -> bool {
        self.is_for_the_folder(common)
            || self.is_of_this_machine() && self.common() == common && self.is_known_to(common)
    }

    pub fn is_of_a_plain_folder(&self) -> bool {
        is_plain(self.common())
    }

    /// Whether its repository, or its plain folder, stood where this one does.
    pub(super) fn stood_in_place_of(&self, repo: &Repo) -> bool {
        self.common() == repo.common
            || self.is_of_a_plain_folder() && self.main() == repo.main.as_deref()
    }

    pub fn presence(&self) -> Presence {
        let common = self.common();
        let is_own = is_git_dir(common) && self.names(common);
        if is_own && !self.is_of_a_plain_folder() {
            return Presence::There;
        }
        // The git folder of a plain folder outlives it.
        let place = if is_own { &self.anchor() } else { common };
        let can_be_seen = self.is_of_this_machine()
            && files::is_mount_point(path::os(&self.mount).as_ref())
            && files::names_in(place).is_ok();
        if !can_be_seen {
            Presence::OutOfReach
        } else if is_git_dir(place) || Location::at(place).is_some() {
            Presence::Replaced
        } else if is_own && place.is_dir() {
            Presence::There
        } else {
            Presence::Gone
        }
    }
}
