//! How much memory the cache of links takes, unless `--cache-size` says.

use linkstone_server::ServerSettings;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

pub fn default_bytes() -> u64 {
    share_of(usable_memory().unwrap_or(u64::MAX))
}

/// The rest is for clicks, imports and reports. Beside them the usual cache would not fit into 512 MiB.
fn share_of(memory: u64) -> u64 {
    ServerSettings::default().cache_bytes.min(memory / 8)
}

/// The machine's memory, or the limit of this process's container or service.
fn usable_memory() -> Option<u64> {
    let (mut system, this) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[this]),
        false,
        ProcessRefreshKind::nothing(),
    );
    let limits = system.process(this)?.cgroup_limits();
    Some(limits.map_or(system.total_memory(), |limits| limits.total_memory))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_leaves_most_of_a_small_machine_free() {
        assert_eq!(share_of(512 << 20), 64 << 20);
        assert_eq!(share_of(2 << 30), 256_000_000);
        assert!(usable_memory().is_some_and(|bytes| bytes > 0));
    }
}
