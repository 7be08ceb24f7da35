//! Tree objects, compared and edited at a cost that follows the change and not the tree's size.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use bstr::ByteSlice;
use gix_object::tree::EntryRef;
use gix_object::{TreeRefIter, WriteTo};
use serde::{Deserialize, Serialize};

use super::pack::{ObjectKind, Pack};
use crate::git::{Oid, Repo};
use crate::name::RepoPath;
use crate::os::files::Stat;
use crate::os::path;

pub const FILE: u32 = 0o100_644;
pub const EXECUTABLE: u32 = 0o100_755;
pub const LINK: u32 = 0o120_000;
pub const SUBMODULE: u32 = 0o160_000;
pub const FOLDER: u32 = 0o040_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TreeEntry {
    pub mode: u32,
    pub id: Oid,
}

impl TreeEntry {
    pub fn is_file(&self) -> bool {
        matches!(self.mode, FILE | EXECUTABLE)
    }

    fn is_folder(&self) -> bool {
        self.mode == FOLDER
    }
}

/// The mode that git gives a file or link.
pub fn mode_of(stat: &Stat) -> u32 {
    match stat {
        stat if stat.is_link() => LINK,
        stat if stat.is_executable() => EXECUTABLE,
        _ => FILE,
    }
}

pub fn is_attribute_file(path: &[u8]) -> bool {
    path.ends_with(b".gitattributes") && path::last_part(path) == b".gitattributes"
}

/// Changes to a tree: each path's new entry, or none where it goes.
pub type Edits = BTreeMap<RepoPath, Option<TreeEntry>>;

/// The entries of one folder, by name.
pub type Listing = BTreeMap<RepoPath, TreeEntry>;

impl Repo {
    pub fn listing(&self, tree: Option<Oid>) -> Result<Listing> {
        let object = self.read_tree(tree)?;
        Ok(to_listing(&self.entries_of(tree, &object)?))
    }

    /// Going through a history, each tree is wanted twice in a row: as the older one, and as the newer.
    fn read_tree(&self, tree: Option<Oid>) -> Result<Arc<[u8]>> {
        const REMEMBERED: usize = 16;
        let Some(tree) = tree.filter(|tree| *tree != Oid::empty_tree(self.algorithm)) else {
            return Ok(Arc::default());
        };
        let recent = || {
            self.recent_trees
                .lock()
                .unwrap_or_else(|poisoned| poisoned.into_inner())
        };
        let known = recent()
            .iter()
            .find(|(id, _)| *id == tree)
            .map(|(_, object)| Arc::clone(object));
        let object = known.map_or_else(|| self.read(tree).map(Arc::from), Ok)?;
        let mut recent = recent();
        recent.push_front((tree, Arc::clone(&object)));
        recent.truncate(REMEMBERED);
        Ok(object)
    }

