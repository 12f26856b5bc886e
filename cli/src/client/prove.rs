//! `linkstone link prove`. It needs no token, and asks only the short URL's own host.

mod statement;

use std::{
    fs,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, Utc};
use linkstone_api_types::{AboutLink, KeySet, LinkClaims, SigningKeyView};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;
use ureq::{Agent, http::header};
use url::Url;

use self::statement::{contradiction, leads_to, verify};
use super::api::agent;
use crate::output::{self, Table};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: u64 = 1 << 20;
const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(clap::Args)]
pub struct Prove {
    /// The short URL
    url: String,
    /// Compare with the statements in this file, and add today's [default: HOST_ALIAS.proof.jsonl]
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
}

/// A line of the file. With its key it can be verified even when the server is gone.
#[derive(Serialize, Deserialize)]
struct Proof {
    statement: String,
    key: SigningKeyView,
    /// Where the link redirected then. Whoever saved it says so, and it is not signed.
    redirect: Option<String>,
}

impl Prove {
    pub fn run(self) -> Result<()> {
        let url = short_url(&self.url)?;
        let file = self.file.unwrap_or_else(|| default_file(&url));
        let earlier = read_proofs(&file)?;
        let mut faults = contradictions_among(&earlier);
        let agent = agent(&url);

        let about = get::<AboutLink>(&agent, &format!("{url}+"))?;
        let redirect = live_redirect(&agent, &url)?;
        let Some(about) = about else {
            ensure_kept(&faults)?;
            let saved = output::count(earlier.len() as u64, "saved statement");
            let instead = redirect.map(|to| format!(" It redirects to {to}.")).unwrap_or_default();
            bail!(
                "{url} makes no statement: it is unknown, disabled or ended.{instead}\n{saved} in {} stay as they are.",
                file.display()
            );
        };
        // The link may have been asked for under another of its domain's hosts.
        let keys_url = url.join(Url::parse(&about.keys_url).context("the answer names no keys")?.path())?;
        ensure!(keys_url.origin() == url.origin(), "the answer names keys on another host");
        let keys: KeySet =
            get(&agent, keys_url.as_str())?.with_context(|| format!("{keys_url} has no keys"))?;
        let (claims, key) = verify(&about.statement, &keys.keys).context("today's statement is not valid")?;

        let mut saved = earlier.iter().map(|(saved, _)| saved);
        if let Some(other) = saved.find(|saved| saved.id != claims.id && saved.short_url != claims.short_url)
        {
            bail!(
                "{} is about another link, {}\nName another file with --file.",
                file.display(),
                other.short_url
            );
        }

        // A protected link sends a plain request on to its own HTTPS address, and shows its page there.
        let redirect = redirect.filter(|to| claims.destination.is_some() || !is_same_over_https(&url, to));
        if !leads_to(&claims, redirect.as_deref()) {
            let answer =
                redirect.as_ref().map_or("does not redirect".to_owned(), |to| format!("redirects to {to}"));
            faults.push(format!("the link {answer}, which is not what its statement says"));
        }
        for (saved, saved_key) in &earlier {
            if !keys.keys.iter().any(|listed| listed.x == saved_key.x) {
                faults.push(format!("the key of the statement of {} is no longer listed", dated(saved)));
            }
            if let Some(cause) = contradiction(saved, &claims) {
                faults.push(format!("the statement of {} {cause}", dated(saved)));
            }
        }
        // One that contradicts an earlier one is saved above all, since the two are the evidence.
        let proof = Proof { statement: about.statement, key, redirect };
        append(&file, &proof).with_context(|| format!("cannot write {}", file.display()))?;

        if self.json {
            let compared = earlier.len();
            output::json(
                &json!({"claims": claims, "proof": proof, "file": file, "compared": compared, "faults": faults}),
            )?;
        } else {
            print(&claims, &proof, earlier.len(), &file)?;
        }
        ensure_kept(&faults)
    }
}

fn ensure_kept(faults: &[String]) -> Result<()> {
    ensure!(faults.is_empty(), "the link has not kept its word:\n{}", faults.join("\n"));
    Ok(())
}

/// A file that proves a broken promise goes on doing so, whatever the link says today.
fn contradictions_among(saved: &[(LinkClaims, SigningKeyView)]) -> Vec<String> {
    let mut faults = Vec::new();
    // The one that promises most: the latest, or else the latest that names a fixed destination.
    let mut promise: Option<&LinkClaims> = None;
    for (claims, _) in saved {
        if let Some(earlier) = promise
            && let Some(cause) = contradiction(earlier, claims)
        {
            faults.push(format!("by {}, the statement of {} {cause}", dated(claims), dated(earlier)));
        }
        if claims.destination.is_some() || !promise.is_some_and(|earlier| earlier.fixed) {
            promise = Some(claims);
        }
    }
    faults
}

