//! `linkstone man`.

use std::{fs, path::PathBuf};

use anyhow::Context;

#[derive(clap::Args)]
pub struct ManPages {
    /// Where to put them, such as ~/.local/share/man/man1
    directory: PathBuf,
}

impl ManPages {
    pub fn run(self, program: clap::Command) -> anyhow::Result<()> {
        fs::create_dir_all(&self.directory)
            .and_then(|()| clap_mangen::generate_to(program, &self.directory))
            .with_context(|| format!("cannot write man pages to {}", self.directory.display()))
    }
}
