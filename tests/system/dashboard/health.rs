//! Link health, from turning it on to finding a broken link.

use linkstone_tests::{Deployment, Site, eventually_eq};
use serde_json::json;

use super::{assert_has, enter, screens::Tour};

#[test]
#[ignore = "needs Chromium"]
fn an_admin_turns_checks_on_and_finds_the_link_whose_page_has_died() {
    let site = Site::start(1);
    site.answers("/gone", "410 Gone");
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[
        "--allow-private-destinations",
        "--allow-private-webhooks",
        "--check-destinations-every",
        "1s",
    ]);
    server.admin.create(json!({"alias": "poster", "destination": site.url("/gone")}));
    server.admin.create(json!({"alias": "flyer", "destination": site.url("/")}));
    let mut tour = Tour::new(&server);

    enter(&tour.browser, &server, "team?owner=admin");
    tour.browser.click("[name=check_destinations]");
    tour.browser.follow("#checks button");
    eventually_eq(|| server.admin.list("health=broken"), ["poster"]);

    tour.browser.follow(".brand");
    tour.browser.click("[name=health] [value=broken]");
    tour.browser.follow("[role=search] button");
    assert_eq!(tour.browser.texts(".links li").len(), 1);
    assert_has(&tour.browser.text(".links .health"), "It answers 410 Gone");
    tour.check("broken-links");

    tour.browser.follow(".links .name");
    assert_has(&tour.browser.text("#broken"), "Its destination has died.");
    tour.check("broken-link");
    tour.finish();
}
