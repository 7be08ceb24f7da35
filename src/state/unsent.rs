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

impl Project {
    fn unsent_note(&self, urgency: Urgency) -> PathBuf {
        self.state().join(if urgency == Urgency::AtOnce {
            "pending/backup-at-once"
        } else {
            "pending/backup"
        })
    }

    pub fn note_unsent(&self, urgency: Urgency) {
        let note = self.unsent_note(urgency);
        if self.settings.backup.is_some() && self.is_in_use && !files::exists(&note) {
            let write = || {
                Ok::<_, anyhow::Error>(std::fs::write(self.folder("pending").map(|_| note)?, "")?)
            };
            write().or_log("that waits for a later backup");
        }
    }

    pub fn unsent(&self) -> Option<Urgency> {
        [Urgency::AtOnce, Urgency::Routine]
            .into_iter()
            .find(|urgency| files::exists(&self.unsent_note(*urgency)))
    }

    pub fn clear_unsent(&self) -> Result<()> {
        files::remove_file(&self.unsent_note(Urgency::AtOnce))?;
        files::remove_file(&self.unsent_note(Urgency::Routine))
    }

    /// A backup that was begun under another token may hold work that the user has forgotten since.
    pub fn forgetting_token(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(
            &files::read(&self.state().join("backup/forgotten"))?.unwrap_or_default(),
        )
        .into())
    }

    pub fn note_forgetting(&self) -> Result<()> {
        if files::exists(&self.state().join("backup")) {
            durable::write(
                &self.state().join("backup/forgotten"),
                fastrand::u64(..).to_string().as_bytes(),
            )?;
            self.note_unsent(Urgency::AtOnce);
        }
        Ok(())
    }
}
