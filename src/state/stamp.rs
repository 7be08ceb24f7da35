//! The order of a checkout's snapshots.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::os::time::Time;

/// Milliseconds since 1970. Within one checkout they only grow, whatever the clock does.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Stamp(pub u64);

impl From<Time> for Stamp {
    fn from(time: Time) -> Self {
        Self(time.0.saturating_mul(1000))
    }
}

impl Stamp {
    /// The end of what has not ended.
    pub const NEVER: Self = Self(u64::MAX);

    pub fn now() -> Self {
        Self(
            SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .map_or(0, |time| time.as_millis() as u64),
        )
    }

    /// Of one of a file's times.
    pub fn of_file((seconds, nanoseconds): (i64, u32)) -> Self {
        let whole = u64::try_from(seconds).unwrap_or(0).saturating_mul(1000);
        Self(whole.saturating_add(u64::from(nanoseconds) / 1_000_000))
    }

    /// The clock that gives files their times lags a little. No file that is written after this moment has an earlier time.
    pub fn less_a_tick(self) -> Self {
        Self(self.0.saturating_sub(30))
    }

    pub fn time(self) -> Time {
        Time(self.0 / 1000)
    }

    /// For the snapshot that follows this one.
    pub fn next(self) -> Self {
        Self::now().max(Self(self.0.saturating_add(1)))
    }
}
