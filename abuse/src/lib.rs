//! What admins do about abuse: block a host, suspend an owner, and take the links of either down.

mod blocks;
mod leads;
mod takedown;
mod trace;

use std::{sync::Arc, time::Duration};

pub use blocks::Blocked;
use chrono::Utc;
use linkstone_api_types::{BlockView, OwnerStanding, TakedownView};
use linkstone_domain::{Host, Offender, Reason};
use linkstone_identity::Action;
use linkstone_service_core::{Caller, Core, Problem, Result, input, within_deadline};
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};
pub use trace::{Findings, Reach};

use crate::blocks::{BlockAdded, Blocks, Job, MAX_BLOCKS, Stage};

/// How long an answer waits for its takedown, so that a small one is reported as done.
const TAKEDOWN_WAIT: Duration = Duration::from_secs(2);
const TAKEDOWN_POLL: Duration = Duration::from_millis(50);

/// Every method that takes a caller authorizes them.
pub struct Abuse {
    core: Arc<Core>,
    blocks: Blocks,
    /// Wakes the takedown job when this process adds a block, so that it need not wait for its next poll.
    new_takedown: Notify,
}

impl Abuse {
    pub fn new(core: Arc<Core>) -> Self {
        Self { blocks: Blocks::new(core.stores.store.db().clone()), new_takedown: Notify::new(), core }
    }

    /// A list that has every block whose order has returned. It is usually in memory.
    pub async fn blocks(&self) -> Result<Arc<Blocked>> {
        Ok(self.blocks.current().await?)
    }

    /// When this returns, no process accepts the host or its subdomains. Also says whether the block is new.
    pub async fn block_host(
        &self,
        caller: &Caller,
        host: &str,
        reason: Option<&str>,
    ) -> Result<(BlockView, bool)> {
        caller.authorize(Action::ManageAbuse)?;
        let offender = blockable_host(host)?;
        let reason = reason_or(reason, format!("{} is blocked", offender.name()))?;
        let added = self.start_takedown(caller, &offender, &reason).await?;
        let job = self.await_takedown(&offender).await?;
        Ok((job.ok_or_else(no_such_block)?.into(), added == BlockAdded::New))
    }

    /// Enables nothing.
    pub async fn unblock_host(&self, caller: &Caller, host: &str) -> Result<()> {
        caller.authorize(Action::ManageAbuse)?;
        let offender = Offender::host(&host.parse().map_err(|_| no_such_block())?);
        let found =
            within_deadline(async { Ok(self.blocks.remove(&caller.actor(), &offender).await?) }).await?;
        found.then_some(()).ok_or_else(no_such_block)
    }

    /// Newest first.
    pub async fn blocked_hosts(&self, caller: &Caller) -> Result<Vec<BlockView>> {
        caller.authorize(Action::ManageAbuse)?;
        let jobs = within_deadline(async { Ok(self.blocks.jobs().await?) }).await?.into_iter();
        Ok(jobs.filter(|job| matches!(job.block.offender, Offender::Host(_))).map(BlockView::from).collect())
    }

    /// When this returns, the owner's tokens and people can only read. Their links redirect unless `take_down` is set.
    pub async fn suspend_owner(
        &self,
        caller: &Caller,
        owner: &str,
        take_down: bool,
        reason: Option<&str>,
    ) -> Result<OwnerStanding> {
        caller.authorize(Action::ManageAbuse)?;
        let owner = suspendable_owner(caller, owner)?;
        let reason = reason_or(reason, "the link's owner is suspended".to_owned())?;
        within_deadline(async { Ok(self.core.directory.suspend(&caller.actor(), &owner).await?) }).await?;
        let offender = Offender::Owner(owner.clone());
        if take_down {
            self.start_takedown(caller, &offender, &reason).await?;
        }
        let takedown = self.await_takedown(&offender).await?.as_ref().map(TakedownView::from);
        Ok(OwnerStanding { owner, suspended: true, takedown })
    }

