//! Clients that keep calling while a test does something else.

use std::{
    mem, panic,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use crate::{PATIENCE, eventually};

/// Leaves the processor to the servers, which share it.
const PAUSE_BETWEEN_CALLS: Duration = Duration::from_millis(2);

/// Threads that repeat one call until they are stopped or dropped, and for [`PATIENCE`] at most.
pub struct Load<T> {
    progress: Arc<Progress>,
    threads: Vec<JoinHandle<Vec<T>>>,
}

#[derive(Default)]
struct Progress {
    started: AtomicUsize,
    results: AtomicUsize,
    stopped: AtomicBool,
}

impl<T: Send + 'static> Load<T> {
    /// Each call gets the next number from 0, and returns what is worth keeping.
    pub fn start(threads: usize, call: impl Fn(usize) -> Option<T> + Clone + Send + 'static) -> Self {
        let progress = Arc::<Progress>::default();
        let deadline = Instant::now() + PATIENCE;
        let spawn = |_| {
            let (progress, call) = (progress.clone(), call.clone());
            thread::spawn(move || {
                let mut results = Vec::new();
                while !progress.stopped.load(Ordering::SeqCst) && Instant::now() < deadline {
                    if let Some(result) = call(progress.started.fetch_add(1, Ordering::SeqCst)) {
                        results.push(result);
                        progress.results.fetch_add(1, Ordering::SeqCst);
                    }
                    thread::sleep(PAUSE_BETWEEN_CALLS);
                }
                results
            })
        };
        Self { threads: (0..threads).map(spawn).collect(), progress }
    }

    /// Waits for this many further results.
    #[track_caller]
    pub fn wait_for(&self, count: usize) {
        let target = self.progress.results.load(Ordering::SeqCst) + count;
        eventually("the load makes progress", || {
            self.progress.results.load(Ordering::SeqCst) >= target
                || self.threads.iter().any(JoinHandle::is_finished)
        });
    }

    pub fn stop(mut self) -> Vec<T> {
        self.progress.stopped.store(true, Ordering::SeqCst);
        let threads = mem::take(&mut self.threads).into_iter();
        threads.flat_map(|thread| thread.join().unwrap_or_else(|p| panic::resume_unwind(p))).collect()
    }
}

impl<T> Drop for Load<T> {
    fn drop(&mut self) {
        self.progress.stopped.store(true, Ordering::SeqCst);
    }
}
