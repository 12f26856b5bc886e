//! Setting a brand and well-known files, and getting them from any node.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{TimeDelta, Utc};
use linkstone_tests::{
    ADMIN_TOKEN, Deployment, Linkstone, Vault, on_both_deployments, on_every_deployment, scratch_dir,
    sleep_until,
};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

use super::{GO, acme, data_url, logo, on_go, png};

on_every_deployment!(they_are_set_shown_served_and_audited);
on_both_deployments!(they_come_back_from_a_backup_as_they_were_at_its_time);

fn they_are_set_shown_served_and_audited(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let admin = &server.admin;
    let files = json!({
        "apple-app-site-association": {"applinks": {"details": []}},
        "assetlinks.json": "\u{feff}[]\n",
        "security.txt": "Contact: mailto:security@example.com\n",
    });
    let shown = admin.put(GO, json!({"brand": acme(), "well_known": files})).expect(201).json();
    assert_eq!(shown["brand"], acme());
    for (name, kind, text) in [
        ("apple-app-site-association", "application/json", r#"{"applinks":{"details":[]}}"#),
        ("assetlinks.json", "application/json", "[]\n"),
        ("security.txt", "text/plain; charset=utf-8", "Contact: mailto:security@example.com\n"),
    ] {
        let path = format!("/.well-known/{name}");
        let answer = on_go(&server, &path).expect(200);
        assert_eq!((answer.header("content-type"), &*answer.text()), (Some(kind), text));
        assert_eq!(shown["well_known"][name], text);
        server.visitor.get(&path).expect(404);
    }
    assert_eq!(on_go(&server, "/favicon.ico").expect(200).body, logo(96, 96));
    server.visitor.get("/favicon.ico").expect(404);
    assert_eq!(on_go(&server, "/.well-known/other").expect(404).body, on_go(&server, "/nothing").body);

    let audit_log = || admin.get("/v1/audit-log").json();
    let entries = audit_log();
    for words in ["name Acme <&> Co", "colour #0b7285", "security.txt of 37 bytes"] {
        assert!(entries.to_string().contains(words), "{entries}");
    }
    admin.put(GO, admin.get(GO).json()).expect(200);
    assert_eq!(audit_log(), entries);

    let changes =
        json!({"brand": {"logo": null, "color": "F80", "language": "pt_br"}, "well_known": {"a.txt": "A"}});
    let changed = admin.put(GO, changes).expect(200).json();
    assert_eq!(
        changed["brand"],
        json!({"name": "Acme <&> Co", "logo": null, "color": "#ff8800", "language": "pt-BR"})
    );
    assert_eq!(changed["well_known"], json!({"a.txt": "A"}));
    on_go(&server, "/favicon.ico").expect(404);
    on_go(&server, "/.well-known/security.txt").expect(404);

    // A domain that is added again has nothing of the one that was removed.
    admin.delete(GO).expect(204);
    let again = admin.put(GO, json!({})).expect(201).json();
    assert_eq!(json!([again["brand"]["name"], again["well_known"]]), json!([null, {}]));
}

#[test]
fn what_is_wrong_is_named_and_nothing_is_written() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let svg = format!("data:image/svg+xml;base64,{}", BASE64_STANDARD.encode("<svg><script/></svg>"));
    let brands = [
        (json!({"name": "x".repeat(65)}), "brand.name is longer than 64"),
        (json!({"color": "red;}body{display:none"}), "brand.color must be"),
        (json!({"language": "jp"}), "did you mean ja?"),
        (json!({"logo": svg}), "could hold script"),
        (json!({"logo": "https://example.com/logo.png"}), "the PNG file itself"),
        (json!({"logo": data_url(b"\xff\xd8\xff\xe0")}), "not a PNG file"),
        (json!({"logo": data_url(&logo(96, 96)[..200])}), "damaged"),
        (json!({"logo": data_url(&logo(1025, 2))}), "1025 × 2 pixels"),
        (json!({"logo": data_url(&noise(0, 200))}), "larger than 128 KiB"),
        (json!({"colour": "#fff"}), "colour"),
    ];
    for (brand, cause) in brands {
        let detail = server.admin.put(GO, json!({"brand": brand})).expect_problem(422, "invalid_brand");
        assert!(detail.contains(cause), "{detail}");
    }
    let large = "x".repeat(100 * 1024);
    let files = [
        (json!({"acme-challenge": "x"}), "certificates are ordered"),
        (json!({"acme-challenge/token": "x"}), "cannot be a name"),
        (json!({"..": "x"}), "cannot be a name"),
        (json!({"": "x"}), "cannot be a name"),
        (json!({"assetlinks.json": "[1,]"}), "must be JSON"),
        (json!({"a": "\u{0}"}), "not text"),
        (json!({"a": 1}), "as text"),
        (json!({"a": large.repeat(2)}), "larger than 128 KiB"),
        (json!({"a": large, "b": large, "c": large}), "does not fit"),
        (Value::from_iter((0..17).map(|number| (number.to_string(), "x"))), "does not fit"),
    ];
    for (files, cause) in files {
        let detail =
            server.admin.put(GO, json!({"well_known": files})).expect_problem(422, "invalid_well_known");
        assert!(detail.contains(cause), "{detail}");
    }
    server.admin.get(GO).expect(404);
}

