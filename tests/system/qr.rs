//! QR codes, read back by a scanner that shares no code with the service.

use std::{fs, path::Path};

use linkstone_tests::{ADMIN_TOKEN, Deployment, Linkstone, program, run, scratch_dir};
use serde_json::json;

use crate::{
    brand::{GO, acme, data_url, logo, png},
    dashboard::Session,
};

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
        let body = json!({"alias": alias, "destination": "https://example.org/"});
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

/// What the picture holds, and how many of its pixels have each of these colours.
fn read<const N: usize>(file: &[u8], colors: [[u8; 3]; N]) -> (String, [usize; N]) {
    let dir = scratch_dir();
    let [png, svg] = ["qr.png", "qr.svg"].map(|name| dir.path().join(name));
    if file.starts_with(b"<svg") {
        fs::write(&svg, file).unwrap();
        run(program("rsvg-convert").arg(&svg).arg("--output").arg(&png));
    } else {
        fs::write(&png, file).unwrap();
    }
    let mut decoder = png::Decoder::new(std::io::Cursor::new(fs::read(&png).unwrap()));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info().unwrap();
    let mut samples = vec![0; reader.output_buffer_size().unwrap()];
    let channels = reader.next_frame(&mut samples).unwrap().color_type.samples();
    let count = |color: [u8; 3]| {
        samples.chunks(channels).filter(|pixel| pixel.iter().zip(color).all(|(a, b)| *a == b)).count()
    };
    (scan(&png), colors.map(count))
}

const TEAL: [u8; 3] = [0x0b, 0x72, 0x85];
const LOGO_ORANGE: [u8; 3] = [240, 90, 10];

#[test]
#[ignore = "needs zbarimg and rsvg-convert"]
fn every_kind_of_code_decodes_and_has_the_look_that_was_asked_for() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    server.admin.put(GO, json!({"brand": acme()})).expect(201);
    let link = server.admin.link_with("sale", json!({"domain": "go.example"}));
    let short_url = link.json["short_url"].as_str().unwrap();
    // The lightest grey that is allowed.
    let colors = [TEAL, [0; 3], [0x94; 3], LOGO_ORANGE];
    for (query, suffix, expected) in [
        ("", "", [true, false, false, true]),
        ("source=poster", "?utm_source=poster", [true, false, false, true]),
        ("logo=false&color=brand", "", [true, false, false, false]),
        ("logo=true&color=none", "", [false, true, false, true]),
        ("logo=false&color=none&source=Bus_1", "?utm_source=Bus_1", [false, true, false, false]),
        ("color=%23949494", "", [false, false, true, true]),
        ("color=949494&logo=false", "", [false, false, true, false]),
    ] {
        for format in ["svg", "png"] {
            let file = server.admin.get(&link.route(&format!("/qr.{format}?{query}"))).expect(200).body;
            let (text, counts) = read(&file, colors);
            assert_eq!(
                (text, counts.map(|count| count > 100)),
                (format!("{short_url}{suffix}"), expected),
                "{format} {query}"
            );
        }
    }

    let expected = (format!("{short_url}?utm_source=flyer"), true);
    let look = |file: &[u8]| {
        let (text, counts) = read(file, [TEAL, LOGO_ORANGE]);
        (text, counts.iter().all(|count| *count > 100))
    };
    let session = Session::of(&server, ADMIN_TOKEN);
    let dir = scratch_dir();
    for format in ["svg", "png"] {
        let answer =
            session.request("GET", &format!("links/{}/qr.{format}?source=flyer", link.id)).send().expect(200);
        assert!(answer.header("content-disposition").unwrap().contains(&format!("sale-flyer-qr.{format}")));
        assert_eq!(look(&answer.body), expected);

        let path = dir.path().join(format!("code.{format}"));
        let command =
            Linkstone::new(&["link", "qr", short_url, "--source", "flyer", "-o", path.to_str().unwrap()]);
        command.env("LINKSTONE_URL", server.url()).env("LINKSTONE_TOKEN", ADMIN_TOKEN).run();
        let file = fs::read(path).unwrap();
        assert_eq!((look(&file), file.starts_with(b"<svg")), (expected.clone(), format == "svg"));
    }
}

#[test]
#[ignore = "needs zbarimg and rsvg-convert"]
fn a_logo_leaves_a_code_of_any_length_and_size_readable() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--base-url", "http://s.io"]);
    let lengths = [1, 8, 16, 30, 45, 64, 120, 250];
    let links = lengths.map(|length| server.admin.link(&"x".repeat(length)));
    let squares = png(64, 64, |x, y| if (x / 8 + y / 8) % 2 == 0 { [0, 0, 0, 255] } else { [255; 4] });
    for file in [png(1, 1, |_, _| [0, 0, 0, 255]), squares, logo(300, 60)] {
        server.admin.put("/v1/domains/default", json!({"brand": {"logo": data_url(&file)}})).expect(200);
        for link in &links {
            for route in ["/qr.png?size=64", "/qr.png?size=333", "/qr.svg?size=64"] {
                let file = server.admin.get(&link.route(route)).expect(200).body;
                assert_eq!(read(&file, []).0, link.json["short_url"], "{route}");
            }
        }
    }
}

#[test]
fn a_code_that_could_not_be_read_is_refused_with_the_cause() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    let get = |query: &str| server.admin.get(&link.route(&format!("/qr.svg?{query}")));
    let black = get("").expect(200).body;
    server.admin.put("/v1/domains/default", json!({"brand": {"color": "#ffdd00"}})).expect(200);
    assert_eq!(get("").expect(200).body, black);
    for (query, cause) in [
        (
            "color=brand",
            "color #ffdd00 is too light to be scanned: its contrast with white is 1.3 to 1, and must be 3 to 1",
        ),
        ("color=959595", "is 2.9 to 1"),
        ("color=%22/%3E", "hexadecimal"),
        ("logo=true", "domain has none"),
        ("logo=maybe", "true or false"),
        ("source=a%26b", "source must be"),
        (&format!("source={}", "x".repeat(33)), "source must be"),
    ] {
        let detail = get(query).expect_problem(422, "invalid_parameter");
        assert!(detail.contains(cause), "{detail}");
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
