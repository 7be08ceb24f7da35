//! What installing has made, so that uninstalling takes away only that. `install.sh` adds lines to it too.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use crate::os::{durable, files, path};

/// A file with one line for each thing, `KIND PATH`.
pub struct Receipt(PathBuf);

/// An XDG folder, or its usual place in the home folder.
pub fn xdg_folder(variable: &str, usual: &str) -> Result<PathBuf> {
    let named = std::env::var_os(variable)
        .map(PathBuf::from)
        .filter(|folder| folder.is_absolute());
    named
        .or_else(|| Some(std::env::home_dir()?.join(usual)))
        .context("HOME is not set")
}

impl Receipt {
    pub fn find() -> Result<Self> {
        Ok(Self(
            xdg_folder("XDG_DATA_HOME", ".local/share")?.join("wt/installed"),
        ))
    }

    fn lines(&self) -> Result<Vec<BString>> {
        Ok(files::read(&self.0)?
            .unwrap_or_default()
            .lines()
            .map(BString::from)
            .collect())
    }

    pub fn all(&self, kind: &str) -> Result<Vec<PathBuf>> {
        let lines = self.lines()?;
        Ok(lines
            .iter()
            .filter_map(|line| line.strip_prefix(format!("{kind} ").as_bytes()))
            .map(|it| path::os(it).into())
            .collect())
    }

    pub fn has(&self, kind: &str, thing: &Path) -> Result<bool> {
        Ok(self.all(kind)?.iter().any(|listed| listed == thing))
    }

    pub fn add(&self, kind: &str, thing: &Path) -> Result<()> {
        if !self.has(kind, thing)? {
            let mut lines: Vec<(&str, &Path)> = missing_above(&self.0)
                .into_iter()
                .map(|folder| ("folder", folder))
                .collect();
            lines.push((kind, thing));
            files::make_folders_above(&self.0)?;
            let text: Vec<u8> = lines
                .iter()
                .flat_map(|(kind, it)| [kind.as_bytes(), b" ", path::bytes(it), b"\n"].concat())
                .collect();
            let opened = std::fs::OpenOptions::new()
                .append(true)
                .create(true)
                .open(&self.0);
            opened
                .and_then(|mut file| file.write_all(&text))
                .with_context(|| files::cannot_write(&self.0))?;
        }
        Ok(())
    }

    pub fn make_folders_above(&self, file: &Path) -> Result<()> {
        let missing = missing_above(file);
        files::make_folders_above(file)?;
        missing
            .into_iter()
            .try_for_each(|folder| self.add("folder", folder))
    }

    /// Drops the lines about one file.
    pub fn strike(&self, file: &Path) -> Result<()> {
        let mut lines = self.lines()?;
        lines.retain(|line| {
            line.split_once_str(" ")
                .is_none_or(|(_, thing)| path::bytes(file) != thing)
        });
        if files::exists(&self.0) {
            durable::rewrite(
                &self.0,
                &lines
                    .iter()
                    .flat_map(|line| [line.as_slice(), b"\n"].concat())
                    .collect::<Vec<u8>>(),
            )?;
        }
        Ok(())
    }

    /// Deletes it with the folders that it lists, as far as those are empty, unless it lists anything else.
    pub fn close(self) -> Result<()> {
        let mut folders = self.all("folder")?;
        if folders.len() == self.lines()?.len() {
            files::remove_file(&self.0)?;
            folders.sort();
            folders
                .iter()
                .rev()
                .for_each(|folder| files::remove_if_empty(folder));
        }
        Ok(())
    }
}

fn missing_above(file: &Path) -> Vec<&Path> {
    file.ancestors()
        .skip(1)
        .take_while(|folder| !folder.is_dir())
        .collect()
}
