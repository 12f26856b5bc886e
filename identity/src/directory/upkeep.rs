//! Housekeeping. Nothing waits for it: every lookup checks expiry against the clock itself.

use linkstone_domain::{Actor, Time};
use linkstone_sql::sql;

use super::{
    Directory,
    change::{Change, UNUSED_RECORD},
};
use crate::Result;

impl Directory {
    /// Stores that these tokens and sign-ins have just been used.
    pub async fn note_uses(&self, ids: Vec<String>) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let mut change = self.begin(Actor::system("sweeper")).await?;
        for statement in [
            "UPDATE sign_ins SET last_used_at = $1 WHERE id IN ($2)",
            "INSERT INTO token_details (token_id, last_used_at) SELECT id, $1 FROM tokens WHERE id IN ($2)
             ON CONFLICT (token_id) DO UPDATE SET last_used_at = $1",
        ] {
            change.run(sql(statement).bind(change.now).bind_list(ids.clone())).await?;
        }
        change.commit().await
    }

    /// Drops what has ended by `settled`, a time that has certainly come. An expired token is revoked, which pauses the
    /// webhooks that it made.
    pub async fn prune(&self, settled: Time) -> Result<()> {
        let mut change = self.begin(Actor::system("sweeper")).await?;
        turn_early_grants_into_offers(&mut change).await?;
        for statement in [
            "DELETE FROM known_browsers WHERE expires_at < $1",
            "DELETE FROM sign_ins WHERE expires_at < $1",
            "DELETE FROM challenges WHERE expires_at < $1",
            "DELETE FROM invitations WHERE expires_at < $1",
            "DELETE FROM shares WHERE expires_at < $1",
            "DELETE FROM guesses WHERE ends_at < $1",
        ] {
            change.run(sql(statement).bind(settled)).await?;
        }
        change.run(sql(format!("DELETE FROM people WHERE {UNUSED_RECORD}"))).await?;
        let expired = sql("SELECT t.id FROM token_details d JOIN tokens t ON t.id = d.token_id
                           WHERE d.expires_at < $1 AND t.revoked_at IS NULL LIMIT 100");
        for token in change.tx.fetch(expired.bind(settled)).await? {
            change.revoke_token(token.get("id")?, "it had expired").await?;
        }
        change.commit().await
    }
}

/// In stores and archives of earlier releases, someone whom an admin has invited holds their rights before they join.
async fn turn_early_grants_into_offers(change: &mut Change) -> Result<()> {
    const NOT_JOINED: &str = "SELECT id FROM people WHERE password_hash IS NULL AND oidc_subject IS NULL";
    for statement in [
        format!(
            "UPDATE invitations SET role =
                 (SELECT role FROM memberships m WHERE m.person_id = invitations.invitee AND m.owner = invitations.owner)
             WHERE role IS NULL AND invitee IN (SELECT person_id FROM memberships WHERE person_id IN ({NOT_JOINED}))"
        ),
        // An admin's URL gave all of them, also those whose own URL had ended. No URL has such a hash.
        format!(
            "INSERT INTO invitations (hash, invitee, owner, role, admin, by_admin, expires_at)
             SELECT substr(m.person_id, 6) || ' ' || m.owner, m.person_id, m.owner, m.role, 0, 1, max(i.expires_at)
             FROM memberships m JOIN invitations i ON i.invitee = m.person_id AND i.by_admin = 1
             WHERE m.person_id IN ({NOT_JOINED})
               AND NOT EXISTS (SELECT 1 FROM invitations own WHERE own.invitee = m.person_id AND own.owner = m.owner)
             GROUP BY m.person_id, m.owner, m.role"
        ),
        format!("UPDATE invitations SET admin = 1 WHERE by_admin = 1 AND invitee IN ({NOT_JOINED} AND admin = 1)"),
        format!("DELETE FROM memberships WHERE person_id IN ({NOT_JOINED})"),
        format!("UPDATE people SET admin = 0 WHERE admin = 1 AND id IN ({NOT_JOINED})"),
    ] {
        change.run(sql(statement)).await?;
    }
    Ok(())
}
