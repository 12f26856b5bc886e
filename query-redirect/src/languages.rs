//! The languages that visitors' pages speak.
//!
//! Each has a Fluent file. An operator's file lies over the shipped one of its language, message by message, and English
//! lies beneath them all. So a release that adds a message breaks nobody's translation.

mod files;

/// Judges an operator's file as [`Languages::load`] does, without trying the shipped ones too.
#[cfg(feature = "fuzzing")]
pub fn try_translation(tag: &str, text: &str) -> Result<(), UnusableLanguage> {
    let mut files = files::shipped()?;
    let known = BTreeSet::from_iter(files[0].messages().map(str::to_owned));
    let file = MessageFile::parse(Default::default(), tag.to_owned(), text)?;
    file.check_names(&known)?;
    files.push(file);
    Language::new(0, tag, &files, &known).map(drop)
}

#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, path::Path, sync::Arc};

use fluent_bundle::{FluentArgs, FluentResource, FluentValue, concurrent::FluentBundle};
use linkstone_domain::choose_language;
use unic_langid::{CharacterDirection, LanguageIdentifier};

use self::files::MessageFile;
pub use self::files::UnusableLanguage;

/// The messages that have variables. An operator's file may use no others.
const VARIABLES: [(&str, &[&str]); 11] = [
    ("password-wait", &["count"]),
    ("about-changes", &["count"]),
    ("about-earlier-changes", &["count"]),
    ("time", &["year", "month", "day", "clock"]),
    ("rule-for", &["conditions"]),
    ("rule-and", &["first", "second"]),
    ("rule-os", &["values"]),
    ("rule-device", &["values"]),
    ("rule-country", &["values"]),
    ("rule-language", &["values"]),
    ("rule-percent", &["count"]),
];
/// Messages are tried with each number up to this, which reaches every month and every plural form but those for millions.
const TRIED_NUMBERS: u32 = 111;

pub struct Languages {
    /// English comes first.
    all: Vec<Language>,
    /// Their tags in lower case, in the same order.
    tags: Vec<String>,
}

pub(crate) struct Language {
    pub index: usize,
    pub tag: String,
    /// `ltr` or `rtl`.
    pub direction: &'static str,
    bundle: FluentBundle<Arc<FluentResource>>,
    /// The messages that it has only in English.
    untranslated: Vec<String>,
}

impl Languages {
    /// The shipped languages, with the files in `dir` over them. Every message is tried, so that no page can fail later.
    pub fn load(dir: Option<&Path>) -> Result<Self, UnusableLanguage> {
        let mut files = files::shipped()?;
        let known = BTreeSet::from_iter(files[0].messages().map(str::to_owned));
        if let Some(dir) = dir {
            files.extend(files::read(dir)?);
        }
        for file in &files {
            file.check_names(&known)?;
        }

        let mut all = Vec::new();
        // A tag sorts before its longer forms, so a fault is found first in the language of the file that has it.
        let mut tags = Vec::from_iter(BTreeSet::from_iter(files.iter().map(|file| file.tag.as_str())));
        tags.sort_by_key(|tag| *tag != "en");
        for (index, tag) in tags.into_iter().enumerate() {
            all.push(Language::new(index, tag, &files, &known)?);
        }
        let tags = all.iter().map(|language| language.tag.to_ascii_lowercase()).collect();
        Ok(Self { all, tags })
    }

    /// By the visitor's `Accept-Language`, then the domain's language, then English.
    pub(crate) fn choose(&self, accepted: &str, domain_language: Option<&str>) -> &Language {
        let chosen =
            choose_language(accepted, &self.tags).or_else(|| choose_language(domain_language?, &self.tags));
        &self.all[chosen.unwrap_or(0)]
    }
}

