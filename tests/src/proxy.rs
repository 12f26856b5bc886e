//! A TCP proxy that breaks the link it carries.

use std::{
    collections::HashMap,
    io::{Read, Write},
    net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};

const CHUNK_BYTES: usize = 16 * 1024;
const PIECES_UNDER_WAY: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Closes every connection, and each new one at once.
    Cut,
    /// Passes nothing and closes nothing, like a partition. What was sent arrives when the link heals.
    BlackHole,
    /// Holds each piece of data this long, in both directions.
    Delay(Duration),
    /// Passes requests, and closes a connection in place of passing its reply.
    LoseReplies,
}

/// Forwards a loopback port of its own to a target.
pub struct Proxy {
    address: SocketAddr,
    link: Arc<Link>,
}

struct Link {
    state: Mutex<State>,
    changed: Condvar,
    one_way: Duration,
}

struct State {
    target: SocketAddr,
    fault: Option<Fault>,
    /// The next request that contains these bytes loses its reply.
    trigger: Option<Vec<u8>>,
    connections: HashMap<usize, Connection>,
    closed: bool,
    /// Whether a fault has closed, refused or held up a connection.
    has_harmed: bool,
}

struct Connection {
    ends: [Arc<TcpStream>; 2],
    loses_next_reply: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Request,
    Reply,
}

impl Proxy {
    pub fn to(target: SocketAddr) -> Self {
        Self::distant(target, Duration::ZERO)
    }

    /// Adds this much to every round trip but TCP's own handshake, and leaves the bandwidth alone.
    pub fn distant(target: SocketAddr, round_trip: Duration) -> Self {
        assert!(target.ip().is_loopback(), "{target} is not on loopback");
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let state = State {
            target,
            fault: None,
            trigger: None,
            connections: HashMap::new(),
            closed: false,
            has_harmed: false,
        };
        let link =
            Arc::new(Link { state: Mutex::new(state), changed: Condvar::new(), one_way: round_trip / 2 });
        let proxy = Self { address: listener.local_addr().unwrap(), link };
        let link = proxy.link.clone();
        thread::spawn(move || {
            let clients = listener.incoming().take_while(|_| !link.state.lock().closed);
            for (id, client) in clients.flatten().enumerate() {
                link.connect(id, client);
            }
        });
        proxy
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Closes every connection, and sends new ones to another target, as a failover's address does.
    pub fn retarget(&self, target: SocketAddr) {
        assert!(target.ip().is_loopback(), "{target} is not on loopback");
        let mut state = self.link.state.lock();
        state.target = target;
        state.connections.clear();
    }

    /// Replaces the fault in force, if any.
    pub fn inject(&self, fault: Fault) {
        self.link.set(Some(fault));
    }

    pub fn heal(&self) {
        self.link.set(None);
    }

    /// Whether a fault has touched any connection since the last call.
    pub fn take_harm(&self) -> bool {
        std::mem::take(&mut self.link.state.lock().has_harmed)
    }

    /// The next request that contains `bytes`, such as `COMMIT\0`, takes effect, but its sender never hears so.
    pub fn lose_reply_to(&self, bytes: &[u8]) {
        self.link.state.lock().trigger = Some(bytes.to_vec());
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.link.state.lock().closed = true;
        self.inject(Fault::Cut);
        // Wakes the thread that accepts.
        TcpStream::connect(self.address).ok();
    }
}

impl Link {
    fn set(&self, fault: Option<Fault>) {
        let mut state = self.state.lock();
        state.fault = fault;
        if fault == Some(Fault::Cut) {
            state.has_harmed |= !state.connections.is_empty();
            state.connections.clear();
        }
        self.changed.notify_all();
    }

    fn connect(self: &Arc<Self>, id: usize, client: TcpStream) {
        let mut state = self.state.lock();
        if state.fault == Some(Fault::Cut) {
            state.has_harmed = true;
            return;
        }
        let Ok(server) = TcpStream::connect(state.target) else { return };
        let [client, server] = [client, server].map(Arc::new);
        for (direction, from, to) in
            [(Direction::Request, &client, &server), (Direction::Reply, &server, &client)]
        {
            let (link, from, to) = (self.clone(), from.clone(), to.clone());
            to.set_nodelay(true).ok();
            thread::spawn(move || link.pump(id, direction, arrivals(from, link.one_way), &to));
        }
        state.connections.insert(id, Connection { ends: [client, server], loses_next_reply: false });
    }

