//! The files that agents' edit tools have named, in a checkout that is too wide to save whole.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;

use super::Project;
use super::clock::DAY;
use crate::git::STATE_FOLDER;
use crate::name::RepoPath;
use crate::os::time::Time;
use crate::os::{durable, files};

const FILE: &str = "named";
/// A file is no longer looked at once no tool has named it for this long.
const FOLLOWED_FOR: u64 = 30 * DAY;

/// Each file, with the time when it was last named.
fn read(common: &Path) -> Result<BTreeMap<RepoPath, Time>> {
    let list = files::read(&common.join(STATE_FOLDER).join(FILE))?.unwrap_or_default();
    let parse = |record: &[u8]| {
        let (time, file) = record.split_once_str(" ")?;
        Some((file.into(), Time(time.to_str().ok()?.parse().ok()?)))
    };
    Ok(list.split_str("\0").filter_map(parse).collect())
}

/// From the top of the main checkout.
pub fn files(common: &Path) -> Result<Vec<RepoPath>> {
    Ok(read(common)?.into_keys().collect())
}

pub fn add(project: &Project, files: impl IntoIterator<Item = RepoPath>) -> Result<()> {
    let _lock = project.lock(FILE)?;
    let now = Time::now();
    let before = read(&project.repo.common)?;
    let mut named = before.clone();
    for file in files {
        let time = named.entry(file).or_insert(now);
        if time.distance_from_now() > DAY {
            *time = now;
        }
    }
    named.retain(|_, time| now.since(*time) < FOLLOWED_FOR);
    if named == before {
        return Ok(());
    }
    let mut list = Vec::new();
    for (file, time) in named {
        list.extend([format!("{time} ").as_bytes(), &file, b"\0"].concat());
    }
    durable::write(&project.state().join(FILE), &list)
}
