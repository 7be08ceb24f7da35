//! Keeping in the vault what git is about to let go: a tree's reflog, a branch, an entry of the stash.

use std::collections::HashSet;

use anyhow::Result;
use bstr::ByteSlice;

use super::manifest::Held;
use super::{Contents, Draft, Reason, Snapshot, save};
use crate::git::objects::pack::Writes;
use crate::git::objects::trees::{Lookup, SUBMODULE, TreeEntry};
use crate::git::refs::{branch_ref, is_branch_name};
use crate::git::{Checkout, Head, Oid, Repo};
use crate::inspect::Inspection;
use crate::name::Raw;
use crate::os::time::Time;
use crate::state::{DeletedBranch, LockedTree, Owner, Project, TreeId};
use crate::text::show;
use crate::vault::labels;
use crate::vault::{About, Label, commits, lfs, log, pins};

/// Objects that reach all that an operation under way names.
pub(super) fn of_operation(checkout: &Checkout, inspection: &Inspection) -> Result<Vec<Oid>> {
    let mut objects = Vec::new();
    let mut commits = HashSet::new();
    for (id, kind) in inspection.operation.named_objects(checkout)? {
        if kind == "commit" {
            commits.insert(id);
        } else {
            objects.push(id);
        }
    }
    objects.extend(checkout.git.outermost(&commits, inspection.head.commit)?);
    objects.sort();
    Ok(objects)
}

/// The staged LFS pointers. Their files may be in LFS's own store alone, and are kept like those of a commit.
pub(super) fn staged_pointers(repo: &Repo, contents: &Contents) -> Vec<Oid> {
    if !lfs::is_in_use(repo) {
        return Vec::new();
    }
    let staged = contents
        .staged
        .values()
        .flatten()
        .filter(|entry| entry.is_file());
    staged
        .map(|entry| entry.id)
        .filter(|id| lfs::behind(repo, *id).is_ok_and(|file| file.is_some()))
        .collect()
}

/// Pins HEAD and all that the reflogs of the tree and its branch reach.
pub fn pin_history(tree: &LockedTree, inspection: &Inspection) -> Result<()> {
    let project = tree.project;
    let checkout = &tree.checkout;
    let head = checkout.head()?;
    let mut reached = HashSet::new();
    if head.commit.is_some() {
        reached.extend(checkout.git.reflog("HEAD")?);
        if let Some(branch) = &head.branch {
            reached.extend(checkout.git.reflog(branch_ref(branch))?);
        }
    }
    let mut tips = checkout.git.outermost(&reached, head.commit)?;
    tips.extend(head.commit);
    tips.extend(of_operation(checkout, inspection)?);
    // No snapshot is taken of a tree whose folder is gone, so nothing else would keep its index.
    if !checkout.worktree.is_present() {
        let conflicts = inspection
            .index
            .flagged()
            .filter(|tracked| tracked.stage() > 0);
        let staged = inspection.staged.values().flatten().copied();
        let entries = staged.chain(conflicts.map(|tracked| tracked.entry()));
        tips.extend(
            entries
                .filter(|entry| entry.mode != SUBMODULE)
                .map(|entry| entry.id),
        );
    }
    let store = project.hold_store()?;
    commits::keep_and_verify(project, &tips, commits::AT_ONCE, &store)?;
    tips.extend(pins::of(&project.repo, tree.record.id)?);
    tips.sort();
    tips.dedup();
    pins::set(project, tree.record.id, &tips)
}

/// Gives git back whatever it has lost of the objects that an owner's pins, undos and last snapshot name.
pub fn bring_in(project: &Project, id: TreeId) -> Result<()> {
    let mut objects = pins::of(&project.repo, id)?;
    objects.extend(commits::moved_by_undos(project, id)?);
    objects.extend(
        super::latest(project, id)?
            .iter()
            .flat_map(Snapshot::git_objects),
    );
    commits::bring_in(project, &objects)
}

/// Takes the `wip:` commits of forgotten snapshots out of what a removal pinned, and returns them.
pub fn unpin_wips(project: &Project, id: TreeId, snapshots: &HashSet<Oid>) -> Result<Vec<Oid>> {
    let mut queue = pins::of(&project.repo, id)?;
    commits::bring_in(project, &queue)?;
    let mut kept = Vec::new();
    let mut wips = Vec::new();
    while let Some(id) = queue.pop() {
        match project.repo.commit(id) {
            Ok(commit)
                if super::wip::snapshot_of(&commit).is_some_and(|it| snapshots.contains(&it)) =>
            {
                wips.push(id);
                queue.extend(commit.parents);
            }
            _ => kept.push(id),
        }
    }
    if !wips.is_empty() {
        pins::set(project, id, &kept)?;
    }
    Ok(wips)
}

