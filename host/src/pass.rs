//! Passes: straight-line code that is run on one tile after another.

use vcl_generator::plan::nest::{Axis, Body, Level, Op, Store, Value, ValueId};
use vcl_generator::{Binary, Elem};

use crate::fused::{self, Fused};
use crate::lane::with_types;
use crate::memory::{Places, Slot};
use crate::registers::{Registers, SPARES};
use crate::tile::{self, Extent, Tile};
use crate::{Region, elementwise, indirect, pieces, reduce, scatter};

/// What is computed in one visit to the positions of a level.
pub(crate) struct Pass {
    pub level: Level,
    /// Its reductions to which every column contributes.
    pub across_columns: Vec<ValueId>,
    /// The matrix product that must be in memory before it runs.
    pub product: Option<ValueId>,
    pub steps: Vec<Step>,
    pub registers: usize,
}

pub(crate) struct Step {
    pub action: Action,
    /// The steps whose tiles it takes.
    pub args: Vec<usize>,
    /// Where it may put its own tile.
    pub register: usize,
    /// An array that only this step's tile is written to, and that is no longer read. Where the tile
    /// is contiguous in it, the step computes it there and saves a copy.
    destination: Option<usize>,
}

#[derive(Clone, Copy)]
pub(crate) enum Action {
    /// Borrows a tile from memory if it can.
    Read(ValueId),
    /// Copies its argument, which a store is about to overwrite.
    Copy(Elem),
    Compute(ValueId),
    /// Computes a [`Fused::Scaled`] value.
    AddScaled(ValueId),
    /// Adds its argument, or the product of its two, to a reduction.
    Reduce(ValueId),
    /// Stores its first argument, at the offsets of any second, and where any third holds.
    Write(Slot),
}

pub(crate) struct PassBuilder<'a> {
    body: &'a Body,
    pass: Pass,
    /// The step that gives each value's tile. Empty until there is a step.
    step_of: Vec<Option<usize>>,
}

impl<'a> PassBuilder<'a> {
    pub fn new(body: &'a Body, level: Level) -> Self {
        Self {
            body,
            pass: Pass {
                level,
                across_columns: Vec::new(),
                product: None,
                steps: Vec::new(),
                registers: SPARES,
            },
            step_of: Vec::new(),
        }
    }

    fn push(&mut self, action: Action, args: Vec<usize>) -> usize {
        self.step_of.resize(self.body.values.len(), None);
        let step = self.pass.steps.len();
        if let Action::Read(id) | Action::Compute(id) | Action::AddScaled(id) = action {
            self.step_of[id.0] = Some(step);
        }
        self.pass.steps.push(Step {
            action,
            args,
            register: 0,
            destination: None,
        });
        step
    }

    fn tile_of(&mut self, id: ValueId) -> usize {
        if matches!(self.body[id].op, Op::Product { .. }) {
            self.pass.product = Some(id);
        }
        let known = self.step_of.get(id.0).copied().flatten();
        known.unwrap_or_else(|| self.push(Action::Read(id), Vec::new()))
    }

    pub fn compute(&mut self, id: ValueId, fused: Option<Fused>, kept: bool) {
        let (value, own) = (self.body[id], self.body[id].op.operands());
        let operands = fused.as_ref().map_or(&own[..], Fused::operands);
        let args = operands.iter().map(|&id| self.tile_of(id)).collect();
        if let Op::Reduce { .. } = value.op {
            self.push(Action::Reduce(id), args);
            if !value.level.varies(Axis::Col) {
                self.pass.across_columns.push(id);
            }
        } else {
            let action = match fused {
                Some(_) => Action::AddScaled(id),
                None => Action::Compute(id),
            };
            let step = self.push(action, args);
            if kept {
                self.push(Action::Write(Slot::Value(id)), vec![step]);
            }
        }
    }

    /// Adds the stores, which come after every read.
    pub fn store(&mut self, stores: Vec<Store>) {
        let mut source = |id: ValueId| {
            let (step, value) = (self.tile_of(id), self.body[id]);
            match value.op {
                Op::Load(array) if self.body.writes(array) => {
                    self.push(Action::Copy(value.elem), vec![step])
                }
                _ => step,
            }
        };
        let sources = stores
            .iter()
            .map(|store| Vec::from_iter(store.operands().map(&mut source)));
        let sources: Vec<_> = sources.collect();
        for (store, args) in stores.iter().zip(sources) {
            let (source, elem) = (
                &mut self.pass.steps[args[0]],
                self.body.arrays[store.array].elem,
            );
            if matches!(source.action, Action::Compute(_) | Action::AddScaled(_))
                && !elem.is_half()
                && store.offset.is_none()
            {
                source.destination = Some(store.array);
            }
            self.push(Action::Write(Slot::Array(store.array)), args);
        }
    }

