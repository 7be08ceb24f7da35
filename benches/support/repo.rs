//! Made-up repositories: files of about 1 kB, 50 to a folder, three folders deep.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::sleep;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};

use super::process::settle;
use super::sandbox::Sandbox;
use super::vault::Vault;

const IGNORED: &str = ".env\n*.db\nnode_modules/\n";
const WORDS: [&str; 12] = [
    "let", "match", "return", "value", "index", "buffer", "result", "error", "self", "=", "{", "}",
];

pub struct Repo<'a> {
    pub sandbox: &'a Sandbox,
    pub path: PathBuf,
    /// Not counting `.gitignore`.
    pub files: usize,
}

impl<'a> Repo<'a> {
    pub fn new(sandbox: &'a Sandbox, files: usize, commits: usize) -> Result<Self> {
        let repo = Self::without_checkout(sandbox, files, commits)?;
        repo.git(&["-c", "checkout.workers=0", "reset", "-q", "--hard"])?;
        repo.age_indexes(&[&repo.path])?;
        Ok(repo)
    }

    pub fn bare(sandbox: &'a Sandbox, files: usize, commits: usize) -> Result<Self> {
        let mut repo = Self::without_checkout(sandbox, files, commits)?;
        repo.git(&["config", "core.bare", "true"])?;
        let bare = repo.path.with_extension("git");
        fs::rename(repo.path.join(".git"), &bare)?;
        repo.path = bare;
        Ok(repo)
    }

    fn without_checkout(sandbox: &'a Sandbox, files: usize, commits: usize) -> Result<Self> {
        let path = sandbox.root().join(unique("repo"));
        fs::create_dir(&path)?;
        let repo = Self {
            sandbox,
            path,
            files,
        };
        repo.git(&["init", "-q"])?;
        repo.import(&[], |stream| {
            commit(stream, "refs/heads/main", 0, "Start")?;
            file(stream, ".gitignore", IGNORED)?;
            for number in 0..files {
                file(stream, &file_name(number), &source(number))?;
            }
            for number in 1..commits {
                commit(
                    stream,
                    "refs/heads/main",
                    number,
                    &format!("Change {number}"),
                )?;
                file(stream, &file_name(number % files), &source(files + number))?;
            }
            Ok(())
        })?;
        Ok(repo)
    }

    pub fn import(
        &self,
        options: &[&str],
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let args = ["-c", "pack.compression=1", "fast-import", "--quiet"];
        let mut command = self.sandbox.command(&self.path, "git", &args)?;
        let mut git = command.args(options).stdin(Stdio::piped()).spawn()?;
        let mut stream = BufWriter::new(git.stdin.take().context("no pipe to git")?);
        write(&mut stream)?;
        drop(stream.into_inner()?);
        ensure!(git.wait()?.success(), "git fast-import failed");
        Ok(())
    }

    pub fn git(&self, args: &[&str]) -> Result<String> {
        self.sandbox.git(&self.path, args)
    }

    pub fn wt(&self, args: &[&str]) -> Result<String> {
        self.sandbox.wt(&self.path, args)
    }

    /// Where `wt new` puts a tree.
    pub fn tree(&self, name: &str) -> PathBuf {
        self.path.join(".worktrees").join(name)
    }

    pub fn new_trees(&self, count: usize) -> Result<Vec<String>> {
        let names: Vec<String> = (0..count).map(|_| unique("tree")).collect();
        for name in &names {
            self.wt(&["new", name])?;
        }
        settle()?;
        self.age_indexes(&names.iter().map(|name| self.tree(name)).collect::<Vec<_>>())?;
        Ok(names)
    }

    /// Git rereads every file that is as new as the index. Whoever ran first would pay for that.
    pub fn age_indexes(&self, trees: &[impl AsRef<Path>]) -> Result<()> {
        // It goes by whole seconds, of a clock that lags by a tick.
        let past = SystemTime::now()
            .duration_since(UNIX_EPOCH)?
            .subsec_millis();
        sleep(Duration::from_millis((1020 - past).into()));
        for tree in trees {
            let args = ["update-index", "-q", "--refresh", "--force-write-index"];
            self.sandbox.git(tree.as_ref(), &args)?;
        }
        Ok(())
    }

    /// Gives `count` files, spread over the tree, content that was never seen before.
    /// For one `count` they are always the same files.
    pub fn edit(&self, name: &str, count: usize) -> Result<Edit> {
        let stamp = unique("edit");
        let mut files = Vec::new();
        for number in (0..count).map(|step| step * self.files / count) {
            let (file, content) = (
                file_name(number),
                format!("{}{stamp} {number}", source(number)),
            );
            fs::write(self.tree(name).join(&file), &content)?;
            files.push((file, content));
        }
        Ok(Edit(files))
    }

    pub fn is_clean(&self, name: &str) -> Result<bool> {
        let args = ["--no-optional-locks", "status", "--porcelain"];
        Ok(self.sandbox.git(&self.tree(name), &args)?.is_empty())
    }

    pub fn holds(&self, commit: &str, edit: &Edit) -> bool {
        edit.0.iter().all(|(file, content)| {
            let saved = self.git(&["cat-file", "blob", &format!("{commit}:{file}")]);
            saved.is_ok_and(|saved| saved == *content)
        })
    }

    pub fn vault(&self) -> Vault {
        Vault::of(self.sandbox.root(), &self.path)
    }

    /// The id of the newest snapshot of each tree.
    pub fn newest_snapshots(&self) -> Result<Vec<String>> {
        let newest = self.vault().newest(1);
        Ok(newest.iter().map(|one| one["id"].to_string()).collect())
    }

    /// Looks at each tree's last two, since the guard takes one on each side of a command.
    pub fn has_snapshot_of(&self, edit: &Edit) -> Result<bool> {
        let vault = self.vault();
        for snapshot in vault.newest(2) {
            let files = vault.changed_files(&snapshot)?;
            let is_there = |(file, content): &(String, String)| {
                files
                    .get(file)
                    .and_then(|stored| fs::read_to_string(stored).ok())
                    .as_ref()
                    == Some(content)
            };
            if edit.0.iter().all(is_there) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Files with their new content.
pub struct Edit(Vec<(String, String)>);

/// A name that is no part of any other that this returns.
pub fn unique(stem: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    format!("{stem}-{:05}", NEXT.fetch_add(1, Ordering::Relaxed))
}

pub fn file_name(number: usize) -> String {
    format!(
        "part{}/area{}/module{}/file{number}.txt",
        number / 5000,
        number / 500 % 10,
        number / 50 % 10
    )
}

fn source(seed: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    let mut text = format!("// {seed}\n");
    for count in 1..=random.usize(20..400) {
        text += WORDS[random.usize(..WORDS.len())];
        text.push(if count % 8 == 0 { '\n' } else { ' ' });
    }
    text
}

fn commit(stream: &mut dyn Write, branch: &str, number: usize, message: &str) -> Result<()> {
    let time = 1_600_000_000 + number * 60;
    writeln!(
        stream,
        "commit {branch}\ncommitter Bench <bench@example.invalid> {time} +0000"
    )?;
    Ok(writeln!(stream, "data {}\n{message}", message.len())?)
}

pub fn file(stream: &mut dyn Write, name: &str, content: &str) -> Result<()> {
    Ok(writeln!(
        stream,
        "M 100644 inline {name}\ndata {}\n{content}",
        content.len()
    )?)
}
