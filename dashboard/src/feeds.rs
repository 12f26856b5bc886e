//! Feeds: how they keep up, and making, changing, pausing, testing and deleting them.

use std::time::Duration;

use askama::Template;
use axum::extract::State;
use linkstone_api::Service;
use linkstone_api_types::{FeedDraft, FeedEdit, FeedTest, FeedView};
use linkstone_feeds::{ANY_TYPE, ITEM_TYPES};
use linkstone_identity::{Action, EVERY_OWNER};
use linkstone_service_core::{Problem, ProblemKind};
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

#[derive(Template)]
#[template(path = "feed.html")]
struct EditTemplate<'a> {
    page: &'a PageContext,
    form: &'a Form,
    feed: &'a FeedView,
}

enum Outcome {
    Nothing,
    Created(Box<FeedView>),
    Tested(FeedTest),
}

pub(crate) async fn list(State(service): App, page: PageContext) -> PageResult {
    show(&service, &page, &Form::default(), Outcome::Nothing).await
}

/// Answers with the page itself, since a redirect would have to carry the secret.
pub(crate) async fn create(State(service): App, page: PageContext, Posted(form): Posted) -> PageResult {
    let draft = FeedDraft {
        types: form.all_filled("types"),
        tag: form.filled("tag"),
        url: form.filled("url"),
        owner: form.filled("owner"),
    };
    match service.feeds.create_feed(page.caller()?, draft).await {
        Ok(feed) => show(&service, &page, &Form::default(), Outcome::Created(Box::new(feed))).await,
        Err(problem) => {
            show(&service, &page, &form.failed_among(&["types", "tag", "url"], problem), Outcome::Nothing)
                .await
        }
    }
}

pub(crate) async fn ask_to_edit(State(service): App, page: PageContext, Id(id): Id<Uuid>) -> PageResult {
    let feed = load_to_manage(&service, &page, id).await?;
    let mut form = Form::default();
    for (name, value) in [("tag", &feed.tag), ("url", &feed.url)] {
        let value = value.as_deref().unwrap_or_default();
        form = form.and(name, value).and(&format!("shown_{name}"), value);
    }
    for kind in &feed.types {
        form = form.and("types", kind).and("shown_types", kind);
    }
    Ok(render(form.status(), &EditTemplate { page: &page, form: &form, feed: &feed }))
}

/// Only what was edited is sent on, so that a page which has been open for long undoes nobody's change.
pub(crate) async fn edit(
    State(service): App,
    page: PageContext,
    Id(id): Id<Uuid>,
    Posted(form): Posted,
) -> PageResult {
    let before = load_to_manage(&service, &page, id).await?;
    let is_edited = |name: &str| {
        let [mut typed, mut shown] = [name, &format!("shown_{name}")].map(|name| form.all_filled(name));
        typed.sort();
        shown.sort();
        typed != shown
    };
    let edit = FeedEdit {
        types: is_edited("types").then(|| form.all_filled("types")),
        tag: is_edited("tag").then(|| form.filled("tag")),
        url: is_edited("url").then(|| form.filled("url")),
        ..FeedEdit::default()
    };
    match service.feeds.edit_feed(page.caller()?, id, edit).await {
        Ok(feed) if feed.secret.is_some() => {
            show(&service, &page, &Form::default(), Outcome::Created(Box::new(feed))).await
        }
        Ok(feed) if (&feed.types, &feed.tag, &feed.url) == (&before.types, &before.tag, &before.url) => {
            Ok(page.tell("feeds", "This form held no change."))
        }
        Ok(feed) if feed.paused => Ok(page.tell("feeds", "The feed is changed. It is still paused.")),
        Ok(_) => Ok(page.tell("feeds", "The feed is changed.")),
        Err(problem) => {
            let form = form.failed_among(&["types", "tag", "url"], problem);
            Ok(render(form.status(), &EditTemplate { page: &page, form: &form, feed: &before }))
        }
    }
}

