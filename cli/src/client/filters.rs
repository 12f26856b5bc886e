//! The flags that choose links, for `link list`, `link bulk` and `export`.

#[derive(clap::Args)]
#[group(id = "filters")]
pub struct FilterFlags {
    /// Only links in this state
    #[arg(long, value_parser = ["active", "scheduled", "disabled", "expired", "erased"])]
    state: Option<String>,
    /// Only links with this tag; repeat the flag for links with all of several
    #[arg(long)]
    tag: Vec<String>,
    /// Only links on this short domain
    #[arg(long, value_name = "HOST")]
    pub domain: Option<String>,
    /// Only this owner's links, for admins
    #[arg(long, value_name = "NAME")]
    owner: Option<String>,
    /// Only links that lead to this host
    #[arg(long, value_name = "HOST")]
    destination_host: Option<String>,
    /// Only links with exactly this external id
    #[arg(long, value_name = "TEXT")]
    external_id: Option<String>,
    /// Only links whose destination has died
    #[arg(long, value_parser = ["broken"])]
    health: Option<String>,
}

impl FilterFlags {
    /// As query parameters, together with the text to search for.
    pub fn pairs<'a>(&'a self, search: Option<&'a str>) -> Vec<(&'static str, Option<&'a str>)> {
        let mut pairs = vec![
            ("q", search),
            ("state", self.state.as_deref()),
            ("domain", self.domain.as_deref()),
            ("owner", self.owner.as_deref()),
            ("destination_host", self.destination_host.as_deref()),
            ("external_id", self.external_id.as_deref()),
            ("health", self.health.as_deref()),
        ];
        pairs.extend(self.tag.iter().map(|tag| ("tag", Some(tag.as_str()))));
        pairs
    }
}
