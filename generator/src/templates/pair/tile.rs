//! Lines in shared memory, and the copies that bring them there.

use crate::Elem;
use crate::kernel::ir::{Builder, Ptr, Unroll, Val};
use crate::plan::nest::Axis;
use crate::target::ACCESS_BYTES;
use crate::templates::product::ptx::copy_async;
use crate::templates::values::Operands;

/// The 16-bit elements of a line in one swizzled box, and those that move together.
pub(super) const BOX: usize = 64;
const CHUNK: usize = 8;

/// The swizzle repeats after this many lines, and boxes are aligned to that.
const PERIOD: usize = 8;

/// A lane's copies are unrolled if they are no more than this.
const UNROLLED: usize = 16;

/// How a tile lies in shared memory.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub elem: Elem,
    pub lines: usize,
    /// The elements that a line has.
    pub len: usize,
    /// Those that it has with the zeros after it.
    pub padded: usize,
    /// Whether it is in boxes of [`BOX`] elements of every line, whose 16-byte chunks are permuted as
    /// tensor cores want. Otherwise lines follow each other.
    pub is_swizzled: bool,
    pub stages: usize,
}

impl Layout {
    /// An odd number of accesses, so that neighbouring lines start in different banks.
    fn pitch(self) -> usize {
        let access = ACCESS_BYTES / self.elem.bytes();
        match self.is_swizzled {
            true => self.padded.next_multiple_of(BOX),
            false => (self.padded.div_ceil(access) | 1) * access,
        }
    }

    pub fn bytes(self) -> usize {
        self.stages * self.lines * self.pitch() * self.elem.bytes()
    }

    pub fn allocate<'k>(self, k: &'k Builder, name: &str) -> Tile<'k> {
        let align = if self.is_swizzled {
            PERIOD * BOX * 2
        } else {
            ACCESS_BYTES
        };
        Tile {
            layout: self,
            start: k.shared_aligned(name, self.elem, self.bytes() / self.elem.bytes(), align),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Tile<'k> {
    pub layout: Layout,
    pub start: Ptr<'k>,
}

impl<'k> Tile<'k> {
    pub fn stage(self, stage: Val<'k>) -> Self {
        Self {
            start: self
                .start
                .at(stage * (self.layout.lines * self.layout.pitch())),
            ..self
        }
    }

    /// An element of the line `line + more`. A constant `more` costs no arithmetic.
    pub fn place(self, line: Val<'k>, more: usize, at: Val<'k>) -> Ptr<'k> {
        let layout = self.layout;
        if !layout.is_swizzled {
            return self
                .start
                .at(line * layout.pitch() + at)
                .at(more * layout.pitch());
        }
        let line = line + more % PERIOD;
        let within = (at & (BOX - 1)) ^ ((line & (PERIOD - 1)) * CHUNK);
        let place = self
            .start
            .at(line * BOX + within + (at >> BOX.ilog2() as usize) * (layout.lines * BOX));
        place.at(more / PERIOD * PERIOD * BOX)
    }

    /// Starts to fill it with an array's lines from `first` on, and with zeros from `end` on.
    pub fn fill(
        self,
        operands: Operands<'k>,
        array: usize,
        [first, end]: [Val<'k>; 2],
        width: usize,
    ) {
        let (k, layout) = (operands.k, self.layout);
        let (start, pitch) = (operands.start(array), operands.stride(array, Axis::Row));
        let width = width.min(ACCESS_BYTES / layout.elem.bytes());
        let is_alike = start.elem() == layout.elem;
        let is_async =
            k.target().capabilities.async_copies && is_alike && width * layout.elem.bytes() >= 4;
        let copy = |line: Val<'k>, more: usize, at: Val<'k>, exists: Val<'k>| {
            let to = self.place(line, more, at);
            let is_inside = if layout.len < layout.padded {
                at.lt(layout.len)
            } else {
                k.always()
            };
            let reads = (first + line).lt(end - more) & is_inside;
            if is_async {
                let from = start.at((first + line) * pitch + at).at(pitch * more);
                return copy_async(to, from, width, exists, reads);
            }
            k.when(exists, || {
                let from = start.at(reads.select((first + line + more) * pitch + at, 0));
                match is_alike {
                    true => to.store_bits(reads.select(from.load_bits(width), 0)),
                    false => to.store(reads.select(from.load(width), 0)),
                }
            });
        };
        let (lanes, per_line) = (k.group_size(), layout.padded / width);
        let spread = per_line.next_power_of_two();
        if spread <= lanes && layout.lines * spread <= UNROLLED * lanes {
            let (line, chunk, step) = (k.lane() / spread, k.lane() % spread, lanes / spread);
            for more in (0..layout.lines).step_by(step) {
                let mut exists = if per_line < spread {
                    chunk.lt(per_line)
                } else {
                    k.always()
                };
                if more + step > layout.lines {
                    exists = exists & line.lt(layout.lines - more);
                }
                copy(line, more, chunk * width, exists);
            }
            return;
        }
        let chunks = k.lane()..k.int(layout.lines * per_line);
        k.for_unrolled("chunk", chunks, lanes, Unroll::By(4), |chunk| {
            copy(chunk / per_line, 0, chunk % per_line * width, k.always());
        });
    }
}
