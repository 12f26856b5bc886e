//! The question before something that cannot be undone. Its form is sent to the address that asked.

use askama::Template;
use axum::{http::StatusCode, response::Response};

use crate::page::{PageContext, render};

#[derive(Template)]
#[template(path = "confirm.html")]
pub(crate) struct Confirm<'a> {
    pub page: &'a PageContext,
    pub question: String,
    pub consequence: &'a str,
    pub button: &'a str,
    /// Where cancelling leads, after the root.
    pub back: String,
}

impl Confirm<'_> {
    pub fn show(&self) -> Response {
        render(StatusCode::OK, self)
    }
}
