//! The period whose clicks a page shows. Where it is not quite the one that was asked for, it says why.

use chrono::{Datelike, Days, Months, NaiveDate, TimeDelta, Utc};
use linkstone_analytics_projector::Zone;
use linkstone_api_types::AnalyticsQuery;
use linkstone_domain::Time;

use crate::form::Form;

/// The value of `range`, and its label.
pub(crate) const RANGES: [(&str, &str); 5] =
    [("24h", "24 hours"), ("7d", "7 days"), ("30d", "30 days"), ("90d", "90 days"), ("12m", "12 months")];
const MAX_DAYS_BY_HOUR: i64 = 3;
const MAX_DAYS_BY_DAY: i64 = 366;
/// The length of a period that has only an end.
const DEFAULT_DAYS: u64 = 30;

pub(crate) struct Period {
    /// One of [`RANGES`], `last-week`, or empty for chosen dates.
    pub range: &'static str,
    /// `hour`, `day` or `month`.
    pub bucket: &'static str,
    first: NaiveDate,
    /// People count the last day in; the service does not.
    last: NaiveDate,
    /// What was done about dates that could not be used as they were.
    pub notes: Vec<&'static str>,
    pub zone: Zone,
    now: Time,
}

impl Period {
    pub fn chosen(query: &Form, zone: Zone) -> Self {
        Self::at(query, zone, Utc::now())
    }

    fn at(query: &Form, zone: Zone, now: Time) -> Self {
        let today = now.with_timezone(&zone).date_naive();
        let mut notes = Vec::new();
        let days_ago = |days: u32| today - Days::new(days.into());
        let monday = today.weekday().num_days_from_monday();
        let (range, bucket, first, last) = match (dates(query, today, &mut notes), query.get("range")) {
            (Some((first, last)), _) => match (last - first).num_days() {
                ..MAX_DAYS_BY_HOUR => ("", "hour", first, last),
                MAX_DAYS_BY_HOUR..MAX_DAYS_BY_DAY => ("", "day", first, last),
                _ => {
                    notes.push("A period of more than a year is shown in whole months.");
                    let end_of_month = first_of_month(last) + Months::new(1) - Days::new(1);
                    ("", "month", first_of_month(first), end_of_month.min(today))
                }
            },
            (None, "24h") => {
                ("24h", "hour", (now - TimeDelta::hours(23)).with_timezone(&zone).date_naive(), today)
            }
            (None, "7d") => ("7d", "day", days_ago(6), today),
            (None, "last-week") => ("last-week", "day", days_ago(monday + 7), days_ago(monday + 1)),
            (None, "90d") => ("90d", "day", days_ago(89), today),
            (None, "12m") => ("12m", "month", first_of_month(today) - Months::new(11), today),
            (None, _) => ("30d", "day", days_ago(29), today),
        };
        Self { range, bucket, first, last, notes, zone, now }
    }

    pub fn query(&self) -> AnalyticsQuery {
        let from = match self.range {
            "24h" => (self.now - TimeDelta::hours(23)).to_rfc3339(),
            _ => self.first.to_string(),
        };
        AnalyticsQuery {
            from: Some(from),
            to: matches!(self.range, "" | "last-week").then(|| (self.last + Days::new(1)).to_string()),
            bucket: Some(self.bucket.to_owned()),
            tz: Some(self.zone.name().to_owned()),
            ..AnalyticsQuery::default()
        }
    }

    /// `5 Jan 2027 to 20 Jan 2027`
    pub fn days(&self) -> String {
        let [first, last] = [self.first, self.last].map(|day| day.format("%-d %b %Y").to_string());
        if first == last { first } else { format!("{first} to {last}") }
    }

    /// The fields for choosing dates, with those that are in use.
    pub fn form(&self) -> Form {
        Form::default().with("from", self.first).with("to", self.last)
    }
}

/// The first and the last day, unless the query names none that can have clicks.
fn dates(query: &Form, today: NaiveDate, notes: &mut Vec<&'static str>) -> Option<(NaiveDate, NaiveDate)> {
    let [from, to] = ["from", "to"].map(|name| {
        let date =
            query.get(name).parse::<NaiveDate>().ok().filter(|date| (1970..=9999).contains(&date.year()));
        if date.is_none() && query.has(name) {
            notes.push(if name == "from" {
                "The first day is not a date from 1970 on."
            } else {
                "The last day is not a date from 1970 on."
            });
        }
        date
    });
    let (first, last) = match (from, to) {
        (None, None) => return None,
        (Some(from), None) => (from, today.max(from)),
        (None, Some(to)) => {
            notes.push("Without a first day, the period is 30 days long.");
            (to.min(today) - Days::new(DEFAULT_DAYS - 1), to)
        }
        (Some(from), Some(to)) if from > to => {
            notes.push("The first day came after the last, so they were swapped.");
            (to, from)
        }
        (Some(from), Some(to)) => (from, to),
    };
    if first > today {
        *notes = vec!["The days that you chose are still to come, so these are the latest instead."];
        return None;
    }
    if last > today {
        notes.push("The last day is still to come, so the period ends today.");
    }
    Some((first, last.min(today)))
}

fn first_of_month(day: NaiveDate) -> NaiveDate {
    day - Days::new(day.day0().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bucket, the bounds and the notes, just after midnight on 1 February 2027.
    fn period(query: &str) -> String {
        let zone = "Europe/Istanbul".parse().unwrap();
        let now = "2027-01-31T22:30:00Z".parse().unwrap();
        let period = Period::at(&Form::parse(query.as_bytes()), zone, now);
        let AnalyticsQuery { from, to, bucket, .. } = period.query();
        Vec::from_iter([bucket, from, to].iter().flatten().map(String::as_str).chain(period.notes)).join(" ")
    }

    #[test]
    fn a_period_ends_on_the_viewers_today() {
        assert_eq!(period("range=7d"), "day 2027-01-26");
        assert_eq!(period("range=12m"), "month 2026-03-01");
        assert_eq!(period("range=last-week"), "day 2027-01-25 2027-02-01");
        assert_eq!(period("from=2027-01-05&to=2027-01-05"), "hour 2027-01-05 2027-01-06");
        assert_eq!(period("from=2027-01-05&to="), "day 2027-01-05 2027-02-02");
    }

    #[test]
    fn no_date_is_changed_or_ignored_without_a_word() {
        for (query, start) in [
            ("to=2027-01-30", "day 2027-01-01 2027-01-31 Without a first day"),
            ("from=2027-01-20&to=2027-01-05", "day 2027-01-05 2027-01-21 The first day came after"),
            ("from=2027-01-20&to=2027-03-01", "day 2027-01-20 2027-02-02 The last day is still to come"),
            ("from=2027-03-01&range=7d", "day 2027-01-26 The days that you chose are still to come"),
            ("from=0027-01-01", "day 2027-01-03 The first day is not a date"),
            ("from=2020-01-09&to=2022-02-03", "month 2020-01-01 2022-03-01 A period of more than a year"),
        ] {
            assert!(period(query).starts_with(start), "{query}: {}", period(query));
        }
    }
}
