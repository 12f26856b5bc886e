//! The purge APIs of Cloudflare and Fastly on loopback, and Cloudflare's cache, as their documentation describes them.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
    thread,
    time::Instant,
};

use linkstone_tests::{Client, Deployment, Link, Linkstone, Response};
use parking_lot::Mutex;
use serde_json::{Value, json};

pub const TOKEN: &str = "token-of-the-cdn";

pub struct MockCdn {
    pub url: String,
    cdn: &'static str,
    pub state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// The status, with any header lines after it, and the body that every request gets in place of a purge.
    pub refusal: Option<(&'static str, String)>,
    pub refused_at: Vec<Instant>,
    /// The tags of each request that was carried out.
    pub purges: Vec<Vec<String>>,
    /// Whether a Cache Rule makes every path eligible for Cloudflare's cache.
    pub has_cache_rule: bool,
    copies: HashMap<String, Response>,
}

pub fn tag(link: &Link) -> String {
    link.id.replace('-', "")
}

impl MockCdn {
    pub fn start(cdn: &'static str) -> Self {
        let (listener, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<State>>::default());
        let mock = Self {
            url: format!("http://{}{}", listener.local_addr().unwrap(), path(cdn)),
            cdn,
            state: state.clone(),
        };
        thread::spawn(move || {
            listener.incoming().flatten().for_each(|connection| _ = answer(cdn, &connection, &state))
        });
        mock
    }

    pub fn serve(&self, deployment: &Deployment) -> Linkstone {
        deployment
            .linkstone(&["serve", "--edge-max-age", "1h", "--purge", self.cdn, "--purge-repeat-after", "1s"])
            .env("LINKSTONE_PURGE_URL", &self.url)
            .env("LINKSTONE_PURGE_TOKEN", TOKEN)
    }

    pub fn refuse(&self, status: &'static str, body: impl ToString) {
        let mut state = self.state.lock();
        (state.refusal, state.refused_at) = (Some((status, body.to_string())), Vec::new());
    }

    pub fn accept(&self) {
        self.state.lock().refusal = None;
    }

    /// A visit through Cloudflare, with its `CF-Cache-Status`. Without a rule it looks at `Cache-Control` only for paths
    /// that end as a static file's do.
    pub fn visit(&self, origin: &Client, alias: &str) -> (u16, &'static str) {
        let mut state = self.state.lock();
        if let Some(copy) = state.copies.get(alias) {
            return (copy.status, "HIT");
        }
        let answer = origin.visit(alias);
        let status = answer.status;
        if !state.has_cache_rule && ![".pdf", ".png", ".zip"].iter().any(|ending| alias.ends_with(ending)) {
            return (status, "DYNAMIC");
        }
        // An eligible answer that says nothing is kept too.
        if answer
            .header("cache-control")
            .is_some_and(|value| value.contains("private") || value.contains("no-store"))
        {
            return (status, "BYPASS");
        }
        state.copies.insert(alias.to_owned(), answer);
        (status, "MISS")
    }

    pub fn times_purged(&self, tag: &str) -> usize {
        self.state.lock().purges.iter().flatten().filter(|purged| *purged == tag).count()
    }
}

pub fn cloudflare_error(code: u64, message: &str) -> Value {
    json!({"success": false, "errors": [{"code": code, "message": message}], "messages": [], "result": null})
}

fn path(cdn: &str) -> &'static str {
    if cdn == "cloudflare" { "/client/v4/zones/zone/purge_cache" } else { "/service/service/purge" }
}

fn answer(cdn: &str, mut connection: &TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut reader = BufReader::new(connection);
    let head =
        Vec::from_iter(reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let headers: HashMap<_, _> = head.iter().filter_map(|line| line.split_once(": ")).collect();
    let mut body = vec![0; headers.get("content-length")?.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();

    let is_cloudflare = cdn == "cloudflare";
    let (field, most_tags, token) = match is_cloudflare {
        true => ("tags", 100, headers.get("authorization").and_then(|value| value.strip_prefix("Bearer "))),
        false => ("surrogate_keys", 256, headers.get("fastly-key").copied()),
    };
    let error = |message| {
        if is_cloudflare { cloudflare_error(10000, message) } else { json!({"msg": message}) }.to_string()
    };
    let tags: Vec<String> = serde_json::from_value(body[field].clone()).unwrap_or_default();
    let mut state = state.lock();
    let (status, body) = if let Some(refusal) = state.refusal.clone() {
        state.refused_at.push(Instant::now());
        refusal
    } else if head[0] != format!("POST {} HTTP/1.1", path(cdn)) {
        ("404 Not Found", error("No such route"))
    } else if token != Some(TOKEN) {
        ("401 Unauthorized", error("The token is not valid"))
    } else if !(1..=most_tags).contains(&tags.len())
        || headers.get("content-type") != Some(&"application/json")
    {
        ("400 Bad Request", error("Bad request"))
    } else {
        let confirmation = match is_cloudflare {
            true => json!({"success": true, "errors": [], "messages": [], "result": {"id": "zone"}}),
            false => Value::from_iter(tags.iter().map(|tag| (tag.clone(), "108-1391560174-974124"))),
        };
        let is_purged = |copy: &Response| {
            copy.header("cache-tag")
                .unwrap_or("")
                .split(',')
                .any(|tag| tags.iter().any(|purged| purged == tag))
        };
        state.copies.retain(|_, copy| !is_purged(copy));
        state.purges.push(tags);
        ("200 OK", confirmation.to_string())
    };
    write!(
        connection,
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
    .ok()
}