    fn entries_of<'o>(&self, tree: Option<Oid>, object: &'o [u8]) -> Result<Vec<EntryRef<'o>>> {
        let entries = TreeRefIter::from_bytes(object, self.algorithm).entries();
        entries.map_err(|_| {
            anyhow!(
                "git's tree {} is damaged",
                tree.map(String::from).unwrap_or_default()
            )
        })
    }

    /// Two folders without the entries at their start and end that are the same, which are usually all but one.
    fn unequal_parts(&self, from: Option<Oid>, to: Option<Oid>) -> Result<(Listing, Listing)> {
        let old = self.read_tree(from)?;
        let new = self.read_tree(to)?;
        let old = self.entries_of(from, &old)?;
        let new = self.entries_of(to, &new)?;
        let start = old
            .iter()
            .zip(&new)
            .take_while(|(one, other)| one == other)
            .count();
        let old = &old[start..];
        let new = &new[start..];
        let end = old
            .iter()
            .rev()
            .zip(new.iter().rev())
            .take_while(|(one, other)| one == other)
            .count();
        Ok((
            to_listing(&old[..old.len() - end]),
            to_listing(&new[..new.len() - end]),
        ))
    }

    /// The edits that turn one tree into another.
    pub fn diff(&self, from: Oid, to: Oid) -> Result<Edits> {
        let mut edits = Edits::new();
        self.diff_below(b"", Some(from), Some(to), &mut edits)?;
        Ok(edits)
    }

    /// The files that these commits add or change, each from its first parent.
    pub fn files_written_by(&self, commits: &[Oid]) -> Result<BTreeSet<RepoPath>> {
        let mut files = BTreeSet::new();
        for id in commits {
            let commit = self.commit(*id)?;
            let before = self.tree_of(commit.parents.first().copied())?;
            files.extend(self.files_written_between(before, commit.tree)?);
        }
        Ok(files)
    }

    /// The files that a checkout writes on its way from one tree to another. A submodule is none.
    pub fn files_written_between(&self, from: Oid, to: Oid) -> Result<BTreeSet<RepoPath>> {
        let mut edits = self.diff(from, to)?;
        edits.retain(|_, entry| entry.is_some_and(|entry| entry.mode != SUBMODULE));
        Ok(edits.into_keys().collect())
    }

    pub fn diff_below(
        &self,
        folder: &[u8],
        from: Option<Oid>,
        to: Option<Oid>,
        edits: &mut Edits,
    ) -> Result<()> {
        if from == to {
            return Ok(());
        }
        let (old, new) = self.unequal_parts(from, to)?;
        for name in old
            .keys()
            .chain(new.keys().filter(|name| !old.contains_key(*name)))
        {
            let (old_leaf, old_tree) = split(old.get(name));
            let (new_leaf, new_tree) = split(new.get(name));
            let place = path::join(folder, name);
            self.diff_below(&place, old_tree, new_tree, edits)?;
            if old_leaf != new_leaf {
                edits.insert(place, new_leaf);
            }
        }
        Ok(())
    }

    /// The files of a commit that git can still read, though others of its objects are lost.
    pub fn surviving_files(&self, commit: Oid) -> Edits {
        let mut found = Edits::new();
        let mut folders = Vec::new();
        if let Ok(top) = self.tree_of(Some(commit)) {
            folders.push((RepoPath::default(), top));
        }
        while let Some((folder, tree)) = folders.pop() {
            for (name, entry) in self.listing(Some(tree)).unwrap_or_default() {
                let path = crate::os::path::join(&folder, &name);
                if entry.mode == FOLDER {
                    folders.push((path, entry.id));
                } else if self.has_object(entry.id).unwrap_or(false) {
                    found.insert(path, Some(entry));
                }
            }
        }
        found
    }

    /// Every file, link and submodule of a tree.
    pub fn all_entries(&self, tree: Oid) -> Result<Vec<(RepoPath, TreeEntry)>> {
        let edits = self.diff(Oid::empty_tree(self.algorithm), tree)?;
        Ok(edits
            .into_iter()
            .filter_map(|(path, entry)| Some((path, entry?)))
            .collect())
    }
}

fn to_listing(entries: &[EntryRef]) -> Listing {
    let entry_of = |entry: &EntryRef| TreeEntry {
        mode: entry.mode.kind() as u32,
        id: Oid(entry.oid.to_owned()),
    };
    entries
        .iter()
        .map(|entry| (entry.filename.into(), entry_of(entry)))
        .collect()
}

/// An entry as either a leaf or a subtree.
fn split(entry: Option<&TreeEntry>) -> (Option<TreeEntry>, Option<Oid>) {
    (
        entry.copied().filter(|entry| !entry.is_folder()),
        entry
            .filter(|entry| entry.is_folder())
            .map(|entry| entry.id),
    )
}

/// Looks up paths in one tree, reading each folder once.
pub struct Lookup<'r> {
    repo: &'r Repo,
    root: Oid,
    folders: HashMap<RepoPath, Listing>,
}

impl<'r> Lookup<'r> {
    pub fn new(repo: &'r Repo, root: Oid) -> Self {
        Self {
            repo,
            root,
            folders: HashMap::new(),
        }
    }

    /// The empty path is the top folder.
    fn tree_at(&mut self, folder: &[u8]) -> Result<Option<Oid>> {
        Ok(if folder.is_empty() {
            Some(self.root)
        } else {
            split(self.any(folder)?.as_ref()).1
        })
    }

    fn any(&mut self, path: &[u8]) -> Result<Option<TreeEntry>> {
        let folder = path::parent(path).as_bstr();
        if !self.folders.contains_key(folder) {
            let tree = self.tree_at(folder)?;
            self.folders.insert(folder.into(), self.repo.listing(tree)?);
        }
        Ok(self
            .folders
            .get(folder)
            .and_then(|listing| listing.get(path::last_part(path).as_bstr()))
            .copied())
    }

