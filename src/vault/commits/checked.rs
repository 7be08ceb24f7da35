//! A vault's note of which commits it was last found to have.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::reaches;
use crate::git::{Oid, Repo};
use crate::os::files;
use crate::state::Project;
use crate::vault::packs;

pub const CHECKED: &str = "checked";

/// What the last look found, so that most snapshots need none. It can be deleted at any time.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    /// The remote's default branch.
    pub upstream: Option<Oid>,
    /// The last few that were asked for.
    pub ids: Vec<Oid>,
    /// The size of the history that was too large to copy.
    pub lacking: Option<u64>,
}

impl Checked {
    pub fn file(vault: &Path) -> PathBuf {
        vault.join(packs::FOLDER).join(CHECKED)
    }

    pub fn read(vault: &Path) -> Option<Self> {
        serde_json::from_slice(&files::read(&Self::file(vault)).ok()??).ok()
    }

    /// False once the default branch has dropped a commit that it had then.
    pub fn still_holds(&self, repo: &Repo, upstream: Option<Oid>) -> bool {
        self.upstream.is_none_or(|old| reaches(repo, upstream, old))
    }
}

/// The size of the history that only the repository has, since it was too large to copy.
pub fn lacking(project: &Project) -> Option<u64> {
    project
        .vaults()
        .iter()
        .find_map(|vault| Checked::read(vault)?.lacking)
}
