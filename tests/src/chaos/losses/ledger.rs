//! What clients were told while stores were being lost, and whether it still holds.

use std::{collections::HashMap, io::ErrorKind, sync::Mutex, thread::sleep, time::Duration};

use rand::{RngExt, rngs::StdRng};
use serde_json::{Value, json};

use crate::{
    Client, Output, Request, Response,
    chaos::{Rule, Totals, Violation},
    once_available,
};

const VISITS_ALLOWED: u32 = 3;
/// Clients keep to the newest links, which a loss would take first.
const RECENT: usize = 12;
const TIMEOUT: Duration = Duration::from_secs(2);
/// A client's pause after a request that has failed.
const BACK_OFF: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Ledger(Mutex<Book>);

#[derive(Default)]
struct Book {
    links: Vec<Made>,
    by_alias: HashMap<String, usize>,
    /// The links before this have been checked since their last change.
    checked: usize,
    revoked_tokens: Vec<String>,
    violations: Vec<Violation>,
    totals: Totals,
}

#[derive(Clone)]
struct Made {
    id: String,
    alias: String,
    request: Value,
    key: Option<String>,
    is_disabled: bool,
    visits: u32,
}

impl Ledger {
    /// One random call.
    pub fn act(&self, admin: &Client, random: &mut StdRng) {
        let count = self.0.lock().unwrap().links.len();
        let recent = (count > 0).then(|| count - random.random_range(1..=RECENT.min(count)));
        let recent = recent.map(|index| (index, self.0.lock().unwrap().links[index].clone()));
        let unique = format!("{:x}", random.random::<u64>());
        let mut request = json!({"destination": format!("https://example.com/{unique}")});
        match (random.random_range(0..10), recent) {
            (0 | 1, Some((_, link))) => {
                request["alias"] = link.alias.into();
                self.create(admin, request, None);
            }
            (2, Some((index, link))) if link.request["max_visits"].is_null() => {
                let answer = self
                    .call(admin.request("POST", &format!("/v1/links/{}/disable", link.id)).json(json!({})));
                if answer.is_some_and(|answer| matches!(answer.status, 200 | 202)) {
                    let mut book = self.0.lock().unwrap();
                    book.links[index].is_disabled = true;
                    book.checked = book.checked.min(index);
                }
            }
            (3..=6, Some((index, link))) if link.request["max_visits"].is_number() => {
                self.visit(admin, index, &link.alias)
            }
            (7, _) => self.create(admin, request, Some(unique)),
            (8, _) => {
                request["max_visits"] = VISITS_ALLOWED.into();
                self.create(admin, request, None);
            }
            _ => {
                request["alias"] = format!("a{unique}").into();
                self.create(admin, request, None);
            }
        }
        sleep(Duration::from_millis(random.random_range(0..12)));
    }

    pub fn make_and_revoke_token(&self, operate: impl Fn(&[&str]) -> Output) {
        let made = operate(&["token", "create", "--owner", "team", "--json"]);
        if made.code != Some(0) {
            return;
        }
        let token: Value = serde_json::from_str(&made.stdout).unwrap();
        if operate(&["token", "revoke", token["id"].as_str().unwrap()]).code == Some(0) {
            self.0.lock().unwrap().revoked_tokens.push(token["token"].as_str().unwrap().to_owned());
        }
    }

    /// It does not wait for the store to open, since that is when a revoked token might slip through.
    pub fn try_revoked_tokens(&self, client: &Client) {
        let tokens = self.0.lock().unwrap().revoked_tokens.clone();
        tokens.iter().rev().take(3).for_each(|token| self.try_token(client, token));
    }

    pub fn check_recent(&self, admin: &Client) {
        let (from, links) = {
            let mut book = self.0.lock().unwrap();
            let from = book.checked;
            book.checked = book.links.len();
            (from, book.links[from..].to_vec())
        };
        for (index, link) in (from..).zip(links) {
            let answer = once_available(|| admin.get(&format!("/v1/links/{}", link.id)));
            if answer.status != 200 || answer.json()["destination"] != link.request["destination"] {
                self.violate(Rule::LostWrite, format!("the link {} is gone: {answer:?}", link.alias));
                continue;
            }
            let shown = answer.json();
            if link.is_disabled && shown["state"] != "disabled" {
                self.violate(Rule::LostWrite, format!("the disable of {} is gone", link.alias));
            }
            if let Some(key) = &link.key {
                let again = once_available(|| admin.create_under_key(key, link.request.clone()));
                if again.json()["id"] != link.id {
                    self.violate(Rule::LostWrite, format!("the key of {} is gone: {again:?}", link.alias));
                }
            }
            if link.visits == VISITS_ALLOWED {
                self.visit(admin, index, &link.alias);
            }
        }
        self.try_revoked_tokens(admin);
    }

