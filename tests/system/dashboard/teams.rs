//! What managers can do, and what they cannot get by doing it.

use linkstone_tests::{
    Browser, Deployment, Linkstone, Server, eventually, eventually_eq, eventually_some, on_both_deployments,
};

use super::{PASSWORD, Session, accept, assert_has, between, id_of, inside, sign_in_as};

const MIA: &str = "mia@example.com";
const ADA: &str = "ada@example.com";
const THEFT: &str = "the manager's choice";

on_both_deployments!(a_manager_looks_after_members_and_tokens, tokens_expire_and_show_their_last_use);

fn manager(deployment: &Deployment, server: &Server) -> Session {
    Session::invited(deployment, server, &[MIA, "--owner", "marketing", "--role", "manager"])
}

#[track_caller]
fn invite(manager: &Session, email: &str, role: &str) -> String {
    between(
        &manager.post("team", &[("email", email), ("role", role)]).expect(200).text(),
        "id=\"invitation\">",
        "<",
    )
}

fn a_manager_looks_after_members_and_tokens(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let mia = manager(deployment, &server);
    let ada = Session::from(&server, accept(&server, &invite(&mia, ADA, "viewer"), PASSWORD));
    let [of_mia, of_ada] = [MIA, ADA].map(|email| format!("team/{}", id_of(deployment, email)));
    let create = || ada.post("", &[("destination", "https://example.com/")]);
    create().expect(403);
    assert_has(&mia.post(&format!("{of_mia}/remove"), &[]).expect(409).text(), "without a manager");
    mia.post(&format!("{of_mia}/role"), &[("role", "editor")]).expect(409);
    mia.submit(&format!("{of_ada}/role"), &[("role", "manager")]);
    create().expect(303);

    let token = |scope| ada.post("tokens", &[("owner", "marketing"), ("scope", scope)]);
    token("admin").expect(403);
    ada.post("tokens", &[("owner", "sales"), ("scope", "read")]).expect(404);
    let [reader, writer] = ["read", "write"].map(|scope| {
        server.visitor.with_token(&between(&token(scope).expect(200).text(), "id=\"secret\">", "<"))
    });
    let hers = invite(&ada, "accomplice@example.com", "manager");
    let statuses = || [&reader, &writer].map(|client| client.get("/v1/links").status);
    assert_eq!(statuses(), [200, 200]);

    // What she has made ends with the rights that it came from.
    mia.submit(&format!("{of_ada}/role"), &[("role", "viewer")]);
    assert_eq!(statuses(), [200, 401]);
    accept(&server, &hers, PASSWORD).expect(404);
    mia.submit(&format!("{of_ada}/remove"), &[]);
    assert_eq!(statuses(), [401, 401]);
    ada.assert_signed_out();
    assert_has(&sign_in_as(&server, ADA, PASSWORD).expect(403).text(), "in no team");
    eventually_eq(|| server.admin.list("owner=marketing").len(), 1);

    // An admin's token is out of a manager's reach, even under the team's name.
    let id =
        deployment.linkstone(&["token", "create", "--owner", "marketing", "--scope", "admin"]).json()["id"]
            .clone();
    mia.post(&format!("tokens/{}/revoke", id.as_str().unwrap()), &[]).expect(404);
}

#[test]
fn a_managers_invitation_takes_over_no_account() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let mia = manager(&deployment, &server);
    let ada = Session::invited(&deployment, &server, &[ADA, "--owner", "sales"]);
    deployment.linkstone(&["user", "invite", "root@example.com", "--admin"]).run();

    // Until it is used, an invitation shows nothing of who has an account.
    let emails = [ADA, "root@example.com", "new@example.com"];
    let urls = emails.map(|email| invite(&mia, email, "editor"));
    let pages = [0, 1, 2]
        .map(|n| server.visitor.get(&format!("/-/{}", inside(&urls[n]))).text().replace(emails[n], ""));
    assert!(pages[0] == pages[1] && pages[1] == pages[2]);
    assert_eq!(mia.page("team").matches("Invited until").count(), 3);

    for url in &urls {
        assert_has(&accept(&server, url, "short").expect(422).text(), "at least 10 characters");
    }
    accept(&server, &urls[0], THEFT).expect(403);
    let too_long = "x".repeat(300);
    let refusals =
        [0, 2].map(|n| accept(&server, &urls[n], &too_long).expect(422).text().replace(emails[n], ""));
    assert_eq!(refusals[0], refusals[1]);
    assert!(!ada.page(inside(&urls[0])).contains("type=\"password\""), "she is asked for none");
    assert_eq!(ada.post(inside(&urls[0]), &[]).expect(303).header("location"), Some("/-/@marketing/"));
    assert_eq!(deployment.sql("links.db", "SELECT count(*) FROM sign_ins"), "2", "she keeps her sign-in");
    assert_has(&ada.page("@marketing/"), "value=\"marketing\" selected");
    assert!(!mia.page("team").contains(">Reset password<"));
    assert_has(&mia.post("team", &[("email", ADA)]).expect(409).text(), "only an admin can reset");

    // What an admin has offered to an address does not come with a manager's URL.
    let early = Session::from(&server, accept(&server, &urls[1], THEFT));
    early.get("people").expect(403);

    // She can squat on a new address, but nothing that an admin gives to it later reaches her.
    let squatter = Session::from(&server, accept(&server, &urls[2], THEFT));
    let promote = format!("people/{}/confirm?to=promote", id_of(&deployment, emails[2]));
    let admin = Session::of(&server, linkstone_tests::ADMIN_TOKEN);
    assert_has(&admin.page(&promote), "Invite new@example.com as an admin?");
    assert_has(&admin.post(&promote, &[]).expect(200).text(), "id=\"invitation\"");
    let (page, withdrawn) = (
        promote.replace("/confirm?to=promote", ""),
        deployment.linkstone(&["user", "invite", emails[2], "--admin"]).run(),
    );
    assert_has(&admin.page(&page), "<dd>as admin</dd>");
    admin.submit(&page, &[("to", "withdraw")]);
    accept(&server, &withdrawn, PASSWORD).expect(404);
    let (reset, url) = (
        invite(&mia, emails[2], "editor"),
        deployment.linkstone(&["user", "invite", emails[2], "--admin"]).run(),
    );
    squatter.get("people").expect(403);
    Session::from(&server, accept(&server, &url, PASSWORD)).page("people");
    squatter.assert_signed_out();
    accept(&server, &reset, THEFT).expect(404);
    sign_in_as(&server, emails[2], THEFT).expect(403);
}

