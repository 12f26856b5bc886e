//! Many creates in one commit, each of which stands or falls alone.

use std::{num::NonZeroU32, sync::OnceLock};

use futures_util::{StreamExt, stream};
use linkstone_api_types::{LinkDraft, MAX_BATCH_LINKS};
use linkstone_identity::Action;
use linkstone_service_core::{Caller, Problem, Result, Room, within_deadline};

use super::{
    checked_link::CheckedLink,
    create::{Attempt, Decision, Outcome},
};
use crate::{Commands, CreatedLink};

/// Each takes tens of milliseconds to hash, and an owner's are hashed one at a time.
const MAX_PASSWORDS: usize = 50;
/// A batch counts against the rate limit as one request for each so many links.
const LINKS_PER_REQUEST: usize = 100;
/// What is set aside for each item's result while the request runs.
const RESULT_BYTES: usize = 2 << 10;
/// Creates that did not go through look up their keys, so many at once. Other requests keep the other connections.
const LOOKUPS_AT_ONCE: usize = 2;

#[derive(Clone, Debug, Default)]
pub struct BatchItem {
    pub link: LinkDraft,
    pub idempotency_key: Option<String>,
}

struct Pending {
    item: BatchItem,
    wanted: Result<CheckedLink>,
    /// `None` if it was not part of the common append.
    attempt: Option<Attempt>,
}

impl Commands {
    /// One result for each item, in order. An item that could not be read is given as its problem, and keeps its place.
    pub async fn create_links(
        &self,
        caller: &Caller,
        items: Vec<Result<BatchItem>>,
    ) -> Result<Vec<Result<CreatedLink>>> {
        caller.authorize(Action::WriteLinks)?;
        let _room = self.admit_batch(caller, "links", items.len()).await?;

        let (mut batch, mut passwords) = (Vec::with_capacity(items.len()), 0);
        for item in items {
            let pending = self.check_item(caller, item, &mut passwords).await;
            // Nothing has been written yet, and each further item would wait for the same store.
            if let Ok(Pending { wanted: Err(problem), .. }) | Err(problem) = &pending
                && problem.is_outage()
            {
                return Err(problem.clone());
            }
            batch.push(pending);
        }
        self.core.check_not_revoked(caller).await?;
        within_deadline(self.append_together(caller, &mut batch)).await?;

        let outage = Outage::default();
        let results = stream::iter(batch).map(|pending| self.finish_item(caller, pending, &outage));
        Ok(results.buffered(LOOKUPS_AT_ONCE).collect().await)
    }

    pub(super) async fn admit_batch(&self, caller: &Caller, field: &str, items: usize) -> Result<Room> {
        if items > MAX_BATCH_LINKS {
            let cause = format_args!("has {items} items, and a request takes {MAX_BATCH_LINKS}");
            return Err(Problem::invalid(field, cause));
        }
        // Authentication has counted the first request.
        if let Some(more) = NonZeroU32::new((items.saturating_sub(1) / LINKS_PER_REQUEST) as u32) {
            self.core.authenticator.count_more_requests(caller, more).await?;
        }
        // The answer cannot be refused once the work is done. So the work is, while earlier answers lie unread.
        self.core.budget.reserve(&caller.payer(), items * RESULT_BYTES)
    }

    async fn check_item(
        &self,
        caller: &Caller,
        item: Result<BatchItem>,
        passwords: &mut usize,
    ) -> Result<Pending> {
        let mut item = item?;
        let key = self.stored_key(caller, "idempotency_key", item.idempotency_key.as_deref());
        item.idempotency_key = within_deadline(key).await?;
        if item.link.password.is_some() {
            *passwords += 1;
            if *passwords > MAX_PASSWORDS {
                let cause = format_args!(
                    "is one too many: a batch takes {MAX_PASSWORDS}, so send this link in another"
                );
                return Err(Problem::invalid("password", cause));
            }
        }
        let wanted = within_deadline(self.normalise(caller, &item.link)).await;
        Ok(Pending { item, wanted, attempt: None })
    }

    async fn append_together(&self, caller: &Caller, batch: &mut [Result<Pending>]) -> Result<()> {
        let checked = batch.iter().flatten().filter_map(|pending| pending.wanted.as_ref().ok());
        let to_reuse = Vec::from_iter(checked.filter_map(|wanted| wanted.to_reuse(caller)));
        let mut reuses = Vec::new().into_iter();
        if !to_reuse.is_empty() {
            reuses = Box::pin(self.reuse(&to_reuse)).await?.into_iter();
        }

        let (mut appends, mut waiting) = (Vec::new(), Vec::new());
        for Pending { item, wanted, attempt } in batch.iter_mut().flatten() {
            let Ok(wanted) = wanted else { continue };
            let reuse = if wanted.may_reuse { reuses.next() } else { None };
            match self.decide_creation(caller, wanted, item.idempotency_key.as_deref(), None, reuse).await {
                Ok(Decision::Reuse(link)) => *attempt = Some(Ok(Outcome::Reused(link))),
                Ok(Decision::Append(append, decided)) => {
                    appends.push(*append);
                    waiting.push((attempt, decided));
                }
                Err(problem) if problem.is_outage() => return Err(problem),
                Err(problem) => *attempt = Some(Err(problem)),
            }
        }
        if appends.is_empty() {
            return Ok(());
        }
        let outcomes = self.core.stores.store.log.append_all(appends).await?;
        for ((attempt, decided), appended) in waiting.into_iter().zip(outcomes) {
            *attempt = Some(decided.after(appended));
        }
        Ok(())
    }

    async fn finish_item(
        &self,
        caller: &Caller,
        pending: Result<Pending>,
        outage: &Outage,
    ) -> Result<CreatedLink> {
        let Pending { item, wanted, attempt } = pending?;
        let is_made = matches!(attempt, Some(Ok(Outcome::Made(_))));
        let finish = self.create_once(caller, &item.link, &wanted, item.idempotency_key.as_deref(), attempt);
        if is_made { finish.await } else { outage.unless_met(finish).await }
    }
}

/// After one item of a request has met an outage, the others share its answer instead of each waiting in turn.
#[derive(Default)]
pub(super) struct Outage(OnceLock<Problem>);

impl Outage {
    pub(super) async fn unless_met<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        if let Some(problem) = self.0.get() {
            return Err(problem.clone());
        }
        within_deadline(work).await.inspect_err(|problem| {
            if problem.is_outage() {
                self.0.get_or_init(|| problem.clone());
            }
        })
    }
}
