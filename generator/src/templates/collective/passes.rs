//! A stable radix sort of lines in scratch, from the least digit up.
//!
//! Each pass is three launches. Every group counts the digits in its part of a line; one group for
//! each line turns the counts into places; and every group moves its part there. On a GPU it moves a
//! tile at a time, which it first sorts in shared memory so that its writes are contiguous.

use std::ops::Range;

use super::prefix::{prefix, prefix_bytes};
use crate::kernel::ir::{Builder, INDEX, Ptr, Unroll, Val};
use crate::kernel::routine::{Arg, Kernel, Scratch, Size};
use crate::templates::Job;
use crate::templates::profile::Unfit;
use crate::templates::values::Operands;
use crate::{Binary, Elem, Routine, Workload};

/// The scratch buffers. A pass moves from one of each pair to the other.
const ELEMENTS: usize = 0;
const POSITIONS: usize = 2;
const COUNTS: usize = 4;

/// How a device shares out the work.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    /// Lanes in a group: one, or as many for each value of a digit.
    pub lanes: usize,
    /// Elements that a lane takes of a tile.
    pub items: usize,
    /// Groups to aim at for each unit.
    pub groups: usize,
}

impl Tiling {
    /// Best first. The last needs nothing of the device.
    pub fn choices(job: Job<'_>) -> Vec<Self> {
        let wide = [(256, 8, 8), (128, 16, 12), (128, 8, 16), (32, 8, 32)];
        let wide = wide.into_iter().filter(|_| !job.target.is_cpu());
        let all = wide.chain([(1, 8, if job.target.is_cpu() { 2 } else { 64 })]);
        all.map(|(lanes, items, groups)| Self {
            lanes,
            items,
            groups,
        })
        .collect()
    }

    /// The bits of a digit. Each lane has a counter for each of its values.
    const fn bits(self) -> usize {
        if self.lanes == 1 { 8 } else { 4 }
    }

    const fn digits(self) -> usize {
        1 << self.bits()
    }

    const fn tile(self) -> usize {
        self.lanes * self.items
    }
}

/// Gives the unsigned key of an element.
pub(super) type Key<'a> = &'a dyn for<'k> Fn(Val<'k>) -> Val<'k>;

pub(super) struct Passes<'a> {
    pub job: Job<'a>,
    pub tiling: Tiling,
    /// The number of lines, and their length.
    pub extents: [Size; 2],
    /// No line is longer than 2 to this power.
    pub log2_len: u8,
    pub elem: Elem,
    /// The bits of a key that can differ.
    pub key_bits: usize,
    /// Whether each element's first position moves with it.
    pub has_positions: bool,
}

/// One line of one copy.
#[derive(Clone, Copy)]
pub(super) struct Line<'k> {
    pub elements: Ptr<'k>,
    pub positions: Option<Ptr<'k>>,
}

/// A group's part of a line.
struct Part<'k> {
    line: Val<'k>,
    range: Range<Val<'k>>,
    /// Its count or place for the digit 0, and the distance to that of the next.
    counts: Ptr<'k>,
    parts: Val<'k>,
}

