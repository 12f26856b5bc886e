//! Shlink's and YOURLS's APIs as plain requests, and CORS. `scripts/check-clients` runs their real clients.

use linkstone_tests::{ADMIN_TOKEN, Deployment, Linkstone, Response, Server, eventually_eq};
use serde_json::{Value, json};

use crate::dashboard::FORM;

fn shlink(server: &Server, key: &str, method: &str, path: &str, body: Value) -> Response {
    let request =
        server.visitor.request(method, &format!("/-/shlink/rest/v3{path}")).header("X-Api-Key", key);
    if body.is_null() { request } else { request.json(body) }.send()
}

#[track_caller]
fn kind(answer: Response, status: u16) -> String {
    answer.expect(status).json()["type"].as_str().unwrap().replace("https://shlink.io/api/error/", "")
}

#[test]
fn shlinks_api_keeps_to_scopes_owners_and_fixed_links() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let [ada, reader, bob] = [("ada", "write"), ("ada", "read"), ("bob", "write")]
        .map(|(owner, scope)| deployment.token(owner, scope));
    let new = json!({"longUrl": "https://example.com", "customSlug": "sale"});
    let made = shlink(&server, &ada, "POST", "/short-urls", new.clone()).expect(200);
    assert_eq!(made.header("cache-control"), Some("private, no-store"));
    assert_eq!(server.visitor.visit("sale?a=1").header("location"), Some("https://example.com/?a=1"));

    for (method, path) in
        [("POST", "/short-urls"), ("PATCH", "/short-urls/sale"), ("DELETE", "/short-urls/sale")]
    {
        assert_eq!(kind(shlink(&server, "wrong", method, path, new.clone()), 401), "invalid-api-key");
        assert_eq!(kind(shlink(&server, &reader, method, path, new.clone()), 403), "insufficient-scope");
    }
    for method in ["GET", "PATCH", "DELETE"] {
        assert_eq!(
            kind(shlink(&server, &bob, method, "/short-urls/sale", json!({})), 404),
            "short-url-not-found"
        );
    }
    assert_eq!(
        shlink(&server, &bob, "GET", "/short-urls", Value::Null).json()["shortUrls"]["data"],
        json!([])
    );
    assert_eq!(kind(server.visitor.get("/-/shlink/rest/v3/tags"), 401), "missing-authentication");
    for (method, path) in
        [("GET", "/mercure-info"), ("GET", "/short-urls/sale/redirect-rules"), ("PUT", "/tags")]
    {
        assert_eq!(kind(shlink(&server, &ada, method, path, Value::Null), 404), "not-found");
    }

    let edit = |body| shlink(&server, &ada, "PATCH", "/short-urls/sale", body);
    edit(json!({"longUrl": "https://example.com", "maxVisits": null, "validUntil": null, "title": "Sale"}))
        .expect(200);
    for (field, value) in
        [("longUrl", json!("https://example.org/")), ("maxVisits", json!(1)), ("tags", json!(1))]
    {
        assert_eq!(edit(json!({field: value})).expect(400).json()["invalidElements"], json!([field]));
    }
    assert_eq!(edit(json!([])).expect(400).json()["invalidElements"], json!([]));
    shlink(&server, &ada, "DELETE", "/short-urls/sale", Value::Null).expect(204);
    server.visitor.visit("sale").expect(404);
    assert_eq!(kind(shlink(&server, &ada, "POST", "/short-urls", new), 400), "non-unique-slug");
}

#[test]
fn shlinks_list_has_numbered_pages_without_disabled_links() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let links = [("a", vec!["x"]), ("b", vec!["x", "y"]), ("c", vec!["y"]), ("d", vec![]), ("e", vec![])]
        .map(|(alias, tags)| server.admin.link_with(alias, json!({"tags": tags})));
    server.admin.enforce(&links[3], "disable");
    for (query, codes, total) in [
        ("itemsPerPage=1", "e", 4),
        ("itemsPerPage=2&page=2", "ba", 4),
        ("itemsPerPage=-1&orderBy=shortCode-ASC", "abce", 4),
        ("page=4000000000&itemsPerPage=2000000000", "", 4),
        ("tags[]=x&tags[]=Y", "cba", 3),
        ("tags[0]=x&tags[1]=y&tagsMode=all", "b", 1),
        ("tags[]=x&excludeTags[]=y&domain=DEFAULT", "a", 1),
        ("endDate=2020-01-01T00:00:00Z", "", 0),
    ] {
        let listed = || {
            let page = shlink(&server, ADMIN_TOKEN, "GET", &format!("/short-urls?{query}"), Value::Null)
                .expect(200)
                .json();
            let data = page["shortUrls"]["data"].as_array().unwrap().iter();
            let codes = String::from_iter(data.map(|link| link["shortCode"].as_str().unwrap()));
            (codes, page["shortUrls"]["pagination"]["totalItems"].clone())
        };
        eventually_eq(listed, (codes.to_owned(), json!(total)));
    }
}

