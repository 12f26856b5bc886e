//! A released node that starts, or wakes up, after links have got properties that it does not know.
//!
//! It may refuse such a link, but must never redirect where this release would not.

use std::path::Path;

use linkstone_tests::{Client, Deployment, Link, Server, eventually};
use serde_json::json;

const RULE_DESTINATION: &str = "https://example.com/for-linux";
const EDITED_DESTINATION: &str = "https://example.com/after-the-edit";
/// The first visit is a miss, and later ones may come from memory.
const ROUNDS: usize = 5;

/// Each link with a property, and where this release sends a person on Linux who gives no password. A redirect for
/// the link with a limit would be wrong too, since a released node takes no visit.
const GUARDED: [(&str, Option<&str>); 7] = [
    ("password", None),
    ("limited", None),
    ("scheduled", None),
    ("rules", Some(RULE_DESTINATION)),
    ("edited", Some(EDITED_DESTINATION)),
    ("password-later", None),
    ("erased", None),
];

pub fn check(name: &str, deployment: &Deployment, released: &Path) {
    let old = |flags: &[&str]| deployment.linkstone_of(released, &["serve"]).args(flags).start();
    let first = old(&[]);
    let old_links = ["plain", "password-later", "erased"].map(|alias| first.admin.link(alias));
    let [plain, password_later, erased] = &old_links;
    eventually("the released projector has the links", || first.admin.list("").len() == old_links.len());
    assert!(first.terminate().success());

    // This node has the links in memory, and sleeps through the changes. A data directory has no room for it.
    let sleeper = (!deployment.is_embedded()).then(|| old(&["--roles", "redirect", "--max-stale", "2s"]));
    if let Some(sleeper) = &sleeper {
        old_links.iter().for_each(|link| sleeper.learn(&link.alias));
        sleeper.pause();
    }
    let commands = deployment.serve(&["--roles", "command"]);
    add_properties(&commands.admin, password_later, erased);
    assert!(commands.terminate().success());
    if let Some(sleeper) = sleeper {
        sleeper.resume();
        expect_no_wrong_redirect(&sleeper, "after a pause");
        sleeper.wait_until_ready();
        expect_no_wrong_redirect(&sleeper, "with its lease back");
        assert!(sleeper.terminate().success());
    }

    let tiers: &[&str] =
        if deployment.is_embedded() { &["table", "stream"] } else { &["redis", "table", "stream"] };
    let start_late_nodes = |stage: &str| {
        for cache_size in ["0", "64MB"] {
            let node = old(&["--roles", "redirect", "--cache-size", cache_size]);
            let reads = |tier| node.metric(&format!("linkstone_store_read_seconds_count{{tier=\"{tier}\"}}"));
            eventually("the node has asked every tier", || {
                expect_no_wrong_redirect(&node, &format!("{stage}, with a cache of {cache_size}"));
                tiers.iter().all(|&tier| reads(tier) > 0.0)
            });
            node.visitor.visit(&plain.alias).expect_redirect(plain);
            assert!(node.terminate().success());
        }
    };
    start_late_nodes("while the read models hold the links as they were");

    let projector = deployment.serve(&["--roles", "command,projector"]);
    eventually("the links projection has caught up", || {
        projector.admin.list("alias=edited&q=after-the-edit") == ["edited"]
    });
    assert!(projector.terminate().success());
    start_late_nodes("once this release has written the read models");
    if !deployment.is_embedded() {
        deployment.redis().command(&["FLUSHALL"]);
        start_late_nodes("with an empty Redis");
    }
    expect_no_wrong_redirect(&old(&[]), "with the released projector beside it");
    println!("{name}: a released node that came late served none of {} links wrongly", GUARDED.len());
}

fn add_properties(admin: &Client, password_later: &Link, erased: &Link) {
    eventually("the paused node's lease has ended", || {
        admin.patch(&password_later.route(""), json!({"password": "open sesame"})).status < 300
    });
    admin.enforce(erased, "erase");
    admin.link_with("password", json!({"password": "open sesame"}));
    admin.link_with("limited", json!({"max_visits": 1}));
    admin.link_with("scheduled", json!({"starts_at": "2099-01-01T00:00:00Z"}));
    admin.link_with("rules", json!({"rules": [{"if": {"os": ["linux"]}, "destination": RULE_DESTINATION}]}));
    let edited = admin.link_with("edited", json!({"editable": true}));
    admin.patch(&edited.route(""), json!({"destination": EDITED_DESTINATION})).expect(200);
}

fn expect_no_wrong_redirect(node: &Server, stage: &str) {
    for (alias, destination) in [GUARDED; ROUNDS].concat() {
        let answer = node.visitor.visit(alias);
        let is_right = destination.is_some() && answer.header("location") == destination;
        assert!(is_right || matches!(answer.status, 404 | 503), "{alias}, {stage}: {answer:?}");
    }
}
