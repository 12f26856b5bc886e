//! The pages for admins.

use linkstone_tests::{ADMIN_TOKEN, Deployment, eventually_eq, on_both_deployments};
use serde_json::json;

use super::{Session, assert_has, path};

on_both_deployments!(links_are_found_and_taken_down);

fn links_are_found_and_taken_down(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let token = deployment.token("spammer", "write");
    let api = server.visitor.with_token(&token);
    let bad = ["a", "b"]
        .map(|alias| api.create(json!({"alias": alias, "destination": "https://bad.example/login"})));
    let harmless = api.link("harmless");
    let admin = Session::of(&server, ADMIN_TOKEN);

    let search = |text: &str| format!("takedown?{}", super::encode(&[("find", text)]));
    let found = |text: &str| admin.page(&search(text)).matches("name=\"id\"").count();
    eventually_eq(|| found("spammer"), 3);
    assert_eq!(found("https://bad.example/other"), 2);
    assert_eq!(found(&format!("Please remove <{}/A/>.", server.url().replace("http", "hxxp"))), 1);
    assert_eq!(found("https://elsewhere.example/a"), 0);

    let form = |reason| [("id", bad[0].id.as_str()), ("id", &bad[1].id), ("reason", reason)];
    assert_has(&admin.post(&search("spammer"), &form(" ")).expect(422).text(), "Reason is needed");
    assert_has(&admin.submit(&search("spammer"), &form("Phishing")), "Took down 2 links.");
    eventually_eq(|| ["a", "b"].map(|alias| server.visitor.visit(alias).status), [404, 404]);
    server.visitor.visit("harmless").expect_redirect(&harmless);

    let owner = Session::of(&server, &token);
    let page = owner.page(&path(&bad[0], ""));
    assert!(page.contains("Phishing") && !page.contains("value=\"enable\""), "{page}");
    owner.post(&path(&bad[0], "/state"), &[("to", "enable")]).expect(403);
    eventually_eq(|| ["Up to date", ">Live<"].map(|text| admin.page("system").matches(text).count()), [2, 1]);
}

#[test]
fn a_pasted_report_leads_to_a_block_and_a_suspension() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let [spammer, ada] =
        ["spammer", "ada"].map(|owner| server.visitor.with_token(&deployment.token(owner, "write")));
    let to = |alias, url| json!({"alias": alias, "destination": url});
    let dormant = spammer.create(to("dormant", "https://bad.example/login?id=1"));
    spammer.enforce(&dormant, "disable");
    spammer.link("other");
    ada.create(to("fooled", "https://www.bad.example/"));
    let harmless = ada.link("harmless");
    eventually_eq(|| server.admin.list("").len(), 4);

    let admin = Session::of(&server, ADMIN_TOKEN);
    let search = format!(
        "takedown?{}",
        super::encode(&[("find", "Seen at hxxps://BAD[.]example/login today\r\nspammer")])
    );
    let page = admin.page(&search);
    assert_has(&page, "2 links of 2 owners");
    let ticked: Vec<_> = page.lines().filter(|line| line.contains(" checked>")).collect();
    assert!(ticked.len() == 1 && ticked[0].contains(&dormant.id), "{ticked:?}");

    let form = [("host", "bad.example"), ("owner", "spammer"), ("reason", "Phishing <b>")];
    assert_has(&admin.submit(&search, &form), "Blocked 1 host. Suspended 1 owner.");
    eventually_eq(|| admin.page("takedown").matches(">Done<").count(), 2);
    eventually_eq(|| ["fooled", "other"].map(|alias| server.visitor.visit(alias).status), [404, 404]);
    server.visitor.visit("harmless").expect_redirect(&harmless);

    admin.submit("takedown/unblock", &[("host", "bad.example")]);
    assert_eq!(
        admin.submit("takedown/resume", &[("owner", "spammer")]).matches("There are none.").count(),
        2
    );
    spammer.command(&dormant, "enable").expect_problem(403, "disabled_by_admin");
}

#[test]
fn only_an_admin_gives_a_link_to_another_owner() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let token = deployment.token("ada", "write");
    let link = server.visitor.with_token(&token).link("promo");
    let (admin, ada, form) =
        (Session::of(&server, ADMIN_TOKEN), Session::of(&server, &token), path(&link, "/transfer"));
    assert!(!ada.page(&path(&link, "")).contains("/transfer"));
    ada.post(&form, &[("owner", "bob")]).expect(403);
    assert_has(&admin.post(&form, &[("owner", "<b>")]).expect(422).text(), "Owner is not valid");
    assert_has(&admin.submit(&form, &[("owner", "bob")]), "From ada to bob");
    ada.get(&path(&link, "")).expect(404);
}

#[test]
fn the_system_page_shows_lag_and_settles_dead_letters() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--roles", "command,analytics"]);
    server.admin.link("unprojected");
    let letter =
        "INSERT INTO click_dead_letters (position, set_aside_at, clicks, attempts, error, discarded, data)
                  VALUES (900, 0, 37, 3, 'damaged on disk', 0, x'00')";
    deployment.sql("analytics.db", letter);
    let admin = Session::of(&server, ADMIN_TOKEN);
    // The link, and the default domain before it.
    for text in ["2 events", "No redirect node holds a lease.", "damaged on disk"] {
        assert_has(&admin.page("system"), text);
    }
    assert_has(&admin.post("dead-letters/900/retry", &[]).expect(409).text(), "still cannot be applied");
    assert_has(&admin.submit("dead-letters/900/discard", &[]), "There are none.");
    admin.post("dead-letters/900/discard", &[]).expect(404);
}

#[test]
fn the_system_page_names_a_proxy_that_is_not_trusted() {
    let deployment = Deployment::embedded();
    for (flags, is_named) in [(&[][..], true), (&["--trusted-proxies", "127.0.0.1"], false)] {
        let server = deployment.serve(flags);
        let admin = Session::of(&server, ADMIN_TOKEN);
        assert!(!admin.page("system").contains("--trusted-proxies"));
        server.visitor.visit_request("any").header("X-Forwarded-For", "192.0.2.7").send().expect(404);
        assert_eq!(admin.page("system").contains("<code>--trusted-proxies 127.0.0.1</code>"), is_named);
        server.terminate();
    }
}
