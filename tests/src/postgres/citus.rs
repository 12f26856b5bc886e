//! A throwaway Citus cluster: a coordinator that owns its workers.

use std::{env, fs, path::PathBuf, sync::LazyLock};

use rustix::process::{Pid, Signal, kill_process};

use super::{
    DURABLE, Postgres, copy_data, copy_of_template, keep_as_template, template_path, unprivileged_dir,
};
use crate::{FakeClock, Linkstone, at_once, process::unprivileged, run};

/// What the manual asks for, so Citus turns TLS on with a certificate of its own. The last one takes 5 s off each move of a shard.
const SETTINGS: [&str; 3] =
    ["shared_preload_libraries=citus", "wal_level=logical", "wal_retrieve_retry_interval=100ms"];
/// With the columns that they have in both places.
const LOG_TABLES: [(&str, &str); 3] = [
    ("events", "position, id, stream, version, type, schema_version, at, actor, token_id, data"),
    ("idempotency_records", "*"),
    ("click_batches", "*"),
];
const WORKERS: usize = 2;
/// Enough for each of three workers to get one.
const TEST_SHARDS: &str = "4";

impl Postgres {
    /// What the suites run on: one server, or with `LINKSTONE_TEST_CITUS=1` a cluster with an empty, distributed store.
    pub fn start_for_suite() -> Self {
        if Self::is_suite_on_citus() { Self::start_citus(None).distributed() } else { Self::start() }
    }

    pub fn is_suite_on_citus() -> bool {
        env::var_os("LINKSTONE_TEST_CITUS").is_some_and(|value| value == "1")
    }

    /// A coordinator on this clock with two workers, and no store.
    pub fn start_citus(clock: Option<&FakeClock>) -> Self {
        Self::cluster(clock, false)
    }

    /// The same with the settings of [`Self::start_durable`].
    pub fn start_durable_citus() -> Self {
        Self::cluster(None, true)
    }

    /// Runs `linkstone distribute`.
    pub fn distributed(self) -> Self {
        Linkstone::new(&["distribute", "--shards", TEST_SHARDS, "--database-url", &self.url()]).run();
        self
    }

    fn cluster(clock: Option<&FakeClock>, is_durable: bool) -> Self {
        let mut nodes = at_once(1 + WORKERS, |n| node(clock.filter(|_| n == 0), is_durable));
        let mut coordinator = nodes.remove(0);
        coordinator
            .sql(&format!("SELECT citus_set_coordinator_host('127.0.0.1', {})", coordinator.port.number()));
        nodes.iter().for_each(|worker| _ = coordinator.sql(&worker.statement_to_join()));
        coordinator.workers = nodes;
        coordinator
    }

    /// Starts one more worker, and returns the statement that makes it join.
    pub fn start_worker(&mut self) -> String {
        self.workers.push_mut(node(None, false)).statement_to_join()
    }

    fn statement_to_join(&self) -> String {
        format!("SELECT citus_add_node('127.0.0.1', {})", self.port.number())
    }

    /// Empty unless this is a coordinator.
    pub fn workers(&self) -> &[Self] {
        &self.workers
    }

    pub fn worker_mut(&mut self, n: usize) -> &mut Self {
        &mut self.workers[n]
    }

    /// A synchronous standby of this coordinator or worker, on its clock.
    pub fn citus_standby(&self) -> Self {
        self.synchronous_standby_on(self.clock.as_ref(), &SETTINGS)
    }

    /// Loses this node and its files. The standby is promoted and moves to the node's address, as it does at a managed
    /// service, so the other nodes need not be told. Returns a new standby that has every commit.
    pub fn fail_over_to(&mut self, standby: Self) -> Self {
        self.crash();
        standby.promote();
        standby.crash();
        let data = self.dir.path().join("data");
        fs::remove_dir_all(&data).unwrap();
        fs::rename(standby.dir.path().join("data"), data).unwrap();
        self.restart();
        let next = self.citus_standby();
        next.catch_up_with(self);
        next
    }

