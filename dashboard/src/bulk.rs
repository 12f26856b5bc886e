//! Tagging, disabling, enabling or expiring the ticked links, or all results of a search.
//!
//! The question notes where the log ended before it looked. The work changes no link that has an event after that, so it
//! touches only links that the question showed or counted, and only as they were then.
//!
//! The work goes in steps of one request each, and the form carries how far it has come. So any node can take the next
//! step, every step shows progress, and closing the page stops the work.

use askama::Template;
use axum::extract::State;
use linkstone_api::Service;
use linkstone_api_types::{LinkDetails, ListFilter};
use linkstone_command_service::{BulkChange, IfMatch, Transition};
use linkstone_domain::Time;
use linkstone_identity::Action;
use linkstone_queries::Walk;
use linkstone_service_core::{Caller, Problem, ProblemKind};
use uuid::Uuid;

use crate::{
    App,
    extract::Posted,
    failure::{Failure, PageResult},
    form::Form,
    links::{self, FILTERS},
    page::{PageContext, render},
    words,
};

const STEP_LINKS: usize = 200;
/// More than a page of the list has.
const MAX_TICKED: usize = 100;
/// Of all results, the question names so many.
const SHOWN_EXAMPLES: usize = 5;
const SHOWN_FAILURES: usize = 10;
/// The fields that say how far the work has come.
const PROGRESS: [&str; 9] =
    ["total", "after", "through", "at", "done", "unchanged", "failed", "failure", "pending"];

struct Job {
    /// As in `do`.
    name: &'static str,
    done: &'static str,
    consequence: &'static str,
    transition: Option<Transition>,
}

static JOBS: [Job; 5] = [
    Job { name: "tag", done: "tagged", consequence: "They keep their other tags.", transition: None },
    Job {
        name: "disable",
        done: "disabled",
        consequence: "They stop redirecting until they are enabled again.",
        transition: Some(Transition::Disable),
    },
    Job {
        name: "enable",
        done: "enabled",
        consequence: "Those that are disabled redirect again.",
        transition: Some(Transition::Enable),
    },
    Job {
        name: "expire",
        done: "expired",
        consequence: "They can never redirect again, and their aliases stay taken. This cannot be undone.",
        transition: Some(Transition::Expire),
    },
    Job {
        name: "erase",
        done: "erased",
        consequence: "They can never redirect again, and their destinations, titles, tags and external IDs are removed, \
                      from their histories too. This cannot be undone.",
        transition: Some(Transition::Erase),
    },
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Asking,
    Working,
    Finished,
}

#[derive(Template)]
#[template(path = "bulk.html")]
struct BulkPage<'a> {
    page: &'a PageContext,
    query: &'a Form,
    form: Form,
    job: &'static Job,
    stage: Stage,
    /// While it asks: the ticked links, or the newest of the results.
    shown: Vec<LinkDetails>,
}

pub(crate) async fn ask(State(service): App, page: PageContext, query: Form) -> PageResult {
    page.caller()?.authorize(Action::WriteLinks)?;
    count_and_ask(&service, &page, &query, Form::default()).await
}

pub(crate) async fn step(
    State(service): App,
    page: PageContext,
    query: Form,
    Posted(form): Posted,
) -> PageResult {
    let caller = page.caller()?;
    let job = job(&query)?;
    caller.authorize(Action::WriteLinks)?;
    let tags = |name| Form::default().with("tags", form.get(name)).tags();
    let change = match job.transition {
        Some(transition) => BulkChange::Switch { transition, reason: form.filled("reason") },
        None => BulkChange::Tag { add: tags("tags"), remove: tags("remove") },
    };
    if let Err(problem) = change.check(caller) {
        return count_and_ask(&service, &page, &query, form.failed_among(&["tags", "reason"], problem)).await;
    }
    let (Ok(through), Ok(at)) = (form.get("through").parse(), form.get("at").parse()) else {
        let problem =
            Problem::new(ProblemKind::OutOfDate, "not_asked", "nothing was done yet; please confirm");
        return count_and_ask(&service, &page, &query, form.failed(problem)).await;
    };
    let walk = Walk { after: number(&form, "after"), through, at };
    let (form, stage) = match change_next(&service, caller, &query, &form, walk, &change).await {
        Ok(next) => next,
        Err(problem) => (form.failed_among(&[], problem), Stage::Working),
    };
    Ok(render(form.status(), &BulkPage { page: &page, query: &query, form, job, stage, shown: Vec::new() }))
}

async fn count_and_ask(service: &Service, page: &PageContext, query: &Form, form: Form) -> PageResult {
    let caller = page.caller()?;
    let job = job(query)?;
    if job.transition == Some(Transition::Erase) {
        caller.authorize(Action::EraseLink)?;
    }
    let mut shown = Vec::new();
    let (total, walk) = if query.has("all") {
        let filters = links::filter_of(query);
        let counted = service.queries.count_links(caller, &filters).await?;
        let newest = ListFilter { limit: Some(SHOWN_EXAMPLES.to_string()), ..filters };
        shown = service.queries.list_links(caller, &newest).await?.links;
        counted
    } else {
        let walk = service.queries.start_walk().await?;
        for id in ticked(query) {
            match service.queries.get_link(caller, id).await {
                Ok(link) => shown.push(link),
                Err(problem) if problem.is_outage() => return Err(problem.into()),
                Err(_) => {}
            }
        }
        (shown.len() as u64, walk)
    };
    let form = form.with("total", total).with("through", walk.through).with("at", walk.at.to_rfc3339());
    Ok(render(form.status(), &BulkPage { page, query, form, job, stage: Stage::Asking, shown }))
}

