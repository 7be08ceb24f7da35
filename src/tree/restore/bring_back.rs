//! Moving a tree that is whole in the trash back to its place, and making git know it.

use anyhow::Result;
use bstr::ByteSlice;

use crate::error::{OrLog, retry};
use crate::git::as_user::porcelain;
use crate::git::index::edit::IndexEdit;
use crate::git::refs::{Transaction, branch_ref};
use crate::git::worktree::Link;
use crate::git::{Head, Oid, Repo, Worktree};
use crate::os::lock::Lock;
use crate::os::{durable, files, path};
use crate::snapshot::{self, Snapshot};
use crate::state::parking;
use crate::state::{LockedTree, Project, Record, Removal, TrashDir};
use crate::tree::park;
use crate::write::materialise::{self, GitFolder};

/// The least that git takes for a worktree's git folder, as `gitrepository-layout` describes it.
fn make_git_dir(
    project: &Project,
    record: &Record,
    trash: &TrashDir,
    head: Option<Oid>,
) -> Result<()> {
    let draft = trash.git_dir().with_file_name("git-draft");
    files::remove_all(&draft)?;
    files::make_folders(&draft.join("refs"))?;
    let mut head = head.map_or("ref: refs/heads/wt-unborn".into(), String::from);
    if project.repo.has_reftable() {
        files::make_folders(&draft.join("reftable"))?;
        head = "ref: refs/heads/.invalid".into();
    }
    durable::write(&draft.join("HEAD"), format!("{head}\n").as_bytes())?;
    Project::write_id(&draft, record.id)?;
    trash.set_aside(&trash.git_dir())?;
    durable::rename(&draft, &trash.git_dir())
}

/// Carries out `Life::Returning`. It can be cut off anywhere and run again.
pub fn bring_back<'p>(
    project: &'p Project,
    record: &Record,
    removal: &Removal,
    lock: Lock,
) -> Result<LockedTree<'p>> {
    let repo = &project.repo;
    let trash = TrashDir::of(project, record);
    let folder = project.path_of(record);
    let adding = project.lock("add")?;
    let worktree = match project.worktree_with(record.id)? {
        Some(worktree) => worktree,
        None => {
            if !files::exists(&trash.git_dir().join("HEAD")) {
                make_git_dir(project, record, &trash, removal.head)?;
            }
            // The folder goes first, or `git worktree prune` could take the git folder.
            if files::exists(&trash.files()) {
                files::make_folders_above(&folder)?;
                durable::rename_synced(&trash.files(), &folder)?;
            }
            // A `git gc` that began before the removal makes the old folder again for its lock files,
            // and deletes `worktrees/` when that is empty.
            retry(|| link_in(project, record, &trash))?
        }
    };
    drop(adding);
    relink_submodules(&worktree, record)?;
    let mut tree = project.tree_under(lock, record.id, &worktree)?;
    put_on_branch(&mut tree, removal)?;
    if let Some(id) = removal.rebuilds_from {
        fill_git_dir(&mut tree, &Snapshot::load(repo, id)?)?;
    } else if !files::exists(&tree.git_dir().join("index")) {
        tree.checkout
            .rebuild_index(repo.tree_of(removal.head)?, &IndexEdit::default())?;
    }
    recreate_rebased_branch(&tree)?;
    files::remove_file(&trash.reaped())?;
    trash.remove_empty_folders(&[]);
    if tree.record.elsewhere().is_some() {
        project
            .check_root()
            .and_then(|()| project.hide_root())
            .or_log("git shows the trees' folder");
    }
    tree.record.become_live();
    tree.save_record().map(|()| tree)
}

/// Moves the git folder back under its old name, or the next that is free.
fn link_in(project: &Project, record: &Record, trash: &TrashDir) -> Result<Worktree> {
    let repo = &project.repo;
    let worktrees = repo.common.join("worktrees");
    let named = |suffix: String| {
        path::under(
            &worktrees,
            &[path::last_part(&record.git_name), suffix.as_bytes()].concat(),
        )
    };
    let mut names = [String::new()]
        .into_iter()
        .chain((1..).map(|n| n.to_string()))
        .map(named);
    let git_dir = names
        .find(|git_dir| !files::exists(git_dir) || std::fs::remove_dir(git_dir).is_ok())
        .unwrap_or_default();
    let worktree = Worktree {
        path: project.path_of(record),
        git_dir,
        link: Link::Sound,
        is_main: false,
    };
    repo.write_back_links(&worktree, &trash.git_dir())?;
    porcelain::share_keys_with(repo, &trash.git_dir())?;
    repo.write_gitfile(&worktree, None)?;
    // A lock that `git gc` held at the removal went along, and git could not take it away.
    for name in [
        "locked",
        "HEAD.lock",
        "logs/HEAD.lock",
        "reftable/tables.list.lock",
    ] {
        files::remove_file(&trash.git_dir().join(name))?;
    }
    files::make_folders(&worktrees)?;
    durable::rename_synced(&trash.git_dir(), &worktree.git_dir).map(|()| worktree)
}

