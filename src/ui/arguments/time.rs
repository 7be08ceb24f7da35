//! Times, as people type them.

use jiff::civil::{self, Date};
use jiff::{Timestamp, ZonedDateTime};

use super::age;
use crate::state::Stamp;

const HELP: &str =
    "write an age (20m, '2 hours'), yesterday, a clock time (14:30) or a date (2026-03-01)";

/// A day, or else a second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TypedTime {
    pub start: Stamp,
    pub end: Stamp,
}

pub fn parse(text: &str) -> Result<TypedTime, &'static str> {
    parse_at(text.trim(), &ZonedDateTime::now()).ok_or(HELP)
}

fn parse_at(text: &str, now: &ZonedDateTime) -> Option<TypedTime> {
    // A number alone could be anything.
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    if let Ok(seconds) = age::parse(text) {
        let moment = Stamp(
            stamp(now.timestamp())
                .0
                .saturating_sub(seconds.saturating_mul(1000)),
        );
        return Some(TypedTime {
            start: moment,
            end: moment,
        });
    }
    if let Ok(exact) = text.parse::<Timestamp>() {
        return Some(second(exact));
    }
    let local = |day: Date, clock| {
        day.to_datetime(clock)
            .to_zoned_datetime(now.time_zone().clone())
            .ok()
            .map(|it| it.timestamp())
    };
    let text = text.to_lowercase();
    if let Some(clock) = clock_time(&text) {
        let today = local(now.date(), clock)?;
        return Some(second(if today <= now.timestamp() {
            today
        } else {
            local(now.date().yesterday().ok()?, clock)?
        }));
    }
    let (day, clock) = text
        .split_once(' ')
        .or(text
            .split_at_checked(10)
            .filter(|(_, rest)| rest.starts_with('t')))
        .unwrap_or((&text, ""));
    let day = match day {
        "today" => now.date(),
        "yesterday" => now.date().yesterday().ok()?,
        date => Date::strptime("%Y-%m-%d", date).ok()?,
    };
    if clock.is_empty() {
        return Some(TypedTime {
            start: stamp(local(day, civil::Time::MIN)?),
            end: stamp(local(day, civil::Time::MAX)?),
        });
    }
    Some(second(local(
        day,
        clock_time(clock.trim_start_matches('t'))?,
    )?))
}

fn clock_time(text: &str) -> Option<civil::Time> {
    let text = text.replace(' ', "");
    ["%H:%M", "%H:%M:%S", "%I%p", "%I:%M%p"]
        .into_iter()
        .find_map(|form| civil::Time::strptime(form, &text).ok())
}

fn stamp(time: Timestamp) -> Stamp {
    Stamp(time.as_millisecond().max(0).unsigned_abs())
}

fn second(time: Timestamp) -> TypedTime {
    let start = stamp(time);
    TypedTime {
        start,
        end: if time.subsec_nanosecond() == 0 {
            Stamp(start.0 + 999)
        } else {
            start
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_mean_what_people_mean() {
        let now: ZonedDateTime = "2026-03-10T12:00:00+02:00[+02:00]".parse().unwrap();
        let table = [
            ("20m", Some("2026-03-10T09:40:00Z")),
            ("2 Hours ago", Some("2026-03-10T08:00:00Z")),
            ("9:30", Some("2026-03-10T07:30:00.999Z")),
            ("14:30:05", Some("2026-03-09T12:30:05.999Z")),
            ("2 PM", Some("2026-03-09T12:00:00.999Z")),
            ("Yesterday", Some("2026-03-09T21:59:59.999Z")),
            ("yesterday 9:15am", Some("2026-03-09T07:15:00.999Z")),
            ("2026-03-01", Some("2026-03-01T21:59:59.999Z")),
            ("2026-03-01 08:00", Some("2026-03-01T06:00:00.999Z")),
            ("2026-03-01T08:00", Some("2026-03-01T06:00:00.999Z")),
            ("2026-03-01T08:00:00.5Z", Some("2026-03-01T08:00:00.5Z")),
            ("", None),
            ("20", None),
            ("25:00", None),
            ("2026-02-30", None),
            ("whenever", None),
        ];
        for (text, end) in table {
            assert_eq!(
                parse_at(text, &now).map(|time| time.end),
                end.map(|end| stamp(end.parse().unwrap())),
                "{text}"
            );
        }
    }
}
