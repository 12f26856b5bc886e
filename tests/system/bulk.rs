//! One change to many links, through the API and the command line.

use linkstone_tests::{
    ADMIN_TOKEN, Client, Deployment, Link, Linkstone, on_both_deployments, once_available,
};
use serde_json::{Value, json};

on_both_deployments!(each_link_is_changed_as_if_alone);

/// Links `a0`, `a1` and so on with the tag `Spring`, beside one named `other` without.
pub fn many_links(client: &Client, count: usize) {
    let link =
        |n| json!({"alias": format!("a{n}"), "destination": "https://example.com/", "tags": ["Spring"]});
    client.post("/v1/links/batch", json!({"links": Vec::from_iter((0..count).map(link))})).expect(200);
    client.link("other");
}

fn each_link_is_changed_as_if_alone(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let alice = server.visitor.with_token(&deployment.token("alice", "write"));
    let full = Vec::from_iter((0..32).map(|n| n.to_string()));
    let links = [
        alice.link_with("one", json!({"tags": ["Old", "kept"]})),
        server.admin.link("foreign"),
        alice.link_with("two", json!({"tags": ["NEW"]})),
        alice.link_with("full", json!({"tags": full})),
    ];
    let send = |mut body: Value| {
        body["ids"] = json!(links.each_ref().map(|link| &link.id));
        once_available(|| alice.post("/v1/links/bulk", body.clone()))
    };
    let each = |body, pointer: &str| {
        let results = send(body).expect(200).json()["results"].as_array().unwrap().clone();
        json!(Vec::from_iter(results.iter().map(|it| it.pointer(pointer).unwrap_or(&it["problem"]["code"]))))
    };

    let tag = json!({"action": "tag", "add_tags": ["new"], "remove_tags": ["OLD"]});
    assert_eq!(
        each(tag.clone(), "/link/tags"),
        json!([["kept", "new"], "not_found", ["NEW"], "invalid_tags"])
    );
    assert_eq!(each(tag, "/link/version"), json!([2, "not_found", 1, "invalid_tags"]));

    links.iter().for_each(|link| drop(server.visitor.visit(&link.alias).expect_redirect(link)));
    let disable = || each(json!({"action": "disable", "reason": "Over"}), "/link/enforcement/state");
    linkstone_tests::eventually_eq(disable, json!(["enforced", "not_found", "enforced", "enforced"]));
    assert_eq!(
        links.each_ref().map(|link: &Link| server.visitor.visit(&link.alias).status),
        [404, 302, 404, 404]
    );
    assert_eq!(alice.get(&links[0].route("/history")).json()["events"][2]["data"]["reason"], "Over");
    alice.enforce(&links[2], "expire");
    assert_eq!(
        each(json!({"action": "enable"}), "/link/state"),
        json!(["active", "not_found", "link_expired", "active"])
    );

    for (body, code) in [
        (json!({"action": "delete"}), "invalid_action"),
        (json!({"action": "tag"}), "invalid_tags"),
        (json!({"action": "expire", "remove_tags": ["kept"]}), "invalid_tags"),
        (json!({"action": "tag", "add_tags": ["a"], "reason": "b"}), "invalid_reason"),
    ] {
        send(body).expect_problem(422, code);
    }
    let too_many = json!({"action": "expire", "ids": vec![&links[0].id; 1001]});
    alice.post("/v1/links/bulk", too_many).expect_problem(422, "invalid_ids");
}

#[test]
fn the_command_line_counts_first_and_changes_a_selection_or_a_filters_results() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    many_links(&server.admin, 210);
    let bulk = |arguments: &str| {
        let arguments = Vec::from_iter(arguments.split(' '));
        Linkstone::new(&["link", "bulk", "--url", &server.url(), "--token", ADMIN_TOKEN]).args(&arguments)
    };
    let listed = |query: &str| server.admin.list(&format!("limit=1000&{query}")).len();
    linkstone_tests::eventually_eq(|| listed(""), 211);

    assert_eq!(bulk("expire --tag spring --dry-run").run(), "210 links selected");
    assert!(bulk("expire --all").fails_with(1).contains("This will expire 211 links, for good. Add --yes."));
    assert!(bulk("expire --yes --tag=").fails_with(1).contains("a filter is empty"));
    assert!(bulk("tag --all --yes").fails_with(1).contains("tags to add"));
    for usage in ["expire --yes", "expire a1 --tag spring", "expire --all --tag spring"] {
        bulk(usage).fails_with(2);
    }
    assert_eq!(listed("state=active"), 211);

    assert_eq!(bulk("tag --tag spring --add summer --remove spring --yes").run(), "210 links tagged");
    linkstone_tests::eventually_eq(|| [listed("tag=summer"), listed("tag=spring")], [210, 0]);
    assert_eq!(bulk(&format!("expire a1 {}/other --yes", server.url())).json()["done"], 2);
    let partly = bulk("enable a1 a2 --yes").output();
    assert_eq!((partly.code, &*partly.stdout), (Some(1), "1 link enabled\n"));
    assert!(partly.stderr.contains("expired"), "{partly:?}");
}
