//! The event store as a library. `link_log` and `claims` are the conformance suite: every back end runs them unchanged.

use std::{future::Future, time::Duration};

use chrono::{SubsecRound, Utc};
use linkstone_domain::{
    Actor, Alias, AliasCase, Created, Destination, Event, LinkKey, RedirectStatus, Tags, Time, Title,
};
use linkstone_event_store::{
    Append, Appended, EventStore, LinkLog, Mark, OpenError, Position, StoredEvent,
    shards::{Log, Mover},
};
use linkstone_migrations::{Schema, migrate};
use linkstone_sql::{Db, Durability, Query};
use linkstone_tests::{PATIENCE, Postgres, scratch_dir};
use tempfile::TempDir;
use uuid::Uuid;

/// Turns each `async fn name(stores: &Stores)` into one test for each back end of the link log.
macro_rules! on_every_back_end {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            in_sql!($name);
            #[cfg(feature = "eventstore")]
            one_test!(eventstoredb: $name(sqlite().with_eventstoredb()));
            #[cfg(feature = "eventstore")]
            one_test!(#[ignore = "needs PostgreSQL"] eventstoredb_and_postgres: $name(plain_postgres().with_eventstoredb()));
        }
    )+};
}

/// The same, for what is always kept in SQL.
macro_rules! on_both_databases {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            in_sql!($name);
        }
    )+};
}

