//! Who has shared which report. A share lasts only while its maker may write for its owner, and only a hash of its secret
//! is stored. No process remembers one, so it ends with the transaction that removes it.

use linkstone_domain::Time;
use linkstone_event_store::{
    Clock,
    backup::{IS_CLOSED, Unacknowledged},
};
use linkstone_sql::{Query, Row, sql};
use uuid::Uuid;

use super::{Directory, searchable};
use crate::{Action, Error, Principal, Result, authorize, secret};

const MAX_SHARES_PER_OWNER: u64 = 1000;
const NO_SUCH_SHARE: Error = Error::NotFound("there is no share with this id");

#[derive(Clone, Debug)]
pub struct Share {
    pub id: Uuid,
    pub owner: String,
    pub subject: Shared,
    /// A person's address, or a token's id.
    pub made_by: String,
    pub created_at: Time,
    pub expires_at: Option<Time>,
    pub has_expired: bool,
}

#[derive(Clone, Debug)]
pub enum Shared {
    Tag(String),
    /// With the version that it had when it was shared.
    Link {
        id: Uuid,
        version: u64,
    },
}

impl Directory {
    /// Returns the share with its secret.
    pub async fn create_share(
        &self,
        caller: &Principal,
        owner: &str,
        subject: Shared,
        expires_at: Option<Time>,
    ) -> Result<(Share, String)> {
        let mut change = self.begin_as(caller, Action::ShareReportsOf(owner)).await?;
        if expires_at.is_some_and(|time| time <= change.now) {
            return Err(Error::Invalid { field: "expires_at", cause: "is in the past".into() });
        }
        let count = sql("SELECT count(*) FROM shares WHERE owner = $1").bind(owner);
        if change.tx.fetch_one(count).await?.count(0)? >= MAX_SHARES_PER_OWNER {
            return Err(Error::Conflict(format!(
                "the team has {MAX_SHARES_PER_OWNER} shares; revoke some first"
            )));
        }
        // The audit log cannot be erased, so it gets no text that an owner wrote.
        let (tag, link_id, version, what) = match &subject {
            Shared::Tag(tag) => (Some(tag.clone()), None, None, "a tag".to_owned()),
            Shared::Link { id, version } => {
                (None, Some(id.to_string()), Some(*version as i64), format!("the link {id}"))
            }
        };
        let id = Uuid::now_v7();
        let secret = secret::new_secret();
        let insert = sql("INSERT INTO shares (id, hash, owner, tag, link_id, link_version, made_by, created_at, expires_at)
                          VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)");
        let insert = insert.bind(id.to_string()).bind(secret::hash(&secret)).bind(owner);
        let insert = insert.bind(tag).bind(link_id).bind(version);
        let created_at = change.now;
        change.run(insert.bind(caller.id()).bind(created_at).bind(expires_at)).await?;
        change.record("share_created", &id.to_string(), &format!("{what} of {owner}")).await?;
        change.commit().await?;
        let made_by = caller.email().unwrap_or(caller.id()).to_owned();
        let share = Share {
            id,
            owner: owner.to_owned(),
            subject,
            made_by,
            created_at,
            expires_at,
            has_expired: false,
        };
        Ok((share, secret))
    }

    /// Up to `limit` that the caller may see, newest first, from after the one with this id.
    pub async fn shares(
        &self,
        caller: &Principal,
        owner: Option<&str>,
        after: Option<Uuid>,
        limit: usize,
    ) -> Result<Vec<Share>> {
        let mut select = self.shares_visible_to(caller)?;
        if let Some(owner) = owner {
            select = select.and("AND s.owner = ?", [searchable(owner).into()]);
        }
        if let Some(id) = after {
            select = select.and("AND s.id < ?", [id.to_string().into()]);
        }
        let select = select.and("ORDER BY s.id DESC LIMIT ?", [limit.into()]);
        self.db().fetch(select).await?.iter().map(share).collect()
    }

    /// One that the caller may revoke.
    pub async fn share_to_revoke(&self, caller: &Principal, id: &str) -> Result<Share> {
        authorize(caller, Action::ShareReportsOf(caller.owner()))?;
        let select = self.shares_visible_to(caller)?.and("AND s.id = ?", [searchable(id).into()]);
        self.db().fetch_optional(select).await?.as_ref().map(share).ok_or(NO_SUCH_SHARE)?
    }

    pub async fn revoke_share(&self, caller: &Principal, id: &str) -> Result<()> {
        let share = self.share_to_revoke(caller, id).await?;
        let mut change = self.begin_as(caller, Action::ShareReportsOf(&share.owner)).await?;
        change.revoke_share(id, "").await?;
        change.commit().await
    }

    /// `None` unless the directory lets it be read now. Whether its link still does is for the caller to check.
    pub async fn share_by_secret(&self, secret: &str) -> Result<Option<Share>> {
        // An expired token is revoked only a while later.
        let condition = format!(
            "WHERE s.hash = ?
               AND NOT EXISTS (SELECT 1 FROM suspended_owners o WHERE o.owner = s.owner AND o.suspended_at IS NOT NULL)
               AND NOT EXISTS (SELECT 1 FROM token_details d WHERE d.token_id = s.made_by AND d.expires_at <= {})",
            Clock::now_in_sql(self.db())
        );
        let select = self.select_shares().and(&condition, [secret::hash(secret).into()]);
        let Some(row) = self.db().fetch_optional(select).await? else { return Ok(None) };
        // The store may have lost the revocation.
        if row.flag("closed")? {
            return Err(Error::unavailable(Unacknowledged::Closed));
        }
        Ok(Some(share(&row)?).filter(|share| !share.has_expired))
    }

    fn shares_visible_to(&self, caller: &Principal) -> Result<Query> {
        if authorize(caller, Action::ReadAllLinks).is_ok() {
            return Ok(self.select_shares().and("WHERE true", []));
        }
        authorize(caller, Action::ReadLinksOf(caller.owner()))?;
        Ok(self.select_shares().and("WHERE s.owner = ?", [caller.owner().into()]))
    }

    /// An admin's address is not shown to a team that they are not in.
    fn select_shares(&self) -> Query {
        sql(format!(
            "SELECT s.id, s.owner, s.tag, s.link_id, s.link_version, coalesce(p.email, s.made_by) AS made_by, s.created_at,
                    s.expires_at, {} AS now, {IS_CLOSED} AS closed
             FROM shares s
             LEFT JOIN memberships m ON m.person_id = s.made_by AND m.owner = s.owner
             LEFT JOIN people p ON p.id = m.person_id",
            Clock::now_in_sql(self.db())
        ))
    }
}

fn share(row: &Row) -> Result<Share> {
    let id_in = |column: &'static str| row.get::<&str>(column)?.parse::<Uuid>().map_err(Error::unavailable);
    let subject = match row.get("tag")? {
        Some(tag) => Shared::Tag(tag),
        None => Shared::Link { id: id_in("link_id")?, version: row.count("link_version")? },
    };
    let now = row.time("now")?;
    let expires_at = row.optional_time("expires_at")?;
    Ok(Share {
        id: id_in("id")?,
        owner: row.get("owner")?,
        subject,
        made_by: row.get("made_by")?,
        created_at: row.time("created_at")?,
        expires_at,
        has_expired: expires_at.is_some_and(|time| time <= now),
    })
}
