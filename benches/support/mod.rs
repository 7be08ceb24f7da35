//! What the benchmarks share. They see wt only from outside, and need Linux for `/proc`.
#![allow(dead_code, reason = "each benchmark uses its own part of this module")]

pub mod agent;
pub mod machine;
pub mod process;
pub mod repo;
pub mod sandbox;
pub mod terminal;
pub mod vault;

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

pub const MB: u64 = 1 << 20;

/// Fails with `otherwise` unless the condition comes true within a minute.
pub fn wait_for(otherwise: &str, mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition()? {
        ensure!(Instant::now() < deadline, "{otherwise}");
        sleep(Duration::from_millis(25));
    }
    Ok(())
}

pub fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / MB as f64)
}

/// A time with three or four digits that matter.
pub fn time(duration: Duration) -> String {
    match duration.as_secs_f64() * 1000.0 {
        ms if ms < 10.0 => format!("{ms:.2} ms"),
        ms if ms < 100.0 => format!("{ms:.1} ms"),
        ms if ms < 1000.0 => format!("{ms:.0} ms"),
        ms => format!("{:.2} s", ms / 1000.0),
    }
}

pub fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "**missed**" }
}

/// Starts a Markdown table.
pub fn heading(columns: &[&str]) {
    println!("\n| {} |", columns.join(" | "));
    println!("|{}", "---|".repeat(columns.len()));
}

/// The value that `share` of the values lie at or below, interpolated. NaN if there are none.
pub fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let Some(last) = sorted.len().checked_sub(1) else {
        return f64::NAN;
    };
    let place = share * last as f64;
    let (below, above) = (
        sorted[place.floor() as usize],
        sorted[place.ceil() as usize],
    );
    below + (above - below) * place.fract()
}

pub fn median(times: &[Duration]) -> Duration {
    let seconds: Vec<f64> = times.iter().map(Duration::as_secs_f64).collect();
    Duration::from_secs_f64(quantile(&seconds, 0.5))
}
