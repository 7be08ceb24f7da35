//! What saved work belongs to, and how that is written in `trees/ID.json`.

use serde::{Deserialize, Serialize};

use super::{FORMAT, Life, Moving, Pulled, Purpose, Record, Removal, TreeId, UndoRecord};
use crate::git::Oid;
use crate::name::{BranchName, Raw};
use crate::os::time::Time;

#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    Tree(Box<Record>),
    Branch(DeletedBranch),
}

/// A branch or an entry of git's stash that the guard saw deleted. A snapshot keeps its commits.
#[derive(Clone, Debug, PartialEq)]
pub struct DeletedBranch {
    pub id: TreeId,
    pub name: Raw,
    pub tip: Oid,
    pub time: Time,
    /// For a stash entry: the checkout in which it was dropped.
    pub stash_of: Option<TreeId>,
}

impl Owner {
    pub fn id(&self) -> TreeId {
        match self {
            Self::Tree(record) => record.id,
            Self::Branch(branch) => branch.id,
        }
    }

    pub fn name(&self) -> &Raw {
        match self {
            Self::Tree(record) => &record.name,
            Self::Branch(branch) => &branch.name,
        }
    }

    pub fn gone_since(&self) -> Option<Time> {
        match self {
            Self::Tree(record) => record.gone_since(),
            Self::Branch(branch) => Some(branch.time),
        }
    }

    pub fn is_a_dropped_stash(&self) -> bool {
        matches!(
            self,
            Self::Branch(DeletedBranch {
                stash_of: Some(_),
                ..
            })
        )
    }

    pub fn elsewhere(&self) -> Option<&Pulled> {
        self.record()?.elsewhere()
    }

    pub fn record(&self) -> Option<&Record> {
        match self {
            Self::Tree(record) => Some(record),
            Self::Branch(_) => None,
        }
    }
}

impl From<Record> for Owner {
    fn from(record: Record) -> Self {
        Self::Tree(record.into())
    }
}

/// The life cycle is spelt as a few fields, and a deleted branch as a removed tree with no path.
#[derive(Serialize, Deserialize)]
pub(super) struct OwnerFile {
    format: u32,
    #[serde(flatten)]
    record: Record,
    step: Option<StoredStep>,
    removal: Option<Removal>,
    vanished: Option<Time>,
    /// Only format 2 wrote this.
    #[serde(skip_serializing)]
    #[serde(rename = "rewind")]
    undo: Option<UndoRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    moving: Option<Moving>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum StoredStep {
    /// Only formats 1 and 2 wrote this.
    Applying(Oid),
    Writing(Purpose),
    Removing,
    Returning,
}

impl OwnerFile {
    pub fn of_tree(record: &Record) -> Self {
        let (step, vanished) = match &record.life {
            Life::Live | Life::Trashed(_) | Life::Moving(_) => (None, None),
            Life::Writing(purpose) => (Some(StoredStep::Writing(purpose.clone())), None),
            Life::Removing(_) => (Some(StoredStep::Removing), None),
            Life::Returning(_) => (Some(StoredStep::Returning), None),
            Life::Vanished(time) => (None, Some(*time)),
        };
        let moving = if let Life::Moving(moving) = &record.life {
            Some(moving.clone())
        } else {
            None
        };
        Self {
            format: FORMAT,
            record: record.clone(),
            step,
            removal: record.removal().cloned(),
            vanished,
            undo: None,
            moving,
        }
    }

    pub fn of_branch(branch: &DeletedBranch) -> Self {
        let name = branch.name.clone();
        let tip = Some(branch.tip);
        let mut record = Record {
            name: name.clone(),
            ..Record::new(branch.id)
        };
        record.reach_trash(Removal {
            time: branch.time,
            head: tip,
            base: tip,
            branch: Some(BranchName(name.0)),
            stash_of: branch.stash_of,
            ..Removal::default()
        });
        Self::of_tree(&record)
    }

    /// None if its fields make no sense together.
    pub fn into_owner(self) -> Option<Owner> {
        let mut record = self.record;
        if record.path.is_empty() {
            let Removal {
                head,
                time,
                stash_of,
                ..
            } = self.removal?;
            return Some(Owner::Branch(DeletedBranch {
                id: record.id,
                name: record.name,
                tip: head?,
                time,
                stash_of,
            }));
        }
        match (self.step, self.removal) {
            (Some(StoredStep::Applying(snapshot)), _) => {
                record.begin_writing(Purpose::Restore(snapshot))
            }
            (Some(StoredStep::Writing(purpose)), _) => record.begin_writing(purpose),
            (Some(StoredStep::Removing), removal) => record.begin_removal(removal?),
            (Some(StoredStep::Returning), removal) => record.begin_return(removal?),
            (None, Some(removal)) => record.life = Life::Trashed(removal),
            (None, None) => match (self.undo, self.moving) {
                (Some(undo), _) => record.begin_writing(Purpose::Undo(undo)),
                (None, Some(moving)) => record.begin_moving(moving),
                (None, None) => record.life = self.vanished.map_or(Life::Live, Life::Vanished),
            },
        }
        Some(record.into())
    }
}
