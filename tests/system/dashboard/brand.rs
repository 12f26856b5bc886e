//! In a browser: an admin gives a domain its brand and files, and visitors get pages that anyone can read.

use std::fs;

use linkstone_tests::{ADMIN_TOKEN, Deployment, scratch_dir};
use serde_json::json;

use super::{Session, assert_has, enter, path, screens::Tour};
use crate::brand::{ARABIC, acme, data_url, logo};

const DEFAULT: &str = "/v1/domains/default";
const IMAGES_HAVE_LOADED: &str =
    "return document.images.length > 0 && [...document.images].every(image => image.naturalWidth > 0)";

#[test]
#[ignore = "needs Chromium"]
fn an_admin_sets_the_brand_and_the_well_known_files() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link("sale");
    let saved = || server.admin.get(DEFAULT).json();
    let dir = scratch_dir();
    let [png, svg] = ["logo.png", "logo.svg"].map(|name| dir.path().join(name));
    fs::write(&png, logo(96, 96)).unwrap();
    fs::write(&svg, "<svg xmlns='http://www.w3.org/2000/svg'/>").unwrap();
    let mut tour = Tour::new(&server);
    enter(&tour.browser, &server, "domains/default");

    tour.browser.choose_file("[type=file]", &svg);
    tour.send(
        "brand-refused",
        &[("[name='brand.name']", "Acme"), ("[name='brand.color']", "0b7285")],
        "#brand button",
    );
    assert_has(&tour.browser.text("#brand [role=alert]"), "The logo is SVG");
    // What someone else sets meanwhile stays.
    server.admin.put(DEFAULT, json!({"brand": {"language": "de"}})).expect(200);
    tour.browser.choose_file("[type=file]", &png);
    tour.browser.follow("#brand button");
    assert_eq!(
        saved()["brand"],
        json!({"name": "Acme", "logo": data_url(&logo(96, 96)), "color": "#0b7285", "language": "de"})
    );

    tour.browser.fill("#file", "assetlinks.json");
    tour.browser.fill("#well_known", "[\n");
    tour.browser.follow("#well-known button");
    assert_has(&tour.browser.text("#well-known [role=alert]"), "must be JSON");
    tour.browser.fill("#well_known", "[\n]");
    tour.browser.follow("#well-known button");
    assert_eq!(server.visitor.get("/.well-known/assetlinks.json").text(), "[\n]");
    tour.browser.follow("#well-known a");
    assert_eq!(tour.browser.value("#well_known"), "[\n]");
    assert_eq!(tour.browser.script(IMAGES_HAVE_LOADED), true);
    tour.check("brand");
    tour.browser.follow("#well-known [name=remove]");

    tour.browser.open(&format!("{}/-/{}", server.url(), path(&link, "")));
    tour.check("link-branded");
    tour.browser.open(&format!("{}/-/domains/default", server.url()));
    tour.browser.click("[name=remove_logo]");
    tour.browser.follow("#brand button");
    let saved = saved();
    assert_eq!(
        json!([saved["brand"]["name"], saved["brand"]["logo"], saved["well_known"]]),
        json!(["Acme", null, {}])
    );
    tour.finish();
}

#[test]
fn an_upload_from_another_page_changes_nothing() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let session = Session::of(&server, ADMIN_TOKEN);
    let send = |csrf: &str| {
        let field = |name, value| {
            format!("--x\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n")
        };
        let body = field("csrf", csrf) + &field("brand.name", "Acme") + "--x--\r\n";
        let answer = session
            .request("POST", "domains/default/brand")
            .body("multipart/form-data; boundary=x", body)
            .send();
        (answer.status, server.admin.get(DEFAULT).json()["brand"]["name"].take())
    };
    assert_eq!(send("wrong"), (403, json!(null)));
    assert_eq!(send(&session.csrf), (303, json!("Acme")));
}

#[test]
#[ignore = "needs Chromium"]
fn visitors_pages_pass_axe_in_any_colour_and_direction() {
    let deployment = Deployment::embedded();
    let dir = scratch_dir();
    fs::write(dir.path().join("ar.ftl"), ARABIC).unwrap();
    let server = deployment.serve(&["--languages-dir", dir.path().to_str().unwrap()]);
    server.admin.link_with("vault", json!({"password": "open sesame"}));
    server.admin.link_with("ticket", json!({"max_visits": 9}));
    let menu = server.admin.link_with("menu", json!({"editable": true}));
    let long = format!("https://example.org/{}", "spring-campaign/".repeat(6));
    let rules = json!([
        {"if": {"os": ["ios", "android"], "language": ["de"]}, "destination": long},
        {"if": {"percent": 30}, "destination": "https://example.org/b"},
    ]);
    server.admin.patch(&menu.route(""), json!({"rules": rules})).expect(200);

    let mut tour = Tour::new(&server);
    let wide = json!({"name": "W".repeat(64), "logo": data_url(&logo(1000, 100)), "color": "#ffdd00"});
    for (name, brand, language, paths) in [
        ("plain", json!(null), "en", &["nothing", "vault"][..]),
        ("acme", acme(), "de", &["nothing", "ticket", "menu+", "vault"]),
        ("rtl", json!({"color": "#777"}), "ar", &["nothing", "menu+", "ticket"]),
        ("wide", wide, "ja", &["menu+", "ticket"]),
        ("white", json!({"name": null, "color": "#fff"}), "zh", &["ticket"]),
        ("black", json!({"color": "#000"}), "fr", &["vault"]),
    ] {
        server.admin.put(DEFAULT, json!({"brand": brand})).expect(200);
        tour.browser.speak(language);
        for path in paths {
            tour.browser.open(&format!("{}/{path}", server.url()));
            assert_eq!(tour.browser.script("return document.documentElement.lang"), language);
            assert_eq!(tour.browser.script(IMAGES_HAVE_LOADED), name != "plain");
            tour.browser.resize(320, 900);
            assert_eq!(
                tour.browser.script("return document.documentElement.scrollWidth <= innerWidth"),
                true,
                "{name} {path}"
            );
            tour.check(&format!("visitor-{name}-{path}"));
        }
    }
    tour.send("visitor-wrong-password", &[("#password", "guess")], "button");
    let errors = tour.browser.errors();
    assert!(errors.iter().all(|error| error.contains("404") || error.contains("403")), "{errors:?}");
    tour.finish();
}
