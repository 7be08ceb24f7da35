//! Changing an index through git, and swapping it in together with HEAD.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bstr::{BString, ByteSlice};

use super::index::Index;
use super::trees::{self, Edits, Entry};
use super::{Algorithm, Call, Checkout, Git, Oid};
use crate::error::refusal;
use crate::os::durable;
use crate::os::files::{self, Stat};
use crate::text::show_path;

/// Everything that an index can say beyond a tree.
#[derive(Clone, Debug, Default)]
pub struct IndexEdit {
    pub entries: Edits,
    pub conflicts: Vec<(BString, u32, Entry)>,
    pub intents_to_add: Vec<(BString, u32)>,
    pub assume_unchanged: Vec<BString>,
    pub skip_worktree: Vec<BString>,
    /// Also records the times of the files that equal their entries.
    pub refreshes: bool,
}

impl IndexEdit {
    /// Replacing an entry drops its flags, so this sets them again.
    pub fn keeping_flags_of(mut self, index: &Index) -> Self {
        let replaced = self.entries.iter().filter(|(_, entry)| entry.is_some()).map(|(path, _)| path);
        for tracked in
            replaced.chain(self.intents_to_add.iter().map(|(path, _)| path)).filter_map(|path| index.get(path))
        {
            self.assume_unchanged.extend(tracked.is_assumed_unchanged().then(|| tracked.path().to_owned()));
            self.skip_worktree.extend(tracked.skips_worktree().then(|| tracked.path().to_owned()));
        }
        self
    }

    /// Applies the edit to an index file that nobody else uses.
    pub fn apply(&self, git: &Git, algorithm: Algorithm, file: &Path) -> Result<()> {
        let line = |path: &[u8], stage: u32, entry: Entry| {
            [format!("{:o} {} {stage}\t", entry.mode, entry.id).as_bytes(), path].concat()
        };
        let gone = self.entries.iter().filter(|(_, entry)| entry.is_none()).map(|(path, _)| path);
        let replaced =
            self.conflicts.iter().map(|(path, ..)| path).chain(self.intents_to_add.iter().map(|(path, _)| path));
        let mut lines: Vec<_> =
            gone.chain(replaced).map(|path| line(path, 0, Entry { mode: 0, id: Oid::null(algorithm) })).collect();
        lines.extend(self.entries.iter().filter_map(|(path, entry)| Some(line(path, 0, (*entry)?))));
        lines.extend(self.conflicts.iter().map(|(path, stage, entry)| line(path, *stage, *entry)));
        if !lines.is_empty() {
            git.call(["update-index", "-z", "--index-info"])
                .index(file)
                .input_list(lines, 0)
                .without_terminal()
                .run()?;
        }
        self.add_intents(git, file)?;
        for (flag, paths) in [("--assume-unchanged", &self.assume_unchanged), ("--skip-worktree", &self.skip_worktree)]
        {
            if !paths.is_empty() {
                git.call(["update-index", flag, "-z", "--stdin"])
                    .index(file)
                    .input_list(paths, 0)
                    .without_terminal()
                    .run()?;
            }
        }
        if self.refreshes {
            git.call(["update-index", "-q", "--unmerged", "--refresh"]).index(file).without_terminal().run()?;
        }
        Ok(())
    }

    /// Only `git add` sets this flag, and only for a file that exists, so it is shown stand-ins.
    fn add_intents(&self, git: &Git, file: &Path) -> Result<()> {
        if self.intents_to_add.is_empty() {
            return Ok(());
        }
        let stand_ins = tempfile::tempdir()?;
        for (path, mode) in &self.intents_to_add {
            let stand_in = files::make_room(stand_ins.path(), path)?;
            if *mode == trees::LINK {
                files::make_link(b"-", &stand_in)?;
            } else {
                fs::write(&stand_in, "")?;
                files::set_permissions(&stand_in, mode & 0o777 | 0o600)?;
            }
        }
        let args = ["add", "--intent-to-add", "--force", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"];
        let call = git.with_work_tree(stand_ins.path()).call(args).index(file).env("GIT_LITERAL_PATHSPECS", "1");
        call.set("core.fileMode", "true").input_list(self.intents_to_add.iter().map(|(path, _)| path), 0).run()
    }
}

/// The copy keeps the original's time, or git would miss edits made in that same moment.
pub(super) fn copy_index(from: &Path, to: &Path) -> Result<()> {
    let mut source = files::open(from)?;
    let mut copy = || -> std::io::Result<()> {
        let (mut target, metadata) = (fs::File::create(to)?, source.metadata()?);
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
        Ok(Self { folder: tempfile::tempdir().context("cannot make a temporary folder")?, git: git.clone() })
    }

    pub fn with_tree(git: &Git, tree: Oid) -> Result<Self> {
        let scratch = Self::new(git)?;
        scratch.call(&["read-tree", &tree.to_string()]).run()?;
        Ok(scratch)
    }

    pub(super) fn with_entries<'a>(git: &Git, entries: impl Iterator<Item = (&'a BString, Entry)>) -> Result<Self> {
        let scratch = Self::new(git)?;
        let lines = entries.map(|(path, entry)| [format!("{:o} {}\t", entry.mode, entry.id).as_bytes(), path].concat());
        scratch.call(&["update-index", "-z", "--index-info"]).input_list(lines, 0).run()?;
        Ok(scratch)
    }

    pub fn file(&self) -> PathBuf {
        self.folder.path().join("index")
    }

    pub(super) fn call(&self, args: &[&str]) -> Call {
        self.git
            .call(args)
            .index(&self.file())
            .set("core.splitIndex", "false")
            .set("core.sparseCheckout", "false")
            .set("index.sparse", "false")
    }
}

