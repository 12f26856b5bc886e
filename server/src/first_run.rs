//! What a server notes in its store when it starts: the first admin, the case rule and the base URL.

use std::{
    fs::{self, OpenOptions},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use linkstone_domain::{Actor, AliasCase, Base, DomainEvent};
use linkstone_event_store::{Enforcement, EventStore, OtherHosts};
use linkstone_identity::{Directory, Token};
use url::Url;

use crate::{Error, Result, Role, ServerSettings};

/// In the data directory, unless [`ServerSettings::admin_token`] was given.
pub const ADMIN_TOKEN_FILE: &str = "admin-token";
const ADVISED_TOKEN_CHARS: usize = 16;

/// Makes the owner `admin` on an empty store, and then returns the dashboard's path that signs them in once.
pub async fn create_admin(store: &EventStore, settings: &ServerSettings) -> Result<Option<String>> {
    let directory = Directory::new(store);
    let Some(token) = create_admin_token(&directory, settings).await? else { return Ok(None) };
    if !settings.sign_in.token {
        return Ok(None);
    }
    Ok(Some(directory.offer_first_sign_in(&token.id).await?))
}

async fn create_admin_token(directory: &Directory, settings: &ServerSettings) -> Result<Option<Token>> {
    let Some(given) = &settings.admin_token else {
        let dir = &settings.store.data_dir;
        let secret = Token::new_secret();
        let keep = || write_private(&dir.join(ADMIN_TOKEN_FILE), &secret);
        let created = directory.create_first_token(&secret, keep).await;
        return created.map_err(|cause| Error::AdminToken(dir.clone(), cause));
    };
    if !given.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::AdminTokenCharacters);
    }
    if given.len() < ADVISED_TOKEN_CHARS {
        tracing::warn!(
            "LINKSTONE_ADMIN_TOKEN is short enough to be guessed; use {ADVISED_TOKEN_CHARS} random characters or more"
        );
    }
    let created = directory.create_first_token(given, || Ok(())).await?;
    if created.is_none() && !directory.has_token(given).await? {
        tracing::warn!(
            "LINKSTONE_ADMIN_TOKEN counts on an empty store only, and is not a token of this one; see `linkstone token`"
        );
    }
    Ok(created)
}

pub async fn store_alias_case(store: &EventStore, wanted: Option<AliasCase>) -> Result<()> {
    let Some(wanted) = wanted else { return Ok(()) };
    match store.log.domains().await?.alias_case(None) {
        Some(fixed) if fixed != wanted => Err(Error::AliasCaseFixed { wanted, fixed }),
        _ => Ok(store.settings.set_alias_case(wanted).await?),
    }
}

/// Adds the base URL to the default domain's, under each of which its links answer for good.
pub async fn store_base_url(store: &EventStore, settings: &ServerSettings, base_url: &Url) -> Result<()> {
    // Only command nodes publish short URLs, so the others are often started without the flag.
    let publishes = settings.has(Role::Command);
    let Some(base) = Base::of(base_url).filter(|_| publishes || settings.base_url.is_some()) else {
        return Ok(());
    };
    let host = base.host.clone();
    let mut domains = store.log.domains().await?;
    // The first base URL that a store of format 1 is told is taken on trust. No later one must pass for the first.
    let matters = !base.is_loopback() || domains.pick(host.as_str()).is_some() || domains.has_unknown_base();
    if matters && !domains.has_base(&base) {
        let now = store.clock.now().await?;
        let actor = Actor::system("service");
        let position;
        (domains, position) = store
            .log
            .change_domains(DomainEvent::BaseAdded(base), OtherHosts::MayHaveLinks, now, &actor)
            .await?;
        // The other nodes should answer on the host before a link is published there.
        store.enforcement(position, Enforcement::WAIT).await?;
    }
    if publishes {
        store.settings.set_base_url(base_url.as_str()).await?;
    }
    if domains.hides_default(&host) {
        tracing::warn!(
            "{host} is the host of --base-url and also an added domain, so the default domain's links cannot be \
             reached; run `linkstone domain remove {host}`, or if it has links, see \"Domains\" in docs/operations.md"
        );
    }
    Ok(())
}

fn write_private(path: &Path, secret: &str) -> io::Result<()> {
    // A file that is already there would keep its permissions.
    fs::remove_file(path).ok();
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    writeln!(file, "{secret}")?;
    file.sync_all()
}
