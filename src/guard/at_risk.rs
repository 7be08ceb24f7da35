//! What one git command line can destroy. It is asked only when a save has fallen short: the guard
//! stops git for the sake of this work, and of no other.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::{BString, ByteSlice};
use rustix::fs::Access;

use super::Query;
use super::risk::{Clean, Selection};
use crate::git::Worktree;
use crate::inspect::{self, Class, Options};
use crate::name::RepoPath;
use crate::os::files;
use crate::os::path::{self, Footprint};
use crate::snapshot::Taken;
use crate::state::Project;

pub enum AtRisk<'a> {
    /// Versions that only the index has, and no file.
    Staged,
    Files(Selection),
    /// The files that a switch to this commit overwrites, ignored ones too.
    Switch(BString),
    /// Whatever is at these paths or below them, ignored files too.
    Paths(Vec<PathBuf>),
    Clean(&'a Clean),
    /// Ignored files that cannot be told beforehand. Git is not stopped for them.
    Pull,
    /// Nothing: git overwrites no work with a stash entry. The snapshots only make it a step.
    Pop,
    Unknown,
}

/// Git could not delete or replace it either, such as the folder that a database's container has made.
fn is_out_of_reach(file: &Path) -> bool {
    let lacks =
        |file: &Path, access| rustix::fs::access(file, access) == Err(rustix::io::Errno::ACCESS);
    if file.is_dir() {
        lacks(file, Access::EXEC_OK)
    } else {
        file.parent()
            .is_some_and(|folder| lacks(folder, Access::WRITE_OK))
    }
}

impl AtRisk<'_> {
    pub fn includes_ignored_files(&self) -> bool {
        matches!(
            self,
            Self::Switch(_)
                | Self::Paths(_)
                | Self::Clean(Clean {
                    takes_ignored: true,
                    ..
                })
        )
    }

    /// Fails if the snapshot lacks something that the command can destroy. `top` is where git works.
    pub fn ensure_saved(
        &self,
        query: &Query,
        top: &Path,
        tree: &Worktree,
        taken: &Taken,
    ) -> Result<()> {
        let has_gaps = !taken.inspection.problems.is_empty() || taken.ensure_output().is_err();
        if !has_gaps {
            return Ok(());
        }
        let listed = self.paths(query, top)?;
        let footprint = listed
            .as_ref()
            .map(|paths| Footprint::of(paths.iter().map(|path| path::bytes(path).as_bytes())));
        let is_at_risk = |file: &Path| {
            !is_out_of_reach(file)
                && footprint
                    .as_ref()
                    .is_none_or(|footprint| footprint.touches(path::bytes(file)))
        };
        let mut problems = taken.inspection.problems.clone();
        problems.0.retain(|problem| {
            // One in the git folder may concern anything.
            problem
                .path
                .as_ref()
                .is_none_or(|file| !file.starts_with(&tree.path) || is_at_risk(file))
        });
        problems.ensure_none()?;
        let mut uncopied = taken
            .busy
            .iter()
            .chain(&taken.no_room)
            .map(|name| name.trim_end_with(|c| c == '/'));
        if !matches!(self, Self::Unknown)
            && uncopied.any(|name| is_at_risk(&path::under(&tree.path, name)))
        {
            taken.ensure_output()?;
        }
        Ok(())
    }

    /// The roots of what the command can destroy, and the snapshot has left out for its size.
    pub fn among_the_left_out(
        &self,
        query: &Query,
        top: &Path,
        tree: &Worktree,
        taken: &Taken,
    ) -> Result<Vec<RepoPath>> {
        let pieces = taken.contents.left_out().into_iter();
        let left_out: Vec<RepoPath> = pieces.map(|piece| piece.root).collect();
        if left_out.is_empty() {
            return Ok(Vec::new());
        }
        let listed = match self.paths(query, top)? {
            Some(listed) => listed,
            None if tree.is_main => Vec::new(),
            None => return Ok(left_out),
        };
        let relative = listed
            .iter()
            .filter_map(|file| Some(path::bytes(file.strip_prefix(&tree.path).ok()?).as_bytes()));
        let is_in_the_way = |file: &&[u8]| {
            taken.inspection.index.get(file).is_none()
                && files::exists(&path::under(&tree.path, file))
        };
        let footprint = Footprint::of(relative.filter(is_in_the_way));
        let paths_at_risk = left_out.into_iter().filter(|root| {
            footprint.touches(root) && !is_out_of_reach(&path::under(&tree.path, root))
        });
        Ok(paths_at_risk.collect())
    }

    /// For when no snapshot could be taken at all.
    pub fn is_empty(
        &self,
        query: &Query,
        top: &Path,
        project: &Project,
        tree: &Worktree,
    ) -> Result<bool> {
        if matches!(self, Self::Staged) {
            return Ok(false);
        }
        let Some(listed) = self.paths(query, top)? else {
            return Ok(false);
        };
        let footprint = Footprint::of(listed.iter().map(|path| path::bytes(path).as_bytes()));
        let found = inspect::inspect(
            &project.repo.checkout(tree)?,
            &project.settings,
            &Options::default(),
        )?;
        let changed = found
            .complete()?
            .items
            .iter()
            .filter(|item| {
                matches!(item.class, Class::Work(_)) || tree.is_main && item.is_ignored()
            })
            .map(|item| &item.path);
        Ok(!changed
            .chain(found.staged.keys())
            .any(|file| footprint.touches(path::bytes(&path::under(&tree.path, file)))))
    }

    /// The files and folders that git may write or delete; `None` if that cannot be told.
    fn paths(&self, query: &Query, top: &Path) -> Result<Option<Vec<PathBuf>>> {
        match self {
            Self::Staged | Self::Pull | Self::Pop => Ok(Some(Vec::new())),
            Self::Files(Selection { source, paths }) => {
                let first = selected(
                    query,
                    top,
                    source.as_ref().map_or(b"HEAD", |source| source),
                    paths,
                )?;
                // Without a `--`, the first word may be a path too.
                let all_words: Vec<BString> = source.iter().chain(paths).cloned().collect();
                let second =
                    || {
                        Ok(selected(query, top, b"HEAD", &all_words)?
                            .filter(|files| !files.is_empty()))
                    };
                first.map_or_else(second, |files| Ok(Some(files)))
            }
            Self::Switch(commit) => selected(query, top, commit, &[]),
            Self::Paths(paths) => Ok(Some(paths.clone())),
            Self::Clean(clean) => rehearse(query, clean, top),
            Self::Unknown => Ok(None),
        }
    }
}

