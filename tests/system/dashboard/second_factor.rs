//! Authenticator apps, recovery codes, and the ways into the dashboard.

use linkstone_tests::{
    ADMIN_TOKEN, Browser, Deployment, Response, Server, at_once, program, run, scratch_dir,
};

use super::{PASSWORD, Session, accept, assert_has, between, id_of, sign_in, sign_in_as, value_of};

const ADA: &str = "ada@example.com";

#[test]
#[ignore = "needs oathtool"]
fn on_sqlite_a_code_works_once_and_no_reset_gets_past_it() {
    a_code_works_once_and_no_reset_gets_past_it(&Deployment::embedded());
}

#[test]
#[ignore = "needs oathtool, PostgreSQL and Redis"]
fn on_postgres_a_code_works_once_and_no_reset_gets_past_it() {
    a_code_works_once_and_no_reset_gets_past_it(&Deployment::cluster());
}

fn a_code_works_once_and_no_reset_gets_past_it(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let ada = Session::invited(deployment, &server, &[ADA, "--owner", "marketing"]);
    let secret = value_of(&ada.page("account/second-factor"), "secret");
    let add = |password, code| {
        ada.post(
            "account/second-factor",
            &[("secret", &secret), ("current_password", password), ("code", code)],
        )
    };
    let first = code(&secret, 0);
    assert_has(&add("not the password", &first).expect(403).text(), "not your current password");
    assert_eq!(value_of(&add(PASSWORD, "000000x").expect(422).text(), "secret"), secret);
    let recovery = recovery_codes(&add(PASSWORD, &first).expect(200).text());
    assert_eq!(recovery.len(), 10);
    ada.assert_signed_out();

    let waiting = challenged(&server, sign_in_as(&server, ADA, PASSWORD));
    waiting.assert_signed_out();
    give(&waiting, &first).expect(422);
    let next = code(&secret, 30);
    let answers = at_once(2, |_| give(&waiting, &next));
    assert_eq!(
        answers.iter().filter(|answer| answer.header("location") == Some("/-/")).count(),
        1,
        "{answers:?}"
    );

    // A manager's or an operator's reset gives a new password, and still asks for the code.
    let reset = deployment.linkstone(&["user", "invite", ADA]).run();
    let waiting = challenged(&server, accept(&server, &reset, PASSWORD));
    let ada = waiting.after(give(&waiting, &recovery[0].to_uppercase()));
    assert_has(&ada.page("account"), "9 recovery codes");
    assert_has(&deployment.linkstone(&["audit-log"]).run(), "recovery_code_used");

    let restored = Deployment::embedded();
    let dir = scratch_dir();
    let file = dir.path().join("archive").display().to_string();
    deployment.linkstone(&["backup", &file]).run();
    restored.restore(&file);
    let elsewhere = restored.serve(&[]);
    let waiting = challenged(&elsewhere, sign_in_as(&elsewhere, ADA, PASSWORD));
    for _ in 0..5 {
        give(&waiting, &recovery[0]).expect(422);
    }
    assert_has(&give(&waiting, &recovery[1]).expect(429).text(), "too many wrong codes");

    restored.linkstone(&["user", "remove-second-factor", ADA]).run();
    Session::from(&elsewhere, sign_in_as(&elsewhere, ADA, PASSWORD)).page("account");
    let confirm = format!("people/{}/confirm?to=remove-second-factor", id_of(deployment, ADA));
    Session::invited(deployment, &server, &["boss@example.com", "--owner", "marketing", "--role", "manager"])
        .post(&confirm, &[])
        .expect(403);
    Session::of(&server, ADMIN_TOKEN).submit(&confirm, &[]);
    ada.assert_signed_out();
    Session::from(&server, sign_in_as(&server, ADA, PASSWORD)).page("account");
}

#[test]
#[ignore = "needs oathtool"]
fn an_admins_invitation_does_not_get_past_the_factor_of_someone_whom_a_manager_invited() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let manager =
        Session::invited(&deployment, &server, &["mia@example.com", "--owner", "sales", "--role", "manager"]);
    let invited = manager.post("team", &[("email", ADA), ("role", "viewer")]).expect(200).text();
    let in_her_name =
        Session::from(&server, accept(&server, &between(&invited, "id=\"invitation\">", "<"), PASSWORD));
    let secret = value_of(&in_her_name.page("account/second-factor"), "secret");
    let fields = [("secret", &*secret), ("current_password", PASSWORD), ("code", &code(&secret, 0))];
    in_her_name.post("account/second-factor", &fields).expect(200);

    let invitation = deployment.linkstone(&["user", "invite", ADA, "--admin"]).run();
    challenged(&server, accept(&server, &invitation, "the password of the real Ada")).assert_signed_out();
    assert_eq!(server.admin.get(&format!("/v1/people/{ADA}")).json()["second_factor"], true);

    // If the factor was the manager's, it gives them nothing, and Ada gets in once it is removed.
    assert_ne!(sign_in_as(&server, ADA, PASSWORD).status, 303);
    deployment.linkstone(&["user", "remove-second-factor", ADA]).run();
    Session::from(&server, sign_in_as(&server, ADA, "the password of the real Ada")).page("people");
}

