//! Reports on many links, through the API, the command line and plain SQL.

mod duckdb;
mod export;
mod filters;
mod shares;

use linkstone_event_store::click_log::ClickLog;
use linkstone_sql::{Db, Durability};
use linkstone_tests::{
    ADMIN_TOKEN, Client, Deployment, Link, Linkstone, Postgres, Server, eventually_eq, on_both_deployments,
};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::store::click_log::{Click, batch, click};

on_both_deployments!(
    a_report_follows_the_links_as_they_are_now,
    the_views_of_links_join_with_clicks_and_outlast_a_rebuild
);

/// Alice's three links and Bob's one, with 3, 2, 1 and 4 counted clicks.
pub fn campaign(deployment: &Deployment, server: &Server) -> (Client, [Link; 4]) {
    let [alice, bob] =
        ["alice", "bob"].map(|owner| server.visitor.with_token(&deployment.token(owner, "write")));
    let links = [
        alice.link_with(
            "mail",
            json!({"tags": ["Frühling", "mail"], "title": "<b>Sale</b>", "external_id": "7"}),
        ),
        alice.link_with("print", json!({"tags": ["FRÜHLING", "frühling", "=print"]})),
        alice.link("plain"),
        bob.link_with("other", json!({"tags": ["mail"]})),
    ];
    for (link, visits) in links.iter().zip([3, 2, 1, 4]) {
        (0..visits).for_each(|_| drop(server.visitor.visit(&link.alias).expect_redirect(link)));
    }
    eventually_eq(|| report(&server.admin, "")["total"].clone(), 10);
    (alice, links)
}

/// A direct visit from a German phone, so many minutes ago.
pub fn past_click(link: &Link, minutes: i64) -> Click {
    click(link.id.parse().unwrap(), chrono::Utc::now().timestamp_millis() - minutes * 60_000)
}

/// Puts clicks of any time into the click log, as a redirect node would.
pub fn append_clicks(deployment: &Deployment, mut clicks: Vec<Click>) {
    // One batch cannot span 50 days.
    clicks.sort_by_key(|click| click.at_ms);
    let of_days = clicks.chunk_by(|a, b| a.at_ms / 86_400_000 == b.at_ms / 86_400_000);
    let batches = Vec::from_iter(of_days.map(|clicks| batch(Uuid::new_v4(), 0, clicks.to_vec())));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let db = if deployment.is_embedded() {
            Db::sqlite(&deployment.data_dir().join("clicks.db"), Durability::Relaxed).await
        } else {
            Ok(crate::store::connect(deployment.postgres()).await)
        };
        ClickLog::new(db.unwrap()).append(&batches, None).await.unwrap();
    });
}

fn report(client: &Client, query: &str) -> Value {
    client.get(&format!("/v1/analytics?{query}")).expect(200).json()
}

#[test]
#[ignore = "needs Citus"]
fn on_citus_a_report_follows_the_links_as_they_are_now() {
    a_report_follows_the_links_as_they_are_now(&Deployment::citus());
}

