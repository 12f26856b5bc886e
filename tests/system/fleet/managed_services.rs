//! What it takes to run on a provider's PostgreSQL and Redis.

use linkstone_tests::{
    Certificates, Deployment, Link, Linkstone, PgBouncer, Port, Postgres, Redis, RedisCluster, Server,
    at_once, eventually, eventually_eq, once_available,
};
use serde_json::json;

use super::assert_redis_serves;

const PASSWORD: &str = Postgres::PASSWORD;

/// Uses every role, several requests at a time.
#[track_caller]
pub(super) fn assert_works(server: &Server) {
    let links = at_once(12, |n| {
        let alias = format!("link-{n}");
        let body = json!({"alias": alias, "destination": "https://example.com/"});
        let link =
            Link::from_json(once_available(|| server.admin.create_under_key(&alias, body.clone())).json());
        once_available(|| server.visitor.visit(&alias)).expect_redirect(&link);
        server.admin.enforce(&link, "disable");
        once_available(|| server.visitor.visit(&alias)).expect(404);
        link
    });
    eventually_eq(|| server.admin.list("state=disabled").len(), links.len());
    for link in &links {
        eventually_eq(|| server.admin.clicks(link), 1);
    }
}

#[test]
#[ignore = "needs PostgreSQL, Redis and OpenSSL"]
fn both_are_reached_over_tls_and_their_certificates_are_checked() {
    let (certificates, strangers) = (Certificates::generate(), Certificates::generate());
    let deployment = Deployment::on(
        Some(Postgres::start_with_tls(&certificates)),
        Some(Redis::start_with_tls(&certificates)),
    );
    let serve = |trusted_for_postgres: &Certificates, trusted_for_redis: &Certificates| {
        let url = format!(
            "{}?sslmode=verify-full&sslrootcert={}",
            deployment.postgres().url(),
            trusted_for_postgres.authority()
        );
        let serve = deployment.linkstone(&["serve", "--listen", "127.0.0.1:0", "--database-url", &url]);
        serve.env("SSL_CERT_FILE", trusted_for_redis.authority()).without_env("SSL_CERT_DIR")
    };

    let refusal = serve(&strangers, &strangers).fails_with(1);
    assert!(refusal.contains("certificate"), "{refusal}");

    let doubting = serve(&certificates, &strangers).start();
    let link = doubting.admin.link("promo");
    doubting.visitor.visit("promo").expect_redirect(&link);
    eventually("the log names the cause", || doubting.log().contains("certificate"));
    assert_eq!(deployment.redis().command(&["DBSIZE"]), "0");
    doubting.terminate();

    let server = serve(&certificates, &certificates).start();
    assert_works(&server);
    assert_redis_serves(&server, &server, |alias| deployment.redis().holds(alias));
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn passwords_are_used_and_never_shown() {
    let mut deployment = Deployment::cluster();
    let (postgres, redis) = (deployment.postgres(), deployment.redis());
    postgres.require_password();
    redis.command(&[
        "ACL",
        "SETUSER",
        "linkstone",
        "on",
        &format!(">{PASSWORD}"),
        "~linkstone:*",
        "+@all",
        "-@dangerous",
    ]);
    let database_url = format!("postgres://linkstone:{PASSWORD}@{}/postgres", postgres.address());
    let redis_url = format!("redis://linkstone:{PASSWORD}@{}", redis.address());
    let with_passwords = |linkstone: Linkstone| {
        let variables = ["LINKSTONE_DATABASE_URL", "LINKSTONE_REPLICA_URL", "LINKSTONE_ANALYTICS_URL"];
        let linkstone =
            variables.iter().fold(linkstone, |linkstone, name| linkstone.env(name, &database_url));
        linkstone.env("LINKSTONE_REDIS_URL", &redis_url)
    };

    let server = with_passwords(deployment.linkstone(&["serve", "--log-level", "debug"])).start();
    assert_redis_serves(&server, &server, |alias| deployment.redis().holds(alias));
    let without = deployment.linkstone(&["token", "list"]).fails_with(1);
    assert!(without.contains("password"), "{without}");

    // Errors are where addresses get printed.
    deployment.redis().process.kill();
    deployment.postgres().crash();
    server.visitor.visit("unknown").expect(503);
    deployment.postgres_mut().restart();
    server.terminate();

    let nobody = Port::reserve();
    let mut printed = vec![server.stdout(), server.log()];
    for arguments in [
        ["serve", "--roles=command", "--help"],
        ["token", "list", "--help"],
        ["serve", "--database-url", &format!("postgres://linkstone:{PASSWORD}@127.0.0.1:no-port/postgres")],
        ["serve", "--database-url", &format!("mysql://linkstone:{PASSWORD}@{}/postgres", nobody.address())],
        ["serve", "--redis-url", &format!("redis://:{PASSWORD}@127.0.0.1:no-port")],
        [
            "token",
            "list",
            &format!("--database-url=postgres://{}/postgres?password={PASSWORD}", nobody.address()),
        ],
    ] {
        let linkstone = with_passwords(Linkstone::new(&arguments)).env("LINKSTONE_ADMIN_TOKEN", PASSWORD);
        let output = linkstone.env("LINKSTONE_LISTEN", "127.0.0.1:0").output();
        printed.push(output.stdout + &output.stderr);
    }
    for text in printed {
        assert!(!text.is_empty() && !text.contains(PASSWORD), "{text}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_process_keeps_within_its_pool_size() {
    let deployment = Deployment::on(Some(Postgres::start()), None);
    deployment.postgres().sql("ALTER ROLE linkstone CONNECTION LIMIT 5");
    let server = deployment.serve(&["--pool-size", "3"]);
    assert_works(&server);
    assert!(!server.log().contains("too many connections"), "{}", server.log());
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn pgbouncer_in_transaction_mode_changes_nothing() {
    let deployment = Deployment::on(Some(Postgres::start()), None);
    let pgbouncer = PgBouncer::in_front_of(deployment.postgres());
    let servers = at_once(2, |_| deployment.serve(&["--database-url", &pgbouncer.url()]));
    assert_works(&servers[0]);
    servers[1].visitor.visit("link-0").expect(404);
    deployment.linkstone(&["node", "list", "--database-url", &pgbouncer.url()]).run();
    for server in &servers {
        assert!(!server.log().contains("prepared statement"), "{}", server.log());
    }
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn redis_cluster_is_detected_and_may_lose_a_node() {
    let deployment = Deployment::on(Some(Postgres::start()), None);
    let cluster = RedisCluster::start();
    let server = deployment.serve(&["--redis-url", &cluster.url(), "--rate-limit", "1000"]);
    assert_works(&server);
    assert_redis_serves(&server, &server, |alias| cluster.nodes.iter().any(|node| node.holds(alias)));
    for node in &cluster.nodes {
        assert_redis_serves(&server, &server, |alias| node.holds(alias));
    }

    cluster.nodes[0].process.kill();
    for n in 0..12 {
        let link = server.admin.link(&format!("later-{n}"));
        server.visitor.visit(&link.alias).expect_redirect(&link);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn clicks_can_have_a_database_of_their_own() {
    let deployment = Deployment::on(Some(Postgres::start()), None);
    let analytics = Postgres::start();
    let server = deployment.serve(&["--analytics-url", &analytics.url()]);
    assert_works(&server);
    assert_eq!(analytics.sql("SELECT sum(clicks) FROM click_hourly"), "12");

    analytics.crash();
    let link = server.admin.link("promo");
    server.visitor.visit("promo").expect_redirect(&link);
    server.admin.enforce(&link, "disable");
    server.visitor.get("/readyz").expect(200);
}

#[test]
#[ignore = "needs PostgreSQL and OpenSSL"]
fn sslrootcert_system_trusts_the_systems_authorities_and_no_others() {
    let (certificates, strangers) = (Certificates::generate(), Certificates::generate());
    let deployment = Deployment::on(Some(Postgres::start_with_tls(&certificates)), None);
    let url = format!("{}?sslrootcert=system", deployment.postgres().url());
    let serve = |trusted: &Certificates| {
        let serve = deployment.linkstone(&["serve", "--database-url", &url]);
        serve.env("SSL_CERT_FILE", trusted.authority()).without_env("SSL_CERT_DIR")
    };
    let refusal = serve(&strangers).fails_with(1);
    assert!(refusal.contains("certificate"), "{refusal}");
    serve(&certificates).start().admin.link("promo");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn pg_trgm_may_be_installed_in_another_schema() {
    let deployment = Deployment::on(Some(Postgres::start()), None);
    deployment.postgres().sql(
        r#"CREATE SCHEMA "Extensions"; CREATE EXTENSION pg_trgm SCHEMA "Extensions";
           GRANT USAGE ON SCHEMA "Extensions" TO linkstone"#,
    );
    let server = deployment.serve(&[]);
    server.admin.link("promo");
    deployment.linkstone(&["projection", "rebuild", "links"]).run();
    eventually_eq(|| server.admin.list("q=romo"), ["promo"]);
}
