//! Moving in and out: an upload with a preview, and exports.

mod choices;
mod previews;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use askama::Template;
use axum::{
    Extension,
    body::Body,
    extract::{FromRequest, Multipart, Request, State, multipart::Field},
    http::StatusCode,
};
use futures_util::StreamExt;
use linkstone_api::Service;
use linkstone_api_types::{ImportReport, ImportShape, RowProblem};
use linkstone_command_service::{ImportOutcome, ImportQuestion, ImportTopic};
use linkstone_identity::Action;
use linkstone_queries::ExportFormat;
use linkstone_service_core::{Problem, ProblemKind};
use linkstone_transfer::MAX_FILE_BYTES;
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use self::previews::Preview;
pub(crate) use self::previews::Previews;
use crate::{
    App,
    extract::Posted,
    failure::{Failure, PageResult},
    form::{BODY_TIMEOUT, Form},
    links::DomainChoices,
    page::{PageContext, attachment, render},
    words,
};

/// A little more than a file may have, so that the service is the one to say what is too large.
pub(crate) const MAX_BODY_BYTES: usize = MAX_FILE_BYTES as usize + (1 << 20);
/// With the file, which comes last.
const MAX_FIELDS: usize = 8;
const MAX_FIELD_BYTES: usize = 1024;
/// The parser holds all that comes before the file in memory. This leaves room for what it reads ahead.
const MAX_BYTES_BEFORE_FILE: usize = 4 << 20;
const SHOWN_PROBLEMS: usize = 200;

#[derive(Template)]
#[template(path = "transfer.html")]
struct Transfer<'a> {
    page: &'a PageContext,
    form: &'a Form,
}

#[derive(Template)]
#[template(path = "import_report.html")]
struct ReportTemplate<'a> {
    page: &'a PageContext,
    form: &'a Form,
    /// One of these two is present.
    report: Option<&'a ImportReport>,
    question: Option<&'a ImportQuestion>,
    shape: &'a ImportShape,
    /// Present if nothing was written yet.
    preview: Option<Uuid>,
    domains: DomainChoices,
}

pub(crate) async fn show(page: PageContext) -> PageResult {
    ask(&page, &Form::default())
}

/// Previews the file, or with `?now` imports it at once.
pub(crate) async fn upload(
    State(service): App,
    page: PageContext,
    Extension(previews): Extension<Previews>,
    query: Form,
    request: Request,
) -> PageResult {
    let caller = page.caller()?;
    // Before a byte of the body is buffered.
    caller.authorize(Action::WriteLinks)?;
    let _room = service.core.budget.reserve(&caller.payer(), MAX_BYTES_BEFORE_FILE)?;
    let file_has_begun = Arc::new(AtomicBool::new(false));
    let request = request.map(|body| limited_until(file_has_begun.clone(), body));
    let mut parts = Multipart::from_request(request, &()).await.map_err(|_| not_this_form())?;
    let (mut form, mut fields, deadline) = (Form::default(), 0, Instant::now() + BODY_TIMEOUT);
    let file = loop {
        let field = timeout_at(deadline, parts.next_field()).await.ok().and_then(|field| field.ok()?);
        let field = field.filter(|_| fields < MAX_FIELDS).ok_or_else(not_this_form)?;
        let name = field.name().unwrap_or_default().to_owned();
        if name == "file" {
            break field;
        }
        let value = timeout_at(deadline, text(field)).await.ok().flatten().ok_or_else(not_this_form)?;
        (form, fields) = (form.with(&name, value), fields + 1);
    };
    file_has_begun.store(true, Relaxed);
    page.check_csrf(form.get("csrf"))?;

    let form = form.with("name", file.file_name().unwrap_or_default());
    let received = async {
        service.commands.check_import(caller, &choices::options(&form, true)).await?;
        service.commands.receive(caller, file).await
    };
    match received.await {
        Ok(upload) => {
            let preview = Preview { id: Uuid::new_v4(), caller: caller.clone(), upload };
            run(&service, &page, &previews, preview, form, !query.has("now")).await
        }
        Err(problem) => refuse(&page, form, problem),
    }
}

/// Imports the previewed file, or with `again` previews it with other choices.
pub(crate) async fn confirm(
    State(service): App,
    page: PageContext,
    Extension(previews): Extension<Previews>,
    Posted(form): Posted,
) -> PageResult {
    let caller = page.caller()?;
    caller.authorize(Action::WriteLinks)?;
    let Some(preview) = previews.find(form.get("preview"), caller) else {
        let gone = "the previewed file is no longer on this server; choose it again, and import it without a preview";
        return refuse(&page, form, Problem::new(ProblemKind::Gone, "gone", gone));
    };
    let dry_run = form.has("again");
    // A slip in the menus does not cost the file.
    if dry_run
        && let Err(problem) = service.commands.check_import(caller, &choices::options(&form, true)).await
        && problem.detail.starts_with("column")
    {
        let form = form.with("column", "").failed(Problem { field: Some("column"), ..problem });
        return run(&service, &page, &previews, preview, form, true).await;
    }
    run(&service, &page, &previews, preview, form, dry_run).await
}

