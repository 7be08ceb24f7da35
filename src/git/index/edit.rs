//! Changing an index through git.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::Index;
use crate::git::objects::trees::{self, Edits, TreeEntry};
use crate::git::{Algorithm, Git, Oid};
use crate::name::RepoPath;
use crate::os::files;

/// Everything that an index can say beyond a tree.
#[derive(Clone, Debug, Default)]
pub struct IndexEdit {
    pub entries: Edits,
    pub conflicts: Vec<(RepoPath, u32, TreeEntry)>,
    pub intents_to_add: Vec<(RepoPath, u32)>,
    pub assume_unchanged: Vec<RepoPath>,
    pub skip_worktree: Vec<RepoPath>,
    /// Also records the times of the files that equal their entries.
    pub refreshes: bool,
}

impl IndexEdit {
    pub fn changes_nothing(&self) -> bool {
        self.entries.is_empty()
            && self.conflicts.is_empty()
            && self.intents_to_add.is_empty()
            && self.assume_unchanged.is_empty()
            && self.skip_worktree.is_empty()
    }

    /// Replacing an entry drops its flags, so this sets them again.
    pub fn keeping_flags_of(mut self, index: &Index) -> Self {
        let replaced = self
            .entries
            .iter()
            .filter(|(_, entry)| entry.is_some())
            .map(|(path, _)| path);
        for tracked in replaced
            .chain(self.intents_to_add.iter().map(|(path, _)| path))
            .filter_map(|path| index.get(path))
        {
            if tracked.is_assumed_unchanged() {
                self.assume_unchanged.push(tracked.path().into());
            }
            if tracked.skips_worktree() {
                self.skip_worktree.push(tracked.path().into());
            }
        }
        self
    }

    /// Applies the edit to an index file that nobody else uses.
    pub fn apply(&self, git: &Git, algorithm: Algorithm, file: &Path) -> Result<()> {
        let line = |path: &[u8], stage: u32, entry: TreeEntry| {
            [
                format!("{:o} {} {stage}\t", entry.mode, entry.id).as_bytes(),
                path,
            ]
            .concat()
        };
        let gone = self
            .entries
            .iter()
            .filter(|(_, entry)| entry.is_none())
            .map(|(path, _)| path);
        let replaced = self
            .conflicts
            .iter()
            .map(|(path, ..)| path)
            .chain(self.intents_to_add.iter().map(|(path, _)| path));
        // Last first, since git moves up all the entries after each one that goes.
        let mut lines: Vec<_> = gone
            .chain(replaced)
            .rev()
            .map(|path| {
                line(
                    path,
                    0,
                    TreeEntry {
                        mode: 0,
                        id: Oid::null(algorithm),
                    },
                )
            })
            .collect();
        lines.extend(
            self.entries
                .iter()
                .filter_map(|(path, entry)| Some(line(path, 0, (*entry)?))),
        );
        lines.extend(
            self.conflicts
                .iter()
                .map(|(path, stage, entry)| line(path, *stage, *entry)),
        );
        if !lines.is_empty() {
            git.call(["update-index", "-z", "--index-info"])
                .index(file)
                .input_list(lines, 0)
                .without_terminal()
                .run()?;
        }
        self.add_intents(git, file)?;
        for (flag, paths) in [
            ("--assume-unchanged", &self.assume_unchanged),
            ("--skip-worktree", &self.skip_worktree),
        ] {
            if !paths.is_empty() {
                git.call(["update-index", flag, "-z", "--stdin"])
                    .index(file)
                    .input_list(paths, 0)
                    .without_terminal()
                    .run()?;
            }
        }
        if self.refreshes {
            git.call(["update-index", "-q", "--unmerged", "--refresh"])
                .index(file)
                .without_terminal()
                .run()?;
        }
        Ok(())
    }

    /// Only `git add` sets this flag, and only for a file that exists, so it is shown stand-ins.
    fn add_intents(&self, git: &Git, file: &Path) -> Result<()> {
        if self.intents_to_add.is_empty() {
            return Ok(());
        }
        let stand_ins = files::temporary_folder()?;
        for (path, mode) in &self.intents_to_add {
            let stand_in = files::make_room(stand_ins.path(), path)?;
            if *mode == trees::LINK {
                files::make_link(b"-", &stand_in)?;
            } else {
                fs::write(&stand_in, "")?;
                files::set_permissions(&stand_in, mode & 0o777 | 0o600)?;
            }
        }
        let add = || {
            let call = git.with_work_tree(stand_ins.path()).call([
                "add",
                "--intent-to-add",
                "--force",
                "--sparse",
            ]);
            call.index(file)
                .set("core.fileMode", "true")
                .env("GIT_LITERAL_PATHSPECS", "1")
        };
        // Git matches every pathspec against every file, so `.` is much quicker. It fails if there is a conflict.
        add().args(["--ignore-removal", "."]).run().or_else(|_| {
            let paths = self.intents_to_add.iter().map(|(path, _)| path);
            add()
                .args(["--pathspec-from-file=-", "--pathspec-file-nul"])
                .input_list(paths, 0)
                .run()
        })
    }
}
