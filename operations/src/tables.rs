//! What an archive holds, table by table. A released format never changes: a new table names the first format that
//! has it.

use linkstone_domain::{Actor, Time};
use linkstone_event_store::{Claim, StoredEvent};
use linkstone_migrations::Schema;
use linkstone_sql::{Row, Rows, Tx, Value, row};

use self::ColumnKind::{Bytes, Id, Int, OptionalInt, OptionalText, Text};

#[derive(Debug, PartialEq)]
pub struct ArchivedTable {
    pub name: &'static str,
    pub schema: Schema,
    /// The primary key comes first.
    pub columns: &'static [(&'static str, ColumnKind)],
    pub key_columns: usize,
    /// Columns about work in progress, which are not archived and are restored as 0.
    pub zeroed: &'static [&'static str],
    /// The first archive format that has this table.
    pub since_format: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnKind {
    Int,
    OptionalInt,
    Text,
    OptionalText,
    Bytes,
    Id,
}

/// Read and written through the link log, whichever back end has it. The order of the rows stands for positions.
#[rustfmt::skip]
pub const EVENTS: ArchivedTable = ArchivedTable::new("events", Schema::Log, 0, &[
    ("id", Id), ("stream", Text), ("version", Int), ("type", Text), ("schema_version", Int), ("at", Int),
    ("actor", Text), ("token_id", OptionalText), ("data", Text), ("affects_redirects", Int),
]);

#[rustfmt::skip]
pub const IDEMPOTENCY_RECORDS: ArchivedTable = ArchivedTable::new("idempotency_records", Schema::Log, 2, &[
    ("owner", Text), ("key", Text), ("link_id", Id), ("fingerprint", Bytes), ("alias", Text), ("created_at", Int),
]);

#[rustfmt::skip]
pub const TOKENS: ArchivedTable = ArchivedTable::new("tokens", Schema::Log, 1, &[
    ("id", Text), ("hash", Bytes), ("owner", Text), ("scope", Text), ("created_at", Int), ("revoked_at", OptionalInt),
]);

pub const SETTINGS: ArchivedTable =
    ArchivedTable::new("settings", Schema::Log, 1, &[("name", Text), ("value", Text)]);

/// `recorded` may refer to an expiry that came after the archive's last event. So it is restored as 0, and the sweeper
/// checks each used-up link again.
pub const VISIT_COUNTS: ArchivedTable = ArchivedTable {
    since_format: 2,
    zeroed: &["recorded"],
    ..ArchivedTable::new("visit_counts", Schema::Log, 1, &[("stream", Text), ("used", Int), ("allowed", Int)])
};

/// Settings that describe one store and its back end, and so stay behind.
pub const LOCAL_SETTINGS: [&str; 3] = ["streams", "store_id", "dashboard_url"];

#[rustfmt::skip]
pub const CLICK_BATCHES: ArchivedTable = ArchivedTable::new("click_batches", Schema::Clicks, 1, &[
    ("position", Int), ("clicks", Int), ("stored_at", Int), ("latest_click_at", Int), ("data", Bytes),
]);

const TALLY: &[(&str, ColumnKind)] = &[
    ("link_id", Id),
    ("starts_at", Int),
    ("clicks", Int),
    ("bots", Int),
    ("cells", Text),
    ("referrers", Text),
];

