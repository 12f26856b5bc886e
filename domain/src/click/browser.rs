//! Names the browser, or the app that shows the page, by the words in a `User-Agent`.
//!
//! Nearly every browser also claims to be Chrome or Safari. Those two, and Firefox, are therefore known by naming nothing else.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::dimension::OTHER;

/// Words are separated by `|` and match in any case. Where several names are found, the first here counts.
const NAMES: &[(&str, &str)] = &[
    ("threads", "barcelona "),
    ("instagram", "instagram"),
    ("messenger", "messengerforios|messengerlite|orca-android|fb_iab/messenger"),
    ("facebook", "fban/|fbav/|fb_iab/"),
    ("linkedin", "linkedinapp|com.linkedin"),
    ("tiktok", "musical_ly|trill_|tiktok"),
    ("snapchat", "snapchat"),
    ("pinterest", "pinterest"),
    ("twitter", "twitter"),
    ("reddit", "reddit/"),
    ("wechat", "micromessenger"),
    ("weibo", "__weibo__"),
    ("line", " line/"),
    ("kakaotalk", "kakaotalk"),
    ("naver", "naver(|naver/"),
    ("telegram", "telegram-"),
    ("whatsapp", "whatsapp|wa4a/|waios/"),
    ("slack", " slack/"),
    ("google", " gsa/|googleapp/"),
    ("edge", " edg/|edge/|edga/|edgios/"),
    ("samsung", "samsungbrowser"),
    ("uc", "ucbrowser|uc browser|ucweb"),
    ("opera", "opera/|opera |opr/|opios/| opt/| opx/"),
    ("yandex", "yabrowser|yasearch|yandexsearch"),
    ("duckduckgo", "duckduckgo/| ddg/"),
    ("ecosia", "(ecosia "),
];

static MATCHER: LazyLock<(AhoCorasick, Vec<usize>)> = LazyLock::new(|| {
    let mut ranks = Vec::new();
    let mut all_words = Vec::new();
    for (rank, (_, words)) in NAMES.iter().enumerate() {
        for word in words.split('|') {
            ranks.push(rank);
            all_words.push(word);
        }
    }
    let mut matcher = AhoCorasick::builder();
    matcher.ascii_case_insensitive(true).match_kind(MatchKind::LeftmostLongest);
    (matcher.build(all_words).expect("a few dozen short words fit"), ranks)
});

/// A name in lower case, or [`OTHER`].
pub fn browser_of(user_agent: &[u8]) -> &'static str {
    let (matcher, ranks) = &*MATCHER;
    match matcher.find_iter(user_agent).map(|word| ranks[word.pattern()]).min() {
        Some(rank) => NAMES[rank].0,
        None => plain_browser(&String::from_utf8_lossy(user_agent)),
    }
}

/// Goes by the products, each a `Name/version` outside of the comments in brackets.
fn plain_browser(user_agent: &str) -> &'static str {
    let mut name = OTHER;
    let mut has_version = false;
    let mut has_safari = false;
    let outside_comments = user_agent.split(')').filter_map(|part| part.split('(').next());
    for word in outside_comments.flat_map(str::split_ascii_whitespace) {
        let Some((product, _)) = word.split_once('/') else { continue };
        match product {
            "Chrome" | "CriOS" | "CrMo" => name = "chrome",
            "Firefox" | "FxiOS" => name = "firefox",
            "Version" => has_version = true,
            "Safari" => has_safari = true,
            "Mozilla" | "AppleWebKit" | "Gecko" | "Mobile" | "Build" => {}
            // Linux distributions add their own name.
            "Ubuntu" | "Kubuntu" | "Debian" | "Fedora" | "CentOS" | "SUSE" | "Linux" => {}
            _ => return OTHER,
        }
    }
    let is_on_apple = ["(iPhone", "(iPad", "(iPod", "(Macintosh"].iter().any(|it| user_agent.contains(it));
    match name {
        // The web view of an Android app that does not name itself.
        "chrome" if has_version && !is_on_apple || user_agent.contains("; wv)") => OTHER,
        OTHER if has_version && has_safari && is_on_apple => "safari",
        name => name,
    }
}
