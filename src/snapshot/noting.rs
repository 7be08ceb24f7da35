//! Noting the repository itself with each snapshot: its remotes, `info/exclude`, branches and stash.
//!
//! Where nothing has changed, this reads a few files and starts no process.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, ensure};
use bstr::{BStr, ByteSlice};

use super::{latest, pins, wip};
use crate::error::OrLog;
use crate::git::locate::is_git_dir;
use crate::git::refs::stash;
use crate::git::{Algorithm, Head, Oid, Repo};
use crate::name::{BranchName, Raw};
use crate::os::files;
use crate::os::time::Time;
use crate::state::{Life, Owner, Project, Purpose, Record, Stamp, TreeId};
use crate::text::without_passwords;
use crate::vault::notes::{Deleted, NotedBranch, Notes, StashEntry};
use crate::vault::{commits, place};

/// Brings the notes up to date. A branch or stash entry that has gone since is kept as the guard keeps
/// one, an entry as dropped in `checkout`. `limit` is for [`commits::keep`].
pub fn note_repository(project: &Project, checkout: TreeId, limit: u64) -> Result<()> {
    if !project.is_in_use {
        return Ok(());
    }
    let vault = project.vault_to_write()?;
    let noted = || Notes::read(&vault).or_log("they are taken anew").flatten();
    if let Some(before) = noted()
        && look(project, &before)? == before
    {
        return Ok(());
    }
    let _lock = project.lock("notes")?;
    let own = noted().unwrap_or_default();
    let mut now = look(project, &own)?;
    now.time = Time::now();
    for before in last_notes(project, &vault) {
        keep_gone_branches(project, &before, &now)?;
        keep_gone_entries(project, checkout, &before, &now)?;
    }
    note_deletions(project, &own, &mut now)?;
    let store = project.hold_store()?;
    commits::keep(project, &now.commits(), limit, &store)?;
    now.write(&vault)
}

/// For a command that lists, restores or drops saved work, and so cannot wait for the next snapshot.
pub fn notice_losses(project: &Project) -> Result<()> {
    let repo = &project.repo;
    let vault = place::outer(repo).unwrap_or_else(|| place::inner(&repo.common));
    let branches: HashSet<BranchName> =
        repo.branches()?.into_iter().map(|(name, _)| name).collect();
    let stash = stash::entries(repo)?;
    let has_a_loss = |before: &Notes| {
        before
            .branches
            .iter()
            .any(|it| !branches.contains(&it.name))
            || before.users_stash().iter().any(|it| !stash.contains(it))
    };
    if last_notes(project, &vault).iter().any(has_a_loss) {
        note_repository(project, TreeId::Main, commits::AT_ONCE)?;
    }
    Ok(())
}

/// A vault's notes. Until it has any, those of the other vault, or else of the repositories that stood at this one's path.
fn last_notes(project: &Project, vault: &Path) -> Vec<Notes> {
    let read = |vault: &Path| Notes::read(vault).ok().flatten();
    let of_the_other = || project.vaults().iter().find_map(|other| read(other));
    if let Some(own) = read(vault).or_else(of_the_other) {
        return vec![own];
    }
    let earlier = place::earlier(&project.repo);
    earlier.iter().filter_map(|vault| read(vault)).collect()
}

/// The repository as it is. What `before` says of a commit is not worked out again.
fn look(project: &Project, before: &Notes) -> Result<Notes> {
    let repo = &project.repo;
    let exclude = files::read(&repo.common.join("info/exclude"))?;
    let notes = Notes {
        time: before.time,
        uses_sha256: repo.algorithm == Algorithm::Sha256,
        settings: settings(repo),
        default_branch: repo.default_branch().name.clone(),
        current_branch: repo.branch_of(&repo.common)?,
        exclude: exclude.map_or_else(|| before.exclude.clone(), Raw::of),
        branches: branches(repo, before)?,
        stash: stash(project, before)?,
        deleted: before.deleted.clone(),
    };
    // Half way through `rm -rf`, the notes are all that has the rest.
    let is_whole = is_git_dir(&repo.common) && files::exists(&repo.common.join("config"));
    ensure!(is_whole, "the repository is being deleted");
    Ok(notes)
}

fn settings(repo: &Repo) -> Vec<(Raw, Raw)> {
    const NOTED: [(&str, &[&str]); 2] = [
        ("remote.", &[".url", ".pushurl", ".fetch"]),
        ("branch.", &[".remote", ".merge"]),
    ];
    let mut settings = Vec::new();
    for (section, names) in NOTED {
        for (key, value) in repo.config.local(section) {
            if names.iter().any(|name| key.ends_with_str(name)) {
                settings.push((Raw::of(key), without_a_password(value)));
            }
        }
    }
    settings
}

/// A path stays as it is, whatever its bytes.
fn without_a_password(value: &BStr) -> Raw {
    if !value.contains_str("://") || !value.contains_str("@") {
        return Raw::of(value);
    }
    // A space would end the URL for `without_passwords`, also one inside the password.
    let url = value.to_str_lossy().replace(char::is_whitespace, "%20");
    Raw::of(without_passwords(&url))
}

