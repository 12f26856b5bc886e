//! What the pages say, and in which language.

use std::fs;

use linkstone_tests::{Deployment, Response, Server, scratch_dir};
use serde_json::json;

use super::{ARABIC, GO, acme, logo, on_go};
use crate::dashboard::between;

fn in_language(server: &Server, path: &str, languages: &str) -> Response {
    server
        .visitor
        .request("GET", path)
        .header("Host", "go.example")
        .header("Accept-Language", languages)
        .send()
}

#[test]
fn every_page_has_the_brand_and_the_visitors_language() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    server.admin.put(GO, json!({"brand": acme()})).expect(201);
    server.admin.link_with("vault", json!({"domain": "go.example", "password": "open sesame"}));
    server.admin.link_with("ticket", json!({"domain": "go.example", "max_visits": 1}));

    for (asked, language, words) in [
        ("de-AT,en;q=0.5", "de", ["Passwort", "Weiter", "Über diesen Link", "Link nicht gefunden"]),
        ("fi, es;q=0.3, en;q=0.2", "es", ["Contraseña", "Continuar", "Acerca de", "no encontrado"]),
        ("pt-PT", "pt", ["Senha", "Continuar", "Sobre este link", "não encontrado"]),
        ("ja", "ja", ["パスワード", "続行", "このリンクについて", "見つかりません"]),
        ("zh-Hans-CN", "zh", ["密码", "继续", "关于此链接", "找不到链接"]),
        ("en-GB", "en", ["Password", "Continue", "About this link", "Link not found"]),
        ("fi, *;q=0.1", "fr", ["Mot de passe", "Continuer", "À propos", "introuvable"]),
    ] {
        for (path, word) in ["/vault", "/ticket", "/ticket+", "/nothing"].into_iter().zip(words) {
            let answer = in_language(&server, path, asked);
            let page = answer.text();
            let root = format!("<html lang=\"{language}\" dir=\"ltr\">");
            for text in [word, &root, "Acme &#60;&#38;&#62; Co", "#0b7285", "<img src=\"/favicon.ico?v="] {
                assert!(page.contains(text), "no {text} in {page}");
            }
            assert!(page.len() < 2500 && !page.contains("<script"), "{page}");
            assert_eq!(answer.header("content-language"), Some(language));
            assert!(
                answer
                    .headers
                    .iter()
                    .any(|(name, value)| name == "vary" && value.contains("Accept-Language"))
            );
        }
    }
    let wrong = server.visitor.form_request("vault", "password=guess").header("Host", "go.example").send();
    assert!(wrong.expect(403).text().contains("Ce mot de passe est incorrect."));
    let plain = server.visitor.visit("nothing").text();
    assert!(
        plain.contains("Link not found") && !plain.contains("Acme") && !plain.contains("<img"),
        "{plain}"
    );
}

#[test]
fn all_404s_of_a_domain_and_language_are_the_same_and_follow_its_brand() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    server.admin.put(GO, json!({"brand": acme()})).expect(201);
    for command in ["disable", "expire", "erase"] {
        server.admin.enforce(&server.admin.link_with(command, json!({"domain": "go.example"})), command);
    }
    let whole = |path: &str, languages: &str| {
        let mut answer = in_language(&server, path, languages).expect(404);
        answer.headers.retain(|(name, _)| name != "date");
        (answer.text(), answer.headers)
    };
    let unknown = whole("/nothing", "de");
    for path in ["/disable", "/disable+", "/expire", "/erase", "/a/b/c?d=e", "/%ff", "/robots.txt"] {
        assert_eq!(whole(path, "de-CH, en;q=0.1"), unknown, "{path}");
    }

    server.admin.put(GO, json!({"brand": {"name": "Renamed"}})).expect(200);
    assert!(whole("/nothing", "de").0.contains("Renamed"));
    server.admin.put(GO, json!({"brand": null})).expect(200);
    assert_eq!(on_go(&server, "/nothing").body, server.visitor.visit("nothing").body);
}

