//! Turns drafts into nests: drops what nobody reads, simplifies domains, and assigns
//! temporaries.

use std::collections::{BTreeMap, HashSet};

use super::access::{Access, Axes, Reach};
use super::draft::Draft;
use super::graph::Graph;
use super::steps::{Loop, Plan, Step};
use super::task::Entries;
use super::{aside, temporaries};
use crate::plan::nest::{
    Along, Array, Axis, Level, MAX_EXACT, Merged, MergedIndex, NestPattern, Op, Term, Value,
    ValueId,
};
use crate::program::number::Input;
use crate::program::{Action, sparse};
use crate::{Elem, Nest, Number, Program, Storage, View};

pub(super) fn finish(graph: &Graph<'_>, mut drafts: Vec<Draft>) -> Plan {
    let (program, mut read) = (graph.program, HashSet::new());
    for draft in drafts.iter_mut().rev() {
        let wanted =
            |storage: Storage| !matches!(storage, Storage::Temporary(_)) || read.contains(&storage);
        draft
            .body
            .stores
            .retain(|store| wanted(draft.accesses[store.array].view.storage));
        if !draft.body.stores.is_empty() {
            compact(draft);
            read.extend(draft.accesses.iter().map(|access| access.view.storage));
        }
    }
    drafts.retain(|draft| !draft.body.stores.is_empty());
    let ends = aside::settle(&mut drafts);
    let temporaries = temporaries::assign(program, &mut drafts, &ends);
    let loops = loops(program, &drafts);
    let step = |(index, mut draft): (usize, Draft)| {
        if draft.share_shifted_views(graph) {
            compact(&mut draft);
        }
        orient_product(&mut draft);
        add_tables(program, &mut draft);
        add_guards(program, &mut draft);
        Step {
            split: draft.split.filter(|_| index > 0),
            timing: draft.timing,
            nest: nest(program, draft),
        }
    };
    Plan {
        steps: drafts.into_iter().enumerate().map(step).collect(),
        temporaries,
        loops,
    }
}

/// The trips and the flag of the loop that a statement starts.
fn head(program: &Program, statement: usize) -> (u64, Option<View>) {
    match program.statements[statement].action {
        Action::Loop { trips, stop } => (trips, stop),
        _ => unreachable!("it starts a loop"),
    }
}

fn loops(program: &Program, drafts: &[Draft]) -> Vec<Loop> {
    let mut spans = BTreeMap::new();
    for (index, draft) in drafts.iter().enumerate() {
        for &statement in draft.scope.loops.iter() {
            spans.entry(statement).or_insert(index..index).end = index + 1;
        }
    }
    let describe = |(statement, steps)| {
        let (trips, stop) = head(program, statement);
        let stop = stop.map(|flag| match flag.storage {
            Storage::Variable(variable) => variable,
            _ => unreachable!("a flag is a variable"),
        });
        let text = program.statements[statement].text.clone();
        Loop {
            steps,
            trips,
            stop,
            text,
        }
    };
    spans.into_iter().map(describe).collect()
}

/// Gives a sparse nest the tables of its format.
fn add_tables(program: &Program, draft: &mut Draft) {
    let (Some(Entries { pattern, format }), Some(encoding)) = (draft.over, draft.body.pattern)
    else {
        return;
    };
    let structure = program.structure(pattern);
    for table in encoding.tables() {
        let view = sparse::table(pattern, &structure, format, table);
        draft.array(draft.access(view, Axes::new(), Reach::Table));
        draft.body.tables += 1;
    }
}

