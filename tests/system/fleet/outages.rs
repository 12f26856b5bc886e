//! PostgreSQL or Redis goes away and comes back.

use chrono::Utc;
use linkstone_tests::{
    Deployment, Fault, Link, Postgres, Proxy, Response, eventually, eventually_eq, from_now, once_available,
    sleep_until, time_of,
};
use serde_json::json;

use super::redirect_node;

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn redirects_outlast_the_primary_and_everything_recovers_when_it_returns() {
    const VISITS: u64 = 100;
    let mut deployment = Deployment::cluster();
    let api = deployment.serve(&["--roles", "command,projector,analytics"]);
    let patient = redirect_node(&deployment, &[]);
    let hasty = redirect_node(&deployment, &["--max-stale", "3s"]);
    let [known, other, in_redis] = ["known", "other", "in-redis"].map(|alias| api.admin.link(alias));
    let expiring = api.admin.link_with("expiring", json!({"expires_at": from_now(5)}));
    eventually("Redis has the links", || deployment.redis().holds("expiring"));
    patient.learn("known");
    patient.visitor.visit("known").expect_redirect(&known);
    patient.visitor.visit("expiring");
    hasty.visitor.visit("other").expect_redirect(&other);

    deployment.postgres().crash();
    let crashed = Utc::now();
    for _ in 1..VISITS {
        patient.visitor.visit("known").expect_redirect(&known);
    }
    patient.visitor.visit("in-redis").expect_redirect(&in_redis);
    assert_try_later(patient.visitor.visit("unknown"));
    let create =
        || api.admin.create_under_key("key", json!({"alias": "new", "destination": "https://example.com/"}));
    assert_try_later(create());
    assert_try_later(api.admin.command(&known, "disable"));

    sleep_until(time_of(&expiring.json["expires_at"]).max(crashed + std::time::Duration::from_secs(3)));
    patient.visitor.visit("expiring").expect(404);
    patient.visitor.get("/readyz").expect(200);
    assert_try_later(hasty.visitor.visit("other"));
    hasty.visitor.get("/readyz").expect(503);
    hasty.visitor.get("/healthz").expect(200);
    eventually_eq(|| api.visitor.get("/readyz").status, 503);

    deployment.postgres_mut().restart();
    let new = Link::from_json(once_available(create).expect(201).json());
    for node in [&patient, &hasty] {
        node.wait_until_ready();
        once_available(|| node.visitor.visit("new")).expect_redirect(&new);
    }
    eventually_eq(|| api.admin.list("limit=1"), ["new"]);
    eventually_eq(|| api.admin.clicks(&known), VISITS);
    api.admin.enforce(&known, "disable");
    patient.visitor.visit("known").expect(404);
}

#[track_caller]
pub fn assert_try_later(answer: Response) {
    assert!(answer.expect(503).header("retry-after").is_some());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_primary_that_hangs_gives_503_and_a_retry_under_the_key_gives_one_link() {
    let deployment = Deployment::on(Some(Postgres::start()), None);
    let path = Proxy::to(deployment.postgres().address());
    let server = deployment.serve(&["--database-url", &Postgres::url_at(path.address())]);
    let known = server.admin.link("known");
    server.learn("known");
    server.visitor.visit("known").expect_redirect(&known);
    let create = |key| {
        server.admin.create_under_key(key, json!({"destination": format!("https://example.com/{key}")}))
    };

    path.inject(Fault::BlackHole);
    assert_try_later(server.visitor.visit("unknown"));
    assert_try_later(create("hung"));
    server.visitor.visit("known").expect_redirect(&known);
    path.heal();
    let link = Link::from_json(once_available(|| create("hung")).json());
    eventually_eq(|| server.admin.list(""), [link.alias, known.alias]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_create_whose_commit_goes_unheard_is_found_by_its_retry() {
    let deployment = Deployment::on(Some(Postgres::start()), None);
    let projector = deployment.serve(&["--roles", "command,projector"]);
    let path = Proxy::to(deployment.postgres().address());
    let api = deployment.serve(&["--roles", "command", "--database-url", &Postgres::url_at(path.address())]);
    let create = || api.admin.create_under_key("key", json!({"destination": "https://example.com/"}));

    api.admin.link("first");
    path.lose_reply_to(b"COMMIT\0");
    assert_try_later(create());
    let link = Link::from_json(once_available(create).expect(200).json());
    api.admin.link("last");
    eventually_eq(|| projector.admin.list(""), ["last", &link.alias, "first"]);
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn whatever_befalls_redis_no_answer_is_wrong() {
    let mut deployment = Deployment::cluster();
    let api = deployment.serve(&["--roles", "command,projector"]);
    let node = redirect_node(&deployment, &[]);
    type Mishap = fn(&mut Deployment);
    let mishaps: [(&str, Mishap); 6] = [
        ("flushed", |deployment| _ = deployment.redis().command(&["FLUSHALL"])),
        ("rolled-back", |deployment| deployment.redis_mut().restart()),
        ("garbled", |deployment| {
            let overwrite =
                "for _, key in ipairs(redis.call('KEYS', '*:link:*')) do redis.call('SET', key, 'junk') end";
            deployment.redis().command(&["EVAL", overwrite, "0"]);
        }),
        ("full", |deployment| _ = deployment.redis().command(&["CONFIG", "SET", "maxmemory", "1"])),
        ("frozen", |deployment| deployment.redis().process.pause()),
        ("down", |deployment| deployment.redis().process.kill()),
    ];
    // The node meets each link for the first time after its mishap, so it has to ask.
    let links =
        mishaps.map(|(name, _)| ["alive", "dead"].map(|state| api.admin.link(&format!("{name}-{state}"))));
    eventually("Redis has the links", || deployment.redis().holds("down-dead"));
    deployment.redis().snapshot();

    for ((name, mishap), [alive, dead]) in mishaps.iter().zip(&links) {
        api.admin.enforce(dead, "disable");
        mishap(&mut deployment);
        let new = api.admin.link(&format!("{name}-new"));
        node.visitor.visit(&alive.alias).expect_redirect(alive);
        node.visitor.visit(&dead.alias).expect(404);
        node.visitor.visit(&new.alias).expect_redirect(&new);
        node.visitor.visit(&format!("{name}-unknown")).expect(404);
        eventually_eq(|| api.admin.list("limit=1"), [new.alias]);
    }

    let newcomer = redirect_node(&deployment, &[]);
    newcomer.visitor.visit("down-alive").expect(302);
    deployment.redis_mut().restart();
    for node in [&node, &newcomer] {
        super::assert_redis_serves(&api, node, |alias| deployment.redis().holds(alias));
    }
}
