//! Sees work on tensors as a batch of work on matrices, where a single sweep would have to compute
//! offsets: a permutation as transposes, and a reduction as those of rows or columns.

use super::access::{Access, Axes, Domain, Reach};
use super::draft::Draft;
use crate::plan::nest::Axis;
use crate::program::shape::count;

/// Matrices with a shorter side than this, or with fewer cells, would leave most of a tile empty.
const LEAST_SIDE: usize = 8;
const LEAST_CELLS: usize = 512;

/// With fewer terms than this, or fewer cells in a member of the batch, a reduction is left to the
/// `window` template, which gives each result one lane.
const LEAST_TERMS: usize = 32;
const LEAST_REDUCED_CELLS: usize = 2048;

/// The domains in which a reduction that keeps its first `kept` indices is a batch, each with the place of
/// each index there. The largest members come first.
pub(super) fn as_batches(extents: &[usize], kept: usize) -> impl Iterator<Item = (Domain, Axes)> {
    let (rank, terms) = (extents.len(), &extents[kept..]);
    let is_large = move |&batch: &usize| {
        count(terms) >= LEAST_TERMS && count(&extents[batch..]) >= LEAST_REDUCED_CELLS
    };
    (1..kept).filter(is_large).flat_map(move |batch| {
        let (members, results) = extents[..kept].split_at(batch);
        let middle = batch + terms.len();
        [
            (Domain::new(members, results, terms), (0..rank).collect()),
            (
                Domain::new(members, terms, results),
                (0..batch)
                    .chain(middle..rank)
                    .chain(batch..middle)
                    .collect(),
            ),
        ]
    })
}

/// The indices along which a draft's results lie, if it is a batch of reductions.
pub(super) fn batched_results(draft: &Draft) -> Option<Axes> {
    let (body, domain) = (&draft.body, &draft.domain);
    let is_kept = |axis: &Axis| body.reduces_to(axis.level());
    let kept = Axis::BOTH
        .into_iter()
        .find(is_kept)
        .filter(|_| body.batch > 0 && body.lines.is_none())?;
    Some(domain.batch().chain(domain.indices(kept)).collect())
}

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
