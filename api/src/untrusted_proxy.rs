//! Notices a proxy that the operator has not named in `--trusted-proxies`. All its clients then share one address.

use std::{
    net::IpAddr,
    time::{Duration, Instant},
};

use axum::http::{HeaderMap, HeaderName};
use linkstone_domain::is_private_address;
use parking_lot::Mutex;

static FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const REMEMBERED_FOR: Duration = Duration::from_secs(3600);

/// The last such proxy in a private network. Anyone can send the header, so a public address is not remembered: the
/// advice would be to trust a stranger.
#[derive(Default)]
pub struct UntrustedProxies(Mutex<Option<(IpAddr, Instant)>>);

/// An extension of the dashboard's requests, if this one or a recent one came through such a proxy.
#[derive(Clone, Copy, Debug)]
pub struct UntrustedProxy(pub IpAddr);

impl UntrustedProxies {
    /// For each request from a peer that is not trusted.
    pub fn note(&self, peer: IpAddr, headers: &HeaderMap) {
        if headers.contains_key(&FORWARDED_FOR)
            && is_private_address(peer)
            && let Some(mut last) = self.0.try_lock()
        {
            *last = Some((peer.to_canonical(), Instant::now()));
        }
    }

    /// `untrusted_peer` is that of the request with these headers. An admin's own request is believed from any address.
    pub fn seen(&self, untrusted_peer: Option<IpAddr>, headers: &HeaderMap) -> Option<UntrustedProxy> {
        if let Some(peer) = untrusted_peer
            && headers.contains_key(&FORWARDED_FOR)
        {
            return Some(UntrustedProxy(peer.to_canonical()));
        }
        let (peer, at) = (*self.0.lock())?;
        (at.elapsed() < REMEMBERED_FOR).then_some(UntrustedProxy(peer))
    }
}
