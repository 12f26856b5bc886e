//! Turns what was typed into checked values, or into a problem that names the field.

use std::{fmt::Display, ops::RangeInclusive, str::FromStr};

use chrono::{DateTime, Datelike};
use linkstone_domain::{Reason, Tags, Time, Title};
use linkstone_identity::Owner;

use crate::{Problem, Result};

const MAX_PARAMETER_CHARS: usize = 512;

/// An RFC 3339 time with any offset, to the millisecond.
pub fn time(name: &str, text: &str) -> Result<Time> {
    // In a query string, a plus sign that was not escaped arrives as a space.
    let text = match text.trim().rsplit_once(' ') {
        Some((time, offset)) if offset.len() == "03:00".len() => format!("{time}+{offset}"),
        _ => text.trim().to_owned(),
    };
    let time = DateTime::parse_from_rfc3339(&text)
        .ok()
        .and_then(|time| Time::from_timestamp_millis(time.timestamp_millis()));
    time.filter(|time| (0..=9999).contains(&time.year())).ok_or_else(|| {
        Problem::invalid(name, "is not an RFC 3339 time with an offset, such as 2030-01-31T09:00:00Z")
    })
}

pub fn expiry(text: Option<&str>) -> Result<Option<Time>> {
    text.map(|text| time("expires_at", text)).transpose()
}

pub fn title(text: Option<&str>) -> Result<Option<Title>> {
    Title::parse(text.unwrap_or("")).map_err(|cause| Problem::invalid("title", cause))
}

pub fn tags(tags: Option<&[String]>) -> Result<Tags> {
    Tags::parse(tags.unwrap_or(&[])).map_err(|cause| Problem::invalid("tags", cause))
}

pub fn reason(text: Option<&str>) -> Result<Option<Reason>> {
    Reason::parse(text.unwrap_or("")).map_err(|cause| Problem::invalid("reason", cause))
}

pub fn number<N>(name: &str, text: Option<&str>, default: N, range: RangeInclusive<N>) -> Result<N>
where
    N: FromStr + PartialOrd + Display,
{
    let number = text.map_or(Some(default), |text| text.parse().ok());
    number.filter(|number| range.contains(number)).ok_or_else(|| {
        Problem::invalid(name, format_args!("must be a number from {} to {}", range.start(), range.end()))
    })
}

/// The tags that a query names, each once. An empty one is none.
pub fn tag_parameters(given: &[String]) -> Result<Vec<String>> {
    const MAX_TAGS: usize = 10;
    let mut tags = Vec::new();
    for text in given {
        if let Some(tag) = parameter("tag", &Some(text.clone()))?.map(str::to_owned)
            && !tags.contains(&tag)
        {
            tags.push(tag);
        }
        if tags.len() > MAX_TAGS {
            return Err(Problem::invalid("tag", format_args!("may be given {MAX_TAGS} times at most")));
        }
    }
    Ok(tags)
}

pub fn owner(name: &str) -> Result<Owner> {
    name.parse().map_err(|cause| Problem::invalid("owner", format_args!("is not valid: {cause}")))
}

/// A query parameter. An empty one, as a form sends it, is absent.
pub fn parameter<'t>(name: &str, text: &'t Option<String>) -> Result<Option<&'t str>> {
    match text.as_deref().map(str::trim) {
        None | Some("") => Ok(None),
        Some(text) if text.contains(char::is_control) => {
            Err(Problem::invalid(name, "contains a control character"))
        }
        Some(text) if text.chars().count() > MAX_PARAMETER_CHARS => {
            Err(Problem::invalid(name, format_args!("is longer than {MAX_PARAMETER_CHARS} characters")))
        }
        text => Ok(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_offset_is_read_and_none_is_guessed() {
        for text in ["2030-01-01T10:00:00+03:00", "2030-01-01T10:00:00 03:00", "2030-01-01T07:00:00.0004Z"] {
            assert_eq!(time("at", text).unwrap().to_rfc3339(), "2030-01-01T07:00:00+00:00");
        }
        for text in ["2030-01-01T10:00:00", "2030-01-01", "9999-12-31T23:00:00-05:00", ""] {
            assert_eq!(expiry(Some(text)).unwrap_err().code, "invalid_expiry");
        }
    }
}
