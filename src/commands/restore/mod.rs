//! `wt restore`: put saved work back.

mod deleted;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::in_project_at;
use crate::error::{OR, OrLog, failure, hint_of, is_refusal, refusal};
use crate::git::Worktree;
use crate::git::locate::working_folder;
use crate::name::RepoPath;
use crate::os::{files, path};
use crate::session::{self, open_tree};
use crate::state::{Access, DeletedBranch, Project};
use crate::text::{show, show_path, some_of, word};
use crate::tree::{self, Goal, Target};
use crate::ui::arguments::subject::{self, Subject};
use crate::ui::arguments::time::{self, TypedTime};
use crate::ui::arguments::{Offer, offering, paths};
use crate::ui::terminal::say;
use crate::ui::words::{deleted_repository, restored, undone};
use crate::ui::{Progress, shell_function};
use crate::vault::place::Vault;
use crate::{history, snapshot};

/// Put saved work back: a removed tree, a snapshot, or single files
///
/// Files, the index, the branch and a merge or rebase under way come back as they were left. Newer
/// work is not overwritten: wt keeps it or refuses, and --to gives the saved files beside it. A
/// tree that has lost its .git file or its registration is mended.
///
/// The path of a deleted repository brings that back, from anywhere: its last work, branches, stash
/// and remotes. Its trees can then be restored.
///
/// With PATH, only those files come back, over what is there, which is saved first. Without ID or
/// --at, each gets its newest saved version that differs from the present one.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A tree, a snapshot's id from `wt log`, or a deleted repository's path [default: the current tree]
    #[arg(value_name = "TREE|ID", add = offering(&[Offer::RemovedTrees, Offer::Trees, Offer::Snapshots]))]
    subject: Option<OsString>,
    /// As it was at this time: 20m, '2 hours', yesterday, 14:30, 2026-03-01
    #[arg(long, value_name = "TIME", value_parser = time::parse, value_hint = clap::ValueHint::Other)]
    at: Option<TypedTime>,
    /// Write the files into this new folder, and change no tree
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    to: Option<PathBuf>,
    /// Files or folders, untracked and ignored ones too. Write ./NAME for one that is called like a tree.
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<OsString>,
}

const EXAMPLES: &str = "\
Examples:
  wt restore login
  wt restore ~/code/shop
  wt restore -- src/auth.rs
  wt restore --at 20m -- .env
  wt restore 3f9a1c0e --to /tmp/before";

impl Args {
    pub fn run(mut self) -> Result<u8> {
        if self.paths.is_empty()
            && let Some(place) = paths::of_a_repository(self.subject.as_deref())
            && let Some(vault) = history::deleted_around(&place)?
        {
            return self.restore_deleted(&vault, &place);
        }
        in_project_at(
            &paths::locate(&self.subject, &self.paths)?,
            Access::Trusting,
            |project| {
                snapshot::notice_losses(project).or_log("the next snapshot notes them");
                if self.at.is_none() {
                    paths::take_subject(project, &mut self.subject, &mut self.paths);
                }
                if self.subject.is_none() {
                    let behind = paths::checkout_behind_a_link(&self.paths);
                    self.subject = behind.and_then(|location| location.top).map(Into::into);
                }
                let typed = subject::bytes(&self.subject);
                let places = paths::resolve(project, &self.paths)?;
                if !places.is_empty() && self.to.is_none() {
                    let subject = Subject::find(project, typed)?;
                    return some_files(
                        project,
                        &self.checkout_of(project, &subject)?,
                        &subject.goal(self.at)?,
                        &places,
                    );
                }
                let subject =
                    Subject::with_work(project, typed).map_err(|error| or_a_path(error, typed))?;
                let subject = subject.at(project, self.at)?;
                match &self.to {
                    Some(folder) => copy(project, subject, &places, folder),
                    None => whole(project, subject),
                }
            },
        )
    }

    /// `place` was in the vault's repository.
    fn restore_deleted(&self, vault: &Vault, place: &Path) -> Result<u8> {
        let anchor = vault.repository.anchor();
        let place = if self.subject.is_some() {
            place
        } else {
            &anchor
        };
        if let Some(folder) = &self.to {
            let folder = path::resolve(&working_folder()?.join(folder));
            let beside = folder.ancestors().skip(1).find(|above| above.is_dir());
            let (stand_in, target) = deleted::checkout_at(vault, place, beside.unwrap_or(&folder))?;
            let subject = Subject::Tree(target).at(&stand_in.project, self.at)?;
            return copy(&stand_in.project, subject, &[], &folder);
        }
        if place != anchor || self.at.is_some() {
            return Err(refusal(
                format!("{} is gone", deleted_repository::name_of(vault)),
                format!(
                    "bring that back first: wt restore {}",
                    word(path::bytes(&anchor))
                ),
            ));
        }
        deleted::restore(vault)
    }

