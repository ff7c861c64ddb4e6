//! Prints arrays as ndarray does, and reads only the elements that are shown.

use std::fmt::{self, Formatter};

use crate::array::Part;
use crate::element::{overwrite, with_type};
use crate::{ElementType, Result, SparsePattern, Stored};

/// An array of fewer elements is shown whole, as any is by `{:#}`.
const MANY: usize = 500;
/// The most positions that are shown along each of the last two axes, and along any other.
const SHOWN: [usize; 2] = [11, 6];
/// Elements that lie closer than this are read together with those between them.
const NEAR: usize = 1024;

type Print<T> = fn(&T, &mut Formatter<'_>) -> fmt::Result;

/// The positions that are shown along an axis, with `None` for the ellipsis.
fn shown(extent: usize, limit: usize) -> Vec<Option<usize>> {
    if extent <= limit {
        return (0..extent).map(Some).collect();
    }
    let [head, tail] = [0..limit / 2, extent - limit / 2..extent].map(|range| range.map(Some));
    head.chain([None]).chain(tail).collect()
}

impl Part<'_> {
    /// Its type, shape and device, and then its elements.
    pub fn debug(self, name: &str, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.owner.sparse {
            Some(sparse) => {
                let (structure, device) = (&sparse.pattern.structure, self.owner.device.id());
                writeln!(f, "{name}<{}>({structure:?} on {device})", self.view.elem)?;
            }
            None => {
                self.describe(name, f)?;
                f.write_str(if self.view.shape.rank() < 2 {
                    " "
                } else {
                    "\n"
                })?;
            }
        }
        with_type!(ElementType::of(self.view.elem), T => self.print::<T>(f, fmt::Debug::fmt))
    }

    pub fn display(self, f: &mut Formatter<'_>) -> fmt::Result {
        with_type!(ElementType::of(self.view.elem), T => self.print::<T>(f, fmt::Display::fmt))
    }

    /// Its elements. A failure to read them is printed in their place, since returning it would panic.
    fn print<T: Stored>(self, f: &mut Formatter<'_>, print: Print<T>) -> fmt::Result {
        let (shape, rank) = (self.view.shape, self.view.shape.rank());
        if shape.count() == 0 {
            return write!(f, "{}{}", "[".repeat(rank), "]".repeat(rank));
        }
        let limit = |axis| match shape.count() < MANY || f.alternate() {
            true => usize::MAX,
            false => SHOWN[usize::from(axis + 2 < rank)],
        };
        let axes = self.view.axes().enumerate();
        let axes = Vec::from_iter(axes.map(|(axis, (extent, _))| shown(extent, limit(axis))));
        let mut positions = vec![self.view.offset];
        for (shown, stride) in axes.iter().zip(self.view.strides) {
            let along = |start| shown.iter().flatten().map(move |at| start + at * stride);
            positions = positions.into_iter().flat_map(along).collect();
        }
        let elements = match self.read_at::<T>(&positions) {
            Ok(elements) => elements,
            Err(error) => return write!(f, "<unreadable: {error}>"),
        };
        match &self.owner.sparse {
            Some(sparse) => entries(f, &sparse.pattern, &axes[0], &elements, print),
            None => nested(f, &axes, 0, &mut elements.iter(), print),
        }
    }

    /// The elements at some positions of the buffer. A fault that is pending stays so.
    fn read_at<T: Stored>(self, positions: &[usize]) -> Result<Vec<T>> {
        let mut order = Vec::from_iter(0..positions.len());
        order.sort_by_key(|&at| positions[at]);
        let mut elements = vec![T::default(); positions.len()];
        for run in order.chunk_by(|&a, &b| positions[b] - positions[a] < NEAR) {
            let (first, last) = (positions[run[0]], positions[run[run.len() - 1]]);
            let mut memory = vec![T::default(); last - first + 1];
            overwrite(&mut memory, |bytes| {
                self.owner.buffer.read(first * size_of::<T>(), bytes)
            })?;
            run.iter()
                .for_each(|&at| elements[at] = memory[positions[at] - first]);
        }
        Ok(elements)
    }
}

/// Prints the next part that has these axes, inside `depth` brackets.
fn nested<T>(
    f: &mut Formatter<'_>,
    axes: &[Vec<Option<usize>>],
    depth: usize,
    elements: &mut std::slice::Iter<'_, T>,
    print: Print<T>,
) -> fmt::Result {
    let Some((shown, inner)) = axes.split_first() else {
        return print(elements.next().expect("each has been read"), f);
    };
    let separator = match inner.len() {
        0 => ", ".to_owned(),
        lines => format!(",{}{}", "\n".repeat(lines), " ".repeat(depth + 1)),
    };
    for (nth, position) in shown.iter().enumerate() {
        f.write_str(if nth == 0 { "[" } else { &separator })?;
        match position {
            Some(_) => nested(f, inner, depth + 1, elements, print)?,
            None => f.write_str("...")?,
        }
    }
    f.write_str("]")
}

/// Prints some of a sparse matrix's entries, one a line.
fn entries<T>(
    f: &mut Formatter<'_>,
    pattern: &SparsePattern,
    shown: &[Option<usize>],
    values: &[T],
    print: Print<T>,
) -> fmt::Result {
    let mut values = values.iter();
    for (nth, entry) in shown.iter().enumerate() {
        f.write_str(if nth == 0 { "[" } else { ",\n " })?;
        let Some([row, col]) = entry.map(|entry| pattern.place(entry)) else {
            f.write_str("...")?;
            continue;
        };
        write!(f, "({row}, {col}, ")?;
        print(values.next().expect("each has been read"), f)?;
        f.write_str(")")?;
    }
    f.write_str("]")
}
