//! Times a few of the calls of a program that keeps running, so that a bad prediction does not last.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use vcl_generator::Program;
use vcl_tuner::{Decision, Review, Session, Verdict};

use crate::{Device, Effort, Result, Tuning};

/// Nothing is worked out for a program that runs fewer times.
const FEWEST_CALLS: u64 = 8;
const NEVER: u64 = u64::MAX;

/// The statements that the user has been told of.
static TOLD: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub(crate) struct Watch {
    calls: AtomicU64,
    /// The number of the next call to look at.
    due: AtomicU64,
    review: Mutex<Option<Review>>,
    /// What to search, if the user allows that.
    program: Option<Program>,
}

impl Watch {
    pub fn new(program: &Program, tuning: Tuning) -> Self {
        Self {
            calls: AtomicU64::new(0),
            due: AtomicU64::new(FEWEST_CALLS),
            review: Mutex::new(None),
            program: (tuning == Tuning::Adapt).then(|| program.clone()),
        }
    }

    /// Makes a call of the decision's launches.
    #[inline]
    pub fn around(
        &self,
        device: &Device,
        decision: &Decision,
        enqueue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let due = self.due.load(Ordering::Relaxed);
        if due == NEVER
            || self.calls.fetch_add(1, Ordering::Relaxed) < due
            || !self.is_to_time(device, decision)
        {
            return enqueue();
        }
        device.runtime().sync()?;
        let start = Instant::now();
        enqueue()?;
        device.runtime().sync()?;
        self.observe(device, decision, start.elapsed().as_secs_f64());
        Ok(())
    }

    /// Whether this thread is to time the call that is due. It then falls to no other.
    #[cold]
    fn is_to_time(&self, device: &Device, decision: &Decision) -> bool {
        if self.due.swap(NEVER, Ordering::Relaxed) == NEVER {
            return false;
        }
        let mut review = self.review.lock();
        let due = match &*review {
            Some(_) if device.runtime().can_wait() => return true,
            Some(_) => 2 * self.calls.load(Ordering::Relaxed),
            None => {
                *review = device.configuration().review(decision);
                review.as_ref().map_or(NEVER, Review::first_look)
            }
        };
        self.due.store(due, Ordering::Relaxed);
        false
    }

    #[cold]
    fn observe(&self, device: &Device, decision: &Decision, seconds: f64) {
        let mut review = self.review.lock();
        let review = review.as_mut().expect("a call is timed only under review");
        match (
            review.observe(self.calls.load(Ordering::Relaxed), seconds),
            &self.program,
        ) {
            (Verdict::Leave, _) => {}
            (Verdict::TimeCall(due), _) => self.due.store(due, Ordering::Relaxed),
            (Verdict::Slow, None) => tell(decision, review),
            (Verdict::Slow, Some(program)) => {
                // There may be no room for scratch operands, and the call has already succeeded.
                if let Err(error) = device.tune(program, Effort::Quick, &Session::default()) {
                    eprintln!("vcl: warning: not tuned: {error}");
                }
            }
        }
    }
}

fn tell(decision: &Decision, review: &Review) {
    let mut statements = Vec::from_iter(
        decision
            .nests()
            .flat_map(|(nest, _)| nest.statements.clone()),
    );
    statements.dedup();
    let text = vcl_syntax::abbreviate(&statements.join("; "), 200).to_string();
    if TOLD.lock().insert(text.clone()) {
        eprintln!(
            "vcl: note: `{text}` takes {:.0} µs, and its roofline is {:.0} µs. It has not been tuned: \
             VCL_TUNE=adapt or `Program::tune` may find faster kernels",
            1e6 * review.fastest,
            1e6 * review.floor
        );
    }
}
