//! Files from which nginx or Netlify goes on redirecting without Linkstone.
//!
//! They leave out links that need a password, a visit count, rules or the clock, and name each in a comment. They
//! forward neither queries nor paths.

use std::fmt::Write;

use linkstone_domain::{AliasCase, Domains, Host, Link, State, Time};

use crate::Exported;

/// nginx refuses a word of its configuration that does not fit 4,096 bytes.
const MAX_NGINX_WORD_BYTES: usize = 4000;

const NGINX_START: &str = r#"# Short links, exported from Linkstone. Include this file in the `http` block, before any other `map`, and put this
# in the `server` block of your short domains:
#
#     location / {
#         if ($linkstone_301) { return 301 $linkstone_301; }
#         if ($linkstone_302) { return 302 $linkstone_302; }
#         return 404;
#     }

map_hash_bucket_size 1024;
map_hash_max_size 262144;

# nginx has no escape for a dollar sign.
geo $linkstone_dollar { default "$"; }
map $uri $linkstone_path { "~^(?<linkstone_bare>.+)/$" $linkstone_bare; default $uri; }
map $linkstone_link $linkstone_301 { "~^301 (?<linkstone_url>.+)" $linkstone_url; }
map $linkstone_link $linkstone_302 { "~^302 (?<linkstone_url>.+)" $linkstone_url; }
"#;
const NETLIFY_START: &str =
    "# Short links, exported from Linkstone. Save this as _redirects in a site's publish directory.\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StaticServer {
    Nginx,
    Netlify,
}

#[derive(Clone, Debug)]
pub struct StaticFile {
    pub server: StaticServer,
    pub domains: Domains,
    /// The base URL's path without its last slash, as it stands in a URL.
    pub base_path: String,
    /// Whether every link of the file is on the default domain.
    pub is_default_domain_only: bool,
}

impl StaticFile {
    pub fn start(&self) -> String {
        if self.server == StaticServer::Netlify {
            return NETLIFY_START.to_owned();
        }
        // Every other host that nginx is set up for gets the default domain.
        let mut text = format!("{NGINX_START}\nmap $host $linkstone_domain {{\n    default \"\";\n");
        for name in self.domains.known_hosts() {
            let domain = match self.domains.serving(&name) {
                Some(Some(domain)) => domain.as_str(),
                Some(None) => continue,
                None => "not-set-up",
            };
            // The backslash keeps a name such as `default` from being a keyword.
            writeln!(text, "    \"\\\\{name}\" \"{domain}\";").ok();
        }
        text += "}\n\nmap $linkstone_domain$linkstone_path $linkstone_key {\n";
        for base_path in self.domains.base_paths() {
            let pattern = String::from_iter(percent_encoding::percent_decode_str(base_path).map(literal));
            writeln!(text, "    \"~^{pattern}(?<linkstone_below>/.+)\\z\" $linkstone_below;").ok();
        }
        text + "    default $linkstone_domain$linkstone_path;\n}\n\nmap $linkstone_key $linkstone_link {\n"
    }

    /// A line for each link, by its state at `now`.
    pub fn lines(&self, links: &[Exported], now: Time) -> String {
        let line = |exported: &Exported| {
            let rule = check_lasting(&exported.link, now).and_then(|()| match self.server {
                StaticServer::Nginx => self.nginx_rule(&exported.link),
                StaticServer::Netlify => self.netlify_rule(exported),
            });
            rule.unwrap_or_else(|reason| format!("# left out: {} {reason}\n", exported.short_url))
        };
        links.iter().map(line).collect()
    }

    pub fn end(&self) -> &'static str {
        if self.server == StaticServer::Nginx { "}\n" } else { "" }
    }

    fn nginx_rule(&self, link: &Link) -> Result<String, &'static str> {
        let path = format!("{}/{}", link.domain.as_ref().map_or("", Host::as_str), link.alias);
        let key = match self.domains.alias_case(link.domain.as_ref()) {
            // A map compares plain text without case, so this takes a pattern.
            Some(AliasCase::Sensitive) => format!("~^{}\\z", String::from_iter(path.bytes().map(literal))),
            _ => quoted(&path),
        };
        let destination = quoted(link.destination.as_str()).replace('$', "${linkstone_dollar}");
        if key.len().max(destination.len()) > MAX_NGINX_WORD_BYTES {
            return Err("is too long for nginx's configuration");
        }
        Ok(format!("    \"{key}\" \"{} {destination}\";\n", link.status.code()))
    }

    fn netlify_rule(&self, Exported { link, short_url, .. }: &Exported) -> Result<String, &'static str> {
        if link.alias.as_str().contains(['*', ':']) || link.destination.as_str().contains(":splat") {
            return Err("has text that Netlify would take for a pattern");
        } else if !link.destination.is_web() {
            return Err("leads to no web address");
        }
        // A bare path would answer on every domain of the site, and so in place of the other domains' links.
        let from = match self.is_default_domain_only || self.domains.added().next().is_none() {
            true => &format!("{}/{}", self.base_path, link.alias.to_path()),
            false => short_url,
        };
        Ok(format!("{from} {} {}\n", link.destination, link.status.code()))
    }
}

/// The reason continues a sentence that starts with the link.
fn check_lasting(link: &Link, now: Time) -> Result<(), &'static str> {
    let properties = &link.properties;
    match link.state(now) {
        State::Disabled => Err("is disabled"),
        State::Scheduled => Err("has not started"),
        State::Expired | State::Erased => Err("has ended"),
        State::Active if properties.password.is_some() => Err("has a password"),
        State::Active if properties.max_visits.is_some() => Err("has a limit on visits"),
        State::Active if link.expires_at.is_some() => Err("has an expiry"),
        State::Active if !properties.rules.as_slice().is_empty() => Err("has rules"),
        State::Active => Ok(()),
    }
}

/// For use between double quotes in nginx's configuration.
fn quoted(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"")
}

/// A byte as a regular expression that matches only it.
fn literal(byte: u8) -> String {
    if byte.is_ascii_alphanumeric() || b"/-_".contains(&byte) {
        char::from(byte).into()
    } else {
        format!("\\x{byte:02x}")
    }
}
