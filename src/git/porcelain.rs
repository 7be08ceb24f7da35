//! The commands of git's that wt runs much as the user would.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::locate::Location;
use super::pack::Aside;
use super::{Call, Checkout, Oid, Repo, program};
use crate::os::path;

/// What `git worktree add` is to check out.
pub enum Start {
    NewBranchAt(Oid),
    NewBranchTracking(BString),
    ExistingBranch,
}

/// Who reads a patch.
pub enum Reader {
    /// With git's pager and the user's settings.
    Person,
    Program,
}

impl Repo {
    pub fn add_worktree(&self, folder: &Path, branch: &[u8], start: &Start) -> Result<()> {
        let mut call = Call::in_folder(self.anchor(), ["worktree", "add", "--quiet"]).in_foreground();
        if self.config.get("checkout.workers").is_none() {
            call = call.set("checkout.workers", "0");
        }
        if self.main.is_none() {
            call = call.env("GIT_DIR", &self.common);
        }
        let branch = path::os(branch);
        let call = match start {
            Start::NewBranchAt(commit) => {
                call.args(["--no-track", "-b"]).arg(branch).arg("--").arg(folder).arg(commit.to_string())
            }
            Start::NewBranchTracking(upstream) => {
                call.arg("-b").arg(branch).arg("--").arg(folder).arg(path::os(upstream))
            }
            Start::ExistingBranch => call.arg("--").arg(folder).arg(branch),
        };
        call.run()
    }

    pub fn patch_text(&self, objects: &Aside, trees: [Oid; 2]) -> Result<Vec<u8>> {
        objects.for_call(self.git.call(["diff-tree", "--patch"])).args(trees.map(String::from)).output()
    }

    /// A command that prints the patch between two trees.
    pub fn patch_command(&self, objects: &Aside, trees: [Oid; 2], reader: Reader, flags: &[&str]) -> Result<Command> {
        let call = match reader {
            Reader::Person => self.git.bare_call(["diff"]),
            Reader::Program => self.git.call(["diff-tree", "-r"]),
        };
        objects.for_call(call).args(flags).args(trees.map(String::from)).in_foreground().command()
    }
}

impl Checkout<'_> {
    /// Goes to a branch and takes the uncommitted work along. Git refuses where it would lose any.
    pub fn switch_to(&self, branch: &[u8]) -> Result<()> {
        let _note = self.git.note_locks(&[b"HEAD", b"index"]);
        let call = self.git.call(["checkout", "-q", "--no-overwrite-ignore"]);
        call.arg(path::os(branch)).arg("--").without_terminal().run()
    }
}

pub fn check_out_submodules(top: &Path, submodules: &[&[u8]]) -> Result<()> {
    let call = Call::in_folder(top, ["submodule", "--quiet", "update", "--init", "--recursive", "--checkout", "--"]);
    call.args(submodules.iter().map(|name| path::os(name))).env("GIT_LITERAL_PATHSPECS", "1").in_foreground().run()
}

pub fn version() -> Result<String> {
    let said = Call::in_folder(Path::new("/"), ["version"]).output()?;
    Ok(said.fields().nth(2).unwrap_or_default().to_str_lossy().into())
}

/// The repository of the git whose hook this is, which may have been given a `--git-dir`.
pub fn repository_of_the_hook() -> Result<Location> {
    let ask = |question| -> Result<PathBuf> {
        let answer =
            Command::new(program::real_git()?).args(["rev-parse", "--path-format=absolute", question]).output()?;
        let named = answer.stdout.strip_suffix(b"\n").context("git names no repository here")?;
        Ok(path::resolve(path::os(named).as_ref()))
    };
    Ok(Location { top: None, git_dir: ask("--git-dir")?, common: ask("--git-common-dir")? })
}
