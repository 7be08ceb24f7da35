//! Installing wt's git hooks in one repository, and telling whether git would run them.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::files::HookFiles;
use super::settings::LAUNCHER;
use super::{Event, Obstacle, script};
use crate::git::{Git, Programs, Repo, STATE_FOLDER};
use crate::os::lock::Lock;
use crate::os::{durable, files};
use crate::state::standing;
use crate::text::show_path;

const INSTALL: &str = "wt hooks install";
const WITHOUT_FILES: &str = "git 2.54 and later run wt's hooks anyway; until then, only the guard keeps wip: commits \
    out of your history, so an editor's commit, merge or push is not covered";
/// In `hooks-settled`: which set of hooks was offered. The first set wrote nothing there.
const EDITION: &[u8] = b"2\n";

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
    pub fn install_once(&self) -> Result<Option<Obstacle>> {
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

    /// Whether wt has tried to install any, or the user has uninstalled them.
    pub fn were_offered(&self) -> bool {
        files::exists(&self.settled())
    }

    /// The other hooks come with the first tree.
    pub(super) fn install_push_check_once(&self) -> Result<()> {
        let _lock = self.lock()?;
        if self.were_offered() {
            Ok(())
        } else {
            self.put_some_in_place(ONLY_PRE_PUSH, &[Event::PrePush])
                .map(drop)
        }
    }

    /// Installs again, if an earlier wt has installed fewer hooks.
    pub fn upgrade(&self) -> Result<()> {
        let is_due = || -> Result<bool> {
            Ok(files::exists(&self.launcher())
                && files::read(&self.settled())?.is_some_and(|edition| edition.is_empty()))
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
    pub fn install(&self) -> Result<Option<Obstacle>> {
        let _lock = self.lock()?;
        self.put_in_place()
    }

    /// Returns the folder of earlier hooks, if one of them had no place to go back to.
    pub fn uninstall(&self) -> Result<Option<&Path>> {
        let _lock = self.lock()?;
        durable::write(&self.settled(), EDITION)?;
        for event in Event::ALL {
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
    pub fn obstacle(&self) -> Result<Option<Obstacle>> {
        let mut places = vec![];
        if self.repo.main.is_none() {
            places.push((self.repo.git.clone(), self.repo.common.clone()));
        }
        for tree in self
            .repo
            .worktrees()?
            .into_iter()
            .filter(|tree| tree.is_present())
        {
            places.push((
                self.repo
                    .git
                    .with_git_dir(&tree.git_dir)
                    .with_work_tree(&tree.path),
                tree.path,
            ));
        }
        for (git, top) in places {
            for event in Event::ALL {
                if let Some(obstacle) = self.obstacle_to(event, &git, &top)? {
                    return Ok(Some(obstacle));
                }
            }
        }
        Ok(None)
    }

    /// What keeps one hook from running for a git that works in the folder `top`.
    pub(super) fn obstacle_to(
        &self,
        event: Event,
        git: &Git,
        top: &Path,
    ) -> Result<Option<Obstacle>> {
        let obstacle = |cause: &str, fix: &str| {
            Ok(Some(Obstacle {
                cause: cause.into(),
                fix: fix.into(),
            }))
        };
        let name = event.name();
        let listed = git.config_hooks(name)?;
        let entry = listed
            .iter()
            .flatten()
            .find(|entry| entry.contains(&event.config_name()));
        let is_configured = entry.is_some_and(|entry| *entry == event.config_name());
        if !is_configured {
            let in_the_way = self.in_the_way_of_files(git, top)?;
            if in_the_way.is_some() || !self.files.runs(event) {
                return match in_the_way {
                    _ if entry.is_some_and(|entry| entry.contains("disabled")) => obstacle(
                        &format!("git's config disables the {name} hook"),
                        "see which key does: git config --get-regexp 'hook.*enabled'",
                    ),
                    Some(cause) if listed.is_none() => obstacle(&cause, WITHOUT_FILES),
                    _ if self.files.is_taken(event)
                        && files::exists(&self.launcher())
                        && listed.is_none() =>
                    {
                        obstacle(
                            &format!("another {name} hook has taken the place of wt's"),
                            INSTALL,
                        )
                    }
                    _ => obstacle(&format!("{name} is not installed"), INSTALL),
                };
            }
        }
        if !script::launcher_works(&self.launcher(), self.repo.programs == Programs::All) {
            return obstacle("they cannot find wt", INSTALL);
        }
        Ok(None)
    }

    fn put_in_place(&self) -> Result<Option<Obstacle>> {
        self.put_some_in_place(EDITION, &Event::ALL)
    }

    fn put_some_in_place(&self, edition: &[u8], events: &[Event]) -> Result<Option<Obstacle>> {
        // First, so that a failure is reported once and not at every new tree.
        durable::write_unsynced(&self.settled(), edition)?;
        let has_config_hooks = self.repo.git.config_hooks(Event::PrePush.name())?.is_some();
        if !has_config_hooks {
            let git = self.repo.main.as_ref().map_or_else(
                || self.repo.git.clone(),
                |main| self.repo.git.with_work_tree(main),
            );
            if let Some(cause) = self.in_the_way_of_files(&git, self.repo.anchor())? {
                return Ok(Some(Obstacle {
                    cause,
                    fix: WITHOUT_FILES.into(),
                }));
            }
        }
        script::write_launcher(&self.launcher())?;
        // Files from the days of an older git stay: an editor may still run one, and LFS may rely on them.
        let has_files =
            !self.files.are_linked() && Event::ALL.into_iter().any(|event| self.files.runs(event));
        for &event in events {
            if !has_config_hooks || has_files {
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

    fn in_the_way_of_files(&self, git: &Git, top: &Path) -> Result<Option<String>> {
        if self.files.are_linked() {
            return Ok(Some(format!(
                "{} is a link to hooks that may be shared",
                show_path(&self.repo.common.join("hooks"))
            )));
        }
        let folder = git.hooks_folder(top)?;
        Ok((!self.files.are_in(&folder))
            .then(|| format!("core.hooksPath sends git to {}", show_path(&folder))))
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
