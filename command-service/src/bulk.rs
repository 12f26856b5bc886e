//! One change to many links. Each is a command of its own, and all share one wait for the redirect nodes.

use std::collections::HashSet;

use futures_util::{StreamExt, stream};
use linkstone_api_types::{LinkDetails, Warning};
use linkstone_domain::{Command, Edit, Rules, Tags};
use linkstone_identity::Action;
use linkstone_service_core::{Caller, LoadedLink, Problem, Result, input};
use uuid::Uuid;

use super::{batch::Outage, change::Committed};
use crate::{Commands, IfMatch, Transition};

/// These share their commits. Each uses a connection while it reads its link.
const COMMANDS_AT_ONCE: usize = 4;
/// How often tags are read again because the link was changed meanwhile.
const RETAG_ATTEMPTS: usize = 4;
/// Once the results have this much text, the further ones come without their rules.
const RESULTS_MIB: usize = 2;

#[derive(Clone, Debug)]
pub enum BulkChange {
    /// A link keeps its other tags. Case does not count.
    Tag {
        add: Vec<String>,
        remove: Vec<String>,
    },
    Switch {
        transition: Transition,
        reason: Option<String>,
    },
}

pub struct ChangedLink {
    pub link: LinkDetails,
    /// Whether it was as the change wants it already.
    pub is_repeat: bool,
}

enum Checked {
    Tag { add: Tags, remove: Tags },
    Switch(Box<Command>),
}

impl BulkChange {
    /// Refuses what no link would take.
    pub fn check(&self, caller: &Caller) -> Result<()> {
        self.checked(caller).map(drop)
    }

    fn checked(&self, caller: &Caller) -> Result<Checked> {
        caller.authorize(Action::WriteLinks)?;
        match self {
            Self::Tag { add, remove } if add.is_empty() && remove.is_empty() => {
                Err(Problem::invalid("tags", "to add or to remove are needed"))
            }
            Self::Tag { add, remove } => {
                Ok(Checked::Tag { add: input::tags(Some(add))?, remove: input::tags(Some(remove))? })
            }
            Self::Switch { transition, reason } => {
                Ok(Checked::Switch(transition.command(caller, reason.as_deref())?.into()))
            }
        }
    }
}

impl Commands {
    /// One result for each id, in order. Repeating it changes no link twice.
    pub async fn change_links(
        &self,
        caller: &Caller,
        ids: &[Uuid],
        change: &BulkChange,
    ) -> Result<Vec<Result<LinkDetails>>> {
        let results = self.change_links_if(caller, ids, change, &IfMatch::Any).await?;
        Ok(results.into_iter().map(|result| result.map(|changed| changed.link)).collect())
    }

    /// The same for those of the links that match. Each of the others gets `precondition_failed`.
    pub async fn change_links_if(
        &self,
        caller: &Caller,
        ids: &[Uuid],
        change: &BulkChange,
        if_match: &IfMatch,
    ) -> Result<Vec<Result<ChangedLink>>> {
        let change = change.checked(caller)?;
        let _room = self.admit_batch(caller, "ids", ids.len()).await?;
        let outage = Outage::default();
        let commands = stream::iter(ids.to_vec())
            .map(|id| outage.unless_met(self.change_one(caller, id, &change, if_match)));
        let mut commands = commands.buffered(COMMANDS_AT_ONCE);
        let mut results = Vec::new();
        let mut bytes = 0;
        let mut shortened = HashSet::new();
        while let Some(mut result) = commands.next().await {
            if let Ok(Committed { link, .. }) = &mut result {
                bytes += link.text_bytes();
                if bytes > RESULTS_MIB << 20 && !link.properties.rules.as_slice().is_empty() {
                    link.properties.rules = Rules::default();
                    shortened.insert(link.id);
                }
            }
            results.push(result);
        }
        drop(commands);

        let done = || results.iter().flatten();
        let at = done().map(|done| done.at).max().unwrap_or_default();
        let spread = match (change, done().map(|done| done.last_change).max()) {
            (Checked::Switch(_), Some(last_change)) => Some(self.await_nodes(caller, last_change, at).await?),
            _ => None,
        };
        let mut views =
            self.core.views(done().map(|done| done.link.clone()).collect(), at).await?.into_iter();
        let view = |result: Result<Committed>| {
            let Committed { link, is_repeat, .. } = result?;
            let copies_last = self.core.settings.copies_last(link.status);
            let mut view = views.next().ok_or_else(Problem::no_such_link)?;
            view.enforcement = spread.as_ref().map(|spread| spread.view(copies_last));
            if shortened.contains(&view.id) {
                let detail = format!(
                    "this answer has grown past {RESULTS_MIB} MiB, so it does not show the link's rules; the link still has them"
                );
                view.warnings.push(Warning { code: "rules_left_out".to_owned(), detail });
            }
            Ok(ChangedLink { link: view, is_repeat })
        };
        Ok(results.into_iter().map(view).collect())
    }

    async fn change_one(
        &self,
        caller: &Caller,
        id: Uuid,
        change: &Checked,
        if_match: &IfMatch,
    ) -> Result<Committed> {
        self.core.check_not_revoked(caller).await?;
        let (add, remove) = match change {
            Checked::Switch(command) => {
                return self.execute(caller, id, (**command).clone(), if_match).await;
            }
            Checked::Tag { add, remove } => (add, remove),
        };
        for _ in 0..RETAG_ATTEMPTS {
            let LoadedLink { link, history, .. } = self.core.load(caller, id).await?;
            let tags = retagged(&link.tags, add, remove)?;
            if tags != link.tags {
                if_match.check(link.version, history.last_mark().position)?;
            }
            let command = Command::Edit(Edit { tags: Some(tags), ..Edit::default() });
            let as_read = IfMatch::OneOf(vec![link.version]);
            match self.execute(caller, id, command, &as_read).await {
                Err(problem) if problem.code == "precondition_failed" => {}
                result => return result,
            }
        }
        Err(Problem::unavailable("a link is changed by too many commands at once"))
    }
}

/// A tag that is both removed and added takes the new spelling.
fn retagged(tags: &Tags, add: &Tags, remove: &Tags) -> Result<Tags> {
    let has = |tags: &[String], tag: &str| tags.iter().any(|other| Tags::fold(other) == Tags::fold(tag));
    let mut tags = tags.as_slice().to_vec();
    tags.retain(|tag| !has(remove.as_slice(), tag) || add.as_slice().contains(tag));
    for tag in add.as_slice() {
        if !has(&tags, tag) {
            tags.push(tag.clone());
        }
    }
    input::tags(Some(&tags))
}
