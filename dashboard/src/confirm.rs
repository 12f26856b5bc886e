//! The question before something that cannot be undone. Its form is sent to the address that asked.

use askama::Template;
use axum::response::Response;

use crate::{
    form::Form,
    page::{PageContext, render},
};

#[derive(Template)]
#[template(path = "confirm.html")]
pub(crate) struct Confirm<'a> {
    pub page: &'a PageContext,
    pub question: String,
    pub consequence: &'a str,
    pub button: &'a str,
    /// Where cancelling leads, after the root.
    pub back: String,
    /// Present if the form asks for a reason.
    pub reason: Option<&'a Form>,
}

impl Confirm<'_> {
    pub fn show(&self) -> Response {
        render(self.reason.map(Form::status).unwrap_or_default(), self)
    }
}
