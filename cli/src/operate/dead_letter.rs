//! `linkstone dead-letter`.

use anyhow::{Result, ensure};
use linkstone_analytics_projector::{DeadLetter, Error};
use serde_json::json;

use crate::{
    output::{self, Table},
    store::OpenStores,
};

#[derive(clap::Subcommand)]
pub enum DeadLetterCommand {
    /// List the click batches that could not be counted
    List,
    /// Try to count batches again; no click counts twice
    Retry(Chosen),
    /// Give up on the clicks of batches, for good
    Discard(Chosen),
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Chosen {
    /// From `dead-letter list`
    #[arg(value_name = "POSITION")]
    positions: Vec<u64>,
    /// Every dead letter
    #[arg(long)]
    all: bool,
}

impl DeadLetterCommand {
    pub async fn run(self, stores: &OpenStores, as_json: bool) -> Result<()> {
        match self {
            Self::List if as_json => Ok(output::json(&all(stores).await?)?),
            Self::List => list(&all(stores).await?),
            Self::Retry(chosen) => retry(stores, chosen.resolve(stores).await?, as_json).await,
            Self::Discard(chosen) => discard(stores, chosen.resolve(stores).await?, as_json).await,
        }
    }
}

impl Chosen {
    /// Checks every position first, so that a typing error changes nothing.
    async fn resolve(self, stores: &OpenStores) -> Result<Vec<DeadLetter>> {
        let mut letters = all(stores).await?;
        for &position in &self.positions {
            ensure!(letters.iter().any(|letter| letter.position == position), Error::NoDeadLetter(position));
        }
        letters.retain(|letter| self.all || self.positions.contains(&letter.position));
        Ok(letters)
    }
}

async fn all(stores: &OpenStores) -> Result<Vec<DeadLetter>> {
    let mut letters: Vec<DeadLetter> = Vec::new();
    loop {
        let page = stores.analytics.dead_letters(letters.last().map_or(0, |last| last.position)).await?;
        if page.is_empty() {
            return Ok(letters);
        }
        letters.extend(page);
    }
}

fn list(letters: &[DeadLetter]) -> Result<()> {
    let mut table =
        Table::new(&["POSITION", "SET ASIDE", "CLICKS", "ATTEMPTS", "ERROR"]).right_align(&[2, 3]);
    for DeadLetter { position, set_aside_at, clicks, attempts, error } in letters {
        let time = output::time(*set_aside_at);
        table.row([&position.to_string(), &time, &clicks.to_string(), &attempts.to_string(), error]);
    }
    Ok(table.print()?)
}

/// One batch that fails again does not keep the others from being tried.
async fn retry(stores: &OpenStores, letters: Vec<DeadLetter>, as_json: bool) -> Result<()> {
    let (mut applied, mut counted, mut failed) = (0, 0, 0);
    for letter in letters {
        match stores.analytics.retry_dead_letter(&stores.click_log, letter.position).await {
            Ok(clicks) => (applied, counted) = (applied + 1, counted + clicks),
            Err(error @ (Error::StillUnreadable { .. } | Error::TooOldToRecount { .. })) => {
                output::note(error);
                failed += 1;
            }
            Err(error) => return Err(error.into()),
        }
    }
    if as_json {
        output::json(&json!({ "applied": applied, "clicks": counted, "failed": failed }))?;
    } else {
        output::line(format_args!("Batches applied: {applied}. New clicks: {counted}."))?;
    }
    ensure!(failed == 0, "{failed} of the batches still cannot be applied");
    Ok(())
}

async fn discard(stores: &OpenStores, letters: Vec<DeadLetter>, as_json: bool) -> Result<()> {
    for letter in &letters {
        stores.analytics.discard_dead_letter(letter.position).await?;
    }
    let (discarded, clicks) = (letters.len(), letters.iter().map(|letter| letter.clicks).sum::<u64>());
    if as_json {
        return Ok(output::json(&json!({ "discarded": discarded, "clicks": clicks }))?);
    }
    Ok(output::line(format_args!("Batches discarded: {discarded}. Clicks given up: {clicks}."))?)
}
