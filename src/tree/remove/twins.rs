//! What a removed tree would keep twice, besides its committed files.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use bstr::BStr;
use rayon::prelude::*;

use crate::git::index::Index;
use crate::git::objects::trees;
use crate::inspect::database;
use crate::name::RepoPath;
use crate::os::files::{self, Stat};
use crate::os::path;
use crate::snapshot::Contents;
use crate::snapshot::manifest::Held;
use crate::state::{Project, Removal, TrashDir};
use crate::vault::StoreKey;
use crate::vault::store::Store;

/// How a listed file is put back.
pub const AS_SAVED: &[u8] = b"saved ";

/// A file as a restore would write it from the vault.
struct SavedFile<'c> {
    path: &'c BStr,
    key: StoreKey,
    /// As git would have it.
    mode: u32,
    /// None for the usual ones.
    permissions: Option<u32>,
}

/// Unlinks the files that the vault holds, byte for byte. `saved` includes its stored output.
pub fn reap_saved_files(project: &Project, trash: &TrashDir, saved: &Contents) -> Result<()> {
    let root = trash.files();
    let store = project.store();
    let twins: HashMap<&BStr, Stat> = saved_files(project, saved)?
        .par_iter()
        .filter_map(|file| Some((file.path, file.twin_in(&root, &store).ok()??)))
        .collect();
    // A database goes with its side files, or not at all.
    let is_whole = |file: &BStr| {
        database::family(database::main_of(file))
            .iter()
            .all(|member| {
                twins.contains_key(member.as_bstr()) || !files::exists(&path::under(&root, member))
            })
    };
    let spare: Vec<(RepoPath, Stat)> = twins
        .iter()
        .filter(|(file, _)| is_whole(file))
        .map(|(file, stat)| (RepoPath::from(*file), *stat))
        .collect();
    if spare.is_empty() {
        return Ok(());
    }
    let listed = spare.iter().map(|(file, stat)| (AS_SAVED, file, *stat));
    trash.list_and_unlink(&listed.collect::<Vec<_>>())
}

fn saved_files<'c>(project: &'c Project, contents: &'c Contents) -> Result<Vec<SavedFile<'c>>> {
    let permissions: HashMap<&BStr, u32> = contents
        .manifest
        .all(Held::File)
        .chain(contents.manifest.all(Held::Permissions))
        .map(|line| (line.path.as_bstr(), line.mode))
        .collect();
    let mut view = contents.view(&project.repo)?;
    let mut found = Vec::new();
    for path in view.paths() {
        if let Some(version) = view.version(path)?
            && let Some(key) = contents.key_of(version)
        {
            found.push(SavedFile {
                path,
                key,
                mode: version.mode(),
                permissions: permissions.get(path).copied(),
            });
        }
    }
    Ok(found)
}

impl SavedFile<'_> {
    /// Reads the file in the trash and the stored copy, which is about to be the only one.
    fn twin_in(&self, root: &Path, store: &Store) -> Result<Option<Stat>> {
        let file = path::under(root, self.path);
        if !files::is_inside(root, self.path) {
            return Ok(None);
        }
        let Some(stat) = Stat::of(&file)?.filter(|stat| self.has_the_mode_of(stat)) else {
            return Ok(None);
        };
        let is_the_same = if stat.is_link() {
            files::link_target(&file)? == store.read(self.key)?
        } else {
            StoreKey::of_file(&file)? == self.key
                && files::same_content(&file, &store.file(self.key))?
        };
        Ok(is_the_same.then_some(stat))
    }

    fn has_the_mode_of(&self, stat: &Stat) -> bool {
        let has_its_permissions = match self.permissions {
            Some(permissions) => stat.permissions() == permissions,
            None => stat.has_usual_permissions(),
        };
        stat.has_content() && trees::mode_of(stat) == self.mode && has_its_permissions
    }
}

/// An index lists every file of the repository. One that says no more than HEAD is made anew by a restore.
pub fn reap_index(project: &Project, trash: &TrashDir, removal: &Removal) -> Result<()> {
    let repo = &project.repo;
    let file = trash.git_dir().join("index");
    let index = Index::read(&file, repo.algorithm)?;
    if index.is_whole()
        && !index.has_flags_or_conflicts()
        && index
            .staged_since(repo, repo.tree_of(removal.head)?)?
            .is_empty()
    {
        files::remove_file(&file)?;
    }
    Ok(())
}
