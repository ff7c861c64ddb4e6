//! Shows where the time goes: times each step of the statements that run, while a [`Trace`] is on.

mod lines;
mod recorder;
mod steps;
mod timings;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};

use parking_lot::Mutex;

pub use self::lines::Line;
pub(crate) use self::lines::Written;
use self::recorder::Recorder;
pub(crate) use self::steps::Traced;
pub use self::timings::{StatementTime, Timings};
use crate::Result;

static RECORDERS: Mutex<Vec<Arc<Mutex<Recorder>>>> = Mutex::new(Vec::new());
/// Whether there are any, which every call asks.
static IS_ON: AtomicBool = AtomicBool::new(false);
/// The trace that `VCL_TRACE` asks for, and its file.
static WHOLE_RUN: Mutex<Option<(Trace, PathBuf)>> = Mutex::new(None);

/// Times the statements that any thread runs, from its start until it is finished or dropped.
///
/// Setting `VCL_TRACE=FILE` does the same for a whole process, with no change to the program.
///
/// ```
/// use vcl::{Device, Trace, Vector, vcl};
///
/// let mut x = Vector::full(&Device::host(), 1000, 1.0f32)?;
/// let trace = Trace::start();
/// for _ in 0..3 {
///     vcl!(x = 2 * x)?;
/// }
/// let timings = trace.finish()?;
/// println!("{timings}");
/// assert_eq!(timings.statements()[0].calls, 3);
/// # Ok::<(), vcl::Error>(())
/// ```
#[must_use = "dropping a trace ends it"]
pub struct Trace(Arc<Mutex<Recorder>>);

impl Trace {
    /// Starts timing. Several traces may be on at once.
    pub fn start() -> Self {
        let (recorder, mut all) = (Arc::new(Mutex::new(Recorder::new())), RECORDERS.lock());
        all.push(recorder.clone());
        IS_ON.store(true, Ordering::Relaxed);
        Self(recorder)
    }

    /// Waits for the statements that it has seen, and gives their times.
    pub fn finish(self) -> Result<Timings> {
        let recorder = self.0.clone();
        drop(self);
        std::mem::replace(&mut *recorder.lock(), Recorder::new()).finish()
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        let mut all = RECORDERS.lock();
        all.retain(|recorder| !Arc::ptr_eq(recorder, &self.0));
        IS_ON.store(!all.is_empty(), Ordering::Relaxed);
    }
}

impl std::fmt::Debug for Trace {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Trace")
    }
}

#[inline]
pub(crate) fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

/// Tells each trace that is on.
fn record(note: impl Fn(&mut Recorder)) {
    let all = RECORDERS.lock().clone();
    all.iter().for_each(|recorder| note(&mut recorder.lock()));
}

unsafe extern "C" {
    safe fn atexit(callback: extern "C" fn()) -> std::ffi::c_int;
}

/// Starts the trace that `VCL_TRACE` asks for, once. It is called after a device has opened, so that the
/// trace ends before that driver's own exit handlers run.
pub(crate) fn start_from_environment() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        if let Some(path) = std::env::var_os("VCL_TRACE").filter(|path| !path.is_empty()) {
            // The program may change its folder before it ends.
            let path = std::path::absolute(&path).unwrap_or_else(|_| path.into());
            *WHOLE_RUN.lock() = Some((Trace::start(), path));
            atexit(end_whole_run);
        }
    });
}

extern "C" fn end_whole_run() {
    use std::io::Write;

    let Some((trace, path)) = WHOLE_RUN.lock().take() else {
        return;
    };
    // `eprintln!` would abort the process if standard error were closed.
    let say = |text: String| _ = writeln!(std::io::stderr(), "{text}");
    let written = trace.finish().and_then(|timings| {
        say(timings.to_string());
        timings.write_trace(&path)
    });
    say(match written {
        Ok(()) => format!("vcl: wrote {}, which Perfetto opens", path.display()),
        Err(error) => format!("vcl: warning: VCL_TRACE: {error}"),
    });
}
