//! Watches the branches and the vault for writes to become safe. Running wt would wake a killed keeper.

use std::collections::HashSet;
use std::io::{Seek, Write};
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;
use std::{fs, os::unix::fs::MetadataExt};

use anyhow::Result;
use serde_json::Value;

use crate::Soak;
use crate::ledger::{Kind, read_stamp};
use crate::support::process::{Keeper, bury_orphans, measure};
use crate::support::repo::Repo;
use crate::support::vault::Vault;

#[derive(Default)]
pub struct Peaks {
    pub disk: u64,
    pub memory: u64,
}

pub fn run(soak: &Soak) -> Result<Peaks> {
    let (mut peaks, mut seen) = (Peaks::default(), HashSet::new());
    for tick in (0..).take_while(|_| !soak.is_over()) {
        let looking = soak.looking.lock();
        let args = ["for-each-ref", "--format=%(objectname)", "refs/heads"];
        let tips = soak.repo.git(&args)?;
        let new: Vec<&str> = tips
            .lines()
            .filter(|id| seen.insert(id.to_string()))
            .collect();
        for number in stamps_in(&soak.repo, &new)? {
            soak.ledger().record_saved(number);
        }
        let vault = soak.repo.vault();
        for snapshot in vault.newest(2) {
            if seen.insert(snapshot["id"].to_string()) {
                for number in stamps_in_snapshot(&vault, &snapshot) {
                    soak.ledger().record_in_the_vault(number);
                }
            }
        }
        drop(looking);
        bury_orphans();
        if tick % 5 == 0 {
            peaks.disk = peaks.disk.max(disk_use(&soak.repo));
            peaks.memory = Keeper::all()
                .iter()
                .filter_map(Keeper::peak_memory)
                .fold(peaks.memory, u64::max);
        }
        sleep(Duration::from_millis(100));
    }
    Ok(peaks)
}

/// None if it has been thinned meanwhile.
fn stamps_in_snapshot(vault: &Vault, snapshot: &Value) -> Vec<usize> {
    let files = vault.changed_files(snapshot).unwrap_or_default();
    Kind::SMALL
        .iter()
        .filter_map(|kind| read_stamp(&fs::read_to_string(files.get(kind.file())?).ok()?))
        .collect()
}

fn stamps_in(repo: &Repo, commits: &[&str]) -> Result<Vec<usize>> {
    if commits.is_empty() {
        return Ok(Vec::new());
    }
    let (tracked, untracked) = (Kind::Tracked.file(), Kind::Untracked.file());
    let mut questions = tempfile::tempfile()?;
    for id in commits {
        writeln!(questions, "{id}:{tracked}\n{id}:{untracked}")?;
    }
    questions.rewind()?;
    let mut git = repo
        .sandbox
        .command(&repo.path, "git", &["cat-file", "--batch"])?;
    Ok(measure(git.stdin(questions))?
        .1
        .lines()
        .filter_map(read_stamp)
        .collect())
}

/// The vault, all of wt's state and all of git's objects, the user's few commits included.
pub fn disk_use(repo: &Repo) -> u64 {
    blocks(&repo.vault().0)
        + blocks(&repo.path.join(".git/wt-state"))
        + blocks(&repo.path.join(".git/objects"))
}

/// Files come and go during the walk; one that has gone takes no room.
fn blocks(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let sizes = entries.filter_map(|entry| {
        let file = entry.metadata().ok()?;
        Some(if file.is_dir() {
            blocks(&entry.path())
        } else {
            file.blocks() * 512
        })
    });
    sizes.sum()
}
