//! Moments by the system's clock, which can jump.

use std::fmt;
use std::ops::Add;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// Seconds since 1970. A length of time is a plain number of seconds.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Time(pub u64);

impl Time {
    pub fn now() -> Self {
        let since_1970 = SystemTime::now().duration_since(UNIX_EPOCH);
        Self(since_1970.map_or(0, |time| time.as_secs()))
    }

    /// Zero if that is later.
    pub fn since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }

    pub fn age(self) -> u64 {
        Self::now().since(self)
    }

    /// In either direction, so that a clock which was set back makes nothing last for ever.
    pub fn distance_from_now(self) -> u64 {
        Self::now().0.abs_diff(self.0)
    }
}

impl Add<u64> for Time {
    type Output = Self;

    fn add(self, seconds: u64) -> Self {
        Self(self.0.saturating_add(seconds))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
