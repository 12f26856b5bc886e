//! The stores that a test's processes share.

use std::path::{Path, PathBuf};

use rusqlite::{Batch, Connection, OpenFlags, fallible_iterator::FallibleIterator, types::ValueRef};
use tempfile::TempDir;

use crate::{ADMIN_TOKEN, Linkstone, PATIENCE, Postgres, Redis, Server, scratch_dir};

/// Empty stores. Settings reach processes as variables, so a flag of the test's own overrides any of them.
pub struct Deployment {
    postgres: Option<Postgres>,
    redis: Option<Redis>,
    #[cfg(feature = "eventstore")]
    eventstoredb: Option<crate::EventStoreDb>,
    dir: TempDir,
}

impl Deployment {
    /// SQLite files in one data directory.
    pub fn embedded() -> Self {
        Self::on(None, None)
    }

    /// PostgreSQL and Redis. Each process has a data directory of its own.
    pub fn cluster() -> Self {
        Self::on(Some(Postgres::start_for_suite()), Some(Redis::start()))
    }

    /// An empty, distributed store on a Citus coordinator with two workers.
    pub fn citus() -> Self {
        Self::on(Some(Postgres::start_citus(None).distributed()), None)
    }

    pub fn on(postgres: Option<Postgres>, redis: Option<Redis>) -> Self {
        Self {
            postgres,
            redis,
            #[cfg(feature = "eventstore")]
            eventstoredb: None,
            dir: scratch_dir(),
        }
    }

    /// The same, with the link streams in EventStoreDB.
    #[cfg(feature = "eventstore")]
    pub fn with_eventstoredb(self) -> Self {
        Self { eventstoredb: Some(crate::EventStoreDb::start()), ..self }
    }

    /// Starts `linkstone serve` with these flags, and waits until it is ready.
    #[track_caller]
    pub fn serve(&self, flags: &[&str]) -> Server {
        self.linkstone(&["serve"]).args(flags).start()
    }

    /// Any command, pointed at these stores, and without a rate limit.
    pub fn linkstone(&self, arguments: &[&str]) -> Linkstone {
        self.linkstone_of(crate::binary(), arguments)
    }

    /// Like [`Self::linkstone`], with another build than the one under test.
    pub fn linkstone_of(&self, binary: &Path, arguments: &[&str]) -> Linkstone {
        let linkstone = Linkstone::of_binary(binary, arguments)
            .env("LINKSTONE_ADMIN_TOKEN", ADMIN_TOKEN)
            .env("LINKSTONE_RATE_LIMIT", "0");
        let linkstone = match &self.postgres {
            Some(postgres) => linkstone.env("LINKSTONE_DATABASE_URL", postgres.url()),
            None => linkstone.env("LINKSTONE_DATA_DIR", self.data_dir()),
        };
        #[cfg(feature = "eventstore")]
        let linkstone = match &self.eventstoredb {
            Some(server) => linkstone.env("LINKSTONE_EVENT_STORE_URL", server.url()),
            None => linkstone,
        };
        match &self.redis {
            Some(redis) => linkstone.env("LINKSTONE_REDIS_URL", redis.url()),
            None => linkstone,
        }
    }

    /// A new token with the scope `read`, `write` or `admin`. A server must have made the store.
    #[track_caller]
    pub fn token(&self, owner: &str, scope: &str) -> String {
        self.linkstone(&["token", "create", "--owner", owner, "--scope", scope]).run()
    }

    /// Fills these stores from an archive, and ends their recovery.
    #[track_caller]
    pub fn restore(&self, archive: &str) {
        self.linkstone(&["restore", archive]).run();
        self.linkstone(&["promote", "--nothing-lost"]).run();
    }

    pub fn revoke_token_of(&self, owner: &str) {
        let tokens = self.linkstone(&["token", "list"]).json();
        let token = tokens.as_array().unwrap().iter().find(|token| token["owner"] == owner).unwrap();
        self.linkstone(&["token", "revoke", token["id"].as_str().unwrap()]).run();
    }

    /// Runs statements on PostgreSQL, or when embedded on that file of the data directory. Rows come back a line each,
    /// with `|` between the columns.
    #[track_caller]
    pub fn sql(&self, sqlite_file: &str, statements: &str) -> String {
        match &self.postgres {
            Some(postgres) => postgres.sql(&postgres.adapt(statements)),
            None => sqlite(&self.data_dir().join(sqlite_file), statements).expect(statements),
        }
    }

    pub fn is_embedded(&self) -> bool {
        self.postgres.is_none()
    }

    /// The data directory of an embedded deployment.
    pub fn data_dir(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    pub fn postgres(&self) -> &Postgres {
        self.postgres.as_ref().expect("a deployment with PostgreSQL")
    }

    pub fn postgres_mut(&mut self) -> &mut Postgres {
        self.postgres.as_mut().expect("a deployment with PostgreSQL")
    }

    pub fn redis(&self) -> &Redis {
        self.redis.as_ref().expect("a deployment with Redis")
    }

    pub fn redis_mut(&mut self) -> &mut Redis {
        self.redis.as_mut().expect("a deployment with Redis")
    }
}

fn sqlite(file: &Path, statements: &str) -> rusqlite::Result<String> {
    let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(PATIENCE)?;
    let mut lines = Vec::new();
    let mut statements = Batch::new(&connection, statements);
    while let Some(mut statement) = statements.next()? {
        let columns = statement.column_count();
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            lines.push(Vec::from_iter((0..columns).map(|n| as_text(row.get_ref_unwrap(n)))).join("|"));
        }
    }
    Ok(lines.join("\n"))
}

fn as_text(value: ValueRef) -> String {
    match value {
        ValueRef::Null => String::new(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => format!("{number:?}"),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into_owned(),
    }
}
