//! Turns drafts into nests: drops what nobody reads, simplifies domains, and assigns
//! temporaries.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::draft::Draft;
use super::{Plan, Step, Temporary};
use crate::plan::nest::{Array, Axis, Level, Op, ValueId};
use crate::program::number::Input;
use crate::{Nest, Program, Storage};

pub(super) fn finish(program: &Program, mut drafts: Vec<Draft>) -> Plan {
    let mut read = HashSet::new();
    for draft in drafts.iter_mut().rev() {
        let wanted =
            |storage: Storage| !matches!(storage, Storage::Temporary(_)) || read.contains(&storage);
        draft
            .body
            .stores
            .retain(|store| wanted(draft.accesses[store.array].view.storage));
        compact(draft);
        read.extend(draft.accesses.iter().map(|access| access.view.storage));
    }
    drafts.retain(|draft| !draft.body.stores.is_empty());
    let temporaries = assign_temporaries(&mut drafts);

    let step = |(index, mut draft): (usize, Draft)| {
        orient_product(&mut draft);
        flatten(&mut draft);
        Step {
            split: draft.split.filter(|_| index > 0),
            nest: nest(program, draft),
        }
    };
    Plan {
        steps: drafts.into_iter().enumerate().map(step).collect(),
        temporaries,
    }
}

/// Keeps the items whose flag is set, and gives each old position's new one.
fn retain<T>(items: &mut Vec<T>, keep: &[bool]) -> Vec<usize> {
    let mut flags = keep.iter();
    items.retain(|_| flags.next() == Some(&true));
    keep.iter()
        .scan(0, |next, &kept| {
            Some(std::mem::replace(next, *next + usize::from(kept)))
        })
        .collect()
}

/// Drops the values, arrays and inputs that reach no store.
fn compact(draft: &mut Draft) {
    let body = &mut draft.body;
    let mut live = vec![false; body.values.len()];
    let mut live_arrays = vec![false; body.arrays.len()];
    let mut live_inputs = vec![false; draft.inputs.len()];
    for store in &body.stores {
        (live[store.value.0], live_arrays[store.array]) = (true, true);
    }
    for (index, value) in body.values.iter().enumerate().rev() {
        match value.op {
            _ if !live[index] => {}
            Op::Load(array) => live_arrays[array] = true,
            Op::Product { a, b } => (live_arrays[a], live_arrays[b]) = (true, true),
            Op::Input(input) => live_inputs[input] = true,
            op => op
                .operands()
                .iter()
                .for_each(|operand| live[operand.0] = true),
        }
    }

    let values = retain(&mut body.values, &live);
    let arrays = retain(&mut body.arrays, &live_arrays);
    let inputs = retain(&mut draft.inputs, &live_inputs);
    retain(&mut draft.accesses, &live_arrays);
    for value in &mut body.values {
        value.op = match value.op {
            Op::Load(array) => Op::Load(arrays[array]),
            Op::Product { a, b } => Op::Product {
                a: arrays[a],
                b: arrays[b],
            },
            Op::Input(input) => Op::Input(inputs[input]),
            op => op.map(|operand| ValueId(values[operand.0])),
        };
    }
    for store in &mut body.stores {
        (store.array, store.value) = (arrays[store.array], ValueId(values[store.value.0]));
    }
}

/// Numbers the temporaries that remain, reusing each one's memory after its last reader.
fn assign_temporaries(drafts: &mut [Draft]) -> Vec<Temporary> {
    let mut last_use = HashMap::new();
    for (index, draft) in drafts.iter().enumerate() {
        last_use.extend(
            draft
                .accesses
                .iter()
                .map(|access| (access.view.storage, index)),
        );
    }
    let mut temporaries = Vec::new();
    let mut assigned = HashMap::new();
    let mut free = HashMap::<_, Vec<usize>>::new();
    for (index, draft) in drafts.iter_mut().enumerate() {
        let mut ending = Vec::new();
        for access in draft
            .accesses
            .iter_mut()
            .filter(|access| matches!(access.view.storage, Storage::Temporary(_)))
        {
            // The first access is the store, which covers the whole temporary.
            let (elem, len) = (access.view.elem, access.view.shape.count());
            let slot = *assigned.entry(access.view.storage).or_insert_with(|| {
                free.entry((elem, len))
                    .or_default()
                    .pop()
                    .unwrap_or_else(|| {
                        temporaries.push(Temporary { elem, len });
                        temporaries.len() - 1
                    })
            });
            if last_use[&access.view.storage] == index && !ending.contains(&slot) {
                ending.push(slot);
            }
            access.view.storage = Storage::Temporary(slot);
        }
        for slot in ending {
            free.entry((temporaries[slot].elem, temporaries[slot].len))
                .or_default()
                .push(slot);
        }
    }
    temporaries
}