/// Keeps a branch that is about to be deleted. Returns its snapshot, unless it is kept already, perhaps with
/// a removed tree.
pub fn pin_branch(project: &Project, name: &[u8], tip: Oid) -> Result<Option<Oid>> {
    let keeps_it = |owner: &Owner| match owner {
        Owner::Branch(branch) => branch.tip == tip && *branch.name == *name,
        Owner::Tree(record) => record.removal().is_some_and(|removal| {
            removal.head == Some(tip) && removal.branch.as_ref().is_some_and(|it| it == name)
        }),
    };
    if project.owners()?.iter().any(keeps_it) {
        return Ok(None);
    }
    let branch = DeletedBranch {
        id: TreeId::random(),
        name: Raw::of(name),
        tip,
        time: Time::now(),
        stash_of: None,
    };
    let contents = Contents::clean(Head {
        commit: Some(tip),
        branch: Some(name.into()),
    });
    keep_deleted(project, branch, &contents, Reason::BranchDelete).map(|kept| Some(kept.id))
}

/// What an entry of git's stash holds. Only git has its blobs.
pub fn contents_of_stash(repo: &Repo, entry: Oid) -> Result<Contents> {
    let stash = repo.commit(entry)?;
    let parent = |number: usize| stash.parents.get(number).copied();
    let base = repo.tree_of(parent(0))?;
    let mut files = repo.diff(base, stash.tree)?;
    files.extend(repo.diff(Oid::empty_tree(repo.algorithm), repo.tree_of(parent(2))?)?);
    // Git writes `WIP on BRANCH: …` or `On BRANCH: …`.
    let branch = stash
        .subject()
        .split_str(": ")
        .next()
        .and_then(|start| start.rsplit_str(" ").next());
    let branch = branch
        .filter(|name| is_branch_name(name) && !name.ends_with(b")"))
        .map(Into::into);
    let staged = repo.diff(base, repo.tree_of(parent(1).or(parent(0)))?)?;
    Ok(Contents {
        staged,
        files: Lookup::new(repo, base).effective(files)?,
        ..Contents::clean(Head {
            commit: parent(0),
            branch,
        })
    })
}

/// Keeps an entry of git's stash that is about to be dropped in a checkout. Returns its snapshot.
pub fn pin_stash(project: &Project, checkout: TreeId, entry: Oid) -> Result<Oid> {
    let stash = project.repo.commit(entry)?;
    let mut contents = contents_of_stash(&project.repo, entry)?;
    let _store = project.hold_store()?;
    add_large_files(project, &mut contents)?;
    let id = TreeId::random();
    let owner = DeletedBranch {
        id,
        name: Raw::of("stash"),
        tip: entry,
        time: Time::now(),
        stash_of: Some(checkout),
    };
    let snapshot = keep_deleted(project, owner, &contents, Reason::StashDrop)?;
    labels::add(
        project,
        id,
        &Label::at(
            snapshot.stamp,
            About::Git(format!("git stash drop ({})", show(stash.subject()))),
        ),
    )?;
    Ok(snapshot.id)
}

/// An entry has only LFS's pointers, and `git lfs prune` takes their files once it is dropped.
fn add_large_files(project: &Project, stashed: &mut Contents) -> Result<()> {
    let repo = &project.repo;
    let mut writer = project.store_writer(Writes::ToDisk)?;
    for (path, entry) in &stashed.files {
        if let Some(entry) = entry.filter(TreeEntry::is_file)
            && let Some((key, stat)) = lfs::behind(repo, entry.id)?
        {
            let key = writer.add_file(&lfs::file(repo, key), &stat)?;
            let permissions = entry.mode & 0o777;
            stashed
                .manifest
                .add_stored(Held::File, path, permissions, Some(key));
        }
    }
    let keys = stashed.manifest.keys().collect();
    writer.finish(&keys)
}

fn keep_deleted(
    project: &Project,
    owner: DeletedBranch,
    contents: &Contents,
    reason: Reason,
) -> Result<Snapshot> {
    let id = owner.id;
    let _lock = project.lock(id)?;
    let store = project.hold_store()?;
    project.save_branch(&owner)?;
    project.register();
    commits::keep(
        project,
        contents.head.commit.as_slice(),
        commits::AT_ONCE,
        &store,
    )?;
    let owner = Owner::Branch(owner);
    let entry = save(
        project,
        &project.repo,
        contents,
        Draft::new(&owner, reason.name()),
        &store,
    )?;
    log::append(project, id, &entry)?;
    Ok(Snapshot::of(id, entry))
}
