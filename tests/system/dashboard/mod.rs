//! The dashboard, in a browser and as plain requests.

mod access;
mod admin;
mod brand;
mod browser;
mod bulk;
mod campaigns;
mod controls;
mod domains;
mod drafts;
mod feeds;
mod forms;
mod health;
mod honesty;
mod invitations;
mod keyboard;
mod overview;
mod people;
mod properties;
mod questions;
mod reports;
mod screens;
mod search;
mod second_factor;
mod single_sign_on;
mod tabs;
mod teams;
mod transfer;

use linkstone_tests::{ADMIN_TOKEN, Browser, Client, Deployment, Link, Request, Response, Server};
use url::form_urlencoded;

const PASSWORD: &str = "correct horse battery";
/// A lease that nobody renews, and that ends in 2100.
const SILENT_NODE: &str = "INSERT INTO leases (id, name, epoch, applied, applied_id, renewed_at, ends_at)
                           VALUES (zeroblob(16), 'frozen', 0, 0, zeroblob(16), unixepoch() * 1000, 4102444830000)";
pub const FORM: &str = "application/x-www-form-urlencoded";

/// Someone who is signed in. Paths are given from after `/-/`.
#[derive(Clone)]
pub struct Session {
    client: Client,
    cookie: String,
    pub csrf: String,
}

impl Session {
    #[track_caller]
    pub fn of(server: &Server, token: &str) -> Self {
        Self::from(server, sign_in(server, &[("token", token)]).send())
    }

    #[track_caller]
    pub fn of_person(server: &Server, email: &str) -> Self {
        Self::from(server, sign_in_as(server, email, PASSWORD))
    }

    /// Someone new, whom an operator has invited with these arguments, and who has chosen [`PASSWORD`].
    #[track_caller]
    pub fn invited(deployment: &Deployment, server: &Server, arguments: &[&str]) -> Self {
        Self::from(
            server,
            accept(server, &deployment.linkstone(&["user", "invite"]).args(arguments).run(), PASSWORD),
        )
    }

    /// With the cookies of an answer that has signed someone in.
    #[track_caller]
    fn from(server: &Server, answer: Response) -> Self {
        Self { client: server.visitor.clone(), cookie: String::new(), csrf: String::new() }.after(answer)
    }

    /// The same browser, once it has stored the cookies of a redirect.
    #[track_caller]
    fn after(&self, answer: Response) -> Self {
        let session = self.with_cookies_of(&answer.expect(303));
        Self { csrf: value_of(&session.page("account"), "csrf"), ..session }
    }

    /// The same browser, with the forms of another team's pages.
    #[track_caller]
    fn in_team(&self, prefix: &str) -> Self {
        Self { csrf: value_of(&self.page(prefix), "csrf"), ..self.clone() }
    }

    /// Opens a question, and answers it with what its form holds and these fields.
    #[track_caller]
    pub fn confirm(&self, path: &str, fields: &[(&str, &str)]) -> Response {
        self.answer(path, &self.page(path), fields)
    }

    /// The same for a question that was opened before.
    #[track_caller]
    fn answer(&self, path: &str, question: &str, fields: &[(&str, &str)]) -> Response {
        let main = between(question, "<main", "</main>");
        let hidden = main.split("<input type=\"hidden\" name=\"").skip(1);
        let held = hidden.map(|rest| (rest.split('"').next().unwrap(), rest.split('"').nth(2).unwrap()));
        self.post(path, &Vec::from_iter(fields.iter().copied().chain(held)))
    }

    fn with_cookies_of(&self, answer: &Response) -> Self {
        let set = answer.headers.iter().filter(|(name, _)| name == "set-cookie");
        let cookies = set.filter_map(|(_, value)| value.split(';').next()).chain([self.cookie.as_str()]);
        Self { cookie: cookies.collect::<Vec<_>>().join("; "), ..self.clone() }
    }

    /// The same browser, at another node.
    fn at(&self, server: &Server) -> Self {
        Self { client: server.visitor.clone(), ..self.clone() }
    }

    #[track_caller]
    fn assert_signed_out(&self) {
        assert_eq!(self.get("").expect(303).header("location"), Some("/-/sign-in"));
    }

    pub fn request(&self, method: &str, path: &str) -> Request<'_> {
        self.client.request(method, &format!("/-/{path}")).header("Cookie", &self.cookie)
    }

    #[track_caller]
    fn get(&self, path: &str) -> Response {
        self.request("GET", path).send()
    }

    #[track_caller]
    pub fn page(&self, path: &str) -> String {
        self.get(path).expect(200).text()
    }

    /// Sends a form as a page of this session would.
    #[track_caller]
    pub fn post(&self, path: &str, fields: &[(&str, &str)]) -> Response {
        let fields = [&[("csrf", self.csrf.as_str())], fields].concat();
        self.request("POST", path).body(FORM, encode(&fields)).send()
    }

    /// Sends a form that must succeed, and returns the page that follows.
    #[track_caller]
    pub fn submit(&self, path: &str, fields: &[(&str, &str)]) -> String {
        let answer = self.post(path, fields).expect(303);
        self.with_cookies_of(&answer).page(answer.header("location").unwrap().strip_prefix("/-/").unwrap())
    }
}

/// Signs in with the admin's token, on the way to a page.
fn enter(browser: &Browser, server: &Server, path: &str) {
    browser.open(&format!("{}/-/{path}", server.url()));
    browser.fill("#token", ADMIN_TOKEN);
    browser.follow("main button");
}

fn sign_in<'s>(server: &'s Server, fields: &[(&str, &str)]) -> Request<'s> {
    server.visitor.request("POST", "/-/sign-in").body(FORM, encode(fields))
}

fn sign_in_as(server: &Server, email: &str, password: &str) -> Response {
    sign_in(server, &[("email", email), ("password", password)]).send()
}

/// Sends the form of the invitation at `url`.
fn accept(server: &Server, url: &str, password: &str) -> Response {
    server
        .visitor
        .request("POST", &format!("/-/{}", inside(url)))
        .body(FORM, encode(&[("password", password)]))
        .send()
}

/// The path of one of the dashboard's URLs, from after `/-/`.
fn inside(url: &str) -> &str {
    url.trim().split_once("/-/").expect(url).1
}

#[track_caller]
fn id_of(deployment: &Deployment, email: &str) -> String {
    let people = deployment.linkstone(&["user", "list"]).json();
    let person = people.as_array().unwrap().iter().find(|person| person["email"] == email).expect(email);
    person["id"].as_str().unwrap().to_owned()
}

fn encode(fields: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
}

fn path(link: &Link, rest: &str) -> String {
    format!("links/{}{rest}", link.id)
}

#[track_caller]
pub fn between(page: &str, start: &str, end: &str) -> String {
    let (_, rest) = page.split_once(start).unwrap_or_else(|| panic!("no {start} in {page}"));
    rest.split(end).next().unwrap().to_owned()
}

#[track_caller]
fn value_of(page: &str, field: &str) -> String {
    between(page, &format!("name=\"{field}\" value=\""), "\"")
}

#[track_caller]
pub fn assert_has(page: &str, text: &str) {
    assert!(page.contains(text), "no {text:?} in {page}");
}