pub(crate) async fn pause(
    State(service): App,
    page: PageContext,
    Id(id): Id<Uuid>,
    Posted(form): Posted,
) -> PageResult {
    let feed = load_to_manage(&service, &page, id).await?;
    if form.has("url") && feed.url != form.filled("url") {
        let detail = "the feed’s address was changed while this page was open, so nothing was done";
        return Err(Problem::new(ProblemKind::OutOfDate, "changed_since", detail).into());
    }
    let edit = FeedEdit { paused: Some(!form.is("to", "resume")), ..FeedEdit::default() };
    let feed = service.feeds.edit_feed(page.caller()?, id, edit).await?;
    let news =
        if feed.paused { "The webhook is paused, and its items wait." } else { "The webhook is resumed." };
    Ok(page.tell("feeds", news))
}

pub(crate) async fn test(State(service): App, page: PageContext, Id(id): Id<Uuid>, _: Posted) -> PageResult {
    let outcome = service.feeds.test_feed(page.caller()?, id).await?;
    show(&service, &page, &Form::default(), Outcome::Tested(outcome)).await
}

pub(crate) async fn ask_to_delete(State(service): App, page: PageContext, Id(id): Id<Uuid>) -> PageResult {
    let feed = load_to_manage(&service, &page, id).await?;
    let confirm = Confirm {
        page: &page,
        question: format!(
            "Delete this feed of {}, with its {}?",
            whose(&feed),
            words::count(feed.kept_items, "item")
        ),
        consequence: "Programs that read it stop working, and nothing more is posted. Links, their history and their clicks stay.",
        button: "Delete feed",
        back: "feeds".to_owned(),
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

async fn load_to_manage(service: &Service, page: &PageContext, id: Uuid) -> PageResult<FeedView> {
    let caller = page.caller()?;
    caller.authorize(Action::ManageFeedsOf(caller.owner()))?;
    Ok(service.feeds.get_feed(caller, id).await?)
}

async fn show(service: &Service, page: &PageContext, form: &Form, outcome: Outcome) -> PageResult {
    let caller = page.caller()?;
    let (feeds, lag) = tokio::join!(service.feeds.list_feeds(caller), service.feeds.feeds_lag(caller));
    let lag = lag.ok().filter(|lag| *lag > USUAL_LAG);
    let may_manage = caller.can(Action::ManageFeedsOf(caller.owner()));
    Ok(render(form.status(), &FeedsTemplate { page, form, outcome, feeds: feeds?, lag, may_manage }))
}

fn whose(feed: &FeedView) -> &str {
    if feed.owner == EVERY_OWNER { "every team" } else { &feed.owner }
}

/// In a new form clicks are ticked, since they are what most feeds are for.
fn is_ticked(form: &Form, kind: &str) -> bool {
    if form.is_empty() { kind == ITEM_TYPES[0] } else { form.all("types").any(|sent| sent == kind) }
}

fn all_types() -> impl Iterator<Item = &'static str> {
    ITEM_TYPES.into_iter().chain([ANY_TYPE])
}

fn label(kind: &str) -> String {
    kind.strip_prefix("link.").map_or("Everything".to_owned(), |kind| words::capital(&kind.replace('_', " ")))
}

/// Why a webhook is paused, and what to do.
pub(crate) fn why_paused(feed: &FeedView) -> Option<String> {
    let cause = feed.delivery.as_ref()?.paused_because.as_deref()?;
    let keeper =
        feed.kept_by.as_ref().or(feed.made_by.as_ref()).map(|keeper| keeper.name()).unwrap_or_default();
    Some(match cause {
        "maker_left" => format!(
            "It was set up by {keeper}, who no longer has this team. Resume it only if its address is the team’s own."
        ),
        "receiver_gone" => {
            "The receiver answered 410 Gone. Give it another address and resume it, or delete it.".to_owned()
        }
        _ => "Its items wait until it is resumed.".to_owned(),
    })
}
