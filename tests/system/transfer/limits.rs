//! One owner's uploads and imports leave room for everyone else's.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
};

use linkstone_tests::{Client, Deployment, Response, Server, eventually_eq};

use super::{counts, import, many_links, post};

/// Sends an import but for its last `withheld` bytes.
fn begin_import(
    server: &Server,
    client: &Client,
    query: &str,
    file: &str,
    withheld: usize,
) -> BufReader<TcpStream> {
    let request = client.request("POST", &format!("/v1/imports?{query}")).body("text/csv", file).to_bytes();
    let mut connection = TcpStream::connect(server.address()).unwrap();
    connection.write_all(&request[..request.len() - withheld]).unwrap();
    BufReader::new(connection)
}

#[test]
fn uploads_that_send_nothing_are_refused_and_keep_nobody_else_out() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let (greedy, file) = (server.visitor.with_token(&deployment.token("greedy", "write")), many_links(1));
    let silent = [(); 16].map(|()| begin_import(&server, &greedy, "", &file, file.len()));
    assert_eq!(counts(&import(&server.admin, "", &*file)), [1, 0, 0]);
    for mut connection in silent {
        let answer = Response::read(&mut connection).unwrap();
        assert!(matches!(answer.status, 408 | 429), "{answer:?}");
    }
}

#[test]
fn an_owner_has_four_places_for_uploads() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let (greedy, file) = (server.visitor.with_token(&deployment.token("greedy", "write")), many_links(1));
    let mut stalled = Vec::new();
    // The probe itself may hold a place while a stalled upload asks for it, so each attempt brings more of them.
    let probe = || {
        stalled.extend([(); 4].map(|()| begin_import(&server, &greedy, "dry_run", &file, 1)));
        post(&greedy, "dry_run", &*file).status
    };
    eventually_eq(probe, 429);
    assert_eq!(counts(&import(&server.admin, "", &*file)), [1, 0, 0]);
    drop(stalled);
    eventually_eq(|| post(&greedy, "dry_run", &*file).status, 200);
}

#[test]
fn an_owners_imports_run_one_at_a_time_beside_anothers() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let greedy = server.visitor.with_token(&deployment.token("greedy", "write"));
    let mut first = begin_import(&server, &greedy, "progress", &many_links(100_000), 0);
    first.by_ref().lines().find(|line| line.as_ref().unwrap().contains("100000")).unwrap().unwrap();
    let mut second =
        begin_import(&server, &greedy, "progress", &many_links(1), 0).lines().map(Result::unwrap);

    assert_eq!(counts(&import(&server.admin, "", "https://example.com/other\n")), [1, 0, 0]);
    let mut updates = second.by_ref().filter(|line| line.starts_with('{'));
    assert!(updates.next().unwrap().contains(r#""total":null"#), "the second import did not wait");
    drop(first);
    assert!(updates.any(|line| line.contains("report")));
}
