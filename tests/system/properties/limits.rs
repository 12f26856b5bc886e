//! Links with a limited number of visits.

use std::time::Duration;

use linkstone_tests::{
    BROWSER, Browser, Deployment, Link, Proxy, Server, at_once, eventually_eq, on_every_deployment,
    once_available, scratch_dir,
};
use serde_json::json;

use super::{assert_as_unknown, guess, location};
use crate::fleet::redirect_node;

on_every_deployment!(
    only_the_form_uses_a_visit_and_no_crash_or_rebuild_gives_one_back,
    a_form_that_is_sent_again_uses_and_counts_nothing_more,
    a_form_gets_the_link_as_it_is_when_it_is_sent,
);

fn only_the_form_uses_a_visit_and_no_crash_or_rebuild_gives_one_back(deployment: &Deployment) {
    let mut server = deployment.serve(&["--edge-max-age", "1h"]);
    let link = server.admin.link_with("ticket", json!({"max_visits": 2}));
    let request = |method| server.visitor.request(method, "/ticket");
    for answer in [
        request("GET").header("User-Agent", "WhatsApp/2.23.20.0").send(),
        request("GET").header("User-Agent", "Mozilla/5.0 (Macintosh; Intel Mac OS X) Word/14.50.0").send(),
        request("GET").header("User-Agent", BROWSER).header("Sec-Purpose", "prefetch").send(),
        request("HEAD").header("User-Agent", BROWSER).send(),
        server.visitor.visit("ticket"),
        server.visitor.visit("ticket+"),
    ] {
        assert_eq!((answer.status, answer.header("cache-control")), (200, Some("private, no-store")));
        assert!(!answer.text().contains("example.com"));
    }
    let opened = server.visitor.visit_and_continue("ticket").expect_see_other(&link);
    assert_eq!(opened.header("cache-control"), Some("private, no-store"));

    server.restart();
    deployment.linkstone(&["projection", "rebuild", "links"]).run();
    server.visitor.visit_and_continue("ticket").expect_see_other(&link);
    assert_as_unknown(&server.visitor, "ticket");
    assert_eq!(server.admin.get(&link.route("")).json()["state"], "expired");
    wait_for_expiry(&server, &link);
}

fn a_form_that_is_sent_again_uses_and_counts_nothing_more(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let (api, visitor) = (&server.admin, &server.visitor);
    for (alias, fields) in [
        ("once", json!({"max_visits": 1})),
        ("locked-once", json!({"max_visits": 1, "password": "open"})),
        ("locked", json!({"password": "open"})),
    ] {
        let link = api.link_with(alias, fields.clone());
        let open = || {
            let page = visitor.visit_request(alias).header("Referer", "https://mail.example/inbox").send();
            page.expect(200).hidden_fields() + "&password=open"
        };
        let (form, strangers_form) = (open(), open());
        let send = |form: &str| visitor.form_request(alias, form).header("Referer", &server.url()).send();
        at_once(4, |_| send(&form).expect_see_other(&link));

        if fields["max_visits"].is_number() {
            wait_for_expiry(&server, &link);
            eventually_eq(|| send(&strangers_form).status, 404);
        }
        send(&form).expect_see_other(&link);
        if fields["password"].is_string() {
            send(&form.replace("=open", "=shut")).expect(403);
        }

        // Once a later click is counted, so are all of this link's.
        let later = api.link(&format!("after-{alias}"));
        visitor.visit(&later.alias).expect_redirect(&later);
        eventually_eq(|| api.clicks(&later), 1);
        eventually_eq(|| api.clicks(&link), 1);
        let referrers = api.get(&link.route("/analytics")).json()["referrers"].to_string();
        assert!(referrers.contains("mail.example"), "{referrers}");

        api.enforce(&link, "erase");
        send(&form).expect(404);
    }
}

fn a_form_gets_the_link_as_it_is_when_it_is_sent(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let (api, visitor) = (&server.admin, &server.visitor);
    let link = api.link_with("ticket", json!({"max_visits": 3, "editable": true}));
    let form = visitor.visit("ticket").hidden_fields();
    let send = || visitor.form_request("ticket", &form).send();
    let visits_left = || api.get(&link.route("")).json()["visits_left"].clone();

    api.patch(&link.route(""), json!({"password": "open"})).expect(200);
    assert!(send().expect(200).text().contains("needs a password"));
    api.patch(&link.route(""), json!({"password": null, "destination": "https://example.org/new"}))
        .expect(200);
    assert_eq!(location(send()), "https://example.org/new");
    assert_eq!(visits_left(), 2);

    // After a minute the form is no repeat any more.
    deployment.sql("links.db", "UPDATE visit_forms SET sent_at = sent_at - 61000");
    send().expect(303);
    assert_eq!(visits_left(), 1);

    api.enforce(&link, "disable");
    send().expect(404);
    api.enforce(&link, "enable");
    api.enforce(&link, "expire");
    send().expect(404);

    let door = api.link_with("door", json!({"password": "open"}));
    let form = visitor.visit("door").hidden_fields() + "&password=open";
    api.patch(&door.route(""), json!({"password": null})).expect(200);
    visitor.form_request("door", &form).send().expect_see_other(&door);
}

