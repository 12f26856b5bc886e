//! `GET /v1/analytics/clicks`. Its Parquet is checked in `duckdb`.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use linkstone_domain::click::Dimension;
use linkstone_tests::eventually;

use super::*;

#[test]
fn an_export_has_only_the_callers_clicks_and_no_formula() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--click-retention", "36500d", "--hourly-retention", "36500d"]);
    let (alice, [mail, .., other]) = campaign(&deployment, &server);
    let hostile =
        click(mail.id.parse().unwrap(), 1_740_824_400_000).with(Dimension::Referrer, "-2-3.example");
    append_clicks(&deployment, vec![hostile; 2]);
    let export = |query: &str| alice.get(&format!("/v1/analytics/clicks?{query}"));

    let march = || export("from=2025-03-01&to=2025-03-02").expect(200);
    eventually_eq(|| march().text().lines().count(), 2);
    let names = Vec::from_iter(Dimension::ALL.iter().map(|it| it.name())).join(",");
    let start =
        format!("link_id,at,clicks,{names}\r\n{},2025-03-01T10:15:00Z,2,DE,mobile,'-2-3.example,", mail.id);
    assert!(march().text().starts_with(&start), "{}", march().text());
    assert_eq!(march().header("content-disposition"), Some("attachment; filename=\"clicks.csv\""));

    let clicks = |query| -> u64 {
        let text = export(query).expect(200).text();
        text.lines().skip(1).map(|line| line.split(',').nth(2).unwrap().parse::<u64>().unwrap()).sum()
    };
    assert_eq!(["", "tag=mail", "owner=bob", "device=mobile"].map(clicks), [6, 3, 0, 0]);
    export(&format!("link_id={}", other.id)).expect_problem(404, "not_found");
    for query in ["format=xlsx", "destination=x", "tz=Mars", &format!("link_id={}&tag=mail", mail.id)] {
        export(query).expect_problem(422, "invalid_parameter");
    }
}

#[test]
fn clients_that_do_not_read_hold_only_their_owners_exports() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let alice = server.visitor.with_token(&deployment.token("alice", "write"));
    let link = alice.create(json!({"destination": format!("https://example.com/{}", "a".repeat(8000))}));
    // 24 MB of CSV is more than the sockets take.
    let clicks = (0..3000).map(|n| past_click(&link, 15 * n).with(Dimension::Destination, "1"));
    append_clicks(&deployment, clicks.collect());
    eventually_eq(|| report(&alice, "from=2020-01-01&bucket=month")["total"].clone(), 3000);

    let export = "/v1/analytics/clicks?from=2020-01-01&bucket=month";
    let stalled = [(); 2].map(|()| {
        let mut socket = TcpStream::connect(server.address()).unwrap();
        socket.write_all(&alice.request("GET", export).to_bytes()).unwrap();
        socket.peek(&mut [0]).unwrap();
        socket
    });
    alice.get(export).expect_problem(429, "rate_limited");
    assert_eq!(report(&alice, "from=2020-01-01&bucket=month")["total"], 3000);
    server.visitor.with_token(&deployment.token("bob", "read")).get(export).expect(200);
    let [abandoned, mut revoked] = stalled;
    drop(abandoned);
    deployment.revoke_token_of("alice");
    // The connection may be closed or reset.
    let mut received = Vec::new();
    revoked.read_to_end(&mut received).ok();
    assert!(received.len() < 20 << 20);
    let alice = server.visitor.with_token(&deployment.token("alice", "read"));
    eventually("their slots are free again", || alice.get("/v1/analytics/clicks?os=ios").status == 200);
}
