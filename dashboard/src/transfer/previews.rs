//! Files whose preview is on someone's screen, so that confirming need not send them again. Only this process has them.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use linkstone_command_service::Upload;
use linkstone_service_core::Caller;
use parking_lot::Mutex;
use uuid::Uuid;

/// Each takes one of the service's few places for uploads.
const MAX_PREVIEWS: usize = 8;
const MAX_PREVIEWS_PER_OWNER: usize = 3;
const PREVIEW_LASTS: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Default)]
pub(crate) struct Previews(Arc<Mutex<VecDeque<Preview>>>);

#[derive(Clone)]
pub(super) struct Preview {
    pub id: Uuid,
    pub caller: Caller,
    pub upload: Upload,
}

impl Previews {
    /// Each tab has its own. The oldest makes room for a new one: the owner's own, if they have their share.
    pub(super) fn keep(&self, preview: Preview) {
        let (previews, id) = (self.clone(), preview.id);
        let mut kept = self.0.lock();
        if kept.iter().any(|other| other.id == id) {
            return;
        }
        let mut own = 0;
        kept.retain(|other| {
            let is_own = other.caller.owner() == preview.caller.owner();
            own += usize::from(is_own);
            !is_own || own < MAX_PREVIEWS_PER_OWNER
        });
        kept.push_front(preview);
        kept.truncate(MAX_PREVIEWS);
        tokio::spawn(async move {
            tokio::time::sleep(PREVIEW_LASTS).await;
            previews.forget(id);
        });
    }

    pub(super) fn find(&self, id: &str, caller: &Caller) -> Option<Preview> {
        let id: Uuid = id.parse().ok()?;
        let kept = self.0.lock();
        kept.iter().find(|kept| kept.id == id && kept.caller.token_id() == caller.token_id()).cloned()
    }

    pub(super) fn forget(&self, id: Uuid) {
        self.0.lock().retain(|kept| kept.id != id);
    }
}
