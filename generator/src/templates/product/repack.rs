//! Copies factors that a template cannot read well as they lie, because they are unaligned or
//! run the wrong way, into scratch.

use super::factor::{Along, Factor, Source};
use super::rules::fits_device;
use super::split;
use super::tiling::Tiling;
use crate::kernel::ir::{Builder, INDEX, Val};
use crate::kernel::routine::{Arg, Kernel, Scratch, Size};
use crate::target::ACCESS_BYTES;
use crate::templates::Job;
use crate::templates::profile::Unfit;
use crate::{Elem, Nest, Routine, Workload};

/// A copy's lines start at multiples of a cache line.
const LINE_BYTES: usize = 128;

/// Workspace may exceed the operands' own size only while it is below this.
const SMALL_WORKSPACE_BYTES: f64 = 16e6;

/// A group copies a square of this side.
const SIDE: usize = 64;
/// Its lines are padded by one element, against bank conflicts.
const SQUARE_LEN: usize = SIDE * (SIDE + 1);
const LANES: usize = 256;

/// A factor as the main kernel reads it.
#[derive(Clone, Copy)]
pub(super) struct Supply {
    pub factor: Factor,
    /// The direction of the copy's lines, if there is a copy.
    pub copy: Option<Along>,
    /// 2 if the copy is [split](split::halves), and else 1. Each 128 bytes of a line then hold the high
    /// halves of some elements, and then their low halves.
    pub parts: usize,
}

impl Supply {
    /// Both factors. Each whose switch is 1 is copied, with its lines in the given direction.
    pub fn both(nest: &Nest, switches: [usize; 2], lines: fn(Factor) -> Along) -> [Self; 2] {
        Factor::both(nest).map(|factor| Self {
            factor,
            copy: (switches[factor.outer as usize] == 1).then(|| lines(factor)),
            parts: 1,
        })
    }

    /// The direction of its lines.
    pub fn contiguous(self) -> Along {
        self.copy.unwrap_or(self.factor.contiguous)
    }

    /// The number of lines, and their length without padding.
    pub fn lines(self) -> [Size; 2] {
        let contiguous = self.contiguous();
        Factor {
            contiguous,
            ..self.factor
        }
        .lines()
    }

    /// The elements whose copies fill a cache line.
    fn run(self) -> usize {
        LINE_BYTES / self.factor.elem.bytes() / self.parts
    }

    /// The length to which a copy's lines are padded with zeros.
    fn padded(self) -> Size {
        self.lines()[1].round_up(self.run())
    }

    /// The distance between lines.
    pub fn pitch(self) -> Size {
        match self.copy {
            Some(_) => self.padded().times(self.parts),
            None => self.factor.pitch(),
        }
    }

    /// The most elements that a lane can load at once.
    pub fn widest(self, nest: &Nest) -> usize {
        match self.copy {
            Some(_) => ACCESS_BYTES / self.factor.elem.bytes(),
            None => self.factor.widest(nest),
        }
    }

    fn copy_len(self) -> Size {
        match self.copy {
            Some(_) => self.lines()[0].times(self.pitch()),
            None => Size::Fixed(0),
        }
    }

    /// Adds the copy, if there is one, to a routine. Returns the memory to read.
    pub fn prepare(self, job: Job<'_>, routine: &mut Routine) -> Arg {
        if self.copy.is_none() {
            return Arg::Array(self.factor.array);
        }
        let scratch = routine.scratch.len();
        routine.scratch.push(Scratch {
            elem: self.factor.elem,
            len: self.copy_len(),
        });
        routine.kernels.push(self.kernel(job, scratch));
        Arg::Scratch(scratch)
    }

    /// The memory that [`Supply::prepare`] returned, inside a kernel.
    pub fn source<'k>(self, k: &'k Builder, nest: &'k Nest, memory: &Arg) -> Source<'k> {
        let Arg::Scratch(scratch) = *memory else {
            return self.factor.source(k, nest);
        };
        let name = format!("{}_copy", nest.arrays[self.factor.array].name);
        let pitch = k.size(&format!("{name}_pitch"), &self.pitch());
        Source {
            start: k.scratch(&name, scratch, self.factor.elem),
            pitch,
            extent: match self.contiguous() {
                Along::Outer => pitch,
                Along::Depth => k.extent(self.factor.outer),
            },
            contiguous: self.contiguous(),
            patches: None,
        }
    }

