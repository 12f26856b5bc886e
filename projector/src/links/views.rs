//! The views of links for operators' own queries. They outlast the tables, which each rebuild replaces.

use linkstone_sql::{Dialect, Tx, sql};

use crate::Result;

/// SQLite renames no table while a view names one that is missing.
pub(super) async fn before_switch(tx: &mut Tx) -> Result<()> {
    if tx.dialect() == Dialect::Sqlite {
        tx.script("DROP VIEW IF EXISTS link_catalog; DROP VIEW IF EXISTS link_catalog_tags").await?;
    }
    Ok(())
}

pub(super) async fn after_switch(tx: &mut Tx) -> Result<()> {
    let script = match tx.dialect() {
        Dialect::Sqlite => include_str!("views/sqlite.sql").to_owned(),
        Dialect::Postgres => {
            let schema = tx.fetch_one(sql("SELECT quote_ident(current_schema())")).await?;
            include_str!("views/postgres.sql").replace("{schema}", schema.get(0)?)
        }
    };
    Ok(tx.script(&script).await?)
}
