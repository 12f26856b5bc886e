//! Which layout the live generation has. The projector replaces an older one by an ordinary online rebuild, and until
//! then readers and writers go on with it.
//!
//! | Layout | Has |
//! | --- | --- |
//! | 1 | A column for each part of a redirect. The first release records no layout |
//! | 2 | `terms` and `starts_at`, entries in `link_tags` that are no tags or are folded ones, tags and decoded destinations in `folded_names`, indexes for owners' searches and the sweeper, and views. `status_code` is 0 for a link with properties, and a row may still be one of layout 1 |
//! | 3 | `folded_names` without accents. Every row has its `terms` and its true `status_code`. `destination_key` and its index |
//! | 4 | Tallies, and a search index of bitmaps in the place of the database's own |

use linkstone_domain::Tags;
use linkstone_sql::{Dialect, LOCK_ATTEMPTS, LOCK_PAUSE, LOCK_TIMEOUT, Tx, sql};

use super::{LIVE, checkpoint, tallies};
use crate::{Error, Filter, Links, Result};

pub(super) const CURRENT: u64 = 4;
/// A record that names another generation is stale: the first release has rebuilt the table since.
const SELECT: &str = "SELECT layout FROM links_layout JOIN links_checkpoint USING (generation)";

impl Links {
    pub(crate) async fn has_old_layout(&self) -> Result<bool> {
        Ok(self.layout().await? < CURRENT)
    }

    /// The filter with its tags as `link_tags` has it. Layout 1 has tags only as they were typed.
    pub(super) async fn with_folded_tag(&self, filter: &Filter) -> Result<Filter> {
        let tags = Vec::from_iter(filter.tags.iter().map(|tag| Tags::fold(tag)));
        let is_as_typed = tags == filter.tags || self.layout().await? == 1;
        Ok(if is_as_typed { filter.clone() } else { Filter { tags, ..filter.clone() } })
    }

    /// Gives a generation of an earlier release the columns and tables that today's statements name. Its rows are not
    /// touched. Until it is replaced, it has no search index, and its tallies are not read.
    pub(super) async fn adopt_old_layout(&self) -> Result<()> {
        let mut attempts_left = LOCK_ATTEMPTS;
        loop {
            let recorded = self.recorded_layout().await?;
            match recorded {
                Some(layout) if layout > CURRENT => return Err(Error::NewerLayout(layout)),
                Some(CURRENT) => return Ok(()),
                Some(_) if self.db.has_table("link_tallies").await? => return Ok(()),
                _ => attempts_left -= 1,
            }
            match self.adopt(recorded.is_none()).await {
                Err(_) if attempts_left > 0 => tokio::time::sleep(LOCK_PAUSE).await,
                added => return added,
            }
        }
    }

    async fn has_destination_key(&self) -> Result<bool> {
        let select = self.db.dialect().pick(
            "SELECT 1 FROM pragma_table_info('links') WHERE name = 'destination_key'",
            "SELECT 1 FROM pg_attribute WHERE attrelid = to_regclass('links') AND attname = 'destination_key'",
        );
        Ok(self.db.fetch_optional(sql(select)).await?.is_some())
    }

    async fn adopt(&self, is_of_first_release: bool) -> Result<()> {
        let has_destination_key = self.has_destination_key().await?;
        let generation = self.checkpoint().await?.generation;
        let mut tx = self.db.with_long_timeout().begin().await?;
        if tx.dialect() == Dialect::Postgres {
            tx.script(LOCK_TIMEOUT).await?;
        }
        // The checkpoint first, as the projector does, or the two would deadlock.
        checkpoint::lock(&mut tx).await?;
        if is_of_first_release {
            tx.script(
                "ALTER TABLE links ADD COLUMN terms TEXT; ALTER TABLE links ADD COLUMN starts_at BIGINT",
            )
            .await?;
            record(&mut tx, generation, 1).await?;
        }
        if !has_destination_key {
            tx.script("ALTER TABLE links ADD COLUMN destination_key BIGINT").await?;
        }
        // Nothing would take an erased link's texts out of these any more.
        for table in ["link_search", "link_search_next", "links_next", "link_tags_next"] {
            tx.script(&format!("DROP TABLE IF EXISTS {table}")).await?;
        }
        tx.script("UPDATE links_checkpoint SET searchable_through = 0").await?;
        tallies::create(&mut tx, LIVE).await?;
        Ok(tx.commit().await?)
    }

    pub(super) async fn layout(&self) -> Result<u64> {
        Ok(self.recorded_layout().await?.unwrap_or(1))
    }

    async fn recorded_layout(&self) -> Result<Option<u64>> {
        if !self.db.has_table("links_layout").await? {
            return Ok(None);
        }
        Ok(self.db.fetch_optional(sql(SELECT)).await?.map(|row| row.count("layout")).transpose()?)
    }
}

pub(super) async fn record(tx: &mut Tx, generation: u64, layout: u64) -> Result<()> {
    let record = format!(
        "CREATE TABLE IF NOT EXISTS links_layout (generation BIGINT NOT NULL, layout BIGINT NOT NULL);
         DELETE FROM links_layout;
         INSERT INTO links_layout VALUES ({generation}, {layout})"
    );
    Ok(tx.script(&record).await?)
}
