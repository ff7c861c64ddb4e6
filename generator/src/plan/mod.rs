//! Plans a program as nests.
//!
//! `graph` shares common subexpressions and cuts the program into tasks, each of which writes
//! memory: a target, or a temporary for a reduction, a product or a snapshot. `schedule` adds
//! each task to a recent `draft` of a nest if `rules` allow, where it takes the values of
//! that draft's earlier tasks from registers. `finish` then drops the temporaries that no
//! other nest reads. Every step is bounded, so planning takes linear time.

mod draft;
mod finish;
mod graph;
pub mod nest;
mod rules;
mod schedule;

use crate::{Elem, Nest, Program, Target};

/// Nests to run in order, and the temporaries between them.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The nests, each with why it is not part of an earlier one.
    pub steps: Vec<Step>,
    /// One for each [`crate::Storage::Temporary`].
    pub temporaries: Vec<Temporary>,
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

/// Plans any program.
pub fn plan(program: &Program, target: &Target, fusion: Fusion) -> Plan {
    let limits = rules::Limits::new(target, fusion);
    let graph = graph::Graph::new(program, limits);
    finish::finish(program, schedule::schedule(&graph, limits))
}
