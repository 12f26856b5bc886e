//! What a new store needs, and what a new user is told.

use std::{
    env,
    fs::{self, OpenOptions},
    io::{self, Write},
    net::SocketAddr,
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use anyhow::{Context, Result, ensure};
use linkstone_domain::{AliasCase, Host};
use linkstone_event_store::{EventStore, Tokens};
use url::Url;

use super::flags::{Role, ServeFlags};
use crate::output;

const TOKEN_VARIABLE: &str = "LINKSTONE_ADMIN_TOKEN";
const TOKEN_FILE: &str = "admin-token";
const ADVISED_TOKEN_CHARS: usize = 16;

/// Makes the owner `admin` on an empty store.
pub async fn create_admin(store: &EventStore, data_dir: &Path) -> Result<()> {
    let Some(given) = given_token() else {
        let secret = Tokens::new_secret();
        let created =
            store.tokens.create_first(&secret, || write_private(&data_dir.join(TOKEN_FILE), &secret)).await;
        return created
            .map(drop)
            .with_context(|| format!("cannot make the admin's token in {}", data_dir.display()));
    };
    ensure!(
        given.bytes().all(|byte| byte.is_ascii_graphic()),
        "{TOKEN_VARIABLE} must be printable ASCII without spaces"
    );
    if given.len() < ADVISED_TOKEN_CHARS {
        tracing::warn!(
            "{TOKEN_VARIABLE} is short enough to be guessed; use {ADVISED_TOKEN_CHARS} random characters or more"
        );
    }
    if !store.tokens.create_first(&given, || Ok(())).await? && store.tokens.find(&given).await?.is_none() {
        tracing::warn!(
            "{TOKEN_VARIABLE} counts on an empty store only, and is not a token of this one; see `linkstone token`"
        );
    }
    Ok(())
}

pub async fn store_alias_case(store: &EventStore, wanted: Option<AliasCase>) -> Result<()> {
    let Some(wanted) = wanted else { return Ok(()) };
    let fixed = store.log.domains().await?.alias_case(None).unwrap_or(wanted);
    ensure!(
        fixed == wanted,
        "--alias-case is {}, but the default domain's first link fixed it as {}, and a change would alter what aliases mean; \
         leave the flag out, or add a domain with `linkstone domain add HOST --alias-case {0}`",
        wanted.as_str(),
        fixed.as_str()
    );
    Ok(store.settings.set_alias_case(wanted).await?)
}

/// Notes the host of the base URL in the store, so that no operator's command adds it as a domain.
pub async fn store_base_host(store: &EventStore, flags: &ServeFlags, base_url: &Url) -> Result<()> {
    // Only command nodes publish short URLs, so the others are often started without the flag.
    let publishes = flags.roles.contains(&Role::Command);
    let Some(host) = Host::of(base_url).filter(|_| publishes || flags.base_url.is_some()) else {
        return Ok(());
    };
    let domains = store.log.domains().await?;
    domains.check_base_host(&host)?;
    store.settings.add_base_host(&host).await?;
    if publishes && domains.alias_case(None).is_none() {
        store.settings.keep_only_base_host(&host).await?;
    }
    if domains.alias_case(Some(&host)).is_some() {
        tracing::warn!(
            "{host} is the host of --base-url and also an added domain, so the default domain's links cannot be \
             reached; run `linkstone domain remove {host}`, or if it has links, see \"Domains\" in docs/operations.md"
        );
    }
    Ok(())
}

/// Prints the greeting, and leaves the server's address where `linkstone link` finds it.
pub fn greet(
    flags: &ServeFlags,
    address: SocketAddr,
    local_url: &Url,
    metrics: Option<SocketAddr>,
) -> Result<()> {
    let mut lines = vec![format!("Linkstone is listening on http://{address}")];
    lines.extend(metrics.map(|address| format!("Metrics are at http://{address}/metrics")));

    if flags.roles.contains(&Role::Command) {
        let local = local_url.origin().ascii_serialization();
        fs::write(flags.store.data_dir.join("url"), format!("{local}\n"))
            .context("cannot write to the data directory")?;
        let file = flags.store.data_dir.join(TOKEN_FILE);
        let (token, source) = match given_token() {
            Some(_) => (format!("${TOKEN_VARIABLE}"), format!("the token in {TOKEN_VARIABLE}")),
            None if file.exists() => {
                (format!("$(cat {})", shell_word(&file)), format!("the token in {}", file.display()))
            }
            None => ("$LINKSTONE_TOKEN".to_owned(), "a token from `linkstone token create`".to_owned()),
        };
        let base = flags.base_url.as_ref().unwrap_or(local_url).as_str().trim_end_matches('/');
        lines.extend([
            String::new(),
            "Make a link:".to_owned(),
            format!(
                r#"  curl {local}/v1/links -H "Authorization: Bearer {token}" -H 'Content-Type: application/json' -d '{{"destination": "https://example.com/"}}'"#
            ),
            String::new(),
            format!("Or open the dashboard at {base}/-/ and sign in with {source}."),
        ]);
    }
    // A server whose stdout is closed still serves.
    lines.into_iter().try_for_each(output::line).ok();
    Ok(())
}

fn given_token() -> Option<String> {
    env::var(TOKEN_VARIABLE).ok().map(|token| token.trim().to_owned()).filter(|token| !token.is_empty())
}

fn write_private(path: &Path, secret: &str) -> io::Result<()> {
    // A file that is already there would keep its permissions.
    fs::remove_file(path).ok();
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    writeln!(file, "{secret}")?;
    file.sync_all()
}

fn shell_word(path: &Path) -> String {
    let text = path.display().to_string();
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
