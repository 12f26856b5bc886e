//! What a page of clicks is narrowed to. All of it is in the page's URL, so each row is a plain link.

use linkstone_analytics_projector::Zone;
use linkstone_api_types::{AnalyticsQuery, ClickFilter, ReportFilter};
use linkstone_domain::click::Dimension;

use crate::{form::Form, labels, period::Period, words};

const PERIOD_FIELDS: [&str; 3] = ["range", "from", "to"];
/// A page repeats its query in a thousand links, so that is kept short.
const MAX_TAGS: usize = 10;
const MAX_VALUE_BYTES: usize = 300;
const MAX_URL_BYTES: usize = 8192;

pub(crate) struct Drill {
    /// The path of the page.
    pub here: String,
    /// Only the fields that mean something here.
    pub query: Form,
    pub period: Period,
}

/// A filter that is in force, and where to go to be rid of it.
pub(crate) struct Chip {
    pub name: String,
    pub value: String,
    pub without: String,
}

impl Drill {
    /// `own` are the page's fields beside the period and the dimensions.
    pub fn new(here: String, given: &Form, own: &[&str], usual_range: &str, zone: Zone) -> Self {
        let mut query = Form::default();
        for &name in PERIOD_FIELDS.iter().chain(own) {
            // One more than is allowed, so that too many tags are still refused.
            let count = if name == "tag" { MAX_TAGS + 1 } else { 1 };
            for value in given.all_filled(name).iter().take(count) {
                query = query.and(name, cut(value, MAX_VALUE_BYTES));
            }
        }
        for &dimension in Dimension::ALL {
            let Some(value) = given.filled(dimension.name()) else { continue };
            if dimension != Dimension::Destination {
                query = query.and(dimension.name(), cut(&value, MAX_VALUE_BYTES));
            }
        }
        let period = Period::chosen(&Form::default().with("range", usual_range).overlaid_with(&query), zone);
        Self { here, query, period }
    }

    pub fn of_overview(here: String, given: &Form, zone: Zone) -> Self {
        Self::new(here, given, &["tag", "domain", "owner", "top"], "7d", zone)
    }

    /// For a signed-in viewer's page of one link, which alone has destinations.
    pub fn of_link(here: String, given: &Form, zone: Zone) -> Self {
        // The form that tries a link's rules has a field of that name too.
        let given = if given.has("visitor") { given.with("country", "") } else { given.clone() };
        let mut drill = Self::new(here, &given, &[], "30d", zone);
        let name = Dimension::Destination.name();
        drill.query = drill.query.with(name, cut(given.get(name).trim(), MAX_URL_BYTES));
        drill
    }

    pub fn asked(&self) -> AnalyticsQuery {
        let filled = |&dimension: &Dimension| Some((dimension, self.query.filled(dimension.name())?));
        AnalyticsQuery {
            filter: ClickFilter(Dimension::ALL.iter().filter_map(filled).collect()),
            ..self.period.query()
        }
    }

    pub fn links(&self) -> ReportFilter {
        let query = &self.query;
        ReportFilter {
            tag: query.all_filled("tag"),
            domain: query.filled("domain"),
            owner: query.filled("owner"),
        }
    }

    /// This page with one field replaced.
    pub fn with(&self, name: &str, value: &str) -> String {
        self.query.with(name, value).url(&self.here)
    }

    pub fn in_range(&self, range: &str) -> String {
        self.query.with("from", "").with("to", "").with("range", range).url(&self.here)
    }

    /// The fields that a form with these has to pass on unseen.
    pub fn fields_beside(&self, names: &str) -> Vec<(&str, &str)> {
        let is_passed_on =
            |(name, value): &(&str, &str)| !value.is_empty() && !names.split(' ').any(|it| it == *name);
        self.query.public_fields().filter(is_passed_on).collect()
    }

    pub fn chips(&self) -> Vec<Chip> {
        let filters = self.fields_beside("range from to tz top link");
        let chip = |&(name, value): &(&str, &str)| {
            let mut without = self.query.with(name, "");
            for other in self.query.all(name).filter(|other| *other != value) {
                without = without.and(name, other);
            }
            Chip {
                name: if name == Dimension::Os.name() { "System".to_owned() } else { words::capital(name) },
                value: Dimension::named(name)
                    .map_or(value.to_owned(), |dimension| labels::of(dimension, value)),
                without: without.url(&self.here),
            }
        };
        filters.iter().map(chip).collect()
    }

    /// Where the page's clicks are exported. `link_id` is empty for many links.
    pub fn export(&self, root: &str, link_id: &str, format: &str) -> String {
        self.query.with("link_id", link_id).with("format", format).url(&format!("{root}clicks"))
    }

    pub fn unfiltered(&self) -> String {
        let kept = ["range", "from", "to", "tz"].into_iter();
        kept.fold(Form::default(), |form, name| form.and(name, self.query.get(name))).url(&self.here)
    }
}

fn cut(value: &str, max_bytes: usize) -> &str {
    let end = (0..=max_bytes.min(value.len())).rfind(|&end| value.is_char_boundary(end));
    &value[..end.unwrap_or(0)]
}
