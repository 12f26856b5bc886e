use proptest::prelude::*;
use url::Url;

use super::*;
use crate::{
    Conditions, PasswordHash, Profile, Rule, Rules,
    click::{Device, Os, Route},
};

const NOW_MS: i64 = 1_800_000_000_000;

fn link(url: &str, set: impl FnOnce(&mut Properties)) -> Redirect {
    let mut properties = Properties::default();
    set(&mut properties);
    Redirect {
        id: Uuid::from_u128(7),
        destination: Destination::from_stored(url),
        properties,
        status: RedirectStatus::Temporary,
        forward_query: true,
        expires_at: Time::from_timestamp_millis(NOW_MS + 1000),
        stopped: false,
        version: 3,
    }
}

fn for_iphones(properties: &mut Properties) {
    let conditions = Conditions::parse(&["ios"], &[], &[], &[], None).unwrap();
    let destination = Destination::parse("https://apps.example/app").unwrap();
    properties.rules = Rules::new(vec![Rule { conditions, destination }]).unwrap();
}

fn person(os: Os) -> Visit<'static> {
    Visit {
        profile: Profile { os: Some(os), device: Some(Device::Mobile), ..Profile::default() },
        ..Visit::default()
    }
}

fn location(link: &Redirect, visit: Visit) -> Option<String> {
    match Target::new(link).resolve(&visit, NOW_MS) {
        Resolution::Redirect { location, .. } => Some(location.into_owned()),
        _ => None,
    }
}

#[test]
fn a_plain_link_is_small_and_may_be_shared_until_it_expires() {
    assert_eq!(size_of::<Target>(), 48);
    let target = Target::new(&link("https://example.com/", |_| {}));
    let (location, status) = ("https://example.com/".into(), RedirectStatus::Temporary);
    assert_eq!(
        target.resolve(&Visit::default(), NOW_MS),
        Resolution::Redirect {
            location,
            status,
            ms_left: 1000,
            is_shared: true,
            route: Route { version: 3, rule: None }
        }
    );
    assert_eq!(target.resolve(&Visit::default(), NOW_MS + 1000), Resolution::NotFound);
    assert_eq!(
        target.resolve(&Visit { rest_of_path: "/a", ..Visit::default() }, NOW_MS),
        Resolution::NotFound
    );
}

#[test]
fn each_gate_is_passed_in_turn() {
    let hash = PasswordHash::from_stored("hash".into());
    let target = Target::new(&link("https://example.com/", |properties| {
        for_iphones(properties);
        properties.starts_at = Time::from_timestamp_millis(NOW_MS);
        (properties.password, properties.max_visits) = (Some(hash.clone()), Some(2));
    }));
    let visit = Visit { gave_password: true, holds_visit: true, ..person(Os::Ios) };
    assert_eq!(target.resolve(&visit, NOW_MS - 1), Resolution::NotFound);
    assert_eq!(
        target.resolve(&Visit { gave_password: false, ..visit }, NOW_MS),
        Resolution::NeedsPassword(&hash)
    );
    assert_eq!(target.resolve(&Visit { holds_visit: false, ..visit }, NOW_MS), Resolution::NeedsVisit);
    assert!(matches!(
        target.resolve(&visit, NOW_MS),
        Resolution::Redirect { location, is_shared: false, route: Route { version: 3, rule: Some(0) }, .. }
            if location == "https://apps.example/app"
    ));
}

#[test]
fn nobody_passes_a_limit_without_a_visit() {
    let target = Target::new(&link("https://example.com/", |properties| properties.max_visits = Some(1)));
    assert_eq!(target.resolve(&Visit::default(), NOW_MS), Resolution::NeedsVisit);
}

#[test]
fn path_and_query_are_added_to_whichever_destination_wins() {
    let link = link("https://example.com/docs/?v=1#top", |properties| {
        for_iphones(properties);
        properties.forward_path = true;
    });
    let deep = |os| Visit { rest_of_path: "/a%20b/größe/", query: Some("x=1"), ..person(os) };
    let path = "a%20b/gr%C3%B6%C3%9Fe/";
    assert_eq!(
        location(&link, deep(Os::Linux)).unwrap(),
        format!("https://example.com/docs/{path}?v=1&x=1#top")
    );
    assert_eq!(location(&link, deep(Os::Ios)).unwrap(), format!("https://apps.example/app/{path}?x=1"));
}

