//! Searching a long history.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::pair::{alone, alternate, print_ratio};
use crate::support::repo::{Repo, file_name};
use crate::support::sandbox::Sandbox;
use crate::{Plan, Row};

/// The snapshots of a tree go through the same states as the commits of main.
pub fn measure_rows(plan: &Plan, sandbox: &Sandbox) -> Result<()> {
    if !plan.wants(Row::Log) {
        return Ok(());
    }
    let count = plan.size(10_000);
    let repo = Repo::new(sandbox, plan.size(500), count)?;
    // Each commit's changes, as `:MODE MODE ID ID STATUS<tab>PATH`.
    let log = repo.git(&[
        "log",
        "--reverse",
        "--raw",
        "--no-abbrev",
        "--format=tformat:@",
    ])?;
    let changes: Vec<&str> = log.split("@\n").skip(1).collect();
    let name = repo.new_trees(1)?.remove(0);
    repo.edit(&name, 1)?;
    repo.wt(&["save", &name, "--mode", "snapshot"])?;
    let mut state = BTreeMap::new();
    let committed = repo.git(&["ls-tree", "-r", "HEAD"])?;
    let committed: HashSet<&str> = committed.lines().collect();
    multiply_snapshot(&repo, count, |number| {
        let done = if number == 1 {
            &changes[..2]
        } else {
            &changes[number..=number]
        };
        for line in done.iter().flat_map(|commit| commit.lines()) {
            if let Some((ids, file)) = line.split_once('\t') {
                let blob = ids.split(' ').nth(3).context("git names no blob")?;
                state.insert(file.to_owned(), blob.to_owned());
            }
        }
        state.retain(|file, blob| {
            !committed.contains(format!("100644 blob {blob}\t{file}").as_str())
        });
        Ok(state.clone())
    })?;

    let (file, text) = (file_name(repo.files / 2), format!("// {}\n", count / 2));
    for (option, args) in [
        ("-- PATH", ["log", "--", &file]),
        ("-S TEXT", ["log", "-S", &text]),
    ] {
        let run = |program: &str| alone(&mut sandbox.command(&repo.tree(&name), program, &args)?);
        let commits = run("git")?
            .output
            .lines()
            .filter(|line| line.starts_with("commit "))
            .count();
        let rows = run("wt")?.output.lines().skip(1).count();
        ensure!(
            rows == commits && rows > 0,
            "`wt log {option}` finds {rows} changes, and git {commits}"
        );
        let [ours, theirs] = alternate(
            9,
            [&mut || Ok(run("wt")?.cost.wall), &mut || {
                Ok(run("git")?.cost.wall)
            }],
        )?;
        let (work, beside) = (
            format!("`wt log {option}`, {count} snapshots"),
            format!("`git log {option}`, as many commits"),
        );
        print_ratio((&work, &ours), (&beside, &theirs), Some(1.5));
    }
    Ok(())
}

/// Gives the one real snapshot a past of autosaves like it, a minute apart, and returns the oldest.
/// Taking ten thousand real ones would outlast the rest of the benchmark.
/// `changed` gives each one's changed files, with the ids of blobs that git has.
pub fn multiply_snapshot(
    repo: &Repo,
    count: usize,
    mut changed: impl FnMut(usize) -> Result<BTreeMap<String, String>>,
) -> Result<String> {
    let vault = repo.vault();
    let log = vault.logs().pop().context("there is no log")?;
    let real = vault.newest(1).pop().context("there is no snapshot")?;
    let git = git2::Repository::open(&repo.path)?;
    let store = |content: &[u8]| -> Result<String> {
        let key = hash(content);
        fs::write(vault.file(&key), content)?;
        Ok(key)
    };
    let id_of = |number: usize| hash(&number.to_le_bytes())[..40].to_owned();
    let first = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs() as usize - (count + 1) * 60;
    let mut keys = HashMap::new();
    let mut lines = String::new();
    for number in 1..count {
        let mut list = String::new();
        for (file, blob) in changed(number)? {
            if !keys.contains_key(&blob) {
                keys.insert(
                    blob.clone(),
                    store(git.find_blob(blob.parse()?)?.content())?,
                );
            }
            list += &format!("changed 100644 {},{blob} {file}\0", keys[&blob]);
        }
        let mut entry = real.clone();
        entry["reason"] = "autosave".into();
        entry["time"] = ((first + number * 60) * 1000).into();
        entry["stamp"] = entry["time"].clone();
        entry["files"] = store(list.as_bytes())?.into();
        lines += &line_of(&id_of(number), entry);
    }
    let real_id = real["id"].as_str().context("a snapshot has no id")?;
    fs::write(log, lines + &line_of(real_id, real.clone()))?;
    Ok(id_of(1))
}

/// The id comes first in a line of the log.
fn line_of(id: &str, mut entry: Value) -> String {
    if let Some(fields) = entry.as_object_mut() {
        fields.remove("id");
    }
    format!("{{\"id\":\"{id}\",{}\n", &entry.to_string()[1..])
}

fn hash(content: &[u8]) -> String {
    Sha256::digest(content)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
