//! What erasing links costs, and what it leaves on disk.

use std::{thread::sleep, time::Duration};

use linkstone_tests::{Deployment, Server};
use serde_json::{Value, json};

use crate::{
    bulk, links,
    machine::{self, BOTH_CORES},
    report::{self, timed},
};

const LINKS: usize = 5000;
const FINISHED: &str = "SELECT count(*) FROM erasures WHERE progress = 2";

pub fn run() {
    machine::pin_self(BOTH_CORES);
    let deployment = Deployment::embedded();
    let mut server = deployment.serve(&[]);
    let bytes_at_rest = |server: &mut Server| {
        server.terminate();
        let bytes = links::bytes_on_disk(&deployment);
        server.restart();
        bytes
    };
    let empty = bytes_at_rest(&mut server);
    links::import(&server, 0..LINKS);
    bulk::wait_for_search_index(&deployment, LINKS);
    let plain = bytes_at_rest(&mut server);

    let took = timed(|| {
        while let Some(ids) = unerased_ids(&server) {
            server.admin.post("/v1/links/bulk", json!({ "action": "erase", "ids": ids })).expect(200);
        }
        let mut pauses = (0..1200).map(|_| sleep(Duration::from_millis(500)));
        assert!(
            pauses.any(|()| deployment.sql("links.db", FINISHED) == LINKS.to_string()),
            "some erasures are never finished"
        );
    });
    let erased = bytes_at_rest(&mut server);

    report::table("Links | Disk bytes a link | Once it is erased | Until all are scrubbed, s");
    let each = |bytes: u64| (bytes - empty) / LINKS as u64;
    println!("| {LINKS} | {} | {} | {:.1} |", each(plain), each(erased), took.as_secs_f64());
}

fn unerased_ids(server: &Server) -> Option<Vec<Value>> {
    let page = server.admin.get("/v1/links?limit=1000").expect(200).json();
    let ids = Vec::from_iter(page["links"].as_array().unwrap().iter().map(|link| link["id"].clone()));
    (!ids.is_empty()).then_some(ids)
}
