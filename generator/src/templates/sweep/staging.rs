//! The tiles in shared memory through which `crossing` reads and writes the matrices that run
//! down the columns.

use super::frame::Frame;
use super::tiling::Tiling;
use crate::Elem;
use crate::kernel::ir::{Ptr, Val};
use crate::plan::nest::{Axis, Level, ValueId};
use crate::templates::Job;
use crate::templates::values::{Operands, Values};

/// A tile holds one column after another. Its pitch is odd, so that a row crosses all the banks.
fn pitch(tiling: Tiling) -> usize {
    tiling.block() | 1
}

/// One of a lane's accesses down a column of a tile.
struct Access<'k> {
    /// Where it starts in a shared tile.
    slot: Val<'k>,
    /// Where it starts in a matrix. Past an edge, this is the tile's first row or column.
    row: Val<'k>,
    col: Val<'k>,
    /// Whether it lies inside the matrix.
    live: Val<'k>,
}

/// A value whose tile has been asked for, with the slot and the contents of each access. Those
/// that will pass through shared memory are left as bits.
pub(super) struct Loaded<'k> {
    id: ValueId,
    array: usize,
    accesses: Vec<(Val<'k>, Val<'k>)>,
}

/// A kernel's shared tiles. The whole group calls each method together.
pub(super) struct Staging<'k> {
    operands: Operands<'k>,
    tiling: Tiling,
    /// One for each array that crosses.
    tiles: Vec<(usize, Ptr<'k>)>,
}

impl<'k> Staging<'k> {
    pub fn shared_bytes(job: Job<'_>, tiling: Tiling) -> usize {
        let body = &job.nest.body;
        let bytes = |array: usize| {
            tiling.step() * pitch(tiling) * body.arrays[array].elem.bytes()
                + job.target.vector_bytes
        };
        body.crossing_arrays().map(bytes).sum()
    }

    pub fn new(operands: Operands<'k>, tiling: Tiling) -> Self {
        let (body, len) = (&operands.nest.body, tiling.step() * pitch(tiling));
        let tile = |array: usize| {
            let elem = body.arrays[array].elem;
            (array, operands.k.shared("tile", elem, len))
        };
        Self {
            operands,
            tiling,
            tiles: body.crossing_arrays().map(tile).collect(),
        }
    }

