//! Bounds how many HTTP/1 connections have a large read buffer.
//!
//! hyper's buffer grows with a large request, and stays so while the connection is open. Anybody can send one, on as
//! many connections as there are. So when there are too many, the one whose buffer grew first must leave. No newcomer is
//! refused, so those who fill the list keep nobody out.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    task::Waker,
};

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

/// What a connection may read between two answers without its buffer growing.
const USUAL_BYTES: usize = 8 * 1024;
const MAX_LARGE_BUFFERS: usize = 512;
const MAX_FINISHING: usize = 256;

static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
/// By the order in which they grew.
static LARGE: Mutex<BTreeMap<u64, Listed>> = Mutex::new(BTreeMap::new());
static FINISHING: Semaphore = Semaphore::const_new(MAX_FINISHING);

/// Lets a connection that must leave finish its request first. `None` if too many are doing so.
pub fn room_to_finish() -> Option<SemaphorePermit<'static>> {
    FINISHING.try_acquire().ok()
}

struct Listed {
    must_leave: Arc<AtomicBool>,
    task: Waker,
}

/// What one connection has read.
pub struct BufferUse {
    unanswered_bytes: usize,
    /// Its place in the list, once it is large.
    number: Option<u64>,
    must_leave: Arc<AtomicBool>,
}

impl BufferUse {
    /// The flag is set when the connection must leave, and its task is woken.
    pub fn new(must_leave: Arc<AtomicBool>) -> Self {
        Self { unanswered_bytes: 0, number: None, must_leave }
    }

    pub fn note_read(&mut self, bytes: usize, task: &Waker) {
        self.unanswered_bytes = self.unanswered_bytes.saturating_add(bytes);
        if self.unanswered_bytes <= USUAL_BYTES || self.number.is_some() {
            return;
        }
        let number = NEXT_NUMBER.fetch_add(1, Relaxed);
        self.number = Some(number);
        let mut large = LARGE.lock();
        large.insert(number, Listed { must_leave: self.must_leave.clone(), task: task.clone() });
        if large.len() > MAX_LARGE_BUFFERS
            && let Some((_, oldest)) = large.pop_first()
        {
            drop(large);
            oldest.must_leave.store(true, Relaxed);
            oldest.task.wake();
        }
    }

    pub fn note_write(&mut self) {
        self.unanswered_bytes = 0;
    }
}

impl Drop for BufferUse {
    fn drop(&mut self) {
        if let Some(number) = self.number {
            LARGE.lock().remove(&number);
        }
    }
}