macro_rules! in_sql {
    ($name:ident) => {
        one_test!(sqlite: $name(sqlite()));
        one_test!(#[ignore = "needs PostgreSQL"] postgres: $name(postgres()));
    };
}

macro_rules! one_test {
    ($(#[$attribute:meta])* $test:ident: $name:ident($($stores:tt)+)) => {
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        $(#[$attribute])*
        async fn $test() {
            super::$name(&crate::store::Stores::$($stores)+).await;
        }
    };
}

mod analytics;
mod citus;
mod claims;
pub mod click_log;
#[cfg(feature = "eventstore")]
mod eventstoredb;
mod leases;
mod link_log;
mod restore;
mod sql;
mod tokens;

const POOL_SIZE: u32 = 4;

/// Chooses the route first, as a server does. The first route does not lead past the certificate that Citus makes.
pub async fn connect(postgres: &Postgres) -> Db {
    let db = Db::postgres(&postgres.url(), POOL_SIZE).unwrap();
    db.check_connection().await.unwrap();
    db
}

/// An empty store, which can be opened many times over, as several processes would.
pub struct Stores {
    postgres: Option<Postgres>,
    #[cfg(feature = "eventstore")]
    eventstoredb: Option<linkstone_tests::EventStoreDb>,
    dir: TempDir,
}

impl Stores {
    fn sqlite() -> Self {
        Self {
            postgres: None,
            #[cfg(feature = "eventstore")]
            eventstoredb: None,
            dir: scratch_dir(),
        }
    }

    fn postgres() -> Self {
        Self::on(Postgres::start_for_suite())
    }

    fn plain_postgres() -> Self {
        Self::on(Postgres::start())
    }

    /// On Citus, rows are moved to the workers as fast as they come, so that reads find them there or on their way.
    fn on(postgres: Postgres) -> Self {
        if !postgres.workers().is_empty() {
            let db = Db::postgres(&postgres.url(), POOL_SIZE).unwrap();
            for mover in [Log::Links, Log::Clicks].map(|log| Mover::new(&db, log)) {
                tokio::spawn(async move {
                    loop {
                        mover.catch_up(|_, _| {}).await.ok();
                        tokio::time::sleep(Duration::from_millis(5)).await;
                    }
                });
            }
        }
        Self { postgres: Some(postgres), ..Self::sqlite() }
    }

    #[cfg(feature = "eventstore")]
    fn with_eventstoredb(self) -> Self {
        Self { eventstoredb: Some(linkstone_tests::EventStoreDb::start()), ..self }
    }

    async fn open(&self) -> EventStore {
        #[cfg(feature = "eventstore")]
        if let Some(server) = &self.eventstoredb {
            return self.open_with(Some(server.url())).await.unwrap();
        }
        self.open_with(None).await.unwrap()
    }

    async fn open_with(&self, event_store_url: Option<&str>) -> Result<EventStore, OpenError> {
        EventStore::open(self.db().await, event_store_url).await
    }

    async fn log(&self) -> LinkLog {
        self.open().await.log
    }

    async fn db(&self) -> Db {
        self.db_of(Schema::Log).await
    }

    /// Runs a statement on the click log's batches, and on Citus in both their places. Returns the rows that it changed.
    async fn change_batches(&self, statement: &str, bind: impl Fn(Query) -> Query) -> u64 {
        let statements =
            self.postgres.as_ref().map_or(statement.to_owned(), |postgres| postgres.adapt(statement));
        let (db, mut changed) = (self.db_of(Schema::Clicks).await, 0);
        for statement in statements.split(';') {
            changed += db.execute(bind(linkstone_sql::sql(statement.to_owned()))).await.unwrap();
        }
        changed
    }

    async fn db_of(&self, schema: Schema) -> Db {
        let db = match &self.postgres {
            Some(postgres) => Ok(connect(postgres).await),
            None => {
                Db::sqlite(&self.dir.path().join(format!("{}.db", schema.name())), Durability::Relaxed).await
            }
        };
        let db = db.unwrap();
        migrate(&db, schema).await.unwrap();
        db
    }
}

fn now() -> Time {
    Utc::now().trunc_subsecs(3)
}

fn alice() -> Actor {
    Actor { owner: "alice".into(), token_id: Some("0123456789ab".into()) }
}

fn alias(text: &str) -> Alias {
    Alias::parse_imported(text).unwrap()
}

fn key(text: &str) -> LinkKey {
    LinkKey::new(None, &alias(text), AliasCase::Sensitive)
}

fn created(text: &str, id: Uuid) -> Event {
    Event::Created(Box::new(Created {
        properties: Default::default(),
        id,
        domain: None,
        alias: alias(text),
        destination: Destination::parse("https://example.com/a%20b?q=\"1\"").unwrap(),
        status: RedirectStatus::Temporary,
        forward_query: false,
        owner: alice().owner,
        expires_at: None,
        title: None,
        tags: Tags::default(),
        imported: None,
    }))
}

fn disabled() -> Event {
    Event::Disabled { by_admin: false, reason: None }
}

fn retitled(title: &str) -> Event {
    Event::TitleChanged { title: Title::parse(title).unwrap() }
}

fn to(alias: &str, expected_version: u64, events: &[Event]) -> Append {
    Append::new(&key(alias), expected_version, events, now(), &alice())
}

fn create(alias: &str) -> Append {
    to(alias, 0, &[created(alias, Uuid::new_v4())])
}

/// Appends what must be accepted.
async fn commit(log: &LinkLog, append: Append) -> Position {
    log.append(append).await.unwrap().position().expect("the append is accepted")
}

/// Sends the appends at once, taking turns between two processes.
async fn race(stores: &Stores, appends: impl IntoIterator<Item = Append>) -> Vec<Appended> {
    let logs = [stores.log().await, stores.log().await];
    let racing = appends.into_iter().zip(logs.iter().cycle()).map(|(append, log)| log.append(append));
    futures_util::future::try_join_all(racing).await.unwrap()
}

fn accepted(outcomes: &[Appended]) -> usize {
    outcomes.iter().filter_map(Appended::position).count()
}

async fn all_events(log: &LinkLog) -> Vec<StoredEvent> {
    log.read(Mark::START, 100_000).await.unwrap().events
}

/// Follows the log from its start in small pages, until it has seen `count` events.
async fn follow(log: &LinkLog, count: usize) -> Vec<StoredEvent> {
    in_time(async {
        let (mut seen, mut mark) = (Vec::new(), Mark::START);
        while seen.len() < count {
            let page = log.read(mark, 17).await.unwrap();
            if page.events.is_empty() {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
            mark = page.through;
            seen.extend(page.events);
        }
        seen
    })
    .await
}

async fn until(mut holds: impl AsyncFnMut() -> bool) {
    in_time(async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
}

async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.expect("it ends in time")
}