    fn checkout_of(&self, project: &Project, subject: &Subject) -> Result<Worktree> {
        match (subject.target(project)?, subject) {
            (Target::Live(checkout), _) if !checkout.is_absent() => Ok(checkout),
            (
                Target::Branch(DeletedBranch {
                    stash_of: Some(_), ..
                }),
                Subject::Snapshot(_),
            ) => tree::find_live(project, None),
            (gone, _) => {
                let name = gone.name(project);
                let typed = subject::bytes(&self.subject).map_or_else(|| word(&name), word);
                let paths: Vec<String> = self
                    .paths
                    .iter()
                    .map(|path| word(path.as_encoded_bytes()))
                    .collect();
                let newest = gone
                    .owner(project)?
                    .map_or(Ok(None), |owner| snapshot::latest(project, owner.id()))?;
                let folder = newest.map_or("DIR".into(), |newest| {
                    word(path::bytes(&project.folder_for_copy(newest.id)))
                });
                let hint = format!(
                    "to bring it back: wt restore {}{OR}to get only these files: wt restore {typed} --to {folder} -- {}",
                    word(&name),
                    paths.join(" ")
                );
                Err(refusal(
                    format!("{} is gone, so there is nowhere to put them", show(&name)),
                    hint,
                ))
            }
        }
    }
}

/// For a user who has left out the `--`.
fn or_a_path(error: anyhow::Error, typed: Option<&[u8]>) -> anyhow::Error {
    let looks_like_one =
        |word: &&[u8]| word.contains(&b'.') || files::exists(path::os(word).as_ref());
    match (typed.filter(looks_like_one), hint_of(&error)) {
        (Some(file), Some(hint)) if !is_refusal(&error) => failure(
            &error,
            format!("{hint}{OR}if it is a file: wt restore -- {}", word(file)),
        ),
        _ => error,
    }
}

pub fn whole(project: &Project, subject: Subject) -> Result<u8> {
    let here = working_folder()?;
    let is_stranded = !std::env::current_dir().is_ok_and(|real| real == here);
    let target = subject.target(project)?;
    let wanted = if let Subject::Snapshot(snapshot) = subject {
        Some(*snapshot)
    } else {
        None
    };
    let restored = open_tree::restore(project, &target, wanted)?;
    if let Some(tree) = &restored.tree {
        session::join(project, tree)?;
        // The shell still stands in the deleted folder, so move it into the restored one.
        if is_stranded && here.starts_with(&tree.path) {
            shell_function::change_directory(if here.is_dir() { &here } else { &tree.path });
        }
    }
    Ok(restored.is_incomplete().into())
}

pub fn some_files(
    project: &Project,
    checkout: &Worktree,
    goal: &Goal,
    places: &[RepoPath],
) -> Result<u8> {
    let progress = Progress::start("Restoring");
    let put_back = tree::put_back_files(&mut tree::lock(project, checkout)?, goal, places)?;
    drop(progress);
    Ok(undone::tell_of_files(&put_back))
}

fn copy(project: &Project, mut subject: Subject, places: &[RepoPath], folder: &Path) -> Result<u8> {
    let progress = Progress::start("Restoring");
    let lacks_a_list = match &mut subject {
        Subject::Snapshot(snapshot) => snapshot.do_without_damaged_lists(&project.store()),
        _ => false,
    };
    let mut work = subject.work(project)?;
    let lost = work.do_without_a_lost_base(project)?;
    let damaged = work.do_without_damaged_files(project, places)?;
    if !damaged.is_empty() {
        say(format!(
            "Left out {}, of which the vault's copy is missing or damaged. `wt log` lists other snapshots.",
            some_of(damaged.iter().map(show))
        ));
    }
    tree::copy_to(project, &work, places, folder)?;
    drop(progress);
    say(format!(
        "Wrote the files of snapshot {} to {}.",
        work.snapshot.id.short(),
        show_path(folder)
    ));
    work.doubts(project)?
        .iter()
        .for_each(|doubt| say(restored::doubt(doubt)));
    if let Some(commit) = lost {
        say(format!(
            "Unchanged files may be missing, since neither git nor the vault has all of commit {}.",
            commit.short()
        ));
    }
    if lacks_a_list {
        say(
            "A list of its files is damaged in the vault, so some may be missing, or as they were committed.",
        );
    }
    Ok((lost.is_some() || lacks_a_list || !damaged.is_empty()).into())
}