#[test]
fn a_deleted_link_stays_deleted_whether_it_expires_before_or_after() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let call = |method, path: &str| shlink(&server, ADMIN_TOKEN, method, path, Value::Null);
    let [before, after, _, _] = ["before", "after", "kept", "newest"].map(|alias| server.admin.link(alias));
    server.admin.enforce(&before, "expire");
    for alias in ["before", "after"] {
        call("DELETE", &format!("/short-urls/{alias}")).expect(204);
    }
    server.admin.enforce(&after, "expire");

    for alias in ["before", "after"] {
        call("GET", &format!("/short-urls/{alias}")).expect(404);
        let expand =
            format!("/-/yourls/yourls-api.php?signature={ADMIN_TOKEN}&action=expand&shorturl={alias}");
        server.visitor.get(&expand).expect(404);
    }
    for size in [1, 10] {
        let total = || {
            call("GET", &format!("/short-urls?itemsPerPage={size}")).json()["shortUrls"]["pagination"]["totalItems"].clone()
        };
        eventually_eq(total, 2);
    }
}

#[test]
fn shlinks_clients_may_post_forms_accept_text_and_list_visits() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let post = |body: String| {
        let request = server.visitor.request("POST", "/-/shlink/rest/v2/short-urls");
        request.header("X-Api-Key", ADMIN_TOKEN).body(FORM, body).send().expect(200).json()
    };
    let title = "é".repeat(600);
    let made = post(format!(
        "longUrl=https://example.com/&customSlug=a/b&tags[]=x&tags[]=y&maxVisits=&forwardQuery=0&title={title}"
    ));
    assert_eq!(
        json!([made["tags"], made["forwardQuery"], made["title"]]),
        json!([["x", "y"], false, "é".repeat(512)])
    );
    assert_eq!(
        post(r#"{"longUrl": "https://example.com/", "customSlug": "json"}"#.into())["shortCode"],
        "json"
    );
    let shorten =
        format!("/-/shlink/rest/v3/short-urls/shorten?apiKey={ADMIN_TOKEN}&longUrl=https://example.org/");
    let text =
        server.visitor.request("GET", &shorten).header("Accept", "text/plain, */*").send().expect(200).text();
    assert!(text.starts_with(&server.url()), "{text}");

    (0..3).for_each(|_| drop(server.visitor.visit("a/b").expect(302)));
    let visits = |key: &str, path: &str| {
        shlink(&server, key, "GET", path, Value::Null).expect(200).json()["visits"].take()
    };
    for path in ["/short-urls/a/b/visits", "/tags/x/visits", "/domains/DEFAULT/visits", "/visits/non-orphan"]
    {
        let last_page = || visits(ADMIN_TOKEN, &format!("{path}?itemsPerPage=2&page=2"));
        eventually_eq(|| last_page()["pagination"]["totalItems"].clone(), 3);
        assert_eq!(last_page()["data"].as_array().unwrap().len(), 1, "{path}");
    }
    let yesterday = chrono::Utc::now() - chrono::Duration::days(1);
    let since = format!("/short-urls/a/b/visits?startDate={}", yesterday.format("%FT%T%%2B00:00"));
    assert_eq!(visits(ADMIN_TOKEN, &since)["pagination"]["totalItems"], 3);
    assert_eq!(visits(ADMIN_TOKEN, "/visits")["nonOrphanVisits"]["total"], 3);
    assert_eq!(visits(ADMIN_TOKEN, "/visits/orphan")["data"], json!([]));
    let bob = deployment.token("bob", "read");
    assert_eq!(visits(&bob, "/tags/x/visits")["data"], json!([]));
    shlink(&server, &bob, "GET", "/short-urls/a/b/visits", Value::Null).expect(404);
}

