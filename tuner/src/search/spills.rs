//! The untimed choice for sparse nests, on which the model has not been trained.

use std::time::Duration;

use super::Evaluator;
use crate::Space;

/// Compiles candidates in order until one spills no registers. If all do, it takes the one that
/// spills least.
pub(crate) fn first_without_spills(
    space: &mut Space,
    evaluator: &mut impl Evaluator,
    order: impl Iterator<Item = usize>,
) -> Option<usize> {
    let mut least = None;
    for index in order {
        let Some((_, Ok(compiled))) = evaluator.inspect(space, &[index], Duration::MAX).pop()
        else {
            continue;
        };
        let spilled = compiled.resource("spill_store_bytes").unwrap_or(0.0);
        space.candidates[index].compiled = Some(compiled);
        if spilled == 0.0 {
            return Some(index);
        } else if least.is_none_or(|(_, least)| spilled < least) {
            least = Some((index, spilled));
        }
    }
    least.map(|(index, _)| index)
}
