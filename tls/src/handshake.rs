//! The server's side of a handshake: its policy, and its bounds in time and number.

mod queue;

use std::{
    future::poll_fn,
    io::{self, ErrorKind},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    task::Poll,
    time::Duration,
};

use rustls::{
    CipherSuite, HandshakeKind, ProtocolVersion, ServerConfig,
    crypto::aws_lc_rs,
    server::{Accepted, AcceptedAlert, Acceptor, NoServerSessionStorage},
    sign::SingleCertAndKey,
};
use tokio::{net::TcpStream, time::sleep};

use self::queue::Queue;
use crate::{
    Certificates, Challenges, Result, TlsStream,
    stream::{Blocking, pending_if_blocked},
};

const ACME_PROTOCOL: &[u8] = b"acme-tls/1";
/// These come with SHA-256, which processors have instructions for. A handshake hashes far more than a redirect encrypts.
const CHEAPEST_SUITES: [CipherSuite; 3] = [
    CipherSuite::TLS13_AES_128_GCM_SHA256,
    CipherSuite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
    CipherSuite::TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
];

pub struct Handshakes {
    config: Arc<ServerConfig>,
    pub certificates: Arc<Certificates>,
    /// Empty until the store is open.
    challenges: OnceLock<Challenges>,
    timeout: Duration,
    queue: Queue,
    pub stats: HandshakeStats,
}

#[derive(Default)]
pub struct HandshakeStats {
    pub full: AtomicU64,
    pub resumed: AtomicU64,
    pub failed: AtomicU64,
    /// It took too long, or gave way to newer ones.
    pub cut_off: AtomicU64,
}

impl Handshakes {
    pub fn new(certificates: Arc<Certificates>, timeout: Duration, max_at_once: usize) -> Result<Self> {
        let mut provider = aws_lc_rs::default_provider();
        provider.cipher_suites.sort_by_key(|suite| !CHEAPEST_SUITES.contains(&suite.suite()));
        let mut config = ServerConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(certificates.clone());
        config.ignore_client_order = true;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec(), b"http/1.0".to_vec()];
        // A ticket holds its whole session, so visitors take no memory. Its key changes every six hours and is never
        // stored. One ticket is enough, since a visitor needs one connection.
        config.ticketer = aws_lc_rs::Ticketer::new()?;
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 1;
        Ok(Self {
            config: Arc::new(config),
            certificates,
            challenges: OnceLock::new(),
            timeout,
            queue: Queue::new(max_at_once),
            stats: HandshakeStats::default(),
        })
    }

    pub fn answer_challenges(&self, challenges: Challenges) {
        self.challenges.set(challenges).ok();
    }

    /// `None` if there is nothing to serve. Strangers fail handshakes all day, so that is counted and not logged.
    pub async fn accept(&self, socket: TcpStream) -> Option<TlsStream> {
        let mut place = self.queue.enter();
        let outcome = tokio::select! {
            biased;
            outcome = self.shake_hands(socket) => Some(outcome),
            _ = &mut place.lost => None,
            () = sleep(self.timeout) => None,
        };
        let counter = match &outcome {
            Some(Ok(stream)) if stream.session.alpn_protocol() == Some(ACME_PROTOCOL) => return None,
            Some(Ok(stream)) if stream.session.handshake_kind() == Some(HandshakeKind::Resumed) => {
                &self.stats.resumed
            }
            Some(Ok(_)) => &self.stats.full,
            Some(Err(_)) => &self.stats.failed,
            None => &self.stats.cut_off,
        };
        counter.fetch_add(1, Relaxed);
        outcome?.ok()
    }

    async fn shake_hands(&self, mut socket: TcpStream) -> io::Result<TlsStream> {
        let accepted = read_hello(&mut socket).await?;
        let hello = accepted.client_hello();
        let name = hello.server_name().unwrap_or("").trim_end_matches('.');
        let is_challenge = hello.alpn().is_some_and(|mut protocols| protocols.any(|it| it == ACME_PROTOCOL));
        let config = if is_challenge {
            Box::pin(self.challenge_config(name)).await.ok_or(ErrorKind::NotFound)?
        } else {
            if self.certificates.note_visit(name) {
                Box::pin(self.certificates.catch_up()).await;
            }
            self.config.clone()
        };
        let session = match accepted.into_connection(config) {
            Ok(session) => session,
            Err((error, alert)) => return Err(refuse(&mut socket, error, alert).await),
        };

        let mut stream = TlsStream { socket, session };
        // The hello may have been followed by more in the same packet.
        stream.session.process_new_packets().map_err(io::Error::other)?;
        while stream.session.is_handshaking() {
            poll_fn(|context| stream.poll_send(context)).await?;
            if poll_fn(|context| stream.poll_receive(context)).await? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        // In TLS 1.2 the server has the last word. In TLS 1.3 only the ticket is left, and it can wait.
        if stream.session.protocol_version() == Some(ProtocolVersion::TLSv1_2) {
            poll_fn(|context| stream.poll_send(context)).await?;
        }
        Ok(stream)
    }

    async fn challenge_config(&self, name: &str) -> Option<Arc<ServerConfig>> {
        let certificate = self.challenges.get()?.certificate(name).await?;
        let builder = ServerConfig::builder_with_provider(self.config.crypto_provider().clone());
        let builder = builder.with_safe_default_protocol_versions().ok()?.with_no_client_auth();
        let mut config = builder.with_cert_resolver(Arc::new(SingleCertAndKey::from(certificate)));
        config.alpn_protocols = vec![ACME_PROTOCOL.to_vec()];
        config.send_tls13_tickets = 0;
        Some(Arc::new(config))
    }
}

/// rustls refuses a hello of over 64 KiB.
async fn read_hello(socket: &mut TcpStream) -> io::Result<Accepted> {
    let mut acceptor = Acceptor::default();
    loop {
        let read =
            poll_fn(|context| pending_if_blocked(acceptor.read_tls(&mut Blocking { socket, context })));
        if read.await? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        match acceptor.accept() {
            Ok(Some(accepted)) => return Ok(accepted),
            Ok(None) => {}
            Err((error, alert)) => return Err(refuse(socket, error, alert).await),
        }
    }
}

/// Tells the client why, if that can be done without waiting.
async fn refuse(socket: &mut TcpStream, error: rustls::Error, mut alert: AcceptedAlert) -> io::Error {
    poll_fn(|context| Poll::Ready(alert.write_all(&mut Blocking { socket, context }).ok())).await;
    io::Error::other(error)
}
