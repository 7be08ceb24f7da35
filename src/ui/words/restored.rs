//! The words for a restore.

use crate::error::hint_of;
use crate::git::Oid;
use crate::history::Doubt;
use crate::os::path;
use crate::state::Project;
use crate::text::{show, some_of, word};
use crate::tree::{Caveat, RestoreOutcome, Restored};
use crate::ui::words;

pub fn headline(project: &Project, restored: &Restored) -> String {
    let name = show(&restored.name);
    let place = restored
        .tree
        .as_ref()
        .map(|tree| project.shown(&tree.path))
        .unwrap_or_default();
    let lacks_work = restored.caveats.iter().any(|caveat| {
        matches!(
            caveat,
            Caveat::StashStays(_) | Caveat::Doubt(Doubt::MostlyMissing(_))
        )
    });
    let keeps_newer = restored
        .caveats
        .iter()
        .any(|caveat| matches!(caveat, Caveat::KeptNewer(..)));
    match &restored.outcome {
        RestoreOutcome::Branch => format!("Restored the branch {name}."),
        RestoreOutcome::Resumed(resumed) => words::resumed(resumed),
        RestoreOutcome::AlreadyThere(id) if keeps_newer => {
            format!("Nothing of snapshot {} was put into {name}.", id.short())
        }
        RestoreOutcome::AlreadyThere(id) => {
            format!("{name} already holds the work of snapshot {}.", id.short())
        }
        _ if restored.is_incomplete() || lacks_work => {
            format!("{place} is back, but not with all of its files.")
        }
        RestoreOutcome::BroughtBack => format!("Restored {place}."),
        RestoreOutcome::Mended => format!("Mended the link between {place} and git."),
        RestoreOutcome::Applied(id) if keeps_newer => {
            format!("Put the work of snapshot {} back into {name}.", id.short())
        }
        RestoreOutcome::Applied(id) => format!("Restored {name} to snapshot {}.", id.short()),
    }
}

/// A command that gives a snapshot's files, whatever has become of its tree.
pub fn copy_command(project: &Project, id: Oid) -> String {
    format!(
        "wt restore {} --to {}",
        id.short(),
        word(path::bytes(&project.folder_for_copy(id)))
    )
}

pub fn caveat(project: &Project, caveat: &Caveat) -> String {
    match caveat {
        Caveat::Doubt(found) => doubt(found),
        Caveat::EarlierTree => "That is the work of the earlier tree in this place.".into(),
        Caveat::KeptNewer(id, files) => {
            let files = some_of(files.iter().map(show));
            format!("Kept the newer {files}. To get the saved state beside it: {}", copy_command(project, *id))
        }
        Caveat::OtherCommit(id) => {
            format!("It was saved on another commit, and HEAD stays. To see that: git log {}", id.short())
        }
        Caveat::FilledIn(id) => format!("Put back the changes of snapshot {} that it lacked.", id.short()),
        Caveat::AssumedBranch(branch) => format!("It is on {}, the last branch that wt knew of.", show(branch)),
        Caveat::Switched(branch) => format!("It is now on {}, where that work was saved.", show(branch)),
        Caveat::Lost(files) => {
            format!("The vault's copy of {} is missing or damaged. `wt log` lists any earlier ones.", some_of(files.iter().map(show)))
        }
        Caveat::WipStays => {
            "The wip: commit stays, since another branch, tag or remote has it now. `git reset HEAD~` undoes it there."
                .into()
        }
        Caveat::StashStays(error) => {
            format!("{error:#}, so the earlier work stays in the stash; {}", hint_of(error).unwrap_or_default())
        }
        Caveat::Detached(branch) => {
            format!(
                "The branch {} has gone on or is in use, so HEAD is detached where the work was left.",
                show(branch)
            )
        }
        Caveat::NotApplied(id, error) => format!("{error:#}. To get the last work: {}", copy_command(project, *id)),
        Caveat::NoSubmodules(error) => {
            format!("{error:#}; run `git submodule update --init` there once the remote can be reached.")
        }
    }
}

pub fn doubt(doubt: &Doubt) -> String {
    match doubt {
        Doubt::PassedOver(id) => {
            format!("Passed over a newer snapshot, taken after work was deleted. To see it: wt diff {}", id.short())
        }
        Doubt::MostlyMissing(Some(id)) => {
            format!("Most files had been deleted. To get them back: wt restore {}", id.short())
        }
        Doubt::MostlyMissing(None) => {
            "Most files had been deleted. The last commit has them, and `wt log` lists the snapshots.".into()
        }
        Doubt::OutputGone(roots) => {
            format!("That snapshot's copy of {} is no longer kept: of output only the newest is, and of data what wt.autosaveBudget holds.", some_of(roots.iter().map(show)))
        }
        Doubt::LeftOut(pieces) => words::left_out::in_a_restore(pieces),
        Doubt::FollowsALoss(id) => {
            format!("Work was deleted or reverted just before. To get that back: wt restore {}", id.short())
        }
    }
}
