//! The tags by which a CDN's copies of an answer are purged.

use uuid::Uuid;

/// For answers that hold only while no link has the exact path: 404s and forwarded paths. It is the same for all of
/// them, so that no 404 gives a link away.
pub const UNMATCHED_TAG: &str = "linkstone-unmatched";

/// For every redirect of a link, however its alias was spelled.
pub fn link_tag(id: Uuid) -> String {
    id.simple().to_string()
}
