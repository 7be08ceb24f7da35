//! Indexes that nobody else uses: a copy, or a small one in a temporary folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::git::objects::trees::TreeEntry;
use crate::git::{Git, GitCall, Oid};
use crate::name::RepoPath;
use crate::os::files;

/// The copy keeps the original's time, or git would miss edits made in that same moment.
pub fn copy_index(from: &Path, to: &Path) -> Result<()> {
    let mut source = files::open(from)?;
    let mut copy = || -> std::io::Result<()> {
        let mut target = fs::File::create(to)?;
        let metadata = source.metadata()?;
        std::io::copy(&mut source, &mut target)?;
        target.set_permissions(metadata.permissions())?;
        target.set_modified(metadata.modified()?)
    };
    copy().with_context(|| files::cannot_write(to))
}

/// A plain index in a temporary folder.
pub struct Scratch {
    folder: tempfile::TempDir,
    git: Git,
}

impl Scratch {
    fn new(git: &Git) -> Result<Self> {
        Ok(Self {
            folder: files::temporary_folder()?,
            git: git.clone(),
        })
    }

    pub fn with_tree(git: &Git, tree: Oid) -> Result<Self> {
        let scratch = Self::new(git)?;
        scratch.call(&["read-tree", &tree.to_string()]).run()?;
        Ok(scratch)
    }

    pub fn with_entries<'a>(
        git: &Git,
        entries: impl Iterator<Item = (&'a RepoPath, TreeEntry)>,
    ) -> Result<Self> {
        let scratch = Self::new(git)?;
        let lines = entries.map(|(path, entry)| {
            [format!("{:o} {}\t", entry.mode, entry.id).as_bytes(), path].concat()
        });
        scratch
            .call(&["update-index", "-z", "--index-info"])
            .input_list(lines, 0)
            .run()?;
        Ok(scratch)
    }

    pub fn file(&self) -> PathBuf {
        self.folder.path().join("index")
    }

    pub fn call(&self, args: &[&str]) -> GitCall {
        self.git
            .call(args)
            .index(&self.file())
            .set("core.splitIndex", "false")
            .set("core.sparseCheckout", "false")
            .set("index.sparse", "false")
    }
}
