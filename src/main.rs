//! The program: git's guard when it is started as that, and wt otherwise.

// Rust's own entry point ignores SIGPIPE and opens closed streams. Git must inherit both as they were.
#![cfg_attr(not(test), no_main)]

use std::ffi::{c_char, c_int};
use std::io::Write;

/// The status for a failure, which a panic is too.
const FAILURE: u8 = 2;

#[cfg_attr(not(test), unsafe(no_mangle))]
#[cfg_attr(test, allow(dead_code))]
unsafe extern "C" fn main(argc: c_int, argv: *const *const c_char) -> c_int {
    // SAFETY: these are the arguments of a C `main`.
    let args = unsafe { wt::arguments(argc, argv) };
    let status =
        std::panic::catch_unwind(|| wt::intercept(&args).unwrap_or_else(|| wt::main(args)));
    let _ = std::io::stdout().flush();
    status.unwrap_or(FAILURE).into()
}
