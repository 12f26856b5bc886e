//! After any commands, imports and restarts with other flags, a URL that has led to a link leads to no other.
//!
//! The names are few and made to collide. `LINKSTONE_TEST_SEED` tries another sequence.

use std::collections::{BTreeMap, BTreeSet};

use linkstone_tests::{Client, Deployment, Link, Server, from_now};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;

use super::visit;
use crate::transfer::post;

const STEPS: usize = 70;
const HOSTS: [&str; 5] = ["s.example", "www.s.example", "go.example", "www.go.example", "old.example"];
const BASE_PATHS: [&str; 5] = ["", "", "/go", "/a", "/go/b"];
const PLAIN_ALIASES: [&str; 3] = ["a", "b", "go"];
/// An owner may put punctuation after an alias of their own. So these belong to an owner who has no plain ones.
const WIDE_ALIASES: [&str; 8] = ["a/b", "go/a", "b/a", "a/b/a", "a!", "b+", "go!", "b/a+"];
const ENDINGS: [&str; 4] = ["", ".", "!.", "/b"];

#[test]
fn a_url_that_has_led_to_a_link_leads_to_no_other() {
    let chosen = std::env::var("LINKSTONE_TEST_SEED").map(|seed| vec![seed.parse().unwrap()]);
    for seed in chosen.unwrap_or(vec![1, 2]) {
        let mut run = Run::new(seed);
        for _ in 0..STEPS {
            run.step();
            run.visit_everything();
        }
        let links: BTreeSet<_> = run.led_to.values().collect();
        assert!(links.len() >= 3, "seed {seed} reached too few links to show anything: {:#?}", run.steps);
    }
}

struct Run {
    rng: StdRng,
    server: Server,
    deployment: Deployment,
    tokens: [String; 2],
    links: Vec<Link>,
    /// Every alias that has been tried.
    aliases: BTreeSet<&'static str>,
    /// By host and path: the host of the destination, which each link has to itself.
    led_to: BTreeMap<(&'static str, String), String>,
    steps: Vec<String>,
}

impl Run {
    fn new(seed: u64) -> Self {
        let deployment = Deployment::embedded();
        Self {
            rng: StdRng::seed_from_u64(seed),
            server: deployment.serve(&["--base-url", "https://s.example"]),
            tokens: ["ada", "bob"].map(|owner| deployment.token(owner, "write")),
            deployment,
            links: Vec::new(),
            aliases: BTreeSet::new(),
            led_to: BTreeMap::new(),
            steps: vec![format!("seed {seed}")],
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).unwrap()
    }

    /// Many steps are refused, which is as much a part of the promise.
    fn step(&mut self) {
        let host = self.pick(&HOSTS);
        let other_host = self.pick(&HOSTS);
        let step = match self.rng.random_range(0..20) {
            0..8 => self.create(host),
            8..11 => self.import(),
            11..14 => self.command(),
            14 => self.operate(&["add", host]),
            15 => self.operate(&["remove", host]),
            16 => self.operate(&["set", host, "--also", other_host]),
            17 => self.operate(&["set", "default", "--also", other_host]),
            _ => self.restart(host),
        };
        self.steps.push(step);
    }

    fn author_and_alias(&mut self) -> (Client, &'static str) {
        if self.rng.random_bool(0.5) {
            return (self.server.admin.clone(), self.pick(&WIDE_ALIASES));
        }
        let token = &self.tokens[self.rng.random_range(0..2)];
        (self.server.visitor.with_token(token), self.pick(&PLAIN_ALIASES))
    }

    fn create(&mut self, host: &str) -> String {
        let (author, alias) = self.author_and_alias();
        self.aliases.insert(alias);
        let body = json!({
            "alias": alias,
            "domain": self.rng.random_bool(0.4).then_some(host),
            "destination": format!("https://link-{}.example/", self.steps.len()),
            "forward_path": self.rng.random_bool(0.5),
            "starts_at": self.rng.random_bool(0.1).then(|| from_now(3600)),
        });
        let answer = author.post("/v1/links", body.clone());
        if answer.status == 201 {
            self.links.push(Link::from_json(answer.json()));
        }
        format!("create {body}: {}", answer.status)
    }

    fn import(&mut self) -> String {
        let mut file = "alias,destination,status_code,forward_query,editable,forward_path\n".to_owned();
        for row in 0..2 {
            let alias = self.pick(&WIDE_ALIASES);
            self.aliases.insert(alias);
            let forwards = self.rng.random_bool(0.5);
            file += &format!(
                "{alias},https://link-{}-{row}.example/,302,false,false,{forwards}\n",
                self.steps.len()
            );
        }
        format!("import {file:?}: {}", post(&self.server.admin, "", file.clone()).status)
    }

    fn command(&mut self) -> String {
        let command = self.pick(&["disable", "enable", "expire", "erase"]);
        let Some(link) = self.links.choose(&mut self.rng) else { return "nothing".to_owned() };
        format!("{command} {}: {}", link.json["short_url"], self.server.admin.command(link, command).status)
    }

    fn operate(&mut self, arguments: &[&str]) -> String {
        let output = self.deployment.linkstone(&["domain"]).args(arguments).output();
        format!("domain {arguments:?}: {:?}", output.code)
    }

    fn restart(&mut self, host: &str) -> String {
        let base_url = format!("https://{host}{}", self.pick(&BASE_PATHS));
        self.server.terminate();
        match self.deployment.linkstone(&["serve", "--base-url", &base_url]).try_spawn() {
            Ok(server) => {
                server.wait_until_ready();
                self.server = server;
                format!("restart as {base_url}")
            }
            Err(refusal) => {
                self.server = self.deployment.serve(&[]);
                format!("refused to start as {base_url}: {refusal}")
            }
        }
    }

    /// Visits each URL that has led to a link, and a sample of those that might.
    fn visit_everything(&mut self) {
        let aliases = Vec::from_iter(self.aliases.iter().copied().chain(PLAIN_ALIASES));
        let mut urls = Vec::from_iter(self.led_to.keys().cloned());
        for _ in 0..25 {
            let path = format!("{}/{}{}", self.pick(&BASE_PATHS), self.pick(&aliases), self.pick(&ENDINGS));
            urls.push((self.pick(&HOSTS), path[1..].to_owned()));
        }
        for (host, path) in urls {
            let answer = visit(&self.server, host, &path);
            let Some(location) = answer.header("location").filter(|url| url.starts_with("https://link-"))
            else {
                continue;
            };
            let link = location.split('/').nth(2).unwrap().to_owned();
            let first = self.led_to.entry((host, path.clone())).or_insert(link.clone());
            assert_eq!(*first, link, "{host}/{path} has changed its meaning after {:#?}", self.steps);
        }
    }
}
