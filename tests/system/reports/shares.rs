//! Reports that anyone with their URL can read.

use linkstone_tests::{Response, eventually, from_now};

use super::*;
use crate::dashboard::{Session, between};

on_both_deployments!(a_share_shows_nothing_outside_its_tag_or_link, a_share_ends_at_once);

const IPHONE: &str = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) \
                      Version/17.5 Mobile/15E148 Safari/604.1";
const PIXEL: &str = "Mozilla/5.0 (Linux; Android 14; Pixel 8) AppleWebKit/537.36 (KHTML, like Gecko) \
                     Chrome/126.0.0.0 Mobile Safari/537.36";

/// The share's id, and the path of its URL.
#[track_caller]
fn share(client: &Client, body: Value) -> (String, String) {
    let share = client.post("/v1/shares", body).expect(201).json();
    (share["id"].as_str().unwrap().to_owned(), path_of(share["url"].as_str().unwrap()))
}

fn path_of(url: &str) -> String {
    url[url.find("/-/").unwrap()..].to_owned()
}

fn figure(page: &str, id: &str) -> u64 {
    between(page, &format!("id=\"{id}\">"), "<").trim().parse().unwrap()
}

/// Each row of a breakdown, as its label and its clicks.
fn rows(page: &str, id: &str) -> Vec<String> {
    let section = between(page, &format!("id=\"{id}\""), "</section>");
    let row = |row| format!("{} {}", between(row, "<bdi>", "<"), between(row, "\"clicks\">", "<"));
    section.split("<li>").skip(1).map(row).collect()
}

#[test]
fn a_client_sees_how_many_people_the_newsletter_instagram_and_a_poster_brought() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--trusted-proxies", "127.0.0.1/32", "--country-header", "CF-IPCountry"]);
    server.admin.link("spring");
    let instagram = format!("{IPHONE} Instagram 334.0.4.32.98");
    let people = [
        ("newsletter", IPHONE, "DE", 5),
        ("newsletter", PIXEL, "DE", 1),
        ("newsletter", PIXEL, "AT", 1),
        ("instagram", &instagram, "US", 2),
        ("instagram", &instagram, "DE", 1),
        ("poster", PIXEL, "CH", 2),
    ];
    for (number, (source, agent, country, visits)) in people.into_iter().enumerate() {
        for _ in 0..visits {
            let visit = server.visitor.request("GET", &format!("/spring?utm_source={source}"));
            let visit = visit.header("X-Forwarded-For", &format!("203.0.113.{number}"));
            visit.header("User-Agent", agent).header("CF-IPCountry", country).send().expect(302);
        }
    }
    eventually_eq(|| report(&server.admin, "")["total"].clone(), 12);

    let url =
        Linkstone::new(&["share", "create", "spring", "--url", &server.url(), "--token", ADMIN_TOKEN]).run();
    let open = |path: &str| server.visitor.get(path).expect(200).text();
    let page = open(&path_of(url.trim()));
    assert_eq!((figure(&page, "total"), figure(&page, "visitors")), (12, 6));
    assert_eq!(rows(&page, "sources"), ["newsletter 7", "instagram 3", "poster 2"]);
    let sources = between(&page, "id=\"sources\"", "</section>");
    let brought = sources.split("<li>").skip(1).map(|row| {
        let page = open(&between(row, "href=\"", "\""));
        json!([figure(&page, "visitors"), rows(&page, "systems"), rows(&page, "countries")])
    });
    let expected = json!([
        [3, ["iOS 5", "Android 2"], ["Germany 6", "Austria 1"]],
        [2, ["iOS 3"], ["United States 2", "Germany 1"]],
        [1, ["Android 2"], ["Switzerland 2"]],
    ]);
    assert_eq!(Value::from_iter(brought), expected);
}

#[test]
#[ignore = "needs Citus"]
fn on_citus_a_share_shows_nothing_outside_its_tag_or_link() {
    a_share_shows_nothing_outside_its_tag_or_link(&Deployment::citus());
}

