//! An open repository, and reading the HEAD of any of its worktrees.

use std::collections::VecDeque;
use std::ops::Deref;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result, bail};
use bstr::{BStr, BString, ByteSlice};

use super::database::Database;
use super::locate::{Location, is_plain, plain_folder_of, usual_anchor};
use super::{Algorithm, Config, Git, GitCall, GitError, Oid};
use crate::error::Hint;
use crate::name::BranchName;
use crate::os::{account, files, path};
use crate::text::{show, show_path};

/// Which programs git may start on wt's behalf.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Programs {
    /// The filters that any config names.
    All,
    /// None that the repository's own config names, and nothing over the network.
    UsersOwn,
}

pub struct Repo {
    /// None in a bare repository.
    pub main: Option<PathBuf>,
    pub config: Config,
    pub programs: Programs,
    /// Where its saved work is, once that has been found.
    pub vault: OnceLock<PathBuf>,
    pub earlier_vaults: OnceLock<Vec<PathBuf>>,
    database: Database,
    pub default_branch: OnceLock<DefaultBranch>,
    pub recent_trees: Mutex<VecDeque<(Oid, Arc<[u8]>)>>,
}

/// A repository is its refs and objects, with a config.
impl Deref for Repo {
    type Target = Database;

    fn deref(&self) -> &Database {
        &self.database
    }
}

#[derive(Clone, Debug, Default)]
pub struct DefaultBranch {
    pub name: Option<BranchName>,
    pub remote: Option<BString>,
    pub ignores_case: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    /// None on a branch with no commit yet.
    pub commit: Option<Oid>,
    /// Without `refs/heads/`. None if detached.
    pub branch: Option<BranchName>,
}

impl Repo {
    pub fn open(location: &Location, programs: Programs) -> Result<Self> {
        let common = location.common.clone();
        // Naming the git folder turns off git's check of its owner, so ask for that check.
        if common
            .metadata()
            .with_context(|| files::cannot_read(&common))?
            .uid()
            != account::own_id()
        {
            let folder = location.top.as_deref().unwrap_or(usual_anchor(&common));
            GitCall::in_folder(folder, ["rev-parse", "--git-dir"])
                .run()
                .or_explain(GitError::UnsafeOwner)?;
        }
        let config = Config::read(&Git::new(&common).offline())?;
        let main = if let Some(folder) = plain_folder_of(&common) {
            Some(folder)
        } else if config.flag("core.bare") == Some(true) {
            None
        } else if common.ends_with(".git") {
            common.parent().map(Path::to_owned)
        } else if let Some(folder) = config.get("core.worktree") {
            Some(path::resolve(&path::under(&common, folder)))
        } else if location.is_linked() {
            None
        } else {
            location.top.clone()
        };
        let algorithm = if config
            .get("extensions.objectformat")
            .is_some_and(|name| name == "sha256")
        {
            Algorithm::Sha256
        } else {
            Algorithm::Sha1
        };
        let database = Database::open(&common, &restrained(&common, &config, programs), algorithm);
        Ok(Self {
            main,
            config,
            programs,
            database,
            vault: OnceLock::new(),
            earlier_vaults: OnceLock::new(),
            default_branch: OnceLock::new(),
            recent_trees: Mutex::default(),
        })
    }

    /// A bare repository that wt has made for itself, so that its config need not be read.
    pub fn of_its_own(git: &Git, algorithm: Algorithm) -> Self {
        let database = Database::open(&git.common, git, algorithm);
        Self {
            main: None,
            config: Config::default(),
            programs: Programs::All,
            database,
            vault: OnceLock::new(),
            earlier_vaults: OnceLock::new(),
            default_branch: OnceLock::new(),
            recent_trees: Mutex::default(),
        }
    }

    /// The main checkout, or the bare repository: what relative paths start from.
    pub fn anchor(&self) -> &Path {
        self.main.as_deref().unwrap_or(&self.common)
    }

    /// Whether it stands for a folder that is in no repository.
    pub fn is_plain(&self) -> bool {
        is_plain(&self.common)
    }

    pub fn has_reftable(&self) -> bool {
        self.config
            .get("extensions.refstorage")
            .is_some_and(|format| format != "files")
    }

    fn read_head(&self, git_dir: &Path) -> Result<BString> {
        if self.has_reftable() {
            let git = self.git.with_git_dir(git_dir);
            return Ok(match git.call(["symbolic-ref", "-q", "HEAD"]).answer()? {
                Some(name) => [b"ref: ", name.trim()].concat().into(),
                None => git
                    .call(["rev-parse", "--verify", "HEAD"])
                    .output()?
                    .trim()
                    .into(),
            });
        }
        let file = git_dir.join("HEAD");
        // Under `core.preferSymlinkRefs`.
        if let Some(name) = files::link_target(&file)
            .ok()
            .filter(|target| target.starts_with(b"refs/"))
        {
            return Ok([b"ref: ", name.as_slice()].concat().into());
        }
        Ok(files::read(&file)?
            .with_context(|| format!("{} is missing", show_path(&file)))?
            .trim()
            .into())
    }

    pub fn branch_of(&self, git_dir: &Path) -> Result<Option<BranchName>> {
        Ok(self
            .read_head(git_dir)?
            .strip_prefix(b"ref: refs/heads/")
            .map(BranchName::from))
    }

    pub fn head_of(&self, git_dir: &Path) -> Result<Head> {
        let head = self.read_head(git_dir)?;
        let Some(name) = head.strip_prefix(b"ref: ") else {
            let commit = Oid::parse(&head)
                .with_context(|| format!("{} is damaged", show_path(&git_dir.join("HEAD"))))?;
            return Ok(Head {
                commit: Some(commit),
                branch: None,
            });
        };
        let commit = self.resolve(name)?;
        if commit.is_none() && !self.has_reftable() && path::under(&self.common, name).is_file() {
            bail!("the ref {} is damaged", show(name));
        }
        Ok(Head {
            commit,
            branch: name.strip_prefix(b"refs/heads/").map(BranchName::from),
        })
    }
}

/// Git with the hooks of config files off, as `core.hooksPath` does not reach those, and without
/// the programs that are not to run.
pub fn restrained(common: &Path, config: &Config, programs: Programs) -> Git {
    let mut overrides = Vec::new();
    let mut set = |section, name: &BStr, key, value: &str| {
        overrides.push((Config::key(section, name, key), value.into()))
    };
    for hook in config.subsections("hook") {
        set("hook", hook, "enabled", "false");
    }
    if programs == Programs::UsersOwn {
        for filter in config
            .subsections("filter")
            .into_iter()
            .filter(|filter| is_the_repositorys_filter(config, filter))
        {
            for key in ["clean", "smudge", "process", "required"] {
                set("filter", filter, key, "");
            }
        }
        for driver in config.subsections("merge") {
            set("merge", driver, "driver", "false");
        }
    }
    let mut git = Git::new(common).with_overrides(overrides);
    git.ignores_case = config.flag("core.ignorecase") == Some(true);
    if programs == Programs::UsersOwn {
        git.offline()
    } else {
        git
    }
}

/// Git LFS runs more programs where the config names extensions or transfer agents.
pub fn is_the_repositorys_filter(config: &Config, name: &[u8]) -> bool {
    let is_set = |prefix: &[u8]| config.local(prefix).next().is_some();
    is_set(&Config::key("filter", name, ""))
        || is_set(b"lfs.extension.")
        || is_set(b"lfs.customtransfer.")
}
