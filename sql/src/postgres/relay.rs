//! Carries the driver's connections to a server over TLS of our own.
//!
//! The driver connects to a Unix socket that only this process may use, and speaks plain text there. A failure to reach
//! the server comes back to it as a server's error would.

use std::{
    env, fs, io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use rustls::pki_types::ServerName;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy, sink, split},
    net::{TcpStream, UnixListener, UnixStream},
    runtime,
    sync::oneshot,
    time::{sleep, timeout},
};
use tokio_rustls::{TlsConnector, client::TlsStream};
use uuid::Uuid;

use super::tls;
use crate::{Error, Result};

/// PostgreSQL's codes for a connection that is not accepted, and for one that could not be made.
pub(super) const REFUSED: &str = "28000";
const UNREACHABLE: &str = "08001";
/// The message that asks a server for TLS: its length, and the number that stands for the question.
const TLS_REQUEST: [u32; 2] = [8, 80_877_103];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ACCEPT_RETRY_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Relay {
    directory: PathBuf,
    remote: Arc<Remote>,
    /// The relay's thread ends when this is dropped.
    running: Mutex<Option<oneshot::Sender<()>>>,
}

pub(super) struct Remote {
    /// The name that the certificate must have, and the name or address to connect to.
    pub host: String,
    pub address: String,
    pub port: u16,
    pub tls: tls::Settings,
}

impl Relay {
    pub fn new(remote: Remote) -> Self {
        let name = format!("linkstone-{}", Uuid::new_v4().simple());
        // On Linux a socket whose name starts with a zero byte is no file, and needs no writable directory.
        let directory =
            if cfg!(target_os = "linux") { format!("\0{name}").into() } else { env::temp_dir().join(name) };
        Self { directory, remote: Arc::new(remote), running: Mutex::new(None) }
    }

    /// What the driver takes for the directory of a server's socket.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Does nothing if it runs already.
    pub fn start(&self) -> Result<()> {
        let mut running = self.running.lock();
        if running.is_none() {
            let connector =
                TlsConnector::from(Arc::new(self.remote.tls.client_config().map_err(Error::Url)?));
            *running = Some(self.spawn(connector).map_err(sqlx::Error::from)?);
        }
        Ok(())
    }

    /// It has a thread of its own, since the threads that use its connections each have their own runtime.
    fn spawn(&self, connector: TlsConnector) -> io::Result<oneshot::Sender<()>> {
        if !cfg!(target_os = "linux") {
            fs::DirBuilder::new().mode(0o700).create(&self.directory)?;
        }
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _context = runtime.enter();
            UnixListener::bind(self.directory.join(format!(".s.PGSQL.{}", self.remote.port)))
        };
        let listener = match listener {
            Ok(listener) => listener,
            Err(error) => {
                runtime.shutdown_background();
                return Err(error);
            }
        };
        runtime.spawn(accept(listener, self.remote.clone(), connector));
        let (running, stopped) = oneshot::channel();
        thread::Builder::new().name("postgres-tls".into()).spawn(move || runtime.block_on(stopped))?;
        Ok(running)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        if !cfg!(target_os = "linux") {
            fs::remove_dir_all(&self.directory).ok();
        }
    }
}

async fn accept(listener: UnixListener, remote: Arc<Remote>, connector: TlsConnector) {
    loop {
        let Ok((driver, _)) = listener.accept().await else {
            sleep(ACCEPT_RETRY_PAUSE).await;
            continue;
        };
        // Another process would get to the server with this one's client certificate.
        if driver.peer_cred().is_ok_and(|peer| peer.pid() == Some(std::process::id().cast_signed())) {
            tokio::spawn(carry(driver, remote.clone(), connector.clone()));
        }
    }
}

async fn carry(mut driver: UnixStream, remote: Arc<Remote>, connector: TlsConnector) -> io::Result<()> {
    let connected = timeout(CONNECT_TIMEOUT, connect(&remote, connector)).await;
    let server = match connected.unwrap_or_else(|elapsed| Err(elapsed.into())) {
        Ok(server) => server,
        Err(error) => {
            driver.write_all(&error_message(&remote, &error)).await?;
            // The driver must be able to finish what it is writing, or it would never read the error.
            return copy(&mut driver, &mut sink()).await.map(drop);
        }
    };
    let (mut from_driver, mut to_driver) = driver.split();
    let (mut from_server, mut to_server) = split(server);
    // The end of either side ends both, also where the network has fallen silent.
    tokio::select! {
        sent = copy(&mut from_driver, &mut to_server) => sent.map(drop),
        received = copy(&mut from_server, &mut to_driver) => received.map(drop),
    }
}

async fn connect(remote: &Remote, connector: TlsConnector) -> io::Result<TlsStream<TcpStream>> {
    let name = ServerName::try_from(remote.host.clone())
        .map_err(|cause| io::Error::new(io::ErrorKind::InvalidData, cause))?;
    let mut stream = TcpStream::connect((remote.address.as_str(), remote.port)).await?;
    stream.set_nodelay(true)?;
    stream.write_all(TLS_REQUEST.map(u32::to_be_bytes).as_flattened()).await?;
    match stream.read_u8().await? {
        b'S' => connector.connect(name, stream).await,
        b'N' => Err(io::Error::new(io::ErrorKind::InvalidData, "the server does not offer TLS")),
        _ => Err(io::Error::other("the server takes no connection now")),
    }
}

/// An `ErrorResponse` of PostgreSQL's protocol, with a severity, a code and a text.
fn error_message(remote: &Remote, error: &io::Error) -> Vec<u8> {
    let code = if error.kind() == io::ErrorKind::InvalidData { REFUSED } else { UNREACHABLE };
    let text = format!("no TLS connection to {}:{}: {error}", remote.host, remote.port).replace('\0', "");
    let fields = format!("SFATAL\0VFATAL\0C{code}\0M{text}\0\0");
    let length = fields.len() as u32 + 4;
    [b"E".as_slice(), &length.to_be_bytes(), fields.as_bytes()].concat()
}
