//! Installing wt's git hooks in one repository, and telling whether git would run them.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::files::HookFiles;
use super::script::{self, LAUNCHER};
use super::{GitHook, Hindrance};
use crate::git::as_user::porcelain;
use crate::git::{Checkout, Config, Git, Programs, Repo, STATE_FOLDER};
use crate::os::lock::Lock;
use crate::os::{durable, files};
use crate::state::{Project, standing};

/// In `hooks-settled`: which set of hooks was offered.
const EDITION: &[u8] = b"3\n";
/// The first had two hooks, and the second no files beside config hooks.
const EARLIER_EDITIONS: [&[u8]; 2] = [b"", b"2\n"];
/// An earlier release put in this one alone, and left the others to the first tree.
const ONLY_PRE_PUSH: &[u8] = b"pre-push\n";

pub struct GitHooks<'r> {
    repo: &'r Repo,
    files: HookFiles,
    folder: PathBuf,
}

impl<'r> GitHooks<'r> {
    pub fn of(repo: &'r Repo) -> Self {
        Self {
            repo,
            files: HookFiles::of(&repo.common),
            folder: repo.common.join(STATE_FOLDER),
        }
    }

    /// Installs, unless that was tried here before or the user has uninstalled. Returns why it could not.
    pub fn install_once(&self) -> Result<Option<Hindrance>> {
        let is_due = || -> Result<bool> {
            Ok(files::read(&self.settled())?.is_none_or(|edition| edition == ONLY_PRE_PUSH))
        };
        if !is_due()? {
            return Ok(None);
        }
        let _lock = self.lock()?;
        if is_due()? {
            self.put_in_place()
        } else {
            Ok(None)
        }
    }

    /// Installs again, if an earlier wt has installed fewer hooks.
    pub fn upgrade(&self) -> Result<()> {
        let is_due = || -> Result<bool> {
            Ok(files::exists(&self.launcher())
                && files::read(&self.settled())?
                    .is_some_and(|edition| EARLIER_EDITIONS.contains(&edition.as_slice())))
        };
        if is_due()? {
            let _lock = self.lock()?;
            if is_due()? {
                self.put_in_place()?;
            }
        }
        Ok(())
    }

    /// Returns why none were installed, if none were.
    pub fn install(&self) -> Result<Option<Hindrance>> {
        let _lock = self.lock()?;
        self.put_in_place()
    }

    /// Returns the folder of earlier hooks, if one of them had no place to go back to.
    pub fn uninstall(&self) -> Result<Option<&Path>> {
        let _lock = self.lock()?;
        durable::write(&self.settled(), EDITION)?;
        for event in GitHook::ALL {
            let section = format!("hook.{}", event.config_name());
            if self
                .repo
                .config
                .local(format!("{section}."))
                .next()
                .is_some()
            {
                self.repo.git.remove_section(section.as_bytes())?;
            }
        }
        let left = self.files.uninstall()?;
        files::remove_file(&self.launcher())?;
        Ok(left)
    }

    /// Git LFS has no hook of its own where wt's was there first.
    pub fn lfs_lacks_a_hook(&self) -> bool {
        let has_objects = files::names_in(&self.repo.common.join("lfs/objects"))
            .is_ok_and(|names| !names.is_empty());
        has_objects
            && self.repo.config.get("core.hookspath").is_none()
            && !files::exists(&self.repo.common.join("hooks/pre-push"))
    }

    /// The first thing that keeps a hook from running in some tree.
    pub fn hindrance(&self) -> Result<Option<Hindrance>> {
        let mut checkouts = Vec::new();
        if self.repo.main.is_none() {
            checkouts.push(self.repo.checkout_at(&self.repo.common)?);
        }
        for tree in self
            .repo
            .worktrees()?
            .iter()
            .filter(|tree| tree.is_present())
        {
            checkouts.push(self.repo.checkout(tree)?);
        }
        for checkout in &checkouts {
            for event in GitHook::ALL {
                if let Some(hindrance) = self.hindrance_to(event, checkout)? {
                    return Ok(Some(hindrance));
                }
            }
        }
        Ok(None)
    }

    /// What would let a push from this checkout go unchecked.
    pub fn hindrance_to_push_check(&self, checkout: &Checkout) -> Result<Option<Hindrance>> {
        self.hindrance_to(GitHook::PrePush, checkout)
    }

