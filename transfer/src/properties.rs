//! A link's start time, password, limit on visits, rules and other properties.
//!
//! In one of Linkstone's own files, a cell that cannot be read fails its row. In any other it may mean something else, so
//! the link arrives disabled.

use std::cell::Cell;

use linkstone_domain::{ExternalId, PasswordHash, Properties, RuleSpec, Rules, Scheme, Time};
use serde_json::{Map, Value};

use crate::{
    BadRow, Choices, Layout,
    cells::Cells,
    clues::{Clue, country_of},
    columns::{Field, Record},
    dates::DateOrder,
    values::{self, excerpt, trim},
};

/// Each takes tens of milliseconds to hash.
const MAX_PASSWORDS: usize = 1000;

pub(crate) struct PropertyReader {
    pub more_schemes: Vec<Scheme>,
    /// Without it no time is spent on hashing, and a link gets a hash that accepts no password.
    pub new_salt: Option<fn() -> [u8; 16]>,
    /// In the present reading of the file.
    pub passwords_read: Cell<usize>,
    /// Whether the column of passwords holds more than yes and no. Then "no" is a password too.
    has_password_texts: bool,
    starts: DateOrder,
    /// For a row that does not say.
    editable: bool,
    now: Time,
}

impl PropertyReader {
    pub fn new(choices: &Choices, now: Time) -> Self {
        Self {
            more_schemes: choices.more_schemes.clone(),
            new_salt: None,
            passwords_read: Cell::new(0),
            has_password_texts: false,
            starts: DateOrder::default(),
            editable: choices.editable,
            now,
        }
    }

    pub fn survey(&mut self, record: &Record) {
        self.starts.survey(trim(record.get(Field::Starts)));
        let password = record.get(Field::Password);
        self.has_password_texts |= !password.is_empty() && values::flag(password).is_none();
    }

    /// `max_visits` is what is left after `clicks`, and may be 0.
    pub fn read(&self, cells: &mut Cells, clicks: u64) -> Result<Properties, BadRow> {
        Ok(Properties {
            starts_at: self.start(cells)?,
            password: self.password(cells)?,
            max_visits: visits_left(cells, clicks)?,
            rules: self.rules(cells)?,
            editable: cells.flag(Field::Editable, "editable")?.unwrap_or(self.editable),
            forward_path: cells.own_flag("forward_path")?,
            external_id: ExternalId::parse(cells.record.own("external_id")).map_err(|why| {
                BadRow::new(cells.record.line, "invalid_external_id", format!("external_id {why}"))
            })?,
            erased: false,
        })
    }

    fn start(&self, cells: &mut Cells) -> Result<Option<Time>, BadRow> {
        match self.starts.read(cells.get(Field::Starts)) {
            Ok(time) if cells.record.has_properties => Ok(time),
            Ok(time) => Ok(time.filter(|time| *time > self.now)),
            Err(why) if cells.record.has_properties => {
                Err(cells.bad(Field::Starts, "invalid_starts_at", "start time", why))
            }
            Err(why) => {
                cells.close(&format!("has a start time that {why}"));
                Ok(None)
            }
        }
    }

    /// A link whose password the file does not hold gets one that nobody knows, and cannot be enabled with that.
    fn password(&self, cells: &mut Cells) -> Result<Option<PasswordHash>, BadRow> {
        let text = cells.record.get(Field::Password);
        let is_exported = matches!(cells.record.layout, Layout::Dub | Layout::Sink);
        let is_text = self.has_password_texts || is_exported;
        let lost = match values::flag(text) {
            _ if text.is_empty() && cells.own_flag("has_password")? => {
                "had a password, which no export holds"
            }
            _ if text.is_empty() => return Ok(None),
            Some(false) if !is_text => return Ok(None),
            // Among typed passwords, "yes" more likely says that there is one. Anybody could guess it.
            Some(true) if !is_exported => "had a password, which the file does not hold",
            _ if is_hashed_or_masked(text) || PasswordHash::check(text).is_err() => {
                "had a password, which the file does not hold as it is typed"
            }
            _ if self.passwords_read.replace(self.passwords_read.get() + 1) >= MAX_PASSWORDS => {
                &format!("had a password, and only the first {MAX_PASSWORDS} of a file are taken over")
            }
            _ => {
                cells.warn(
                    "has_password",
                    "the link asks visitors for the password that is in the file".into(),
                );
                let hash = self.new_salt.and_then(|new_salt| PasswordHash::new(text, new_salt()).ok());
                return Ok(Some(hash.unwrap_or_else(PasswordHash::lost)));
            }
        };
        cells.close(lost);
        Ok(Some(PasswordHash::lost()))
    }

