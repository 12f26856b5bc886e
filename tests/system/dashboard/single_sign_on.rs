//! Single sign-on, in a browser, against a real provider.

use linkstone_tests::{Browser, Deployment, Linkstone, OidcProvider, Port, Server};
use serde_json::{Value, json};

use super::{PASSWORD, Session, accept, assert_has, between, id_of, inside, sign_in_as};

struct Setting {
    provider: OidcProvider,
    server: Server,
    browser: Browser,
    _port: Port,
}

impl Setting {
    fn start(deployment: &Deployment) -> Self {
        let port = Port::reserve();
        let provider = OidcProvider::start(&format!("http://{}", port.address()));
        let serve = deployment.linkstone(&["serve", "--listen", &port.address().to_string()]);
        Self {
            server: provider.configure(serve).start(),
            provider,
            browser: Browser::start("UTC"),
            _port: port,
        }
    }

    /// Asks for the account page as a stranger, and signs in on the way. Returns the text of the page that follows.
    fn sign_in(&self, login: &str, claims: Value, forged: Value) -> String {
        self.sign_in_at(json!({"accounts": {login: claims}, "forged": forged}), login)
    }

    fn sign_in_like(&self, provider: &str, login: &str, claims: Value) -> String {
        self.sign_in_at(json!({"accounts": {login: claims}, "like": provider}), login)
    }

    fn sign_in_at(&self, state: Value, login: &str) -> String {
        self.provider.set(state);
        self.browser.clear_cookies();
        self.browser.open(&format!("{}/-/account", self.server.url()));
        self.browser.follow("#provider");
        self.provider.log_in(&self.browser, login);
        self.browser.text("main")
    }
}

fn verified(email: &str, groups: Value) -> Value {
    json!({"email": email, "email_verified": true, "groups": groups})
}

