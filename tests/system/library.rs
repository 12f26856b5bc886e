//! The server as a library, inside another program.

use linkstone_server::ServerSettings;
use linkstone_tests::{ADMIN_TOKEN, Client, scratch_dir};
use tokio::{net::TcpListener, task::spawn_blocking};

#[tokio::test]
async fn a_program_serves_on_its_own_listener_until_it_says_stop() {
    let (dir, mut settings) = (scratch_dir(), ServerSettings::default());
    (settings.store.data_dir, settings.admin_token) = (dir.path().into(), Some(ADMIN_TOKEN.into()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = Client::new(listener.local_addr().unwrap());
    let visit = move || {
        let link = client.with_token(ADMIN_TOKEN).link("promo");
        client.visit("promo").expect_redirect(&link);
    };

    linkstone_server::run(&settings, listener, async { spawn_blocking(visit).await.unwrap() }).await.unwrap();
}
