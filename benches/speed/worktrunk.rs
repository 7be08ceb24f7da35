//! The peer, installed on first use into the cache folder.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::support::process::measure;
use crate::support::sandbox::{Sandbox, cache_folder};

const VERSION: &str = "0.67.0";

pub fn binary() -> Result<PathBuf> {
    let root = cache_folder()?.join("worktrunk");
    let binary = root.join("bin/wt");
    if !binary.exists() {
        eprintln!(
            "Installing worktrunk {VERSION} into {}, once.",
            root.display()
        );
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo
            .args([
                "install",
                "worktrunk",
                "--locked",
                "--version",
                VERSION,
                "--root",
            ])
            .arg(&root);
        // Its binary is called wt too, and must not be built over ours.
        cargo
            .env_remove("CARGO_TARGET_DIR")
            .env_remove("CARGO_BUILD_TARGET_DIR");
        ensure!(cargo.status()?.success(), "cannot install worktrunk");
    }
    Ok(binary)
}

pub fn version(sandbox: &Sandbox) -> Result<String> {
    let binary = binary()?;
    let (_, version) = measure(&mut sandbox.command(sandbox.root(), &binary, &["--version"])?)?;
    ensure!(
        version.ends_with(VERSION),
        "{} is {version}, not {VERSION}: delete it",
        binary.display()
    );
    Ok(format!("worktrunk {VERSION}"))
}
