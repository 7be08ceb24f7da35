//! What a backup is to hold: the last work of each checkout, and the snapshot before its last loss.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;
use bstr::BString;

use super::beyond_commits::{add_lfs_files, moved_submodules};
use super::index::Entry;
use crate::git::packing::Reached;
use crate::git::trees::SUBMODULE;
use crate::git::{Oid, Repo, SideRepo};
use crate::history;
use crate::inspect::database;
use crate::os::path;
use crate::snapshot::{self, Contents, Keys, Snapshot};
use crate::state::{Owner, Project, Record, TreeId, ignored};

pub struct Cargo {
    pub checkouts: BTreeMap<TreeId, Entry>,
    pub reached: Reached,
    pub stored: Keys,
    pub left_out: Vec<LeftOut>,
    /// The checkouts that are not in it, and why.
    pub unreadable: BTreeMap<TreeId, String>,
    /// What had been forgotten when it was put together.
    pub forgetting_token: String,
}

/// Of one checkout's last work.
#[derive(Clone, Default)]
pub struct LeftOut {
    pub checkout: BString,
    pub output: BTreeSet<BString>,
    pub too_large: BTreeSet<BString>,
    /// Submodules that may have unpushed commits.
    pub submodules: BTreeSet<BString>,
}

/// The commits that a fresh clone can be trusted to have. Other branches of a remote get deleted and rewritten, so
/// their commits go along, unless they are too many.
fn published(repo: &Repo, heads: &[Oid]) -> Result<Vec<Oid>> {
    const MOST_COMMITS: usize = 500;
    let default: Vec<Oid> = repo
        .default_branch()
        .remote_tip(repo)?
        .into_iter()
        .collect();
    let is_partial = repo.remotes().iter().any(|remote| {
        repo.config
            .get(crate::git::Config::key("remote", remote, "promisor"))
            .is_some()
    });
    if !is_partial
        && !default.is_empty()
        && !repo.has_more_commits_than(MOST_COMMITS, heads, &default)?
    {
        return Ok(default);
    }
    Ok(repo
        .git
        .refs(&["refs/remotes"])?
        .into_iter()
        .map(|(_, id)| id)
        .collect())
}

impl Cargo {
    /// The snapshots are copies in the side repository, without what is left out.
    pub fn of(project: &Project, side: &SideRepo) -> Result<Self> {
        let (_store, forgetting_token) = (project.hold_store()?, project.forgetting_token()?);
        let mut loader = Loader {
            project,

            heads: Vec::new(),
            left_out: Vec::new(),
        };
        let (mut checkouts, mut unreadable) = (BTreeMap::new(), BTreeMap::new());
        for id in project.ids_with(".json")? {
            match project
                .record(id)
                .and_then(|record| record.map_or(Ok(None), |record| loader.load(&record)))
            {
                Ok(entry) => checkouts.extend(entry.map(|entry| (id, entry))),
                Err(error) => {
                    drop(unreadable.insert(id, format!("saved work cannot be read: {error:#}")))
                }
            }
        }

        let (snapshots, mut stored): (Vec<Oid>, _) = (
            checkouts.values().flat_map(Entry::snapshots).collect(),
            Keys::default(),
        );
        for id in &snapshots {
            stored.add(&project.store(), Snapshot::load(side, *id)?.lists.manifest)?;
        }
        let reached = side.reached_from(&snapshots, &published(&project.repo, &loader.heads)?)?;
        Ok(Self {
            checkouts,
            reached,
            stored,
            left_out: loader.left_out,
            unreadable,
            forgetting_token,
        })
    }
}

struct Loader<'p> {
    project: &'p Project,

    heads: Vec<Oid>,
    left_out: Vec<LeftOut>,
}

