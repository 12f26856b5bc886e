//! `/metrics`. The roles count in plain atomics, which a scrape only reads. No label holds a user's text.

mod probe;
mod snapshot;

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use chrono::Utc;
use linkstone_analytics_projector::{ClicksStatus, ProjectorStats};
use linkstone_backup::{Keeper, Traffic};
use linkstone_domain::Time;
use linkstone_event_store::{Clock, Lease, backup::BackupState, consumer};
use linkstone_feeds::{FeedsStatus, PurgeStats};
use linkstone_projector::{Projector, Status as LinksStatus};
use linkstone_query_redirect::{Node, Outcome, Tier, clicks::ClickStats};

use self::{probe::Probe, snapshot::MetricsSnapshot};
use crate::{
    OpenStores, Role, ServerSettings,
    front::{self, Reply},
    https::Https,
    roles::Roles,
    tasks::Tasks,
};

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub struct Metrics {
    roles: Roles,
    https: Option<Https>,
    /// `None` while the server waits for its store.
    clock: Option<Clock>,
    started: Instant,
    max_stale: Duration,
    links: Probe<LinksStatus>,
    clicks: Probe<ClicksStatus>,
    replica: Probe<LinksStatus>,
    leases: Probe<Vec<Lease>>,
    feeds: Probe<FeedsStatus>,
    purge_lag: Probe<Duration>,
    backup_lag: Probe<Duration>,
}

impl Metrics {
    /// Without `stores` nothing is read from them, and they show as down.
    pub fn start(
        settings: &ServerSettings,
        stores: Option<&OpenStores>,
        roles: Roles,
        https: Option<Https>,
        tasks: &mut Tasks,
    ) -> Self {
        // Command nodes watch the projections too, so that their lag still shows when every projector is dead.
        let of = |roles: &[Role]| stores.filter(|_| roles.iter().any(|&role| settings.has(role)));
        let links = of(&[Role::Command, Role::Projector]).map(OpenStores::links_projector);
        let counting = of(&[Role::Command, Role::Analytics]);
        let clicks = counting.map(|stores| (stores.analytics.clone(), stores.click_log.clone()));
        let replica = of(&[Role::Redirect]).and_then(|stores| {
            Some(Projector { links: stores.replica.clone()?, ..stores.links_projector() })
        });
        let leases = of(&[Role::Command]).map(|stores| stores.store.leases.clone());
        let purges = roles.service.as_ref().and_then(|service| service.purges.clone());
        let commands = of(&[Role::Command]).map(|stores| stores.store.clone());
        Self {
            backup_lag: Probe::start(tasks, commands, |store| async move {
                let state = BackupState::read(store.db()).await.ok()?.filter(BackupState::is_on)?;
                Some(consumer::lag(&store, state.mark).await.ok()?.age)
            }),
            purge_lag: Probe::start(tasks, purges, |purges| async move { purges.lag().await.ok() }),
            feeds: Probe::start(tasks, counting.map(OpenStores::feeds), |feeds| async move {
                feeds.status().await.ok()
            }),
            roles,
            https,
            clock: stores.map(|stores| stores.store.clock.clone()),
            started: Instant::now(),
            max_stale: settings.max_stale,
            links: Probe::start(tasks, links, |links| async move { links.status().await.ok() }),
            clicks: Probe::start(
                tasks,
                clicks,
                |(clicks, log)| async move { clicks.status(&log).await.ok() },
            ),
            replica: Probe::start(tasks, replica, |replica| async move { replica.status().await.ok() }),
            leases: Probe::start(tasks, leases, |leases| async move { leases.live().await.ok() }),
        }
    }

    pub fn handle(self: Arc<Self>, path: &str) -> Reply {
        match path {
            "/metrics" => front::later(self.scrape()),
            _ => front::now((StatusCode::NOT_FOUND, "Metrics are at /metrics.\n").into_response()),
        }
    }

