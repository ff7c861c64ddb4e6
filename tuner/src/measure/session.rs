//! What a run of searches shares: its threads, its observer and the variants compiled so far.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use hashlink::LruCache;
use serde::{Deserialize, Serialize};
use vcl_generator::{Profile, Routine};
use vcl_runtime::Module;

use crate::{Compiled, lock};

/// The most entries in each of a session's caches.
const MAX_VARIANTS: usize = 4096;

/// A step of a search, as it happens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// The search of a space begins.
    Space {
        /// Its statements and sizes.
        title: String,
        /// The most candidates that will be tried.
        trials: usize,
    },
    /// Something begins that could crash or hang.
    Begin(Task),
    /// It is over.
    End(Task),
    /// A candidate was tried.
    Tried {
        /// The best time so far, in microseconds.
        best: Option<f64>,
    },
}

/// Work on a candidate, which is named as [`Session::skip`] names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Task {
    /// Compiling it.
    Compile(String),
    /// Running it.
    Launch(String),
}

/// Takes a search's events, from any thread.
pub type Observer<'a> = &'a (dyn Fn(Event) + Sync);

/// Changes a routine before it is compiled.
pub type Rewrite<'a> = &'a (dyn Fn(&Profile, &mut Routine) + Sync);

/// Settings and caches for one search or many.
pub struct Session<'a> {
    /// How many variants are compiled at once.
    pub jobs: usize,
    /// Candidates that brought down an earlier process.
    pub skip: HashSet<String>,
    /// Receives every event.
    pub observer: Observer<'a>,
    /// Whether the features of compiled variants are kept out of the store.
    pub(super) read_only: bool,
    pub(super) rewrite: Option<Rewrite<'a>>,
    pub(super) modules: Cache<Module>,
    pub(super) features: Cache<Compiled>,
}

impl Default for Session<'_> {
    fn default() -> Self {
        Self {
            jobs: std::thread::available_parallelism().map_or(1, usize::from),
            skip: HashSet::new(),
            observer: &|_| {},
            read_only: false,
            rewrite: None,
            modules: Cache::new(),
            features: Cache::new(),
        }
    }
}

impl<'a> Session<'a> {
    /// A session for compiling candidates without changing the store. It must time none.
    pub(crate) fn read_only() -> Self {
        Self {
            read_only: true,
            ..Self::default()
        }
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.read_only
    }

    /// Changes every candidate before it is compiled, so that tests can plant faults.
    ///
    /// # Safety
    /// The changed kernels are launched, on a CPU inside this process. They must not race, and
    /// must stay inside their scratch, their arrays and the 16 KiB on either side of each array.
    pub unsafe fn rewrite_with(&mut self, rewrite: Rewrite<'a>) {
        self.rewrite = Some(rewrite);
    }

    /// Does `work`, telling the observer when it begins and ends.
    pub(super) fn watch<T>(&self, task: Task, work: impl FnOnce() -> T) -> T {
        (self.observer)(Event::Begin(task.clone()));
        let result = work();
        (self.observer)(Event::End(task));
        result
    }

    /// Applies `work` to `items` on the session's threads, in order of position, while `consume`
    /// takes the results as they come. An item after the first starts only if `go_on` says so.
    pub(super) fn in_parallel<T: Send, R>(
        &self,
        items: &[usize],
        go_on: impl Fn() -> bool + Sync,
        work: impl Fn(usize) -> T + Sync,
        consume: impl FnOnce(&mut dyn Iterator<Item = (usize, T)>) -> R,
    ) -> R {
        let (next, done) = (AtomicUsize::new(0), AtomicBool::new(false));
        let take = || {
            let position = next.fetch_add(1, Ordering::Relaxed);
            let wanted = position == 0 || (!done.load(Ordering::Relaxed) && go_on());
            items.get(position).copied().filter(|_| wanted)
        };
        let results = std::iter::from_fn(take);
        if self.jobs <= 1 {
            return consume(&mut results.map(|item| (item, work(item))));
        }
        std::thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            for _ in 0..self.jobs.min(items.len()) {
                let (sender, mut mine, work) = (sender.clone(), results.clone(), &work);
                let run = move || mine.try_for_each(|item| sender.send((item, work(item))).ok());
                // Compilers recurse deeply on unrolled code.
                let thread = std::thread::Builder::new().stack_size(16 << 20);
                thread.spawn_scoped(scope, run).expect("a thread starts");
            }
            drop(sender);
            let result = consume(&mut receiver.iter());
            done.store(true, Ordering::Relaxed);
            result
        })
    }
}

/// The most recently used values, by digest.
pub(super) struct Cache<T>(Mutex<LruCache<String, Arc<T>>>);

impl<T> Cache<T> {
    fn new() -> Self {
        Self(Mutex::new(LruCache::new(MAX_VARIANTS)))
    }

    pub fn get(&self, key: &str) -> Option<Arc<T>> {
        lock(&self.0).get(key).cloned()
    }

    pub fn insert(&self, key: &str, value: &Arc<T>) {
        lock(&self.0).insert(key.to_owned(), Arc::clone(value));
    }
}
