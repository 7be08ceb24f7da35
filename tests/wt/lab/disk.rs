//! A file system small enough to fill, which needs no root and which nothing else can see.

use std::path::PathBuf;
use std::process::Command;
use std::{env, thread};

use assert_cmd::assert::OutputAssertExt;
use assert_fs::TempDir;

use super::contains;

const VARIABLE: &str = "WT_TEST_SMALL_DISK";

/// Runs the calling test again in user and mount namespaces of its own. There this returns the
/// disk. Here it returns `None` once that run has passed, and the caller has nothing left to do.
pub fn small_disk(megabytes: u32) -> Option<PathBuf> {
    if let Some(disk) = env::var_os(VARIABLE) {
        return Some(disk.into());
    }
    let disk = TempDir::new().unwrap();
    let run = Command::new("unshare")
        .args([
            "-rm",
            "sh",
            "-c",
            &format!(r#"mount -t tmpfs -o size={megabytes}m small "${VARIABLE}" && exec "$@""#),
            "sh",
        ])
        .arg(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .env(VARIABLE, disk.path())
        .stderr(std::io::stderr())
        .output()
        .expect("this test needs unshare");
    let report = String::from_utf8_lossy(&run.stdout);
    assert!(
        run.status.success(),
        "failed, or the system allows no user namespaces:\n{report}"
    );
    run.assert().stdout(contains("1 passed"));
    None
}