#[test]
fn shlinks_tags_go_on_past_ten_thousand() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let row = |link: usize| {
        let tags = Vec::from_iter((0..32).map(|tag| format!("t{:05}", link * 32 + tag)));
        format!("https://example.com/{link},{}\n", tags.join("|"))
    };
    crate::transfer::import(&server.admin, "", format!("url,tags\n{}", String::from_iter((0..313).map(row))));
    let second_page =
        || shlink(&server, ADMIN_TOKEN, "GET", "/tags?page=2", Value::Null).json()["tags"].take();
    eventually_eq(|| second_page()["pagination"]["totalItems"].clone(), 10_016);
    assert_eq!(second_page()["data"][15], "t10015");
}

#[test]
fn yourls_answers_in_three_formats_and_no_token_is_logged() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let [ada, reader, bob] = [("ada", "write"), ("ada", "read"), ("bob", "write")]
        .map(|(owner, scope)| deployment.token(owner, scope));
    let path = "/-/yourls/yourls-api.php";
    let get = |token: &str, query: &str| server.visitor.get(&format!("{path}?signature={token}&{query}"));
    let create =
        "action=shorturl&url=https://example.com/?a=1%26b=2&keyword=sale&title=%3CSale%3E&format=json";
    get(&reader, create).expect(403);
    get("wrong", create).expect(403);
    let posted = server.visitor.request("POST", path).body(FORM, format!("signature={ada}&{create}")).send();
    assert_eq!(posted.expect(200).json()["shorturl"], format!("{}/sale", server.url()));
    assert_eq!(get(&ada, create).expect(400).json()["code"], "error:keyword");

    assert_eq!(
        get(&reader, "action=expand&shorturl=sale&format=simple").text(),
        "https://example.com/?a=1&b=2"
    );
    let xml = get(&reader, "action=url-stats&shorturl=sale").expect(200).text();
    assert!(xml.contains("<title>&lt;Sale&gt;</title>") && xml.contains("<clicks>0</clicks>"), "{xml}");
    get(&bob, "action=expand&shorturl=sale").expect(404);
    get(&ada, "action=stats").expect(400);
    let timed = get("0cc175b9c0f1b6a831c399e269772661", "timestamp=1800000000&action=db-stats&format=json");
    assert!(timed.expect(403).json()["message"].as_str().unwrap().contains("time-limited"));
    let stats = |token| get(token, "action=db-stats&format=json").expect(200).json()["db-stats"].clone();
    server.visitor.visit("sale").expect(302);
    eventually_eq(|| stats(&ada), json!({"total_links": 1, "total_clicks": 1}));
    assert_eq!(stats(&bob), json!({"total_links": 0, "total_clicks": 0}));

    let parts = [("signature", &*ada), ("action", "version"), ("format", "simple")].map(|(name, value)| {
        format!("--cut\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n")
    });
    let request = server
        .visitor
        .request("POST", path)
        .body("multipart/form-data; boundary=cut", parts.concat() + "--cut--\r\n");
    assert_eq!(request.send().expect(200).text(), "1.10.0");

    let shorten =
        format!("/-/shlink/rest/v3/short-urls/shorten?apiKey={ada}&longUrl=https://example.org/&format=txt");
    assert!(server.visitor.get(&shorten).expect(200).text().starts_with(&server.url()));
    assert!(!server.log().contains(&ada));
}

#[test]
fn only_the_named_origins_may_call_the_apis_and_none_the_dashboard() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--cors-origins", "https://App.example:443/"]);
    let allowed = |method, path, origin| {
        let request = server.visitor.request(method, path).header("Origin", origin);
        let answer = request.header("Access-Control-Request-Method", "POST").send();
        answer.header("access-control-allow-origin") == Some(origin)
    };
    for method in ["OPTIONS", "GET"] {
        for path in ["/v1/links", "/-/shlink/rest/v3/short-urls", "/-/yourls/yourls-api.php"] {
            assert!(
                allowed(method, path, "https://app.example")
                    && !allowed(method, path, "https://other.example"),
                "{path}"
            );
        }
        assert!(!allowed(method, "/-/sign-in", "https://app.example"));
    }
    Linkstone::new(&["serve", "--cors-origins", "app.example"]).fails_with(2);
}
