//! Feeds: how they keep up, and making, testing and deleting them.

use std::time::Duration;

use askama::Template;
use axum::extract::State;
use linkstone_api::Service;
use linkstone_api_types::{FeedDraft, FeedTest, FeedView};
use linkstone_feeds::ITEM_TYPES;
use linkstone_identity::Action;
use uuid::Uuid;

use crate::{
    App,
    confirm::Confirm,
    extract::{Id, Posted},
    failure::PageResult,
    form::Form,
    page::{PageContext, render},
    words,
};

/// An item is expected in its feed within this time.
const USUAL_LAG: Duration = Duration::from_secs(5);

#[derive(Template)]
#[template(path = "feeds.html")]
struct FeedsTemplate<'a> {
    page: &'a PageContext,
    form: &'a Form,
    outcome: Outcome,
    feeds: Vec<FeedView>,
    /// How far all feeds trail the logs, if further than usual.
    lag: Option<Duration>,
    may_manage: bool,
}

enum Outcome {
    Nothing,
    Created(Box<FeedView>),
    Tested(FeedTest),
}

pub(crate) async fn list(State(service): App, page: PageContext, query: Form) -> PageResult {
    show(&service, &page, &query, Outcome::Nothing).await
}

/// Answers with the page itself, since a redirect would have to carry the secret.
pub(crate) async fn create(State(service): App, page: PageContext, Posted(form): Posted) -> PageResult {
    let mut draft = FeedDraft::default();
    (draft.types, draft.tag, draft.url) =
        (form.all("types").map(str::to_owned).collect(), form.filled("tag"), form.filled("url"));
    match service.feeds.create_feed(page.caller()?, draft).await {
        Ok(feed) => show(&service, &page, &Form::default(), Outcome::Created(Box::new(feed))).await,
        Err(problem) => {
            show(&service, &page, &form.failed_among(&["types", "tag", "url"], problem), Outcome::Nothing)
                .await
        }
    }
}

pub(crate) async fn test(State(service): App, page: PageContext, Id(id): Id<Uuid>, _: Posted) -> PageResult {
    let outcome = service.feeds.test_feed(page.caller()?, id).await?;
    show(&service, &page, &Form::default(), Outcome::Tested(outcome)).await
}

pub(crate) async fn ask_to_delete(State(service): App, page: PageContext, Id(id): Id<Uuid>) -> PageResult {
    let caller = page.caller()?;
    caller.authorize(Action::ManageFeedsOf(caller.owner()))?;
    let feed = service.feeds.get_feed(caller, id).await?;
    let confirm = Confirm {
        page: &page,
        question: format!(
            "Delete this feed of {}, with its {}?",
            feed.owner,
            words::count(feed.kept_items, "item")
        ),
        consequence: "Programs that read it stop working, and nothing more is posted. Links, their history and their clicks stay.",
        button: "Delete feed",
        back: "feeds".to_owned(),
        reason: None,
    };
    Ok(confirm.show())
}

pub(crate) async fn delete(
    State(service): App,
    page: PageContext,
    Id(id): Id<Uuid>,
    _: Posted,
) -> PageResult {
    service.feeds.delete_feed(page.caller()?, id).await?;
    Ok(page.tell("feeds", "The feed is deleted."))
}

async fn show(service: &Service, page: &PageContext, form: &Form, outcome: Outcome) -> PageResult {
    let caller = page.caller()?;
    let (feeds, lag) = tokio::join!(service.feeds.list_feeds(caller), service.feeds.feeds_lag(caller));
    let (lag, may_manage) =
        (lag.ok().filter(|lag| *lag > USUAL_LAG), caller.can(Action::ManageFeedsOf(caller.owner())));
    Ok(render(form.status(), &FeedsTemplate { page, form, outcome, feeds: feeds?, lag, may_manage }))
}

impl FeedsTemplate<'_> {
    /// Clicks are what most feeds are for.
    fn is_ticked(&self, kind: &str) -> bool {
        if self.form.status().is_success() {
            kind == ITEM_TYPES[0]
        } else {
            self.form.all("types").any(|sent| sent == kind)
        }
    }

    fn label(&self, kind: &str) -> String {
        kind.strip_prefix("link.")
            .map_or("Everything".to_owned(), |kind| words::capital(&kind.replace('_', " ")))
    }
}
