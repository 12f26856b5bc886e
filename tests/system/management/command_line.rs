//! The same from a machine that has no store.

use linkstone_tests::{ADMIN_TOKEN, Deployment, Linkstone, eventually_eq};
use serde_json::json;

#[test]
fn each_command_works_through_a_server_and_prints_what_it_does_on_the_store() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let remote = |line: &str| {
        Linkstone::new(&words(line)).env("LINKSTONE_URL", server.url()).env("LINKSTONE_TOKEN", ADMIN_TOKEN)
    };

    remote("domain add go.example --owners sales --alias-case sensitive").run();
    let set = remote("domain set go.example --also old.example --root-url https://example.com/").json();
    assert_eq!(json!([set["owners"], set["also"]]), json!([["sales"], ["old.example"]]));
    assert_eq!(remote("domain show old.example").json()["host"], "go.example");
    for (owners, expected) in [(" --owners sales", json!(["sales"])), ("", json!([]))] {
        assert_eq!(remote(&format!("domain add spare.example{owners}")).json()["owners"], expected);
        remote("domain remove spare.example").run();
    }
    assert!(remote("domain set spare.example --owners sales").fails_with(1).contains("not an added domain"));

    let owner = remote("owner set sales --may-erase --erase-expired-after 90d").json();
    assert_eq!(json!([owner["may_erase"], owner["erase_expired_after"]]), json!([true, "90d"]));
    assert_eq!(
        remote("owner set sales --erase-expired-after never").json(),
        remote("owner show sales").json()
    );
    assert_eq!(remote("owner list").json()[1]["erase_expired_after"], json!(null));

    assert!(
        remote("member set mia@example.com --owner sales --role manager").run().starts_with(&server.url())
    );
    assert_eq!(remote("member set mia@example.com --owner sales").run(), "");
    assert!(remote("user invite tom@example.com --owner sales").run().starts_with(&server.url()));
    remote("member remove tom@example.com --owner sales").run();
    remote("user invite root@example.com --admin").run();
    assert!(remote("user forget root@example.com").fails_with(1).contains("user disable"));
    for verb in ["disable", "forget"] {
        remote(&format!("user {verb} root@example.com")).run();
    }

    let made = remote("token create --owner sales --name Shop --expires 30d").json();
    let token = made["token"].as_str().unwrap();
    let as_sales =
        |line: &str| Linkstone::new(&words(line)).args(&["--url", &server.url(), "--token", token]);
    assert!(as_sales("domain list").run().contains("go.example"));
    assert!(as_sales("token list").fails_with(1).contains("insufficient_scope"));
    as_sales("link create https://example.com/ --domain go.example --external-id c-1").run();
    eventually_eq(|| server.admin.list("").len(), 1);
    assert_eq!(as_sales("link bulk erase --external-id c-1 --yes").run(), "1 link erased");
    remote(&format!("token revoke {}", made["id"].as_str().unwrap())).run();
    assert!(as_sales("domain list").fails_with(1).contains("unauthorized"));

    for line in [
        "domain list",
        "domain show go.example",
        "member list --owner sales",
        "user list",
        "user show mia@example.com",
        "audit-log",
    ] {
        assert_eq!(remote(line).run(), deployment.linkstone(&words(line)).run(), "{line}");
        assert_eq!(remote(line).json(), deployment.linkstone(&words(line)).json(), "{line}");
    }
    assert_eq!(remote("token list").json()[1]["name"], "Shop");
}

#[test]
fn the_store_stays_the_way_back_in_whatever_the_variables_say() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let create = || {
        deployment
            .linkstone(&words("token create --owner root --scope admin"))
            .env("LINKSTONE_URL", server.url())
            .env("LINKSTONE_TOKEN", "lost")
    };
    let output = create().output();
    assert!(output.code == Some(0) && output.stderr.contains("pass --url"), "{output:?}");
    assert!(create().args(&["--url", &server.url()]).fails_with(1).contains("unauthorized"));
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}
