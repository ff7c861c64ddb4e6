//! Indices, ranges and diagonals to windows. An error is the reason, without its subject.

use vcl_syntax::tree::{Pick, Selector, Term};

use super::Index;
use crate::Shape;
use crate::program::view::Window;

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
            },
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

/// The window that one selector for each axis of `shape` makes.
pub(super) fn select(
    shape: Shape,
    selectors: &[Selector],
    indices: &[Index],
) -> Result<Window, String> {
    let mut origin = [0; 2];
    let mut steps = [[0; 2]; 2];
    let mut extents = Vec::new();
    for (axis, selector) in selectors.iter().enumerate() {
        let extent = shape.extents()[axis];
        let unit = match (shape, axis) {
            (Shape::Matrix(..), 0) => "rows",
            (Shape::Matrix(..), _) => "columns",
            _ => "elements",
        };
        let outside = |what| Err(format!("{what} is outside the {extent} {unit}"));
        let step = selector.step.as_ref().map(|step| evaluate(step, indices));
        match (resolve(&selector.pick, indices)?, step.transpose()?) {
            (Index::At(_), Some(_)) => return Err("only a range takes a step".into()),
            (Index::At(at), None) if (0..extent as i128).contains(&at) => {
                origin[axis] = at as usize;
            }
            (Index::At(at), None) => return outside(format!("the index {at}")),
            (_, Some(step @ ..=0)) => return Err(format!("a step must be positive, not {step}")),
            (Index::Range { start, end }, step) => {
                let (last, step) = (end.unwrap_or(extent as i128), step.unwrap_or(1));
                let range = || match end {
                    Some(end) => format!("the range {start}..{end}"),
                    None => format!("the range {start}.."),
                };
                if end.is_some_and(|end| end < start) {
                    return Err(format!("{} is reversed", range()));
                } else if start < 0 || start.max(last) > extent as i128 {
                    return outside(range());
                }
                let len = ((last - start) as u128).div_ceil(step as u128) as usize;
                origin[axis] = start as usize;
                steps[extents.len()][axis] = if len > 1 { step as usize } else { 0 };
                extents.push(len);
            }
        }
    }
    Ok(window(shape_of(&extents), origin, steps))
}

fn resolve(pick: &Pick, indices: &[Index]) -> Result<Index, String> {
    let optional = |bound: &Option<Vec<Term>>| {
        let value = bound.as_ref().map(|bound| evaluate(bound, indices));
        value.transpose()
    };
    Ok(match pick {
        Pick::At(at) => Index::At(evaluate(at, indices)?),
        Pick::Given(index) => indices[*index],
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
    let [rows, cols] = shape.extents();
    if !(-(rows as i128)..=cols as i128).contains(&offset) {
        return Err(format!("the diagonal {offset} is outside a {shape} matrix"));
    }
    let origin = [(-offset).max(0) as usize, offset.max(0) as usize];
    let len = (rows - origin[0]).min(cols - origin[1]);
    let step = usize::from(len > 1);
    Ok(window(Shape::Vector(len), origin, [[step; 2], [0; 2]]))
}

/// An empty window starts at 0, so that no offset points past its buffer.
fn window(shape: Shape, origin: [usize; 2], steps: [[usize; 2]; 2]) -> Window {
    Window {
        shape,
        origin: if shape.count() == 0 { [0; 2] } else { origin },
        steps,
    }
}

/// The shape with these extents.
pub(super) fn shape_of(extents: &[usize]) -> Shape {
    match *extents {
        [] => Shape::Scalar,
        [len] => Shape::Vector(len),
        [rows, cols, ..] => Shape::Matrix(rows, cols),
    }
}
