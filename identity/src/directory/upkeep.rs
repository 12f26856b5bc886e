//! Housekeeping. Nothing waits for it: every lookup checks expiry against the clock itself.

use linkstone_domain::{Actor, Time};
use linkstone_sql::sql;

use super::Directory;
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

    /// Drops what has ended by `settled`, a time that has certainly come. An expired token is revoked too, so that a
    /// release that knows no expiry refuses it.
    pub async fn prune(&self, settled: Time) -> Result<()> {
        let mut change = self.begin(Actor::system("sweeper")).await?;
        for statement in [
            "DELETE FROM sign_ins WHERE expires_at < $1",
            "DELETE FROM invitations WHERE expires_at < $1",
            "DELETE FROM guesses WHERE ends_at < $1",
        ] {
            change.run(sql(statement).bind(settled)).await?;
        }
        let expired = sql("SELECT t.id FROM token_details d JOIN tokens t ON t.id = d.token_id
                           WHERE d.expires_at < $1 AND t.revoked_at IS NULL LIMIT 100");
        for token in change.tx.fetch(expired.bind(settled)).await? {
            change.revoke_token(token.get("id")?, "it had expired").await?;
        }
        change.commit().await
    }
}
