//! The upload page and the export links.

use linkstone_tests::{ADMIN_TOKEN, Deployment, Response, eventually_eq};

use super::{Session, assert_has, value_of};

const FILE: &str = "alias,url,title\nspring,https://example.com/spring,<b>Sale\nbad,ftp://example.com/,\n";

fn upload(session: &Session, path: &str, [csrf, domain, file]: [&str; 3]) -> Response {
    let parts = [("csrf\"", csrf), ("domain\"", domain), ("file\"; filename=\"old.csv\"", file)].map(
        |(name, value)| format!("--cut\r\nContent-Disposition: form-data; name=\"{name}\r\n\r\n{value}\r\n"),
    );
    session
        .request("POST", path)
        .body("multipart/form-data; boundary=cut", parts.concat() + "--cut--\r\n")
        .send()
}

#[test]
fn a_preview_writes_nothing_until_its_owner_confirms_it() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    deployment.linkstone(&["domain", "add", "go.example"]).run();
    let (session, other) =
        (Session::of(&server, ADMIN_TOKEN), Session::of(&server, &deployment.token("other", "write")));

    let preview = upload(&session, "import", [&session.csrf, "go.example", FILE]).expect(200).text();
    for text in ["Import 1 link<", "Line 3", "go.example/spring", "&#60;b&#62;Sale"] {
        assert_has(&preview, text);
    }
    let (id, domain) = (value_of(&preview, "preview"), value_of(&preview, "domain"));
    let confirm =
        |session: &Session| session.post("import/confirm", &[("preview", &id), ("domain", &domain)]);
    confirm(&other).expect(410);
    assert!(server.admin.list("").is_empty());

    assert_has(&confirm(&session).expect(200).text(), "The import is done");
    eventually_eq(|| server.admin.list("domain=go.example"), ["spring"]);
    assert_has(&confirm(&session).expect(410).text(), "choose it again");
    for format in ["csv", "jsonl"] {
        assert_has(&session.page(&format!("export?format={format}")), "http://go.example/spring");
        assert!(!other.page(&format!("export?format={format}")).contains("spring"));
    }
}

#[test]
fn what_comes_before_the_file_is_bounded() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let session = Session::of(&server, ADMIN_TOKEN);
    let parts = [("csrf", &*session.csrf), ("domain", ""), ("file", FILE)].map(|(name, value)| {
        format!("--cut\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n")
    });
    let send = |preamble_bytes| {
        let body = format!("{}\r\n{}--cut--\r\n", "x".repeat(preamble_bytes), parts.concat());
        session.request("POST", "import").body("multipart/form-data; boundary=cut", body).send()
    };
    send(10).expect(200);
    send(4 << 20).expect(400);
}

#[test]
fn an_upload_is_checked_like_any_form_and_may_be_large() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let (session, reader) =
        (Session::of(&server, ADMIN_TOKEN), Session::of(&server, &deployment.token("reader", "read")));
    upload(&session, "import?now=1", ["forged", "", FILE]).expect(403);
    upload(&reader, "import?now=1", [&reader.csrf, "", FILE]).expect(403);
    assert_has(
        &upload(&session, "import", [&session.csrf, "", ""]).expect(422).text(),
        "id=\"file-note\" role=\"alert\"",
    );
    assert!(server.admin.list("").is_empty());

    // Past the 2 MB to which the framework limits a body by default.
    let large: String = (0..200).map(|n| format!("https://example.com/{n:x<12000}\n")).collect();
    assert_has(
        &upload(&session, "import?now=1", [&session.csrf, "", &large]).expect(200).text(),
        "Created</dt><dd>200<",
    );
}
