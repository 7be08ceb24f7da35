//! The shim as a small program of its own, which `build.rs` compiles and wt embeds.

#![no_main]

#[path = "mod.rs"]
mod shim;

use std::ffi::{c_char, c_int};

#[unsafe(no_mangle)]
unsafe extern "C" fn main(argc: c_int, argv: *const *const c_char) -> c_int {
    // SAFETY: these are the arguments of a C `main`.
    let args = unsafe { shim::arguments(argc, argv) };
    let Some((name, args)) = args.split_first() else {
        return 127;
    };
    shim::run(name.as_ref(), args).into()
}
