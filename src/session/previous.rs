//! Where each session stood before wt last moved it, for `wt switch -`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;

use super::register;
use crate::os::process::Identity;
use crate::os::{durable, files, path};
use crate::state::user;

fn file_name(session: &Identity) -> String {
    format!("{}-{}", session.pid, session.started)
}

pub fn folder() -> Option<PathBuf> {
    let file = user::location()
        .ok()?
        .join("previous")
        .join(file_name(&register::current()?));
    Some(path::os(&files::read(&file).ok()??).into())
}

pub fn remember(place: &Path) -> Result<()> {
    let Some(session) = register::current() else {
        return Ok(());
    };
    let all = user::folder()?.join("previous");
    durable::private_folder(&all)?;
    for name in files::names_in(&all)? {
        let pid = name
            .to_str_lossy()
            .split('-')
            .next()
            .and_then(|pid| pid.parse().ok());
        if pid
            .is_some_and(|pid| Identity::of(pid).is_none_or(|process| name != file_name(&process)))
        {
            files::remove_file(&path::under(&all, &name))?;
        }
    }
    durable::write_unsynced(&all.join(file_name(&session)), path::bytes(place))
}
