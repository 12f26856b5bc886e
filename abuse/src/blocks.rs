//! Blocked hosts, and owners whose links are kept down.

mod jobs;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

pub use jobs::{Advance, Job, Stage};
use linkstone_domain::{Actor, Host, Offender, Reason, Time};
use linkstone_event_store::{Clock, Coalesced, Result};
use linkstone_identity::audit;
use linkstone_sql::{Db, Row, sql};
use parking_lot::Mutex;

/// Every process keeps them all in memory.
pub const MAX_BLOCKS: u64 = 10_000;
/// How long a reading of the list is relied on. Each change outwaits it.
const TRUSTED_FOR: Duration = Duration::from_millis(500);
const LOCK: &str = "blocks";
const COLUMNS: &str = "kind, name, id, reason, actor, token_id, created_at";

pub struct Blocks {
    db: Db,
    /// With the moment at which its reading began.
    last: Mutex<Option<(Arc<Blocked>, Instant)>>,
    rereads: Coalesced<Result<Arc<Blocked>>>,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub id: u64,
    pub offender: Offender,
    /// Goes into the history of each link, as does the admin.
    pub reason: Reason,
    pub actor: Actor,
    pub created_at: Time,
}

#[derive(Debug, Default)]
pub struct Blocked {
    hosts: HashMap<String, Block>,
    owners: HashMap<String, Block>,
    /// The number of rows and the sum of their ids, which every change alters.
    digest: (u64, u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockAdded {
    New,
    /// It was there. It has the new reason, and its job starts again.
    Renewed,
    /// There are [`MAX_BLOCKS`] already.
    Refused,
}

impl Blocks {
    pub fn new(db: Db) -> Self {
        Self { db, last: Mutex::default(), rereads: Coalesced::default() }
    }

    /// A list that has every change which has returned. It is usually in memory.
    pub async fn current(&self) -> Result<Arc<Blocked>> {
        let cached = self.last.lock().clone();
        match cached {
            Some((list, read)) if read.elapsed() < TRUSTED_FOR => Ok(list),
            _ => Box::pin(self.reread()).await,
        }
    }

    /// A list that has every change which has committed.
    pub async fn reread(&self) -> Result<Arc<Blocked>> {
        let read = async {
            let (began, known) = (Instant::now(), self.last.lock().clone());
            let digest = sql("SELECT count(*) AS blocks, CAST(sum(id) AS BIGINT) AS ids FROM blocklist");
            let digest = self.db.fetch_one(digest).await?;
            let list = match known {
                Some((list, _)) if list.digest == (digest.count("blocks")?, digest.count("ids")?) => list,
                _ => Arc::new(Blocked::of(
                    &self.db.fetch(sql(format!("SELECT {COLUMNS} FROM blocklist"))).await?,
                )?),
            };
            *self.last.lock() = Some((list.clone(), began));
            Ok(list)
        };
        self.rereads.read(read).await
    }

    /// When this returns, every process knows of the block. Its job may not have begun.
    pub async fn add(&self, actor: &Actor, offender: &Offender, reason: &Reason) -> Result<BlockAdded> {
        let mut tx = self.db.begin_locked(LOCK).await?;
        let known = sql(
            "SELECT count(*) AS blocks, count(*) FILTER (WHERE kind = $1 AND name = $2) AS same FROM blocklist",
        );
        let known = tx.fetch_one(known.bind(offender.kind()).bind(offender.name())).await?;
        let added = match (known.flag("same")?, known.count("blocks")?) {
            (true, _) => BlockAdded::Renewed,
            (false, ..MAX_BLOCKS) => BlockAdded::New,
            (false, _) => return Ok(BlockAdded::Refused),
        };
        let upsert = sql(format!(
            "INSERT INTO blocklist VALUES ($1, $2, $3, $4, $5, $6, {}, 0, 0, 0, 0, 0, 0)
             ON CONFLICT (kind, name) DO UPDATE SET id = excluded.id, reason = excluded.reason, actor = excluded.actor,
                 token_id = excluded.token_id, created_at = excluded.created_at, stage = 0, remaining = 0",
            Clock::now_in_sql(&self.db)
        ));
        let upsert = upsert.bind(offender.kind()).bind(offender.name()).bind(rand::random::<u64>() >> 16);
        tx.execute(upsert.bind(reason.as_str()).bind(&*actor.owner).bind(actor.token_id.clone())).await?;
        let kind = if matches!(offender, Offender::Host(_)) { "host_blocked" } else { "takedown_started" };
        audit::append(&mut tx, actor, kind, offender.name(), reason.as_str()).await?;
        tx.commit().await?;
        tokio::time::sleep(TRUSTED_FOR).await;
        Ok(added)
    }

    /// Says whether there was such a block. When this returns, no process applies it.
    pub async fn remove(&self, actor: &Actor, offender: &Offender) -> Result<bool> {
        let mut tx = self.db.begin_locked(LOCK).await?;
        let delete = sql("DELETE FROM blocklist WHERE kind = $1 AND name = $2");
        if tx.execute(delete.bind(offender.kind()).bind(offender.name())).await? == 0 {
            return Ok(false);
        }
        // Nothing moves the checkpoint until the next block, which should not have to read all that lies between.
        let forget = "UPDATE blocks_checkpoint SET revision = revision + 1, position = NULL, event_id = NULL
                      WHERE NOT EXISTS (SELECT 1 FROM blocklist)";
        tx.execute(sql(forget)).await?;
        let kind = if matches!(offender, Offender::Host(_)) { "host_unblocked" } else { "takedown_ended" };
        audit::append(&mut tx, actor, kind, offender.name(), "").await?;
        tx.commit().await?;
        tokio::time::sleep(TRUSTED_FOR).await;
        Ok(true)
    }
}

impl Blocked {
    pub fn is_empty(&self) -> bool {
        self.hosts.is_empty() && self.owners.is_empty()
    }

    /// The block of this host, or of the nearest domain above it.
    pub fn of_host(&self, host: &Host) -> Option<&Block> {
        host.unmapped().with_parents().find_map(|name| self.hosts.get(name))
    }

    pub fn of_owner(&self, owner: &str) -> Option<&Block> {
        self.owners.get(owner)
    }

    fn of(rows: &[Row]) -> Result<Self> {
        let mut list = Self::default();
        for row in rows {
            let block = block(row)?;
            list.digest = (list.digest.0 + 1, list.digest.1 + block.id);
            let by_name =
                if matches!(block.offender, Offender::Host(_)) { &mut list.hosts } else { &mut list.owners };
            by_name.insert(block.offender.name().to_owned(), block);
        }
        Ok(list)
    }
}

fn block(row: &Row) -> Result<Block> {
    Ok(Block {
        id: row.count("id")?,
        offender: match row.get("kind")? {
            "host" => Offender::Host(Host::from_stored(row.get("name")?)),
            _ => Offender::Owner(row.get("name")?),
        },
        reason: Reason::from_stored(row.get("reason")?),
        actor: Actor { owner: row.get("actor")?, token_id: row.get("token_id")? },
        created_at: row.time("created_at")?,
    })
}