#[test]
#[ignore = "needs oathtool"]
fn sign_ins_with_a_password_alone_end_once_a_second_factor_is_required() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let by_password = Session::invited(&deployment, &server, &["bo@example.com", "--owner", "marketing"]);
    let by_token = Session::of(&server, ADMIN_TOKEN);
    let ada = Session::invited(&deployment, &server, &[ADA, "--owner", "marketing"]);
    let secret = value_of(&ada.page("account/second-factor"), "secret");
    let fields = [("secret", &*secret), ("current_password", PASSWORD), ("code", &code(&secret, 0))];
    ada.post("account/second-factor", &fields).expect(200);
    let waiting = challenged(&server, sign_in_as(&server, ADA, PASSWORD));
    let by_code = waiting.after(give(&waiting, &code(&secret, 30)));
    drop(server);

    let check = || {
        let server = deployment.serve(&["--require-second-factor"]);
        by_password.at(&server).assert_signed_out();
        by_code.at(&server).page("account");
        by_token.at(&server).page("people");
    };
    check();

    // Sign-ins from before their way was stored are judged alike.
    let migration = include_str!("../../../migrations/both/log/0024_sign_in_ways.sql");
    deployment.sql("links.db", &format!("ALTER TABLE sign_ins DROP COLUMN way; {migration}"));
    check();
}

#[test]
#[ignore = "needs Chromium and oathtool"]
fn where_it_is_required_a_newcomer_adds_one_before_anything_opens() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--require-second-factor"]);
    let browser = Browser::start("UTC");
    browser.open(&deployment.linkstone(&["user", "invite", ADA, "--owner", "marketing"]).run());
    browser.fill("#password", PASSWORD);
    browser.follow("main button");
    challenged(&server, sign_in_as(&server, ADA, PASSWORD)).assert_signed_out();

    browser.open(&format!("{}/-/account", server.url()));
    browser.fill("#email", ADA);
    browser.fill("#password", PASSWORD);
    browser.follow("main button");
    browser.fill("#code", &code(&browser.text("#key"), 0));
    browser.follow("main button");
    assert_eq!(browser.text("#recovery-codes").lines().count(), 10);
    browser.follow("main a.primary");
    assert_has(&browser.text("main"), "10 recovery codes");
}

#[test]
fn only_the_listed_ways_lead_in() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let by_password = Session::invited(&deployment, &server, &[ADA, "--owner", "marketing"]);
    let by_token = Session::of(&server, ADMIN_TOKEN);
    drop(server);

    let server = deployment.serve(&["--sign-in", "password"]);
    assert!(!server.visitor.get("/-/sign-in").text().contains("name=\"token\""));
    sign_in(&server, &[("token", ADMIN_TOKEN)]).send().expect(403);
    by_token.at(&server).assert_signed_out();
    by_password.at(&server).page("account");
    server.admin.get("/v1/links").expect(200);
    sign_in_as(&server, ADA, PASSWORD).expect(303);
    drop(server);

    let server = deployment.serve(&["--sign-in", "token"]);
    assert_has(&sign_in_as(&server, ADA, PASSWORD).expect(403).text(), "turned off");
    by_password.at(&server).assert_signed_out();
    accept(&server, &deployment.linkstone(&["user", "invite", ADA]).run(), PASSWORD).expect(403);
    assert!(
        deployment.linkstone(&["serve", "--sign-in", "oidc"]).fails_with(2).contains("needs --oidc-issuer")
    );
}

/// As an app that shares no code with the service would show it.
fn code(secret: &str, seconds_ahead: i64) -> String {
    let now = format!("@{}", chrono::Utc::now().timestamp() + seconds_ahead);
    run(program("oathtool").args(["--totp", "--base32", "--now", &now, secret])).trim().to_owned()
}

fn recovery_codes(page: &str) -> Vec<String> {
    let list = between(page, "id=\"recovery-codes\"", "</ul>");
    list.split("<code>").skip(1).map(|item| item.split('<').next().unwrap().to_owned()).collect()
}

/// A browser whose password was right, and which is now asked for a code.
#[track_caller]
fn challenged(server: &Server, answer: Response) -> Session {
    assert!(answer.header("location").is_some_and(|to| to.starts_with("/-/sign-in/code")), "{answer:?}");
    Session { client: server.visitor.clone(), cookie: String::new(), csrf: String::new() }
        .with_cookies_of(&answer)
}

fn give(waiting: &Session, code: &str) -> Response {
    waiting.post("sign-in/code", &[("code", code)])
}
