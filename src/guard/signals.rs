//! What a process inherits and must hand on unchanged: an ignored SIGPIPE, and closed streams.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::os::child;

static CALLER_IGNORES_SIGPIPE: AtomicBool = AtomicBool::new(false);

/// Does the job of Rust's runtime, in a way that a program started later cannot notice.
pub(super) fn prepare_process() {
    // SAFETY: an all-zero `sigaction` is valid, and a null action only asks for the current one.
    let inherited = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGPIPE, std::ptr::null(), &mut action);
        action.sa_sigaction
    };
    CALLER_IGNORES_SIGPIPE.store(inherited == libc::SIG_IGN, Ordering::Relaxed);
    child::survive_closed_pipes();
    // A file opened later would take a closed stream's number, and get its messages.
    for stream in 0..=2 {
        // SAFETY: the path is a C string, and the descriptor is meant to stay open.
        unsafe {
            if libc::fcntl(stream, libc::F_GETFD) == -1 {
                libc::open(c"/dev/null".as_ptr(), libc::O_RDWR | libc::O_CLOEXEC);
            }
        }
    }
}

/// Rust resets SIGPIPE for every program that it starts, even if wt's caller ignored it.
pub fn keep_inherited_signals(command: &mut Command) -> &mut Command {
    if CALLER_IGNORES_SIGPIPE.load(Ordering::Relaxed) {
        let ignore_again = || {
            child::survive_closed_pipes();
            Ok(())
        };
        // SAFETY: `signal` is async-signal-safe.
        unsafe { command.pre_exec(ignore_again) };
    }
    command
}
