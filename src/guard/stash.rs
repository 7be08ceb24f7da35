//! `git stash drop` and `git stash clear`: each entry that goes becomes a snapshot.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::project;
use super::query::Query;
use crate::snapshot::pins;
use crate::state::{Access, Owner, notices};
use crate::text::count;

/// `typed` names one entry. Without it, all go.
pub fn pin(query: &Query, typed: Option<&BString>) -> Result<()> {
    let Some(location) = query.location()?.filter(project::is_in_use) else {
        return Ok(());
    };
    let project = project::open(&location, Access::Reading)?;
    let repo = &project.repo;
    let Some(here) = repo
        .worktree_of(&location.git_dir)
        .filter(|here| project.protects(here))
    else {
        return Ok(());
    };
    let mut entries = repo.stash_entries()?;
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
