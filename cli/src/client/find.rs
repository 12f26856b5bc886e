//! From the name that someone typed to a link's id.

use anyhow::bail;
use linkstone_api_types::{LinkDetails, LinkList};
use linkstone_domain::Alias;
use url::Url;
use uuid::Uuid;

use super::{Api, ServerFlags};

/// How many leading segments of a short URL's path may belong to the base URL.
const MAX_BASE_SEGMENTS: usize = 4;

/// The arguments of every command about one link.
#[derive(clap::Args)]
pub struct LinkSelector {
    /// The link's alias or its short URL
    #[arg(required_unless_present = "id", conflicts_with = "id")]
    link: Option<String>,
    /// The link's id, in place of its alias
    #[arg(long)]
    id: Option<Uuid>,
    /// The domain of the alias, if it is not the default one
    #[arg(long, value_name = "HOST", conflicts_with = "id")]
    domain: Option<String>,
    /// Print the server's answer as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    connection: ServerFlags,
}

impl LinkSelector {
    /// The client, and the link's path in the API.
    pub fn find(&self) -> anyhow::Result<(Api, String)> {
        let api = self.connection.connect()?;
        let name = self.link.as_deref().unwrap_or_default();
        let id = self.id.map_or_else(|| id_of(&api, name, self.domain.as_deref()), Ok)?;
        Ok((api, format!("/v1/links/{id}")))
    }
}

/// `name` is a short URL, or an alias on `domain`.
pub fn id_of(api: &Api, name: &str, domain: Option<&str>) -> anyhow::Result<Uuid> {
    match Url::parse(name) {
        Ok(url) if url.has_host() => by_short_url(api, &url),
        _ => by_alias(api, name, domain),
    }
}

/// Never settles for a link on another domain: the next step may be to expire it.
fn by_alias(api: &Api, alias: &str, domain: Option<&str>) -> anyhow::Result<Uuid> {
    let links = with_alias(api, alias, domain)?;
    if let Some(link) = links.iter().find(|link| is_on(link, domain)) {
        return Ok(link.id);
    }
    match links.first() {
        Some(other) => {
            let domain = domain.unwrap_or("the default domain");
            bail!("no link {alias:?} on {domain}\nDid you mean {}?", other.short_url)
        }
        None if alias.parse::<Uuid>().is_ok() => bail!("no link has the alias {alias}\nFor an id, use --id."),
        None => bail!("no link has the alias {alias:?}\n`linkstone link list` shows the links you can see."),
    }
}

/// Both a base URL and an imported alias may contain slashes, so each split of the path is tried.
fn by_short_url(api: &Api, url: &Url) -> anyhow::Result<Uuid> {
    let path = url.path();
    for (slash, _) in path.match_indices('/').take(MAX_BASE_SEGMENTS + 1) {
        let (base, rest) = path.split_at(slash + 1);
        let Some(alias) = Alias::from_path(rest) else { continue };
        let is_at_url = |link: &LinkDetails| {
            Url::parse(&link.short_url).is_ok_and(|short| {
                let alias_there = short.path().strip_prefix(base).and_then(Alias::from_path);
                (short.host(), short.port()) == (url.host(), url.port())
                    && alias_there
                        .is_some_and(|there| there.as_str().to_lowercase() == alias.as_str().to_lowercase())
            })
        };
        if let Some(link) = with_alias(api, alias.as_str(), None)?.into_iter().find(is_at_url) {
            return Ok(link.id);
        }
    }
    bail!("no link has the short URL {url}\n`linkstone link list` shows the links you can see.")
}

fn with_alias(api: &Api, alias: &str, domain: Option<&str>) -> anyhow::Result<Vec<LinkDetails>> {
    // The server reads an empty filter as none, and would answer with the newest link.
    if alias.trim().is_empty() {
        bail!("the alias is empty");
    }
    if domain.is_some_and(|domain| domain.trim().is_empty()) {
        bail!("--domain is empty; leave it out for the default domain");
    }
    let query = [("alias", Some(alias)), ("domain", domain), ("limit", Some("1000"))];
    let mut links = api.get::<LinkList>("/v1/links", &query)?.links;
    if !links.iter().any(|link| is_on(link, domain)) {
        // The list leaves erased links out.
        let erased = [&query[..], &[("state", Some("erased"))]].concat();
        links.extend(api.get::<LinkList>("/v1/links", &erased)?.links);
    }
    Ok(links)
}

/// The server filters by a domain that is named. Without one it lists the alias on all of them.
fn is_on(link: &LinkDetails, domain: Option<&str>) -> bool {
    domain.is_some() || link.domain.is_none()
}