    /// Stops a takedown of the owner's links, and enables nothing.
    pub async fn resume_owner(&self, caller: &Caller, owner: &str) -> Result<OwnerStanding> {
        caller.authorize(Action::ManageAbuse)?;
        let (owner, actor) = (input::owner(owner)?.to_string(), caller.actor());
        // In this order, so that no crash leaves an owner who may create links that are then disabled.
        within_deadline(async {
            self.blocks.remove(&actor, &Offender::Owner(owner.clone())).await?;
            Ok(self.core.directory.resume(&actor, &owner).await?)
        })
        .await?;
        Ok(OwnerStanding { owner, suspended: false, takedown: None })
    }

    pub async fn owner_standing(&self, caller: &Caller, owner: &str) -> Result<OwnerStanding> {
        let suspended = self.suspended_owners(caller).await?;
        let owner = input::owner(owner)?.to_string();
        let standing = suspended.into_iter().find(|standing| standing.owner == owner);
        Ok(standing.unwrap_or(OwnerStanding { owner, suspended: false, takedown: None }))
    }

    pub async fn suspended_owners(&self, caller: &Caller) -> Result<Vec<OwnerStanding>> {
        caller.authorize(Action::ManageAbuse)?;
        let read = async { Ok((self.core.directory.suspended_owners().await?, self.blocks.jobs().await?)) };
        let (owners, jobs) = within_deadline(read).await?;
        let standing = |(owner, _): (String, _)| {
            let is_theirs =
                |job: &&Job| matches!(&job.block.offender, Offender::Owner(name) if *name == owner);
            OwnerStanding {
                takedown: jobs.iter().find(is_theirs).map(TakedownView::from),
                owner,
                suspended: true,
            }
        };
        Ok(owners.into_iter().map(standing).collect())
    }

    async fn start_takedown(
        &self,
        caller: &Caller,
        offender: &Offender,
        reason: &Reason,
    ) -> Result<BlockAdded> {
        let added =
            within_deadline(async { Ok(self.blocks.add(&caller.actor(), offender, reason).await?) }).await?;
        if added == BlockAdded::Refused {
            let detail =
                format!("there are {MAX_BLOCKS} blocks, which is the most; remove one, or use --deny-hosts");
            return Err(Problem::conflict("too_many_blocks", detail));
        }
        self.new_takedown.notify_one();
        Ok(added)
    }

    async fn await_takedown(&self, offender: &Offender) -> Result<Option<Job>> {
        let deadline = Instant::now() + TAKEDOWN_WAIT;
        loop {
            match within_deadline(async { Ok(self.blocks.job_against(offender).await?) }).await? {
                Some(job) if job.stage != Stage::Done && Instant::now() < deadline => {
                    sleep(TAKEDOWN_POLL).await
                }
                job => return Ok(job),
            }
        }
    }
}

/// Refuses what no block may name. Removing a block enables nothing, so such a slip would be costly.
pub fn blockable_host(text: &str) -> Result<Offender> {
    let host: Host = text.parse().map_err(|cause| Problem::invalid("host", cause))?;
    if leads::is_top_level(host.as_str()) {
        let cause = format_args!(
            "{host} is a public suffix, with many owners' sites under it; name a host such as bad.{host}"
        );
        return Err(Problem::invalid("host", cause));
    }
    Ok(Offender::host(&host))
}

pub fn suspendable_owner(caller: &Caller, name: &str) -> Result<String> {
    let owner = input::owner(name)?.to_string();
    if owner == caller.owner() {
        return Err(Problem::invalid("owner", "is your own, and you cannot suspend yourself"));
    }
    Ok(owner)
}

fn reason_or(given: Option<&str>, default: String) -> Result<Reason> {
    Ok(input::reason(given)?.unwrap_or(Reason::from_stored(default)))
}

fn no_such_block() -> Problem {
    Problem::not_found("this host has no block of its own")
}

impl From<Job> for BlockView {
    fn from(job: Job) -> Self {
        Self { host: job.block.offender.name().to_owned(), takedown: (&job).into() }
    }
}

impl From<&Job> for TakedownView {
    fn from(job: &Job) -> Self {
        Self {
            reason: job.block.reason.as_str().to_owned(),
            created_at: job.block.created_at,
            taken_down: job.taken_down,
            remaining: if job.stage == Stage::Done { 0 } else { job.remaining.max(1) },
            enforced_by: job.enforced_by.filter(|time| *time > Utc::now()),
        }
    }
}
