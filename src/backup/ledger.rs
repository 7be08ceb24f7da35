//! What this clone remembers of its backups, in `wt-state/backup/`.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::destination::Destination;
use super::index::{Refs, SentCheckout};
use crate::error::OrLog;
use crate::git::{Hasher, Oid};
use crate::name::Raw;
use crate::os::time::Time;
use crate::os::{durable, files, path};
use crate::state::{Project, Stamp, TreeId, user};
use crate::text::{show, without_passwords};
use crate::vault::StoreKey;

const SENDER: &str = "clone.json";
const LEDGER: &str = "sent.json";
const ATTEMPT: &str = "attempt.json";

/// A damaged file counts as none, which at worst costs a whole new backup.
fn read<T: DeserializeOwned>(project: &Project, name: &str) -> Option<T> {
    let content = files::read(&project.state().join("backup").join(name))
        .or_log("a note is passed over")??;
    serde_json::from_slice(&content).or_log("a note is passed over")
}

fn write(project: &Project, name: &str, value: &impl Serialize) -> Result<()> {
    durable::write(
        &project.folder("backup")?.join(name),
        &serde_json::to_vec(value)?,
    )
}

/// Who this clone is. A copy of its `.git` is another.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sender {
    pub id: String,
    machine: String,
    path: Raw,
    inode: u64,
    pub first_commit: Option<Oid>,
    /// What names its repository in a folder: its first commit, or for a shallow clone its remote's URL, as a hash.
    pub known_by: Option<String>,
    /// Where its last push went, with the branch.
    destination: Option<(Raw, Option<Raw>)>,
    /// Of the last push that is known to have arrived.
    pub stamp: Stamp,
    /// The commits that it has tried to push since, and that one.
    pub tips: Vec<Oid>,
}

impl Sender {
    pub fn of(project: &Project) -> Result<Self> {
        let machine = user::machine_token()?;
        let common = &project.repo.common;
        let path = Raw::of(path::bytes(common));
        let inode = common.metadata()?.ino();
        // A move keeps the inode, and a file system that renumbers them keeps the path.
        let is_this =
            |known: &Self| known.machine == machine && (known.path == path || known.inode == inode);
        Ok(match read(project, SENDER).filter(is_this) {
            Some(known) => Self {
                path,
                inode,
                ..known
            },
            None => {
                let mut new = Self {
                    machine,
                    path,
                    inode,
                    ..Self::default()
                };
                new.become_another();
                new
            }
        })
    }

    pub fn become_another(&mut self) {
        self.id = format!("{}{:08x}", self.place(), fastrand::u32(..));
        self.stamp = Stamp(0);
        self.tips = Vec::new();
    }

    /// How the id begins of every clone that was made at this path on this machine.
    pub fn place(&self) -> String {
        Hasher::digest(&[self.machine.as_bytes(), &self.path].concat()).to_string()[..12].into()
    }

    pub fn note_destination(&mut self, destination: &Destination) {
        let setting = destination.as_a_setting();
        let branch = destination.branch.clone();
        let has_a_password = without_passwords(&show(&setting)) != show(&setting);
        self.destination = if has_a_password {
            None
        } else {
            Some((Raw(setting), branch.map(Raw)))
        };
    }

    pub fn save(&self, project: &Project) -> Result<()> {
        write(project, SENDER, self)
    }
}

/// Where backups go, or went before they were turned off.
pub fn last_destination(project: &Project) -> Result<Destination> {
    match (&project.settings.backup, Sender::of(project)?.destination) {
        (None, Some((place, branch))) => {
            Destination::typed(project, Some(&place), branch.as_ref().map(AsRef::as_ref))
        }
        _ => Destination::typed(project, None, None),
    }
}

/// The backup as this clone last left it.
#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    pub tip: Option<Oid>,
    /// The last few commits, oldest first. Git looks at those to push another on top.
    pub last_commits: Vec<String>,
    /// Where it went, with which key, and what had been forgotten by then.
    pub setting: String,
    pub checkouts: BTreeMap<TreeId, SentCheckout>,
    #[serde(default)]
    pub refs: Refs,
    pub bases: Vec<Oid>,
    /// About how many bytes of the backup each takes.
    pub objects: BTreeMap<Oid, u64>,
    pub stored: BTreeMap<StoreKey, u64>,
    pub bytes: u64,
}

impl Ledger {
    pub fn of(project: &Project) -> Self {
        read(project, LEDGER).unwrap_or_default()
    }

    pub fn save(&self, project: &Project) -> Result<()> {
        write(project, LEDGER, self)
    }

    /// The next push then starts afresh.
    pub fn discard(project: &Project) -> Result<()> {
        files::remove_file(&project.state().join("backup").join(LEDGER))
    }
}

/// Whether a host may hold work of this clone's.
pub fn has_been_sent(project: &Project) -> bool {
    read::<Sender>(project, SENDER).is_some_and(|sender| sender.stamp > Stamp(0))
}

/// How the last push went.
#[derive(Default, Serialize, Deserialize)]
pub struct Attempt {
    pub time: Time,
    /// In a row.
    pub failures: u32,
    pub error: Option<String>,
}

impl Attempt {
    pub fn last(project: &Project) -> Option<Self> {
        read(project, ATTEMPT)
    }

    pub(super) fn note(project: &Project, error: Option<&anyhow::Error>) -> Result<()> {
        let failures = if error.is_some() {
            Self::last(project).unwrap_or_default().failures + 1
        } else {
            0
        };
        let attempt = Self {
            time: Time::now(),
            failures,
            error: error.map(|error| format!("{error:#}")),
        };
        durable::write_unsynced(
            &project.folder("backup")?.join(ATTEMPT),
            &serde_json::to_vec(&attempt)?,
        )
    }
}