    async fn scrape(self: Arc<Self>) -> Response {
        let (links, clicks, replica, leases, feeds, purge_lag, backup_lag) = tokio::join!(
            self.links.read(),
            self.clicks.read(),
            self.replica.read(),
            self.leases.read(),
            self.feeds.read(),
            self.purge_lag.read(),
            self.backup_lag.read()
        );
        let mut snapshot = MetricsSnapshot::default();
        snapshot.gauge("build_info", "Always 1").set_by("version", [(env!("CARGO_PKG_VERSION"), true)]);
        if let Some((node, recorder)) = &self.roles.redirect {
            self.redirects(&mut snapshot, node);
            clicks_sent(&mut snapshot, recorder.stats());
        }
        if let Some(https) = &self.https {
            certificates(&mut snapshot, https);
        }
        if let Some(stats) = &self.roles.analytics {
            clicks_counted(&mut snapshot, stats);
        }
        if let Some(service) = &self.roles.service {
            let pending = &service.commands.pending_enforcements;
            snapshot.counter("pending_enforcements", "Commands answered with 202").set(pending);
            let posts = &service.feeds.webhooks.stats;
            let outcomes = [("accepted", &posts.accepted), ("failed", &posts.failed)];
            snapshot.counter("webhook_posts", "Messages posted to feeds' URLs").set_by("outcome", outcomes);
            let none = PurgeStats::default();
            purges(&mut snapshot, service.purges.as_ref().map_or(&none, |purges| &purges.stats), purge_lag);
        }
        if let Some(keeper) = self.roles.keeper.as_ref().filter(|_| self.roles.service.is_some()) {
            backup(&mut snapshot, keeper, backup_lag.flatten());
        }
        if let Some(feeds) = feeds.flatten() {
            snapshot.gauge("feeds", "Feeds of all owners").set(feeds.feeds);
            snapshot
                .gauge("feed_lag_seconds", "Age of the oldest event or click that feeds lack")
                .set(feeds.lag);
            snapshot.gauge("webhooks_failing", "Feeds whose last post failed").set(feeds.failing_webhooks);
        }

        let answers = [
            ("links", if self.clock.is_some() { links.as_ref().map(Option::is_some) } else { Some(false) }),
            ("clicks", clicks.as_ref().map(Option::is_some)),
            ("replica", replica.as_ref().map(Option::is_some)),
        ];
        let answers = answers.into_iter().filter_map(|(store, answered)| Some((store, answered?)));
        snapshot
            .gauge("store_up", "Whether a store gave its status when last asked")
            .set_by("store", answers);
        projections(
            &mut snapshot,
            links.flatten(),
            clicks.flatten(),
            self.clock.as_ref().and_then(Clock::steady).unwrap_or_else(Utc::now),
        );
        if let Some(replica) = replica.flatten() {
            let help = "Age of the oldest link event that the replica's links table lacks";
            snapshot.gauge("replica_lag_seconds", help).set(replica.lag);
        }
        if let Some(leases) = leases.flatten() {
            let silent = leases.iter().filter(|lease| lease.silent).count() as u64;
            let states = [("renewing", leases.len() as u64 - silent), ("silent", silent)];
            snapshot.gauge("nodes", "Redirect nodes that hold a lease").set_by("state", states);
        }
        match snapshot.into_text() {
            Ok(text) => ([(header::CONTENT_TYPE, CONTENT_TYPE)], text).into_response(),
            Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    }

    fn redirects(&self, snapshot: &mut MetricsSnapshot, node: &Node) {
        let stats = node.stats();
        snapshot
            .histogram("redirect_seconds", "From a visitor's parsed request to its answer")
            .set(&stats.latency);
        let outcomes = Outcome::ALL.map(|outcome| (outcome.as_str(), stats.outcome(outcome)));
        snapshot.counter("redirects", "Answers to visitors").set_by("outcome", outcomes);

        let tiers = || Tier::ALL.into_iter().map(|tier| (tier.as_str(), stats.tier(tier)));
        let answers = tiers().map(|(name, tier)| (name, &tier.answers));
        snapshot.counter("lookups", "Lookups, by the tier that answered").set_by("tier", answers);
        let stores = || tiers().filter(|(name, _)| *name != Tier::Memory.as_str());
        let reads = stores().map(|(name, tier)| (name, &tier.reads));
        snapshot
            .histogram("store_read_seconds", "Reads of a store, each for one or more aliases")
            .set_by("tier", reads);
        let timeouts = stores().map(|(name, tier)| (name, &tier.timeouts));
        snapshot.counter("store_timeouts", "Reads of a store that took too long").set_by("tier", timeouts);
        let errors = stores().map(|(name, tier)| (name, &tier.errors));
        snapshot.counter("store_errors", "Reads of a store that failed").set_by("tier", errors);

        let contact_age = node.contact_age().unwrap_or_else(|| self.started.elapsed());
        snapshot
            .gauge("log_contact_age_seconds", "Time since this node last renewed its lease")
            .set(contact_age);
        snapshot
            .gauge("max_stale_seconds", "The contact age at which this node stops redirecting")
            .set(self.max_stale);
        snapshot.gauge("cache_bytes", "Memory that cached links take").set(node.cached_bytes());
    }
}

/// `lag` is `None` without a CDN, and `Some(None)` if the store did not answer.
fn purges(snapshot: &mut MetricsSnapshot, stats: &PurgeStats, lag: Option<Option<Duration>>) {
    let outcomes =
        [("accepted", &stats.accepted), ("rate_limited", &stats.rate_limited), ("failed", &stats.failed)];
    snapshot.counter("purges", "Batches of tags sent to the CDN").set_by("outcome", outcomes);
    if let Some(lag) = lag.unwrap_or(Some(Duration::ZERO)) {
        snapshot
            .gauge("purge_lag_seconds", "Age of the oldest change that is not purged from the CDN")
            .set(lag);
    }
}

fn backup(snapshot: &mut MetricsSnapshot, keeper: &Keeper, lag: Option<Duration>) {
    let now = keeper.state().map_or("none", |state| state.summary());
    let states = ["none", "off", "copying", "whole", "failing", "recovery"].map(|name| (name, name == now));
    snapshot.gauge("backup", "1 for the state that the continuous backup is in").set_by("state", states);
    let help = "Age of the oldest link event that the backup lacks";
    snapshot.gauge("backup_lag_seconds", help).set(lag.unwrap_or_default());
    let none = Traffic::default();
    let traffic = keeper.traffic().unwrap_or(&none);
    snapshot.counter("backup_requests", "Requests to the backup's storage").set(&traffic.requests);
    snapshot
        .counter("backup_written_bytes", "Bytes sent to the backup's storage")
        .set(&traffic.written_bytes);
}

fn certificates(snapshot: &mut MetricsSnapshot, https: &Https) {
    let health = https.handshakes.certificates.health();
    let states = [("valid", health.valid), ("expiring", health.expiring), ("missing", health.missing)];
    snapshot.gauge("certificates", "Certificates of named hosts, and of --tls-cert").set_by("state", states);
    if let Some(left) = health.least_time_left {
        snapshot
            .gauge("certificate_expiry_seconds", "Time until the first of them expires")
            .set(left.as_seconds_f64());
    }
    let orders = [("issued", &https.orders.issued), ("failed", &https.orders.failed)];
    snapshot.counter("certificate_orders", "Orders that this process has made").set_by("outcome", orders);
    let stats = &https.handshakes.stats;
    let outcomes = [
        ("full", &stats.full),
        ("resumed", &stats.resumed),
        ("failed", &stats.failed),
        ("cut_off", &stats.cut_off),
    ];
    snapshot.counter("tls_handshakes", "Handshakes on --https-listen").set_by("outcome", outcomes);
}

fn clicks_sent(snapshot: &mut MetricsSnapshot, stats: &ClickStats) {
    snapshot.counter("clicks_delivered", "Clicks that the click log has taken").set(&stats.delivered);
    snapshot.counter("clicks_dropped", "Clicks lost to a full buffer or spool").set(&stats.dropped);
    snapshot
        .counter("click_append_failures", "Appends to the click log that failed")
        .set(&stats.failed_appends);
    snapshot
        .gauge("click_spool_bytes", "Clicks on disk that wait for the click log")
        .set(stats.spooled_bytes.load(Relaxed));
}

fn clicks_counted(snapshot: &mut MetricsSnapshot, stats: &ProjectorStats) {
    snapshot.counter("clicks_counted", "Clicks added to the aggregates, bots included").set(&stats.counted);
    snapshot
        .counter("click_duplicates", "Clicks that were delivered again, and ignored")
        .set(&stats.duplicates);
    snapshot
        .counter("click_retries", "Repeats after a database error or an unreadable batch")
        .set(&stats.retries);
    snapshot.counter("click_batches_set_aside", "Batches that became dead letters").set(&stats.dead_letters);
}

fn projections(
    snapshot: &mut MetricsSnapshot,
    links: Option<LinksStatus>,
    clicks: Option<ClicksStatus>,
    now: Time,
) {
    let both = [
        links.map(|it| ("links", it.lag_events, it.lag.as_secs_f64(), it.checkpoint.last_error.is_some())),
        clicks.as_ref().map(|it| ("clicks", it.lag_clicks, it.lag_seconds, it.last_error.is_some())),
    ];
    let both = || both.into_iter().flatten();
    let events = both().map(|(name, events, ..)| (name, events));
    snapshot
        .gauge("projection_lag_events", "Link events or clicks not yet applied")
        .set_by("projection", events);
    let seconds = both().map(|(name, _, seconds, _)| (name, seconds));
    snapshot.gauge("projection_lag_seconds", "Age of the oldest of them").set_by("projection", seconds);
    let failing = both().map(|(name, .., failing)| (name, failing));
    snapshot
        .gauge("projection_failing", "Whether the last attempt ended in an error")
        .set_by("projection", failing);

    let Some(clicks) = clicks else { return };
    snapshot
        .gauge("click_backlog_batches", "Batches in the click log not yet counted")
        .set(clicks.lag_batches);
    snapshot.gauge("dead_letters", "Click batches that wait for an operator").set(clicks.dead_letters);
    if let Some(fresh_as_of) = clicks.fresh_as_of {
        let age = (now - fresh_as_of).to_std().unwrap_or_default();
        snapshot.gauge("aggregate_age_seconds", "Time since the fresh_as_of of analytics").set(age);
    }
}