/// In the order of the archive.
#[rustfmt::skip]
pub static TABLES: [ArchivedTable; 42] = [
    ArchivedTable {
        zeroed: &["leader_until"],
        ..ArchivedTable::new("click_checkpoint", Schema::Analytics, 1, &[
            ("id", Int), ("revision", Int), ("position", Int), ("fresh_as_of", OptionalInt), ("horizon", Int),
            ("rolled_up_to", Int), ("generation", Int),
        ])
    },
    ArchivedTable::new("click_applied", Schema::Analytics, 2, &[("producer", Id), ("first_sequence", Int), ("end_sequence", Int)]),
    ArchivedTable::new("click_hours", Schema::Analytics, 2, TALLY),
    ArchivedTable::new("click_days", Schema::Analytics, 2, TALLY),
    ArchivedTable::new("click_totals", Schema::Analytics, 1, &[("link_id", Id), ("clicks", Int)]),
    ArchivedTable::new("click_runs", Schema::Analytics, 1, &[("run", Int), ("written_at", Int)]),
    ArchivedTable::new("click_run_pages", Schema::Analytics, 2, &[("run", Int), ("last_link", Id), ("data", Bytes)]),
    ArchivedTable::of_facts("click_layers", &[("id", Int), ("period", Int), ("state", Text), ("facts", Int), ("detailed_from", Int)]),
    ArchivedTable::of_facts("click_segments", &[
        ("id", Int), ("layer", Int), ("first_link", Id), ("last_link", Id), ("first_at", Int), ("last_at", Int),
        ("facts", Int), ("checksum", Int), ("data", Bytes),
    ]),
    ArchivedTable::of_facts("click_conversion", &[
        ("id", Int), ("stage", Text), ("after_link", Id), ("after_time", Int), ("guessed_before", Int),
    ]),
    ArchivedTable::new("click_dead_letters", Schema::Analytics, 1, &[
        ("position", Int), ("set_aside_at", Int), ("clicks", Int), ("attempts", Int), ("error", Text),
        ("discarded", Int), ("data", Bytes),
    ]),
    CLICK_BATCHES,
    ArchivedTable {
        zeroed: &["open_until"],
        ..ArchivedTable::new("click_producers", Schema::Clicks, 1, &[("id", Id), ("watermark", Int), ("dropped", Int)])
    },
    ArchivedTable {
        zeroed: &["due_at"],
        ..ArchivedTable::of_feeds("feeds", 1, &[
            ("id", Id), ("owner", Text), ("types", Text), ("tag", OptionalText), ("url", OptionalText),
            ("secret", OptionalText), ("created_at", Int), ("after_event", Int), ("after_click", Int), ("last_item", Int),
            ("last_count", Int), ("trimmed_item", Int), ("trimmed_count", Int), ("delivered_item", Int),
            ("delivered_count", Int), ("sending_item", Int), ("attempts", Int), ("failures", Int), ("missed", Int),
            ("delivered_at", OptionalInt), ("last_error", OptionalText), ("deleted", Int),
        ])
    },
    ArchivedTable::of_feeds("feed_segments", 2, &[
        ("feed", Id), ("last_item", Int), ("last_count", Int), ("items", Int), ("data", Bytes),
    ]),
    ArchivedTable::of_feeds("feed_checkpoint", 1, &[("id", Int), ("revision", Int), ("roster", Int), ("click_position", Int)]),
    ArchivedTable::of_feeds("feed_marks", 1, &[("position", Int), ("event_id", Id), ("at", Int), ("data", Bytes)]),
    ArchivedTable::of_feeds("feed_clicks", 2, &[("producer", Id), ("first_sequence", Int), ("end_sequence", Int)]),
    ArchivedTable { since_format: 3, ..ArchivedTable::of_feeds("feed_pauses", 1, &[("feed", Id), ("cause", Text)]) },
    EVENTS,
    VISIT_COUNTS,
    IDEMPOTENCY_RECORDS,
    TOKENS,
    ArchivedTable::added("token_details", 1, &[
        ("token_id", Text), ("name", OptionalText), ("made_by", OptionalText), ("expires_at", OptionalInt),
        ("last_used_at", OptionalInt),
    ]),
    ArchivedTable::added("people", 1, &[
        ("id", Text), ("email", OptionalText), ("password_hash", OptionalText), ("oidc_subject", OptionalText),
        ("admin", Int), ("vouched_for", Int), ("created_at", Int), ("disabled_at", OptionalInt),
    ]),
    ArchivedTable {
        since_format: 4,
        ..ArchivedTable::added("second_factors", 1, &[
            ("person_id", Text), ("secret", Text), ("used_step", Int), ("recovery_codes", Text), ("created_at", Int),
        ])
    },
    ArchivedTable::added("memberships", 2, &[
        ("person_id", Text), ("owner", Text), ("role", Text), ("group_name", OptionalText), ("created_at", Int),
    ]),
    ArchivedTable::added("invitations", 1, &[
        ("hash", Text), ("invitee", Text), ("owner", OptionalText), ("role", OptionalText), ("admin", Int),
        ("invited_by", OptionalText), ("by_admin", Int), ("expires_at", Int),
    ]),
    ArchivedTable::added("group_roles", 2, &[("group_name", Text), ("owner", Text), ("role", Text)]),
    ArchivedTable {
        since_format: 3,
        ..ArchivedTable::added("provider_groups", 1, &[("person_id", Text), ("names", Text), ("confirmed", Int)])
    },
    ArchivedTable { since_format: 3, ..ArchivedTable::added("removals", 2, &[("person_id", Text), ("owner", Text)]) },
    ArchivedTable {
        since_format: 3,
        ..ArchivedTable::added("feed_keepers", 1, &[
            ("feed_id", Text), ("owner", Text), ("made_by", OptionalText), ("kept_by", Text), ("posts", Int),
            ("lost_at", OptionalInt),
        ])
    },
    ArchivedTable::added("suspensions", 1, &[("owner", Text), ("suspended_at", Int)]),
    ArchivedTable::added("audit_log", 1, &[
        ("id", Text), ("at", Int), ("actor", Text), ("actor_id", OptionalText), ("kind", Text), ("subject", Text),
        ("detail", Text),
    ]),
    // A job may have disabled links after the archive's last event, so each is restored as not begun.
    ArchivedTable {
        zeroed: &["stage", "generation", "scanned", "remaining", "enforced_by"],
        ..ArchivedTable::added("blocks", 2, &[
            ("kind", Text), ("name", Text), ("id", Int), ("reason", Text), ("actor", Text), ("token_id", OptionalText),
            ("created_at", Int), ("taken_down", Int),
        ])
    },
    ArchivedTable {
        since_format: 4,
        ..ArchivedTable::added("owner_settings", 1, &[
            ("owner", Text), ("may_erase", Int), ("erase_expired_after", OptionalText), ("check_destinations", Int),
        ])
    },
    ArchivedTable {
        since_format: 4,
        ..ArchivedTable::added("link_health", 1, &[
            ("link_id", Text), ("link_key", Text), ("owner", Text), ("checksum", Int), ("state", Text), ("reason", OptionalText),
            ("rule", OptionalInt), ("checked_at", Int), ("failures", Int), ("failing_since", OptionalInt),
        ])
    },
    ArchivedTable {
        since_format: 4,
        ..ArchivedTable::added("signing_keys", 1, &[("number", Int), ("public_key", Text), ("secret", OptionalText), ("created_at", Int)])
    },
    ArchivedTable { since_format: 4, ..ArchivedTable::added("domain_owners", 2, &[("domain", Text), ("owner", Text)]) },
    ArchivedTable { since_format: 4, ..ArchivedTable::added("domain_files", 1, &[("sha256", Text), ("data", Bytes)]) },
    ArchivedTable {
        since_format: 4,
        ..ArchivedTable::added("shares", 1, &[
            ("id", Text), ("hash", Text), ("owner", Text), ("tag", OptionalText), ("link_id", OptionalText),
            ("link_version", OptionalInt), ("made_by", Text), ("created_at", Int), ("expires_at", OptionalInt),
        ])
    },
    SETTINGS,
];

