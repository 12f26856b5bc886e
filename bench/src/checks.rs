//! What checking 100,000 links does to the redirects of the same process, on the same core.

use linkstone_tests::{Deployment, Site, eventually};
use serde_json::{Value, json};

use crate::{
    Options,
    links::LINKS,
    machine::{self, LOAD_CORE, SERVER_CORE},
    redirects, report,
    turns::{Turn, alternate},
    visits::{self, Pattern},
};

/// Enough that the checks are held back by their own limit, and not by the sites' rest.
const SITES: u8 = 64;
const BATCH_LINKS: usize = 1000;
const FLAGS: [&str; 2] = ["--allow-private-destinations", "--allow-private-webhooks"];

pub fn run(options: &Options) {
    machine::pin_self(LOAD_CORE);
    let sites = Vec::from_iter((1..=SITES).map(Site::start));
    let deployment = Deployment::embedded();
    drop(redirects::loaded(&deployment));
    let server = redirects::pinned(&deployment, &FLAGS, SERVER_CORE);
    let printer = server.visitor.with_token(&deployment.token("printer", "write"));
    for first in (0..LINKS).step_by(BATCH_LINKS) {
        let link = |n: usize| json!({"destination": sites[n % sites.len()].url(&format!("/{n}"))});
        let links = Value::from_iter((first..first + BATCH_LINKS).map(link));
        printer.post("/v1/links/batch", json!({"links": links})).expect(200);
    }
    machine::wait_until_idle(server.id());

    let asked = || sites.iter().map(|site| site.requests().len()).sum::<usize>();
    let set_checks = |is_on: bool| {
        server.admin.put("/v1/owners/printer", json!({"check_destinations": is_on})).expect(200)
    };
    let requests = visits::requests(LINKS, Pattern::Zipf);
    let turns: [_; 2] = alternate(options.rounds, |side| {
        if side == 1 {
            let before = asked();
            set_checks(true);
            eventually("the checks begin", || asked() > before);
        }
        let turn = Turn::take(&server, || {
            let run = requests.send(server.address(), options.seconds);
            set_checks(false);
            run
        });
        // The checker notices within two seconds.
        std::thread::sleep(std::time::Duration::from_secs(3));
        turn
    });

    report::table("Checks | Redirects/s | p99 ms | Of no checks");
    for (name, own) in ["Off", "On"].iter().zip(&turns) {
        let p99 = |turn: Turn| turn.run.p99_ms;
        println!(
            "| {name} | {:.0} | {:.2} | {} |",
            own.median(Turn::rate),
            own.median(p99),
            own.ratio_to(&turns[0], p99)
        );
    }
    println!("\nThe sites were asked {} times, without TLS.", asked());
}
