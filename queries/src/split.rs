//! How the shares of a split test compare.

use std::ops::RangeInclusive;

use chrono::TimeDelta;
use linkstone_analytics_projector::{Bound, Bucket, Condition, Filter, Question, Range, Report, Zone};
use linkstone_api_types::{SplitShare, SplitView};
use linkstone_domain::{
    Event, Time,
    click::{Dimension, Route},
};
use linkstone_service_core::{Caller, LoadedLink, Problem, Result};
use uuid::Uuid;

use crate::Queries;

impl Queries {
    /// It takes one report for each share, of which there are 33 at most.
    pub async fn split(&self, caller: &Caller, id: Uuid) -> Result<SplitView> {
        self.core.query_limit.run(caller, Box::pin(self.compare_shares(caller, id))).await
    }

    async fn compare_shares(&self, caller: &Caller, id: Uuid) -> Result<SplitView> {
        let LoadedLink { history, link, _room, .. } = self.core.load(caller, id).await?;
        let last_move = history.events.iter().rfind(|recorded| {
            matches!(
                recorded.event,
                Event::Created(_) | Event::DestinationChanged { .. } | Event::RulesChanged { .. }
            )
        });
        let last_move = &last_move.ok_or_else(Problem::no_such_link)?.stored;
        let mut split = SplitView { since: last_move.at, shares: Vec::new() };
        let rules = &link.properties.rules;
        if !rules.has_split() {
            return Ok(split);
        }

        let mut shares = Vec::new();
        for (index, rule) in (0..).zip(rules.to_specs()) {
            if let Some(percent) = rule.conditions.percent {
                shares.push((Some(index), percent, Some(rule.conditions), rule.destination));
            }
        }
        let rest = 100_u32.saturating_sub(rules.percent());
        let is_for_some = rules
            .as_slice()
            .iter()
            .any(|rule| rule.conditions.percent.is_some() && rule.conditions.has_lists());
        if rest > 0 || is_for_some {
            shares.push((None, rest, None, link.destination.to_string()));
        }
        for (rule, percent, conditions, destination) in shares {
            let report = self.clicks_by_rule(id, rule, last_move.version..=link.version, split.since).await?;
            split.shares.push(SplitShare {
                destination,
                percent,
                conditions,
                clicks: report.total,
                visitors: report.visitors,
            });
        }
        Ok(split)
    }

    async fn clicks_by_rule(
        &self,
        id: Uuid,
        rule: Option<u16>,
        versions: RangeInclusive<u64>,
        since: Time,
    ) -> Result<Report> {
        let routes = versions.map(|version| Route { version: version as u32, rule }.to_string());
        let question = Question {
            // The routes say which clicks count. The range only spares reading older ones, and allows for clocks that differ.
            range: Range { from: Some(Bound::Time(since - TimeDelta::days(1))), to: None },
            bucket: Bucket::Month,
            zone: Zone::UTC,
            filter: Filter(vec![(Dimension::Destination, Condition::OneOf(routes.collect()))]),
            with_previous: false,
        };
        let mut reporting = self.core.stores.analytics.start_report(question).await?;
        reporting.add_links(&[id]).await?;
        Ok(reporting.finish().await?)
    }
}
