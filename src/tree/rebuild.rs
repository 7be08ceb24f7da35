//! Bringing back a tree that is gone: from the trash, and from a snapshot what the trash lacks.

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::trash::Area;
use super::{materialise, reap};
use crate::error::{failure, refusal, retry};
use crate::git::refs::{Transaction, branch_ref};
use crate::git::worktree::Link;
use crate::git::{Head, Oid, Worktree};
use crate::os::lock::Lock;
use crate::os::{self, durable, files, path};
use crate::snapshot::manifest::Held;
use crate::snapshot::{self, BEFORE_LOSS, Contents, Snapshot};
use crate::state::{Project, Raw, Record, Removal, Step, Tree};
use crate::text::show;

/// What a vanished tree held. Snapshots that only deleted files may have been taken of `rm -rf`.
pub fn last_work(project: &Project, record: &Record) -> Result<Option<(Snapshot, Contents)>> {
    let Some(newest) = snapshot::latest(project, record)? else { return Ok(None) };
    let was_asked_for = matches!(newest.reason.as_str(), "save" | "remove") || record.claimed.contains(&newest.id);
    if !newest.only_deleted_files() || was_asked_for {
        return Ok(Some((newest.clone(), newest.contents(project)?)));
    }
    let before =
        project.repo.resolve(record.ref_name(BEFORE_LOSS))?.map(|id| Snapshot::load(&project.repo, id)).transpose()?;
    Ok(Some(match before.filter(|before| before.head == newest.head && before.time <= newest.time) {
        Some(before) => (before.clone(), before.contents(project)?),
        None => (newest.clone(), Contents::clean(newest.head)),
    }))
}

/// Makes the tree whole in the trash, and records that it is to come back. Returns a snapshot whose
/// work is still to be put on top, since HEAD has gone on from it.
pub fn prepare(project: &Project, record: &mut Record, wanted: Option<&Snapshot>) -> Result<Option<Snapshot>> {
    let (repo, folder) = (&project.repo, project.path_of(record));
    let vanished = project.worktree_with(&record.id)?;
    let is_away = !folder.starts_with(repo.anchor()) && !folder.parent().is_some_and(files::exists);
    if is_away && vanished.as_ref().is_some_and(|tree| tree.lock_reason().is_some()) {
        let cause = format!("{} is locked, and may be on a drive that is not mounted", project.shown(&folder));
        return Err(refusal(cause, "mount it; if it is gone for good, run `git worktree unlock` on it first"));
    }
    let is_taken = repo.linked_worktrees()?.iter().any(|tree| tree.path == folder && Some(tree) != vanished.as_ref());
    if is_taken || files::exists(&folder) && std::fs::remove_dir(&folder).is_err() {
        let id = wanted
            .map(|wanted| wanted.id)
            .or(snapshot::latest(project, record)?.map(|newest| newest.id))
            .map_or("ID".into(), |id| id.short());
        return Err(refusal(
            format!("something else is at {} now", project.shown(&folder)),
            format!("move it away, or put the work elsewhere: wt restore {id} --to DIR"),
        ));
    }
    files::make_folders_above(&folder)?;
    let area = Area::of(project, record);
    area.make()?;
    if let Some(vanished) = vanished {
        let head = repo.head_of(&vanished.git_dir)?;
        let base = snapshot::wip::users_commit(repo, record, &head)?;
        record.removal = Some(Removal {
            time: os::now(),
            head: head.commit,
            base,
            branch: head.branch.map(Raw),
            ..Removal::default()
        });
        area.set_tree_aside()?;
        project.save_record(record)?;
        durable::rename_synced(&vanished.git_dir, &area.git_dir())?;
    }
    if wanted.is_some() {
        area.set_tree_aside()?;
    }
    let mut removal = record.removal.clone().unwrap_or_else(|| Removal { time: os::now(), ..Removal::default() });
    let (has_files, has_git_dir) = (files::exists(&area.files()), files::exists(&area.git_dir().join("HEAD")));
    let source = match wanted {
        Some(wanted) => Some((wanted.clone(), wanted.contents(project)?)),
        None if has_files && has_git_dir => None,
        None => last_work(project, record)?,
    };
    let mut on_top = None;
    if has_files {
        reap::refill(project, &area, &removal)?;
    }
    if !has_git_dir {
        let (snapshot, _) = source.as_ref().ok_or_else(|| {
            failure(format!("nothing was saved of {}", show(&record.name)), "`wt log` lists what was")
        })?;
        (removal.head, removal.base, removal.branch) =
            (snapshot.head.commit, snapshot.head.commit, snapshot.head.branch.clone().map(Raw));
        removal.rebuilds_from = Some(snapshot.id);
    }
    if !has_files {
        let head = Head { commit: removal.head, branch: None };
        let contents = match source {
            Some((snapshot, contents)) if [removal.base, removal.head].contains(&snapshot.head.commit) => {
                // A stash has emptied the index too, and its entry may be gone.
                let is_stashed = record.stashes.iter().any(|stash| stash.snapshot == snapshot.id && stash.is_taken_out);
                on_top = is_stashed.then_some(snapshot);
                contents
            }
            other => {
                on_top = other.map(|(snapshot, _)| snapshot);
                Contents::clean(head)
            }
        };
        removal.clean_submodules =
            contents.manifest.all(Held::CleanSubmodule).map(|line| Raw::of(&line.path)).collect();
        let staging = area.staging()?;
        materialise::all(&project.repo.checkout_at(&staging)?, project, &contents, &staging)?;
        durable::rename(&staging, &area.files())?;
    }
    (record.removal, record.step) = (Some(removal), Some(Step::Returning));
    project.save_record(record).map(|()| on_top)
}

