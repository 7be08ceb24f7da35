//! The words for saving, resuming and removing.

use crate::state::Mode;
use crate::text::{count, show, some_of};
use crate::tree::{Obstacle, Removed, Resumed, Saved};

/// One line on what was saved and how; none if there was nothing to save.
pub fn saved(saved: &Saved) -> Option<String> {
    let (Some(id), true) = (saved.snapshot.map(|id| id.short()), saved.had_work()) else { return None };
    let (name, files) = (show(&saved.name), count(saved.changed, "changed file"));
    let mut stored = some_of(saved.stored.iter().map(show));
    let mut line = match (saved.parked, saved.changed, saved.operation) {
        (Some(Mode::Stash), ..) => format!("Saved {files} of {name} in git's stash"),
        (Some(_), ..) => format!("Saved {files} as a wip: commit on {}", saved.branch.as_ref().map_or(name, show)),
        (None, 0, Some(operation)) => format!("Saved the {operation} in {name} as snapshot {id}"),
        (None, 0, None) if stored.is_empty() => format!("Saved {name} as snapshot {id}"),
        (None, 0, None) => format!("Saved {} of {name} as snapshot {id}", std::mem::take(&mut stored)),
        (None, ..) => format!("Saved {files} of {name} as snapshot {id}"),
    };
    if let Some(obstacle) = &saved.obstacle {
        line += &format!(" only, since {}", cause(obstacle));
    }
    if !stored.is_empty() {
        line += &format!("; kept {stored} outside git");
    }
    if !saved.busy.is_empty() {
        line += &format!("; could not copy {}, which keeps changing", some_of(saved.busy.iter().map(show)));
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
        Obstacle::Failed(error) => return format!("{error:#}"),
    })
}

pub fn resumed(resumed: &Resumed) -> String {
    let source = if resumed.from == Mode::Stash { "the stash" } else { "the wip: commit" };
    format!("Resumed {}: {} back from {source}.", show(&resumed.name), count(resumed.changed, "changed file"))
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
