//! Running a test again in a user namespace of its own, where it may mount a disk or act as root.

use std::path::PathBuf;
use std::process::Command;
use std::{env, thread};

use assert_cmd::assert::OutputAssertExt;
use assert_fs::TempDir;

use super::contains;

const DISK: &str = "WT_TEST_SMALL_DISK";

/// A file system small enough to fill, which needs no root and which nothing else can see.
///
/// Runs the calling test again. There this returns the disk. Here it returns `None` once that run
/// has passed, and the caller has nothing left to do.
pub fn small_disk(megabytes: u32) -> Option<PathBuf> {
    if let Some(disk) = env::var_os(DISK) {
        return Some(disk.into());
    }
    let disk = TempDir::new().unwrap();
    let mount = format!(r#"mount -t tmpfs -o size={megabytes}m small "${DISK}" && exec "$@""#);
    let mut unshare = Command::new("unshare");
    unshare
        .args(["-rm", "sh", "-c", &mount, "sh"])
        .env(DISK, disk.path());
    run_this_test_by(unshare, "the system allows no user namespaces");
    None
}

/// Whether the calling test is root. If not, it has just run again as root in a namespace, and
/// passed.
pub fn runs_as_root() -> bool {
    if rustix::process::geteuid().is_root() {
        return true;
    }
    let mut unshare = Command::new("unshare");
    unshare.args(["--map-auto", "--map-root-user"]);
    run_this_test_by(unshare, "you are not root and have no range in /etc/subuid");
    false
}

fn run_this_test_by(mut launcher: Command, obstacle: &str) {
    let run = launcher
        .arg(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .stderr(std::io::stderr())
        .output()
        .expect("this test needs unshare");
    let report = String::from_utf8_lossy(&run.stdout);
    assert!(run.status.success(), "failed, or {obstacle}:\n{report}");
    run.assert().stdout(contains("1 passed"));
}
