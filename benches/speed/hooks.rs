//! What wt's git hooks add to a commit and to a merge while no work is parked.

use std::fs;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::pair::{alternate, print_ratio};
use crate::support::process::measure;
use crate::support::repo::{Repo, file_name, unique};
use crate::support::sandbox::Sandbox;
use crate::{Plan, Row};

const ROUNDS: usize = 100;

pub fn measure_rows(plan: &Plan, sandbox: &Sandbox) -> Result<()> {
    if !plan.wants(Row::Hooks) {
        return Ok(());
    }
    let (hooked, plain) = (Repo::new(sandbox, 1000, 1)?, Repo::new(sandbox, 1000, 1)?);
    hooked.wt(&["hooks", "install"])?;
    // By default, git starts one more process after each commit, to see whether upkeep is due.
    for upkeep in ["true", "false"] {
        for repo in [&hooked, &plain] {
            repo.git(&["config", "maintenance.auto", upkeep])?;
        }
        let [with, without] = alternate(ROUNDS, [&mut || commit(&hooked), &mut || commit(&plain)])?;
        let work =
            format!("`git commit -a` with wt's hooks, 1,000 files, `maintenance.auto={upkeep}`");
        print_ratio((&work, &with), ("no hooks", &without), Some(1.3));
    }
    let [with, without] = alternate(ROUNDS, [&mut || merge(&hooked), &mut || merge(&plain)])?;
    print_ratio(
        ("`git merge --no-ff` with them", &with),
        ("no hooks", &without),
        Some(1.3),
    );
    Ok(())
}

fn commit(repo: &Repo) -> Result<Duration> {
    fs::write(repo.path.join(file_name(0)), unique("edit"))?;
    make_a_commit(repo, &["commit", "-qam", "Edit"])
}

fn merge(repo: &Repo) -> Result<Duration> {
    repo.git(&["checkout", "-qB", "side"])?;
    commit(repo)?;
    repo.git(&["checkout", "-q", "main"])?;
    make_a_commit(repo, &["merge", "-q", "--no-ff", "--no-edit", "side"])
}

fn make_a_commit(repo: &Repo, args: &[&str]) -> Result<Duration> {
    let before = repo.git(&["rev-parse", "HEAD"])?;
    let (cost, _) = measure(&mut repo.sandbox.command(&repo.path, "git", args)?)?;
    ensure!(
        repo.git(&["rev-parse", "HEAD^"])? == before,
        "git {args:?} made no commit"
    );
    Ok(cost.wall)
}
