//! The files that a commit's LFS pointers stand for. LFS names them by their SHA-256, as the store does.

use std::path::PathBuf;

use anyhow::Result;
use bstr::ByteSlice;

use super::StoreKey;
use super::store::Store;
use crate::git::objects::packing::Object;
use crate::git::{Oid, Repo};
use crate::os::files::{self, Stat};
use crate::os::{durable, path};

const LONGEST_POINTER: u64 = 1024;

fn folder(repo: &Repo) -> PathBuf {
    let storage = repo
        .config
        .get("lfs.storage")
        .map_or(&b"lfs"[..], |name| name);
    repo.common.join(path::os(storage)).join("objects")
}

pub fn file(repo: &Repo, key: StoreKey) -> PathBuf {
    let name = key.hex();
    folder(repo).join(&name[..2]).join(&name[2..4]).join(name)
}

pub fn is_in_use(repo: &Repo) -> bool {
    files::exists(&folder(repo))
}

/// Those that the repository has.
pub fn named_by(repo: &Repo, objects: &[Object]) -> Result<Vec<(StoreKey, Stat)>> {
    let mut found = Vec::new();
    if !is_in_use(repo) {
        return Ok(found);
    }
    for object in objects {
        found.extend(behind(repo, object.id)?);
    }
    Ok(found)
}

/// None unless the object is a pointer, and the repository has its file.
pub fn behind(repo: &Repo, id: Oid) -> Result<Option<(StoreKey, Stat)>> {
    if repo.size_of(id)? > LONGEST_POINTER {
        return Ok(None);
    }
    let content = repo.read(id)?;
    let named = content
        .lines()
        .find_map(|line| line.strip_prefix(b"oid sha256:"));
    let key = named.and_then(|hex| StoreKey::parse(hex).ok());
    match key.filter(|_| content.starts_with(b"version https://")) {
        Some(key) => Ok(Stat::of(&file(repo, key))?.map(|stat| (key, stat))),
        None => Ok(None),
    }
}

pub fn put_back(repo: &Repo, store: &Store, key: StoreKey) -> Result<()> {
    let file = file(repo, key);
    if files::exists(&file) {
        return Ok(());
    }
    let draft = file.with_extension("wt-draft");
    files::make_folders_above(&file)?;
    files::remove_file(&draft)?;
    store.copy_out(key, &draft)?;
    durable::rename(&draft, &file)
}
