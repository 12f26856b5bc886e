//! From a secret to whoever holds it, with all that decides their permissions, in one statement.

use chrono::TimeDelta;
use linkstone_event_store::{
    Clock,
    backup::{IS_CLOSED, Unacknowledged},
};
use linkstone_sql::{Db, Query, Row, sql};

use crate::{Error, Result, Role, Scope, role::Rank, secret, way::Way};

/// The time of last use is written no more often than this.
const LAST_USE_PRECISION: TimeDelta = TimeDelta::minutes(1);
/// An admin who is in no team acts for the first token's owner.
const ADMINS_OWNER: &str = "admin";

/// The hash of a secret. The two kinds are apart, so that a cookie is no way into the API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Proof {
    Token([u8; 32]),
    SignIn([u8; 32]),
}

#[derive(Debug, Default)]
pub(crate) struct Holder {
    /// `None` for an operator, who has the store itself.
    pub proof: Option<Proof>,
    /// A person's or a token's.
    pub id: String,
    /// `None` for a token.
    pub email: Option<String>,
    /// The person, or the one who made the token.
    pub person_id: Option<String>,
    pub sign_in_id: Option<String>,
    /// `None` without a sign-in.
    pub way: Option<Way>,
    /// Never empty. The one that was joined first comes first.
    pub teams: Vec<Team>,
    /// Whether the stored time of last use is out of date.
    pub use_is_news: bool,
}

#[derive(Debug)]
pub(crate) struct Team {
    pub owner: String,
    pub rank: Rank,
    pub suspended: bool,
    pub may_erase: bool,
}

impl Proof {
    /// It answers a row for each team, which [`Proof::holder`] reads.
    pub(crate) fn query(self, db: &Db) -> Query {
        let now = Clock::now_in_sql(db);
        match self {
            Self::Token(hash) => sql(format!(
                "SELECT t.id, NULL AS email, d.made_by AS person_id, NULL AS sign_in_id, t.owner, t.scope, NULL AS role,
                        CAST(0 AS BIGINT) AS admin, s.suspended_at, d.last_used_at, {now} AS now,
                        {IS_CLOSED} AS closed, coalesce(o.may_erase, 0) AS may_erase, NULL AS way
                 FROM tokens t
                 LEFT JOIN token_details d ON d.token_id = t.id
                 LEFT JOIN suspended_owners s ON s.owner = t.owner
                 LEFT JOIN owner_settings o ON o.owner = t.owner
                 WHERE t.hash = $1 AND t.revoked_at IS NULL AND (d.expires_at IS NULL OR d.expires_at > {now})"
            ))
            .bind(hash.to_vec()),
            Self::SignIn(hash) => sql(format!(
                "SELECT i.holder AS id, p.email, coalesce(p.id, d.made_by) AS person_id, i.id AS sign_in_id,
                        coalesce(m.owner, t.owner) AS owner, t.scope, m.role, p.admin, s.suspended_at, i.last_used_at,
                        {now} AS now, {IS_CLOSED} AS closed, coalesce(o.may_erase, 0) AS may_erase, i.way
                 FROM sign_ins i
                 LEFT JOIN people p ON p.id = i.holder AND p.disabled_at IS NULL
                 LEFT JOIN provider_groups g ON g.person_id = p.id
                 LEFT JOIN memberships m ON m.person_id = p.id AND (m.group_name IS NULL OR coalesce(g.confirmed, 1) = 1)
                 LEFT JOIN tokens t ON t.id = i.holder AND t.revoked_at IS NULL
                 LEFT JOIN token_details d ON d.token_id = t.id
                 LEFT JOIN suspended_owners s ON s.owner = coalesce(m.owner, t.owner)
                 LEFT JOIN owner_settings o ON o.owner = coalesce(m.owner, t.owner)
                 WHERE i.hash = $1 AND i.expires_at > {now} AND (d.expires_at IS NULL OR d.expires_at > {now})
                   AND (p.admin = 1 OR m.owner IS NOT NULL OR t.id IS NOT NULL)
                 ORDER BY m.created_at, m.owner"
            ))
            .bind(secret::hex(hash)),
        }
    }

    pub(crate) fn holder(self, rows: &[Row]) -> Result<Option<Holder>> {
        let Some(first) = rows.first() else { return Ok(None) };
        // The store may have lost the revocation.
        if first.flag("closed")? {
            return Err(Error::unavailable(Unacknowledged::Closed));
        }
        let last_used = first.optional_time("last_used_at")?;
        let now = first.time("now")?;
        Ok(Some(Holder {
            proof: Some(self),
            id: first.get("id")?,
            email: first.get("email")?,
            person_id: first.get("person_id")?,
            sign_in_id: first.get("sign_in_id")?,
            way: first.get::<Option<&str>>("way")?.and_then(Way::from_stored),
            teams: rows.iter().map(team).collect::<Result<_>>()?,
            use_is_news: last_used.is_none_or(|used| (now - used).abs() >= LAST_USE_PRECISION),
        }))
    }
}

fn team(row: &Row) -> Result<Team> {
    let rank = match row.get::<Option<&str>>("scope")? {
        Some(scope) => scope.parse::<Scope>().map_err(Error::unavailable)?.into(),
        None if row.flag("admin")? => Rank::Admin,
        None => row.get::<&str>("role")?.parse::<Role>()?.into(),
    };
    Ok(Team {
        owner: row.get::<Option<&str>>("owner")?.unwrap_or(ADMINS_OWNER).to_owned(),
        rank,
        suspended: row.optional_time("suspended_at")?.is_some(),
        may_erase: row.flag("may_erase")?,
    })
}