    /// The same for a `wip:` commit that wt makes or has made. It installs what is due first.
    pub fn ensure_push_check(project: &Project, checkout: &Checkout) -> Result<Option<Hindrance>> {
        if !project.settings.hooks {
            return Ok(Some(Hindrance::TurnedOff));
        }
        let hooks = GitHooks::of(&project.repo);
        hooks.upgrade()?;
        if project.is_in_use {
            hooks.install_once()?;
        }
        hooks.hindrance_to_push_check(checkout)
    }

    fn hindrance_to(&self, event: GitHook, checkout: &Checkout) -> Result<Option<Hindrance>> {
        let top = &checkout.worktree.path;
        let in_the_way = self.in_the_way_of_files(&checkout.git, &checkout.config, top)?;
        let runs_as_a_file = in_the_way.is_none() && self.files.runs(event);
        if !runs_as_a_file && !runs_from_config(event, &checkout.git)? {
            let is_replaced = self.files.is_taken(event) && files::exists(&self.launcher());
            let otherwise = if is_replaced {
                Hindrance::Replaced(event)
            } else {
                Hindrance::NotInstalled(event)
            };
            return Ok(Some(in_the_way.unwrap_or(otherwise)));
        }
        let may_run = self.repo.programs == Programs::All;
        Ok((!script::launcher_works(&self.launcher(), may_run)).then_some(Hindrance::LostWt))
    }

    fn put_in_place(&self) -> Result<Option<Hindrance>> {
        self.put_some_in_place(EDITION, &GitHook::ALL)
    }

    fn put_some_in_place(&self, edition: &[u8], events: &[GitHook]) -> Result<Option<Hindrance>> {
        // First, so that a failure is reported once and not at every new tree.
        durable::write_unsynced(&self.settled(), edition)?;
        let has_config_hooks = self
            .repo
            .git
            .config_hooks(GitHook::PrePush.name())?
            .is_some();
        let git = self.repo.git.with_work_tree(self.repo.anchor());
        let in_the_way = self.in_the_way_of_files(&git, &self.repo.config, self.repo.anchor())?;
        if !has_config_hooks && in_the_way.is_some() {
            return Ok(in_the_way);
        }
        script::write_launcher(&self.launcher())?;
        for &event in events {
            // Beside config hooks too, since an editor may bring a git that ignores those.
            if in_the_way.is_none() {
                self.files.install(event)?;
            }
            if has_config_hooks {
                // Git refuses a hook that has an event and no command yet.
                for (key, value) in [
                    ("command", event.command().as_str()),
                    ("event", event.name()),
                ] {
                    let key = format!("hook.{}.{key}", event.config_name());
                    if self
                        .repo
                        .config
                        .get(&key)
                        .is_none_or(|found| found != value)
                    {
                        self.repo
                            .git
                            .replace_setting(key.as_bytes(), value.as_bytes())?;
                    }
                }
            }
        }
        Ok(None)
    }

    fn in_the_way_of_files(
        &self,
        git: &Git,
        config: &Config,
        top: &Path,
    ) -> Result<Option<Hindrance>> {
        if self.files.are_linked() {
            return Ok(Some(Hindrance::LinkedFolder(
                self.repo.common.join("hooks"),
            )));
        }
        if config.get("core.hookspath").is_none() {
            return Ok(None);
        }
        let folder = git.hooks_folder(top)?;
        Ok((!self.files.are_in(&folder)).then_some(Hindrance::HooksPath(folder)))
    }

    fn lock(&self) -> Result<Lock> {
        standing::ensure_no_visitor(&self.repo.common)?;
        durable::private_folder(&self.folder)?;
        Lock::exclusive(&self.folder.join("hooks.lock"))
    }

    fn launcher(&self) -> PathBuf {
        self.folder.join(LAUNCHER)
    }

    /// Exists once wt is no longer to install unasked.
    fn settled(&self) -> PathBuf {
        self.folder.join("hooks-settled")
    }
}

/// An editor may well use the system's git, so that must know config hooks too.
fn runs_from_config(event: GitHook, git: &Git) -> Result<bool> {
    let listed = git.config_hooks(event.name())?.unwrap_or_default();
    Ok(listed.contains(&event.config_name()) && !porcelain::system_git_lacks_config_hooks())
}
