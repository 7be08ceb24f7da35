//! Telling wt's own `wip:` commit from one that the user has made their own.
//!
//! The commit itself says what it is, so it is still known after a rebase, or in another tree.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::Snapshot;
use crate::git::objects::commit::Commit;
use crate::git::objects::trees::{Edits, Lookup, TreeEntry};
use crate::git::refs::branch_ref;
use crate::git::{Head, Oid, Repo};
use crate::name::{BranchName, RepoPath};
use crate::state::Project;
use crate::text::count;
use crate::vault::{commits, place};

const TRAILER: &str = "Wt-Snapshot";
/// `yes` if `wt save` made the commit. Earlier releases did not write it.
const ASKED: &str = "Wt-Asked";
/// Its tree, by which it is known to be as wt made it.
const FILES: &str = "Wt-Files";
/// The reflog message with which wt makes a `wip:` commit.
pub const MADE: &str = "wt: save";
/// How a reflog message begins where the user has amended such a commit, or brought it to another branch.
const ADOPTIONS: [&str; 3] = ["commit (amend)", "merge ", "cherry-pick"];
/// How a reflog message begins where a branch has gained a commit of its own.
const OWN_COMMITS: [&str; 4] = ["commit", "cherry-pick", "revert", "am"];

pub fn message(
    changed: usize,
    tree_name: &str,
    snapshot: Oid,
    files: Oid,
    is_asked: bool,
) -> BString {
    let asked = if is_asked { "yes" } else { "no" };
    let subject = format!("wip: {} in {tree_name}", count(changed, "changed file"));
    format!(
        "{subject}\n\nNobody has reviewed this. `wt restore` undoes it.\n\n{ASKED}: {asked}\n{FILES}: {files}\n{TRAILER}: {snapshot}\n"
    )
    .into()
}

/// The snapshot that a commit's trailer names.
pub fn snapshot_of(commit: &Commit) -> Option<Oid> {
    Oid::parse(commit.trailer(TRAILER)?).ok()
}

/// Whether it still has the message that says that nobody has reviewed it.
pub fn is_wip(commit: &Commit) -> bool {
    commit.subject().starts_with(b"wip:") && commit.trailer(TRAILER).is_some()
}

/// The `wip:` commits that `git rev-list` finds with these arguments, newest first.
pub fn search(
    repo: &Repo,
    options: &[&str],
    revisions: &[String],
    except: &[BString],
) -> Result<Vec<Oid>> {
    let filter = format!("--grep={TRAILER}: ");
    let mut wips = Vec::new();
    for id in repo
        .git
        .search(&[&[filter.as_str()], options].concat(), revisions, except)?
    {
        if is_wip(&repo.commit(id)?) {
            wips.push(id);
        }
    }
    Ok(wips)
}

/// Arguments to `git rev-list` for the commits that were tagged or pushed.
pub fn published() -> Vec<BString> {
    vec!["--tags".into(), "--remotes".into()]
}

/// The same, and those on the default branch: a `wip:` commit there is the user's.
pub fn adopted(repo: &Repo) -> Vec<BString> {
    published()
        .into_iter()
        .chain(
            repo.default_branch()
                .name
                .as_ref()
                .map(|name| branch_ref(name)),
        )
        .collect()
}

/// The `wip:` commits on any branch that have been neither published nor merged into the default branch.
pub fn wips_in_play(repo: &Repo) -> Result<Vec<Oid>> {
    search(repo, &["--branches"], &[], &adopted(repo))
}

/// A `wip:` commit, and the snapshot that it was made from.
pub struct OwnWip {
    pub commit: Oid,
    /// After a rebase, this is not the snapshot's HEAD.
    pub parent: Oid,
    pub snapshot: Snapshot,
}

/// The tip, if that is a `wip:` commit that wt may still replace or undo.
pub fn own_wip(repo: &Repo, head: &Head) -> Result<Option<OwnWip>> {
    head.commit
        .map_or(Ok(None), |tip| own_wip_on(repo, tip, head.branch.as_ref()))
}

/// The same for any commit of a branch.
pub fn own_wip_on(repo: &Repo, commit: Oid, branch: Option<&BranchName>) -> Result<Option<OwnWip>> {
    let Some(wip) = OwnWip::load(repo, commit)? else {
        return Ok(None);
    };
    let is_unpublished = !repo
        .git
        .search(&["-1"], &[commit.to_string()], &adopted(repo))?
        .is_empty();
    Ok(if is_unpublished && wip.is_untouched_on(repo, branch)? {
        Some(wip)
    } else {
        None
    })
}

/// The user's own last commit: HEAD, or the one under wt's `wip:` commit.
pub fn users_commit(repo: &Repo, head: &Head) -> Result<Option<Oid>> {
    Ok(own_wip(repo, head)?.map(|wip| wip.parent).or(head.commit))
}

fn reflog_of(repo: &Repo, branch: Option<&BranchName>) -> Result<Vec<(Oid, BString)>> {
    match branch {
        Some(branch) if repo.branch_tip(branch)?.is_some() => {
            repo.git.reflog_with_actions(&branch_ref(branch))
        }
        _ => Ok(Vec::new()),
    }
}

