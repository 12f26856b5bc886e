//! A running `linkstone serve`.

use std::{
    fs,
    net::SocketAddr,
    ops::Deref,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use crate::{ADMIN_TOKEN, Client, Linkstone, Port, Process, Response, eventually};

/// Also a [`Process`]: `terminate`, `kill`, `pause`, `resume`, `log`, and `stdout` for the greeting.
pub struct Server {
    process: Process,
    /// Sends no token.
    pub visitor: Client,
    /// Sends [`ADMIN_TOKEN`].
    pub admin: Client,
    address: SocketAddr,
    /// For requests and for metrics, unless flags name others.
    ports: [Port; 2],
    dir: TempDir,
}

impl Linkstone {
    /// Starts a `serve` invocation and waits until it is ready.
    #[track_caller]
    pub fn start(self) -> Server {
        let server = self.spawn();
        server.wait_until_ready();
        server
    }

    /// Starts a `serve` invocation and waits only until it listens.
    #[track_caller]
    pub fn spawn(self) -> Server {
        Server::spawn(self)
    }

    /// Like [`Self::spawn`], for a server that may refuse to start. Returns its log if it does.
    pub fn try_spawn(self) -> Result<Server, String> {
        Server::try_spawn(self)
    }
}

impl Server {
    #[track_caller]
    fn spawn(linkstone: Linkstone) -> Self {
        Self::try_spawn(linkstone).unwrap_or_else(|log| panic!("the server ended while starting:\n{log}"))
    }

    #[track_caller]
    fn try_spawn(linkstone: Linkstone) -> Result<Self, String> {
        let ports = [Port::reserve(), Port::reserve()];
        let Linkstone { command, dir } = linkstone
            .env("LINKSTONE_LISTEN", ports[0].address().to_string())
            .env("LINKSTONE_METRICS_LISTEN", ports[1].address().to_string());
        let process = Process::spawn(command);
        let has_greeted = || process.stdout().contains('\n');
        eventually("the server greets or ends", || has_greeted() || process.exit_status().is_some());
        if !has_greeted() {
            return Err(process.log());
        }
        let address = greeted_address(&process);
        let visitor = Client::new(address);
        Ok(Self { process, admin: visitor.with_token(ADMIN_TOKEN), visitor, address, ports, dir })
    }

    /// Starts the same command on the same address, after `kill -9` if it still runs, and waits until it is ready.
    #[track_caller]
    pub fn restart(&mut self) {
        self.respawn();
        self.wait_until_ready();
    }

    /// Like [`Self::restart`], but does not wait.
    pub fn respawn(&mut self) {
        self.process.respawn();
    }

    /// Like [`Self::restart`], but waits only until it listens.
    #[track_caller]
    pub fn restart_until_live(&mut self) {
        self.respawn();
        self.process.wait_until_up(|| self.process.stdout().contains('\n'));
    }

    #[track_caller]
    pub fn wait_until_ready(&self) {
        self.process.wait_until_up(|| {
            self.visitor.request("GET", "/readyz").try_send().is_ok_and(|response| response.status == 200)
        });
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn working_dir(&self) -> &Path {
        self.dir.path()
    }

    /// Where a process that was given no `--data-dir` keeps its files, as every process of a cluster is here.
    pub fn default_data_dir(&self) -> PathBuf {
        self.working_dir().join("linkstone-data")
    }

    /// The name and content of each file of a redirect node's saved lease.
    pub fn copy_saved_lease(&self) -> Vec<(&'static str, Vec<u8>)> {
        let read = |name| Some((name, fs::read(self.default_data_dir().join("lease").join(name)).ok()?));
        ["lease", "changes"].into_iter().filter_map(read).collect()
    }

    /// Writes over the files in place, which is the kind of copy that is hardest to tell from the original.
    pub fn put_back_saved_lease(&self, copy: &[(&str, Vec<u8>)]) {
        for (name, content) in copy {
            fs::write(self.default_data_dir().join("lease").join(name), content).unwrap();
        }
    }

    /// Visits an alias, as a bot, until it is answered from memory. One visit may not do: a node keeps nothing of a
    /// domain that it has yet to hear of.
    #[track_caller]
    pub fn learn(&self, alias: &str) {
        let hits = || self.metric("linkstone_lookups_total{tier=\"memory\"}");
        let before = hits();
        crate::eventually("the link is in memory", || {
            self.visitor.request("HEAD", &format!("/{alias}")).send();
            hits() > before
        });
    }

    /// The text of `/metrics`.
    #[track_caller]
    pub fn metrics(&self) -> String {
        self.scrape().text()
    }

    #[track_caller]
    pub fn scrape(&self) -> Response {
        Client::new(self.ports[1].address()).get("/metrics").expect(200)
    }

    #[track_caller]
    pub fn metric(&self, selector: &str) -> f64 {
        metric_in(&self.metrics(), selector)
    }
}

/// The sum of a metric's series: of all for `name`, or of those with one label for `name{label="value"}`.
#[track_caller]
pub fn metric_in(metrics: &str, selector: &str) -> f64 {
    let split = |series: &str| {
        let (name, labels) = series.split_once('{').unwrap_or((series, ""));
        (name.to_owned(), labels.trim_end_matches('}').to_owned())
    };
    let (name, label) = split(selector);
    let samples = metrics.lines().filter_map(|line| line.rsplit_once(' '));
    samples
            .filter(|(series, _)| matches!(split(series), (other, labels) if other == name && labels.contains(&label)))
            .map(|(_, value)| value.parse::<f64>().expect("a number"))
            .sum()
}

impl Deref for Server {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

#[track_caller]
fn greeted_address(process: &Process) -> SocketAddr {
    let greeting = process.stdout();
    let address =
        greeting.lines().next().and_then(|line| line.strip_prefix("Linkstone is listening on http://"));
    address
        .and_then(|address| address.parse().ok())
        .unwrap_or_else(|| panic!("a strange greeting: {greeting}"))
}
