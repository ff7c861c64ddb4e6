//! Divides work among threads. How it is divided never changes its results.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rayon::ThreadPool;

/// How long a thread stays awake for a helper that is still working.
const PATIENCE: Duration = Duration::from_micros(100);

/// The threads that some work may use.
#[derive(Clone, Copy)]
pub(crate) enum Threads<'a> {
    /// All of the rayon pool that this thread belongs to, which steal tasks from each other.
    Pool,
    /// This many, counting this one, with the others from a pool. Each takes a fixed share, and
    /// none sleeps meanwhile, since waking it would take about as long as brief work does.
    Shares(usize, &'a ThreadPool),
}

impl Threads<'_> {
    /// Runs two halves of some work, each with its part of the threads.
    pub fn join<R: Send>(
        self,
        first: impl FnOnce(Self) + Send,
        second: impl FnOnce(Self) -> R + Send,
    ) -> R {
        let (count, pool) = match self {
            Self::Pool => return rayon::join(|| first(self), || second(self)).1,
            Self::Shares(..=1, _) => {
                first(self);
                return second(self);
            }
            Self::Shares(count, pool) => (count, pool),
        };
        // Whichever thread comes first takes the second half.
        let (offered, result) = (Mutex::new(Some(second)), Mutex::new(None));
        let is_done = AtomicBool::new(false);
        let take = || {
            let taken = offered.lock().expect("nothing panics under it").take();
            if let Some(second) = taken {
                let value = second(Self::Shares(count / 2, pool));
                *result.lock().expect("nothing panics under it") = Some(value);
            }
        };
        pool.in_place_scope(|scope| {
            scope.spawn(|_| {
                take();
                is_done.store(true, Ordering::Relaxed);
            });
            first(Self::Shares(count - count / 2, pool));
            take();
            let start = Instant::now();
            while !is_done.load(Ordering::Relaxed) && start.elapsed() < PATIENCE {
                std::thread::yield_now();
            }
        });
        let result = result.into_inner().expect("nothing panics under it");
        result.expect("one of the threads has taken it")
    }
}