impl Language {
    fn new(
        index: usize,
        tag: &str,
        files: &[MessageFile],
        known: &BTreeSet<String>,
    ) -> Result<Self, UnusableLanguage> {
        // `pt-PT` builds on `pt`. The sort keeps an operator's file after the shipped one of the same tag.
        let is_own = |file: &&MessageFile| file.tag == tag || tag.starts_with(&format!("{}-", file.tag));
        let mut own = Vec::from_iter(files.iter().filter(is_own));
        own.sort_by_key(|file| file.tag.len());
        let layers = Vec::from_iter([&files[0]].into_iter().chain(own.iter().copied()));
        let last_with = |id: &str| {
            *layers.iter().rfind(|file| file.messages().any(|name| name == id)).unwrap_or(&layers[0])
        };

        let locale: LanguageIdentifier = tag.parse().unwrap_or_default();
        let is_right_to_left = locale.character_direction() == CharacterDirection::RTL;
        // Plural rules are looked up by the bare language.
        let mut bundle = FluentBundle::new_concurrent(vec![LanguageIdentifier::from_parts(
            locale.language,
            None,
            None,
            &[],
        )]);
        for file in &layers {
            bundle.add_resource_overriding(file.resource.clone());
        }
        let mut language =
            Self { index, tag: tag.to_owned(), direction: "ltr", bundle, untranslated: Vec::new() };
        for id in known {
            language.try_message(id).map_err(|cause| last_with(id).fault_in(id, cause))?;
        }
        language.direction = match language.text("direction").as_str() {
            "auto" if is_right_to_left => "rtl",
            "auto" | "ltr" => "ltr",
            "rtl" => "rtl",
            _ => return Err(last_with("direction").fault_in("direction", "it must be ltr, rtl or auto")),
        };
        // These invisible marks keep a Latin value from reordering the words around it. Other languages need none.
        language.bundle.set_use_isolating(language.direction == "rtl");

        let is_translated = |id: &&String| {
            *id == "direction" || own.iter().any(|file| file.messages().any(|name| name == *id))
        };
        language.untranslated = known.iter().filter(|id| !is_translated(id)).cloned().collect();
        if !language.untranslated.is_empty() {
            tracing::warn!(
                "the language {tag} lacks these messages, and shows them in English: {}",
                language.untranslated.join(", ")
            );
        }
        Ok(language)
    }

    pub fn text(&self, id: &str) -> String {
        self.format(id, [])
    }

    pub fn count(&self, id: &str, count: u64) -> String {
        self.format(id, [("count", count.into())])
    }

    pub fn format<'v>(
        &self,
        id: &str,
        variables: impl IntoIterator<Item = (&'v str, FluentValue<'v>)>,
    ) -> String {
        let text = self.format_noting(id, &FluentArgs::from_iter(variables), &mut Vec::new());
        if self.direction == "rtl" && self.untranslated.iter().any(|name| name == id) {
            // Between these marks English keeps its own direction.
            return format!("\u{2066}{text}\u{2069}");
        }
        text
    }

    fn format_noting(
        &self,
        id: &str,
        variables: &FluentArgs,
        errors: &mut Vec<fluent_bundle::FluentError>,
    ) -> String {
        match self.bundle.get_message(id).and_then(|message| message.value()) {
            Some(pattern) => self.bundle.format_pattern(pattern, Some(variables), errors).into_owned(),
            None => String::new(),
        }
    }

    fn try_message(&self, id: &str) -> Result<(), String> {
        let names = VARIABLES.iter().find(|(message, _)| *message == id).map_or(&[][..], |(_, names)| names);
        let tried = if names.is_empty() { 0 } else { TRIED_NUMBERS };
        for number in 0..=tried {
            let mut errors = Vec::new();
            let variables = FluentArgs::from_iter(names.iter().map(|name| (*name, number)));
            let text = self.format_noting(id, &variables, &mut errors);
            if let Some(error) = errors.first() {
                let offered =
                    if names.is_empty() { "none".to_owned() } else { format!("${}", names.join(", $")) };
                return Err(format!("{error}; its variables are: {offered}"));
            }
            if text.trim().is_empty() {
                return Err("it is empty".to_owned());
            }
        }
        Ok(())
    }
}
