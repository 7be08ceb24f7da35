//! Steps, and going back: `undo`, `redo`, `log`, `show` and single files.

#[cfg(target_os = "linux")]
mod crashes;
mod data_files;
mod git_commands;
mod git_state;
mod log;
mod log_screen;
mod random_authors;
mod random_undo_redo;
mod show;
mod single_files;
mod steps;
mod submodules;
mod undo_redo;
