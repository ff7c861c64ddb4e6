//! Turns sums into results: evaluates the fused element-wise work and writes it, or, where
//! the depth is split, leaves the sums to a second kernel that does.

use super::tiling::{Piece, Tiling};
use crate::kernel::ir::{Builder, INDEX, Ptr, Unroll, Val};
use crate::kernel::routine::{Kernel, Scratch, Size};
use crate::plan::nest::{Axis, Level, Op, ValueId};
use crate::target::ACCESS_BYTES;
use crate::templates::Job;
use crate::templates::floor_power;
use crate::templates::profile::Unfit;
use crate::templates::values::{Operands, Values};
use crate::{Nest, Routine};

/// The scratch buffer of the slices' sums.
const PARTIALS: usize = 0;

/// A lane asks for about this many cells of further operands before it uses the first.
const CELLS_IN_FLIGHT: usize = 32;

/// The most lanes in a group of the second kernel.
const FINISH_LANES: usize = 256;

/// The sums that one GPU lane holds: a run of columns at each of some rows and columns.
pub(super) struct Sums<'k> {
    /// Rows, from the tile's first.
    pub rows: Vec<Val<'k>>,
    /// The first column of each run, from the tile's first.
    pub cols: Vec<Val<'k>>,
    /// One vector for each row and run, row by row.
    pub runs: Vec<Val<'k>>,
}

impl Sums<'_> {
    /// The same sums in runs of at most `width`.
    fn narrowed(self, width: usize) -> Self {
        let len = self.runs[0].ty().width;
        let width = width.min(len);
        let starts = || (0..len).step_by(width);
        let cols = self.cols.iter();
        let runs = self.runs.iter();
        Self {
            cols: cols
                .flat_map(|&col| starts().map(move |start| col + start))
                .collect(),
            runs: runs
                .flat_map(|run| starts().map(move |start| run.slice(start, width)))
                .collect(),
            rows: self.rows,
        }
    }
}

/// The most columns that a GPU lane can write at once.
pub(super) fn widest_store(nest: &Nest) -> usize {
    let body = &nest.body;
    let loads = |array| body.values.iter().any(|value| value.op == Op::Load(array));
    let alignments = (0..body.arrays.len())
        .filter(|&array| body.writes(array) || loads(array))
        .filter(|&array| body.arrays[array].unit == Some(Axis::Col))
        .map(|array| nest.alignment_of(array));
    let limit = ACCESS_BYTES / body.elem().bytes();
    1 << alignments
        .fold(limit | nest.cols, |bits, alignment| bits | alignment)
        .trailing_zeros()
}

/// Refuses a `store_width` that this call does not allow.
pub(super) fn check_store_width(nest: &Nest, width: usize) -> Result<(), Unfit> {
    Unfit::unless(
        width.is_power_of_two() && width <= widest_store(nest),
        "`store_width` is a power of two that divides the result's columns and alignment",
    )
}

/// Where one piece's sums go.
pub(super) struct Epilogue<'k> {
    operands: Operands<'k>,
    product: ValueId,
    /// The values that are stored; none where the depth is split.
    roots: Vec<ValueId>,
    /// This slice's part of the scratch, where the depth is split.
    partials: Option<Ptr<'k>>,
    /// The column after the piece's last, if its tile may be narrower than its sums.
    end: Option<Val<'k>>,
}

impl<'k> Epilogue<'k> {
    /// The epilogue of a piece.
    pub fn new(k: &'k Builder, nest: &'k Nest, tiling: Tiling, piece: &Piece<'k>) -> Self {
        let mut fused = Self::fused(k, nest);
        if tiling.widths().len() > 1 {
            fused.end = Some((piece.origin[1] + tiling.width(k)).at_most(fused.extent(Axis::Col)));
        }
        if tiling.splits == 1 {
            return fused;
        }
        let cells = fused.extent(Axis::Row) * fused.extent(Axis::Col);
        Self {
            partials: Some(partials(k, nest).at(piece.slice * cells)),
            roots: Vec::new(),
            ..fused
        }
    }

    fn fused(k: &'k Builder, nest: &'k Nest) -> Self {
        Self {
            operands: Operands { k, nest },
            product: nest.body.product().expect("the nest is a product"),
            roots: nest.body.stores.iter().map(|store| store.value).collect(),
            partials: None,
            end: None,
        }
    }

