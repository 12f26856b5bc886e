//! Against real Varnish, with the shipped VCL.

use std::{
    io::{self, BufReader, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::mpsc,
    thread,
};

use linkstone_tests::{Deployment, PATIENCE, Port, Response, Server, Varnish, eventually};
use serde_json::json;

use super::repeat_until_purged;

fn serve(deployment: &Deployment, varnish: &Port) -> Server {
    let url = format!("http://{}/", varnish.address());
    deployment.serve(&["--edge-max-age", "1h", "--purge", "varnish", "--purge-url", &url])
}

#[test]
#[ignore = "needs Varnish"]
fn every_copy_of_a_changed_link_goes_and_the_others_stay() {
    let (deployment, port) = (Deployment::embedded(), Port::reserve());
    let server = serve(&deployment, &port);
    let varnish = Varnish::start(port, server.address());
    let (visitor, link) = (varnish.client(), server.admin.link_with("promo", json!({"editable": true})));
    server.admin.link("other");
    let spellings = ["promo", "PROMO/", "promo?utm_source=mail"];
    spellings.iter().chain(&["other"]).for_each(|path| varnish.learn(path, 302));
    assert_eq!(visitor.visit("promo").header("xkey"), None);

    repeat_until_purged(&server.admin, &link, "disable");
    spellings.iter().for_each(|path| drop(visitor.visit(path).expect(404)));
    repeat_until_purged(&server.admin, &link, "enable");
    visitor.visit("promo").expect_redirect(&link);

    varnish.learn("promo", 302);
    let edit =
        || server.admin.patch(&link.route(""), json!({"destination": "https://example.com/new"})).json();
    eventually("the edit is purged", || edit()["enforcement"]["edge"] == "purged");
    assert_eq!(visitor.visit("promo").header("location"), Some("https://example.com/new"));
    server.kill();
    visitor.visit("other").expect(302);
}

/// The node's answer is held up on its way to Varnish until after the first purge, and then until after both.
#[test]
#[ignore = "needs Varnish"]
fn a_copy_that_is_being_fetched_during_the_purge_does_not_stay() {
    let (deployment, port) = (Deployment::embedded(), Port::reserve());
    let server = serve(&deployment, &port);
    let (backend, held) = hold_redirects_of(server.address());
    let varnish = Varnish::start(port, backend);
    let purges = || server.metric("linkstone_purges_total{outcome=\"accepted\"}");
    // The first link adds the default domain, whose purges must not be counted below.
    repeat_until_purged(&server.admin, &server.admin.link("first"), "disable");
    for (alias, purges_missed) in [("quick", 1.0), ("slow", 2.0)] {
        let (link, before) = (server.admin.link(alias), purges());
        thread::scope(|scope| {
            let visit = scope.spawn(|| varnish.client().visit(alias));
            let release = held.recv_timeout(PATIENCE).unwrap();
            scope.spawn(|| server.admin.command(&link, "disable"));
            eventually("the purge has passed the fetch", || purges() >= before + purges_missed);
            drop(release);
            visit.join().unwrap().expect_redirect(&link);
        });
        repeat_until_purged(&server.admin, &link, "disable");
        varnish.client().visit(alias).expect(404);
    }
}

/// A proxy that passes a redirect on only once the sender that it hands out has been dropped.
fn hold_redirects_of(node: SocketAddr) -> (SocketAddr, mpsc::Receiver<mpsc::Sender<()>>) {
    let (listener, (holds, held)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let address = listener.local_addr().unwrap();
    let pass = move |mut client: TcpStream| -> io::Result<()> {
        let server = TcpStream::connect(node)?;
        let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
        thread::spawn(move || io::copy(&mut from, &mut to));
        let answer = Response::read(&mut BufReader::new(server))?;
        if answer.status == 302 {
            let (release, released) = mpsc::channel();
            holds.send(release).ok();
            released.recv().ok();
        }
        let headers =
            String::from_iter(answer.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        write!(client, "HTTP/1.1 {} -\r\n{headers}connection: close\r\n\r\n{}", answer.status, answer.text())
    };
    thread::spawn(move || listener.incoming().flatten().for_each(|client| _ = pass(client)));
    (address, held)
}
