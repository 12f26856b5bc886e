//! A TLS client for loopback, which checks certificates.

use std::{
    io::{self, BufReader, Write},
    net::{SocketAddr, TcpStream},
    path::Path,
    sync::Arc,
};

use rustls::{
    ClientConfig, ClientConnection, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    StreamOwned, SupportedProtocolVersion,
    client::{
        Resumption,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};

use crate::{BROWSER, PATIENCE, Response};

pub type TlsConnection = StreamOwned<ClientConnection, TcpStream>;

/// At first it offers no protocol and resumes no session, so that each handshake shows the present certificate.
#[derive(Clone)]
pub struct TlsClient {
    address: SocketAddr,
    config: Arc<ClientConfig>,
}

impl TlsClient {
    pub fn new(address: SocketAddr, root: impl AsRef<Path>) -> Self {
        Self::with_cryptography(address, root, aws_lc_rs::default_provider(), rustls::ALL_VERSIONS)
    }

    pub fn with_cryptography(
        address: SocketAddr,
        root: impl AsRef<Path>,
        provider: CryptoProvider,
        versions: &[&'static SupportedProtocolVersion],
    ) -> Self {
        assert!(address.ip().is_loopback(), "{address} is not on loopback");
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(root).unwrap()).unwrap();
        let builder =
            ClientConfig::builder_with_provider(Arc::new(provider)).with_protocol_versions(versions);
        let mut config = builder.unwrap().with_root_certificates(roots).with_no_client_auth();
        config.resumption = Resumption::disabled();
        Self { address, config: Arc::new(config) }
    }

    /// With a store of tickets of its own.
    pub fn resuming(mut self) -> Self {
        Arc::make_mut(&mut self.config).resumption = Resumption::default();
        self
    }

    /// For a load. Checking signatures costs a client more than the whole visit costs the server, which would then idle.
    pub fn credulous(mut self) -> Self {
        Arc::make_mut(&mut self.config).dangerous().set_certificate_verifier(Arc::new(Credulous));
        self
    }

    pub fn offering(mut self, protocol: &str) -> Self {
        Arc::make_mut(&mut self.config).alpn_protocols = vec![protocol.into()];
        self
    }

    pub fn connect(&self, host: &str) -> io::Result<TlsConnection> {
        let name = ServerName::try_from(host.to_owned()).unwrap();
        let mut session = ClientConnection::new(self.config.clone(), name).unwrap();
        let mut socket = TcpStream::connect(self.address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        while session.is_handshaking() {
            session.complete_io(&mut socket)?;
        }
        Ok(StreamOwned::new(session, socket))
    }

    /// The certificate that the host shows, if it can be trusted.
    pub fn certificate(&self, host: &str) -> Option<Vec<u8>> {
        Some(self.connect(host).ok()?.conn.peer_certificates()?[0].to_vec())
    }

    /// Asks for an alias as a person's browser does, on a new connection.
    pub fn visit(&self, host: &str, alias: &str) -> io::Result<Response> {
        visit_over(&mut self.connect(host)?, host, alias)
    }
}

/// In HTTP/1.1.
pub fn visit_over(connection: &mut TlsConnection, host: &str, alias: &str) -> io::Result<Response> {
    connection.write_all(
        format!("GET /{alias} HTTP/1.1\r\nHost: {host}\r\nUser-Agent: {BROWSER}\r\n\r\n").as_bytes(),
    )?;
    Response::read(&mut BufReader::new(connection))
}

#[derive(Debug)]
struct Credulous;

impl ServerCertVerifier for Credulous {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ECDSA_NISTP256_SHA256]
    }
}
