//! A buffer of visits that wait to be sealed.

use std::net::Ipv6Addr;

use foldhash::HashMap;
use linkstone_domain::click::{Country, Route};
use uuid::Uuid;

/// About a second of one core's redirects.
const MAX_VISITS: usize = 128 * 1024;
const MAX_TEXT_BYTES: usize = 8 << 20;

/// A visit names its headers by number. A copy for each would be most of the buffer, and push the links out of the
/// processor's cache.
#[derive(Default)]
pub(super) struct Visits {
    pub list: Vec<RecordedVisit>,
    pub user_agents: Texts,
    pub origins: Texts,
    pub sources: Texts,
}

pub(super) struct RecordedVisit {
    pub link: Uuid,
    pub at_ms: i64,
    pub route: Route,
    /// As a trusted proxy has named it.
    pub country: Country,
    /// An IPv4 address is mapped into it. It is left unspecified if neither a place nor a hash is made of it.
    pub address: Ipv6Addr,
    pub user_agent: u32,
    pub origin: u32,
    pub source: u32,
}

/// Distinct texts, numbered in order. The empty one is always number 0.
#[derive(Default)]
pub(super) struct Texts {
    numbers: HashMap<Box<[u8]>, u32>,
    bytes: usize,
}

impl Visits {
    pub fn is_full(&self) -> bool {
        let text_bytes = self.user_agents.bytes + self.origins.bytes + self.sources.bytes;
        self.list.len() >= MAX_VISITS || text_bytes >= MAX_TEXT_BYTES
    }

    pub fn clear(&mut self) {
        self.list.clear();
        for texts in [&mut self.user_agents, &mut self.origins, &mut self.sources] {
            texts.numbers.clear();
            texts.bytes = 0;
        }
    }
}

impl Texts {
    #[inline]
    pub fn number(&mut self, text: &[u8]) -> u32 {
        if text.is_empty() {
            return 0;
        }
        self.numbers.get(text).copied().unwrap_or_else(|| {
            let number = self.numbers.len() as u32 + 1;
            self.numbers.insert(text.into(), number);
            self.bytes += text.len();
            number
        })
    }

    /// What `read` makes of each text, by number.
    pub fn map<T: Clone>(&self, mut read: impl FnMut(&[u8]) -> T) -> Vec<T> {
        let mut all = vec![read(b""); self.numbers.len() + 1];
        self.numbers.iter().for_each(|(text, &number)| all[number as usize] = read(text));
        all
    }
}
