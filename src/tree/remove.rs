//! The one way in which a tree goes: refuse, save, prove, and rename it into the trash.

use std::path::PathBuf;

use anyhow::Result;
use bstr::BString;

use super::trash::Area;
use super::{Saved, commands, recover, save, stash};
use crate::error::{Hint, refusal};
use crate::git::refs::{Transaction, branch_ref};
use crate::git::worktree::write_link;
use crate::git::{Config, Head, Worktree};
use crate::inspect::Class;
use crate::os::{self, durable, files, path, process};
use crate::snapshot::wip::users_commit;
use crate::snapshot::{Proof, Reason, Taken, may_ever_go};
use crate::state::{Project, Raw, Record, Removal, Step, Tree};
use crate::text::{count, show, some_of, word};

#[derive(Clone, Copy, Debug, Default)]
pub struct RemoveOptions {
    pub ignore_lock: bool,
    pub ignore_processes: bool,
    pub keep_branch: bool,
    /// Refuse if the tree holds anything uncommitted but ignored files, or commits that are not merged.
    pub only_if_finished: bool,
    /// Nobody used the tree, so no trace of it is kept unless something was saved.
    pub unused: bool,
}

pub struct Removed {
    pub name: BString,
    pub path: PathBuf,
    pub saved: Saved,
    /// Commits that only the tree and its branch had.
    pub unpushed: usize,
    pub deleted_branch: Option<BString>,
    pub kept_branch: Option<BString>,
}

impl Removed {
    pub fn had_work(&self) -> bool {
        self.saved.had_work() || self.unpushed > 0
    }

    /// What was saved and how, if anything was.
    pub fn summary(&self) -> Option<String> {
        let commits = count(self.unpushed, "unpushed commit");
        let kept = || {
            self.kept_branch
                .as_ref()
                .map_or(format!("Kept {commits}."), |branch| format!("Kept {commits} on {}.", show(branch)))
        };
        self.saved.summary().or_else(|| (self.unpushed > 0).then(kept))
    }
}

pub fn remove(project: &Project, worktree: &Worktree, options: RemoveOptions) -> Result<Removed> {
    refuse_early(project, project.ensure_ours(worktree)?, options)?;
    if worktree.is_present() {
        commands::tear_down(project, worktree)?;
    }
    let mut tree = recover::lock(project, worktree)?;
    if !options.ignore_processes {
        refuse_if_in_use(&tree)?;
    }
    // The last snapshot is to hold the work, whatever becomes of the stash that all trees share.
    if !options.only_if_finished && tree.checkout.tree.is_present() {
        let _ = stash::pop(&mut tree);
    }
    let mut saved = Saved::nothing(&tree);
    let proof = Proof::after(tree, Reason::Remove, |tree, taken| {
        if options.only_if_finished {
            refuse_if_unfinished(tree, taken)?;
        }
        saved = save::park(tree, taken, project.settings.mode, false)?;
        Ok(())
    })?;
    discard(proof, saved, options).hint("nothing is lost: the tree is in place, or `wt restore` brings it back")
}

/// These change nothing, and come before `wt.teardown`.
fn refuse_early(project: &Project, tree: &Worktree, options: RemoveOptions) -> Result<()> {
    let name = project.name_of(tree);
    let is_inner =
        |other: &Worktree| other.git_dir != tree.git_dir && other.is_present() && other.path.starts_with(&tree.path);
    let inner: Vec<PathBuf> = project.repo.worktrees()?.into_iter().filter(is_inner).map(|inner| inner.path).collect();
    may_ever_go(project, tree, &inner)?;
    match tree.lock_reason().filter(|_| !options.ignore_lock) {
        Some(reason) => {
            let reason = if reason.is_empty() { String::new() } else { format!(" ({})", show(reason)) };
            Err(refusal(
                format!("{} is locked{reason}", show(&name)),
                format!("unlock it, or save and remove anyway: wt rm --force {}", word(&name)),
            ))
        }
        None => Ok(()),
    }
}

fn refuse_if_in_use(tree: &Tree) -> Result<()> {
    // A shell's prompt or an editor's git call is gone in a moment.
    let users = || {
        process::inside(&tree.checkout.tree.path)
            .into_iter()
            .filter(|user| !process::is_part_of_this_command(user.pid))
            .collect::<Vec<_>>()
    };
    let mut found = users();
    if found.iter().any(|user| user.name == "git") {
        std::thread::sleep(std::time::Duration::from_millis(200));
        found = users();
    }
    if found.is_empty() {
        return Ok(());
    }
    let cause = format!("{} is in use by {}", tree.name(), some_of(found.iter().map(ToString::to_string)));
    Err(refusal(cause, format!("stop it, or save and remove anyway: wt rm --force {}", word(&tree.record.name))))
}

fn refuse_if_unfinished(tree: &Tree, taken: &Taken) -> Result<()> {
    let (inspection, repo) = (&taken.inspection, &tree.project.repo);
    let has_work = inspection.has_uncommitted_work() || save::is_parked(tree)?;
    if has_work
        || !inspection.unpushed.is_empty() && !inspection.head.commit.map_or(Ok(false), |tip| repo.is_merged(tip))?
    {
        return Err(refusal(
            format!("{} holds new work", tree.name()),
            format!("see it with: wt check {}", word(&tree.record.name)),
        ));
    }
    Ok(())
}

