//! What a backup is to hold: each checkout's last work and the snapshot before its last loss, the
//! branches, the stash, and the commits that all those need.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::index::{Branch, Held, Refs, SentCheckout};
use super::left_out::{LeftOut, leave_out};
use crate::git::objects::pack::Writes;
use crate::git::objects::packing;
use crate::git::objects::packing::{LONGEST_HISTORY, Reached};
use crate::git::objects::trees::SUBMODULE;
use crate::git::refs::stash;
use crate::git::{Head, Oid, Repo, SideRepo};
use crate::history;
use crate::name::BranchName;
use crate::snapshot::{self, ChangeKind, Contents, Draft, LONGEST_PAUSE, Snapshot, pins, wip};
use crate::state::unsent;
use crate::state::{Owner, Project, Record, TreeId};
use crate::vault::store::StoreWriter;
use crate::vault::{StoreKey, lfs};

pub struct Payload {
    pub checkouts: BTreeMap<TreeId, SentCheckout>,
    pub refs: Refs,
    pub reached: Reached,
    /// Files, lists and log lines, each with the place of its bytes.
    pub stored: BTreeMap<StoreKey, PathBuf>,
    /// Those that the commits' LFS pointers name.
    pub lfs: Vec<StoreKey>,
    pub left_out: Vec<LeftOut>,
    /// The checkouts that are not in it, and why.
    pub unreadable: BTreeMap<TreeId, String>,
    /// What had been forgotten when it was put together.
    pub forgetting_token: String,
    /// Those of the snapshots in it.
    heads: Vec<Head>,
    /// The git objects from which `reached` starts.
    tips: Vec<Oid>,
    /// Has the lists and log lines that are written for the backup alone.
    drafts: StoreWriter,
}

impl Payload {
    pub fn of(project: &Project, side: &SideRepo) -> Result<Self> {
        let _store = project.hold_store()?;
        let mut payload = Self {
            checkouts: BTreeMap::new(),
            refs: Refs::default(),
            reached: Reached::default(),
            stored: BTreeMap::new(),
            lfs: Vec::new(),
            left_out: Vec::new(),
            unreadable: BTreeMap::new(),
            forgetting_token: unsent::forgetting_token(project)?,
            heads: Vec::new(),
            tips: Vec::new(),
            drafts: StoreWriter::new(side.common.clone(), Writes::ToDisk),
        };
        for id in project.ids_with(".json")? {
            if let Err(error) = payload.add_checkout(project, id) {
                let problem = format!("saved work cannot be read: {error:#}");
                payload.unreadable.insert(id, problem);
            }
        }
        payload.add_branches(&project.repo)?;
        payload.add_stash(project)?;
        payload.add_commits(&project.repo)?;
        payload.add_lfs_files(project)?;
        payload.left_out.retain(|left_out| !left_out.is_empty());
        Ok(payload)
    }

    pub fn held(&self) -> Held {
        Held {
            checkouts: self
                .checkouts
                .values()
                .map(|it| it.name.0.clone())
                .collect(),
            branches: self.refs.branches.len(),
            stash_entries: self.refs.stash.len(),
        }
    }

    /// Unless it holds nothing that a fresh clone would lack.
    fn add_checkout(&mut self, project: &Project, id: TreeId) -> Result<()> {
        let Some(record) = project.record(id)?.filter(|it| it.elsewhere().is_none()) else {
            return Ok(());
        };
        let Some(mut work) = history::last_work(project, &record)? else {
            return Ok(());
        };
        let uncopied = work
            .left_out
            .iter()
            .filter(|piece| piece.older_copy.is_none());
        work.contents.outputs.extend(uncopied.cloned());
        self.left_out.push(LeftOut {
            checkout: record.name.0.clone(),
            ..leave_out(project, id, &mut work.contents)?
        });
        // What a wipe under way has left is no better than the last work, which is from before it.
        let before = before_last_loss(&snapshot::history(project, id)?)
            .filter(|before| before.stamp < work.snapshot.stamp);
        if before.is_none() && !holds_work(&project.repo, &work.contents)? {
            return Ok(());
        }
        let mut entry = SentCheckout {
            name: record.name.clone(),
            last_work: self.add_snapshot(project, &record, &work.snapshot, &work.contents)?,
            before_loss: None,
            is_a_strangers: record.is_a_strangers == Some(true),
        };
        if let Some(before) = before {
            let mut contents = before.contents(project)?;
            leave_out(project, id, &mut contents)?;
            entry.before_loss = Some(self.add_snapshot(project, &record, &before, &contents)?);
        }
        self.heads.push(work.contents.head);
        self.checkouts.insert(id, entry);
        Ok(())
    }

    /// Adds a copy that has `contents`. Returns the name of its log line.
    fn add_snapshot(
        &mut self,
        project: &Project,
        record: &Record,
        original: &Snapshot,
        contents: &Contents,
    ) -> Result<Oid> {
        for id in original.git_objects() {
            ensure!(project.repo.has_object(id)?, "git lacks {id}");
        }
        let mut keys = Vec::new();
        let lists = snapshot::write_lists(&mut self.drafts, contents, &mut keys)?;
        let owner = Owner::from(record.clone());
        let entry = Draft::like(original, &owner).entry(&project.repo, &contents.head, lists)?;
        let line = self.drafts.add_bytes(&serde_json::to_vec(&entry)?)?;
        keys.push(line);

        let store = project.store();
        for key in keys {
            if self.drafts.is_waiting(key) {
                self.stored.insert(key, self.drafts.location(key));
            } else {
                ensure!(store.has(key), "a stored file is missing");
                self.stored.insert(key, store.file(key));
            }
        }
        self.tips.extend(original.git_objects());
        Oid::parse(line.hex().as_bytes())
    }

