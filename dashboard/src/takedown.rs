//! For admins: from an abuse report to blocks, suspensions and disabled links.

use askama::Template;
use axum::extract::State;
use futures_util::{StreamExt, TryStreamExt, stream};
use linkstone_abuse::{Findings, Reach};
use linkstone_api::Service;
use linkstone_api_types::{BlockView, LinkDetails, OwnerStanding};
use linkstone_command_service::{IfMatch, Transition};
use linkstone_domain::Time;
use linkstone_identity::Action;
use linkstone_service_core::{Caller, Problem};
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

pub(crate) async fn take_down(
    State(service): App,
    page: PageContext,
    query: Form,
    Posted(form): Posted,
) -> PageResult {
    let caller = page.caller()?;
    caller.authorize(Action::ManageAbuse)?;
    match act(&service, caller, &form).await {
        Ok(pending) => {
            let path = Form::default().with("find", query.get("find")).url("takedown");
            Ok(page.with_news(page.redirect(&path), &path, &outcome(&page, &form, pending)))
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

/// Acts on all that is ticked. If a redirect node has not confirmed a link's disable, says by when it is in force.
async fn act(service: &Service, caller: &Caller, form: &Form) -> Result<Option<Time>, Problem> {
    let ticked = ["id", "host", "owner"].iter().flat_map(|field| form.all(field)).count();
    if !(1..=MAX_TICKED).contains(&ticked) {
        return Err(Problem::invalid(
            "the selection",
            format_args!("must have 1 to {MAX_TICKED} links, hosts or owners"),
        ));
    }
    let reason =
        form.filled("reason").ok_or_else(|| Problem::invalid("reason", "is needed; owners will see it"))?;
    let reason = Some(reason.as_str());
    let ids: Vec<Uuid> = form.all("id").filter_map(|id| id.parse().ok()).collect();
    let disables = stream::iter(ids)
        .map(|id| service.commands.switch_link(caller, id, Transition::Disable, reason, &IfMatch::Any));
    let links: Vec<_> = disables.buffer_unordered(COMMANDS_AT_ONCE).try_collect().await?;
    let names = |field| stream::iter(Vec::from_iter(form.all(field).map(str::to_owned))).map(Ok);
    let block = |host: String| async move { service.abuse.block_host(caller, &host, reason).await.map(drop) };
    let suspend = |owner: String| async move {
        service.abuse.suspend_owner(caller, &owner, true, reason).await.map(drop)
    };
    names("host").try_for_each_concurrent(COMMANDS_AT_ONCE, block).await?;
    names("owner").try_for_each_concurrent(COMMANDS_AT_ONCE, suspend).await?;
    Ok(links.iter().filter_map(|link| link.enforcement.as_ref()?.enforced_by).max())
}

/// The news of a form that was acted on.
fn outcome(page: &PageContext, form: &Form, pending: Option<Time>) -> Form {
    let part = |field, verb, noun| {
        let count = form.all(field).count() as u64;
        (count > 0).then(|| format!("{verb} {}.", words::count(count, noun)))
    };
    let links = part("id", "Took down", "link").map(|links| match pending {
        Some(by) => {
            format!(
                "{links} A redirect node has not confirmed; it is in force by {} at the latest.",
                page.time(&by)
            )
        }
        None => format!("{links} This is in force on every redirect node."),
    });
    let parts = [links, part("host", "Blocked", "host"), part("owner", "Suspended", "owner")];
    let news = Form::default().with("text", Vec::from_iter(parts.into_iter().flatten()).join(" "));
    news.with("warning", if pending.is_some() { "yes" } else { "" })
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
    fn url(&self) -> String {
        Form::default().with("find", self.query.get("find")).url(&format!("{}takedown", self.page.root))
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
