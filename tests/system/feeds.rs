//! Feeds: what they hold, and what they survive.

mod checks;
mod recovery;
mod webhooks;

use std::fs;

use linkstone_domain::click::Dimension;
use linkstone_tests::{
    ADMIN_TOKEN, BROWSER, Client, Deployment, Linkstone, Process, eventually, eventually_eq,
    on_every_deployment, once_available, program, repository, scratch_dir,
};
use serde_json::{Value, json};

on_every_deployment!(a_feed_has_what_happens_to_its_owners_links_from_its_creation_on);

/// A feed, and the client of its owner.
struct Feed {
    api: Client,
    route: String,
    json: Value,
}

impl Feed {
    #[track_caller]
    fn create(api: &Client, body: Value) -> Self {
        let json = api.post("/v1/feeds", body).expect(201).json();
        Self { api: api.clone(), route: format!("/v1/feeds/{}", json["id"].as_str().unwrap()), json }
    }

    /// The same feed on another server.
    fn through(self, api: &Client) -> Self {
        Self { api: api.clone(), ..self }
    }

    /// Every item after a cursor, read in small pages, and the last cursor.
    #[track_caller]
    fn read(&self, cursor: &str) -> (Vec<Value>, String) {
        let (mut items, mut cursor) = (Vec::new(), cursor.to_owned());
        loop {
            let route = format!("{}/items?limit=3&cursor={cursor}", self.route);
            let page = once_available(|| self.api.get(&route)).expect(200).json();
            cursor = page["next_cursor"].as_str().unwrap().to_owned();
            match page["items"].as_array().unwrap().as_slice() {
                [] => return (items, cursor),
                more => items.extend_from_slice(more),
            }
        }
    }

    #[track_caller]
    fn story(&self, cursor: &str) -> Vec<String> {
        story(&self.read(cursor).0)
    }
}

/// Each item as its type and its link's alias, such as `clicked promo`.
fn story(items: &[Value]) -> Vec<String> {
    let last = |text: &Value, separator| text.as_str().unwrap().rsplit(separator).next().unwrap().to_owned();
    items
        .iter()
        .map(|item| format!("{} {}", last(&item["type"], '.'), last(&item["link"]["short_url"], '/')))
        .collect()
}

fn a_feed_has_what_happens_to_its_owners_links_from_its_creation_on(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let [ada, bob] = ["ada", "bob"].map(|owner| server.visitor.with_token(&deployment.token(owner, "write")));
    let old = ada.link("old");
    server.visitor.visit("old").expect_redirect(&old);
    eventually_eq(|| ada.clicks(&old), 1);
    let bobs = Feed::create(&bob, json!({"types": ["*"]}));
    let all = Feed::create(&ada, json!({"types": ["*"]}));
    let tagged = Feed::create(&ada, json!({"types": ["link.clicked", "link.erased"], "tag": "SMS"}));

    let link =
        ada.link_with("promo", json!({"tags": ["sms"], "external_id": "private-1", "title": "private 2"}));
    server
        .visitor
        .request("GET", "/promo?utm_source=SMS")
        .header("User-Agent", BROWSER)
        .header("Referer", "https://a.example/x")
        .send();
    eventually_eq(|| all.story("").len(), 2);
    server.visitor.request("HEAD", "/promo").send();
    eventually_eq(|| all.story("").len(), 3);
    server.visitor.visit("old");
    let mut expected = vec!["created promo", "clicked promo", "clicked promo", "clicked old"];
    eventually_eq(|| all.story(""), expected.clone());
    let (items, cursor) = all.read("");
    assert_eq!(
        items[1]["link"],
        json!({"id": link.id, "short_url": link.json["short_url"], "external_id": "private-1"})
    );
    let click = json!({"country": "ZZ", "device": "desktop", "referrer": "a.example", "source": "sms", "bot": false,
        "destination": link.json["destination"]});
    for (field, value) in click.as_object().unwrap() {
        assert_eq!(&items[1]["data"][field], value, "{field}");
    }
    assert!(Dimension::ALL.iter().all(|dimension| items[1]["data"][dimension.name()].is_string()));
    assert_eq!(items[2]["data"]["bot"], true);
    assert_eq!(items[0]["data"], ada.get(&link.route("/history")).json()["events"][0]["data"]);
    assert_eq!(tagged.read("").0, items[1..3]);

    // A link's clicks follow its tags and its owner.
    ada.patch(&old.route(""), json!({"tags": ["sms"]})).expect(200);
    server.visitor.visit("old");
    eventually_eq(|| tagged.story("").len(), 3);
    server.admin.post(&old.route("/transfer"), json!({"owner": "bob"})).expect(200);
    server.visitor.visit("old");
    eventually_eq(|| bobs.story(""), ["transferred old", "clicked old"]);
    let destination = |feed: &Feed, index: usize| feed.read("").0[index]["data"]["destination"].clone();
    assert_eq!([destination(&bobs, 1), destination(&all, 3)], [old.json["destination"].clone(), json!(null)]);

    server.admin.enforce(&link, "erase");
    assert!(!json!([all.read("").0, tagged.read("").0]).to_string().contains("private"));
    assert_eq!(destination(&all, 1), json!(null));
    let later = ["tags_changed old", "clicked old", "transferred old", "erased promo"];
    eventually_eq(|| all.story(&cursor), later);
    expected.extend(later);
    assert_eq!(all.story(""), expected);
    assert_eq!(tagged.story("")[3..], ["erased promo"]);
}

