//! An import that is not sure writes nothing and asks, and each answer that it offers works.

use linkstone_tests::{Deployment, on_both_deployments};
use serde_json::json;

use super::{counts, exported, import, listed, location, post, run_import};

on_both_deployments!(links_of_an_unknown_host_wait_until_it_is_added_or_another_is_named);

const BY_CASE: &str = "keyword,url,timestamp\nfine,https://example.com/,\naB,https://example.com/1,\nAb,https://example.com/2,\n";

#[test]
fn a_column_is_named_on_the_command_line_or_in_the_query() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let file = "Kennung,URL,Handy\nmenu,https://example.com/menu,https://m.example.com/\n";
    let asked = run_import(&server, file, &[]);
    assert!(asked.code == Some(1) && asked.stderr.contains("`--column alias=Kennung`"), "{}", asked.stderr);
    let detail = post(&server.admin, "column=alias=Kennung", file).expect_problem(422, "column_needed");
    assert!(detail.contains("line 2") && detail.contains("ignore=Handy"), "{detail}");
    post(&server.admin, "column=colour=Handy", file).expect_problem(422, "invalid_parameter");
    assert_eq!(run_import(&server, file, &["--column", "Kennung"]).code, Some(2));
    assert_eq!(exported(&server.admin).len(), 0);

    let flags = ["--column", "alias=Kennung", "--column", "ios=3", "--editable"];
    let preview = run_import(&server, file, &[flags.as_slice(), &["--dry-run"]].concat()).stdout;
    assert!(preview.contains("column: ios=Handy"), "{preview}");
    assert_eq!(run_import(&server, file, &flags).code, Some(0));
    let menu = listed(&server.admin, "menu");
    assert_eq!(json!([menu["editable"], menu["rules"][0]["if"]]), json!([true, {"os": ["ios"]}]));
}

#[test]
fn a_guess_at_the_encoding_writes_nothing() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let file = b"alias;url\nfine;https://example.com/\ncity;https://example.com/\xa3\xf3d\x9f\n";
    assert!(post(&server.admin, "", file).expect_problem(422, "encoding_needed").contains("line 3"));
    assert_eq!(exported(&server.admin).len(), 0);
}

fn links_of_an_unknown_host_wait_until_it_is_added_or_another_is_named(deployment: &Deployment) {
    let server = deployment.serve(&["--base-url", "https://s.example"]);
    let file = "short url,url,clicks\ngo.example/a,https://example.com/a,5\nbit.ly/b,https://example.com/b,\n\
                www.s.example/c,https://example.com/c,\n";
    let detail = post(&server.admin, "", file).expect_problem(422, "domain_needed");
    assert!(detail.contains("here: go.example (1 link);") && detail.contains("--add-domains"), "{detail}");
    let ada = server.visitor.with_token(&deployment.token("ada", "write"));
    post(&ada, "add_domains=true", file).expect(403);

    let preview = import(&server.admin, "add_domains=true&dry_run=true", file);
    assert_eq!(preview["preview"][0]["short_url"], "https://go.example/a");
    assert!(!deployment.linkstone(&["domain", "list"]).run().contains("go.example"));
    assert_eq!(exported(&server.admin).len(), 0);

    assert_eq!(run_import(&server, file, &["--add-domains"]).code, Some(0));
    assert_eq!(location(&server, "go.example", "a").as_deref(), Some("https://example.com/a"));
    assert_eq!(location(&server, "s.example", "b").as_deref(), Some("https://example.com/b"));
    assert_eq!(counts(&import(&server.admin, "", file)), [0, 3, 0]);
}

#[test]
fn before_the_first_link_an_import_can_make_the_domain_tell_case_apart() {
    let deployment = Deployment::embedded();
    let mut server = deployment.serve(&["--base-url", "https://s.example"]);
    let detail = post(&server.admin, "", BY_CASE).expect_problem(422, "alias_case_conflict");
    assert!(detail.contains(r#""aB" (line 3) and "Ab" (line 4)"#), "{detail}");
    assert!(detail.contains("`--alias-case sensitive`"), "{detail}");
    import(&server.admin, "dry_run=true&alias_case=sensitive", BY_CASE);
    post(&server.admin, "", BY_CASE).expect_problem(422, "alias_case_conflict");

    assert_eq!(run_import(&server, BY_CASE, &["--alias-case", "sensitive"]).code, Some(0));
    server.restart();
    assert_eq!(location(&server, "s.example", "Ab").as_deref(), Some("https://example.com/2"));
}

#[test]
fn after_the_first_link_the_rows_that_clash_can_be_left_out() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    server.admin.link("first");
    let detail =
        post(&server.admin, "alias_case=sensitive", BY_CASE).expect_problem(422, "alias_case_conflict");
    assert!(detail.contains("cannot change") && detail.contains("`--skip-clashes`"), "{detail}");
    assert!(
        run_import(&server, BY_CASE, &["--skip-clashes"]).stdout.contains("1 created, 0 unchanged, 2 failed")
    );
    server.visitor.visit("aB").expect(404);
}
