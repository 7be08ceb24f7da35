//! Which trees `wt prune` takes. Each of them still needs a `Proof` before it goes.

use super::status::{Commits, Parked, Stage, TreeStatus};
use crate::history::{self, Worth};
use crate::os::files::Stat;
use crate::state::Project;

#[derive(Debug, PartialEq)]
pub enum Decision {
    Take(TakeReason),
    Keep(KeepReason),
}

#[derive(Debug, PartialEq)]
pub enum TakeReason {
    Merged,
    Unused { age: u64 },
}

#[derive(Debug, PartialEq)]
pub enum KeepReason {
    Unreadable(String),
    Locked,
    FolderGone,
    Parked(Parked),
    Uncommitted,
    CommitsUnknown(String),
    OnDefaultBranch,
    NotMerged {
        commits: usize,
    },
    /// It has no commit of its own, but its snapshots or its reflog hold work.
    WasUsed,
    TooNew {
        age: u64,
    },
    /// With the reason for which it would otherwise go.
    InUse(TakeReason),
}

/// All that the decision depends on.
#[derive(Default)]
pub struct Facts {
    unreadable: Option<String>,
    is_locked: bool,
    is_absent: bool,
    parked: Option<Parked>,
    has_changes: bool,
    commits: Commits,
    commits_unknown: Option<String>,
    was_used: bool,
    /// In seconds.
    age: u64,
    is_in_use: bool,
}

/// `older_than` is the age, in seconds, from which an unused tree goes.
pub fn decide(facts: Facts, older_than: u64) -> Decision {
    if let Some(reason) = facts.reason_in_its_files() {
        return Decision::Keep(reason);
    }
    if let Some(problem) = facts.commits_unknown {
        return Decision::Keep(KeepReason::CommitsUnknown(problem));
    }
    let age = facts.age;
    let commits = facts.commits.ahead;
    let reason = match facts.commits.stage {
        Stage::Default => return Decision::Keep(KeepReason::OnDefaultBranch),
        Stage::Open => return Decision::Keep(KeepReason::NotMerged { commits }),
        Stage::Untouched if facts.was_used => return Decision::Keep(KeepReason::WasUsed),
        Stage::Untouched if age < older_than => return Decision::Keep(KeepReason::TooNew { age }),
        Stage::Untouched => TakeReason::Unused { age },
        Stage::Merged => TakeReason::Merged,
    };
    if facts.is_in_use {
        Decision::Keep(KeepReason::InUse(reason))
    } else {
        Decision::Take(reason)
    }
}

impl Facts {
    pub fn of(project: &Project, status: &TreeStatus) -> Self {
        let work = status.work.as_ref().ok();
        let mut facts = Self {
            unreadable: status.work.as_ref().err().cloned(),
            is_locked: status.tree.lock_reason().is_some(),
            is_absent: status.tree.is_absent(),
            parked: work.and_then(|work| work.parked),
            has_changes: work
                .is_some_and(|work| work.changed_files() > 0 || work.operation.is_some()),
            age: age_of(status),
            is_in_use: !status.processes.is_empty(),
            ..Self::default()
        };
        // Comparing commits is slow, and needless for a tree that stays anyway.
        if facts.reason_in_its_files().is_none() {
            match status.commits(&project.repo) {
                Ok(commits) => facts.commits = commits,
                Err(error) => facts.commits_unknown = Some(format!("{error:#}")),
            }
            facts.was_used = facts.commits.stage == Stage::Untouched && was_used(project, status);
        }
        facts
    }

    /// Why it stays, whatever its commits are.
    fn reason_in_its_files(&self) -> Option<KeepReason> {
        if let Some(problem) = &self.unreadable {
            Some(KeepReason::Unreadable(problem.clone()))
        } else if self.is_locked {
            Some(KeepReason::Locked)
        } else if self.is_absent {
            Some(KeepReason::FolderGone)
        } else if let Some(parked) = self.parked {
            Some(KeepReason::Parked(parked))
        } else {
            self.has_changes.then_some(KeepReason::Uncommitted)
        }
    }
}

/// True in doubt.
fn was_used(project: &Project, status: &TreeStatus) -> bool {
    let worth = project.record_of(&status.tree).and_then(|record| {
        record.map_or(Ok(Worth::Nothing), |record| {
            history::worth(project, &record)
        })
    });
    !worth.is_ok_and(|worth| worth < Worth::Source)
}

/// Git writes this file once, as it makes the tree, and wt writes it again when the tree comes back.
fn age_of(status: &TreeStatus) -> u64 {
    let made = Stat::of(&status.tree.git_dir.join("commondir"))
        .ok()
        .flatten();
    made.map_or(0, |stat| stat.modified_at().age())
}

#[cfg(test)]
mod tests {
    use super::Decision::{Keep, Take};
    use super::*;

    const DAY: u64 = 86_400;

    fn decision(stage: Stage, change: fn(&mut Facts)) -> Decision {
        let mut facts = Facts {
            age: DAY,
            ..Facts::default()
        };
        facts.commits.stage = stage;
        change(&mut facts);
        decide(facts, DAY)
    }

    #[test]
    fn a_merged_tree_goes_unless_something_holds_it() {
        let merged = |change: fn(&mut Facts)| decision(Stage::Merged, change);
        let table = [
            (merged(|it| it.age = 0), Take(TakeReason::Merged)),
            (merged(|it| it.is_locked = true), Keep(KeepReason::Locked)),
            (
                merged(|it| it.is_absent = true),
                Keep(KeepReason::FolderGone),
            ),
            (
                merged(|it| it.has_changes = true),
                Keep(KeepReason::Uncommitted),
            ),
            (
                merged(|it| it.parked = Some(Parked::Stash)),
                Keep(KeepReason::Parked(Parked::Stash)),
            ),
            (
                merged(|it| it.unreadable = Some("bad".into())),
                Keep(KeepReason::Unreadable("bad".into())),
            ),
            (
                merged(|it| it.commits_unknown = Some("bad".into())),
                Keep(KeepReason::CommitsUnknown("bad".into())),
            ),
            (
                merged(|it| it.is_in_use = true),
                Keep(KeepReason::InUse(TakeReason::Merged)),
            ),
        ];
        for (found, expected) in table {
            assert_eq!(found, expected);
        }
    }

    #[test]
    fn any_other_goes_only_if_it_is_old_and_was_never_used() {
        let table = [
            (
                decision(Stage::Untouched, |_| {}),
                Take(TakeReason::Unused { age: DAY }),
            ),
            (
                decision(Stage::Untouched, |it| it.age = 5),
                Keep(KeepReason::TooNew { age: 5 }),
            ),
            (
                decision(Stage::Untouched, |it| it.was_used = true),
                Keep(KeepReason::WasUsed),
            ),
            (
                decision(Stage::Open, |it| it.commits.ahead = 2),
                Keep(KeepReason::NotMerged { commits: 2 }),
            ),
            (
                decision(Stage::Default, |_| {}),
                Keep(KeepReason::OnDefaultBranch),
            ),
        ];
        for (found, expected) in table {
            assert_eq!(found, expected);
        }
    }
}
