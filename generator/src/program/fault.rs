//! Faults: what a kernel finds wrong in its data, and reports without stopping the device.
//!
//! A device has one word for them, which is 0 until there is one. Its high bits are then the code of
//! a [`Suspect`], and its low bits count the pivots before the bad one, through the whole batch.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::shape::PerAxis;
use crate::{Elem, Program, Shape, Storage, View};

const POSITION_BITS: u32 = 36;

/// The device's word.
pub(crate) fn word() -> View {
    View::dense(Storage::Fault, Elem::U64, Shape::Scalar)
}

/// What a bad pivot shows of its matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Defect {
    Singular,
    Indefinite,
    DependentColumns,
    DependentRows,
}

/// The pivots of a batch of matrices.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pivots {
    pub defect: Defect,
    pub batch: PerAxis,
    /// How many each member has.
    pub count: usize,
}

/// One way in which a statement can fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suspect {
    /// What its kernels write, with the position added. It is never 0.
    pub code: u64,
    statement: Arc<str>,
    /// With `None`, the fault is an index out of range.
    pivots: Option<Arc<Pivots>>,
}

impl Suspect {
    pub(crate) fn of_index(statement: &Arc<str>) -> Self {
        Self::new(statement, None)
    }

    pub(crate) fn new(statement: &Arc<str>, pivots: Option<Pivots>) -> Self {
        let mut hasher = DefaultHasher::new();
        (statement, &pivots).hash(&mut hasher);
        // The lowest bit of a code tells the two kinds apart, and the next keeps it from being 0.
        let code = hasher.finish() << 2 | 2 | u64::from(pivots.is_some());
        Self {
            code: code << POSITION_BITS,
            statement: statement.clone(),
            pivots: pivots.map(Arc::new),
        }
    }
}

impl Program {
    /// The faults that a nest of these statements may report.
    pub(crate) fn suspects_among(&self, statements: &[Arc<str>]) -> Vec<Suspect> {
        let pivots = self
            .suspects
            .iter()
            .filter(|it| statements.contains(&it.statement));
        statements
            .iter()
            .map(Suspect::of_index)
            .chain(pivots.cloned())
            .collect()
    }
}

/// A fault that has been reported.
#[derive(Clone, Debug)]
pub struct Fault {
    word: u64,
    /// `None` if it was in a graph that the user recorded, which runs without vcl's knowledge.
    suspect: Option<Suspect>,
}

impl Fault {
    /// The fault that a device's word holds, if any. `find` gives the suspect with a code.
    pub fn of_word(word: u64, find: impl FnOnce(u64) -> Option<Suspect>) -> Option<Self> {
        (word != 0).then(|| Self {
            word,
            suspect: find(word >> POSITION_BITS << POSITION_BITS),
        })
    }

    /// Whether it is a bad pivot, and not an index out of range.
    pub fn is_of_pivot(&self) -> bool {
        self.word >> POSITION_BITS & 1 == 1
    }
}

impl Pivots {
    fn describe(&self, position: usize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (pivot, mut rest, mut member) =
            (position % self.count, position / self.count, Vec::new());
        for extent in self.batch.iter().rev() {
            member.insert(0, rest % extent);
            rest /= extent;
        }
        match member[..] {
            [] => write!(f, "the matrix is ")?,
            [index] => write!(f, "member {index} of the batch is ")?,
            _ => write!(f, "member {member:?} of the batch is ")?,
        }
        let dependence =
            |line| format!("rank-deficient: {line} {pivot} is zero or depends on those before it");
        f.write_str(&match self.defect {
            Defect::Singular => format!("singular: pivot {pivot} is zero"),
            Defect::Indefinite => format!("not positive definite: pivot {pivot} is not positive"),
            Defect::DependentColumns => dependence("column"),
            Defect::DependentRows => dependence("row"),
        })
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.suspect.as_ref().and_then(|it| it.pivots.as_ref()) {
            Some(pivots) => pivots.describe((self.word % (1 << POSITION_BITS)) as usize, f)?,
            None if self.is_of_pivot() => f.write_str("a matrix has a bad pivot")?,
            None => {
                f.write_str("an index or a range that comes from data is outside its operand")?
            }
        }
        match &self.suspect {
            Some(it) => write!(f, "\n  in `{}`", vcl_syntax::abbreviate(&it.statement, 200)),
            None => f.write_str("\n  in a statement that was recorded earlier"),
        }
    }
}
