//! Released processes that an operator has forgotten. They may refuse, but must never write, or answer wrongly.

use std::path::Path;

use linkstone_tests::{Deployment, eventually};
use serde_json::json;

pub fn check(released: &Path) {
    let deployment = Deployment::cluster();
    let old = |arguments: &[&str]| deployment.linkstone_of(released, arguments);
    let old_commands = old(&["serve", "--roles", "command"]).start();
    let old_projector = old(&["serve", "--roles", "projector"]).start();
    let old_node = old(&["serve", "--roles", "redirect", "--max-stale", "2s"]).start();
    let token = old(&["token", "create", "--owner", "ada", "--scope", "write"]).run();
    let old_link = old_commands.admin.link("menu");
    old_node.learn(&old_link.alias);
    eventually("the released projector has the link", || old_commands.admin.list("") == ["menu"]);

    let commands = deployment.serve(&["--roles", "command"]);

    // What a process remembers of tokens and blocks lasts a moment.
    for caller in [old_commands.admin.clone(), old_commands.visitor.with_token(token.trim())] {
        eventually("the released command node refuses", || {
            caller.post("/v1/links", json!({"destination": "https://example.com/"})).status == 503
        });
    }
    let position = || deployment.sql("projection.db", "SELECT position FROM links_checkpoint");
    let before = position();
    commands.admin.link("new");
    eventually("the released projector has failed", || old_projector.log().contains("searchable"));
    assert_eq!(position(), before);
    let refusal = old(&["serve"]).output();
    assert!(refusal.code == Some(1) && refusal.stderr.contains("newer release"), "{refusal:?}");

    // This node sleeps through a change of hosts that it cannot read. It must not serve the default domain's link there.
    old_node.pause();
    eventually("the paused node's lease has ended", || {
        deployment.linkstone(&["domain", "add", "go.example", "--unused"]).output().code == Some(0)
    });
    old_node.resume();
    for _ in 0..20 {
        let answer = old_node.visitor.visit_request("menu").header("Host", "go.example").send();
        assert!(matches!(answer.status, 404 | 503), "{answer:?}");
    }
    println!("fleet: released processes that were left running wrote nothing, and answered nothing wrongly");
}
