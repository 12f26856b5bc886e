//! `linkstone serve`.

mod flags;
mod greeting;

use anyhow::Result;
pub use flags::{ServeFlags, base_url};
use linkstone_server::Server;
use tokio::signal::unix::{SignalKind, signal};

pub async fn run(flags: ServeFlags) -> Result<()> {
    flags.log.start();
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (address, settings) = (flags.listen, flags.into_settings());
    let server = Server::start_on(address, &settings).await?;

    let greeted = greeting::greet(&server, &settings);
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            () = async {}, if greeted.is_err() => {}
        }
    };
    server.run_until(stop).await?;
    greeted
}
