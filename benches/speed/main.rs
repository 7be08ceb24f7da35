//! wt beside the commands that it replaces. Figures go to standard output, as Markdown.

mod backup;
mod data;
mod desktop;
mod growth;
mod history;
mod hooks;
mod large_tree;
mod many_trees;
mod pair;
mod session;
mod shell;
#[path = "../support/mod.rs"]
mod support;
mod tool_calls;
mod worktrunk;
mod year;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use support::sandbox::Sandbox;
use support::{heading, machine};

/// Measures wt beside git and worktrunk.
///
/// WT_BENCH_BINARY names another wt to measure. WT_BENCH_CACHE names the folder that keeps
/// worktrunk and holds the repositories of a run (by default ~/.cache/wt-bench).
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench speed --")]
struct Plan {
    /// What to measure [default: all but year and growth]
    rows: Vec<Row>,
    /// Divide the sizes by N, for a quick trial
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=100))]
    shrink: u8,
    /// Given by `cargo bench`, and not by `cargo test --all-targets`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, ValueEnum)]
enum Row {
    /// `wt init zsh`
    Init,
    /// A new shell, up to its first prompt
    Shell,
    /// `git rev-parse HEAD` through the guard
    Guard,
    /// `git commit` and `git merge` with wt's hooks
    Hooks,
    /// Whether a prompt or a `cd` starts a process
    Prompt,
    /// `wt save`, and the floor under it
    Save,
    /// The keeper's work for one changed file
    Autosave,
    /// With a session open: guarded git, a snapshot, an agent's hook and `wt undo`
    Session,
    /// The start of an agent's turn beside 300 MB of data
    Data,
    /// `wt log -- PATH` and `wt log -S`
    Log,
    /// `wt new`
    New,
    /// `wt rm`, and the reaper after it
    Rm,
    /// `wt list`
    List,
    /// The keeper with nothing to do
    Idle,
    /// The keeper while a build fills an ignored cache
    Cache,
    /// `wt backup push`: time, size and memory
    Backup,
    /// A year of 500 trees on a faked clock; only if it is named
    Year,
    /// All the rows below
    Growth,
    /// 50,000 and 500,000 files
    GrowthFiles,
    /// 2,000 and 20,000 changed files
    GrowthChanges,
    /// 20 and 200 trees
    GrowthTrees,
    /// 1,000 and 10,000 snapshots
    GrowthSnapshots,
    /// 1,000 and 10,000 turns of an agent
    GrowthTurns,
    /// The import of 1,000 and 10,000 snapshots of format 2
    GrowthImport,
    /// 10,000 and 100,000 commits
    GrowthCommits,
}

impl Plan {
    fn wants(&self, row: Row) -> bool {
        let implied = match row {
            Row::Year => false,
            _ if row > Row::Growth => self.rows.contains(&Row::Growth),
            _ => self.rows.is_empty(),
        };
        implied || self.rows.contains(&row)
    }

    fn wants_any(&self, rows: &[Row]) -> bool {
        rows.iter().any(|row| self.wants(*row))
    }

    fn size(&self, full: usize) -> usize {
        (full / usize::from(self.shrink)).max(2)
    }
}

fn main() -> Result<()> {
    if !std::env::args().any(|arg| arg == "--bench") {
        return Ok(());
    }
    let plan = Plan::parse();
    Sandbox::with(|sandbox| {
        println!("{}", machine::describe(sandbox)?);
        if plan.shrink > 1 {
            println!(
                "A trial at 1/{} of the sizes that the targets are for.",
                plan.shrink
            );
        }
        if plan.wants_any(&[Row::Init, Row::Shell, Row::List]) {
            println!("{}.", worktrunk::version(sandbox)?);
        }
        if plan.rows.is_empty() || plan.rows.iter().any(|row| *row < Row::Growth) {
            heading(&[
                "work", "wt", "beside", "time", "ratio", "spread", "at most", "verdict",
            ]);
            shell::measure_rows(&plan, sandbox)?;
            hooks::measure_rows(&plan, sandbox)?;
            many_trees::measure_rows(&plan, sandbox)?;
            data::measure_rows(&plan, sandbox)?;
            history::measure_rows(&plan, sandbox)?;
            backup::measure_rows(&plan, sandbox)?;
            year::measure_rows(&plan, sandbox)?;
            // Last, since a file system can be slow for a while after so much is deleted.
            large_tree::measure_rows(&plan, sandbox)?;
            println!("\n{}", pair::LEGEND);
        }
        if plan.rows.iter().any(|row| *row >= Row::Growth) {
            growth::measure_rows(&plan, sandbox)?;
        }
        Ok(())
    })
}