fn a_report_follows_the_links_as_they_are_now(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let (alice, [mail, print, plain, other]) = campaign(deployment, &server);
    let total = |client, query| report(client, query)["total"].as_u64().unwrap();

    let own = report(&alice, "bucket=day");
    assert_eq!(
        (&own["total"], &own["previous_total"], &own["devices"]),
        (&json!(6), &json!(0), &json!({"desktop": 6}))
    );
    assert_eq!(own["tags"], json!({"Frühling": 5, "mail": 3, "=print": 2}));
    assert_eq!(own["top_links"].as_array().unwrap().len(), 3);
    let best =
        json!({"id": mail.id, "short_url": mail.json["short_url"], "title": "<b>Sale</b>", "clicks": 3});
    assert_eq!(own["top_links"][0], best);
    let tags =
        json!([{"tag": "Frühling", "links": 2}, {"tag": "=print", "links": 1}, {"tag": "mail", "links": 1}]);
    assert_eq!(alice.get("/v1/tags").expect(200).json()["tags"], tags);
    assert_eq!(alice.list("tag=fr%C3%9ChlinG"), ["print", "mail"]);

    let queries = ["tag=MAIL", "owner=bob", "tag=fr%C3%BChling", "domain=127.0.0.1", "tag=none"];
    assert_eq!(queries.map(|query| total(&alice, query)), [3, 0, 5, 6, 0]);
    assert_eq!(queries.map(|query| total(&server.admin, query)), [7, 4, 5, 10, 0]);
    assert_eq!(alice.get("/v1/tags?owner=bob").expect(200).json(), json!({"tags": []}));
    let later = report(&alice, &format!("bucket=month&from={}", linkstone_tests::from_now(40 * 86_400)));
    assert_eq!((&later["total"], &later["buckets"]), (&json!(0), &json!([])));
    alice.get("/v1/analytics?tz=Mars").expect_problem(422, "invalid_parameter");
    alice.get("/v1/analytics?domain=no.example").expect_problem(422, "invalid_domain");

    alice.patch(&plain.route(""), json!({"tags": ["Mail"]})).expect(200);
    server.admin.enforce(&print, "erase");
    let figures =
        || [report(&alice, "")["tags"].clone(), total(&alice, "").into(), total(&alice, "tag=mail").into()];
    let expected = [json!({"Frühling": 3, "mail": 4}), json!(4), json!(4)];
    eventually_eq(figures, expected.clone());
    for projection in ["links", "clicks"] {
        deployment.linkstone(&["projection", "rebuild", projection]).run();
        assert_eq!(figures(), expected);
    }

    server.admin.post(&other.route("/transfer"), json!({"owner": "alice"})).expect(200);
    eventually_eq(|| [total(&alice, "tag=mail"), total(&server.admin, "owner=bob")], [8, 0]);

    let command =
        || Linkstone::new(&["report", "--owner", "alice", "--url", &server.url(), "--token", ADMIN_TOKEN]);
    assert_eq!(command().json()["total"], 8);
    let printed = command().run();
    assert!(
        printed.starts_with("8 clicks") && printed.contains("\nmail           8\nFrühling       3"),
        "{printed}"
    );
    assert!(printed.contains(mail.json["short_url"].as_str().unwrap()), "{printed}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn links_and_clicks_may_be_in_different_databases() {
    let (deployment, clicks) = (Deployment::on(Some(Postgres::start()), None), Postgres::start());
    let server = deployment.serve(&["--analytics-url", &clicks.url()]);
    let (alice, _) = campaign(&deployment, &server);
    assert_eq!(report(&alice, "tag=mail")["tags"], json!({"Frühling": 3, "mail": 3}));

    let links = deployment.postgres().url().parse::<url::Url>().unwrap();
    let (port, user, database) = (links.port().unwrap(), links.username(), &links.path()[1..]);
    clicks.sql(&format!(
        "CREATE EXTENSION postgres_fdw;
         CREATE SERVER links FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '{port}', dbname '{database}');
         CREATE USER MAPPING FOR CURRENT_USER SERVER links OPTIONS (user '{user}');
         IMPORT FOREIGN SCHEMA public LIMIT TO (link_catalog, link_catalog_tags) FROM SERVER links INTO public"
    ));
    assert_eq!(clicks.sql(BY_TAG), "alice|3\nbob|4");
}

const BY_TAG: &str = "SELECT owner, sum(clicks) FROM click_hourly JOIN link_catalog USING (link_id)
    JOIN link_catalog_tags USING (link_id) WHERE tag = 'mail' GROUP BY owner ORDER BY owner";

fn the_views_of_links_join_with_clicks_and_outlast_a_rebuild(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    campaign(deployment, &server);
    let attach = format!("ATTACH '{}' AS links;", deployment.data_dir().join("projection.db").display());
    let query = |select| {
        deployment
            .sql("analytics.db", &format!("{}{select}", if deployment.is_embedded() { &attach } else { "" }))
    };
    if !deployment.is_embedded() {
        query("CREATE VIEW operators_own AS SELECT alias FROM link_catalog");
    }
    for _ in ["as first made", "rebuilt"] {
        assert_eq!(query(BY_TAG), "alice|3\nbob|4");
        assert_eq!(
            query("SELECT title, external_id FROM link_catalog WHERE alias = 'mail'"),
            "<b>Sale</b>|7"
        );
        assert_eq!(query("SELECT count(*) FROM link_catalog_tags"), "6");
        deployment.linkstone(&["projection", "rebuild", "links"]).run();
    }
}
