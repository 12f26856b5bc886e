//! One change to the directory: a transaction under its lock, and the steps that several kinds of change share.

use std::time::{Duration, Instant};

use linkstone_domain::{Actor, Time};
use linkstone_event_store::{
    DIRECTORY_LOCK,
    backup::{IS_CLOSED, Unacknowledged},
};
use linkstone_sql::{Query, Tx, sql};
use tokio::{sync::OwnedSemaphorePermit, time::timeout};

use super::{Directory, Person, searchable};
use crate::{
    Action, EVERY_OWNER, Email, Error, Principal, Result, Role, Scope, audit, authorize,
    principal::TRUSTED_FOR, role::Rank,
};

const TURN_DEADLINE: Duration = Duration::from_secs(5);
pub(super) const NO_SUCH_PERSON: Error = Error::NotFound("there is no such person");
/// Holds for a row of `people` that nothing needs. One that is disabled stays, since it keeps its address out.
pub(super) const UNUSED_RECORD: &str =
    "password_hash IS NULL AND oidc_subject IS NULL AND disabled_at IS NULL
    AND NOT EXISTS (SELECT 1 FROM invitations WHERE invitee = people.id)";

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
        let (tx, closed) =
            self.db().begin_locked_and_fetch(DIRECTORY_LOCK, &format!("SELECT {IS_CLOSED}")).await?;
        if closed.flag(0)? {
            return Err(Error::unavailable(Unacknowledged::Closed));
        }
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
            tokio::time::sleep(TRUSTED_FOR).await;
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
        self.run(
            sql("DELETE FROM removals WHERE person_id = $1 AND owner = $2")
                .bind(person.id.as_str())
                .bind(owner),
        )
        .await?;
        let source = group.map(|group| format!(", from the group {group}")).unwrap_or_default();
        self.record("role_set", &person.id, &format!("{role} in {owner}{source}")).await?;
        self.follow_rights_of(person).await
    }

    /// Also ends a URL that the team has made for them.
    pub async fn leave_team(&mut self, person: &Person, owner: &str) -> Result<()> {
        self.end_invitation(person, owner).await?;
        let leave = sql("DELETE FROM memberships WHERE person_id = $1 AND owner = $2");
        if self.run(leave.bind(person.id.as_str()).bind(owner)).await? {
            self.record("member_removed", &person.id, &format!("from {owner}")).await?;
            self.follow_rights_of(person).await?;
        }
        Ok(())
    }

    /// Ends the person's invitation to a team. If it also makes them an admin, that part is not the team's, and stays.
    pub async fn end_invitation(&mut self, person: &Person, owner: &str) -> Result<()> {
        for statement in [
            "UPDATE invitations SET owner = NULL, role = NULL WHERE invitee = $1 AND owner = $2 AND admin = 1",
            "DELETE FROM invitations WHERE invitee = $1 AND owner = $2",
        ] {
            self.run(sql(statement).bind(person.id.as_str()).bind(owner)).await?;
        }
        Ok(())
    }

    pub async fn set_admin(&mut self, person: &Person, admin: bool) -> Result<()> {
        self.run(sql("UPDATE invitations SET admin = 0 WHERE invitee = $1").bind(person.id.as_str())).await?;
        if person.admin == admin {
            return Ok(());
        }
        self.run(sql("UPDATE people SET admin = $2 WHERE id = $1").bind(person.id.as_str()).bind(admin))
            .await?;
        self.record(if admin { "admin_added" } else { "admin_removed" }, &person.id, "").await?;
        self.follow_rights_of(person).await
    }

    /// After a person's rights have changed, ends all that would let them keep the old ones: the tokens and
    /// invitations that they made, whose secrets they have seen, their webhooks and shares, and their sign-ins if no right
    /// is left.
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
        self.pause_feeds_of(&person.id, |owner| {
            let needed = if owner == EVERY_OWNER { Rank::Admin } else { Rank::Read };
            person.rank_in(owner) < Some(needed)
        })
        .await?;
        self.revoke_shares_of(&person.id, |owner| person.rank_in(owner) < Some(Rank::Write)).await?;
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
            self.pause_feeds_of(id, |_| true).await?;
            self.revoke_shares_of(id, |_| true).await?;
        }
        Ok(())
    }

    pub async fn revoke_share(&mut self, id: &str, why: &str) -> Result<()> {
        if self.run(sql("DELETE FROM shares WHERE id = $1").bind(id)).await? {
            self.record("share_revoked", id, why).await?;
        }
        Ok(())
    }

    async fn revoke_shares_of(&mut self, maker: &str, has_lost: impl Fn(&str) -> bool) -> Result<()> {
        for share in self.tx.fetch(sql("SELECT id, owner FROM shares WHERE made_by = $1").bind(maker)).await?
        {
            if has_lost(share.get("owner")?) {
                self.revoke_share(share.get("id")?, "its maker no longer has its rights").await?;
            }
        }
        Ok(())
    }

    /// Holds back the webhooks that this person or token answers for, in each team that they have lost.
    async fn pause_feeds_of(&mut self, keeper: &str, has_lost: impl Fn(&str) -> bool) -> Result<()> {
        let kept = sql(
            "SELECT feed_id, owner FROM feed_keepers WHERE kept_by = $1 AND lost_at IS NULL AND posts = 1",
        );
        for feed in self.tx.fetch(kept.bind(keeper)).await? {
            let id: &str = feed.get("feed_id")?;
            let owner: &str = feed.get("owner")?;
            if has_lost(owner) {
                self.run(
                    sql("UPDATE feed_keepers SET lost_at = $2 WHERE feed_id = $1").bind(id).bind(self.now),
                )
                .await?;
                self.record("feed_paused", id, &format!("of {owner}, as its maker has lost the team"))
                    .await?;
            }
        }
        Ok(())
    }

    /// Removes the record of someone who has never joined, once they have no invitation either.
    pub async fn drop_if_unused(&mut self, person: &Person) -> Result<()> {
        self.run(
            sql(format!("DELETE FROM people WHERE id = $1 AND {UNUSED_RECORD}")).bind(person.id.as_str()),
        )
        .await?;
        Ok(())
    }

    pub async fn end_sign_ins(&mut self, holder: &str) -> Result<()> {
        self.run(sql("DELETE FROM challenges WHERE person_id = $1").bind(holder)).await?;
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
