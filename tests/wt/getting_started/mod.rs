//! Installing wt, loading it in a shell, and what it says.

mod bad_input;
mod everyday_cases;
mod install;
mod messages;
mod pasted_hints;
mod readme;
mod release_archive;
mod shell_integration;