#[test]
fn a_person_works_in_one_team_at_a_time() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let in_marketing = manager(&deployment, &server);
    deployment.linkstone(&["user", "invite", MIA, "--owner", "Büro 2", "--role", "viewer"]).run();
    let link = server.visitor.with_token(&deployment.token("Büro 2", "write")).link("theirs");
    let office = "@B%C3%BCro%202/";
    let moved = in_marketing.get(&super::path(&link, "")).expect(303);
    assert_eq!(moved.header("location").unwrap(), format!("/-/{office}links/{}", link.id));
    in_marketing.post("account/team", &[("team", "admin")]).expect(404);
    assert_has(&in_marketing.get("@admin/").expect(404).text(), "you are not in it");

    assert_has(&in_marketing.page(&format!("{office}links/{}", link.id)), "Read only");
    in_marketing.get(&format!("{office}team")).expect(403);
    // The bare address leads to the team that was chosen last. Any other without a team is the first team's.
    let back = in_marketing.after(in_marketing.post("account/team", &[("team", "Büro 2")]));
    assert_eq!(back.get("").expect(303).header("location").unwrap(), format!("/-/{office}"));
    assert_has(&back.page("team"), "The team marketing");
    let stale = back.in_team(office);
    assert_has(
        &stale.post("", &[("destination", "https://example.com/")]).expect(403).text(),
        "another team",
    );

    // A reset that names no role leaves hers alone.
    Session::invited(&deployment, &server, &[MIA, "--owner", "marketing"]).page("team");
    back.assert_signed_out();
}

fn tokens_expire_and_show_their_last_use(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let create = |expires| {
        deployment.linkstone(&[
            "token",
            "create",
            "--owner",
            "crm",
            "--name",
            "Nightly",
            "--expires",
            expires,
        ])
    };
    assert_has(&create("2001-01-01").fails_with(1), "in the past");
    let made = create("1d").json();
    let listed = || deployment.linkstone(&["token", "list"]).json()[1].clone();
    assert!(listed()["name"] == "Nightly" && listed()["last_used_at"].is_null(), "{}", listed());

    let secret = made["token"].as_str().unwrap();
    let (api, session) = (server.visitor.with_token(secret), Session::of(&server, secret));
    eventually("its use is noted", || listed()["last_used_at"].is_string());
    api.get("/v1/links").expect(200);
    deployment.sql("links.db", "UPDATE token_details SET expires_at = expires_at - 86400000");
    eventually_eq(|| [api.get("/v1/links").status, session.get("").status], [401, 303]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_team_is_set_up_works_together_and_loses_a_member_without_a_terminal() {
    let server = Linkstone::new(&["serve"]).start();
    let welcome = eventually_some("the URL is printed", || {
        server.stdout().lines().find(|line| line.contains("/-/welcome/")).map(|line| line.trim().to_owned())
    });
    let [first, second] = [(); 2].map(|()| Browser::start("UTC"));
    let invite = |email: &str, role: &str| {
        first.fill("#email", email);
        first.click(&format!("#invite option[value='{role}']"));
        first.follow("#invite .primary");
        first.text("#invitation")
    };
    let join = |browser: &Browser, url: &str| {
        browser.open(url);
        browser.fill("#password", PASSWORD);
        browser.follow("main button");
        assert_eq!(browser.text("h1"), "Links");
    };

    first.open(&welcome);
    first.follow(".notice a");
    first.fill("#owner", "marketing");
    join(&first, &invite(MIA, "manager"));
    first.follow("nav a[href$=team]");
    join(&second, &invite(ADA, "editor"));

    second.fill("#destination", "https://example.com/spring");
    second.follow(".create .primary");
    eventually("her colleague sees the link", || {
        first.follow(".brand");
        first.texts(".links li").len() == 1
    });
    first.follow(".links .name");
    first.follow("button[value=disable]");
    let history = first.text(".timeline");
    assert!(history.contains(MIA) && history.contains(ADA), "{history}");

    first.follow("nav a[href$=team]");
    first.follow(&format!("[data-email='{ADA}'] .danger"));
    first.follow(".destructive");
    assert_eq!(first.texts("tbody tr").len(), 1);
    second.follow(".brand");
    assert_eq!(second.text("h1"), "Sign in");
    assert_eq!([first.errors(), second.errors()].concat(), [""; 0]);
}
