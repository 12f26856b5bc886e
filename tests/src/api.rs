//! The calls that most tests make of the service, and what they assert about the answers.

use serde_json::{Value, json};

use crate::{Client, Request, Response, at_once, eventually_some};

/// The admin's token in every deployment.
pub const ADMIN_TOKEN: &str = "admin-token-of-the-tests";
/// The user agent of a person at a desktop computer.
pub const BROWSER: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0";

/// A link as it was when created.
#[derive(Clone, Debug)]
pub struct Link {
    pub id: String,
    pub alias: String,
    pub destination: String,
    pub json: Value,
}

impl Link {
    #[track_caller]
    pub fn from_json(json: Value) -> Self {
        let text = |field| json[field].as_str().unwrap_or_else(|| panic!("no {field} in {json}")).to_owned();
        Self { id: text("id"), alias: text("alias"), destination: text("destination"), json }
    }

    /// `/v1/links/{id}` and then `rest`, such as `/history`.
    pub fn route(&self, rest: &str) -> String {
        format!("/v1/links/{}{rest}", self.id)
    }
}

impl Client {
    /// Creates a link from `alias` to `https://example.com/{alias}`.
    #[track_caller]
    pub fn link(&self, alias: &str) -> Link {
        self.link_with(alias, json!({}))
    }

    /// Creates a link, and expects 201.
    #[track_caller]
    pub fn create(&self, body: Value) -> Link {
        Link::from_json(self.post("/v1/links", body).expect(201).json())
    }

    /// Creates a link with the fields of [`Self::link`] and these.
    #[track_caller]
    pub fn link_with(&self, alias: &str, mut fields: Value) -> Link {
        fields["alias"] = json!(alias);
        if fields["destination"].is_null() {
            fields["destination"] = json!(format!("https://example.com/{alias}"));
        }
        self.create(fields)
    }

    /// Sends a create under an idempotency key.
    #[track_caller]
    pub fn create_under_key(&self, key: &str, body: Value) -> Response {
        self.request("POST", "/v1/links").header("Idempotency-Key", key).json(body).send()
    }

    /// The aliases on one page of the list, which follows the log with a lag.
    #[track_caller]
    pub fn list(&self, query: &str) -> Vec<String> {
        let page = self.get(&format!("/v1/links?{query}")).expect(200).json();
        page["links"]
            .as_array()
            .expect("links")
            .iter()
            .map(|link| Link::from_json(link.clone()).alias)
            .collect()
    }

    /// Sends `disable`, `enable` or `expire`.
    #[track_caller]
    pub fn command(&self, link: &Link, command: &str) -> Response {
        self.request("POST", &link.route(&format!("/{command}"))).send()
    }

    /// Repeats a command until it is answered with 200, since on a busy machine a healthy node may need longer to
    /// confirm than one command waits. Returns the link.
    #[track_caller]
    pub fn enforce(&self, link: &Link, command: &str) -> Value {
        eventually_some("the command is in force", || {
            let response = self.command(link, command);
            (!matches!(response.status, 202 | 503)).then_some(response)
        })
        .expect(200)
        .json()
    }

    /// Asks for an alias as a person's browser does.
    #[track_caller]
    pub fn visit(&self, alias: &str) -> Response {
        self.visit_request(alias).send()
    }

    pub fn visit_request(&self, alias: &str) -> Request<'_> {
        self.request("GET", &format!("/{alias}")).header("User-Agent", BROWSER)
    }

    /// Opens a link that has a visit limit, and presses Continue. Any answer but the form is returned as it is.
    #[track_caller]
    pub fn visit_and_continue(&self, alias: &str) -> Response {
        let page = self.visit(alias);
        if page.status == 200 { self.form_request(alias, &page.hidden_fields()).send() } else { page }
    }

    /// The `POST` of a link's form.
    pub fn form_request(&self, alias: &str, fields: &str) -> Request<'_> {
        let request = self.request("POST", &format!("/{alias}")).header("User-Agent", BROWSER);
        request.body("application/x-www-form-urlencoded", fields)
    }

    /// The link's clicks by people in the last seven days, as far as they have been counted.
    #[track_caller]
    pub fn clicks(&self, link: &Link) -> u64 {
        self.get(&link.route("/analytics")).expect(200).json()["total"].as_u64().expect("a total")
    }
}

impl Response {
    /// Asserts a temporary redirect to the link's destination.
    #[track_caller]
    pub fn expect_redirect(self, link: &Link) -> Self {
        assert_eq!(
            (self.status, self.header("location")),
            (302, Some(link.destination.as_str())),
            "{self:?}"
        );
        self
    }

    /// Asserts the redirect that follows a link's form.
    #[track_caller]
    pub fn expect_see_other(self, link: &Link) -> Self {
        assert_eq!(
            (self.status, self.header("location")),
            (303, Some(link.destination.as_str())),
            "{self:?}"
        );
        self
    }

    /// What a browser posts of a link's form, besides the password.
    pub fn hidden_fields(&self) -> String {
        let mut fields = url::form_urlencoded::Serializer::new(String::new());
        for input in self.text().split(r#"<input type="hidden" "#).skip(1) {
            let parts = Vec::from_iter(input.split('"').take(4));
            fields.append_pair(parts[1], parts[3]);
        }
        fields.finish()
    }

    /// Asserts a problem document with this status and code, and returns its `detail`.
    #[track_caller]
    pub fn expect_problem(self, status: u16, code: &str) -> String {
        assert_eq!(self.header("content-type"), Some("application/problem+json"), "{self:?}");
        let problem = self.expect(status).json();
        assert_eq!(problem["code"], code, "{problem}");
        problem["detail"].as_str().expect("a detail").to_owned()
    }
}

/// Repeats a request for as long as it is answered with 503, as the service asks of its clients.
#[track_caller]
pub fn once_available(mut request: impl FnMut() -> Response) -> Response {
    eventually_some("the answer is no longer 503", || Some(request()).filter(|answer| answer.status != 503))
}

/// Sends creates at the same moment, and asserts that one is answered with 201 and the rest with `losing_status`.
/// Returns the answers.
///
/// A starved machine may refuse some with 503. Those are repeated, and one of them may have been the winner.
#[track_caller]
pub fn race(count: usize, losing_status: u16, create: impl Fn(usize) -> Response + Sync) -> Vec<Response> {
    let mut answers = at_once(count, &create);
    let mut fewest_winners = 1;
    for (n, answer) in answers.iter_mut().enumerate().filter(|(_, answer)| answer.status == 503) {
        *answer = once_available(|| create(n));
        fewest_winners = 0;
    }
    let others: Vec<_> = answers.iter().filter(|answer| answer.status != losing_status).collect();
    assert!(
        (fewest_winners..=1).contains(&others.len()) && others.iter().all(|a| a.status == 201),
        "{others:#?}"
    );
    answers
}
