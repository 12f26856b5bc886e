//! The form that stands before a link with a password or a visit limit.

use http::{HeaderValue, header, request::Parts};
use linkstone_domain::click::Referrer;
use uuid::Uuid;

/// What a visitor has posted. A program may leave any field out.
#[derive(Default)]
pub(crate) struct Form {
    /// New for each page that is shown, so that a page which is sent twice can be told from two visitors.
    pub(crate) id: Option<Uuid>,
    pub(crate) password: Option<String>,
    referrer: Option<HeaderValue>,
}

/// The fields of a new form that its visitor does not see.
pub(crate) struct HiddenFields<'a> {
    pub(crate) id: Uuid,
    /// Where the visitor came from. The post's own `Referer` names only the form.
    pub(crate) referrer: &'a str,
}

impl Form {
    pub(crate) fn parse(body: &[u8]) -> Self {
        let mut form = Self::default();
        for (name, value) in form_urlencoded::parse(body) {
            match &*name {
                "form" => form.id = value.parse().ok(),
                "password" => form.password = Some(value.into_owned()),
                "referrer" => form.referrer = HeaderValue::from_str(&value).ok(),
                _ => {}
            }
        }
        form
    }

    /// Gives the post the referrer of the visit that showed the form, under which its click is then counted.
    pub(crate) fn restore_referrer(&mut self, request: &mut Parts) {
        if let Some(referrer) = self.referrer.take() {
            request.headers.insert(header::REFERER, referrer);
        }
    }
}

impl<'a> HiddenFields<'a> {
    pub(crate) fn new(request: &'a Parts) -> Self {
        let header = request.headers.get(header::REFERER).map_or(&[][..], HeaderValue::as_bytes);
        Self { id: Uuid::new_v4(), referrer: str::from_utf8(Referrer::origin(header)).unwrap_or("") }
    }
}

/// The password in a posted form.
#[cfg(feature = "fuzzing")]
pub fn parse_form(body: &[u8]) -> Option<String> {
    Form::parse(body).password
}