    /// A fixed link cannot gain a rule later, so one that is wrong fails the row. Systems come before countries, as in
    /// the tools that have both.
    fn rules(&self, cells: &mut Cells) -> Result<Rules, BadRow> {
        let line = cells.record.line;
        let bad = |why| BadRow::new(line, "invalid_rules", format!("rules {why}"));
        let mut specs: Vec<RuleSpec> = match cells.filled(Field::Rules).map(serde_json::from_str) {
            None => Vec::new(),
            Some(Ok(specs)) => specs,
            Some(Err(why)) if cells.record.has_properties => {
                return Err(bad(format!("are not a JSON list of rules: {}", excerpt(&why.to_string()))));
            }
            Some(Err(_)) => {
                cells.warn(
                    "not_imported",
                    "the link's rules are not written as Linkstone's, and are left out".into(),
                );
                Vec::new()
            }
        };
        for (field, system) in [(Field::Ios, "ios"), (Field::Android, "android"), (Field::Desktop, "")] {
            // In somebody's own sheet, such a column may only hold ticks.
            if let Some(url) = cells.filled(field).filter(|text| text.contains([':', '/'])) {
                let spec = specs.push_mut(rule_for(url));
                match field {
                    Field::Desktop => spec.conditions.device.push("desktop".into()),
                    _ => spec.conditions.os.push(system.into()),
                }
            }
        }
        let in_one_cell = cells
            .filled(Field::Countries)
            .and_then(|text| serde_json::from_str::<Map<String, Value>>(text).ok());
        let in_one_cell = in_one_cell.unwrap_or_default();
        let mut countries = Vec::from_iter(
            in_one_cell.iter().map(|(code, url)| (code.as_str(), url.as_str().unwrap_or_default())),
        );
        for &(clue, name, url) in &cells.record.clues {
            if clue == Clue::Country && !values::is_nothing(trim(url)) {
                countries.extend(country_of(name).map(|code| (code, trim(url))));
            }
        }
        let first_by_country = specs.len();
        for (country, url) in countries {
            let same = (first_by_country..specs.len()).find(|&index| specs[index].destination == url);
            let spec = if let Some(index) = same { &mut specs[index] } else { specs.push_mut(rule_for(url)) };
            spec.conditions.country.push(country.to_owned());
        }
        Rules::parse(&specs, &self.more_schemes).map_err(|why| bad(why.to_string()))
    }
}

fn rule_for(destination: &str) -> RuleSpec {
    RuleSpec { destination: destination.to_owned(), ..RuleSpec::default() }
}

/// Linkstone exports the visits that are left. Other tools export the limit, with 0 for none.
fn visits_left(cells: &mut Cells, clicks: u64) -> Result<Option<u32>, BadRow> {
    let Some(text) = cells.filled(Field::MaxClicks) else { return Ok(None) };
    match values::count(text).and_then(|count| u32::try_from(count).ok()) {
        Some(left) if cells.record.has_properties => Ok(Some(left)),
        None if cells.record.has_properties => {
            Err(cells.bad(Field::MaxClicks, "invalid_max_visits", "max_visits", "is not a number of visits"))
        }
        Some(0) => Ok(None),
        Some(limit) => Ok(Some(limit.saturating_sub(clicks.try_into().unwrap_or(u32::MAX)))),
        None => {
            cells.close("had a limit on its visits, which is not a number");
            Ok(None)
        }
    }
}

/// A hash that this misses is imported as the password, so its link stays protected.
fn is_hashed_or_masked(text: &str) -> bool {
    let is_digest = text.len() >= 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    text.matches('$').count() >= 3 || is_digest || text.contains("***") || text.contains("•••")
}
