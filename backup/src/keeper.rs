//! What each server runs for the backup. It tells the gate how the store stands, and gets waiting writes their round.
//!
//! One process that has the URL is on duty, and ships. The others ask it through the store, and one of them takes over
//! when it falls silent or fails.

mod chores;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use linkstone_event_store::backup::{BackupPhase, BackupState, Standing};
use linkstone_sql::Dialect;
use tokio::{
    sync::{Mutex, watch},
    time::{Instant, sleep, timeout},
};
use uuid::Uuid;

use crate::{
    BackupSettings, Bucket, Error, Result, Store, Target, Traffic, chain,
    operator::ask_shipper,
    segment::Header,
    shipper::{self, Occasion, Shipper},
    state, upkeep,
};

/// How often the shipper looks for other processes' tickets: after a recent one, and otherwise.
const BUSY_POLL: Duration = Duration::from_millis(4);
const BUSY_FOR: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(60);
/// For a process that does not ship.
const STANDBY_POLL: Duration = Duration::from_millis(500);
const SHOW_LIFE_EVERY: Duration = Duration::from_secs(1);
/// What no write waits for is shipped this often.
const ROUTINE_EVERY: Duration = Duration::from_millis(500);
const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// With nobody waiting, the pause after a failure doubles up to this.
const LONGEST_RETRY_PAUSE: Duration = Duration::from_secs(4);
/// A start waits this long for a backup that it has had before. Redirects then begin, and commands follow.
const START_WAIT: Duration = Duration::from_secs(5);
/// Writes wait this long for the first base copy, so that a small store is whole from its first write on.
const FIRST_BASE_WAIT: Duration = Duration::from_secs(3);
const RELIEF_EVERY: Duration = Duration::from_secs(2);
const LONGEST_GATHERING: Duration = Duration::from_millis(25);
const STOP_WAIT: Duration = Duration::from_secs(5);

pub struct Keeper {
    store: Store,
    id: Uuid,
    settings: BackupSettings,
    shipping: Option<Shipping>,
    /// As it was last read.
    state: watch::Sender<Option<BackupState>>,
}

/// For a process that takes commands and has the URL.
struct Shipping {
    bucket: Bucket,
    shipper: Mutex<Shipper>,
    is_attached: AtomicBool,
    /// The newest header that this process knows.
    tip: watch::Sender<Option<Header>>,
}

impl Keeper {
    /// Returns once the store has caught up with its backup, or that takes too long. It fails if the backup is not one
    /// that this store may use.
    pub async fn start(store: Store, settings: BackupSettings, takes_commands: bool) -> Result<Arc<Self>> {
        let mut shipping = None;
        if let (Target::At(location), true) = (&settings.target, takes_commands) {
            let bucket = Bucket::open(location.clone(), settings.key.clone())?;
            let shipper = Mutex::new(Shipper::new(store.clone(), bucket.clone(), settings.wait));
            shipping =
                Some(Shipping { bucket, shipper, is_attached: false.into(), tip: watch::Sender::default() });
        }
        let keeper =
            Arc::new(Self { store, id: Uuid::new_v4(), settings, shipping, state: watch::Sender::default() });
        let state = state::read(keeper.store.primary()).await?;
        match (&keeper.shipping, state) {
            (_, Some(state)) if state.phase == BackupPhase::Recovery => {
                tracing::warn!("{}", linkstone_event_store::backup::Unacknowledged::InRecovery);
            }
            (Some(shipping), Some(state)) if shipping.is_backup_of(&state) => {
                match timeout(START_WAIT, keeper.take_duty(shipping)).await {
                    Ok(Err(error)) if error.is_misconfiguration() => {
                        state::leave_duty(keeper.store.primary(), keeper.id).await.ok();
                        return Err(error);
                    }
                    Ok(Err(error)) => tracing::error!(%error, "the backup cannot be reached; trying again"),
                    Ok(Ok(())) | Err(_) => {}
                }
            }
            (Some(shipping), _) => keeper.take_duty(shipping).await?,
            (None, Some(state)) if takes_commands && state.is_on() => keeper.go_on_without(&state).await?,
            (None, _) => {}
        }
        keeper.look().await?;
        Ok(keeper)
    }

    /// Never returns.
    pub async fn run(&self) {
        let chores = async {
            let Some(shipping) = &self.shipping else { return };
            tokio::join!(
                self.mark_the_end(shipping),
                self.make_bases(shipping),
                self.pack(shipping),
                self.prune(shipping),
                self.relieve(shipping)
            );
        };
        tokio::join!(Box::pin(self.watch()), Box::pin(self.answer()), Box::pin(chores));
    }

