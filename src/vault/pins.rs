//! The git objects that an owner keeps besides its snapshots: what a removed tree's reflog reached.

use anyhow::Result;
use bstr::ByteSlice;

use super::log;
use crate::git::{Oid, Repo};
use crate::os::files;
use crate::state::{Project, TreeId};

pub const PINS: &str = ".pins";

pub fn of(repo: &Repo, owner: TreeId) -> Result<Vec<Oid>> {
    let mut pins = Vec::new();
    for file in log::files_to_read(repo, owner, PINS) {
        let content = files::read(&file)?.unwrap_or_default();
        pins.extend(content.lines().filter_map(|line| Oid::parse(line).ok()));
    }
    pins.sort();
    pins.dedup();
    Ok(pins)
}

/// The caller sees to it that the vault has the objects themselves.
pub fn set(project: &Project, owner: TreeId, pins: &[Oid]) -> Result<()> {
    let file = log::file_to_write(project, owner, PINS)?;
    super::lines::write(&file, pins.iter().map(|id| id.to_string().into()).collect())?;
    for other in log::files_of(&project.repo, owner, PINS) {
        if other != file {
            files::remove_file(&other)?;
        }
    }
    Ok(())
}