/// A submodule's `.git` file names the tree's git folder, which may have had to take another name.
fn relink_submodules(tree: &Worktree, record: &Record) -> Result<()> {
    let old = &record.git_name[..];
    let new = path::file_name(&tree.git_dir);
    if old == new || !tree.git_dir.join("modules").exists() {
        return Ok(());
    }
    let part = |name: &[u8]| [b"/worktrees/", name, b"/modules/"].concat();
    for (file, _) in files::everything(&tree.path, b"")?
        .iter()
        .filter(|(file, stat)| stat.is_file() && file.ends_with(b"/.git"))
    {
        let file = path::under(&tree.path, file);
        let link = files::read(&file)?.unwrap_or_default();
        durable::write(&file, &link.replace(part(old), part(new)))?;
    }
    Ok(())
}

/// Recreates a deleted branch with its settings.
pub fn recreate_branch(project: &Project, removal: &Removal, branch: &[u8]) -> Result<()> {
    let repo = &project.repo;
    let _parking = parking::begin(project)?;
    Transaction::default()
        .swap(branch_ref(branch), None, removal.head)
        .commit(&repo.git, "wt: restore")?;
    for (key, value) in removal
        .branch_config
        .iter()
        .filter(|(key, _)| repo.config.get(key).is_none())
    {
        repo.git.add_setting(key, value)?;
    }
    Ok(())
}

/// Whether a fast-forward leads from one to the other. None stands for "no commit yet".
pub(super) fn is_behind(repo: &Repo, one: Option<Oid>, other: Option<Oid>) -> Result<bool> {
    match (one, other) {
        (Some(one), Some(other)) => repo.is_ancestor(one, other),
        (one, _) => Ok(one.is_none()),
    }
}

/// HEAD is detached where the branch has gone on or is another tree's now.
fn put_on_branch(tree: &mut LockedTree, removal: &Removal) -> Result<()> {
    let repo = &tree.project.repo;
    let mut branch = removal.branch.as_ref();
    if let Some(name) = branch {
        let head = Head {
            commit: repo.branch_tip(name)?,
            branch: Some(name.clone()),
        };
        let wip = snapshot::wip::own_wip(repo, &head)?
            .filter(|wip| wip.snapshot.tree_id == tree.record.id)
            .filter(|wip| removal.rebuilds_from.is_some() && Some(wip.parent) == removal.head);
        if repo.other_worktree_on(name, tree.git_dir())?.is_some() {
            branch = None;
        } else if head.commit.is_none() {
            branch = recreate_branch(tree.project, removal, name)
                .or_log("HEAD is detached")
                .and(branch);
        } else if wip.is_some()
            || tree.record.elsewhere().is_some() && is_behind(repo, head.commit, removal.head)?
        {
            Transaction::default()
                .swap(branch_ref(name), head.commit, removal.head)
                .commit(&repo.git, "wt: restore")?;
        } else if head.commit != removal.head {
            branch = None;
        }
    }
    let wanted = Head {
        commit: removal.head,
        branch: branch.cloned(),
    };
    if tree.checkout.head().is_ok_and(|head| head == wanted) {
        Ok(())
    } else {
        tree.checkout.git.point_head(branch, removal.head)
    }
}

fn fill_git_dir(tree: &mut LockedTree, snapshot: &Snapshot) -> Result<()> {
    let project = tree.project;
    let repo = &project.repo;
    let checkout = &tree.checkout;
    let contents = snapshot.contents(project)?;
    contents.give_index_to_git(project)?;
    let mut edit = contents.manifest.index_edit();
    edit.entries = contents.staged.clone();
    checkout.rebuild_index(repo.tree_of(contents.head.commit)?, &edit)?;
    materialise::git_folder(checkout, project, &contents.manifest, GitFolder::New)?;
    tree.checkout = repo.checkout(&tree.checkout.worktree)?;
    park::drop_stash_entry(tree, snapshot.id)
}

/// A rebase ends by moving its branch, which the tool that removed the tree may have deleted.
fn recreate_rebased_branch(tree: &LockedTree) -> Result<()> {
    let repo = &tree.project.repo;
    for state in ["rebase-merge", "rebase-apply"].map(|name| tree.git_dir().join(name)) {
        if let Some((name, id)) =
            files::read(&state.join("head-name"))?.zip(files::read(&state.join("orig-head"))?)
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
