//! Who made each feed, and who answers for where it posts.
//!
//! A webhook sends a team's links to an address that one person or token chose: its keeper. When the keeper loses the
//! team, the same transaction notes that here, and nothing is posted until someone else takes the webhook over. The feeds
//! themselves may be in another database, which a command that removes a person need not open.

use std::collections::HashMap;

use linkstone_domain::{Actor, Time};
use linkstone_sql::sql;
use uuid::Uuid;

use super::Directory;
use crate::{Action, Principal, Result};

/// People and tokens are named by their ids.
#[derive(Clone, Debug)]
pub struct FeedKeeper {
    /// `None` for a feed from before makers were recorded.
    pub made_by: Option<String>,
    /// The maker, or whoever has since set the URL or taken the webhook over.
    pub kept_by: String,
    pub lost_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FeedAct {
    Created,
    Changed,
    Paused,
    Resumed,
    Deleted,
}

impl Directory {
    /// Comes before the feed is created, so that no crash leaves a webhook that nobody answers for.
    pub async fn note_feed_maker(
        &self,
        caller: &Principal,
        feed: Uuid,
        owner: &str,
        posts: bool,
    ) -> Result<()> {
        let mut change = self.begin_as(caller, Action::ManageFeedsOf(owner)).await?;
        let insert = sql(
            "INSERT INTO feed_keepers (feed_id, owner, made_by, kept_by, posts) VALUES ($1, $2, $3, $3, $4)",
        );
        change.run(insert.bind(feed.to_string()).bind(owner).bind(caller.id()).bind(posts)).await?;
        change.commit().await
    }

    /// The caller answers for the webhook from now on. With `lifts_pause`, a former keeper's loss no longer holds it back.
    pub async fn take_over_feed(
        &self,
        caller: &Principal,
        feed: Uuid,
        owner: &str,
        lifts_pause: bool,
    ) -> Result<()> {
        let mut change = self.begin_as(caller, Action::ManageFeedsOf(owner)).await?;
        let upsert = sql("INSERT INTO feed_keepers (feed_id, owner, kept_by, posts) VALUES ($1, $2, $3, 1)
                          ON CONFLICT (feed_id) DO UPDATE SET owner = $2, kept_by = $3, posts = 1,
                              lost_at = CASE WHEN $4 = 1 THEN NULL ELSE feed_keepers.lost_at END");
        change.run(upsert.bind(feed.to_string()).bind(owner).bind(caller.id()).bind(lifts_pause)).await?;
        change.commit().await
    }

    /// For a feed that has lost its URL. What is left is read with a token, and needs no keeper.
    pub async fn note_end_of_webhook(&self, feed: Uuid) -> Result<()> {
        let update = sql("UPDATE feed_keepers SET posts = 0, lost_at = NULL WHERE feed_id = $1");
        self.db().execute(update.bind(feed.to_string())).await?;
        Ok(())
    }

    /// For a feed that is gone, or that could not be created.
    pub async fn drop_feed_keeper(&self, feed: Uuid) -> Result<()> {
        self.db().execute(sql("DELETE FROM feed_keepers WHERE feed_id = $1").bind(feed.to_string())).await?;
        Ok(())
    }

    /// By the feed's id. The caller has authorized the reader.
    pub async fn feed_keepers(&self, feeds: &[Uuid]) -> Result<HashMap<Uuid, FeedKeeper>> {
        let select = sql("SELECT feed_id, made_by, kept_by, lost_at FROM feed_keepers WHERE feed_id IN ($1)");
        let mut keepers = HashMap::new();
        if feeds.is_empty() {
            return Ok(keepers);
        }
        for row in self.db().fetch(select.bind_list(feeds.iter().map(Uuid::to_string))).await? {
            let Ok(feed) = row.get::<&str>("feed_id")?.parse() else { continue };
            let keeper = FeedKeeper {
                made_by: row.get("made_by")?,
                kept_by: row.get("kept_by")?,
                lost_at: row.optional_time("lost_at")?,
            };
            keepers.insert(feed, keeper);
        }
        Ok(keepers)
    }

    /// Adds to the audit log. No entry can be removed, so `detail` must hold no secret part of a URL.
    pub async fn record_feed_act(&self, actor: Actor, feed: Uuid, act: FeedAct, detail: &str) -> Result<()> {
        let kind = match act {
            FeedAct::Created => "feed_created",
            FeedAct::Changed => "feed_changed",
            FeedAct::Paused => "feed_paused",
            FeedAct::Resumed => "feed_resumed",
            FeedAct::Deleted => "feed_deleted",
        };
        let mut change = self.begin(actor).await?;
        change.record(kind, &feed.to_string(), detail).await?;
        change.commit().await
    }
}
