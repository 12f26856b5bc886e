//! Purging changed links from a CDN.

mod hosted;
mod mock;
mod varnish;

use linkstone_tests::{Client, Deployment, Link, Linkstone, eventually_eq};
use serde_json::{Value, json};

/// Sends a command, and returns what it says of the edge.
fn edge(admin: &Client, link: &Link, command: &str) -> Value {
    admin.command(link, command).json()["enforcement"]["edge"].take()
}

#[track_caller]
fn repeat_until_purged(admin: &Client, link: &Link, command: &str) {
    eventually_eq(|| edge(admin, link, command), "purged");
}

#[test]
fn without_the_flag_nothing_is_tagged_or_reported() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--edge-max-age", "1h"]);
    let link = server.admin.link("promo");
    let names = Vec::from_iter(server.visitor.visit("promo").headers.into_iter().map(|(name, _)| name));
    assert_eq!(names, ["location", "cache-control", "content-length", "date"]);
    assert_eq!(server.admin.enforce(&link, "disable")["enforcement"].get("edge"), None);
}

#[test]
fn only_what_a_cdn_may_keep_is_tagged_and_no_404_differs() {
    for (cdn, header, separator) in
        [("cloudflare", "cache-tag", ','), ("fastly", "surrogate-key", ' '), ("varnish", "xkey", ' ')]
    {
        let (deployment, api) = (Deployment::embedded(), mock::MockCdn::start(cdn));
        let server = api.serve(&deployment).start();
        let docs = server.admin.link_with("docs", json!({"forward_path": true}));
        server.admin.link_with("once", json!({"max_visits": 5}));
        server.admin.command(&server.admin.link("stopped"), "expire");
        let tags = |path| server.visitor.visit(path).header(header).map(str::to_owned);
        let (own, unmatched) = (mock::tag(&docs), "linkstone-unmatched".to_owned());
        for path in ["docs", "docs", "DOCS/", "docs?from=mail"] {
            assert_eq!(tags(path), Some(own.clone()));
        }
        assert_eq!(tags("docs/intro"), Some(format!("{own}{separator}{unmatched}")));
        assert_eq!(tags("once"), None);
        assert_eq!(tags("unknown"), Some(unmatched.clone()));
        eventually_eq(|| tags("stopped"), Some(unmatched));
    }
}

#[test]
fn under_the_cache_rule_that_cloudflare_needs_it_keeps_only_what_a_purge_removes() {
    let (deployment, cloudflare) = (Deployment::embedded(), mock::MockCdn::start("cloudflare"));
    let server = cloudflare.serve(&deployment).start();
    let promo = server.admin.link("promo");
    server.admin.link_with("once", json!({"max_visits": 1}));
    server.admin.link_with("door", json!({"password": "open"}));
    let visit = |path| cloudflare.visit(&server.visitor, path);
    assert_eq!([visit("promo"), visit("promo")], [(302, "DYNAMIC"); 2]);

    cloudflare.state.lock().has_cache_rule = true;
    eventually_eq(|| visit("promo"), (302, "HIT"));
    for path in ["once", "door", "promo+", "", "-/", "-/sign-in", "v1/links", "readyz"] {
        assert_eq!(visit(path).1, "BYPASS", "/{path}");
    }
    server.admin.enforce(&promo, "disable");
    eventually_eq(|| visit("promo").0, 404);
}

#[test]
fn flags_that_cannot_work_are_wrong_usage() {
    let mock = mock::MockCdn::start("fastly");
    for (flags, token, cause) in [
        (&["--purge", "akamai"][..], "", "--purge"),
        (&["--purge", "varnish"], "", "--purge-url"),
        (&["--purge-url", &mock.url], "", "--purge"),
        (&["--purge", "varnish", "--purge-url", "127.0.0.1"], "", "http or https"),
        (&["--purge", "fastly", "--purge-url", &mock.url], "", "LINKSTONE_PURGE_TOKEN"),
        (&["--purge", "fastly", "--purge-url", &mock.url], "two words", "without spaces"),
        (&["--purge", "varnish", "--purge-url", &mock.url, "--purge-repeat-after", "0s"], "", "from 1s"),
    ] {
        let complaint =
            Linkstone::new(&["serve"]).args(flags).env("LINKSTONE_PURGE_TOKEN", token).fails_with(2);
        assert!(complaint.contains(cause), "{complaint}");
    }
}
