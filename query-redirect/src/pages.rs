//! The pages that a visitor can get in place of a redirect, in the domain's brand and the visitor's language.
//!
//! They need no script, and load nothing but the domain's logo.

mod about;

use std::time::Duration;

use askama::Template;
use bytes::Bytes;
use http::{HeaderValue, StatusCode, header, request::Parts};
use linkstone_domain::{Brand, Color, Domains};
use quick_cache::{Weighter, sync::Cache};

use crate::{
    Languages,
    files::LOGO_PATH,
    form::HiddenFields,
    languages::Language,
    response::{self, Response},
};

/// It has no `form-action`, which browsers also apply to the redirect that follows the form.
const CONTENT_POLICY: HeaderValue = HeaderValue::from_static(
    "default-src 'none'; style-src 'unsafe-inline'; img-src 'self'; base-uri 'none'; frame-ancestors 'none'",
);
const BUTTON_WITHOUT_BRAND: Color = Color([0x1d, 0x4e, 0xd8]);
const KEPT_NOTICES: usize = 1024;
const KEPT_NOTICE_BYTES: u64 = 4 << 20;

static NO_BRAND: Brand = Brand { name: None, logo: None, color: None, language: None };

pub struct Pages {
    languages: Languages,
    /// The base URL's path, beneath which the default domain has its logo.
    base_path: String,
    /// Anyone can ask for a 404 as often as they like, so each is drawn once.
    notices: Cache<(Notice, LookKey), Bytes, ByBytes>,
}

/// In the extensions of a response that asks the visitor to send a form.
#[derive(Clone, Copy)]
pub struct IsForm;

/// How the pages look to one visitor on one domain.
pub(crate) struct Look<'a> {
    pages: &'a Pages,
    brand: &'a Brand,
    is_default_domain: bool,
    language: &'a Language,
}

/// All that a [`Look`] depends on, to keep a page by.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct LookKey {
    brand: Brand,
    is_default_domain: bool,
    language: usize,
}

/// A page that says nothing of the request.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Notice {
    NotFound,
    Unavailable,
}

#[derive(Clone)]
struct ByBytes;

#[derive(Template)]
#[template(path = "notice.html")]
struct NoticePage<'a> {
    look: &'a Look<'a>,
    title: String,
    text: String,
}

#[derive(Template)]
#[template(path = "password.html")]
struct PasswordForm<'a> {
    look: &'a Look<'a>,
    title: String,
    hidden: HiddenFields<'a>,
    complaint: Option<String>,
}

#[derive(Template)]
#[template(path = "continue.html")]
struct ContinueForm<'a> {
    look: &'a Look<'a>,
    title: String,
    hidden: HiddenFields<'a>,
}

impl Pages {
    pub fn new(languages: Languages, base_path: String) -> Self {
        Self { languages, base_path, notices: Cache::with_weighter(KEPT_NOTICES, KEPT_NOTICE_BYTES, ByBytes) }
    }

    pub(crate) fn look<'a>(&'a self, domains: &'a Domains, authority: &str, request: &Parts) -> Look<'a> {
        let domain = domains.serving(authority);
        let brand = domain.and_then(|domain| domains.brand(domain)).unwrap_or(&NO_BRAND);
        let accepted = request.headers.get(header::ACCEPT_LANGUAGE).and_then(|value| value.to_str().ok());
        let language = self.languages.choose(accepted.unwrap_or(""), brand.language.as_deref());
        Look { pages: self, brand, is_default_domain: domain == Some(None), language }
    }
}

impl Look<'_> {
    pub fn key(&self) -> LookKey {
        LookKey {
            brand: self.brand.clone(),
            is_default_domain: self.is_default_domain,
            language: self.language.index,
        }
    }

    pub fn not_found(&self) -> Response {
        self.notice(Notice::NotFound, StatusCode::NOT_FOUND)
    }

    pub fn unavailable(&self) -> Response {
        let mut response = self.notice(Notice::Unavailable, StatusCode::SERVICE_UNAVAILABLE);
        response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        response
    }

    pub fn continue_form(&self, request: &Parts) -> Response {
        let page = ContinueForm {
            look: self,
            title: self.text("limited-title"),
            hidden: HiddenFields::new(request),
        };
        as_form(self.render(StatusCode::OK, page))
    }

    pub fn password_form(&self, request: &Parts) -> Response {
        as_form(self.password_page(StatusCode::OK, request, None))
    }

    pub fn wrong_password(&self, request: &Parts) -> Response {
        self.password_page(StatusCode::FORBIDDEN, request, Some(self.text("password-wrong")))
    }

    pub fn too_many_guesses(&self, request: &Parts, wait: Duration) -> Response {
        let seconds = wait.as_secs() + 1;
        let complaint = self.language.count("password-wait", seconds);
        let mut response = self.password_page(StatusCode::TOO_MANY_REQUESTS, request, Some(complaint));
        response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
        response
    }

    fn password_page(&self, status: StatusCode, request: &Parts, complaint: Option<String>) -> Response {
        let title = self.text("password-title");
        self.render(status, PasswordForm { look: self, title, hidden: HiddenFields::new(request), complaint })
    }

    fn notice(&self, notice: Notice, status: StatusCode) -> Response {
        let key = (notice, self.key());
        if let Some(html) = self.pages.notices.get(&key) {
            return self.respond(status, html);
        }
        let (title, text) = match notice {
            Notice::NotFound => ("not-found-title", "not-found-text"),
            Notice::Unavailable => ("unavailable-title", "unavailable-text"),
        };
        let page = NoticePage { look: self, title: self.text(title), text: self.text(text) };
        let Ok(html) = page.render().map(Bytes::from) else { return response::unavailable_page() };
        self.pages.notices.insert(key, html.clone());
        self.respond(status, html)
    }

    fn render(&self, status: StatusCode, page: impl Template) -> Response {
        match page.render() {
            Ok(html) => self.respond(status, html.into()),
            Err(_) => response::unavailable_page(),
        }
    }

    fn respond(&self, status: StatusCode, html: Bytes) -> Response {
        let mut response = response::html(status, html);
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_SECURITY_POLICY, CONTENT_POLICY);
        headers.append(header::VARY, HeaderValue::from_static("Accept-Language"));
        if let Ok(tag) = HeaderValue::from_str(&self.language.tag) {
            headers.insert(header::CONTENT_LANGUAGE, tag);
        }
        response
    }

    fn text(&self, id: &str) -> String {
        self.language.text(id)
    }

    /// From the root, so that it is the same under every path that gets a 404.
    fn logo_url(&self) -> Option<String> {
        let base_path = if self.is_default_domain { self.pages.base_path.as_str() } else { "" };
        Some(format!("{base_path}{LOGO_PATH}?v={}", self.brand.logo.as_ref()?.version()))
    }

    /// The brand's colour is only ever a ground, under black or white text. So any colour leaves the page readable.
    fn button_color(&self) -> Color {
        self.brand.color.unwrap_or(BUTTON_WITHOUT_BRAND)
    }
}

impl Weighter<(Notice, LookKey), Bytes> for ByBytes {
    fn weight(&self, _: &(Notice, LookKey), html: &Bytes) -> u64 {
        html.len() as u64
    }
}

fn as_form(mut response: Response) -> Response {
    response.extensions_mut().insert(IsForm);
    response
}