/// Computes a column-major product as its transpose, `(A * B).t() = B.t() * A.t()`.
fn orient_product(draft: &mut Draft) {
    let preference: isize = draft
        .body
        .stores
        .iter()
        .map(|store| draft.accesses[store.array].preference())
        .sum();
    if draft.body.factors().is_none() || preference >= 0 {
        return;
    }
    let turn = |level: &mut Level| {
        *level = match *level {
            Level::Row => Level::Col,
            Level::Col => Level::Row,
            other => other,
        }
    };
    draft.extents.reverse();
    draft
        .accesses
        .iter_mut()
        .for_each(|access| access.strides.reverse());
    draft
        .body
        .arrays
        .iter_mut()
        .for_each(|array| turn(&mut array.level));
    for value in &mut draft.body.values {
        turn(&mut value.level);
        match &mut value.op {
            Op::Position(axis) => *axis = axis.other(),
            Op::Product { a, b } => std::mem::swap(a, b),
            _ => {}
        }
    }
}

/// Runs over matrices that have no gaps, and need no row or column, as over one long vector.
fn flatten(draft: &mut Draft) {
    let [rows, cols] = draft.extents;
    let lined = |level: Level| matches!(level, Level::Row | Level::Col);
    let dense =
        |strides: [usize; 2]| (rows < 2 || strides[0] == cols) && (cols < 2 || strides[1] == 1);
    let flat = draft.body.rank == 2
        && draft.body.factors().is_none()
        && !draft.body.values.iter().any(|value| {
            lined(value.level) || matches!(value.op, Op::Reduce { over, .. } if lined(over))
        })
        && draft.accesses.iter().all(|access| {
            access.level == Level::Uniform || (access.level == Level::Cell && dense(access.strides))
        });
    if flat {
        (draft.body.rank, draft.extents) = (1, [1, rows.saturating_mul(cols)]);
        draft
            .accesses
            .iter_mut()
            .filter(|access| access.level == Level::Cell)
            .for_each(|access| access.strides = [0, 1]);
    }
}

fn nest(program: &Program, mut draft: Draft) -> Nest {
    let mut arrays = Vec::new();
    for (access, ty) in draft.accesses.iter().zip(&mut draft.body.arrays) {
        // An axis of one element has a stride of 0 here, and may be called contiguous.
        let mut strides = access.strides;
        let varying = [Axis::Col, Axis::Row]
            .into_iter()
            .filter(|&axis| ty.level.varies(axis));
        let mut contiguous = varying.clone().filter(|&axis| strides[axis as usize] == 1);
        ty.unit = contiguous.next().or_else(|| {
            let mut short = varying.filter(|&axis| strides[axis as usize] == 0);
            short.find(|&axis| access.factor || axis == Axis::Col || ty.level == Level::Row)
        });
        ty.unit.inspect(|&axis| strides[axis as usize] = 1);
        let storage = access.view.storage;
        arrays.push(Array {
            storage,
            offset: access.view.offset,
            strides,
            name: program.name_of(storage).into(),
        });
    }
    let named = |input: Input| match input {
        Input::Given(index) => (input, program.number_names[index].as_str().into()),
        Input::Derived(_) => (input, "size".into()),
    };
    Nest {
        body: Arc::new(draft.body),
        rows: draft.extents[0],
        cols: draft.extents[1],
        depth: draft.depth,
        arrays,
        inputs: draft.inputs.into_iter().map(named).collect(),
        statements: draft
            .statements
            .iter()
            .map(|&index| program.statements[index].text.as_str().into())
            .collect(),
    }
}
