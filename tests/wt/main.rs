//! Tries the built `wt` from outside, with real git, real shells and real terminals.

#[macro_use]
mod lab;

mod agent_messages;
mod agents;
mod archive;
mod autosave;
mod backup;
mod backup_faults;
mod backup_untrusted;
mod bad_input;
mod beside;
#[cfg(target_os = "linux")]
mod budget;
mod claude_trees;
#[cfg(target_os = "linux")]
mod cost;
#[cfg(target_os = "linux")]
mod crash;
mod crowd;
mod daily;
mod deleted;
#[cfg(target_os = "linux")]
mod file_systems;
mod findings;
mod folders;
mod forget;
mod formats;
mod giving_way;
mod growth;
mod guard;
mod guard_overwrites;
mod guard_steps;
mod guard_unseen;
mod hints;
mod hooks;
mod install;
mod keep_choice;
#[cfg(target_os = "linux")]
mod keep_crash;
mod keep_database;
mod keep_dropping;
mod keep_mending;
mod keep_model;
mod keep_steps;
mod keep_telling;
mod keeper;
mod kinds;
mod layout;
mod list;
mod log;
mod log_screen;
mod login;
mod lost_parts;
#[cfg(target_os = "linux")]
mod mac;
mod main_checkout;
mod merge;
#[cfg(target_os = "linux")]
mod merge_crash;
mod merge_random;
mod moving;
mod new;
mod output;
mod places;
mod prune;
mod random_commands;
mod random_trees;
mod regression;
mod remove;
mod request;
mod restore;
mod resume;
mod run;
mod save;
mod session;
mod setup;
mod shell;
#[cfg(target_os = "linux")]
mod shortcut;
mod show;
mod stash;
mod steps;
mod steps_data;
mod steps_git;
mod steps_random;
mod steps_submodules;
mod switch;
mod trust;
mod turns;
mod undo;
#[cfg(target_os = "linux")]
mod undo_crash;
mod undo_files;
mod undo_guard;
mod undo_random;
mod upgrade;
mod which_vault;
mod wip_days;
mod wip_guard;
mod wip_hooks;
mod wip_sessions;
mod wip_unasked;
