//! `linkstone audit-log`.

use anyhow::Result;
use linkstone_api_types::{AuditActor, AuditEntryView, PageQuery};
use linkstone_identity::Person;

use super::{Backend, backend::PAGE_ITEMS};
use crate::{
    client::RemoteFlags,
    logging::LogFlags,
    output::{self, Table},
    store::StoreFlags,
};

#[derive(clap::Args)]
pub struct AuditLogCommand {
    /// How many entries to show
    #[arg(long, default_value = "100", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    limit: u32,
    /// Go on after the entry that has this `cursor` in the JSON
    #[arg(long)]
    cursor: Option<String>,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: RemoteFlags,
    #[command(flatten)]
    store: StoreFlags,
}

impl AuditLogCommand {
    pub async fn run(self) -> Result<()> {
        LogFlags::WARNINGS.start();
        let backend = match self.remote.connect(&self.store)? {
            Some(api) => Backend::Server(api),
            None => Backend::of_store(&self.store.open_log().await?),
        };
        let entries = newest(&backend, self.cursor, self.limit as usize).await?;
        if self.json {
            return Ok(output::json(&entries)?);
        }
        let mut table = Table::new(&["AT", "BY", "CHANGE", "OF", "DETAILS"]);
        for entry in entries {
            table.row([
                output::time(entry.at),
                in_words(entry.actor),
                entry.kind,
                entry.subject,
                entry.detail,
            ]);
        }
        Ok(table.print()?)
    }
}

async fn newest(backend: &Backend, mut cursor: Option<String>, limit: usize) -> Result<Vec<AuditEntryView>> {
    let mut entries = Vec::new();
    loop {
        let wanted = PAGE_ITEMS.min(limit - entries.len());
        let page = backend.audit_log(&PageQuery { limit: Some(wanted.to_string()), cursor }).await?;
        entries.extend(page.entries);
        cursor = page.next_cursor;
        if cursor.is_none() || entries.len() >= limit {
            return Ok(entries);
        }
    }
}

fn in_words(AuditActor { owner, token_id, user }: AuditActor) -> String {
    match (user, token_id) {
        (Some(address), _) => address,
        (None, Some(id)) if Person::is_id(&id) => id,
        (None, Some(token)) => format!("token {token} of {owner}"),
        (None, None) => owner,
    }
}
