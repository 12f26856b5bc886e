//! Tells people from programs, and phones from tablets, by the words in a `User-Agent`.
//!
//! A browser names its platform and engine. A program names its job or gives a contact, or names no platform.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visitor {
    /// A crawler, link preview, script or prefetch.
    Bot,
    Person(Device),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    Desktop,
    Mobile,
    Tablet,
    /// A television, console, watch or headset, or a browser that does not say.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Os {
    Ios,
    Android,
    Windows,
    Macos,
    Linux,
}

impl Visitor {
    pub fn from_user_agent(user_agent: &[u8]) -> Self {
        Self::with_os(user_agent).0
    }

    /// Also the operating system that the user agent names.
    pub fn with_os(user_agent: &[u8]) -> (Self, Option<Os>) {
        let signs = Signs::of(user_agent);
        (if signs.is_bot() { Self::Bot } else { Self::Person(signs.device()) }, signs.os())
    }
}

impl Device {
    pub const ALL: [Self; 4] = [Self::Desktop, Self::Mobile, Self::Tablet, Self::Other];

    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|device| device.as_str() == text)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Desktop => "desktop",
            Self::Mobile => "mobile",
            Self::Tablet => "tablet",
            Self::Other => "other",
        }
    }
}

impl Os {
    pub const ALL: [Self; 5] = [Self::Ios, Self::Android, Self::Windows, Self::Macos, Self::Linux];

    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|os| os.as_str() == text)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ios => "ios",
            Self::Android => "android",
            Self::Windows => "windows",
            Self::Macos => "macos",
            Self::Linux => "linux",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    /// A job that programs do, or a tool that they are made with.
    Program,
    /// A web or mail address, which crawlers give so that they can be reached.
    Contact,
    /// Holds a word of another sign without meaning it.
    Innocent,
    /// Every browser once claimed this; now crawlers do.
    Compatible,
    OldBrowser,
    Engine,
    /// A chat app. With a browser engine it shows the page; without one it makes a preview.
    Messenger,
    Appliance,
    Tablet,
    Phone,
    /// Android browsers say this on phones and leave it out on tablets.
    Mobile,
    Android,
    /// Android's HTTP stack, which never says `Mobile`.
    AndroidApp,
    /// Apple's HTTP stack, which seldom names the device.
    AppleApp,
    /// A browser that exists for iOS alone. On an iPad it claims to run on a Mac.
    IosBrowser,
    Laptop,
    Desktop,
}

/// Words are separated by `|` and match in any case. Where two start at one place, the longer counts.
const WORDS: &[(Sign, &str)] = &[
    (
        Sign::Program,
        "bot|crawl|spider|scrap|slurp|fetch|index|archiv|harvest|extract|pars|preview|unfurl|embedly|thumb|\
         screenshot|snapshot|render|transcod|scan|check|monitor|uptime|watcher|probe|inspect|audit|analy|valid|\
         verif|survey|research|finder|synthetic|observ|insights|agent|feed|rss|proxy|headless|phantomjs|selenium|\
         webdriver|puppeteer|playwright|cypress|jsdom|lighthouse|ptst/|gtmetrix|pingdom|python|java/|perl|ruby/|\
         php|curl|wget|powershell|httpclient|http-client|httrack|externalhit|google-|-google|googleother|\
         google favicon|-user/|ms-office|existence discovery|protocol discovery",
    ),
    (Sign::Contact, "http:|https:|www.|@|(at)|[at]|.com|.net/|.org|.io|.ai/|.co;|.co)"),
    (Sign::Innocent, "cubot|abbott|botim|.compa|.commu|coolpad|@1x|@2x|@3x|useragent|user-agent"),
    (Sign::Compatible, "compatible"),
    (
        Sign::OldBrowser,
        "msie |konqueror|ibrowse|webpositive|netfront|lynx/|links (|w3m/|dillo/|netsurf/|mosaic/",
    ),
    (Sign::Engine, "webkit|gecko|trident/|presto/|opera|firefox/|chrome/|safari|ucweb"),
    (Sign::Messenger, "whatsapp|viber|signal"),
    (
        Sign::Appliance,
        "smart-tv|smarttv|smart tv|android tv|googletv|google tv|appletv|apple tv|hbbtv| tv safari|bravia|web0s|\
         netcast|crkey|roku|; aft|mibox|tv box|playstation|xbox|nintendo|oculusbrowser|watchos|wear os|tesla/",
    ),
    (
        Sign::Tablet,
        "ipad|tablet|kindle|silk/|playbook|nook|/apad|pad |pad_|pad)|pad;| tab |_tab|; tab|sm-t|sm-x|sm-p|gt-p|\
         lenovo tb|; kf|; mid0|; mid1|; mid7|-w09|nexus 7|nexus 9|nexus 10",
    ),
    (
        Sign::Phone,
        "iphone|ipod|phone|blackberry|bb10|symbian|midp|up.browser|fb4a|kaios|opera mini|opera mobi|(ios |; ios ",
    ),
    (Sign::Mobile, "mobile"),
    (Sign::Android, "android|; adr |harmony"),
    (Sign::AndroidApp, "dalvik/"),
    (Sign::AppleApp, "cfnetwork/"),
    (Sign::IosBrowser, "crios/|fxios/|edgios/|opios/"),
    (Sign::Laptop, "chromebook|pixelbook|macbook|imac|macmini|macpro|(pc;|; tablet pc"),
    (
        Sign::Desktop,
        "windows|win32|win64|(win|macintosh|mac os|x11|linux|cros |bsd|sunos|haiku|amiga|morphos|os/2",
    ),
];