    /// Assigns registers, each of which is used again once its tile is dead.
    pub fn finish(self) -> Pass {
        let mut pass = self.pass;
        let mut last_use = vec![0; pass.steps.len()];
        for (index, step) in pass.steps.iter().enumerate() {
            step.args.iter().for_each(|&arg| last_use[arg] = index);
        }
        for (read, &last) in last_use.iter().enumerate() {
            let Action::Read(id) = pass.steps[read].action else {
                continue;
            };
            // Of the steps that use a borrowed tile, only the last can write over it, and only `AddScaled` does so safely.
            let is_in_place = matches!(pass.steps[last].action, Action::AddScaled(_));
            for step in &mut pass.steps[..=last - usize::from(is_in_place)] {
                step.destination
                    .take_if(|array| self.body[id].op == Op::Load(*array));
            }
        }
        let mut free = Vec::new();
        for index in 0..pass.steps.len() {
            let (earlier, rest) = pass.steps.split_at_mut(index);
            let step = &mut rest[0];
            if !matches!(step.action, Action::Reduce(_) | Action::Write(_)) {
                step.register = free.pop().unwrap_or(pass.registers);
                pass.registers = pass.registers.max(step.register + 1);
            }
            for &arg in &step.args {
                if last_use[arg] == index {
                    // The same argument may come twice.
                    last_use[arg] = 0;
                    free.push(earlier[arg].register);
                }
            }
        }
        pass
    }
}

impl Pass {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Runs over a region, which no other thread is working on, in tiles of at most `most`.
    pub fn run(&self, memory: &Places<'_>, region: &Region, most: Extent) {
        let registers = Registers::new(self.registers, most.area());
        let spares = registers.spares();
        let mut tiles = vec![Tile::NONE; self.steps.len()];
        for rows in pieces(region.rows.clone(), most.height) {
            for cols in pieces(region.cols.clone(), most.width) {
                let rows = rows.clone();
                let at = Region { rows, cols };
                for (index, step) in self.steps.iter().enumerate() {
                    let mut args = [Tile::NONE; 3];
                    for (arg, &source) in args.iter_mut().zip(&step.args) {
                        *arg = tiles[source];
                    }
                    let args = &args[..step.args.len()];
                    let place = step
                        .destination
                        .map(|array| memory.place(Slot::Array(array)));
                    let out = match place {
                        Some(place) if at.extent().is_dense(place.strides) => place.start(&at),
                        _ => registers.at(step.register),
                    };
                    // SAFETY: `memory` covers the region. A register holds a whole tile of any
                    // type, and is not given to a step while another's tile in it is live.
                    tiles[index] = unsafe { step.action.apply(memory, &at, args, out, spares) };
                }
            }
        }
    }
}

impl Action {
    /// # Safety
    ///
    /// `memory` and `args` cover `at`. `out` and `spares` are distinct from them and from each
    /// other, and each has room for a tile. For [`Action::AddScaled`], `out` may be an argument.
    pub unsafe fn apply(
        self,
        memory: &Places<'_>,
        at: &Region,
        args: &[Tile],
        out: *mut u8,
        spares: [*mut u8; SPARES],
    ) -> Tile {
        let (body, extent) = (memory.body(), at.extent());
        // SAFETY: passed on from the caller; the body's types are those of the tiles.
        unsafe {
            match self {
                Self::Read(id) => return tile::read(memory.place(Slot::Value(id)), at, out),
                Self::Copy(elem) => args[0].copy(elem, extent, out),
                Self::Compute(id) => match body[id].op {
                    Op::Gather { array, .. } => {
                        let (place, guard) = (memory.place(Slot::Array(array)), args.get(1));
                        indirect::gather(place, at, args[0], guard.copied(), out);
                    }
                    Op::Check { array, .. } => {
                        indirect::check(memory.place(Slot::Array(array)), at, args[0], args[1]);
                        args[0].copy(Elem::Bool, extent, out);
                    }
                    _ => elementwise::compute(body, id, at, args, out, spares),
                },
                Self::AddScaled(id) => {
                    let Value { op, elem, .. } = body[id];
                    let [y, x] = [0, 2].map(|k| args[k].spread(elem, extent, spares[k]));
                    with_types!(elem, T => {
                        let a = args[1].row::<T>(0).read();
                        let a = if matches!(op, Op::Binary(Binary::Sub, ..)) { -a } else { a };
                        fused::add_scaled(extent, y, a, x, out.cast());
                    }; F32 = f32, F64 = f64);
                }
                Self::Reduce(id) => reduce::accumulate(memory, id, at, args, spares),
                Self::Write(slot) if args.len() > 1 && body.scatter.is_some_and(|it| it.sums) => {
                    scatter::add([slot, Slot::Lost].map(|slot| memory.place(slot)), at, args);
                }
                Self::Write(slot) if args.len() > 1 => {
                    indirect::scatter(
                        memory.place(slot),
                        at,
                        args[1],
                        args.get(2).copied(),
                        args[0],
                    );
                }
                Self::Write(slot) => tile::write(memory.place(slot), at, args[0], spares[0]),
            }
        }
        Tile::dense(out, extent)
    }
}
