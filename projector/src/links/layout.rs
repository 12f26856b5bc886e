//! Which layout the live generation has. The projector replaces an older one by an ordinary online rebuild, and until
//! then readers and writers go on with it.
//!
//! | Layout | Has |
//! | --- | --- |
//! | 1 | A column for each part of a redirect. The first release records no layout |
//! | 2 | `terms` and `starts_at`, entries in `link_tags` that are no tags or are folded ones, tags and decoded destinations in `folded_names`, indexes for owners' searches and the sweeper, and views. `status_code` is 0 for a link with properties, and a row may still be one of layout 1 |
//! | 3 | `folded_names` without accents. Every row has its `terms` and its true `status_code`. `destination_key` and its index |

use linkstone_domain::Tags;
use linkstone_sql::{Dialect, LOCK_ATTEMPTS, LOCK_PAUSE, LOCK_TIMEOUT, Tx, sql};

use crate::{Error, Filter, Links, Result};

pub(super) const CURRENT: u64 = 3;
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

    /// Gives a generation of an earlier release the columns that today's statements name. Its rows are not touched.
    pub(super) async fn adopt_old_layout(&self) -> Result<()> {
        let mut attempts_left = LOCK_ATTEMPTS;
        loop {
            let recorded = self.recorded_layout().await?;
            match recorded {
                Some(layout) if layout > CURRENT => return Err(Error::NewerLayout(layout)),
                Some(CURRENT) => return Ok(()),
                Some(_) if self.has_last_column().await? => return Ok(()),
                _ => attempts_left -= 1,
            }
            match self.add_columns(recorded.is_none()).await {
                Err(_) if attempts_left > 0 => tokio::time::sleep(LOCK_PAUSE).await,
                added => return added,
            }
        }
    }

    async fn has_last_column(&self) -> Result<bool> {
        let select = self.db.dialect().pick(
            "SELECT 1 FROM pragma_table_info('links') WHERE name = 'destination_key'",
            "SELECT 1 FROM pg_attribute WHERE attrelid = to_regclass('links') AND attname = 'destination_key'",
        );
        Ok(self.db.fetch_optional(sql(select)).await?.is_some())
    }

    async fn add_columns(&self, is_of_first_release: bool) -> Result<()> {
        let mut tx = self.db.begin().await?;
        if tx.dialect() == Dialect::Postgres {
            tx.script(LOCK_TIMEOUT).await?;
        }
        // The checkpoint first, as the projector does, or the two would deadlock.
        let lock = sql("UPDATE links_checkpoint SET generation = generation RETURNING generation");
        let generation = tx.fetch_one(lock).await?.count("generation")?;
        if is_of_first_release {
            tx.script(
                "ALTER TABLE links ADD COLUMN terms TEXT; ALTER TABLE links ADD COLUMN starts_at BIGINT",
            )
            .await?;
            record(&mut tx, generation, 1).await?;
        }
        tx.script("ALTER TABLE links ADD COLUMN destination_key BIGINT").await?;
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
