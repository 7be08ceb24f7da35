//! The `git` on PATH: it becomes the real git at once, or hands over to the installed wt.
//!
//! This folder is also compiled alone (see `build.rs`), so it uses nothing but `std`.

pub mod next_git;
pub mod parked;
pub mod subcommand;
pub mod words;

use std::ffi::{CStr, CString, OsStr, OsString, c_char, c_int};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use next_git::NextGit;

// A shim outlives the wt that installed it, so these four must never change.
pub const LINK: &str = ".wt";
pub const HAND_OVER: &str = "__git";
pub const PROBE: &str = "__guard-probe";
pub const PROBE_ANSWER: &str = "wt guards git\n";

unsafe extern "C" {
    fn execvp(program: *const c_char, argv: *const *const c_char) -> c_int;
}

/// # Safety
///
/// `argv` points to `argc` C strings.
pub unsafe fn arguments(argc: c_int, argv: *const *const c_char) -> Vec<OsString> {
    // SAFETY: the caller vouches for each pointer below `argc`.
    let arg = |n| unsafe { CStr::from_ptr(*argv.add(n)) };
    (0..argc as usize)
        .map(|n| OsStr::from_bytes(arg(n).to_bytes()).into())
        .collect()
}

/// Returns only if there is no git to run, with the status that a shell would give.
pub fn run(name: &Path, args: &[OsString]) -> u8 {
    if let Some(guard) = subcommand::guard_behind(name) {
        let Some((program, path)) = subcommand::find(guard, name) else {
            return complain("found no such program", 127);
        };
        // SAFETY: the shim starts no thread.
        unsafe { std::env::set_var("PATH", path) };
        return complain(
            &format!("cannot run {program:?}: {}", exec(&program, args)),
            126,
        );
    }
    if !words::is_harmless(args) && !is_wts_own_call() {
        hand_over(args);
    }
    let Some(git) = NextGit::find() else {
        return complain("found no real git on PATH", 127);
    };
    for (name, value) in git.variables() {
        // SAFETY: the shim starts no thread.
        unsafe { std::env::set_var(name, value) };
    }
    let error = exec(&git.program, args);
    complain(&format!("cannot run {:?}: {error}", git.program), 126)
}

fn complain(cause: &str, status: u8) -> u8 {
    let _ = writeln!(
        io::stderr(),
        "error: wt's guard {cause}\nhint: install git 2.39 or later, and put it on PATH"
    );
    status
}

/// Unlike `Command::exec`, this leaves SIGPIPE as the caller set it.
fn exec(program: &Path, args: &[OsString]) -> io::Error {
    let words = std::iter::once(program.as_os_str()).chain(args.iter().map(OsString::as_os_str));
    let Ok(words) = words
        .map(|word| CString::new(word.as_bytes()))
        .collect::<Result<Vec<_>, _>>()
    else {
        return io::ErrorKind::InvalidInput.into();
    };
    let argv: Vec<*const c_char> = words
        .iter()
        .map(|word| word.as_ptr())
        .chain([std::ptr::null()])
        .collect();
    // SAFETY: `argv` is a list of C strings that ends in a null pointer, and `words` keeps them alive.
    unsafe { execvp(argv[0], argv.as_ptr()) };
    io::Error::last_os_error()
}

/// wt takes the guard off PATH for its own calls, but a wrapper may know the way back.
fn is_wts_own_call() -> bool {
    std::env::var_os("WT_INSIDE").is_some() && !next_git::is_guard_on_path()
}

/// Returns only if wt is gone.
fn hand_over(args: &[OsString]) {
    let Ok(own) = std::env::current_exe() else {
        return;
    };
    let Some(folder) = own.parent() else { return };
    let Ok(wt) = std::fs::read_link(folder.join(LINK)) else {
        return;
    };
    if is_current(folder) || is_wt(&wt, folder) {
        exec(&wt, &[&[HAND_OVER.into()], args].concat());
    }
}

/// Whether the shim was installed by the very file that its link names, whose time it was given.
pub fn is_current(folder: &Path) -> bool {
    let time = |name| {
        std::fs::metadata(folder.join(name))
            .and_then(|file| file.modified())
            .ok()
    };
    time("git").is_some_and(|shim| Some(shim) == time(LINK))
}

/// Other programs are called wt too, and one of them may have taken this one's place.
fn is_wt(program: &Path, guard_folder: &Path) -> bool {
    let answer = Command::new(program)
        .arg(PROBE)
        .arg(guard_folder)
        .stdin(Stdio::null())
        .process_group(0)
        .output();
    answer.is_ok_and(|answer| answer.stdout == PROBE_ANSWER.as_bytes())
}
