//! Times in their usual spellings. One without an offset is UTC, and a date alone is the start of its day.

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, SubsecRound, TimeDelta, Timelike};
use linkstone_domain::Time;

use crate::values::{is_nothing, narrow};

/// What a column's unmistakable dates, such as 31/01/2027, say about the order of its others.
#[derive(Default)]
pub(crate) struct DateOrder {
    day_first: bool,
    month_first: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum InvalidTime {
    #[error("is not a date; write it like 2027-04-03 or 2027-04-03T09:30:00Z")]
    Unknown,
    #[error(
        "is ambiguous: the day or the month may come first, and the rest of the column does not settle it; write it like 2027-04-03"
    )]
    Ambiguous,
}

impl DateOrder {
    pub fn survey(&mut self, text: &str) {
        // Only a date that starts with a day or a month can tell, and this passes quickly over all others.
        if text.bytes().take(3).all(|byte| byte.is_ascii_digit()) {
            return;
        }
        match (parse(text, Order::DayFirst), parse(text, Order::MonthFirst)) {
            (Some(_), None) => self.day_first = true,
            (None, Some(_)) => self.month_first = true,
            _ => {}
        }
    }

    /// `None` if the cell says that there is no such time.
    pub fn read(&self, text: &str) -> Result<Option<Time>, InvalidTime> {
        if is_nothing(text) || text.bytes().all(|byte| b"0-:. ".contains(&byte)) {
            return Ok(None);
        }
        let time = match DateTime::parse_from_rfc3339(text) {
            Ok(time) => time.to_utc(),
            Err(_) => self.settle(text)?,
        };
        (1970..=9999).contains(&time.year()).then(|| Some(time.trunc_subsecs(3))).ok_or(InvalidTime::Unknown)
    }

    fn settle(&self, text: &str) -> Result<Time, InvalidTime> {
        match (parse(text, Order::DayFirst), parse(text, Order::MonthFirst)) {
            (Some(by_day), Some(by_month)) if by_day != by_month => {
                match (self.day_first, self.month_first) {
                    (true, false) => Ok(by_day),
                    (false, true) => Ok(by_month),
                    // No country writes the month first with dots.
                    (false, false) if text.chars().find(|c| !c.is_numeric()) == Some('.') => Ok(by_day),
                    _ => Err(InvalidTime::Ambiguous),
                }
            }
            (by_day, by_month) => by_day.or(by_month).ok_or(InvalidTime::Unknown),
        }
    }
}

#[derive(Clone, Copy)]
enum Order {
    DayFirst,
    MonthFirst,
}

fn parse(text: &str, order: Order) -> Option<Time> {
    let text = narrow(text).to_lowercase();
    if let Ok(number) = text.replace(',', ".").parse() {
        return from_number(number);
    }
    let (date_text, clock_text) = match text.find(':') {
        Some(colon) => text.split_at(text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len()),
        None => (&*text, "0:00"),
    };
    let (time, offset) = clock(clock_text)?;
    Some(date(date_text, order)?.and_time(time).and_utc() - offset)
}

/// Each kind of number has a range of its own for the years in which links exist.
fn from_number(number: f64) -> Option<Time> {
    const SPREADSHEET_DAYS_TO_1970: f64 = 25_569.0;
    match number {
        30_000.0..80_000.0 => {
            Time::from_timestamp(((number - SPREADSHEET_DAYS_TO_1970) * 86_400.0).round() as i64, 0)
        }
        1.99e7..3e7 => Some(
            NaiveDate::parse_from_str(&number.to_string(), "%Y%m%d").ok()?.and_time(NaiveTime::MIN).and_utc(),
        ),
        1e8..1e12 => Time::from_timestamp_millis((number * 1000.0).round() as i64),
        1e12..1e15 => Time::from_timestamp_millis(number as i64),
        _ => None,
    }
}

fn date(text: &str, order: Order) -> Option<NaiveDate> {
    // Week days, ordinal endings, ISO's `T` and the words that join a date's parts.
    const IGNORED: &str = "mon tue wed thu fri sat sun monday tuesday wednesday thursday friday saturday sunday \
                           st nd rd th t at of de um 年 月 日";
    let mut named_month = None;
    for word in text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()) {
        if !IGNORED.split(' ').any(|ignored| ignored == word) && named_month.replace(month(word)?).is_some() {
            return None;
        }
    }
    let numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let numbers: Vec<u16> = numbers.map(|digits| digits.parse().ok()).collect::<Option<_>>()?;
    let (year, month, day) = match (named_month, &numbers[..], order) {
        (Some(month), &[year @ 1000..=9999, day] | &[day, year], _) => (year, month, day),
        (None, &[year @ 1000..=9999, month, day], _)
        | (None, &[day, month, year], Order::DayFirst)
        | (None, &[month, day, year], Order::MonthFirst) => (year, month, day),
        _ => return None,
    };
    NaiveDate::from_ymd_opt((if year < 100 { 2000 + year } else { year }).into(), month.into(), day.into())
}

