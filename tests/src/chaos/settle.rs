//! After the faults: the system must recover by itself, and then says what it holds.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    mem::discriminant,
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{
    check::{check_feed, check_final_reports, clicks_owed, without_lost_commits},
    fleet::Fleet,
    history::{
        Call, Command, DESTINATION_PREFIX, Fed, FeedItem, History, Micros, Seen, Shown, StoredLink, Terms,
        Visitor, destination_number, now,
    },
    hosts::Hosts,
    wire::report_route,
    workload::Workload,
};
use crate::{Client, Link, PATIENCE, once_available, time_of};

const RETRY_PAUSE: Duration = Duration::from_millis(200);
const MARKER: &str = "end-of-the-run";

/// Returns the route of its items.
pub fn start_feed(api: &Client) -> String {
    let feed =
        once_available(|| api.post("/v1/feeds", serde_json::json!({"types": ["*"]}))).expect(201).json();
    format!("/v1/feeds/{}/items", feed["id"].as_str().expect("an id"))
}

/// Completes the history. The error says what did not recover.
pub fn settle(
    fleet: &mut Fleet,
    workload: &Workload,
    feed: &str,
    history: &mut History,
) -> Result<(), String> {
    let api = workload.owners.first();
    let mut wait = |what: &str, attempt: &mut dyn FnMut() -> Option<()>| {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            fleet.processes.supervise();
            if fleet.processes.is_ready() && attempt().is_some() {
                return Ok(());
            }
            thread::sleep(RETRY_PAUSE);
        }
        Err(format!("timed out waiting until {what}"))
    };

    let converged = wait("every process is ready", &mut || Some(()))
        .and_then(|()| wait("the list has caught up with the log", &mut || list_catches_up(api)));
    // Nodes that stay wrong must not keep the links' histories from the checker, which can then say how they are wrong.
    if converged.is_ok() {
        history
            .failures
            .extend(wait("every node answers as the list says", &mut || nodes_agree(workload)).err());
        let shared =
            wait("every node has every certificate", &mut || certificates_are_shared(&workload.hosts));
        history.failures.extend(shared.err());
    }
    (history.calls, history.visits) = (workload.calls.lock().clone(), workload.visits.lock().clone());
    history.reports = workload.reports.lock().clone();
    history.host_changes = workload.hosts.changes.lock().clone();
    history.handshakes = workload.hosts.handshakes.lock().clone();
    converged?;

    let last_visit = now();
    wait("analytics are fresh", &mut || (fresh_as_of(api)? > last_visit).then_some(()))?;
    // A stopped run's spool is sent late. If clicks stay missing, the checker says which.
    let certain = without_lost_commits(history);
    let owed = clicks_owed(&certain);
    let is_counted = |link: &Link| link.json["clicks"].as_u64() >= owed.get(link.alias.as_str()).copied();
    wait("every click is counted", &mut || list(api)?.iter().all(is_counted).then_some(())).ok();
    // A link may still lapse, and a click be counted, so all is read again. If they keep differing, the checker says how.
    wait("histories, reports and the feed can be read", &mut || {
        let links = history.links.insert(stored_links(api, &history.calls)?);
        let items = history.feed.insert(feed_items(api, feed)?);
        let agree = check_feed(links, items).is_empty();
        (agree && check_final_reports(history).is_empty()).then_some(())
    })
    .or_else(|failure| if history.feed.is_some() { Ok(()) } else { Err(failure) })?;

    let verify = fleet.stores.deployment.linkstone(&["projection", "verify"]).output();
    if verify.code == Some(0) {
        Ok(())
    } else {
        Err(format!("projection verify: {}{}", verify.stdout, verify.stderr))
    }
}

/// The list follows the log in order, so once it shows a link made now, it shows all before.
fn list_catches_up(api: &Client) -> Option<()> {
    let marker = serde_json::json!({"alias": MARKER, "destination": "https://example.com/"});
    api.request("POST", "/v1/links").json(marker).try_send().ok()?;
    (get(api, &format!("/v1/links?alias={MARKER}"))?["links"].as_array()?.len() == 1).then_some(())
}

fn nodes_agree(workload: &Workload) -> Option<()> {
    let agrees = |link: &Link| {
        let is_limited = link.json["max_visits"].is_number();
        let expected = if link.json["state"] != "active" {
            Seen::NotFound
        } else if is_limited || link.json["has_password"] == true {
            Seen::Page
        } else {
            Seen::Redirect(link.destination.clone())
        };
        workload.visitors.iter().all(|node| workload.visit(node, &link.alias, Visitor::Person) == expected)
    };
    list(workload.owners.first())?.iter().all(agrees).then_some(())
}

fn certificates_are_shared(hosts: &Hosts) -> Option<()> {
    let handshakes = hosts.handshakes.lock().clone();
    let trusted = handshakes.iter().filter(|handshake| handshake.shown == Shown::Trusted);
    let is_everywhere = |host| hosts.tls_nodes.iter().all(|node| hosts.shake_hands(node, host).is_some());
    BTreeSet::from_iter(trusted.map(|handshake| handshake.host.as_str()))
        .into_iter()
        .all(is_everywhere)
        .then_some(())
}