#[test]
#[ignore = "needs Chromium, Node.js and PostgreSQL"]
fn invited_people_and_mapped_groups_come_in() {
    let deployment = Deployment::cluster();
    let setting = Setting::start(&deployment);
    let sign_in = |login, claims| setting.sign_in(login, claims, Value::Null);
    assert_has(&sign_in("eve", verified("eve@example.com", json!(["other"]))), "is in no team here");
    assert_eq!(deployment.linkstone(&["user", "list"]).json(), json!([]));

    deployment.linkstone(&["user", "invite", "late@example.com", "--owner", "legal", "--admin"]).run();
    deployment.sql("links.db", "UPDATE invitations SET expires_at = expires_at - 7 * 86400000");
    assert_has(&sign_in("late", verified("late@example.com", Value::Null)), "is in no team here");

    for (group, role) in [("staff", "viewer"), ("leads", "manager")] {
        deployment.linkstone(&["group", "map", group, "--owner", "marketing", "--role", role]).run();
    }
    assert_has(
        &sign_in("mia", verified("Mia@example.com", json!(["leads", "staff"]))),
        "marketing (manager)",
    );
    let renamed = sign_in("mia", verified("mia.new@example.com", json!("staff")));
    assert!(renamed.contains("mia.new@example.com") && renamed.contains("marketing (viewer)"), "{renamed}");
    deployment.linkstone(&["group", "unmap", "staff", "--owner", "marketing"]).run();
    setting.browser.follow(".brand");
    assert_eq!(setting.browser.text("h1"), "Sign in");
    assert_has(
        &sign_in("successor", verified("mia.new@example.com", json!(["leads"]))),
        "another of the provider's",
    );

    // A password that a manager may have chosen does not survive the arrival of the address's real holder.
    let server = &setting.server;
    let manager =
        Session::invited(&deployment, server, &["max@example.com", "--owner", "sales", "--role", "manager"]);
    let page = manager.post("team", &[("email", "ada@example.com")]).expect(200).text();
    let squatter =
        Session::from(server, accept(server, &between(&page, "id=\"invitation\">", "<"), PASSWORD));
    deployment.linkstone(&["user", "invite", "ada@example.com", "--owner", "legal"]).run();
    assert_has(&sign_in("ada", verified("ada@example.com", Value::Null)), "legal (editor)");
    squatter.assert_signed_out();
    sign_in_as(server, "ada@example.com", PASSWORD).expect(403);
    deployment.linkstone(&["user", "disable", "ada@example.com"]).run();
    assert_has(&sign_in("ada", verified("ada@example.com", json!(["leads"]))), "has been disabled");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn only_a_fresh_token_for_this_client_with_a_verified_address_counts() {
    let deployment = Deployment::embedded();
    let mut setting = Setting::start(&deployment);
    deployment.linkstone(&["user", "invite", "ada@example.com", "--owner", "marketing"]).run();
    let ada = verified("ada@example.com", json!([]));
    let unverified = json!({"email": "ada@example.com", "email_verified": false});
    assert_has(&setting.sign_in("ada", unverified, Value::Null), "has not verified");
    for (forged, cause) in [
        (json!({"aud": "another-client"}), "audience"),
        (json!({"aud": ["linkstone", "another-client"]}), "audience"),
        (json!({"aud": ["linkstone", "another-client"], "azp": "another-client"}), "audience"),
        (json!({"iss": "https://other.example"}), "issuer"),
        (json!({"nonce": "of another sign-in"}), "nonce"),
        (json!({"exp": 1}), "expired"),
    ] {
        assert_has(&setting.sign_in("ada", ada.clone(), forged), "its answer is not valid");
        assert_has(&setting.server.log().lines().last().unwrap().to_lowercase(), cause);
    }
    let as_entra_says_it = json!({"email": "ada@example.com", "xms_edov": true});
    assert_has(&setting.sign_in("ada", json!({}), as_entra_says_it), "marketing (editor)");

    // The sign-in is begun by one client and carried through by the browser, which is refused. The code is still good.
    let Setting { server, browser, provider, .. } = &setting;
    provider.set(json!({"accounts": {"ada": ada}}));
    let begun = server.visitor.get("/-/oidc/start").expect(303);
    let cookie = begun.header("set-cookie").unwrap().split(';').next().unwrap();
    browser.clear_cookies();
    browser.open(begun.header("location").unwrap());
    provider.log_in(browser, "ada");
    assert_has(&browser.text("main"), "begun in another browser");
    let callback = || {
        server
            .visitor
            .request("GET", &format!("/-/{}", inside(&browser.url())))
            .header("Cookie", cookie)
            .send()
    };
    Session::from(server, callback());
    assert_has(&callback().expect(403).text(), "used already");

    provider.process.kill();
    assert_has(&server.visitor.get("/-/oidc/start").expect(502).text(), "cannot be reached");
    setting.server.restart();
    Session::invited(&deployment, &setting.server, &["root@example.com", "--admin"]);
    setting.provider.restart();
    assert_has(&setting.sign_in("ada", ada.clone(), Value::Null), "marketing (editor)");
    // The server has now seen a key, and the provider rotates it.
    setting.provider.restart();
    assert_has(&setting.sign_in("ada", ada, Value::Null), "marketing (editor)");
}

#[test]
fn half_a_setting_or_a_plain_http_issuer_is_wrong_usage() {
    let serve = |flags: &[&str]| Linkstone::new(&["serve"]).args(flags).fails_with(2);
    assert_has(&serve(&["--oidc-issuer", "https://id.example"]), "--oidc-client-id");
    assert_has(&serve(&["--oidc-issuer", "http://id.example", "--oidc-client-id", "x"]), "must be https");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn each_provider_gives_its_groups_in_its_own_way() {
    let deployment = Deployment::embedded();
    let setting = Setting::start(&deployment);
    deployment.linkstone(&["group", "map", "staff", "--owner", "sales"]).run();
    for provider in ["zitadel", "okta", "authentik", "keycloak"] {
        let claims = verified(&format!("{provider}@example.com"), json!(["staff"]));
        assert_has(&setting.sign_in_like(provider, provider, claims), "sales (editor)");
    }
    let by_default = json!({"email": "new@example.com", "email_verified": false, "groups": ["staff"]});
    assert_has(&setting.sign_in_like("authentik", "new", by_default), "in Authentik, by a scope mapping");
}

#[test]
#[ignore = "needs Chromium, Node.js and PostgreSQL"]
fn a_token_ends_only_when_its_maker_is_known_to_have_lost_the_team() {
    let deployment = Deployment::cluster();
    let setting = Setting::start(&deployment);
    let Setting { browser, server, .. } = &setting;
    let map = |group, role| {
        deployment.linkstone(&["group", "map", group, "--owner", "sales", "--role", role]).run()
    };
    map("leads", "manager");
    let mia = |groups| verified("mia@example.com", groups);
    let sign_in = || setting.sign_in("mia", mia(json!(["leads", "staff"])), Value::Null);
    sign_in();
    browser.follow("nav [href$=tokens]");
    browser.follow("main .primary");
    let token = server.visitor.with_token(&browser.text("#secret"));

    // Her teams are closed to her while the provider does not name her groups, and nothing is revoked.
    assert_has(&setting.sign_in_like("keycloak", "mia", mia(json!([]))), "sent no claim \"groups\"");
    let overage = json!({"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": "https://graph.example/"}}});
    assert_has(
        &setting.sign_in("mia", mia(Value::Null), overage),
        "more groups than the provider puts in a token",
    );
    deployment.linkstone(&["user", "invite", "mia@example.com", "--owner", "legal"]).run();
    setting.sign_in("mia", mia(Value::Null), Value::Null);
    assert_eq!(browser.text(".account .cut"), "legal");
    token.get("/v1/links").expect(200);
    assert_has(&sign_in(), "sales (manager)");

    map("staff", "editor");
    deployment.linkstone(&["group", "unmap", "leads", "--owner", "sales"]).run();
    token.get("/v1/links").expect(200);
    assert_has(&sign_in(), "sales (editor)");

    // A removal stands, whatever her groups are, until she is invited again.
    let admin = Session::of(server, linkstone_tests::ADMIN_TOKEN);
    admin.submit(&format!("team/{}/remove?owner=sales", id_of(&deployment, "mia@example.com")), &[]);
    token.get("/v1/links").expect(401);
    assert!(!sign_in().contains("sales"));
    deployment
        .linkstone(&["user", "invite", "mia@example.com", "--owner", "sales", "--role", "viewer"])
        .run();
    assert_has(&sign_in(), "sales (viewer)");
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_sign_in_outlasts_a_second_tab_a_wrong_account_and_a_second_invitation() {
    let deployment = Deployment::embedded();
    let setting = Setting::start(&deployment);
    let Setting { browser, server, provider, .. } = &setting;
    let manager =
        Session::invited(&deployment, server, &["max@example.com", "--owner", "sales", "--role", "manager"]);
    deployment
        .linkstone(&["user", "invite", "ada@example.com", "--owner", "sales", "--role", "viewer"])
        .run();
    manager.post("team", &[("email", "ada@example.com")]).expect(200);
    let accounts = json!({"ada": verified("ada@example.com", json!([])), "private": verified("ada@home.example", json!([]))});
    provider.set(json!({"accounts": accounts}));

    let start = format!("{}/-/oidc/start?next=account", server.url());
    browser.open(&start);
    let first = browser.tab();
    browser.new_tab();
    browser.open(&start);
    browser.switch_to(&first);
    provider.log_in(browser, "private");
    assert_has(&browser.text("main"), "ada@home.example is in no team here");
    assert_eq!(deployment.sql("links.db", "SELECT count(*) FROM people"), "2");
    browser.follow("#other-account");
    provider.log_in(browser, "ada");
    assert_has(&browser.text("main"), "sales (viewer)");
}
