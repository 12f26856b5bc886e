//! What a new user is told.

use std::{fs, io, path::Path};

use linkstone_server::{ADMIN_TOKEN_FILE, Progress, Role, ServerSettings};

use super::flags::TOKEN_VARIABLE;
use crate::output;

/// Prints where the server listens. Once it runs, prints the first steps, and leaves its address where `linkstone link`
/// finds it.
pub fn greet(server: &Progress, settings: &ServerSettings, is_first_report: bool) -> io::Result<()> {
    let Progress { address, metrics_address: metrics, local_url, .. } = server;
    let mut lines = Vec::new();
    if is_first_report {
        lines.push(format!("Linkstone is listening on http://{address}"));
        lines.extend(server.https_address.map(|address| format!("HTTPS is on https://{address}")));
        lines.extend(metrics.map(|address| format!("Metrics are at http://{address}/metrics")));
    }

    if server.is_running && settings.has(Role::Command) {
        let local = local_url.origin().ascii_serialization();
        note_url(&settings.store.data_dir.join("url"), &format!("{local}\n"));
        if server.is_in_recovery {
            lines.push(String::new());
            lines.push("The store is in recovery: links redirect, but nothing can be changed.".to_owned());
            lines.push("To take over from the old store, run `linkstone promote`.".to_owned());
        } else {
            lines.extend(first_steps(server, settings, &local));
        }
    }
    // A server whose stdout is closed still serves.
    lines.into_iter().try_for_each(output::line).ok();
    Ok(())
}

fn first_steps(server: &Progress, settings: &ServerSettings, local: &str) -> Vec<String> {
    let file = settings.store.data_dir.join(ADMIN_TOKEN_FILE);
    let (token, source) = match settings.admin_token {
        Some(_) => (format!("${TOKEN_VARIABLE}"), format!("the token in {TOKEN_VARIABLE}")),
        None if file.exists() => {
            (format!("$(cat {})", shell_word(&file)), format!("the token in {}", file.display()))
        }
        None => ("$LINKSTONE_TOKEN".to_owned(), "a token from `linkstone token create`".to_owned()),
    };
    let base = settings.base_url.as_ref().unwrap_or(&server.local_url).as_str().trim_end_matches('/');
    let mut lines = vec![
        String::new(),
        "Make a link:".to_owned(),
        format!(
            r#"  curl {local}/v1/links -H "Authorization: Bearer {token}" -H 'Content-Type: application/json' -d '{{"destination": "https://example.com/"}}'"#
        ),
        String::new(),
        format!("Or open the dashboard at {base}/-/ and sign in with {source}."),
    ];
    if let Some(url) = &server.first_sign_in {
        lines.extend([
            "This URL signs you in as the admin, once, within a day:".to_owned(),
            format!("  {url}"),
        ]);
    }
    lines
}

/// A server does not stop for want of this file, and on a full disk it keeps the one that it has.
fn note_url(file: &Path, url: &str) {
    if fs::read_to_string(file).is_ok_and(|noted| noted == url) {
        return;
    }
    if let Err(error) = fs::write(file, url) {
        tracing::warn!(%error, "cannot write {}, so `linkstone link` needs --url", file.display());
    }
}

fn shell_word(path: &Path) -> String {
    let text = path.display().to_string();
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
