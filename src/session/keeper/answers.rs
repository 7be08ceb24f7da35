//! Answering the questions of commands.

use std::path::Path;

use anyhow::Result;

use super::state::Keeper;
use crate::error::OrLog;
use crate::os::watch::reports_every_write;
use crate::state::questions::{self, Question};

impl Keeper {
    /// Again after each survey, since the folder loses its watch with the main checkout's.
    pub(super) fn listen(&mut self) -> Result<()> {
        let folder = questions::folder(&self.common);
        let offer = self.offer_of_answers.take();
        if !reports_every_write(&self.common) {
            return Ok(());
        }
        if offer.is_none() || !folder.is_dir() {
            questions::clear_folder(&self.common)?;
        }
        if self.watcher.watch(&folder) {
            self.offer_of_answers = if offer.is_some() {
                offer
            } else {
                questions::offer_answers(&self.common)?
            };
        }
        Ok(())
    }

    /// Every event before this one has been noted.
    pub(super) fn answer(&self, file: &Path) {
        let Some(question) = Question::take(&self.common, file) else {
            return;
        };
        let watched = self
            .trees
            .values()
            .find(|watched| question.is_about(&watched.tree.git_dir));
        question
            .answer(watched.and_then(|watched| watched.knowledge.get()))
            .or_log("that command walks the tree");
    }
}
