//! The record of changes to people, roles, tokens, feeds and blocks. The database refuses to change or delete its rows.

use linkstone_domain::Actor;
use linkstone_event_store::Clock;
use linkstone_sql::{Tx, sql};
use uuid::Uuid;

/// Notes a change in the transaction that makes it. `kind` reads like `token_revoked`. A person is named by their id,
/// never by their address.
pub async fn append(
    tx: &mut Tx,
    actor: &Actor,
    kind: &str,
    subject: &str,
    detail: &str,
) -> linkstone_sql::Result<()> {
    let insert = sql(format!(
        "INSERT INTO audit_log (id, at, actor, actor_id, kind, subject, detail) VALUES ($1, {}, $2, $3, $4, $5, $6)",
        Clock::now_in_dialect(tx.dialect())
    ));
    let insert =
        insert.bind(Uuid::now_v7().to_string()).bind(actor.owner.as_str()).bind(actor.token_id.clone());
    tx.execute(insert.bind(kind).bind(subject).bind(detail)).await.map(drop)
}
