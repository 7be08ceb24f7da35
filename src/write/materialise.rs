//! Writing a saved state's files into an empty folder.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use bstr::BStr;

use crate::error::OrLog;
use crate::git::files::convert::Converter;
use crate::git::locate::is_git_dir;
use crate::git::objects::trees::{self, TreeEntry};
use crate::git::refs::Transaction;
use crate::git::{Checkout, Oid, Repo};
use crate::name::RepoPath;
use crate::os::{durable, files, path};
use crate::snapshot::manifest::{Held, Manifest};
use crate::snapshot::{Contents, Version};
use crate::state::Project;
use crate::text::show;

/// Writes a blob of git's as it is, with no conversion.
pub fn blob(repo: &Repo, entry: TreeEntry, to: &Path) -> Result<()> {
    plain_file(entry.mode, to, |out| repo.stream(entry.id, out))
}

fn plain_file(mode: u32, to: &Path, stream: impl Fn(&mut dyn Write) -> Result<()>) -> Result<()> {
    if mode == trees::SUBMODULE {
        return files::make_folders(to);
    }
    if mode == trees::LINK {
        let mut target = Vec::new();
        stream(&mut target)?;
        return files::make_link(&target, to);
    }
    let permissions = if mode == trees::EXECUTABLE {
        0o777
    } else {
        0o666
    };
    let file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(permissions)
        .open(to);
    stream(&mut file.with_context(|| files::cannot_write(to))?)
}

/// Writes files of a commit as a checkout of that commit would.
pub fn check_out(
    checkout: &Checkout,
    commit: Option<Oid>,
    entries: &[(RepoPath, TreeEntry)],
    into: &Path,
) -> Result<()> {
    let mut committed = trees::Lookup::new(checkout.repo, checkout.repo.tree_of(commit)?);
    let folders: std::collections::BTreeSet<&[u8]> = entries
        .iter()
        .flat_map(|(file, _)| path::folders_above(file))
        .chain([&b""[..]])
        .collect();
    let mut attribute_files = Vec::new();
    for file in folders
        .into_iter()
        .map(|folder| path::join(folder, b".gitattributes"))
    {
        attribute_files.extend(committed.get(&file)?.map(|entry| (file, entry)));
    }
    Converter::new(checkout, attribute_files).check_out(entries, into)
}

/// Writes these paths.
pub fn some(
    checkout: &Checkout,
    project: &Project,
    contents: &Contents,
    paths: &[&BStr],
    into: &Path,
) -> Result<()> {
    let mut view = contents.view(&project.repo)?;
    let mut unchanged = Vec::new();
    let mut changed = Vec::new();
    let is_gits = |entry: TreeEntry| -> Result<bool> {
        Ok(!contents.blobs.contains_key(&entry.id) && project.repo.has_object(entry.id)?)
    };
    for &file in paths {
        match view.version(file)? {
            // Unlike the store's copy of a file, git's blob has yet to pass the filters.
            Some(Version::Git(entry)) if !contents.files.contains_key(file) || is_gits(entry)? => {
                unchanged.push((file.into(), entry))
            }
            Some(version) => changed.push((file, version)),
            None => {}
        }
    }
    check_out(checkout, contents.head.commit, &unchanged, into)?;
    for (file, version) in changed {
        let target = files::make_room(into, file)?;
        // Where case does not count, another spelling of it may be there. This one is what the disk had.
        if files::is_file_at(into, file)? {
            files::remove_file(&target)?;
        }
        match version {
            Version::Git(entry) => plain_file(entry.mode, &target, |out| {
                contents.stream(project, entry.id, out)
            })
            .with_context(|| format!("cannot restore {}", show(file)))?,
            Version::Stored {
                key, is_link: true, ..
            } => files::make_link(&project.store().read(key)?, &target)?,
            Version::Stored { key, .. } => project
                .store()
                .copy_out(key, &target)
                .with_context(|| format!("cannot restore {}", show(file)))?,
        }
        if let Some(modified) = view.overlay.get(file).and_then(|line| line.modified) {
            files::set_modified(&target, modified).or_log("the file has the present time");
        }
    }
    for line in contents
        .manifest
        .all(Held::File)
        .chain(contents.manifest.all(Held::Permissions))
    {
        let target = path::under(into, &line.path);
        if files::is_file_at(into, &line.path)? && !target.is_symlink() {
            files::set_permissions(&target, line.mode)?;
        }
    }
    Ok(())
}

