//! A matrix-vector product, an expression and a reduction, on the best device there is.

#![allow(non_snake_case)]

use vcl::{Device, Matrix, Vector, vcl};

/// Prints and checks each result.
pub fn main() -> vcl::Result<()> {
    let device = Device::best()?;
    println!("running on {device}");

    let A = Matrix::from_row_major(&device, 2, 3, &[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    let x = Vector::from_slice(&device, &[1.0, 1.0, 1.0])?;
    let mut y = Vector::zeros(&device, 2)?;

    // A statement is enqueued, and reading its target waits for it.
    vcl!(y = A * x)?;
    println!("y = {:?}", y.to_vec()?);
    assert_eq!(y.to_vec()?, [6.0, 15.0]);

    // An expression allocates its result. A scalar stays on the device until it is asked for.
    let z = vcl!(2.0 * y + 1.0)?;
    let s = vcl!(dot(y, z))?.get()?;
    println!("dot(y, 2y + 1) = {s}");
    assert_eq!(s, 543.0);
    Ok(())
}
