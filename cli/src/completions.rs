//! `linkstone completions`.

use std::io::{self, Write};

use clap_complete::Shell;

#[derive(clap::Args)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut program: clap::Command) -> anyhow::Result<()> {
        // The generator panics when a write fails, so it does not get stdout.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut program, "linkstone", &mut script);
        Ok(io::stdout().write_all(&script)?)
    }
}
