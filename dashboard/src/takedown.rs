//! For admins: from an abuse report to blocks, suspensions and disabled links.

use askama::Template;
use axum::extract::State;
use futures_util::{StreamExt, stream};
use linkstone_abuse::{Findings, Reach, blockable_host, suspendable_owner};
use linkstone_api::Service;
use linkstone_api_types::{BlockView, LinkDetails, OwnerStanding, TakedownView};
use linkstone_command_service::{BulkChange, IfMatch, Transition};
use linkstone_domain::Time;
use linkstone_identity::Action;
use linkstone_service_core::{Caller, Problem, input};
use uuid::Uuid;

use crate::{
    App,
    extract::Posted,
    failure::PageResult,
    form::Form,
    page::{PageContext, render},
    words,
};

/// Room for all that one search shows.
const MAX_TICKED: usize = 500;
const COMMANDS_AT_ONCE: usize = 25;
/// A longer address may be refused on its way, so such a report is sent and shown without one.
const MAX_URL_BYTES: usize = 2000;
const SHOWN_FAILURES: usize = 3;
/// The newest so many are listed.
const SHOWN_BLOCKS: usize = 200;

#[derive(Template)]
#[template(path = "takedown.html")]
struct Takedown<'a> {
    page: &'a PageContext,
    query: Form,
    form: &'a Form,
    found: Findings,
    blocks: Vec<BlockView>,
    suspended: Vec<OwnerStanding>,
}

pub(crate) async fn find(State(service): App, page: PageContext, query: Form) -> PageResult {
    show(&service, &page, query, &Form::default()).await
}

pub(crate) async fn find_in_report(
    State(service): App,
    page: PageContext,
    Posted(form): Posted,
) -> PageResult {
    page.caller()?.authorize(Action::ManageAbuse)?;
    let query = Form::default().with("find", form.get("find"));
    match url_of_search(&query) {
        Some(url) => Ok(page.redirect(&url)),
        None => show(&service, &page, query, &Form::default()).await,
    }
}

pub(crate) async fn take_down(
    State(service): App,
    page: PageContext,
    query: Form,
    Posted(form): Posted,
) -> PageResult {
    let caller = page.caller()?;
    caller.authorize(Action::ManageAbuse)?;
    let query = if form.has("find") { Form::default().with("find", form.get("find")) } else { query };
    match act(&service, caller, &form).await {
        Ok(outcome) => {
            let path = url_of_search(&query).unwrap_or("takedown".to_owned());
            Ok(page.with_news(page.redirect(&path), &path, &outcome.news(&page)))
        }
        Err(problem) => show(&service, &page, query, &form.failed_among(&["reason"], problem)).await,
    }
}

pub(crate) async fn unblock(State(service): App, page: PageContext, Posted(form): Posted) -> PageResult {
    service.abuse.unblock_host(page.caller()?, form.get("host")).await?;
    Ok(page.tell("takedown", "The block is lifted. No link was enabled."))
}

pub(crate) async fn resume(State(service): App, page: PageContext, Posted(form): Posted) -> PageResult {
    service.abuse.resume_owner(page.caller()?, form.get("owner")).await?;
    Ok(page.tell("takedown", "The suspension is lifted. No link was enabled."))
}

fn url_of_search(query: &Form) -> Option<String> {
    let url = Form::default().with("find", query.get("find")).url("takedown");
    (url.len() <= MAX_URL_BYTES).then_some(url)
}

/// What a takedown has done.
#[derive(Default)]
struct Outcome {
    links: u64,
    /// Ticked ones that were down already.
    unchanged: u64,
    /// Those that a block or a suspension has yet to reach.
    remaining: u64,
    hosts: u64,
    owners: u64,
    /// If a redirect node has not confirmed: by when it is all in force.
    pending: Option<Time>,
    failures: Vec<String>,
}

/// Acts on all that is ticked. It fails only before it has done anything.
async fn act(service: &Service, caller: &Caller, form: &Form) -> Result<Outcome, Problem> {
    let ticked = ["id", "host", "owner"].iter().flat_map(|field| form.all(field)).count();
    if !(1..=MAX_TICKED).contains(&ticked) {
        let cause = format_args!("must have 1 to {MAX_TICKED} links, hosts or owners");
        return Err(Problem::invalid("the selection", cause));
    }
    let reason =
        form.filled("reason").ok_or_else(|| Problem::invalid("reason", "is needed; owners will see it"))?;
    input::reason(Some(&reason))?;
    let hosts = Vec::from_iter(form.all("host").map(str::to_owned));
    let owners = Vec::from_iter(form.all("owner").map(str::to_owned));
    for host in &hosts {
        blockable_host(host)?;
    }
    for owner in &owners {
        suspendable_owner(caller, owner)?;
    }
    let blocks_before = service.abuse.blocked_hosts(caller).await?;
    let suspensions_before = service.abuse.suspended_owners(caller).await?;

    let mut outcome = Outcome::default();
    let ids = Vec::from_iter(form.all("id").filter_map(|id| id.parse::<Uuid>().ok()));
    if !ids.is_empty() {
        // Whatever its version: an owner must not escape by editing a link.
        let disable = BulkChange::Switch { transition: Transition::Disable, reason: Some(reason.clone()) };
        let results = service.commands.change_links_if(caller, &ids, &disable, &IfMatch::Any).await?;
        for (id, result) in ids.into_iter().zip(results) {
            match result {
                Ok(changed) if changed.is_repeat => outcome.unchanged += 1,
                Ok(changed) => {
                    outcome.links += 1;
                    outcome.pending =
                        outcome.pending.max(changed.link.enforcement.and_then(|it| it.enforced_by));
                }
                Err(problem) => {
                    let link = service.queries.get_link(caller, id).await;
                    outcome.fail(&link.map_or(id.to_string(), |link| words::bare(&link.short_url)), &problem);
                }
            }
        }
    }
    let reason = Some(reason.as_str());
    let block = |host: String| async move { (service.abuse.block_host(caller, &host, reason).await, host) };
    for (result, host) in stream::iter(hosts).map(block).buffered(COMMANDS_AT_ONCE).collect::<Vec<_>>().await
    {
        match result {
            Ok((block, _)) => {
                let before = blocks_before.iter().find(|before| before.host == block.host);
                outcome.hosts += 1;
                outcome.add(&block.takedown, before.map(|before| &before.takedown));
            }
            Err(problem) => outcome.fail(&host, &problem),
        }
    }
    let suspend = |owner: String| async move {
        (service.abuse.suspend_owner(caller, &owner, true, reason).await, owner)
    };
    for (result, owner) in
        stream::iter(owners).map(suspend).buffered(COMMANDS_AT_ONCE).collect::<Vec<_>>().await
    {
        match result {
            Ok(standing) => {
                let before = suspensions_before.iter().find(|before| before.owner == standing.owner);
                outcome.owners += 1;
                if let Some(takedown) = &standing.takedown {
                    outcome.add(takedown, before.and_then(|before| before.takedown.as_ref()));
                }
            }
            Err(problem) => outcome.fail(&owner, &problem),
        }
    }
    Ok(outcome)
}

