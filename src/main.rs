//! The program: git's guard when it is called `git`, and wt otherwise.

// Rust's own entry point ignores SIGPIPE and opens closed streams. Git must inherit both as they were.
#![cfg_attr(not(test), no_main)]

use std::ffi::{CStr, OsStr, OsString, c_char, c_int};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

// Each shared library that is not loaded makes every guarded git call quicker.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

/// The status for a failure, which a panic is too.
const FAILURE: u8 = 2;

/// # Safety
///
/// `argv` points to `argc` C strings.
#[cfg_attr(not(test), unsafe(no_mangle))]
#[cfg_attr(test, allow(dead_code))]
unsafe extern "C" fn main(argc: c_int, argv: *const *const c_char) -> c_int {
    // SAFETY: the caller vouches for each pointer below `argc`.
    let arg = |n| unsafe { CStr::from_ptr(*argv.add(n)) };
    let args: Vec<OsString> = (0..argc as usize).map(|n| OsStr::from_bytes(arg(n).to_bytes()).into()).collect();
    wt::guard::prepare_process();
    let status = std::panic::catch_unwind(|| wt::guard::intercept(&args).unwrap_or_else(|| wt::commands::main(args)));
    let _ = std::io::stdout().flush();
    status.unwrap_or(FAILURE).into()
}
