//! Where a click was sent. It is stored without the URL, so an erasure has nothing to look for among the clicks.

use std::fmt;

use crate::{Destination, Event, Rule};

/// One of the destinations that a link has had. Its text is `VERSION`, or `VERSION.RULE`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Route {
    /// The version of the link that the node served.
    pub version: u32,
    /// The index of the rule that matched.
    pub rule: Option<u16>,
}

impl Route {
    pub fn parse(text: &str) -> Option<Self> {
        let Some((version, rule)) = text.split_once('.') else {
            return Some(Self { version: text.parse().ok()?, rule: None });
        };
        Some(Self { version: version.parse().ok()?, rule: Some(rule.parse().ok()?) })
    }

    /// Looks it up in all of the link's events, oldest first. `None` if the link is erased or never had this route.
    pub fn destination<'a>(self, events: impl IntoIterator<Item = &'a Event>) -> Option<&'a Destination> {
        let mut main = None;
        let mut rules: &[Rule] = &[];
        let mut version = 0;
        for event in events {
            version += 1;
            match event {
                Event::Erased => return None,
                _ if version > self.version => {}
                Event::Created(link) => {
                    main = Some(&link.destination);
                    rules = link.properties.rules.as_slice();
                }
                Event::DestinationChanged { destination } => main = Some(destination),
                Event::RulesChanged { rules: changed } => rules = changed.as_slice(),
                _ => {}
            }
        }
        if version < self.version {
            return None;
        }
        let destination = match self.rule {
            Some(index) => &rules.get(usize::from(index))?.destination,
            None => main?,
        };
        // A masked event has an empty one.
        Some(destination).filter(|destination| !destination.as_str().is_empty())
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rule {
            Some(rule) => write!(f, "{}.{rule}", self.version),
            None => write!(f, "{}", self.version),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Alias, Conditions, Created, Properties, RedirectStatus, Rules, Tags};

    fn history() -> Vec<Event> {
        let url = |path: &str| Destination::parse(&format!("https://example.com/{path}")).unwrap();
        let conditions = Conditions::parse(&["ios"], &[], &[], &[], None).unwrap();
        let created = Created {
            id: uuid::Uuid::nil(),
            domain: None,
            alias: Alias::from_path("promo").unwrap(),
            destination: url("first"),
            properties: Properties::default(),
            status: RedirectStatus::Temporary,
            forward_query: true,
            owner: "marketing".into(),
            expires_at: None,
            title: None,
            tags: Tags::default(),
            imported: None,
        };
        vec![
            Event::Created(Box::new(created)),
            Event::RulesChanged {
                rules: Rules::new(vec![Rule { conditions, destination: url("app") }]).unwrap(),
            },
            Event::DestinationChanged { destination: url("second") },
        ]
    }

    fn path<'a>(text: &str, events: &'a [Event]) -> Option<&'a str> {
        Route::parse(text)?.destination(events)?.as_str().rsplit('/').next()
    }

    #[test]
    fn a_route_names_what_its_version_led_to() {
        let events = history();
        for (text, expected) in
            [("1", "first"), ("2", "first"), ("2.0", "app"), ("3", "second"), ("3.0", "app")]
        {
            assert_eq!(path(text, &events), Some(expected));
            assert_eq!(Route::parse(text).unwrap().to_string(), text);
        }
        for text in ["0", "4", "1.0", "3.1", "3.", "unknown", "other"] {
            assert_eq!(path(text, &events), None, "{text}");
        }
    }

    #[test]
    fn no_route_of_an_erased_link_leads_anywhere() {
        let masked = Vec::from_iter(history().into_iter().map(Event::masked));
        assert_eq!(path("1", &masked), None);
        assert_eq!(path("1", &[history(), vec![Event::Erased]].concat()), None);
    }
}