impl Outcome {
    /// `before` is the same job, if it was running already.
    fn add(&mut self, takedown: &TakedownView, before: Option<&TakedownView>) {
        self.links += takedown.taken_down.saturating_sub(before.map_or(0, |before| before.taken_down));
        self.remaining += takedown.remaining;
        self.pending = self.pending.max(takedown.enforced_by);
    }

    fn fail(&mut self, name: &str, problem: &Problem) {
        self.failures.push(format!("Not done for {name:.100}: {:.200}", words::problem(problem)));
    }

    fn news(self, page: &PageContext) -> Form {
        let mut sentences = Vec::new();
        for (verb, count, noun) in [("Blocked", self.hosts, "host"), ("Suspended", self.owners, "owner")] {
            if count > 0 {
                sentences.push(format!("{verb} {}.", words::count(count, noun)));
            }
        }
        if self.remaining > 0 {
            sentences.push(format!(
                "Took down {} so far, and the work goes on.",
                words::count(self.links, "link")
            ));
        } else {
            sentences.push(format!("Took down {}.", words::count(self.links, "link")));
        }
        if self.unchanged > 0 {
            sentences.push(format!("Down already: {}.", words::count(self.unchanged, "ticked link")));
        }
        if let Some(by) = self.pending {
            sentences.push(format!(
                "A redirect node has not confirmed; it is in force by {} at the latest.",
                page.time(&by)
            ));
        } else if self.links > 0 && self.remaining == 0 {
            sentences.push("This is in force on every redirect node.".to_owned());
        }
        sentences.extend(self.failures.iter().take(SHOWN_FAILURES).cloned());
        if self.failures.len() > SHOWN_FAILURES {
            sentences.push(format!("Nor for {} more.", self.failures.len() - SHOWN_FAILURES));
        }
        let is_whole = self.pending.is_none() && self.failures.is_empty();
        Form::default().with("text", sentences.join(" ")).with("warning", if is_whole { "" } else { "yes" })
    }
}

async fn show(service: &Service, page: &PageContext, query: Form, form: &Form) -> PageResult {
    let caller = page.caller()?;
    let (blocks, suspended) =
        tokio::try_join!(service.abuse.blocked_hosts(caller), service.abuse.suspended_owners(caller))?;
    let found = match query.filled("find") {
        Some(report) => service.abuse.trace_report(caller, &report).await,
        None => Ok(Findings::default()),
    };
    let (found, query) = match found {
        Ok(found) => (found, query),
        Err(problem) => (Findings::default(), query.failed(Problem { field: Some("find"), ..problem })),
    };
    Ok(render(query.status().max(form.status()), &Takedown { page, query, form, found, blocks, suspended }))
}

impl Takedown<'_> {
    fn is_own_team(&self, reach: &Reach) -> bool {
        reach.offender.kind() == "owner" && reach.offender.name() == self.page.team()
    }

    /// At first every quoted link that could redirect again is ticked, since an owner can undo their own disable.
    fn is_link_ticked(&self, link: &LinkDetails, is_quoted: bool) -> bool {
        self.is_ticked(
            "id",
            &link.id.to_string(),
            is_quoted && !matches!(link.state.as_str(), "expired" | "erased"),
        )
    }

    /// A report also names innocent hosts, and a bad page may be on a shared one. So a host or an owner is ticked at
    /// first only if the report touches nothing else.
    fn is_offender_ticked(&self, reach: &Reach) -> bool {
        let is_alone = self.found.offenders.len() == 1 && self.found.quoted_links.is_empty();
        self.is_ticked(reach.offender.kind(), reach.offender.name(), is_alone)
    }

    /// After a refusal, what was sent is ticked.
    fn is_ticked(&self, field: &str, value: &str, at_first: bool) -> bool {
        if self.form.status().is_success() {
            at_first && self.page.news.is_empty()
        } else {
            self.form.all(field).any(|sent| sent == value)
        }
    }
}
