//! Copying one vault into another. It only adds, so it can be cut off and run again.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use serde::Deserialize;

use crate::git::Hasher;
use crate::os::files::{self, Stat};
use crate::os::{durable, path};
use crate::state::TreeId;

const LOGS: &str = "logs";

/// All of it. Nothing else may write the target's logs meanwhile.
pub fn copy_vault(from: &Path, to: &Path) -> Result<()> {
    copy_files(from, to)?;
    for name in logs_in(from)? {
        merge_log(from, to, &name)?;
    }
    // For the snapshots that were taken during the first round.
    copy_files(from, to)
}

/// One owner's files under another id, with all stored files and commits. The sweep takes those that it does not need.
pub fn copy_owner(from: &Path, owner: TreeId, to: &Path, id: TreeId) -> Result<()> {
    copy_folder(from, to, &|name| !matches!(name, b"store" | b"commits"))?;
    let mut names = logs_in(from)?;
    // Its log is what makes it this vault's.
    names.sort_by_key(|name| name.ends_with(b".log"));
    for name in names {
        if let Some(ending) = name.strip_prefix(owner.to_string().as_bytes()) {
            let new_name = [id.to_string().as_bytes(), ending].concat();
            merge_lines(&path::under(&from.join(LOGS), &name), to, &new_name)?;
        }
    }
    Ok(())
}

fn is_a_draft(name: &[u8]) -> bool {
    name.starts_with(b"tmp-") || name.starts_with(b".")
}

/// The names of the logs, and of the other files of lines beside them.
pub fn logs_in(vault: &Path) -> Result<Vec<BString>> {
    let mut names = files::names_in(&vault.join(LOGS))?;
    names.retain(|name| !is_a_draft(name));
    Ok(names)
}

/// Everything that logs name.
pub fn copy_files(from: &Path, to: &Path) -> Result<()> {
    let is_left_out =
        |name: &[u8]| is_a_draft(name) || matches!(name, b"logs" | b"format" | b"repository.json");
    copy_folder(from, to, &is_left_out)
}

fn copy_folder(from: &Path, to: &Path, is_left_out: &dyn Fn(&[u8]) -> bool) -> Result<()> {
    let mut wanted = Vec::new();
    for name in files::names_in(from)? {
        let source = path::under(from, &name);
        let target = path::under(to, &name);
        match Stat::of(&source)? {
            _ if is_left_out(&name) => {}
            Some(stat) if stat.is_folder() => {
                durable::private_folder(&target)?;
                copy_folder(&source, &target, &is_a_draft)?;
            }
            Some(stat) if stat.is_file() && is_better(&source, &stat, &target)? => {
                wanted.push(name)
            }
            _ => {}
        }
    }
    if wanted.is_empty() {
        return Ok(());
    }
    // What describes a pack must not be there before the pack.
    wanted.sort_by_key(|name| name.ends_with(b".json"));
    let drafts = files::temporary_folder_in(to, "tmp-")?;
    let mut copies = Vec::new();
    for name in &wanted {
        let draft = path::under(drafts.path(), name);
        match copy_with_its_time(&path::under(from, name), &draft) {
            // The other vault's sweep has just taken it.
            Err(_) if !files::exists(&path::under(from, name)) => {}
            copied => copies.push(copied.map(|()| draft)?),
        }
    }
    durable::sync_all(&copies)?;
    for draft in &copies {
        let target = path::under(to, path::file_name(draft));
        std::fs::rename(draft, &target).with_context(|| files::cannot_write(&target))?;
    }
    durable::sync(to)
}

fn copy_with_its_time(source: &Path, draft: &Path) -> Result<()> {
    let time = source.metadata()?.modified()?;
    files::copy(source, draft)?;
    Ok(files::open(draft)?.set_modified(time)?)
}

/// Of two files that are named by their hash, a sound one counts. Of others, the newer.
fn is_better(source: &Path, stat: &Stat, target: &Path) -> Result<bool> {
    let Some(other) = Stat::of(target)? else {
        return Ok(true);
    };
    let name = path::file_name(source);
    if name.len() != 64 {
        return Ok(stat.modified > other.modified);
    }
    let is_sound = |file| Hasher::digest_file(file).is_ok_and(|hash| *name == hash.to_string());
    let is_an_earlier_copy = stat.size == other.size && stat.modified == other.modified;
    Ok(!is_an_earlier_copy && !is_sound(target) && is_sound(source))
}

/// Adds the lines that the target's log lacks. Only for the holder of its owner's lock.
pub fn merge_log(from: &Path, to: &Path, name: &[u8]) -> Result<()> {
    merge_lines(&path::under(&from.join(LOGS), name), to, name)
}

fn merge_lines(source: &Path, to: &Path, name: &[u8]) -> Result<()> {
    /// A snapshot has the first, and a label the second.
    #[derive(Deserialize)]
    struct Order {
        stamp: Option<u64>,
        upto: Option<u64>,
    }
    let target = path::under(&to.join(LOGS), name);
    let present = files::read(&target)?.unwrap_or_default();
    let added = files::read(source)?.unwrap_or_default();
    let known: HashSet<&[u8]> = present.lines().collect();
    let mut lines: Vec<&[u8]> = added.lines().filter(|it| !known.contains(it)).collect();
    if lines.is_empty() {
        return Ok(());
    }
    lines.splice(0..0, present.lines());
    lines.retain(|line| !line.is_empty());
    lines.sort_by_cached_key(|line| {
        let order = serde_json::from_slice::<Order>(line).ok()?;
        order.stamp.or(order.upto)
    });
    let mut content = lines.join(&b'\n');
    content.push(b'\n');
    durable::private_folder(&to.join(LOGS))?;
    durable::write(&target, &content)
}
