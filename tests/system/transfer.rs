//! Moving links in and out.

mod export;
mod import;
mod limits;
mod questions;
mod revocation;
mod selections;
mod static_files;

use std::fs;

use linkstone_tests::{
    ADMIN_TOKEN, Client, Linkstone, Output, PATIENCE, Response, Server, eventually_some, scratch_dir,
};
use serde_json::Value;

pub fn post(client: &Client, query: &str, file: impl Into<Vec<u8>>) -> Response {
    client
        .request("POST", &format!("/v1/imports?{query}"))
        .body("text/csv", file)
        .timeout(5 * PATIENCE)
        .send()
}

pub fn import(client: &Client, query: &str, file: impl Into<Vec<u8>>) -> Value {
    post(client, query, file).expect(200).json()
}

/// Created, unchanged, failed.
fn counts(report: &Value) -> [u64; 3] {
    ["created", "unchanged", "failed"].map(|name| report[name].as_u64().unwrap())
}

/// A command of the API client, as the admin.
fn client(server: &Server, arguments: &[&str]) -> Linkstone {
    Linkstone::new(arguments).args(&["--url", &server.url(), "--token", ADMIN_TOKEN])
}

fn run_import(server: &Server, file: &str, flags: &[&str]) -> Output {
    let dir = scratch_dir();
    let path = dir.path().join("links");
    fs::write(&path, file).unwrap();
    client(server, &["import", path.to_str().unwrap()]).args(flags).output()
}

/// Every link that the client can see, oldest first.
fn exported(client: &Client) -> Vec<Value> {
    let file = client.get("/v1/exports?format=jsonl").expect(200).text();
    file.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn listed(client: &Client, alias: &str) -> Value {
    eventually_some("the link is listed", || {
        client.get(&format!("/v1/links?alias={alias}")).json()["links"].get(0).cloned()
    })
}

fn location(server: &Server, host: &str, alias: &str) -> Option<String> {
    server.visitor.visit_request(alias).header("Host", host).send().header("location").map(str::to_owned)
}

/// A table of so many links, every other one without an alias.
fn many_links(count: usize) -> String {
    let row = |n: usize| match n % 2 {
        0 => format!("a{n},https://example.com/{n}\n"),
        _ => format!(",https://example.com/{n}\n"),
    };
    format!("alias,url\n{}", (0..count).map(row).collect::<String>())
}
