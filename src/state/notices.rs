//! Lines for the next prompt, in whichever terminal shows one first.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::Result;
use bstr::ByteSlice;

use super::user;
use crate::os::files;
use crate::os::lock::Lock;
use crate::text::{show, show_lines};

/// The shell tests this file's size, which takes no process.
pub fn file() -> Result<PathBuf> {
    Ok(user::location()?.join("notices"))
}

/// A notice that cannot be written is dropped: it must never fail a save.
pub fn post(text: impl std::fmt::Display) {
    let line = show_lines(text.to_string()).replace('\n', " ");
    let append = || -> Result<()> {
        user::folder()?;
        let _lock = Lock::exclusive(&file()?)?;
        if !files::read(&file()?)?.unwrap_or_default().lines().any(|posted| posted == line.as_bytes()) {
            std::fs::OpenOptions::new()
                .append(true)
                .mode(0o600)
                .open(file()?)?
                .write_all(format!("{line}\n").as_bytes())?;
        }
        Ok(())
    };
    let _ = append();
}

/// The waiting notices, oldest first. They are not given again.
pub fn take() -> Result<Vec<String>> {
    let lock = Lock::exclusive(&file()?)?;
    let waiting = files::read(&file()?)?.unwrap_or_default();
    lock.file().set_len(0)?;
    Ok(waiting.lines().map(show).collect())
}
