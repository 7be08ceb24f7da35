//! The reaper frees the room of a removed tree: its caches, and the files that it has read and
//! found equal to a checkout of the user's last commit. It lists those first, so that they can be
//! put back.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use rayon::prelude::*;

use super::trash::Area;
use super::{forget, materialise};
use crate::git::Oid;
use crate::git::convert::{Converter, Rule};
use crate::git::trees::{self, Entry, Lookup};
use crate::inspect::holds_repository;
use crate::os::files::{self, Stat};
use crate::os::{durable, path, process};
use crate::state::{Project, Record, Removal};
use crate::text::show;

/// How a listed file is put back.
const AS_BLOB: &[u8] = b"blob ";
const AS_CHECKOUT: &[u8] = b"checkout ";

/// Under the record's lock.
pub fn reap(project: &Project, record: &mut Record) -> Result<()> {
    let (area, Some(removal)) = (Area::of(project, record), record.removal.clone()) else { return Ok(()) };
    let root = area.files();
    if Stat::of(&root)?.is_some_and(|stat| stat.is_folder()) {
        let in_use = process::paths_in_use(&root);
        reap_committed(project, &area, &removal)?;
        for cache in removal.caches.iter().filter(|cache| files::is_inside(&root, cache)) {
            files::remove_except(&path::under(&root, cache), &|path, folder| {
                in_use.contains(path) || folder.is_some_and(holds_repository)
            })?;
        }
        for submodule in removal.clean_submodules.iter().filter(|submodule| files::is_inside(&root, submodule)) {
            reap_submodule(&area, submodule, &removal, &in_use)?;
        }
        if removal.was_unused
            && in_use.is_empty()
            && files::everything(&root, b"")?.iter().all(|(file, stat)| stat.is_folder() || file == ".git")
        {
            return forget::drop_everything(project, record, false);
        }
    }
    record.removal = Some(Removal { awaits_reaping: false, caches: Vec::new(), ..removal });
    project.save_record(record)
}

fn reap_committed(project: &Project, area: &Area, removal: &Removal) -> Result<()> {
    let (repo, root) = (&project.repo, area.files());
    let entries = repo.all_entries(repo.tree_of(removal.base)?)?;
    let attribute_files = entries.iter().filter(|(file, _)| trees::is_attribute_file(file)).cloned().collect();
    let folders: BTreeSet<&[u8]> = entries.iter().flat_map(|(file, _)| path::folders_above(file)).collect();
    let is_plain_folder = |folder: &[u8]| {
        files::same_mount(&root, &path::under(&root, folder)) && !path::under(&root, folder).is_symlink()
    };
    let detours: HashSet<&[u8]> = folders.iter().copied().filter(|folder| !is_plain_folder(folder)).collect();
    let read = |(file, entry): &(BString, Entry)| {
        let full = path::under(&root, file);
        let is_reachable = path::is_confined(file) && !path::folders_above(file).any(|folder| detours.contains(folder));
        let stat = Stat::of(&full).ok()?.filter(|stat| {
            is_reachable && stat.has_content() && stat.has_usual_permissions() && trees::mode_of(stat) == entry.mode
        })?;
        Some((file.clone(), *entry, stat, Oid::of_file(repo.algorithm, &full, &stat).ok()? == entry.id))
    };
    let (mut equal, unequal): (Vec<_>, Vec<_>) =
        entries.par_iter().filter_map(read).partition(|(.., is_blob)| *is_blob);
    equal.retain(|(_, entry, ..)| repo.has_object(entry.id).unwrap_or(false));
    let checkout = project.repo.checkout_at(&root)?;
    let converter = Converter::new(&checkout, attribute_files);
    let rules = converter.rules(&unequal.iter().map(|(file, ..)| file.as_bstr()).collect::<Vec<_>>())?;
    // `git lfs prune` may take the content of a file that only this branch has.
    let mut shared = Lookup::new(repo, repo.tree_of(repo.default_branch().tips(repo)?.first().copied())?);
    let mut may_go = |file: &BString, entry: Entry, rule: &Rule| {
        rule.changes_checkout() && (rule.filter.is_none() || shared.get(file).is_ok_and(|there| there == Some(entry)))
    };
    let (converted, wanted): (Vec<_>, Vec<_>) = unequal
        .into_iter()
        .zip(rules)
        .filter(|((file, entry, stat, _), rule)| stat.is_file() && may_go(file, *entry, rule))
        .map(|(found, rule)| (found.clone(), (found.0, found.1, rule)))
        .unzip();
    equal.extend(
        converted
            .into_iter()
            .zip(converter.reproduces(&wanted))
            .filter_map(|(found, is_same)| is_same.then_some(found)),
    );

    let in_use = process::paths_in_use(&root);
    equal.retain(|(file, ..)| !in_use.contains(&path::under(&root, file)));
    let mut list = files::read(&area.reaped())?.unwrap_or_default();
    list.extend(
        equal
            .iter()
            .flat_map(|(file, .., is_blob)| [if *is_blob { AS_BLOB } else { AS_CHECKOUT }, file, b"\0"].concat()),
    );
    durable::write(&area.reaped(), &list)?;
    equal.par_iter().for_each(|(file, _, stat, _)| {
        let full = path::under(&root, file);
        if Stat::of(&full).is_ok_and(|now| now == Some(*stat)) {
            let _ = files::remove_file(&full);
        }
    });
    // A process that still stands in the tree may yet write into any of its folders.
    for folder in folders.iter().rev().filter(|folder| {
        in_use.is_empty()
            && !detours.contains(*folder)
            && !path::folders_above(folder).any(|above| detours.contains(above))
    }) {
        let full = path::under(&root, folder);
        if Stat::of(&full)?.is_some_and(|stat| stat.has_usual_permissions()) {
            let _ = std::fs::remove_dir(full);
        }
    }
    Ok(())
}

