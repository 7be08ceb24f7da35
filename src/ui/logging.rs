//! Where the `log` macros write. A command shows warnings, and with `WT_LOG=debug` all that it does.
//! The keeper has no terminal, and keeps a small file.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use anyhow::Result;
use log::{Level, LevelFilter, Log, Metadata, Record};

use super::terminal;
use crate::state::user;
use crate::text::{show, without_passwords};

/// Past this size the file is put aside, in place of the one before it.
const LARGEST: u64 = 128 << 10;

static FILE: OnceLock<PathBuf> = OnceLock::new();

struct Logger;

pub fn file() -> Result<PathBuf> {
    Ok(user::location()?.join("keeper.log"))
}

pub fn start() {
    let asked = std::env::var("WT_LOG")
        .ok()
        .and_then(|level| level.parse().ok());
    if log::set_logger(&Logger).is_ok() {
        log::set_max_level(asked.unwrap_or(LevelFilter::Warn));
    }
}

/// For a process in the background.
pub fn send_to_file() {
    if let Ok(file) = user::folder().and_then(|_| file()) {
        FILE.get_or_init(|| file);
        log::set_max_level(log::max_level().max(LevelFilter::Info));
    }
}

fn append(file: &Path, message: &str) -> std::io::Result<()> {
    if file.metadata().is_ok_and(|found| found.len() > LARGEST) {
        std::fs::rename(file, file.with_added_extension("old"))?;
    }
    let time = humantime::format_rfc3339_seconds(SystemTime::now().max(SystemTime::UNIX_EPOCH));
    let line = format!("{time} [{}] {}\n", std::process::id(), show(message));
    std::fs::OpenOptions::new()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(file)?
        .write_all(line.as_bytes())
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("wt::")
    }

    fn log(&self, record: &Record) {
        match FILE.get() {
            _ if !self.enabled(record.metadata()) => {}
            // There is nowhere left to tell that the log cannot be written.
            Some(file) => drop(append(file, &without_passwords(&record.args().to_string()))),
            None if record.level() <= Level::Warn => terminal::warn(record.args()),
            None => terminal::say(format!("wt: {}", record.args())),
        }
    }

    fn flush(&self) {}
}
