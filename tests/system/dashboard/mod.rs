//! The dashboard, in a browser and as plain requests.

mod access;
mod admin;
mod browser;
mod forms;
mod overview;
mod properties;
mod transfer;

use linkstone_tests::{Client, Link, Request, Response, Server};
use url::form_urlencoded;

const FORM: &str = "application/x-www-form-urlencoded";

/// Someone who is signed in. Paths are given from after `/-/`.
struct Session {
    client: Client,
    cookie: String,
    csrf: String,
}

impl Session {
    #[track_caller]
    fn of(server: &Server, token: &str) -> Self {
        let answer = sign_in(server, &[("token", token)]).send().expect(303);
        let cookie = answer.header("set-cookie").unwrap().split(';').next().unwrap().to_owned();
        let session = Self { client: server.visitor.clone(), cookie, csrf: String::new() };
        Self { csrf: value_of(&session.page(""), "csrf"), ..session }
    }

    fn request(&self, method: &str, path: &str) -> Request<'_> {
        self.client.request(method, &format!("/-/{path}")).header("Cookie", &self.cookie)
    }

    #[track_caller]
    fn get(&self, path: &str) -> Response {
        self.request("GET", path).send()
    }

    #[track_caller]
    fn page(&self, path: &str) -> String {
        self.get(path).expect(200).text()
    }

    /// Sends a form as a page of this session would.
    #[track_caller]
    fn post(&self, path: &str, fields: &[(&str, &str)]) -> Response {
        let fields = [&[("csrf", self.csrf.as_str())], fields].concat();
        self.request("POST", path).body(FORM, encode(&fields)).send()
    }

    /// Sends a form that must succeed, and returns the page that follows.
    #[track_caller]
    fn submit(&self, path: &str, fields: &[(&str, &str)]) -> String {
        let answer = self.post(path, fields).expect(303);
        self.page(answer.header("location").unwrap().strip_prefix("/-/").unwrap())
    }
}

fn sign_in<'s>(server: &'s Server, fields: &[(&str, &str)]) -> Request<'s> {
    server.visitor.request("POST", "/-/sign-in").body(FORM, encode(fields))
}

fn encode(fields: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
}

fn path(link: &Link, rest: &str) -> String {
    format!("links/{}{rest}", link.id)
}

#[track_caller]
fn between(page: &str, start: &str, end: &str) -> String {
    let (_, rest) = page.split_once(start).unwrap_or_else(|| panic!("no {start} in {page}"));
    rest.split(end).next().unwrap().to_owned()
}

#[track_caller]
fn value_of(page: &str, field: &str) -> String {
    between(page, &format!("name=\"{field}\" value=\""), "\"")
}

#[track_caller]
fn assert_has(page: &str, text: &str) {
    assert!(page.contains(text), "no {text:?} in {page}");
}