/// Has a nest test the flags of the loops around it.
fn add_guards(program: &Program, draft: &mut Draft) {
    for &statement in draft.scope.loops.clone().iter() {
        if let (_, Some(flag)) = head(program, statement) {
            draft.array(draft.access(flag, Axes::new(), Reach::Guard));
            draft.body.guards += 1;
        }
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
    let live = body.sources(body.roots());
    let mut live_arrays = vec![false; body.arrays.len()];
    let mut live_inputs = vec![false; draft.inputs.len()];
    body.stores
        .iter()
        .for_each(|store| live_arrays[store.array] = true);
    for (value, _) in body.values.iter().zip(&live).filter(|(_, live)| **live) {
        value
            .op
            .arrays()
            .into_iter()
            .for_each(|array| live_arrays[array] = true);
        if let Op::Input(input) = value.op {
            live_inputs[input] = true;
        }
    }
    let is_product =
        |(value, &live): (&Value, &bool)| live && matches!(value.op, Op::Product { .. });
    if !body.values.iter().zip(&live).any(is_product) {
        body.adjustments = Default::default();
    }
    for adjustment in body.adjustments.iter().flatten() {
        live_arrays[adjustment.array] = true;
    }
    let values = retain(&mut body.values, &live);
    let arrays = retain(&mut body.arrays, &live_arrays);
    let inputs = retain(&mut draft.inputs, &live_inputs);
    retain(&mut draft.accesses, &live_arrays);
    let moved = |id: ValueId| ValueId(values[id.0]);
    for value in &mut body.values {
        value.op = match value.op {
            Op::Input(input) => Op::Input(inputs[input]),
            op => op.map(moved).map_arrays(|array| arrays[array]),
        };
    }
    for store in &mut body.stores {
        store.array = arrays[store.array];
        (store.value, store.offset) = (moved(store.value), store.offset.map(moved));
        store.guard = store.guard.map(moved);
    }
    for adjustment in body.adjustments.iter_mut().flatten() {
        adjustment.array = arrays[adjustment.array];
    }
    body.segment = body.segment.map(|ends| ends.map(moved));
    draft.positions = draft
        .positions
        .map(|it| it.filter(|id| live[id.0]).map(moved));
    body.scatter
        .iter_mut()
        .for_each(|it| it.index = moved(it.index));
}

/// Computes a column-major product as its transpose, `(A * B).t() = B.t() * A.t()`.
fn orient_product(draft: &mut Draft) {
    let preference: isize = draft
        .body
        .stores
        .iter()
        .map(|store| draft.accesses[store.array].preference(&draft.domain))
        .sum();
    if draft.body.factors().is_none() || draft.over.is_some() || preference >= 0 {
        return;
    }
    let turn = |level: &mut Level| {
        *level = match *level {
            Level::Row => Level::Col,
            Level::Col => Level::Row,
            other => other,
        }
    };
    for access in &mut draft.accesses {
        draft.domain.turn(&mut access.strides);
    }
    draft.domain = draft.domain.turned();
    draft.unfolded.reverse();
    draft.body.adjustments.reverse();
    draft.body.triangle = draft.body.triangle.map(Axis::other);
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

/// Whether a nest's matrices have no gaps and need no row or column, so that it can run over them
/// as over one long vector.
fn is_flat(draft: &Draft) -> bool {
    let (body, domain) = (&draft.body, &draft.domain);
    let [rows, cols] = Axis::BOTH.map(|axis| domain.extent(axis));
    let lined = |level: Level| matches!(level, Level::Row | Level::Col);
    let dense = |access: &Access| {
        let [down, across] = Axis::BOTH.map(|axis| access.stride(domain, axis));
        (rows < 2 || down == Some(cols)) && (cols < 2 || across == Some(1))
    };
    body.rank == 2
        && body.batch == 0
        && body.factors().is_none()
        && body.pattern.is_none()
        && !body.is_collective()
        && body.panel().is_none()
        && body.lines.is_none()
        && !body.values.iter().any(|value| {
            lined(value.level) || matches!(value.op, Op::Reduce { over, .. } if lined(over))
        })
        && draft.accesses.iter().all(|access| {
            access.level == Level::Uniform || (access.level == Level::Cell && dense(access))
        })
}

/// Describes the indices of a sweep that computes offsets, and adds their extents to its inputs.
fn merged(draft: &mut Draft, arrays: &[Array]) -> Option<Merged> {
    let (body, domain) = (&draft.body, draft.domain);
    let is_plain = body.pattern.is_none() && body.segment.is_none() && !body.is_collective();
    if body.rank != 2
        || !is_plain
        || body.panel().is_some()
        || body.lines.is_some()
        || !body.is_indirect()
    {
        return None;
    }
    let indices = Axis::BOTH.map(|axis| {
        let is_reduced = body.reduces_to(axis.other().level());
        let describe = |index: usize| {
            let extent = domain.extents[index];
            let is_exact = is_reduced && extent <= MAX_EXACT;
            draft
                .inputs
                .push(Input::Derived(Number::from_i128(Elem::U64, extent as i128)));
            MergedIndex {
                value: draft.positions[index],
                extent: draft.inputs.len() - 1,
                least: if is_exact {
                    extent
                } else {
                    extent.checked_ilog2().map_or(0, |it| 1 << it.min(3))
                },
                is_exact,
            }
        };
        domain.indices(axis).map(describe).collect()
    });
    let is_still = arrays
        .iter()
        .map(|array| array.strides.map(|stride| stride == 0))
        .collect();
    Some(Merged { indices, is_still })
}

/// Describes the unfolded factors, and adds the numbers that place their elements to the inputs.
fn add_unfolded(draft: &mut Draft) {
    for side in 0..2 {
        let (Some(unfolded), Some(arrays)) = (&draft.unfolded[side], draft.body.factors()) else {
            continue;
        };
        let outer = Axis::BOTH[side];
        draft.body.arrays[arrays[side]].unit = Some(match unfolded.densest() {
            Along::Outer => outer,
            Along::Depth => outer.other(),
        });
        draft.body.unfolded[side] = Some(unfolded.map(|number| match number {
            0 => Term::Zero,
            1 => Term::One,
            _ => {
                draft
                    .inputs
                    .push(Input::Derived(Number::from_i128(Elem::I64, number.into())));
                Term::Input(draft.inputs.len() - 1)
            }
        }));
    }
}

fn nest(program: &Program, mut draft: Draft) -> Nest {
    let (flat, domain) = (is_flat(&draft), draft.domain);
    let mut extents = Axis::BOTH.map(|axis| domain.extent(axis));
    if flat {
        (draft.body.rank, extents) = (1, [1, extents[0].saturating_mul(extents[1])]);
    }
    let mut arrays = Vec::new();
    let domains = Vec::from_iter(draft.accesses.iter().map(|it| draft.domain_of(it)));
    [draft.body.deep_arrays, draft.body.inner_arrays] = Axis::BOTH.map(|axis| {
        (0..domains.len())
            .filter(|&array| draft.accesses[array].inner == Some(axis))
            .collect()
    });
    let inner_extent = draft.inner_extent();
    for ((access, ty), domain) in draft
        .accesses
        .iter()
        .zip(&mut draft.body.arrays)
        .zip(domains)
    {
        let mut extents = extents;
        access
            .inner
            .inspect(|&axis| extents[axis as usize] = inner_extent);
        let even = match flat && ty.level == Level::Cell {
            true => [Some(0), Some(1)],
            false => Axis::BOTH.map(|axis| access.stride(&domain, axis)),
        };
        let varying = [Axis::Col, Axis::Row]
            .into_iter()
            .filter(|&axis| ty.level.varies(axis));
        let with_stride = |stride| {
            varying
                .clone()
                .filter(move |&axis| even[axis as usize] == Some(stride))
        };
        // An axis of one element has a stride of 0 here, and may be called contiguous.
        let short = |&axis: &Axis| {
            let innermost = axis == Axis::Col || ty.level == Level::Row;
            access.reach == Reach::Factor
                || access.reach != Reach::Entries && innermost && extents[axis as usize] < 2
        };
        ty.unit = with_stride(1).next().or_else(|| with_stride(0).find(short));
        let mut strides = even.map(Option::unwrap_or_default);
        ty.unit.inspect(|&axis| strides[axis as usize] = 1);
        arrays.push(Array {
            storage: match access.view.storage {
                Storage::Variable(variable) => Storage::Temporary(variable),
                other => other,
            },
            offset: access.view.offset,
            strides,
            batch_strides: access.strides[domain.batch()].to_vec(),
            indexed: access.indexed(&domain),
            name: program.name_of(access.view.storage).into(),
        });
    }
    draft.body.merged = merged(&mut draft, &arrays);
    add_unfolded(&mut draft);
    let named = |input: Input| match input {
        Input::Given(index) => (input, program.number_names[index].as_str().into()),
        Input::Derived(_) => (input, "size".into()),
    };
    let text = |&index: &usize| program.statements[index].text.clone();
    let statements: Vec<_> = draft.statements.iter().map(text).collect();
    let can_fault = arrays.iter().any(|array| array.storage == Storage::Fault);
    Nest {
        suspects: match can_fault {
            true => program.suspects_among(&statements),
            false => Vec::new(),
        },
        body: draft
            .body
            .validate()
            .expect("the planner keeps a body's guarantees"),
        batch: domain.extents[domain.batch()].to_vec(),
        rows: extents[0],
        cols: extents[1],
        depth: draft.depth,
        pattern: draft
            .over
            .map(|it| NestPattern::of(&program.structure(it.pattern))),
        arrays,
        inputs: draft.inputs.into_iter().map(named).collect(),
        statements,
    }
}
