//! Cuts a range of time into the hours, days or months of a time zone.

use std::str::FromStr;

use chrono::{Datelike, Days, Months, NaiveDate, NaiveTime, SubsecRound, TimeDelta, TimeZone, Timelike};
use linkstone_domain::Time;

use super::zone::Zone;

/// A leap year by the hour fits.
const MAX_BUCKETS: usize = 10_000;
const DEFAULT_SPAN: TimeDelta = TimeDelta::days(7);
const YEARS: std::ops::RangeInclusive<i32> = 1..=9999;

/// Half-open. `to` defaults to now, and `from` to seven days before `to`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Range {
    pub from: Option<Bound>,
    pub to: Option<Bound>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    Time(Time),
    /// The start of that day in the report's time zone.
    Date(NaiveDate),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Bucket {
    #[default]
    Hour,
    Day,
    Month,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidRange {
    #[error("must be a date such as 2027-01-05, or an RFC 3339 time such as 2027-01-05T10:00:00Z")]
    Bound,
    #[error("must be hour, day or month")]
    Bucket,
    #[error("from and to must lie in the years 1 to 9999")]
    Year,
    #[error("from must be before to, which is not itself part of the range")]
    Empty,
    #[error("the range has more than {MAX_BUCKETS} buckets; shorten it or choose a larger bucket")]
    TooManyBuckets,
}

impl FromStr for Bound {
    type Err = InvalidRange;

    fn from_str(text: &str) -> Result<Self, InvalidRange> {
        // In a query string, an offset's unescaped plus sign arrives as a space.
        let parse = chrono::DateTime::parse_from_rfc3339;
        let time =
            parse(text).or_else(|_| parse(&text.replace(' ', "+"))).map(|time| Self::Time(time.to_utc()));
        time.or_else(|_| text.parse().map(Self::Date)).map_err(|_| InvalidRange::Bound)
    }
}

impl FromStr for Bucket {
    type Err = InvalidRange;

    fn from_str(text: &str) -> Result<Self, InvalidRange> {
        match text {
            "hour" => Ok(Self::Hour),
            "day" => Ok(Self::Day),
            "month" => Ok(Self::Month),
            _ => Err(InvalidRange::Bucket),
        }
    }
}

/// The start of each bucket that touches the range and has begun, and then the end of the last.
pub fn edges(range: Range, bucket: Bucket, zone: Zone, now: Time) -> Result<Vec<Time>, InvalidRange> {
    let resolve = |bound| match bound {
        Bound::Time(time) if YEARS.contains(&time.year()) => Ok(time),
        Bound::Date(date) if YEARS.contains(&date.year()) => Ok(start_of_day(date, zone)),
        _ => Err(InvalidRange::Year),
    };
    let just_after_now = now + TimeDelta::nanoseconds(1);
    let to = range.to.map_or(Ok(just_after_now), resolve)?;
    let from = range.from.map_or(Ok(to - DEFAULT_SPAN), resolve)?;
    if range.to.is_some() && from >= to {
        return Err(InvalidRange::Empty);
    }

    let mut edges = vec![bucket.start(from, zone)];
    while let Some(&last) = edges.last().filter(|last| **last < to.min(just_after_now)) {
        if edges.len() > MAX_BUCKETS {
            return Err(InvalidRange::TooManyBuckets);
        }
        edges.push(bucket.next(last, zone));
    }
    Ok(edges)
}

/// The starts of the `count` buckets before the one that starts at `end`, oldest first.
pub fn starts_before(end: Time, count: usize, bucket: Bucket, zone: Zone) -> Vec<Time> {
    let before = |&start: &Time| Some(bucket.start(start - TimeDelta::seconds(1), zone));
    let mut starts: Vec<_> = std::iter::successors(Some(end), before).skip(1).take(count).collect();
    starts.reverse();
    starts
}

impl Bucket {
    /// The start of the bucket that holds `time`.
    fn start(self, time: Time, zone: Zone) -> Time {
        let local = time.with_timezone(&zone);
        let day = local.date_naive();
        match self {
            Self::Hour => {
                let past = TimeDelta::seconds((local.minute() * 60 + local.second()).into());
                time.trunc_subsecs(0) - past
            }
            Self::Day => start_of_day(day, zone),
            Self::Month => start_of_day(day - Days::new(day.day0().into()), zone),
        }
    }

    /// The start of the bucket after the one that starts at `start`.
    fn next(self, start: Time, zone: Zone) -> Time {
        let day = start.with_timezone(&zone).date_naive();
        match self {
            Self::Hour => self.start(start + TimeDelta::hours(1), zone),
            Self::Day => start_of_day(day + Days::new(1), zone),
            Self::Month => start_of_day(day - Days::new(day.day0().into()) + Months::new(1), zone),
        }
    }
}

/// Midnight; or where clocks skip it, the first moment after.
pub fn start_of_day(date: NaiveDate, zone: Zone) -> Time {
    let midnight = date.and_time(NaiveTime::MIN);
    (0..=24 * 4)
        .find_map(|quarters| {
            zone.from_local_datetime(&(midnight + TimeDelta::minutes(15 * quarters))).earliest()
        })
        .map_or(midnight.and_utc(), |start| start.to_utc())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The edges without their year and seconds, on 2027-11-20 at 10:20 UTC. An empty bound is absent.
    fn cut(from: &str, to: &str, bucket: &str, tz: &str) -> Result<Vec<String>, InvalidRange> {
        let bound = |text: &str| (!text.is_empty()).then(|| text.parse()).transpose();
        let (range, now) =
            (Range { from: bound(from)?, to: bound(to)? }, "2027-11-20T10:20:00Z".parse().unwrap());
        let edges = edges(range, bucket.parse()?, tz.parse().unwrap(), now)?;
        Ok(edges.iter().map(|edge| edge.format("%m-%d %H:%M").to_string()).collect())
    }

    #[test]
    fn the_default_is_the_last_seven_days_with_the_current_hour() {
        let edges = cut("", "", "hour", "UTC").unwrap();
        assert_eq!((edges.len(), &*edges[0], &*edges[169]), (170, "11-13 10:00", "11-20 11:00"));
    }

    #[test]
    fn a_range_is_widened_to_whole_buckets_and_ends_with_the_present() {
        let hours = cut("2027-01-05T10:59:00Z", "2027-01-05T15:00:00 03:00", "hour", "UTC");
        assert_eq!(hours.unwrap(), ["01-05 10:00", "01-05 11:00", "01-05 12:00"]);
        let months = cut("2027-10-31", "9999-01-01", "month", "Europe/Berlin");
        assert_eq!(months.unwrap(), ["09-30 22:00", "10-31 23:00", "11-30 23:00"]);
        assert_eq!(cut("2030-01-01", "", "day", "UTC").unwrap().len(), 1);
    }

    #[test]
    fn days_follow_the_clocks_of_their_zone() {
        let days = |from, to, tz| cut(from, to, "day", tz).unwrap();
        assert_eq!(days("2027-03-28", "2027-03-29", "Europe/Berlin"), ["03-27 23:00", "03-28 22:00"]);
        assert_eq!(days("2027-01-05", "2027-01-06", "Asia/Kolkata"), ["01-04 18:30", "01-05 18:30"]);
        // No midnight; two midnights; no such day.
        assert_eq!(days("2018-11-04", "2018-11-05", "America/Sao_Paulo"), ["11-04 03:00", "11-05 02:00"]);
        assert_eq!(days("2024-11-03", "2024-11-04", "America/Havana"), ["11-03 04:00", "11-04 05:00"]);
        assert_eq!(
            days("2011-12-29", "2012-01-01", "Pacific/Apia"),
            ["12-29 10:00", "12-30 10:00", "12-31 10:00"]
        );
    }

    #[test]
    fn hours_are_those_of_the_zone_and_so_make_up_its_days() {
        let hours = |day: &str, tz| cut(&format!("{day}T00:00:00Z"), &format!("{day}T01:00:00Z"), "hour", tz);
        assert_eq!(
            hours("2027-01-05", "Asia/Kathmandu").unwrap(),
            ["01-04 23:15", "01-05 00:15", "01-05 01:15"]
        );
        // Its clocks move by half an hour.
        let [by_hour, by_day] = ["hour", "day"]
            .map(|bucket| cut("2027-03-20", "2027-10-20", bucket, "Australia/Lord_Howe").unwrap());
        assert!(by_day.iter().all(|edge| by_hour.contains(edge)));
    }

    #[test]
    fn the_range_before_has_as_many_buckets() {
        let (end, berlin) = ("2027-03-31T22:00:00Z".parse().unwrap(), "Europe/Berlin".parse().unwrap());
        let before =
            |bucket| Vec::from_iter(starts_before(end, 2, bucket, berlin).iter().map(Time::to_rfc3339));
        assert_eq!(before(Bucket::Month), ["2027-01-31T23:00:00+00:00", "2027-02-28T23:00:00+00:00"]);
        assert_eq!(before(Bucket::Hour), ["2027-03-31T20:00:00+00:00", "2027-03-31T21:00:00+00:00"]);
    }

    #[test]
    fn a_range_that_cannot_be_answered_says_why() {
        assert_eq!(cut("2020-01-01", "", "hour", "UTC"), Err(InvalidRange::TooManyBuckets));
        assert_eq!(cut("2027-01-05", "2027-01-05", "day", "UTC"), Err(InvalidRange::Empty));
        assert_eq!(cut("-262000-01-01", "", "month", "UTC"), Err(InvalidRange::Year));
        assert_eq!(cut("yesterday", "", "day", "UTC"), Err(InvalidRange::Bound));
        assert_eq!(cut("", "", "week", "UTC"), Err(InvalidRange::Bucket));
    }
}
