//! The start of an agent's turn beside a large ignored database.

use std::fs::{self, File};
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::pair::{alone, alternate, print_ratio};
use crate::support::repo::{Repo, unique};
use crate::support::sandbox::Sandbox;
use crate::{Plan, Row};

pub fn measure_rows(plan: &Plan, sandbox: &Sandbox) -> Result<()> {
    if !plan.wants(Row::Data) {
        return Ok(());
    }
    let megabytes = plan.size(300);
    let fill = |repo: &Repo| {
        let script = format!("head -c {megabytes}M /dev/urandom > dev.db");
        sandbox.sh(&repo.path, &script)
    };
    let [first, copy] = alternate(
        5,
        [
            &mut || {
                let repo = new_repo(sandbox)?;
                fill(&repo)?;
                let time = start_a_turn(&repo)?;
                sandbox.sh(
                    &repo.path,
                    "mv dev.db old.db; wt restore -- dev.db; cmp dev.db old.db; rm *.db",
                )?;
                Ok(time)
            },
            &mut || {
                let repo = new_repo(sandbox)?;
                fill(&repo)?;
                let copied =
                    alone(&mut sandbox.command(&repo.path, "cp", &["dev.db", "copy.db"])?)?;
                sandbox.sh(&repo.path, "rm *.db")?;
                Ok(copied.cost.wall)
            },
        ],
    )?;
    let work = format!("a turn's start beside {megabytes} MB of data, the first time");
    print_ratio((&work, &first), ("`cp`", &copy), Some(2.0));

    let with_data = new_repo(sandbox)?;
    let without = new_repo(sandbox)?;
    fill(&with_data)?;
    let [unchanged, plain] = alternate(
        20,
        [&mut || start_a_turn(&with_data), &mut || {
            start_a_turn(&without)
        }],
    )?;
    print_ratio(
        ("the same, unchanged", &unchanged),
        ("no data", &plain),
        Some(1.2),
    );
    Ok(())
}

/// It has a changed file, so that each turn's start has a snapshot to compare with.
fn new_repo(sandbox: &Sandbox) -> Result<Repo<'_>> {
    let repo = Repo::new(sandbox, 1000, 1)?;
    repo.git(&["config", "wt.autosave", "false"])?;
    fs::create_dir_all(repo.path.join(".git/info"))?;
    fs::write(repo.path.join(".git/info/exclude"), "*.db\n")?;
    fs::write(repo.path.join("notes.md"), unique("note"))?;
    start_a_turn(&repo)?;
    ensure!(
        !repo.newest_snapshots()?.is_empty(),
        "the hook has saved nothing"
    );
    Ok(repo)
}

fn start_a_turn(repo: &Repo) -> Result<Duration> {
    let message = repo.sandbox.root().join("prompt.json");
    let fields = serde_json::json!({"session_id": "bench", "cwd": repo.path, "prompt": "Go on"});
    fs::write(&message, fields.to_string())?;
    let mut hook = repo
        .sandbox
        .command(&repo.path, "wt", &["__hook", "prompt", "claude"])?;
    Ok(alone(hook.stdin(File::open(&message)?))?.cost.wall)
}
