//! Writes a V-cycle's statements, level by level, while other threads put its operands on the device.

use std::panic;
use std::sync::Arc;
use std::thread::{Scope, ScopedJoinHandle};

use vcl::{Csr, Device, Matrix, Operand, SparseMatrix, Vector};

use crate::error::Result;
use crate::operator::Statements;
use crate::preconditioners::chebyshev;
use crate::real::Real;

/// The share of the spectral radius from which the smoother damps.
const SMOOTHED_FROM: f64 = 1.0 / 6.0;

/// Level `l` has the matrices `Al`, `Pl` and `Rl`, the reciprocals `dl` of its diagonal, and the
/// scratch vector `ul`.
pub(super) struct Cycle<'scope, 'env> {
    device: &'env Device,
    scope: &'scope Scope<'scope, 'env>,
    descent: Statements,
    /// The last first.
    ascent: Vec<String>,
    uploads: Vec<(String, ScopedJoinHandle<'scope, Result<Operand>>)>,
}

/// The names of a level's right side and of its correction.
fn vectors(level: usize) -> [String; 2] {
    match level {
        0 => ["x".into(), "y".into()],
        _ => [format!("b{level}"), format!("e{level}")],
    }
}

impl<'scope, 'env> Cycle<'scope, 'env> {
    pub fn new(device: &'env Device, scope: &'scope Scope<'scope, 'env>, finest: Operand) -> Self {
        let mut descent = Statements::default();
        descent.bind("A0", finest);
        Self {
            device,
            scope,
            descent,
            ascent: Vec::new(),
            uploads: Vec::new(),
        }
    }

    pub fn upload<T: Real>(&mut self, name: String, matrix: &Arc<Csr<T>>) {
        let (device, matrix) = (self.device, matrix.clone());
        let upload = move || {
            let matrix = SparseMatrix::new(device, &matrix)?;
            // It would otherwise choose its format at its first product, with nothing else going on.
            matrix.format();
            Ok((&matrix).into())
        };
        self.uploads.push((name, self.scope.spawn(upload)));
    }

    fn enter<T: Real>(&mut self, level: usize, rows: usize) -> Result<[String; 2]> {
        for name in vectors(level).into_iter().filter(|_| level > 0) {
            self.descent
                .bind(name, &mut Vector::<T>::zeros(self.device, rows)?);
        }
        Ok(vectors(level))
    }

    /// Adds a level that two Chebyshev sweeps smooth on the way down, and the same two on the way up.
    pub fn smooth<T: Real>(&mut self, l: usize, reciprocals: Vec<T>, radius: f64) -> Result<()> {
        let (device, rows, u) = (self.device, reciprocals.len(), format!("u{l}"));
        let [b, e] = self.enter::<T>(l, rows)?;
        let upload = move || Ok((&Vector::from_slice(device, &reciprocals)?).into());
        self.uploads
            .push((format!("d{l}"), self.scope.spawn(upload)));
        self.descent
            .bind(&u, &mut Vector::<T>::zeros(device, rows)?);
        let [first, second] = chebyshev::weights::<T, 2>(radius, SMOOTHED_FROM);
        self.descent.bind(format!("first{l}"), first);
        self.descent.bind(format!("second{l}"), second);
        let sweep = |to: &str, from: &str, weight: &str| {
            format!("{to} = {from} + {weight}{l} * d{l} .* ({b} - A{l} * {from});")
        };
        self.descent.push(format!("{u} = first{l} * d{l} .* {b};"));
        self.descent.push(sweep(&e, &u, "second"));
        self.ascent
            .extend([sweep(&e, &u, "first"), sweep(&u, &e, "second")]);
        Ok(())
    }

    /// Has the next level correct this one.
    pub fn correct(&mut self, l: usize) {
        let ([b, e], [coarse_b, coarse_e]) = (vectors(l), vectors(l + 1));
        self.descent.push(format!("u{l} = {b} - A{l} * {e};"));
        self.descent.push(format!("{coarse_b} = R{l} * u{l};"));
        self.ascent.push(format!("{e} += P{l} * {coarse_e};"));
    }

    /// Adds a last level, which has this inverse.
    pub fn solve<T: Real>(&mut self, level: usize, inverse: &Matrix<T>) -> Result<()> {
        let [b, e] = self.enter::<T>(level, inverse.rows())?;
        self.descent.bind("coarsest", inverse);
        self.descent.push(format!("{e} = coarsest * {b};"));
        Ok(())
    }

    pub fn finish(self) -> Result<Statements> {
        let mut cycle = self.descent;
        for (name, upload) in self.uploads {
            cycle.bind(
                name,
                upload
                    .join()
                    .unwrap_or_else(|panic| panic::resume_unwind(panic))?,
            );
        }
        self.ascent
            .iter()
            .rev()
            .for_each(|statement| cycle.push(statement));
        Ok(cycle)
    }
}