#[track_caller]
fn wait_for_expiry(server: &Server, link: &Link) {
    eventually_eq(
        || server.admin.get(&link.route("/history")).json()["events"][1]["type"].clone(),
        "expired",
    );
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn all_nodes_together_give_exactly_so_many_visits() {
    let deployment = Deployment::cluster();
    let api = deployment.serve(&["--roles", "command,projector"]);
    api.admin.link_with("ticket", json!({"max_visits": 25}));
    api.admin.link_with("later", json!({"max_visits": 5}));
    let door = api.admin.link_with("door", json!({"password": "open"}));
    let nodes = [(); 3].map(|()| redirect_node(&deployment, &["--max-stale", "10m"]));

    // Each form reaches two nodes.
    let forms = Vec::from_iter((0..40).map(|_| nodes[0].visitor.visit("ticket").hidden_fields()));
    let statuses = at_once(80, |n| nodes[n % 3].visitor.form_request("ticket", &forms[n / 2]).send().status);
    let count = |status| statuses.chunks(2).filter(|&pair| pair == [status; 2]).count();
    assert_eq!((count(303), count(404)), (25, 15), "{statuses:?}");

    // Without the primary, nobody can know whether a visit is left. A password alone needs no primary.
    once_available(|| nodes[0].visitor.visit_and_continue("later")).expect(303);
    nodes[0].learn("door");
    let form = nodes[0].visitor.visit("door").hidden_fields() + "&password=open";
    deployment.postgres().crash();
    nodes[0].visitor.form_request("later", &form).send().expect(503);
    nodes[0].visitor.form_request("door", &form).send().expect_see_other(&door);
}

#[test]
#[ignore = "needs Chromium"]
fn a_person_arrives_despite_a_prefetch_a_second_tap_and_the_back_button() {
    let (deployment, elsewhere) = (Deployment::embedded(), Deployment::embedded());
    let server = deployment.serve(&["--allow-private-destinations", "--base-url", "https://s.example"]);
    let site = elsewhere.serve(&[]);
    let destination = format!("{}/healthz?arrived", site.url());
    // The answer to the first tap is still on its way at the second.
    let slow = Proxy::distant(server.address(), Duration::from_millis(600));
    let browser = Browser::start("UTC");

    for (alias, password) in [("once", None), ("locked-once", Some("open"))] {
        let fields =
            json!({"alias": alias, "destination": destination, "max_visits": 1, "password": password});
        let link = server.admin.create(fields);
        let url = format!("http://{}/{alias}", slow.address());
        browser.open(&format!("{}/healthz", site.url()));
        browser.script(&format!(
            "const add = (tag, fields) => document.body.appendChild(Object.assign(document.createElement(tag), fields));
             add('a', {{href: '{url}', textContent: 'ticket'}});
             add('script', {{type: 'speculationrules', text: JSON.stringify({{prefetch: [{{urls: ['{url}']}}]}})}});
             return new Promise(done => add('link', {{rel: 'prefetch', href: '{url}', onload: () => done()}}))"
        ));
        browser.follow("a");
        assert_eq!(browser.text("button"), "Continue");
        assert_eq!(server.admin.get(&link.route("")).json()["visits_left"], 1);

        if let Some(password) = password {
            browser.fill("#password", password);
        }
        let tap_twice = "const tap = () => document.querySelector('button').click(); setTimeout(tap); setTimeout(tap, 450)";
        browser.leave(|| drop(browser.script(tap_twice)));
        assert_eq!(browser.url(), destination);

        // Back shows the form from the browser's memory, or asks again and learns that the link has ended.
        browser.script("history.back()");
        eventually_eq(|| browser.url(), url.as_str());
        let heading = browser.text("h1");
        assert!(
            ["Open this link", "This link needs a password", "Link not found"].contains(&heading.as_str()),
            "{heading}"
        );
    }

    let link = server.admin.link_with("changed", json!({"max_visits": 1, "editable": true}));
    browser.open(&format!("{}/changed", server.url()));
    server.admin.patch(&link.route(""), json!({"password": "new", "destination": destination})).expect(200);
    browser.follow("button");
    browser.fill("#password", "new");
    browser.follow("button");
    assert_eq!(browser.url(), destination);
}

#[test]
fn a_wrong_password_costs_no_visit_and_a_backup_keeps_the_count() {
    let (source, target, dir) = (Deployment::embedded(), Deployment::embedded(), scratch_dir());
    let server = source.serve(&[]);
    server.admin.link_with("ticket", json!({"max_visits": 2, "password": "open"}));
    guess(&server.visitor, "/ticket", "shut").expect(403);
    guess(&server.visitor, "/ticket", "open").expect(303);

    let archive = dir.path().join("archive.zst");
    source.linkstone(&["backup", archive.to_str().unwrap()]).run();
    target.restore(archive.to_str().unwrap());
    let server = target.serve(&[]);
    guess(&server.visitor, "/ticket", "open").expect(303);
    assert_as_unknown(&server.visitor, "ticket");
}
