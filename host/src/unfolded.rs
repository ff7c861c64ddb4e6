//! Copies blocks of a factor that is never stored whole.

use std::ops::Range;

use half::{bf16, f16};
use vcl_generator::Elem;
use vcl_generator::plan::nest::{Along, Unfolded};

use crate::Region;
use crate::memory::Place;

/// Elements that follow each other along the innermost index of a direction.
struct Run {
    /// The first one's column in the block.
    col: usize,
    len: usize,
    /// What the first one's position adds to the coordinates.
    distances: Vec<i64>,
}

/// An unfolded factor, with the direction that its rows run in.
pub(crate) struct Patches {
    pub unfolded: Unfolded<i64>,
    pub along: Along,
}

impl Patches {
    /// Adds a position in one direction to some coordinates.
    fn advance(&self, coordinates: &mut [i64], along: Along, position: usize) {
        let mut rest = position as i64;
        for index in &self.unfolded.indices[along as usize] {
            for (coordinate, step) in coordinates.iter_mut().zip(&index.steps) {
                *coordinate += rest % index.extent * step;
            }
            rest /= index.extent;
        }
    }

    fn runs(&self, cols: &Range<usize>) -> Vec<Run> {
        let (extent, mut runs) = (
            self.unfolded.innermost(self.along).extent as usize,
            Vec::new(),
        );
        let mut start = cols.start;
        while start < cols.end {
            let mut distances = vec![0; self.unfolded.origin.len()];
            self.advance(&mut distances, self.along, start);
            let (col, len) = (
                start - cols.start,
                (extent - start % extent).min(cols.end - start),
            );
            runs.push(Run {
                col,
                len,
                distances,
            });
            start += len;
        }
        runs
    }

    /// The elements of a run, in a row with these coordinates, that are inside every border.
    #[inline(always)]
    fn inside(&self, row: &[i64], run: &Run) -> Range<usize> {
        let steps = &self.unfolded.innermost(self.along).steps;
        let (mut start, mut end) = (0, run.len);
        for (at, &extent) in (1..).zip(&self.unfolded.borders) {
            let holds = |n: usize| {
                (0..extent).contains(&(row[at] + run.distances[at] + n as i64 * steps[at]))
            };
            if steps[at] == 0 && !holds(0) {
                return 0..0;
            }
            start = (start..end).find(|&n| holds(n)).unwrap_or(end);
            end = (start..end)
                .rfind(|&n| holds(n))
                .map_or(start, |last| last + 1);
        }
        start..end
    }

    /// Copies a block to `out`, in row-major order and in its compute type.
    ///
    /// # Safety
    ///
    /// `source` holds every element that the factor reaches, and `out` is separate room for the block.
    pub unsafe fn gather(&self, source: Place, block: &Region, out: *mut u8) {
        // SAFETY: passed on from the caller.
        unsafe {
            match source.elem {
                Elem::F16 => self.copy(source, block, out, f16::to_f32),
                Elem::Bf16 => self.copy(source, block, out, bf16::to_f32),
                elem if elem.bytes() == 4 => self.copy(source, block, out, |bits: u32| bits),
                _ => self.copy(source, block, out, |bits: u64| bits),
            }
        }
    }

    unsafe fn copy<S: Copy, T: Default>(
        &self,
        source: Place,
        block: &Region,
        out: *mut u8,
        widen: impl Fn(S) -> T,
    ) {
        let (runs, step) = (
            self.runs(&block.cols),
            self.unfolded.innermost(self.along).steps[0] as isize,
        );
        let mut row = self.unfolded.origin.clone();
        for (i, position) in block.rows.clone().enumerate() {
            row.copy_from_slice(&self.unfolded.origin);
            self.advance(&mut row, self.along.other(), position);
            for run in &runs {
                let from = source
                    .origin::<S>()
                    .wrapping_offset((row[0] + run.distances[0]) as isize);
                let inside = self.inside(&row, run);
                // SAFETY: the run is part of the block, and the source holds what is inside the borders.
                unsafe {
                    let to = out.cast::<T>().add(i * block.cols.len() + run.col);
                    let copy = |step: isize| {
                        for n in inside.clone() {
                            to.add(n)
                                .write(widen(from.wrapping_offset(n as isize * step).read()));
                        }
                    };
                    (0..inside.start)
                        .chain(inside.end..run.len)
                        .for_each(|n| to.add(n).write(T::default()));
                    // The loop is vectorised where its step is known.
                    if step == 1 { copy(1) } else { copy(step) }
                }
            }
        }
    }
}
