//! A repository together with wt's state in it.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;
use bstr::ByteSlice;

use super::{FORMAT, Settings, StateError, TreeId, standing, user};
use crate::error::{Explained, OrLog};
use crate::git::files::ignore;
use crate::git::index::Index;
use crate::git::locate::Location;
use crate::git::objects::trees::Lookup;
use crate::git::{Oid, Programs, Repo, STATE_FOLDER};
use crate::os::lock::Lock;
use crate::os::{durable, files, path};
use crate::text::show;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The user makes, saves or removes a tree, and so trusts the repository from now on.
    Trusting,
    /// The user asks a question: filters run, as in `git status`.
    Reading,
    /// Nothing runs that an untrusted repository names, and a bad setting stops nothing.
    Automatic,
}

pub struct Project {
    pub repo: Repo,
    pub settings: Settings,
    /// A bad setting that `Access::Automatic` went past.
    pub complaint: Option<anyhow::Error>,
    /// Whether the first write records the user's trust.
    grants_trust: bool,
    /// False where only the guard has been.
    pub is_in_use: bool,
    /// Whether the user's state is to learn of the repository only later, if it lasts.
    stays_unregistered: bool,
    /// Decided once, so that all parts of a snapshot go to one vault.
    pub lasting_vault: OnceLock<Option<PathBuf>>,
    /// Set once that vault's disk has filled up. The snapshot then starts again.
    pub has_filled_the_vault: OnceLock<()>,
}

fn is_trusted(common: &Path) -> bool {
    let token = files::read(&common.join(STATE_FOLDER).join("token"))
        .ok()
        .flatten();
    token.is_some_and(|token| !token.is_empty() && user::token_of(common) == Some(token))
}

impl Project {
    /// By its common git folder.
    pub fn at(common: &Path, access: Access) -> Result<Self> {
        Self::open(&Location::bare(common), access)
    }

    pub fn open(location: &Location, access: Access) -> Result<Self> {
        let was_trusted = is_trusted(&location.common);
        let programs = if was_trusted || access != Access::Automatic {
            Programs::All
        } else {
            Programs::UsersOwn
        };
        let repo = Repo::open(location, programs)?;
        let (settings, checked) = Settings::read(&repo);
        let project = Self {
            repo,
            settings,
            complaint: checked.err(),
            grants_trust: access == Access::Trusting && !was_trusted,
            is_in_use: !standing::is_marked_unused(&location.common),
            stays_unregistered: false,
            lasting_vault: OnceLock::new(),
            has_filled_the_vault: OnceLock::new(),
        };
        project.check_format()?;
        Ok(project)
    }

    /// For a repository that the guard has met, where the user may never have been.
    pub fn met_in_passing(mut self) -> Self {
        self.is_in_use &= files::exists(&self.state());
        self
    }

    pub fn without_registering(self) -> Self {
        Self {
            stays_unregistered: true,
            ..self
        }
    }

    fn check_format(&self) -> Result<()> {
        let file = self.state().join("format");
        match files::read(&file)?.map(|content| content.trim().to_str_lossy().parse::<u32>()) {
            None | Some(Ok(1..=FORMAT)) => Ok(()),
            Some(Ok(newer)) if newer > FORMAT => Err(StateError::NewerFormat(file).failed()),
            Some(_) => Err(StateError::DamagedFormat(file).failed()),
        }
    }

    /// While this is true, a keeper of an earlier release may be at work.
    pub fn has_an_earlier_format(&self) -> bool {
        let format = files::read(&self.state().join("format")).unwrap_or_default();
        format.is_some_and(|format| matches!(format.trim(), b"1" | b"2"))
    }

    /// An import deletes this last, so it also says that one was cut off.
    pub fn old_store(&self) -> PathBuf {
        self.state().join("store")
    }

    pub fn awaits_import(&self) -> bool {
        self.has_an_earlier_format() || files::exists(&self.old_store())
    }

    pub fn is_trusted(&self) -> bool {
        self.repo.programs == Programs::All
    }

