//! `/metrics`. The roles count in plain atomics, which a scrape only reads. No label holds a user's text.

mod probe;
mod sheet;

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use chrono::Utc;
use linkstone_analytics_projector::{ProjectorStats, Status as ClicksStatus};
use linkstone_event_store::Lease;
use linkstone_projector::{Projector, Status as LinksStatus};
use linkstone_query_redirect::{Node, Outcome, Tier, clicks::ClickStats};
use tokio::net::TcpListener;

use self::{probe::Probe, sheet::Sheet};
use super::{
    connections,
    flags::{Role, ServeFlags},
    front,
    roles::Roles,
    tasks::Tasks,
    watchdog::Timeouts,
};
use crate::store::Stores;

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

struct Metrics {
    roles: Roles,
    started: Instant,
    max_stale: Duration,
    links: Probe<LinksStatus>,
    clicks: Probe<ClicksStatus>,
    replica: Probe<LinksStatus>,
    leases: Probe<Vec<Lease>>,
}

pub fn start(
    listener: TcpListener,
    timeouts: Timeouts,
    flags: &ServeFlags,
    stores: &Stores,
    roles: Roles,
    tasks: &mut Tasks,
) {
    // Command nodes watch the projections too, so that their lag still shows when every projector is dead.
    let has = |role| flags.roles.contains(&role);
    let links = (has(Role::Command) || has(Role::Projector)).then(|| stores.links_projector());
    let clicks = (has(Role::Command) || has(Role::Analytics))
        .then(|| (stores.analytics.clone(), stores.click_log.clone()));
    let replica = stores.replica.clone().filter(|_| has(Role::Redirect));
    let replica = replica.map(|links| Projector { links, ..stores.links_projector() });
    let leases = has(Role::Command).then(|| stores.store.leases.clone());
    let metrics = Arc::new(Metrics {
        roles,
        started: Instant::now(),
        max_stale: flags.max_stale,
        links: Probe::start(tasks, links, |links| async move { links.status().await.ok() }),
        clicks: Probe::start(tasks, clicks, |(clicks, log)| async move { clicks.status(&log).await.ok() }),
        replica: Probe::start(tasks, replica, |replica| async move { replica.status().await.ok() }),
        leases: Probe::start(tasks, leases, |leases| async move { leases.live().await.ok() }),
    });
    tasks.spawn("metrics listener", |shutdown| {
        connections::serve(listener, timeouts, shutdown, move |request, _| match request.uri().path() {
            "/metrics" => front::later(metrics.clone().scrape()),
            _ => front::now((StatusCode::NOT_FOUND, "Metrics are at /metrics.\n").into_response()),
        })
    });
}

