//! Clicks that are waiting in memory for the next flush.

use foldhash::HashMap;
use linkstone_domain::click::{Click, Referrer, Visitor};
use uuid::Uuid;

use crate::{
    runs::Run,
    span::{QUARTER_MS, Span},
    tally::{self, Cell, Sum},
};

/// 16 MB.
const MAX_CLICKS: usize = 500_000;
const MAX_REFERRERS: usize = 50_000;

/// A plain list that is sorted once. With many links that is faster than a map, which misses the cache on each click.
#[derive(Default)]
pub struct Fold {
    clicks: Vec<Folded>,
    referrers: HashMap<Referrer, u32>,
}

struct Folded {
    link: u128,
    quarter: u32,
    /// None for a bot.
    cell: Option<Cell>,
    referrer: u32,
}

impl Fold {
    /// `referrers` are those of the batch that carries the clicks.
    pub fn add<'a>(&mut self, clicks: impl Iterator<Item = &'a Click>, referrers: &[Referrer]) {
        let ids: Vec<u32> = referrers.iter().map(|referrer| self.referrer_id(referrer)).collect();
        self.clicks.extend(clicks.map(|click| Folded {
            link: click.link.as_u128(),
            quarter: (click.at_ms / QUARTER_MS) as u32,
            cell: match click.visitor {
                Visitor::Bot => None,
                Visitor::Person(device) => Some(tally::cell(click.country, device)),
            },
            referrer: ids[usize::from(click.referrer)],
        }));
    }

    fn referrer_id(&mut self, referrer: &Referrer) -> u32 {
        let next = self.referrers.len() as u32;
        self.referrers.get(referrer).copied().unwrap_or_else(|| {
            self.referrers.insert(referrer.clone(), next);
            next
        })
    }

    pub fn clicks(&self) -> usize {
        self.clicks.len()
    }

    pub fn is_full(&self) -> bool {
        self.clicks.len() >= MAX_CLICKS || self.referrers.len() >= MAX_REFERRERS
    }

    /// Empties the fold into tallies. That can take tens of milliseconds, so it leaves the runtime's threads to requests.
    pub async fn take_run(&mut self) -> Run {
        let fold = std::mem::take(self);
        if fold.clicks.is_empty() {
            return Run::default();
        }
        match tokio::task::spawn_blocking(|| fold.into_run()).await.map_err(|error| error.try_into_panic()) {
            Ok(run) => run,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and will drop this task.
            Err(Err(_)) => std::future::pending().await,
        }
    }

    fn into_run(mut self) -> Run {
        let mut hosts = vec![&b""[..]; self.referrers.len()];
        self.referrers.iter().for_each(|(host, &id)| hosts[id as usize] = host.as_str().as_bytes());
        self.clicks.sort_unstable_by_key(|click| (click.link, click.quarter));

        let (mut run, mut sum) = (Run::default(), Sum::default());
        for group in self.clicks.chunk_by(|a, b| (a.link, a.quarter) == (b.link, b.quarter)) {
            for click in group {
                let Some(cell) = click.cell else {
                    sum.bots += 1;
                    continue;
                };
                sum.clicks += 1;
                sum.cells.add(cell, 1);
                sum.referrers.add(hosts[click.referrer as usize], 1);
            }
            let span = Span::Quarter(i64::from(group[0].quarter) * QUARTER_MS);
            run.push(&sum.take(Uuid::from_u128(group[0].link), span.date_ms()));
        }
        run
    }
}