    /// Ships what is left, once the last clicks are in their log.
    pub async fn stop(&self) {
        let Some(shipping) = self.on_duty() else { return };
        let finish = async {
            let mut shipper = shipping.shipper.lock().await;
            loop {
                let shipped = shipper.round(Occasion::Everything).await?;
                if !shipped.has_more {
                    return upkeep::mark_as_last(&shipping.bucket, shipped.header).await;
                }
            }
        };
        if !matches!(timeout(STOP_WAIT, finish).await, Ok(Ok(()))) {
            tracing::warn!(
                "the backup lacks the last clicks, and what was not acknowledged, until the next start"
            );
        }
        timeout(RETRY_PAUSE, state::leave_duty(self.store.primary(), self.id)).await.ok();
    }

    /// As it was a moment ago.
    pub fn state(&self) -> Option<BackupState> {
        self.state.borrow().clone()
    }

    pub fn traffic(&self) -> Option<&Traffic> {
        self.shipping.as_ref().map(|shipping| &*shipping.bucket.traffic)
    }

    /// For a server that takes commands, and has not been given the store's backup.
    async fn go_on_without(&self, state: &BackupState) -> Result<()> {
        let is_fleet = self.store.primary().dialect() == Dialect::Postgres;
        if is_fleet && state.is_attended {
            return Ok(());
        }
        let in_any_case = self.settings.target == Target::Off;
        match shipper::leave(&self.store, state, self.settings.key.clone(), in_any_case).await {
            // A node with the URL may be about to start. Writes get 503 until one does.
            Err(error @ Error::CannotLeave(..)) if is_fleet => {
                tracing::error!("{error}");
                Ok(())
            }
            left => left,
        }
    }

    async fn take_duty(&self, shipping: &Shipping) -> Result<()> {
        let db = self.store.primary();
        let is_fleet = db.dialect() == Dialect::Postgres;
        let before = state::read(db).await?.filter(|state| shipping.is_backup_of(state));
        if !shipping.is_attached.load(Relaxed) || before.is_none() {
            // A node that may not reach the bucket must not displace one that does.
            if before.as_ref().is_some_and(|state| !is_fleet || !state.is_attended) {
                state::take_duty(db, self.id, self.settings.wait).await?;
            }
            shipping.shipper.lock().await.attach().await?;
            shipping.is_attached.store(true, Relaxed);
        }
        state::take_duty(db, self.id, self.settings.wait).await?;
        // The backup must not vouch for every write before the other nodes have heard that they have to wait.
        if is_fleet && before.is_none_or(|state| state.wait.is_zero()) {
            sleep(STANDBY_POLL * 3 / 2).await;
        }
        self.look().await
    }

    /// Whether the shipper fails, while this process reaches the bucket.
    async fn could_do_better(&self, shipping: &Shipping) -> bool {
        let is_failing = self.state().is_some_and(|state| {
            let is_anothers = shipping.is_backup_of(&state) && state.shipper != Some(self.id);
            is_anothers && state.phase != BackupPhase::Stopped && state.error.is_some()
        });
        is_failing && matches!(timeout(RELIEF_EVERY, shipping.bucket.has(chain::LAST)).await, Ok(Ok(_)))
    }

    async fn relieve(&self, shipping: &Shipping) {
        loop {
            sleep(RELIEF_EVERY).await;
            if self.could_do_better(shipping).await {
                self.take_duty(shipping).await.ok();
            }
        }
    }

    fn on_duty(&self) -> Option<&Shipping> {
        let state = self.state.borrow();
        let state = state.as_ref().filter(|state| state.shipper == Some(self.id))?;
        self.shipping.as_ref().filter(|shipping| shipping.is_backup_of(state))
    }

    fn wants_duty(&self) -> Option<&Shipping> {
        let shipping = self.shipping.as_ref()?;
        let wants = match &*self.state.borrow() {
            Some(state) if matches!(state.phase, BackupPhase::Recovery | BackupPhase::Stopped) => false,
            Some(state) if shipping.is_backup_of(state) && state.shipper != Some(self.id) => {
                !state.is_attended
            }
            Some(state) if state.is_on() => !shipping.is_attached.load(Relaxed),
            _ => true,
        };
        wants.then_some(shipping)
    }

    async fn look(&self) -> Result<()> {
        let state = state::read(self.store.primary()).await?;
        let standing = match state.as_ref().map_or(Standing::NoBackup, BackupState::standing) {
            // This process was told to have a backup, and is about to turn it on.
            Standing::NoBackup if self.shipping.is_some() => Standing::Closed,
            standing => standing,
        };
        self.store.events.backup.set_standing(standing);
        self.state.send_replace(state);
        Ok(())
    }

