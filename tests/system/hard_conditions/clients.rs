//! Clients that are slow, silent, or send too much.

use std::{
    io::{BufReader, ErrorKind, Read, Write},
    net::TcpStream,
};

use linkstone_tests::{Client, Deployment, PATIENCE, Response, Server, eventually, eventually_eq};
use serde_json::json;

#[test]
fn slow_and_idle_connections_are_closed_and_hold_up_nobody() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--header-timeout", "1s", "--idle-timeout", "2s"]);
    let link = server.admin.link("promo");
    let visit = server.visitor.visit_request("promo").to_bytes();
    let create =
        server.admin.request("POST", "/v1/links").json(json!({"destination": link.destination})).to_bytes();

    let silent = [].as_slice();
    let (half_a_head, half_a_body) = (&visit[..visit.len() / 2], &create[..create.len() - 5]);
    let stalled: Vec<_> = [silent, half_a_head, &visit, half_a_body]
        .repeat(25)
        .iter()
        .map(|bytes| send(&server, bytes))
        .collect();
    Client::new(server.address()).visit("promo").expect_redirect(&link);

    // Each byte comes in good time, but the head never ends.
    let mut dripping = send(&server, b"GET /promo HTTP/1.1\r\nX-Slow: ");
    eventually("the dripping connection is closed", || dripping.write_all(b"x").is_err());
    for mut connection in stalled {
        let end = connection.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
        assert!(matches!(end, Ok(_) | Err(ErrorKind::ConnectionReset)), "{end:?}");
    }
    eventually_eq(|| server.admin.list(""), ["promo"]);
}

#[test]
fn oversized_and_deeply_nested_requests_are_refused() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link("promo");

    let nested = |field| format!("{{\"{field}\": {}{}}}", "[".repeat(10_000), "]".repeat(10_000));
    for (method, route, field) in [
        ("POST", "/v1/links".to_owned(), "tags"),
        ("PATCH", link.route(""), "title"),
        ("POST", link.route("/disable"), "reason"),
    ] {
        let request = || server.admin.request(method, &route).header("Content-Type", "application/json");
        for body in [nested(field), nested("unknown"), "[".repeat(20_000)] {
            let answer = request().body("application/json", body).send();
            assert!(matches!(answer.status, 400 | 422), "{answer:?}");
        }
        let huge = json!({field: "x".repeat(2_000_000)});
        assert_eq!(
            request().json(huge).send().expect(413).header("content-type"),
            Some("application/problem+json")
        );

        // Sent in chunks, a body does not say how long it will be.
        let head = request().header("Transfer-Encoding", "chunked").to_bytes();
        let chunks = format!("1000\r\n{}\r\n", " ".repeat(0x1000)).repeat(500);
        answer_to(&server, &[&head, chunks.as_bytes()].concat()).expect(413);
    }

    let padding = "x".repeat(1_000_000);
    answer_to(&server, &server.visitor.visit_request("promo").header("Cookie", &padding).to_bytes())
        .expect(431);
    assert!(matches!(
        answer_to(&server, &server.visitor.visit_request(&padding).to_bytes()).status,
        414 | 431
    ));
    answer_to(&server, b"\x16\x03\x01 not HTTP at all\r\n\r\n").expect(400);

    assert_eq!(server.admin.get(&link.route("")).json()["version"], 1);
    server.visitor.visit("promo").expect_redirect(&link);
}

fn answer_to(server: &Server, request: &[u8]) -> Response {
    Response::read(&mut BufReader::new(send(server, request))).unwrap()
}

/// The server may close before it has read everything.
fn send(server: &Server, bytes: &[u8]) -> TcpStream {
    let mut connection = TcpStream::connect(server.address()).unwrap();
    connection.set_read_timeout(Some(PATIENCE)).unwrap();
    connection.write_all(bytes).ok();
    connection
}
