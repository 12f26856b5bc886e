//! What a form has done, told once on the page that it leads to.
//!
//! The news travels in a cookie, which that page removes. So no reload or bookmark brings it back, and any node can tell it.

use axum::{http::HeaderMap, response::Response};
use chrono::TimeDelta;

use crate::{form::Form, page::PageContext, session};

const COOKIE: &str = "linkstone_news";
/// A browser that has not followed the redirect by then would be told something stale.
const LASTS: TimeDelta = TimeDelta::minutes(1);

/// The news for the page at `path`. Another tab must not take it.
pub(crate) fn read(headers: &HeaderMap, path: &str) -> Option<Form> {
    let url = session::decode(session::cookie(headers, COOKIE)?)?;
    let (meant_for, news) = url.split_once('?')?;
    (meant_for == path).then(|| Form::parse(news.as_bytes()))
}

impl PageContext {
    pub fn telling(mut self, news: Option<Form>) -> Self {
        self.news = news.unwrap_or_default();
        self
    }

    /// Leads to `path`, which then shows the text.
    pub fn tell(&self, path: &str, text: &str) -> Response {
        self.with_news(self.redirect(path), path, &Form::default().with("text", text))
    }

    /// The same for something that has not been done.
    pub fn warn(&self, path: &str, text: &str) -> Response {
        self.with_news(self.redirect(path), path, &Form::default().with("text", text).with("warning", "yes"))
    }

    /// Every page shows the `text` of its news, as a warning if it has `warning`. Other fields are the page's own.
    pub fn with_news(&self, redirect: Response, path: &str, news: &Form) -> Response {
        let url = news.url(path.split('?').next().unwrap_or_default());
        self.with_cookie(redirect, COOKIE, &session::encode(&url), LASTS)
    }

    pub fn without_news(&self, response: Response) -> Response {
        self.with_cookie(response, COOKIE, "", TimeDelta::zero())
    }
}
