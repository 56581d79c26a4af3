//! Spreading work over the processor's cores.

use std::num::NonZero;
use std::sync::{Arc, Mutex, OnceLock};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// The latest pool, and the process that made it. A forked child has none of its threads.
static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);

/// The most threads that a call may use. It uses them only if its input is large enough to gain,
/// and its results are the same up to rounding. The default is one for each core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Threads(Option<NonZero<usize>>);

impl Threads {
    /// Only the caller's thread.
    pub const ONE: Self = Self::new(1);

    /// At most `count` threads, and never more than 256; 0 means one for each core.
    pub const fn new(count: usize) -> Self {
        Self(NonZero::new(if count < 256 { count } else { 256 }))
    }

    /// The number of threads.
    pub fn count(self) -> usize {
        static CORES: OnceLock<usize> = OnceLock::new();
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
        self.0.map_or_else(|| *CORES.get_or_init(cores), NonZero::get)
    }

    /// How many parts to cut a job into that one thread would do in about `nanoseconds`.
    pub(crate) fn parts(self, nanoseconds: f64) -> usize {
        /// Waking a thread takes tens of microseconds.
        const SHORTEST_PART: f64 = 300e3;
        match (nanoseconds / SHORTEST_PART) as usize {
            0 | 1 => 1,
            parts => parts.min(self.count()),
        }
    }

    /// As many of the threads as such a job gains from.
    pub(crate) fn worth(self, nanoseconds: f64) -> Self {
        Self::new(self.parts(nanoseconds))
    }

    /// Does `work` on each part, side by side, and returns the results in order.
    pub(crate) fn map<P: Send, R: Send>(
        self,
        parts: Vec<P>,
        work: impl Fn(P) -> R + Sync,
    ) -> Vec<R> {
        let count = if parts.len() > 1 { self.count().min(parts.len()) } else { 1 };
        let Some(pool) = (count > 1).then(|| pool(count)).flatten() else {
            return parts.into_iter().map(work).collect();
        };
        // The pool may be larger than the limit, so only that many jobs take parts from a queue.
        let queue = Mutex::new(parts.into_iter().enumerate());
        let next = || queue.lock().ok()?.next();
        let job = |_| std::iter::from_fn(next).map(|(index, part)| (index, work(part)));
        let mut results: Vec<_> =
            pool.install(|| (0..count).into_par_iter().flat_map_iter(job).collect());
        results.sort_unstable_by_key(|result| result.0);
        results.into_iter().map(|result| result.1).collect()
    }
}

/// A pool of at least `count` threads, unless they cannot be started.
fn pool(count: usize) -> Option<Arc<ThreadPool>> {
    let process = std::process::id();
    let build = || ThreadPoolBuilder::new().num_threads(count).build().ok().map(Arc::new);
    // In a forked child, the lock may be held by a thread that no longer exists.
    let Ok(mut latest) = POOL.try_lock() else { return build() };
    match latest.take() {
        // Dropping the parent's pool would signal threads that are not there.
        Some((owner, pool)) if owner != process => std::mem::forget(pool),
        kept => *latest = kept.filter(|(_, pool)| pool.current_num_threads() >= count),
    }
    if latest.is_none() {
        *latest = Some((process, build()?));
    }
    latest.as_ref().map(|(_, pool)| Arc::clone(pool))
}