    /// Passes squares through shared memory, so that both reads and writes run along lines.
    fn kernel(self, job: Job<'_>, scratch: usize) -> Kernel {
        let name = ["repack_left", "repack_right"][self.factor.outer as usize];
        let (builder, nest) = (job.kernel(name, LANES), job.nest);
        let k = &builder;
        k.overlap_launches();
        let from = self.factor.source(k, nest);
        let to = self.source(k, nest, &Arg::Scratch(scratch));
        let squares = [self.lines()[0].div_ceil(SIDE), self.padded().div_ceil(SIDE)];
        let along = k.size("squares_along", &squares[1]).convert(Elem::I32);
        let corner = [k.group_id() / along, k.group_id() % along].map(|n| n.convert(INDEX) * SIDE);
        let corner = to.contiguous.last(corner);
        let square = k.shared("square", self.factor.elem.compute(), SQUARE_LEN);
        let stored = if self.factor.elem.is_half() {
            Elem::U32
        } else {
            self.factor.elem
        };
        let cell = |place: [_; 2]| {
            let [line, at]: [Val<'_>; 2] = to.contiguous.last(place);
            square.at(line * (SIDE + 1) + at)
        };

        let depth = k.size("depth", &Size::Depth);
        let read = |line: usize| {
            let place = [k.lane() / SIDE + line, k.lane() % SIDE];
            let place = from.contiguous.last(place);
            let [outer, at] = [0, 1].map(|n| corner[n] + place[n]);
            let bits = k.var("bits", k.constant(stored, 0.0));
            k.when(outer.lt(from.extent) & at.lt(depth), || {
                bits.set(from.at(outer, at).load_bits(1));
            });
            (place, bits)
        };
        for (place, bits) in Vec::from_iter((0..SIDE).step_by(LANES / SIDE).map(read)) {
            cell(place).store_as(stored, bits.get());
        }
        k.barrier();

        let width = self.widest(nest);
        let (lanes_along, lines) = (SIDE / width, k.size("lines", &self.lines()[0]));
        for line in (0..SIDE).step_by(LANES / lanes_along) {
            let place = [
                k.lane() / lanes_along + line,
                k.lane() % lanes_along * width,
            ];
            let place = to.contiguous.last(place);
            let [outer, at] = [0, 1].map(|n| corner[n] + place[n]);
            let [line, start] = to.contiguous.last([outer, at]);
            k.when(line.lt(lines) & (start * self.parts).lt(to.pitch), || {
                let bits = (0..width).map(|n| cell(place).at(n).load_as(stored, 1));
                if self.parts == 1 {
                    return to
                        .at(outer, at)
                        .store_bits(Val::pack(&Vec::from_iter(bits)));
                }
                let (halves, run) = (Vec::from_iter(bits.map(split::halves)), self.run());
                for part in 0..self.parts {
                    let own = Vec::from_iter(halves.iter().map(|both| both[part]));
                    to.at(outer, at + at / run * run + part * run)
                        .store(Val::pack(&own));
                }
            });
        }
        builder.finish(squares[0].times(&squares[1]))
    }
}

/// The bytes of both factors' copies.
fn copied_bytes(supplies: [Supply; 2], nest: &Nest) -> f64 {
    let bytes =
        |supply: Supply| supply.copy_len().eval(nest) as f64 * supply.factor.elem.bytes() as f64;
    supplies.into_iter().map(bytes).sum()
}

fn copies(supplies: [Supply; 2]) -> usize {
    supplies.iter().filter_map(|supply| supply.copy).count()
}

/// Refuses switches that are not 0 or 1, and copies that are mostly padding or too large.
pub(super) fn check(
    job: Job<'_>,
    switches: [usize; 2],
    both: [Supply; 2],
    tiling: Tiling,
) -> Result<(), Unfit> {
    Unfit::unless(
        switches.iter().all(|&switch| switch <= 1),
        "`repack_left` and `repack_right` are 0 or 1",
    )?;
    Unfit::unless(
        both.iter()
            .all(|it| it.copy.is_none() || it.factor.is_plain),
        "an unfolded or adjusted factor is never copied",
    )?;
    if switches != [0, 0] {
        let elem = job.nest.body.elem().compute();
        fits_device(job, LANES, SQUARE_LEN * elem.bytes())?;
    }
    let (members, operands) = (job.nest.members() as f64, job.nest.bytes());
    let copies = members * copied_bytes(both, job.nest);
    Unfit::unless(
        copies / both[0].parts as f64 + members * tiling.partial_bytes(job.nest)
            <= operands.max(SMALL_WORKSPACE_BYTES),
        "the repacked factors and the slices' sums would outgrow the operands",
    )?;
    Unfit::unless(
        copies <= 2.0 * operands,
        "the repacked factors would be over twice the size of the operands",
    )
}

/// A main kernel's workload, with the copies ahead of it.
pub(super) fn with_copies(main: Workload, supplies: [Supply; 2], nest: &Nest) -> Workload {
    let copies = copies(supplies);
    Workload {
        main_kernel: copies,
        launches: main.launches + copies as f64,
        scratch_bytes: main.scratch_bytes + copied_bytes(supplies, nest),
        ..main
    }
}
