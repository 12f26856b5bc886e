//! What is left after a process is stopped, gently or not.

use std::{
    io::{BufReader, Write},
    net::TcpStream,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use chrono::Utc;
use linkstone_tests::{
    Client, Deployment, Link, Load, Response, eventually, eventually_eq, on_every_deployment, time_of,
};
use rustix::process::Signal;
use serde_json::json;

on_every_deployment!(
    kill_9_under_load_loses_nothing_acknowledged,
    sigterm_finishes_requests_and_keeps_every_click
);

const KILLS: usize = 3;

fn kill_9_under_load_loses_nothing_acknowledged(deployment: &Deployment) {
    // In a cluster, the lease of a killed run holds up disables until it ends.
    let mut server = deployment.serve(&["--max-stale", "2s"]);
    let popular = server.admin.link("popular");
    let admin = server.admin.clone();
    let owners = Load::start(8, move |n| create_and_perhaps_disable(&admin, n));
    let (visitor, visits) = (server.visitor.clone(), Arc::new(AtomicU64::new(0)));
    let visitors = Load::start(2, {
        let visits = visits.clone();
        move |_| {
            let answer = visitor.visit_request("popular").try_send();
            // A visit that the kill cut short may have been served and counted.
            if !answer.as_ref().is_err_and(|error| error.kind() == std::io::ErrorKind::ConnectionRefused) {
                visits.fetch_add(1, Ordering::SeqCst);
            }
            answer.ok()
        }
    });
    for _ in 0..KILLS {
        owners.wait_for(20);
        visitors.wait_for(50);
        server.restart();
    }
    let acknowledged = owners.stop();
    visitors.stop();

    for (link, disabled) in &acknowledged {
        server.admin.get(&link.route("")).expect(200);
        match disabled {
            Disabled::No => server.visitor.visit(&link.alias).expect_redirect(link),
            Disabled::Yes => server.visitor.visit(&link.alias).expect(404),
            Disabled::Perhaps => continue,
        };
    }
    let now = Utc::now();
    eventually("all clicks are counted", || {
        let fresh_as_of = &server.admin.get(&popular.route("/analytics")).json()["fresh_as_of"];
        !fresh_as_of.is_null() && time_of(fresh_as_of) > now
    });
    let counted = server.admin.clicks(&popular);
    assert!(counted <= visits.load(Ordering::SeqCst), "{counted} clicks from {visits:?} visits");
}

enum Disabled {
    No,
    Yes,
    Perhaps,
}

fn create_and_perhaps_disable(admin: &Client, n: usize) -> Option<(Link, Disabled)> {
    let create =
        admin.request("POST", "/v1/links").json(json!({"destination": format!("https://example.com/{n}")}));
    let link = Link::from_json(create.try_send().ok()?.expect(201).json());
    if !n.is_multiple_of(3) {
        return Some((link, Disabled::No));
    }
    let answer = admin.request("POST", &link.route("/disable")).try_send();
    let acknowledged = answer.is_ok_and(|answer| matches!(answer.status, 200 | 202));
    Some((link, if acknowledged { Disabled::Yes } else { Disabled::Perhaps }))
}

fn sigterm_finishes_requests_and_keeps_every_click(deployment: &Deployment) {
    let mut server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    let _idle = TcpStream::connect(server.address()).unwrap();

    // `100 Continue` shows that the server has begun this request, and waits for its body.
    let body = json!({"alias": "late", "destination": "https://example.com/"});
    let create = server.admin.request("POST", "/v1/links").header("Expect", "100-continue");
    let request = create.json(body.clone()).to_bytes();
    let (head, body) = request.split_at(request.len() - body.to_string().len());
    let mut connection = BufReader::new(TcpStream::connect(server.address()).unwrap());
    connection.get_mut().write_all(head).unwrap();
    Response::read(&mut connection).unwrap().expect(100);

    let visitor = server.visitor.clone();
    let visitors = Load::start(4, move |_| Some(visitor.visit_request("promo").try_send().ok()?.expect(302)));
    visitors.wait_for(200);
    server.signal(Signal::TERM);
    eventually("the server stops listening", || TcpStream::connect(server.address()).is_err());
    connection.get_mut().write_all(body).unwrap();
    let late = Link::from_json(Response::read(&mut connection).unwrap().expect(201).json());
    assert!(server.wait().success());
    let served = visitors.stop().len() as u64;
    assert_eq!(deployment.linkstone(&["node", "list"]).json(), json!([]), "the lease is given back");

    server.restart();
    server.visitor.visit("late").expect_redirect(&late);
    eventually_eq(|| server.admin.clicks(&link), served);
}

#[test]
fn sigterm_answers_the_connections_that_wait_to_be_accepted() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    server.admin.link("promo");
    // Until the node hears of the first link's domain, each visit reads the log, and a slow machine would shed some.
    server.learn("promo");
    server.pause();
    let connections = [(); 100].map(|()| {
        let mut connection = TcpStream::connect(server.address()).unwrap();
        connection.write_all(&server.visitor.visit_request("promo").to_bytes()).unwrap();
        connection
    });
    server.signal(Signal::TERM);
    server.resume();
    for connection in connections {
        Response::read(&mut BufReader::new(connection)).unwrap().expect(302);
    }
    assert!(server.wait().success());
}
