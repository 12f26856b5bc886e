//! Someone asks for alias after alias, hoping to find links.

use std::env;

use linkstone_tests::{Deployment, at_once, on_both_deployments};

on_both_deployments!(a_scan_evicts_no_link_and_does_not_swamp_the_store);

const SCANNERS: usize = 32;

/// `LINKSTONE_TEST_SCAN_ALIASES=1000000` runs it at full size.
fn scanned_aliases() -> usize {
    env::var("LINKSTONE_TEST_SCAN_ALIASES").map_or(4000, |count| count.parse().expect("a number of aliases"))
}

fn a_scan_evicts_no_link_and_does_not_swamp_the_store(deployment: &Deployment) {
    // The scanned aliases alone would fill this cache several times over.
    let server = deployment.serve(&["--cache-size", "256KB"]);
    let links: Vec<_> = (0..20).map(|n| server.admin.link(&format!("real-{n}"))).collect();
    let visit_all =
        || links.iter().for_each(|link| _ = server.visitor.visit(&link.alias).expect_redirect(link));
    visit_all();

    at_once(SCANNERS, |scanner| {
        for n in 0..scanned_aliases() / SCANNERS {
            let answer = server.visitor.visit(&format!("{scanner}-{n:060}"));
            assert!(matches!(answer.status, 404 | 503), "{answer:?}");
            if scanner == 0 && n == 50 {
                let link = server.admin.link("during");
                server.admin.enforce(&link, "disable");
            }
        }
    });

    assert!(server.metric("linkstone_cache_bytes") <= 256_000.0);
    let reads = || server.metric("linkstone_store_read_seconds_count");
    let before = reads();
    visit_all();
    assert_eq!(reads(), before, "the real links are still in memory");
}
