//! `linkstone serve`.

mod cache_size;
mod flags;
mod greeting;
mod https;
mod purge;

use anyhow::Result;
use clap::error::ErrorKind;
pub use flags::{ServeFlags, base_url};
use tokio::signal::unix::{SignalKind, signal};

pub async fn run(flags: ServeFlags) -> Result<()> {
    flags.log.start();
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let wrong_usage = |cause| clap::Error::raw(ErrorKind::ValueValidation, format!("{cause}\n")).exit();
    let (address, settings) = (flags.listen, flags.into_settings().unwrap_or_else(wrong_usage));
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    let mut is_first_report = true;
    let greet = |progress: &_| greeting::greet(progress, &settings, std::mem::take(&mut is_first_report));
    Ok(linkstone_server::run_on(&settings, address, stop, greet).await?)
}
