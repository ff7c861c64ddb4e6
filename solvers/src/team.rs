//! The processes that share a system's rows. A solver that is alone is a team of one.

use std::sync::Arc;

use crate::error::{Error, Result};

/// Every process calls these together, and each gets the same answer.
pub(crate) trait Collective: Send + Sync {
    /// Every process's `values`, which are equally many, in the order of their ranks.
    fn gather(&self, values: &[f64]) -> Vec<f64>;

    /// The text that one process gives.
    fn broadcast(&self, from: usize, text: &str) -> String;
}

#[derive(Clone)]
pub(crate) struct Team {
    pub others: Option<Arc<dyn Collective>>,
    /// The rows of the whole system, and the first that this process owns.
    pub rows: usize,
    pub first_row: usize,
}

impl Team {
    pub fn alone(rows: usize) -> Self {
        Self {
            others: None,
            rows,
            first_row: 0,
        }
    }

    pub fn is_alone(&self) -> bool {
        self.others.is_none()
    }

    fn gather(&self, values: &[f64]) -> Vec<f64> {
        self.others
            .as_ref()
            .map_or_else(|| values.to_vec(), |others| others.gather(values))
    }

    /// Combines each value over the processes, always in the order of their ranks.
    pub fn reduce(&self, values: &[f64], combine: impl Fn(usize, f64, f64) -> f64) -> Vec<f64> {
        let mut totals = self.gather(values);
        for (at, value) in totals.split_off(values.len()).into_iter().enumerate() {
            let at = at % values.len();
            totals[at] = combine(at, totals[at], value);
        }
        totals
    }

    /// The first process's values. Devices may round differently, and all must decide alike.
    pub fn leading(&self, values: &[f64]) -> Vec<f64> {
        self.reduce(values, |_, first, _| first)
    }

    /// Whether each condition holds in every process.
    pub fn all<const N: usize>(&self, conditions: [bool; N]) -> [bool; N] {
        let least = self.reduce(&conditions.map(f64::from), |_, a, b| a.min(b));
        std::array::from_fn(|at| least[at] > 0.0)
    }

    /// Fails in every process if it has failed in any.
    pub fn agree<R>(&self, result: Result<R>) -> Result<R> {
        let failures = self.gather(&[result.is_err().into()]);
        let (Some(others), Some(rank)) = (&self.others, failures.iter().position(|&it| it > 0.0))
        else {
            return result;
        };
        let own = result.as_ref().err().map(Error::to_string);
        let message = others.broadcast(rank, &own.unwrap_or_default());
        result.and(Err(Error::Elsewhere { rank, message }))
    }
}
