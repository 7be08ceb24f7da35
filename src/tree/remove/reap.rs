//! The reaper empties the trash of a removed tree: its caches, and the files that it has read and
//! found equal to a checkout of the user's last commit. It lists those first, so that they can be
//! put back. `output` and `twins` deal with the rest.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use rayon::prelude::*;

use super::{output, twins};
use crate::error::OrLog;
use crate::git::files::convert::{Converter, Rule};
use crate::git::objects::trees::{self, Lookup, TreeEntry};
use crate::git::{Oid, Repo};
use crate::history::{self, ForgetPart, Ground, Verdict};
use crate::inspect::holds_repository;
use crate::name::RepoPath;
use crate::os::files::{self, Stat};
use crate::os::lock::Lock;
use crate::os::{durable, path, process};
use crate::snapshot::{self, Contents, CopyKey, Keys, Output, Snapshot};
use crate::state::{Owner, Project, Record, Removal, TrashDir};

/// How a listed file is put back.
pub const AS_BLOB: &[u8] = b"blob ";
const AS_CHECKOUT: &[u8] = b"checkout ";

/// A file in the trash that has an entry in the last commit.
struct Committed {
    path: RepoPath,
    entry: TreeEntry,
    stat: Stat,
    /// Whether its bytes are the blob's.
    is_blob: bool,
}

pub fn reap(
    project: &Project,
    mut record: Record,
    mut removal: Removal,
    tree: &Lock,
) -> Result<()> {
    let trash = TrashDir::of(project, &record);
    let root = trash.files();
    if Stat::of(&root)?.is_some_and(|stat| stat.is_folder()) {
        // Without the snapshot, nobody knows what only the trash has.
        let saved = newest(project, &record)
            .and_then(|newest| newest.contents(project))
            .or_log("the removed tree's files stay, as its snapshot cannot be read");
        if let Some(saved) = &saved {
            reap_committed(project, &trash, &removal, saved)?;
        }
        let in_use = wait_until_unused(&root);
        reap_rebuildable(&trash, &removal, &in_use)?;
        twins::reap_index(project, &trash, &removal).or_log("the index stays in the trash");
        removal.was_in_use = !in_use.is_empty();
        // A process that stands in the tree may yet open any file there by its name.
        if !removal.was_in_use {
            if removal.was_unused && drop_if_never_used(project, &record, &root, tree)? {
                return Ok(());
            }
            if saved.is_some_and(|saved| saved.head.commit == removal.base) {
                reap_saved(project, &record, &trash, &removal)
                    .or_log("the files stay in the trash");
            }
            removal.caches.clear();
        }
    }
    removal.awaits_reaping = false;
    removal.size = Some(trash.size() + room_in_the_vault(project, &record).unwrap_or(0));
    record.reach_trash(removal);
    project.save_record(&record, tree)
}

fn newest(project: &Project, record: &Record) -> Result<Snapshot> {
    snapshot::latest(project, record.id)?.context("it is gone")
}

/// A shell that has removed its own tree leaves it a moment later. Returns what is still in use then.
fn wait_until_unused(root: &Path) -> HashSet<PathBuf> {
    let mut in_use = process::paths_in_use(root);
    for pause in [50, 150, 500].map(Duration::from_millis) {
        if !in_use.is_empty() {
            std::thread::sleep(pause);
            in_use = process::paths_in_use(root);
        }
    }
    in_use
}

/// Caches and clean submodules.
fn reap_rebuildable(trash: &TrashDir, removal: &Removal, in_use: &HashSet<PathBuf>) -> Result<()> {
    let root = trash.files();
    let is_inside = |place: &&RepoPath| files::is_inside(&root, place);
    for cache in removal.caches.iter().filter(is_inside) {
        files::remove_except(&path::under(&root, cache), &|path, folder| {
            in_use.contains(path) || folder.is_some_and(holds_repository)
        })?;
    }
    for submodule in removal.clean_submodules.iter().filter(is_inside) {
        reap_submodule(trash, submodule, removal, in_use)?;
    }
    Ok(())
}

