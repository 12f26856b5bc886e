//! For admins: the forms on a domain's page for its brand and its well-known files.

use axum::{
    body::{Body, to_bytes},
    extract::{FromRequest, Multipart, Request, State},
    http::header,
    response::IntoResponse,
};
use linkstone_api::Meter;
use linkstone_api_types::{BrandEdit, DomainEdit, logo_file, logo_url};
use linkstone_service_core::{InvalidLogo, Problem, ProblemKind};

use crate::{
    App, domains,
    extract::{Id, Posted, Sent},
    failure::{Failure, PageResult},
    form::{BODY_TIMEOUT, Form},
    page::PageContext,
};

/// Room for a photo that was chosen by mistake, so that the form can come back and say what is wrong with it.
const MAX_UPLOAD_BYTES: usize = 2 << 20;
const MAX_FIELDS: usize = 16;
const FIELDS: [&str; 4] = ["brand.name", "brand.logo", "brand.color", "brand.language"];

pub(crate) async fn change(
    State(service): App,
    page: PageContext,
    Id(name): Id<String>,
    request: Request,
) -> PageResult {
    // Only an admin gets past this, and no byte of the upload has been read.
    let domain = service.management.domain(page.caller()?, &name).await?;
    let (form, file) = read_upload(request).await?;
    page.check_csrf(form.get("csrf"))?;
    service.core.check_not_revoked(page.caller()?).await?;

    let mut brand = BrandEdit {
        name: form.edited("brand.name"),
        logo: form.has("remove_logo").then_some(None),
        color: form.edited("brand.color"),
        language: form.edited("brand.language"),
    };
    if !file.is_empty() {
        brand.logo = Some(Some(logo_url(&file)));
    }
    let edit = DomainEdit { brand: Some(Some(brand)), ..DomainEdit::default() };
    match domains::save(&service, &page, &name, &edit).await {
        Ok(response) => Ok(response),
        Err(problem) => domains::draw(&service, &page, domain, &form.failed_among(&FIELDS, problem)).await,
    }
}

/// The dashboard is not on the domain, so it cannot show the logo from there.
pub(crate) async fn logo(State(service): App, page: PageContext, Id(name): Id<String>) -> PageResult {
    let domain = service.management.domain(page.caller()?, &name).await?;
    let file = domain.brand.logo.as_deref().and_then(logo_file).ok_or_else(Failure::not_found)?;
    Ok(([(header::CONTENT_TYPE, "image/png")], file).into_response())
}

pub(crate) async fn change_file(
    State(service): App,
    page: PageContext,
    Id(name): Id<String>,
    Posted(form): Posted,
) -> PageResult {
    let domain = service.management.domain(page.caller()?, &name).await?;
    let file = form.get("file").trim();
    // A browser sends every line break as two characters.
    let text = form.get("well_known").replace("\r\n", "\n");
    let is_removal = form.has("remove");
    let saved = if !is_removal && text.trim().is_empty() {
        Err(Problem::invalid("well_known", "has no text"))
    } else {
        let files = domain.well_known_with([(file, (!is_removal).then_some(text))]);
        let edit = DomainEdit { well_known: Some(Some(files)), ..DomainEdit::default() };
        domains::save(&service, &page, &name, &edit).await
    };
    match saved {
        Ok(response) => Ok(response),
        Err(problem) => {
            domains::draw(&service, &page, domain, &form.failed_among(&["well_known"], problem)).await
        }
    }
}

/// The form's fields, and the bytes of its logo. Those are empty if no file was chosen.
async fn read_upload(request: Request) -> PageResult<(Form, Vec<u8>)> {
    if let Some(Sent(form)) = request.extensions().get().filter(|Sent(form)| !form.is_empty()) {
        return Ok((form.clone(), Vec::new()));
    }
    let broken = || {
        Failure::new(ProblemKind::Malformed, "the upload broke off, or did not come from this page's form")
    };
    let (request, body) = request.into_parts();
    Meter::admit_body(&request.extensions, &body, MAX_UPLOAD_BYTES)?;
    let body =
        tokio::time::timeout(BODY_TIMEOUT, to_bytes(body, MAX_UPLOAD_BYTES)).await.map_err(|_| broken())?;
    let body = body
        .map_err(|_| Failure::new(ProblemKind::TooLarge, &format!("the logo {}", InvalidLogo::TooLarge)))?;
    let request = Request::from_parts(request, Body::from(body));
    let mut parts = Multipart::from_request(request, &()).await.map_err(|_| broken())?;

    let mut form = Form::default();
    let mut file = Vec::new();
    for _ in 0..MAX_FIELDS {
        let Some(field) = parts.next_field().await.map_err(|_| broken())? else { return Ok((form, file)) };
        let name = field.name().unwrap_or_default().to_owned();
        if name == "brand.logo" {
            file = field.bytes().await.map_err(|_| broken())?.into();
        } else {
            form = form.and(&name, field.text().await.map_err(|_| broken())?);
        }
    }
    Err(broken())
}