#[test]
fn known_ways_out_of_a_path_are_refused() {
    let link = link("https://example.com/docs", |properties| properties.forward_path = true);
    let ways = "/.. /a/../.. /%2e%2E /.%2e/x /..%2fx /%252e%252e/ /..;/x /a%5c..%5cb /a\\b //evil.example /%2fevil.example \
                /%c0%ae%c0%ae /%ef%bc%8e%ef%bc%8e /..%20 /..%00 /..%3f /%u002e%u002e /%25252525252e .evil.example";
    for rest_of_path in ways.split_whitespace() {
        assert_eq!(location(&link, Visit { rest_of_path, ..Visit::default() }), None, "{rest_of_path}");
    }
    for rest_of_path in ["/v1.2/a..b/.well", "/100%25", "/a%2Fb", "/@x:y"] {
        assert!(location(&link, Visit { rest_of_path, ..Visit::default() }).is_some(), "{rest_of_path}");
    }
}

#[test]
fn the_encoding_is_pinned_and_what_is_unknown_is_refused() {
    let id = "00000000000000000000000000000007";
    let plain = link("https://example.com/a%20b", |_| {});
    let limited = link("https://example.com/", |properties| {
        (properties.max_visits, properties.external_id) = (Some(5), crate::ExternalId::parse("a b").unwrap())
    });
    for (link, expected) in [
        (&plain, format!("{id} 302 1 0 1800000001000 https://example.com/a%20b")),
        (
            &limited,
            format!(
                r#"{id} v2 302 1 0 1800000001000 {{"max_visits":5,"external_id":"a b"}} https://example.com/"#
            ),
        ),
    ] {
        assert_eq!(link.encode(), expected);
        assert_eq!(Redirect::decode(&expected, 3).as_ref(), Ok(link));
        let cuts = 0..expected.find("https").unwrap() + "https".len();
        assert!(cuts.into_iter().all(|cut| Redirect::decode(&expected[..cut], 3).is_err()));
    }
    for unknown in [("v2", "v3"), ("max_visits", "captcha"), ("v2 ", "")] {
        assert_eq!(
            Redirect::decode(&limited.encode().replace(unknown.0, unknown.1), 3),
            Err(UnreadableRedirect)
        );
    }
}

proptest! {
    #[test]
    fn no_path_leaves_the_destination(
        base in "https://example\\.com/(docs/?|docs/v1\\?a=/b#c)?",
        rest in "/(\\.|\\.\\.|/|\\\\|%2e|%2F|%5c|%25|2e|;|a|@|:|%09|%20|．|／|\\?|#){0,8}",
    ) {
        let link = link(&base, |properties| properties.forward_path = true);
        let Some(sent) = location(&link, Visit { rest_of_path: &rest, ..Visit::default() }) else { return Ok(()) };
        let (base, sent) = (Url::parse(&base).unwrap(), Url::parse(&sent).unwrap());
        let root = format!("{}/", base.path().trim_end_matches('/'));
        prop_assert_eq!((sent.origin(), sent.query(), sent.fragment()), (base.origin(), base.query(), base.fragment()));
        // As a chain of servers that each decode the path would see it.
        let mut path = sent.path().to_owned();
        for _ in 0..5 {
            let seen = base.join(&path).unwrap();
            prop_assert!(seen.origin() == base.origin() && seen.path().starts_with(&root), "{}", seen);
            path = percent_encoding::percent_decode_str(&path).decode_utf8_lossy().into_owned();
        }
    }

    #[test]
    fn no_stored_value_panics(text in "[0-9a-f]{32} (v2 )?30[0-3] [012] [01] (-|[0-9]{1,19}) [ -~]{0,30}") {
        if let Ok(link) = Redirect::decode(&text, 1) {
            prop_assert_eq!(Redirect::decode(&link.encode(), 1), Ok(link));
        }
    }
}
