//! Three regions on loopback. The primary is at home, and whatever crosses to another region passes a proxy.

use std::time::Duration;

use linkstone_tests::{Deployment, Linkstone, Postgres, Proxy, Redis, Server};

/// The round trip from each region to home, and to the near region, whose replica is the one to promote.
const REGIONS: [(&str, u64, u64); 3] = [("home", 0, 40), ("near", 40, 0), ("far", 120, 120)];
/// So small that a link has left memory before its next visit.
const CACHE_SIZE: &str = "256KB";

pub struct Region {
    pub name: &'static str,
    pub round_trip_ms: u64,
    pub node: Server,
    pub stores: RegionStores,
}

pub struct RegionStores {
    /// The replica streams through it too.
    pub to_home: Proxy,
    pub to_near: Proxy,
    pub replica: Postgres,
    pub redis: Redis,
}

impl Region {
    pub fn start_all(deployment: &Deployment) -> [Self; 3] {
        let primary = deployment.postgres();
        // A replica gets the primary's large WAL segments, and none of its flags.
        primary.sql("ALTER SYSTEM SET min_wal_size = '80MB'");
        primary.sql("ALTER SYSTEM SET max_wal_size = '1GB'");
        let replicas = REGIONS.map(|_| primary.replica());
        let (near, mut replicas) = (replicas[1].address(), replicas.into_iter());
        REGIONS.map(|(name, to_home_ms, to_near_ms)| {
            let stores = RegionStores {
                to_home: Proxy::distant(primary.address(), Duration::from_millis(to_home_ms)),
                to_near: Proxy::distant(near, Duration::from_millis(to_near_ms)),
                replica: replicas.next().unwrap(),
                redis: Redis::start(),
            };
            stores.replica.follow(stores.to_home.address());
            stores.replica.catch_up_with(primary);
            let node = stores
                .linkstone(deployment, &["serve", "--roles", "redirect", "--cache-size", CACHE_SIZE])
                .start();
            Self { name, round_trip_ms: to_home_ms, node, stores }
        })
    }
}

impl RegionStores {
    /// A command in this region. It names both servers that may be the primary.
    pub fn linkstone(&self, deployment: &Deployment, arguments: &[&str]) -> Linkstone {
        let (home, near) = (self.to_home.address(), self.to_near.address());
        deployment
            .linkstone(arguments)
            .env(
                "LINKSTONE_DATABASE_URL",
                format!("postgres://linkstone@{home},{near}/postgres?target_session_attrs=read-write"),
            )
            .env("LINKSTONE_REPLICA_URL", self.replica.url())
            .env("LINKSTONE_REDIS_URL", self.redis.url())
    }
}
