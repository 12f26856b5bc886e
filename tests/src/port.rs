//! Loopback ports that stay a server's own while it is down.

use std::{
    net::{Ipv4Addr, SocketAddr, UdpSocket},
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering},
};

use tokio::net::TcpSocket;

/// Below the ports that the kernel hands out by itself.
const PORTS: Range<usize> = 12_000..26_000;

/// A reserved TCP port. One from binding port 0 could go to a parallel test while its server is being restarted, and
/// the clients of one test would then reach the server of another.
pub struct Port {
    /// Holding the UDP port of the same number is the reservation: it binds across processes, and ends with this one.
    reservation: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        static TRIED: AtomicUsize = AtomicUsize::new(0);
        let start = std::process::id() as usize * 997;
        let try_next = |_| {
            let port = PORTS.start + (start + TRIED.fetch_add(1, Ordering::Relaxed)) % PORTS.len();
            let address = (Ipv4Addr::LOCALHOST, port as u16);
            let reservation = UdpSocket::bind(address).ok()?;
            is_free(address.into()).then_some(Self { reservation })
        };
        PORTS.into_iter().find_map(try_next).expect("a free port on loopback")
    }

    pub fn address(&self) -> SocketAddr {
        self.reservation.local_addr().expect("a bound socket has an address")
    }

    pub fn number(&self) -> u16 {
        self.address().port()
    }
}

/// Binds without listening: a listener could live on for a moment in a child that another thread has just forked, and
/// keep the server from the port.
fn is_free(address: SocketAddr) -> bool {
    TcpSocket::new_v4().is_ok_and(|socket| socket.set_reuseaddr(true).is_ok() && socket.bind(address).is_ok())
}
