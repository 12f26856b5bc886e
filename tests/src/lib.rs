//! Runs Linkstone and the servers around it as real processes on loopback, for tests, chaos runs and benchmarks.
//!
//! Start from a [`Deployment`]: it owns the stores and starts [`Server`]s on them. Everything here blocks, panics with
//! the cause when it cannot do its job, and stops its processes when dropped. A process that is dropped during a panic
//! prints the end of its log.

mod api;
mod binary;
mod browser;
mod caddy;
mod certificates;
pub mod chaos;
mod clock;
mod deployment;
#[cfg(feature = "eventstore")]
mod eventstoredb;
mod http;
pub mod http2;
mod linkstone;
mod load;
mod nginx;
mod oidc;
mod pebble;
mod pgbouncer;
mod port;
mod postgres;
pub mod power_loss;
mod process;
mod proxy;
mod redis;
mod server;
mod site;
mod time;
mod tls_client;
mod varnish;
mod vault;

#[cfg(feature = "eventstore")]
pub use self::eventstoredb::{EventStoreDb, EventStoreServer};
pub use self::{
    api::{ADMIN_TOKEN, BROWSER, Link, once_available, race},
    binary::{binary, repository},
    browser::{Browser, key},
    caddy::Caddy,
    certificates::Certificates,
    clock::FakeClock,
    deployment::Deployment,
    http::{Client, Request, Response},
    linkstone::{Linkstone, Measured, Output},
    load::Load,
    nginx::Nginx,
    oidc::OidcProvider,
    pebble::{Pebble, curl},
    pgbouncer::PgBouncer,
    port::Port,
    postgres::Postgres,
    process::{Process, memory_bytes, program, run, scratch_dir},
    proxy::{Fault, Proxy},
    redis::{Redis, RedisCluster},
    server::{Server, metric_in},
    site::Site,
    time::{PATIENCE, at_once, eventually, eventually_eq, eventually_some, from_now, sleep_until, time_of},
    tls_client::{TlsClient, TlsConnection, visit_over},
    varnish::Varnish,
    vault::Vault,
};

/// Turns each `fn name(deployment: &Deployment)` into the tests `name::embedded` and `name::cluster`.
#[macro_export]
macro_rules! on_both_deployments {
    (@ $name:ident $($more:item)?) => {
        mod $name {
            #[test]
            fn embedded() {
                super::$name(&$crate::Deployment::embedded());
            }

            #[test]
            #[ignore = "needs PostgreSQL and Redis"]
            fn cluster() {
                super::$name(&$crate::Deployment::cluster());
            }

            $($more)?
        }
    };
    ($($name:ident),+ $(,)?) => {$($crate::on_both_deployments!(@ $name);)+};
}

/// Like [`on_both_deployments`], and `name::eventstoredb` too.
#[macro_export]
macro_rules! on_every_deployment {
    ($($name:ident),+ $(,)?) => {$(
        $crate::on_both_deployments!(@ $name
            #[cfg(feature = "eventstore")]
            #[test]
            fn eventstoredb() {
                super::$name(&$crate::Deployment::embedded().with_eventstoredb());
            }
        );
    )+};
}