    /// The number of the worker that has the shard for this key of a distributed table.
    pub fn worker_of(&self, table: &str, key: &str) -> usize {
        let port = self.sql(&format!(
            "SELECT nodeport FROM pg_dist_shard_placement WHERE shardid = get_shard_id_for_distribution_column('{table}', '{key}')"
        ));
        self.workers.iter().position(|worker| worker.port.number().to_string() == port).expect("a worker")
    }

    /// Statements that name a log's table, for a distributed store. A read then finds the table's rows wherever they are, a
    /// change is made in both places, and anything else is done to the table that takes appends.
    pub fn adapt(&self, statements: &str) -> String {
        let adapt = |statement: &str| {
            let is_change = ["UPDATE", "DELETE"].iter().any(|verb| statement.trim_start().starts_with(verb));
            let in_place = |prefix: &str| {
                let (mut words, mut before) = (Vec::new(), "");
                for word in statement.split(' ') {
                    words.push(match LOG_TABLES.iter().find(|(table, _)| *table == word.trim()) {
                        Some((table, columns)) if before == "FROM" && !is_change => format!(
                            "(SELECT {columns} FROM recent_{table} UNION SELECT {columns} FROM sharded_{table}) AS {table}"
                        ),
                        Some((table, _)) => format!("{prefix}_{table}"),
                        None => word.to_owned(),
                    });
                    before = word;
                }
                words.join(" ")
            };
            let [recent, sharded] = ["recent", "sharded"].map(in_place);
            if is_change && recent != sharded { format!("{recent}; {sharded}") } else { recent }
        };
        if self.workers.is_empty() {
            statements.to_owned()
        } else {
            Vec::from_iter(statements.split(';').map(adapt)).join(";")
        }
    }

    /// Freezes the server with all its processes, as a pause of its machine would. It waits for no child meanwhile, so none
    /// of their ids can become another process's.
    pub fn pause(&self) {
        self.process.pause();
        let server = self.process.id().to_string();
        let children = fs::read_dir("/proc").unwrap().flatten().filter_map(|process| {
            let status = fs::read_to_string(process.path().join("stat")).ok()?;
            let parent = status.rsplit_once(") ")?.1.split(' ').nth(1)?;
            Pid::from_raw(process.file_name().to_str()?.parse().ok().filter(|_| parent == server)?)
        });
        *self.paused.lock() = children.inspect(|child| _ = kill_process(*child, Signal::STOP)).collect();
    }

    pub fn resume(&self) {
        self.release_paused(Signal::CONT);
        self.process.resume();
    }

    /// Ends the paused processes where they stand.
    pub(super) fn crash_if_paused(&self) {
        self.release_paused(Signal::KILL);
    }

    fn release_paused(&self, signal: Signal) {
        self.paused.lock().drain(..).for_each(|child| _ = kill_process(child, signal));
    }
}

fn node(clock: Option<&FakeClock>, is_durable: bool) -> Postgres {
    static TEMPLATE: LazyLock<PathBuf> = LazyLock::new(template);
    let dir = unprivileged_dir();
    copy_data(&TEMPLATE, dir.path());
    let mut settings = SETTINGS.to_vec();
    if is_durable {
        run(unprivileged("pg_resetwal").args(["--wal-segsize=16", "--pgdata"]).arg(dir.path().join("data")));
        settings.extend(DURABLE);
    }
    let node = Postgres::launch_on(clock, dir, &settings);
    // Citus would take two copies of the template for one server.
    node.sql("UPDATE pg_dist_node_metadata SET metadata = metadata || jsonb_build_object('server_id', gen_random_uuid())");
    node
}

fn template() -> PathBuf {
    let template = template_path("citus-with-tls");
    if !template.exists() {
        let server = Postgres::launch(copy_of_template(), &SETTINGS);
        server.sql("CREATE EXTENSION citus");
        server.sql("GRANT EXECUTE ON FUNCTION recover_prepared_transactions() TO linkstone");
        // Not among the fixed settings, so that a test can turn it off.
        server.sql("ALTER SYSTEM SET citus.recover_2pc_interval = '1s'");
        keep_as_template(server, &template);
    }
    template
}
