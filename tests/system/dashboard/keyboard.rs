//! Working without a mouse.

use linkstone_tests::{
    Browser, Deployment, eventually_eq,
    key::{ENTER, HOME, RIGHT, TAB},
};

use super::{assert_has, enter};
use crate::bulk::many_links;

/// Presses Tab until the focus is on such an element, and checks on the way that the focus can be seen.
#[track_caller]
fn tab_to(browser: &Browser, selector: &str) {
    let question = format!(
        "const node = document.activeElement;
         return [node.matches({selector:?}), node === document.body || getComputedStyle(node).outlineStyle !== 'none']"
    );
    for _ in 0..60 {
        browser.press(TAB);
        let answer = browser.script(&question);
        assert_eq!(answer[1], true, "the focus is not seen on the way to {selector}");
        if answer[0] == true {
            return;
        }
    }
    panic!("Tab does not reach {selector}");
}

#[test]
#[ignore = "needs Chromium"]
fn a_link_is_made_read_and_ended_by_keyboard() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let browser = Browser::start("UTC");
    let send = |text: &str| browser.leave(|| browser.press(&format!("{text}{ENTER}")));
    enter(&browser, &server, "");
    browser.assert_focus("#destination");
    send("https://example.com/");
    browser.assert_focus(".reveal");
    browser.press(TAB);
    browser.assert_focus(".reveal [data-copy]");
    send(TAB);

    tab_to(&browser, "[href$='range=7d']");
    send("");
    browser.assert_focus("[href$='range=7d']");
    tab_to(&browser, ".chart");
    let days = browser.texts(".short td:first-child");
    assert_eq!(browser.text(".reading"), format!("{}: 0 clicks", days[0]));
    browser.press(&format!("{HOME}{RIGHT}"));
    assert_has(&browser.text(".reading"), &days[5]);
    browser.tap(".chart g:nth-of-type(4) .slot");
    assert_has(&browser.text(".reading"), &days[3]);

    tab_to(&browser, "#reason");
    send("Sold out");
    browser.assert_focus("#enforcement");
    tab_to(&browser, "[value=expire]");
    send("");
    browser.assert_focus("#reason");
    send("Over");
    browser.assert_focus("#news");
    assert_eq!(browser.text(".heading .badge"), "Expired");
}

#[test]
#[ignore = "needs Chromium"]
fn the_list_goes_back_page_by_page() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    many_links(&server.admin, 60);
    eventually_eq(|| server.admin.list("limit=1"), ["other"]);
    let browser = Browser::start("UTC");
    enter(&browser, &server, "?tag=spring");
    let turn = |way: &str| {
        let left = browser.texts(".links .name");
        browser.follow(&format!("[rel={way}]"));
        left
    };
    let [first, second] = ["next"; 2].map(turn);
    assert_eq!([turn("prev").len(), browser.texts("[rel=next]").len()], [10, 1]);
    assert_eq!(turn("prev"), second);
    assert_eq!((browser.texts(".links .name"), browser.texts("[rel=prev]").len()), (first, 0));
}

#[test]
#[ignore = "needs Chromium"]
fn newer_skips_no_link_that_was_made_meanwhile_and_the_keyboard_is_where_it_is_needed() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    many_links(&server.admin, 30);
    eventually_eq(|| server.admin.list("limit=1"), ["other"]);
    let browser = Browser::start("UTC");
    enter(&browser, &server, "?q=example");
    browser.assert_focus("[name=q]");
    browser.press(".com");
    assert_eq!(browser.value("[name=q]"), "example.com");

    let first = browser.texts(".links .name");
    tab_to(&browser, ".above a");
    browser.leave(|| browser.press(ENTER));
    for alias in ["new-1", "new-2"] {
        server.admin.link(alias);
    }
    eventually_eq(|| server.admin.list("limit=1"), ["new-2"]);
    browser.follow("[rel=prev]");
    assert_eq!(browser.texts(".links .name"), first);
    browser.follow("[rel=prev]");
    assert_has(&browser.text(".links .name"), "/new-2");

    // Half of a date is no value, and stops the form. So it must not be out of sight.
    browser.fill("#destination", "https://example.com/");
    browser.click(".create summary");
    browser.script("document.querySelector('#expires_at').focus()");
    browser.press("01");
    browser.click(".create summary");
    browser.click(".create .primary");
    browser.assert_focus("#expires_at");
}
