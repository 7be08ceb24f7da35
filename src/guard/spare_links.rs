//! Second names for the large ignored files of the main checkout, while a `git pull` runs.
//!
//! What a pull overwrites is known only afterwards, and a copy before each one would be too slow. Git replaces a
//! file and never writes into it, so a hard link keeps the old one.

use std::path::PathBuf;

use anyhow::Result;
use bstr::BString;

use crate::error::OrLog;
use crate::os::{files, path};
use crate::snapshot::Taken;
use crate::state::{LockedTree, TrashDir};

#[derive(Default)]
pub struct SpareLinks {
    root: PathBuf,
    folder: PathBuf,
    files: Vec<BString>,
}

impl SpareLinks {
    pub fn make(tree: &LockedTree, taken: &Taken) -> Result<Self> {
        let trash = TrashDir::of(tree.project, &tree.record);
        let mut links = Self {
            root: tree.path().to_owned(),
            folder: trash.unused_name("replaced"),
            files: Vec::new(),
        };
        for file in taken.inspection.left_out() {
            if files::is_file_at(&links.root, file)? {
                trash.make()?;
                files::make_folders(&links.folder)?;
                let linked = std::fs::hard_link(
                    path::under(&links.root, file),
                    files::make_room(&links.folder, file)?,
                );
                links.files.extend(
                    linked
                        .or_log("a large file has no spare link")
                        .map(|()| file.into()),
                );
            }
        }
        Ok(links)
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Returns the files that git has replaced, each with where the old one is now.
    pub fn drop_unneeded(&self) -> Vec<(BString, PathBuf)> {
        let mut kept = Vec::new();
        for file in &self.files {
            let link = path::under(&self.folder, file);
            if path::is_same_file(&link, &path::under(&self.root, file)) {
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
