//! `linkstone promote`.

use std::{fs, time::Duration};

use anyhow::{Context, Result};
use linkstone_backup::{Loss, promote};
use linkstone_server::ADMIN_TOKEN_FILE;
use serde_json::json;

use super::scratch::scratch_dir;
use crate::{
    logging::LogFlags,
    output::{self, count},
    store::{Opening, StoreFlags},
};

/// A server in recovery looks several times within this.
const SERVERS_NOTICE: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
pub struct PromoteCommand {
    /// The old store took no write that this one lacks
    #[arg(long, conflicts_with = "after_loss")]
    nothing_lost: bool,
    /// It may have: revoke all tokens and print a new admin's, use up limited links, and let only admins choose aliases
    #[arg(long)]
    after_loss: bool,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreFlags,
}

impl PromoteCommand {
    pub async fn run(self) -> Result<()> {
        LogFlags::WARNINGS.start();
        let loss = match (self.nothing_lost, self.after_loss) {
            (_, true) => Loss::Possible,
            (true, _) => Loss::Nothing,
            _ => Loss::Unknown,
        };
        let stores = self.store.open(Opening::Existing).await?;
        let store = stores.for_backup(&scratch_dir(&self.store.data_dir));
        let promotion = promote(store, &self.store.settings()?.backup, loss).await?;
        let url = promotion.bucket.as_ref().map(|bucket| bucket.location.to_string());

        // The token comes before anything else can fail, since it is shown only once.
        if self.json {
            output::json(
                &json!({ "backup_url": url, "token": promotion.admin_token, "used_up_links": promotion.used_up_links }),
            )?;
        } else if let Some(token) = &promotion.admin_token {
            output::line(token)?;
        }
        if promotion.admin_token.is_some() {
            fs::remove_file(self.store.data_dir.join(ADMIN_TOKEN_FILE)).ok();
            output::note(format_args!(
                "That is a new admin's token; all others are revoked. {} with a visit limit had its visits used up. Only \
                 admins can choose aliases, until `linkstone domain set HOST|default --unlock-aliases`.\n\
                 Repeat by hand any disable, block, erasure or removal of a person that came after the backup.",
                count(promotion.used_up_links, "link")
            ));
        }
        let bar = output::phase("Bringing the backup up to date");
        promotion
            .finish()
            .await
            .context("the store is promoted, and its first server will bring the backup up to date")?;
        bar.finish_and_clear();
        tokio::time::sleep(SERVERS_NOTICE).await;
        match url {
            Some(url) => output::note(format_args!(
                "The store takes commands again, and has taken over the backup. Run its servers with --backup-url {url}."
            )),
            None => output::note(
                "The store takes commands again. Nothing keeps the old one from doing so, so stop its servers. For a \
                 continuous backup, give --backup-url an empty place.",
            ),
        }
        Ok(())
    }
}
