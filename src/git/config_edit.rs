//! Changing the repository's own config, and asking which hooks the config gives git.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::Git;
use crate::os::path;

impl Git {
    pub fn add_setting(&self, key: &[u8], value: &[u8]) -> Result<()> {
        self.edit_config("--add", &[key, value])
    }

    pub fn replace_setting(&self, key: &[u8], value: &[u8]) -> Result<()> {
        self.edit_config("--replace-all", &[key, value])
    }

    pub fn remove_setting(&self, key: &[u8]) -> Result<()> {
        self.edit_config("--unset-all", &[key])
    }

    /// Removes the values of a key that match a pattern, if the repository's own file has any.
    pub fn remove_value(&self, key: &[u8], pattern: &[u8]) -> Result<()> {
        let found = self
            .call(["config", "--local", "--get"])
            .args([key, pattern].map(path::os))
            .answer()?;
        found.map_or(Ok(()), |_| self.edit_config("--unset-all", &[key, pattern]))
    }

    /// The keys of a config file that is no repository's own. Its includes are not followed.
    pub fn keys_in_config(&self, file: &Path) -> Result<Vec<BString>> {
        self.call(["config", "--list", "--name-only", "--no-includes", "--file"])
            .arg(file)
            .lines()
    }

    pub fn remove_section(&self, section: &[u8]) -> Result<()> {
        self.edit_config("--remove-section", &[section])
    }

    pub fn edit_config(&self, action: &str, words: &[&[u8]]) -> Result<()> {
        let _note = self.note_locks(&[b"config"]);
        self.call(["config", "--local", action, "--"])
            .args(words.iter().map(|word| path::os(word)))
            .run()
    }

    /// The lines of `git hook list`; none from a git that is too old for config hooks.
    pub fn config_hooks(&self, event: &str) -> Result<Option<Vec<String>>> {
        const BAD_USAGE: i32 = 129;
        let call = self.bare_call(["hook", "list", event]);
        let output = call.attempt()?;
        let listing = match output.status.code() {
            Some(BAD_USAGE) => return Ok(None),
            Some(1) => Vec::new(),
            _ => call.check(output)?,
        };
        Ok(Some(
            listing
                .lines()
                .map(|line| line.to_str_lossy().into_owned())
                .collect(),
        ))
    }

    /// Where a git that works in the folder `top` looks for hook files.
    pub fn hooks_folder(&self, top: &Path) -> Result<PathBuf> {
        let named = self
            .bare_call(["rev-parse", "--git-path", "hooks"])
            .output()?;
        Ok(top.join(path::os(named.strip_suffix(b"\n").unwrap_or(&named))))
    }
}
