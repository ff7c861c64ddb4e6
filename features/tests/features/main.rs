//! The library, through its public interface.

#[cfg(feature = "llvm")]
mod counts;
#[cfg(feature = "llvm")]
mod dependences;
#[cfg(feature = "llvm")]
mod disassembly;
#[cfg(feature = "llvm")]
mod dynamic;
#[cfg(feature = "llvm")]
mod loops;
#[cfg(feature = "llvm")]
mod pocl;
mod ptx;
mod resources;
#[cfg(feature = "llvm")]
mod signatures;
#[cfg(feature = "llvm")]
mod strides;

use vcl_features::Counts;

/// Checks the counts that are named, and no others.
#[track_caller]
fn assert_counts(counts: &Counts, expected: &[(&str, u64)]) {
    let found: Vec<_> = expected
        .iter()
        .map(|&(name, _)| (name, counts.get(name).unwrap()))
        .collect();
    assert_eq!(found, expected, "in {counts:?}");
}
