//! `linkstone health`, for images that have no other HTTP client.

use super::{Api, connection::Address};
use crate::output;

#[derive(clap::Args)]
pub struct Health {
    #[command(flatten)]
    address: Address,
}

impl Health {
    pub fn run(self) -> anyhow::Result<()> {
        Api::new(self.address.url()?, None).check_ready()?;
        Ok(output::line("ready")?)
    }
}