/// The least that git takes for a worktree's git folder, as `gitrepository-layout` describes it.
fn make_git_dir(project: &Project, record: &Record, area: &Area, head: Option<Oid>) -> Result<()> {
    let draft = area.git_dir().with_file_name("git-draft");
    files::remove_all(&draft)?;
    files::make_folders(&draft.join("refs"))?;
    let mut head = head.map_or("ref: refs/heads/wt-unborn".into(), String::from);
    if project.repo.has_reftable() {
        files::make_folders(&draft.join("reftable"))?;
        head = "ref: refs/heads/.invalid".into();
    }
    durable::write(&draft.join("HEAD"), format!("{head}\n").as_bytes())?;
    Project::write_id(&draft, &record.id)?;
    area.set_aside(&area.git_dir())?;
    durable::rename(&draft, &area.git_dir())
}

/// Carries out `Step::Returning`. It can be cut off anywhere and run again.
pub fn bring_back<'p>(project: &'p Project, record: &Record, lock: Lock) -> Result<Tree<'p>> {
    let (repo, area, folder) = (&project.repo, Area::of(project, record), project.path_of(record));
    let removal = record.removal.clone().context("the record of the removal is damaged")?;
    let adding = project.lock("add")?;
    let worktree = match project.worktree_with(&record.id)? {
        Some(worktree) => worktree,
        None => {
            if !files::exists(&area.git_dir().join("HEAD")) {
                make_git_dir(project, record, &area, removal.head)?;
            }
            // The folder goes first, or `git worktree prune` could take the git folder.
            if files::exists(&area.files()) {
                files::make_folders_above(&folder)?;
                durable::rename_synced(&area.files(), &folder)?;
            }
            // A `git gc` that began before the removal makes the old folder again for its lock files,
            // and deletes `worktrees/` when that is empty.
            retry(|| link_in(project, record, &area))?
        }
    };
    drop(adding);
    relink_submodules(&worktree, record)?;
    let mut tree = project.tree_under(lock, &record.id, &worktree)?;
    put_on_branch(&mut tree, &removal)?;
    if let Some(id) = removal.rebuilds_from {
        fill_git_dir(&mut tree, &Snapshot::load(repo, id)?)?;
    }
    revive_rebased_branch(&tree)?;
    files::remove_file(&area.reaped())?;
    area.remove_empty_folders(&[]);
    (tree.record.step, tree.record.removal) = (None, None);
    tree.save_record().map(|()| tree)
}

/// Moves the git folder back under its old name, or the next that is free.
fn link_in(project: &Project, record: &Record, area: &Area) -> Result<Worktree> {
    let (repo, worktrees) = (&project.repo, project.repo.common.join("worktrees"));
    let named =
        |suffix: String| path::under(&worktrees, &[path::last_part(&record.git_name), suffix.as_bytes()].concat());
    let mut names = [String::new()].into_iter().chain((1..).map(|n| n.to_string())).map(named);
    let git_dir =
        names.find(|git_dir| !files::exists(git_dir) || std::fs::remove_dir(git_dir).is_ok()).unwrap_or_default();
    let worktree = Worktree { path: project.path_of(record), git_dir, link: Link::Sound, is_main: false };
    repo.write_back_links(&worktree, &area.git_dir())?;
    repo.write_gitfile(&worktree, None)?;
    // A lock that `git gc` held at the removal went along, and git could not take it away.
    for name in ["locked", "HEAD.lock", "logs/HEAD.lock", "reftable/tables.list.lock"] {
        files::remove_file(&area.git_dir().join(name))?;
    }
    files::make_folders(&worktrees)?;
    durable::rename_synced(&area.git_dir(), &worktree.git_dir).map(|()| worktree)
}