fn fresh_as_of(api: &Client) -> Option<Micros> {
    let link = Link::from_json(get(api, "/v1/links?limit=1")?["links"].get(0)?.clone());
    micros(&get(api, &link.route("/analytics"))?["fresh_as_of"])
}

fn stored_links(api: &Client, calls: &[Call]) -> Option<BTreeMap<String, StoredLink>> {
    let mut asked = HashMap::<Option<&str>, Vec<Command>>::new();
    calls.iter().for_each(|call| asked.entry(call.alias.as_deref()).or_default().push(call.command));
    let stored = |link: Link| {
        let asked = asked.get(&Some(link.alias.as_str())).or(asked.get(&None)).map_or(&[][..], Vec::as_slice);
        let history = get(api, &link.route("/history"))?;
        // The change of title that comes with it stands for a change of the password.
        let events = history["events"].as_array()?.iter().filter(|event| event["type"] != "password_changed");
        let events = events.map(|event| Some((micros(&event["at"])?, command(event, &link, asked)?)));
        let stored = StoredLink {
            events: events.collect::<Option<_>>()?,
            clicks: link.json["clicks"].as_u64()?,
            reported: Some(get(api, &report_route(&link.id))?["total"].as_u64()?),
            shows_destination: format!("{history}{}", link.json).contains(DESTINATION_PREFIX),
            id: link.id.clone(),
        };
        Some((link.alias, stored))
    };
    list(api)?.into_iter().map(stored).collect()
}

/// Without bots, and without the changes of a password, like [`stored_links`].
fn feed_items(api: &Client, route: &str) -> Option<Vec<FeedItem>> {
    let (mut items, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = get(api, &format!("{route}?limit=1000&cursor={cursor}"))?;
        let more = page["items"].as_array()?;
        if more.is_empty() {
            return Some(items);
        }
        for item in
            more.iter().filter(|item| item["type"] != "link.password_changed" && item["data"]["bot"] != true)
        {
            let what =
                if item["type"] == "link.clicked" { Fed::Click } else { Fed::Event(micros(&item["at"])?) };
            items.push(FeedItem {
                id: item["id"].as_str()?.into(),
                link: item["link"]["id"].as_str()?.into(),
                what,
            });
        }
        cursor = page["next_cursor"].as_str()?.to_owned();
    }
}

/// The command that an event records. `asked` has all that was asked of the link's alias.
fn command(event: &Value, link: &Link, asked: &[Command]) -> Option<Command> {
    let data = &event["data"];
    let (tag, expires) = (|| data["reason"].as_str()?.parse().ok(), micros(&data["expires_at"]));
    let number = destination_number(&data["destination"]);
    // Erasure has taken the number out. Only the link's first call of that kind can have written the event.
    let first_like =
        |kind: Command| asked.iter().copied().find(|command| discriminant(command) == discriminant(&kind));
    // Visits are judged by the terms that the owner asked for, whatever the service made of them.
    let terms = |key| {
        asked.iter().find_map(|command| match *command {
            Command::Create { key: asked, terms, .. } if asked == key => Some(terms),
            _ => None,
        })
    };
    Some(match (event["type"].as_str()?, number) {
        ("created", Some(key)) => Command::Create { key, expires, terms: terms(key).unwrap_or_default() },
        ("created", None) => first_like(Command::Create { key: 0, expires, terms: Terms::default() })?,
        ("destination_changed", Some(tag)) => Command::Edit { tag },
        ("destination_changed", None) => first_like(Command::Edit { tag: 0 })?,
        ("disabled", _) => Command::Disable { tag: tag()? },
        ("enabled", _) => Command::Enable { tag: tag()? },
        ("expired", _) if link.json["max_visits"].is_number() => Command::UsedUp,
        ("expired", _) if data["scheduled"] == true => Command::Lapse,
        ("expired", _) => Command::Expire { tag: tag()? },
        ("expiry_changed", _) => Command::SetExpiry { expires: expires? },
        ("start_changed", _) => Command::SetStart { starts: micros(&data["starts_at"])? },
        ("title_changed", _) => match data["title"].as_str()?.split_once(' ')? {
            ("set", tag) => Command::SetPassword { tag: tag.parse().ok()? },
            (_, tag) => Command::ClearPassword { tag: tag.parse().ok()? },
        },
        ("frozen", _) => Command::Freeze,
        ("erased", _) => Command::Erase,
        _ => return None,
    })
}

/// The workload's links.
fn list(api: &Client) -> Option<Vec<Link>> {
    Some([list_of(api, "")?, list_of(api, "&state=erased")?].concat())
}

fn list_of(api: &Client, filter: &str) -> Option<Vec<Link>> {
    let (mut links, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = get(api, &format!("/v1/links?limit=1000{filter}{cursor}"))?;
        links.extend(
            page["links"]
                .as_array()?
                .iter()
                .filter(|link| link["alias"] != MARKER)
                .cloned()
                .map(Link::from_json),
        );
        let Some(next) = page["next_cursor"].as_str() else { return Some(links) };
        cursor = format!("&cursor={next}");
    }
}

fn get(api: &Client, target: &str) -> Option<Value> {
    api.request("GET", target)
        .try_send()
        .ok()
        .filter(|answer| answer.status == 200)
        .map(|answer| answer.json())
}

fn micros(field: &Value) -> Option<Micros> {
    field.is_string().then(|| time_of(field).timestamp_micros())
}
