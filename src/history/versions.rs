//! The saved versions of some files, for `wt forget -- PATH` and `wt forget -S TEXT`.

use std::collections::{BTreeSet, HashSet};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::error::HistoryError;
use super::holdings::{self, Holding};
use crate::error::Hint;
use crate::git::Oid;
use crate::git::objects::trees::SUBMODULE;
use crate::git::refs::branch_ref;
use crate::inspect::database;
use crate::name::{BranchName, RepoPath};
use crate::os::files::{self, Stat};
use crate::os::path;
use crate::snapshot::manifest::{Held, Manifest, ManifestLine};
use crate::snapshot::{Amendment, Blobs, Contents, Keys, Output, Snapshot, wip};
use crate::state::{Project, TrashDir, TreeId};
use crate::vault::StoreKey;
use crate::vault::labels;

/// Which versions are meant. It is noted on disk, and so has the hashes of a text's files in its place.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Versions {
    /// Every version of these files and folders.
    places: Vec<RepoPath>,
    /// These bytes, at any path.
    keys: HashSet<StoreKey>,
    /// For the labels.
    #[serde(skip)]
    text: Option<String>,
}

/// Each path, with the name of its bytes where the store has them.
pub(super) type TakenOut = Vec<(RepoPath, Option<StoreKey>)>;

/// What one owner has of some versions.
#[derive(Default)]
pub struct FoundVersions {
    pub snapshots: HashSet<Oid>,
    pub files: BTreeSet<RepoPath>,

    pub is_in_the_trash: bool,
    pub is_in_a_label: bool,
}

impl FoundVersions {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && !self.is_in_a_label
    }
}

impl Versions {
    /// For a git folder, where the places mean nothing.
    pub(super) fn without_places(&self) -> Self {
        Self {
            places: Vec::new(),
            ..self.clone()
        }
    }

    pub(super) fn everywhere() -> Self {
        Self::at(&[RepoPath::default()])
    }

    pub fn at(places: &[RepoPath]) -> Self {
        let with_side_files = |place: &RepoPath| match database::is_named_like_one(place) {
            true => database::family(place).to_vec(),
            false => vec![place.clone()],
        };
        Self {
            places: places.iter().flat_map(with_side_files).collect(),
            ..Self::default()
        }
    }

    /// Reads all that these owners have in the vault and in the trash. `text` is not empty.
    pub fn with_text(project: &Project, owners: &[TreeId], text: &[u8]) -> Result<Self> {
        let store = project.store();
        let mut stored = Keys::default();
        let mut keys = HashSet::new();
        for id in owners {
            let holding = Holding::of(project, *id)?;
            stored.add(&store, holdings::lists_of(&holding.history))?;
            stored.add(
                &store,
                holding
                    .all_copies(project)?
                    .into_iter()
                    .map(|(_, copy)| copy),
            )?;
            for (_, _, blob) in files_of_wips(project, &holding)? {
                let content = project.repo.read(blob)?;
                if content.contains_str(text) {
                    keys.insert(StoreKey::of(&content));
                }
            }
            let trash = holding.record.map(|record| TrashDir::of(project, &record));
            for folder in trash.iter().flat_map(TrashDir::folders_of_files) {
                for (file, stat) in files::everything(&folder, b"")? {
                    let file = path::under(&folder, &file);
                    if stat.has_content() && has_text(&file, text)? {
                        keys.insert(key_of(&file, &stat)?);
                    }
                }
            }
        }
        for key in stored.all.difference(&stored.lists) {
            if store.has(*key) && has_text(&store.file(*key), text)? {
                keys.insert(*key);
            }
        }
        Ok(Self {
            places: Vec::new(),
            keys,
            text: text.to_str().ok().map(String::from),
        })
    }