/// Returns the form with the new progress. After an error the same step can be sent again.
async fn change_next(
    service: &Service,
    caller: &Caller,
    query: &Form,
    form: &Form,
    walk: Walk,
    change: &BulkChange,
) -> Result<(Form, Stage), Problem> {
    let (ids, next) = if query.has("all") {
        service.queries.walk_links(caller, &links::filter_of(query), walk, STEP_LINKS).await?
    } else {
        (ticked(query), None)
    };
    let results =
        service.commands.change_links_if(caller, &ids, change, &IfMatch::AsAt(walk.through)).await?;
    let mut form = form.clone();
    let mut pending = form.get("pending").parse::<Time>().ok();
    for (id, result) in ids.into_iter().zip(results) {
        let tally = match result {
            Ok(changed) => {
                pending =
                    pending.max(changed.link.enforcement.and_then(|enforcement| enforcement.enforced_by));
                if changed.is_repeat { "unchanged" } else { "done" }
            }
            Err(problem) if problem.is_outage() => return Err(problem),
            Err(problem) => {
                if form.all("failure").count() < SHOWN_FAILURES {
                    form = form.and(
                        "failure",
                        format!("{id} {}", describe_failure(service, caller, id, &problem).await),
                    );
                }
                "failed"
            }
        };
        form = form.with(tally, number(&form, tally).saturating_add(1));
    }
    let form = form.with("pending", pending.map(|time| time.to_rfc3339()).unwrap_or_default());
    Ok(match next {
        Some(walk) => (form.with("after", walk.after), Stage::Working),
        None => (form, Stage::Finished),
    })
}

/// The link's name, which has no space, and then the cause.
async fn describe_failure(service: &Service, caller: &Caller, id: Uuid, problem: &Problem) -> String {
    let name = match service.queries.get_link(caller, id).await {
        Ok(link) => link.short_url,
        Err(_) => id.to_string(),
    };
    if problem.kind == ProblemKind::OutOfDate {
        return format!("{name} It was changed after you were asked.");
    }
    format!("{name} {}", words::problem(problem))
}

fn job(query: &Form) -> PageResult<&'static Job> {
    JOBS.iter().find(|job| query.is("do", job.name)).ok_or_else(Failure::not_found)
}

fn ticked(query: &Form) -> Vec<Uuid> {
    let mut ids = Vec::new();
    for id in query.all("link").filter_map(|id| id.parse().ok()).take(MAX_TICKED) {
        if !ids.contains(&id) {
            ids.push(id);
        }
    }
    ids
}

fn number(form: &Form, name: &str) -> u64 {
    form.get(name).parse().unwrap_or(0)
}

impl BulkPage<'_> {
    fn number(&self, name: &str) -> u64 {
        number(&self.form, name)
    }

    fn handled(&self) -> u64 {
        ["done", "unchanged", "failed"].into_iter().fold(0, |sum, name| self.number(name).saturating_add(sum))
    }

    fn not_shown(&self) -> u64 {
        self.number("total").saturating_sub(self.shown.len() as u64)
    }

    /// Those that were counted, and that the search no longer finds.
    fn dropped_out(&self) -> u64 {
        self.number("total").saturating_sub(self.handled())
    }

    /// What has happened to a link that was changed.
    fn done(&self) -> &'static str {
        if self.job.transition.is_some() || !self.form.has("remove") {
            return self.job.done;
        }
        if self.form.has("tags") { "retagged" } else { "untagged" }
    }

    /// Whose links a search finds.
    fn whose(&self) -> String {
        if !self.page.sees_all_owners() {
            return format!("the team {}", self.page.team());
        }
        self.query.filled("owner").map_or("every team".to_owned(), |owner| format!("the team {owner}"))
    }

    /// What the form passes on unseen. Once the work has begun, that includes what was typed.
    fn carried(&self) -> Vec<(&'static str, &str)> {
        let typed = ["tags", "remove", "reason"].into_iter().filter(|_| self.stage != Stage::Asking);
        let names = PROGRESS.into_iter().chain(typed);
        names.flat_map(|name| self.form.all(name).map(move |value| (name, value))).collect()
    }

    /// Each link's id, its name, and what went wrong.
    fn failures(&self) -> Vec<(Uuid, String, &str)> {
        let mut failures = Vec::new();
        for failure in self.form.all("failure") {
            if let [id, name, cause] = Vec::from_iter(failure.splitn(3, ' '))[..]
                && let Ok(id) = id.parse()
            {
                failures.push((id, words::bare(name), cause));
            }
        }
        failures
    }

    fn pending_until(&self) -> Option<Time> {
        self.form.get("pending").parse().ok()
    }

    /// The filters that are filled in.
    fn filters(&self) -> Vec<(&'static str, String)> {
        let values = |name| self.query.all_filled(name).into_iter().map(move |value| (name, value));
        FILTERS.split(' ').flat_map(values).collect()
    }

    /// The page of the list that this came from. Until something is done, it has its ticks again.
    fn list_url(&self) -> String {
        let list = self.query.with("do", "").with("all", "");
        if self.stage == Stage::Asking { list } else { list.with("link", "") }.url(&self.page.root)
    }
}
