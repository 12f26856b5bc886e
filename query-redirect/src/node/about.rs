//! The page at `/alias+`, which says where a link leads.

use std::time::{Duration, Instant};

use http::{HeaderValue, header, request::Parts};
use linkstone_domain::{LinkKey, Target, Time};
use quick_cache::{Weighter, sync::Cache};

use super::{Node, authority};
use crate::{
    Response,
    clock::Moment,
    lookup::{CannotKnow, Match},
    pages::LookKey,
    statement,
};

const KEPT_FOR: Duration = Duration::from_secs(1);
const KEPT_BYTES: u64 = 4 << 20;
const KEPT_PAGES: usize = 64;

/// Anyone can ask for a page, and drawing it takes the link's whole history. So a crowd shares one that was just drawn.
pub(super) struct AboutPages(Cache<(LinkKey, Form), Drawn, ByBytes>);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Form {
    Page(LookKey),
    Statement,
}

#[derive(Clone)]
struct Drawn {
    /// Once the link leads elsewhere, the page is not used again.
    target: Target,
    at: Instant,
    page: Response,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<(LinkKey, Form), Drawn> for ByBytes {
    fn weight(&self, _: &(LinkKey, Form), drawn: &Drawn) -> u64 {
        (drawn.page.body().len() + drawn.target.heap_bytes()) as u64
    }
}

impl Default for AboutPages {
    fn default() -> Self {
        Self(Cache::with_weighter(KEPT_PAGES, KEPT_BYTES, ByBytes))
    }
}

impl Node {
    /// `None` wherever a visit gets the 404.
    pub(super) async fn about(&self, found: Match, request: &Parts) -> Result<Option<Response>, CannotKnow> {
        if !found.target.is_live(self.now_ms(&found.target)) || self.lookups.is_used_up(&found).await? {
            return Ok(None);
        }
        let domains = self.memory.domains.load_full();
        let look = self.pages.look(&domains, authority(request), request);
        let form = if statement::is_asked_for(request) { Form::Statement } else { Form::Page(look.key()) };
        let key = (found.key.clone(), form);
        if let Some(drawn) = self.about_pages.0.get(&key)
            && drawn.target == found.target
            && drawn.at.elapsed() < KEPT_FOR
        {
            return Ok(Some(drawn.page));
        }

        let now = Time::from_timestamp_millis(self.clock.time_ms(Moment::now())).unwrap_or_default();
        let history = self.lookups.history(&found.key).await?;
        let Some(link) = history.link().map_err(|_| CannotKnow)? else { return Ok(None) };
        // The stream may be ahead of the cache, and may say that the link has just ended.
        let target = Target::new(&link.redirect());
        if !target.is_live(self.now_ms(&target)) {
            return Ok(None);
        }
        let mut page = match key.1 {
            Form::Page(_) => look.about(&link, &history.moves()),
            Form::Statement => statement::signed(&link, &history, now, self.lookups.primary()?).await?,
        };
        page.headers_mut().append(header::VARY, HeaderValue::from_static("accept"));
        self.about_pages.0.insert(key, Drawn { target, at: Instant::now(), page: page.clone() });
        Ok(Some(page))
    }
}