fn a_share_shows_nothing_outside_its_tag_or_link(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let (alice, [mail, print, _, other]) = campaign(deployment, &server);
    let destination = mail.json["destination"].as_str().unwrap();
    let (_, of_tag) = share(&alice, json!({"tag": "MAIL"}));
    let (_, of_link) = share(&alice, json!({"link_id": mail.id}));
    let open = |path: &str, query: &str| server.visitor.get(&format!("{path}?{query}"));
    let queries = [
        String::new(),
        "tag=Fr%C3%BChling&owner=bob&domain=x&top=1000".to_owned(),
        format!("link_id={}&link=x&tz=Mars", print.id),
        format!("destination={destination}"),
        "destination=https://wrong.example/".to_owned(),
    ];
    for path in [&of_tag, &of_link] {
        for query in &queries {
            let answer = open(path, query).expect(200);
            assert_is_private(&answer);
            let page = answer.text();
            assert_eq!(figure(&page, "total"), 3, "{query}");
            for secret in ["example.com", "estination", "hling", "/print", "/other", "alice", "<b>"] {
                assert!(!page.contains(secret), "{query} shows {secret}");
            }
        }
        assert_eq!(figure(&open(path, "device=mobile").text(), "total"), 0);
        assert!(open(path, "from=1970-01-01").expect(422).text().contains("two years"));
    }
    let narrowed = |path, link: &Link| figure(&open(path, &format!("link={}", link.id)).text(), "total");
    assert_eq!([&mail, &print, &other].map(|link| narrowed(&of_tag, link)), [3, 0, 0]);
    assert_eq!(narrowed(&of_link, &other), 3);
    assert_is_private(&open("/-/shared/nothing", "").expect(404));
    open("/-/shared/%ff%00", "").expect(404);

    alice.post("/v1/shares", json!({"link_id": other.id})).expect_problem(404, "not_found");
    for (body, code) in [
        (json!({}), "invalid_body"),
        (json!({"tag": "mail", "link_id": mail.id}), "invalid_body"),
        (json!({"tag": " "}), "invalid_tag"),
        (json!({"tag": "mail", "owner": "bob"}), "invalid_owner"),
        (json!({"tag": "mail", "expires_at": "2020-01-01T00:00:00Z"}), "invalid_expiry"),
    ] {
        alice.post("/v1/shares", body).expect_problem(422, code);
    }
    let (_, of_bob) = share(&server.admin, json!({"tag": "mail", "owner": "bob"}));
    assert_eq!(figure(&open(&of_bob, "").text(), "total"), 4);

    let first = alice.get("/v1/shares?limit=1").expect(200).json();
    assert_eq!(
        (&first["shares"][0]["short_url"], first["shares"][0].get("url")),
        (&mail.json["short_url"], None)
    );
    let second = alice.get(&format!("/v1/shares?cursor={}", first["next_cursor"].as_str().unwrap())).json();
    assert_eq!((&second["shares"][0]["tag"], second["shares"].get(1)), (&json!("MAIL"), None));
}

#[track_caller]
fn assert_is_private(answer: &Response) {
    let headers =
        ["set-cookie", "referrer-policy", "x-robots-tag", "cache-control"].map(|name| answer.header(name));
    assert_eq!(headers, [None, Some("no-referrer"), Some("noindex, nofollow"), Some("private, no-store")]);
}

