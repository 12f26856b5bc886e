//! From a server that has just been installed to two teams' domains, with no command on the machine.

use linkstone_tests::{ADMIN_TOKEN, Deployment, Pebble, eventually};
use serde_json::json;

use super::{HERE, ordering, visitor, wait_for_https};
use crate::dashboard::Session;

#[test]
#[ignore = "needs Pebble"]
fn two_teams_get_an_https_domain_each_and_the_page_says_what_a_third_lacks() {
    let pebble = Pebble::start();
    for host in ["s.example", "sales.example", "press.example"] {
        pebble.point(host, HERE);
    }
    let deployment = Deployment::embedded();
    let server = ordering(&deployment, &pebble, HERE).start();
    let visitor = visitor(&pebble, HERE);
    let admin = Session::of(&server, ADMIN_TOKEN);
    for team in ["sales", "press", "late"] {
        admin.post("domains", &[("host", &format!("{team}.example")), ("owners", team)]).expect(303);
    }

    for (team, others) in [("sales", "press.example"), ("press", "sales.example")] {
        let host = format!("{team}.example");
        let made = server.admin.post("/v1/tokens", json!({"owner": team})).expect(201).json();
        let client = server.visitor.with_token(made["token"].as_str().unwrap());
        let link = client.link_with(team, json!({"domain": host}));
        let foreign = json!({"destination": "https://example.com/", "domain": others});
        client.post("/v1/links", foreign).expect_problem(403, "domain_not_allowed");

        wait_for_https(&visitor, &host);
        visitor.visit(&host, team).unwrap().expect_redirect(&link);
        assert_eq!(
            visitor.visit(&host, "-/sign-in").unwrap().header("location"),
            Some("https://s.example/-/sign-in")
        );
        let certificate = &server.admin.get(&format!("/v1/domains/{host}")).json()["certificate"];
        assert!(certificate["state"] == "valid" && certificate["expires_at"].is_string(), "{certificate}");
        let page = admin.page(&format!("domains/{host}"));
        assert!(page.contains("From Pebble") && page.contains("It renews by itself"), "{page}");
    }

    eventually("the list says what to do about the name without DNS", || {
        admin.page("domains").contains("AAAA")
    });
    let page = admin.page("domains/late.example");
    assert!(page.contains("AAAA") && page.contains("The last order failed"), "{page}");
    let shown = deployment.linkstone(&["domain", "show", "late.example"]).run();
    assert!(shown.contains("late.example: failing") && shown.contains("AAAA"), "{shown}");
}
