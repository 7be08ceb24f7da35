//! What a backup sends, and what that costs.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::pair::{alone, alternate, print_fact, print_ratio};
use crate::support::megabytes;
use crate::support::process::settle;
use crate::support::repo::{Repo, unique};
use crate::support::sandbox::Sandbox;
use crate::{Plan, Row};

pub fn measure_rows(plan: &Plan, sandbox: &Sandbox) -> Result<()> {
    if plan.wants(Row::Backup) {
        one_line(&Repo::new(sandbox, plan.size(50_000), 1)?)?;
        large_file(&Repo::new(sandbox, 100, 1)?)?;
        many_backups(&Repo::new(sandbox, 100, 1)?, plan.size(1000))?;
    }
    Ok(())
}

/// Gives the repository a remote, a tree, and a first backup.
fn set_up(repo: &Repo) -> Result<(PathBuf, String)> {
    let origin = repo.sandbox.root().join(unique("origin"));
    let script = format!(
        "git clone -q --bare . '{0}'; git remote add origin '{0}'; git fetch -q; git remote set-head origin main",
        origin.display()
    );
    repo.sandbox.sh(&repo.path, &script)?;
    let name = repo.new_trees(1)?.remove(0);
    repo.sandbox.sh(
        &repo.tree(&name),
        "head -c 1000000 /dev/urandom > picture; echo KEY=1 > .env; wt backup on",
    )?;
    Ok((origin, name))
}

/// Of all that the backup's ref reaches, which is what a pull fetches.
fn size_of_backup(sandbox: &Sandbox, origin: &Path) -> Result<u64> {
    let script = "git rev-list --objects --no-object-names --glob='refs/wt-sealed/*' | git cat-file --batch-check='%(objectsize)'";
    sandbox
        .sh(origin, script)?
        .lines()
        .map(|size| Ok(size.parse::<u64>()?))
        .sum()
}

fn one_line(repo: &Repo) -> Result<()> {
    let (origin, name) = set_up(repo)?;
    let twin = repo.new_trees(1)?.remove(0);
    let mut most = 0;
    let [ours, theirs] = alternate(
        12,
        [
            &mut || {
                let (edit, before) = (repo.edit(&name, 1)?, size_of_backup(repo.sandbox, &origin)?);
                let run = alone(&mut repo.sandbox.command(
                    &repo.tree(&name),
                    "wt",
                    &["backup", "push"],
                )?)?;
                ensure!(repo.has_snapshot_of(&edit)?, "the edit was not saved");
                most = most.max(size_of_backup(repo.sandbox, &origin)? - before);
                repo.wt(&["backup", "status"])?;
                Ok(run.cost.wall)
            },
            &mut || {
                repo.edit(&twin, 1)?;
                // Going back keeps the twin out of the backup.
                let push = ["-ec", "git commit -qam edit && git push -qf origin HEAD"];
                let run = alone(&mut repo.sandbox.command(&repo.tree(&twin), "sh", &push)?)?;
                repo.sandbox
                    .git(&repo.tree(&twin), &["reset", "-q", "--hard", "main"])?;
                Ok(run.cost.wall)
            },
        ],
    )?;
    let work = format!(
        "`wt backup push` of one line, three checkouts of {} files",
        repo.files
    );
    print_ratio(
        (&work, &ours),
        ("`git commit -a && git push`", &theirs),
        Some(2.0),
    );
    print_fact(
        "what that sends, at most",
        &format!("{} kB", most.div_ceil(1000)),
        "50 kB",
        most < 50_000,
    );
    Ok(())
}

fn large_file(repo: &Repo) -> Result<()> {
    let (origin, name) = set_up(repo)?;
    repo.sandbox
        .sh(&repo.tree(&name), "head -c 90000000 /dev/urandom > film")?;
    let memory = alone(
        &mut repo
            .sandbox
            .command(&repo.path, "wt", &["backup", "push"])?,
    )?
    .cost
    .memory;
    ensure!(
        size_of_backup(repo.sandbox, &origin)? > 90_000_000,
        "the file was not sent"
    );
    print_fact(
        "sending a 90 MB file: the largest process",
        &megabytes(memory),
        "100 MB",
        memory < 100_000_000,
    );
    Ok(())
}

fn many_backups(repo: &Repo, count: usize) -> Result<()> {
    let (origin, name) = set_up(repo)?;
    let mut largest = 0;
    for _ in 0..count {
        repo.edit(&name, 3)?;
        repo.wt(&["backup", "push"])?;
        settle()?;
        largest = largest.max(size_of_backup(repo.sandbox, &origin)?);
    }
    repo.sandbox.sh(
        &repo.path,
        "wt backup status; wt backup off --delete; wt backup on",
    )?;
    let ratio = largest as f64 / size_of_backup(repo.sandbox, &origin)? as f64;
    print_fact(
        &format!("the most that a pull fetches during {count} backups, beside a fresh one"),
        &format!("{ratio:.2}"),
        "3",
        ratio <= 3.0,
    );
    Ok(())
}
