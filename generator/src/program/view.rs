//! Strided views of device memory.

use super::shape::{MAX_AXES, PerAxis, Shape, count};
use super::sparse::Part;
use super::window::Window;
use crate::Elem;

/// One allocation. Its start is aligned for the widest vector access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Storage {
    /// The call's `n`th distinct buffer. Operands that share a buffer share this number.
    Operand(usize),
    /// Memory that the sparse matrix whose values are that operand keeps beside them.
    Sparse(u32, Part),
    /// The fresh buffer of the `n`th closing expression.
    Result(usize),
    /// The program's `n`th variable: a `let mut`, or a loop's counter or flag. A plan has
    /// temporaries in their place.
    Variable(usize),
    /// The `n`th matrix that a factorisation or a loop of panels works in. A plan has temporaries in their place.
    Work(usize),
    /// The plan's `n`th temporary.
    Temporary(usize),
    /// The device's one `u64` in which kernels report a [fault](super::fault).
    Fault,
}

/// Elements of one storage: `(i, j, ..)` lies at `offset + i * strides[0] + j * strides[1] + ..`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct View {
    /// The allocation.
    pub storage: Storage,
    /// The stored type.
    pub elem: Elem,
    /// The rank and extents.
    pub shape: Shape,
    /// In elements.
    pub offset: usize,
    /// In elements; 0 for the axes that the rank lacks.
    pub strides: [usize; MAX_AXES],
}

/// The strides of a view, from those of the axes that it has.
pub fn strides(given: impl IntoIterator<Item = usize>) -> [usize; MAX_AXES] {
    let mut given = given.into_iter();
    std::array::from_fn(|_| given.next().unwrap_or(0))
}

impl View {
    /// The whole of a storage that holds `shape` in row-major order.
    pub fn dense(storage: Storage, elem: Elem, shape: Shape) -> Self {
        let extents = shape.extents();
        Self {
            storage,
            elem,
            shape,
            offset: 0,
            strides: strides((1..=extents.len()).map(|inner| count(&extents[inner..]))),
        }
    }

    /// The extent and stride of each axis.
    pub fn axes(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        self.shape.extents().into_iter().zip(self.strides)
    }

    /// A matrix with its axes swapped. Other ranks are unchanged.
    pub fn transposed(self) -> Self {
        match self.shape {
            Shape::Matrix(..) => self.permuted(&[1, 0]),
            _ => self,
        }
    }

    /// The view whose axis `places[a]` is this one's axis `a`.
    pub fn permuted(self, places: &[usize]) -> Self {
        let mut extents = self.shape.extents();
        for (&place, (extent, _)) in places.iter().zip(self.axes()) {
            extents[place] = extent;
        }
        self.broadcast(places, Shape::of(&extents))
    }

    /// [`View::permuted`], but repeated along any other axes that `shape` has.
    pub(crate) fn broadcast(self, places: &[usize], shape: Shape) -> Self {
        let mut strides = [0; MAX_AXES];
        for (&place, stride) in places.iter().zip(self.strides) {
            strides[place] = stride;
        }
        Self {
            shape,
            strides,
            ..self
        }
    }

    /// The part of this view that `window` selects.
    pub fn window(self, window: &Window) -> Self {
        let distance = |index: &PerAxis| -> usize {
            index
                .iter()
                .zip(self.strides)
                .map(|(at, stride)| at * stride)
                .sum()
        };
        Self {
            shape: window.shape,
            offset: self.offset + distance(&window.origin),
            strides: strides(window.steps.iter().map(distance)),
            ..self
        }
    }

    /// Its elements in row-major order under another shape of as many, if strides can say that.
    pub fn reshaped(self, shape: Shape) -> Option<Self> {
        if shape.count() == 0 {
            return Some(Self::dense(self.storage, self.elem, shape));
        }
        let old: PerAxis<(usize, usize)> = self.axes().filter(|&(extent, _)| extent > 1).collect();
        let (mut old, mut strides) = (old.into_iter().rev(), [0; MAX_AXES]);
        // The run of evenly spaced elements that the new axes have yet to use up.
        let (mut left, mut stride) = (1, 1);
        for (axis, extent) in shape.extents().into_iter().enumerate().rev() {
            while left % extent != 0 {
                let (more, spacing) = old.next()?;
                if left > 1 && spacing != stride * left {
                    return None;
                }
                (left, stride) = (left * more, if left == 1 { spacing } else { stride });
            }
            strides[axis] = stride;
            (left, stride) = (left / extent, stride * extent);
        }
        Some(Self {
            shape,
            strides,
            ..self
        })
    }

    /// Whether the views may share an element. False is certain; true may be cautious.
    pub fn may_overlap(&self, other: &Self) -> bool {
        if self.storage != other.storage || self.shape.count() == 0 || other.shape.count() == 0 {
            return false;
        }
        let apart = self.last() < other.offset || other.last() < self.offset;
        let pitches = self.strides.into_iter().chain(other.strides);
        !apart
            && !pitches
                .filter(|&pitch| pitch > 1)
                .any(|pitch| self.apart_modulo(other, pitch))
    }

    /// The offset of the last element of a view that is not empty.
    pub(crate) fn last(&self) -> usize {
        let reach = self.axes().map(|(extent, stride)| (extent - 1) * stride);
        self.offset + reach.sum::<usize>()
    }

    /// Whether the views' offsets modulo `pitch` fill arcs that do not meet, as those of
    /// blocks side by side in one matrix do.
    fn apart_modulo(&self, other: &Self, pitch: usize) -> bool {
        let arc = |view: &Self| -> usize {
            let axes = view.axes();
            axes.map(|(extent, stride)| (extent - 1) * (stride % pitch))
                .sum()
        };
        let gap = (other.offset % pitch + pitch - self.offset % pitch) % pitch;
        arc(self) < gap && gap + arc(other) < pitch
    }
}
