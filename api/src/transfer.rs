//! Handlers for `/v1/imports` and `/v1/exports`.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Json,
    body::{Body, HttpBody},
    extract::{RawQuery, State},
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
};
use futures_util::stream;
use linkstone_api_types::{ImportLine, ImportProgress, ImportReport, ListFilter};
use linkstone_command_service::{ImportOptions, Upload};
use linkstone_identity::Action;
use linkstone_queries::ExportFormat;
use linkstone_service_core::{Problem, ProblemKind, Result, input};
use linkstone_transfer::Format;
use serde::Deserialize;
use serde_json::json;
use tokio::{sync::watch, time::timeout};
use utoipa::{
    IntoParams,
    openapi::path::{Parameter, ParameterIn},
};

use super::extract::Parameters;
use crate::{Service, extract::Bearer, reply::Reply, reply::problem_body};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Default, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ImportQuery {
    /// Give the same report, and write nothing.
    #[param(value_type = Option<bool>)]
    dry_run: Option<String>,
    /// Where a row goes whose own host is not set up: an added domain, or `default`. Public shorteners' hosts, such as
    /// bit.ly, need none, and go to the default domain.
    domain: Option<String>,
    /// Add each such host as a domain instead. For admins.
    #[param(value_type = Option<bool>)]
    add_domains: Option<String>,
    /// `sensitive` or `insensitive`: the rule of the domains that this import adds, and of the default domain if it has
    /// no links yet. For admins.
    alias_case: Option<String>,
    /// Leave out the rows whose aliases differ only in case, and import the others.
    #[param(value_type = Option<bool>)]
    skip_clashes: Option<String>,
    /// `ROLE=NAME`, once for each column whose role the file does not make clear, such as `alias=Code` or
    /// `destination=2`. `ignore=NAME` leaves a column out, `alias=none` gives every link a new alias, and `list=NAME`
    /// chooses among a file's lists.
    #[param(value_type = Option<Vec<String>>)]
    column: Vec<String>,
    /// The encoding of a text file, such as `windows-1250`. Without it, a guess may decide titles and tags only.
    encoding: Option<String>,
    /// Make every link editable whose row does not say.
    #[param(value_type = Option<bool>)]
    editable: Option<String>,
    /// Answer at once with JSON Lines: `{"progress": {"done", "total"}}` four times a second, and last
    /// `{"report": …}` or `{"problem": {"status", "code", "detail"}}`.
    #[param(value_type = Option<bool>)]
    progress: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ExportQuery {
    /// `csv`, which is the default, or `jsonl`; both can be imported again. Or `nginx` or `netlify`, which redirect
    /// without this service, and name in comments the links that they have to leave out.
    #[param(example = "csv")]
    format: Option<String>,
}

/// The list's parameters without those for paging.
struct ExportFilters;

impl IntoParams for ExportFilters {
    fn into_params(place: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let mut parameters = ListFilter::into_params(place);
        parameters.retain(|parameter| !matches!(&*parameter.name, "limit" | "cursor"));
        parameters
    }
}

/// Import links from a file
///
/// The body is the file: another shortener's export, a spreadsheet, a list in JSON or YAML, an SQL dump, a web server's
/// redirects, or an export of this service. All of it is checked before any link is made. Sending it again makes no link twice.
#[utoipa::path(
    post, path = "/v1/imports", operation_id = "importLinks", tag = "Moving", params(ImportQuery),
    request_body(content = String, content_type = "application/octet-stream",
        example = "alias,destination\nsummer,https://example.com/summer-sale\n"),
    responses(
        (status = 200, description = "What became of the rows. Some may have failed. With `progress`, JSON Lines.",
            content((ImportReport = "application/json"), (String = "application/x-ndjson"))),
        (status = 400, description = "`invalid_body`: the upload broke off."),
        (status = 408, description = "`body_too_slow`: the upload did not begin within 4 s, stood still for a minute, or took an hour."),
        (status = 413, description = "`file_too_large`: the file is past a limit, such as 512 MiB or 2,000,000 rows."),
        (status = 415, description = "`unsupported_media_type`: the file came in a form, and not as the body."),
        (status = 422, description = "`invalid_file`: the file cannot be read as a whole. `column_needed`, \
            `encoding_needed`, `domain_needed`: nothing was written, and `detail` says what to send with the file. \
            `alias_case_conflict`: aliases \
            differ only in case, and their domain ignores case. `domain_conflict`: links of domains that have not \
            been added would take each other's alias. `invalid_domain`: `domain` has not been added."),
        (status = 429, description = "`too_many_imports`: too many are under way."),
    ),
)]
pub(super) async fn import(
    State(service): State<Arc<Service>>,
    Bearer(caller): Bearer,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Body,
) -> Reply<Response> {
    // Whatever can be refused without the file is, so that nobody sends it in vain.
    caller.authorize(Action::WriteLinks)?;
    let query = ImportQuery::parse(&query.unwrap_or_default())?;
    let with_progress = switch("progress", &query.progress)?;
    let options = ImportOptions {
        dry_run: switch("dry_run", &query.dry_run)?,
        add_domains: switch("add_domains", &query.add_domains)?,
        skip_clashes: switch("skip_clashes", &query.skip_clashes)?,
        editable: switch("editable", &query.editable)?,
        domain: query.domain,
        alias_case: query.alias_case,
        encoding: query.encoding,
        columns: query.column,
    };
    service.commands.check_import(&caller, &options).await?;
    Upload::check_size(body.size_hint().lower())?;
    if headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/")) {
        let detail =
            "send the file itself as the body, as `curl --data-binary @FILE` does, and not in a form";
        return Err(Problem::new(ProblemKind::WrongFormat, "unsupported_media_type", detail).into());
    }

    let upload = service.commands.receive(&caller, body.into_data_stream()).await?;
    if !with_progress {
        return Ok(Json(service.commands.import(&caller, upload, &options, None).await?.into_report()?)
            .into_response());
    }
    let (sender, progress) = watch::channel(ImportProgress::default());
    let import = async move {
        let import = service.commands.import(&caller, upload, &options, Some(&sender));
        service.core.acknowledged(import).await?.into_report()
    };
    let headers = [("content-type", Format::JsonLines.media_type()), ("x-accel-buffering", "no")];
    Ok((headers, progress_lines(import, progress)).into_response())
}

