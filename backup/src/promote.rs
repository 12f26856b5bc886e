//! The end of a recovery: the restored store takes what the backup has gained since, and then takes the backup over.

use linkstone_event_store::backup::{BackupPhase, BackupState};
use linkstone_identity::Directory;
use linkstone_sql::sql;
use tokio::sync::Mutex;

use crate::{
    BackupSettings, Bucket, Error, Result, Store, Target,
    chain::{self, Reader},
    journal, replay, restore,
    segment::{Segment, Tip},
    shipper::{Occasion, Shipper},
    state, upkeep,
};

/// How often the old store may be quicker to write the next segment.
const ATTEMPTS: usize = 200;

/// What the operator says of writes that the store may lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    Unknown,
    Nothing,
    Possible,
}

/// A store that takes commands again. [`Promotion::finish`] brings its backup up to date.
pub struct Promotion {
    /// After a loss, the secret of the only token.
    pub admin_token: Option<String>,
    pub used_up_links: u64,
    /// The backup that was taken over. A store from a file has none.
    pub bucket: Option<Bucket>,
    store: Store,
}

/// It can be repeated if it is interrupted.
pub async fn promote(store: Store, settings: &BackupSettings, loss: Loss) -> Result<Promotion> {
    let db = store.primary();
    let _only_one = db.try_hold("promote").await?.ok_or(Error::Contended)?;
    let state = in_recovery(&store).await?;
    let mut taken_over = None;
    // With `--backup-url none`, a store whose backup is gone or spoilt can still leave its recovery.
    if let Some(url) = state.url.as_ref().filter(|_| settings.target != Target::Off) {
        if matches!(&settings.target, Target::At(given) if given.to_string() != *url) {
            return Err(Error::OtherOrigin(url.clone()));
        }
        let bucket = Bucket::open(url.parse()?, settings.key.clone())?;
        bucket.probe().await?;
        let tip = take_over(&store, &bucket, loss).await?;
        taken_over = Some((bucket, tip));
    } else if loss == Loss::Unknown {
        return Err(Error::MayHaveLost(
            "it was restored from a file or from part of a backup, or does not take its backup over",
        ));
    }

    let mut promotion = Promotion { admin_token: None, used_up_links: 0, bucket: None, store: store.clone() };
    if loss == Loss::Possible {
        store.events.settings.lock_aliases().await?;
        promotion.used_up_links = store.events.log.use_up_limited_links().await?;
        promotion.admin_token = Some(Directory::new(&store.events).start_over_after_loss().await?);
    }

    let mut tx = db.begin().await?;
    if let Some((bucket, tip)) = taken_over {
        state::record(&mut tx, &state, &tip, state.wait).await?;
        promotion.bucket = Some(bucket);
    } else {
        tx.execute(sql("DELETE FROM backup_state")).await?;
    }
    let detail = match loss {
        Loss::Unknown => "with every acknowledged write",
        Loss::Nothing => "on the operator's word that nothing was lost",
        Loss::Possible => "after a loss",
    };
    state::note(&mut tx, "store_promoted", state.url.as_deref().unwrap_or("a backup file"), detail).await?;
    tx.commit().await?;
    if promotion.bucket.is_none() && state.url.is_some() {
        journal::PRIMARY.stop(db, db).await?;
        journal::FEEDS.stop(store.clicks.db(), db).await?;
    }
    Ok(promotion)
}

impl Promotion {
    /// Ships what has changed in recovery, and makes a base copy if the backup needs one to be whole.
    pub async fn finish(&self) -> Result<()> {
        let Some(bucket) = &self.bucket else { return Ok(()) };
        let wait = state::read(self.store.primary()).await?.ok_or(Error::Detached)?.wait;
        let shipper = Mutex::new(Shipper::new(self.store.clone(), bucket.clone(), wait));
        let mut tip = shipper.lock().await.round(Occasion::Everything).await?.header;
        if !tip.is_whole() {
            tip = upkeep::make_base(&self.store, bucket, &shipper).await?;
        }
        upkeep::mark_as_last(bucket, tip).await
    }
}

async fn in_recovery(store: &Store) -> Result<BackupState> {
    let state = state::read(store.primary()).await?;
    state.filter(|state| state.phase == BackupPhase::Recovery).ok_or(Error::NotInRecovery)
}

/// Writes the first segment of a new term. Every server of the old store finds it when it next has a write to ship.
async fn take_over(store: &Store, bucket: &Bucket, loss: Loss) -> Result<Tip> {
    let mut has_asked_for_pause = false;
    for _ in 0..ATTEMPTS {
        let tip = catch_up(store, bucket).await?;
        let state = in_recovery(store).await?;
        let doubt = restore::doubt(bucket, &tip.header, state.has_gap).await?;
        if let (Some(doubt), Loss::Unknown) = (doubt, loss) {
            return Err(Error::MayHaveLost(doubt));
        }
        // The store's writer is the new term, so a promotion that was interrupted knows its own segment. Reading it back
        // also shows that the number was not one that had been packed away.
        if tip.header.term == state.writer {
            if has_asked_for_pause {
                bucket.delete(vec![chain::PAUSE.to_owned()]).await?;
            }
            return Ok(tip);
        }
        let mut header = tip.next(store.events.clock.now().await?);
        header.term = state.writer;
        header.writer = state.writer;
        header.set_mark(state.mark);
        header.click_position = state.click_position;
        if state.has_gap {
            header.start_over(store).await?;
        }
        // The backup vouches for nothing until it has what the promotion itself changes.
        if doubt.is_some() {
            header.wait_ms = 0;
        }
        let (claim, plain) = Segment::encode(header, &[])?;
        if !bucket.create(&chain::segment_name(claim.header.number), bucket.seal(&plain)?).await? {
            bucket.put(chain::PAUSE, bucket.seal(b"")?).await.ok();
            has_asked_for_pause = true;
        }
    }
    Err(Error::Contended)
}

/// Applies what the old store has shipped since the restore, and returns the newest segment.
async fn catch_up(store: &Store, bucket: &Bucket) -> Result<Tip> {
    let state = in_recovery(store).await?;
    let (mut reader, recorded) = Reader::after_recorded(bucket, &state).await?;
    let mut tip = recorded.ok_or(Error::NotWhole)?;
    let mut has_gap = state.has_gap;
    let mut mark = state.mark;
    let log = &store.events.log;
    while let Some(Segment { tip: next, mut pages, .. }) = reader.next().await? {
        has_gap |= next.header.whole_from > state.number;
        if has_gap {
            log.restore_only_what_binds(&replay::events_of(&pages)?).await?;
            pages = replay::binding_rows(&pages);
        } else {
            replay::events(store, &pages).await?;
            replay::clicks_anew(store, &pages).await?;
            // Where the events have got other positions, they are shipped once more.
            if next.header.mark() > mark && log.holds(&[next.header.mark()]).await? {
                mark = next.header.mark();
            }
        }
        let mut tx = store.primary().begin().await?;
        if !state::advance(&mut tx, &state, &next, mark, has_gap).await? {
            return Err(Error::Contended);
        }
        replay::rows(store, &mut tx, &pages).await?;
        tx.commit().await?;
        tip = next;
    }
    Ok(tip)
}
