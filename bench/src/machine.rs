//! What Linux tells about processes, and which core they get.

use std::{fs, thread::sleep, time::Duration};

use linkstone_tests::{eventually_some, memory_bytes, program, run};

pub const SERVER_CORE: &str = "0";
pub const LOAD_CORE: &str = "1";
pub const BOTH_CORES: &str = "0,1";

pub fn describe() -> String {
    let cpus = fs::read_to_string("/proc/cpuinfo").unwrap();
    let model = cpus.lines().find_map(|line| line.strip_prefix("model name\t: ")).unwrap_or("unknown CPU");
    format!(
        "{model}, {} cores, Linux {}",
        cpus.matches("processor\t").count(),
        run(program("uname").arg("-r"))
    )
}

/// Pins every thread of a process. What it starts later inherits that.
pub fn pin(process: u32, cores: &str) {
    run(program("taskset").args(["--all-tasks", "--cpu-list", "--pid", cores, &process.to_string()]));
}

pub fn pin_self(cores: &str) {
    pin(std::process::id(), cores);
}

pub fn children(process: u32, count: usize) -> Vec<u32> {
    eventually_some("the process has its children", || {
        let found = program("pgrep").args(["--parent", &process.to_string()]).output().unwrap();
        let ids =
            Vec::from_iter(String::from_utf8_lossy(&found.stdout).lines().map(|id| id.parse().unwrap()));
        (ids.len() == count).then_some(ids)
    })
}

/// User and system time of all threads, in steps of 10 ms.
pub fn cpu_time(process: u32) -> Duration {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let after_name = stat.rsplit_once(") ").unwrap().1;
    Duration::from_millis(
        10 * after_name.split(' ').skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>(),
    )
}

/// `VmHWM` for the peak, or `VmRSS` for now.
pub fn memory_mb(process: u32, field: &str) -> f64 {
    memory_bytes(process, field).expect("the process runs") as f64 / 1e6
}

/// Waits until a process has worked off whatever it had put aside.
pub fn wait_until_idle(process: u32) {
    let is_idle = || {
        let before = cpu_time(process);
        sleep(Duration::from_millis(400));
        cpu_time(process) - before <= Duration::from_millis(10)
    };
    assert!((0..5000).any(|_| is_idle()), "the process never comes to rest");
}

/// Waits until no process has work left and the disk has taken all writes, so that no run pays for the one before.
pub fn wait_until_quiet() {
    // User, nice, system, idle, waiting for I/O: in steps of 10 ms.
    let busy_ticks = || {
        let stat = fs::read_to_string("/proc/stat").unwrap();
        let ticks: Vec<u64> = stat.split_whitespace().skip(1).take(5).map(|it| it.parse().unwrap()).collect();
        ticks[0] + ticks[1] + ticks[2] + ticks[4]
    };
    let is_quiet = || {
        let before = busy_ticks();
        sleep(Duration::from_secs(1));
        busy_ticks() - before <= 15
    };
    assert!((0..2000).any(|_| is_quiet()), "the machine never comes to rest");
    run(&mut program("sync"));
}
