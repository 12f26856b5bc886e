//! A link's short URL for each place where it is published. Reports count its `utm_source` as the visit's source.

use linkstone_domain::click::Source;

const SHOWN: usize = 5;
/// For a team that has used fewer of its own.
const USUAL: [&str; SHOWN] = ["newsletter", "linkedin", "instagram", "poster", "flyer"];

pub(crate) struct Channels {
    /// Each needs no escaping in a URL.
    pub sources: Vec<String>,
    /// Whether the one that was typed cannot be a source.
    pub is_refused: bool,
}

impl Channels {
    /// The one that was typed, and then those that the team has `used` in its destinations.
    pub fn new(typed: &str, used: &[String]) -> Self {
        let typed = typed.trim();
        let names = [typed].into_iter().chain(used.iter().map(String::as_str)).chain(USUAL);
        let mut sources = Vec::new();
        for source in names.filter_map(as_source) {
            if sources.len() < SHOWN && !sources.contains(&source) {
                sources.push(source);
            }
        }
        Self { sources, is_refused: !typed.is_empty() && as_source(typed).is_none() }
    }
}

/// `None` for a name that a report would not show as it is.
fn as_source(name: &str) -> Option<String> {
    let name = name.to_ascii_lowercase();
    let counted = Source::from_parameter(format!("={name}").as_bytes());
    (counted.as_str() == name && name != Source::NONE).then_some(name)
}
