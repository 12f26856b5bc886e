//! Lists and searches of links.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::LinkDetails;

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ListFilter {
    /// Links on a page.
    #[param(value_type = Option<u32>, minimum = 1, maximum = 1000, default = 50)]
    pub limit: Option<String>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
    /// `active`, `scheduled`, `disabled`, `expired` or `erased`. Erased links are listed only if this asks for them.
    #[param(example = "active")]
    pub state: Option<String>,
    /// This tag, in any case. Repeat it for links that have all of several.
    #[serde(default)]
    #[param(required = false, max_items = 10)]
    pub tag: Vec<String>,
    /// An added domain, or the base URL's host for the default one.
    pub domain: Option<String>,
    /// For admins, who see every owner's links.
    pub owner: Option<String>,
    /// Exactly this host, in the destination or in a rule's.
    pub destination_host: Option<String>,
    /// Exactly this alias, by each domain's case rule.
    pub alias: Option<String>,
    /// Words or quoted phrases, in any order and case, with or without accents. Each must be part of the alias, the title, a
    /// tag or a destination. A short URL finds its link.
    pub q: Option<String>,
    /// Exactly this `external_id`.
    pub external_id: Option<String>,
    /// `broken` finds the links whose destination has died, up to 100,000 of them.
    #[param(pattern = "^broken$")]
    pub health: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = LinkPage)]
pub struct LinkList {
    /// Newest first.
    pub links: Vec<LinkDetails>,
    /// `null` on the last page.
    #[schema(required)]
    pub next_cursor: Option<String>,
}

impl FromIterator<LinkDetails> for LinkList {
    /// A last page.
    fn from_iter<T: IntoIterator<Item = LinkDetails>>(links: T) -> Self {
        Self { links: links.into_iter().collect(), next_cursor: None }
    }
}
