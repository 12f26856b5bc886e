//! The overview page and its download.

use linkstone_tests::Deployment;

use super::*;
use crate::reports::campaign;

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

    // A week later, the same clicks are last week's, and what this week is compared with.
    deployment.sql("analytics.db", "UPDATE click_hours SET starts_at = starts_at - 7 * 86400000");
    assert_has(&figure("range=last-week", "best-tag"), "Frühling");
    assert_eq!(figure("range=7d", "previous"), ">6");
    assert_has(&figure("range=7d", "total"), "−100%");
}
