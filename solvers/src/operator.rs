//! Linear maps of vectors: matrices, preconditioners and the user's own.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use vcl::{Device, Operand, Program, Vector, VectorMut, VectorRef};

use crate::error::Result;
use crate::real::Real;
use crate::team::Team;

type Apply<T> = dyn FnMut(VectorRef<'_, T>, VectorMut<'_, T>) -> vcl::Result<()> + Send;

/// Rust code that writes its second argument from its first.
#[derive(Clone)]
pub(crate) struct Function<T>(Arc<Mutex<Apply<T>>>);

impl<T> Function<T> {
    pub fn call(&self, x: VectorRef<'_, T>, y: VectorMut<'_, T>) -> vcl::Result<()> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)(x, y)
    }
}

/// Statements that write `y` from `x`, and their other operands.
#[derive(Clone, Default)]
pub(crate) struct Statements {
    pub text: String,
    pub operands: Vec<(String, Operand)>,
}

impl Statements {
    pub fn bind(&mut self, name: impl Into<String>, operand: impl Into<Operand>) {
        self.operands.push((name.into(), operand.into()));
    }

    pub fn push(&mut self, statement: impl AsRef<str>) {
        self.text.extend([statement.as_ref(), "\n"]);
    }
}

#[derive(Clone)]
pub(crate) enum Action<T> {
    Identity,
    Statements(Statements),
    Function(Function<T>),
}

/// A square linear map, to stand for a system's matrix or to precondition it.
///
/// It keeps its operands' memory alive without borrowing it, and each use reads what they hold then.
#[derive(Clone)]
pub struct Operator<T> {
    pub(crate) device: Device,
    /// Those that this process owns.
    pub(crate) rows: usize,
    pub(crate) action: Action<T>,
    /// The matrix whose product it is. In a team, this process's diagonal block of that.
    pub(crate) matrix: Option<Operand>,
    pub(crate) team: Team,
}

impl<T: Real> Operator<T> {
    /// The map that some statements carry out. They read the vector `x`, write all of the vector
    /// `y`, and take other names from `operands`, as [`Program::parse`] does. A solver fuses them
    /// with its own, so its loop stays on the device.
    ///
    /// ```
    /// # use vcl::Device; use vcl_solvers::Operator;
    /// let text = "y = (2 + shift) * x; y[1..] -= x[..n - 1]; y[..n - 1] -= x[1..]";
    /// let operands = [("shift", 0.1f64.into()), ("n", 100usize.into())];
    /// let a = Operator::<f64>::from_statements(&Device::host(), 100, text, operands)?;
    /// # Ok::<(), vcl_solvers::Error>(())
    /// ```
    pub fn from_statements<'a>(
        device: &Device,
        rows: usize,
        text: &str,
        operands: impl IntoIterator<Item = (&'a str, Operand)>,
    ) -> Result<Self> {
        let operands: Vec<_> = operands.into_iter().collect();
        // A mistake is reported now, in the user's own names.
        let (x, mut y) = (
            Vector::<T>::zeros(device, rows)?,
            Vector::<T>::zeros(device, rows)?,
        );
        let vectors = [("x", (&x).into()), ("y", (&mut y).into())];
        Program::parse(text, operands.iter().cloned().chain(vectors))?;
        let operands = operands
            .into_iter()
            .map(|(name, operand)| (name.into(), operand));
        let statements = Statements {
            text: text.into(),
            operands: operands.collect(),
        };
        Ok(Self::new(device, rows, Action::Statements(statements)))
    }

    /// The map that `apply(x, y)` carries out, by writing all of `y`. The host then steers each
    /// iteration, and waits for the device once in each.
    pub fn from_fn(
        device: &Device,
        rows: usize,
        apply: impl FnMut(VectorRef<'_, T>, VectorMut<'_, T>) -> vcl::Result<()> + Send + 'static,
    ) -> Self {
        Self::new(
            device,
            rows,
            Action::Function(Function(Arc::new(Mutex::new(apply)))),
        )
    }

    pub(crate) fn new(device: &Device, rows: usize, action: Action<T>) -> Self {
        Self {
            device: device.clone(),
            rows,
            action,
            matrix: None,
            team: Team::alone(rows),
        }
    }

    pub(crate) fn of_matrix(device: &Device, rows: usize, matrix: Operand) -> Self {
        let mut product = Statements::default();
        product.bind("matrix", matrix.clone());
        product.push("y = matrix * x;");
        Self {
            matrix: Some(matrix),
            ..Self::new(device, rows, Action::Statements(product))
        }
    }

    /// About how many kernels one use launches.
    pub(crate) fn weight(&self) -> usize {
        match &self.action {
            Action::Identity => 0,
            Action::Statements(statements) => statements.text.matches(';').count().max(1),
            Action::Function(_) => 1,
        }
    }
}

impl<T> fmt::Debug for Operator<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Operator({} rows on {})", self.rows, self.device.id())
    }
}