    fn pump(
        &self,
        id: usize,
        direction: Direction,
        arrivals: impl Iterator<Item = Vec<u8>>,
        mut to: &TcpStream,
    ) {
        for data in arrivals {
            // The end of a connection passes the gate too: a partition hides it like anything else.
            if !self.admit(id, direction, &data) || data.is_empty() || to.write_all(&data).is_err() {
                break;
            }
        }
        self.state.lock().connections.remove(&id);
    }

    /// Holds the data for as long as the fault says. False if the connection is to close instead.
    fn admit(&self, id: usize, direction: Direction, data: &[u8]) -> bool {
        let mut guard = self.state.lock();
        guard.has_harmed |= matches!(guard.fault, Some(Fault::BlackHole | Fault::Delay(_)));
        self.changed.wait_while(&mut guard, |state| state.fault == Some(Fault::BlackHole));
        let State { fault, trigger, connections, has_harmed, .. } = &mut *guard;
        let Some(connection) = connections.get_mut(&id) else { return false };
        if direction == Direction::Request {
            let triggered = trigger.take_if(|bytes| data.windows(bytes.len()).any(|window| window == *bytes));
            connection.loses_next_reply |= triggered.is_some();
        } else if connection.loses_next_reply || *fault == Some(Fault::LoseReplies) {
            *has_harmed = true;
            return false;
        }
        if let Some(Fault::Delay(delay)) = *fault {
            drop(guard);
            thread::sleep(delay);
        }
        true
    }
}

/// What comes in on a connection, each piece `delay` after it was sent. An empty piece is the end.
fn arrivals(from: Arc<TcpStream>, delay: Duration) -> Box<dyn Iterator<Item = Vec<u8>>> {
    let mut buffer = vec![0; CHUNK_BYTES];
    let mut pieces = std::iter::repeat_with(move || {
        let length = (&*from).read(&mut buffer).unwrap_or(0);
        buffer[..length].to_vec()
    });
    if delay.is_zero() {
        return Box::new(pieces);
    }
    let (sent, under_way) = mpsc::sync_channel(PIECES_UNDER_WAY);
    thread::spawn(move || {
        pieces.any(|piece| piece.is_empty() | sent.send((Instant::now() + delay, piece)).is_err())
    });
    Box::new(under_way.into_iter().map(|(due, piece)| {
        thread::sleep(due.saturating_duration_since(Instant::now()));
        piece
    }))
}

impl Drop for Connection {
    fn drop(&mut self) {
        for end in &self.ends {
            end.shutdown(Shutdown::Both).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::ErrorKind;

    use super::*;

    /// A proxy, and the two ends of a connection through it.
    fn connection() -> (Proxy, TcpStream, TcpStream) {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let proxy = Proxy::to(listener.local_addr().unwrap());
        let client = TcpStream::connect(proxy.address()).unwrap();
        (proxy, client, listener.accept().unwrap().0)
    }

    /// Sends a byte, and returns whether it arrived.
    fn passes(byte: u8, mut from: &TcpStream, mut to: &TcpStream) -> bool {
        from.write_all(&[byte]).is_ok() && to.read_exact(&mut [0]).is_ok()
    }

    #[test]
    fn a_cut_closes_connections() {
        let (proxy, client, server) = connection();
        assert!(passes(b'a', &client, &server));
        proxy.inject(Fault::Cut);
        assert!(!passes(b'a', &client, &server));
    }

    #[test]
    fn a_black_hole_holds_data_until_it_heals() {
        let (proxy, mut client, mut server) = connection();
        proxy.inject(Fault::BlackHole);
        client.write_all(b"a").unwrap();
        server.set_read_timeout(Some(Duration::from_millis(50))).unwrap();
        assert_eq!(server.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
        proxy.heal();
        server.set_read_timeout(None).unwrap();
        assert_eq!(server.read(&mut [0]).unwrap(), 1);
    }

    #[test]
    fn only_the_reply_to_the_named_request_is_lost() {
        let (proxy, client, server) = connection();
        proxy.lose_reply_to(b"!");
        assert!(passes(b'a', &client, &server) && passes(b'a', &server, &client));
        assert!(!proxy.take_harm());
        assert!(passes(b'!', &client, &server));
        assert!(!passes(b'a', &server, &client));
        assert!(proxy.take_harm());
    }
}
