//! Invitations, passwords and sign-ins, and what admins do to people.

use std::fs;

use linkstone_tests::{
    ADMIN_TOKEN, Deployment, Link, Linkstone, at_once, eventually_some, on_both_deployments, scratch_dir,
};
use serde_json::{Value, json};

use super::{PASSWORD, Session, accept, assert_has, between, id_of, inside, sign_in, sign_in_as, value_of};

const ADA: &str = "ada@example.com";

on_both_deployments!(
    an_invitation_works_once_and_history_names_the_person,
    guesses_are_limited_and_say_nothing_of_accounts,
    strangers_guesses_do_not_keep_a_known_browser_out,
    a_flood_from_its_address_does_not_keep_a_known_browser_out,
    a_forgotten_person_leaves_only_an_id,
    a_backup_carries_people_and_no_sign_in,
);

fn an_invitation_works_once_and_history_names_the_person(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let invite =
        || deployment.linkstone(&["user", "invite", "Ada@Example.com", "--owner", "marketing"]).run();
    let (replaced, url) = (invite(), invite());
    assert!(url.starts_with(&format!("{}/-/join/", server.url())) && !url.contains('\n'), "{url}");
    accept(&server, &replaced, PASSWORD).expect(404);
    for _preview in 0..2 {
        assert_has(&server.visitor.get(&format!("/-/{}", inside(&url))).expect(200).text(), "Join marketing");
    }
    assert_has(&accept(&server, &url, "short").expect(422).text(), "at least 10 characters");
    let answers = at_once(2, |_| accept(&server, &url, PASSWORD));
    assert_eq!(answers.iter().filter(|answer| answer.status == 303).count(), 1, "{answers:?}");
    accept(&server, &url, "another password").expect(404);

    let ada = Session::from(&server, sign_in_as(&server, " ADA@example.com", PASSWORD));
    ada.submit("", &[("destination", "https://example.com/"), ("alias", "promo")]);
    let link =
        eventually_some("it is listed", || server.admin.get("/v1/links").json()["links"].get(0).cloned());
    let (link, id) = (Link::from_json(link), id_of(deployment, ADA));
    let actor = json!({"owner": "marketing", "token_id": id, "user": ADA});
    assert_eq!(server.admin.get(&link.route("/history")).json()["events"][0]["actor"], actor);
    assert_eq!(deployment.linkstone(&["audit", "promo"]).json()["events"][0]["actor"], actor);
    assert_has(&deployment.linkstone(&["audit", "promo"]).run(), ADA);
    assert_has(&between(&ada.page(&super::path(&link, "")), "class=\"timeline", "</ol>"), ADA);

    // An owner learns that an admin acted, but not the admin's address.
    let root = Session::invited(deployment, &server, &["root@example.com", "--admin"]);
    root.submit(&super::path(&link, "/state"), &[("to", "disable")]);
    let team = server.visitor.with_token(&deployment.token("marketing", "read"));
    let users = |client: &linkstone_tests::Client| {
        [0, 1].map(|n| client.get(&link.route("/history")).json()["events"][n]["actor"]["user"].clone())
    };
    assert_eq!(users(&team), [json!(ADA), Value::Null]);
    assert_eq!(users(&server.admin), [ADA, "root@example.com"]);

    // A reset ends a URL that has gone astray.
    let astray = invite();
    Session::invited(deployment, &server, &[ADA]);
    accept(&server, &astray, "another password").expect(404);

    let expired = invite();
    deployment.sql("links.db", "UPDATE invitations SET expires_at = expires_at - 7 * 86400000");
    accept(&server, &expired, PASSWORD).expect(404);
}

