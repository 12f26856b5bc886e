//! The flags that have a CDN purged.

use std::time::Duration;

use linkstone_server::{Cdn, PurgeSettings};
use url::Url;

use crate::client::is_loopback;

pub const TOKEN_VARIABLE: &str = "LINKSTONE_PURGE_TOKEN";
const MAX_URLS: usize = 16;
const LONGEST_REPEAT: Duration = Duration::from_secs(3600);

#[derive(clap::Args)]
#[command(next_help_heading = "CDN")]
pub struct PurgeFlags {
    /// Tag cacheable answers for this CDN, and purge changed links from it. Give its token in LINKSTONE_PURGE_TOKEN
    #[arg(long, env = "LINKSTONE_PURGE", value_name = "CDN")]
    purge: Option<CdnName>,
    /// Where purges are sent: one for each Cloudflare zone, Fastly service or Varnish server
    #[arg(long, env = "LINKSTONE_PURGE_URL", requires = "purge", value_delimiter = ',', value_parser = url, value_name = "URLS")]
    purge_url: Vec<Url>,
    /// When to purge again, for a copy that the CDN was still fetching [default: 15s, and 1s for Varnish]
    #[arg(long, env = "LINKSTONE_PURGE_REPEAT_AFTER", requires = "purge", value_parser = repeat_after, value_name = "DURATION")]
    purge_repeat_after: Option<Duration>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CdnName {
    Cloudflare,
    Fastly,
    Varnish,
}

impl PurgeFlags {
    /// A process that `sends` no purges only tags its answers, and needs neither URL nor token.
    pub fn into_settings(self, token: Option<String>, sends: bool) -> Result<Option<PurgeSettings>, String> {
        let (cdn, example) = match self.purge {
            None => return Ok(None),
            Some(CdnName::Cloudflare) => {
                (Cdn::Cloudflare, "https://api.cloudflare.com/client/v4/zones/ZONE_ID/purge_cache")
            }
            Some(CdnName::Fastly) => (Cdn::Fastly, "https://api.fastly.com/service/SERVICE_ID/purge"),
            Some(CdnName::Varnish) => (Cdn::Varnish, "http://127.0.0.1:6081/"),
        };
        let is_hosted = cdn != Cdn::Varnish;
        if sends && self.purge_url.is_empty() {
            return Err(format!("--purge needs --purge-url, such as {example}"));
        } else if self.purge_url.len() > MAX_URLS {
            return Err(format!("--purge-url may have {MAX_URLS} URLs at most"));
        } else if is_hosted && self.purge_url.iter().any(|url| url.scheme() != "https" && !is_loopback(url)) {
            return Err("--purge-url must be https, since the CDN's token is sent there".into());
        } else if sends && is_hosted && token.is_none() {
            return Err(format!("--purge needs the CDN's API token in {TOKEN_VARIABLE}"));
        } else if token.iter().flat_map(|token| token.bytes()).any(|byte| !byte.is_ascii_graphic()) {
            return Err(format!("{TOKEN_VARIABLE} must be printable ASCII without spaces"));
        }
        let mut settings = PurgeSettings::new(cdn, self.purge_url.into_iter().map(String::from).collect());
        settings.token = token;
        settings.repeat_after = self.purge_repeat_after.unwrap_or(settings.repeat_after);
        Ok(Some(settings))
    }
}

fn url(text: &str) -> Result<Url, &'static str> {
    Url::parse(text.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or("it must be an http or https URL")
}

fn repeat_after(text: &str) -> Result<Duration, &'static str> {
    let is_in_range = |duration: &Duration| (Duration::from_secs(1)..=LONGEST_REPEAT).contains(duration);
    humantime::parse_duration(text).ok().filter(is_in_range).ok_or("write it like 15s, from 1s to 1h")
}
