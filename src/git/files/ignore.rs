//! What git ignores. Git is asked, since every other reader of its rules differs somewhere.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;

use crate::git::run::command::fields;
use crate::git::{Checkout, Repo};
use crate::name::RepoPath;
use crate::os::{files, path};
use crate::text::show;

/// Where git looks for the user's `git/ignore` and `git/attributes`.
pub fn config_home() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_CONFIG_HOME")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from);
    named.or_else(|| Some(std::env::home_dir()?.join(".config")))
}

/// The file of rules that git reads for all repositories, as this process's environment has it.
pub fn global_ignore_file(repo: &Repo) -> Option<PathBuf> {
    let Some(named) = repo.config.get("core.excludesfile") else {
        return Some(config_home()?.join("git/ignore"));
    };
    match named.strip_prefix(b"~/") {
        Some(rest) => Some(path::under(&std::env::home_dir()?, rest)),
        None => Some(path::os(named).into()),
    }
}

/// Has every worktree ignore these exact paths, through `info/exclude`.
pub fn exclude<T: AsRef<[u8]>>(repo: &Repo, paths: impl IntoIterator<Item = T>) -> Result<()> {
    let file = repo.common.join("info/exclude");
    let rules = files::read(&file)?.unwrap_or_default();
    let mut added = Vec::new();
    for path in paths {
        let literal = path.as_ref().iter().flat_map(|byte| match byte {
            b'*' | b'?' | b'[' | b'\\' | b' ' => vec![b'\\', *byte],
            b'\n' | b'\r' => vec![b'?'],
            _ => vec![*byte],
        });
        let pattern: Vec<u8> = [b'/'].into_iter().chain(literal).collect();
        if !rules.lines().any(|rule| rule == pattern) {
            added.extend(pattern.into_iter().chain([b'\n']));
        }
    }
    if added.is_empty() {
        return Ok(());
    }
    if !rules.is_empty() && !rules.ends_with(b"\n") {
        added.insert(0, b'\n');
    }
    files::make_folders_above(&file)?;
    let opened = std::fs::OpenOptions::new()
        .append(true)
        .create(true)
        .open(&file);
    opened
        .and_then(|mut rules| rules.write_all(&added))
        .with_context(|| files::cannot_write(&file))
}

impl Checkout<'_> {
    /// Those of `paths` that the ignore rules match, tracked or not.
    pub fn ignored<'p>(
        &self,
        paths: impl IntoIterator<Item = &'p RepoPath>,
    ) -> Result<HashSet<RepoPath>> {
        self.ignored_with(None, paths)
    }

    /// The same, perhaps with another file of global rules.
    pub fn ignored_with<'p>(
        &self,
        global_rules: Option<&Path>,
        paths: impl IntoIterator<Item = &'p RepoPath>,
    ) -> Result<HashSet<RepoPath>> {
        // The prefix keeps a name such as `:(top)x` from being read as a pathspec.
        let paths: Vec<Vec<u8>> = paths
            .into_iter()
            .map(|path| [b"./", path.as_slice()].concat())
            .collect();
        if paths.is_empty() {
            return Ok(HashSet::new());
        }
        let mut call = self
            .git
            .call(["check-ignore", "--no-index", "-z", "--stdin"])
            .env("LC_ALL", "C")
            .env("GIT_FLUSH", "0")
            .input_list(paths, 0);
        if let Some(file) = global_rules {
            call = call.set("core.excludesFile", path::bytes(file));
        }
        let output = call.attempt()?;
        // Git only warns, and then a secret would pass for an untracked file.
        if let Some(warning) = output
            .stderr
            .lines()
            .find(|line| line.contains_str(".gitignore': Permission denied"))
        {
            bail!("{}", show(warning));
        }
        let matched = if output.status.code() == Some(1) {
            Vec::new()
        } else {
            call.check(output)?
        };
        Ok(fields(&matched)
            .map(|path| path.strip_prefix(b"./").unwrap_or(path).into())
            .collect())
    }

    /// The untracked files that a file of patterns in gitignore syntax matches.
    pub fn untracked_matching(&self, patterns: &Path) -> Result<Vec<RepoPath>> {
        let listing = self
            .git
            .call(["ls-files", "-z", "--others", "--ignored", "--exclude-from"])
            .arg(patterns)
            .output()?;
        Ok(fields(&listing).map(RepoPath::from).collect())
    }
}
