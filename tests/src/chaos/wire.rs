//! Commands and visits as HTTP requests, and the responses in the history's terms.

use std::io::{self, ErrorKind};

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use super::history::{
    Answer, Command, DESTINATION_PREFIX, Micros, Seen, Shown, Visitor, destination, destination_number,
};
use crate::{Client, Request, Response, TlsConnection, time_of, visit_over};

pub fn visit(node: &Client, host: &str, alias: &str, visitor: Visitor) -> Seen {
    let request = match visitor {
        Visitor::Person => node.visit_request(alias),
        Visitor::Guesser(password) => node.form_request(alias, &format!("password={password}")),
        Visitor::Continuer(form) => node.form_request(alias, &format!("form={form:032x}")),
    };
    match request.header("Host", host).try_send() {
        Ok(answer) => read_answer_to_visitor(visitor != Visitor::Person, &answer),
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => Seen::Unavailable,
        Err(_) => Seen::NoAnswer,
    }
}

pub fn visit_securely(connection: &mut TlsConnection, host: &str, alias: &str) -> Seen {
    visit_over(connection, host, alias)
        .map_or(Seen::NoAnswer, |answer| read_answer_to_visitor(false, &answer))
}

pub fn read_failed_handshake(error: &io::Error) -> Shown {
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::AlertReceived(_)) => Shown::Alert,
        Some(other) => Shown::Unexpected(other.to_string()),
        None => Shown::NoAnswer,
    }
}

/// The range is wider than any jump of a clock.
pub fn report_route(id: &str) -> String {
    let [from, to] = [-800, 800].map(|days| (Utc::now() + TimeDelta::days(days)).date_naive());
    format!("/v1/links/{id}/analytics?bucket=month&from={from}&to={to}")
}

fn read_answer_to_visitor(is_post: bool, answer: &Response) -> Seen {
    match (is_post, answer.status, answer.header("location")) {
        (false, 302, Some(location)) | (true, 303, Some(location)) => Seen::Redirect(location.to_owned()),
        _ if answer.text().contains(DESTINATION_PREFIX) => Seen::Unexpected(format!("{answer:?}")),
        (false, 200, None) => Seen::Page,
        (true, 403, None) => Seen::WrongPassword,
        (_, 404, None) | (true, 405, None) => Seen::NotFound,
        (_, 503, None) | (true, 429, None) => Seen::Unavailable,
        _ => Seen::Unexpected(format!("{answer:?}")),
    }
}

pub fn request<'c>(
    client: &'c Client,
    domain: Option<&str>,
    alias: Option<&str>,
    id: &str,
    command: Command,
) -> Request<'c> {
    let time = |micros| DateTime::from_timestamp_micros(micros).expect("a time").to_rfc3339();
    let route = format!("/v1/links/{id}");
    let post = |verb| client.request("POST", &format!("{route}/{verb}"));
    let post_with_reason = |verb, tag: u64| post(verb).json(json!({"reason": tag.to_string()}));
    let patch = |fields| client.request("PATCH", &route).json(fields);
    match command {
        Command::Create { key, expires, terms } => {
            client.request("POST", "/v1/links").header("Idempotency-Key", &key.to_string()).json(json!({
                "domain": domain,
                "alias": alias,
                "destination": destination(key),
                "expires_at": expires.map(time),
                "editable": terms.editable,
                "starts_at": terms.starts.map(time),
                "password": terms.password.map(|password| password.to_string()),
                "max_visits": terms.max_visits,
            }))
        }
        Command::Disable { tag } => post_with_reason("disable", tag),
        Command::Enable { tag } => post_with_reason("enable", tag),
        Command::Expire { tag } => post_with_reason("expire", tag),
        Command::SetExpiry { expires } => patch(json!({"expires_at": time(expires)})),
        Command::SetStart { starts } => patch(json!({"starts_at": time(starts)})),
        Command::Edit { tag } => patch(json!({"destination": destination(tag)})),
        Command::SetPassword { tag } => {
            patch(json!({"password": tag.to_string(), "title": format!("set {tag}")}))
        }
        Command::ClearPassword { tag } => patch(json!({"password": null, "title": format!("clear {tag}")})),
        Command::Freeze => post("freeze"),
        Command::Erase => post("erase"),
        Command::Read | Command::Lapse | Command::UsedUp => client.request("GET", &route),
    }
}

pub fn read_answer(command: Command, response: &Response, end: Micros) -> Answer {
    let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
    let id = || Some(body["id"].as_str()?.to_owned());
    let link = |in_force| {
        let state = serde_json::from_value(body["state"].clone()).ok()?;
        let destination = destination_number(&body["destination"]);
        Some(Answer::Link { version: body["version"].as_u64()?, state, in_force, destination })
    };
    let answer = match (command, response.status, body["code"].as_str()) {
        (_, 422, Some("invalid_expiry" | "invalid_starts_at")) => Some(Answer::BadTime),
        (Command::Create { .. }, 201, _) => id().map(|id| Answer::Created { id }),
        (Command::Create { .. }, 200, _) => id().map(|id| Answer::Replayed { id }),
        (Command::Create { .. }, 409, Some("alias_taken")) => Some(Answer::AliasTaken),
        (Command::Create { .. }, ..) => None,
        // A freeze changes nothing that a redirect shows, so it need not wait for the nodes.
        (Command::Read | Command::Freeze, 200, _) => link(None),
        (_, 200, _) => link(Some(end)),
        (_, 202, _) => link(Some(time_of(&body["enforcement"]["enforced_by"]).timestamp_micros())),
        (Command::Read, ..) => None,
        (_, 409, _) | (Command::Edit { .. }, 422, _) => Some(Answer::Refused),
        _ => None,
    };
    answer.unwrap_or_else(|| Answer::Unexpected(format!("{response:?}")))
}
