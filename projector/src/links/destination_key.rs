//! The number by which the links table finds an owner's links to one destination.
//!
//! Its upper bits are a hash of the owner and the destination, so all such links lie in one range of the index. Its lower
//! bits are a hash of the [`PlainLink`], or 0 for a link with properties. So a plain link is found in one step, even among a
//! million others to the same place. Two values can share a number, so readers compare the links themselves.

use std::ops::RangeInclusive;

use linkstone_domain::{Destination, Link, PlainLink};
use twox_hash::XxHash64;

const LOWER_BITS: u64 = (1 << 23) - 1;

/// `None` for a link that is stopped.
pub(super) fn of_link(link: &Link) -> Option<u64> {
    if link.disabled.is_some() || link.expiry_recorded {
        return None;
    }
    match PlainLink::of(link) {
        Some(plain) => Some(of_plain(&plain)),
        None => Some(*range(&link.owner, &link.destination).start()),
    }
}

pub(super) fn of_plain(plain: &PlainLink) -> u64 {
    let lower = XxHash64::oneshot(0, plain.text().as_bytes()) & LOWER_BITS;
    range(&plain.owner, &plain.destination).start() | lower.max(1)
}

pub(super) fn range(owner: &str, destination: &Destination) -> RangeInclusive<u64> {
    let hash = XxHash64::oneshot(XxHash64::oneshot(0, owner.as_bytes()), destination.as_str().as_bytes());
    // SQL's integers have a sign.
    let first = hash >> 1 & !LOWER_BITS;
    first..=first | LOWER_BITS
}
