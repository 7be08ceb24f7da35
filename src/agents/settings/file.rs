//! An agent's settings on disk: edited behind any link, with the same mode and owner.

use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{AgentSettings, LAUNCHER, Syntax};
use crate::error::failure;
use crate::git::Hasher;
use crate::os::durable;
use crate::os::files::{self, cannot_write, remove_file};
use crate::text::show_path;

pub struct SettingsFile {
    pub path: PathBuf,
    pub syntax: Syntax,
}

/// What taking wt's hooks out cannot know: that `hooks: {}` stood there, or that there was no file.
#[derive(Serialize, Deserialize)]
struct UndoFile {
    /// The hash of the only text that this applies to.
    applies_to: String,
    keep_first: usize,
    keep_last: usize,
    /// What stood between those bytes; nothing if there was no file.
    between: Option<Vec<u8>>,
}

impl SettingsFile {
    pub fn read(&self) -> Result<AgentSettings> {
        self.parse(files::read(&self.path)?.as_deref())
    }

    /// Makes `hooks` the only ones of wt's. `before_writing` runs once the edit is known to be safe.
    pub fn install(
        &self,
        hooks: Vec<(&str, Value)>,
        before_writing: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let original = self.without_ours(files::read(&self.path)?)?;
        let add = |settings: AgentSettings, (event, hook)| settings.with(event, hook);
        let edited = hooks
            .into_iter()
            .try_fold(self.parse(original.as_deref())?, add)
            .map_err(|cause| self.untouched(cause))?;
        let text = edited.text();
        let stripped = edited
            .without_ours()
            .map_err(|cause| self.untouched(cause))?
            .text();

        before_writing()?;
        if original.as_deref() == Some(stripped.as_bytes()) {
            remove_file(&self.undo_path())?;
        } else {
            let undo = UndoFile::between(stripped.as_bytes(), original.as_deref());
            replace(&self.undo_path(), &serde_json::to_vec(&undo)?)?;
        }
        replace(&self.path, text.as_bytes())
    }

    /// Whether there was anything to take out.
    pub fn uninstall(&self) -> Result<bool> {
        let found = files::read(&self.path)?;
        let original = self.without_ours(found.clone())?;
        let changed = original != found;
        match original {
            Some(bytes) if changed => replace(&self.path, &bytes)?,
            None if changed => remove_file(&behind_links(&self.path)?)?,
            _ => {}
        }
        remove_file(&self.undo_path())?;
        Ok(changed)
    }

    fn without_ours(&self, found: Option<Vec<u8>>) -> Result<Option<Vec<u8>>> {
        let stripped = self
            .parse(found.as_deref())?
            .without_ours()
            .map_err(|cause| self.untouched(cause))?;
        let stripped = stripped.text().into_bytes();
        if found.as_ref().is_none_or(|found| *found == stripped) {
            return Ok(found);
        }
        let undo = fs::read(self.undo_path())
            .ok()
            .and_then(|bytes| serde_json::from_slice::<UndoFile>(&bytes).ok());
        Ok(undo
            .and_then(|undo| undo.apply(&stripped))
            .unwrap_or(Some(stripped)))
    }

    fn parse(&self, bytes: Option<&[u8]>) -> Result<AgentSettings> {
        let text = str::from_utf8(bytes.unwrap_or_default())
            .ok()
            .context("it is not UTF-8");
        text.and_then(|text| AgentSettings::parse(text, self.syntax))
            .map_err(|cause| self.untouched(cause))
    }

    fn untouched(&self, cause: anyhow::Error) -> anyhow::Error {
        failure(
            format!("cannot use {}: {cause:#}", show_path(&self.path)),
            "the file is as it was; mend it, then run this again",
        )
    }

    fn undo_path(&self) -> PathBuf {
        self.path.with_file_name(LAUNCHER).with_extension("undo")
    }
}

impl UndoFile {
    /// Holds only the bytes that differ, since settings hold keys and tokens.
    fn between(stripped: &[u8], original: Option<&[u8]>) -> Self {
        let target = original.unwrap_or_default();
        let same = |(one, other): &(&u8, &u8)| one == other;
        let keep_first = stripped.iter().zip(target).take_while(same).count();
        let from = &stripped[keep_first..];
        let to = &target[keep_first..];
        let keep_last = from
            .iter()
            .rev()
            .zip(to.iter().rev())
            .take_while(same)
            .count();
        let between = original.map(|_| to[..to.len() - keep_last].to_vec());
        Self {
            applies_to: Hasher::digest(stripped).to_string(),
            keep_first,
            keep_last,
            between,
        }
    }

    fn apply(self, stripped: &[u8]) -> Option<Option<Vec<u8>>> {
        let first = stripped.get(..self.keep_first)?;
        let last = stripped.get(stripped.len().checked_sub(self.keep_last)?..)?;
        let applies = self.applies_to == Hasher::digest(stripped).to_string();
        applies.then(|| self.between.map(|between| [first, &between, last].concat()))
    }
}

fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> Result<()> {
        let target = behind_links(path)?;
        if fs::read(&target).is_ok_and(|found| found == bytes) {
            return Ok(());
        }
        let mut file = NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
        file.write_all(bytes)?;
        if let Ok(old) = fs::metadata(&target) {
            let new = file.as_file().metadata()?;
            if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
                std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()))?;
            }
            file.as_file().set_permissions(old.permissions())?;
        }
        durable::flush(file.as_file())?;
        file.persist(&target)?;
        Ok(())
    };
    write().with_context(|| cannot_write(path))
}

/// Unlike `canonicalize`, follows a link to a file that does not exist yet.
fn behind_links(path: &Path) -> Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..40 {
        let Ok(target) = fs::read_link(&path) else {
            return Ok(path);
        };
        path.pop();
        path.push(target);
    }
    bail!("{} is a loop of links", show_path(&path))
}
