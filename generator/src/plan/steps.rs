//! What planning gives.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::nest::Nest;
use crate::Elem;
use crate::Storage;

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
    /// What it may run beside.
    pub timing: Timing,
}

/// How a nest may overlap others. Running all of a plan's nests in order is always right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// It follows all before it, except those that are running aside.
    InOrder,
    /// It follows all before it, and runs aside until a later one waits for it.
    Aside,
    /// It follows all before it.
    AfterAside,
}

/// Memory that carries a value from one nest to later ones.
#[derive(Clone, Copy, Debug)]
pub struct Temporary {
    /// The stored type.
    pub elem: Elem,
    /// In elements, saturating. May be 0.
    pub len: usize,
}

impl Plan {
    /// Each [`Storage::Sparse`] that it takes, with its type and length.
    pub fn sparse_parts(&self) -> BTreeMap<Storage, (Elem, usize)> {
        let mut parts = BTreeMap::new();
        for Step { nest, .. } in &self.steps {
            for (index, array) in nest.arrays.iter().enumerate() {
                if let Storage::Sparse(..) = array.storage {
                    let (_, len) = parts
                        .entry(array.storage)
                        .or_insert((nest.body.arrays[index].elem, 0));
                    *len = (array.offset + nest.span(index)).max(*len);
                }
            }
        }
        parts
    }
}
