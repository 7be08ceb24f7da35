//! Carrying out a plan. All that takes room is done before the record says `Writing`. From then on,
//! the next command finishes it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use bstr::BStr;

use super::job::{Job, Left};
use super::{WritePlan, git_state, materialise, swap};
use crate::error::OrLog;
use crate::name::RepoPath;
use crate::os::files::{self, Stat};
use crate::os::{durable, path};
use crate::snapshot::{self, Reason, Taken};
use crate::state::{LockedTree, Purpose, TrashDir};

/// In the staging folder.
const JOB: &str = "job.json";
const NEW_FILES: &str = "files";

/// Fails unless all that the snapshot lacks is what this user cannot read. Such a file is left alone.
pub fn ensure_held(tree: &LockedTree, taken: &Taken) -> Result<()> {
    let mut problems = taken.inspection.problems.clone();
    let is_closed = |file: &PathBuf| {
        file.starts_with(tree.path())
            && std::fs::File::open(file)
                .is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
    };
    problems
        .0
        .retain(|problem| !problem.path.as_ref().is_some_and(is_closed));
    problems.ensure_none()
}

/// A job whose new files are on disk, and wait in the trash.
pub struct Staged {
    job: Job,
    folder: PathBuf,
    is_committed: bool,
}

impl WritePlan<'_> {
    /// `read_at` is when the reading of the present state began. The checkout is not touched.
    pub fn stage(self, tree: &LockedTree, read_at: SystemTime) -> Result<Staged> {
        tree.ensure_no_merge()?;
        ensure!(self.clashes.is_empty(), "newer work is in the way");
        let written: Vec<RepoPath> = self.written().cloned().collect();
        let staged = Staged {
            job: Job {
                read_at: Some(read_at),
                ..self.job
            },
            folder: TrashDir::of(tree.project, &tree.record).staging()?,
            is_committed: false,
        };
        let new_files = staged.folder.join(NEW_FILES);
        files::make_folders(&new_files)?;
        let paths: Vec<&BStr> = written.iter().map(|file| file.as_bstr()).collect();
        materialise::some(
            &tree.checkout,
            tree.project,
            self.wanted,
            &paths,
            &new_files,
        )?;
        let entries = staged
            .job
            .index
            .entries
            .iter()
            .filter_map(|(_, entry)| *entry);
        let conflicts = staged.job.index.marks.0.iter().filter_map(|line| line.id);
        self.wanted
            .give_to_git(tree.project, entries.map(|entry| entry.id).chain(conflicts))?;
        let view = self.wanted.view(&tree.project.repo)?;
        let mut to_flush = vec![staged.folder.join(JOB)];
        for file in paths {
            let new = path::under(&new_files, file);
            // Of a file that is as HEAD has it, no permissions are saved.
            if !view.has_its_own(file)
                && let Some(stat) = Stat::of(&new)?
                && stat.is_file()
                && is_private(&tree.checkout.file(file))
            {
                files::set_permissions(&new, stat.permissions() & 0o700)?;
            }
            to_flush.extend((!new.is_symlink()).then_some(new));
        }
        durable::write_unsynced(&staged.folder.join(JOB), &serde_json::to_vec(&staged.job)?)?;
        durable::sync_all(&to_flush)?;
        Ok(staged)
    }
}

/// Whether it is a file that only its owner may use. What replaces it must be private too.
pub fn is_private(file: &Path) -> bool {
    let stat = Stat::of(file).unwrap_or(None);
    stat.is_some_and(|stat| stat.is_file() && stat.permissions() & 0o077 == 0)
}

impl Staged {
    /// The record then says `Writing`, until the caller has done its own part and calls [`end`].
    pub fn commit(mut self, tree: &mut LockedTree, purpose: Purpose) -> Result<Left> {
        // A write of the record can fail after it has taken effect.
        self.is_committed = true;
        tree.record.begin_writing(purpose);
        tree.save_record()?;
        carry_out(tree, &self.job, &self.folder)
    }

    /// For a caller that has no part of its own.
    pub fn write(self, tree: &mut LockedTree) -> Result<Left> {
        let left = self.commit(tree, Purpose::Plain)?;
        end(tree)?;
        Ok(left)
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if !self.is_committed {
            files::remove_all(&self.folder).or_log("the next use of the folder empties it");
        }
    }
}

/// Goes on with a job that was cut off.
pub fn finish(tree: &mut LockedTree) -> Result<Left> {
    let folder = TrashDir::of(tree.project, &tree.record).staging_folder();
    let written = files::read(&folder.join(JOB))?.context("an earlier release of wt began it")?;
    let job: Job = serde_json::from_slice(&written)?;
    ensure!(
        job.is_on_its_way(tree.checkout.head()?.commit),
        "HEAD has gone on since"
    );
    // The user may have staged something meanwhile.
    snapshot::take(tree, Reason::Restore)?;
    carry_out(tree, &job, &folder)
}

pub fn end(tree: &mut LockedTree) -> Result<()> {
    tree.record.become_live();
    tree.save_record()?;
    let trash = TrashDir::of(tree.project, &tree.record);
    files::remove_all(&trash.staging_folder()).or_log("the next use of the folder empties it");
    trash.remove_empty_folders(&[]);
    Ok(())
}

fn carry_out(tree: &LockedTree, job: &Job, folder: &Path) -> Result<Left> {
    let left = swap::files(tree, job, &folder.join(NEW_FILES))?;
    swap::folders(tree, job).or_log("an empty folder differs");
    git_state::write(tree, job, &left)?;
    Ok(left)
}