/// Makes the empty folders and named pipes that are missing.
pub fn empties(manifest: &Manifest, root: &Path) -> Result<()> {
    for line in manifest.all(Held::Folder).chain(manifest.all(Held::Fifo)) {
        let Some(target) = files::make_room(root, &line.path)
            .ok()
            .filter(|target| !files::exists(target))
        else {
            continue;
        };
        if line.held == Held::Fifo {
            files::make_fifo(&target)?
        } else {
            files::make_folders(&target)?
        }
        files::set_permissions(
            &target,
            line.mode | if line.held == Held::Folder { 0o700 } else { 0 },
        )?;
    }
    Ok(())
}

/// Takes from each saved folder the access that others did not have to it.
pub fn keep_folders_private(manifest: &Manifest, root: &Path) -> Result<()> {
    for line in manifest.all(Held::Folder) {
        let folder = path::under(root, &line.path);
        let stat = files::Stat::of(&folder)?
            .filter(|stat| stat.is_folder() && path::resolve(&folder) == folder);
        if let Some(stat) = stat.filter(|stat| stat.permissions() & !(line.mode | 0o700) != 0) {
            files::set_permissions(&folder, stat.permissions() & (line.mode | 0o700))?;
        }
    }
    Ok(())
}

pub fn all(checkout: &Checkout, project: &Project, contents: &Contents, into: &Path) -> Result<()> {
    let paths = contents.all_paths(&project.repo)?;
    some(
        checkout,
        project,
        contents,
        &paths.iter().map(|path| path.as_bstr()).collect::<Vec<_>>(),
        into,
    )?;
    empties(&contents.manifest, into)?;
    keep_folders_private(&contents.manifest, into)
}

/// The inner repository's git folder that a path is in, if that is there. Its files go together: an
/// old loose ref put beside newer packed ones would move a branch back.
pub fn git_dir_around<'a>(root: &Path, file: &'a [u8]) -> Option<&'a [u8]> {
    path::folders_above(file).find(|folder| is_git_dir(&path::under(root, folder)))
}

#[derive(PartialEq)]
pub enum GitFolder {
    New,
    InUse,
}

/// Writes the state of an operation, the tree's own refs and settings, and submodules' git folders,
/// where the git folder lacks them.
pub fn git_folder(
    checkout: &Checkout,
    project: &Project,
    manifest: &Manifest,
    folder: GitFolder,
) -> Result<()> {
    let git_dir = &checkout.worktree.git_dir;
    let lines = manifest
        .all(Held::GitFolder)
        .chain(manifest.all(Held::GitFile));
    let is_new = folder == GitFolder::New;
    for line in lines
        .filter(|line| is_new || git_dir_around(git_dir, &line.path).is_none())
        .collect::<Vec<_>>()
    {
        let target = files::make_room(git_dir, &line.path)?;
        match line.key {
            _ if files::exists(&target) => {}
            None => files::make_folders(&target)?,
            Some(key) => {
                let draft = git_dir.join("wt-draft");
                files::remove_file(&draft)?;
                project.store().copy_out(key, &draft)?;
                files::set_permissions(&draft, line.mode)?;
                durable::rename(&draft, &target)?;
            }
        }
    }
    let refs = manifest
        .all(Held::Ref)
        .fold(Transaction::default(), |refs, line| {
            refs.set(&line.path, line.id)
        });
    refs.commit(&checkout.git, "wt: restore")
}
