//! Split tests, UTM parameters, channels, the bookmarklet, and the notice of existing links.

use linkstone_tests::{ADMIN_TOKEN, Browser, Deployment, eventually, eventually_eq, on_both_deployments};
use serde_json::json;

use super::{Session, assert_has, between, encode, enter, path};

on_both_deployments!(the_form_builds_and_offers_utm_values_and_names_the_teams_links);

fn the_form_builds_and_offers_utm_values_and_names_the_teams_links(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let [ada, bob] = ["ada", "bob"].map(|owner| Session::of(&server, &deployment.token(owner, "write")));
    let typed = "https://example.com/?q=a+b%2f&utm_source=old#top";
    let fields = [("destination", typed), ("utm_source", "Podcast"), ("utm_campaign", "<b> & co")];
    let create = |nonce| ada.submit("", &[fields.as_slice(), &[("nonce", nonce)]].concat());
    assert!(!create("1").contains("Your team already"));
    let link = server.admin.get("/v1/links").json()["links"][0].take();
    let destination = "https://example.com/?q=a+b%2f&utm_source=Podcast&utm_campaign=%3Cb%3E%20%26%20co#top";
    assert_eq!(link["destination"], destination);

    let page = ada.page("");
    assert_has(&between(&page, "id=\"utm_source-values\"", "</datalist>"), "\"Podcast\"");
    assert_has(&between(&page, "id=\"utm_campaign-values\"", "</datalist>"), "&#60;b&#62; &#38; co");
    let alias = link["alias"].as_str().unwrap();
    for page in ["", "existing"].map(|page| format!("{page}?{}", encode(&fields))) {
        assert_has(&between(&ada.page(&page), "Your team already has a link", "</ul>"), alias);
        assert!(!bob.page(&page).contains(alias));
    }
    assert!(!bob.page("").contains("Podcast"));
    assert_has(&between(&create("2"), "Your team already had a link", "</ul>"), alias);

    let here = format!("links/{}", link["id"].as_str().unwrap());
    let short_url = link["short_url"].as_str().unwrap();
    let page = ada.page(&format!("{here}?channel=Radio"));
    for source in ["radio", "podcast", "newsletter"] {
        assert_has(&page, &format!("data-copy=\"{short_url}?utm_source={source}\""));
        assert_has(&page, &format!("qr.svg?source={source}\""));
    }
    let page = ada.page(&format!("{here}?{}", encode(&[("channel", "a&b")])));
    assert!(page.contains("Use up to 32") && !page.contains("source=a"), "{page}");
}

#[test]
fn only_the_values_of_the_newest_links_are_offered_and_the_most_used_first() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let source = |n: usize| match n {
        0..100 => "old".to_owned(),
        100..110 => "often".to_owned(),
        599 => "x".repeat(101),
        _ => format!("once-{n}"),
    };
    let links =
        (0..600).map(|n| json!({"destination": format!("https://example.com/?utm_source={}", source(n))}));
    server.admin.post("/v1/links/batch", json!({"links": Vec::from_iter(links)})).expect(200);
    let expected = [105].into_iter().chain((580..599).rev()).map(source);
    eventually_eq(
        || server.admin.get("/v1/utm").json()["utm_source"].take(),
        json!(Vec::from_iter(expected)),
    );
}

#[test]
#[ignore = "needs Chromium"]
fn a_split_is_made_tried_and_won_without_the_script() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let browser = Browser::without_scripts();
    enter(&browser, &server, "");
    browser.fill("#destination", "https://example.com/a");
    browser.click(".create summary");
    browser.click("#editable [value=yes]");
    browser.click("#rules summary");
    browser.fill("[name=rule_percent]", "a third");
    browser.fill("[name=rule_destination]", "https://example.com/b");
    browser.click("#utm summary");
    browser.fill("#utm_medium", "print");
    browser.follow(".create .primary");
    assert_has(&browser.text("#rules-note"), "whole number");
    browser.fill("[name=rule_percent]", "30 %");
    browser.follow(".create .primary");
    browser.follow(".reveal a");
    assert_eq!(browser.texts(".split dd"), ["30%", "0", "0", "70%", "0", "0"]);

    browser.follow("#try button");
    assert_has(
        &browser.text("#trial"),
        "30 times in 100 to https://example.com/b?utm_medium=print, by rule 1; 70 times",
    );
    browser.follow(".split a");
    browser.follow(".dialog .primary");
    assert_has(&browser.text("#news"), "example.com/b?utm_medium=print has won");
    assert_eq!(
        (browser.value("#destination").as_str(), browser.texts(".split").len()),
        ("https://example.com/b?utm_medium=print", 0)
    );
}

#[test]
fn no_winner_is_chosen_for_a_fixed_link_or_from_a_page_that_is_out_of_date() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let admin = Session::of(&server, ADMIN_TOKEN);
    let rules = json!([{"if": {"percent": 50}, "destination": "https://example.com/b"}]);
    let link = server.admin.link_with("test", json!({"rules": rules, "editable": true}));
    let ask = path(&link, "/winner?version=1&share=1");
    let question = admin.page(&ask);
    server.admin.enforce(&link, "freeze");
    for answer in [admin.get(&ask), admin.answer(&path(&link, "/winner"), &question, &[])] {
        let page = admin.with_cookies_of(&answer.expect(303)).page(&path(&link, ""));
        assert_has(&page, "no winner was chosen");
        assert!(page.contains("goes on for good") && !page.contains("Make the winner"), "{page}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_bookmarklet_fills_in_the_form_also_through_a_sign_in() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let old = server.admin.link("old");
    let browser = Browser::start("UTC");
    enter(&browser, &server, "");
    browser.fill("#destination", &old.destination);
    eventually("the notice comes while typing", || browser.text("#existing").contains("/old"));
    browser.follow("[href$=account]");

    // The script is run as a browser would run it, on a made-up page.
    let code = browser.script(
        "return decodeURIComponent(document.querySelector('#shorten-this').href.slice('javascript:'.length))",
    );
    let url = browser.script(&format!(
        "let opened;
         ((open, location, document) => {{ {} }})(url => opened = url, {{href: 'https://example.com/ü?a=1&b=%20#c'}}, {{title: 'Tea & <cake>\\n50%'}});
         return opened",
        code.as_str().unwrap()
    ));
    browser.clear_cookies();
    enter(&browser, &server, super::inside(url.as_str().unwrap()));
    // The draft from before does not take its place.
    assert_eq!(browser.value("#destination"), "https://example.com/ü?a=1&b=%20#c");
    assert_eq!(browser.value("#title"), "Tea & <cake> 50%");
    browser.assert_focus("#destination");
    browser.follow(".create .primary");
    eventually_eq(|| server.admin.list("q=cake").len(), 1);
    assert_eq!(browser.errors(), [""; 0]);
}
