//! Finding the commits that have a file or a text.

use anyhow::Result;

use crate::git::{Git, GitCall, Oid};
use crate::name::RepoPath;
use crate::os::path;

impl Git {
    /// The commits that add or change a file at these places, newest first.
    pub fn commits_that_write(&self, places: &[RepoPath], more_tips: &[Oid]) -> Result<Vec<Oid>> {
        let literally = |place: &RepoPath| [b":(top,literal)", place.as_slice()].concat();
        let pathspecs: Vec<Vec<u8>> = places.iter().map(literally).collect();
        self.log_of_everything(more_tips)
            .args(["--full-history", "--diff-filter=AMT", "--"])
            .args(pathspecs.iter().map(|pathspec| path::os(pathspec)))
            .ids()
    }

    /// The commits in which a text came, newest first.
    pub fn commits_that_add(&self, text: &[u8], more_tips: &[Oid]) -> Result<Vec<Oid>> {
        let came_or_went = self
            .log_of_everything(more_tips)
            .args(["--text", "--diff-filter=AMT", "-S"])
            .arg(path::os(text))
            .arg("--")
            .ids()?;
        let mut found = Vec::new();
        for commit in came_or_went {
            let grep = self
                .call([
                    "grep",
                    "--quiet",
                    "--fixed-strings",
                    "--no-recurse-submodules",
                    "-e",
                ])
                .arg(path::os(text))
                .args([&commit.to_string(), "--", ":/"]);
            found.extend(grep.offline().answer()?.map(|_| commit));
        }
        Ok(found)
    }

    fn log_of_everything(&self, more_tips: &[Oid]) -> GitCall {
        self.call(["log", "--format=%H", "--no-patch", "--no-show-signature"])
            .args(["--no-follow", "--no-renames", "--no-textconv", "--root"])
            .args(["--ignore-missing", "--all", "--reflog", "--stdin"])
            .input_list(more_tips.iter().map(Oid::to_string), b'\n')
            .offline()
    }
}
