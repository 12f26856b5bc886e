//! Problems for someone who sees a page. The service words them for programs, with fields, headers and flags.

use linkstone_service_core::Problem;

use super::capital;
use crate::properties;

/// The fields, beside a link's properties, that the pages call by another name than the API does.
const LABELS: &[(&str, &str)] = &[
    ("email ", "Email address "),
    ("url ", "The address to post to "),
    ("q ", "The search "),
    ("also ", "Other hosts: "),
    ("owners ", "The list of teams "),
    ("root_url ", "The root URL "),
    ("not_found_url ", "The not-found URL "),
    ("brand.name ", "The name "),
    ("brand.logo ", "The logo "),
    ("brand.color ", "The colour "),
    ("brand.language ", "The language "),
    ("well_known ", "The file "),
    ("erase_expired_after ", "The time "),
];

const PHRASES: [(&str, &str); 13] = [
    ("add --unused, which is \"unused\": true in the API", "tick this box and send the form again"),
    ("; see `linkstone domain list`, or write \"default\"", ""),
    (" with `linkstone domain set`", ""),
    ("default domain's `also` list", "default domain's list of other hosts"),
    ("go with status_code 301", "go with a permanent redirect"),
    ("before expires_at", "before the expiry"),
    ("name an os, a device", "choose a system, a device"),
    ("the operator can accept these with --allow-private-destinations", ASK_FOR_PRIVATE),
    ("the operator can accept these with --allow-private-webhooks", ASK_FOR_PRIVATE),
    (
        "the operator sets --geoip-db, or --country-header with --trusted-proxies",
        "ask whoever runs this server to add one",
    ),
    (", or use --deny-hosts", ""),
    ("name another with --encoding", "choose another under Encoding"),
    ("; see `linkstone projection status`", "; try again in a moment"),
];
const ASK_FOR_PRIVATE: &str = "use a public address, or ask whoever runs this server to allow private ones";

/// One or two sentences: what is wrong, and what to do next unless the first says it.
pub(crate) fn problem(problem: &Problem) -> String {
    let detail = problem.detail.as_str();
    let own = match problem.code {
        "precondition_failed" => {
            "The link was changed while this page was open. Send the form again to apply yours."
        }
        "idempotency_key_reused" => {
            "This form has already made a link, with another password. Send it again to make a second one."
        }
        "insufficient_scope" if detail.contains("scope") => {
            "The token that you signed in with may not do this. Ask an admin for one that may, or for an account."
        }
        "rate_limited" if detail.contains("requests a second") => {
            "Too many requests came at once, so this one was not carried out. Try again in a moment."
        }
        "unavailable" => {
            "The database does not answer just now. Try again in a moment; a change may have been saved all the same."
        }
        "invalid_cursor" => "This page of the list cannot be found. Go back to its first page.",
        "invalid_range" => "This period cannot be shown. Choose a shorter one.",
        "invalid_types" => "Tick at least one thing that the feed tells of.",
        _ => "",
    };
    if !own.is_empty() {
        return own.to_owned();
    }
    let labelled = LABELS
        .iter()
        .chain(properties::LABELS)
        .find_map(|(field, label)| Some(format!("{label}{}", detail.strip_prefix(field)?)));
    format!("{}.{}", without_flags(labelled.as_deref().unwrap_or(detail)), next_step(problem))
}

/// A sentence of the service, with the page's words for what it names.
pub(crate) fn without_flags(sentence: &str) -> String {
    PHRASES.into_iter().fold(capital(sentence), |text, (theirs, ours)| text.replace(theirs, ours))
}

fn next_step(problem: &Problem) -> &'static str {
    match problem.code {
        "alias_taken" => " Choose another, or leave it empty to have one made.",
        "insufficient_scope" => " Ask one of them to do it, or to change your role.",
        "owner_suspended" => " Ask an admin to lift the suspension.",
        _ if problem.detail.ends_with("is in the past") => " Choose a later time, or leave it empty.",
        _ if problem.detail.contains("looks mistyped") => " Correct it, or copy it again from the browser.",
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use linkstone_domain::{Contradiction, PolicyViolation, Refusal};
    use linkstone_identity::Denied;

    use super::*;

    #[test]
    fn a_problem_names_the_field_as_the_page_does() {
        assert_eq!(
            problem(&Refusal::ExpiryInThePast.into()),
            "Expiry is in the past. Choose a later time, or leave it empty."
        );
        assert_eq!(problem(&Problem::invalid("alias", "is reserved")), "Alias is reserved.");
    }

    #[test]
    fn no_problem_speaks_of_what_only_programs_see() {
        let contradictions =
            [Contradiction::EditablePermanent, Contradiction::LimitedPermanent, Contradiction::StartsTooLate];
        let others = [
            Denied::Scope { needed: "write".parse().unwrap(), held: "read".parse().unwrap() }.into(),
            Problem::invalid("destination", PolicyViolation::Private("localhost".parse().unwrap())),
            Problem::invalid("cursor", "is not the next_cursor of a page"),
        ];
        for refused in contradictions.map(|cause| Refusal::Contradiction(cause).into()).iter().chain(&others)
        {
            let text = problem(refused);
            assert!(!["_", "--", "scope", "`"].iter().any(|word| text.contains(word)), "{text}");
        }
    }
}
