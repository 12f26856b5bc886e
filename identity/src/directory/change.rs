//! One change to the directory: a transaction under its lock, and the steps that several kinds of change share.

use std::time::{Duration, Instant};

use linkstone_domain::{Actor, Time};
use linkstone_event_store::{Scope, Tokens};
use linkstone_sql::{Query, Tx, sql};
use tokio::{sync::OwnedSemaphorePermit, time::timeout};

use super::{Directory, Person, searchable};
use crate::{Action, Email, Error, Principal, Result, Role, audit, authorize, role::Rank};

const TURN_DEADLINE: Duration = Duration::from_secs(5);
pub(super) const NO_SUCH_PERSON: Error = Error::NotFound("there is no such person");

pub(super) struct Change {
    pub tx: Tx,
    pub now: Time,
    pub actor: Actor,
    /// Whether processes may remember something that this change makes untrue.
    pub outdates_caches: bool,
    /// Who made it, if they were an admin in the dashboard or the API.
    admin: Option<Principal>,
    turn: OwnedSemaphorePermit,
}

impl Directory {
    pub(super) async fn begin(&self, actor: Actor) -> Result<Change> {
        let turn = timeout(TURN_DEADLINE, self.changing.clone().acquire_owned()).await;
        let turn = turn.map_err(Error::unavailable)?.map_err(Error::unavailable)?;
        let now = self.store.clock.now().await?;
        let tx = self.db().begin_locked("directory").await?;
        Ok(Change { tx, now, actor, outdates_caches: false, admin: None, turn })
    }

    pub(super) async fn begin_as(&self, caller: &Principal, action: Action<'_>) -> Result<Change> {
        authorize(caller, action)?;
        self.begin_for(caller).await
    }

    /// The caller is looked up again under the lock. So two admins cannot remove each other, and a manager who is being
    /// removed cannot make a token on the way out.
    pub(super) async fn begin_for(&self, caller: &Principal) -> Result<Change> {
        let mut change = self.begin(caller.actor()).await?;
        if let Some(proof) = caller.holder.proof {
            let holder = proof.holder(&change.tx.fetch(proof.query(self.db())).await?)?;
            caller.check_against(holder.map(|holder| Principal::new(holder, Instant::now())))?;
            change.admin = (caller.rank() == Rank::Admin).then(|| caller.clone());
        }
        Ok(change)
    }
}

impl Change {
    pub async fn commit(mut self) -> Result<()> {
        if self.outdates_caches {
            self.keep_an_admin().await?;
        }
        self.tx.commit().await?;
        drop(self.turn);
        if self.outdates_caches {
            tokio::time::sleep(Tokens::TRUSTED_FOR).await;
        }
        Ok(())
    }

    /// Runs a statement, and says whether it changed a row.
    pub async fn run(&mut self, statement: Query) -> Result<bool> {
        Ok(self.tx.execute(statement).await? > 0)
    }

    pub async fn record(&mut self, kind: &str, subject: &str, detail: &str) -> Result<()> {
        Ok(audit::append(&mut self.tx, &self.actor, kind, subject, detail).await?)
    }

    pub async fn person(&mut self, id: &str) -> Result<Person> {
        self.find_person("p.id = $1", id).await?.ok_or(NO_SUCH_PERSON)
    }

    pub async fn find_person(&mut self, condition: &str, value: &str) -> Result<Option<Person>> {
        Ok(Person::read(&self.tx.fetch(Person::select(condition).bind(searchable(value))).await?)?.pop())
    }

    /// The person with this address, or a new one who has no rights and no way to sign in.
    pub async fn find_or_add_person(&mut self, email: &Email) -> Result<Person> {
        if let Some(person) = self.find_person("p.email = $1", email.as_str()).await? {
            return Ok(person);
        }
        let id = Person::new_id();
        let insert =
            sql("INSERT INTO people (id, email, admin, vouched_for, created_at) VALUES ($1, $2, 0, 0, $3)");
        self.run(insert.bind(id.as_str()).bind(email.as_str()).bind(self.now)).await?;
        self.person(&id).await
    }

