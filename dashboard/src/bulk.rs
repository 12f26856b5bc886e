//! Tagging, disabling, enabling or expiring the ticked links, or all results of a search.
//!
//! The work goes in steps of one request each, and the form carries how far it has come. So any node can take the next
//! step, every step shows progress, and closing the page stops the work.

use askama::Template;
use axum::{extract::State, http::StatusCode};
use linkstone_api::Service;
use linkstone_command_service::{BulkChange, Transition};
use linkstone_domain::Time;
use linkstone_identity::Action;
use linkstone_queries::Walk;
use linkstone_service_core::{Caller, Problem};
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
const SHOWN_FAILURES: usize = 5;
/// The fields that say how far the work has come.
const PROGRESS: [&str; 7] = ["total", "after", "through", "done", "failed", "failure", "pending"];

struct Job {
    /// As in `do`.
    name: &'static str,
    done: &'static str,
    consequence: &'static str,
    transition: Option<Transition>,
}

static JOBS: [Job; 4] = [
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
}

/// Counts the links, and asks.
pub(crate) async fn ask(State(service): App, page: PageContext, query: Form) -> PageResult {
    let (caller, job) = (page.caller()?, job(&query)?);
    caller.authorize(Action::WriteLinks)?;
    let form = if query.has("all") {
        let (total, walk) =
            service.queries.count_links(caller, &links::filters(&service, caller, &query).await?).await?;
        Form::default().with("total", total).with("through", walk.through)
    } else {
        Form::default().with("total", ticked(&query).len())
    };
    Ok(render(StatusCode::OK, &BulkPage { page: &page, query: &query, form, job, stage: Stage::Asking }))
}

pub(crate) async fn step(
    State(service): App,
    page: PageContext,
    query: Form,
    Posted(form): Posted,
) -> PageResult {
    let (caller, job) = (page.caller()?, job(&query)?);
    caller.authorize(Action::WriteLinks)?;
    let tags = |name| Form::default().with("tags", form.get(name)).tags();
    let change = match job.transition {
        Some(transition) => BulkChange::Switch { transition, reason: form.filled("reason") },
        None => BulkChange::Tag { add: tags("tags"), remove: tags("remove") },
    };
    let (form, stage) = match change.check(caller) {
        Err(problem) => (form.failed_among(&["tags", "reason"], problem), Stage::Asking),
        Ok(()) => match change_next(&service, caller, &query, &form, &change).await {
            Ok(next) => next,
            Err(problem) => (form.failed_among(&[], problem), Stage::Working),
        },
    };
    Ok(render(form.status(), &BulkPage { page: &page, query: &query, form, job, stage }))
}

/// Returns the form with the new progress. After an error the same step can be sent again.
async fn change_next(
    service: &Service,
    caller: &Caller,
    query: &Form,
    form: &Form,
    change: &BulkChange,
) -> Result<(Form, Stage), Problem> {
    let (ids, next) = if query.has("all") {
        let walk = Walk { after: number(form, "after"), through: number(form, "through") };
        service
            .queries
            .walk_links(caller, &links::filters(service, caller, query).await?, walk, STEP_LINKS)
            .await?
    } else {
        (ticked(query), None)
    };
    let (mut form, mut pending) = (form.clone(), form.get("pending").parse::<Time>().ok());
    let (mut done, mut failed) = (number(&form, "done"), number(&form, "failed"));
    for (id, result) in ids.iter().zip(service.commands.change_links(caller, &ids, change).await?) {
        match result {
            Ok(link) => {
                done = done.saturating_add(1);
                pending =
                    pending.max(link.enforcement.as_ref().and_then(|enforcement| enforcement.enforced_by));
            }
            Err(problem) if problem.is_outage() => return Err(problem),
            Err(problem) => {
                failed = failed.saturating_add(1);
                if form.all("failure").count() < SHOWN_FAILURES {
                    form = form.and("failure", format!("{id} {}", words::problem(&problem)));
                }
            }
        }
    }
    let form = form.with("done", done).with("failed", failed);
    let form = form.with("pending", pending.map(|time| time.to_rfc3339()).unwrap_or_default());
    Ok(match next {
        Some(walk) => (form.with("after", walk.after), Stage::Working),
        None => (form, Stage::Finished),
    })
}

fn job(query: &Form) -> PageResult<&'static Job> {
    JOBS.iter().find(|job| query.is("do", job.name)).ok_or_else(Failure::not_found)
}

fn ticked(query: &Form) -> Vec<Uuid> {
    query.all("link").filter_map(|id| id.parse().ok()).collect()
}

fn number(form: &Form, name: &str) -> u64 {
    form.get(name).parse().unwrap_or(0)
}

impl BulkPage<'_> {
    fn number(&self, name: &str) -> u64 {
        number(&self.form, name)
    }

    fn handled(&self) -> u64 {
        self.number("done").saturating_add(self.number("failed"))
    }

    /// What the form passes on unseen. Once the work has begun, that includes what was typed.
    fn carried(&self) -> Vec<(&'static str, &str)> {
        let typed = ["tags", "remove", "reason"].into_iter().filter(|_| self.stage != Stage::Asking);
        PROGRESS
            .into_iter()
            .chain(typed)
            .flat_map(|name| self.form.all(name).map(move |value| (name, value)))
            .collect()
    }

    /// Each link's id, and what went wrong.
    fn failures(&self) -> Vec<(Uuid, &str)> {
        let failures = self.form.all("failure").filter_map(|failure| failure.split_once(' '));
        failures.filter_map(|(id, cause)| Some((id.parse().ok()?, cause))).collect()
    }

    fn pending_until(&self) -> Option<Time> {
        self.form.get("pending").parse().ok()
    }

    /// The filters that are filled in.
    fn filters(&self) -> Vec<(&'static str, &str)> {
        FILTERS
            .split(' ')
            .filter(|name| self.query.has(name))
            .map(|name| (name, self.query.get(name)))
            .collect()
    }

    fn list_url(&self) -> String {
        self.filters()
            .into_iter()
            .fold(Form::default(), |form, (name, value)| form.and(name, value))
            .url(&self.page.root)
    }
}