fn drop_if_never_used(
    project: &Project,
    record: &Record,
    root: &Path,
    lock: &Lock,
) -> Result<bool> {
    // A file that is left was written late, or is in no commit.
    let left = files::everything(root, b"")?;
    if !left
        .iter()
        .all(|(file, stat)| stat.is_folder() || file == ".git")
    {
        return Ok(false);
    }
    let owner = Owner::from(record.clone());
    match history::judge(project, &owner, ForgetPart::Everything, Ground::NeverUsed)? {
        Verdict::MayGo(permit) => history::erase(project, permit, lock).map(|_| true),
        Verdict::Keep(_) => Ok(false),
    }
}

/// Leaves the tree's work and output to the vault alone, so that a copy of the project has none.
fn reap_saved(
    project: &Project,
    record: &Record,
    trash: &TrashDir,
    removal: &Removal,
) -> Result<()> {
    output::copy_to_the_vault(project, &newest(project, record)?, &trash.files(), removal)
        .or_log("the output stays in the trash");
    let mut saved = newest(project, record)?.contents(project)?;
    saved.add_stored_output(&project.store());
    twins::reap_saved_files(project, trash, &saved)
}

fn room_in_the_vault(project: &Project, record: &Record) -> Result<u64> {
    let newest = newest(project, record)?;
    let outputs = newest.outputs(project)?;
    let lists = newest
        .lists
        .keys()
        .map(CopyKey::List)
        .chain(outputs.iter().filter_map(Output::copy));
    Keys::default().add(&project.store(), lists)
}

fn reap_committed(
    project: &Project,
    trash: &TrashDir,
    removal: &Removal,
    saved: &Contents,
) -> Result<()> {
    let repo = &project.repo;
    let root = trash.files();
    let entries = repo.all_entries(repo.tree_of(removal.base)?)?;
    let folders = plain_folders(&root, &entries);
    // The snapshot could not put output back, such as a file after `git rm --cached`.
    let found = entries
        .par_iter()
        .filter(|(file, _)| !saved.has_output_at(file))
        .filter_map(|(file, entry)| read(repo, &root, &folders, file, *entry));
    let (mut spare, unequal): (Vec<_>, Vec<_>) = found.partition(|file| file.is_blob);
    spare.retain(|file| repo.has_object(file.entry.id).unwrap_or(false));
    spare.extend(equal_to_a_checkout(repo, &root, &entries, unequal)?);

    let in_use = process::paths_in_use(&root);
    spare.retain(|file| !in_use.contains(&path::under(&root, &file.path)));
    let how = |file: &Committed| if file.is_blob { AS_BLOB } else { AS_CHECKOUT };
    let listed = spare.iter().map(|file| (how(file), &file.path, file.stat));
    trash.list_and_unlink(&listed.collect::<Vec<_>>())?;
    // A process that still stands in the tree may yet write into any of its folders.
    if in_use.is_empty() {
        for folder in folders.iter().rev() {
            let folder = path::under(&root, folder);
            if Stat::of(&folder)?.is_some_and(|stat| stat.has_usual_permissions()) {
                files::remove_if_empty(&folder);
            }
        }
    }
    Ok(())
}

/// The folders of these entries that are reached through no link and no other mount.
fn plain_folders<'e>(root: &Path, entries: &'e [(RepoPath, TreeEntry)]) -> BTreeSet<&'e [u8]> {
    let all: BTreeSet<&[u8]> = entries
        .iter()
        .flat_map(|(file, _)| path::folders_above(file))
        .collect();
    let mut plain = BTreeSet::new();
    for folder in all {
        let above = path::parent(folder);
        let full = path::under(root, folder);
        if (above.is_empty() || plain.contains(above))
            && files::same_mount(root, &full)
            && !full.is_symlink()
        {
            plain.insert(folder);
        }
    }
    plain
}

/// None in any doubt.
fn read(
    repo: &Repo,
    root: &Path,
    folders: &BTreeSet<&[u8]>,
    file: &RepoPath,
    entry: TreeEntry,
) -> Option<Committed> {
    let above = path::parent(file);
    let full = path::under(root, file);
    if !path::is_confined(file) || !above.is_empty() && !folders.contains(above) {
        return None;
    }
    let stat = Stat::of(&full)
        .ok()?
        .filter(|stat| has_the_mode_of_a_checkout(stat, entry))?;
    Some(Committed {
        path: file.clone(),
        entry,
        stat,
        is_blob: Oid::of_file(repo.algorithm, &full, &stat).ok()? == entry.id,
    })
}