/// The words above that also name a system. Where several are found, the first here counts: iOS claims to be like a Mac,
/// and Android is a Linux.
const SYSTEM_WORDS: [(Os, &str); 5] = [
    (Os::Android, "android|android tv|; adr |dalvik/"),
    (Os::Ios, "iphone|ipod|ipad|(ios |; ios |crios/|fxios/|edgios/|opios/"),
    (Os::Windows, "windows|win32|win64|(win"),
    (Os::Macos, "macintosh|mac os|macbook|imac|macmini|macpro"),
    (Os::Linux, "linux"),
];
/// A set has a bit for each sign, and from this one on a bit for each of [`SYSTEM_WORDS`].
const FIRST_SYSTEM_BIT: usize = 24;

/// With the set that each word stands for.
static MATCHER: LazyLock<(AhoCorasick, Vec<u32>)> = LazyLock::new(|| {
    let set = |sign: Sign, word: &str| {
        let system = SYSTEM_WORDS.iter().position(|(_, words)| words.split('|').any(|known| known == word));
        1 << sign as u32 | system.map_or(0, |index| 1 << (FIRST_SYSTEM_BIT + index))
    };
    let (sets, words): (Vec<u32>, Vec<&str>) = WORDS
        .iter()
        .flat_map(|&(sign, words)| words.split('|').map(move |word| (set(sign, word), word)))
        .unzip();
    let mut matcher = AhoCorasick::builder();
    matcher.ascii_case_insensitive(true).match_kind(aho_corasick::MatchKind::LeftmostLongest);
    // A link with rules reads the user agent while its visitor waits, and this kind is the fastest.
    matcher.kind(Some(aho_corasick::AhoCorasickKind::DFA));
    (matcher.build(words).expect("a few hundred short words fit"), sets)
});

/// The set of signs found in one user agent.
struct Signs(u32);

impl Signs {
    fn of(user_agent: &[u8]) -> Self {
        let (matcher, sets) = &*MATCHER;
        Self(matcher.find_iter(user_agent).fold(0, |set, word| set | sets[word.pattern()]))
    }

    fn os(&self) -> Option<Os> {
        let (os, _) = SYSTEM_WORDS.get((self.0 >> FIRST_SYSTEM_BIT).trailing_zeros() as usize)?;
        // An app's web view on an iPad claims to be a Mac too, and no Mac says `Mobile`.
        Some(if *os == Os::Macos && self.any(&[Sign::Mobile]) { Os::Ios } else { *os })
    }

    fn any(&self, signs: &[Sign]) -> bool {
        signs.iter().any(|&sign| self.0 & 1 << sign as u32 != 0)
    }

    fn is_bot(&self) -> bool {
        use Sign::*;
        if self.any(&[Program, Contact]) || self.any(&[Messenger]) && !self.any(&[Engine]) {
            return true;
        }
        if self.any(&[OldBrowser]) {
            return false;
        }
        self.any(&[Compatible])
            || !self.any(&[Engine, Appliance, Tablet, Phone, Android, AppleApp, Laptop, Desktop])
    }

    fn device(&self) -> Device {
        use Sign::*;
        if self.any(&[Appliance]) {
            Device::Other
        } else if self.any(&[Laptop]) {
            Device::Desktop
        } else if self.any(&[Tablet]) {
            Device::Tablet
        } else if self.any(&[Phone, Mobile, AndroidApp]) {
            Device::Mobile
        } else if self.any(&[IosBrowser]) {
            Device::Tablet
        } else if self.any(&[Android]) {
            if self.any(&[Engine]) { Device::Tablet } else { Device::Mobile }
        } else if self.any(&[Desktop]) {
            Device::Desktop
        } else {
            Device::Other
        }
    }
}

#[cfg(test)]
mod tests;