#[test]
fn feeds_are_their_owners_own_and_bad_requests_are_named() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let [ada, bob, reader] = [("ada", "write"), ("bob", "write"), ("ada", "read")]
        .map(|(owner, scope)| server.visitor.with_token(&deployment.token(owner, scope)));
    let receiver = webhooks::Receiver::start();
    for (body, code) in [
        (json!({}), "invalid_types"),
        (json!({"types": []}), "invalid_types"),
        (json!({"types": ["clicked"]}), "invalid_types"),
        (json!({"types": ["*"], "tag": "a\nb"}), "invalid_tag"),
        (json!({"types": ["*"], "url": "mailto:ada@example.com"}), "invalid_url"),
        (json!({"types": ["*"], "url": receiver.url}), "invalid_url"),
    ] {
        ada.post("/v1/feeds", body).expect_problem(422, code);
    }
    let feeds = Vec::from_iter((0..10).map(|_| Feed::create(&ada, json!({"types": ["link.created"]}))));
    ada.post("/v1/feeds", json!({"types": ["*"]})).expect_problem(409, "too_many_feeds");
    let (route, items) = (&feeds[0].route, format!("{}/items", feeds[0].route));
    ada.get(&format!("{items}?cursor={}", feeds[1].read("").1)).expect_problem(422, "invalid_cursor");
    ada.get(&format!("{items}?limit=0")).expect_problem(422, "invalid_parameter");
    ada.post(&format!("{route}/test"), json!({})).expect_problem(409, "no_webhook");

    let listed = |api: &Client| api.get("/v1/feeds").json()["feeds"].as_array().unwrap().len();
    assert_eq!([&reader, &bob, &server.admin].map(listed), [10, 0, 10]);
    assert_eq!([&reader, &bob].map(|api| api.get(&items).status), [200, 404]);
    assert_eq!(
        [&reader, &bob, &ada, &ada].map(|api| api.request("DELETE", route).send().status),
        [403, 404, 204, 404]
    );
    ada.get(&items).expect_problem(404, "not_found");
}

#[test]
fn the_command_line_makes_reads_and_deletes_a_feed() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let feed = |arguments: &[&str]| {
        Linkstone::new(&["feed"]).args(arguments).args(&["--url", &server.url(), "--token", ADMIN_TOKEN])
    };
    let id = feed(&["create", "--type", "link.created"]).run();
    server.admin.link_with("promo", json!({"external_id": "order 7"}));
    eventually("the item is printed", || feed(&["read", &id]).run().contains("/promo (order 7)"));
    assert_eq!(feed(&["read", &id]).json()["type"], "link.created");
    assert!(feed(&["list"]).run().contains(&id));
    feed(&["delete", &id]).run();
    assert!(feed(&["show", &id]).fails_with(1).contains("no feed"));
}

#[test]
#[ignore = "needs curl and jq"]
fn the_guide_to_text_messages_runs_as_written() {
    let (deployment, dir) = (Deployment::embedded(), scratch_dir());
    let server = deployment.serve(&[]);
    let guide = fs::read_to_string(repository().join("docs/feeds.md")).unwrap();
    let blocks = |language: &str| {
        String::from_iter(guide.split("```").filter_map(|block| block.strip_prefix(language)))
    };
    let mut shell = program("bash");
    shell.args(["-euo", "pipefail", "-c", &blocks("sh\n")]).current_dir(&dir);
    shell
        .env("LINKSTONE_URL", server.url())
        .env("LINKSTONE_TOKEN", deployment.token("shop", "write"))
        .env("no_proxy", "*");
    let shell = Process::spawn(shell);
    assert!(shell.wait().success(), "{}", shell.log());
    assert_eq!(shell.stdout(), blocks("text\n"));
}
