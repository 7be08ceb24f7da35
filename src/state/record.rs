//! What wt knows of one tree, and where the tree is in its life cycle.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Stamp, TreeId};
use crate::git::Oid;
use crate::name::{BranchName, Raw, RepoPath};
use crate::os::process::{self, Identity};
use crate::os::time::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub id: TreeId,
    pub name: Raw,
    /// Relative to the main checkout where it is inside that.
    pub path: Raw,
    /// The name of its folder under `.git/worktrees/`.
    pub git_name: Raw,
    pub created: Time,
    pub slot: Option<u32>,
    /// The `wip:` commit that wt wrote last, and the one that this replaces.
    pub wips: Vec<Wip>,
    pub stashes: Vec<Stash>,
    /// The snapshot behind the last `wip:` commit or stash.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parked: Option<Oid>,
    /// It was `wt save` that parked the tree, so only what would build on that work resumes it unasked.
    pub is_parked_on_request: bool,
    /// Snapshots that a later save or removal found unchanged. They count as asked for.
    pub claimed: Vec<Oid>,
    /// Snapshots that the guard or a restore found unchanged. They count as the guard's.
    pub guarded: Vec<Oid>,
    /// The files and folders of which a prompt has said that snapshots leave them out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub told_left_out: Vec<RepoPath>,
    /// A session has ended here; the `wip:` commit or stash is due once everyone has left.
    pub awaits_parking: bool,
    /// Since when the tree is autosaved without a session.
    pub watched_since: Option<Time>,
    /// The subagent for which it was made has stopped, and this session of the agent's can still resume it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subagents_session: Option<String>,
    /// That session has ended too, and left work in it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_outlived_its_subagent: bool,
    /// The checkout's first state, if that was a plain checkout and so needed no snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub noted: Option<Noted>,
    /// Agents' turns that have begun here, and not ended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<Turn>,
    /// Whether it has a stranger's code, from a pull request. None if wt did not make it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_a_strangers: Option<bool>,
    /// The renames of its branch, oldest first. Earlier snapshots count as taken on the new name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub renames: Vec<Rename>,
    /// Its work came from another clone's backup.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pulled: Option<Pulled>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merging: Option<Merging>,
    /// The commit at which wt made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub began_at: Option<Oid>,
    /// The branch or other revision that it was made from, unless that was the default branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub began_on: Option<Raw>,
    /// Outside this folder, only the transitions below change it.
    #[serde(skip)]
    pub(super) life: Life,
}

/// A state that ends in "ing" takes several writes. It is recorded before the first of them, so that
/// `tree::reconcile` can finish what a crash cut off.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Life {
    #[default]
    Live,
    /// The engine in `write/` is at work on the checkout.
    Writing(Purpose),
    /// `wt mv` is under way.
    Moving(Moving),
    Removing(Removal),
    Trashed(Removal),
    /// The tree is whole in the trash, and on its way back.
    Returning(Removal),
    /// Something else deleted it, and wt learned of that at this time.
    Vanished(Time),
}

/// What is left to do once the engine has written its files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    Plain,
    /// The work of this snapshot comes back, and its stash entry can go.
    Restore(Oid),
    Undo(UndoRecord),
}

