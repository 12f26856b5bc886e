//! What a server's certificate must show, as libpq checks it.

use std::{fs, sync::Arc};

use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{
        CertificateDer, PrivateKeyDer, ServerName, SubjectPublicKeyInfoDer, UnixTime, pem::PemObject,
    },
    server::ParsedCertificate,
};

pub(super) struct Settings {
    pub check: Check,
    /// The files of the client's certificate and of its key.
    pub client: Option<(String, String)>,
}

/// The authorities in the root file are the only ones that count.
pub(super) enum Check {
    /// The connection is encrypted, and whoever answers is believed.
    Nothing,
    Issuer(String),
    IssuerAndName(String),
}

#[derive(Debug)]
struct Verifier {
    /// `None` where nothing is checked.
    roots: Option<Roots>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
struct Roots {
    /// In the same order as the store's.
    certificates: Vec<CertificateDer<'static>>,
    store: RootCertStore,
}

impl Settings {
    pub fn client_config(&self) -> Result<ClientConfig, String> {
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let roots = match &self.check {
            Check::Nothing => None,
            Check::Issuer(file) | Check::IssuerAndName(file) => Some(Roots::read(file)?),
        };
        let verifier = Verifier {
            roots,
            checks_name: matches!(self.check, Check::IssuerAndName(_)),
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|cause| cause.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some((certificate, key)) = &self.client else { return Ok(builder.with_no_client_auth()) };
        let chain = read_certificates("sslcert", certificate)?;
        let key = PrivateKeyDer::from_pem_slice(&read_pem("sslkey", key)?)
            .map_err(|cause| format!("sslkey holds no private key: {cause}"))?;
        builder
            .with_client_auth_cert(chain, key)
            .map_err(|cause| format!("sslcert and sslkey cannot be used: {cause}"))
    }
}

impl Roots {
    fn read(file: &str) -> Result<Self, String> {
        let certificates = read_certificates("sslrootcert", file)?;
        let mut store = RootCertStore::empty();
        for certificate in &certificates {
            store.add(certificate.clone()).map_err(|cause| format!("sslrootcert cannot be used: {cause}"))?;
        }
        Ok(Self { certificates, store })
    }

    /// The key of a certificate that is itself in the file, as that of a server which has signed its own is.
    fn key_of(&self, certificate: &CertificateDer) -> Option<SubjectPublicKeyInfoDer<'static>> {
        let index = self.certificates.iter().position(|root| root == certificate)?;
        let contents = self.store.roots.get(index)?.subject_public_key_info.as_ref();
        // The store keeps a key without the DER sequence around it.
        let header = match u16::try_from(contents.len()).ok()?.to_be_bytes() {
            [0, length @ ..128] => vec![0x30, length],
            [0, length] => vec![0x30, 0x81, length],
            [high, low] => vec![0x30, 0x82, high, low],
        };
        Some([&header, contents].concat().into())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        if !roots.certificates.contains(certificate) {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &roots.store,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        if self.checks_name {
            verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.roots.is_none() {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        // A signature proves nothing where anyone's certificate would do.
        let Some(roots) = &self.roots else { return Ok(HandshakeSignatureValid::assertion()) };
        match roots.key_of(certificate) {
            Some(key) => {
                crypto::verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
            }
            None => crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn read_certificates(parameter: &str, file: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let certificates =
        CertificateDer::pem_slice_iter(&read_pem(parameter, file)?).collect::<Result<Vec<_>, _>>();
    match certificates {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(format!("{parameter} holds no certificate in PEM form")),
    }
}

/// Like the driver, it takes a file's contents in place of its name.
fn read_pem(parameter: &str, file: &str) -> Result<Vec<u8>, String> {
    if file.trim_start().starts_with("-----BEGIN") {
        return Ok(file.into());
    }
    fs::read(file).map_err(|cause| format!("cannot read {parameter} {file}: {cause}"))
}