    fn extent(&self, axis: Axis) -> Val<'k> {
        self.operands.extent(axis)
    }

    /// The row and the column before which the piece writes.
    fn ends(&self) -> [Val<'k>; 2] {
        [
            self.extent(Axis::Row),
            self.end.unwrap_or_else(|| self.extent(Axis::Col)),
        ]
    }

    /// Writes one run of sums that lies inside the result.
    pub fn write_run(&self, row: Val<'k>, col: Val<'k>, sums: Val<'k>) {
        self.write(self.operands.at(row, col, sums.ty().width), sums);
    }

    fn write(&self, mut place: Values<'k>, sums: Val<'k>) {
        match self.partials {
            Some(partials) => partials
                .at(place.row * self.extent(Axis::Col))
                .at(place.col)
                .store(sums),
            None => {
                place.set(self.product, sums);
                place.write_all(Level::Cell);
            }
        }
    }

    /// Writes those of a lane's sums that lie inside the result, `width` columns at a time.
    pub fn write_tile(
        &self,
        origin: [Val<'k>; 2],
        sides: [usize; 2],
        sums: Sums<'k>,
        width: usize,
    ) {
        let k = self.operands.k;
        let sums = sums.narrowed(width);
        let body = &self.operands.nest.body;
        let mut values = body.values.iter();
        let loads_cells =
            values.any(|value| matches!(value.op, Op::Load(_)) && value.level == Level::Cell);
        if !loads_cells || self.partials.is_some() {
            return self.write_guarded(origin, &sums);
        }
        let ends = self.ends();
        let inside = (origin[0] + sides[0]).le(ends[0]) & (origin[1] + sides[1]).le(ends[1]);
        k.branch(
            inside,
            || self.write_inside(origin, &sums),
            || self.write_guarded(origin, &sums),
        );
    }

    /// With no bounds to check, loads of further operands can go out many at a time.
    fn write_inside(&self, [top, left]: [Val<'k>; 2], sums: &Sums<'k>) {
        let width = sums.runs[0].ty().width;
        let rows: Vec<_> = sums.rows.iter().map(|&row| top + row).collect();
        let cols: Vec<_> = sums.cols.iter().map(|&col| left + col).collect();
        let mut places = Places::new(self, &rows, &cols, width);
        for batch in places.order().chunks(CELLS_IN_FLIGHT.div_ceil(width)) {
            let fetch = |&[row, col]: &[usize; 2]| {
                let mut place = places.at(row, col);
                place.fetch(&self.roots);
                (place, sums.runs[row * cols.len() + col])
            };
            for (place, run) in batch.iter().map(fetch).collect::<Vec<_>>() {
                self.write(place, run);
            }
        }
    }

    /// For each of a lane's sums, the nearest place that is inside the result.
    fn nearest_inside(&self, origin: [Val<'k>; 2], sums: &Sums<'k>) -> Places<'_, 'k> {
        let width = sums.runs[0].ty().width;
        let clamped = |axis: Axis, places: &[Val<'k>], len: usize| {
            let (first, last) = (origin[axis as usize], self.extent(axis) - len);
            Vec::from_iter(places.iter().map(|&place| (first + place).at_most(last)))
        };
        let rows = clamped(Axis::Row, &sums.rows, 1);
        Places::new(self, &rows, &clamped(Axis::Col, &sums.cols, width), width)
    }

    /// What the nest's one store takes at each row and run of a lane's sums. Outside the result it is anything.
    pub fn results(
        &self,
        origin: [Val<'k>; 2],
        sums: &Sums<'k>,
    ) -> impl FnMut(usize, usize) -> Val<'k> {
        let mut places = self.nearest_inside(origin, sums);
        move |row, col| {
            let (mut place, run) = (places.at(row, col), sums.runs[row * sums.cols.len() + col]);
            place.set(self.product, run);
            place.get(self.roots[0]).splat(run.ty().width)
        }
    }

    fn write_guarded(&self, origin: [Val<'k>; 2], sums: &Sums<'k>) {
        let k = self.operands.k;
        let width = sums.runs[0].ty().width;
        let extents = self.ends();
        let rows: Vec<_> = sums.rows.iter().map(|&row| origin[0] + row).collect();
        let cols: Vec<_> = sums.cols.iter().map(|&col| origin[1] + col).collect();
        // Broadcast operands are read ahead of the guards.
        let mut places = self.nearest_inside(origin, sums);
        for [row, col] in places.order() {
            let place = places.at(row, col);
            let place = place.in_row(rows[row]).in_cols(cols[col], width);
            k.when(rows[row].lt(extents[0]) & cols[col].lt(extents[1]), || {
                self.write(place, sums.runs[row * cols.len() + col]);
            });
        }
    }
}

/// The crossings of some rows and columns, which share the values that vary along one axis.
struct Places<'a, 'k> {
    roots: &'a [ValueId],
    rows: Vec<Values<'k>>,
    cols: Vec<Values<'k>>,
}

impl<'a, 'k> Places<'a, 'k> {
    fn new(epilogue: &'a Epilogue<'k>, rows: &[Val<'k>], cols: &[Val<'k>], width: usize) -> Self {
        let mut uniform = epilogue.operands.uniform();
        uniform.hoist(&epilogue.roots, Level::Uniform);
        let in_cols = |&col| uniform.in_cols(col, width);
        Self {
            roots: &epilogue.roots,
            rows: rows.iter().map(|&row| uniform.in_row(row)).collect(),
            cols: cols.iter().map(in_cols).collect(),
        }
    }

    /// Every crossing, in an order that keeps the fewest shared values live.
    fn order(&self) -> Vec<[usize; 2]> {
        let (rows, cols) = (self.rows.len(), self.cols.len());
        let mut order: Vec<_> = (0..rows * cols).map(|n| [n / cols, n % cols]).collect();
        let runs_per_strip = CELLS_IN_FLIGHT.div_ceil(self.cols[0].width);
        order.sort_by_key(|[_, col]| col / runs_per_strip);
        order
    }

    fn at(&mut self, row: usize, col: usize) -> Values<'k> {
        let (row, col) = (&mut self.rows[row], &mut self.cols[col]);
        row.hoist(self.roots, Level::Row);
        col.hoist(self.roots, Level::Col);
        let mut place = col.in_row(row.row);
        place.learn(row);
        place
    }
}

fn partials<'k>(k: &'k Builder, nest: &Nest) -> Ptr<'k> {
    k.scratch("partials", PARTIALS, nest.body.elem().accumulator())
}

