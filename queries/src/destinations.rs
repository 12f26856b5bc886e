//! Between URLs and what a click keeps of where it was sent: a [`Route`], which the link's history explains.

use std::collections::BTreeMap;

use linkstone_domain::{
    Destination, Link,
    click::{OTHER, Route, UNKNOWN},
    evolve,
};
use linkstone_event_store::History;

/// What a report shows for a stored value. For an erased link that is always `unknown`.
pub(crate) fn shown<'h>(history: &'h History, stored: &str) -> &'h str {
    if stored == OTHER && !history.is_erased() {
        return OTHER;
    }
    let events = history.events.iter().map(|recorded| &recorded.event);
    Route::parse(stored).and_then(|route| route.destination(events)).map_or(UNKNOWN, Destination::as_str)
}

pub(crate) fn by_url(history: &History, by_stored: BTreeMap<String, u64>) -> BTreeMap<String, u64> {
    let mut by_url = BTreeMap::new();
    for (stored, clicks) in by_stored {
        *by_url.entry(shown(history, &stored).to_owned()).or_default() += clicks;
    }
    by_url
}

/// The stored values that are [`shown`] as this text, or `None` if all are.
pub(crate) fn stored_as(history: &History, text: &str) -> Option<Vec<String>> {
    if history.is_erased() {
        return (!text.eq_ignore_ascii_case(UNKNOWN)).then(Vec::new);
    }
    if let Some(word) = [UNKNOWN, OTHER].into_iter().find(|word| text.eq_ignore_ascii_case(word)) {
        return Some(vec![word.to_owned()]);
    }
    let normal = Destination::parse(text).ok();
    let is_wanted = |url: &Destination| url.as_str() == text || Some(url) == normal.as_ref();
    let mut routes = Vec::new();
    let mut state: Option<Link> = None;
    for (version, recorded) in (1..).zip(&history.events) {
        let Ok(link) = evolve(state, recorded.event.clone(), recorded.stored.at) else { break };
        if is_wanted(&link.destination) {
            routes.push(Route { version, rule: None });
        }
        for (rule, _) in (0..).zip(link.properties.rules.destinations()).filter(|(_, url)| is_wanted(url)) {
            routes.push(Route { version, rule: Some(rule) });
        }
        state = Some(link);
    }
    Some(routes.iter().map(Route::to_string).collect())
}
