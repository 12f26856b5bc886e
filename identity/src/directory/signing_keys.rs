//! Who may replace the key that signs statements.

use linkstone_event_store::SigningKeys;

use super::Directory;
use crate::{Action, Error, Principal, Result};

impl Directory {
    pub async fn rotate_signing_key(&self, caller: &Principal) -> Result<()> {
        let mut change = self.begin_as(caller, Action::Operate).await?;
        let Some(id) = SigningKeys::rotate(&mut change.tx, change.now).await? else {
            return Err(Error::Conflict("there are 1,000 keys already, and all must stay listed".into()));
        };
        change.record("key_rotated", &id, "").await?;
        change.commit().await
    }
}
