//! When and how work is saved: by hand, by autosave, and at the end of a session.

mod autosave;
mod concurrency;
#[cfg(target_os = "linux")]
mod crashes;
mod databases;
mod diagnostics;
#[cfg(target_os = "linux")]
mod file_systems;
#[cfg(target_os = "linux")]
mod idle_cost;
mod keeper_failures;
mod large_files;
#[cfg(target_os = "linux")]
mod macos;
mod main_checkout;
#[cfg(target_os = "linux")]
mod quick_snapshots;
mod resume;
mod save;
mod session_end;
mod snapshot_only;
mod stash_mode;