    pub fn find(&self, project: &Project, id: TreeId) -> Result<FoundVersions> {
        let holding = Holding::of(project, id)?;
        let mut found = FoundVersions::default();
        for snapshot in &holding.history {
            let taken = self.in_snapshot(project, snapshot)?;
            if !taken.is_empty() {
                found.snapshots.insert(snapshot.id);
            }
            found.files.extend(taken.into_iter().map(|(file, _)| file));
        }
        for (snapshot, file, blob) in files_of_wips(project, &holding)? {
            let key = (!self.keys.is_empty())
                .then(|| project.repo.read(blob))
                .transpose()?;
            if self.includes(&file, key.map(|content| StoreKey::of(&content))) {
                found.snapshots.insert(snapshot);
                found.files.insert(file);
            }
        }
        if let Some(text) = &self.text {
            let mut labels = labels::all(project, id)?;
            let words = labels
                .iter_mut()
                .filter_map(|label| Some(&*label.about.words()?));
            let turns = holding.record.iter().flat_map(|record| &record.turns);
            let mut words = words.chain(turns.map(|turn| &turn.prompt));
            found.is_in_a_label = words.any(|words| words.contains(text));
        }
        let trash = holding.record.map(|record| TrashDir::of(project, &record));
        for folder in trash.iter().flat_map(TrashDir::folders_of_files) {
            let files = self.files_in(&folder)?;
            found.is_in_the_trash |= !files.is_empty();
            found.files.extend(files);
        }
        Ok(found)
    }

    pub(super) fn in_snapshot(&self, project: &Project, snapshot: &Snapshot) -> Result<TakenOut> {
        let unsearchable = |cause| HistoryError::Unsearchable {
            cause,
            snapshot: snapshot.id,
        };
        let mut contents = snapshot
            .contents_in(&project.store())
            .or_explain(unsearchable)?;
        let mut taken = self.take_from(&mut contents);
        for output in &contents.outputs {
            taken.extend(self.take_from_output(&mut listed_files(project, output)?));
        }
        Ok(taken)
    }

    /// Takes the text out of a name, a prompt or a command.
    pub(super) fn blot_out(&self, words: &mut String) {
        if let Some(text) = &self.text {
            *words = words.replace(text, "…");
        }
    }

    /// Writes these snapshots again without them. Only for a holder of the `store` lock.
    pub(super) fn take_out_of(
        &self,
        project: &Project,
        id: TreeId,
        snapshots: &[Snapshot],
    ) -> Result<()> {
        let mut amendment = Amendment::new(project, id)?;
        for snapshot in snapshots {
            let mut contents = snapshot.contents_in(&project.store())?;
            self.take_from(&mut contents);
            for output in std::mem::take(&mut contents.outputs) {
                let mut files = listed_files(project, &output)?;
                if self.take_from_output(&mut files).is_empty() {
                    contents.outputs.push(output);
                } else {
                    contents
                        .outputs
                        .extend(amendment.list_output(&output, &files)?);
                }
            }
            amendment.replace(snapshot, &contents)?;
        }
        amendment.finish()
    }

    /// Those in a folder of the trash.
    pub(super) fn files_in(&self, folder: &Path) -> Result<Vec<RepoPath>> {
        let mut all = files::everything(folder, b"")?;
        all.retain(|(file, stat)| stat.has_content() && file != ".git");
        let mut meant = HashSet::new();
        for (file, stat) in &all {
            let key = (!self.keys.is_empty())
                .then(|| key_of(&path::under(folder, file), stat))
                .transpose()?;
            if self.includes(file, key) {
                meant.insert(unit_of(file));
            }
        }
        let files = all.into_iter().map(|(file, _)| file);
        Ok(files
            .filter(|file| meant.contains(&unit_of(file)))
            .collect())
    }

    fn includes(&self, file: &[u8], key: Option<StoreKey>) -> bool {
        self.places.iter().any(|place| path::is_within(place, file))
            || key.is_some_and(|key| self.keys.contains(&key))
    }

    /// A tracked file is then as its commit has it. A deletion is no version, and stays.
    fn take_from(&self, contents: &mut Contents) -> TakenOut {
        let mut taken = self.take_from_lines(&mut contents.manifest, &contents.blobs);
        for edits in [&mut contents.files, &mut contents.staged] {
            edits.retain(|file, entry| {
                let key = entry.and_then(|entry| contents.blobs.get(&entry.id).copied());
                let is_meant = entry.is_some() && self.includes(file, key);
                if is_meant {
                    taken.push((file.clone(), key));
                }
                !is_meant
            });
        }

        let uncopied = contents.outputs.extract_if(.., |output| {
            output.copy().is_none() && self.includes(&output.root, None)
        });
        taken.extend(uncopied.map(|output| (output.root, None)));
        // What the manifest says of a file that is gone would be about the committed one, or none.
        let gone: HashSet<&RepoPath> = taken.iter().map(|(file, _)| file).collect();
        contents.manifest.0.retain(|line| {
            !matches!(line.held, Held::Permissions | Held::IntentToAdd)
                || !gone.contains(&line.path)
        });
        taken
    }

