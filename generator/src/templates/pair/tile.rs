//! Lines in shared memory, and the copies that bring them there.

use crate::Elem;
use crate::kernel::ir::{Builder, Ptr, Ty, Unroll, Val};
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

/// The order of a tile's elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    /// Line after line.
    Lines,
    /// The first element of every line, then the second, and so on.
    Turned,
    /// In boxes of [`BOX`] elements of every line, whose 16-byte chunks are permuted as tensor cores want.
    Swizzled,
}

/// How a tile lies in shared memory.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub elem: Elem,
    pub lines: usize,
    /// The elements that a line has.
    pub len: usize,
    /// Those that it has with the zeros after it.
    pub padded: usize,
    pub order: Order,
    pub stages: usize,
}

impl Layout {
    /// An odd number of accesses, so that neighbouring lines start in different banks.
    fn pitch(self) -> usize {
        let access = ACCESS_BYTES / self.elem.bytes();
        match self.order {
            Order::Lines => (self.padded.div_ceil(access) | 1) * access,
            Order::Turned => (self.lines.div_ceil(access) | 1) * access,
            Order::Swizzled => self.padded.next_multiple_of(BOX),
        }
    }

    pub fn bytes(self) -> usize {
        self.stages * self.stage_len() * self.elem.bytes()
    }

    fn stage_len(self) -> usize {
        self.pitch()
            * if self.order == Order::Turned {
                self.padded
            } else {
                self.lines
            }
    }

    pub fn allocate<'k>(self, k: &'k Builder, name: &str) -> Tile<'k> {
        let align = if self.order == Order::Swizzled {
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
            start: self.start.at(stage * self.layout.stage_len()),
            ..self
        }
    }

    /// An element of the line `line + more`. A constant `more` costs no arithmetic.
    pub fn place(self, line: Val<'k>, more: usize, at: Val<'k>) -> Ptr<'k> {
        let layout = self.layout;
        let pitch = layout.pitch();
        match layout.order {
            Order::Lines => return self.start.at(line * pitch + at).at(more * pitch),
            Order::Turned => return self.start.at(at * pitch + line).at(more),
            Order::Swizzled => {}
        }
        let line = line + more % PERIOD;
        let within = (at & (BOX - 1)) ^ ((line & (PERIOD - 1)) * CHUNK);
        let place = self
            .start
            .at(line * BOX + within + (at >> BOX.ilog2() as usize) * (layout.lines * BOX));
        place.at(more / PERIOD * PERIOD * BOX)
    }

    /// Prepares this lane's part in filling it from an array, in accesses of up to `width` elements.
    pub fn feed(self, operands: Operands<'k>, array: usize, width: usize) -> Feed<'k> {
        let (k, layout) = (operands.k, self.layout);
        let width = width.min(ACCESS_BYTES / layout.elem.bytes());
        let (start, pitch) = (operands.start(array), operands.stride(array, Axis::Row));
        let spread = (layout.padded / width).next_power_of_two();
        let is_even =
            spread <= k.group_size() && layout.lines * spread <= UNROLLED * k.group_size();
        let own = is_even.then(|| {
            let line = k.lane() >> spread.ilog2() as usize;
            let at = (k.lane() & (spread - 1)) * width;
            (line, at, start.at(line * pitch + at))
        });
        Feed {
            tile: self,
            start,
            pitch,
            width,
            own,
        }
    }
}

/// A lane's copies from an array's lines to a tile.
#[derive(Clone, Copy)]
pub(super) struct Feed<'k> {
    tile: Tile<'k>,
    start: Ptr<'k>,
    pitch: Val<'k>,
    width: usize,
    /// If the lane has the same place in every few lines: the first of those, that place, and its source.
    own: Option<(Val<'k>, Val<'k>, Ptr<'k>)>,
}

impl<'k> Feed<'k> {
    /// Starts to fill a stage with the lines from `first` on, and with zeros from `end` on.
    pub fn fill(self, stage: Val<'k>, first: Val<'k>, end: Val<'k>) {
        let (k, tile, width) = (stage.builder(), self.tile.stage(stage), self.width);
        let (layout, lanes) = (tile.layout, k.group_size());
        let per_line = layout.padded / width;
        let below = |at: Val<'k>, limit: usize, most: usize| {
            if limit < most {
                at.lt(limit)
            } else {
                k.always()
            }
        };
        let Some((line, at, from)) = self.own else {
            let chunks = k.lane()..k.int(layout.lines * per_line);
            return k.for_unrolled("chunk", chunks, lanes, Unroll::By(4), |chunk| {
                let (line, at) = (chunk / per_line, chunk % per_line * width);
                let reads = line.lt(end - first) & below(at, layout.len, layout.padded);
                self.copy(
                    tile.place(line, 0, at),
                    self.start.at((first + line) * self.pitch + at),
                    [k.always(), reads],
                );
            });
        };
        let spread = per_line.next_power_of_two();
        let (step, left) = (lanes / spread, end - first - line);
        let (mut from, stride) = (from.at(first * self.pitch), self.pitch * step);
        for more in (0..layout.lines).step_by(step) {
            let exists =
                below(at, layout.padded, spread * width) & below(line, layout.lines - more, step);
            let reads = left.gt(more) & below(at, layout.len, spread * width);
            self.copy(tile.place(line, more, at), from, [exists, reads]);
            from = from.at(stride);
        }
    }

    /// Where `exists` holds, starts a copy that writes zeros unless `reads` holds too.
    fn copy(self, to: Ptr<'k>, from: Ptr<'k>, [exists, reads]: [Val<'k>; 2]) {
        let (k, width, is_alike) = (reads.builder(), self.width, from.elem() == to.elem());
        let layout = self.tile.layout;
        let is_straight = is_alike && layout.order != Order::Turned;
        if k.target().capabilities.async_copies && is_straight && width * to.elem().bytes() >= 4 {
            return copy_async(to, from, width, exists, reads);
        }
        let is_bits = is_alike && to.elem().is_half();
        let held = k.var(
            "line",
            k.constant(
                Ty::new(if is_bits { Elem::U32 } else { to.elem() }, width),
                0.0,
            ),
        );
        k.when(reads, || {
            held.set(if is_bits {
                from.load_bits(width)
            } else {
                from.load(width)
            })
        });
        k.when(exists, || match layout.order {
            Order::Turned => to.scatter(held.get(), k.int(layout.pitch())),
            _ => to.store_bits(held.get()),
        });
    }
}