fn guesses_are_limited_and_say_nothing_of_accounts(deployment: &Deployment) {
    let server = deployment.serve(&["--trusted-proxies", "127.0.0.1"]);
    Session::invited(deployment, &server, &[ADA, "--owner", "marketing"]);
    let guess = |address: &str, email: &str, password: &str| {
        let form = [("email", email), ("password", password)];
        let answer = sign_in(&server, &form).header("X-Forwarded-For", address).send();
        (answer.status, answer.text().replace(email, "EMAIL"))
    };
    for n in 0..11 {
        let address = format!("192.0.2.{n}");
        let (known, unknown) =
            (guess(&address, ADA, "a wrong guess"), guess(&address, "eve@example.com", "a wrong guess"));
        assert_eq!([known.0, unknown.0], [if n < 10 { 403 } else { 429 }; 2]);
        assert!(n == 10 || known == unknown, "{known:?} {unknown:?}");
    }
    assert_eq!(guess("192.0.2.99", ADA, PASSWORD).0, 429);

    // A reset lifts the account's limit, and right passwords do not count.
    Session::invited(deployment, &server, &[ADA]);
    for _ in 0..11 {
        assert_eq!(guess("192.0.2.99", ADA, PASSWORD).0, 303);
    }
    for n in 0..50 {
        assert_eq!(guess(&format!("2001:db8::{n}"), &format!("{n}@example.com"), "").0, 403);
    }
    assert_eq!(guess("2001:db8::ffff", ADA, PASSWORD).0, 429);
    deployment.sql("links.db", "UPDATE guesses SET ends_at = ends_at - 15 * 60000");
    assert_eq!(guess("2001:db8::ffff", ADA, PASSWORD).0, 303);
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn sign_ins_end_on_every_node() {
    let deployment = Deployment::cluster();
    let [here, there] = [(); 2].map(|()| deployment.serve(&[]));
    let laptop =
        Session::invited(&deployment, &here, &[ADA, "--owner", "marketing", "--role", "manager"]).at(&here);
    let elsewhere = |password| Session::from(&there, sign_in_as(&there, ADA, password));

    let phone = elsewhere(PASSWORD);
    laptop.submit("account/sign-ins", &[("id", &value_of(&laptop.page("account"), "id"))]);
    phone.assert_signed_out();

    let phone = elsewhere(PASSWORD);
    let change =
        |current| laptop.post("account", &[("current_password", current), ("password", "a better password")]);
    assert_has(&change("not the password").expect(403).text(), "not your current password");
    let renewed = laptop.after(change(PASSWORD));
    phone.assert_signed_out();
    laptop.assert_signed_out();
    sign_in_as(&there, ADA, PASSWORD).expect(403);

    // A copy of the cookie is worth nothing once its owner has signed out.
    let phone = elsewhere("a better password");
    phone.at(&here).post("sign-out", &[]).expect(303);
    phone.assert_signed_out();

    let made = renewed.post("tokens", &[("owner", "marketing"), ("scope", "write")]).expect(200).text();
    let api = there.visitor.with_token(&between(&made, "id=\"secret\">", "<"));
    let link = api.link("promo");
    renewed.at(&there).page("");
    deployment.linkstone(&["user", "disable", ADA]).run();
    renewed.at(&there).assert_signed_out();
    api.get("/v1/links").expect(401);
    sign_in_as(&there, ADA, "a better password").expect(403);
    there.visitor.visit("promo").expect_redirect(&link);

    deployment.linkstone(&["user", "enable", ADA]).run();
    elsewhere("a better password");
    renewed.assert_signed_out();
    api.get("/v1/links").expect(401);
}

#[test]
fn the_first_start_prints_a_url_that_signs_in_once() {
    let mut server = Linkstone::new(&["serve"]).start();
    let url_in =
        |greeting: String| greeting.lines().find(|line| line.contains("/-/welcome/")).map(str::to_owned);
    let url = eventually_some("the URL is printed", || url_in(server.stdout()));
    let open = |server: &linkstone_tests::Server| server.visitor.get(&format!("/-/{}", inside(&url)));
    let admin = Session::from(&server, open(&server));
    admin.page("people");
    assert_has(&open(&server).expect(404).text(), "only once");
    server.restart();
    eventually_some("the greeting is printed", || server.stdout().find("dashboard"));
    assert_eq!(url_in(server.stdout()).filter(|later| *later != url), None);
    admin.at(&server).page("people");
}

#[test]
fn the_last_admin_cannot_lock_everyone_out() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let first = Session::of(&server, ADMIN_TOKEN);
    let revoke = format!("tokens/{}/revoke", between(&first.page("tokens"), "/-/tokens/", "/revoke"));
    deployment.linkstone(&["user", "invite", "never-joins@example.com", "--admin"]).run();
    assert_has(&first.post(&revoke, &[]).expect(409).text(), "no admin who can sign in");

    let admins = [ADA, "bob@example.com"];
    let ada = Session::invited(&deployment, &server, &[ADA, "--admin"]);
    for step in ["demote", "disable", "forget"] {
        ada.post(&format!("people/{}/confirm?to={step}", id_of(&deployment, ADA)), &[]).expect(409);
    }
    first.post(&revoke, &[]).expect(303);

    let sessions = [ada, Session::invited(&deployment, &server, &[admins[1], "--admin"])];
    let ids = admins.map(|email| id_of(&deployment, email));
    at_once(2, |n| sessions[n].post(&format!("people/{}/confirm?to=disable", ids[1 - n]), &[]));
    assert_eq!(sessions.iter().filter(|session| session.get("people").status == 200).count(), 1);
}