    pub fn check_all(&self, admin: &Client) {
        self.0.lock().unwrap().checked = 0;
        self.check_recent(admin);
        let tokens = self.0.lock().unwrap().revoked_tokens.clone();
        tokens.iter().for_each(|token| self.try_token(admin, token));
    }

    pub fn close(self) -> (String, Totals, Vec<Violation>) {
        let Book { links, revoked_tokens, violations, totals, .. } = self.0.into_inner().unwrap();
        let disables = links.iter().filter(|link| link.is_disabled).count();
        let visits: u32 = links.iter().map(|link| link.visits).sum();
        assert!(disables > 0 && visits > 0 && !revoked_tokens.is_empty(), "the run proves nothing");
        let acknowledged = format!(
            "{} creates, {disables} disables, {visits} limited visits, {} revocations",
            links.len(),
            revoked_tokens.len()
        );
        (acknowledged, totals, violations)
    }

    fn create(&self, admin: &Client, request: Value, key: Option<String>) {
        let mut call = admin.request("POST", "/v1/links").json(request.clone());
        if let Some(key) = &key {
            call = call.header("Idempotency-Key", key);
        }
        let Some(link) = self.call(call).filter(|answer| answer.status == 201).map(|answer| answer.json())
        else {
            return;
        };
        let [id, alias] = ["id", "alias"].map(|field| link[field].as_str().unwrap().to_owned());
        let mut book = self.0.lock().unwrap();
        let index = book.links.len();
        if book.by_alias.insert(alias.clone(), index).is_some() {
            book.violations.push(Violation { rule: Rule::AliasGivenTwice, detail: alias.clone() });
        }
        book.links.push(Made { id, alias, request, key, is_disabled: false, visits: 0 });
    }

    fn visit(&self, client: &Client, index: usize, alias: &str) {
        let Some(page) = self.send_visit(client.visit_request(alias)).filter(|page| page.status == 200)
        else {
            return;
        };
        if self
            .send_visit(client.form_request(alias, &page.hidden_fields()))
            .is_some_and(|answer| answer.status == 303)
        {
            let mut book = self.0.lock().unwrap();
            book.links[index].visits += 1;
            book.checked = book.checked.min(index);
            if book.links[index].visits > VISITS_ALLOWED {
                book.violations.push(Violation { rule: Rule::ExtraVisit, detail: alias.to_owned() });
            }
        }
    }

    fn try_token(&self, client: &Client, token: &str) {
        if client
            .with_token(token)
            .request("GET", "/v1/links?limit=1")
            .timeout(TIMEOUT)
            .try_send()
            .is_ok_and(|answer| answer.status == 200)
        {
            self.violate(Rule::RevokedTokenWorks, format!("{token:.12}…"));
        }
    }

    fn violate(&self, rule: Rule, detail: String) {
        self.0.lock().unwrap().violations.push(Violation { rule, detail });
    }

    /// `None` if it has failed. A refused connection carried no call, and is not counted.
    fn call(&self, request: Request) -> Option<Response> {
        let outcome = request.timeout(TIMEOUT).try_send();
        let was_sent = !outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused);
        let answer = outcome.ok().filter(|answer| answer.status != 503);
        if was_sent {
            let totals = &mut self.0.lock().unwrap().totals;
            totals.calls += 1;
            totals.unknown += usize::from(answer.is_none());
        }
        if answer.is_none() {
            sleep(BACK_OFF);
        }
        answer
    }

    fn send_visit(&self, request: Request) -> Option<Response> {
        let answer = request.timeout(TIMEOUT).try_send().ok()?;
        self.0.lock().unwrap().totals.visits += 1;
        Some(answer)
    }
}
