//! What admins do to people, whatever their teams.

use std::collections::HashMap;

use linkstone_sql::sql;

use super::{
    Directory, Person,
    change::{Change, NO_SUCH_PERSON},
    searchable,
};
use crate::{Action, Email, Error, Principal, Result, authorize};

/// A larger SQLite file is not rewritten to clear its free space of a forgotten address, as commands would wait for it.
const MAX_REWRITTEN_BYTES: u64 = 64 * 1024 * 1024;

impl Directory {
    /// Up to `limit` people whose addresses contain `text` and come after `after`, by address.
    pub async fn people(
        &self,
        caller: &Principal,
        text: &str,
        after: &str,
        limit: usize,
    ) -> Result<Vec<Person>> {
        authorize(caller, Action::ManagePeople)?;
        let contains = self.db().dialect().pick("instr", "strpos");
        let select = Person::select(&format!(
            "p.id IN (SELECT id FROM people WHERE email > $1 AND {contains}(email, $2) > 0 ORDER BY email LIMIT $3)"
        ));
        let text = searchable(text).trim().to_ascii_lowercase();
        Person::read(&self.db().fetch(select.bind(searchable(after)).bind(text).bind(limit)).await?)
    }

    /// Anyone may ask for themselves.
    pub async fn person(&self, caller: &Principal, id: &str) -> Result<Person> {
        if caller.id() != id {
            authorize(caller, Action::ManagePeople)?;
        }
        self.find_person("p.id = $1", id).await?.ok_or(NO_SUCH_PERSON)
    }

    pub async fn person_by_email(&self, caller: &Principal, email: &Email) -> Result<Option<Person>> {
        authorize(caller, Action::ManagePeople)?;
        self.find_person("p.email = $1", email.as_str()).await
    }

    /// The addresses of the people among these actors' ids. Whoever shows one decides who may see it.
    pub async fn addresses(&self, mut ids: Vec<&str>) -> Result<HashMap<String, String>> {
        ids.retain(|id| Person::is_id(id));
        if ids.is_empty() {
            return Ok(HashMap::new());
        }
        let select =
            sql("SELECT id, email FROM people WHERE id IN ($1) AND email IS NOT NULL").bind_list(ids);
        self.db().fetch(select).await?.iter().map(|row| Ok((row.get("id")?, row.get("email")?))).collect()
    }

    /// The same, less those of admins who are not in this team.
    pub async fn addresses_known_to(&self, owner: &str, ids: Vec<&str>) -> Result<HashMap<String, String>> {
        let mut addresses = self.addresses(ids).await?;
        if !addresses.is_empty() {
            let outside = sql("SELECT id FROM people WHERE id IN ($1) AND admin = 1
                               AND id NOT IN (SELECT person_id FROM memberships WHERE owner = $2)");
            for admin in self.db().fetch(outside.bind_list(addresses.keys().cloned()).bind(owner)).await? {
                addresses.remove(admin.get::<&str>("id")?);
            }
        }
        Ok(addresses)
    }

    /// Ends their sign-ins, invitations and tokens, and pauses their webhooks. They keep their roles, for a return.
    pub async fn disable(&self, caller: &Principal, id: &str) -> Result<()> {
        let mut change = self.begin_as(caller, Action::ManagePeople).await?;
        let person = change.person(id).await?;
        disable(&mut change, &person).await?;
        change.commit().await
    }

    /// They can sign in again. Their tokens stay revoked.
    pub async fn enable(&self, caller: &Principal, id: &str) -> Result<()> {
        let mut change = self.begin_as(caller, Action::ManagePeople).await?;
        change.person(id).await?.email.ok_or(NO_SUCH_PERSON)?;
        let enable = sql("UPDATE people SET disabled_at = NULL WHERE id = $1 AND disabled_at IS NOT NULL");
        if change.run(enable.bind(id)).await? {
            change.record("person_enabled", id, "").await?;
        }
        change.commit().await
    }

    /// Disables them for good and removes their address. Histories keep their id.
    pub async fn forget(&self, caller: &Principal, id: &str) -> Result<()> {
        let mut change = self.begin_as(caller, Action::ManagePeople).await?;
        let person = change.person(id).await?;
        disable(&mut change, &person).await?;
        for table in ["memberships", "removals", "provider_groups", "known_browsers", "second_factors"] {
            change.run(sql(format!("DELETE FROM {table} WHERE person_id = $1")).bind(id)).await?;
        }
        let forget =
            sql("UPDATE people SET email = NULL, password_hash = NULL, oidc_subject = NULL, admin = 0
                          WHERE id = $1 AND email IS NOT NULL");
        if change.run(forget.bind(id)).await? {
            change.record("person_forgotten", id, "").await?;
        }
        change.commit().await?;
        if let Err(cause) = self.db().purge_deleted(MAX_REWRITTEN_BYTES).await {
            tracing::warn!(%cause, "a forgotten address may remain in the free space of links.db until it is vacuumed");
        }
        Ok(())
    }

    pub async fn set_admin(&self, caller: &Principal, id: &str, admin: bool) -> Result<()> {
        let mut change = self.begin_as(caller, Action::ManagePeople).await?;
        let person = change.person(id).await?;
        if admin && !person.is_vouched_for() {
            return Err(Error::Conflict(
                "they have not joined through an admin's invitation or single sign-on; invite them as an admin instead"
                    .into(),
            ));
        }
        change.set_admin(&person, admin).await?;
        change.commit().await
    }

    pub(super) async fn find_person(&self, condition: &str, value: &str) -> Result<Option<Person>> {
        Ok(Person::read(&self.db().fetch(Person::select(condition).bind(searchable(value))).await?)?.pop())
    }
}

async fn disable(change: &mut Change, person: &Person) -> Result<()> {
    let disable = sql("UPDATE people SET disabled_at = $2 WHERE id = $1 AND disabled_at IS NULL");
    if change.run(disable.bind(person.id.as_str()).bind(change.now)).await? {
        change.record("person_disabled", &person.id, "").await?;
    }
    change.run(sql("DELETE FROM invitations WHERE invitee = $1").bind(person.id.as_str())).await?;
    change.follow_rights_of(person).await
}