    /// The state's folder, which may not exist.
    pub fn state(&self) -> PathBuf {
        self.repo.common.join(STATE_FOLDER)
    }

    /// A folder of the state, made if need be. All writing starts here.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let state = self.state();
        let folder = state.join(name);
        standing::ensure_no_visitor(&self.repo.common)?;
        if !files::exists(&state.join("format")) {
            durable::private_folder(&state)?;
            if !self.is_in_use {
                durable::write_unsynced(&state.join(standing::NOT_IN_USE), b"")?;
            }
            durable::write(&state.join("format"), format!("{FORMAT}\n").as_bytes())?;
        }
        durable::private_folder(&folder)?;
        Ok(folder)
    }

    /// Notes the repository in the user's state, and the user's trust in it if that is given.
    /// Without a writable home, saving must go on.
    pub fn register(&self) {
        let common = &self.repo.common;
        let register = || -> Result<()> {
            if !self.grants_trust {
                return if user::token_of(common).is_none() {
                    user::register(common, b"")
                } else {
                    Ok(())
                };
            }
            let _lock = self.lock("trust")?;
            if !is_trusted(common) {
                let token = TreeId::random().to_string();
                durable::write(&self.state().join("token"), token.as_bytes())?;
                user::register(common, token.as_bytes())?;
            }
            Ok(())
        };
        if !self.stays_unregistered {
            register().or_log("the repository is not registered");
        }
    }

    pub fn lock_file(&self, name: impl Display) -> Result<PathBuf> {
        Ok(self.folder("locks")?.join(name.to_string()))
    }

    pub fn lock(&self, name: impl Display) -> Result<Lock> {
        Lock::exclusive(&self.lock_file(name)?)
    }

    /// A new folder to suggest for `wt restore --to`, wherever the user stands.
    pub fn folder_for_copy(&self, snapshot: Oid) -> PathBuf {
        let names = (1..).map(|number| {
            self.settings
                .root
                .join(format!("saved-{}-{number}", snapshot.short()))
        });
        names
            .take(1000)
            .find(|folder| !files::exists(folder))
            .unwrap_or_else(|| "DIR".into())
    }

    /// The trees' folder, if it is inside the main checkout.
    fn root_in_main(&self) -> Option<&[u8]> {
        let inside = path::bytes(
            self.settings
                .root
                .strip_prefix(self.repo.main.as_ref()?)
                .ok()?,
        );
        if inside.is_empty() {
            None
        } else {
            Some(inside)
        }
    }

    /// In a folder that git is told to ignore, `git status` would miss the user's new files.
    pub fn check_root(&self) -> Result<()> {
        let (Some(root), Some(main)) = (self.root_in_main(), self.repo.main_worktree()) else {
            return Ok(());
        };
        let mut commits = self.repo.default_branch().tips(&self.repo)?;
        commits.extend(self.repo.head_of(&main.git_dir)?.commit);
        let mut is_tracked =
            Index::of(&self.repo.checkout(&main)?).is_ok_and(|index| index.has_files_in(root));
        for commit in commits {
            let listing =
                Lookup::new(&self.repo, self.repo.tree_of(Some(commit))?).listing(root)?;
            is_tracked |= listing.keys().any(|name| !name.starts_with(b"."));
        }
        if is_tracked {
            return Err(StateError::TrackedRoot(root.into()).failed());
        }
        Ok(())
    }

    /// Keeps the trees' folder out of the main checkout's `git status`. Only after [`Self::check_root`].
    pub fn hide_root(&self) -> Result<()> {
        ignore::exclude(
            &self.repo,
            self.root_in_main().map(|root| [root, b"/"].concat()),
        )
    }

    /// A path as messages show it: short where it is inside the main checkout.
    pub fn shown(&self, path: &Path) -> String {
        let inside = path
            .strip_prefix(self.repo.anchor())
            .ok()
            .filter(|rest| !rest.as_os_str().is_empty());
        show(path::bytes(inside.unwrap_or(path)))
    }
}