fn short_url(text: &str) -> Result<Url> {
    let text = text.trim().trim_end_matches('+');
    let whole = if text.contains("://") { text.to_owned() } else { format!("https://{text}") };
    let url =
        Url::parse(&whole).ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.path() != "/");
    let mut url =
        url.with_context(|| format!("{text} is not a whole short URL, such as https://s.example/spring"))?;
    url.set_query(None);
    url.set_fragment(None);
    Ok(url)
}

fn default_file(url: &Url) -> PathBuf {
    let name = [url.host_str().unwrap_or_default(), url.path()].concat().replace(['/', ':'], "_");
    format!("{name}.proof.jsonl").into()
}

fn read_proofs(file: &Path) -> Result<Vec<(LinkClaims, SigningKeyView)>> {
    let name = file.display();
    match fs::metadata(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        found => ensure!(found?.len() <= MAX_FILE_BYTES, "{name} is larger than 64 MiB"),
    }
    let text = fs::read_to_string(file).with_context(|| format!("cannot read {name}"))?;
    let mut proofs = Vec::new();
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        if line.trim().is_empty() {
            continue;
        }
        let proof: Proof = serde_json::from_str(line)
            .with_context(|| format!("line {number} of {name} is not a saved statement"))?;
        let verified = verify(&proof.statement, &[proof.key]);
        proofs.push(verified.with_context(|| format!("line {number} of {name} has been altered"))?);
    }
    Ok(proofs)
}

fn append(file: &Path, proof: &Proof) -> Result<()> {
    // An editor may have dropped the last line break.
    let lacks_line_break = fs::read(file).is_ok_and(|text| text.last().is_some_and(|last| *last != b'\n'));
    let line = format!("{}{}\n", if lacks_line_break { "\n" } else { "" }, serde_json::to_string(proof)?);
    let mut file = fs::OpenOptions::new().create(true).append(true).open(file)?;
    file.write_all(line.as_bytes())?;
    Ok(file.sync_all()?)
}

/// `None` for a domain's answer to an unknown alias, which is a 404 or a redirect.
fn get<T: DeserializeOwned>(agent: &Agent, url: &str) -> Result<Option<T>> {
    let request = agent.get(url).header(header::ACCEPT, "application/json");
    let mut response = request
        .config()
        .timeout_global(Some(TIMEOUT))
        .build()
        .call()
        .with_context(|| format!("cannot reach {url}"))?;
    let status = response.status();
    if status == 404 || status.is_redirection() {
        return Ok(None);
    }
    ensure!(status.is_success(), "{url} answers {status}");
    let body = response.body_mut().with_config().limit(MAX_ANSWER_BYTES).read_to_vec()?;
    let answer = serde_json::from_slice(&body);
    Ok(Some(answer.with_context(|| format!("{url} does not answer as a Linkstone that signs statements"))?))
}

/// A `HEAD` request counts as a bot's, and uses no visit.
fn live_redirect(agent: &Agent, url: &Url) -> Result<Option<String>> {
    let request = agent.head(url.as_str()).config().timeout_global(Some(TIMEOUT)).build();
    let response = request.call().with_context(|| format!("cannot reach {url}"))?;
    ensure!(!response.status().is_server_error(), "{url} answers {}", response.status());
    let location = response.headers().get(header::LOCATION);
    Ok(location.map(|location| String::from_utf8_lossy(location.as_bytes()).into_owned()))
}

fn is_same_over_https(url: &Url, location: &str) -> bool {
    let is_same = |to: Url| to.scheme() == "https" && to.host() == url.host() && to.path() == url.path();
    url.scheme() == "http" && Url::parse(location).is_ok_and(is_same)
}

fn dated(claims: &LinkClaims) -> String {
    output::time(DateTime::<Utc>::from_timestamp(claims.iat, 0).unwrap_or_default())
}

fn print(claims: &LinkClaims, proof: &Proof, compared: usize, file: &Path) -> Result<()> {
    let mut table = Table::default();
    table.row(["Short URL", &claims.short_url]);
    table.row([
        "Destination",
        claims.destination.as_deref().unwrap_or("not stated, since the link is protected"),
    ]);
    for rule in &claims.rules {
        table.row(["By a rule", &rule.destination]);
    }
    let changes = output::count(claims.changes as u64, "change");
    let kind = if claims.fixed { "fixed".to_owned() } else { format!("editable, with {changes} so far") };
    table.row(["Kind", &kind]);
    table.row(["Signed", &format!("{}, by the key {}", dated(claims), proof.key.kid)]);
    table.row(["Redirects to", proof.redirect.as_deref().unwrap_or("nothing yet; it shows a page first")]);
    table.row(["Compared with", &output::count(compared as u64, "earlier statement")]);
    table.row(["Saved in", &file.display().to_string()]);
    Ok(table.print()?)
}