pub(crate) async fn export(State(service): App, page: PageContext, query: Form) -> PageResult {
    let (caller, format) = (page.caller()?, ExportFormat::parse(query.filled("format").as_deref())?);
    let lines = service.queries.export_links(caller, format, &crate::links::filter_of(&query)).await?;
    Ok(attachment(&format.file_name(), format.media_type(), Body::from_stream(lines)))
}

/// The file is kept for as long as nothing has been written.
async fn run(
    service: &Service,
    page: &PageContext,
    previews: &Previews,
    preview: Preview,
    form: Form,
    dry_run: bool,
) -> PageResult {
    let options = choices::options(&form, dry_run);
    let outcome = match service.commands.import(page.caller()?, preview.upload.clone(), &options, None).await
    {
        Ok(outcome) => outcome,
        Err(problem) => return refuse(page, form, problem),
    };
    let (report, question, shape) = match &outcome {
        ImportOutcome::Report(report) => (Some(&**report), None, &report.read_as),
        ImportOutcome::Question(question) => (None, Some(question), &question.shape),
    };
    let id = preview.id;
    let is_pending = dry_run || question.is_some();
    if is_pending {
        previews.keep(preview);
    } else {
        previews.forget(id);
    }
    let domains = DomainChoices::of(service, page).await;
    let template = ReportTemplate {
        page,
        form: &form,
        report,
        question,
        shape,
        preview: is_pending.then_some(id),
        domains,
    };
    Ok(render(if question.is_some() { StatusCode::UNPROCESSABLE_ENTITY } else { form.status() }, &template))
}

fn refuse(page: &PageContext, form: Form, problem: Problem) -> PageResult {
    ask(page, &form.failed(Problem { field: Some("file"), ..problem }))
}

fn ask(page: &PageContext, form: &Form) -> PageResult {
    page.caller()?;
    Ok(render(form.status(), &Transfer { page, form }))
}

fn shown(problems: &[RowProblem]) -> &[RowProblem] {
    &problems[..problems.len().min(SHOWN_PROBLEMS)]
}

fn not_this_form() -> Failure {
    Failure::new(ProblemKind::Malformed, "the upload broke off, or did not come from this page's form")
}

/// The body, which fails if too much of it comes before the file has begun.
fn limited_until(file_has_begun: Arc<AtomicBool>, body: Body) -> Body {
    let mut bytes = 0;
    Body::from_stream(body.into_data_stream().map(move |chunk| {
        let chunk = chunk?;
        bytes += chunk.len();
        if bytes > MAX_BYTES_BEFORE_FILE && !file_has_begun.load(Relaxed) {
            return Err(axum::Error::new("too much comes before the file"));
        }
        Ok(chunk)
    }))
}

async fn text(mut field: Field<'_>) -> Option<String> {
    let mut bytes = Vec::new();
    while let Some(chunk) = field.chunk().await.ok()? {
        bytes.extend(chunk);
        if bytes.len() > MAX_FIELD_BYTES {
            return None;
        }
    }
    String::from_utf8(bytes).ok()
}

impl Transfer<'_> {
    fn max_mebibytes(&self) -> u64 {
        MAX_FILE_BYTES >> 20
    }
}

impl ReportTemplate<'_> {
    /// The hosts that are not set up, if the question is about such.
    fn unknown_hosts(&self) -> Option<Vec<&str>> {
        let ImportTopic::Hosts(hosts) = &self.question?.topic else { return None };
        Some(hosts.iter().map(|host| host.as_str()).collect())
    }

    /// Whether the domain can still be made to tell case apart, if the question is about case.
    fn is_case_open(&self) -> Option<bool> {
        let ImportTopic::Case { is_rule_open } = self.question?.topic else { return None };
        Some(is_rule_open)
    }

    fn asks_for_encoding(&self) -> bool {
        self.question.is_some_and(|question| matches!(question.topic, ImportTopic::Encoding))
    }

    /// Sending the menus confirms every column, so they are not offered while a doubt about one may lie ahead.
    fn offers_columns(&self) -> bool {
        self.preview.is_some() && !self.asks_for_encoding() && !self.shape.columns.is_empty()
    }

    fn asks_for_columns(&self) -> bool {
        self.question.is_some_and(|question| matches!(question.topic, ImportTopic::Columns))
    }
}
