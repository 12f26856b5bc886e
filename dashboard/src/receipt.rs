//! The cookie that says which form was accepted last.
//!
//! Each page's forms carry a random `once`. The script drops a form's draft when the cookie starts with that. And where
//! the answer was a page, not a redirect, the cookie has a hash of the form too. Reloading that page sends the same form
//! again, which must not make a second token or invitation.

use axum::{
    http::{HeaderMap, StatusCode},
    response::Response,
};
use chrono::TimeDelta;
use uuid::Uuid;

use crate::{
    form::{Form, digest},
    page::PageContext,
    session,
};

const COOKIE: &str = "linkstone_receipt";
const LASTS: TimeDelta = TimeDelta::days(1);

pub(crate) struct Receipt {
    once: Uuid,
    of_page: String,
}

impl Receipt {
    /// `None` for a form that no page of a signed-in viewer has drawn.
    pub fn of(url: &str, form: &Form) -> Option<Self> {
        let once = form.get("once").parse().ok()?;
        let hash = digest(form.public_fields().flat_map(|(name, value)| [name, value]).chain([url]));
        Some(Self { once, of_page: format!("{once}.{hash}") })
    }

    pub fn was_given(&self, headers: &HeaderMap) -> bool {
        session::cookie(headers, COOKIE) == Some(&self.of_page)
    }

    pub fn give(&self, page: &PageContext, response: Response) -> Response {
        match response.status() {
            StatusCode::OK => page.with_script_cookie(response, COOKIE, &self.of_page, LASTS),
            StatusCode::SEE_OTHER => page.with_script_cookie(response, COOKIE, &self.once.to_string(), LASTS),
            _ => response,
        }
    }
}
