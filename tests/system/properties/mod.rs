//! What visitors get from links that do more than lead to one URL, and what is left of a link that is erased.

mod erasure;
mod limits;
mod passwords;
mod paths;
mod rules;
mod splits;

use linkstone_tests::{BROWSER, Client, Response};

const IPHONE: &str =
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148";

fn guess(visitor: &Client, path: &str, password: &str) -> Response {
    let form =
        url::form_urlencoded::Serializer::new(String::new()).append_pair("password", password).finish();
    let request = visitor.request("POST", path).header("User-Agent", BROWSER);
    request.body("application/x-www-form-urlencoded", form).send()
}

#[track_caller]
fn location(answer: Response) -> String {
    answer.header("location").unwrap_or_else(|| panic!("{} is no redirect", answer.status)).to_owned()
}

/// Nothing in the answer tells that a link exists.
#[track_caller]
fn assert_as_unknown(visitor: &Client, alias: &str) {
    let seen =
        |answer: Response| (answer.status, answer.header("cache-control").map(str::to_owned), answer.text());
    for suffix in ["", "+", ".", "/deeper"] {
        assert_eq!(
            seen(visitor.visit(&format!("{alias}{suffix}"))),
            seen(visitor.visit("unknown")),
            "{suffix}"
        );
    }
    assert_eq!(seen(guess(visitor, &format!("/{alias}"), "x")), seen(guess(visitor, "/unknown", "x")));
    let form = |alias| visitor.form_request(alias, &format!("form={:032}", 1)).send();
    assert_eq!(seen(form(alias)), seen(form("unknown")));
}
