//! `linkstone key`.

use anyhow::Result;

use super::{Backend, MayWrite};
use crate::output::{self, Table};

#[derive(clap::Subcommand)]
pub enum KeyCommand {
    /// List the keys, newest first
    List,
    /// Sign with a new key from now on. The earlier ones stay listed, and can sign nothing more
    Rotate,
}

impl MayWrite for KeyCommand {
    fn writes(&self) -> bool {
        matches!(self, Self::Rotate)
    }
}

impl KeyCommand {
    pub async fn run(self, backend: &Backend, as_json: bool) -> Result<()> {
        let set = match self {
            Self::List => backend.keys().await?,
            Self::Rotate => backend.rotate_key().await?,
        };
        if as_json {
            return Ok(output::json(&set)?);
        }
        if set.keys.is_empty() {
            output::note("No key yet. The first statement makes one.");
            return Ok(());
        }
        let mut table = Table::new(&["KEY", "MADE", "SIGNS"]);
        for (index, key) in set.keys.iter().enumerate() {
            table.row([
                key.kid.as_str(),
                &output::time(key.created_at),
                if index == 0 { "yes" } else { "no" },
            ]);
        }
        Ok(table.print()?)
    }
}