/// The proof read all of it and found it on its remote, so it goes if nothing was written since.
fn reap_submodule(area: &Area, relative: &[u8], removal: &Removal, in_use: &HashSet<PathBuf>) -> Result<()> {
    let top = path::under(&area.files(), relative);
    let link = files::read(&top.join(".git")).ok().flatten().unwrap_or_default();
    let module = link
        .trim()
        .split_once_str("/worktrees/")
        .and_then(|(_, rest)| rest.split_once_str("/"))
        .map(|(_, module)| module);
    let Some(module) = module.filter(|module| module.starts_with(b"modules/") && path::is_confined(module)) else {
        return Ok(());
    };
    let is_untouched = files::everything(&top, b"")?.iter().all(|(_, stat)| Some(stat.changed_at()) < removal.read_at);
    if is_untouched && !in_use.iter().any(|path| path.starts_with(&top)) {
        // Each goes in one rename, so that a restore never meets half a submodule.
        let doomed = area.staging()?;
        durable::rename(&top, &doomed.join("files"))?;
        files::make_folders(&top)?;
        let doomed_git_dir = area.git_dir().with_file_name("doomed");
        files::remove_all(&doomed_git_dir)?;
        let _ = durable::rename(&path::under(&area.git_dir(), module), &doomed_git_dir);
        files::remove_all(&doomed)?;
        files::remove_all(&doomed_git_dir)?;
    }
    Ok(())
}

/// Puts back what the reaper has unlinked.
pub fn refill(project: &Project, area: &Area, removal: &Removal) -> Result<()> {
    let (repo, root) = (&project.repo, area.files());
    let Some(list) = files::read(&area.reaped())? else { return Ok(()) };
    let mut committed = Lookup::new(repo, repo.tree_of(removal.base)?);
    let (mut blobs, mut checkouts) = (Vec::new(), Vec::new());
    for line in list.split_str("\0").collect::<BTreeSet<_>>() {
        let Some((how, file)) = line.split_once_str(" ").filter(|(_, file)| !files::exists(&path::under(&root, file)))
        else {
            continue;
        };
        let entry = committed.get(file)?.with_context(|| format!("{} is not in the tree's last commit", show(file)))?;
        if AS_BLOB.starts_with(how) { &mut blobs } else { &mut checkouts }.push((BString::from(file), entry));
    }
    let staging = area.staging()?;
    materialise::check_out(&project.repo.checkout_at(&staging)?, removal.base, &checkouts, &staging)?;
    for (file, entry) in &blobs {
        materialise::blob(repo, *entry, &files::make_room(&staging, file)?)?;
    }
    blobs.iter().chain(&checkouts).try_for_each(|(file, _)| durable::move_between(&staging, &root, file))?;
    files::remove_all(&staging)
}
