//! Importing a file: check all of it, then create its links as ordinary commands, a batch at a time.
//!
//! Nothing records that an import ran. Each row names a stream, so running it again finds what is already there.

mod clashes;
mod options;
mod order;
mod plan;
mod report;
mod seed;
mod upload;
mod write;

use std::{sync::Arc, time::Duration};

use linkstone_api_types::{ImportProgress, ImportReport};
use linkstone_domain::{Actor, DomainAdded, DomainEvent, Host};
use linkstone_event_store::OtherHosts;
use linkstone_service_core::{Caller, Problem, Result, Slot, Slots, input, within_deadline};
use linkstone_transfer::{Source, Unreadable};
use options::{DEFAULT_DOMAIN, shape_view};
pub use options::{ImportOptions, ImportOutcome, ImportQuestion, ImportTopic};
use order::Order;
use plan::{Plan, PlannedRow};
use tokio::sync::{mpsc, watch};
pub use upload::Upload;
use write::ImportWriter;

use crate::Commands;

/// An import has one batch in the log's queue at a time, so this is the most that a disable waits for.
const BATCH_ROWS: usize = 400;
const BATCH_BYTES: usize = 2 << 20;
const BATCH_DEADLINE: Duration = Duration::from_secs(60);
/// Each holds up to about 100 bytes a row in memory. Further imports wait their turn.
const RUNNING_IMPORTS: usize = 2;
const RUNNING_IMPORTS_PER_OWNER: usize = 1;
/// Files on disk, arriving or waiting.
const UPLOADS: usize = 16;
const UPLOADS_PER_OWNER: usize = 4;

pub(crate) struct ImportSlots {
    uploads: Slots,
    running: Slots,
}

/// What the thread that reads the file tells the task that writes.
enum ReaderMessage {
    Checked { report: Box<ImportReport>, rows: u64, uses_default_domain: bool, is_in_order: bool },
    Batch(Vec<PlannedRow>),
    Asks(Box<ImportQuestion>),
}

impl Commands {
    /// Refuses whatever can be refused without the file, so that nobody sends it in vain.
    pub async fn check_import(&self, caller: &Caller, options: &ImportOptions) -> Result<()> {
        options.authorize(caller)?;
        options.choices()?;
        options.case()?;
        self.fallback_domain(caller, options).await.map(drop)
    }

    /// Dropping the future, or revoking the caller's token, stops the import after its current batch.
    pub async fn import(
        &self,
        caller: &Caller,
        upload: Upload,
        options: &ImportOptions,
        progress: Option<&watch::Sender<ImportProgress>>,
    ) -> Result<ImportOutcome> {
        options.authorize(caller)?;
        let slot = Arc::new(self.imports.running.acquire(caller.owner()).await);
        let mut new_domains = Vec::new();
        loop {
            self.core.check_not_revoked(caller).await?;
            let plan = Arc::new(within_deadline(self.plan(caller, options, new_domains)).await?);
            match self.carry_out(&plan, upload.clone(), slot.clone(), progress).await? {
                // The file is checked again as if they were there, and they are added only if it then passes.
                ImportOutcome::Question(ImportQuestion { topic: ImportTopic::Hosts(hosts), .. })
                    if options.add_domains && plan.new_domains.is_empty() =>
                {
                    new_domains = hosts;
                }
                outcome => return Ok(outcome),
            }
        }
    }

