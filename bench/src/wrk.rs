//! Runs wrk over a list of ready-made requests.

use std::{fs, net::SocketAddr};

use linkstone_tests::{program, run, scratch_dir};

pub const CONNECTIONS: u64 = 64;

/// Sends the NUL-separated requests of a file in turn. Nothing is computed under load.
const SCRIPT: &str = r#"
local requests, last = {}, 0
function init(arguments)
  for text in io.open(arguments[1], "rb"):read("*a"):gmatch("%Z+") do requests[#requests + 1] = text end
end
function request()
  last = last % #requests + 1
  return requests[last]
end
function done(run, latency)
  local e = run.errors
  print("result", run.requests, run.duration, latency:percentile(50), latency:percentile(99),
    e.status,
        e.connect + e.read + e.write + e.timeout)
end"#;

pub struct Requests(String);

#[derive(Clone, Copy)]
pub struct Run {
    pub answers: u64,
    /// Answers of 400 or above.
    pub refused: u64,
    pub per_second: f64,
    pub p50_ms: f64,
    pub p99_ms: f64,
}

impl Requests {
    pub fn new(requests: impl Iterator<Item = String>) -> Self {
        Self(requests.map(|request| request + "\0").collect())
    }

    /// Panics on any answer of 400 or above, and on any broken connection.
    pub fn send(&self, address: SocketAddr, seconds: u64) -> Run {
        let run = self.send_unwelcome(address, seconds);
        assert!(run.refused == 0, "the run does not count: {} answers were refusals", run.refused);
        run
    }

    /// Panics only on a broken connection.
    pub fn send_unwelcome(&self, address: SocketAddr, seconds: u64) -> Run {
        let dir = scratch_dir();
        fs::write(dir.path().join("script"), SCRIPT).unwrap();
        fs::write(dir.path().join("requests"), &self.0).unwrap();
        let options = format!(
            "--threads 1 --connections {CONNECTIONS} --duration {seconds}s --timeout 10s --script script"
        );
        let output = run(program("wrk")
            .current_dir(&dir)
            .args(options.split(' '))
            .args([&format!("http://{address}"), "requests"]));

        let result = output.lines().find_map(|line| line.strip_prefix("result\t")).expect(&output);
        let numbers: Vec<f64> = result.split('\t').map(|number| number.parse().unwrap()).collect();
        let [answers, micros, p50, p99, refused, errors] = numbers[..] else { panic!("{output}") };
        assert!(errors == 0.0, "the run does not count: {output}");
        Run {
            answers: answers as u64,
            refused: refused as u64,
            per_second: answers / micros * 1e6,
            p50_ms: p50 / 1e3,
            p99_ms: p99 / 1e3,
        }
    }
}
