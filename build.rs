//! Compiles the guard's shim as a small static program. Every git command starts it, and loading
//! all of wt with its libraries would nearly double the time of a quick one.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=src/guard/shim");
    let setting = |name| env::var_os(name).unwrap_or_default();
    let shim = PathBuf::from(setting("OUT_DIR")).join("shim");
    let mut rustc = Command::new(setting("RUSTC"));
    rustc
        .args(["src/guard/shim/main.rs", "--edition=2024", "--target"])
        .arg(setting("TARGET"))
        .arg("-o")
        .arg(&shim);
    rustc.args([
        "-Copt-level=s",
        "-Cpanic=abort",
        "-Clto",
        "-Cstrip=symbols",
        "-Ctarget-feature=+crt-static",
    ]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    if !rustc.status().is_ok_and(|status| status.success()) {
        println!(
            "cargo::warning=the small git shim did not build (no static libc?); wt itself will stand in, more slowly"
        );
        fs::write(shim, "")?;
    }
    Ok(())
}
