//! Moving in and out: an upload with a preview, and exports.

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
use linkstone_api_types::{ImportReport, RowProblem};
use linkstone_command_service::{ImportOptions, Upload};
use linkstone_identity::Action;
use linkstone_queries::ExportFormat;
use linkstone_service_core::{Caller, Problem, ProblemKind};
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
const MAX_FIELDS: usize = 5;
const MAX_FIELD_BYTES: usize = 1024;
/// The parser holds all that comes before the file in memory. This leaves room for what it reads ahead.
const MAX_BYTES_BEFORE_FILE: usize = 4 << 20;
const SHOWN_PROBLEMS: usize = 200;
/// What spreadsheets save, by region. The API and the CLI take more.
const ENCODINGS: [(&str, &str); 14] = [
    ("utf-8", "Unicode"),
    ("windows-1252", "Western European"),
    ("macintosh", "Western European, older Macs"),
    ("windows-1250", "Central European"),
    ("windows-1257", "Baltic"),
    ("windows-1251", "Cyrillic"),
    ("windows-1253", "Greek"),
    ("windows-1254", "Turkish"),
    ("windows-1255", "Hebrew"),
    ("windows-1256", "Arabic"),
    ("shift_jis", "Japanese"),
    ("euc-kr", "Korean"),
    ("gbk", "Simplified Chinese"),
    ("big5", "Traditional Chinese"),
];

#[derive(Template)]
#[template(path = "transfer.html")]
struct Transfer<'a> {
    page: &'a PageContext,
    form: &'a Form,
    domains: DomainChoices,
}

#[derive(Template)]
#[template(path = "import_report.html")]
struct ReportTemplate<'a> {
    page: &'a PageContext,
    form: &'a Form,
    report: ImportReport,
    /// Present if nothing was written yet.
    preview: Option<Uuid>,
    domains: DomainChoices,
}

pub(crate) async fn show(State(service): App, page: PageContext) -> PageResult {
    ask(&service, &page, &Form::default()).await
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
    let dry_run = !query.has("now");
    let outcome = async {
        let encoding = Upload::encoding_named(form.get("encoding"))?;
        let upload = service.commands.receive(caller, file).await?.with_encoding(encoding);
        let report = import(&service, caller, upload.clone(), &form, dry_run).await?;
        let preview = dry_run.then(Uuid::new_v4);
        if let Some(id) = preview.filter(|_| report.created > 0) {
            previews.keep(Preview { id, caller: caller.clone(), upload });
        }
        Ok((report, preview))
    };
    let outcome = outcome.await;
    answer(&service, &page, form, outcome).await
}

pub(crate) async fn confirm(
    State(service): App,
    page: PageContext,
    Extension(previews): Extension<Previews>,
    Posted(form): Posted,
) -> PageResult {
    let caller = page.caller()?;
    caller.authorize(Action::WriteLinks)?;
    let outcome = async {
        let gone = "the previewed file is no longer on this server; choose it again, and import it without a preview";
        let (id, upload) = previews
            .find(form.get("preview"), caller)
            .ok_or_else(|| Problem::new(ProblemKind::Gone, "gone", gone))?;
        let report = import(&service, caller, upload, &form, false).await?;
        previews.forget(id);
        Ok((report, None))
    };
    let outcome = outcome.await;
    answer(&service, &page, form, outcome).await
}

pub(crate) async fn export(State(service): App, page: PageContext, query: Form) -> PageResult {
    let (caller, format) = (page.caller()?, ExportFormat::parse(query.filled("format").as_deref())?);
    let lines = service
        .queries
        .export_links(caller, format, &crate::links::filters(&service, caller, &query).await?)
        .await?;
    Ok(attachment(&format.file_name(), format.media_type(), Body::from_stream(lines)))
}

async fn import(
    service: &Service,
    caller: &Caller,
    upload: Upload,
    form: &Form,
    dry_run: bool,
) -> Result<ImportReport, Problem> {
    service
        .commands
        .import(caller, upload, &ImportOptions { dry_run, domain: form.filled("domain") }, None)
        .await
}

async fn answer(
    service: &Service,
    page: &PageContext,
    form: Form,
    outcome: Result<(ImportReport, Option<Uuid>), Problem>,
) -> PageResult {
    match outcome {
        Ok((report, preview)) => Ok(render(
            StatusCode::OK,
            &ReportTemplate { page, form: &form, report, preview, domains: DomainChoices::of(service).await },
        )),
        Err(problem) => {
            let field = if problem.field == Some("domain") { "domain" } else { "file" };
            ask(service, page, &form.failed(Problem { field: Some(field), ..problem })).await
        }
    }
}

async fn ask(service: &Service, page: &PageContext, form: &Form) -> PageResult {
    page.caller()?;
    Ok(render(form.status(), &Transfer { page, form, domains: DomainChoices::of(service).await }))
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
