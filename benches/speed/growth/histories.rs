//! Long histories of one checkout: of autosaves, of agents' turns, and in the earlier format.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::earlier_format;
use super::work::{Costs, SECRET, forget_the_secret, keeper, list, save, typical, undo, wt};
use crate::Plan;
use crate::history::multiply_snapshot;
use crate::large_tree::remove_by_wt;
use crate::support::repo::{self, Repo};
use crate::support::sandbox::Sandbox;

pub fn snapshots(_: &Plan, sandbox: &Sandbox, count: usize) -> Result<Costs> {
    let repo = Repo::new(sandbox, 500, 1)?;
    let trees = repo.new_trees(1)?;
    let name = &trees[0];
    repo.edit(name, 1)?;
    repo.wt(&["save", name, "--mode", "snapshot"])?;
    let git = git2::Repository::open(&repo.path)?;
    let oldest = multiply_snapshot(&repo, count, |number| {
        let blob = git.blob(format!("version {number}\nof this file\n").as_bytes())?;
        Ok([(repo::file_name(0), blob.to_string())].into())
    })?;

    let log = || {
        let run = wt(&repo, &["log", name, "--json"])?;
        let listed = serde_json::from_str::<Vec<Value>>(&run.output)?.len();
        ensure!(
            listed == count,
            "`wt log` shows {listed} of {count} snapshots"
        );
        Ok(run)
    };
    let diff = || {
        let run = wt(&repo, &["diff", &oldest])?;
        ensure!(
            run.output.contains("+version 1\n"),
            "`wt diff` shows another snapshot"
        );
        Ok(run)
    };
    // The keeper thins autosaves once an hour, by this file's time.
    let thinned = repo.path.join(".git/wt-state/maintained");
    fs::write(&thinned, "")?;
    let mut costs = vec![
        ("`wt log`", typical(log)?),
        (
            "`wt log -S`",
            typical(|| wt(&repo, &["log", name, "-S", "version 77"]))?,
        ),
        ("`wt diff` of the oldest", typical(diff)?),
        ("`wt list`", list(&repo, &trees)?),
        ("`wt save`", save(&repo, name)?),
        ("`wt undo`", undo(&repo, name)?),
        (
            "the keeper: start and one autosave (CPU)",
            keeper(&repo, &trees)?,
        ),
    ];
    fs::remove_file(thinned)?;
    let removal = remove_by_wt(&repo, name)?;
    let left = serde_json::from_str::<Vec<Value>>(&repo.wt(&["log", name, "--json"])?)?.len();
    ensure!(
        left < count / 10 + 70,
        "{left} of {count} snapshots are left after thinning"
    );
    costs.extend([
        ("`wt rm`", removal.cost),
        ("its reaper, and thinning them", removal.background),
    ]);
    Ok(costs)
}

/// The first turn makes a file, and all others rewrite another. In the later half it holds a secret.
pub fn turns(_: &Plan, sandbox: &Sandbox, count: usize) -> Result<Costs> {
    let repo = Repo::new(sandbox, 500, 1)?;
    let name = &repo.new_trees(1)?.remove(0);
    let early = repo.tree(name).join("early.txt");
    fs::write(&early, "early\n")?;
    repo.edit(name, 1)?;
    repo.wt(&["save", name, "--mode", "snapshot"])?;
    let git = git2::Repository::open(&repo.path)?;
    let early_blob = git.blob(b"early\n")?.to_string();
    // One snapshot comes before the first turn, and the real one after the last.
    multiply_snapshot(&repo, count + 2, |number| {
        let secret = if number > count / 2 + 1 { SECRET } else { "" };
        let blob = git.blob(format!("version {}\n{secret}", number.max(2)).as_bytes())?;
        let mut files = vec![(repo::file_name(0), blob.to_string())];
        files.extend((number > 1).then(|| ("early.txt".into(), early_blob.clone())));
        Ok(files.into_iter().collect())
    })?;
    let ids = label_as_turns(&repo, count)?;
    fs::write(repo.path.join(".git/wt-state/maintained"), "")?;

    let undo_the_first = || {
        let run = wt(&repo, &["undo", "--only", &ids[0]])?;
        ensure!(!early.exists(), "`wt undo --only` left the turn's file");
        repo.wt(&["redo", name])?;
        ensure!(early.exists(), "`wt redo` did not bring it back");
        Ok(run)
    };
    let log = || {
        let run = wt(&repo, &["log", name])?;
        let listed = run.output.matches("Claude: ").count();
        ensure!(listed == count, "`wt log` shows {listed} of {count} turns");
        Ok(run)
    };
    let mut forgotten = ids[1..].iter();
    let forget_one = || {
        let id = forgotten.next().context("no turn is left to forget")?;
        wt(&repo, &["forget", id, "--yes"])
    };
    Ok(vec![
        ("`wt log`", typical(log)?),
        ("`wt undo --only` of the oldest", typical(undo_the_first)?),
        ("`wt forget` of one", typical(forget_one)?),
        ("`wt forget -S`, in half of them", forget_the_secret(&repo)?),
    ])
}

/// Makes turns, of one command each, of `count` snapshots after the oldest. Returns the ids of those.
fn label_as_turns(repo: &Repo, count: usize) -> Result<Vec<String>> {
    let vault = repo.vault();
    let mut snapshots = vault.newest(usize::MAX);
    snapshots.reverse();
    let mut labels = String::new();
    let mut calls = String::new();
    let mut ids = Vec::new();
    for (pair, number) in snapshots.windows(2).zip(1..=count) {
        let [after, upto] = [&pair[0]["stamp"], &pair[1]["stamp"]];
        let turn = json!({
            "agent": "Claude", "prompt": format!("Task {number}"), "id": number,
            "reports_calls": true, "began": after, "ended": upto,
        });
        let label = json!({"after": after, "upto": upto, "about": {"turn": turn}});
        labels += &format!("{label}\n");
        for (side, stamp) in [("before", after), ("after", upto)] {
            let hook = json!({
                "stamp": stamp, "time": stamp, "turn": number, "side": side,
                "session": "one", "call": format!("call-{number}"),
            });
            calls += &format!("{hook}\n");
        }
        ids.extend(pair[1]["id"].as_str().map(String::from));
    }
    let log = vault.logs().pop().context("there is no log")?;
    fs::write(log.with_extension("labels"), labels)?;
    fs::write(log.with_extension("calls"), calls)?;
    Ok(ids)
}

pub fn import(_: &Plan, sandbox: &Sandbox, count: usize) -> Result<Costs> {
    let repo = Repo::new(sandbox, 500, 1)?;
    let ids = earlier_format::write_snapshots(&repo, count)?;
    let run = wt(&repo, &["list"])?;
    earlier_format::check_arrival(&repo, &ids)?;
    Ok(vec![("the first `wt list`, which imports them", run.cost)])
}
