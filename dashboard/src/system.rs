//! For admins: the projections, the backup, the redirect nodes and the dead letters.

use askama::Template;
use axum::{Extension, extract::State};
use linkstone_analytics_projector::{ClicksStatus, DeadLetter};
use linkstone_api::{Service, UntrustedProxy};
use linkstone_api_types::{FeedView, KeySet};
use linkstone_event_store::{Lease, backup::BackupState};
use linkstone_identity::Action;
use linkstone_projector::Status as LinksStatus;
use linkstone_service_core::{Problem, within_deadline};

use crate::{
    App,
    confirm::Confirm,
    extract::{Id, Posted},
    failure::PageResult,
    feeds,
    form::Form,
    page::{PageContext, render},
    words,
};

/// A projection whose oldest waiting work is younger than this is keeping up.
const BEHIND_AFTER_SECONDS: u64 = 10;

/// Each part fails alone: this page is needed most when a store is away.
#[derive(Template)]
#[template(path = "system.html")]
struct System<'a> {
    page: &'a PageContext,
    form: &'a Form,
    links: Result<LinksStatus, Problem>,
    clicks: Result<ClicksStatus, Problem>,
    backup: Result<Option<BackupState>, Problem>,
    nodes: Result<Vec<Lease>, Problem>,
    dead_letters: Result<Vec<DeadLetter>, Problem>,
    feeds: Result<Vec<FeedView>, Problem>,
    keys: Result<KeySet, Problem>,
    proxy: MaybeProxy,
}

struct Fault {
    tone: &'static str,
    what: String,
    /// Backticks mark code.
    remedy: String,
}

type MaybeProxy = Option<Extension<UntrustedProxy>>;

pub(crate) async fn show(State(service): App, page: PageContext, proxy: MaybeProxy) -> PageResult {
    draw(&service, &page, proxy, &Form::default()).await
}

pub(crate) async fn retry(
    State(service): App,
    page: PageContext,
    proxy: MaybeProxy,
    Id(position): Id<u64>,
    Posted(form): Posted,
) -> PageResult {
    match service.commands.retry_dead_letter(page.caller()?, position).await {
        Ok(()) => Ok(page.tell("system", "The dead letter’s clicks are counted.")),
        Err(problem) => draw(&service, &page, proxy, &form.failed(problem)).await,
    }
}

pub(crate) async fn ask_to_discard(page: PageContext, Id(position): Id<u64>) -> PageResult {
    page.caller()?.authorize(Action::Operate)?;
    let confirm = Confirm {
        page: &page,
        question: format!("Discard the dead letter {position}?"),
        consequence: "Its clicks will never be counted, not even by a rebuild.",
        button: "Discard its clicks",
        back: "system".to_owned(),
    };
    Ok(confirm.show())
}

pub(crate) async fn discard(
    State(service): App,
    page: PageContext,
    Id(position): Id<u64>,
    _: Posted,
) -> PageResult {
    service.commands.discard_dead_letter(page.caller()?, position).await?;
    Ok(page.tell("system", "The dead letter is discarded."))
}

pub(crate) async fn rotate_key(State(service): App, page: PageContext, _: Posted) -> PageResult {
    service.management.rotate_key(page.caller()?).await?;
    Ok(page.tell("system", "A new key signs statements from now on."))
}

async fn draw(service: &Service, page: &PageContext, proxy: MaybeProxy, form: &Form) -> PageResult {
    let caller = page.caller()?;
    caller.authorize(Action::Operate)?;
    let (links, clicks, backup, nodes, dead_letters, feeds, keys) = tokio::join!(
        service.queries.links_status(caller),
        service.queries.clicks_status(caller),
        service.queries.backup_status(caller),
        service.queries.nodes(caller),
        service.queries.dead_letters(caller),
        service.feeds.list_feeds(caller),
        within_deadline(service.management.keys())
    );
    Ok(render(
        form.status(),
        &System { page, form, links, clicks, backup, nodes, dead_letters, feeds, keys, proxy },
    ))
}

