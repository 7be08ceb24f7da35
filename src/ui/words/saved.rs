//! The words for saving, resuming and removing.

use super::{left_out, way_past_strays};
use crate::state::Mode;
use crate::text::{count, show, some_of, word};
use crate::tree::{Exposed, Lifted, LiftedWork, Obstacle, Removed, Resumed, Saved, Unchecked};

/// One line on what was saved and how; none if there was nothing to save.
pub fn saved(saved: &Saved) -> Option<String> {
    if !saved.had_work() {
        return None;
    }
    let id = saved.snapshot?.short();
    let name = show(&saved.name);
    let files = count(saved.changed, "changed file");
    let mut stored = some_of(saved.stored.iter().map(show));
    let mut line = match (saved.parked, saved.changed, saved.operation) {
        (Some(Mode::Stash), ..) => format!("Saved {files} of {name} in git's stash"),
        (Some(_), ..) => format!(
            "Saved {files} as a wip: commit on {}",
            saved.branch.as_ref().map_or(name, show)
        ),
        (None, 0, Some(operation)) => format!("Saved the {operation} in {name} as snapshot {id}"),
        (None, 0, None) if stored.is_empty() => format!("Saved {name} as snapshot {id}"),
        (None, 0, None) => format!(
            "Saved {} of {name} as snapshot {id}",
            std::mem::take(&mut stored)
        ),
        (None, ..) => format!("Saved {files} of {name} as snapshot {id}"),
    };
    if let Some(obstacle) = &saved.obstacle {
        line += &format!(" only, since {}", cause(obstacle));
    }
    if !stored.is_empty() {
        line += &format!("; kept {stored} outside git");
    }
    if !saved.busy.is_empty() {
        line += &format!(
            "; could not copy {}, which keeps changing",
            some_of(saved.busy.iter().map(show))
        );
    }
    if !saved.no_room.is_empty() {
        line += &format!(
            "; the disk has no room for a copy of {}",
            some_of(saved.no_room.iter().map(show))
        );
    }
    if !saved.left_out.is_empty() {
        line += &format!("; left out {}", left_out::list(&saved.left_out));
    }
    Some(line + ".")
}

fn cause(obstacle: &Obstacle) -> String {
    String::from(match obstacle {
        Obstacle::MainCheckout => "this is the main checkout",
        Obstacle::Operation(operation) => return format!("a {operation} is under way"),
        Obstacle::Conflicts => "it has conflicts",
        Obstacle::Detached => "HEAD is detached",
        Obstacle::Unborn => "its branch has no commit yet",
        Obstacle::DefaultBranch => "it is on the default branch",
        Obstacle::SharedBranch => "another tree has the same branch",
        Obstacle::HiddenEntry => "a new file stands where the index hides one",
        Obstacle::ExposesIgnored => "stashing .gitignore would expose ignored files",
        Obstacle::Tangled => "a stash cannot hold all of these changes",
        Obstacle::NeedsFilters => "a stash would need this repository's filters",
        Obstacle::StillWritten => "its files are still being written",
        Obstacle::EditorsTerminal => {
            "that was an editor's terminal, and the editor may still be at work"
        }
        Obstacle::MostlyDeleted => "most of its files are gone",
        Obstacle::NoPushCheck(hindrance) => {
            return format!("nothing would stop a push of a wip: commit: {hindrance}");
        }
        Obstacle::Failed(error) => return format!("{error:#}"),
    })
}

pub fn resumed(resumed: &Resumed) -> String {
    let source = if resumed.from == Mode::Stash {
        "the stash"
    } else {
        "the wip: commit"
    };
    let mut line = format!(
        "Resumed {}: {} back from {source}.",
        show(&resumed.name),
        count(resumed.changed, "changed file")
    );
    if let Some(id) = resumed.hidden_edits {
        line += " Unstaged edits had gone just before, as they do while lint-staged or pre-commit runs.";
        line += &format!(" To get them back: wt restore {}", id.short());
    }
    line
}

pub fn lifted(lifted: &Lifted) -> String {
    let branch = show(&lifted.branch);
    let mut line = match lifted.rewritten {
        0 => format!("Took the wip: commit off {branch}."),
        commits => format!(
            "Took the wip: commit out of {branch}, from under {} of yours.",
            count(commits, "commit")
        ),
    };
    if !lifted.left_out.is_empty() {
        line += &format!(
            " Left out {}, which you had never added.",
            some_of(lifted.left_out.iter().map(show))
        );
    }
    line + &match lifted.work {
        LiftedWork::Uncommitted => " Its work is uncommitted again.".into(),
        LiftedWork::Snapshot(id) => {
            format!(" Its work stays in a snapshot: wt restore {}", id.short())
        }
        LiftedWork::OldTip(id) => format!(" wt keeps the branch as it was: git log {}", id.short()),
    }
}

pub fn unchecked(outcome: &Unchecked) -> String {
    let Unchecked {
        branch,
        hindrance,
        exposed,
    } = outcome;
    let cause = format!("Nothing stops a push of a wip: commit now, since {hindrance}.");
    match exposed {
        Exposed::Strays {
            commit,
            files,
            home,
        } => {
            let way_out = match home {
                Some((tree, tip)) => format!(
                    "To leave that out: {}",
                    way_past_strays(tree, files, *commit, *tip)
                ),
                None => format!(
                    "To leave that out, first give it a tree: wt switch {}",
                    word(branch)
                ),
            };
            format!(
                "{} has {} from a wip: commit, and nobody added that. Nothing stops its push now, since {hindrance}. {way_out}",
                show(branch),
                some_of(files.iter().map(show))
            )
        }
        Exposed::Wip(Ok(done)) => format!("{cause} {}", lifted(done)),
        Exposed::Wip(Err(error)) => format!(
            "{cause} One stays on {0}: {error:#}. To take it off: wt lift {1}",
            show(branch),
            word(branch)
        ),
    }
}

/// What was saved of a tree before it went, if anything was.
pub fn removed(removed: &Removed) -> Option<String> {
    let commits = count(removed.unpushed, "unpushed commit");
    saved(&removed.saved).or(match &removed.kept_branch {
        _ if removed.unpushed == 0 => None,
        Some(branch) => Some(format!("Kept {commits} on {}.", show(branch))),
        None => Some(format!("Kept {commits}.")),
    })
}

pub fn buried(branch: &[u8]) -> String {
    format!(
        "{} has a wip: commit in its history. To take it out: wt lift {}",
        show(branch),
        word(branch)
    )
}
