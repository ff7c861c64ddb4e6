//! Plans a program as nests.
//!
//! `cut` shares common subexpressions in a `graph`, and cuts the program into tasks, each of which
//! writes memory: a target, or a temporary for a reduction, a product or a snapshot. `schedule`
//! adds each task to a recent `draft` of a nest if `rules` allow, where it takes the values of
//! that draft's earlier tasks from registers. `finish` then drops the temporaries that no
//! other nest reads. Every step is bounded, so planning takes linear time.

mod access;
mod adjust;
mod aside;
mod batches;
mod cut;
mod draft;
mod finish;
mod graph;
mod lower;
pub mod nest;
mod pairs;
mod rules;
mod schedule;
mod sparse;
mod steps;
mod task;
mod temporaries;

pub use self::rules::Fusion;
pub use self::steps::{Loop, Plan, Step, Temporary, Timing};
use crate::program::expand::expand;
use crate::program::simplify::simplify;
use crate::{Program, Target};

/// Simplifies any program, and plans it.
pub fn plan(program: &Program, target: &Target, fusion: Fusion) -> Plan {
    plan_as_written(&simplify(program), target, fusion)
}

/// Plans a program with its products grouped, and its views taken, just as they stand.
pub fn plan_as_written(program: &Program, target: &Target, fusion: Fusion) -> Plan {
    let program = expand(program, target);
    let limits = rules::Limits::new(&program, target, fusion);
    let graph = cut::cut(&program, limits);
    finish::finish(&graph, schedule::schedule(&graph, limits))
}
