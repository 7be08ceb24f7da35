//! Writing the index, HEAD, branches and the git folder. It can be cut off anywhere and run again.

use anyhow::{Result, ensure};

use super::job::{HeadChange, Job, Left};
use super::materialise::{self, GitFolder};
use crate::git::index::Index;
use crate::git::objects::trees::SUBMODULE;
use crate::git::refs::{Transaction, branch_ref};
use crate::os::{files, path};
use crate::snapshot::manifest::Held;
use crate::state::LockedTree;

pub fn write(tree: &LockedTree, job: &Job, left: &Left) -> Result<()> {
    write_index_and_head(tree, job, left)?;
    let mut refs = Transaction::default();
    for line in &job.old_git_files.0 {
        match line.held {
            Held::Ref => refs = refs.set(&line.path, None),
            _ => files::remove_all(&path::under(tree.git_dir(), &line.path))?,
        }
    }
    refs.commit(&tree.checkout.git, "wt: restore")?;
    materialise::git_folder(
        &tree.checkout,
        tree.project,
        &job.new_git_files,
        GitFolder::InUse,
    )
}

fn write_index_and_head(tree: &LockedTree, job: &Job, left: &Left) -> Result<()> {
    let checkout = &tree.checkout;
    let mut edit = job.index.marks.index_edit();
    edit.refreshes = job.index.refreshes;
    // Unless all of the index goes back, an entry stays with its file.
    let entries =
        job.index.entries.iter().filter(|(file, _)| {
            job.index.resets_flags || job.head.is_some() || !left.contains(file)
        });
    edit.entries = entries
        .map(|(file, entry)| (file.clone(), *entry))
        .collect();
    if edit.changes_nothing() && !edit.refreshes && job.head.is_none() {
        return Ok(());
    }
    // Git takes a submodule without a folder for deleted.
    for (folder, entry) in &edit.entries {
        if entry.is_some_and(|entry| entry.mode == SUBMODULE)
            && !files::exists(&checkout.file(folder))
        {
            files::make_folders(&files::make_room(tree.path(), folder)?)?;
        }
    }
    let index = Index::of(checkout)?;
    if !job.index.resets_flags {
        edit = edit.keeping_flags_of(&index);
    }
    let Some(change) = &job.head else {
        return checkout.edit_index(&index, &edit);
    };
    checkout.swap_index(&index, &edit, change.commit, || move_head(tree, change))?;
    // `swap_index` checks only HEAD's commit, so the branch is checked here.
    ensure!(checkout.head()? == change.head(), "git would not move HEAD");
    Ok(())
}

fn move_head(tree: &LockedTree, change: &HeadChange) -> Result<()> {
    let checkout = &tree.checkout;
    let mut refs = Transaction::default();
    for moved in &change.moves {
        if checkout.repo.branch_tip(&moved.branch)? != moved.to {
            refs = refs.swap(branch_ref(&moved.branch), moved.from, moved.to);
        }
    }
    refs.commit(&checkout.git, "wt: restore")?;
    if checkout.head()? == change.head() {
        return Ok(());
    }
    checkout
        .git
        .point_head(change.branch.as_ref(), change.commit)
}
