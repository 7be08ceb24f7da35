//! Notes that saved work has changed since the last backup. They lie in `pending/`, which wakes the keeper.

use std::path::PathBuf;

use anyhow::Result;

use super::Project;
use crate::error::OrLog;
use crate::os::{durable, files};

#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    /// It waits for `wt.backupEvery`.
    Routine,
    /// Nobody may be here later.
    AtOnce,
}

fn unsent_note(project: &Project, urgency: Urgency) -> PathBuf {
    project.state().join(if urgency == Urgency::AtOnce {
        "pending/backup-at-once"
    } else {
        "pending/backup"
    })
}

pub fn note(project: &Project, urgency: Urgency) {
    let note = unsent_note(project, urgency);
    if project.settings.backup.is_some() && project.is_in_use && !files::exists(&note) {
        let write = || {
            Ok::<_, anyhow::Error>(std::fs::write(
                project.folder("pending").map(|_| note)?,
                "",
            )?)
        };
        write().or_log("that waits for a later backup");
    }
}

pub fn urgency(project: &Project) -> Option<Urgency> {
    [Urgency::AtOnce, Urgency::Routine]
        .into_iter()
        .find(|urgency| files::exists(&unsent_note(project, *urgency)))
}

pub fn clear(project: &Project) -> Result<()> {
    files::remove_file(&unsent_note(project, Urgency::AtOnce))?;
    files::remove_file(&unsent_note(project, Urgency::Routine))
}

/// A backup that was begun under another token may hold work that the user has forgotten since.
pub fn forgetting_token(project: &Project) -> Result<String> {
    Ok(String::from_utf8_lossy(
        &files::read(&project.state().join("backup/forgotten"))?.unwrap_or_default(),
    )
    .into())
}

pub fn note_forgetting(project: &Project) -> Result<()> {
    if files::exists(&project.state().join("backup")) {
        durable::write(
            &project.state().join("backup/forgotten"),
            fastrand::u64(..).to_string().as_bytes(),
        )?;
        note(project, Urgency::AtOnce);
    }
    Ok(())
}