impl System<'_> {
    /// All that is wrong, the worst first.
    fn faults(&self) -> Vec<Fault> {
        let mut faults = Vec::new();
        let mut check = |is_wrong: bool, tone, what: &str, remedy: &str| {
            faults.extend(is_wrong.then(|| Fault { tone, what: what.to_owned(), remedy: remedy.to_owned() }));
        };
        let is_away = self.links.is_err()
            || self.clicks.is_err()
            || self.nodes.is_err()
            || self.dead_letters.is_err()
            || self.feeds.is_err();
        check(
            is_away,
            "bad",
            "A database does not answer",
            "Check that it runs and can be reached. The server’s log has the cause.",
        );
        if let Ok(nodes) = &self.nodes {
            let silent = nodes.iter().filter(|node| node.silent).count();
            check(
                silent == nodes.len(),
                "bad",
                "No redirect node is running",
                "Short links do not work until one is. Start it with `linkstone serve --roles redirect`.",
            );
            check(
                silent > 0,
                "warning",
                &format!("{} cannot be heard", words::count(silent as u64, "redirect node")),
                "Disables are not confirmed meanwhile. Restart it, or if it is gone for good, run `linkstone node evict` with its id.",
            );
        }
        if let Ok(links) = &self.links {
            let (tone, _) = health(links.checkpoint.last_error.is_some(), links.lag.as_secs_f64());
            let remedy =
                "Make sure that a process has the role `projector`, and look at the links projection below.";
            check(tone != "good", tone, "Lists and searches are out of date", remedy);
        }
        if let Ok(clicks) = &self.clicks {
            let (tone, _) = health(clicks.last_error.is_some(), clicks.lag_seconds);
            let remedy =
                "Make sure that a process has the role `analytics`, and look at the clicks projection below.";
            check(tone != "good", tone, "Click counts are out of date", remedy);
        }
        let has_letters = self.dead_letters.as_ref().is_ok_and(|letters| !letters.is_empty());
        check(
            has_letters,
            "warning",
            "Some clicks could not be counted",
            "Retry or discard the dead letters below.",
        );
        faults.extend(self.backup_fault());
        faults.extend(self.proxy_fault());
        faults.extend(self.webhook_faults());
        faults.sort_by_key(|fault| fault.tone != "bad");
        faults
    }

    fn backup_fault(&self) -> Option<Fault> {
        let backup = self.backup.as_ref().ok()?.as_ref()?;
        let (tone, what, remedy) = if !backup.is_on() {
            (
                "warning",
                "The backup has been turned off",
                "A server was started without `--backup-url`. Set it again.".to_owned(),
            )
        } else if let Some(cause) = backup.fault() {
            ("bad", "The backup is failing", format!("{}.", words::capital(cause)))
        } else if !backup.is_whole {
            (
                "warning",
                "The backup is not whole yet",
                "Its base copy is being made. Until then it cannot be restored.".to_owned(),
            )
        } else {
            return None;
        };
        Some(Fault { tone, what: what.to_owned(), remedy })
    }

    fn has_no_backup(&self) -> bool {
        matches!(self.backup, Ok(None))
    }

    fn proxy_fault(&self) -> Option<Fault> {
        let Extension(UntrustedProxy(address)) = self.proxy?;
        Some(Fault {
            tone: "warning",
            what: format!("Requests are forwarded by {address}, which is not a trusted proxy"),
            remedy: format!(
                "All its visitors count as one address: they share the limits on guesses and requests, and have no country \
                 of their own. If it is your proxy, start the server with `--trusted-proxies {address}`."
            ),
        })
    }

    /// Each names the first webhook that it concerns. One that was paused on purpose is no fault.
    fn webhook_faults(&self) -> Vec<Fault> {
        let mut failing = Vec::new();
        let mut paused = Vec::new();
        for feed in self.feeds.iter().flatten() {
            let Some(delivery) = &feed.delivery else { continue };
            match (delivery.paused_because.as_deref(), &delivery.last_error) {
                (Some("requested"), _) | (None, None) => {}
                (Some(_), _) => paused.push((feed, feeds::why_paused(feed).unwrap_or_default())),
                (None, Some(error)) => {
                    let remedy = "Mend the receiver or change its address, then send a test item.";
                    failing.push((feed, format!("{}. {remedy}", words::capital(error))));
                }
            }
        }
        let mut faults = Vec::new();
        for (webhooks, state) in [(failing, "failing"), (paused, "paused")] {
            let Some((feed, why)) = webhooks.first() else { continue };
            let verb = if webhooks.len() == 1 { "is" } else { "are" };
            faults.push(Fault {
                tone: "warning",
                what: format!("{} {verb} {state}", words::count(webhooks.len() as u64, "webhook")),
                remedy: format!(
                    "See `{}` of {} under Feeds. {why} Items wait for 7 days.",
                    feed.id, feed.owner
                ),
            });
        }
        faults
    }
}

/// The class and the words of a projection's badge.
fn health(is_failing: bool, lag_seconds: f64) -> (&'static str, String) {
    match (is_failing, lag_seconds as u64) {
        (true, _) => ("bad", "Failing".to_owned()),
        (false, ..BEHIND_AFTER_SECONDS) => ("good", "Up to date".to_owned()),
        (false, lag) => ("warning", format!("{} behind", words::span(lag))),
    }
}
