//! Indices, ranges and diagonals that are known before the program runs. An error is the reason,
//! without its subject.

use vcl_syntax::tree::{Bound, Interval, NodeId, Pick, Selector, Term};

use super::given::{Index, MAX_ELEMENTS};
use crate::Shape;
use crate::program::window::Window;

/// What a view takes of one axis.
#[derive(Clone, Copy)]
pub(super) enum Selected {
    At(i64),
    /// It may run backward.
    Range {
        start: i64,
        len: usize,
        step: i64,
    },
    /// One of the tree's nodes.
    Computed(NodeId),
    /// An [`Index::Data`].
    Data(usize),
}

const NOT_KNOWN: &str = "a range, a step or a length must be known before the program runs";

/// The value of an integer expression.
pub(super) fn evaluate(bound: &[Term], indices: &[Index]) -> Result<i128, String> {
    let mut values: Vec<i128> = Vec::new();
    for &term in bound {
        let mut apply = |op: fn(i128, i128) -> Option<i128>| {
            let (right, left) = (values.pop(), values.pop());
            left.zip(right)
                .and_then(|(left, right)| op(left, right))
                .ok_or("an index overflows or divides by zero")
        };
        let value = match term {
            Term::Literal(value) => value.into(),
            Term::Given(index) => match indices[index] {
                Index::At(value) => value,
                Index::Range { .. } => return Err("expected an integer, found a range".into()),
                Index::Data(_) => return Err(NOT_KNOWN.into()),
            },
            Term::Counter(_) => unreachable!("its loop has been unrolled"),
            Term::Add => apply(i128::checked_add)?,
            Term::Sub => apply(i128::checked_sub)?,
            Term::Mul => apply(i128::checked_mul)?,
            Term::Div => apply(i128::checked_div)?,
            Term::Rem => apply(i128::checked_rem)?,
        };
        values.push(value);
    }
    Ok(values[0])
}

/// The first value and the length of a range with both ends.
pub(super) fn interval(range: &Interval, indices: &[Index]) -> Result<(i64, u64), String> {
    let (start, end) = (
        evaluate(&range.start, indices)?,
        evaluate(&range.end, indices)?,
    );
    let end = end.saturating_add(range.inclusive.into());
    match (i64::try_from(start), i64::try_from(end)) {
        _ if end < start => Err(format!("the range {start}..{end} is reversed")),
        (Ok(start), Ok(end)) => Ok((start, end.abs_diff(start))),
        _ => Err(format!("the range {start}..{end} does not fit an i64")),
    }
}

/// What the positions along an axis are called.
pub(super) fn unit(rank: usize, axis: usize) -> String {
    match (rank, axis) {
        (2, 0) => "rows".into(),
        (2, _) => "columns".into(),
        (..2, _) => "elements".into(),
        _ => format!("positions of axis {axis}"),
    }
}

/// What a selector takes, if the program's data decides it.
pub(super) fn from_data(selector: &Selector, indices: &[Index]) -> Option<Selected> {
    match selector.pick {
        Pick::Computed(subscript) => Some(Selected::Computed(subscript)),
        Pick::Given(index) if selector.step.is_none() => match indices[index] {
            Index::Data(operand) => Some(Selected::Data(operand)),
            _ => None,
        },
        _ => None,
    }
}

/// What any other selector takes of an axis of `shape`. If the axis is `extended`, that may lie
/// outside it.
pub(super) fn select(
    shape: Shape,
    axis: usize,
    selector: &Selector,
    indices: &[Index],
    extended: bool,
) -> Result<Selected, String> {
    let (extent, unit) = (shape.extents()[axis], unit(shape.rank(), axis));
    let outside = |what| Err(format!("{what} is outside the {extent} {unit}"));
    let allowed = match extended {
        true => -i128::from(MAX_ELEMENTS)..i128::from(MAX_ELEMENTS),
        false => 0..extent as i128,
    };
    let step = selector.step.as_ref().map(|step| evaluate(step, indices));
    match (resolve(&selector.pick, indices)?, step.transpose()?) {
        (Index::At(_), Some(_)) | (Index::Data(_), _) => Err("only a range takes a step".into()),
        (Index::At(at), None) if allowed.contains(&at) => Ok(Selected::At(at as i64)),
        (Index::At(at), None) => outside(format!("the index {at}")),
        (_, Some(0)) => Err("a step must be positive, or negative to run backward, not 0".into()),
        (Index::Range { start, end }, step) => {
            let (last, step) = (end.unwrap_or(extent as i128), step.unwrap_or(1));
            let range = || match end {
                Some(end) => format!("the range {start}..{end}"),
                None => format!("the range {start}.."),
            };
            if end.is_some_and(|end| end < start) {
                return Err(format!("{} is reversed", range()));
            } else if start < allowed.start || start > last || last > allowed.end {
                return outside(range());
            }
            let len = ((last - start) as u128).div_ceil(step.unsigned_abs()) as usize;
            Ok(Selected::Range {
                start: if step < 0 && len > 0 { last - 1 } else { start } as i64,
                len,
                step: if len > 1 { step as i64 } else { 1 },
            })
        }
    }
}