impl Loader<'_> {
    /// None if it holds nothing that a fresh clone would lack.
    fn load(&mut self, record: &Record) -> Result<Option<Entry>> {
        let project = self.project;
        if record.elsewhere().is_some() {
            return Ok(None);
        }
        let Some(work) = history::last_work(project, record)? else {
            return Ok(None);
        };
        let before_loss = None;
        let before_loss = before_loss
            .map(|id| Snapshot::load(&project.repo, id))
            .transpose()?;
        // What a wipe under way has left is no better than the last work, which is from before it.
        let before_loss = before_loss
            .filter(|before| before.id != work.snapshot.id && before.stamp <= work.snapshot.stamp);

        let (mut contents, owner) = (work.contents, Owner::from(record.clone()));
        let mut left_out = leave_out(project, record.id, &mut contents)?;
        if record.id == TreeId::Main {
            left_out
                .submodules
                .extend(moved_submodules(&project.repo, &contents)?);
        }
        if [&left_out.output, &left_out.too_large, &left_out.submodules]
            .iter()
            .any(|paths| !paths.is_empty())
        {
            self.left_out.push(LeftOut {
                checkout: record.name.0.clone(),
                ..left_out
            });
        }
        if before_loss.is_none() && !holds_work(&project.repo, &contents)? {
            return Ok(None);
        }
        let mut entry = Entry {
            name: record.name.clone(),
            last_work: self.copy(&work.snapshot, &contents, &owner)?,
            before_loss: None,
            is_a_strangers: record.is_a_strangers == Some(true),
        };
        if let Some(before) = before_loss {
            let mut contents = before.contents(project)?;
            leave_out(project, record.id, &mut contents)?;
            entry.before_loss = Some(self.copy(&before, &contents, &owner)?);
        }
        Ok(Some(entry))
    }

    fn copy(&mut self, original: &Snapshot, contents: &Contents, owner: &Owner) -> Result<Oid> {
        let store = self.project.store();
        anyhow::ensure!(
            contents.manifest.keys().all(|key| store.has(key)),
            "a stored file is missing"
        );
        self.heads.extend(contents.head.commit);
        let _ = owner;
        Ok(original.id)
    }
}

fn holds_work(repo: &Repo, contents: &Contents) -> Result<bool> {
    Ok(!contents.changed_paths().is_empty()
        || contents
            .manifest
            .0
            .iter()
            .any(|line| line.key.is_some() || line.id.is_some())
        || is_unpublished(repo, contents.head.commit)?)
}

/// Whether the remote's default branch lacks a commit.
pub fn is_unpublished(repo: &Repo, commit: Option<Oid>) -> Result<bool> {
    match (commit, repo.default_branch().remote_tip(repo)?) {
        (Some(commit), Some(published)) => Ok(!repo.is_ancestor(commit, published)?),
        (commit, _) => Ok(commit.is_some()),
    }
}

/// A new file that is output for its size alone may be work, so only `wt.backupMaxSize` leaves it out.
fn take_in_large_new_files(project: &Project, id: TreeId, contents: &mut Contents) -> Result<()> {
    let ignored = ignored::seen_by_snapshots(&project.repo.common, id)?;
    for output in std::mem::take(&mut contents.outputs) {
        let root = output.root.as_slice();
        let is_ignored = path::folders_above(root)
            .chain([root])
            .any(|place| ignored.contains(place));
        let is_a_large_new_file =
            !is_ignored && output.files == 1 && output.bytes > project.settings.max_file_size;
        let stored = if is_a_large_new_file {
            output.stored_files(&project.store())
        } else {
            None
        };
        match stored {
            Some(files) if files.0.iter().any(|line| line.path == root) => {
                contents.manifest.0.extend(files.0)
            }
            _ => contents.outputs.push(output),
        }
    }
    contents.manifest.0.sort();
    contents.manifest.0.dedup();
    Ok(())
}

fn leave_out(project: &Project, id: TreeId, contents: &mut Contents) -> Result<LeftOut> {
    take_in_large_new_files(project, id, contents)?;
    let (store, largest) = (project.store(), project.settings.backup_max_size);
    let mut lines = std::mem::take(&mut contents.manifest.0);
    lines.retain(|line| !line.is_a_stored_file() || !contents.has_output_at(&line.path));
    let output = std::mem::take(&mut contents.outputs)
        .into_iter()
        .map(|output| output.root)
        .collect();

    let is_too_large = |line: &&snapshot::manifest::Line| {
        line.key.and_then(|key| store.size_of(key)) > Some(largest)
    };
    let mut too_large: BTreeSet<BString> = lines
        .iter()
        .filter(is_too_large)
        .map(|line| line.path.clone())
        .collect();
    let mut weighed = HashSet::new();
    for (path, entry) in contents.files.iter().chain(&contents.staged) {
        if let Some(entry) =
            entry.filter(|entry| entry.mode != SUBMODULE && weighed.insert((path, entry.id)))
            && project.repo.size_of(entry.id)? > largest
        {
            too_large.insert(path.clone());
        }
    }
    // A database goes whole or not at all.
    let mains: HashSet<&[u8]> = too_large
        .iter()
        .map(|path| database::main_of(path))
        .collect();
    lines.retain(|line| !mains.contains(database::main_of(&line.path)));
    contents.files.retain(|path, _| !too_large.contains(path));
    contents.staged.retain(|path, _| !too_large.contains(path));
    contents.manifest.0 = lines;
    too_large.extend(add_lfs_files(project, contents)?);
    Ok(LeftOut {
        output,
        too_large,
        ..LeftOut::default()
    })
}
