//! A link that was closed in some way never arrives open unnoticed.

use super::{open, rows, summary};

/// What a link with this one further column arrives as, from a table and from JSON alike.
fn outcome(name: &str, value: &str) -> String {
    let table = format!("alias\turl\t{name}\na\thttps://x.test/\t{value}");
    let json = format!("\n{}", serde_json::json!({"alias": "a", "url": "https://x.test/", name: value}));
    assert_eq!(summary(&table), summary(json));
    summary(table).remove(0).trim_start_matches("2: /a https://x.test/").trim().to_owned()
}

#[test]
fn a_column_that_may_close_a_link_does_so_under_any_name() {
    for (name, closed, open) in [
        ("is_disabled", "1", "0"),
        ("disabledAt", "2026-01-01T00:00:00Z", ""),
        ("deleted_at", "2020-01-01 10:00:00", "0000-00-00 00:00:00"),
        ("ISDELETED", "TRUE", "FALSE"),
        ("Flagged as spam?", "x", "-"),
        ("unsafe", "true", "false"),
        ("Gesperrt", "ja", "nein"),
        ("secret_key", "k3y9", ""),
        ("passwordProtected", "yes", "no"),
        ("Usage limit", "5", "0"),
        ("is_enabled", "0", "1"),
        ("Published", "No", "Yes"),
        ("End date", "2020-01-01", ""),
        ("expired_at", "03/04/2045", "null"),
        ("isExpired", "true", "false"),
        ("Launch", "2045-01-01", "2020-01-01"),
        ("Starts at", "soon", "2020-01-01"),
        ("Max clicks", "a few", "0"),
    ] {
        assert_eq!(outcome(name, closed), "disabled !arrives_disabled", "{name}");
        assert_eq!(outcome(name, open), "", "{name}");
    }
}

#[test]
fn a_password_that_the_file_does_not_hold_still_guards_its_link() {
    for value in ["yes", "$2b$12$abcdefghijklmnopqrstuv", "********"] {
        assert_eq!(outcome("Password", value), "password disabled !arrives_disabled");
    }
    assert_eq!(outcome("Password", "no"), "");
}

#[test]
fn a_link_is_editable_by_its_row_or_else_by_the_choice() {
    let file = "alias,url,editable,status code\na,https://x.test/,yes,\nb,https://x.test/,no,\nc,https://x.test/,,301";
    assert_eq!(
        summary(file),
        ["2: /a https://x.test/ editable", "3: /b https://x.test/", "4: /c https://x.test/ 301"]
    );
    let choices = crate::Choices { editable: true, ..Default::default() };
    let source = crate::Source::open(std::io::Cursor::new(file.into()), &choices, super::now()).unwrap();
    assert_eq!(
        super::summary_of(source)[1..],
        ["3: /b https://x.test/", "4: /c https://x.test/ editable !invalid_status_code"]
    );
}

#[test]
fn what_may_matter_later_or_to_some_visitors_costs_a_warning() {
    for (name, value) in
        [("End date", "2045-01-01"), ("Archived", "yes"), ("hasRedirectRules", "true"), ("Rules", "none yet")]
    {
        assert_eq!(outcome(name, value), "!not_imported", "{name}");
    }
    for (name, value) in [
        ("expiredUrl", "https://x.test/gone"),
        ("Last active", "2020-01-01"),
        ("iOS", "yes"),
        ("Private notes", "ask Ines"),
        ("Assigned to", "Ines"),
    ] {
        assert_eq!(outcome(name, value), "", "{name}");
    }
    assert_eq!([outcome("Status", "Draft"), outcome("Status", "Archived")], ["disabled", "!invalid_state"]);
}

#[test]
fn starts_limits_and_passwords_arrive_as_such() {
    assert_eq!(outcome("Starts at", "1.2.2045"), "starts=2045-02-01T00:00");
    assert_eq!(outcome("valid_to", "2020-01-01"), "expires=2020-01-01T00:00");
    assert_eq!(outcome("password", "never"), "password !has_password");
    assert_eq!(
        summary("url,clicks,clicksLimit,status code\nhttps://x.test/,3,10,301\nhttps://x.test/,12,10,"),
        [
            "2: /? https://x.test/ visits=7 clicks=3 !invalid_status_code",
            "3: /? https://x.test/ expires=2030-01-01T00:00 clicks=12"
        ]
    );
}

#[test]
fn beside_real_passwords_no_is_one_too() {
    let mut source = open("url,password\nhttps://x.test/,no\nhttps://x.test/,tide\n").unwrap();
    source.hash_passwords(|| [7; 16]);
    let link = rows(&mut source).unwrap().remove(0).unwrap();
    assert!(link.properties.password.as_ref().unwrap().accepts("no"));
}

#[test]
fn beside_real_passwords_yes_opens_nothing() {
    let mut source = open("url,password\nhttps://x.test/,yes\nhttps://x.test/,tide\n").unwrap();
    source.hash_passwords(|| [7; 16]);
    let link = rows(&mut source).unwrap().remove(0).unwrap();
    assert!(!link.properties.password.as_ref().unwrap().accepts("yes"));
}

#[test]
fn links_past_a_thousand_passwords_arrive_disabled_in_each_reading() {
    let mut source = open(format!("url,password\n{}", "https://x.test/,tide\n".repeat(1001))).unwrap();
    for _ in 0..2 {
        let first_disabled =
            rows(&mut source).unwrap().into_iter().position(|row| row.unwrap().disabled.is_some());
        assert_eq!(first_disabled, Some(1000));
    }
}

#[test]
fn targets_by_system_and_country_become_rules() {
    let file = r#"{"slug": "a", "url": "https://x.test/", "createdAt": 0, "updatedAt": 0, "redirectWithQuery": true,
        "google": "https://x.test/g", "geo": {"AT": "https://x.test/de", "DE": "https://x.test/de"}}"#;
    let rules = r#"[{"if":{"os":["android"]},"destination":"https://x.test/g"},{"if":{"country":["AT","DE"]},"destination":"https://x.test/de"}]"#;
    assert_eq!(summary(file), [format!("1: /a https://x.test/ forwards {rules}")]);
    assert_eq!(outcome("iphoneURL", "itms-apps://tides"), "2: invalid_rules");
}
