//! Whom a limit by address counts as one.

use std::net::IpAddr;

/// An IPv4 address as it is, and of an IPv6 address its /64, since one subscriber has all of that.
pub fn subscriber_network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => IpAddr::V6((address.to_bits() >> 64 << 64).into()),
        address => address,
    }
}
