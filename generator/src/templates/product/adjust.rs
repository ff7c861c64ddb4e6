//! Centres and scales a factor on its way through shared memory.

use super::factor::{Along, Factor};
use crate::Nest;
use crate::kernel::ir::{Builder, Val};
use crate::plan::nest::Adjustment;
use crate::templates::values::Operands;

/// What adjusts the runs of a factor that a lane loads at one outer position.
#[derive(Clone)]
pub(super) struct Adjuster<'k> {
    operands: Operands<'k>,
    factor: Factor,
    pub outer: Val<'k>,
    /// Each adjustment, with its operand if that is the same at every depth.
    steps: Vec<(Adjustment, Option<Val<'k>>)>,
    width: usize,
}

impl<'k> Adjuster<'k> {
    /// `None` if the factor is used as it lies.
    pub fn new(
        k: &'k Builder,
        nest: &'k Nest,
        factor: Factor,
        outer: Val<'k>,
        width: usize,
    ) -> Option<Self> {
        let mut adjuster = Self {
            operands: Operands { k, nest },
            factor,
            outer,
            steps: Vec::new(),
            width,
        };
        for &adjustment in &nest.body.adjustments[factor.outer as usize] {
            let level = nest.body.arrays[adjustment.array].level;
            let is_steady = !level.varies(factor.outer.other());
            let operand = is_steady.then(|| adjuster.operand(adjustment.array, k.int(0)));
            adjuster.steps.push((adjustment, operand));
        }
        (!adjuster.steps.is_empty()).then_some(adjuster)
    }

    /// An array's elements for the run at a depth.
    fn operand(&self, array: usize, depth: Val<'k>) -> Val<'k> {
        let (operands, outer) = (self.operands, self.factor.outer);
        let mut place = [self.outer, depth];
        place.rotate_left(outer as usize);
        let first = operands.element(array, place[0], place[1]);
        let along = match self.factor.contiguous {
            Along::Outer => outer,
            Along::Depth => outer.other(),
        };
        match operands.nest.body.arrays[array].level.varies(along) {
            true => first.gather(self.width, operands.stride(array, along)),
            false => first.load(1),
        }
    }

    /// The run at a depth, adjusted and rounded to the factor's type.
    pub fn adjusted(&self, run: Val<'k>, depth: Val<'k>) -> Val<'k> {
        let apply =
            |run: Val<'k>, &(Adjustment { op, array }, steady): &(Adjustment, Option<Val<'k>>)| {
                run.binary(op, steady.unwrap_or_else(|| self.operand(array, depth)))
            };
        let run = self.steps.iter().fold(run, apply);
        match self.factor.elem.is_half() {
            true => run.cast(self.factor.elem),
            false => run,
        }
    }
}
