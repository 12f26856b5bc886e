//! Each tab keeps its own team.

use linkstone_tests::{Browser, Deployment, eventually_eq};

use super::{PASSWORD, Session, assert_has};

#[test]
#[ignore = "needs Chromium"]
fn a_switch_in_one_tab_changes_nothing_in_another_or_in_the_history() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    Session::invited(&deployment, &server, &["mia@example.com", "--owner", "sales", "--role", "manager"]);
    deployment.linkstone(&["user", "invite", "mia@example.com", "--owner", "marketing"]).run();
    for team in ["sales", "marketing"] {
        server.visitor.with_token(&deployment.token(team, "write")).link(&format!("of-{team}"));
    }
    eventually_eq(|| server.admin.list("").len(), 2);
    let browser = Browser::start("UTC");
    let home = format!("{}/-/", server.url());
    browser.open(&home);
    browser.fill("#email", "mia@example.com");
    browser.fill("#password", PASSWORD);
    browser.follow("main .primary");
    let first = browser.tab();
    let second = browser.new_tab();
    browser.open(&home);
    browser.follow("[name=team] [value=marketing]");
    assert_eq!(browser.url(), format!("{home}@marketing/"));

    browser.switch_to(&first);
    browser.reload();
    let export = browser.script("return document.querySelector('.heading a').getAttribute('href')");
    assert_eq!(export, "/-/@sales/export?format=csv");
    browser.click("#bulk [value=expire]");
    browser.follow("#bulk [name=all]");
    assert_eq!(browser.text("#scope"), "That is every link of the team sales.");
    assert_has(&browser.text("#shown"), "/of-sales");
    browser.follow(".destructive");
    eventually_eq(|| server.admin.list("state=expired"), ["of-sales"]);

    browser.switch_to(&second);
    browser.back();
    eventually_eq(|| browser.value("[name=team]"), "sales");
    browser.fill("#destination", "https://example.com/after-back");
    browser.follow(".create .primary");
    eventually_eq(|| server.admin.list("owner=sales&state=active").len(), 1);

    // A sign-in that has ended leads back to the same team.
    browser.follow("[name=team] [value=marketing]");
    browser.switch_to(&first);
    browser.follow("[data-signs-out] button");
    assert_eq!(browser.text("h1"), "Sign in");
    browser.switch_to(&second);
    browser.follow("nav [href$=overview]");
    browser.fill("#email", "mia@example.com");
    browser.fill("#password", PASSWORD);
    browser.follow("main .primary");
    assert_eq!(browser.url(), format!("{home}@marketing/overview"));
    assert_eq!(browser.errors(), [""; 0]);
}