    async fn carry_out(
        &self,
        plan: &Arc<Plan>,
        upload: Upload,
        slot: Arc<Slot>,
        progress: Option<&watch::Sender<ImportProgress>>,
    ) -> Result<ImportOutcome> {
        let (sender, mut reads) = mpsc::channel(1);
        let reader = tokio::task::spawn_blocking({
            let plan = plan.clone();
            move || {
                let _slot = slot;
                read(&upload, &plan, &sender)
            }
        });
        let mut writer = ImportWriter::new(self, &plan.caller, plan, plan.dry_run);
        let mut state = ImportProgress::default();
        while let Some(read) = reads.recv().await {
            match read {
                ReaderMessage::Checked { report, rows, uses_default_domain, is_in_order } => {
                    if !plan.dry_run {
                        self.core.check_not_revoked(&plan.caller).await?;
                        within_deadline(self.set_up_domains(plan, uses_default_domain)).await?;
                    }
                    writer.report.0 = *report;
                    state.total = Some(rows);
                    writer.is_in_order = is_in_order;
                }
                ReaderMessage::Asks(question) => return Ok(ImportOutcome::Question(*question)),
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
        Ok(ImportOutcome::Report(Box::new(writer.report.0)))
    }

    async fn plan(&self, caller: &Caller, options: &ImportOptions, new_domains: Vec<Host>) -> Result<Plan> {
        let store = &self.core.stores.store;
        let fallback = self.fallback_domain(caller, options).await?;
        let case = options.case()?;
        let mut domains = self.core.reread_domains().await?;
        let default_case = match domains.alias_case(None).or(case) {
            Some(case) => case,
            None => store.settings.alias_case().await?,
        };
        for host in &new_domains {
            let added = DomainAdded { host: Some(host.clone()), alias_case: case.unwrap_or_default() };
            Arc::make_mut(&mut domains).evolve(DomainEvent::Added(added));
        }
        let mut choices = options.choices()?;
        choices.more_schemes = self.core.settings.more_schemes.clone();
        Ok(Plan {
            caller: caller.clone(),
            settings: self.core.settings.clone(),
            choices,
            dry_run: options.dry_run,
            domains,
            new_domains,
            default_case,
            fallback,
            domain_owners: self.core.domain_owners().await?,
            alias_locks: self.core.alias_locks(caller).await?,
            asks_about_hosts: options.add_domains || input::parameter("domain", &options.domain)?.is_none(),
            skips_clashes: options.skip_clashes,
            secret: store.settings.import_secret().await?,
            now: store.clock.now().await?,
        })
    }

    async fn fallback_domain(&self, caller: &Caller, options: &ImportOptions) -> Result<Option<Host>> {
        let Some(name) = input::parameter("domain", &options.domain)? else { return Ok(None) };
        if name == DEFAULT_DOMAIN {
            return Ok(None);
        }
        let domain = self.core.domain_named(Some(name)).await?;
        self.core.authorize_domain(caller, domain.as_ref()).await?;
        Ok(domain)
    }

    /// The file was checked under the domains and case rules that there were going to be. Now there must be.
    async fn set_up_domains(&self, plan: &Plan, uses_default_domain: bool) -> Result<()> {
        let store = &self.core.stores.store;
        let needs_default = uses_default_domain && plan.domains.alias_case(None).is_none();
        // The added ones come first: a host is free to add only while the default domain has no links under it.
        let domains = plan.new_domains.iter().map(Some).chain(needs_default.then_some(None));
        for domain in domains {
            let alias_case = plan.case_of(domain);
            let added = DomainEvent::Added(DomainAdded { host: domain.cloned(), alias_case });
            let now = store.clock.now().await?;
            let (after, position) = if domain.is_some() {
                store.log.change_domains(added, OtherHosts::MayHaveLinks, now, &plan.caller.actor()).await?
            } else {
                store.log.change_domains(added, OtherHosts::Unused, now, &Actor::system("service")).await?
            };
            if after.alias_case(domain) != Some(alias_case) {
                return Err(Problem::unavailable("a domain's case rule changed while a file was checked"));
            }
            if domain.is_some() {
                self.await_nodes(&plan.caller, position, now).await?;
                self.core.reread_domains().await?;
            }
        }
        Ok(())
    }
}

/// Runs on a thread of its own, and ends when nobody listens any more.
fn read(upload: &Upload, plan: &Plan, to_writer: &mpsc::Sender<ReaderMessage>) -> Result<()> {
    let send = |read| to_writer.blocking_send(read).map_err(|_| abandoned());
    let go_on = || if to_writer.is_closed() { Err(abandoned()) } else { Ok(()) };
    let mut file = upload.file();
    let mut source = match Source::open(&mut *file, &plan.choices, plan.now) {
        Err(Unreadable::Unsure(question)) => return send(ReaderMessage::Asks(Box::new(question.into()))),
        opened => opened?,
    };
    let mut order = Order::default();
    let checked = clashes::check(plan, &mut source, &mut order, go_on)?;
    if let Some(question) = checked.question {
        return send(ReaderMessage::Asks(Box::new(question)));
    }
    let mut notes = source.notes();
    let verb = if plan.dry_run { "will be" } else { "has been" };
    notes.extend(
        plan.new_domains
            .iter()
            .map(|host| format!("{host} {verb} added as a domain; point its DNS at this service")),
    );
    let report = Box::new(ImportReport {
        layout: source.kind().to_owned(),
        notes,
        read_as: shape_view(source.shape()),
        ..ImportReport::default()
    });
    send(ReaderMessage::Checked {
        report,
        rows: source.rows(),
        uses_default_domain: checked.uses_default_domain,
        is_in_order: !order.may_need_several_passes(),
    })?;

    if !plan.dry_run {
        source.hash_passwords(rand::random);
    }
    loop {
        let mut batch = Vec::new();
        let mut bytes = 0;
        plan.steps(&mut source, |step| {
            // Hashing can take long, and nobody may be waiting any more.
            go_on()?;
            if order.is_due(step.as_ref().ok()) {
                bytes += step
                    .as_ref()
                    .map_or(0, |planned| planned.link.destinations().map(|url| url.as_str().len()).sum());
                batch.push(step.and_then(|planned| checked.skipped.admit(planned)));
            }
            if batch.len() == BATCH_ROWS || bytes >= BATCH_BYTES {
                bytes = 0;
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
