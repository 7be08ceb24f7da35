//! Starting other programs: detached from the terminal, or standing in for wt.

use std::io::{self, IsTerminal};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

use anyhow::Result;
use libc::{c_int, c_void, siginfo_t};

use super::{files, program, system};

/// Gives a command a session of its own: no terminal can signal it, and it can prompt on none.
pub fn without_terminal(command: &mut Command) -> &mut Command {
    // SAFETY: `setsid` is async-signal-safe.
    unsafe { command.pre_exec(|| rustix::process::setsid().map(drop).map_err(Into::into)) }
}

/// A command that runs wt detached from the terminal, in `/` so that it keeps no tree in use.
pub fn background_wt() -> Result<Command> {
    let mut command = Command::new(program::own()?);
    command
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    without_terminal(&mut command);
    Ok(command)
}

/// Closes what a parent left open, as it may be waiting for the end of such a pipe. Only for the
/// very start of a process.
pub fn close_inherited_descriptors() {
    let names = files::names_in(Path::new(system::OWN_DESCRIPTORS)).unwrap_or_default();
    for descriptor in names
        .iter()
        .filter_map(|name| name.to_string().parse::<c_int>().ok())
        .filter(|fd| *fd > 2)
    {
        // SAFETY: nothing in this process owns a descriptor above the standard three yet.
        unsafe { libc::close(descriptor) };
    }
}

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// Unlike an ignored signal, a handled one is back to normal in children. One that the caller
/// ignores (`nohup`) stays ignored.
fn handle(signal: c_int, handler: Handler) {
    // SAFETY: an all-zero `sigaction` is valid, and every handler here is async-signal-safe.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        if action.sa_sigaction != libc::SIG_IGN {
            action.sa_sigaction = handler as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// Keeps this process going when its window closes.
pub fn outlive_the_terminal() {
    extern "C" fn carry_on(_: c_int, _: *mut siginfo_t, _: *mut c_void) {}
    handle(libc::SIGHUP, carry_on);
}

/// Makes a write to a closed pipe an error, not the end of the process.
pub fn survive_closed_pipes() {
    // SAFETY: ignoring a signal has no preconditions.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
}

/// The child's pid; before it starts, zero or minus a signal that is waiting for it.
static CHILD: AtomicI32 = AtomicI32::new(0);

/// Guesses whether the terminal sent a signal, on systems where the sender's pid does not show that.
/// `in_front` is the terminal's foreground process group; there is none once it has hung up.
fn is_likely_the_terminals(signal: c_int, in_front: Option<c_int>, own_group: c_int) -> bool {
    match signal {
        libc::SIGINT | libc::SIGQUIT => in_front == Some(own_group),
        libc::SIGHUP => in_front.is_none() && HAD_A_TERMINAL.load(Ordering::SeqCst),
        _ => false,
    }
}

static HAD_A_TERMINAL: AtomicBool = AtomicBool::new(false);
static WAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Passes on the signals that were meant for the child and reached only wt. The terminal and its
/// shell signal the whole job, and a second SIGHUP can kill a cleanup that the first one began.
extern "C" fn forward(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
    WAS_INTERRUPTED.store(true, Ordering::SeqCst);
    // SAFETY: the system passes a valid `siginfo_t`, and these calls are async-signal-safe.
    unsafe {
        let sender = (*info).si_pid();
        let leader = libc::getsid(0);
        let group = libc::getpgrp();
        let in_front = (0..=2)
            .map(|stream| libc::tcgetpgrp(stream))
            .find(|group| *group > 0);
        let is_the_terminals = if system::TERMINAL_SIGNALS_HAVE_A_SENDER {
            is_likely_the_terminals(signal, in_front, group)
        } else {
            sender == 0
        };
        let reached_the_job = match signal {
            libc::SIGHUP => {
                leader != libc::getpid()
                    && (is_the_terminals || sender == leader && group != leader)
            }
            _ => is_the_terminals,
        };
        match CHILD.load(Ordering::SeqCst) {
            ..=0 => CHILD.store(-signal, Ordering::SeqCst),
            child if !reached_the_job => drop(libc::kill(child, signal)),
            _ => {}
        }
    }
}

/// From now on, a signal does not end this process, but the child that it waits for or starts next.
pub fn pass_signals_on() {
    HAD_A_TERMINAL.store(
        io::stdin().is_terminal() || io::stderr().is_terminal(),
        Ordering::SeqCst,
    );
    for signal in [
        libc::SIGHUP,
        libc::SIGINT,
        libc::SIGQUIT,
        libc::SIGTERM,
        libc::SIGUSR1,
        libc::SIGUSR2,
    ] {
        handle(signal, forward);
    }
}

/// Whether a signal has come since [`pass_signals_on`].
pub fn was_interrupted() -> bool {
    WAS_INTERRUPTED.load(Ordering::SeqCst)
}

/// `wait` waits for the child with this pid.
pub fn passing_signals_to<T>(pid: u32, wait: impl FnOnce() -> T) -> T {
    let waiting = -CHILD.swap(pid as i32, Ordering::SeqCst);
    if waiting > 0 {
        // SAFETY: the pid is that of a child that has not been waited for.
        unsafe { libc::kill(pid as i32, waiting) };
    }
    let outcome = wait();
    CHILD.store(0, Ordering::SeqCst);
    outcome
}

/// Runs a command to its end. After [`pass_signals_on`], it gets this process's signals.
pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    let mut child = command.spawn()?;
    passing_signals_to(child.id(), || child.wait())
}

/// Runs a command to its end as if it were this process: same streams, same signals.
pub fn stand_in_for(command: &mut Command) -> io::Result<ExitStatus> {
    pass_signals_on();
    run(command)
}

/// The exit code that repeats a child's. If a signal killed it, the same signal ends this process.
pub fn end_like(status: ExitStatus) -> u8 {
    let Some(signal) = status.signal() else {
        return status.code().unwrap_or(2) as u8;
    };
    let no_core = rustix::process::Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    let _ = rustix::process::setrlimit(rustix::process::Resource::Core, no_core);
    // SAFETY: restoring a signal's default action and raising it have no preconditions.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    128 + signal as u8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_job_in_front_gets_ctrl_c_from_its_terminal() {
        let table = [
            (libc::SIGINT, Some(7), true),
            (libc::SIGINT, Some(8), false),
            (libc::SIGINT, None, false),
            (libc::SIGTERM, Some(7), false),
            (libc::SIGHUP, Some(7), false),
        ];
        for (signal, in_front, expected) in table {
            assert_eq!(
                is_likely_the_terminals(signal, in_front, 7),
                expected,
                "{signal} with {in_front:?} in front"
            );
        }
    }
}