    async fn watch(&self) {
        let mut life_due = Instant::now();
        let mut busy_until = Instant::now();
        let mut asked = None;
        loop {
            // While the primary is away, the last standing holds. No write commits meanwhile.
            self.look().await.ok();
            let is_on_duty = self.on_duty().is_some();
            if is_on_duty && Instant::now() >= life_due {
                life_due = Instant::now() + SHOW_LIFE_EVERY;
                state::show_life(self.store.primary(), self.id).await.ok();
            }
            let now_asked = self.state.borrow().as_ref().map(|state| state.asked);
            if asked.is_some() && now_asked != asked {
                busy_until = Instant::now() + BUSY_FOR;
            }
            asked = now_asked;
            let is_open = self.store.events.backup.admit().is_ok();
            sleep(match is_on_duty {
                _ if !is_open => POLL,
                true if Instant::now() < busy_until => BUSY_POLL,
                true => self.store.events.log.poll_pause(POLL),
                false => STANDBY_POLL,
            })
            .await;
        }
    }

    async fn answer(&self) {
        let gate = &self.store.events.backup;
        let mut tickets = gate.asked();
        let mut states = self.state.subscribe();
        let mut answered = 0;
        let mut routine_due = Instant::now();
        let mut retry_pause = RETRY_PAUSE;
        let mut logged = String::new();
        loop {
            let ticket = *tickets.borrow_and_update();
            let began = Instant::now();
            match self.step(ticket > answered, &mut routine_due).await {
                Ok(Some(writer)) => {
                    retry_pause = RETRY_PAUSE;
                    logged.clear();
                    gate.answer(ticket, writer);
                    // Those who were just answered often write again at once. If the next round left without them, each
                    // client would wait for two rounds.
                    let all_back = *tickets.borrow() + (ticket - answered);
                    answered = ticket;
                    let patience = LONGEST_GATHERING.min(began.elapsed() / 2);
                    timeout(patience, tickets.wait_for(|asked| *asked >= all_back)).await.ok();
                }
                Ok(None) => {
                    states.mark_unchanged();
                    tokio::select! {
                        _ = tickets.changed() => {}
                        _ = timeout(ROUTINE_EVERY, states.changed()) => {}
                    }
                }
                Err(error) => {
                    if logged != error.to_string() {
                        logged = error.to_string();
                        tracing::error!(%error, "the backup has stopped, and keeps retrying");
                    }
                    sleep(RETRY_PAUSE).await;
                    timeout(retry_pause - RETRY_PAUSE, tickets.changed()).await.ok();
                    retry_pause = LONGEST_RETRY_PAUSE.min(retry_pause * 2);
                }
            }
        }
    }

    /// Returns the writer under which the backup has all from before this call, or `None` if there was nothing to do.
    async fn step(&self, is_awaited: bool, routine_due: &mut Instant) -> Result<Option<Uuid>> {
        if let Some(shipping) = self.wants_duty() {
            self.take_duty(shipping).await?;
        }
        let Some(shipping) = self.on_duty() else {
            return if is_awaited { ask_shipper(self.store.primary()).await } else { Ok(None) };
        };
        let is_wanted = self.state.borrow().as_ref().is_some_and(|state| {
            state.phase != BackupPhase::Stopped
                && (state.asked > state.answered || state.standing() == Standing::Closed)
        });
        if !is_awaited && !is_wanted && Instant::now() < *routine_due {
            return Ok(None);
        }
        let occasion = if is_awaited { Occasion::Awaited } else { Occasion::Routine };
        let shipped = shipping.shipper.lock().await.round(occasion).await?;
        *routine_due = Instant::now() + if shipped.has_more { Duration::ZERO } else { ROUTINE_EVERY };
        let Header { writer, whole_from, number, .. } = shipped.header;
        let is_first_news_of_gap = !shipped.header.is_whole()
            && shipping.tip.borrow().as_ref().is_none_or(|known| known.whole_from != whole_from);
        shipping.note_tip(shipped.header);
        if is_wanted {
            self.look().await?;
        }
        if is_first_news_of_gap {
            let mut tips = shipping.tip.subscribe();
            let whole =
                tips.wait_for(|tip| tip.as_ref().is_some_and(|tip| tip.is_whole() && tip.number >= number));
            timeout(FIRST_BASE_WAIT, whole).await.ok();
        }
        Ok(Some(writer))
    }
}

impl Shipping {
    fn is_backup_of(&self, state: &BackupState) -> bool {
        state.is_on() && state.url == Some(self.bucket.url())
    }

    fn note_tip(&self, header: Header) {
        self.tip.send_if_modified(|known| {
            let is_news = known
                .as_ref()
                .is_none_or(|known| known.backup != header.backup || known.number < header.number);
            if is_news {
                *known = Some(header);
            }
            is_news
        });
    }
}
