//! Prints one statement's kernel as OpenCL C and as CUDA, under a forced profile.
//! It needs no GPU.

#![allow(non_snake_case)]

use vcl::{Device, Dialect, ElementType, Family, Matrix, Vector, program};

/// Prints both dialects of `y = relu(A * x)`.
pub fn main() -> vcl::Result<()> {
    let device = Device::host();
    let A = Matrix::<f32>::zeros(&device, 1024, 1024)?;
    let (x, mut y) = (Vector::zeros(&device, 1024)?, Vector::zeros(&device, 1024)?);
    let program = program!(y = relu(A * x))?;

    let profile = "template=stream,width=4,lanes=32,unroll=1";
    device.force_profile(Family::Rows, ElementType::F32, profile)?;
    for (dialect, barrier_or_shuffle) in [
        (Dialect::OpenCl, "barrier("),
        (Dialect::Cuda, "__shfl_xor_sync("),
    ] {
        let source = program.source(dialect)?;
        println!("{source}");
        assert!(source.contains("width=4,lanes=32") && source.contains(barrier_or_shuffle));
    }
    Ok(())
}
