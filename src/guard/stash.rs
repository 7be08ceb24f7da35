//! Entries that leave the stash. One that is dropped becomes a snapshot, and a pop is a step.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::at_risk::AtRisk;
use super::guarded_command::GuardedCommand;
use super::project;
use super::query::Query;
use crate::git::refs::stash;
use crate::snapshot::pins;
use crate::state::{Owner, notices};
use crate::text::count;

/// `typed` names one entry. Without it, all go.
pub fn pin(query: &Query, typed: Option<&BString>) -> Result<()> {
    let Some((project, here)) = project::protected_checkout(query)? else {
        return Ok(());
    };
    let repo = &project.repo;
    let mut entries = stash::entries(repo)?;
    if let Some(typed) = typed {
        let is_a_number = typed.iter().all(u8::is_ascii_digit);
        let doomed = repo.git.commit_named(&if is_a_number {
            [b"stash@{", typed.as_bytes(), b"}"].concat()
        } else {
            typed.to_vec()
        })?;
        entries.retain(|entry| Some(*entry) == doomed);
    }
    // An entry of wt's own is a snapshot already, and so is one that an earlier drop did not take after all.
    let owners = project.owners()?;
    let is_pinned = |entry| {
        owners.iter().any(|owner| match owner {
            Owner::Branch(kept) => kept.tip == entry,
            Owner::Tree(record) => record.stashes.iter().any(|stash| stash.entry() == entry),
        })
    };
    entries.retain(|entry| !is_pinned(*entry));

    let mut newest = None;
    for entry in entries.iter().rev() {
        newest = Some(pins::pin_stash(&project, project.identify(&here)?, *entry)?);
    }
    if let Some(id) = newest {
        let what = match entries.len() {
            1 => "the dropped stash. To get it back".into(),
            many => format!(
                "{}, all in `wt log`. To get the newest back",
                count(many, "dropped change set")
            ),
        };
        notices::post_save(
            &repo.common,
            None,
            format!("Kept {what}: wt restore {}", id.short()),
        );
    }
    Ok(())
}

pub fn before_pop(query: &Query) -> Result<Option<GuardedCommand>> {
    let Some((project, here)) = project::protected_checkout(query)? else {
        return Ok(None);
    };
    // Popping wt's own entry resumes parked work, which is nobody's change.
    let record = project.record_of(&here)?;
    if record.is_some_and(|record| !record.stashes.is_empty()) {
        return Ok(None);
    }
    GuardedCommand::begin(query, None, project, here, &AtRisk::Pop)
}