/// The files of the index and of a commit that the pathspecs match, or all of them.
fn selected(
    query: &Query,
    top: &Path,
    commit: &[u8],
    pathspecs: &[BString],
) -> Result<Option<Vec<PathBuf>>> {
    let with_tree = [b"--with-tree=", commit].concat();
    let mut args: Vec<&OsStr> = if pathspecs.is_empty() {
        vec!["-C".as_ref(), top.as_os_str()]
    } else {
        Vec::new()
    };
    args.extend([
        "ls-files".as_ref(),
        "-z".as_ref(),
        "--full-name".as_ref(),
        path::os(&with_tree),
        "--".as_ref(),
    ]);
    let listing = query.ask(
        args.into_iter()
            .chain(pathspecs.iter().map(|word| path::os(word))),
    )?;
    let files = |listing: BString| {
        listing
            .split_str("\0")
            .filter(|file| !file.is_empty())
            .map(|file| path::under(top, file))
            .collect()
    };
    Ok(listing.map(files))
}

/// What a `git clean` would delete, or `None` if git's list cannot be read with certainty.
pub fn rehearse(query: &Query, clean: &Clean, top: &Path) -> Result<Option<Vec<PathBuf>>> {
    let args = ["-c", "core.quotePath=false", "clean"]
        .map(AsRef::as_ref)
        .into_iter();
    let Some(listing) = query.ask(args.chain(clean.rehearsal.iter().map(|arg| path::os(arg))))?
    else {
        return Ok(None);
    };
    let here = Some(query.resolve(b""))
        .filter(|here| here.starts_with(top))
        .unwrap_or_else(|| top.to_owned());
    let lines = listing
        .lines()
        .filter(|line| !line.starts_with(b"Would skip "));
    let names = lines.map(|line| {
        line.strip_prefix(b"Would remove ")
            .filter(|name| !name.starts_with(b"\""))
    });
    Ok(names
        .map(|name| Some(path::resolve(&path::under(&here, name?))))
        .collect())
}
