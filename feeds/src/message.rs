//! Packing items into the body of one message.

use serde_json::{Value, json};

/// What Standard Webhooks advises. Many receivers refuse a large body, Express one above 100 kB.
const MESSAGE_BYTES: usize = 20_000;
/// More than fit into a message, as no item is smaller than 200 bytes.
pub const MESSAGE_ITEMS: usize = 100;
/// A receiver that refuses a message this small does not mean its size.
const SMALL_BYTES: usize = 2000;

pub struct Packed {
    pub body: Vec<u8>,
    /// How many of the items it has: the first at least.
    pub items: usize,
    /// Whether a smaller message could be made, if the receiver finds this one too large.
    pub can_shrink: bool,
}

/// `refused_bytes` is the size of a message that was too large. The next ones have half of that.
///
/// An item that is too large even alone would hold up all after it. It goes without its `data`, which the feed still has.
pub fn pack(items: impl IntoIterator<Item = Value>, refused_bytes: Option<u64>) -> Packed {
    let refused_bytes = refused_bytes.map_or(usize::MAX, |bytes| bytes as usize);
    let room = MESSAGE_BYTES.min(refused_bytes / 2);
    let mut taken = Vec::new();
    let mut bytes = body_of(&[]).len();
    for item in items {
        bytes += item.to_string().len() + ",".len();
        if bytes > room && !taken.is_empty() {
            break;
        }
        taken.push(item);
    }
    let body = body_of(&taken);
    if let [item] = &mut taken[..]
        && body.len() >= refused_bytes.max(SMALL_BYTES)
    {
        item["data"] = json!({});
        item["data_omitted"] = json!(true);
        return Packed { body: body_of(&taken), items: 1, can_shrink: false };
    }
    Packed { can_shrink: taken.len() > 1 || body.len() >= SMALL_BYTES, items: taken.len(), body }
}

fn body_of(items: &[Value]) -> Vec<u8> {
    json!({ "items": items }).to_string().into_bytes()
}
