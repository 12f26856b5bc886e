//! The operator's own certificates, which are read again when their files change.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
    sync::Arc,
};

use sha2::{Digest, Sha256};

use crate::{Error, KeyFiles, Result, certificate::Certificate};

const MAX_FILE_BYTES: u64 = 1 << 20;

pub struct OwnCertificate {
    files: KeyFiles,
    /// Of what was last read, usable or not. A file's time would miss a link that is pointed at an older file.
    digest: Vec<u8>,
    pub certificate: Arc<Certificate>,
}

impl OwnCertificate {
    pub fn open(files: KeyFiles) -> Result<Self> {
        let content = Content::read(&files);
        let digest = content.digest();
        Ok(Self { certificate: Arc::new(content.parse(&files)?), files, digest })
    }

    /// Returns whether there is a new certificate. The two files never change at one instant, so a pair that cannot be
    /// used leaves the old one in place.
    pub fn reread(&mut self) -> bool {
        let content = Content::read(&self.files);
        let digest = content.digest();
        if digest == self.digest {
            return false;
        }
        self.digest = digest;
        match content.parse(&self.files) {
            Ok(certificate) => {
                tracing::info!("read the new certificate in {}", self.files.certificate.display());
                self.certificate = Arc::new(certificate);
                true
            }
            Err(error) => {
                tracing::warn!("{error}; the certificate from before stays in use");
                false
            }
        }
    }
}

struct Content {
    chain: io::Result<Vec<u8>>,
    key: io::Result<Vec<u8>>,
}

impl Content {
    fn read(files: &KeyFiles) -> Self {
        let read = |path: &Path| {
            let mut bytes = Vec::new();
            File::open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
            Ok(bytes)
        };
        Self { chain: read(&files.certificate), key: read(&files.key) }
    }

    fn digest(&self) -> Vec<u8> {
        let chain = self.chain.as_deref().unwrap_or_default();
        let key = self.key.as_deref().unwrap_or_default();
        Sha256::new().chain_update(chain).chain_update(key).finalize().to_vec()
    }

    fn parse(self, files: &KeyFiles) -> Result<Certificate> {
        let refuse =
            |cause| Error::OwnFiles { certificate: files.certificate.clone(), key: files.key.clone(), cause };
        let chain = self.chain.map_err(|cause| refuse(format!("the certificate cannot be read: {cause}")))?;
        let key = self.key.map_err(|cause| refuse(format!("the key cannot be read: {cause}")))?;
        Certificate::from_pem(&chain, &key).map_err(|cause| refuse(cause.to_string()))
    }
}
