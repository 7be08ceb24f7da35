//! Lines for the next prompt, in whichever terminal shows one first.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;

use super::user;
use crate::error::OrLog;
use crate::git::locate::usual_anchor;
use crate::os::lock::Lock;
use crate::os::{files, path};
use crate::text::{show, show_lines, word};

/// The shell tests this file's size, which takes no process.
pub fn file() -> Result<PathBuf> {
    Ok(user::location()?.join("notices"))
}

/// A notice that cannot be written is only logged: it must never fail a save.
pub fn post(common: &Path, text: impl std::fmt::Display) {
    let text = show_lines(text.to_string()).replace('\n', " ");
    let line = format!("{text}\t{}", word(path::bytes(usual_anchor(common))));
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
    log::info!("{text}");
    append().or_log("that notice is lost");
}

/// The waiting notices, oldest first. They are not given again. `here` is the repository
/// that the user stands in: the commands for any other first go there.
pub fn take(here: Option<&Path>) -> Result<Vec<String>> {
    let lock = Lock::exclusive(&file()?)?;
    let waiting = files::read(&file()?)?.unwrap_or_default();
    lock.file().set_len(0)?;
    let here = here.map(|common| word(path::bytes(usual_anchor(common))));
    let for_here = |line: &[u8]| match line.split_once_str("\t") {
        Some((text, place)) if Some(show(place)) != here => {
            let text = show(text);
            text.rsplit_once(": wt ")
                .map_or(text.clone(), |(news, rest)| format!("{news}: cd {} && wt {rest}", show(place)))
        }
        Some((text, _)) => show(text),
        None => show(line),
    };
    Ok(waiting.lines().map(for_here).collect())
}