#[test]
fn the_logo_is_beneath_the_base_path_on_the_default_domain_only() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--base-url", "https://example.com/s"]);
    for (domain, host, start) in
        [("default", "example.com", "/s/favicon.ico?"), ("go.example", "go.example", "/favicon.ico?")]
    {
        server.admin.put(&format!("/v1/domains/{domain}"), json!({"brand": acme()}));
        let get = |path: &str| server.visitor.request("GET", path).header("Host", host).send();
        let url = between(&get("/s/nothing").expect(404).text(), "<img src=\"", "\"");
        assert!(url.starts_with(start), "{url}");
        let answer = get(&url).expect(200);
        assert!(answer.body == logo(96, 96) && answer.header("cache-control").unwrap().contains("immutable"));
        assert_eq!(get(&format!("{start}v=old")).header("cache-control"), Some("public, max-age=300"));
    }
}

#[test]
fn the_plus_page_says_how_often_and_when_but_not_where_a_link_led() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    server.admin.put(GO, json!({})).expect(201);
    let link = server.admin.link_with("menu", json!({"domain": "go.example", "editable": true}));
    let edit = |body| server.admin.patch(&link.route(""), body).expect(200);
    let page = |languages| in_language(&server, "/menu+", languages).expect(200).text();

    let rule = json!({"if": {"os": ["ios"]}, "destination": "https://example.org/earlier-rule"});
    edit(json!({"destination": "https://example.org/earlier", "rules": [rule]}));
    edit(json!({"title": "Not a change of destination"}));
    assert!(page("en").contains("Changed once"));
    for number in 0..10 {
        edit(json!({"destination": format!("https://example.org/earlier-{number}")}));
    }
    let rules = json!([
        {"if": {"device": ["mobile", "tablet"], "language": ["de"]}, "destination": "https://example.org/app"},
        {"if": {"percent": 30}, "destination": "https://example.org/b"},
    ]);
    edit(json!({"destination": "https://example.org/now", "rules": rules}));

    for (languages, texts) in [
        (
            "en",
            [
                "Changed 12 times",
                "and 2 earlier",
                "for device mobile or tablet, language de",
                "for 30% of visitors",
            ],
        ),
        (
            "de",
            [
                "12-mal geändert",
                "und 2-mal davor",
                "für Gerät Smartphone oder Tablet, Sprache de",
                "für 30\u{a0}% der Besucher",
            ],
        ),
    ] {
        let page = page(languages);
        assert!(texts.iter().all(|text| page.contains(text)), "{page}");
        assert!(page.contains("example.org/now") && !page.contains("org/earlier"), "{page}");
        assert_eq!(page.matches("<time ").count(), 10 + 1, "{page}");
    }
}

#[test]
fn an_operator_adds_and_corrects_languages_and_hears_of_a_bad_file() {
    let deployment = Deployment::embedded();
    let dir = scratch_dir();
    let flags = ["--languages-dir", dir.path().to_str().unwrap()];
    fs::write(dir.path().join("ar.ftl"), ARABIC).unwrap();
    fs::write(dir.path().join("de.ftl"), "not-found-title = Hier ist <b>nichts</b>\n").unwrap();
    let server = deployment.serve(&flags);
    server.admin.put(GO, json!({"brand": {"language": "ar"}})).expect(201);

    let arabic = on_go(&server, "/nothing").text();
    assert!(arabic.contains("lang=\"ar\" dir=\"rtl\"") && arabic.contains("الرابط غير موجود"), "{arabic}");
    let german = in_language(&server, "/nothing", "de").text();
    assert!(german.contains("Hier ist &#60;b&#62;nichts") && german.contains("Tippfehler"), "{german}");
    assert!(server.log().contains("the language ar lacks these messages"));
    server.terminate();

    fs::write(dir.path().join("nl.ftl"), "continue = Doorgaan\nabout-title = { $\n").unwrap();
    let said = deployment.linkstone(&["serve"]).args(&flags).fails_with(1);
    assert!(said.contains("nl.ftl: line 2"), "{said}");
}