/// A routine with no kernels yet, whose first scratch buffer is the epilogue's if it needs one.
pub(super) fn start_routine(nest: &Nest, tiling: Tiling) -> Routine {
    let partials = Scratch {
        elem: nest.body.elem().accumulator(),
        len: tiling.partials(),
    };
    Routine {
        scratch: Vec::from_iter((tiling.splits > 1).then_some(partials)),
        ..Routine::default()
    }
}

/// Adds the main kernel to a routine, and the one that sums its slices if there are several.
pub(super) fn end_routine(
    job: Job<'_>,
    tiling: Tiling,
    mut routine: Routine,
    main: Kernel,
) -> Routine {
    routine.kernels.push(main);
    if tiling.splits > 1 {
        routine.kernels.push(finish(job, tiling.splits));
    }
    routine
}

/// Sums each cell's slices in a fixed order. Where they are many, several lanes share a cell.
fn finish(job: Job<'_>, splits: usize) -> Kernel {
    let Job { nest, target, .. } = job;
    let lanes = floor_power(FINISH_LANES.min(target.max_group_size));
    let ways = if target.is_cpu() {
        1
    } else {
        floor_power((splits / 8).min(lanes / 16))
    };
    let across = lanes / ways;
    let cells = Size::Extent(Axis::Row).times(Size::Extent(Axis::Col));
    let builder = job.kernel("sum_slices", lanes);
    let k = &builder;
    k.overlap_launches();
    let epilogue = Epilogue::fused(k, nest);
    let (elem, count) = (nest.body.elem().accumulator(), k.size("cells", &cells));
    let way = if ways == 1 {
        k.int(0)
    } else {
        k.lane() / across
    };
    let cell = (k.group_id().convert(INDEX) * across + k.lane() % across).named("cell");
    let sum = k.var("sum", k.constant(elem, 0.0));
    let add = |term| sum.set(sum.get().binary(crate::Binary::Add, term));
    let is_used = nest.body.triangle.map_or(k.always(), |major| {
        let cols = epilogue.extent(Axis::Col);
        let place = [cell / cols, cell % cols];
        place[major as usize].ge(place[major.other() as usize])
    });
    k.when(cell.lt(count) & is_used, || {
        k.for_unrolled("slice", way..k.int(splits), ways, Unroll::By(8), |slice| {
            add(partials(k, nest).at(slice * count + cell).load(1));
        });
    });
    if ways > 1 {
        let shares = k.shared("shares", elem, lanes).at(k.lane());
        shares.store(sum.get());
        k.barrier();
        k.when(way.eq(0), || {
            (1..ways).for_each(|other| add(shares.at(other * across).load(1)));
        });
    }
    k.when(way.eq(0) & cell.lt(count), || {
        let cols = epilogue.extent(Axis::Col);
        epilogue.write_run(cell / cols, cell % cols, sum.get());
    });
    builder.finish(cells.div_ceil(across))
}
