//! Answering the questions of commands.

use std::path::PathBuf;

use anyhow::Result;

use super::state::Keeper;
use crate::error::OrLog;
use crate::name::RepoPath;
use crate::os::path;
use crate::os::watch::reports_every_write;
use crate::state::questions::{self, Known, Question};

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

    pub(super) fn hear(&mut self, file: PathBuf) {
        if questions::is_new(&self.common, &file) {
            self.new_questions.push(file);
        } else if let Some(question) = Question::take(&self.common, &file) {
            let known = self.known_for(&question);
            question.answer(known).or_log("that command walks the tree");
        }
    }

    /// One look at the processes serves all questions that have come together.
    pub(super) fn prepare_answers(&mut self) {
        if self.new_questions.is_empty() {
            return;
        }
        self.writers.update();
        for file in self.new_questions.drain(..) {
            // Its command may have given up.
            let _ = questions::mark_ready(&file);
        }
    }

    /// Every event before the question has been noted.
    fn known_for(&self, question: &Question) -> Option<Known> {
        let mut trees = self.trees.values();
        let watched = trees.find(|watched| question.is_about(&watched.tree.git_dir))?;
        let tree = &watched.tree;
        let mut known = watched.knowledge.get()?.clone();
        for file in self.writers.files() {
            if let Ok(inside) = file.strip_prefix(&tree.path)
                && !(tree.is_main && file.starts_with(&self.common))
            {
                known.paths.insert(RepoPath::of(path::bytes(inside)));
            }
        }
        Some(known)
    }
}
