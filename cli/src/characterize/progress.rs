//! Shows on standard error that a slow launch is alive, and how long it still has to go.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar};

use crate::sweep::printable;

/// A launch that ends sooner than this shows nothing.
const SILENCE: Duration = Duration::from_secs(2);
/// Where standard error is no terminal, a line is written this often.
const LINE_INTERVAL: Duration = Duration::from_secs(10);

/// The progress of one launch. A terminal's line is cleared when this is dropped.
pub struct Meter {
    kernel: String,
    start: Instant,
    next_report: Duration,
    spinner: Option<ProgressBar>,
}

impl Meter {
    pub fn new(kernel: &str) -> Self {
        Self {
            kernel: printable(kernel),
            start: Instant::now(),
            next_report: SILENCE,
            spinner: None,
        }
    }

    pub fn show(&mut self, done: u64, groups: u64) {
        let elapsed = self.start.elapsed();
        if elapsed < self.next_report {
            return;
        }
        let mut line = format!("{}: {done} of {groups} work-groups", self.kernel);
        let left = elapsed.as_secs_f64() / done as f64 * groups.saturating_sub(done) as f64;
        if let Ok(left) = Duration::try_from_secs_f64(left) {
            line += &format!(", about {} left", HumanDuration(left));
        }
        if io::stderr().is_terminal() {
            self.spinner
                .get_or_insert_with(ProgressBar::new_spinner)
                .set_message(line);
        } else {
            eprintln!("{line}");
            self.next_report = elapsed + LINE_INTERVAL;
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if let Some(spinner) = &self.spinner {
            spinner.finish_and_clear();
        }
    }
}