fn a_share_ends_at_once(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let admin = &server.admin;
    let alice = server.visitor.with_token(&deployment.token("alice", "write"));
    let status = |path: &str| server.visitor.get(path).status;
    let ends = |path: &str, cause: &dyn Fn()| {
        assert_eq!(status(path), 200);
        cause();
        assert_eq!(status(path), 404);
    };
    let command = |path: &str, body| drop(admin.post(path, body).expect(200));
    let linkstone = |arguments: &[&str]| {
        Linkstone::new(&["share"])
            .args(arguments)
            .args(&["--url", &server.url(), "--token", ADMIN_TOKEN])
            .run()
    };

    let (id, path) = share(&alice, json!({"tag": "secret-plan"}));
    assert!(linkstone(&["list"]).contains("tag secret-plan"));
    ends(&path, &|| drop(linkstone(&["revoke", &id])));
    let log = admin.get("/v1/audit-log").expect(200).text();
    assert!(log.contains("share_created") && log.contains("share_revoked") && !log.contains("secret-plan"));

    let [erased, given] = ["erased", "given"].map(|alias| alice.link(alias));
    ends(&share(&alice, json!({"link_id": erased.id})).1, &|| drop(admin.enforce(&erased, "erase")));
    alice.post("/v1/shares", json!({"link_id": erased.id})).expect_problem(409, "link_erased");
    ends(&share(&alice, json!({"link_id": given.id})).1, &|| {
        ["bob", "alice"]
            .into_iter()
            .for_each(|owner| command(&given.route("/transfer"), json!({"owner": owner})));
    });
    let listed = alice.get("/v1/shares").json();
    assert!(
        listed["shares"]
            .as_array()
            .unwrap()
            .iter()
            .all(|it| it["ended"] == true && it["short_url"].is_null())
    );

    let (_, path) = share(&alice, json!({"tag": "a", "expires_at": from_now(3600)}));
    ends(&path, &|| drop(deployment.sql("links.db", "UPDATE shares SET expires_at = 1 WHERE tag = 'a'")));

    let (_, path) = share(&alice, json!({"tag": "b"}));
    ends(&path, &|| command("/v1/owners/alice/suspend", json!({})));
    command("/v1/owners/alice/resume", json!({}));
    ends(&path, &|| deployment.revoke_token_of("alice"));

    let shared_by = |email: &str| {
        let editor = Session::invited(deployment, &server, &[email, "--owner", "alice"]);
        path_of(&between(
            &editor.post("shares", &[("tag", "c")]).expect(200).text(),
            "id=\"shared-url\">",
            "<",
        ))
    };
    let [ada, mia, tom] = ["ada@example.com", "mia@example.com", "tom@example.com"].map(shared_by);
    ends(&ada, &|| drop(admin.delete("/v1/owners/alice/members/ada@example.com").expect(204)));
    ends(&mia, &|| command("/v1/people/mia@example.com/disable", json!({})));
    ends(&tom, &|| {
        drop(admin.put("/v1/owners/alice/members/tom@example.com", json!({"role": "viewer"})).expect(200))
    });
}

#[test]
fn a_flood_on_one_share_leaves_its_owner_and_other_shares_alone() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let [flooded, quiet] = ["a", "b"].map(|tag| share(&server.admin, json!({"tag": tag})).1);
    eventually("the share is over its limit", || {
        let mut answers = (0..100).map(|_| server.visitor.get(&flooded));
        answers.any(|it| {
            it.status == 429 && it.header("retry-after").is_some() && it.text().contains("too often")
        })
    });
    server.visitor.get(&quiet).expect(200);
    assert_eq!(report(&server.admin, "tag=a")["total"], 0);

    let fill = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 998)
                INSERT INTO shares (id, hash, owner, tag, made_by, created_at) SELECT i, i, 'admin', 'a', 'x', 0 FROM n";
    deployment.sql("links.db", fill);
    server.admin.post("/v1/shares", json!({"tag": "c"})).expect_problem(409, "conflict");
}

#[test]
fn a_share_outlasts_a_restore() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let (_, path) = share(&server.admin, json!({"link_id": server.admin.link("spring").id}));
    let archive = server.working_dir().join("backup.zst");
    deployment.linkstone(&["backup", archive.to_str().unwrap()]).run();
    let restored = Deployment::embedded();
    restored.restore(archive.to_str().unwrap());
    assert!(restored.serve(&[]).visitor.get(&path).expect(200).text().contains("/spring"));
}