/// Export links
///
/// Every link that the token can see and the filters find, oldest first, as a stream. A failure on the way breaks the
/// connection, so an answer that ends properly is complete.
#[utoipa::path(
    get, path = "/v1/exports", operation_id = "exportLinks", tag = "Moving", params(ExportQuery, ExportFilters),
    responses(
        (status = 200, description = "One line for each link.",
            headers(("Content-Disposition" = String, description = "A name to save the file under.")),
            content((String = "text/csv"), (String = "application/x-ndjson"), (String = "text/plain"))),
        (status = 422, description = "`invalid_domain`: the domain has not been added."),
        (status = 503, description = "`projection_behind`: the export would miss the newest links."),
    ),
)]
pub(super) async fn export(
    State(service): State<Arc<Service>>,
    Bearer(caller): Bearer,
    Parameters(query): Parameters<ExportQuery>,
    Parameters(filter): Parameters<ListFilter>,
) -> Reply<Response> {
    let format = ExportFormat::parse(input::parameter("format", &query.format)?)?;
    let headers = [
        (header::CONTENT_TYPE, format.media_type().to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{}\"", format.file_name())),
    ];
    Ok((headers, Body::from_stream(service.queries.export_links(&caller, format, &filter).await?))
        .into_response())
}

/// The body drives the import, so a client that goes away stops it.
fn progress_lines(
    import: impl Future<Output = Result<ImportReport>> + Send + 'static,
    progress: watch::Receiver<ImportProgress>,
) -> Body {
    Body::from_stream(stream::unfold(Some((Box::pin(import), progress)), async |running| {
        let (mut import, progress) = running?;
        let (line, running) = match timeout(PROGRESS_INTERVAL, &mut import).await {
            Ok(Ok(report)) => (ImportLine::Report(report.into()), None),
            Ok(Err(problem)) => (ImportLine::Problem(problem_body(problem)), None),
            Err(_) => {
                let so_far = *progress.borrow();
                (ImportLine::Progress(so_far), Some((import, progress)))
            }
        };
        Some((Ok::<_, Infallible>(format!("{}\n", json!(line))), running))
    }))
}

impl ImportQuery {
    /// Unknown parameters are refused: a misspelt `dry_run` must not import for real.
    fn parse(query: &str) -> Result<Self> {
        let mut parsed = Self::default();
        for (name, value) in form_urlencoded::parse(query.as_bytes()).into_owned() {
            let place = match name.as_str() {
                "column" => {
                    parsed.column.push(value);
                    continue;
                }
                "dry_run" => &mut parsed.dry_run,
                "domain" => &mut parsed.domain,
                "add_domains" => &mut parsed.add_domains,
                "alias_case" => &mut parsed.alias_case,
                "skip_clashes" => &mut parsed.skip_clashes,
                "encoding" => &mut parsed.encoding,
                "editable" => &mut parsed.editable,
                "progress" => &mut parsed.progress,
                _ => {
                    return Err(Problem::invalid(
                        "the query string",
                        format_args!("has the unknown parameter {name:.64}"),
                    ));
                }
            };
            if place.replace(value).is_some() {
                return Err(Problem::invalid("the query string", format_args!("has {name} twice")));
            }
        }
        Ok(parsed)
    }
}

/// A bare `?dry_run` is on: of the two readings, it is the one that can be undone.
fn switch(name: &str, value: &Option<String>) -> Result<bool> {
    match value.as_deref().map(str::to_ascii_lowercase).as_deref() {
        None | Some("false" | "0") => Ok(false),
        Some("true" | "1" | "") => Ok(true),
        Some(_) => Err(Problem::invalid(name, "must be true or false")),
    }
}
