//! A throwaway home on a real disk, with the wt under test first on its PATH.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::process::{self, measure};

/// Git's own background upkeep would land on whichever side ran next.
const GIT_CONFIG: &str = "\
[user]\nname = Bench\nemail = bench@example.invalid
[init]\ndefaultBranch = main
[gc]\nauto = 0
[maintenance]\nauto = false
";

/// Where the peers are kept and the repositories are made. Not `/tmp`, which may be in memory.
pub fn cache_folder() -> Result<PathBuf> {
    let variable = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let folder = variable("WT_BENCH_CACHE")
        .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("wt-bench")))
        .or_else(|| Some(variable("HOME")?.join(".cache/wt-bench")))
        .context("neither HOME nor WT_BENCH_CACHE is set")?;
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    Ok(folder.canonicalize()?)
}

pub struct Sandbox {
    root: PathBuf,
    path: OsString,
}

impl Sandbox {
    /// Leaves no process behind, and leaves the files only if `work` fails.
    pub fn with<T>(work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        process::adopt_orphans()?;
        let folder = tempfile::Builder::new()
            .prefix("run-")
            .tempdir_in(cache_folder()?)?;
        let sandbox = Self::new(folder.path())?;
        let result = work(&sandbox);
        process::kill_descendants()?;
        result
            .with_context(|| format!("stopped; the files are kept in {}", folder.keep().display()))
    }

    fn new(root: &Path) -> Result<Self> {
        let wt = env::var_os("WT_BENCH_BINARY").unwrap_or(env!("CARGO_BIN_EXE_wt").into());
        let wt = fs::canonicalize(&wt).with_context(|| format!("cannot find {}", wt.display()))?;
        fs::create_dir(root.join("bin"))?;
        // A copy, since a keeper gives way when its binary is rebuilt.
        fs::copy(wt, root.join("bin/wt"))?;
        fs::create_dir(root.join("home"))?;
        fs::write(root.join("home/.gitconfig"), GIT_CONFIG)?;

        // Whoever runs this may use wt, and plain git must not be their guard.
        let inherited = env::var_os("PATH").unwrap_or_default();
        let folders = env::split_paths(&inherited).filter(|folder| !folder.ends_with("wt/guard"));
        let path = env::join_paths([root.join("bin")].into_iter().chain(folders))?;
        // Next to wt, so that finding git costs the same on every machine.
        symlink(find("git", &path)?, root.join("bin/git"))?;
        Ok(Self {
            root: root.into(),
            path,
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    pub fn command(
        &self,
        folder: &Path,
        program: impl AsRef<OsStr>,
        args: &[&str],
    ) -> Result<Command> {
        // By its full path, so that no search is timed.
        let mut command = Command::new(find(program, &self.path)?);
        command
            .args(args)
            .current_dir(folder)
            .stdin(Stdio::null())
            .env_clear();
        command.env("HOME", self.home()).env("PATH", &self.path);
        command.envs([
            ("LANG", "C.UTF-8"),
            ("TERM", "dumb"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
        ]);
        command.envs(env::var_os("WT_POLL").map(|value| ("WT_POLL", value)));
        Ok(command)
    }

    /// Git as a shell with wt runs it.
    pub fn guarded_git(&self, folder: &Path, args: &[&str]) -> Result<Command> {
        let environment = self.wt(folder, &["guard", "--", "env", "-0"])?;
        let environment: Vec<_> = environment
            .split('\0')
            .filter_map(|entry| entry.split_once('='))
            .collect();
        let (_, path) = environment
            .iter()
            .find(|(name, _)| *name == "PATH")
            .context("no PATH")?;
        let guard = find("git", OsStr::new(path))?;
        ensure!(
            guard.ends_with("wt/guard/git"),
            "under `wt guard`, git is {}",
            guard.display()
        );
        let mut command = self.command(folder, guard, args)?;
        command.envs(environment);
        Ok(command)
    }

    pub fn wt(&self, folder: &Path, args: &[&str]) -> Result<String> {
        Ok(measure(&mut self.command(folder, "wt", args)?)?.1)
    }

    pub fn git(&self, folder: &Path, args: &[&str]) -> Result<String> {
        Ok(measure(&mut self.command(folder, "git", args)?)?.1)
    }

    pub fn sh(&self, folder: &Path, script: &str) -> Result<String> {
        Ok(measure(&mut self.command(folder, "sh", &["-ec", script])?)?.1)
    }
}

pub fn find(program: impl AsRef<OsStr>, path: &OsStr) -> Result<PathBuf> {
    let program = program.as_ref();
    let mut candidates = env::split_paths(path).map(|folder| folder.join(program));
    let found = candidates.find(|file| file.is_absolute() && file.is_file());
    found.with_context(|| format!("{} is not on PATH", program.display()))
}
