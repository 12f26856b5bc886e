//! For admins: finding anyone's links, and disabling them with a reason.

use askama::Template;
use axum::extract::State;
use futures_util::future::join_all;
use linkstone_command_service::{
    Action, Caller, IfMatch, LinkList, ListFilter, Problem, Service, Transition,
};
use linkstone_domain::{Host, Time};
use uuid::Uuid;

use crate::{
    App,
    extract::Posted,
    failure::PageResult,
    form::Form,
    page::{PageContext, render},
    words,
};

/// Links on a page, and so in one takedown.
const MAX_LINKS: usize = 50;

#[derive(Template)]
#[template(path = "takedown.html")]
struct Takedown<'a> {
    page: &'a PageContext,
    query: Form,
    form: &'a Form,
    found: LinkList,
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
    caller.authorize(Action::TakeDown)?;
    match disable(&service, caller, &form).await {
        Ok((count, pending)) => {
            let pending = pending.map(|time| time.to_rfc3339()).unwrap_or_default();
            Ok(page.redirect(&query.with("done", count).with("pending", pending).url("takedown")))
        }
        Err(problem) => show(&service, &page, query, &form.failed(problem)).await,
    }
}

/// Returns how many links are now down and, unless that is in force already, by when it will be.
async fn disable(service: &Service, caller: &Caller, form: &Form) -> Result<(usize, Option<Time>), Problem> {
    let ids: Vec<Uuid> = form.all("id").filter_map(|id| id.parse().ok()).collect();
    if !(1..=MAX_LINKS).contains(&ids.len()) {
        return Err(Problem::invalid("the selection", format_args!("must have 1 to {MAX_LINKS} links")));
    }
    let reason = form
        .filled("reason")
        .ok_or_else(|| Problem::invalid("reason", "is needed; the owner will see it"))?;
    let disable = |id| service.switch_link(caller, id, Transition::Disable, Some(&reason), &IfMatch::Any);
    let links = join_all(ids.into_iter().map(disable)).await.into_iter().collect::<Result<Vec<_>, _>>()?;
    Ok((links.len(), links.iter().filter_map(|link| link.enforcement.as_ref()?.enforced_by).max()))
}

async fn show(service: &Service, page: &PageContext, query: Form, form: &Form) -> PageResult {
    let caller = page.caller()?;
    caller.authorize(Action::TakeDown)?;
    let (found, query) = match search(service, caller, &query).await {
        Ok(found) => (found, query),
        Err(problem) => (LinkList::default(), query.failed(Problem { field: Some("find"), ..problem })),
    };
    Ok(render(query.status().max(form.status()), &Takedown { page, query, form, found }))
}

async fn search(service: &Service, caller: &Caller, query: &Form) -> Result<LinkList, Problem> {
    let Some(text) = query.filled("find") else { return Ok(LinkList::default()) };
    let mut filter = ListFilter::default();
    (filter.limit, filter.cursor) = (Some(MAX_LINKS.to_string()), query.filled("cursor"));
    match query.get("by") {
        "owner" => filter.owner = Some(text),
        // An abuse report usually quotes a whole URL.
        "host" => {
            filter.destination_host =
                Some(text.parse().ok().and_then(|url| Host::of(&url)).map_or(text, |host| host.to_string()))
        }
        _ => return Ok(service.find_link(caller, &text).await?.into_iter().collect()),
    }
    service.list_links(caller, &filter).await
}

impl Takedown<'_> {
    /// This search, on the page that starts at `cursor`.
    fn url(&self, cursor: &str) -> String {
        let query = self.query.with("done", "").with("pending", "").with("cursor", cursor);
        query.url(&format!("{}takedown", self.page.root))
    }

    /// At first every link that could redirect again is ticked, since an owner can undo their own disable. After a
    /// refusal, those that were sent are.
    fn is_ticked(&self, id: &Uuid, state: &str) -> bool {
        if self.form.status().is_success() {
            !matches!(state, "expired" | "erased")
        } else {
            self.form.all("id").any(|sent| sent.parse() == Ok(*id))
        }
    }

    fn outcome(&self) -> Option<String> {
        let links = words::count(self.query.get("done").parse::<u64>().ok()?, "link");
        Some(match self.query.get("pending").parse() {
            Ok(by) => format!(
                "Took down {links}. A redirect node has not confirmed; it is in force by {} at the latest.",
                self.page.time(&by)
            ),
            Err(_) => format!("Took down {links}. This is in force on every redirect node."),
        })
    }
}
