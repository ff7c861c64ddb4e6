//! Templates for the memory-bound families, which sweep a nest's cells.
//!
//! | Template | A group of lanes | Suits |
//! |---|---|---|
//! | `stream` | takes a few rows and runs along them | vectors, long rows, and CPUs |
//! | `resident` | keeps a few columns in registers and runs down them | short rows, sums down columns, rows used twice |
//! | `clustered` | keeps part of a row in registers, and its cluster the rest | very long rows that are used twice |
//! | `transpose` | turns a tile in shared memory | element-wise work on matrices that run in both directions |
//! | `crossing` | turns one tile after another, and reduces them | reductions over such matrices |
//! | `segments` | gives each row a few lanes, which run along its segment | rows whose columns come from data |
//! | `window` | gives each lane a patch of results, and all of their terms | stencils, convolutions, permutations, tiny products |
//! | `scalar` | is one lane | scalars alone |
//!
//! A reduction that several groups share leaves partial results in scratch, and a finishing
//! kernel combines them in a fixed order and applies the epilogue.

pub(super) mod accumulate;
mod clustered;
mod crossing;
pub(super) mod exchange;
pub(super) mod finish;
mod frame;
mod generic;
mod job;
mod linear;
mod outline;
mod pace;
mod patch;
mod profiles;
mod resident;
mod scalar;
mod segments;
mod shared;
mod spaces;
mod staging;
mod stream;
mod tiling;
mod transpose;
mod window;

pub(super) use clustered::Clustered;
pub(super) use profiles::{Crossing, Resident, Stream, Transpose};
pub(super) use scalar::Scalar;
pub(super) use segments::Segments;
pub(super) use window::Window;
