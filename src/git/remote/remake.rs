//! Making a deleted repository anew. These calls are a command's, so they log in as the user's git does.

use std::path::Path;

use anyhow::Result;

use crate::git::locate::Location;
use crate::git::{GitCall, Repo};
use crate::os::path;

/// Makes an empty repository in a folder that exists.
pub fn init(folder: &Path, uses_sha256: bool, is_bare: bool) -> Result<Location> {
    let format = if uses_sha256 {
        "--object-format=sha256"
    } else {
        "--object-format=sha1"
    };
    GitCall::in_folder(folder, ["init", "--quiet", format])
        .args(is_bare.then_some("--bare"))
        .run()?;
    Location::around(folder)
}

/// Fetches what a clone would. It may take long, or prompt.
pub fn fetch_everything(repo: &Repo, remote: &[u8]) -> Result<()> {
    let options = [
        "--quiet",
        "--no-write-fetch-head",
        "--no-recurse-submodules",
        "--no-auto-gc",
        "--",
    ];
    GitCall::in_folder(repo.anchor(), ["fetch"])
        .args(options)
        .arg(path::os(remote))
        .in_foreground()
        .run()
}

/// Sets the branch that `refs/remotes/REMOTE/HEAD` names, if that has been fetched.
pub fn set_remote_head(repo: &Repo, remote: &[u8], branch: &[u8]) -> Result<()> {
    repo.git
        .call(["remote", "set-head", "--"])
        .args([path::os(remote), path::os(branch)])
        .run()
}

/// Writes HEAD's files into a main checkout that has none.
pub fn check_out_for_the_first_time(repo: &Repo) -> Result<()> {
    let options = ["-m", "-u", "--no-recurse-submodules", "HEAD"];
    GitCall::in_folder(repo.anchor(), ["read-tree"])
        .args(options)
        .in_foreground()
        .run()
}
