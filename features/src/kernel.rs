//! One kernel's counts, loop by loop, with its callees folded in.

use serde::Serialize;

use crate::loops::Forest;
use crate::mangling::Symbol;
use crate::{Access, Counts, Dependences, Error, FeatureSet, Result};

/// The most loops in one kernel, counting a callee's once for each call.
const MAX_LOOPS: usize = 10_000;
/// The longest chain of calls that is followed.
const MAX_CALL_DEPTH: usize = 200;

/// One loop of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Loop {
    /// The index in [`Kernel::loops`] of the loop around this one, which comes earlier.
    pub parent: Option<usize>,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// Iterations each time that the loop is entered, if that is a constant.
    pub trip_count: Option<u64>,
    /// One iteration, without the loops inside it.
    pub counts: Counts,
    /// The dependences within that iteration. PTX has none.
    pub dependences: Option<Dependences>,
}

/// What one work-item of a kernel has in its code. A callee counts once for each call to it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// The name in the source, without template arguments.
    pub name: String,
    /// The name in the compiled code, which is mangled for most CUDA kernels.
    pub symbol: String,
    /// The code outside every loop.
    pub outside_loops: Counts,
    /// The dependences within that code. PTX has none.
    pub dependences: Option<Dependences>,
    /// The loops that the compiler left.
    pub loops: Vec<Loop>,
    /// Its loads and stores, if [`Options::access_patterns`](crate::Options::access_patterns) asked
    /// for them. PTX has none, and neither has a file in which a kernel passes 500,000 instructions.
    pub accesses: Option<Vec<Access>>,
}

impl Kernel {
    pub(crate) fn new(symbol: &str, body: &Body) -> Self {
        Self {
            name: Symbol::parse(symbol).name,
            symbol: symbol.to_owned(),
            outside_loops: body.outside_loops.clone(),
            dependences: body.dependences,
            loops: body.loops.clone(),
            accesses: None,
        }
    }

    /// All the code, with each loop's body taken once.
    pub fn counts(&self) -> Counts {
        let mut counts = self.outside_loops.clone();
        self.loops.iter().for_each(|each| counts += &each.counts);
        counts
    }

    /// The greatest depth of any loop, or 0 if there is none.
    pub fn loop_depth(&self) -> u32 {
        self.loops.iter().map(|each| each.depth).max().unwrap_or(0)
    }

    /// [`Kernel::counts`] as features, with `loops`, `loop_depth`, and the [`Access::totals`] if
    /// the accesses are known.
    pub fn features(&self) -> FeatureSet {
        let shape = [
            ("loops", self.loops.len() as u64),
            ("loop_depth", self.loop_depth().into()),
        ];
        let counts = self.counts();
        let counts = counts
            .iter()
            .chain(shape)
            .map(|(name, count)| (name.to_owned(), count));
        let patterns = self
            .accesses
            .iter()
            .flat_map(|accesses| Access::totals(accesses));
        counts
            .chain(patterns)
            .map(|(name, count)| (name, count as f64))
            .collect()
    }

    /// Estimates what one work-item executes: the counts, with each loop's multiplied by its own
    /// trips and those of the loops around it. `guess` gives the trips of a loop that has no
    /// constant count. Both sides of a branch are taken.
    pub fn weighted(&self, mut guess: impl FnMut(&Loop) -> f64) -> FeatureSet {
        let mut sums: Vec<_> = self
            .outside_loops
            .iter()
            .map(|(name, n)| (name, n as f64))
            .collect();
        let mut weights: Vec<f64> = Vec::new();
        for each in &self.loops {
            let trips = each
                .trip_count
                .map_or_else(|| guess(each), |trips| trips as f64);
            let weight = trips * each.parent.map_or(1.0, |parent| weights[parent]);
            weights.push(weight);
            for (sum, (_, count)) in sums.iter_mut().zip(each.counts.iter()) {
                sum.1 += weight * count as f64;
            }
        }
        sums.into_iter().collect()
    }
}

/// A function's counts while they are gathered.
#[derive(Debug, Default)]
pub(crate) struct Body {
    outside_loops: Counts,
    dependences: Option<Dependences>,
    loops: Vec<Loop>,
}

impl Body {
    /// A body with the loops of `forest` and nothing counted yet.
    pub fn new(forest: &Forest, trip_count: impl Fn(usize) -> Option<u64>) -> Result<Self> {
        let mut body = Self::default();
        for (index, found) in forest.loops.iter().enumerate() {
            body.push(found.parent, trip_count(index), Counts::default(), None)?;
        }
        Ok(body)
    }

    fn push(
        &mut self,
        parent: Option<usize>,
        trip_count: Option<u64>,
        counts: Counts,
        dependences: Option<Dependences>,
    ) -> Result<()> {
        if self.loops.len() == MAX_LOOPS {
            return Err(Error::Invalid(format!(
                "a kernel has more than {MAX_LOOPS} loops"
            )));
        }
        let depth = parent.map_or(1, |parent| self.loops[parent].depth + 1);
        self.loops.push(Loop {
            parent,
            depth,
            trip_count,
            counts,
            dependences,
        });
        Ok(())
    }

    /// The counts of the loop `place`, or of the code outside all loops.
    pub fn at(&mut self, place: Option<usize>) -> &mut Counts {
        match place {
            Some(index) => &mut self.loops[index].counts,
            None => &mut self.outside_loops,
        }
    }

    #[cfg(feature = "llvm")]
    pub fn set_dependences(&mut self, place: Option<usize>, found: Dependences) {
        match place {
            Some(index) => self.loops[index].dependences = Some(found),
            None => self.dependences = Some(found),
        }
    }

    /// Adds a copy of `callee` at `place`.
    pub fn inline(&mut self, place: Option<usize>, callee: &Body) -> Result<()> {
        *self.at(place) += &callee.outside_loops;
        let first = self.loops.len();
        callee.loops.iter().try_for_each(|each| {
            let parent = each.parent.map(|parent| first + parent).or(place);
            self.push(
                parent,
                each.trip_count,
                each.counts.clone(),
                each.dependences,
            )
        })
    }
}

/// Refuses a chain of calls that is long enough to exhaust the stack.
pub(crate) fn check_call_depth(depth: usize) -> Result<()> {
    if depth > MAX_CALL_DEPTH {
        return Err(Error::Invalid(format!(
            "calls nest more than {MAX_CALL_DEPTH} deep"
        )));
    }
    Ok(())
}
