//! The team that a page acts for is part of its URL: `/-/@sales/links/…`. So each tab keeps its own.
//!
//! A URL without that part acts for the person's first team. Someone with only one team needs none.

use axum::{extract::Request, http::Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// An extension of a request whose URL named a team.
#[derive(Clone)]
pub(crate) struct TeamInUrl(pub String);

/// Runs before the router, so that no route has to know of teams.
pub(crate) async fn take_from_url(mut request: Request) -> Request {
    let target = request.uri().path_and_query().map_or("", |target| target.as_str());
    if let Some((team, rest)) = target.strip_prefix("/-/").and_then(split)
        && let Ok(uri) = format!("/-/{rest}").parse::<Uri>()
    {
        *request.uri_mut() = uri;
        request.extensions_mut().insert(TeamInUrl(team));
    }
    request
}

/// What follows `/-/` in each URL of this team.
pub(crate) fn prefix(team: &str) -> String {
    format!("@{}/", utf8_percent_encode(team, ESCAPED))
}

/// The team at the start of what follows `/-/`, and the rest.
pub(crate) fn split(url: &str) -> Option<(String, &str)> {
    let url = url.strip_prefix('@').or_else(|| url.strip_prefix("%40"))?;
    let (team, rest) = url.split_at(url.find(['/', '?']).unwrap_or(url.len()));
    let team = percent_decode_str(team).decode_utf8().ok()?;
    Some((team.into_owned(), rest.strip_prefix('/').unwrap_or(rest)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_reads_back() {
        for team in ["sales", "Büro 2", "..", "a+b@c"] {
            assert_eq!(
                split(&format!("{}links/1?a=/b", prefix(team))),
                Some((team.to_owned(), "links/1?a=/b"))
            );
        }
        assert_eq!(split("@sales?q=a"), Some(("sales".to_owned(), "?q=a")));
        assert_eq!(split("links/@sales"), None);
    }
}
