//! Prints routines as OpenCL C or CUDA.

use crate::{Routine, Target};

/// The source of all of a routine's kernels, for the target that it was built for.
pub fn print(_routine: &Routine, _target: &Target) -> String {
    unimplemented!()
}