/// The tables that an archive of this format holds, in order.
pub fn in_format(format: u32) -> Vec<&'static ArchivedTable> {
    TABLES.iter().filter(|table| table.since_format <= format).collect()
}

impl ArchivedTable {
    /// Its name in the store. In an archive it keeps the name that it had first.
    pub fn relation(&self) -> &'static str {
        match self.name {
            "suspensions" => "suspended_owners",
            "blocks" => "blocklist",
            name => name,
        }
    }

    const fn new(
        name: &'static str,
        schema: Schema,
        key_columns: usize,
        columns: &'static [(&'static str, ColumnKind)],
    ) -> Self {
        Self { name, schema, columns, key_columns, zeroed: &[], since_format: 1 }
    }

    /// A table beside the link log that came with the second format.
    const fn added(
        name: &'static str,
        key_columns: usize,
        columns: &'static [(&'static str, ColumnKind)],
    ) -> Self {
        Self { since_format: 2, ..Self::new(name, Schema::Log, key_columns, columns) }
    }

    /// The same beside the click log.
    const fn of_feeds(
        name: &'static str,
        key_columns: usize,
        columns: &'static [(&'static str, ColumnKind)],
    ) -> Self {
        Self { schema: Schema::Clicks, ..Self::added(name, key_columns, columns) }
    }

    const fn of_facts(name: &'static str, columns: &'static [(&'static str, ColumnKind)]) -> Self {
        Self { since_format: 4, ..Self::new(name, Schema::Analytics, 1, columns) }
    }

    pub fn column_names(&self) -> Vec<&'static str> {
        self.columns.iter().map(|(name, _)| *name).collect()
    }

    /// Passes over rows that are there already. `relation` is [`ArchivedTable::relation`], or its part on Citus.
    pub async fn insert(
        &self,
        tx: &mut Tx,
        relation: &str,
        rows: Vec<Vec<Value>>,
    ) -> linkstone_sql::Result<()> {
        let columns = [&self.column_names()[..], self.zeroed].concat().join(", ");
        // Settings are the one thing that an empty store may have.
        let conflict =
            if *self == SETTINGS { "(name) DO UPDATE SET value = excluded.value" } else { "DO NOTHING" };
        let zeros = || self.zeroed.iter().map(|_| Value::from(0_i64));
        let rows: Rows = rows.into_iter().map(|row| row.into_iter().chain(zeros())).collect();
        let insert = format!("INSERT INTO {relation} ({columns}) {{rows}} ON CONFLICT {conflict}");
        tx.with_rows(&insert, rows).await.map(drop)
    }

    /// The value of one column in a row of this table.
    pub fn cell<'r>(&self, row: &'r [Value], column: &str) -> Option<&'r Value> {
        row.get(self.columns.iter().position(|(name, _)| *name == column)?)
    }

    /// The values in a row of [`ArchivedTable::column_names`].
    pub fn read(&self, row: &Row) -> linkstone_sql::Result<Vec<Value>> {
        let value = |&(column, kind): &(&str, ColumnKind)| match kind {
            Int | OptionalInt => row.get(column).map(Value::Int),
            Text | OptionalText => row.get(column).map(Value::Text),
            Bytes => row.get(column).map(Value::Blob),
            Id => row.get(column).map(Value::Uuid),
        };
        self.columns.iter().map(value).collect()
    }
}