fn has_the_mode_of_a_checkout(stat: &Stat, entry: TreeEntry) -> bool {
    stat.has_content() && stat.has_usual_permissions() && trees::mode_of(stat) == entry.mode
}

/// `git lfs prune` may take the content of a filtered file that the default branch does not have.
fn can_be_checked_out_later(
    rule: &Rule,
    entry: TreeEntry,
    on_default_branch: Option<TreeEntry>,
) -> bool {
    rule.changes_checkout() && (rule.filter.is_none() || on_default_branch == Some(entry))
}

/// Those of `files` that differ from their blob only as a checkout does.
fn equal_to_a_checkout(
    repo: &Repo,
    root: &Path,
    entries: &[(RepoPath, TreeEntry)],
    files: Vec<Committed>,
) -> Result<Vec<Committed>> {
    let checkout = repo.checkout_at(root)?;
    let attribute_files = entries
        .iter()
        .filter(|(file, _)| trees::is_attribute_file(file))
        .cloned()
        .collect();
    let converter = Converter::new(&checkout, attribute_files);
    let paths: Vec<_> = files.iter().map(|file| file.path.as_bstr()).collect();
    let rules = converter.rules(&paths)?;
    let default_tip = repo.default_branch().tips(repo)?.first().copied();
    let mut default = Lookup::new(repo, repo.tree_of(default_tip)?);
    let mut candidates = Vec::new();
    let mut questions = Vec::new();
    for (file, rule) in files.into_iter().zip(rules) {
        if file.stat.is_file()
            && can_be_checked_out_later(&rule, file.entry, default.get(&file.path)?)
        {
            questions.push((file.path.clone(), file.entry, rule));
            candidates.push(file);
        }
    }
    let answers = candidates.into_iter().zip(converter.reproduces(&questions));
    Ok(answers
        .filter(|(_, is_same)| *is_same)
        .map(|(file, _)| file)
        .collect())
}

/// The proof read all of it and found it on its remote, so it goes if nothing was written since.
fn reap_submodule(
    trash: &TrashDir,
    relative: &[u8],
    removal: &Removal,
    in_use: &HashSet<PathBuf>,
) -> Result<()> {
    let top = path::under(&trash.files(), relative);
    let link = files::read(&top.join(".git"))
        .ok()
        .flatten()
        .unwrap_or_default();
    let module = link
        .trim()
        .split_once_str("/worktrees/")
        .and_then(|(_, rest)| rest.split_once_str("/"))
        .map(|(_, module)| module);
    let Some(module) =
        module.filter(|module| module.starts_with(b"modules/") && path::is_confined(module))
    else {
        return Ok(());
    };
    let is_untouched = files::everything(&top, b"")?
        .iter()
        .all(|(_, stat)| Some(stat.changed_at()) < removal.read_at);
    if is_untouched && !in_use.iter().any(|path| path.starts_with(&top)) {
        // Each goes in one rename, so that a restore never meets half a submodule.
        let doomed = trash.staging()?;
        durable::rename(&top, &doomed.join("files"))?;
        files::make_folders(&top)?;
        let doomed_git_dir = trash.git_dir().with_file_name("doomed");
        files::remove_all(&doomed_git_dir)?;
        durable::rename(&path::under(&trash.git_dir(), module), &doomed_git_dir)
            .or_log("its git folder stays");
        files::remove_all(&doomed)?;
        files::remove_all(&doomed_git_dir)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_checkout_would_make_again_is_reaped() {
        for (on_disk, in_git, expected) in [
            (0o100_644, trees::FILE, true),
            (0o100_775, trees::EXECUTABLE, true),
            (0o120_777, trees::LINK, true),
            (0o100_600, trees::FILE, false),
            (0o100_755, trees::FILE, false),
            (0o100_644, trees::LINK, false),
            (0o010_644, trees::FILE, false),
            (0o040_755, trees::SUBMODULE, false),
        ] {
            let stat = Stat {
                mode: on_disk,
                size: 0,
                inode: 0,
                modified: (0, 0),
                changed: (0, 0),
            };
            let entry = TreeEntry {
                mode: in_git,
                id: crate::git::Hasher::digest(b""),
            };
            assert_eq!(
                has_the_mode_of_a_checkout(&stat, entry),
                expected,
                "{on_disk:o}"
            );
        }
    }
}
