//! For admins: from an abuse report to blocks, suspensions and disabled links.

use askama::Template;
use axum::extract::State;
use futures_util::{StreamExt, TryStreamExt, stream};
use linkstone_command_service::{
    Action, BlockView, Caller, Findings, IfMatch, LinkDetails, OwnerStanding, Problem, Reach, Service,
    Transition,
};
use linkstone_domain::Time;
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
            let outcome =
                Form::default().with("pending", pending.map(|time| time.to_rfc3339()).unwrap_or_default());
            let counts = [("done", "id"), ("blocked", "host"), ("suspended", "owner")];
            let outcome = counts
                .iter()
                .fold(outcome, |outcome, (name, field)| outcome.with(name, form.all(field).count()));
            Ok(page.redirect(&outcome.with("find", query.get("find")).url("takedown")))
        }
        Err(problem) => {
            // The form has a place for no other field's problem.
            let problem = Problem { field: problem.field.filter(|field| *field == "reason"), ..problem };
            show(&service, &page, query, &form.failed(problem)).await
        }
    }
}

pub(crate) async fn unblock(State(service): App, page: PageContext, Posted(form): Posted) -> PageResult {
    service.unblock_host(page.caller()?, form.get("host")).await?;
    Ok(page.redirect("takedown?lifted=block"))
}

pub(crate) async fn resume(State(service): App, page: PageContext, Posted(form): Posted) -> PageResult {
    service.resume_owner(page.caller()?, form.get("owner")).await?;
    Ok(page.redirect("takedown?lifted=suspension"))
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
        .map(|id| service.switch_link(caller, id, Transition::Disable, reason, &IfMatch::Any));
    let links: Vec<_> = disables.buffer_unordered(COMMANDS_AT_ONCE).try_collect().await?;
    let names = |field| stream::iter(Vec::from_iter(form.all(field).map(str::to_owned))).map(Ok);
    let block = |host: String| async move { service.block_host(caller, &host, reason).await.map(drop) };
    let suspend =
        |owner: String| async move { service.suspend_owner(caller, &owner, true, reason).await.map(drop) };
    names("host").try_for_each_concurrent(COMMANDS_AT_ONCE, block).await?;
    names("owner").try_for_each_concurrent(COMMANDS_AT_ONCE, suspend).await?;
    Ok(links.iter().filter_map(|link| link.enforcement.as_ref()?.enforced_by).max())
}

async fn show(service: &Service, page: &PageContext, query: Form, form: &Form) -> PageResult {
    let caller = page.caller()?;
    let (blocks, suspended) =
        tokio::try_join!(service.blocked_hosts(caller), service.suspended_owners(caller))?;
    let found = match query.filled("find") {
        Some(report) => service.trace_report(caller, &report).await,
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
        self.is_ticked("id", &link.id.to_string(), is_quoted && !matches!(link.state, "expired" | "erased"))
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
            at_first && !self.query.has("done")
        } else {
            self.form.all(field).any(|sent| sent == value)
        }
    }

    fn outcome(&self) -> Option<String> {
        let part = |name, verb, noun| {
            let count = self.query.get(name).parse::<u64>().ok().filter(|count| *count > 0)?;
            Some(format!("{verb} {}.", words::count(count, noun)))
        };
        let links = part("done", "Took down", "link").map(|links| match self.query.get("pending").parse() {
            Ok(by) => format!(
                "{links} A redirect node has not confirmed; it is in force by {} at the latest.",
                self.page.time(&by)
            ),
            Err(_) => format!("{links} This is in force on every redirect node."),
        });
        let lifted = ["block", "suspension"].into_iter().find(|what| self.query.is("lifted", what));
        let lifted = lifted.map(|what| format!("The {what} is lifted. No link was enabled."));
        let parts =
            [links, part("blocked", "Blocked", "host"), part("suspended", "Suspended", "owner"), lifted];
        Some(Vec::from_iter(parts.into_iter().flatten()).join(" ")).filter(|text| !text.is_empty())
    }
}
