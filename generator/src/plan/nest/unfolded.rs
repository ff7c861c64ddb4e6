//! A product's factors that are never stored, and whose elements are found by their indices.

use super::{Body, Nest};

/// A direction in a factor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Along {
    /// The left factor's rows, or the right factor's columns.
    Outer,
    /// The axis that is summed over.
    Depth,
}

impl Along {
    /// The direction at right angles.
    pub const fn other(self) -> Self {
        match self {
            Self::Outer => Self::Depth,
            Self::Depth => Self::Outer,
        }
    }

    /// Reorders `[outer, depth]` to `[across, along]` this direction, and back again.
    pub fn last<T>(self, [outer, depth]: [T; 2]) -> [T; 2] {
        match self {
            Self::Depth => [outer, depth],
            Self::Outer => [depth, outer],
        }
    }
}

/// A number as a body knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    /// It is 0 in every call.
    Zero,
    /// It is 1 in every call.
    One,
    /// It is one of [`Nest::inputs`], an `i64`.
    Input(usize),
}

/// One of the indices that are merged into a direction of an unfolded factor.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct UnfoldedIndex<T> {
    /// How many values it takes.
    pub extent: T,
    /// What one step adds to each coordinate.
    pub steps: Vec<T>,
}

/// Where a factor's elements lie, in numbers of the type `T`.
///
/// An element has coordinates, which are affine in the indices. The first is its offset in the array.
/// Each other belongs to a border: unless it is at least 0 and below that border's extent, the element
/// is 0 and the offset means nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Unfolded<T> {
    /// The coordinates where every index is 0.
    pub origin: Vec<T>,
    /// Those of each [`Along`], innermost first. Each has at least one.
    pub indices: [Vec<UnfoldedIndex<T>>; 2],
    /// The extent of each border.
    pub borders: Vec<T>,
    /// Whether a position or a coordinate may need more than 31 bits.
    pub is_wide: bool,
}

impl<T: Copy> Unfolded<T> {
    /// The same in other numbers.
    pub fn map<U>(&self, mut f: impl FnMut(T) -> U) -> Unfolded<U> {
        let mut index = |index: &UnfoldedIndex<T>| UnfoldedIndex {
            extent: f(index.extent),
            steps: index.steps.iter().map(|&step| f(step)).collect(),
        };
        let indices = self
            .indices
            .each_ref()
            .map(|all| all.iter().map(&mut index).collect());
        Unfolded {
            indices,
            origin: self.origin.iter().map(|&start| f(start)).collect(),
            borders: self.borders.iter().map(|&extent| f(extent)).collect(),
            is_wide: self.is_wide,
        }
    }

    /// The innermost index of a direction.
    pub fn innermost(&self, along: Along) -> &UnfoldedIndex<T> {
        &self.indices[along as usize][0]
    }
}

impl Unfolded<i64> {
    /// The direction in which neighbours share the most of a sector of memory.
    pub(in crate::plan) fn densest(&self) -> Along {
        const SECTOR: i64 = 8;
        let [outer, depth] = [Along::Outer, Along::Depth].map(|along| {
            let index = self.innermost(along);
            index.extent.min(SECTOR) as f64 / index.steps[0].unsigned_abs().max(1) as f64
        });
        if outer > depth {
            Along::Outer
        } else {
            Along::Depth
        }
    }

    /// A multiple of the length of any aligned run in a direction whose elements are neighbours in
    /// memory, and either all or none of them 0.
    pub(super) fn run_multiple(&self, along: Along) -> usize {
        let (run, outer) = self.indices[along as usize]
            .split_first()
            .expect("there is an index");
        if run.steps[0] != 1 || run.steps[1..].iter().any(|&step| step != 0) {
            return 1;
        }
        let others = outer.iter().chain(&self.indices[along.other() as usize]);
        others.fold(run.extent | self.origin[0], |bits, index| {
            bits | index.steps[0]
        }) as usize
    }

    /// The most kernel arguments that it takes: dividing by an extent takes three.
    pub(in crate::plan) fn arguments(&self) -> usize {
        let steps =
            |index: &UnfoldedIndex<i64>| index.steps.iter().filter(|&&step| step != 0).count();
        let indices = self.indices.iter().flatten().map(|index| 3 + steps(index));
        self.origin.len() + self.borders.len() + indices.sum::<usize>()
    }
}

impl Body {
    /// How an array is unfolded, if it is a factor that is.
    pub fn unfolded_array(&self, array: usize) -> Option<&Unfolded<Term>> {
        let mut factors = self.unfolded.iter().enumerate();
        factors.find_map(|(at, it)| {
            it.as_ref()
                .filter(|_| self.factors().is_some_and(|both| both[at] == array))
        })
    }
}

impl Nest {
    /// [`Body::unfolded_array`], in this call's numbers.
    pub fn unfolded_array(&self, array: usize) -> Option<Unfolded<i64>> {
        let number = |term| match term {
            Term::Zero => 0,
            Term::One => 1,
            Term::Input(input) => self.derived(input) as i64,
        };
        Some(self.body.unfolded_array(array)?.map(number))
    }
}
