//! Where backups go: from what the user typed or set to a remote, a URL or a folder.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::error::BackupError;
use crate::error::Explained;
use crate::git::Config;
use crate::git::locate::{Location, is_git_dir, working_folder};
use crate::git::refs::is_branch_name;
use crate::os::path;
use crate::state::Project;
use crate::text::{show, without_passwords};

pub struct Destination {
    pub(super) address: Address,
    /// For a host that takes no refs outside `refs/heads/`.
    pub branch: Option<BString>,
}

pub(super) enum Address {
    Remote {
        name: BString,
        url: BString,
    },
    Url(BString),
    /// A repository on this machine.
    Repository(PathBuf),
    /// It holds one repository for each of the user's.
    Folder(PathBuf),
}

/// As git tells them apart: a colon before any slash.
fn is_a_url(text: &[u8]) -> bool {
    text.find_byte(b':')
        .is_some_and(|colon| !text[..colon].contains(&b'/'))
}

impl Address {
    /// A relative path starts at `base`.
    fn named(project: &Project, text: &[u8], base: &Path) -> Result<Self> {
        let config = &project.repo.config;
        let url_of = |key| config.get(Config::key("remote", text, key));
        // A backup is read from where it was pushed.
        let push_url = url_of("pushurl").map(BString::from);
        if let Some(url) = push_url.or(url_of("url").map(|url| config.for_pushing(url))) {
            let is_relative = !is_a_url(&url) && !url.starts_with(b"/") && !url.starts_with(b"~");
            let url = if is_relative {
                path::bytes(&path::under(project.repo.anchor(), &url)).into()
            } else {
                url
            };
            return Ok(Self::Remote {
                name: text.into(),
                url,
            });
        }
        if is_a_url(text) && !text.starts_with(b"-") {
            return Ok(Self::Url(text.into()));
        }
        let folder = match (text.strip_prefix(b"~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => path::resolve(&path::under(&home, rest)),
            _ => path::resolve(&path::under(base, text)),
        };
        if text.is_empty() || !text.contains(&b'/') && !folder.is_dir() {
            let remotes = project.repo.remotes().into_iter().map(BString::from);
            let error = BackupError::NoSuchRemote {
                name: text.into(),
                remotes: remotes.collect(),
            };
            return Err(error.failed());
        }
        if project
            .repo
            .places()?
            .iter()
            .any(|place| folder.starts_with(place))
            && !path::holds_home(project.repo.anchor())
        {
            return Err(BackupError::InsideTheRepository(folder).failed());
        }
        Ok(if is_git_dir(&folder) || Location::at(&folder).is_some() {
            Self::Repository(folder)
        } else {
            Self::Folder(folder)
        })
    }
}

impl Destination {
    fn new(address: Address, branch: Option<BString>) -> Result<Self> {
        match &branch {
            Some(name) if !is_branch_name(name) => {
                Err(BackupError::BadBranchName(name.clone()).failed())
            }
            _ => Ok(Self { address, branch }),
        }
    }

    /// From a command line. What that leaves out is as the settings have it, and else `origin`.
    pub fn typed(project: &Project, text: Option<&[u8]>, branch: Option<&[u8]>) -> Result<Self> {
        let settings = &project.settings;
        let address = match (text, &settings.backup) {
            (Some(text), _) => Address::named(project, text, &working_folder()?)?,
            (None, Some(set)) => Address::named(project, set, project.repo.anchor())?,
            (None, None) => Address::named(project, b"origin", Path::new("/dev/null"))?,
        };
        let mut destination = Self::new(address, branch.map(BString::from))?;
        if branch.is_none()
            && (text.is_none() || Some(destination.as_a_setting()) == settings.backup)
        {
            destination = Self::new(destination.address, settings.backup_branch.clone())?;
        }
        Ok(destination)
    }

    pub fn set_in(project: &Project) -> Result<Self> {
        if project.settings.backup.is_none() {
            return Err(BackupError::Off.refused());
        }
        let destination = Self::typed(project, None, None)?;
        // An unpacked archive could name any host, and any program to reach it with.
        let is_its_own = project.repo.config.local("wt.backup").next().is_some();
        if !project.is_trusted()
            && (is_its_own || matches!(destination.address, Address::Remote { .. }))
        {
            return Err(BackupError::Untrusted.refused());
        }
        Ok(destination)
    }

    pub fn as_a_setting(&self) -> BString {
        match &self.address {
            Address::Remote { name: text, .. } | Address::Url(text) => text.clone(),
            Address::Repository(folder) | Address::Folder(folder) => path::bytes(folder).into(),
        }
    }

    /// For messages.
    pub fn name(&self) -> String {
        without_passwords(&show(self.as_a_setting()))
    }

    /// Makes it, if it is a folder. Only on request: one that is missing later may be on a drive that is not mounted.
    pub fn make(&self) -> Result<()> {
        match &self.address {
            Address::Folder(folder) => crate::os::files::make_folders(folder),
            _ => Ok(()),
        }
    }
}