/// A submodule's `.git` file names the tree's git folder, which may have had to take another name.
fn relink_submodules(tree: &Worktree, record: &Record) -> Result<()> {
    let (old, new) = (&record.git_name[..], path::file_name(&tree.git_dir));
    if old == new || !tree.git_dir.join("modules").exists() {
        return Ok(());
    }
    let part = |name: &[u8]| [b"/worktrees/", name, b"/modules/"].concat();
    for (file, _) in
        files::everything(&tree.path, b"")?.iter().filter(|(file, stat)| stat.is_file() && file.ends_with(b"/.git"))
    {
        let file = path::under(&tree.path, file);
        durable::write(&file, &files::read(&file)?.unwrap_or_default().replace(part(old), part(new)))?;
    }
    Ok(())
}

/// Recreates a deleted branch with its settings.
pub fn revive_branch(project: &Project, removal: &Removal, branch: &[u8]) -> Result<()> {
    let repo = &project.repo;
    Transaction::default().swap(branch_ref(branch), None, removal.head).commit(&repo.git, "wt: restore")?;
    for (key, value) in removal.branch_config.iter().filter(|(key, _)| repo.config.get(key).is_none()) {
        repo.git.add_setting(key, value)?;
    }
    Ok(())
}

/// HEAD is detached where the branch has gone on or is another tree's now.
fn put_on_branch(tree: &mut Tree, removal: &Removal) -> Result<()> {
    let repo = &tree.project.repo;
    let mut branch = removal.branch.as_deref();
    if let Some(name) = branch {
        let head = Head { commit: repo.branch_tip(name)?, branch: Some(name.into()) };
        let wip = snapshot::wip::own_wip(repo, &tree.record, &head)?
            .filter(|wip| removal.rebuilds_from.is_some() && Some(wip.parent) == removal.head);
        if repo.other_worktree_on(name, &tree.checkout.tree.git_dir)?.is_some() {
            branch = None;
        } else if head.commit.is_none() {
            branch = revive_branch(tree.project, removal, name).ok().and(branch);
        } else if wip.is_some() {
            Transaction::default()
                .swap(branch_ref(name), head.commit, removal.head)
                .commit(&repo.git, "wt: restore")?;
        } else if head.commit != removal.head {
            branch = None;
        }
    }
    let wanted = Head { commit: removal.head, branch: branch.map(Into::into) };
    if tree.checkout.head().is_ok_and(|head| head == wanted) {
        Ok(())
    } else {
        tree.checkout.git.point_head(branch, removal.head)
    }
}

fn fill_git_dir(tree: &mut Tree, snapshot: &Snapshot) -> Result<()> {
    let (project, contents) = (tree.project, snapshot.contents(tree.project)?);
    let (checkout, repo) = (&tree.checkout, &project.repo);
    checkout.rebuild_index(snapshot.index_tree(repo)?, &contents.manifest.index_edit())?;
    materialise::git_folder(checkout, project, &contents, true)?;
    tree.checkout = repo.checkout(&tree.checkout.tree)?;
    super::stash::forget_entry(tree, snapshot.id)
}

/// A rebase ends by moving its branch, which the manager may have deleted.
fn revive_rebased_branch(tree: &Tree) -> Result<()> {
    let repo = &tree.project.repo;
    for state in ["rebase-merge", "rebase-apply"].map(|name| tree.checkout.tree.git_dir.join(name)) {
        if let Some((name, id)) = files::read(&state.join("head-name"))?.zip(files::read(&state.join("orig-head"))?)
            && name.starts_with(b"refs/heads/")
            && repo.resolve(name.trim())?.is_none()
        {
            Transaction::default()
                .swap(name.trim(), None, Oid::parse(id.trim()).ok())
                .commit(&repo.git, "wt: restore")?;
        }
    }
    Ok(())
}
