//! Times as people type them.

use std::time::Duration;

use chrono::{DateTime, Local, NaiveDate, NaiveDateTime, NaiveTime, SubsecRound, TimeDelta, TimeZone, Utc};

const EXPECTED: &str =
    "expected a duration (7d), a date (2030-01-31) or a time (2030-01-31T18:00, 2030-01-31T17:00:00Z)";
const LONGEST_DURATION: Duration = Duration::from_secs(100 * 366 * 24 * 3600);
const WALL_CLOCK_FORMATS: [&str; 2] = ["%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// From now, in the direction that suits the flag.
    Span(Duration),
    /// A date is its first moment.
    WallClock(NaiveDateTime),
    Exact(DateTime<Utc>),
}

#[derive(Clone, Copy)]
pub enum Direction {
    Ahead,
    Ago,
}

impl When {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let with_t = text.replacen(' ', "T", 1);
        let wall_clock =
            WALL_CLOCK_FORMATS.iter().find_map(|f| NaiveDateTime::parse_from_str(&with_t, f).ok());
        let date = || text.parse::<NaiveDate>().ok().map(|date| date.and_time(NaiveTime::MIN));
        (wall_clock.or_else(date).map(Self::WallClock))
            .or_else(|| with_t.parse().ok().map(Self::Exact))
            .or_else(|| humantime::parse_duration(text).ok().map(Self::Span))
            .ok_or(EXPECTED)
    }

    pub fn resolve(self, direction: Direction, zone: &impl TimeZone) -> Result<DateTime<Utc>, &'static str> {
        let time = match self {
            Self::Exact(time) => Some(time),
            // When clocks go back the earlier reading counts. One that they skip moves on with them.
            Self::WallClock(time) => [Some(time), time.checked_add_signed(TimeDelta::hours(1))]
                .into_iter()
                .find_map(|time| Some(zone.from_local_datetime(&time?).earliest()?.to_utc())),
            Self::Span(span) => TimeDelta::from_std(span).ok().and_then(|span| match direction {
                Direction::Ahead => Utc::now().trunc_subsecs(3).checked_add_signed(span),
                Direction::Ago => Utc::now().trunc_subsecs(3).checked_sub_signed(span),
            }),
        };
        time.ok_or("that time is out of range")
    }
}

/// A time in the machine's zone, where a duration counts from now on.
pub fn ahead(text: &str) -> Result<DateTime<Utc>, &'static str> {
    When::parse(text)?.resolve(Direction::Ahead, &Local)
}

/// A time in the machine's zone, where a duration counts back from now.
pub fn ago(text: &str) -> Result<DateTime<Utc>, &'static str> {
    When::parse(text)?.resolve(Direction::Ago, &Local)
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text)
        .map_err(|cause| format!("{cause}; write it like 90s, 15m, 1h or 30d"))?;
    if duration > LONGEST_DURATION { Err("it is longer than 100 years".into()) } else { Ok(duration) }
}

#[cfg(test)]
mod tests {
    use linkstone_analytics_projector::Zone;

    use super::*;

    #[test]
    fn dates_and_times_are_local_unless_they_have_an_offset() {
        for (typed, utc) in [
            ("2030-01-31", "2030-01-30 23:00:00 UTC"),
            ("2030-07-31 18:00", "2030-07-31 16:00:00 UTC"),
            ("2030-01-31T18:00:05", "2030-01-31 17:00:05 UTC"),
            ("2030-01-01T10:00:00+03:00", "2030-01-01 07:00:00 UTC"),
            ("2030-01-01 10:00:00 +03:00", "2030-01-01 07:00:00 UTC"),
            ("2030-03-31T02:30", "2030-03-31 01:30:00 UTC"),
            ("2030-10-27T02:30", "2030-10-27 00:30:00 UTC"),
        ] {
            let time = When::parse(typed)
                .unwrap()
                .resolve(Direction::Ahead, &"Europe/Berlin".parse::<Zone>().unwrap());
            assert_eq!(time.unwrap().to_string(), utc, "{typed}");
        }
    }

    #[test]
    fn a_duration_counts_from_now() {
        assert_eq!((ahead("7d").unwrap() - ago("1d 1h").unwrap()).num_days(), 8);
        assert_eq!(ahead("999999999years"), Err("that time is out of range"));
        assert_eq!(ahead("soon"), Err(EXPECTED));
        assert_eq!(ahead("2030-02-30"), Err(EXPECTED));
    }
}
