//! QR codes, read back by a scanner that shares no code with the service.

use std::{fs, path::Path};

use linkstone_tests::{Deployment, program, run, scratch_dir};

fn scan(picture: &Path) -> String {
    run(program("zbarimg").args(["--quiet", "--raw", "--nodbus"]).arg(picture))
}

#[test]
#[ignore = "needs zbarimg and rsvg-convert"]
fn a_qr_code_decodes_to_its_short_url() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--base-url", "https://example.com/s"]);
    let dir = scratch_dir();
    let [png, svg] = ["qr.png", "qr.svg"].map(|name| dir.path().join(name));
    for alias in ["Spring", &"x".repeat(64)] {
        let body = serde_json::json!({"alias": alias, "destination": "https://example.org/"});
        let link = server.admin.create(body);
        let fetch = |route: &str, content_type| {
            let answer = server.admin.get(&link.route(route)).expect(200);
            assert_eq!(answer.header("content-type"), Some(content_type));
            answer.body
        };
        let bytes = "application/octet-stream";
        let plain = server.admin.request("GET", &link.route("/qr.png")).header("Accept", bytes).send();
        assert_eq!(
            (plain.header("content-type"), &plain.body),
            (Some(bytes), &fetch("/qr.png", "image/png"))
        );
        for size in ["", "?size=64", "?size=333"] {
            fs::write(&png, fetch(&format!("/qr.png{size}"), "image/png")).unwrap();
            assert_eq!(scan(&png), format!("https://example.com/s/{alias}"), "PNG{size}");

            fs::write(&svg, fetch(&format!("/qr.svg{size}"), "image/svg+xml")).unwrap();
            run(program("rsvg-convert").arg(&svg).arg("--output").arg(&png));
            assert_eq!(scan(&png), format!("https://example.com/s/{alias}"), "SVG{size}");
        }
    }
}

#[test]
fn the_size_is_bounded() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    for size in ["63", "2049", "-1", "large"] {
        let answer = server.admin.get(&link.route(&format!("/qr.png?size={size}")));
        assert_eq!(answer.expect_problem(422, "invalid_parameter"), "size must be a number from 64 to 2048");
    }
}
