//! What is said when a redirect node has not confirmed a change.

use chrono::{DateTime, Utc};
use linkstone_api_types::UnconfirmedNode;

use crate::output;

pub fn note(by: DateTime<Utc>, nodes: &[UnconfirmedNode]) {
    output::note(format_args!(
        "Saved, but a redirect node has not confirmed it. It is in force by {} at the latest.",
        output::time(by)
    ));
    for UnconfirmedNode { id, name } in nodes {
        let node = name.as_ref().map_or_else(|| id.to_string(), |name| format!("\"{name}\""));
        output::note(format_args!(
            "The node {node} is silent. If its process is dead, an operator ends the wait with `linkstone node evict {id}`."
        ));
    }
}
