//! Domains' logos and well-known files, as a node holds and serves them.

use bytes::Bytes;
use foldhash::HashMap;
use http::{HeaderValue, Uri, header};
use linkstone_domain::{Domains, FileRef, well_known_type};

use crate::Response;

/// No link can have either path. The logo is not under `/-/`, which a fleet's proxy sends to other nodes.
pub(crate) const LOGO_PATH: &str = "/favicon.ico";
const WELL_KNOWN_PATH: &str = "/.well-known/";

const KEPT_BRIEFLY: HeaderValue = HeaderValue::from_static("public, max-age=300");
/// For a URL that names the file's version.
const KEPT_FOR_GOOD: HeaderValue = HeaderValue::from_static("public, max-age=31536000, immutable");
/// Should a browser ever take a file for a page, it runs nothing and has no access to the domain.
const CONTENT_POLICY: HeaderValue = HeaderValue::from_static("default-src 'none'; sandbox");

pub(crate) type DomainFiles = HashMap<FileRef, Bytes>;

/// `None` unless the domain of this host has a file at this path.
pub(crate) fn serve(domains: &Domains, files: &DomainFiles, authority: &str, uri: &Uri) -> Option<Response> {
    let domain = domains.serving(authority)?;
    let path = domains.alias_path(domain, uri.path());
    if path == LOGO_PATH {
        let logo = domains.brand(domain)?.logo.as_ref()?;
        let names_version = uri.query().and_then(|query| query.strip_prefix("v=")) == Some(logo.version());
        let cache_control = if names_version { KEPT_FOR_GOOD } else { KEPT_BRIEFLY };
        return Some(response(files.get(logo)?, "image/png", cache_control));
    }
    let name = path.strip_prefix(WELL_KNOWN_PATH)?;
    let content = files.get(domains.well_known(domain)?.get(name)?)?;
    Some(response(content, well_known_type(name, content), KEPT_BRIEFLY))
}

/// A test that costs less than [`serve`], for the paths of links.
pub(crate) fn may_serve(path: &str) -> bool {
    path.contains('.')
}

fn response(content: &Bytes, content_type: &'static str, cache_control: HeaderValue) -> Response {
    let mut response = Response::new(content.clone());
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::CONTENT_SECURITY_POLICY, CONTENT_POLICY);
    headers.insert(header::CACHE_CONTROL, cache_control);
    response
}