/// The next index of a tree, waiting in its git folder. It becomes `index.lock` by a hard link, so
/// after a crash wt can tell its own lock from one of git's.
const DRAFT: &str = "wt-index";
/// The commit that HEAD is at if the draft is to be used.
const DRAFT_HEAD: &str = "wt-index-head";
const LOCK_PATIENCE: Duration = Duration::from_millis(1500);

impl Checkout<'_> {
    /// Applies `edit` to the index that was read as `index`. With the index locked, `move_head`
    /// brings HEAD to `head`; then the new index takes its place.
    pub fn swap_index(
        &self,
        index: &Index,
        edit: &IndexEdit,
        head: Option<Oid>,
        move_head: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let file = |name: &str| self.tree.git_dir.join(name);
        self.finish_index_swap()?;
        let swap = || -> Result<()> {
            fs::write(file(DRAFT_HEAD), head.map(String::from).unwrap_or_default())
                .with_context(|| files::cannot_write(&file(DRAFT_HEAD)))?;
            if index.stat.is_some() {
                copy_index(&file("index"), &file(DRAFT))?;
            } else {
                self.git.call(["read-tree", "--empty"]).index(&file(DRAFT)).run()?;
            }
            edit.apply(&self.git, self.repo.algorithm, &file(DRAFT))?;
            durable::sync_all(&[file(DRAFT), file(DRAFT_HEAD)])?;
            self.lock_index()?;
            // `git status` rewrites the index without changing what it says.
            if Stat::of(&file("index"))? != index.stat && !Index::of(self)?.says_the_same_as(index) {
                files::remove_file(&file("index.lock"))?;
                return Err(refusal("git changed the index meanwhile", "run the command again"));
            }
            move_head().or_else(|error| {
                // Git can fail after it has moved the ref; then the new index belongs with it.
                ensure!(self.head()?.commit == head, error);
                Ok(())
            })
        };
        let outcome = swap();
        self.finish_index_swap().and(outcome)
    }

    fn lock_index(&self) -> Result<()> {
        let (lock, start) = (self.tree.git_dir.join("index.lock"), Instant::now());
        loop {
            match fs::hard_link(self.tree.git_dir.join(DRAFT), &lock) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                    return Err(error).with_context(|| files::cannot_write(&lock));
                }
                Err(_) if start.elapsed() < LOCK_PATIENCE => std::thread::sleep(Duration::from_millis(10)),
                Err(_) => {
                    return Err(refusal(
                        "git's index is locked",
                        format!("if no git is running there, delete {}", show_path(&lock)),
                    ));
                }
                Ok(()) => return Ok(()),
            }
        }
    }

    /// Ends a swap, perhaps one that was cut off: forwards if HEAD has moved, else backwards.
    pub fn finish_index_swap(&self) -> Result<()> {
        let file = |name: &str| self.tree.git_dir.join(name);
        let Some(wanted) = files::read(&file(DRAFT_HEAD))? else { return Ok(()) };
        let inode = |name| Stat::of(&file(name)).map(|stat| stat.map(|stat| stat.inode));
        if inode(DRAFT)?.is_some() && inode(DRAFT)? == inode("index.lock")? {
            if self.head()?.commit.map(String::from).unwrap_or_default().as_bytes() == wanted.as_bytes() {
                fs::rename(file("index.lock"), file("index")).with_context(|| files::cannot_write(&file("index")))?;
                durable::sync(&self.tree.git_dir)?;
            } else {
                files::remove_file(&file("index.lock"))?;
            }
        }
        [DRAFT, "wt-index.lock", DRAFT_HEAD].iter().try_for_each(|name| files::remove_file(&file(name)))
    }

    pub fn has_unfinished_index_swap(&self) -> bool {
        files::exists(&self.tree.git_dir.join(DRAFT_HEAD))
    }
}

impl Index {
    fn says_the_same_as(&self, other: &Self) -> bool {
        fn lines(index: &Index) -> impl Iterator<Item = impl PartialEq> {
            index.all().iter().map(|t| {
                (t.path(), t.entry(), t.stage(), t.is_intent_to_add(), t.is_assumed_unchanged(), t.skips_worktree())
            })
        }
        lines(self).eq(lines(other))
    }
}
