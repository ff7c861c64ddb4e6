//! Work-item functions, such as `get_global_id` and `threadIdx.x`.

use std::mem::offset_of;

use super::{Item, builtin_name};
use crate::dynamic::edit::Builder;
use crate::ir::{Opcode, Predicate, Value};

/// What a work-group function is told of its launch. The fourth element of each array answers for
/// any dimension past the third.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Geometry {
    pub group_size: [u64; 4],
    pub groups: [u64; 4],
    pub group_id: [u64; 4],
    pub dimensions: u64,
    pub global_offset: [u64; 4],
}

/// Where the global offset comes from.
#[derive(Clone, Copy)]
pub enum GlobalOffset {
    /// There is none, and the caller's [`Geometry`] may end before that field.
    Zero,
    FromGeometry,
}

#[derive(Clone, Copy)]
enum Query {
    LocalId,
    GlobalId,
    GlobalSize,
    GlobalOffset,
    /// The global id without the global offset.
    GridIndex,
    /// One of the arrays of [`Geometry`], by its offset.
    Field(usize),
    Dimensions,
    LocalLinearId,
    GlobalLinearId,
    LaneId,
    Constant(u64),
}

const GROUP_SIZE: Query = Query::Field(offset_of!(Geometry, group_size));
const GROUPS: Query = Query::Field(offset_of!(Geometry, groups));
const GROUP_ID: Query = Query::Field(offset_of!(Geometry, group_id));

/// The query that a built-in makes, and its dimension if the name holds one.
fn query(name: &str) -> Option<(Query, u64)> {
    let register = name.strip_prefix("llvm.nvvm.read.ptx.sreg.");
    let (name, dimension) = match register.map(|register| (register, register.split_once('.'))) {
        Some((_, Some((register, axis)))) => (register, "xyz".find(axis)? as u64),
        Some((register, None)) => (register, 0),
        None => (name.starts_with("get_").then_some(name)?, 0),
    };
    let query = match name {
        "get_local_id" | "tid" => Query::LocalId,
        "get_local_size" | "get_enqueued_local_size" | "ntid" => GROUP_SIZE,
        "get_group_id" | "ctaid" => GROUP_ID,
        "get_num_groups" | "nctaid" => GROUPS,
        "get_global_id" => Query::GlobalId,
        "get_global_size" => Query::GlobalSize,
        "get_global_offset" => Query::GlobalOffset,
        "get_work_dim" => Query::Dimensions,
        "get_local_linear_id" => Query::LocalLinearId,
        "get_global_linear_id" => Query::GlobalLinearId,
        "laneid" => Query::LaneId,
        "warpsize" => Query::Constant(32),
        _ => return None,
    };
    Some((query, dimension))
}

/// Whether lowering answers this call.
pub fn is_query(call: Value) -> bool {
    let is_integer =
        |value: Value| value.ty().integer_bits().is_some() && value.ty() == value.ty().scalar();
    builtin_name(call).and_then(|name| query(&name)).is_some()
        && is_integer(call)
        && call.arguments().all(is_integer)
}

pub(super) fn answer(item: &Item, offset: GlobalOffset) {
    for call in item
        .instructions()
        .into_iter()
        .filter(|call| is_query(*call))
    {
        let Some((query, dimension)) = builtin_name(call).and_then(|name| query(&name)) else {
            continue;
        };
        let b = item.editor.before(call);
        let dimension = call.arguments().next().map_or(b.word(dimension), |given| {
            let given = b.resize(given, b.int(64));
            let given = if given.constant().is_some() {
                given
            } else {
                b.freeze(given)
            };
            b.select(
                b.compare(Predicate::LLVMIntULT, given, b.word(3)),
                given,
                b.word(3),
            )
        });
        call.replace(b.resize(evaluate(item, &b, offset, query, dimension), call.ty()));
    }
}

/// `dimension` is an `i64` from 0 to 3.
fn evaluate<'m>(
    item: &Item<'m>,
    b: &Builder<'m>,
    offset: GlobalOffset,
    query: Query,
    dimension: Value<'m>,
) -> Value<'m> {
    let get = |query| evaluate(item, b, offset, query, dimension);
    let along = |query, dimension| evaluate(item, b, offset, query, b.word(dimension));
    match query {
        Query::LocalId => (0..)
            .zip(item.local_id)
            .fold(b.word(0), |other, (axis, id)| {
                b.select(b.equal(dimension, b.word(axis)), id, other)
            }),
        Query::GlobalOffset => match offset {
            GlobalOffset::Zero => b.word(0),
            GlobalOffset::FromGeometry => get(Query::Field(offset_of!(Geometry, global_offset))),
        },
        Query::GlobalId => b.add(get(Query::GridIndex), get(Query::GlobalOffset)),
        Query::GridIndex => b.add(b.mul(get(GROUP_ID), get(GROUP_SIZE)), get(Query::LocalId)),
        Query::GlobalSize => b.mul(get(GROUPS), get(GROUP_SIZE)),
        Query::Field(offset) => {
            let offset = b.add(b.word(offset as u64), b.mul(dimension, b.word(8)));
            b.load(b.int(64), b.offset(item.group, offset))
        }
        Query::Dimensions => b.load(
            b.int(64),
            b.field(item.group, offset_of!(Geometry, dimensions)),
        ),
        Query::LocalLinearId => item.index,
        Query::GlobalLinearId => {
            [1, 0]
                .into_iter()
                .fold(along(Query::GridIndex, 2), |outer, axis| {
                    b.add(
                        b.mul(outer, along(Query::GlobalSize, axis)),
                        along(Query::GridIndex, axis),
                    )
                })
        }
        Query::LaneId => b.binary(Opcode::LLVMAnd, item.index, b.word(31)),
        Query::Constant(value) => b.word(value),
    }
}

/// The group's size along each axis.
pub(super) fn group_size<'m>(b: &Builder<'m>, group: Value<'m>) -> [Value<'m>; 3] {
    [0, 1, 2].map(|axis| {
        b.load(
            b.int(64),
            b.field(group, offset_of!(Geometry, group_size) + 8 * axis),
        )
    })
}
