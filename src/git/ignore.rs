//! What git ignores. Git is asked, since every other reader of its rules differs somewhere.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, bail};
use bstr::{BString, ByteSlice};

use super::Checkout;
use super::command::fields;
use crate::text::show;

impl Checkout<'_> {
    /// Those of `paths` that the ignore rules match, tracked or not.
    pub fn ignored<'p>(&self, paths: impl IntoIterator<Item = &'p BString>) -> Result<HashSet<BString>> {
        // The prefix keeps a name such as `:(top)x` from being read as a pathspec.
        let paths: Vec<Vec<u8>> = paths.into_iter().map(|path| [b"./", path.as_slice()].concat()).collect();
        if paths.is_empty() {
            return Ok(HashSet::new());
        }
        let call = self
            .git
            .call(["check-ignore", "--no-index", "-z", "--stdin"])
            .env("LC_ALL", "C")
            .env("GIT_FLUSH", "0")
            .input_list(paths, 0);
        let output = call.attempt()?;
        // Git only warns, and then a secret would pass for an untracked file.
        if let Some(warning) = output.stderr.lines().find(|line| line.contains_str(".gitignore': Permission denied")) {
            bail!("{}", show(warning));
        }
        let matched = if output.status.code() == Some(1) { Vec::new() } else { call.check(output)? };
        Ok(fields(&matched).map(|path| path.strip_prefix(b"./").unwrap_or(path).into()).collect())
    }

    /// The untracked files that a file of patterns in gitignore syntax matches.
    pub fn untracked_matching(&self, patterns: &Path) -> Result<Vec<BString>> {
        let listing =
            self.git.call(["ls-files", "-z", "--others", "--ignored", "--exclude-from"]).arg(patterns).output()?;
        Ok(fields(&listing).map(BString::from).collect())
    }
}
