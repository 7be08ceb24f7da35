//! Life beside git: the guard, the hooks and the `wip:` commit.

mod guard;
mod guard_overwrites;
mod guard_passthrough;
mod guard_random;
mod guard_steps;
mod hooks;
mod other_programs;
mod repository_formats;
mod untrusted_repositories;
mod wip_guard;
mod wip_hooks;
mod wip_random;
mod wip_untracked_files;
