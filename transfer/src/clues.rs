//! What a column that is not imported may mean, by the words in its name.
//!
//! Tools name the same trait in many ways, such as `is_disabled`, `disabledAt` and "Link disabled?". So this goes by single
//! words, and errs towards caution: a link that arrives disabled can be enabled, but one that was opened has been seen.

use crate::values::{is_one_of, is_url, keyword};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clue {
    /// Any value but "no" closes the link.
    Closed,
    /// "No" closes the link.
    Open,
    /// A time after which the link may have stopped.
    Until,
    /// A time before which the link may not have worked.
    From,
    /// The link may have been closed, or may have sent some visitors elsewhere.
    Doubt,
    /// A URL in it may be where some or all visitors went.
    Target,
    /// The same, and in a file without a column of aliases it may be that one.
    Unknown,
    /// It may hold further aliases of the link.
    MoreAliases,
    /// Anything in it limits the redirect to some requests.
    Condition,
    /// The destination for the country that its name ends in.
    Country,
    /// A property that Linkstone has exported.
    Own,
}

pub(crate) const CLOSED_WORDS: &str = "disabled deactivated inactive paused suspended stopped off offline deleted removed \
    trashed revoked retired cancelled canceled rejected banned blocked blacklisted flagged unsafe spam malicious phishing \
    abuse quarantined takedown draft pending unpublished private locked protected restricted secret password passwd pwd \
    passcode passphrase pin limit limited max maximum quota onetime inaktiv deaktiviert gesperrt gelöscht entwurf privat \
    geschützt passwort kennwort désactivé supprimé desactivado eliminado contraseña";

/// The first kind with a word in the name wins.
const WORDS: [(Clue, &str); 5] = [
    (Clue::Closed, CLOSED_WORDS),
    (
        Clue::Until,
        "expired expires expire expiry expiration expiring until till activeto availableto end ends ending deadline ttl \
        autodeleted bis ende ablauf abgelaufen",
    ),
    (
        Clue::From,
        "start starts starting begin begins since from launch scheduled embargo activate activation publish ab beginn",
    ),
    (
        Clue::Open,
        "enabled enable active live online published approved valid visible available aktiv gültig freigegeben actif activo",
    ),
    (Clue::Doubt, "archived hidden archiviert rules targeting targets split variants"),
];

/// A name that ends in one of these is about something beside the link itself, as in `expiredUrl` or "Private notes".
const ASIDE_WORDS: &str = "url redirect message page stats note notes comment comments text copy budget cost";

/// A URL under a name with one of these in it is no place that the link sends anyone to.
const BESIDE_WORDS: &str = "image images img icon logo favicon qr qrcode thumbnail screenshot avatar picture photo video og \
    expired references note notes comment comments description referrer referer stats author creator user schema";

/// Whether a column is about the link, and has no say in what the link does.
pub(crate) fn is_beside_the_link(name: &str) -> bool {
    words(name).iter().any(|word| is_one_of(word, BESIDE_WORDS))
}

/// What a name says about a column that stands beside a link's alias in a list of redirects.
pub(crate) fn of_redirect_list(name: &str) -> Option<Clue> {
    const MORE_ALIASES: &str = "links slugs codes shortcodes paths alts alternates alternatives synonyms redirectfrom oldslug oldslugs";
    if is_one_of(&keyword(name), MORE_ALIASES) {
        return Some(Clue::MoreAliases);
    }
    let (outer, _) = name.split_once('.')?;
    is_one_of(outer, "query conditions has").then_some(Clue::Condition)
}

/// The country in a name such as `geo.DE`.
pub(crate) fn country_of(name: &str) -> Option<&str> {
    let (kind, code) = name.trim().rsplit_once(['.', '_', ' ', ':', '-'])?;
    let is_code = code.len() == 2 && code.bytes().all(|byte| byte.is_ascii_uppercase());
    (is_code && is_one_of(&keyword(kind), "geo country countries")).then_some(code)
}

impl Clue {
    /// Whether a cell is a URL, or JSON with some in it.
    pub fn is_target(text: &str) -> bool {
        is_url(text) || text.starts_with(['[', '{']) && text.contains("://")
    }

    pub fn of(name: &str) -> Option<Self> {
        let words = words(name);
        let has = |known: &str| known.split(' ').any(|known| words.iter().any(|word| word == known));
        let is_aside = words.last().is_some_and(|last| ASIDE_WORDS.split(' ').any(|word| word == last));
        WORDS
            .iter()
            .find(|(clue, known)| has(known) && (*clue == Self::Doubt || !is_aside))
            .map(|(clue, _)| *clue)
    }
}

/// The words of `isDisabled` or `valid_to`, and the whole name as one, with and without `is` or `has` before it.
fn words(name: &str) -> Vec<String> {
    let whole = keyword(name);
    let bare = whole.strip_prefix("is").or(whole.strip_prefix("has")).unwrap_or(&whole).to_owned();
    let mut words = vec![whole, bare];
    for part in name.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty()) {
        let mut start = 0;
        for ((_, before), (at, letter)) in part.char_indices().zip(part.char_indices().skip(1)) {
            if before.is_lowercase() && letter.is_uppercase() {
                words.push(keyword(&part[std::mem::replace(&mut start, at)..at]));
            }
        }
        words.push(keyword(&part[start..]));
    }
    words
}
