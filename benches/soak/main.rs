//! Autosave under abuse: writers in 19 trees and the main checkout, git and agents beside them, and shells, keepers,
//! trees and the whole repository that vanish at random. Every write is recorded and held against the stated window.

mod ledger;
mod mishaps;
mod observer;
#[path = "../support/mod.rs"]
mod support;
mod turns;
mod writers;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use clap::Parser;

use ledger::{Kind, Ledger, SLACK};
use mishaps::Mishaps;
use observer::Peaks;
use support::process::{kill_descendants, settle};
use support::repo::Repo;
use support::sandbox::Sandbox;
use support::{MB, heading, machine, megabytes, quantile, verdict};

const TREES: usize = 20;
/// This one is the main checkout.
const MAIN: usize = 1;
const FILES: usize = 500;
const DATABASE_SIZE: u64 = 40 * MB;
/// Room for three copies of the database, so that autosaves must be thinned.
const BUDGET: u64 = 150 * MB;

/// Soaks autosave, and exits 1 if a promise is broken.
///
/// WT_BENCH_BINARY names another wt to try, and WT_BENCH_CACHE the folder to work in.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench soak --")]
struct Plan {
    /// How long the writers run
    #[arg(default_value_t = 15, value_parser = clap::value_parser!(u32).range(1..))]
    minutes: u32,
    /// Repeat the random choices of an earlier run
    #[arg(long)]
    seed: Option<u64>,
    /// Given by `cargo bench`, and not by `cargo test --all-targets`
    #[arg(long, hide = true)]
    bench: bool,
}

/// What the writers, the observer and the mishaps share.
struct Soak<'a> {
    repo: Repo<'a>,
    trees: Vec<Tree>,
    ledger: Mutex<Ledger>,
    /// Held for a look at the repository, and from its deletion until it is back.
    looking: Mutex<()>,
    over: AtomicBool,
}

struct Tree {
    name: String,
    path: PathBuf,
    /// Held for a write, and from the deletion of the tree until it is back.
    writing: Mutex<()>,
}

impl Soak<'_> {
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_over(&self) -> bool {
        self.over.load(Ordering::Relaxed)
    }

    /// When one part ends, for whatever reason, they all do.
    fn end<T>(&self, result: Result<T>) -> Result<T> {
        self.over.store(true, Ordering::Relaxed);
        result
    }
}

fn main() -> Result<()> {
    if !std::env::args().any(|arg| arg == "--bench") {
        return Ok(());
    }
    let plan = Plan::parse();
    Sandbox::with(|sandbox| run(&plan, sandbox))
}

fn run(plan: &Plan, sandbox: &Sandbox) -> Result<()> {
    let seed = plan.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    println!("{}", machine::describe(sandbox)?);
    println!(
        "{} minutes, {TREES} checkouts of {FILES} files, seed {seed}.",
        plan.minutes
    );
    let soak = prepare(sandbox)?;
    let empty = observer::disk_use(&soak.repo);

    let mut mishaps = Mishaps::start(&soak, seed)?;
    let until = Instant::now() + Duration::from_secs(60) * plan.minutes;
    let peaks = thread::scope(|scope| {
        let writers = scope.spawn(|| soak.end(writers::run(&soak, seed)));
        let observer = scope.spawn(|| soak.end(observer::run(&soak)));
        soak.end(mishaps.run(until))?;
        join(writers)?;
        join(observer)
    })?;

    // The worst ending: everything dies at once, and then every tree is gone.
    kill_descendants()?;
    mishaps.destroy(&(0..TREES).collect::<Vec<_>>())?;
    // No session is left, so no process may be.
    settle()?;
    report(&soak, &mishaps, &peaks, empty)
}

