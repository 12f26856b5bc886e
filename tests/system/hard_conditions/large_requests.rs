//! More connections with large requests than the server keeps.

use std::{
    io::{BufReader, Read, Write},
    net::TcpStream,
};

use linkstone_tests::{ADMIN_TOKEN, Deployment, PATIENCE, Response};

const KEPT: usize = 512;

#[test]
fn the_oldest_connections_with_large_requests_leave_and_no_request_in_progress_is_lost() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--header-timeout", "10m", "--idle-timeout", "10m"]);
    let link = server.admin.link("sale");
    let send = |text: &str| {
        let mut connection = TcpStream::connect(server.address()).unwrap();
        connection.set_read_timeout(Some(PATIENCE)).unwrap();
        connection.write_all(text.as_bytes()).unwrap();
        BufReader::new(connection)
    };
    let head = |padding: usize| {
        format!("GET /sale HTTP/1.1\r\nHost: {}\r\nX: {}", server.address(), "x".repeat(padding))
    };
    let visit = |padding| {
        let mut connection = send(&(head(padding) + "\r\n\r\n"));
        Response::read(&mut connection).unwrap().expect_redirect(&link);
        connection
    };

    let unfinished = send(&head(20_000));
    let mut small = visit(10);
    let body = format!(r#"{{"destination": "https://example.com/"{}}}"#, " ".repeat(20_000));
    let mut posting = send(&format!(
        "POST /v1/links HTTP/1.1\r\nHost: {}\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\nContent-Type: application/json\r\n\
         Content-Length: {}\r\n\r\n{}",
        server.address(),
        body.len(),
        body.trim_end_matches('}'),
    ));
    let mut idle = visit(20_000);
    let _newer = Vec::from_iter((0..KEPT + 50).map(|_| send(&head(9_000))));
    assert_eq!(idle.read(&mut [0]).unwrap(), 0);

    posting.get_mut().write_all(b"}").unwrap();
    Response::read(&mut posting).unwrap().expect(201);
    for mut gone in [unfinished, posting] {
        assert_eq!(gone.read(&mut [0]).unwrap(), 0);
    }
    for kept in [&mut small, &mut visit(20_000)] {
        kept.get_mut().write_all((head(10) + "\r\n\r\n").as_bytes()).unwrap();
        Response::read(kept).unwrap().expect_redirect(&link);
    }
}