/// `wt merge` is changing a checkout, which goes back to this state if that merge fails or is killed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Merging {
    pub process: Identity,
    pub snapshot: Oid,
    /// The `wip:` commit that HEAD was at.
    pub wip: Option<Oid>,
    /// In the target's checkout: the commit that is to be merged. Once HEAD is there, nothing goes back.
    pub landing: Option<Oid>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wip {
    pub commit: Oid,
    pub snapshot: Oid,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stash {
    pub snapshot: Oid,
    /// Whether its files were taken out of the tree. A removal leaves them in.
    pub is_taken_out: bool,
    /// Its commit in git's stash, unless that has the snapshot's own id.
    pub entry: Option<Oid>,
}

impl Stash {
    pub fn entry(&self) -> Oid {
        self.entry.unwrap_or(self.snapshot)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Removal {
    pub time: Time,
    pub head: Option<Oid>,
    /// The user's own last commit: `head`, or the parent of a `wip:` commit.
    pub base: Option<Oid>,
    pub branch: Option<BranchName>,
    pub deletes_branch: bool,
    pub branch_config: Vec<(Raw, Raw)>,
    /// What the reaper may delete whole.
    pub caches: Vec<RepoPath>,
    pub clean_submodules: Vec<RepoPath>,
    /// When the proof began to read the files that are in the trash.
    pub read_at: Option<std::time::SystemTime>,
    pub awaits_reaping: bool,
    /// A process was still in the tree when the reaper came, so that is to come again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_in_use: bool,
    /// The bytes that the tree still takes after that.
    pub size: Option<u64>,
    /// `wt run` made the tree and saw no use of it, so the reaper asks to drop what was saved.
    pub was_unused: bool,
    /// It made no commit. What was pinned with it may still have an earlier tree's, from the branch's reflog.
    pub made_no_commit: bool,
    /// On the way back: the snapshot from which a lost git folder is filled.
    pub rebuilds_from: Option<Oid>,
    /// For what is no tree or branch, but an entry of git's stash: the checkout in which that was dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stash_of: Option<TreeId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pulled {
    pub clone: String,
    pub machine: String,
    /// Its id and its name in that clone.
    pub tree: TreeId,
    pub name: Raw,
    /// The last work that was pulled, as the backup names it.
    pub snapshot: Oid,
    /// It has been restored, and is this clone's own tree since.
    pub is_taken_up: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Noted {
    pub commit: Option<Oid>,
    pub branch: Option<BranchName>,
    pub stamp: Stamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    #[serde(default)]
    pub id: TurnId,
    pub agent: String,
    /// The agent's own name for its session.
    pub session: String,
    /// The first line of the prompt.
    pub prompt: String,
    /// The state in which it began.
    pub after: Stamp,
    pub process: Option<Identity>,
    pub last_heard: Time,
    /// By the clock.
    #[serde(default)]
    pub began: Option<Stamp>,
    /// Whether hooks run around each of its tool calls. If not, the whole turn counts as one call.
    #[serde(default)]
    pub reports_calls: bool,
    /// The folders of the other checkouts that it has reached.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub elsewhere: Vec<Raw>,
}

/// The same in each checkout that a turn reaches, and when it goes on after its end. Zero where wt gave it none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TurnId(pub u64);

/// Tells a step from the others of its checkout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepKey {
    Turn(TurnId),
    Command(Stamp),
    Yours(Stamp),
    /// An undo that changed no file.
    Idle,
}

impl Turn {
    /// An agent that is killed or interrupted reports no end.
    pub fn is_abandoned(&self) -> bool {
        const LONGEST_SILENCE: u64 = 1800;
        self.last_heard.distance_from_now() > LONGEST_SILENCE
            || self
                .process
                .as_ref()
                .is_some_and(|agent| agent.life() == process::Liveness::Dead)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UndoRecord {
    /// The snapshot that was taken first.
    pub from: Oid,

    /// None for the noted state.
    pub to: Option<Oid>,
    pub moves: Vec<Move>,
    pub is_a_redo: bool,
    /// None if all goes back to that state.
    #[serde(default)]
    pub step: Option<StepKey>,
    /// The entries that go back into git's stash, or with a redo out of it again.
    #[serde(default)]
    pub stashes: Vec<Oid>,
    /// Of the topmost ignored files and folders that were there, those in which it writes. Earlier releases do not say.
    #[serde(default)]
    pub ignored: Option<Vec<RepoPath>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moving {
    /// The new name and path, as the record is to have them.
    pub name: Raw,
    pub path: Raw,
    /// The branch that is to get that name too, and its tip.
    pub branch: Option<(BranchName, Oid)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rename {
    pub from: BranchName,
    pub to: BranchName,
    /// The stamp of the newest snapshot at the time of the rename.
    pub upto: Stamp,
}

/// How one branch moved. None stands for "not there".
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Move {
    pub branch: BranchName,
    pub from: Option<Oid>,
    pub to: Option<Oid>,
}

impl Record {
    pub fn new(id: TreeId) -> Self {
        Self {
            id,
            created: Time::now(),
            ..Self::default()
        }
    }

    /// Stands in for the record of a tree that has none.
    pub fn unknown_since(created: Time) -> Self {
        Self {
            created,
            ..Self::default()
        }
    }

    pub fn life(&self) -> &Life {
        &self.life
    }

    pub fn begin_writing(&mut self, purpose: Purpose) {
        self.life = Life::Writing(purpose);
    }

    pub fn begin_moving(&mut self, moving: Moving) {
        self.life = Life::Moving(moving);
    }

    pub fn begin_removal(&mut self, removal: Removal) {
        self.life = Life::Removing(removal);
    }

    pub fn reach_trash(&mut self, removal: Removal) {
        self.slot = None;
        self.awaits_parking = false;
        self.watched_since = None;
        self.merging = None;
        self.life = Life::Trashed(removal);
    }

    pub fn begin_return(&mut self, removal: Removal) {
        self.life = Life::Returning(removal);
    }

    pub fn vanish(&mut self) {
        self.awaits_parking = false;
        self.watched_since = None;
        self.merging = None;
        self.life = Life::Vanished(Time::now());
    }

    pub fn become_live(&mut self) {
        self.life = Life::Live;
        if let Some(pulled) = &mut self.pulled {
            pulled.is_taken_up = true;
        }
    }

    /// Where its work came from, if nobody has worked on that here yet.
    pub fn elsewhere(&self) -> Option<&Pulled> {
        self.pulled.as_ref().filter(|pulled| !pulled.is_taken_up)
    }

    pub fn forget_claims(&mut self, dropped: &HashSet<Oid>) {
        self.claimed.retain(|snapshot| !dropped.contains(snapshot));
        self.guarded.retain(|snapshot| !dropped.contains(snapshot));
    }

    pub fn has_stashed(&self, snapshot: Oid) -> bool {
        self.stashes.iter().any(|stash| stash.snapshot == snapshot)
    }

    pub fn removal(&self) -> Option<&Removal> {
        match &self.life {
            Life::Removing(removal) | Life::Trashed(removal) | Life::Returning(removal) => {
                Some(removal)
            }
            Life::Live | Life::Writing(_) | Life::Moving(_) | Life::Vanished(_) => None,
        }
    }

    pub fn gone_since(&self) -> Option<Time> {
        match self.life {
            Life::Vanished(time) => Some(time),
            _ => self.removal().map(|removal| removal.time),
        }
    }

    pub fn is_in_transit(&self) -> bool {
        self.merging.is_some()
            || !matches!(self.life, Life::Live | Life::Trashed(_) | Life::Vanished(_))
    }

    /// Whether a keeper has something to do for it.
    pub fn is_pending(&self) -> bool {
        let awaits_reaping = self.removal().is_some_and(|removal| removal.awaits_reaping);
        self.is_in_transit()
            || self.awaits_parking
            || self.watched_since.is_some()
            || awaits_reaping
    }
}
