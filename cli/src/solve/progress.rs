//! Shows on standard error how far the residual has fallen.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use vcl_solvers::Progress;

/// Where standard error is no terminal, a line is written this often.
const LINE_INTERVAL: Duration = Duration::from_secs(10);
const STEPS: u64 = 1000;

/// The progress of a solve. A terminal's bar is cleared when this is dropped.
pub struct Meter {
    tolerance: f64,
    bar: Option<ProgressBar>,
    /// When to write the next line, if lines are written.
    next_line: Option<Instant>,
}

impl Meter {
    pub fn new(tolerance: f64, is_shown: bool) -> Self {
        let bar = (is_shown && io::stderr().is_terminal()).then(|| {
            let style = ProgressStyle::with_template("{elapsed:>4} [{bar:24}] {wide_msg}")
                .expect("it is well formed");
            let bar = ProgressBar::new(STEPS)
                .with_style(style.progress_chars("=> "))
                .with_message("setting up");
            bar.enable_steady_tick(Duration::from_millis(250));
            bar
        });
        let next_line = (is_shown && bar.is_none()).then(|| Instant::now() + LINE_INTERVAL);
        Self {
            tolerance,
            bar,
            next_line,
        }
    }

    pub fn show(
        &mut self,
        Progress {
            iterations,
            limit,
            residual,
            ..
        }: Progress,
    ) {
        let line = format!("iteration {iterations}, residual {residual:.2e}");
        if let Some(bar) = &self.bar {
            // The solve ends with enough digits or enough iterations, so the bar shows the nearer.
            let digits = residual.ln() / self.tolerance.clamp(f64::MIN_POSITIVE, 0.5).ln();
            let share = digits.max(iterations as f64 / limit as f64).min(1.0);
            bar.set_position((share * STEPS as f64) as u64);
            bar.set_message(line);
        } else if self.next_line.is_some_and(|due| Instant::now() >= due) {
            eprintln!("{line}");
            self.next_line = Some(Instant::now() + LINE_INTERVAL);
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}
