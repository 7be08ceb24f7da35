//! Second names for the large ignored files of the main checkout, while a `git pull` runs.
//!
//! What a pull overwrites is known only afterwards, and a copy before each one would be too slow. Git replaces a
//! file and never writes into it, so a hard link keeps the old one. Without hard links it takes a copy after all.

use std::path::PathBuf;

use anyhow::Result;

use crate::error::OrLog;
use crate::name::RepoPath;
use crate::os::files::{self, Stat};
use crate::os::path;
use crate::snapshot::Taken;
use crate::state::{LockedTree, TrashDir};

#[derive(Default)]
pub struct SpareLinks {
    root: PathBuf,
    folder: PathBuf,
    files: Vec<(RepoPath, Stat)>,
}

impl SpareLinks {
    pub fn make(tree: &LockedTree, taken: &Taken) -> Result<Self> {
        let trash = TrashDir::of(tree.project, &tree.record);
        let mut links = Self {
            root: tree.path().to_owned(),
            folder: trash.unused_name("replaced"),
            files: Vec::new(),
        };
        let mut room =
            files::spare_room(&links.root).min(tree.project.settings.autosave_budget / 2);
        for file in taken
            .contents
            .left_out()
            .iter()
            .map(|piece| piece.root.as_bstr())
        {
            if !files::is_file_at(&links.root, file)? {
                continue;
            }
            let original = path::under(&links.root, file);
            let Some(stat) = Stat::of(&original)? else {
                continue;
            };
            trash.make()?;
            files::make_folders(&links.folder)?;
            let spare = files::make_room(&links.folder, file)?;
            if std::fs::hard_link(&original, &spare).is_err() && stat.size <= room {
                room -= stat.size;
                if files::copy(&original, &spare)
                    .or_log("a large file has no spare")
                    .is_none()
                {
                    files::remove_file(&spare)?;
                }
            }
            if files::exists(&spare) {
                links.files.push((file.into(), stat));
            }
        }
        Ok(links)
    }

    /// Returns the files that git has replaced, each with where the old one is now.
    pub fn drop_unneeded(&self) -> Vec<(RepoPath, PathBuf)> {
        let mut kept = Vec::new();
        for (file, before) in &self.files {
            let link = path::under(&self.folder, file);
            let original = path::under(&self.root, file);
            let is_unchanged = Stat::of(&original).is_ok_and(|now| now == Some(*before));
            if is_unchanged || path::is_same_file(&link, &original) {
                files::remove_file(&link).or_log("a spare link stays");
                files::remove_empty_folders_above(&self.folder, file);
            } else {
                kept.push((file.clone(), link));
            }
        }
        files::remove_if_empty(&self.folder);
        kept
    }
}
