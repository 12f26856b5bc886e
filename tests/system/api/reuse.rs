//! Creates with `reuse`.

use std::collections::BTreeSet;

use linkstone_tests::{
    ADMIN_TOKEN, Client, Deployment, Link, Response, at_once, eventually_eq, from_now, on_both_deployments,
    on_every_deployment,
};
use serde_json::{Value, json};

on_both_deployments!(only_an_active_fixed_plain_link_of_ones_own_is_handed_out);
on_every_deployment!(requests_at_once_make_one_link, a_batch_reuses_links_and_its_own_items);

const URL: &str = "https://example.com/sale";

fn body(destination: &str, mut fields: Value) -> Value {
    fields["destination"] = json!(destination);
    fields
}

fn reuse(api: &Client, destination: &str, mut fields: Value) -> Response {
    fields["reuse"] = json!(true);
    api.post("/v1/links", body(destination, fields))
}

#[track_caller]
fn link(answer: Response, status: u16) -> Link {
    Link::from_json(answer.expect(status).json())
}

/// Exactly one has made the link, and all have the same.
#[track_caller]
fn assert_one_link(answers: &[Response]) {
    let mut statuses = Vec::from_iter(answers.iter().map(|answer| answer.status));
    statuses.sort_unstable();
    assert_eq!(statuses, [vec![200; answers.len() - 1], vec![201]].concat(), "{answers:?}");
    assert_eq!(BTreeSet::from_iter(answers.iter().map(|answer| answer.json()["id"].to_string())).len(), 1);
}

fn only_an_active_fixed_plain_link_of_ones_own_is_handed_out(deployment: &Deployment) {
    // First the links table answers. Then it stands still, with rows that are out of date, and the log must.
    let mut server = deployment.serve(&[]);
    deployment.linkstone(&["domain", "add", "go.example"]).run();
    let stopped_later = |state: &str| server.admin.create(body(&format!("{URL}/{state}"), json!({})));
    let stopped = ["disable", "expire", "erase", "transfer"].map(|command| (command, stopped_later(command)));
    let editable = server.admin.create(body(&format!("{URL}/frozen"), json!({"editable": true})));
    for fields in [
        json!({"editable": true}),
        json!({"password": "secret"}),
        json!({"max_visits": 5}),
        json!({"starts_at": from_now(3600)}),
        json!({"expires_at": from_now(3600)}),
        json!({"rules": [{"if": {"percent": 50}, "destination": "https://example.com/b"}]}),
        json!({"forward_path": true}),
        json!({"forward_query": true}),
        json!({"external_id": "order-7"}),
        json!({"status_code": 301}),
        json!({"domain": "go.example"}),
    ] {
        server.admin.create(body(URL, fields));
    }
    let bob = deployment.token("bob", "write");
    server.visitor.with_token(&bob).create(body(URL, json!({})));
    let plain = server.admin.create(body(URL, json!({"title": "First"})));
    server.admin.create(body(URL, json!({"alias": "second"})));
    eventually_eq(|| server.admin.list("limit=1"), ["second"]);
    let found = reuse(&server.admin, "HTTPS://EXAMPLE.com/sale", json!({"title": "Other", "tags": ["x"]}));
    assert_eq!(found.json()["title"], "First");
    assert_eq!(link(found, 200).id, plain.id);
    server.terminate();

    server = deployment.serve(&["--roles", "command,redirect", "--default-editable"]);
    let api = &server.admin;
    for (command, old) in stopped {
        let fields = if command == "transfer" { json!({"owner": "bob"}) } else { json!({}) };
        api.post(&old.route(&format!("/{command}")), fields.clone()).expect(200);
        // The second round stops a link whose alias is still reserved.
        let new = link(reuse(api, &old.destination, json!({})), 201);
        assert_eq!(link(reuse(api, &old.destination, json!({})), 200).id, new.id);
        api.post(&new.route(&format!("/{command}")), fields).expect(200);
        link(reuse(api, &old.destination, json!({})), 201);
    }
    let given = format!("{URL}/transfer");
    assert_eq!(reuse(&server.visitor.with_token(&bob), &given, json!({})).expect(200).json()["owner"], "bob");
    api.enforce(&editable, "freeze");
    assert_eq!(link(reuse(api, &editable.destination, json!({})), 200).id, editable.id);
    api.enforce(&plain, "disable");
    assert_eq!(link(reuse(api, URL, json!({})), 200).alias, "second");

    // What a request asks for is never dropped for the sake of an existing link.
    assert_eq!(reuse(api, URL, json!({"domain": "go.example"})).expect(200).json()["domain"], "go.example");
    assert_eq!(reuse(api, URL, json!({"status_code": 301})).expect(200).json()["status_code"], 301);
    assert_eq!(reuse(api, URL, json!({"password": "x"})).expect(201).json()["has_password"], true);
    reuse(api, URL, json!({"editable": true})).expect(201);
    assert_eq!(link(reuse(api, URL, json!({"alias": "mine"})), 201).alias, "mine");
    assert_eq!(link(reuse(api, URL, json!({"alias": "MINE"})), 200).alias, "mine");
    reuse(api, "https://example.com/other", json!({"alias": "mine"})).expect_problem(409, "alias_taken");
    reuse(&server.visitor.with_token(&deployment.token("bob", "read")), URL, json!({})).expect(403);
}

