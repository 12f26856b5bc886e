//! The program behind `scripts/upgrade`.

mod lock_out;

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst},
    },
};

use clap::Parser;
use linkstone_tests::{
    ADMIN_TOKEN, Client, Deployment, Link, Load, Response, Server, binary, eventually, eventually_eq,
    eventually_some, once_available,
};
use parking_lot::RwLock;
use serde_json::{Value, json};

const ALL_ROLES: &str = "command,redirect,projector,analytics";
const FLEET: [&str; 6] =
    ["command", "command", "projector,analytics", "projector,analytics", "redirect", "redirect"];
/// The positions of the processes that are replaced together, as "Upgrading" in the manual says.
const FLEET_STAGES: [Range<usize>; 3] = [0..4, 4..5, 5..6];
/// Commands that write an event which a released node cannot read. They must be refused while one holds a lease.
const GATED: [&[&str]; 2] =
    [&["domain", "add", "go.example", "--unused"], &["domain", "set", "default", "--also", "old.example"]];
const STORED_LINKS: usize = 200;
/// Each mix of releases answers at least this many visits and creates.
const VISITS_PER_STAGE: usize = 200;
const CREATES_PER_STAGE: usize = 10;

/// Upgrade from the released binary to this checkout under traffic. Fails at the first wrong answer
#[derive(Parser)]
#[command(name = "scripts/upgrade", bin_name = "scripts/upgrade")]
struct Flags {
    #[arg(long, env = "LINKSTONE_RELEASED_BINARY", value_name = "FILE")]
    released_binary: PathBuf,
}

fn main() {
    let released = Flags::parse().released_binary.canonicalize().expect("the released binary exists");
    upgrade("embedded", &Deployment::embedded(), &[ALL_ROLES], &[Range { start: 0, end: 1 }], &released);
    upgrade("fleet", &Deployment::cluster(), &FLEET, &FLEET_STAGES, &released);
    lock_out::check(&released);
}

fn upgrade(
    name: &str,
    deployment: &Deployment,
    roles: &[&'static str],
    stages: &[Range<usize>],
    released: &Path,
) {
    let serve = |binary, roles| deployment.linkstone_of(binary, &["serve", "--roles", roles]).start();
    let mut servers: Vec<Server> = roles.iter().map(|roles| serve(released, roles)).collect();
    let routes = roles.iter().zip(&servers).map(|(&roles, server)| (roles, Some(server.visitor.clone())));
    let balancer = Balancer { routes: RwLock::new(routes.collect()), turn: AtomicUsize::new(0) };
    let traffic = Arc::new(Traffic::on_new_links(balancer));

    let mut created = traffic.during(|| ());
    for stage in stages {
        if stage.start > 0 {
            expect_refusals(deployment, &servers[stage.start..]);
        }
        created.extend(traffic.during(|| {
            for n in stage.clone() {
                traffic.balancer.routes.write()[n].1 = None;
                assert!(servers[n].terminate().success());
            }
            for n in stage.clone() {
                servers[n] = serve(binary(), roles[n]);
                traffic.balancer.routes.write()[n].1 = Some(servers[n].visitor.clone());
            }
        }));
        println!("{name}: replaced {:?}", &roles[stage.clone()]);
    }

    for (n, link) in &created {
        assert_eq!(traffic.create(*n).expect(200).json()["id"], link.id, "a retried create replays");
    }
    for command in GATED {
        deployment.linkstone(command).run();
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
    assert_eq!(verified["links"], STORED_LINKS + created.len());
    println!("{name}: {redirects} redirects counted, {} creates, no wrong answer, verified", created.len());
}

fn expect_refusals(deployment: &Deployment, old_nodes: &[Server]) {
    for command in GATED {
        let refusal = deployment.linkstone(command).output();
        let is_named = |node: &Server| refusal.stderr.contains(&format!(":{}", node.address().port()));
        assert!(refusal.code == Some(1) && old_nodes.iter().any(is_named), "{command:?}: {refusal:?}");
    }
}

/// Spreads requests over the processes that are in service. It never retries, so that every failure shows.
struct Balancer {
    routes: RwLock<Vec<(&'static str, Option<Client>)>>,
    turn: AtomicUsize,
}

impl Balancer {
    /// The process stays in service until `requests` has returned. While no process has the role, the request waits.
    fn send<T>(&self, role: &str, requests: impl FnOnce(&Client) -> T) -> T {
        let has_role = |(roles, client): &&(&str, Option<Client>)| roles.contains(role) && client.is_some();
        let routes = eventually_some("a process is in service", || {
            Some(self.routes.read()).filter(|routes| routes.iter().any(|route| has_role(&route)))
        });
        let clients: Vec<_> =
            routes.iter().filter(has_role).filter_map(|(_, client)| client.as_ref()).collect();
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
                4 => {
                    (json!({"editable": true, "forward_path": true, "external_id": n.to_string()}), None, 302)
                }
                5 => (json!({"password": "open sesame"}), None, 200),
                6 => (json!({}), Some("erase"), 404),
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
        let location = (300..400).contains(status).then(|| format!("{}{query}", link.destination));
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
