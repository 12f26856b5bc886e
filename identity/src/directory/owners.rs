//! The list of owners, and what an admin has set for each.

use linkstone_sql::{Row, sql};

use super::{Directory, searchable};
use crate::{Action, Owner, Principal, Result, Retention, authorize};

/// Selects each owner that anything here names, once.
pub(super) const KNOWN_OWNERS: &str = "SELECT owner FROM memberships
    UNION SELECT owner FROM tokens WHERE revoked_at IS NULL
    UNION SELECT owner FROM invitations WHERE owner IS NOT NULL
    UNION SELECT owner FROM group_roles
    UNION SELECT owner FROM suspended_owners
    UNION SELECT owner FROM domain_owners
    UNION SELECT owner FROM owner_settings";
const ONE_OWNER: &str =
    "SELECT may_erase, erase_expired_after, check_destinations FROM owner_settings WHERE owner = $1";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OwnerSettings {
    pub may_erase: bool,
    pub erase_expired_after: Option<Retention>,
    pub check_destinations: bool,
}

/// An outer `None` leaves a setting as it is.
#[derive(Clone, Debug, Default)]
pub struct OwnerEdit {
    pub may_erase: Option<bool>,
    pub erase_expired_after: Option<Option<Retention>>,
    pub check_destinations: Option<bool>,
}

impl Directory {
    /// Up to `limit` owners whose names come after `after`, by name.
    pub async fn owners(
        &self,
        caller: &Principal,
        after: &str,
        limit: usize,
    ) -> Result<Vec<(String, OwnerSettings)>> {
        authorize(caller, Action::ManagePeople)?;
        let select = sql(format!(
            "SELECT known.owner, coalesce(s.may_erase, 0) AS may_erase, s.erase_expired_after,
                 coalesce(s.check_destinations, 0) AS check_destinations
             FROM ({KNOWN_OWNERS}) AS known LEFT JOIN owner_settings s ON s.owner = known.owner
             WHERE known.owner > $1 ORDER BY known.owner LIMIT $2"
        ));
        let rows = self.db().fetch(select.bind(searchable(after)).bind(limit)).await?;
        rows.iter().map(|row| Ok((row.get("owner")?, settings(row)?))).collect()
    }

    /// Whoever shows them decides who may see them.
    pub async fn owner_settings(&self, owner: &str) -> Result<OwnerSettings> {
        match self.db().fetch_optional(sql(ONE_OWNER).bind(searchable(owner))).await? {
            Some(row) => settings(&row),
            None => Ok(OwnerSettings::default()),
        }
    }

    /// Returns the settings, and whether the owner is new.
    pub async fn put_owner(
        &self,
        caller: &Principal,
        owner: &Owner,
        edit: OwnerEdit,
    ) -> Result<(OwnerSettings, bool)> {
        let owner = owner.as_str();
        let mut change = self.begin_as(caller, Action::ManagePeople).await?;
        let known = sql(format!("SELECT 1 FROM ({KNOWN_OWNERS}) AS known WHERE owner = $1"));
        let is_new = change.tx.fetch_optional(known.bind(owner)).await?.is_none();
        let before = match change.tx.fetch_optional(sql(ONE_OWNER).bind(owner)).await? {
            Some(row) => settings(&row)?,
            None => OwnerSettings::default(),
        };
        let after = OwnerSettings {
            may_erase: edit.may_erase.unwrap_or(before.may_erase),
            erase_expired_after: edit.erase_expired_after.unwrap_or(before.erase_expired_after.clone()),
            check_destinations: edit.check_destinations.unwrap_or(before.check_destinations),
        };
        if is_new || after != before {
            let retention = after.erase_expired_after.as_ref().map(Retention::to_string);
            let detail = format!(
                "may_erase {}, erase_expired_after {}, check_destinations {}",
                after.may_erase,
                retention.as_deref().unwrap_or("never"),
                after.check_destinations
            );
            let upsert = sql("INSERT INTO owner_settings (owner, may_erase, erase_expired_after, check_destinations)
                              VALUES ($1, $2, $3, $4) ON CONFLICT (owner)
                              DO UPDATE SET may_erase = $2, erase_expired_after = $3, check_destinations = $4");
            change
                .run(upsert.bind(owner).bind(after.may_erase).bind(retention).bind(after.check_destinations))
                .await?;
            // Findings that nothing renews would soon be untrue.
            if before.check_destinations != after.check_destinations {
                change.run(sql("DELETE FROM link_health WHERE owner = $1").bind(owner)).await?;
                change.run(sql("DELETE FROM check_passes WHERE owner = $1").bind(owner)).await?;
            }
            change.record("owner_set", owner, &detail).await?;
        }
        // Set for a repeat too, which may overtake the first call's wait.
        change.outdates_caches = edit.may_erase.is_some() && !is_new;
        change.commit().await?;
        Ok((after, is_new))
    }

    /// The owners whose links' destinations are checked. A suspension stops that.
    pub async fn owners_with_checks(&self) -> Result<Vec<String>> {
        let select = sql(
            "SELECT owner FROM owner_settings
                          WHERE check_destinations = 1 AND owner NOT IN (SELECT owner FROM suspended_owners)",
        );
        self.db().fetch(select).await?.iter().map(|row| Ok(row.get("owner")?)).collect()
    }

    /// The owners whose expired links are erased. A suspension stops that, as it stops their own erasures.
    pub async fn retentions(&self) -> Result<Vec<(String, Retention)>> {
        let select = sql("SELECT owner, erase_expired_after FROM owner_settings
                          WHERE erase_expired_after IS NOT NULL AND owner NOT IN (SELECT owner FROM suspended_owners)");
        let rows = self.db().fetch(select).await?;
        rows.iter()
            .map(|row| Ok((row.get("owner")?, row.get::<&str>("erase_expired_after")?.parse()?)))
            .collect()
    }
}

fn settings(row: &Row) -> Result<OwnerSettings> {
    let retention: Option<&str> = row.get("erase_expired_after")?;
    Ok(OwnerSettings {
        may_erase: row.flag("may_erase")?,
        erase_expired_after: retention.map(str::parse).transpose()?,
        check_destinations: row.flag("check_destinations")?,
    })
}