    fn tile(&self, array: usize) -> Ptr<'k> {
        let tile = self.tiles.iter().find(|(staged, _)| *staged == array);
        tile.expect("the array crosses").1
    }

    /// This lane's accesses in the tile whose first row and column are `top` and `left`.
    /// Neighbouring lanes take neighbouring places in a column.
    fn accesses(&self, [top, left]: [Val<'k>; 2]) -> Vec<Access<'k>> {
        let (operands, tiling) = (self.operands, self.tiling);
        let inside = |axis, first: Val<'k>, len: usize| {
            let rest = operands.extent(axis) - first;
            rest.at_most(len).convert(Elem::I32)
        };
        let height = inside(Axis::Row, top, tiling.block()).named("height");
        let breadth = match tiling.lanes {
            1 => operands.k.int(tiling.width),
            _ => inside(Axis::Col, left, tiling.step()).named("breadth"),
        };
        let (lane, lanes) = (operands.k.lane(), tiling.group_size());
        let per_col = tiling.block() / tiling.width;
        let access = |n: usize| {
            // The first form shows the compiler that all of a lane's accesses share their rows.
            let (down, j) = if lanes.is_multiple_of(per_col) {
                (lane % per_col, lane / per_col + n * lanes / per_col)
            } else {
                ((lane + n * lanes) % per_col, (lane + n * lanes) / per_col)
            };
            let i = down * tiling.width;
            Access {
                slot: j * pitch(tiling) + i,
                row: top + i.lt(height).select(i, 0),
                col: left + j.lt(breadth).select(j, 0),
                live: i.lt(height) & j.lt(breadth),
            }
        };
        (0..tiling.rows).map(access).collect()
    }

    /// Where this lane's cells of its `n`th row start in an array's tile.
    fn cells(&self, array: usize, frame: &Frame<'k>, n: usize) -> Ptr<'k> {
        let (tiling, tile) = (self.tiling, self.tile(array));
        tile.at(frame.lane * (tiling.width * pitch(tiling)) + frame.row_lane)
            .at(n * tiling.row_lanes)
    }

    /// Issues this lane's loads for the tile at `corner`, of these values and their arrays.
    pub fn load(&self, corner: [Val<'k>; 2], loads: &[(ValueId, usize)]) -> Vec<Loaded<'k>> {
        let accesses = self.accesses(corner);
        let load = |&(id, array): &(ValueId, usize)| {
            let read = |access: &Access<'k>| {
                let place = self.operands.element(array, access.row, access.col);
                match self.tiling.group_size() {
                    1 => (access.slot, place.load(self.tiling.width)),
                    _ => (access.slot, place.load_bits(self.tiling.width)),
                }
            };
            let accesses = accesses.iter().map(read).collect();
            Loaded {
                id,
                array,
                accesses,
            }
        };
        loads.iter().map(load).collect()
    }

    /// Hands what the group has loaded to the lanes that work on it. `cells` has an entry for
    /// each of this lane's rows.
    pub fn deliver(&self, loaded: Vec<Loaded<'k>>, frame: &Frame<'k>, cells: &mut [Values<'k>]) {
        let k = self.operands.k;
        if self.tiling.group_size() == 1 {
            return self.turn_in_registers(&loaded, cells);
        }
        // Other lanes may still be reading the tile before this one.
        k.barrier();
        for value in &loaded {
            for &(slot, bits) in &value.accesses {
                for (n, element) in bits.elements().into_iter().enumerate() {
                    self.tile(value.array).at(slot).at(n).store_bits(element);
                }
            }
        }
        k.barrier();
        for (n, cell) in cells.iter_mut().enumerate() {
            for value in &loaded {
                let first = self.cells(value.array, frame, n);
                let stride = k.int(pitch(self.tiling));
                cell.set(value.id, first.gather(self.tiling.width, stride));
            }
        }
    }

    /// A lone lane has loaded the whole tile itself, one column after another.
    fn turn_in_registers(&self, loaded: &[Loaded<'k>], cells: &mut [Values<'k>]) {
        for value in loaded {
            let accesses = value.accesses.iter();
            let elements: Vec<_> = accesses.flat_map(|(_, run)| run.elements()).collect();
            for (n, cell) in cells.iter_mut().enumerate() {
                let row = elements.iter().copied().skip(n).step_by(self.tiling.rows);
                cell.set(value.id, Val::pack(&row.collect::<Vec<_>>()));
            }
        }
    }

    /// Writes the tile at `corner` of each target that crosses. A lane puts its cells in the
    /// slots that it alone has read, so it need not wait first.
    pub fn store(&self, corner: [Val<'k>; 2], frame: &Frame<'k>, cells: &mut [Values<'k>]) {
        let (k, body, width) = (self.operands.k, &self.operands.nest.body, self.tiling.width);
        let stores: Vec<_> = (body.stores_at(Level::Cell))
            .filter(|store| body.crosses(store.array))
            .collect();
        if stores.is_empty() {
            return;
        }
        for (n, cell) in cells.iter_mut().enumerate() {
            for store in &stores {
                let value = cell.get(store.value).splat(width);
                let first = self.cells(store.array, frame, n);
                first.scatter(value, k.int(pitch(self.tiling)));
            }
        }
        k.barrier();
        for access in self.accesses(corner) {
            k.when(access.live, || {
                for store in &stores {
                    let first = self.tile(store.array).at(access.slot);
                    let bits: Vec<_> = (0..width).map(|n| first.at(n).load_bits(1)).collect();
                    let place = self.operands.element(store.array, access.row, access.col);
                    place.store_bits(Val::pack(&bits));
                }
            });
        }
    }
}
