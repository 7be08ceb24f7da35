//! Where wt's own calls of git run, and with which settings.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::BString;

use crate::git::GitCall;
use crate::os::spelling::folded;

/// Settings for all of wt's own calls: nothing else runs, and every write reaches the disk.
const PLUMBING: &[(&str, &str)] = &[
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("core.ignoreStat", "false"),
    ("core.safecrlf", "false"),
    ("core.fsync", "loose-object,pack,pack-metadata,reference"),
    ("core.fsyncMethod", "batch"),
    ("core.bigFileThreshold", "8m"),
    ("core.filesRefLockTimeout", "3000"),
    ("core.packedRefsTimeout", "5000"),
    ("reftable.lockTimeout", "5000"),
    ("log.showSignature", "false"),
    ("i18n.logOutputEncoding", "UTF-8"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
];

/// Where git is to run, and with which settings overridden.
#[derive(Clone, Debug)]
pub struct Git {
    pub common: PathBuf,
    pub git_dir: PathBuf,
    work_tree: Option<PathBuf>,
    overrides: Arc<Vec<(BString, BString)>>,
    offline: bool,
    /// A loose ref is a file, so on such a volume it answers to any spelling.
    pub ignores_case: bool,
}

impl Git {
    pub fn new(common: &Path) -> Self {
        Self {
            common: common.to_owned(),
            git_dir: common.to_owned(),
            work_tree: None,
            overrides: Arc::default(),
            offline: false,
            ignores_case: false,
        }
    }

    pub fn with_overrides(self, overrides: Vec<(BString, BString)>) -> Self {
        Self {
            overrides: Arc::new(overrides),
            ..self
        }
    }

    pub fn offline(self) -> Self {
        Self {
            offline: true,
            ..self
        }
    }

    pub fn is_same_name(&self, one: &[u8], other: &[u8]) -> bool {
        one == other || self.ignores_case && folded(one) == folded(other)
    }

    pub fn with_git_dir(&self, git_dir: &Path) -> Self {
        Self {
            git_dir: git_dir.to_owned(),
            work_tree: None,
            ..self.clone()
        }
    }

    pub fn with_work_tree(&self, work_tree: &Path) -> Self {
        Self {
            work_tree: Some(work_tree.to_owned()),
            ..self.clone()
        }
    }

    /// One of wt's own calls: no hook runs, and the terminal's signals do not reach it.
    pub fn call<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> GitCall {
        let mut call = PLUMBING
            .iter()
            .fold(self.bare_call(args), |call, (key, value)| {
                call.set(*key, *value)
            });
        call = self.overrides.iter().fold(call, |call, (key, value)| {
            call.set(key.clone(), value.clone())
        });
        // The reflog wants a name, and git would ask the network for the host's.
        call = call
            .env("GIT_COMMITTER_NAME", "wt")
            .env("GIT_COMMITTER_EMAIL", "wt@localhost");
        call = call
            .env("GIT_NO_REPLACE_OBJECTS", "1")
            .env("GIT_OPTIONAL_LOCKS", "0")
            .without_prompts();
        if self.offline { call.offline() } else { call }
    }

    /// A file that does not exist, for a call that would spend most of its time reading a large index.
    pub fn no_index(&self) -> PathBuf {
        self.common.join("wt-no-index")
    }

    /// A call with the user's settings untouched.
    pub fn bare_call<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> GitCall {
        // Without a work tree, git runs in its git folder, so that it keeps no tree in use.
        let call = GitCall::in_folder(self.work_tree.as_deref().unwrap_or(&self.git_dir), args)
            .env("GIT_DIR", &self.git_dir);
        match &self.work_tree {
            Some(work_tree) => call.env("GIT_WORK_TREE", work_tree),
            None => call,
        }
    }
}
