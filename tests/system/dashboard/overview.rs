//! The overview page, its filters, and its download.

use linkstone_domain::click::Dimension::{Country, Destination, Source};
use linkstone_tests::{Deployment, eventually, eventually_eq};
use serde_json::json;

use super::*;
use crate::reports::{append_clicks, campaign, past_click};

#[test]
fn the_overview_says_which_tag_did_best() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    campaign(&deployment, &server);
    let alice = Session::of(&server, &deployment.token("alice", "read"));
    let figure = |query: &str, id: &str| {
        between(&alice.page(&format!("overview?{query}")), &format!("id=\"{id}\""), "</dd>")
    };

    assert_has(&figure("", "best-tag"), "<bdi>Frühling</bdi>");
    assert_eq!(["", "tag=MAIL", "owner=bob"].map(|query| figure(query, "total")), [">6", ">3", ">0"]);
    assert!(!alice.page("overview").contains("<b>Sale"));
    assert_has(&alice.get("overview?domain=no.example").expect(422).text(), "has not been added");

    let csv = alice.page("overview/clicks.csv?range=30d");
    for row in
        ["total,people,6", "total,previous,0", "tag,Frühling,5\r\ntag,mail,3\r\ntag,'=print,2", "/mail,3"]
    {
        assert_has(&csv, row);
    }
    server.visitor.get("/-/overview").expect(303);
}

#[test]
fn last_weeks_clicks_are_what_this_week_is_compared_with() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link_with("mail", json!({"tags": ["Frühling"]}));
    append_clicks(&deployment, vec![past_click(&link, 7 * 24 * 60); 6]);
    let admin = Session::of(&server, ADMIN_TOKEN);
    let figure = |query: &str, id: &str| {
        between(&admin.page(&format!("overview?{query}")), &format!("id=\"{id}\""), "</dd>")
    };
    eventually_eq(|| figure("range=7d", "previous"), ">6");
    assert_has(&figure("range=last-week", "best-tag"), "Frühling");
    assert_has(&figure("range=7d", "total"), "−100%");
}

#[test]
#[ignore = "needs Chromium"]
fn a_click_on_a_row_or_the_map_filters_everything() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let [mail, print] = ["mail", "print"].map(|name| server.admin.link_with(name, json!({"tags": [name]})));
    let brazil = |link| past_click(link, 0).with(Country, "BR").with(Destination, "1");
    let poster = |link| brazil(link).with(Source, "poster");
    append_clicks(
        &deployment,
        vec![past_click(&mail, 0), brazil(&mail), poster(&mail), poster(&print), poster(&print)],
    );
    eventually_eq(|| server.admin.get("/v1/analytics").json()["total"].clone(), 5);

    let browser = Browser::start("Asia/Tokyo");
    enter(&browser, &server, "overview?range=30d");
    let seen = || (browser.text("#total"), browser.texts(".chip bdi").join(", "));
    browser.follow(".map [href$=BR] path");
    browser.follow("#sources [title=poster]");
    assert_eq!(seen(), ("3".into(), "Brazil, poster".into()));
    assert!(browser.url().ends_with("overview?range=30d&country=BR&source=poster"));
    assert_eq!(browser.texts("#tags .clicks"), ["2", "1"]);
    browser.follow("#tags [title=mail]");
    browser.follow("[href*='range=7d']");
    browser.follow(".chips li:last-of-type .button");
    assert_eq!(seen(), ("5".into(), String::new()));
    browser.back();
    browser.follow(".chips li:nth-child(3) a");
    assert_eq!(seen(), ("2".into(), "mail, Brazil".into()));

    browser.follow("#top-links a");
    assert_eq!(seen(), ("2".into(), "Brazil".into()));
    browser.follow("#destinations a");
    let file = browser.script("return document.querySelector('#downloads [href$=csv]').search");
    let csv = Session::of(&server, ADMIN_TOKEN).page(&format!("clicks{}", file.as_str().unwrap()));
    assert_eq!((csv.lines().count(), csv.matches(&mail.id).count()), (3, 2));

    browser.follow("#share");
    browser.follow("main form .primary");
    let url = browser.text("#shared-url");
    let reader = Browser::start("Asia/Tokyo");
    reader.open(&url);
    eventually("the report is in the reader's zone", || reader.url().ends_with("?tz=Asia%2FTokyo"));
    reader.follow("#countries [title=Germany]");
    assert_eq!((reader.text("#total"), reader.script("return document.cookie")), ("1".into(), json!("")));
    assert_has(&reader.text("footer"), "Asia/Tokyo");
    assert_eq!([browser.errors(), reader.errors()].concat(), [""; 0]);

    browser.follow(".records .danger");
    browser.follow(".destructive");
    reader.reload();
    assert_has(&reader.text("main"), "no longer shared");
}