    fn take_from_output(&self, files: &mut Manifest) -> TakenOut {
        self.take_from_lines(files, &Blobs::new())
    }

    fn take_from_lines(&self, manifest: &mut Manifest, blobs: &Blobs) -> TakenOut {
        let key_of = |line: &ManifestLine| line.key.or_else(|| blobs.get(&line.id?).copied());
        // Lines that make sense only together: a database's files, and the sides of a conflict.
        let group = |line: &ManifestLine| match line.held {
            Held::File | Held::Link => Some((Held::File, unit_of(&line.path))),
            Held::Base | Held::Ours | Held::Theirs => Some((Held::Base, line.path.clone())),
            Held::GitFile => Some((Held::GitFile, line.path.clone())),
            _ => None,
        };
        let is_meant = |line: &&ManifestLine| match line.held {
            // Its path is in the git folder, and so none of the places.
            Held::GitFile => line.key.is_some_and(|key| self.keys.contains(&key)),
            _ => self.includes(&line.path, key_of(line)),
        };
        let meant: BTreeSet<_> = manifest
            .0
            .iter()
            .filter(is_meant)
            .filter_map(group)
            .collect();
        let taken = manifest
            .0
            .extract_if(.., |line| group(line).is_some_and(|it| meant.contains(&it)));
        taken
            .map(|line| (line.path.clone(), key_of(&line)))
            .collect()
    }
}

/// What the owner's `wip:` commits have, undone ones too. Each file comes with the commit's snapshot, which an
/// earlier forget may have left without it, and with its blob.
fn files_of_wips(project: &Project, holding: &Holding) -> Result<Vec<(Oid, RepoPath, Oid)>> {
    let repo = &project.repo;
    let heads = holding.history.iter().map(|snapshot| &snapshot.head);
    let branches: BTreeSet<&BranchName> = heads.filter_map(|head| head.branch.as_ref()).collect();
    let mut visited = BTreeSet::new();
    for branch in branches {
        if repo.branch_tip(branch)?.is_some() {
            visited.extend(repo.git.reflog(branch_ref(branch))?);
        }
    }
    let its_own: HashSet<Oid> = holding.history.iter().map(|it| it.id).collect();
    let mut found = Vec::new();
    for id in visited {
        let commit = repo.commit(id)?;
        let Some(snapshot) = wip::snapshot_of(&commit).filter(|id| its_own.contains(id)) else {
            continue;
        };
        let base = repo.tree_of(commit.parents.first().copied())?;
        for (file, entry) in repo.diff(base, commit.tree)? {
            let blob = entry.filter(|entry| entry.mode != SUBMODULE);
            found.extend(blob.map(|blob| (snapshot, file, blob.id)));
        }
    }
    Ok(found)
}

/// A database goes with its side files, since a part of them is no database.
fn unit_of(file: &[u8]) -> RepoPath {
    let main = database::main_of(file);
    if database::is_named_like_one(main) {
        main
    } else {
        file
    }
    .into()
}

/// None once the copy of that output has gone.
fn listed_files(project: &Project, output: &Output) -> Result<Manifest> {
    Ok(output.listed_files(&project.store())?.unwrap_or_default())
}

fn key_of(file: &Path, stat: &Stat) -> Result<StoreKey> {
    if stat.is_link() {
        return Ok(StoreKey::of(&files::link_target(file)?));
    }
    StoreKey::of_file(file)
}

fn has_text(file: &Path, text: &[u8]) -> Result<bool> {
    if file.is_symlink() {
        return Ok(files::link_target(file)?.contains_str(text));
    }
    stream_has(files::open(file)?, text).with_context(|| files::cannot_read(file))
}

const CHUNK: u64 = 1 << 20;

fn stream_has(mut stream: impl Read, text: &[u8]) -> std::io::Result<bool> {
    let mut window = Vec::new();
    while (&mut stream).take(CHUNK).read_to_end(&mut window)? > 0 {
        if window.contains_str(text) {
            return Ok(true);
        }
        // The text may begin in this chunk and end in the next.
        window.drain(..window.len().saturating_sub(text.len()));
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_found_across_two_chunks() {
        let content = [&vec![0; CHUNK as usize - 3][..], b"hunter2"].concat();
        assert!(stream_has(&content[..], b"hunter2").unwrap());
        assert!(!stream_has(&content[..], b"hunter3").unwrap());
    }
}
