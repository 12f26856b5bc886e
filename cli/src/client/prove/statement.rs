//! Verifying a statement, and what two of them prove together.

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use linkstone_api_types::{LinkClaims, SigningKeyView};
use serde_json::{Value, json};

/// Returns its claims, and the key that has signed them.
pub fn verify(statement: &str, keys: &[SigningKeyView]) -> Result<(LinkClaims, SigningKeyView)> {
    let [header, claims, signature] = Vec::from_iter(statement.split('.'))[..] else {
        bail!("it is not a JWS")
    };
    let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).context("it is not a JWS");
    let fields: Value = serde_json::from_slice(&decode(header)?)?;
    let key = keys.iter().find(|key| fields["kid"] == key.kid).context("its key is not listed")?;
    let signed = format!("{header}.{claims}");
    let outcome =
        UnparsedPublicKey::new(&ED25519, decode(&key.x)?).verify(signed.as_bytes(), &decode(signature)?);
    ensure!(outcome.is_ok(), "its signature is wrong");
    Ok((serde_json::from_slice(&decode(claims)?)?, key.clone()))
}

/// Whether a visit's `Location` agrees with the claims. A protected link must show its page first.
pub fn leads_to(claims: &LinkClaims, location: Option<&str>) -> bool {
    claims.destination.as_deref() == location
        || claims.rules.iter().any(|rule| Some(rule.destination.as_str()) == location)
}

/// Why both cannot be true of a link that keeps its promise. The text goes on from "the earlier statement".
pub fn contradiction(earlier: &LinkClaims, later: &LinkClaims) -> Option<String> {
    if earlier.id != later.id {
        return Some("is about another link, so the short URL has been given out twice".to_owned());
    }
    if earlier.version > later.version {
        return Some("has a later version, so the link has been rolled back".to_owned());
    }
    if !earlier.fixed {
        return None;
    }
    if !later.fixed {
        return Some("says that the link is fixed, and now it is editable".to_owned());
    }
    // A password hides where a link leads, and changes nothing about it.
    let before = earlier.destination.as_ref()?;
    let now = later.destination.as_ref()?;
    if before != now {
        return Some(format!("says that the link is fixed to {before}, and now it leads to {now}"));
    }
    if json!(earlier.rules) != json!(later.rules) {
        return Some("says that the link is fixed, and its rules have changed".to_owned());
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claims(differences: Value) -> LinkClaims {
        let mut claims = json!({
            "id": uuid::Uuid::nil(), "short_url": "https://s.example/a", "destination": "https://a.example/", "fixed": true,
            "version": 2, "changes": 0, "changed_at": "2027-01-01T00:00:00Z", "iat": 0,
        });
        claims.as_object_mut().unwrap().extend(differences.as_object().unwrap().clone());
        serde_json::from_value(claims).unwrap()
    }

    #[test]
    fn whatever_changes_the_meaning_of_a_fixed_link_is_a_contradiction() {
        let rules = json!([{"if": {"os": ["ios"]}, "destination": "https://b.example/"}]);
        for later in [
            json!({"destination": "https://b.example/"}),
            json!({"rules": rules}),
            json!({"fixed": false}),
            json!({"id": uuid::Uuid::max()}),
            json!({"version": 1}),
        ] {
            assert!(contradiction(&claims(json!({})), &claims(later.clone())).is_some(), "{later}");
        }
    }

    #[test]
    fn a_password_a_new_title_and_the_edit_of_an_editable_link_are_none() {
        assert_eq!(
            contradiction(&claims(json!({})), &claims(json!({"destination": null, "version": 3}))),
            None
        );
        let edited = claims(json!({"destination": "https://b.example/", "version": 4}));
        assert_eq!(contradiction(&claims(json!({"fixed": false})), &edited), None);
    }

    #[test]
    fn the_live_redirect_must_be_one_that_was_stated() {
        assert!(leads_to(&claims(json!({})), Some("https://a.example/")));
        assert!(!leads_to(&claims(json!({})), Some("https://b.example/")));
        assert!(!leads_to(&claims(json!({})), None));
        assert!(!leads_to(&claims(json!({"destination": null})), Some("https://a.example/")));
    }
}