impl Metrics {
    async fn scrape(self: Arc<Self>) -> Response {
        let (links, clicks, replica, leases) =
            tokio::join!(self.links.read(), self.clicks.read(), self.replica.read(), self.leases.read());
        let mut sheet = Sheet::default();
        sheet.gauge("build_info", "Always 1").by("version", [(env!("CARGO_PKG_VERSION"), true)]);
        if let Some((node, recorder)) = &self.roles.redirect {
            self.redirects(&mut sheet, node);
            clicks_sent(&mut sheet, recorder.stats());
        }
        if let Some(stats) = &self.roles.analytics {
            clicks_counted(&mut sheet, stats);
        }
        if let Some(service) = &self.roles.service {
            let pending = &service.stats.pending_enforcements;
            sheet.counter("pending_enforcements", "Commands answered with 202").is(pending);
        }

        let answers = [
            ("links", links.as_ref().map(Option::is_some)),
            ("clicks", clicks.as_ref().map(Option::is_some)),
            ("replica", replica.as_ref().map(Option::is_some)),
        ];
        let answers = answers.into_iter().filter_map(|(store, answered)| Some((store, answered?)));
        sheet.gauge("store_up", "Whether a store gave its status when last asked").by("store", answers);
        projections(&mut sheet, links.flatten(), clicks.flatten());
        if let Some(replica) = replica.flatten() {
            let help = "Age of the oldest link event that the replica's links table lacks";
            sheet.gauge("replica_lag_seconds", help).is(replica.lag);
        }
        if let Some(leases) = leases.flatten() {
            let silent = leases.iter().filter(|lease| lease.silent).count() as u64;
            let states = [("renewing", leases.len() as u64 - silent), ("silent", silent)];
            sheet.gauge("nodes", "Redirect nodes that hold a lease").by("state", states);
        }
        match sheet.into_text() {
            Ok(text) => ([(header::CONTENT_TYPE, CONTENT_TYPE)], text).into_response(),
            Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    }

    fn redirects(&self, sheet: &mut Sheet, node: &Node) {
        let stats = node.stats();
        sheet
            .histogram("redirect_seconds", "From a visitor's parsed request to its answer")
            .is(&stats.latency);
        let outcomes = Outcome::ALL.map(|outcome| (outcome.as_str(), stats.outcome(outcome)));
        sheet.counter("redirects", "Answers to visitors").by("outcome", outcomes);

        let tiers = || Tier::ALL.into_iter().map(|tier| (tier.as_str(), stats.tier(tier)));
        let answers = tiers().map(|(name, tier)| (name, &tier.answers));
        sheet.counter("lookups", "Lookups, by the tier that answered").by("tier", answers);
        let stores = || tiers().filter(|(name, _)| *name != Tier::Memory.as_str());
        let reads = stores().map(|(name, tier)| (name, &tier.reads));
        sheet
            .histogram("store_read_seconds", "Reads of a store, each for one or more aliases")
            .by("tier", reads);
        let timeouts = stores().map(|(name, tier)| (name, &tier.timeouts));
        sheet.counter("store_timeouts", "Reads of a store that took too long").by("tier", timeouts);
        let errors = stores().map(|(name, tier)| (name, &tier.errors));
        sheet.counter("store_errors", "Reads of a store that failed").by("tier", errors);

        let contact_age = node.contact_age().unwrap_or_else(|| self.started.elapsed());
        sheet.gauge("log_contact_age_seconds", "Time since this node last renewed its lease").is(contact_age);
        sheet
            .gauge("max_stale_seconds", "The contact age at which this node stops redirecting")
            .is(self.max_stale);
        sheet.gauge("cache_bytes", "Memory that cached links take").is(node.cached_bytes());
    }
}

fn clicks_sent(sheet: &mut Sheet, stats: &ClickStats) {
    sheet.counter("clicks_delivered", "Clicks that the click log has taken").is(&stats.delivered);
    sheet.counter("clicks_dropped", "Clicks lost to a full buffer or spool").is(&stats.dropped);
    sheet.counter("click_append_failures", "Appends to the click log that failed").is(&stats.failed_appends);
    sheet
        .gauge("click_spool_bytes", "Clicks on disk that wait for the click log")
        .is(stats.spooled_bytes.load(Relaxed));
}

fn clicks_counted(sheet: &mut Sheet, stats: &ProjectorStats) {
    sheet.counter("clicks_counted", "Clicks added to the aggregates, bots included").is(&stats.counted);
    sheet.counter("click_duplicates", "Clicks that were delivered again, and ignored").is(&stats.duplicates);
    sheet
        .counter("click_retries", "Repeats after a database error or an unreadable batch")
        .is(&stats.retries);
    sheet.counter("click_batches_set_aside", "Batches that became dead letters").is(&stats.dead_letters);
}

fn projections(sheet: &mut Sheet, links: Option<LinksStatus>, clicks: Option<ClicksStatus>) {
    let both = [
        links.map(|it| ("links", it.lag_events, it.lag.as_secs_f64(), it.checkpoint.last_error.is_some())),
        clicks.as_ref().map(|it| ("clicks", it.lag_clicks, it.lag_seconds, it.last_error.is_some())),
    ];
    let both = || both.into_iter().flatten();
    let events = both().map(|(name, events, ..)| (name, events));
    sheet.gauge("projection_lag_events", "Link events or clicks not yet applied").by("projection", events);
    let seconds = both().map(|(name, _, seconds, _)| (name, seconds));
    sheet.gauge("projection_lag_seconds", "Age of the oldest of them").by("projection", seconds);
    let failing = both().map(|(name, .., failing)| (name, failing));
    sheet.gauge("projection_failing", "Whether the last attempt ended in an error").by("projection", failing);

    let Some(clicks) = clicks else { return };
    sheet.gauge("click_backlog_batches", "Batches in the click log not yet counted").is(clicks.lag_batches);
    sheet.gauge("dead_letters", "Click batches that wait for an operator").is(clicks.dead_letters);
    if let Some(fresh_as_of) = clicks.fresh_as_of {
        let age = (Utc::now() - fresh_as_of).to_std().unwrap_or_default();
        sheet.gauge("aggregate_age_seconds", "Time since the fresh_as_of of analytics").is(age);
    }
}
