//! `linkstone dead-letter`, beside a running server.

use linkstone_tests::{Deployment, on_both_deployments};
use serde_json::json;

use super::{fresh_report, visit};

on_both_deployments!(an_operator_lists_retries_and_discards);

fn an_operator_lists_retries_and_discards(deployment: &Deployment) {
    let mut link = None;
    // Two runs without analytics, so that there are batches of two producers.
    for _ in 0..2 {
        let server = deployment.serve(&["--roles", "command,projector,redirect"]);
        visit(&server.visitor, link.get_or_insert_with(|| server.admin.link("promo")), 1);
        assert!(server.terminate().success());
    }
    let damage =
        "CREATE TABLE whole AS SELECT * FROM click_batches; UPDATE click_batches SET data = substr(data, 2)";
    deployment.sql("clicks.db", damage);

    let (server, link) = (deployment.serve(&[]), link.unwrap());
    visit(&server.visitor, &link, 3);
    assert_eq!(fresh_report(&server.admin, &link)["total"], 3);
    let dead_letter = |arguments: &[&str]| deployment.linkstone(&["dead-letter"]).args(arguments);
    let letters = dead_letter(&["list"]).json();
    let [first, second] = [0, 1].map(|n| letters[n]["position"].to_string());
    assert!(dead_letter(&["list"]).run().contains(&second));
    assert!(dead_letter(&["retry", &first]).fails_with(1).contains("checksum does not match"));
    assert!(dead_letter(&["discard", &first, "17"]).fails_with(1).contains("no dead letter at position 17"));
    dead_letter(&["discard"]).fails_with(2);

    let mend = format!(
        "UPDATE click_batches SET data = (SELECT data FROM whole WHERE position = {first}) WHERE position = {first}"
    );
    deployment.sql("clicks.db", &mend);
    assert_eq!(dead_letter(&["discard", &second]).json(), json!({"discarded": 1, "clicks": 1}));
    assert_eq!(dead_letter(&["retry", "--all"]).json(), json!({"applied": 1, "clicks": 1, "failed": 0}));
    assert_eq!(dead_letter(&["list"]).json(), json!([]));
    visit(&server.visitor, &link, 1);
    assert_eq!(fresh_report(&server.admin, &link)["total"], 5);
}
