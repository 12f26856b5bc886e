//! `linkstone link create`.

use anyhow::bail;
use chrono::{DateTime, Utc};
use linkstone_api_types::{LinkDetails, LinkDraft};
use serde_json::json;
use ureq::http::Method;
use uuid::Uuid;

use super::{
    ServerFlags,
    campaigns::UtmFlags,
    properties::{ChangeableFlags, CreationFlags},
    records,
};
use crate::{output, when};

#[derive(clap::Args)]
pub struct Create {
    /// Where the link leads: for good, unless it is editable
    #[arg(value_name = "URL")]
    destination: String,
    /// The part after the slash [default: a random one]
    #[arg(long)]
    alias: Option<String>,
    /// One of the server's other short domains
    #[arg(long, value_name = "HOST")]
    domain: Option<String>,
    /// When it stops redirecting: 7d, 2030-01-31 or 2030-01-31T18:00, in local time unless it has an offset
    #[arg(long, value_name = "WHEN", value_parser = when::ahead)]
    // The last one counts, so that the advice after a lost reply can be appended as it stands.
    #[arg(overrides_with = "expires")]
    expires: Option<DateTime<Utc>>,
    /// A name to find it by
    #[arg(long)]
    title: Option<String>,
    /// A tag; repeat the flag for more
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// Redirect with 301, which browsers cache briefly, in place of 302
    #[arg(long)]
    permanent: bool,
    /// Pass the visitor's query string on to the destination
    #[arg(long)]
    forward_query: bool,
    /// If you have an active, fixed, plain link to this URL, print that and make no other
    #[arg(long)]
    reuse: bool,
    /// Makes the same command, run again within 24 hours, give the same link [default: a new key for each run]
    #[arg(long, value_name = "KEY", value_parser = parse_key)]
    idempotency_key: Option<String>,
    /// Print the whole link as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: ServerFlags,
    #[command(flatten)]
    creation: CreationFlags,
    #[command(flatten)]
    changeable: ChangeableFlags,
    #[command(flatten)]
    utm: UtmFlags,
}

impl Create {
    pub fn run(self) -> anyhow::Result<()> {
        let api = self.connection.connect()?;
        let key = self.idempotency_key.unwrap_or_else(|| Uuid::new_v4().to_string());
        let mut draft = LinkDraft {
            destination: self.destination,
            alias: self.alias,
            domain: self.domain,
            status_code: Some(if self.permanent { 301 } else { 302 }),
            expires_at: self.expires.map(|time| time.to_rfc3339()),
            title: self.title,
            tags: Some(self.tags),
            forward_query: Some(self.forward_query),
            reuse: self.reuse.then_some(true),
            ..LinkDraft::default()
        };
        self.creation.add_to_draft(&mut draft);
        self.changeable.add_to_draft(&mut draft)?;
        self.utm.add_to_draft(&mut draft);
        match api.send(Method::POST, "/v1/links", &json!(draft), Some(&key)) {
            Ok(link) => records::print(link, self.json, |link: LinkDetails| {
                records::note_warnings(&link);
                if !link.properties.editable && link.properties.has_split() {
                    output::note(
                        "This link is fixed, so its split goes on for good. Only an --editable one can get a winner.",
                    );
                }
                output::line(link.short_url)
            }),
            Err(error) if error.is_in_doubt() => {
                // A duration would give another time on the next run, and so another request.
                let expires = self.expires.map(|time| format!(" --expires {time:?}")).unwrap_or_default();
                let starts =
                    self.changeable.starts.map(|time| format!(" --starts {time:?}")).unwrap_or_default();
                bail!(
                    "{error}\nThe link may exist. To get it, and never a second one, run the command again with \
                     --idempotency-key {key}{expires}{starts}"
                )
            }
            Err(error) => Err(error.into()),
        }
    }
}

fn parse_key(text: &str) -> Result<String, &'static str> {
    let valid = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
    valid.then(|| text.to_owned()).ok_or("expected ASCII letters, digits and punctuation")
}
