//! `linkstone projection`.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use indicatif::{HumanCount, ProgressBar};
use linkstone_operations::{Difference, Model, Observer, verify_clicks, verify_links, verify_redis};
use linkstone_projector::{RebuildPhase, Rebuilt};
use serde_json::{Value, json};

use super::scratch::scratch_dir;
use crate::{
    output::{self, Table},
    store::OpenStores,
};

/// JSON is printed at the end, so it lists this many differences at most. Text lists all as they are found.
const MAX_JSON_DIFFERENCES: usize = 10_000;

#[derive(clap::Subcommand)]
pub enum ProjectionCommand {
    /// Show how far each read model is behind its log
    Status,
    /// Build a read model anew from its log, while the old one goes on serving
    ///
    /// It is safe to interrupt, and to run again.
    Rebuild { projection: Projection },
    /// Compare the read models with the logs, and exit with 1 if any link differs
    Verify {
        /// Only this one
        projection: Option<Projection>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Projection {
    /// The links table and Redis
    Links,
    /// Click aggregates, as far back as raw clicks are kept
    Clicks,
}

impl ProjectionCommand {
    pub async fn run(self, stores: &OpenStores, as_json: bool) -> Result<()> {
        match self {
            Self::Status => status(stores, as_json).await,
            Self::Rebuild { projection } => rebuild(stores, projection, as_json).await,
            Self::Verify { projection } => verify(stores, projection, as_json).await,
        }
    }
}

async fn status(stores: &OpenStores, as_json: bool) -> Result<()> {
    let projector = stores.links_projector();
    let (links, clicks) = tokio::join!(projector.status(), stores.analytics.status(&stores.click_log));
    let links = links.context("cannot read the status of the links projection").map(|links| {
        json!({
            "position": links.checkpoint.mark.position,
            "head": links.head,
            "lag_events": links.lag_events,
            "lag_seconds": links.lag.as_secs_f64(),
            "generation": links.checkpoint.generation,
            "last_error": links.checkpoint.last_error,
        })
    });
    let clicks = clicks.context("cannot read the status of the clicks projection").map(|clicks| {
        let mut record = json!(clicks);
        record["lag_events"] = clicks.lag_clicks.into();
        record
    });

    // One store that is away does not hide the other.
    if as_json {
        output::json(&json!({ "links": links.as_ref().ok(), "clicks": clicks.as_ref().ok() }))?;
    } else {
        print_status(links.as_ref().ok(), clicks.as_ref().ok())?;
    }
    links.and(clicks).map(drop)
}

fn print_status(links: Option<&Value>, clicks: Option<&Value>) -> Result<()> {
    let headings = ["PROJECTION", "POSITION", "LAG (EVENTS)", "LAG (SECONDS)", "GENERATION", "LAST ERROR"];
    let mut table = Table::new(&headings).right_align(&[1, 2, 3, 4]);
    for (name, status) in [("links", links), ("clicks", clicks)] {
        let Some(status) = status else { continue };
        table.row([
            name.to_owned(),
            status["position"].to_string(),
            status["lag_events"].to_string(),
            format!("{:.1}", status["lag_seconds"].as_f64().unwrap_or_default()),
            status["generation"].to_string(),
            status["last_error"].as_str().unwrap_or("none").to_owned(),
        ]);
    }
    table.print()?;
    let Some(clicks) = clicks else { return Ok(()) };
    output::line("")?;
    let mut facts = Table::default();
    let fresh_as_of = serde_json::from_value(clicks["fresh_as_of"].clone()).map(output::time);
    facts.row(["Clicks fresh as of", fresh_as_of.as_deref().unwrap_or("never")]);
    facts.row(["Dead letters", &clicks["dead_letters"].to_string()]);
    facts.row(["Dropped clicks", &clicks["dropped_clicks"].to_string()]);
    Ok(facts.print()?)
}

async fn rebuild(stores: &OpenStores, projection: Projection, as_json: bool) -> Result<()> {
    let started = Instant::now();
    let (name, generation, events) = match projection {
        Projection::Links => {
            let rebuilt = rebuild_links(stores).await?;
            ("links", rebuilt.generation, rebuilt.events)
        }
        Projection::Clicks => {
            let (bar, mut clicks) = (output::phase("Counting clicks"), 0);
            let rebuild = stores.analytics.rebuild(&stores.click_log, |progress| {
                clicks = progress.done;
                show(&bar, progress.done, Some(progress.total));
            });
            ("clicks", rebuild.await?, clicks)
        }
    };
    let seconds = started.elapsed().as_secs_f64();
    Ok(if as_json {
        output::json(
            &json!({ "projection": name, "generation": generation, "events": events, "seconds": seconds }),
        )
    } else {
        let events = output::count(events, "event");
        output::line(format_args!(
            "Rebuilt {name} from {events} in {seconds:.1} s. Generation {generation} is live."
        ))
    }?)
}

pub(super) async fn rebuild_links(stores: &OpenStores) -> Result<Rebuilt> {
    let (projector, bar) = (stores.links_projector(), output::phase("Replaying events"));
    let rebuild = projector.rebuild(|progress| {
        match progress.phase {
            RebuildPhase::Replaying => {}
            RebuildPhase::Indexing => bar.set_message("Building indexes"),
            RebuildPhase::FillingRedis => bar.set_message("Filling Redis"),
        }
        show(&bar, progress.position, Some(progress.head));
    });
    Ok(rebuild.await?)
}

async fn verify(stores: &OpenStores, only: Option<Projection>, as_json: bool) -> Result<()> {
    let mut findings =
        Findings { bar: ProgressBar::hidden(), kept: as_json.then(Vec::new), links: 0, clicks: 0 };
    let (mut report, mut compared) = (json!({}), Vec::new());
    if only != Some(Projection::Clicks) {
        findings.bar = output::phase("Comparing the links table");
        let links = verify_links(&stores.store.log, &stores.links, &mut findings).await;
        let links = links.context("cannot verify the links table")?;
        (report["links"], report["links_pending"]) = (links.compared.into(), links.pending.into());
        compared.push(output::count(links.compared, "link"));
        if links.pending > 0 {
            compared[0] += &format!(" (the projection has yet to reach {} more)", HumanCount(links.pending));
        }
        if let Some(redis) = stores.links_projector().redis {
            findings.bar = output::phase("Comparing Redis");
            let values =
                verify_redis(&stores.store, &redis, &mut findings).await.context("cannot verify Redis")?;
            report["redis_values"] = values.into();
            compared.push(output::count(values, "Redis value"));
        }
    }
    if only != Some(Projection::Links) {
        findings.bar = output::phase("Counting clicks");
        let scratch = scratch_dir(stores.data_dir());
        let clicks = verify_clicks(&scratch, &stores.analytics, &stores.click_log, &mut findings).await;
        let clicks = clicks.context("cannot verify the click aggregates")?;
        report["raw_clicks"] = clicks.into();
        compared.push(output::count(clicks, "raw click"));
    }
    findings.bar.finish_and_clear();

    let count = findings.links + findings.clicks;
    if as_json {
        (report["difference_count"], report["differences"]) = (count.into(), json!(findings.kept));
        output::json(&report)?;
    } else if count == 0 {
        output::line(format_args!("No differences in {}.", compared.join(", ")))?;
    }
    let mends =
        [("links", findings.links), ("clicks", findings.clicks)].into_iter().filter(|(_, count)| *count > 0);
    let mends: Vec<_> = mends.map(|(name, _)| format!("`linkstone projection rebuild {name}`")).collect();
    ensure!(count == 0, "differences found: {}; mend them with {}", HumanCount(count), mends.join(" and "));
    Ok(())
}

struct Findings {
    bar: ProgressBar,
    /// `None` when they are printed at once.
    kept: Option<Vec<Difference>>,
    links: u64,
    clicks: u64,
}

impl Observer for Findings {
    fn progress(&mut self, done: u64, total: Option<u64>) {
        show(&self.bar, done, total);
    }

    fn differs(&mut self, difference: Difference) {
        let (count, place) = match difference.model {
            Model::Table => (&mut self.links, "in the links table"),
            Model::Redis => (&mut self.links, "in Redis"),
            Model::Clicks => (&mut self.clicks, "in the click aggregates"),
        };
        *count += 1;
        let Difference { link, problem, .. } = &difference;
        match &mut self.kept {
            Some(kept) => kept.extend((kept.len() < MAX_JSON_DIFFERENCES).then_some(difference)),
            // With stdout closed, the exit code still tells.
            None => _ = self.bar.suspend(|| output::line(format_args!("{link} {place}: {problem}"))),
        }
    }
}

pub(super) fn show(bar: &ProgressBar, done: u64, total: Option<u64>) {
    total.inspect(|&total| bar.set_length(total));
    bar.set_position(done);
}