/// A row of [`EVENTS`].
pub fn event_row(event: StoredEvent) -> Vec<Value> {
    let StoredEvent { id, stream, version, kind, schema_version, at, actor, data, affects_redirects, .. } =
        event;
    row![id, stream, version, kind, schema_version, at, actor.owner, actor.token_id, data, affects_redirects]
        .into()
}

/// A row of [`IDEMPOTENCY_RECORDS`].
pub fn claim_row(claim: Claim) -> Vec<Value> {
    row![claim.owner, claim.key, claim.link_id, claim.fingerprint, claim.alias.as_str(), claim.created_at]
        .into()
}

/// The event in a row of [`EVENTS`], unless a number in it is out of range.
pub fn row_event(row: Vec<Value>) -> Option<StoredEvent> {
    use Value::{Int, Text, Uuid};
    let [
        Uuid(id),
        Text(stream),
        Int(version),
        Text(kind),
        Int(schema),
        Int(at),
        Text(owner),
        Text(token_id),
        Text(data),
        Int(affects),
    ] = <[Value; 10]>::try_from(row).ok()?
    else {
        return None;
    };
    Some(StoredEvent {
        position: 0,
        id: id?,
        stream: stream?,
        version: u64::try_from(version?).ok().filter(|version| *version > 0)?,
        kind: kind?,
        schema_version: schema?.try_into().ok()?,
        at: Time::from_timestamp_millis(at?)?,
        actor: Actor { owner: owner?, token_id },
        data: data?,
        affects_redirects: affects? != 0,
    })
}

#[cfg(test)]
mod tests {
    use linkstone_sql::{Db, Durability, sql};

    use super::*;

    /// Derived, about one store and its processes, or private keys.
    #[rustfmt::skip]
    const LEFT_BEHIND: &[&str] = &[
        "sign_ins.", "challenges.", "blocks_checkpoint.", "guesses.", "purge_checkpoint.", "visit_forms.",
        "certificates.", "own_certificates.", "acme_accounts.", "https_state.",
        "check_passes.", "check_leader.",
        "reserved_aliases.", "known_browsers.", "visitor_keys.", "missing_aliases.", "feeds.refused_bytes",
        "backup_state.", "backup_intents.", "backup_journal.", "feed_journal.", "sqlite_sequence.",
        "schema_versions.", "store_ids.", "link_ids.", "erasures.", "leases.", "epoch.", "events.position", "click_hours_rebuilt.",
        "click_checkpoint.rebuild", "click_checkpoint.leader", "click_checkpoint.last_error",
    ];

    #[tokio::test]
    async fn no_column_of_the_schemas_is_forgotten() {
        let dir = tempfile::tempdir().unwrap();
        let db = Db::sqlite(&dir.path().join("all.db"), Durability::Relaxed).await.unwrap();
        for schema in [Schema::Log, Schema::Clicks, Schema::Analytics] {
            linkstone_migrations::migrate(&db, schema).await.unwrap();
        }
        let columns = "SELECT t.name || '.' || c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c
            WHERE t.type = 'table' ORDER BY 1";
        let mut stored: Vec<String> =
            db.fetch(sql(columns)).await.unwrap().iter().map(|row| row.get(0).unwrap()).collect();
        stored.retain(|name| {
            !LEFT_BEHIND.iter().any(|left| name == left || left.ends_with('.') && name.starts_with(left))
        });

        let mut listed = Vec::new();
        for table in &TABLES {
            listed.extend(
                table
                    .column_names()
                    .iter()
                    .chain(table.zeroed)
                    .map(|name| format!("{}.{name}", table.relation())),
            );
        }
        listed.sort();
        assert_eq!(listed, stored);
    }
}
