//! The item `link.broken`. It is the one kind that comes from neither log, so the checks put it into the feeds themselves.

use foldhash::HashMap;
use linkstone_domain::{Health, Link};
use uuid::Uuid;

use crate::{
    Feeds, LOCK, Result,
    audience::Audience,
    checkpoint, feed,
    segment::{Broken, Segments},
};

pub const BROKEN: &str = "link.broken";

impl Broken {
    pub(crate) fn of(link: &Link, health: &Health) -> Self {
        Self {
            link: link.id,
            at: health.checked_at,
            failing_since: health.failing_since.unwrap_or(health.checked_at),
            reason: health.reason.clone().unwrap_or_default(),
            rule: health.rule,
        }
    }

    /// The same if the check is repeated. The low bits of a link's id are random, so no two links come to the same one.
    pub(crate) fn id(&self) -> Uuid {
        Uuid::from_u128(self.link.as_u128() ^ self.failing_since.timestamp_millis() as u128)
    }
}

impl Feeds {
    pub(crate) async fn announce(&self, broken: &[(Link, Broken)]) -> Result<()> {
        if broken.is_empty() {
            return Ok(());
        }
        let audience = Audience::new(self.fetch(feed::select("")).await?);
        let mut items: HashMap<Uuid, Segments> = HashMap::default();
        for (link, item) in broken {
            for index in audience.of(link, BROKEN) {
                items.entry(audience.feeds[index].id).or_default().push_broken(item);
            }
        }
        let now = self.clicks.now().await?;
        let mut tx = self.db.begin_locked(LOCK).await?;
        checkpoint::store_items(&mut tx, items, now).await?;
        Ok(tx.commit().await?)
    }
}
