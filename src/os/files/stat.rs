//! A file's kind, size and times.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use super::{cannot_read, optional};
use crate::os::time::Time;

/// Whether a checkout under a common umask would give these permissions.
pub fn are_usual_permissions(permissions: u32) -> bool {
    matches!(permissions, 0o644 | 0o664 | 0o755 | 0o775)
}

/// What `lstat` says of a file. Any write changes it, as nobody can set `changed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stat {
    pub mode: u32,
    pub size: u64,
    pub inode: u64,
    pub modified: (i64, u32),
    pub changed: (i64, u32),
}

impl From<rustix::fs::Stat> for Stat {
    // The fields' types differ between systems.
    #[allow(clippy::unnecessary_cast)]
    fn from(raw: rustix::fs::Stat) -> Self {
        Self {
            mode: raw.st_mode as u32,
            size: raw.st_size as u64,
            inode: raw.st_ino as u64,
            modified: (raw.st_mtime as i64, raw.st_mtime_nsec as u32),
            changed: (raw.st_ctime as i64, raw.st_ctime_nsec as u32),
        }
    }
}

impl Stat {
    /// `None` only if there is surely nothing at that path.
    pub fn of(path: &Path) -> Result<Option<Self>> {
        optional(rustix::fs::lstat(path).map(Self::from).map_err(Into::into))
            .with_context(|| cannot_read(path))
    }

    pub fn of_open(file: &File) -> io::Result<Self> {
        Ok(rustix::fs::fstat(file)?.into())
    }

    pub fn changed_at(&self) -> std::time::SystemTime {
        std::time::UNIX_EPOCH
            + std::time::Duration::new(self.changed.0.max(0) as u64, self.changed.1)
    }

    /// Whether any write after that moment would show in its times, which some file systems round to seconds.
    pub fn was_settled_by(&self, moment: std::time::SystemTime) -> bool {
        let tick = std::time::Duration::from_millis(if self.changed.1 == 0 { 3000 } else { 20 });
        self.changed_at() + tick < moment
    }

    fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.mode as _)
    }

    pub fn modified_at(&self) -> Time {
        Time(self.modified.0.max(0).unsigned_abs())
    }

    pub fn is_file(&self) -> bool {
        self.kind() == FileType::RegularFile
    }

    pub fn is_folder(&self) -> bool {
        self.kind() == FileType::Directory
    }

    pub fn is_link(&self) -> bool {
        self.kind() == FileType::Symlink
    }

    pub fn is_fifo(&self) -> bool {
        self.kind() == FileType::Fifo
    }

    /// Sockets, pipes and devices have none.
    pub fn has_content(&self) -> bool {
        self.is_file() || self.is_link()
    }

    pub fn is_executable(&self) -> bool {
        self.mode & 0o100 != 0
    }

    pub fn permissions(&self) -> u32 {
        self.mode & 0o777
    }

    pub fn has_usual_permissions(&self) -> bool {
        self.is_link() || are_usual_permissions(self.permissions())
    }
}
