//! A history as format 2 stored it, for the import. It is modelled on `tests/fixtures/format-2.tar.gz`.

use std::collections::HashSet;
use std::fs;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::support::repo::{self, Repo, file_name};

const REF: &str = "refs/wt/main/snapshot";
const AUTHOR: &str = "wt <wt@localhost>";

fn content(number: usize) -> String {
    format!("version {number}\n")
}

/// Gives the main checkout `count` snapshots, a second apart, and returns their ids, oldest first.
/// Each ends an agent's turn, and has new versions of a tracked file and an untracked one.
pub fn write_snapshots(repo: &Repo, count: usize) -> Result<Vec<String>> {
    let first = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs() as usize - count - 1;
    let base = repo.git(&["rev-parse", "HEAD"])?;
    let marks = repo.path.join(".git/marks");
    repo.import(&[&format!("--export-marks={}", marks.display())], |stream| {
        for number in 1..=count {
            let time = first + number;
            let start = |mark: usize, message: &str| {
                format!(
                    "reset {REF}\ncommit {REF}\nmark :{mark}\ncommitter {AUTHOR} {time} +0000\ndata {}\n{message}",
                    message.len()
                )
            };
            let [index, untracked] = [count + number, 2 * count + number];
            writeln!(stream, "{}\nfrom {base}", start(index, "index"))?;
            writeln!(stream, "{}", start(untracked, "untracked"))?;
            repo::file(stream, "notes.md", &content(number))?;
            let message = format!(
                "wt: repo (agent)\n\nWt-Format: 2\nWt-Tree: main\nWt-Reason: agent\nWt-Stamp: {time}000\nWt-Ignored: saved\nWt-Branch: main\n"
            );
            writeln!(stream, "{}\nfrom {base}", start(number, &message))?;
            writeln!(stream, "merge :{index}\nmerge :{untracked}")?;
            repo::file(stream, &file_name(0), &content(number))?;
        }
        Ok(())
    })?;
    let marks = fs::read_to_string(marks)?;
    let ids = marks.lines().filter_map(|line| line.split(' ').nth(1));
    let ids: Vec<String> = ids.take(count).map(String::from).collect();

    let mut reflog = String::new();
    let mut labels = String::new();
    let mut before = &"0".repeat(40);
    for (id, time) in ids.iter().zip(first + 1..) {
        reflog += &format!("{before} {id} {AUTHOR} {time} +0000\tagent\n");
        let turn = json!({"agent": "Claude", "prompt": format!("Work at {time}")});
        let label =
            json!({"after": (time - 1) * 1000, "upto": time * 1000, "about": {"turn": turn}});
        labels += &format!("{label}\n");
        before = id;
    }
    let record = json!({
        "format": 1, "id": "main", "name": "repo", "path": ".", "git_name": ".git", "created": first,
    });
    let git = repo.path.join(".git");
    for folder in ["logs/refs/wt/main", "wt-state/trees", "wt-state/store"] {
        fs::create_dir_all(git.join(folder))?;
    }
    fs::write(git.join("logs").join(REF), reflog)?;
    fs::write(git.join("wt-state/trees/main.labels"), labels)?;
    fs::write(git.join("wt-state/trees/main.json"), record.to_string())?;
    fs::write(git.join("wt-state/format"), "2\n")?;
    Ok(ids)
}

pub fn check_arrival(repo: &Repo, ids: &[String]) -> Result<()> {
    let vault = repo.vault();
    let mut arrived = HashSet::new();
    for snapshot in vault.newest(usize::MAX) {
        for (file, stored) in vault.changed_files(&snapshot)? {
            let id = snapshot["id"].as_str().unwrap_or_default().to_owned();
            arrived.insert((id, file, fs::read_to_string(stored)?));
        }
    }
    for (id, number) in ids.iter().zip(1..) {
        for file in [file_name(0), "notes.md".into()] {
            ensure!(
                arrived.contains(&(id.clone(), file, content(number))),
                "the import lost a file of snapshot {number}"
            );
        }
    }
    let labels = fs::read_to_string(vault.0.join("logs/main.labels"))?;
    ensure!(
        labels.lines().count() == ids.len(),
        "the import lost labels"
    );
    ensure!(
        repo.git(&["for-each-ref", "refs/wt"])?.is_empty(),
        "the import left refs"
    );
    Ok(())
}