fn prepare(sandbox: &Sandbox) -> Result<Soak<'_>> {
    let repo = Repo::new(sandbox, FILES, 1)?;
    // A deleted repository comes back without its own config.
    repo.git(&[
        "config",
        "--global",
        "wt.autosaveBudget",
        &BUDGET.to_string(),
    ])?;
    let tree = |name: String| Tree {
        path: repo.tree(&name),
        name,
        writing: Mutex::default(),
    };
    let mut trees: Vec<Tree> = repo.new_trees(TREES - 1)?.into_iter().map(tree).collect();
    trees.insert(
        MAIN,
        Tree {
            name: "main".into(),
            path: repo.path.clone(),
            writing: Mutex::default(),
        },
    );
    Ok(Soak {
        repo,
        trees,
        ledger: Mutex::new(Ledger::new()),
        looking: Mutex::default(),
        over: AtomicBool::new(false),
    })
}

fn join<T>(thread: ScopedJoinHandle<Result<T>>) -> Result<T> {
    thread.join().map_err(|_| anyhow!("a thread panicked"))?
}

fn report(soak: &Soak, mishaps: &Mishaps, peaks: &Peaks, empty: u64) -> Result<()> {
    let ledger = soak.ledger();
    let mut all_met = true;
    let mut check = |what: &str, found: String, limit: &str, met: bool| {
        println!("| {what} | {found} | {limit} | {} |", verdict(met));
        all_met &= met;
    };
    let note = |what: &str, found: String| println!("| {what} | {found} | | |");

    heading(&["what", "found", "at most", "verdict"]);
    note("writes", ledger.writes().to_string());
    for (what, count) in &mishaps.counts {
        note(what, count.to_string());
    }
    for (what, delays) in [
        ("when a pause follows", ledger.delays(true)),
        ("while writing goes on", ledger.delays(false)),
    ] {
        let [median, most, all] = [0.5, 0.99, 1.0].map(|share| quantile(&delays, share));
        let found = format!("median {median:.1} s, 99% {most:.1} s, longest {all:.1} s");
        note(&format!("from a write until it is saved, {what}"), found);
    }
    let oldest = |kinds: &[Kind]| format!("{:.1} s", ledger.oldest_loss(kinds).as_secs_f64());
    note(
        "oldest write lost to `rm -rf`: small files",
        oldest(&Kind::SMALL),
    );
    note(
        &format!("the same: the {} MB file", DATABASE_SIZE / MB),
        oldest(&[Kind::Database]),
    );

    let late = ledger.late();
    check(
        "writes saved or lost past the window",
        late.len().to_string(),
        "0",
        late.is_empty(),
    );
    let dropped = ledger.lost_though_saved();
    check(
        "writes that a snapshot had, and that did not come back",
        dropped.len().to_string(),
        "0",
        dropped.is_empty(),
    );
    let faults = &mishaps.faults;
    check(
        "failures of git, of a restore or of an undo",
        faults.len().to_string(),
        "0",
        faults.is_empty(),
    );
    let fsck = soak
        .repo
        .git(&["fsck", "--full", "--strict", "--no-dangling"]);
    check(
        "`git fsck`",
        if fsck.is_ok() { "clean" } else { "errors" }.into(),
        "clean",
        fsck.is_ok(),
    );
    let (peak, last) = (
        peaks.disk.saturating_sub(empty),
        observer::disk_use(&soak.repo).saturating_sub(empty),
    );
    // The last work does not count against the budget, and a new copy has to be safe before an old one may go.
    let at_rest = BUDGET + DATABASE_SIZE;
    let limit = megabytes(at_rest + DATABASE_SIZE);
    check(
        "disk use, at its peak",
        megabytes(peak),
        &limit,
        peak <= at_rest + DATABASE_SIZE,
    );
    check(
        "disk use, at the end",
        megabytes(last),
        &megabytes(at_rest),
        last <= at_rest,
    );
    note("the keeper's peak memory", megabytes(peaks.memory));

    println!(
        "\nThe window is 2 s after a tree's last write, 30 s under constant writing and 5 minutes \
         for the large file, plus {} s for the save itself. It starts again when a killed keeper \
         is woken; the delays above leave out the writes that such a gap held up.",
        SLACK.as_secs()
    );
    for problem in [&late, &dropped, faults]
        .iter()
        .flat_map(|all| all.iter().take(10))
    {
        eprintln!("{problem}");
    }
    fsck?;
    ensure!(all_met, "a promise was broken");
    Ok(())
}
