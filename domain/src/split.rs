//! Split tests: which share a visitor is in, and what a link is once a destination has won.

use std::net::IpAddr;

use twox_hash::XxHash64;
use uuid::Uuid;

use crate::{Destination, Rules, rules::LOTS, subscriber_network};

const MAX_USER_AGENT_BYTES: usize = 512;

/// A visitor's lot for one link, from 0 to 99. The manual specifies it. It has no key and no date, so every node agrees on
/// every day, and it must never change: that would move the visitors of running tests.
pub fn lot(link: Uuid, address: IpAddr, user_agent: &[u8]) -> u32 {
    let network = match subscriber_network(address) {
        IpAddr::V4(address) => address.to_ipv6_mapped(),
        IpAddr::V6(network) => network,
    };
    let seed = XxHash64::oneshot(0, [link.into_bytes(), network.octets()].as_flattened());
    let hash = XxHash64::oneshot(seed, &user_agent[..user_agent.len().min(MAX_USER_AGENT_BYTES)]);
    (hash % u64::from(LOTS)) as u32
}

/// A link's destination and rules without its split, or `None` if the winner is not one of them.
///
/// A winner whose rule has other conditions has won only among those visitors, so that rule stays without its share.
pub(crate) fn ended(main: &Destination, rules: &Rules, winner: &Destination) -> Option<(Destination, Rules)> {
    let mut destination = main;
    let mut kept = Vec::new();
    let mut has_taken_part = winner == main;
    for rule in rules.as_slice() {
        let is_winner = rule.destination == *winner;
        if rule.conditions.percent.is_none() {
            // Without a split, this is the repeat of a request that has kept the winner's rule.
            has_taken_part |= is_winner && !rules.has_split();
            kept.push(rule.clone());
        } else if is_winner {
            has_taken_part = true;
            if rule.conditions.has_lists() {
                kept.push_mut(rule.clone()).conditions.percent = None;
            } else {
                destination = winner;
            }
        }
    }
    has_taken_part.then(|| (destination.clone(), Rules::from_stored(kept)))
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use serde_json::{Value, json};

    use super::*;
    use crate::{Profile, RuleSpec, click::Os};

    fn url(path: &str) -> Destination {
        Destination::from_stored(format!("https://example.com/{path}"))
    }

    fn parse(rules: &[(Value, &str)]) -> Result<Rules, String> {
        let spec = |(conditions, path): &(Value, &str)| json!({"if": conditions, "destination": url(path)});
        let specs: Vec<RuleSpec> = serde_json::from_value(rules.iter().map(spec).collect()).unwrap();
        Rules::parse(&specs, &[]).map_err(|cause| cause.to_string())
    }

    /// The expected lots were computed from the manual's words, with the reference implementation of XXH64.
    #[test]
    fn a_visitors_lot_never_changes() {
        let link = Uuid::from_u128(0x019b0000_0000_7000_8000_000000000001);
        let lot =
            |address: &str, user_agent: &str| lot(link, address.parse().unwrap(), user_agent.as_bytes());
        assert_eq!(lot("192.0.2.1", "Mozilla/5.0"), 34);
        assert_eq!(lot("::ffff:192.0.2.1", "Mozilla/5.0"), 34);
        assert_eq!(lot("192.0.2.1", ""), 0);
        assert_eq!(lot("2001:db8:1:2:aaaa::1", "Mozilla/5.0"), 12);
        assert_eq!(lot("2001:db8:1:2:bbbb::2", "Mozilla/5.0"), 12);
        assert_eq!(lot("192.0.2.1", &"x".repeat(600)), 62);
    }

    #[test]
    fn a_visitors_lot_for_one_link_says_nothing_of_that_for_the_next() {
        let mut quarters = [0; 4];
        for n in 0..40_000 {
            let address = Ipv4Addr::from_bits(0x0a00_0000 + n).into();
            let half = |link| lot(Uuid::from_u128(link), address, b"Mozilla/5.0") as usize / 50;
            quarters[half(1) * 2 + half(2)] += 1;
        }
        assert!(quarters.iter().all(|count| (9700..10_300).contains(count)), "{quarters:?}");
    }

    #[test]
    fn shares_are_consecutive_and_other_conditions_must_hold_too() {
        let rules = [
            (json!({"percent": 30}), "a"),
            (json!({"os": ["android"]}), "app"),
            (json!({"percent": 20, "os": ["ios"]}), "b"),
            (json!({"percent": 49}), "c"),
        ];
        let rules = parse(&rules).unwrap();
        let matched = |os, lot| rules.first_match(&Profile { os: Some(os), lot, ..Profile::default() });
        let lots = [0, 29, 30, 49, 50, 98, 99];
        assert_eq!(
            lots.map(|lot| matched(Os::Ios, lot)),
            [Some(0), Some(0), Some(2), Some(2), Some(3), Some(3), None]
        );
        assert_eq!((matched(Os::Linux, 30), matched(Os::Android, 50)), (None, Some(1)));
    }

    #[test]
    fn shares_lie_between_1_and_100_and_add_up_to_no_more() {
        let share = |percent: u32| (json!({"percent": percent}), "a");
        assert!(!parse(&[share(1), share(99)]).unwrap().reads_profile());
        assert!(parse(&[share(0)]).unwrap_err().contains("rule 1 has the percent 0"));
        assert!(parse(&[share(5), share(u32::MAX)]).unwrap_err().contains("rule 2"));
        assert!(parse(&[share(60), share(41)]).unwrap_err().contains("101 percent"));
    }

    #[test]
    fn a_winner_gets_everyone_whom_its_share_was_taken_from() {
        let app = (json!({"os": ["android"]}), "app");
        let rules =
            [app.clone(), (json!({"percent": 30}), "a"), (json!({"percent": 20, "os": ["ios"]}), "b")];
        let end = |winner| ended(&url("main"), &parse(&rules).unwrap(), &url(winner));
        let only_app = parse(std::slice::from_ref(&app)).unwrap();
        assert_eq!(end("a"), Some((url("a"), only_app.clone())));
        assert_eq!(end("main"), Some((url("main"), only_app)));
        let after = parse(&[app, (json!({"os": ["ios"]}), "b")]).unwrap();
        assert_eq!(end("b"), Some((url("main"), after.clone())));
        assert_eq!(ended(&url("main"), &after, &url("b")), end("b"));
        assert_eq!((end("app"), end("other")), (None, None));
    }
}
