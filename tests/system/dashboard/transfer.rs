//! The upload page and the export links.

use linkstone_tests::{ADMIN_TOKEN, Browser, Deployment, Response, eventually_eq, scratch_dir};
use serde_json::json;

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

#[test]
fn each_tab_keeps_its_own_preview() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let session = Session::of(&server, ADMIN_TOKEN);
    let previews = ["one", "two"].map(|alias| {
        let file = format!("alias,url\n{alias},https://example.com/\n");
        value_of(&upload(&session, "import", [&session.csrf, "", &file]).expect(200).text(), "preview")
    });
    for id in &previews {
        assert_has(
            &session.post("import/confirm", &[("preview", id)]).expect(200).text(),
            "The import is done",
        );
    }
    eventually_eq(|| server.admin.list(""), ["two", "one"]);
}

#[test]
#[ignore = "needs Chromium"]
fn every_question_about_a_file_is_answered_in_its_preview() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let (browser, dir) = (Browser::start("UTC"), scratch_dir());
    browser.open(&format!("{}/-/", server.url()));
    browser.fill("#token", ADMIN_TOKEN);
    browser.follow("main button");
    let preview = |file: &[u8], choose: &dyn Fn()| {
        let path = dir.path().join("links.txt");
        std::fs::write(&path, file).unwrap();
        browser.open(&format!("{}/-/import", server.url()));
        choose();
        browser.choose_file("#file", &path);
        browser.follow("form[enctype] button.primary");
    };
    let answer = |form: &str, options: &[&str]| {
        options.iter().for_each(|value| browser.click(&format!("#{form} [value='{value}']")));
        browser.follow(&format!("#{form} button"));
    };
    let asks =
        |words: &str| assert!(browser.text(".notice.warning").contains(words), "{}", browser.text("main"));
    let confirm = || {
        browser.follow("[aria-label=Summary] button");
        assert_eq!(browser.text("h1"), "The import is done");
    };
    let leads_to = |host: &str, alias: &str| {
        server.visitor.visit_request(alias).header("Host", host).send().header("location").map(str::to_owned)
    };

    let polish = b"Kod;URL;Domain\naB;https://example.com/\xa3\xf3d\x9f;go.example\nAb;https://example.com/2;go.example\n";
    preview(polish, &|| browser.click("[name=editable]"));
    asks("\"Kod\" may be");
    answer("columns", &["title=Kod", "title=Domain"]);
    assert!(browser.text("#column-note").contains("two columns"));
    answer("columns", &["alias=Kod"]);
    asks("line 2");
    answer("encodings", &["windows-1250"]);
    asks("go.example (2 links)");
    answer("add-domains", &[]);
    asks("differ only in case");
    answer("tell-case", &[]);
    assert!(server.admin.list("").is_empty());
    confirm();
    assert_eq!(leads_to("go.example", "aB").as_deref(), Some("https://example.com/%C5%81%C3%B3d%C5%BA"));
    eventually_eq(|| server.admin.get("/v1/links").json()["links"][1]["editable"].clone(), true);

    let lists =
        b"work:\n  old.example/w: https://example.com/w\nhome:\n  old.example/cD: https://example.com/1\n  \
                  old.example/Cd: https://example.com/2\n  old.example/\xb3: https://example.com/3\n";
    preview(lists, &|| browser.click("#encoding [value='windows-1250']"));
    asks("which list");
    browser.click("[name=list] [value=home]");
    answer("lists", &[]);
    asks("old.example");
    answer("elsewhere", &["default"]);
    answer("skip-clashes", &[]);
    confirm();
    assert_eq!(leads_to("localhost", "%C5%82").as_deref(), Some("https://example.com/3"));

    preview(b"name,url\nmenu,https://example.com/menu\n", &|| {});
    answer("columns", &["alias=none"]);
    confirm();
    assert_eq!(leads_to("localhost", "menu"), None);
}

#[test]
#[ignore = "needs Chromium"]
fn a_link_that_lost_its_password_opens_only_once_that_is_removed() {
    let deployment = Deployment::embedded();
    let (server, browser) = (deployment.serve(&[]), Browser::start("UTC"));
    let other = Deployment::embedded();
    let old = other.serve(&[]);
    old.admin
        .post(
            "/v1/links",
            json!({"alias": "door", "destination": "https://example.com/", "password": "tides"}),
        )
        .expect(201);
    crate::transfer::import(&server.admin, "domain=default", old.admin.get("/v1/exports").expect(200).text());
    eventually_eq(|| server.admin.list("").len(), 1);
    let id = server.admin.get("/v1/links").json()["links"][0]["id"].take();

    browser.open(&format!("{}/-/", server.url()));
    browser.fill("#token", ADMIN_TOKEN);
    browser.follow("main button");
    let page = format!("{}/-/links/{}", server.url(), id.as_str().unwrap());
    browser.open(&page);
    browser.follow("[value=enable]");
    assert!(browser.text("main").contains("first set a password, or remove it"), "{}", browser.text("main"));
    server.visitor.visit("door").expect(404);

    browser.open(&page);
    browser.click("[name=remove_password]");
    browser.follow(".fields button");
    browser.follow("[value=enable]");
    eventually_eq(|| server.visitor.visit("door").status, 302);
}
