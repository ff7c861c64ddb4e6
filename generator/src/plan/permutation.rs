//! Sees element-wise work on tensors whose axes run in different orders as a batch of transposes.

use super::access::{Access, Axes, Domain, Reach};
use super::draft::Draft;
use crate::program::shape::count;

/// Matrices with a shorter side than this, or with fewer cells, would leave most of a tile empty.
const LEAST_SIDE: usize = 8;
const LEAST_CELLS: usize = 512;

/// For a draft of one map in its own order, another domain and the place of each of its indices there.
/// The columns run along the target's memory, the rows along that of an operand which crosses it, and
/// all other indices are a batch.
pub(super) fn as_transposes(draft: &Draft) -> Option<(Domain, Axes)> {
    let (extents, accesses) = (draft.domain.extents, &draft.accesses);
    let unit = |access: &Access| access.strides.iter().position(|&stride| stride == 1);
    let col = unit(&accesses[draft.body.stores.first()?.array])?;
    let crosses = |access: &&Access| access.reach == Reach::InPlace && access.strides[col] > 1;
    let row = accesses.iter().filter(crosses).find_map(unit)?;

    let mut batch = Axes::from_iter((0..extents.len()).filter(|index| ![row, col].contains(index)));
    let [cols, rows] = [col, row].map(|innermost| {
        let mut run = Axes::from_iter([innermost]);
        let continues = |inner: usize, outer: usize| {
            let is_even = |it: &Access| {
                it.strides[inner].checked_mul(extents[inner]) == Some(it.strides[outer])
            };
            accesses.iter().all(is_even)
        };
        while let Some(at) = batch.iter().position(|&outer| continues(run[0], outer)) {
            run.insert(0, batch.remove(at));
        }
        run
    });
    let [batch_extents, row_extents, col_extents] = [batch, rows, cols]
        .map(|indices| Axes::from_iter(indices.iter().map(|&index| extents[index])));
    let sides = [count(&row_extents), count(&col_extents)];
    if sides[0].min(sides[1]) < LEAST_SIDE || count(&sides) < LEAST_CELLS {
        return None;
    }
    let mut places = extents;
    for (place, index) in batch.into_iter().chain(rows).chain(cols).enumerate() {
        places[index] = place;
    }
    Some((
        Domain::new(&batch_extents, &row_extents, &col_extents),
        places,
    ))
}
