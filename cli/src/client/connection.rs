//! Which server to ask, and with which token.

use std::{fs, io::ErrorKind, path::PathBuf};

use anyhow::{Context, anyhow, bail};
use url::Url;

use super::{Api, api::is_loopback};
use crate::{
    output,
    store::{StoreFlags, secret_in},
};

const DEFAULT_URL: &str = "http://127.0.0.1:8080";

#[derive(clap::Args)]
pub struct ServerFlags {
    #[command(flatten)]
    address: Address,
    /// API token [default: admin-token in the data directory, for a server on this machine]
    #[arg(long, env = "LINKSTONE_TOKEN", hide_env_values = true, help_heading = "Server")]
    token: Option<String>,
}

/// For a command that prints what the server answers.
#[derive(clap::Args)]
pub struct CommonFlags {
    /// Print the server's answer as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub connection: ServerFlags,
}

#[derive(clap::Args)]
pub(super) struct Address {
    /// Address of the server [default: the one that uses the data directory, or http://127.0.0.1:8080]
    #[arg(long, env = "LINKSTONE_URL", value_parser = parse_url, help_heading = "Server")]
    url: Option<Url>,
    /// Data directory of a server on this machine, which holds its address and first token
    #[arg(long, env = "LINKSTONE_DATA_DIR", default_value = "./linkstone-data", help_heading = "Server")]
    #[arg(value_name = "DIR")]
    data_dir: PathBuf,
}

/// For a command that can also open the store itself.
#[derive(clap::Args)]
pub struct RemoteFlags {
    /// Work through this server's API, not on the store [default: LINKSTONE_URL, where there is no store]
    #[arg(long, global = true, value_parser = parse_url, help_heading = "Server")]
    url: Option<Url>,
    /// API token for that server [default: LINKSTONE_TOKEN]
    #[arg(long, global = true, help_heading = "Server")]
    token: Option<String>,
}

impl RemoteFlags {
    /// `None` if the command is for the store. The variables alone never win over a store, since the store is the way back
    /// in when the server or the token no longer works.
    pub fn connect(&self, store: &StoreFlags) -> anyhow::Result<Option<Api>> {
        let variable = secret_in("LINKSTONE_URL");
        if self.url.is_none() && self.token.is_none() {
            if variable.is_none() {
                return Ok(None);
            }
            if store.names_a_store() {
                output::note("This works on the store itself. For the server in LINKSTONE_URL, pass --url.");
                return Ok(None);
            }
        }
        let url = match (&self.url, variable) {
            (None, Some(text)) => Some(parse_url(&text).map_err(|cause| anyhow!("LINKSTONE_URL: {cause}"))?),
            (given, _) => given.clone(),
        };
        let address = Address { url, data_dir: store.data_dir.clone() };
        let token = self.token.clone().or_else(|| secret_in("LINKSTONE_TOKEN"));
        ServerFlags { address, token }.connect().map(Some)
    }
}

impl ServerFlags {
    /// Sends nothing yet.
    pub fn connect(&self) -> anyhow::Result<Api> {
        let url = self.address.url()?;
        let token = self.token(&url)?;
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            bail!("the token contains a space or a character that no token has; copy it again");
        }
        Ok(Api::new(url, Some(token)))
    }

    fn token(&self, url: &Url) -> anyhow::Result<String> {
        const HOW: &str = "Pass --token or set LINKSTONE_TOKEN. On the server, \
                           `linkstone token create --owner NAME` makes one.";
        if let Some(token) = self.token.as_deref().map(str::trim).filter(|token| !token.is_empty()) {
            return Ok(token.to_owned());
        }
        // A mistyped or copied --url must not carry this machine's admin token away.
        if self.address.url.is_some() && !is_loopback(url) {
            bail!("no token for {url}\n{HOW}");
        }
        let dir = self.address.data_dir.display();
        self.address
            .read("admin-token")?
            .ok_or_else(|| anyhow!("no token, and no admin-token in {dir}\n{HOW}"))
    }
}

impl Address {
    pub(super) fn url(&self) -> anyhow::Result<Url> {
        if let Some(url) = &self.url {
            return Ok(url.clone());
        }
        parse_url(self.read("url")?.as_deref().unwrap_or(DEFAULT_URL))
            .map_err(|cause| anyhow!("{}: {cause}\nPass --url.", self.data_dir.join("url").display()))
    }

    fn read(&self, name: &str) -> anyhow::Result<Option<String>> {
        let file = self.data_dir.join(name);
        match fs::read_to_string(&file) {
            Ok(text) => Ok(Some(text.trim().to_owned())),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot read {}", file.display())),
        }
    }
}

fn parse_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("expected an http or https address, such as https://s.example")?;
    if !url.username().is_empty() || url.password().is_some() || url.query().or(url.fragment()).is_some() {
        return Err("expected an address without a user name, a query or a fragment");
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_admin_token_stays_on_this_machine() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("admin-token"), "secret\n").unwrap();
        let token_for = |text| {
            let url = parse_url(text).unwrap();
            let address = Address { url: Some(url.clone()), data_dir: dir.path().into() };
            ServerFlags { address, token: None }.token(&url).ok()
        };
        for local in ["http://127.0.0.1:9000", "http://localhost", "https://[::1]/s"] {
            assert_eq!(token_for(local).as_deref(), Some("secret"), "{local}");
        }
        for remote in ["https://s.example", "http://localhost.example", "http://127.0.0.1.example"] {
            assert_eq!(token_for(remote), None, "{remote}");
        }
    }

    #[test]
    fn an_address_is_only_a_server_and_a_path() {
        for bad in ["localhost:8080", "ftp://s.example", "http://me:pw@s.example", "http://s.example/?a"] {
            assert!(parse_url(bad).is_err(), "{bad}");
        }
    }
}
