//! The servers behind a cluster run's primary: its synchronous standby, and a replica for the redirect nodes.

use std::{mem, net::SocketAddr};

use crate::{FakeClock, Postgres, Proxy};

pub struct Followers {
    /// It is on the primary's clock, so that a run has one store clock through its failovers.
    pub standby: Postgres,
    /// It follows the standby, so it never holds a commit that a failover loses.
    pub replica: Postgres,
    to_standby: Proxy,
    to_replica: Proxy,
    clock: FakeClock,
}

impl Followers {
    pub fn of(primary: &Postgres, clock: &FakeClock) -> Self {
        let standby = primary.synchronous_standby_with_clock(clock);
        let replica = standby.replica();
        let (to_standby, to_replica) = (Proxy::to(standby.address()), Proxy::to(replica.address()));
        Self { standby, replica, to_standby, to_replica, clock: clock.clone() }
    }

    pub fn replica_url(&self) -> String {
        Postgres::url_at(self.to_replica.address())
    }

    /// A URL that names the standby first, and leaves it to the process to find the primary.
    pub fn url_with_standby(&self, primary: SocketAddr) -> String {
        let standby = self.to_standby.address();
        format!("postgres://linkstone@{standby},{primary}/postgres?target_session_attrs=read-write")
    }

    /// Puts the standby in the place of a primary that has crashed, and gives it followers of its own.
    pub fn fail_over(&mut self, primary: &mut Postgres) {
        self.standby.promote();
        let standby = self.standby.synchronous_standby_with_clock(&self.clock);
        *primary = mem::replace(&mut self.standby, standby);
        // Processes that found the new primary early have committed without a standby.
        self.standby.catch_up_with(primary);
        let replica = self.standby.replica();
        self.to_standby.retarget(self.standby.address());
        self.to_replica.retarget(replica.address());
        self.replica = replica;
    }
}
