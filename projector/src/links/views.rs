//! The views of links for operators' own queries. They outlast the tables, which each rebuild replaces.

use linkstone_sql::{Dialect, Tx, sql};

use crate::Result;

/// On PostgreSQL: each view's name, the function behind it, and its columns.
const VIEWS: [(&str, &str, &str); 2] = [
    (
        "link_catalog",
        "link_catalog_rows",
        "link_id UUID, domain TEXT, alias TEXT, destination TEXT, title TEXT, owner TEXT, external_id TEXT,
         created_at TIMESTAMPTZ, expires_at TIMESTAMPTZ, disabled BOOLEAN",
    ),
    ("link_catalog_tags", "link_catalog_tag_rows", "link_id UUID, tag TEXT"),
];

/// `next` is the suffix of the tables that are about to go live.
pub(super) async fn before_switch(tx: &mut Tx, is_sharded: bool, next: &str) -> Result<()> {
    if is_sharded {
        point_at(tx, next).await?;
    } else if tx.dialect() == Dialect::Sqlite {
        // SQLite renames no table while a view names one that is missing.
        tx.script("DROP VIEW IF EXISTS link_catalog; DROP VIEW IF EXISTS link_catalog_tags").await?;
    }
    Ok(())
}

/// A view would keep its tables from being dropped, or take operators' own views with it. A function
/// names them only when it runs, and the planner inlines it.
pub(super) async fn after_switch(tx: &mut Tx, is_sharded: bool) -> Result<()> {
    if tx.dialect() == Dialect::Sqlite {
        tx.script(include_str!("views/sqlite.sql")).await?;
    } else if !is_sharded {
        let schema: String = tx.fetch_one(sql("SELECT quote_ident(current_schema())")).await?.get(0)?;
        for ((view, function, columns), select) in VIEWS.into_iter().zip(selects(&format!("{schema}."), "")) {
            tx.script(&format!(
                "CREATE OR REPLACE FUNCTION {function}() RETURNS TABLE ({columns}) LANGUAGE sql STABLE AS $$ {select} $$"
            ))
            .await?;
            tx.script(&format!("CREATE OR REPLACE VIEW {view} AS SELECT * FROM {function}()")).await?;
        }
    }
    Ok(())
}

/// Citus cannot plan those functions. So there the views name the tables with this suffix, and follow their renaming.
pub(super) async fn point_at(tx: &mut Tx, suffix: &str) -> Result<()> {
    for ((view, ..), select) in VIEWS.into_iter().zip(selects("", suffix)) {
        tx.script(&format!("CREATE OR REPLACE VIEW {view} AS {select}")).await?;
    }
    Ok(())
}

fn selects(prefix: &str, suffix: &str) -> [String; 2] {
    [
        format!(
            r#"SELECT id AS link_id, domain, alias, destination, title, owner COLLATE "default" AS owner,
                  (SELECT substr(tag, 5) FROM {prefix}link_tags{suffix} AS entry
                   WHERE entry.seq = link.seq AND substr(tag, 1, 4) = chr(10) || 'id ') COLLATE "default" AS external_id,
                  to_timestamp(created_at / 1000) AS created_at, to_timestamp(expires_at / 1000) AS expires_at,
                  disabled > 0 AS disabled
               FROM {prefix}links{suffix} AS link WHERE destination <> ''"#
        ),
        format!(
            "SELECT id AS link_id, tag FROM {prefix}links{suffix}, unnest(string_to_array(tags, chr(10))) AS tag"
        ),
    ]
}