fn branches(repo: &Repo, before: &Notes) -> Result<Vec<NotedBranch>> {
    let mut branches = Vec::new();
    for (name, tip) in repo.branches()? {
        let known = before.branches.binary_search_by(|it| it.name.0.cmp(&name));
        if let Ok(known) = known.map(|place| &before.branches[place])
            && known.wip.unwrap_or(known.commit) == tip
        {
            branches.push(known.clone());
            continue;
        }
        let head = Head {
            commit: Some(tip),
            branch: Some(name.clone()),
        };
        // One broken branch must not keep the others from being noted.
        let Some(Some(commit)) = wip::users_commit(repo, &head).or_log("a branch is not noted")
        else {
            continue;
        };
        branches.push(NotedBranch {
            name,
            commit,
            wip: (commit != tip).then_some(tip),
        });
    }
    Ok(branches)
}

fn stash(project: &Project, before: &Notes) -> Result<Vec<StashEntry>> {
    let commits = stash::entries(&project.repo)?;
    if commits.iter().eq(before.stash.iter().map(|it| &it.commit)) {
        return Ok(before.stash.clone());
    }
    let wts = project.own_stash_entries()?;
    let entry = |commit| StashEntry {
        commit,
        is_wts: wts.contains(&commit),
    };
    Ok(commits.into_iter().map(entry).collect())
}

/// Also those that nobody would miss. A removed tree's branch comes back with the tree.
fn note_deletions(project: &Project, before: &Notes, now: &mut Notes) -> Result<()> {
    const KEPT_FOR: u64 = 30 * 24 * 3600 * 1000;
    let time = Stamp::now();
    now.deleted
        .retain(|it| time.0.abs_diff(it.time.0) < KEPT_FOR);
    for branch in &before.branches {
        let took_it = |record: &Record| has_taken_away(record, branch, before.time);
        if now.branches.iter().all(|it| it.name != branch.name)
            && !project.records()?.iter().any(took_it)
        {
            now.deleted.push(Deleted {
                time,
                branch: Some(branch.name.clone()),
                commit: branch.commit,
            });
        }
    }
    for commit in before.users_stash().into_iter().rev() {
        if now.stash.iter().all(|it| it.commit != commit) {
            now.deleted.push(Deleted {
                time,
                branch: None,
                commit,
            });
        }
    }
    Ok(())
}

fn keep_gone_branches(project: &Project, before: &Notes, now: &Notes) -> Result<()> {
    let repo = &project.repo;
    for branch in &before.branches {
        if now.branches.iter().any(|it| it.name == branch.name) {
            continue;
        }
        let owners = project.owners()?;
        if owners.iter().any(|it| saw_it_go(it, branch, before.time)) {
            continue;
        }
        // After a rename or a merge, other refs have its commits.
        let is_missed = !repo.has_object(branch.commit)?
            || !repo
                .git
                .commits_only_in(&[branch.commit], &[], &[])?
                .is_empty();
        if is_missed {
            pins::pin_branch(project, &branch.name, branch.commit)?;
        }
    }
    Ok(())
}

/// Whether the guard, a removal or an undo has kept the branch. It was there at the time `noted`.
fn saw_it_go(owner: &Owner, branch: &NotedBranch, noted: Time) -> bool {
    match owner {
        Owner::Branch(kept) => {
            kept.name.0 == branch.name.0 && (kept.tip == branch.commit || kept.time > noted)
        }
        Owner::Tree(record) => match record.life() {
            // The copy from its first deletion may have expired.
            Life::Writing(Purpose::Undo(undo)) if undo.is_a_redo => false,
            _ => has_taken_away(record, branch, noted),
        },
    }
}

fn has_taken_away(record: &Record, branch: &NotedBranch, noted: Time) -> bool {
    if let Life::Writing(Purpose::Undo(undo)) = record.life() {
        return undo.moves.iter().any(|moved| moved.branch == branch.name);
    }
    record.removal().is_some_and(|removal| {
        removal.branch.as_ref() == Some(&branch.name)
            && (removal.base == Some(branch.commit)
                || removal.deletes_branch && removal.time >= noted)
    })
}

fn keep_gone_entries(
    project: &Project,
    checkout: TreeId,
    before: &Notes,
    now: &Notes,
) -> Result<()> {
    for entry in before.users_stash().into_iter().rev() {
        if now.stash.iter().any(|it| it.commit == entry) {
            continue;
        }
        let keeps_it = |owner: &Owner| matches!(owner, Owner::Branch(kept) if kept.tip == entry);
        if project.owners()?.iter().any(keeps_it) {
            continue;
        }
        commits::bring_in(project, &[entry]).or_log("git may still have the entry");
        if project.repo.has_all_under(&[entry])? && !was_popped(project, checkout, entry)? {
            pins::pin_stash(project, checkout, entry)?;
        }
    }
    Ok(())
}

/// Whether the checkout's newest snapshot has all files of a stash entry.
fn was_popped(project: &Project, checkout: TreeId, entry: Oid) -> Result<bool> {
    let Some(newest) = latest(project, checkout)? else {
        return Ok(false);
    };
    let files = newest.files(&project.repo)?;
    let stashed = pins::contents_of_stash(&project.repo, entry)?.files;
    let is_there = |(path, version)| files.get(path) == Some(version);
    Ok(!stashed.is_empty() && stashed.iter().all(is_there))
}
