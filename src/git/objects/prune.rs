//! Weighing and deleting the objects that only some commits reach.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use bstr::ByteSlice;

use crate::git::{Oid, Repo};
use crate::os::files::{self, Stat};
use crate::os::time::Time;

/// The objects that `commits` reach and no branch, tag or remote does, or a few more.
pub fn objects_only_in(repo: &Repo, commits: &[Oid]) -> Result<Vec<Oid>> {
    if commits.is_empty() {
        return Ok(Vec::new());
    }
    let revisions = commits.iter().map(Oid::to_string);
    let call = repo.git.call([
        "rev-list",
        "--objects",
        "--no-object-names",
        "--missing=allow-any",
        "--ignore-missing",
    ]);
    call.args(["--stdin", "--not", "--branches", "--tags", "--remotes"])
        .offline()
        .input_list(revisions, b'\n')
        .ids()
}

pub fn loose_file(repo: &Repo, id: Oid) -> PathBuf {
    let name = id.to_string();
    repo.common
        .join("objects")
        .join(&name[..2])
        .join(&name[2..])
}

/// The room that objects take.
pub fn disk_usage(repo: &Repo, objects: &[Oid]) -> Result<u64> {
    let mut room = 0;
    let mut packed = Vec::new();
    for id in objects {
        match Stat::of(&loose_file(repo, *id))? {
            Some(stat) => room += files::in_blocks(stat.size),
            None => packed.push(id.to_string()),
        }
    }
    if !packed.is_empty() {
        let call = repo
            .git
            .call(["cat-file", "--buffer", "--batch-check=%(objectsize:disk)"])
            .offline();
        let sizes = call.input_list(packed, b'\n').lines()?;
        room += sizes
            .iter()
            .filter_map(|size| size.to_str().ok()?.parse::<u64>().ok())
            .sum::<u64>();
    }
    Ok(room)
}

/// Deletes those of `objects` that are loose, that git finds unreachable, and that nothing has
/// written since `time`. Git would keep them for two more weeks. Returns how many went.
pub fn prune(repo: &Repo, objects: &[Oid], time: Time) -> Result<u64> {
    let mut loose = Vec::new();
    for id in objects {
        loose.extend(Stat::of(&loose_file(repo, *id))?.map(|stat| (*id, stat.modified)));
    }
    if loose.is_empty() || repo.config.flag("extensions.preciousobjects") == Some(true) {
        return Ok(0);
    }
    let listing = repo
        .git
        .call(["prune", "--dry-run", &format!("--expire=@{time} +0000")])
        .offline()
        .lines()?;
    let unreachable: HashSet<Oid> = listing
        .iter()
        .filter_map(|line| Oid::parse(line.fields().next()?).ok())
        .collect();
    let mut deleted = 0;
    for (id, modified) in loose.into_iter().filter(|(id, _)| unreachable.contains(id)) {
        let file = loose_file(repo, id);
        let doomed = file.with_file_name(format!("tmp_obj_wt{id}"));
        // Git touches an object that it wants again, or writes it anew if it is gone. Looking
        // only after the rename leaves no moment in which a `git add` could lose it.
        if std::fs::rename(&file, &doomed).is_ok() {
            match Stat::of(&doomed)? {
                Some(stat) if stat.modified != modified => std::fs::rename(&doomed, &file)?,
                _ => {
                    files::remove_file(&doomed)?;
                    deleted += 1;
                }
            }
        }
    }
    Ok(deleted)
}