fn may_delete_branch(tree: &Tree, head: &Head, has_wip: bool) -> Result<bool> {
    let repo = &tree.project.repo;
    let (Some(branch), Some(tip)) = (&head.branch, head.commit) else { return Ok(false) };
    if has_wip
        || repo.default_branch().is(branch)
        || repo.other_worktree_on(branch, &tree.checkout.tree.git_dir)?.is_some()
    {
        return Ok(false);
    }
    // Commits that only its own remote branch shares are still its own.
    let twins: Vec<BString> = repo.remotes().iter().map(|remote| path::join(remote, branch)).collect();
    Ok(repo.is_merged(tip)? || repo.git.commits_only_in(&[tip], std::slice::from_ref(branch), &twins)?.is_empty())
}

/// The removal gate: nothing else takes a tree's folder away.
fn discard(proof: Proof, saved: Saved, options: RemoveOptions) -> Result<Removed> {
    let (mut tree, taken) = proof.into_parts();
    let (project, head) = (tree.project, tree.checkout.head()?);
    let paths = |class| taken.iter().flat_map(|taken| taken.inspection.paths_of(class)).map(Raw::of).collect();
    let base = match &taken {
        Some(taken) => taken.contents.head.commit,
        None => users_commit(&project.repo, &tree.record, &head)?,
    };
    let needs_branch =
        base != head.commit || taken.as_ref().is_some_and(|taken| taken.inspection.operation.name.is_some());
    let deletes_branch = !options.keep_branch && may_delete_branch(&tree, &head, needs_branch)?;
    let settings = head.branch.iter().flat_map(|branch| project.repo.config.local(Config::key("branch", branch, "")));
    let unpushed = taken.as_ref().filter(|_| !deletes_branch).map_or(0, |taken| {
        taken.inspection.unpushed.len() - usize::from(taken.wip.is_some() && !taken.inspection.unpushed.is_empty())
    });
    tree.record.removal = Some(Removal {
        time: os::now(),
        head: head.commit,
        base,
        branch: head.branch.as_ref().map(Raw::of),
        deletes_branch,
        branch_config: settings.map(|(key, value)| (Raw::of(key), Raw::of(value))).collect(),
        caches: paths(Class::Cache),
        clean_submodules: paths(Class::CleanSubmodule),
        read_at: taken.as_ref().map(|taken| taken.inspection.began),
        awaits_reaping: taken.is_some(),
        was_unused: options.unused && !saved.had_work() && unpushed == 0,
        rebuilds_from: None,
    });
    tree.record.step = Some(Step::Removing);
    let (area, folder) = (Area::of(project, &tree.record), tree.checkout.tree.path.clone());
    area.make()?;
    area.set_tree_aside()?;
    tree.save_record()?;
    let moved = if taken.is_some() {
        durable::rename_synced(&folder, &area.files())
    } else {
        durable::rename_synced(&tree.checkout.tree.git_dir, &area.git_dir())
    };
    let (mut record, _lock) = tree.into_record();
    finish(project, &mut record)?;
    moved?;
    let is_deleted = |branch: &BString| project.repo.branch_tip(branch).is_ok_and(|tip| tip.is_none());
    let (deleted_branch, kept_branch) =
        (head.branch.clone().filter(is_deleted), head.branch.filter(|branch| !is_deleted(branch)));
    Ok(Removed { name: record.name.0, path: folder, saved, unpushed, deleted_branch, kept_branch })
}

/// Ends a removal, perhaps one that was cut off: forwards once the first rename is done, else backwards.
pub(super) fn finish(project: &Project, record: &mut Record) -> Result<()> {
    let (repo, area) = (&project.repo, Area::of(project, record));
    record.step = None;
    if !files::exists(&area.files()) && !files::exists(&area.git_dir()) {
        record.removal = None;
        return project.save_record(record);
    }
    if files::exists(&area.files()) {
        // Once the name is reused, the old link would lead into the new tree.
        if write_link(&area.files().join(".git"), "gitdir: ", "removed-by-wt".as_ref()).is_err() {
            files::set_permissions(&area.files(), 0o755)?;
            write_link(&area.files().join(".git"), "gitdir: ", "removed-by-wt".as_ref())?;
        }
    }
    if let Some(tree) = project.worktree_with(&record.id)? {
        durable::rename_synced(&tree.git_dir, &area.git_dir())?;
    }
    let removal = record.removal.get_or_insert_default();
    if let Some(branch) = removal.branch.as_ref().filter(|_| removal.deletes_branch) {
        let delete = Transaction::default().swap(branch_ref(branch), removal.head, None);
        // A branch that cannot be deleted, or has moved, just stays.
        if repo.branch_tip(branch)? == removal.head
            && delete.commit(&repo.git, "wt: remove").is_ok()
            && !removal.branch_config.is_empty()
        {
            let _ = repo.git.remove_section(&[b"branch.", &branch[..]].concat());
        }
    }
    if let Ok(inside) = project.path_of(record).strip_prefix(&project.settings.root) {
        files::remove_empty_folders_above(&project.settings.root, path::bytes(inside));
    }
    (record.slot, record.awaits_parking, record.watched_since) = (None, false, None);
    project.save_record(record)
}