/// The sum of the elements before each of a vector's, and then that of all.
fn running_sums(counts: Val<'_>) -> Vec<Val<'_>> {
    let mut sums = vec![counts.builder().constant(counts.ty().elem, 0.0)];
    for count in counts.elements() {
        sums.push(sums[sums.len() - 1] + count);
    }
    sums
}

impl Passes<'_> {
    /// The type of positions and counts.
    fn counter(&self) -> Elem {
        if self.log2_len < 31 { Elem::I32 } else { INDEX }
    }

    fn count(&self) -> usize {
        self.key_bits.div_ceil(self.tiling.bits())
    }

    fn pitch(&self) -> Size {
        self.extents[1].round_up(self.tiling.items)
    }

    /// The elements in a part, and the parts of a line.
    fn parts(&self) -> [Size; 2] {
        let [lines, len] = &self.extents;
        let wanted = Size::Fixed(self.tiling.groups.max(1) * self.job.target.units).div_ceil(lines);
        let part_len = len
            .div_ceil(wanted)
            .at_least(1024)
            .at_most(1 << 30)
            .round_up(self.tiling.tile());
        [part_len.clone(), len.div_ceil(part_len)]
    }

    fn grid(&self) -> Size {
        self.extents[0].times(&self.parts()[1])
    }

    fn moved_bytes(&self) -> usize {
        self.elem.bytes() + usize::from(self.has_positions) * self.counter().bytes()
    }

    fn shared_bytes(&self) -> usize {
        let (tiling, slack) = (self.tiling, 4 * self.job.target.vector_bytes);
        tiling.digits() * (4 * tiling.lanes + 8)
            + tiling.tile() * self.moved_bytes()
            + prefix_bytes(tiling.lanes)
            + slack
    }

    pub fn check(&self) -> Result<(), Unfit> {
        let Tiling { lanes, items, .. } = self.tiling;
        Unfit::unless(matches!(items, 4 | 8 | 16), "`items` is 4, 8 or 16")?;
        Unfit::unless(
            lanes == 1 || lanes.is_multiple_of(self.tiling.digits()),
            "`lanes` is 1, or a power of two from 16 up",
        )?;
        self.job
            .check_launch(1, lanes, self.grid().eval(self.job.nest))?;
        Unfit::unless(
            self.shared_bytes() <= self.job.target.shared_bytes.min(48 << 10),
            "the tile does not fit in shared memory",
        )
    }

    fn line<'k>(&self, k: &'k Builder, copy: usize, line: Val<'k>) -> Line<'k> {
        let start = line * k.size("pitch", &self.pitch());
        let positions = || {
            k.scratch("positions", POSITIONS + copy, self.counter())
                .at(start)
        };
        Line {
            elements: k.scratch("elements", ELEMENTS + copy, self.elem).at(start),
            positions: self.has_positions.then(positions),
        }
    }

    /// A line once all passes have run.
    pub fn sorted<'k>(&self, k: &'k Builder, line: Val<'k>) -> Line<'k> {
        self.line(k, self.count() % 2, line)
    }

    fn kernel(&self, name: &str, body: impl for<'k> FnOnce(&'k Builder, Part<'k>)) -> Kernel {
        let k = &self.job.kernel(name, self.tiling.lanes);
        k.overlap_launches();
        let ([part_len, parts], len) = (self.parts(), k.size("len", &self.extents[1]));
        let (part_len, parts) = (
            k.size("part_len", &part_len),
            k.size("parts", &parts).convert(Elem::I32),
        );
        let (line, part) = ((k.group_id() / parts).convert(INDEX), k.group_id() % parts);
        let counts = k
            .scratch("counts", COUNTS, self.counter())
            .at(line * parts * self.tiling.digits() + part);
        let range = part_len * part..(part_len * (part + 1)).at_most(len);
        body(
            k,
            Part {
                line,
                range,
                counts,
                parts,
            },
        );
        k.finish(self.grid())
    }

    /// A kernel that calls `body` with the line and the position of every element.
    pub fn for_each(
        &self,
        name: &str,
        body: impl for<'k> FnOnce(Operands<'k>, Val<'k>, Val<'k>),
    ) -> Kernel {
        self.kernel(name, |k, part| {
            let range = part.range.start + k.lane()..part.range.end;
            k.for_unrolled("j", range, self.tiling.lanes, Unroll::By(4), |at| {
                body(
                    Operands {
                        k,
                        nest: self.job.nest,
                    },
                    part.line,
                    at,
                )
            });
        })
    }

    /// The kernels that sort what `element` gives for each line and position.
    pub fn routine(
        &self,
        element: impl for<'k> FnOnce(Operands<'k>, Val<'k>, Val<'k>) -> Val<'k>,
        key: Key<'_>,
    ) -> Routine {
        let ([lines, _], counter) = (&self.extents, self.counter());
        let copy = lines.times(self.pitch());
        let positions = if self.has_positions {
            copy.clone()
        } else {
            Size::Fixed(0)
        };
        let counts = self.grid().times(self.tiling.digits());
        let scratch = [
            (self.elem, &copy),
            (self.elem, &copy),
            (counter, &positions),
            (counter, &positions),
            (counter, &counts),
        ];
        let mut kernels = vec![self.for_each("load", |operands, line, at| {
            let first = self.line(operands.k, 0, line);
            first.elements.at(at).store(element(operands, line, at));
            first
                .positions
                .inspect(|positions| positions.at(at).store(at.convert(counter)));
        })];
        let moves = self.kernel("move_by_digit", |k, part| match self.tiling.lanes {
            1 => self.move_in_order(k, &part, key),
            _ => self.move_tiles(k, &part, key),
        });
        let pass = [
            self.kernel("count_digits", |k, part| self.count_digits(k, &part, key)),
            self.place_parts(),
            moves,
        ];
        for number in 0..self.count() {
            let mut replaced = vec![(
                Arg::Size(Size::Launch),
                Arg::Size((number * self.tiling.bits()).into()),
            )];
            replaced
                .extend((0..COUNTS).map(|at| (Arg::Scratch(at), Arg::Scratch(at ^ (number % 2)))));
            kernels.extend(
                pass.iter()
                    .map(|kernel| kernel.again(kernel.groups.clone(), &replaced)),
            );
        }
        let scratch = scratch
            .map(|(elem, len)| Scratch {
                elem,
                len: len.clone(),
            })
            .into();
        Routine {
            kernels,
            scratch,
            ..Routine::default()
        }
    }

    fn digit<'k>(&self, key: Val<'k>) -> Val<'k> {
        let shift = key
            .builder()
            .size("shift", &Size::Launch)
            .convert(key.ty().elem);
        ((key >> shift) & (self.tiling.digits() - 1)).convert(Elem::I32)
    }

    /// The first position of a lane's items in a tile, and where it may load them from even if
    /// they lie past the part.
    fn own_items<'k>(&self, part: &Part<'k>, tile: Val<'k>) -> [Val<'k>; 2] {
        let first = tile + tile.builder().lane() * self.tiling.items;
        [first, first.lt(part.range.end).select(first, tile)]
    }

    fn count_digits<'k>(&self, k: &'k Builder, part: &Part<'k>, key: Key<'_>) {
        let (Tiling { lanes, items, .. }, digits) = (self.tiling, self.tiling.digits());
        let (counters, from) = (
            k.shared("counters", Elem::I32, digits * lanes),
            self.line(k, 0, part.line),
        );
        let own = |digit: Val<'k>| counters.at(digit * lanes + k.lane());
        k.for_step("digit", k.int(0)..k.int(digits), 1, |digit| {
            own(digit).store(k.int(0))
        });
        k.for_unrolled(
            "tile",
            part.range.clone(),
            self.tiling.tile(),
            Unroll::By(1),
            |tile| {
                let [first, source] = self.own_items(part, tile);
                for (n, element) in from
                    .elements
                    .at(source)
                    .load(items)
                    .elements()
                    .into_iter()
                    .enumerate()
                {
                    let counter = own(self.digit(key(element)));
                    counter.store(
                        counter.load(1) + (first + n).lt(part.range.end).select(k.int(1), 0),
                    );
                }
            },
        );
        k.barrier();
        // Every lane sums a stretch of one digit's counters into the first of them.
        let stretch = lanes.min(digits);
        if stretch > 1 {
            let own = counters.at(k.lane() * stretch);
            own.store(running_sums(own.load(stretch))[stretch]);
            k.barrier();
        }
        k.for_step("digit", k.lane()..k.int(digits), lanes, |digit| {
            let sums = (0..lanes)
                .step_by(stretch)
                .map(|n| counters.at(digit * lanes + n).load(1));
            let total = sums
                .reduce(|sum, each| sum + each)
                .expect("there is a lane");
            part.counts
                .at(digit * part.parts)
                .store(total.convert(self.counter()));
        });
    }

    /// Replaces each count by the sum of those before it, in the order of digits and then of parts.
    fn place_parts(&self) -> Kernel {
        let lanes = self.tiling.lanes;
        let (k, counter) = (&self.job.kernel("place_parts", lanes), self.counter());
        k.overlap_launches();
        let len = self.parts()[1].times(self.tiling.digits());
        let width = lanes.min(self.tiling.digits());
        let share = len.div_ceil(lanes).round_up(width);
        let (share, len) = (k.size("share", &share), k.size("len", &len));
        let counts = k.scratch("counts", COUNTS, counter).at(len * k.group_id());
        let (own, sum) = (
            share * k.lane()..(share * (k.lane() + 1)).at_most(len),
            k.var("sum", k.constant(counter, 0.0)),
        );
        k.for_step("n", own.clone(), width, |n| {
            sum.set(sum.get() + running_sums(counts.at(n).load(width))[width])
        });
        sum.set(prefix(Binary::Add, sum.get(), lanes)[0]);
        k.for_step("n", own, width, |n| {
            let (before, sums) = (sum.get(), running_sums(counts.at(n).load(width)));
            counts.at(n).store(Val::pack(&sums[..width]) + before);
            sum.set(before + sums[width]);
        });
        k.finish(self.extents[0].clone())
    }

    fn move_in_order<'k>(&self, k: &'k Builder, part: &Part<'k>, key: Key<'_>) {
        let ([from, to], digits) = (
            [0, 1].map(|copy| self.line(k, copy, part.line)),
            self.tiling.digits(),
        );
        let places = k.shared("places", self.counter(), digits);
        k.for_step("digit", k.int(0)..k.int(digits), 1, |digit| {
            places
                .at(digit)
                .store(part.counts.at(digit * part.parts).load(1));
        });
        k.for_step("j", part.range.clone(), 1, |at| {
            let element = from.elements.at(at).load(1);
            let next = places.at(self.digit(key(element)));
            let place = next.load(1);
            next.store(place + 1);
            to.elements.at(place).store(element);
            from.positions
                .zip(to.positions)
                .inspect(|(from, to)| to.at(place).store(from.at(at).load(1)));
        });
    }

    fn move_tiles<'k>(&self, k: &'k Builder, part: &Part<'k>, key: Key<'_>) {
        let (Tiling { lanes, items, .. }, digits, slots) =
            (self.tiling, self.tiling.digits(), self.tiling.tile());
        let ([from, to], lane) = ([0, 1].map(|copy| self.line(k, copy, part.line)), k.lane());
        let counters = k.shared("counters", Elem::I32, digits * lanes);
        let staged = Line {
            elements: k.shared("staged", self.elem, slots),
            positions: self
                .has_positions
                .then(|| k.shared("staged_positions", self.counter(), slots)),
        };
        // What turns a slot of the sorted tile into a place, for each digit. The lane of that number
        // follows where the digit goes next.
        let shifts = k.shared("shifts", self.counter(), digits);
        let next = k.var("next", part.counts.at(lane % digits * part.parts).load(1));
        k.for_unrolled("tile", part.range.clone(), slots, Unroll::By(1), |tile| {
            let [first, source] = self.own_items(part, tile);
            let elements = from.elements.at(source).load(items).elements();
            let positions = from
                .positions
                .map(|all| all.at(source).load(items).elements());
            // What lies past the part takes the last digit, and so the last slots.
            let digit = |n: usize| {
                (first + n)
                    .lt(part.range.end)
                    .select(self.digit(key(elements[n])), digits - 1)
            };
            let own_slots = self.slots(counters, &Vec::from_iter((0..items).map(digit)));
            for (n, slot) in own_slots.into_iter().enumerate() {
                staged.elements.at(slot).store(elements[n]);
                staged
                    .positions
                    .zip(positions.as_ref())
                    .inspect(|(all, own)| all.at(slot).store(own[n]));
            }
            k.when(lane.lt(digits), || {
                let [start, later] =
                    [lane, (lane + 1) % digits].map(|digit| counters.at(digit * lanes).load(1));
                shifts.at(lane).store(next.get() - start);
                next.set(next.get() + ((lane + 1).lt(digits).select(later, slots) - start));
            });
            k.barrier();
            for slot in (0..items).map(|n| lane + n * lanes) {
                k.when((tile + slot).lt(part.range.end), || {
                    let element = staged.elements.at(slot).load(1);
                    let place = shifts.at(self.digit(key(element))).load(1) + slot;
                    to.elements.at(place).store(element);
                    staged
                        .positions
                        .zip(to.positions)
                        .inspect(|(from, to)| to.at(place).store(from.at(slot).load(1)));
                });
            }
        });
    }

    /// The slot of each of a lane's digits once the tile is sorted by them. It leaves in `counters`
    /// the first slot of each digit and lane.
    fn slots<'k>(&self, counters: Ptr<'k>, own: &[Val<'k>]) -> Vec<Val<'k>> {
        let (k, lanes, digits) = (own[0].builder(), self.tiling.lanes, self.tiling.digits());
        let counter = |digit: Val<'k>| counters.at(digit * lanes + k.lane());
        (0..digits).for_each(|digit| counter(k.int(digit)).store(k.int(0)));
        let rank = |&digit: &Val<'k>| {
            let rank = counter(digit).load(1);
            counter(digit).store(rank + 1);
            rank
        };
        let ranks: Vec<_> = own.iter().map(rank).collect();
        k.barrier();
        let stretch = counters.at(k.lane() * digits);
        let sums = running_sums(stretch.load(digits));
        let [before, _] = prefix(Binary::Add, sums[digits], lanes);
        stretch.store(Val::pack(&sums[..digits]) + before);
        k.barrier();
        own.iter()
            .zip(ranks)
            .map(|(&digit, rank)| counter(digit).load(1) + rank)
            .collect()
    }

    /// The account of the passes, to which `more` launches are added. The main kernel moves tiles.
    pub fn workload(&self, more: usize) -> Workload {
        let (nest, tiling, passes) = (self.job.nest, self.tiling, self.count() as f64);
        let [lines, len] = self.extents.each_ref().map(|size| size.eval(nest) as f64);
        let (groups, moved) = (self.grid().eval(nest) as f64, self.moved_bytes() as f64);
        let tiles = (self.parts()[0].eval(nest) as f64).min(len) / tiling.tile() as f64;
        let steps = passes * tiles.ceil();
        Workload {
            main_kernel: 3,
            launches: 1.0 + 3.0 * passes + more as f64,
            groups,
            group_size: tiling.lanes as f64,
            shared_bytes: self.shared_bytes() as f64,
            registers: (40 + 4 * tiling.items) as f64,
            requested_bytes: nest.bytes()
                + lines * len * (passes * (2.0 * moved + self.elem.bytes() as f64) + 2.0 * moved),
            scratch_bytes: 2.0 * lines * len * moved,
            access_bytes: 16.0,
            run_bytes: (tiling.tile() * self.elem.bytes()) as f64,
            bytes_in_flight: tiling.items as f64 * moved,
            steps,
            barriers: 5.0 * steps,
            exchanges: (7 * tiling.items + tiling.digits().min(16)) as f64 * steps,
            utilization: passes * lines * len / (groups * steps * tiling.tile() as f64),
            ..Workload::default()
        }
    }
}
