//! Moving the inner vault's work out of the repository.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use bstr::ByteSlice;

use super::place::{self, copy};
use crate::os::lock::Lock;
use crate::os::{files, path};
use crate::state::{Project, TreeId};

const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub enum Inner {
    Goes,
    /// Somebody who sees no other vault is still at work.
    Stays,
}

/// Copies the inner vault into the lasting one, if there is one. True if no inner vault is left.
pub fn drain(project: &Project, fate: Inner) -> Result<bool> {
    let inner = place::inner(&project.repo.common);
    if !files::exists(&inner) {
        return Ok(true);
    }
    let Some(outer) = project.lasting_vault() else {
        return Ok(false);
    };
    for name in copy::logs_in(&inner)? {
        let owner = name.split_str(".").next().and_then(TreeId::parse);
        let lock = owner.map_or("vault-log".into(), |owner| owner.to_string());
        let Some(_owner) = Lock::within(&project.lock_file(lock)?, PATIENCE)? else {
            return Ok(false);
        };
        let _store = project.hold_store()?;
        copy::copy_files(&inner, outer)?;
        copy::merge_log(&inner, outer, &name)?;
        if fate == Inner::Goes {
            files::remove_file(&path::under(&inner.join("logs"), &name))?;
        }
    }
    if fate == Inner::Stays {
        return Ok(false);
    }
    delete_the_rest(project, &inner, outer)
}

fn delete_the_rest(project: &Project, inner: &Path, outer: &Path) -> Result<bool> {
    let Some(_store) = Lock::within(&project.lock_file("store")?, PATIENCE)? else {
        return Ok(false);
    };
    if !copy::logs_in(inner)?.is_empty() {
        return Ok(false);
    }
    copy::copy_files(inner, outer)?;
    // A label is written without the store's lock, so one may have come just now.
    let logs = inner.join("logs");
    let is_a_log = |file: &Path, _: Option<&files::Folder>| {
        file.parent() == Some(&logs) && !path::file_name(file).starts_with(b".")
    };
    files::remove_except(inner, &is_a_log)
}
