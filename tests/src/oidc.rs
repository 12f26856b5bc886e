//! A real OpenID Connect provider: `oidc-provider` from npm, which `scripts/test` installs.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::{Browser, Client, Linkstone, Port, Process, program, repository, scratch_dir};

pub struct OidcProvider {
    pub process: Process,
    port: Port,
    dir: TempDir,
}

impl OidcProvider {
    /// For the one client at `base_url`. It knows nobody until [`Self::set`] is called.
    pub fn start(base_url: &str) -> Self {
        let (port, dir) = (Port::reserve(), scratch_dir());
        let file = dir.path().join("state.json");
        fs::write(&file, "{}").unwrap();
        let mut command = program("node");
        command.arg(repository().join("dashboard/tests/provider.js"));
        command.arg(port.number().to_string()).arg(format!("{base_url}/-/oidc/callback")).arg(file);
        let provider = Self { process: Process::spawn(command), port, dir };
        provider.wait_until_up();
        provider
    }

    /// Replaces what it knows: `accounts` has the claims of each login name, and `forged` overrides the ID token's.
    pub fn set(&self, state: Value) {
        fs::write(self.dir.path().join("state.json"), state.to_string()).unwrap();
    }

    /// It comes back with another key, and without its sessions.
    pub fn restart(&mut self) {
        self.process.respawn();
        self.wait_until_up();
    }

    pub fn configure(&self, serve: Linkstone) -> Linkstone {
        let issuer = format!("http://{}", self.port.address());
        serve
            .args(&["--oidc-issuer", &issuer, "--oidc-client-id", "linkstone"])
            .env("LINKSTONE_OIDC_CLIENT_SECRET", "the client's secret")
    }

    /// Goes through the provider's own pages, which the browser is showing.
    pub fn log_in(&self, browser: &Browser, login: &str) {
        browser.fill("[name=login]", login);
        browser.fill("[name=password]", "any");
        browser.follow("[type=submit]");
        assert_eq!(browser.text("h1"), "Authorize");
        browser.follow("[type=submit]");
    }

    fn wait_until_up(&self) {
        let client = Client::new(self.port.address());
        self.process.wait_until_up(|| client.request("GET", "/jwks").try_send().is_ok());
    }
}