    /// Each beneath its `wip:` commit, unless a checkout's work brings it along.
    fn add_branches(&mut self, repo: &Repo) -> Result<()> {
        for (name, tip) in repo.git.refs(&["refs/heads/"])? {
            let name = BranchName::of(name.strip_prefix(b"refs/heads/").unwrap_or(&name));
            let wip = wip::own_wip_on(repo, tip, Some(&name))?;
            let tip = wip.map_or(tip, |wip| wip.parent);
            let head = Head {
                commit: Some(tip),
                branch: Some(name.clone()),
            };
            if !self.heads.contains(&head) {
                self.refs.branches.push(Branch { name, tip });
            }
        }
        Ok(())
    }

    /// The user's own entries. Those of wt's are a checkout's work.
    fn add_stash(&mut self, project: &Project) -> Result<()> {
        let of_wt = project.own_stash_entries()?;
        let mut too_large = BTreeSet::new();
        for (n, entry) in stash::entries(&project.repo)?.into_iter().enumerate() {
            if of_wt.contains(&entry) {
                continue;
            }
            if has_a_large_file(project, entry)? {
                too_large.insert(format!("stash@{{{n}}}").into());
            } else {
                self.refs.stash.insert(0, entry);
            }
        }
        self.left_out
            .push(LeftOut::for_their_size("the stash", too_large));
        Ok(())
    }

    fn add_commits(&mut self, repo: &Repo) -> Result<()> {
        let mut tips = self.tips.clone();
        tips.extend(self.refs.branches.iter().map(|branch| branch.tip));
        tips.extend(&self.refs.stash);
        self.reached = packing::reached_from(repo, &tips, &published(repo, &tips)?)?;

        let sent: HashSet<Oid> = self.reached.objects.iter().map(|it| it.id).collect();
        self.refs
            .branches
            .retain(|branch| sent.contains(&branch.tip));
        // A snapshot may stand right on a published commit, which git does not list as a base.
        let bases = &mut self.reached.bases;
        bases.extend(self.tips.iter().filter(|tip| !sent.contains(tip)));
        bases.sort();
        bases.dedup();
        Ok(())
    }

    /// No LFS server has those of unpushed commits yet.
    fn add_lfs_files(&mut self, project: &Project) -> Result<()> {
        let mut too_large = BTreeSet::new();
        for object in &self.reached.objects {
            for (key, stat) in lfs::named_by(&project.repo, std::slice::from_ref(object))? {
                if stat.size > project.settings.backup_max_size {
                    too_large.insert(object.path().into());
                } else {
                    self.stored.insert(key, lfs::file(&project.repo, key));
                    self.lfs.push(key);
                }
            }
        }
        self.left_out
            .push(LeftOut::for_their_size("the LFS files", too_large));
        Ok(())
    }
}

/// `history` is newest first. A slow `rm -rf` is one loss, however many snapshots it takes.
fn before_last_loss(history: &[Snapshot]) -> Option<Snapshot> {
    let begins_a_loss = |after: &Snapshot, before: &Snapshot| {
        let goes_on =
            before.change == ChangeKind::OnlyDeleted && after.time <= before.time + LONGEST_PAUSE;
        after.change == ChangeKind::Lost || after.change == ChangeKind::OnlyDeleted && !goes_on
    };
    let pair = history
        .windows(2)
        .find(|pair| begins_a_loss(&pair[0], &pair[1]))?;
    Some(pair[1].clone())
}

fn holds_work(repo: &Repo, contents: &Contents) -> Result<bool> {
    let mut lines = contents.manifest.0.iter();
    Ok(!contents.changed_paths().is_empty()
        || lines.any(|line| line.key.is_some() || line.id.is_some())
        || is_unpublished(repo, contents.head.commit)?)
}

fn has_a_large_file(project: &Project, stash_entry: Oid) -> Result<bool> {
    let contents = pins::contents_of_stash(&project.repo, stash_entry)?;
    let entries = contents.files.values().chain(contents.staged.values());
    for entry in entries.flatten().filter(|entry| entry.mode != SUBMODULE) {
        if project.repo.size_of(entry.id)? > project.settings.backup_max_size {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The commits that a fresh clone can be trusted to have. Other branches of a remote get deleted and rewritten, so
/// their commits go along, unless they are too many.
fn published(repo: &Repo, tips: &[Oid]) -> Result<Vec<Oid>> {
    if let Some(default) = repo.default_branch().remote_tip(repo)?
        && !packing::lacks_history(repo)
        && !packing::has_more_commits_than(repo, LONGEST_HISTORY, tips, &[default])?
    {
        return Ok(vec![default]);
    }
    packing::remote_tips(repo)
}

/// Whether the remote's default branch lacks a commit.
pub fn is_unpublished(repo: &Repo, commit: Option<Oid>) -> Result<bool> {
    match (commit, repo.default_branch().remote_tip(repo)?) {
        (Some(commit), Some(published)) => Ok(!repo.is_ancestor(commit, published)?),
        (commit, _) => Ok(commit.is_some()),
    }
}