#[test]
fn no_file_is_served_as_something_that_runs_or_in_place_of_a_link() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let markup = "<!doctype html><script>document.title = 'ran'</script>";
    let names = ["page.html", "worker.js", "picture.svg", "page"];
    let files = Value::from_iter(names.map(|name| (name, markup)));
    let file = [&logo(8, 8), markup.as_bytes()].concat();
    server.admin.put(GO, json!({"brand": {"logo": data_url(&file)}, "well_known": files})).expect(201);

    let texts = names.map(|name| (format!("/.well-known/{name}"), "text/plain; charset=utf-8"));
    for (path, kind) in texts.into_iter().chain([("/favicon.ico".to_owned(), "image/png")]) {
        let answer = on_go(&server, &path).expect(200);
        let headers = ["content-type", "x-content-type-options", "content-security-policy"];
        assert_eq!(
            headers.map(|name| answer.header(name)),
            [kind, "nosniff", "default-src 'none'; sandbox"].map(Some)
        );
    }
    let docs = server.admin.link_with("docs", json!({"domain": "go.example", "forward_path": true}));
    on_go(&server, "/docs").expect_redirect(&docs);
    for path in ["/docs/favicon.ico", "/docs/.well-known/page"] {
        on_go(&server, path).expect(302);
    }
    assert!(
        on_go(&server, "/.well-known/acme-challenge/page").expect(404).text().contains("no such challenge")
    );
}

#[test]
fn a_page_of_domains_ends_early_when_their_files_are_large() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let text = "x".repeat(128 * 1024);
    let body = json!({"brand": {"logo": data_url(&noise(1, 170))}, "well_known": {"a": text, "b": text}});
    for number in 1..=7 {
        server.admin.put(&format!("/v1/domains/d{number}.example"), body.clone()).expect(201);
    }
    let first = server.admin.get("/v1/domains").expect(200).json();
    assert_eq!(first["domains"].as_array().unwrap().len(), 1 + 6);
    let second =
        server.admin.get(&format!("/v1/domains?cursor={}", first["next_cursor"].as_str().unwrap())).json();
    assert_eq!(json!([second["domains"][0]["host"], second["next_cursor"]]), json!(["d7.example", null]));
}

#[test]
fn the_command_line_sets_them_on_the_store_and_through_a_server() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let dir = scratch_dir();
    let write = |name: &str, content: &[u8]| {
        fs::write(dir.path().join(name), content).unwrap();
        dir.path().join(name).to_str().unwrap().to_owned()
    };
    let picture = write("logo.png", &logo(40, 20));
    let text = write("security.txt", b"Contact: x\n");
    let local = |flags: &[&str]| deployment.linkstone(&["domain", "set", "default"]).args(flags);
    let remote = |flags: &[&str]| {
        let command = Linkstone::new(&["domain", "set", "default"]).args(flags);
        command.env("LINKSTONE_URL", server.url()).env("LINKSTONE_TOKEN", ADMIN_TOKEN)
    };

    local(&["--brand-name", "Acme", "--logo", &picture, "--color", "0b7285", "--well-known", &text]).run();
    assert_eq!(server.visitor.get("/favicon.ico").expect(200).body, logo(40, 20));
    let set = remote(&["--language", "de", "--logo", "", "--well-known", &format!("second={text}")]).json();
    assert_eq!(set["brand"], json!({"name": "Acme", "logo": null, "color": "#0b7285", "language": "de"}));
    assert_eq!(set["well_known"], json!({"security.txt": "Contact: x\n", "second": "Contact: x\n"}));
    local(&["--well-known", "second="]).run();
    let shown = deployment.linkstone(&["domain", "show", "default"]).run();
    assert!(shown.contains("Acme") && shown.contains("security.txt") && !shown.contains("second"), "{shown}");

    assert!(remote(&["--logo", &text]).fails_with(1).contains("not a PNG file"));
    assert!(local(&["--well-known", &picture]).fails_with(1).contains("not text"));
    assert!(local(&["--logo", "missing.png"]).fails_with(1).contains("cannot read missing.png"));
}

fn they_come_back_from_a_backup_as_they_were_at_its_time(new: &Deployment) {
    let vault = Vault::directory();
    let old = Deployment::embedded();
    let server = vault.serve(&old, &[]);
    server.admin.put(GO, json!({"brand": acme(), "well_known": {"a.txt": "first"}})).expect(201);
    let time = Utc::now();
    sleep_until(time + TimeDelta::milliseconds(20));
    let later = json!({"brand": {"logo": data_url(&logo(9, 9))}, "well_known": {"a.txt": "second"}});
    server.admin.put(GO, later).expect(200);
    let dir = scratch_dir();
    let archive = dir.path().join("archive").to_str().unwrap().to_owned();
    old.linkstone(&["backup", &archive]).run();
    drop(server);

    let earlier = Deployment::embedded();
    let from_file = Deployment::embedded();
    vault.restore(new).run();
    vault.restore(&earlier).args(&["--at", &time.to_rfc3339()]).run();
    from_file.restore(&archive);
    for (server, side, text) in [
        (vault.serve(new, &[]), 9, "second"),
        (vault.serve(&earlier, &[]), 96, "first"),
        (from_file.serve(&[]), 9, "second"),
    ] {
        assert_eq!(on_go(&server, "/favicon.ico").expect(200).body, logo(side, side));
        assert_eq!(on_go(&server, "/.well-known/a.txt").expect(200).text(), text);
    }
}

/// A picture that does not compress.
fn noise(seed: u64, side: u32) -> Vec<u8> {
    let mut random = StdRng::seed_from_u64(seed);
    png(side, side, |_, _| random.random())
}
