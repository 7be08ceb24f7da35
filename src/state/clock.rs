//! Ages that a wrong clock cannot inflate. When the clock jumps, every age starts again from zero.

use serde::{Deserialize, Serialize};

use super::{Project, standing};
use crate::error::OrLog;
use crate::os::durable;
use crate::os::files::{self, Stat};
use crate::os::time::Time;

pub const HOUR: u64 = 3600;
pub const DAY: u64 = 24 * HOUR;
/// A longer pause looks just like a jump. To take it for one only keeps saved work for longer.
const LONGEST_PAUSE: u64 = 180 * DAY;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Clock {
    pub now: Time,
    /// What it showed after its last jump.
    steady_since: Time,
    /// How far it has been set back, until it is set right again.
    behind_by: Option<u64>,
}

impl Clock {
    pub fn age_of(&self, time: Time) -> u64 {
        self.now.since(time.max(self.steady_since))
    }

    fn advanced_to(self, now: Time) -> Self {
        let longest_pause = self
            .behind_by
            .map_or(LONGEST_PAUSE, |behind| LONGEST_PAUSE.min(behind / 2));
        if now + DAY < self.now {
            Self {
                now,
                steady_since: now,
                behind_by: Some(self.now.since(now)),
            }
        } else if now > self.now + longest_pause {
            Self {
                now,
                steady_since: now,
                behind_by: None,
            }
        } else {
            Self { now, ..self }
        }
    }

    pub fn at(now: Time) -> Self {
        Self {
            now,
            ..Self::default()
        }
    }
}

/// Reads the clock, and notes what it shows for the next reader to compare.
pub fn read(project: &Project) -> Clock {
    let file = project.state().join("clock.json");
    let now = Time::now();
    let noted = files::read(&file)
        .ok()
        .flatten()
        .and_then(|content| serde_json::from_slice(&content).ok());
    // Format 1 had no such note, but its last write of a record tells the same.
    let last_write = || Stat::of(&project.state().join("trees")).ok().flatten();
    let before =
        noted.unwrap_or_else(|| Clock::at(last_write().map_or(now, |stat| stat.modified_at())));
    let clock = before.advanced_to(now);
    if (noted.is_none() || before.now.distance_from_now() > HOUR)
        && files::exists(&project.state())
        && !standing::is_a_visitor(&project.repo.common)
    {
        let write = || durable::write_unsynced(&file, &serde_json::to_vec(&clock)?);
        write().or_log("a jump of the clock may go unseen");
    }
    clock
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_time_that_has_passed_makes_an_age() {
        // The days that the clock shows, the one on which something is saved, and its age at the end.
        let table: [(&[u64], u64, u64); 6] = [
            (&[1000, 1040], 1000, 40),
            (&[1000, 1365], 1000, 0),
            (&[1000, 1365, 1400], 1000, 35),
            (&[1000, 635, 1001], 635, 0),
            (&[1000, 960, 1001], 960, 0),
            (&[1000, 1365, 1001, 1041], 1000, 40),
        ];
        for (days, saved, age) in table {
            let clock = days
                .iter()
                .fold(Clock::at(Time(days[0] * DAY)), |clock, day| {
                    clock.advanced_to(Time(day * DAY))
                });
            assert_eq!(clock.age_of(Time(saved * DAY)) / DAY, age, "{days:?}");
        }
    }
}
