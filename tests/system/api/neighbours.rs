//! Owners share indexes and connections, and must get neither wrong answers nor an outage from that.

use std::{io::Write, net::TcpStream};

use linkstone_tests::{Client, Deployment, eventually, eventually_eq, on_both_deployments};

on_both_deployments!(large_owners_get_the_same_answers_through_every_index);

/// More than the 20,000 entries that a query reads of one index before it looks for a better one.
const LINKS: usize = 45_000;

/// Link `n` is newer than link `n - 1`. The owners take turns, in stretches of unequal length.
fn owner(n: usize) -> &'static str {
    match n {
        _ if n % 9000 == 7 => "small",
        ..21_000 => "old",
        _ if n.is_multiple_of(20) => "old",
        _ => "new",
    }
}

fn is_marked(n: usize) -> bool {
    owner(n) == "new" || n % 1000 == 7
}

fn large_owners_get_the_same_answers_through_every_index(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let row = |n: usize| {
        let (word, rare) =
            (if is_marked(n) { "marked" } else { "plain" }, if n % 5000 == 7 { "zq-rare" } else { "" });
        let state = if n % 3000 == 7 { "disabled" } else { "active" };
        format!("n{n},https://{word}.example/{rare},302,false,{},{word},{state}\n", owner(n))
    };
    let file = String::from_iter((0..LINKS).map(row));
    let file = format!("alias,destination,status_code,forward_query,owner,tags,state\n{file}");
    crate::transfer::import(&server.admin, "", file);
    eventually("the search index is filled", || {
        let searchable = deployment.sql("projection.db", "SELECT searchable_through FROM links_checkpoint");
        searchable.parse::<usize>().unwrap() + 2048 >= LINKS
    });
    eventually_eq(|| server.admin.list("limit=1"), [format!("n{}", LINKS - 1)]);

    type Matches = fn(usize) -> bool;
    let cases: [(&str, Matches); 12] = [
        ("tag=marked", is_marked),
        ("destination_host=marked.example", is_marked),
        ("q=marked", is_marked),
        ("q=rare", |n| n % 5000 == 7),
        ("q=zq", |n| n % 5000 == 7),
        ("q=absent", |_| false),
        ("q=rare+marked", |n| n % 5000 == 7),
        ("q=example+marked", is_marked),
        ("state=disabled", |n| n % 3000 == 7),
        ("state=disabled&tag=marked&q=rare", |n| n % 15_000 == 7),
        ("alias=n9007", |n| n == 9007),
        ("alias=n9007&q=marked", |n| n == 9007),
    ];
    let clients =
        ["small", "old"].map(|name| (name, server.visitor.with_token(&deployment.token(name, "read"))));
    let check = || {
        for (name, client) in &clients {
            let own = || (0..LINKS).filter(|&n| owner(n) == *name);
            for (query, matches) in cases {
                let expected: Vec<_> = own().rev().filter(|&n| matches(n)).map(|n| format!("n{n}")).collect();
                assert_eq!(every_page(client, query), expected, "{name}: {query}");
            }
        }
        assert_eq!(clients[0].1.get("/v1/exports?format=jsonl").expect(200).text().lines().count(), 5);
    };
    check();
    // A table that an earlier release built lacks this index until it is rebuilt.
    deployment.sql("projection.db", "DROP INDEX links_1_by_owner_seq");
    check();
}

fn every_page(client: &Client, query: &str) -> Vec<String> {
    let (mut aliases, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page = client.get(&format!("/v1/links?{query}&limit=8&cursor={after}")).expect(200).json();
        aliases.extend(
            page["links"].as_array().unwrap().iter().map(|link| link["alias"].as_str().unwrap().to_owned()),
        );
        cursor = page["next_cursor"].as_str().map(str::to_owned);
    }
    aliases
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn slow_queries_take_one_owners_share_and_end_when_their_clients_leave() {
    let deployment = Deployment::cluster();
    let server = deployment.serve(&["--pool-size", "4"]);
    let [greedy, modest] =
        ["greedy", "modest"].map(|name| server.visitor.with_token(&deployment.token(name, "write")));
    greedy.link("slow");
    eventually_eq(|| greedy.list(""), ["slow"]);
    // Makes a filter by tag take an hour, whatever the statement time-out.
    deployment.postgres().sql(
        "CREATE FUNCTION stall() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
             PERFORM pg_sleep(3600);
         EXCEPTION WHEN query_canceled THEN
             PERFORM pg_sleep(3600);
         END $$;
         ALTER TABLE link_tags RENAME TO real_tags;
         CREATE VIEW link_tags AS SELECT seq, tag, created_at FROM real_tags
             UNION ALL SELECT seq, 'slow', created_at FROM links WHERE alias = 'slow' AND stall();
         GRANT ALL ON link_tags TO PUBLIC",
    );
    let sleeping =
        || deployment.postgres().sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
    let request = greedy.request("GET", "/v1/links?tag=slow").to_bytes();
    let crowd = [(); 60].map(|()| {
        let mut connection = TcpStream::connect(server.address()).unwrap();
        connection.write_all(&request).unwrap();
        connection
    });
    eventually_eq(sleeping, "1");

    let link = greedy.link("still-works");
    server.visitor.visit("still-works").expect_redirect(&link);
    assert_eq!(modest.list(""), [""; 0]);
    assert!(matches!(&*sleeping(), "0" | "1"));

    drop(crowd);
    eventually_eq(sleeping, "0");
    greedy.get("/v1/links").expect(200);
}
