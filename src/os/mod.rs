//! Files and processes. Only `system` differs between Linux and macOS.

pub mod account;
pub mod child;
pub mod durable;
pub mod files;
pub mod hands_off;
pub mod lock;
pub mod path;
pub mod process;
pub mod program;
pub mod spelling;
mod system;
pub mod time;
pub mod watch;
pub mod writers;

use std::sync::LazyLock;
use std::time::Duration;

/// For a thread that compares trees or deletes folders, which recurse once for each level of a path.
pub const DEEP_STACK: usize = 16 << 20;

/// A word that tells this machine from others, whatever the environment says.
pub fn machine() -> &'static str {
    static KEY: LazyLock<String> = LazyLock::new(|| {
        // FNV-1a, since a machine's id is not for others to see.
        let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        let hash = system::machine_id()
            .bytes()
            .fold(0xcbf2_9ce4_8422_2325, step);
        format!("{hash:016x}")
    });
    &KEY
}

/// A fixed wait, which the tests divide by `WT_TEST_HASTE`.
pub fn paced(wait: Duration) -> Duration {
    static HASTE: LazyLock<u32> = LazyLock::new(|| {
        let setting = std::env::var("WT_TEST_HASTE").unwrap_or_default();
        setting.parse().unwrap_or(1).max(1)
    });
    wait / *HASTE
}

/// `WT_POLL=1` is for a file system that looks local, and yet sends no events.
fn polling_is_forced() -> bool {
    std::env::var_os("WT_POLL").is_some_and(|value| value == "1")
}

/// A Mac's default of 256 is too few for a keeper of many trees. Children inherit the new limit.
pub fn allow_more_open_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    /// The most that macOS grants.
    const WANTED: u64 = 10_240;
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < WANTED) {
        let current = Some(limit.maximum.map_or(WANTED, |most| most.min(WANTED)));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
    }
}

pub use system::{HAS_FOLDER_PRIVACY, release_memory};
