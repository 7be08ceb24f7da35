//! The hardware and versions that a figure belongs to.

use std::fs;
use std::thread::available_parallelism;

use anyhow::Result;

use super::sandbox::Sandbox;

pub fn describe(sandbox: &Sandbox) -> Result<String> {
    let root = sandbox.root();
    let processor = field("/proc/cpuinfo", "model name").unwrap_or("unknown processor".into());
    let memory = bytes("/proc/meminfo", "MemTotal").unwrap_or(0) as f64 / f64::from(1 << 30);
    let load = fs::read_to_string("/proc/loadavg")?;
    Ok(format!(
        "{processor}, {} cores, {memory:.0} GB; {}; {}; load {} at the start.\n{}; {}.",
        available_parallelism()?,
        sandbox.sh(root, "uname -sm -r")?,
        sandbox.sh(root, "df -PT . | awk 'END { print $2 }'")?,
        load.split(' ').next().unwrap_or("unknown"),
        sandbox.wt(root, &["--version"])?,
        sandbox.git(root, &["--version"])?,
    ))
}

/// A `name: 12 kB` line of a file in `/proc`.
pub fn bytes(file: &str, name: &str) -> Option<u64> {
    let kilobytes: u64 = field(file, name)?.strip_suffix(" kB")?.parse().ok()?;
    Some(kilobytes * 1024)
}

fn field(file: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    let (_, value) = fields.find(|(key, _)| key.trim() == name)?;
    Some(value.trim().to_owned())
}
