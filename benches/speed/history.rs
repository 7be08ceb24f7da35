//! Searching a long history.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};

use crate::pair::{alone, alternate, print_ratio};
use crate::support::repo::{Repo, file_name, unique};
use crate::support::sandbox::Sandbox;
use crate::{Plan, Row};

/// The snapshots of a tree go through the same states as the commits of main.
pub fn measure_rows(plan: &Plan, sandbox: &Sandbox) -> Result<()> {
    if !plan.wants(Row::Log) {
        return Ok(());
    }
    let count = plan.size(10_000);
    let repo = Repo::new(sandbox, plan.size(500), count)?;
    let states = repo.git(&["log", "--reverse", "--format=%T"])?;
    let states: Vec<&str> = states.lines().collect();
    let name = repo.new_trees(1)?.remove(0);
    repo.edit(&name, 1)?;
    repo.wt(&["save", &name, "--mode", "snapshot"])?;
    multiply_snapshot(&repo, count, |stream, number| {
        Ok(writeln!(stream, "M 040000 {} \"\"", states[number])?)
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
pub fn multiply_snapshot(
    repo: &Repo,
    count: usize,
    change: impl Fn(&mut dyn Write, usize) -> Result<()>,
) -> Result<String> {
    let name = repo.git(&["for-each-ref", "--format=%(refname)", "refs/wt/*/snapshot"])?;
    let show = |format: &str| repo.git(&["show", "-s", &format!("--format={format}"), &name]);
    let (message, parents) = (
        show("%B")?.replace("Reason: save", "Reason: autosave"),
        show("%P")?,
    );
    let stamp = message
        .lines()
        .find(|line| line.starts_with("Wt-Stamp"))
        .context("a snapshot has no stamp")?;
    let first = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs() as usize - (count + 1) * 60;
    let who = |number| {
        format!(
            "Bench <bench@example.invalid> {} +0000",
            first + number * 60
        )
    };

    let marks = repo.sandbox.root().join(unique("marks"));
    repo.import(
        &[&format!("--export-marks={}", marks.display())],
        |stream| {
            for number in 1..count {
                let message =
                    message.replace(stamp, &format!("Wt-Stamp: {}000", first + number * 60));
                writeln!(
                    stream,
                    "commit refs/bench/past\nmark :{number}\ncommitter {}",
                    who(number)
                )?;
                writeln!(
                    stream,
                    "data {}\n{message}\n\nfrom {}",
                    message.len() + 1,
                    parents.replace(' ', "\nmerge ")
                )?;
                change(stream, number)?;
            }
            Ok(())
        },
    )?;
    repo.git(&["update-ref", "-d", "refs/bench/past"])?;

    let marks = fs::read_to_string(marks)?;
    let ids: Vec<&str> = marks
        .lines()
        .filter_map(|line| line.split(' ').nth(1))
        .collect();
    let reflog = repo.path.join(".git/logs").join(&name);
    rewrite_reflog(&reflog, &ids, who)?;
    Ok(ids.first().context("git imported nothing")?.to_string())
}

fn rewrite_reflog(reflog: &Path, ids: &[&str], who: impl Fn(usize) -> String) -> Result<()> {
    let real = fs::read_to_string(reflog)?;
    let (mut previous, rest) = real.split_once(' ').context("an empty reflog")?;
    let message = rest
        .split_once('\t')
        .map_or("", |(_, message)| message.trim_end());
    let mut lines = String::new();
    for (number, id) in (1..).zip(ids) {
        lines += &format!("{previous} {id} {}\t{message}\n", who(number));
        previous = id;
    }
    Ok(fs::write(reflog, format!("{lines}{previous} {rest}"))?)
}
