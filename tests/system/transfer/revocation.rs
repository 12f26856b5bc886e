//! A request that is under way ends when its token is revoked.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    thread,
};

use linkstone_tests::{Client, Deployment, Response, eventually, on_both_deployments};
use serde_json::json;

use super::{exported, import, many_links, post};

on_both_deployments!(an_import_stops);

fn revoke(deployment: &Deployment, owner: &str) {
    let id = deployment.sql("links.db", &format!("SELECT id FROM tokens WHERE owner = '{owner}'"));
    deployment.linkstone(&["token", "revoke", &id]).run();
}

fn an_import_stops(deployment: &Deployment) {
    const LINKS: usize = 80_000;
    let server = deployment.serve(&[]);
    let leaver = server.visitor.with_token(&deployment.token("leaver", "write"));
    let detail = thread::scope(|scope| {
        let running = scope.spawn(|| post(&leaver, "", many_links(LINKS)));
        eventually("the import has begun", || !server.admin.list("").is_empty());
        revoke(deployment, "leaver");
        running.join().unwrap().expect_problem(401, "unauthorized")
    });
    let created = exported(&server.admin).len();
    assert!(created < LINKS);
    assert!(detail.contains(&format!("revoked, and the import stopped after {created} links")), "{detail}");
}

#[test]
fn a_body_that_ends_after_the_revocation_has_no_effect() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let leaver = server.visitor.with_token(&deployment.token("leaver", "write"));
    let requests = [
        leaver.request("POST", "/v1/links").json(json!({"destination": "https://example.com/"})),
        leaver.request("POST", "/v1/imports").body("text/csv", many_links(1)),
    ];
    let unfinished = requests.map(|request| {
        let (mut bytes, mut connection) = (request.to_bytes(), TcpStream::connect(server.address()).unwrap());
        let last = bytes.split_off(bytes.len() - 1);
        connection.write_all(&bytes).unwrap();
        (connection, last)
    });
    leaver.get("/v1/links").expect(200);
    revoke(&deployment, "leaver");
    for (mut connection, last) in unfinished {
        connection.write_all(&last).unwrap();
        Response::read(&mut BufReader::new(connection)).unwrap().expect_problem(401, "unauthorized");
    }
    assert_eq!(exported(&server.admin).len(), 0);
}

#[test]
fn an_export_breaks_off() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    // Three pages, each larger than the sockets' buffers, so that the export has to wait for its reader.
    let file: String = (0..1001).map(|n| format!("https://example.com/{n:x<10000}\n")).collect();
    import(&server.admin, "", file);
    let leaver = Client::new(server.address()).with_token(&deployment.token("leaver", "admin"));
    let mut connection = TcpStream::connect(server.address()).unwrap();
    connection.write_all(&leaver.request("GET", "/v1/exports").to_bytes()).unwrap();
    let mut answer = BufReader::new(connection);
    assert!(answer.fill_buf().unwrap().starts_with(b"HTTP/1.1 200"));
    revoke(&deployment, "leaver");
    assert!(Response::read(&mut answer).is_err(), "the export was completed");
}
