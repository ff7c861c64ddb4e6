//! Finds the loads that are only there to store some lanes of a vector.
//!
//! clang compiles `v[i].y = 1` to a load of the whole vector, an insertion and a store. The kernel
//! never sees what that load yields, so it is part of the store and is no read.

use std::collections::HashSet;

use crate::ir::{Opcode, Value};

/// Whether every lane that `load` yields is either dropped or stored back where it came from.
pub fn is_part_of_store(load: Value) -> bool {
    let (mut pending, mut seen, mut is_stored) = (vec![load], HashSet::new(), false);
    while let Some(vector) = pending.pop() {
        for user in vector.users() {
            match user.opcode() {
                Some(Opcode::LLVMStore) if user.operand(1) == load.operand(0) => is_stored = true,
                _ if !keeps_lanes(user, vector) => return false,
                _ => pending.extend(seen.insert(user).then_some(user)),
            }
        }
    }
    let inserts = |value: &Value| {
        matches!(
            value.opcode(),
            Some(Opcode::LLVMInsertElement | Opcode::LLVMShuffleVector)
        )
    };
    is_stored && seen.iter().any(inserts)
}

/// Whether the lanes that `user` takes from `vector` stay in their places.
fn keeps_lanes(user: Value, vector: Value) -> bool {
    match user.opcode() {
        Some(Opcode::LLVMInsertElement | Opcode::LLVMSelect) => {
            let is_select = user.opcode() == Some(Opcode::LLVMSelect);
            vector.ty() != vector.ty().scalar() && (user.operand(0) == Some(vector)) != is_select
        }
        Some(Opcode::LLVMPHI) => true,
        Some(Opcode::LLVMShuffleVector) => {
            let width = vector.ty().lanes();
            (0..).zip(user.shuffle_mask()).all(|(lane, source)| {
                source.is_none_or(|source| {
                    user.operand((source / width) as usize) != Some(vector)
                        || source % width == lane
                })
            })
        }
        _ => false,
    }
}
