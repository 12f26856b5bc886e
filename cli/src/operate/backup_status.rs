//! `linkstone backup-status` and `linkstone verify-backup`.

use anyhow::{Context, Result, ensure};
use linkstone_backup::{Bucket, Target, verify};
use linkstone_event_store::backup::BackupState;
use serde_json::json;

use super::scratch::scratch_dir;
use crate::{
    logging::LogFlags,
    output::{self, Table, count},
    store::{Opening, StoreFlags},
};

const LISTED_DIFFERENCES: usize = 1000;

#[derive(clap::Args)]
pub struct BackupCheck {
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreFlags,
}

impl BackupCheck {
    pub async fn status(self) -> Result<()> {
        LogFlags::WARNINGS.start();
        let state = BackupState::read(self.store.open_log().await?.db()).await?;
        let state = state.as_ref();
        let summary = state.map_or("none", BackupState::summary);
        let url = state.and_then(|state| state.url.as_deref());
        let written_at = state.filter(|state| state.number > 0).and_then(|state| state.shipped_at);
        let fault = state.and_then(BackupState::fault);
        if self.json {
            return Ok(output::json(&json!({
                "state": summary, "url": url, "is_whole": state.is_some_and(|state| state.is_whole),
                "segment": state.map(|state| state.number), "written_at": written_at,
                "wait_seconds": state.map(|state| state.wait.as_secs_f64()), "last_error": fault,
            }))?);
        }
        let meaning = match summary {
            "none" => "there is no continuous backup; see --backup-url",
            "off" => "a server was started without --backup-url",
            "copying" => "it cannot be restored until its base copy is finished",
            "recovery" => "the store was restored, and awaits `linkstone promote`",
            _ => fault.unwrap_or("it can be restored"),
        };
        let mut facts = Table::default();
        facts.row(["State", &format!("{summary}: {meaning}")]);
        if let (Some(state), Some(url)) = (state, url) {
            facts.row(["Place", url]);
            facts.row(["Last written", &written_at.map_or("never".to_owned(), output::time)]);
            facts.row(["Segment", &state.number.to_string()]);
            facts.row(["Writes wait up to", &humantime::format_duration(state.wait).to_string()]);
        }
        Ok(facts.print()?)
    }

    pub async fn verify(self) -> Result<()> {
        LogFlags::WARNINGS.start();
        let settings = self.store.settings()?.backup;
        let stores = self.store.open(Opening::Existing).await?;
        let location = match settings.target {
            Target::At(location) => location,
            Target::Unset | Target::Off => {
                let url = BackupState::read(stores.store.db()).await?.and_then(|state| state.url);
                url.context("the store has no continuous backup; name one with --backup-url")?.parse()?
            }
        };
        let bucket = Bucket::open(location, settings.key)?;
        let mut differences = Vec::new();
        let mut difference_count = 0;
        let note = |difference| {
            difference_count += 1;
            if differences.len() < LISTED_DIFFERENCES {
                differences.push(difference);
            }
        };
        let bar = output::phase("Reading the backup");
        let verified = verify(&stores.for_backup(&scratch_dir(&self.store.data_dir)), &bucket, note).await?;
        bar.finish_and_clear();

        if self.json {
            let mut record = json!(verified);
            record["differences"] = json!(differences);
            record["difference_count"] = difference_count.into();
            output::json(&record)?;
        } else if difference_count == 0 {
            output::line(format_args!(
                "The backup is whole, and has the same history as the store: {} as of {}. It reaches back to {}.",
                count(verified.events, "event"),
                output::time(verified.as_of),
                output::time(verified.reaches_back_to),
            ))?;
        } else {
            differences.iter().try_for_each(|difference| output::line(output::printable(difference)))?;
        }
        ensure!(
            difference_count == 0,
            "the store and its backup differ in {}",
            count(difference_count, "place")
        );
        Ok(())
    }
}
