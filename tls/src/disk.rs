//! A node's copies of ordered certificates, with which it starts while the store is away.

use std::{
    fs::{self, DirBuilder, OpenOptions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::PathBuf,
};

use linkstone_domain::Host;
use uuid::Uuid;

use crate::store::Issued;

/// Each file is named after its host. Its first line is the authority's directory, and the rest is PEM.
#[derive(Clone)]
pub struct Disk(pub PathBuf);

impl Disk {
    pub fn hosts(&self) -> Vec<Host> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    pub fn read(&self, host: &Host) -> Option<Issued> {
        let text = fs::read_to_string(self.0.join(host.as_str())).ok()?;
        let (issued_by, pem) = text.split_once('\n')?;
        Some(Issued { pem: pem.to_owned(), issued_by: issued_by.to_owned() })
    }

    /// Replaces the file in one step. Only its owner can read it.
    pub fn write(&self, host: &Host, issued: &Issued) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        // No host starts with a dot.
        let draft = self.0.join(format!(".{}", Uuid::new_v4()));
        let write = || {
            let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
            write!(file, "{}\n{}", issued.issued_by, issued.pem)?;
            file.sync_all()?;
            fs::rename(&draft, self.0.join(host.as_str()))
        };
        write().inspect_err(|_| _ = fs::remove_file(&draft))
    }

    pub fn remove(&self, host: &Host) {
        fs::remove_file(self.0.join(host.as_str())).ok();
    }
}