fn a_forgotten_person_leaves_only_an_id(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let ada = Session::invited(deployment, &server, &[ADA, "--owner", "marketing", "--role", "manager"]);
    ada.submit("", &[("destination", "https://example.com/"), ("alias", "promo")]);
    ada.post("tokens", &[("owner", "marketing"), ("scope", "read")]).expect(200);
    deployment.linkstone(&["domain", "add", "go.example"]).run();
    let (id, log) = (id_of(deployment, ADA), || deployment.linkstone(&["audit-log"]).run());
    assert_has(&log(), ADA);

    assert_has(&deployment.linkstone(&["user", "forget", ADA]).fails_with(1), "user disable");
    deployment.linkstone(&["user", "disable", ADA]).run();
    deployment.linkstone(&["user", "forget", ADA]).run();
    let admin = Session::of(&server, ADMIN_TOKEN);
    for text in [log(), deployment.linkstone(&["audit", "promo"]).run(), admin.page("audit-log")] {
        assert!(text.contains(&id) && !text.contains(ADA), "{text}");
    }
    assert_eq!(deployment.linkstone(&["user", "list"]).json(), json!([]));

    // Paging neither skips nor repeats where the domains' own stream is merged in.
    let (mut kinds, mut cursor) = (Vec::new(), Vec::new());
    while let Some(entry) = deployment
        .linkstone(&["audit-log", "--limit", "1"])
        .args(&Vec::from_iter(cursor.iter().map(String::as_str)))
        .json()
        .get(0)
    {
        kinds.insert(0, entry["type"].as_str().unwrap().to_owned());
        cursor = vec!["--cursor".to_owned(), entry["cursor"].as_str().unwrap().to_owned()];
    }
    let expected = "token_created person_invited role_set password_set domain_added token_created domain_added \
                    person_disabled token_revoked person_forgotten";
    assert_eq!(kinds.join(" "), expected);
}

fn a_backup_carries_people_and_no_sign_in(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let ada = Session::invited(deployment, &server, &[ADA, "--owner", "marketing", "--role", "manager"]);
    let open = deployment.linkstone(&["user", "invite", "bob@example.com", "--owner", "sales"]).run();
    deployment.linkstone(&["token", "create", "--owner", "sales", "--name", "CRM", "--expires", "30d"]).run();
    deployment.linkstone(&["group", "map", "staff", "--owner", "sales", "--role", "viewer"]).run();
    let (dir, restored) = (scratch_dir(), Deployment::embedded());
    let file = dir.path().join("archive").display().to_string();
    deployment.linkstone(&["backup", &file]).run();
    restored.restore(&file);
    for listing in [&["user", "list"][..], &["token", "list"], &["group", "list"]] {
        assert_eq!(restored.linkstone(listing).json(), deployment.linkstone(listing).json());
    }
    // The restore and the promotion come first.
    let [before, after] = [deployment, &restored].map(|store| store.linkstone(&["audit-log"]).json());
    assert_eq!(after.as_array().unwrap()[2..], before.as_array().unwrap()[..]);

    let server = restored.serve(&[]);
    ada.at(&server).assert_signed_out();
    Session::from(&server, sign_in_as(&server, ADA, PASSWORD)).page("team");
    accept(&server, &open, PASSWORD).expect(303);
    let files =
        fs::read_dir(restored.data_dir()).unwrap().filter_map(|entry| fs::read(entry.unwrap().path()).ok());
    for text in files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).chain([server.log()]) {
        assert!(!text.contains(PASSWORD) && !text.contains(&inside(&open)["join/".len()..]));
    }
}

fn a_flood_from_its_address_does_not_keep_a_known_browser_out(deployment: &Deployment) {
    let server = deployment.serve(&["--rate-limit", "1"]);
    let ada = Session::invited(deployment, &server, &[ADA, "--admin"]);
    let ada = ada.with_cookies_of(&ada.post("sign-out", &[]).expect(303));
    let forged = || {
        let request =
            server.visitor.request("POST", "/-/sign-in").header("Cookie", "linkstone_browser=forged");
        request.body(super::FORM, "token=guess").send().status
    };
    let flood = || assert!((0..1000).any(|_| forged() == 429));

    flood();
    let answer = ada.post("sign-in", &[("email", ADA), ("password", PASSWORD)]).expect(303);
    let signed_in = ada.with_cookies_of(&answer);
    flood();
    signed_in.get("account").expect(200);
    assert!(
        (0..1000).any(|_| ada.post("sign-in", &[("token", "guess")]).status == 429),
        "it has a limit too"
    );
}

fn strangers_guesses_do_not_keep_a_known_browser_out(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let [ada, eve] =
        [ADA, "eve@example.com"].map(|email| Session::invited(deployment, &server, &[email, "--admin"]));
    let from = |browser: &Session, password| {
        browser.post("sign-in", &[("email", ADA), ("password", password)]).status
    };
    let ada = ada.with_cookies_of(&ada.post("sign-out", &[]).expect(303));

    // Everyone shares one address here, as behind a proxy that is not trusted.
    for n in 0..50 {
        let email = if n < 10 { ADA.to_owned() } else { format!("{n}@example.com") };
        sign_in_as(&server, &email, "a wrong guess").expect(403);
    }
    sign_in_as(&server, ADA, PASSWORD).expect(429);
    assert_eq!(from(&eve, PASSWORD), 429, "a browser is known only to those who have signed in with it");
    assert_eq!(from(&ada, PASSWORD), 303);
    eve.post("account", &[("current_password", PASSWORD), ("password", "a better password")]).expect(303);

    // A stolen cookie gives ten guesses, and no more.
    for _ in 0..10 {
        assert_eq!(from(&ada, "a wrong guess"), 403);
    }
    assert_eq!(from(&ada, PASSWORD), 429);
}
