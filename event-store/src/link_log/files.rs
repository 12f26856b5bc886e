//! The bytes of domains' logos and well-known files.
//!
//! A file is written before the event that names it, and is never changed or deleted. So one that has been read
//! once need not be read again.

use linkstone_domain::FileRef;
use linkstone_sql::sql;
use sha2::{Digest, Sha256};

use super::LinkLog;
use crate::Result;

/// The name under which [`LinkLog::keep_file`] keeps these bytes.
pub fn file_ref(content: &[u8]) -> FileRef {
    let sha256 = Sha256::digest(content).iter().map(|byte| format!("{byte:02x}")).collect();
    FileRef { sha256, bytes: content.len() as u64 }
}

impl LinkLog {
    pub async fn keep_file(&self, content: &[u8]) -> Result<()> {
        let insert = sql("INSERT INTO domain_files (sha256, data) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        self.db.execute(insert.bind(file_ref(content).sha256).bind(content.to_vec())).await?;
        Ok(())
    }

    /// `None` in a store that is damaged, or is catching up from its backup. Links do not depend on files, so that is no error.
    pub async fn file(&self, file: &FileRef) -> Result<Option<Vec<u8>>> {
        let select = sql("SELECT data FROM domain_files WHERE sha256 = $1").bind(file.sha256.as_str());
        let Some(row) = self.db.fetch_optional(select).await? else {
            tracing::warn!(
                file.sha256,
                "the store lacks a domain's logo or well-known file; if this lasts, upload it again"
            );
            return Ok(None);
        };
        Ok(Some(row.get("data")?))
    }
}
