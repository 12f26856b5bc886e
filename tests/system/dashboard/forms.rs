//! Making, finding and changing links.

use linkstone_tests::{ADMIN_TOKEN, Deployment, at_once, eventually_eq};
use serde_json::json;

use super::{SILENT_NODE, Session, assert_has, between, path, value_of};

#[test]
fn a_form_that_is_sent_twice_makes_one_link() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let session = Session::of(&server, ADMIN_TOKEN);
    let send = |nonce: &str, destination| {
        let answer = session.post("", &[("nonce", nonce), ("destination", destination)]).expect(303);
        answer.header("set-cookie").unwrap().to_owned()
    };
    let nonce = value_of(&session.page(""), "nonce");
    let answers = at_once(4, |_| send(&nonce, "https://example.com/a"));
    assert!(answers.iter().all(|answer| *answer == answers[0]), "{answers:?}");

    // Going back to type something else makes another, and so does the same URL in a new form.
    send(&nonce, "https://example.com/b");
    send(&value_of(&session.page(""), "nonce"), "https://example.com/a");
    eventually_eq(|| server.admin.list("").len(), 3);
}

#[test]
fn a_problem_stands_beside_its_field_and_nothing_typed_is_lost() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    server.admin.link("taken");
    let session = Session::of(&server, ADMIN_TOKEN);
    for (field, typed, status, message) in [
        ("destination", "ftp://example.com/", 422, "Destination "),
        ("alias", "taken", 409, "alias"),
        ("expires_at", "2001-01-01T00:00", 422, "Expiry is in the past."),
    ] {
        let fields = [(field, typed), ("destination", "https://example.com/"), ("title", "Kept")];
        let page = session.post("", &fields).expect(status).text();
        assert_has(&between(&page, &format!("id=\"{field}-note\" role=\"alert\">"), "<"), message);
        assert_eq!([value_of(&page, field), value_of(&page, "title")], [typed, "Kept"]);
        assert_has(&page, "<details open>");
    }
}

#[test]
fn links_are_made_on_a_chosen_domain_filtered_and_paged() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    deployment.linkstone(&["domain", "add", "go.example"]).run();
    let session = Session::of(&server, ADMIN_TOKEN);
    assert_has(&session.page(""), "No links yet");
    let fields = [
        ("destination", "https://example.com/"),
        ("domain", "go.example"),
        ("alias", "n0"),
        ("tags", "a&b, c"),
    ];
    assert_has(&session.submit("", &fields), "id=\"short-url\">http://go.example<span class=\"alias\">/n0<");
    (0..26).for_each(|n| drop(server.admin.link(&format!("n{n}"))));

    let rows = |query: &str| session.page(query).matches("class=\"name").count();
    eventually_eq(|| rows("?q=n25"), 1);
    assert_eq!(
        ["", "?domain=go.example", "?tag=a%26b", "?q=go.example/n0", "?state=disabled"].map(rows),
        [25, 1, 1, 1, 0]
    );
    assert_eq!(rows(&between(&session.page(""), "rel=\"next\" href=\"/-/", "#")), 2);
    assert_has(&session.get("?cursor=x").expect(422).text(), "The list cannot be shown");
}

#[test]
fn an_edit_touches_only_what_was_edited_and_notices_another() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link =
        server.admin.link_with("promo", json!({"expires_at": "2090-01-01T10:00:30Z", "tags": ["a, b"]}));
    let session = Session::of(&server, ADMIN_TOKEN);
    let page = session.page(&path(&link, ""));
    let (tags, expiry) = (value_of(&page, "tags"), value_of(&page, "expires_at"));
    let edit = |version: &str, title: &str| {
        session.post(
            &path(&link, ""),
            &[("version", version), ("title", title), ("tags", &tags), ("expires_at", &expiry)],
        )
    };
    edit("1", "First").expect(303);
    let conflict = edit("1", "Second").expect(412).text();
    assert_eq!(value_of(&conflict, "title"), "Second");
    edit(&value_of(&conflict, "version"), "Second").expect(303);

    let now = server.admin.get(&link.route("")).json();
    assert_eq!(
        [&now["title"], &now["tags"], &now["expires_at"]],
        [&json!("Second"), &link.json["tags"], &link.json["expires_at"]]
    );
}

#[test]
fn a_disable_is_not_called_in_force_before_every_node_has_it() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    let session = Session::of(&server, ADMIN_TOKEN);
    deployment.sql("links.db", SILENT_NODE);

    let page = session.submit(&path(&link, "/state"), &[("to", "disable")]);
    assert_has(&page, "in force by 1 Jan 2100, 00:00 at the latest");
    eventually_eq(|| between(&session.page("system"), "frozen", "</tr>").contains("Silent"), true);
    deployment.sql("links.db", "DELETE FROM leases WHERE name = 'frozen'");
    eventually_eq(|| session.page(&path(&link, "")).contains("in force on every redirect node"), true);
}

#[test]
fn the_clicks_download_has_every_figure() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    server
        .visitor
        .visit_request("promo")
        .header("Referer", "https://-2-3.example/")
        .send()
        .expect_redirect(&link);
    eventually_eq(|| server.admin.clicks(&link), 1);

    let file = Session::of(&server, ADMIN_TOKEN).get(&path(&link, "/clicks.csv?range=7d")).expect(200);
    assert_eq!(file.header("content-disposition"), Some("attachment; filename=\"promo-clicks.csv\""));
    let text = file.text();
    let (days, rest): (Vec<_>, Vec<_>) = text.lines().partition(|line| line.starts_with("day,"));
    assert_eq!((days.len(), days.iter().filter(|day| day.ends_with(",1")).count()), (7, 1));
    let expected = [
        "by,value,clicks",
        "country,ZZ,1",
        "device,desktop,1",
        "referrer,'-2-3.example,1",
        "total,people,1",
        "source,none,1",
        "total,visitors,1",
        "total,bots,0",
    ];
    assert!(expected.iter().all(|row| rest.contains(row)), "{text}");
}
