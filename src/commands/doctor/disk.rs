//! The doctor's account of where the room goes.

use std::cmp::Reverse;

use anyhow::Result;

use super::Check;
use crate::error::hint_of;
use crate::history::room::{self, Room};
use crate::os::files;
use crate::state::{Owner, Project};
use crate::text::{count, show, show_path, size, word};
use crate::tree;
use crate::vault::place::{self, Need};

const MOST_ROWS: usize = 10;
const SMALLEST_ROW: u64 = 100 << 10;
const LITTLE_FREE: u64 = 256 << 20;
const EXPIRE: &str = "drop what was saved of long-removed trees: wt prune --expire 30d";

pub fn checks(project: &Project) -> Result<Vec<Check>> {
    let rooms = room::by_tree(project)?;
    let budget = project.settings.autosave_budget;
    let (gone, there): (Vec<&Room>, Vec<&Room>) = rooms
        .iter()
        .partition(|room| room.owner.gone_since().is_some());
    let total = |rooms: &[&Room]| {
        rooms
            .iter()
            .map(|room| room.output + room.snapshots + room.trash)
            .sum::<u64>()
    };
    let message = format!(
        "saved work takes {}; the budget for history is {}",
        size(total(&there)),
        size(budget)
    );
    let mut checks = vaults(project);
    checks.push(Check::ok("disk", message));
    if !gone.is_empty() {
        let message = format!(
            "{} can be restored; the trash and their snapshots take {}",
            count(gone.len(), "removed tree"),
            size(total(&gone))
        );
        checks.push(if total(&gone) > budget {
            Check::warning("disk", message, EXPIRE)
        } else {
            Check::ok("disk", message)
        });
    }
    checks.extend(largest(project, &rooms));
    if let Some((free, _)) =
        files::disk_space(&project.repo.common).filter(|(free, _)| *free < LITTLE_FREE)
    {
        let message = format!(
            "only {} is free on this disk, and a save needs room",
            size(free)
        );
        checks.push(Check::warning("disk", message, EXPIRE));
    }
    Ok(checks)
}

/// Where saved work is.
fn vaults(project: &Project) -> Vec<Check> {
    let mut checks = Vec::new();
    if let Some(trouble) = place::settle(project, Need::Reading) {
        let fix = hint_of(&trouble).unwrap_or_default();
        checks.push(Check::warning("vault", trouble.to_string(), fix));
    }
    if let Some(vault) = place::outer(&project.repo) {
        checks.push(Check::ok(
            "vault",
            format!("saved work is in {}", show_path(&vault)),
        ));
    }
    let inner = place::inner(&project.repo.common);
    if files::exists(&inner) {
        let message = format!(
            "{} has saved work, which goes wherever the repository goes",
            project.shown(&inner)
        );
        checks.push(Check::ok("vault", message));
    }
    checks
}

fn largest(project: &Project, rooms: &[Room]) -> Vec<Check> {
    let mut rows = Vec::new();
    for room in rooms {
        rows.push((room.output, &room.owner, "output", " --output"));
        rows.push((
            room.snapshots,
            &room.owner,
            "snapshots of source and data",
            "",
        ));
        rows.push((room.trash, &room.owner, "other files in the trash", ""));
    }
    rows.retain(|(bytes, ..)| *bytes >= SMALLEST_ROW);
    rows.sort_by_key(|(bytes, ..)| Reverse(*bytes));
    let check = |(bytes, owner, kind, flag): (u64, &Owner, &str, &str)| {
        let removed = if owner.gone_since().is_some() {
            " (removed)"
        } else {
            ""
        };
        let message = format!("{}{removed}: {} of {kind}", show(owner.name()), size(bytes));
        Check {
            fix: Some(format!("wt forget {}{flag}", argument_for(project, owner))),
            ..Check::ok("disk", message)
        }
    };
    rows.into_iter().take(MOST_ROWS).map(check).collect()
}

/// The owner's name, or its id if the name now means another tree.
fn argument_for(project: &Project, owner: &Owner) -> String {
    let found = tree::find(project, Some(owner.name())).and_then(|target| target.owner(project));
    let is_its_name = found.is_ok_and(|found| found.is_some_and(|found| found.id() == owner.id()));
    if is_its_name && !owner.name().starts_with(b"-") {
        word(owner.name())
    } else {
        owner.id().to_string()
    }
}
