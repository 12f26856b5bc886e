//! Filters on clicks, destinations, and long lists of links.

use linkstone_domain::click::Dimension::{self, Country, Destination, Os, Source};

use super::*;

/// In minutes.
const EIGHT_DAYS: i64 = 8 * 24 * 60;

#[test]
fn filters_combine_and_narrow_every_figure() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let [mail, print] = ["mail", "print"].map(|name| server.admin.link_with(name, json!({"tags": [name]})));
    let iphone = |link, minutes| past_click(link, minutes).with(Os, "ios").with(Source, "poster");
    append_clicks(
        &deployment,
        vec![
            iphone(&print, 0),
            iphone(&print, 0),
            Click { visitor: 0, ..iphone(&print, 0) },
            Click { is_bot: true, ..iphone(&print, 0) },
            Click { visitor: 2, ..iphone(&mail, 0).with(Country, "FR") },
            Click { visitor: 3, ..past_click(&mail, 0) },
            iphone(&print, EIGHT_DAYS + 60),
            past_click(&print, EIGHT_DAYS + 60),
        ],
    );
    let admin = &server.admin;
    eventually_eq(|| report(admin, "country=&os=+")["total"].clone(), 5);

    let narrow = report(admin, "country=de&os=IOS");
    let figures =
        ["total", "visitors", "clicks_without_visitors", "bots", "previous_total", "sources", "tags"];
    assert_eq!(json!(figures.map(|name| &narrow[name])), json!([3, 1, 1, 1, 1, {"poster": 3}, {"print": 3}]));
    assert_eq!((&narrow["top_links"][0]["id"], narrow["top_links"].get(1)), (&json!(print.id), None));
    assert_eq!(narrow["buckets"].as_array().unwrap().iter().filter(|it| it["visitors"] == 1).count(), 1);
    assert_eq!(report(admin, "source=radio")["total"], 0);

    let of_link = admin.get(&mail.route("/analytics?source=poster")).expect(200);
    assert_eq!(of_link.header("linkstone-ignored-parameters"), None);
    for dimension in Dimension::ALL {
        let plural = dimension.described().plural;
        assert_eq!(Vec::from_iter(of_link.json()[plural].as_object().unwrap().values()), [1], "{plural}");
        assert_eq!(narrow.get(plural).is_some(), *dimension != Destination);
    }
    for query in ["destination=https://example.com/", "os=ios&os=linux", "os=%00", "top=1001", "top=-1"] {
        let detail = admin.get(&format!("/v1/analytics?{query}")).expect_problem(422, "invalid_parameter");
        assert!(detail.contains(query.split('=').next().unwrap()), "{detail}");
    }

    let linkstone =
        |arguments| Linkstone::new(arguments).args(&["--url", &server.url(), "--token", ADMIN_TOKEN]);
    let printed = linkstone(&["report", "--source", "poster", "--top", "1"]).run();
    assert!(printed.starts_with("4 clicks, from 2 visitors"), "{printed}");
    assert!(
        printed.contains("/print") && !printed.contains("/mail") && printed.contains("SOURCE"),
        "{printed}"
    );
    assert_eq!(linkstone(&["link", "stats", "mail", "--country", "fr"]).json()["systems"], json!({"ios": 1}));
    assert_eq!(linkstone(&["link", "stats", "mail", "--export", "csv"]).run().lines().count(), 3);
    assert_eq!(linkstone(&["report", "--country", "fr", "--export", "csv"]).run().lines().count(), 2);
}

#[test]
fn a_filter_on_other_finds_the_clicks_of_that_row() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    // Each has a quarter of an hour to itself, so it is the report that has no room for them all.
    let mut clicks =
        Vec::from_iter((0..130).map(|n| past_click(&link, 20 * n).with(Source, format!("s{n}").leak())));
    clicks.push(past_click(&link, 0).with(Source, "other"));
    append_clicks(&deployment, clicks);
    eventually_eq(|| report(&server.admin, "")["sources"]["other"].clone(), 31);
    assert_eq!(report(&server.admin, "source=Other")["total"], 31);
    assert_eq!(server.admin.get(&link.route("/analytics?source=other")).json()["total"], 31);
}

#[test]
fn destinations_are_urls_from_the_links_history_until_it_is_erased() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let admin = &server.admin;
    let [old, new, app] = ["old", "New", "app"].map(|path| format!("https://example.com/{path}"));
    let rules = json!([{"if": {"os": ["ios"]}, "destination": app}]);
    let link = admin.create(json!({"destination": old, "editable": true, "rules": rules}));
    admin.patch(&link.route(""), json!({"title": "Sale"})).expect(200);
    admin.patch(&link.route(""), json!({"destination": new})).expect(200);
    let routes = ["1", "2", "3", "1.0", "3.0", "3.0", "unknown"];
    append_clicks(&deployment, routes.map(|route| past_click(&link, 0).with(Destination, route)).into());

    let sent_to = |url: &str| {
        admin.get(&link.route(&format!("/analytics?destination={url}"))).expect(200).json()["destinations"]
            .clone()
    };
    eventually_eq(|| sent_to(""), json!({&old: 2, &new: 1, &app: 3, "unknown": 1}));
    assert_eq!([sent_to(&app), sent_to("HTTPS://EXAMPLE.COM/old")], [json!({&app: 3}), json!({&old: 2})]);
    assert_eq!([sent_to("https://example.com/new"), sent_to("1")], [json!({}), json!({})]);
    let export = |query: &str| admin.get(&format!("/v1/analytics/clicks?{query}")).expect(200).text();
    let of_link = format!("link_id={}", link.id);
    assert!(export("").contains(&new) && !export(&format!("{of_link}&destination={old}")).contains(&new));

    admin.enforce(&link, "erase");
    assert_eq!(
        [sent_to(""), sent_to("unknown"), sent_to(&old)],
        [json!({"unknown": 7}), json!({"unknown": 7}), json!({})]
    );
    assert!(export(&of_link).contains(&link.id) && !export(&of_link).contains("example.com"));
    assert!(!export("").contains(&link.id));
}

#[test]
fn top_lists_up_to_a_thousand_links_in_order() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let mut clicks = Vec::new();
    for _ in 0..11 {
        let drafts = vec![json!({"destination": "https://example.com/"}); 100];
        let answer = server.admin.post("/v1/links/batch", json!({"links": drafts})).expect(200).json();
        for result in answer["results"].as_array().unwrap() {
            let click = past_click(&Link::from_json(result["link"].clone()), 0);
            clicks.extend(vec![click; 1 + clicks.len() % 7]);
        }
    }
    let mut expected =
        Vec::from_iter(clicks.chunk_by(|a, b| a.link == b.link).map(|it| (it.len(), it[0].link)));
    expected.sort_by_key(|&(clicks, link)| (std::cmp::Reverse(clicks), link));
    let total = clicks.len();
    append_clicks(&deployment, clicks);
    eventually_eq(|| report(&server.admin, "")["total"].clone(), total);
    for (query, count) in [("", 10), ("top=0", 0), ("top=1000", 1000)] {
        let report = report(&server.admin, query);
        let listed = report["top_links"].as_array().unwrap().iter().map(|it| json!([it["clicks"], it["id"]]));
        assert_eq!(Value::from_iter(listed), json!(expected[..count]));
    }
}
