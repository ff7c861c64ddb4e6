//! Plans a program as nests.
//!
//! `cut` shares common subexpressions in a `graph`, and cuts the program into tasks, each of which
//! writes memory: a target, or a temporary for a reduction, a product or a snapshot. `schedule`
//! adds each task to a recent `draft` of a nest if `rules` allow, where it takes the values of
//! that draft's earlier tasks from registers. `finish` then drops the temporaries that no
//! other nest reads. Every step is bounded, so planning takes linear time.

mod access;
mod cut;
mod draft;
mod finish;
mod graph;
mod lower;
pub mod nest;
mod rules;
mod schedule;
mod task;
mod temporaries;

use std::ops::Range;
use std::sync::Arc;

use crate::program::expand::expand;
use crate::program::simplify::simplify;
use crate::{Elem, Nest, Program, Target};

/// Nests to run in order, and the temporaries between them.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The nests, each with why it is not part of an earlier one.
    pub steps: Vec<Step>,
    /// One for each [`crate::Storage::Temporary`].
    pub temporaries: Vec<Temporary>,
    /// The runs of steps that repeat. Each comes before the loops inside it.
    pub loops: Vec<Loop>,
}

/// Steps that repeat.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loop {
    /// Their positions in [`Plan::steps`]. There is at least one.
    pub steps: Range<usize>,
    /// The most times that they run.
    pub trips: u64,
    /// The temporary whose one mask stops the loop. Once it holds, the loop's nests do nothing,
    /// so the host need not know at once.
    pub stop: Option<usize>,
    /// The loop's head, as the user wrote it.
    pub text: Arc<str>,
}

/// One nest of a plan.
#[derive(Clone, Debug)]
pub struct Step {
    /// The nest.
    pub nest: Nest,
    /// Why it was split from the nests before it; `None` for the first.
    pub split: Option<&'static str>,
}

/// Memory that carries a value from one nest to later ones.
#[derive(Clone, Copy, Debug)]
pub struct Temporary {
    /// The stored type.
    pub elem: Elem,
    /// In elements, saturating. May be 0.
    pub len: usize,
}

/// Whether to form nests of the [`crate::Family::Resident`] family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fusion {
    /// Use each row's elements again while they are at hand.
    Resident,
    /// Sweep the matrix once more instead, which wins where rows are very long or very few.
    Split,
}

/// Simplifies any program, and plans it.
pub fn plan(program: &Program, target: &Target, fusion: Fusion) -> Plan {
    plan_as_written(&simplify(program), target, fusion)
}

/// Plans a program with its products grouped, and its views taken, just as they stand.
pub fn plan_as_written(program: &Program, target: &Target, fusion: Fusion) -> Plan {
    let program = expand(program);
    let limits = rules::Limits::new(&program, target, fusion);
    let graph = cut::cut(&program, limits);
    finish::finish(&program, schedule::schedule(&graph, limits))
}
