//! The program behind `scripts/upgrade`.

mod late_node;

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst},
    },
};

use clap::Parser;
use linkstone_tests::{
    ADMIN_TOKEN, Client, Deployment, Link, Load, Response, Server, binary, eventually, eventually_eq,
    once_available,
};
use parking_lot::RwLock;
use serde_json::{Value, json};

const ALL_ROLES: &str = "command,redirect,projector,analytics";
/// In the order of "Upgrading" in docs/operations.md.
const FLEET: [&str; 6] =
    ["redirect", "redirect", "projector,analytics", "projector,analytics", "command", "command"];
const STORED_LINKS: usize = 200;
/// Each mix of releases answers at least this many visits and creates.
const VISITS_PER_STAGE: usize = 200;
const CREATES_PER_STAGE: usize = 10;
const UNUSED_DOMAIN: &str = "unused.example";

/// Upgrade from the released binary to this checkout under traffic. Fails at the first wrong answer
#[derive(Parser)]
#[command(name = "scripts/upgrade", bin_name = "scripts/upgrade")]
struct Flags {
    #[arg(long, env = "LINKSTONE_RELEASED_BINARY", value_name = "FILE")]
    released_binary: PathBuf,
}

/// Something that a released node cannot read, and that must therefore be refused while one holds a lease.
#[derive(Debug)]
enum Gated {
    /// A command line.
    Operator(&'static [&'static str]),
    /// The further fields of a new link.
    Create(&'static str),
    /// A `PATCH` of a link that the released binary made.
    Change(&'static str),
    /// The erasure of that link.
    Erase,
}

/// Add a line here for each feature that writes an event which the released commit does not know.
const GATED: &[Gated] = &[
    Gated::Operator(&["domain", "remove", UNUSED_DOMAIN]),
    Gated::Operator(&["domain", "set", "default", "--root-url", "https://example.com/"]),
    Gated::Create(r#"{"alias": "wow!"}"#),
    Gated::Create(r#"{"editable": true}"#),
    Gated::Create(r#"{"rules": [{"if": {"os": ["ios"]}, "destination": "https://example.com/ios"}]}"#),
    Gated::Create(r#"{"starts_at": "2099-01-01T00:00:00Z"}"#),
    Gated::Create(r#"{"password": "open sesame"}"#),
    Gated::Create(r#"{"max_visits": 3}"#),
    Gated::Create(r#"{"forward_path": true}"#),
    Gated::Create(r#"{"external_id": "order 7"}"#),
    Gated::Change(r#"{"password": "open sesame"}"#),
    Gated::Erase,
];

impl Gated {
    /// Tries it with this release, and returns the refusal.
    fn attempt(&self, deployment: &Deployment, admin: &Client, old_link: &Link) -> Result<(), String> {
        let parse = |fields| serde_json::from_str::<Value>(fields).expect("JSON");
        let answer = match *self {
            Self::Operator(arguments) => {
                let output = deployment.linkstone(arguments).output();
                return if output.code == Some(0) { Ok(()) } else { Err(output.stderr) };
            }
            Self::Create(fields) => {
                let mut body = parse(fields);
                body["destination"] = json!("https://example.com/gated");
                admin.post("/v1/links", body)
            }
            Self::Change(fields) => admin.patch(&old_link.route(""), parse(fields)),
            Self::Erase => admin.command(old_link, "erase"),
        };
        if answer.status < 300 { Ok(()) } else { Err(answer.text()) }
    }
}

fn main() {
    let released = Flags::parse().released_binary.canonicalize().expect("the released binary exists");
    upgrade("embedded", &Deployment::embedded(), &[ALL_ROLES], &released);
    upgrade("fleet", &Deployment::cluster(), &FLEET, &released);
    late_node::check("embedded", &Deployment::embedded(), &released);
    late_node::check("fleet", &Deployment::cluster(), &released);
    go_back("embedded", &Deployment::embedded(), &released);
    go_back("fleet", &Deployment::cluster(), &released);
}

/// The manual's way back from a store whose links table this release has rebuilt, and whose clicks it has counted.
fn go_back(name: &str, deployment: &Deployment, released: &Path) {
    let old = |arguments: &[&str]| deployment.linkstone_of(released, arguments);
    let link_and_stop = |server: Server, alias| {
        let link = server.admin.link_with(alias, json!({"tags": ["kept"]}));
        server.visitor.visit(alias).expect_redirect(&link);
        eventually_eq(|| server.admin.clicks(&link), 1);
        assert!(server.terminate().success());
        link
    };
    let before = link_and_stop(old(&["serve"]).start(), "before");
    deployment.linkstone(&["projection", "rebuild", "links"]).run();
    let after = link_and_stop(deployment.serve(&[]), "after");

    if deployment.is_embedded() {
        deployment.sql("projection.db", "DROP VIEW link_catalog; DROP VIEW link_catalog_tags");
    }
    for projection in ["links", "clicks"] {
        old(&["projection", "rebuild", projection]).run();
    }
    let server = old(&["serve"]).start();
    for link in [before, after] {
        server.visitor.visit(&link.alias).expect_redirect(&link);
        eventually_eq(|| server.admin.clicks(&link), 2);
    }
    assert_eq!(server.admin.list("tag=kept"), ["after", "before"]);
    assert_eq!(old(&["projection", "verify"]).json()["links"], 2);
    println!("{name}: went back to the released binary, verified");
}

fn upgrade(name: &str, deployment: &Deployment, roles: &[&'static str], released: &Path) {
    let serve = |binary, roles| deployment.linkstone_of(binary, &["serve", "--roles", roles]).start();
    let mut servers: Vec<Server> = roles.iter().map(|roles| serve(released, roles)).collect();
    let routes = roles.iter().zip(&servers).map(|(&roles, server)| (roles, Some(server.visitor.clone())));
    let balancer = Balancer { routes: RwLock::new(routes.collect()), turn: AtomicUsize::new(0) };
    deployment.linkstone_of(released, &["domain", "add", UNUSED_DOMAIN]).run();
    let old_link = balancer.send("command", |admin| admin.link("for-gated-changes"));
    let traffic = Arc::new(Traffic::on_new_links(balancer));

    let mut created = traffic.during(|| ());
    for (n, &its_roles) in roles.iter().enumerate() {
        if roles[n..].iter().any(|roles| roles.contains("redirect")) {
            expect_refusals(deployment, released, &servers[n..], &old_link);
        }
        created.extend(traffic.during(|| {
            let mut routes = traffic.balancer.routes.write();
            routes[n].1 = None;
            // A single process has no stand-in, so requests wait at the balancer until it is back.
            let held = (roles.len() == 1).then_some(routes);
            assert!(servers[n].terminate().success());
            servers[n] = serve(binary(), its_roles);
            held.unwrap_or_else(|| traffic.balancer.routes.write())[n].1 = Some(servers[n].visitor.clone());
        }));
        println!("{name}: replaced process {} of {} ({its_roles})", n + 1, roles.len());
    }

    for (n, link) in &created {
        assert_eq!(traffic.create(*n).expect(200).json()["id"], link.id, "a retried create replays");
    }
    for gated in GATED {
        let outcome = traffic.balancer.send("command", |admin| gated.attempt(deployment, admin, &old_link));
        assert_eq!(outcome, Ok(()), "{gated:?} works once the released nodes have gone");
    }
    created.extend(traffic.during(|| ()));
    let redirects = traffic.redirects.load(SeqCst);
    let clicks = |admin: &Client| traffic.links.iter().map(|(link, _)| admin.clicks(link)).sum::<u64>();
    eventually_eq(|| traffic.balancer.send("command", clicks), redirects);
    eventually("the links projection has caught up", || {
        let links = &deployment.linkstone(&["projection", "status"]).json()["links"];
        links["lag_events"] == 0 && links["last_error"].is_null()
    });
    let verified = deployment.linkstone(&["projection", "verify"]).json();
    let gated_links = 1 + GATED.iter().filter(|gated| matches!(gated, Gated::Create(_))).count();
    assert_eq!(verified["links"], STORED_LINKS + gated_links + created.len());
    println!("{name}: {redirects} redirects counted, {} creates, no wrong answer, verified", created.len());
}

/// `old` are the processes that have not been replaced yet.
fn expect_refusals(deployment: &Deployment, released: &Path, old: &[Server], old_link: &Link) {
    let nodes = deployment.linkstone_of(released, &["node", "list"]).json();
    let names_a_node = |refusal: &str| {
        nodes.as_array().unwrap().iter().any(|node| {
            let name = node["name"].as_str().unwrap();
            let is_old = old.iter().any(|server| name.ends_with(&format!(":{}", server.address().port())));
            is_old && (refusal.contains(name) || refusal.contains(node["id"].as_str().unwrap()))
        })
    };
    // A data directory takes one server, so beside a released one only operator commands can be tried.
    let new = (!deployment.is_embedded()).then(|| deployment.serve(&["--roles", "command"]));
    let admin = &new.as_ref().unwrap_or(&old[0]).admin;
    for gated in GATED.iter().filter(|gated| new.is_some() || matches!(gated, Gated::Operator(_))) {
        let outcome = gated.attempt(deployment, admin, old_link);
        let refusal = outcome.expect_err(&format!("{gated:?} is refused beside a released node"));
        assert!(names_a_node(&refusal), "{gated:?}: \"{refusal}\" names no released node of {nodes}");
    }
    assert!(new.is_none_or(|server| server.terminate().success()));
}

/// Spreads requests over the processes that are in service. It never retries, so that every failure shows.
struct Balancer {
    routes: RwLock<Vec<(&'static str, Option<Client>)>>,
    turn: AtomicUsize,
}

impl Balancer {
    /// The process stays in service until `requests` has returned.
    fn send<T>(&self, role: &str, requests: impl FnOnce(&Client) -> T) -> T {
        let routes = self.routes.read();
        let serving = routes.iter().filter(|(roles, _)| roles.contains(role));
        let clients: Vec<_> = serving.filter_map(|(_, client)| client.as_ref()).collect();
        let client = clients[self.turn.fetch_add(1, SeqCst) % clients.len()];
        if role == "command" { requests(&client.with_token(ADMIN_TOKEN)) } else { requests(client) }
    }
}

struct Traffic {
    balancer: Balancer,
    /// Made by the released binary, each with the status that a visit must get.
    links: Vec<(Link, u16)>,
    /// Of those links.
    redirects: AtomicU64,
    creates: AtomicUsize,
}

impl Traffic {
    fn on_new_links(balancer: Balancer) -> Self {
        let store = |admin: &Client, n: usize| {
            let (fields, command, status): (Value, _, _) = match n % 10 {
                0 => (json!({}), Some("disable"), 404),
                1 => (json!({}), Some("expire"), 404),
                2 => (json!({"status_code": 301, "title": "Frühling", "tags": ["a", "b"]}), None, 301),
                3 => (json!({"forward_query": true, "expires_at": "2099-01-01T00:00:00Z"}), None, 302),
                _ => (json!({}), None, 302),
            };
            let link = admin.link_with(&format!("stored-{n}"), fields);
            if let Some(command) = command {
                admin.enforce(&link, command);
            }
            (link, status)
        };
        let links = (0..STORED_LINKS).map(|n| balancer.send("command", |admin| store(admin, n))).collect();
        Self { balancer, links, redirects: AtomicU64::new(0), creates: AtomicUsize::new(0) }
    }

    /// Keeps visitors and owners busy before, during and after `change`. Returns the links that they created.
    fn during(self: &Arc<Self>, change: impl FnOnce()) -> Vec<(usize, Link)> {
        let (for_visitors, for_owners) = (self.clone(), self.clone());
        let visitors = Load::start(2, move |n| {
            for_visitors.visit(n);
            Some(())
        });
        let owners = Load::start(1, move |_| Some(for_owners.create_and_change()));
        owners.wait_for(1);
        change();
        visitors.wait_for(VISITS_PER_STAGE);
        owners.wait_for(CREATES_PER_STAGE);
        visitors.stop();
        owners.stop()
    }

    fn visit(&self, n: usize) {
        let (link, status) = &self.links[n % self.links.len()];
        let answer = self.balancer.send("redirect", |node| node.visit(&format!("{}?n={n}", link.alias)));
        let query = if link.json["forward_query"] == true { format!("?n={n}") } else { String::new() };
        let location = (*status != 404).then(|| format!("{}{query}", link.destination));
        assert_eq!((answer.status, answer.header("location")), (*status, location.as_deref()), "{link:?}");
        self.redirects.fetch_add(u64::from(location.is_some()), SeqCst);
    }

    fn create(&self, n: usize) -> Response {
        let body = json!({"destination": format!("https://example.com/{n}"), "tags": ["new"]});
        let send = |admin: &Client| admin.create_under_key(&n.to_string(), body.clone());
        once_available(|| self.balancer.send("command", send))
    }

    /// Successive requests reach different processes, and so both releases.
    fn create_and_change(&self) -> (usize, Link) {
        let n = self.creates.fetch_add(1, SeqCst);
        let link = Link::from_json(self.create(n).json());
        assert_eq!(self.create(n).expect(200).json()["id"], link.id, "a retried create replays");
        let visit = || self.balancer.send("redirect", |node| node.visit(&link.alias));
        visit().expect_redirect(&link);
        self.balancer.send("command", |admin| admin.enforce(&link, "disable"));
        visit().expect(404);
        self.balancer.send("command", |admin| admin.enforce(&link, "enable"));
        visit().expect_redirect(&link);
        eventually("the list shows the stored links", || {
            self.balancer.send("command", |admin| admin.list("tag=a&limit=100")).len() == STORED_LINKS / 10
        });
        (n, link)
    }
}
