//! The operators' commands, and monitoring.

mod as_root;
mod audit;
mod backup;
mod citus;
mod monitoring;
mod read_only_root;
mod rebuild;
mod stored_data;
mod verify;

use linkstone_sql::{Db, Durability};
use linkstone_tests::{Deployment, Link, Server, eventually, eventually_eq};
use serde_json::{Value, json};

/// Links with every kind of event, on two domains, and clicks on the first. Returns once all of it is projected.
fn populate(deployment: &Deployment, server: &Server) -> [Link; 5] {
    let admin = &server.admin;
    deployment.linkstone(&["domain", "add", "go.example", "--alias-case", "sensitive"]).run();
    let details = json!({"title": "Frühling 🌷", "tags": ["a", "b"], "expires_at": "2099-01-01T00:00:00Z"});
    let links = [
        admin.link("visited"),
        admin.link_with("Tagged", details),
        admin.link("disabled"),
        admin.link("expired"),
        admin.link_with(
            "Elsewhere",
            json!({"domain": "go.example", "status_code": 301, "forward_query": true}),
        ),
    ];
    let [visited, tagged, disabled, expired, _] = &links;
    admin.patch(&tagged.route(""), json!({"title": "Sommer", "tags": ["b", "c"]})).expect(200);
    for command in ["disable", "enable", "disable"] {
        admin.enforce(disabled, command);
    }
    admin.enforce(expired, "expire");
    for referrer in ["https://example.org/", "https://example.org/a", "https://example.net/"] {
        server.visitor.visit_request("visited").header("Referer", referrer).send().expect_redirect(visited);
    }
    server.visitor.get("/visited").expect_redirect(visited);
    eventually_eq(|| admin.get(&visited.route("/analytics")).json()["bots"].clone(), 1);
    wait_for_projections(deployment);
    links
}

/// PostgreSQL, or when embedded that file of the data directory.
async fn open(deployment: &Deployment, sqlite_file: &str) -> Db {
    match deployment.is_embedded() {
        true => Db::sqlite(&deployment.data_dir().join(sqlite_file), Durability::Full).await.unwrap(),
        false => crate::store::connect(deployment.postgres()).await,
    }
}

fn status(deployment: &Deployment) -> Value {
    deployment.linkstone(&["projection", "status"]).json()
}

fn wait_for_projections(deployment: &Deployment) {
    eventually("both projections have caught up", || {
        let status = status(deployment);
        status["links"]["lag_events"] == 0 && status["clicks"]["lag_events"] == 0
    });
}

fn verify(deployment: &Deployment) -> Value {
    deployment.linkstone(&["projection", "verify"]).json()
}

fn rebuild(deployment: &Deployment, projection: &str) -> Value {
    deployment.linkstone(&["projection", "rebuild", projection]).json()
}
