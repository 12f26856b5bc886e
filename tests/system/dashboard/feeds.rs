//! The page of feeds.

use linkstone_tests::{Deployment, Port, eventually};

use super::{Session, assert_has, between};

#[test]
fn a_feed_is_made_tested_watched_and_deleted() {
    let (deployment, nobody) = (Deployment::embedded(), Port::reserve());
    let server = deployment.serve(&["--allow-private-webhooks"]);
    let token = deployment.token("ada", "write");
    let (ada, url) = (Session::of(&server, &token), format!("http://{}/", nobody.address()));
    assert_has(&ada.post("feeds", &[("url", &url)]).expect(422).text(), "Tick at least one thing");
    let created =
        ada.post("feeds", &[("types", "link.created"), ("tag", "<b>"), ("url", &url)]).expect(200).text();
    let (secret, feed) =
        (between(&created, "id=\"secret\">", "<"), format!("feeds/{}", between(&created, "/-/feeds/", "/")));
    assert!(secret.starts_with("whsec_") && !ada.page("feeds").contains(&secret) && !created.contains("<b>"));

    assert_has(&ada.post(&format!("{feed}/test"), &[]).expect(200).text(), "The test item was not delivered");
    server.visitor.with_token(&token).link_with("promo", serde_json::json!({"tags": ["<b>"]}));
    eventually("the failure shows", || {
        ["Failing", "1 item waiting", "refused"].iter().all(|text| ada.page("feeds").contains(text))
    });
    assert_has(&ada.page(&format!("{feed}/delete")), "with its 1 item?");
    assert_has(&ada.submit(&format!("{feed}/delete"), &[]), "There are no feeds yet.");
}