/// The extents of a reshape of `count` elements. One of them may be -1, for whatever is left.
pub(super) fn reshape(count: usize, extents: &[Bound], indices: &[Index]) -> Result<Shape, String> {
    let extents = extents.iter().map(|extent| evaluate(extent, indices));
    let mut extents = extents.collect::<Result<Vec<_>, _>>()?;
    let free = extents.iter().position(|&extent| extent == -1);
    free.inspect(|&free| extents[free] = 1);
    let mut extents = extents
        .into_iter()
        .map(length)
        .collect::<Result<Vec<_>, _>>()?;
    let given = Shape::of(&extents).count();
    match free {
        None if given == count => {}
        Some(free) if given > 0 && count.is_multiple_of(given) => extents[free] = count / given,
        None => return Err(format!("it has {given} elements in place of {count}")),
        Some(_) => {
            return Err(format!(
                "{count} elements do not divide into parts of {given}"
            ));
        }
    }
    Ok(Shape::of(&extents))
}

pub(super) fn length(value: i128) -> Result<usize, String> {
    usize::try_from(value).map_err(|_| format!("{value} is not a length"))
}

/// One of so many axes. A negative number counts from the last.
pub(super) fn axis(bound: &[Term], rank: usize, indices: &[Index]) -> Result<usize, String> {
    match evaluate(bound, indices)? {
        axis if (-(rank as i128)..rank as i128).contains(&axis) => {
            Ok(axis.rem_euclid(rank as i128) as usize)
        }
        axis => Err(format!("there is no axis {axis} among {rank}")),
    }
}

/// The old axis that each new one is.
pub(super) fn permutation(axes: &[Bound], indices: &[Index]) -> Result<Vec<usize>, String> {
    let mut order = Vec::new();
    for bound in axes {
        let axis = axis(bound, axes.len(), indices)?;
        if order.contains(&axis) {
            return Err(format!("it names the axis {axis} twice"));
        }
        order.push(axis);
    }
    Ok(order)
}

fn resolve(pick: &Pick, indices: &[Index]) -> Result<Index, String> {
    let optional = |bound: &Option<Vec<Term>>| {
        let value = bound.as_ref().map(|bound| evaluate(bound, indices));
        value.transpose()
    };
    Ok(match pick {
        Pick::At(at) => Index::At(evaluate(at, indices)?),
        Pick::Given(index) => indices[*index],
        Pick::Computed(_) => return Err(NOT_KNOWN.into()),
        Pick::Range {
            start,
            end,
            inclusive,
        } => Index::Range {
            start: optional(start)?.unwrap_or(0),
            end: optional(end)?.map(|end| end.saturating_add((*inclusive).into())),
        },
    })
}

/// The diagonal that lies `offset` above the main one. Those just past the corners are empty.
pub(super) fn diagonal(shape: Shape, offset: i128) -> Result<Window, String> {
    let [rows, cols] = shape.as_matrix();
    if !(-(rows as i128)..=cols as i128).contains(&offset) {
        return Err(format!("the diagonal {offset} is outside a {shape} matrix"));
    }
    let origin = [(-offset).max(0) as usize, offset.max(0) as usize];
    let len = (rows - origin[0]).min(cols - origin[1]);
    Ok(Window::corner(2).with_axis(len, |_| 1).starting_at(&origin))
}
