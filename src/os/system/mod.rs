//! All that differs between Linux and macOS. Both sides give the same functions.

use std::path::PathBuf;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(target_os = "linux")]
mod inotify;
#[cfg(target_os = "linux")]
pub use inotify::Watcher;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
pub use mounts::Mounts;
#[cfg(target_os = "linux")]
mod share;

#[cfg(target_os = "macos")]
mod macos;
#[cfg(target_os = "macos")]
pub use macos::*;

/// What the system says of a live process.
pub struct Status {
    pub name: String,
    pub parent: u32,
    pub started: u64,
    /// With those of its children that have ended. Zero where they are not counted.
    pub page_faults: u64,
}

/// A process, and the paths that it holds on to.
#[derive(Clone, Debug, Default)]
pub struct Process {
    pub pid: u32,
    pub name: String,
    /// Its working folder, which bind mounts can give several paths.
    pub folders: Vec<PathBuf>,
    pub writing: Vec<PathBuf>,
    pub reading: Vec<PathBuf>,
}

pub enum FileEvent {
    Changed(PathBuf),
    /// The system dropped events: anything may have changed.
    Overflow,
}