    pub async fn set_role(
        &mut self,
        person: &Person,
        owner: &str,
        role: Role,
        group: Option<&str>,
    ) -> Result<()> {
        if person.membership(owner).is_some_and(|held| held.role == role && held.group.as_deref() == group) {
            return Ok(());
        }
        let upsert = sql("INSERT INTO memberships (person_id, owner, role, group_name, created_at)
                          VALUES ($1, $2, $3, $4, $5)
                          ON CONFLICT (person_id, owner) DO UPDATE SET role = $3, group_name = $4");
        self.run(upsert.bind(person.id.as_str()).bind(owner).bind(role.as_str()).bind(group).bind(self.now))
            .await?;
        let source = group.map(|group| format!(", from the group {group}")).unwrap_or_default();
        self.record("role_set", &person.id, &format!("{role} in {owner}{source}")).await?;
        self.follow_rights_of(person).await
    }

    /// Also withdraws their invitations to the team. Says whether there was anything to remove.
    pub async fn leave_team(&mut self, person: &Person, owner: &str) -> Result<bool> {
        let of_both = |text: &'static str| sql(text).bind(person.id.as_str()).bind(owner);
        let invited = self.run(of_both("DELETE FROM invitations WHERE invitee = $1 AND owner = $2")).await?;
        if self.run(of_both("DELETE FROM memberships WHERE person_id = $1 AND owner = $2")).await? {
            self.record("member_removed", &person.id, &format!("from {owner}")).await?;
            return self.follow_rights_of(person).await.map(|()| true);
        }
        if invited {
            self.record("invitation_withdrawn", &person.id, &format!("to {owner}")).await?;
        }
        Ok(invited)
    }

    pub async fn set_admin(&mut self, person: &Person, admin: bool) -> Result<()> {
        self.run(sql("DELETE FROM invitations WHERE invitee = $1 AND admin = 1").bind(person.id.as_str()))
            .await?;
        if person.admin == admin {
            return Ok(());
        }
        self.run(sql("UPDATE people SET admin = $2 WHERE id = $1").bind(person.id.as_str()).bind(admin))
            .await?;
        self.record(if admin { "admin_added" } else { "admin_removed" }, &person.id, "").await?;
        self.follow_rights_of(person).await
    }

    /// After a person's rights have changed, ends all that would let them keep the old ones: the tokens and
    /// invitations that they made, whose secrets they have seen, and their sign-ins if they have no right left.
    pub async fn follow_rights_of(&mut self, before: &Person) -> Result<()> {
        self.outdates_caches |= before.has_joined();
        let person = self.person(&before.id).await?;
        let made =
            sql("SELECT t.id, t.owner, t.scope FROM token_details d JOIN tokens t ON t.id = d.token_id
                        WHERE d.made_by = $1 AND t.revoked_at IS NULL");
        for token in self.tx.fetch(made.bind(person.id.as_str())).await? {
            let scope: Scope = token.get::<&str>("scope")?.parse().map_err(Error::unavailable)?;
            if person.rank_in(token.get("owner")?) < Some(scope.into()) {
                self.revoke_token(token.get("id")?, "its maker no longer has its rights").await?;
            }
        }
        let sent = sql("SELECT hash, owner, by_admin FROM invitations WHERE invited_by = $1");
        for invitation in self.tx.fetch(sent.bind(person.id.as_str())).await? {
            let needed = if invitation.flag("by_admin")? { Rank::Admin } else { Rank::Manage };
            if person.rank_in(invitation.get::<Option<&str>>("owner")?.unwrap_or_default()) < Some(needed) {
                self.run(
                    sql("DELETE FROM invitations WHERE hash = $1").bind(invitation.get::<&str>("hash")?),
                )
                .await?;
            }
        }
        if !person.may_sign_in() {
            self.end_sign_ins(&person.id).await?;
        }
        Ok(())
    }

    pub async fn revoke_token(&mut self, id: &str, why: &str) -> Result<()> {
        // Set for a repeat too, which may overtake the first call's wait.
        self.outdates_caches = true;
        let revoke = sql("UPDATE tokens SET revoked_at = $2 WHERE id = $1 AND revoked_at IS NULL");
        if self.run(revoke.bind(id).bind(self.now)).await? {
            self.run(sql("DELETE FROM invitations WHERE invited_by = $1 OR invitee = $1").bind(id)).await?;
            self.end_sign_ins(id).await?;
            self.record("token_revoked", id, why).await?;
        }
        Ok(())
    }

    pub async fn end_sign_ins(&mut self, holder: &str) -> Result<()> {
        self.outdates_caches |= self.run(sql("DELETE FROM sign_ins WHERE holder = $1").bind(holder)).await?;
        Ok(())
    }

    /// An admin who is still one passes this check themselves, so it stops only the last one who removes themselves.
    /// For a person an admin token does not count, since it may be a forgotten file on the server.
    async fn keep_an_admin(&mut self) -> Result<()> {
        let Some(admin) = &self.admin else { return Ok(()) };
        let other = sql("SELECT 1 FROM people WHERE admin = 1 AND disabled_at IS NULL
                             AND (password_hash IS NOT NULL OR oidc_subject IS NOT NULL)
                         UNION ALL
                         SELECT 1 FROM tokens t LEFT JOIN token_details d ON d.token_id = t.id
                         WHERE $1 = 1 AND t.scope = 'admin' AND t.revoked_at IS NULL
                             AND (d.expires_at IS NULL OR t.id = $2)
                         LIMIT 1");
        match self.tx.fetch_optional(other.bind(admin.email().is_none()).bind(admin.id())).await? {
            Some(_) => Ok(()),
            None => Err(Error::Conflict(
                "that would leave no admin who can sign in; first invite another, and let them join".into(),
            )),
        }
    }
}
