//! What a solve says of itself, as JSON and as lines of text.

use std::io::{self, Write};

use vcl_solvers::Report;

#[derive(serde::Serialize)]
pub struct Summary<'a> {
    pub converged: bool,
    pub outcome: &'a str,
    pub iterations: usize,
    /// The true one, relative to the right side.
    pub residual: f64,
    pub tolerance: f64,
    pub method: &'a str,
    pub preconditioner: &'a str,
    pub reason: &'a str,
    pub setup_seconds: f64,
    pub solve_seconds: f64,
    pub rows: usize,
    pub entries: usize,
    #[serde(rename = "type")]
    pub element_type: &'a str,
    pub device: &'a str,
    pub device_name: &'a str,
    pub ranks: usize,
    #[serde(skip)]
    pub report: &'a Report,
}

impl Summary<'_> {
    /// Each fact, with its label.
    pub fn lines(&self) -> [(&'static str, String); 7] {
        let ranks = match self.ranks {
            1 => String::new(),
            count => format!(", on the first of {count} ranks"),
        };
        [
            (
                "matrix",
                format!(
                    "{0}x{0}, with {1} entries of {2}",
                    self.rows, self.entries, self.element_type
                ),
            ),
            (
                "device",
                format!("{} ({}){ranks}", self.device, self.device_name),
            ),
            ("method", self.method.to_owned()),
            ("preconditioner", self.preconditioner.to_owned()),
            ("why", self.reason.to_owned()),
            (
                "time",
                format!(
                    "{:.3} s to set up, and {:.3} s to solve",
                    self.setup_seconds, self.solve_seconds
                ),
            ),
            ("outcome", self.report.to_string()),
        ]
    }

    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        self.lines()
            .iter()
            .try_for_each(|(label, text)| writeln!(out, "{label:<16}{text}"))
    }
}
