//! The doctor's list of what the newest snapshots lack, with what would take it in.

use std::cmp::Reverse;

use super::Check;
use crate::snapshot::Output;
use crate::state::{Copying, Occasion, Project};
use crate::text::{show, size, word};
use crate::tree::status::TreeStatus;
use crate::ui::arguments::subject::argument_for;
use crate::ui::words::left_out::{how_long_ago, with_size};

const TOPIC: &str = "left-out";
const MOST_ROWS: usize = 20;

pub fn checks(project: &Project, status: &TreeStatus) -> Vec<Check> {
    let Ok(work) = &status.work else {
        return Vec::new();
    };
    let name = show(&status.name);
    let save = format!("wt save {}", argument_for(project, &status.tree));
    let mut pieces: Vec<&Output> = work.left_out.iter().collect();
    pieces.sort_by_key(|piece| Reverse(piece.bytes));
    let mut checks = Vec::new();
    for piece in pieces.iter().take(MOST_ROWS) {
        let copy = match piece.older_copy {
            Some(then) => format!("its last copy is from {}", how_long_ago(then)),
            None => "it has no copy".into(),
        };
        let message = format!(
            "left out of {name}: {}, last written {}; {copy}",
            with_size(piece),
            how_long_ago(piece.modified)
        );
        let settings = settings_for(project, status, piece, work.large_bytes);
        let fix = if settings.is_empty() {
            save.clone()
        } else {
            format!(
                "copy it now with `{save}`, or from now on: {}",
                settings.join(" && ")
            )
        };
        checks.push(Check::warning(TOPIC, message, fix));
    }
    if let Some(rest) = pieces.get(MOST_ROWS..).filter(|rest| !rest.is_empty()) {
        let bytes = size(rest.iter().map(|piece| piece.bytes).sum());
        let message = format!("left out of {name}: {} more ({bytes})", rest.len());
        checks.push(Check::warning(TOPIC, message, save));
    }
    checks
}

/// The commands after which snapshots take it in unasked. There are none where no setting keeps it out.
fn settings_for(
    project: &Project,
    status: &TreeStatus,
    piece: &Output,
    large_bytes: u64,
) -> Vec<String> {
    let mut settings = Vec::new();
    if piece.is_uncounted || !piece.is_large() {
        return settings;
    }
    let config = if project.repo.is_plain() {
        "git config --global"
    } else {
        "git config"
    };
    // Unasked, a snapshot's large things take at most half the budget.
    let needed = large_bytes.saturating_mul(2);
    let fits = needed <= project.settings.autosave_budget;
    if !fits {
        let megabytes = needed.saturating_add(needed / 10).div_ceil(1 << 20);
        settings.push(format!("{config} wt.autosaveBudget {megabytes}m"));
    }
    let copying = project
        .policy(&status.tree)
        .copies_large(piece.kind, Occasion::Autosave);
    if copying == Copying::Never || copying == Copying::OnceChanged && fits {
        let pattern = word(pattern_for(&piece.root));
        settings.push(format!("{config} --add wt.precious {pattern}"));
    }
    settings
}

/// A gitignore pattern that matches this path alone.
fn pattern_for(path: &[u8]) -> Vec<u8> {
    let mut pattern = vec![b'/'];
    for byte in path {
        if b"*?[\\ ".contains(byte) {
            pattern.push(b'\\');
        }
        pattern.push(*byte);
    }
    pattern
}
