//! Sessions, forged forms and scopes.

use linkstone_tests::{ADMIN_TOKEN, Deployment};

use super::{FORM, Session, assert_has, between, encode, path, sign_in};

#[test]
fn signing_in_sets_a_guarded_cookie_and_leads_back() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--base-url", "https://example.com/s"]);
    let stranger = server.visitor.get("/s/-/system?a=b").expect(303);
    assert_eq!(stranger.header("location"), Some("/s/-/sign-in?next=system%3Fa%3Db"));

    let wrong = sign_in(&server, &[("token", "lks_mistyped")]).send().expect(403);
    assert!(wrong.header("set-cookie").is_none() && !wrong.text().contains("lks_mistyped"), "{wrong:?}");
    let policy = wrong.header("content-security-policy").unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");

    for (next, location) in [("system?a=b", "/s/-/system?a=b"), ("../promo", "/s/-/")] {
        let answer = sign_in(&server, &[("token", ADMIN_TOKEN), ("next", next)]).send().expect(303);
        assert_eq!(answer.header("location"), Some(location));
        for attribute in ["; Path=/s/-/;", "; HttpOnly", "; SameSite=Lax", "; Secure"] {
            assert_has(answer.header("set-cookie").unwrap(), attribute);
        }
    }
    let reference = server.visitor.get("/s/-/api").expect(200).text();
    assert_has(&reference, "https://example.com/s/v1/links");
    let mut urls =
        reference.split("https://example.com/s/v1/").skip(1).filter_map(|rest| rest.split('&').next());
    assert_eq!(urls.find(|url| url.contains("/{")), None, "curl would send the placeholder's name");
}

#[test]
fn a_forged_form_changes_nothing() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    let (session, other) =
        (Session::of(&server, ADMIN_TOKEN), Session::of(&server, &deployment.token("other", "write")));
    let form = |csrf| {
        encode(&[("csrf", csrf), ("destination", "https://example.com/"), ("owner", "x"), ("scope", "admin")])
    };

    let of_link = ["", "/state", "/expire"].map(|rest| path(&link, rest));
    let others = [
        "",
        "sign-out",
        "import/confirm",
        "takedown",
        "tokens",
        "tokens/1/revoke",
        "dead-letters/1/retry",
        "dead-letters/1/discard",
    ];
    for target in of_link.iter().map(String::as_str).chain(others) {
        let post = |csrf| session.request("POST", target).body(FORM, form(csrf));
        post("").send().expect(403);
        post(&other.csrf).send().expect(403);
        post(&session.csrf).header("Origin", "https://other.example").send().expect(403);
        post(&session.csrf).header("Sec-Fetch-Site", "same-site").send().expect(403);
    }
    sign_in(&server, &[("token", ADMIN_TOKEN)]).header("Sec-Fetch-Site", "cross-site").send().expect(403);
    // Nor is the cookie a way into the API.
    server.visitor.request("GET", "/v1/links").header("Cookie", &session.cookie).send().expect(401);

    assert_eq!(server.admin.list(""), ["promo"]);
    assert_eq!(server.admin.get(&link.route("")).json()["version"], 1);
}

#[test]
fn revoking_a_token_ends_its_session() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let admin = Session::of(&server, ADMIN_TOKEN);
    assert_has(
        &admin.post("tokens", &[("owner", "<b>"), ("scope", "write")]).expect(422).text(),
        "Team is not valid",
    );
    let created = admin.post("tokens", &[("owner", "support"), ("scope", "write")]).expect(200).text();
    let secret = between(&created, "id=\"secret\">", "<");
    let session = Session::of(&server, &secret);
    assert!(!admin.page("tokens").contains(&secret));

    let revoke = format!("tokens/{}/revoke", between(&created, "/-/tokens/", "/revoke"));
    assert_has(&admin.page(&revoke), "of support?");
    session.page("");
    assert_has(&admin.submit(&revoke, &[]), "The token is revoked.");

    for answer in [session.get(""), session.post("", &[("destination", "https://example.com/")])] {
        assert_eq!(answer.expect(303).header("location"), Some("/-/sign-in"));
    }
    assert!(server.admin.list("").is_empty());
}

#[test]
fn a_token_gets_no_further_than_in_the_api() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let token = deployment.token("support", "write");
    let (own, foreign) = (server.visitor.with_token(&token).link("own"), server.admin.link("foreign"));
    let (writer, reader) =
        (Session::of(&server, &token), Session::of(&server, &deployment.token("support", "read")));
    let fields =
        [("destination", "https://example.com/"), ("title", "New"), ("id", &own.id), ("reason", "Spam")];

    for page in [reader.page(""), reader.page(&path(&own, ""))] {
        assert_has(&page, "/own<");
        assert_eq!(page.matches("method=\"post\"").count(), 1, "only signing out is offered");
    }
    for target in [String::new(), path(&own, ""), path(&own, "/state"), path(&own, "/expire")] {
        reader.post(&target, &fields).expect(403);
    }

    for target in ["takedown", "tokens", "system", "tokens/1/revoke", "dead-letters/1/discard"] {
        assert!(!writer.page("").contains(&format!("/-/{target}")));
        writer.get(target).expect(403);
    }
    for target in ["takedown", "tokens", "tokens/1/revoke", "dead-letters/1/retry", "dead-letters/1/discard"]
    {
        writer.post(target, &fields).expect(403);
    }

    for rest in ["", "/expire", "/clicks.csv", "/qr.svg", "/qr.png"] {
        writer.get(&path(&own, rest)).expect(200);
        writer.get(&path(&foreign, rest)).expect(404);
    }
    for rest in ["", "/state", "/expire"] {
        writer.post(&path(&foreign, rest), &fields).expect(404);
    }
    for query in [format!("?q={}/foreign", server.url()), "?owner=admin".to_owned()] {
        assert!(!writer.page(&query).contains(&foreign.id), "{query}");
    }
    for link in [own, foreign] {
        assert_eq!(server.admin.get(&link.route("")).json()["version"], 1);
    }
}

#[test]
fn no_page_may_be_stored_by_a_cache() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let (link, session) = (server.admin.link("promo"), Session::of(&server, ADMIN_TOKEN));
    let of_link = ["", "/qr.svg", "/clicks.csv"].map(|rest| path(&link, rest));
    for path in of_link.iter().map(String::as_str).chain(["", "export", "tokens", "sign-in", "unknown"]) {
        let as_stranger = server.visitor.get(&format!("/-/{path}"));
        for answer in [session.get(path), session.request("DELETE", path).send(), as_stranger] {
            assert_eq!(answer.header("cache-control"), Some("private, no-store"), "{path}: {answer:?}");
        }
    }
}

#[test]
fn a_token_can_have_the_shape_that_shlinks_browser_extension_needs() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let fields = [("owner", "admin"), ("scope", "write"), ("as_uuid", "on")];
    let page = Session::of(&server, ADMIN_TOKEN).post("tokens", &fields).expect(200).text();
    assert_has(&page, "name=\"as_uuid\"");
    let printed = deployment.linkstone(&["token", "create", "--owner", "admin", "--uuid"]).run();
    for key in [between(&page, "id=\"secret\">", "<"), printed] {
        let uuid = uuid::Uuid::parse_str(&key).unwrap();
        assert_eq!((uuid.get_version_num(), uuid.to_string()), (4, key.clone()));
        let list = server.visitor.request("GET", "/-/shlink/rest/v3/short-urls");
        list.header("X-Api-Key", &key).send().expect(200);
    }
}
