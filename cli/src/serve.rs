//! `linkstone serve`.

mod flags;
mod greeting;

use anyhow::Result;
pub use flags::{ServeFlags, base_url};
use tokio::signal::unix::{SignalKind, signal};

pub async fn run(flags: ServeFlags) -> Result<()> {
    flags.log.start();
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (address, settings) = (flags.listen, flags.into_settings());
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
