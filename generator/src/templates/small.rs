//! Small calls share one variant for each body, so that changing sizes compile next to nothing.
//!
//! Their time goes mostly on the launch, which no choice of profile shortens. So they have far
//! coarser classes than [`Nest::class`] gives, and in each a template offers one profile that fits
//! every size. The steps of a factorisation share variants in the same way, whatever their sizes.

use crate::plan::nest::{Axis, Class, Level};
use crate::target::ACCESS_BYTES;
use crate::{Family, Nest, Target};

/// An extent of a matrix is short if it is below 2 to this power. All short extents are alike.
pub(super) const LOG2_SHORT: u8 = 9;

/// The most cells of a small sweep, with each short extent rounded up.
const LOG2_CELLS: u8 = 20;

/// The most multiply-adds of a small product, with each short extent rounded up. It admits a few
/// hundred rows times a matrix of 768 by 768, but not of 1,024 by 1,024.
const PRODUCT_VOLUME: usize = 3 << 27;

/// A GPU takes a vector of fewer than 2 to this power of elements in one group.
pub(super) const LOG2_ONE_GROUP: u8 = 13;

/// The class of a small call; `None` for any other. Its alignment is 1 wherever a change of size
/// may change a pitch, and otherwise either 1 or the widest.
pub fn small_class(nest: &Nest, target: &Target) -> Option<Class> {
    let (body, extents) = (&nest.body, [nest.rows, nest.cols, nest.depth]);
    if body.rank == 0 || body.pattern.is_some() || body.lines.is_some() || extents.contains(&0) {
        return None;
    }
    let class = |log2_extents, alignment: usize| Class {
        log2_extents,
        alignment: alignment as u8,
    };
    let widest = ACCESS_BYTES / body.elem().bytes();
    let is_aligned = !target.is_cpu() && nest.alignment() >= widest;
    if body.panel().is_some() || body.is_step && body.factors().is_some() {
        return Some(class([LOG2_SHORT; 3], 1));
    } else if body.is_step && !body.is_collective() {
        let is_whole = body.rank == 1 || nest.cols.is_multiple_of(widest);
        return Some(class(
            extents_of_step(nest),
            if is_aligned && is_whole { widest } else { 1 },
        ));
    }
    if body.rank == 1 {
        return match nest.cols.ilog2() as u8 {
            ..LOG2_ONE_GROUP if !target.is_cpu() => Some(class([0, LOG2_ONE_GROUP, 0], 1)),
            ..LOG2_CELLS if is_aligned => Some(class([0, LOG2_CELLS, 0], widest)),
            ..LOG2_CELLS => Some(class([0, LOG2_CELLS, 0], 1)),
            _ => None,
        };
    }

    let (is_product, short) = (body.factors().is_some(), 1 << LOG2_SHORT);
    let (axes, most) = match is_product {
        true => (&extents[..], PRODUCT_VOLUME),
        false => (&extents[..2], 1 << LOG2_CELLS),
    };
    let padded = axes.iter().map(|&extent| extent.max(short));
    if axes.iter().all(|&extent| extent >= short) || padded.fold(1, usize::saturating_mul) > most {
        return None;
    }
    // A large batch is a large call, however small its members. A kernel that is shaped for long
    // sides would also waste most of its lanes on each member of a batch of reductions.
    let volume = extents
        .into_iter()
        .fold(nest.members(), usize::saturating_mul);
    if volume > most || body.batch > 0 && matches!(body.family(), Family::Rows | Family::Columns) {
        return None;
    }
    if is_product {
        return Some(class([LOG2_SHORT; 3], 1));
    }
    let [rows, cols, _] = nest.class().log2_extents.map(|log2| log2.max(LOG2_SHORT));
    let mut streams = body.arrays.iter().filter(|it| it.level == Level::Cell);
    let pitches_stay_aligned = cols > LOG2_SHORT
        && nest.cols.is_multiple_of(widest)
        && streams.all(|array| array.unit == Some(Axis::Col));
    let alignment = if is_aligned && pitches_stay_aligned {
        widest
    } else {
        1
    };
    Some(class([rows, cols, 0], alignment))
}

/// The sizes for which a factorisation's sweep is shaped. It tells only long sides from short ones.
fn extents_of_step(nest: &Nest) -> [u8; 3] {
    let family = nest.body.family();
    let rows = match family {
        _ if nest.body.rank == 1 => 0,
        Family::Columns if nest.rows <= 1 << LOG2_SHORT => LOG2_SHORT,
        _ => 12,
    };
    let cols = match family {
        Family::Vector => LOG2_CELLS,
        Family::Reduction if rows == 0 && nest.cols <= 1 << LOG2_CELLS => LOG2_ONE_GROUP,
        Family::Reduction if rows == 0 => LOG2_CELLS,
        _ if nest.cols <= 128 => 5,
        Family::Matrix => 11,
        _ => LOG2_SHORT,
    };
    [rows, cols, 0]
}