#[test]
#[ignore = "needs Citus"]
fn on_citus_requests_at_once_make_one_link() {
    requests_at_once_make_one_link(&Deployment::citus());
}

fn requests_at_once_make_one_link(deployment: &Deployment) {
    let server = deployment.serve(&["--roles", "command", "--rate-limit", "0"]);
    let other =
        (!deployment.is_embedded()).then(|| deployment.serve(&["--roles", "command", "--rate-limit", "0"]));
    let nodes = [&server.admin, &other.as_ref().unwrap_or(&server).admin];
    for round in 0..10 {
        let request = body(&format!("{URL}/{round}"), json!({"reuse": true}));
        let send = |n: usize| match round % 2 {
            0 => nodes[n % 2].post("/v1/links", request.clone()),
            _ => nodes[n % 2].create_under_key(&format!("{round}-{n}"), request.clone()),
        };
        let answers = at_once(8, send);
        assert_one_link(&answers);
        server.admin.enforce(&Link::from_json(answers[0].json()), "disable");
        assert_one_link(&at_once(8, |n| nodes[n % 2].post("/v1/links", request.clone())));
    }
    assert_one_link(&at_once(8, |n| reuse(nodes[n % 2], URL, json!({"alias": "chosen"}))));

    // A key goes on meaning its first request.
    let request = body(&format!("{URL}/keyed"), json!({"reuse": true}));
    let made = link(server.admin.create_under_key("key", request.clone()), 201);
    assert_eq!(link(server.admin.create_under_key("key", request), 200).id, made.id);
    let other_request = body(URL, json!({"reuse": true}));
    server.admin.create_under_key("key", other_request).expect_problem(422, "idempotency_key_reused");
}

fn a_batch_reuses_links_and_its_own_items(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let api = &server.admin;
    let send = |links: Vec<Value>| {
        api.post("/v1/links/batch", json!({"links": links})).expect(200).json()["results"].take()
    };
    // So many alike fill the first page of candidates by themselves.
    let crowds = ["x", "y"].map(|name| send(vec![body(&format!("{URL}/{name}"), json!({})); 100]));
    let last = api.link("last");
    eventually_eq(|| api.list("limit=1"), ["last"]);

    let wanted = |url: &str| body(url, json!({"reuse": true}));
    let results = send(vec![
        wanted(URL),
        wanted("nonsense"),
        body(URL, json!({"editable": true})),
        wanted(&format!("{URL}/x")),
        wanted(URL),
        wanted(&format!("{URL}/y")),
        wanted(&last.destination),
    ]);
    let statuses = Vec::from_iter(results.as_array().unwrap().iter().map(|result| result["status"].clone()));
    assert_eq!(statuses, [201, 422, 201, 200, 200, 200, 200]);
    let id = |result: &Value| result["link"]["id"].clone();
    assert_eq!([id(&results[4]), id(&results[6])], [id(&results[0]), json!(last.id)]);
    for (crowd, result) in crowds.iter().zip([&results[3], &results[5]]) {
        assert!(crowd.as_array().unwrap().iter().any(|made| id(made) == id(result)), "{result}");
    }

    // All that the table names first are stopped, perhaps before it knows.
    let ids = Vec::from_iter(crowds[0].as_array().unwrap()[..99].iter().map(id));
    api.post("/v1/links/bulk", json!({"ids": ids, "action": "disable"})).expect(200);
    assert_eq!(reuse(api, &format!("{URL}/x"), json!({})).expect(200).json()["id"], id(&crowds[0][99]));
}

#[test]
fn shlinks_and_yourlss_clients_get_it_by_their_own_options() {
    let deployment = Deployment::embedded();
    let mut server = deployment.serve(&[]);
    let shorturl = format!("/-/yourls/yourls-api.php?signature={ADMIN_TOKEN}&action=shorturl&url={URL}");
    let as_json = format!("{shorturl}&format=json");
    let [first, second] = [0; 2].map(|_| server.visitor.get(&as_json).expect(200).json()["shorturl"].take());
    assert_ne!(first, second);
    server
        .admin
        .create(json!({"alias": "editable", "destination": "https://example.com/shlink", "editable": true}));
    eventually_eq(|| server.admin.list("").len(), 3);
    server.terminate();

    server = deployment.serve(&["--yourls-unique-urls", "--roles", "command"]);
    let again = server.visitor.get(&as_json).expect(400).json();
    assert_eq!([&again["status"], &again["code"], &again["statusCode"]], ["fail", "error:url", "400"]);
    assert!(first.as_str().unwrap().ends_with(again["url"]["keyword"].as_str().unwrap()), "{again}");
    assert_eq!(server.visitor.get(&format!("{shorturl}&format=simple")).text(), again["shorturl"]);
    server.visitor.get(&format!("{as_json}&keyword=own")).expect(200);

    let find_or_make = |_| {
        let request =
            server.visitor.request("POST", "/-/shlink/rest/v3/short-urls").header("X-Api-Key", ADMIN_TOKEN);
        let answer =
            request.json(json!({"longUrl": "https://example.com/shlink", "findIfExists": true})).send();
        answer.expect(200).json()["shortCode"].as_str().unwrap().to_owned()
    };
    let codes = BTreeSet::from_iter(at_once(4, find_or_make));
    assert!(codes.len() == 1 && !codes.contains("editable"), "{codes:?}");
}
