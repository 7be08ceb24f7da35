//! Leaving wt's refs out of the check that ends each `git fetch`.
//!
//! Git reads the commit behind every ref, only to know where it may stop looking for missing objects.
//! Since 2.41, `fetch.hideRefs` spares it some refs. The setting changes nothing else.

use anyhow::Result;
use bstr::ByteSlice;

use super::Repo;

const KEY: &str = "fetch.hiderefs";
const OURS: &str = "refs/wt";
/// The user's other values of the key stay.
const ONLY_OURS: &str = "^refs/wt$";

impl Repo {
    /// Unless a value names those refs already, as `!refs/wt` does to say no.
    pub fn hide_own_refs_from_fetch(&self) -> Result<()> {
        if self
            .config
            .all(KEY)
            .any(|value| value.trim_end_with(|last| last == '/').ends_with_str(OURS))
        {
            return Ok(());
        }
        self.git
            .edit_config("--replace-all", &[KEY, OURS, ONLY_OURS].map(str::as_bytes))
    }

    pub fn show_own_refs_to_fetch(&self) -> Result<()> {
        // A file that the config includes is the user's.
        if self
            .git
            .call(["config", "--local", "--get", KEY, ONLY_OURS])
            .answer()?
            .is_none()
        {
            return Ok(());
        }
        self.git
            .edit_config("--unset-all", &[KEY, ONLY_OURS].map(str::as_bytes))
    }
}