impl OwnWip {
    /// Loads a `wip:` commit, even one that the user has adopted. None for any other commit, and once its
    /// snapshot is gone.
    pub fn load(repo: &Repo, id: Oid) -> Result<Option<Self>> {
        let commit = repo.commit(id)?;
        let Some(snapshot) = snapshot_of(&commit).filter(|_| is_wip(&commit)) else {
            return Ok(None);
        };
        let [parent] = commit.parents[..] else {
            return Ok(None);
        };
        let snapshot = Snapshot::with_id(repo, snapshot)?;
        Ok(snapshot.map(|snapshot| Self {
            commit: id,
            parent,
            snapshot,
        }))
    }

    /// Whether `wt save` made it.
    pub fn was_asked_for(&self, project: &Project) -> Result<bool> {
        if let Some(asked) = project.repo.commit(self.commit)?.trailer(ASKED) {
            return Ok(asked == "yes");
        }
        let record = project.record(self.snapshot.tree_id)?;
        Ok(record.is_some_and(|record| record.is_parked_on_request))
    }

    /// From its parent to its files.
    pub fn changes(&self, repo: &Repo) -> Result<Edits> {
        repo.diff(
            repo.tree_of(Some(self.parent))?,
            repo.tree_of(Some(self.commit))?,
        )
    }

    /// The entries of a branch's reflog at this commit or at a copy of it, newest first.
    fn visits(&self, repo: &Repo, branch: Option<&BranchName>) -> Result<Vec<(Oid, BString)>> {
        let mut entries = reflog_of(repo, branch)?;
        entries.retain(|(id, _)| {
            repo.commit(*id)
                .is_ok_and(|commit| snapshot_of(&commit) == Some(self.snapshot.id))
        });
        Ok(entries)
    }

    pub fn has_been_on(&self, repo: &Repo, branch: Option<&BranchName>) -> Result<bool> {
        Ok(self.snapshot.head.branch.as_ref() == branch || !self.visits(repo, branch)?.is_empty())
    }

    /// Whether it is as wt made it, apart from a rebase.
    fn is_untouched_on(&self, repo: &Repo, branch: Option<&BranchName>) -> Result<bool> {
        let visits = self.visits(repo, branch)?;
        if visits
            .iter()
            .any(|(id, action)| *id == self.commit && action == MADE)
        {
            return Ok(true);
        }
        let mut since_it_was_made = visits.iter().take_while(|(_, action)| action != MADE);
        if since_it_was_made
            .any(|(_, action)| ADOPTIONS.iter().any(|start| action.starts_with_str(start)))
        {
            return Ok(false);
        }
        // An interactive rebase can reword it or fold commits into it, and a reflog can be off.
        let changes = self.changes(repo)?;
        let parked = self.snapshot.files(repo)?;
        let is_rebased = Some(self.parent) != self.snapshot.head.commit;
        let commit = repo.commit(self.commit)?;
        Ok(commit.subject().contains_str(" changed file")
            && if is_rebased {
                changes.len() <= parked.len()
            } else {
                changes == parked
                    || commit
                        .trailer(FILES)
                        .is_some_and(|tree| *tree == commit.tree.to_string())
            })
    }

    /// Whether the branch has never had another commit of its own. A merge of it must then be meant for this one.
    pub fn is_all_of(&self, repo: &Repo, branch: &BranchName) -> Result<bool> {
        let is_a_commit = |action: &BString| {
            OWN_COMMITS
                .iter()
                .any(|start| action.starts_with_str(start))
        };
        Ok(!reflog_of(repo, Some(branch))?
            .iter()
            .any(|(_, action)| is_a_commit(action))
            && repo
                .git
                .commits_only_in(&[self.parent], std::slice::from_ref(branch), &[])?
                .is_empty())
    }

    /// What was staged when it was made, as edits to its parent.
    pub fn staged(&self, repo: &Repo) -> Result<Edits> {
        let staged = self.snapshot.staged(repo)?;
        let first_parent = self.snapshot.head.commit;
        if first_parent == Some(self.parent) {
            return Ok(staged);
        }
        commits::bring_into(repo, &place::to_read(repo), first_parent.as_slice())?;
        let moved = repo.diff(
            repo.tree_of(first_parent)?,
            repo.tree_of(Some(self.parent))?,
        )?;
        let parked = self.snapshot.files(repo)?;
        let changes = self.changes(repo)?;
        let mut kept = Edits::new();
        for (path, entry) in staged {
            if !moved.contains_key(&path) {
                kept.insert(path, entry);
            } else if parked.get(&path) == Some(&entry)
                && let Some(rebased) = changes.get(&path)
            {
                // A version that differs from its file was not rebased, and stays in the snapshot.
                kept.insert(path, *rebased);
            }
        }
        Ok(kept)
    }

    /// Its files that the user had never added.
    pub fn never_added(&self, repo: &Repo) -> Result<Vec<(RepoPath, TreeEntry)>> {
        let files = self.snapshot.files(repo)?;
        let staged = self.snapshot.staged(repo)?;
        // After a rebase, git may have lost the commit on which it was made.
        let base = repo
            .tree_of(self.snapshot.head.commit)
            .or_else(|_| repo.tree_of(Some(self.parent)))?;
        let mut committed = Lookup::new(repo, base);
        let mut found = Vec::new();
        for (path, entry) in self.changes(repo)? {
            if let Some(entry) = entry
                && files.get(&path).is_some_and(Option::is_some)
                && committed.after(&staged, &path)?.is_none()
            {
                found.push((path, entry));
            }
        }
        Ok(found)
    }
}
