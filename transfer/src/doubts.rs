//! What in a single row puts the reading of the whole file in doubt.

use crate::{
    Encoding, Layout,
    clues::Clue,
    columns::{Field, Record, Roles},
    question::{Question, Subject, flag},
    sample::may_be_alias,
    values::{excerpt, is_nothing, trim},
};

/// What is left at the end of a cell when a file was split at the wrong character.
const SEPARATORS: [char; 4] = [',', ';', '|', ':'];
/// The fields that cannot be corrected later, or not without knowing that they are wrong.
const LASTING: [Field; 11] = [
    Field::Destination,
    Field::Alias,
    Field::ShortUrl,
    Field::CustomUrls,
    Field::Domain,
    Field::Rules,
    Field::Ios,
    Field::Android,
    Field::Desktop,
    Field::Countries,
    Field::Password,
];

pub(crate) fn about_columns(record: &Record, roles: &Roles) -> Option<Question> {
    let line = record.line;
    if record.layout == Layout::Other && !roles.is_alias_confirmed {
        for field in [Field::Alias, Field::ShortUrl] {
            let text = trim(record.get(field));
            if text.ends_with(SEPARATORS) {
                return Some(Question::about_columns(
                    format!("the alias {} on line {line} ends in a separator", excerpt(text)),
                    format!(
                        "mend the file, or if the alias is meant so, confirm it with {}",
                        flag("alias", record.name_of(field))
                    ),
                ));
            }
        }
    }
    for &(clue, name, text) in &record.clues {
        let text = trim(text);
        let is_known = |field| trim(record.get(field)) == text;
        if matches!(clue, Clue::Target | Clue::Unknown)
            && Clue::is_target(text)
            && ![Field::Destination, Field::ShortUrl].into_iter().any(is_known)
        {
            return Some(Question::about_columns(
                format!(
                    "on line {line}, {} holds {}, and that column would be left out",
                    excerpt(name),
                    excerpt(text)
                ),
                format!(
                    "give it a role such as alias, destination, ios or android, as in {}, or leave it out with {}",
                    flag("ios", name),
                    flag("ignore", name)
                ),
            ));
        }
        if clue == Clue::MoreAliases && !matches!(text, "[]" | "{}") && !is_nothing(text) {
            return Some(Question::about_columns(
                format!(
                    "on line {line}, {} holds {}, which may be further aliases",
                    excerpt(name),
                    excerpt(text)
                ),
                format!(
                    "import them with {}, or leave them out with {}",
                    flag("more_aliases", name),
                    flag("ignore", name)
                ),
            ));
        }
        if clue == Clue::Unknown && may_be_alias(text) {
            return Some(Question::about_aliases(&[name]));
        }
    }
    None
}

/// For a file whose encoding is a guess.
pub(crate) fn about_encoding(record: &Record, guess: Encoding) -> Option<Question> {
    let of_countries = record
        .clues
        .iter()
        .filter(|(clue, ..)| *clue == Clue::Country)
        .map(|(.., text)| (Field::Countries, *text));
    let mut cells = LASTING.into_iter().map(|field| (field, record.get(field))).chain(of_countries);
    let (field, text) = cells.find(|(_, text)| !trim(text).is_ascii())?;
    let shown =
        if field == Field::Password { "a password".to_owned() } else { excerpt(around_first_letter(text)) };
    Some(Question {
        about: Subject::Encoding,
        finding: format!(
            "the file does not say its encoding, and if that is {guess}, line {} has {shown}",
            record.line
        ),
        advice: format!(
            "confirm that with `--encoding {guess}`, or name the right one, such as windows-1250 for Polish or Czech"
        ),
        shape: Box::default(),
    })
}

/// A long URL from the path segment on that has its first letter beyond ASCII.
fn around_first_letter(text: &str) -> &str {
    const SHOWN_BEFORE: usize = 50;
    let first = text.find(|c: char| !c.is_ascii()).unwrap_or(0);
    &text[first.saturating_sub(SHOWN_BEFORE)..]
}
