//! `linkstone audit-log`.

use anyhow::Result;
use linkstone_identity::{AuditEntry, Directory, Principal};
use serde_json::{Value, json};

use crate::{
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
    store: StoreFlags,
}

impl AuditLogCommand {
    pub async fn run(self) -> Result<()> {
        LogFlags::WARNINGS.start();
        let directory = Directory::new(&self.store.open_log().await?);
        let entries =
            directory.audit_log(&Principal::operator(), self.cursor.as_deref(), self.limit as usize).await?;
        if self.json {
            return Ok(output::json(&entries.iter().map(record).collect::<Value>())?);
        }
        let mut table = Table::new(&["AT", "BY", "CHANGE", "OF", "DETAILS"]);
        for entry in &entries {
            table.row([&output::time(entry.at), &entry.by(), &entry.kind, &entry.subject, &entry.detail]);
        }
        Ok(table.print()?)
    }
}

fn record(entry: &AuditEntry) -> Value {
    json!({
        "at": entry.at,
        "actor": { "owner": entry.actor.owner, "token_id": entry.actor.token_id, "user": entry.user },
        "type": entry.kind,
        "subject": entry.subject,
        "detail": entry.detail,
        "cursor": entry.cursor(),
    })
}