/// A month by its English, German, French or Spanish name, or by the start of only one month's.
fn month(word: &str) -> Option<u16> {
    const NAMES: [&str; 12] = [
        "january januar janvier enero",
        "february februar février febrero",
        "march märz mrz mars marzo",
        "april avril abril",
        "may mai mayo",
        "june juni juin junio",
        "july juli juillet julio",
        "august août agosto",
        "september septembre septiembre",
        "october oktober octobre octubre",
        "november novembre noviembre",
        "december dezember décembre diciembre",
    ];
    let mut months =
        (1..).zip(NAMES).filter(|(_, names)| names.split(' ').any(|name| name.starts_with(word)));
    let (month, _) = months.next()?;
    (word.len() >= 3 && months.next().is_none()).then_some(month)
}

/// The time of day and its offset from UTC, from text such as `9:30 pm gmt+0200 (summer time)`.
fn clock(text: &str) -> Option<(NaiveTime, TimeDelta)> {
    let end = text.find(|c: char| !c.is_ascii_digit() && !":.,".contains(c)).unwrap_or(text.len());
    let digits = text[..end].replace(',', ".");
    let time =
        ["%H:%M:%S%.f", "%H:%M"].iter().find_map(|form| NaiveTime::parse_from_str(&digits, form).ok())?;
    let rest = text[end..].split('(').next()?.replace([' ', '.'], "");
    let is_morning = time.hour() < 12;
    let (time, zone) = match rest.split_at_checked(2) {
        Some(("pm", zone)) if is_morning => (time + TimeDelta::hours(12), zone),
        Some(("am", zone)) if !is_morning => (time - TimeDelta::hours(12), zone),
        Some(("am" | "pm", zone)) => (time, zone),
        _ => (time, &*rest),
    };
    Some((time, TimeDelta::minutes(offset_minutes(zone)?)))
}

/// Names that stand for several zones, such as IST and CST, are not read.
fn offset_minutes(zone: &str) -> Option<i64> {
    const HOURS: [(&str, i64); 8] =
        [("", 0), ("z", 0), ("cet", 1), ("cest", 2), ("edt", -4), ("est", -5), ("pdt", -7), ("pst", -8)];
    let zone = zone.replace("utc", "").replace("gmt", "").replace(':', "");
    if let Some((_, hours)) = HOURS.iter().find(|(name, _)| *name == zone) {
        return Some(hours * 60);
    }
    let number = i64::from(zone.parse::<i16>().ok().filter(|_| zone.starts_with(['+', '-']))?);
    let minutes = if zone.len() <= 3 { number * 60 } else { number / 100 * 60 + number % 100 };
    (minutes.abs() <= 14 * 60).then_some(minutes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(column: &[&str], text: &str) -> Result<String, InvalidTime> {
        let mut order = DateOrder::default();
        column.iter().chain([&text]).for_each(|cell| order.survey(cell));
        Ok(order.read(text)?.map_or("none".into(), |time| time.format("%F %T").to_string()))
    }

    #[test]
    fn every_usual_spelling_of_a_time_is_the_same_time() {
        for text in [
            "2027-01-31T21:30:00Z",
            "2027-01-31 21:30",
            "2027-02-01T03:00:00+05:30",
            "2027-01-31T22:30:00.000+0100",
            "2027-01-31 22:30:00+01",
            "2027-01-31 21:30:00 +0000 UTC",
            "2027/01/31 21:30:00",
            "31/01/2027 21:30",
            "1/31/27 9:30\u{202f}PM",
            "31.01.2027, 22:30 CET",
            "31-Jan-27 21:30",
            "January 31st, 2027 at 4:30 p.m. EST",
            "31. Januar 2027 um 21:30",
            "Sun, 31 Jan 2027 21:30:00 GMT",
            "Sun Jan 31 2027 22:30:00 GMT+0100 (Central European Standard Time)",
            "2027年1月31日 21:30",
            "1801431000",
            "1801431000000",
            "46418.895833",
        ] {
            assert_eq!(read(&[], text).as_deref(), Ok("2027-01-31 21:30:00"), "{text}");
        }
        assert_eq!(read(&[], "20270131").as_deref(), Ok("2027-01-31 00:00:00"));
        assert_eq!(read(&[], "1/31/2027 12:05 AM").as_deref(), Ok("2027-01-31 00:05:00"));
    }

    #[test]
    fn the_column_settles_which_comes_first() {
        assert_eq!(read(&["25/12/2027"], "03/04/2027").as_deref(), Ok("2027-04-03 00:00:00"));
        assert_eq!(read(&["12/25/2027"], "03/04/2027").as_deref(), Ok("2027-03-04 00:00:00"));
        assert_eq!(read(&[], "03.04.2027").as_deref(), Ok("2027-04-03 00:00:00"));
        assert_eq!(read(&[], "04/04/2027").as_deref(), Ok("2027-04-04 00:00:00"));
        for column in [&[][..], &["2027-12-25", "25 Dec 2027"], &["25/12/2027", "12/25/2027"]] {
            assert_eq!(read(column, "03/04/2027"), Err(InvalidTime::Ambiguous), "{column:?}");
        }
    }

    #[test]
    fn no_time_is_told_from_a_wrong_one() {
        for text in ["", "0", "Never", "NULL", "0000-00-00 00:00:00"] {
            assert_eq!(read(&[], text).as_deref(), Ok("none"), "{text}");
        }
        for text in ["soon", "30", "2027", "31/02/2027", "2027-01-31 25:00", "2027-01-31 10:00 IST", "NaN"] {
            assert_eq!(read(&[], text), Err(InvalidTime::Unknown), "{text}");
        }
    }
}
