//! What visitors send, and the rules that judge it.

use std::net::IpAddr;

use http::{HeaderMap, HeaderValue};
use linkstone_domain::{
    Destination, Profile, Properties, Purpose, Redirect, RedirectStatus, Resolution, RuleSpec, Rules, Target,
    Visit, candidates,
    click::{Country, Dictionary, Referrer, Source, Visitor, browser_of},
    preferred_language,
};
use linkstone_query_redirect::{parse_form, proxies::TrustedProxies};
use url::Url;

use crate::frames::{Frames, RST_STREAM};

/// A request's target without its first slash. No forwarded path or query may lead elsewhere, or override a parameter.
pub fn path_and_query(input: &[u8]) -> Option<()> {
    // The HTTP parser lets none of these through.
    let text = str::from_utf8(input).ok()?;
    let text =
        Some(text).filter(|text| !text.contains(|c: char| c.is_ascii_control() || c == ' ' || c == '#'))?;
    let (path, query) = text.split_once('?').map_or((text, None), |(path, query)| (path, Some(query)));
    let readings = candidates(path);
    assert!(readings.len() <= linkstone_domain::MAX_CANDIDATES);

    let (mut properties, mut visit) = (Properties::default(), Visit::default());
    (properties.forward_path, visit.query) = (true, query);
    if let Purpose::Forward(at) = readings.last()?.purpose {
        visit.rest_of_path = &path[at..];
    }
    let target = Target::new(&Redirect {
        id: Default::default(),
        destination: Destination::parse("https://example.com/docs?own=1#top").unwrap(),
        properties,
        status: RedirectStatus::Temporary,
        forward_query: true,
        expires_at: None,
        stopped: false,
        version: 1,
    });
    let Resolution::Redirect { location, .. } = target.resolve(&visit, 0) else { return None };
    let url = Url::parse(&location).unwrap();
    assert_eq!((url.host_str(), url.fragment()), (Some("example.com"), Some("top")));
    assert_eq!(url.path_segments().unwrap().next(), Some("docs"));
    assert!(url.query_pairs().filter(|(key, _)| key == "own").map(|(_, value)| value).eq(["1"]), "{url}");
    Some(())
}

/// A line of JSON, and then a visitor's `Accept-Language`, country and user agent. Rules must read back as they were
/// stored, and the first that matches must be the first by its conditions as the API shows them.
pub fn rules(input: &[u8]) -> Option<()> {
    let mut lines = str::from_utf8(input).ok()?.lines();
    let rules = Rules::parse(&serde_json::from_str::<Vec<RuleSpec>>(lines.next()?).ok()?, &[]).ok()?;
    let specs = rules.to_specs();
    assert_eq!(Rules::parse(&specs, &[]).unwrap(), rules);
    assert_eq!(serde_json::from_str::<Rules>(&serde_json::to_string(&rules).unwrap()).unwrap(), rules);

    let language = preferred_language(lines.next()?);
    let country = Country::parse(lines.next()?.as_bytes());
    let mut profile = Profile { language, country, lot: input.len() as u32 % 100, ..Profile::default() };
    if let (Visitor::Person(device), os) = Visitor::with_os(lines.next()?.as_bytes()) {
        (profile.device, profile.os) = (Some(device), os);
    }
    let allows = |list: &[String], value| list.is_empty() || list.iter().any(|item| Some(&**item) == value);
    let language = profile.language.to_ascii_lowercase() + "-";
    let mut taken = 0;
    let matches = |RuleSpec { conditions, .. }: &RuleSpec| {
        let first = taken;
        taken += conditions.percent.unwrap_or(0);
        (conditions.percent.is_none() || (first..taken).contains(&profile.lot))
            && allows(&conditions.os, profile.os.map(|os| os.as_str()))
            && allows(&conditions.device, profile.device.map(|device| device.as_str()))
            && allows(&conditions.country, Some(profile.country.as_str()))
            && (conditions.language.is_empty()
                || conditions.language.iter().any(|tag| language.starts_with(&format!("{tag}-"))))
    };
    assert_eq!(rules.first_match(&profile), specs.iter().position(matches));
    Some(())
}

/// `Accept-Language`. The other headers that a redirect reads get the same bytes.
pub fn languages(input: &[u8]) -> Option<()> {
    assert_eq!(Visitor::from_user_agent(input), Visitor::with_os(input).0);
    assert!(Dictionary::is_storable(browser_of(input)));
    assert!(Dictionary::is_storable(Source::from_parameter(input).as_str()));
    let referrer = Referrer::from_header(input);
    assert_eq!(Referrer::from_name(referrer.as_str().as_bytes()), Some(referrer));

    let tag = Some(preferred_language(str::from_utf8(input).ok()?)).filter(|tag| !tag.is_empty())?;
    assert!(tag != "*" && !tag.contains([',', ';']));
    assert_eq!(preferred_language(tag), tag);
    Some(())
}

/// The body of a posted form, and `X-Forwarded-For`. Only what a trusted proxy has added may name the client.
pub fn form_and_hops(input: &[u8]) -> Option<()> {
    if let Some(password) = parse_form(input) {
        assert!(password.chars().count() <= input.len());
    }
    let proxies = TrustedProxies::new(vec!["10.0.0.0/8".parse().unwrap()]);
    let proxy = IpAddr::from([10, 0, 0, 1]);
    let stranger = IpAddr::from([192, 0, 2, 1]);
    let mut headers = HeaderMap::new();
    headers.append("x-forwarded-for", HeaderValue::from_bytes(input).ok()?);
    proxies.client_address(proxy, &headers);
    assert_eq!(proxies.client_address(stranger, &headers), stranger);
    headers.append("x-forwarded-for", HeaderValue::from_static("192.0.2.1"));
    assert_eq!(proxies.client_address(proxy, &headers), stranger);
    Some(())
}

/// A byte for the size of the pieces, and then frames. Their count must not depend on how they arrive.
pub fn http2_frames(input: &[u8]) -> Option<()> {
    let (&piece_bytes, bytes) = input.split_first()?;
    let mut expected = 0;
    let mut rest = bytes;
    while let Some((&[high, middle, low, kind, ..], after)) = rest.split_first_chunk::<9>() {
        expected += u32::from(kind == RST_STREAM);
        rest = after.get(u32::from_be_bytes([0, high, middle, low]) as usize..).unwrap_or_default();
    }
    let mut frames = Frames::from_client();
    let sent = [b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", bytes].concat();
    let found: u32 =
        sent.chunks(usize::from(piece_bytes) + 1).map(|piece| frames.scan(piece, &[RST_STREAM])).sum();
    assert_eq!(found, expected);
    (found > 0).then_some(())
}
