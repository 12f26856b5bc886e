//! Importing a file: check all of it, then create its links as ordinary commands, a batch at a time.
//!
//! Nothing records that an import ran. Each row names a stream, so running it again finds what is already there.

mod clashes;
mod order;
mod plan;
mod report;
mod seed;
mod upload;
mod write;

use std::{sync::Arc, time::Duration};

use linkstone_api_types::{ImportProgress, ImportReport};
use linkstone_identity::Action;
use linkstone_service_core::{Caller, Problem, Result, Slots, input, within_deadline};
use linkstone_transfer::Source;
use order::Order;
use plan::{Plan, PlannedRow};
use tokio::sync::{mpsc, watch};
pub use upload::Upload;
use write::ImportWriter;

use crate::Commands;

/// An import has one batch in the log's queue at a time, so this is the most that a disable waits for.
const BATCH_ROWS: usize = 400;
const BATCH_DEADLINE: Duration = Duration::from_secs(60);
/// Each holds up to about 100 bytes a row in memory. Further imports wait their turn.
const RUNNING_IMPORTS: usize = 2;
const RUNNING_IMPORTS_PER_OWNER: usize = 1;
/// Files on disk, arriving or waiting.
const UPLOADS: usize = 16;
const UPLOADS_PER_OWNER: usize = 4;

#[derive(Clone, Debug, Default)]
pub struct ImportOptions {
    /// Give the same report, and write nothing.
    pub dry_run: bool,
    /// Where a row goes whose own domain has not been added. The default domain if absent.
    pub domain: Option<String>,
}

pub(crate) struct ImportSlots {
    uploads: Slots,
    running: Slots,
}

/// What the thread that reads the file tells the task that writes.
enum ReaderMessage {
    Checked { report: Box<ImportReport>, rows: u64, uses_default_domain: bool, is_in_order: bool },
    Batch(Vec<PlannedRow>),
}

impl Commands {
    /// Dropping the future, or revoking the caller's token, stops the import after its current batch.
    pub async fn import(
        &self,
        caller: &Caller,
        upload: Upload,
        options: &ImportOptions,
        progress: Option<&watch::Sender<ImportProgress>>,
    ) -> Result<ImportReport> {
        caller.authorize(Action::WriteLinks)?;
        let slot = self.imports.running.acquire(caller.owner()).await;
        self.core.check_not_revoked(caller).await?;
        let plan = Arc::new(within_deadline(self.plan(caller, options)).await?);

        let (sender, mut reads) = mpsc::channel(1);
        let reader = tokio::task::spawn_blocking({
            let (plan, dry_run) = (plan.clone(), options.dry_run);
            move || {
                let _slot = slot;
                read(&upload, &plan, dry_run, &sender)
            }
        });
        let mut writer = ImportWriter::new(self, caller, &plan, options.dry_run);
        let mut state = ImportProgress::default();
        while let Some(read) = reads.recv().await {
            match read {
                ReaderMessage::Checked { report, rows, uses_default_domain, is_in_order } => {
                    if uses_default_domain && !options.dry_run {
                        self.core.check_not_revoked(caller).await?;
                        within_deadline(self.keep_default_case(&plan)).await?;
                    }
                    writer.report.0 = *report;
                    state.total = Some(rows);
                    writer.is_in_order = is_in_order;
                }
                ReaderMessage::Batch(steps) => {
                    // A row with several aliases is several steps.
                    state.done = (state.done + steps.len() as u64).min(state.total.unwrap_or(0));
                    let written = tokio::time::timeout(BATCH_DEADLINE, writer.write(steps)).await;
                    written
                        .map_err(Problem::unavailable)
                        .flatten()
                        .map_err(|cause| writer.report.stopped(cause))?;
                }
            }
            progress.map(|progress| progress.send_replace(state));
        }
        reader.await.map_err(Problem::unavailable)??;
        Ok(writer.report.0)
    }

    async fn plan(&self, caller: &Caller, options: &ImportOptions) -> Result<Plan> {
        let fallback = self.core.domain_named(input::parameter("domain", &options.domain)?).await?;
        let domains = self.core.reread_domains().await?;
        let default_case = match domains.alias_case(None) {
            Some(case) => case,
            None => self.core.stores.store.settings.alias_case().await?,
        };
        let now = self.core.stores.store.clock.now().await?;
        Ok(Plan {
            caller: caller.clone(),
            settings: self.core.settings.clone(),
            domains,
            default_case,
            fallback,
            secret: self.core.stores.store.settings.import_secret().await?,
            now,
        })
    }

    /// The file was checked under the rule that the default domain was going to get. Now it must get it.
    async fn keep_default_case(&self, plan: &Plan) -> Result<()> {
        if self.fix_default_case().await? == plan.default_case {
            return Ok(());
        }
        Err(Problem::unavailable("the default domain's case rule changed while a file was checked"))
    }
}

/// Runs on a thread of its own, and ends when nobody listens any more.
fn read(upload: &Upload, plan: &Plan, dry_run: bool, to_writer: &mpsc::Sender<ReaderMessage>) -> Result<()> {
    let send = |read| to_writer.blocking_send(read).map_err(|_| abandoned());
    let mut file = upload.file();
    let mut source = Source::open(&mut *file, upload.encoding, plan.now)?;
    source.allow_schemes(&plan.settings.more_schemes);
    let mut order = Order::default();
    let uses_default_domain = clashes::check(plan, &mut source, &mut order, || {
        if to_writer.is_closed() { Err(abandoned()) } else { Ok(()) }
    })?;
    let report = Box::new(ImportReport {
        layout: source.layout().as_str().to_owned(),
        notes: source.notes(),
        ..ImportReport::default()
    });
    send(ReaderMessage::Checked {
        report,
        rows: source.rows(),
        uses_default_domain,
        is_in_order: !order.may_need_several_passes(),
    })?;

    if !dry_run {
        source.hash_passwords(rand::random);
    }
    loop {
        let mut batch = Vec::new();
        plan.steps(&mut source, |step| {
            // Hashing can take long, and nobody may be waiting any more.
            if to_writer.is_closed() {
                return Err(abandoned());
            }
            if order.is_due(step.as_ref().ok()) {
                batch.push(step);
            }
            if batch.len() == BATCH_ROWS {
                send(ReaderMessage::Batch(std::mem::take(&mut batch)))?;
            }
            Ok(())
        })?;
        send(ReaderMessage::Batch(batch))?;
        if !order.next_pass() {
            return Ok(());
        }
    }
}

fn abandoned() -> Problem {
    Problem::timed_out("import_abandoned", "nobody waits for the import any more")
}

impl ImportSlots {
    pub(crate) fn new() -> Self {
        Self {
            uploads: Slots::new(UPLOADS, UPLOADS_PER_OWNER),
            running: Slots::new(RUNNING_IMPORTS, RUNNING_IMPORTS_PER_OWNER),
        }
    }
}