    /// Empty if there is no such folder.
    pub fn listing(&mut self, folder: &[u8]) -> Result<Listing> {
        self.repo.listing(split(self.any(folder)?.as_ref()).1)
    }

    /// Of every file, link and submodule in a folder and further down. The empty path is the top folder.
    pub fn paths_below(&mut self, folder: &[u8]) -> Result<Vec<RepoPath>> {
        let tree = self.tree_at(folder)?;
        let mut edits = Edits::new();
        self.repo.diff_below(folder, None, tree, &mut edits)?;
        Ok(edits.into_keys().collect())
    }

    /// The file, link or submodule at a path.
    pub fn get(&mut self, path: &[u8]) -> Result<Option<TreeEntry>> {
        Ok(split(self.any(path)?.as_ref()).0)
    }

    /// The same, once `edits` are applied.
    pub fn after(&mut self, edits: &Edits, path: &[u8]) -> Result<Option<TreeEntry>> {
        edits
            .get(path.as_bstr())
            .map_or_else(|| self.get(path), |entry| Ok(*entry))
    }

    /// Whether a file at this path would collide with anything in the tree.
    pub fn occupies(&mut self, path: &[u8]) -> Result<bool> {
        let mut found = self.any(path)?.is_some();
        for above in path::folders_above(path) {
            found |= self.get(above)?.is_some();
        }
        Ok(found)
    }

    /// Drops the edits that change nothing.
    pub fn effective(&mut self, edits: Edits) -> Result<Edits> {
        let mut kept = Edits::new();
        for (path, entry) in edits {
            if self.get(&path)? != entry {
                kept.insert(path, entry);
            }
        }
        Ok(kept)
    }
}

impl Pack<'_> {
    /// Adds the trees that `edits` make of `base`, and returns the top one.
    pub fn edit_tree(&mut self, base: Oid, edits: &Edits) -> Result<Oid> {
        let edits: Vec<(&[u8], Option<TreeEntry>)> = edits
            .iter()
            .map(|(path, entry)| (path.as_slice(), *entry))
            .collect();
        match self
            .edit_folder(Some(base), &edits)?
            .filter(|tree| *tree != Oid::empty_tree(self.repo.algorithm))
        {
            Some(tree) => Ok(tree),
            None => self.add(ObjectKind::Tree, b""),
        }
    }

    fn edit_folder(
        &mut self,
        base: Option<Oid>,
        edits: &[(&[u8], Option<TreeEntry>)],
    ) -> Result<Option<Oid>> {
        if edits.is_empty() {
            return Ok(base);
        }
        let before = self.repo.listing(base)?;
        let mut listing = before.clone();
        let mut below: BTreeMap<&[u8], Vec<_>> = BTreeMap::new();
        for &(path, entry) in edits {
            match (path.split_once_str("/"), entry) {
                (Some((name, rest)), _) => below.entry(name).or_default().push((rest, entry)),
                (None, Some(entry)) => drop(listing.insert(path.into(), entry)),
                (None, None) if split(listing.get(path.as_bstr())).0.is_some() => {
                    listing.remove(path.as_bstr());
                }
                (None, None) => {}
            }
        }
        for (name, edits) in below {
            let subtree = split(listing.get(name.as_bstr())).1;
            match self.edit_folder(subtree, &edits)? {
                Some(id) => drop(listing.insert(name.into(), TreeEntry { mode: FOLDER, id })),
                None if subtree.is_some() => drop(listing.remove(name.as_bstr())),
                None => {}
            }
        }
        match listing {
            listing if listing.is_empty() => Ok(None),
            listing if listing == before => Ok(base),
            listing => self.add(ObjectKind::Tree, &encode(listing)?).map(Some),
        }
    }
}

fn encode(listing: Listing) -> Result<Vec<u8>> {
    let mut tree = gix_object::Tree::empty();
    for (filename, entry) in listing {
        let mode = entry
            .mode
            .try_into()
            .map_err(|mode| anyhow!("git has no file mode {mode:o}"))?;
        tree.entries.push(gix_object::tree::Entry {
            mode,
            filename: filename.0,
            oid: entry.id.0,
        });
    }
    tree.entries.sort();
    let mut object = Vec::new();
    tree.write_to(&mut object)?;
    Ok(object)
}
