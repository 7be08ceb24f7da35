//! Timing commands in alternation, and printing one beside another.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;

use crate::support::process::{Cost, measure, settle};
use crate::support::{median, quantile, time, verdict};

pub const LEGEND: &str = "Times are medians of rounds run in alternation, after one round of warm-up. \
The ratio is of the medians; the spread is the middle half of the single rounds' ratios. \
Rows marked CPU count user and system time on both sides, children included; \
the kernel gives the keeper's children's time in steps of 10 ms.";

/// One side of a comparison: it prepares its state, runs once, checks the result and gives its time.
pub type Side<'a> = &'a mut dyn FnMut() -> Result<Duration>;

/// Each side takes its turn at going first. An extra round at the start is not counted.
pub fn alternate<const N: usize>(rounds: usize, sides: [Side; N]) -> Result<[Vec<Duration>; N]> {
    let mut times = [const { Vec::new() }; N];
    for round in 0..=rounds {
        for side in (0..N).map(|turn| (round + turn) % N) {
            let time = sides[side]()?;
            if round > 0 {
                times[side].push(time);
            }
        }
    }
    Ok(times)
}

pub struct Run {
    pub cost: Cost,
    pub output: String,
    /// What went on after the command returned.
    pub background: Cost,
}

/// Runs a command with nothing else running and nothing left for the disk to write.
pub fn alone(command: &mut Command) -> Result<Run> {
    settle()?;
    rustix::fs::sync();
    let (cost, output) = measure(command)?;
    Ok(Run {
        cost,
        output,
        background: settle()?,
    })
}

/// The rounds follow each other too closely for an autosave, so each command has its change to save.
pub fn pause() {
    rustix::fs::sync();
    sleep(Duration::from_millis(50));
}

pub fn timed_after_a_pause(command: &mut Command) -> Result<Duration> {
    pause();
    Ok(measure(command)?.0.wall)
}

/// A row of the table. One without a target is there for comparison.
pub fn print_ratio(ours: (&str, &[Duration]), theirs: (&str, &[Duration]), target: Option<f64>) {
    let ((work, ours), (beside, theirs)) = (ours, theirs);
    let ratio = median(ours).div_duration_f64(median(theirs));
    let rounds: Vec<f64> = ours
        .iter()
        .zip(theirs)
        .map(|(a, b)| a.div_duration_f64(*b))
        .collect();
    let digits = if ratio < 0.1 { 3 } else { 2 };
    println!(
        "| {work} | {} | {beside} | {} | {ratio:.digits$} | {:.digits$}–{:.digits$} (n={}) | {} | {} |",
        time(median(ours)),
        time(median(theirs)),
        quantile(&rounds, 0.25),
        quantile(&rounds, 0.75),
        rounds.len(),
        target.map_or(String::new(), |target| format!("{target:?}")),
        target.map_or("", |target| verdict(ratio <= target)),
    );
}

/// A row with nothing beside it.
pub fn print_fact(work: &str, found: &str, target: &str, met: bool) {
    println!("| {work} | {found} | | | | | {target} | {} |", verdict(met));
}
