//! Products of `f32` as three of TF32.

use vcl::{Device, Dialect, Matrix, Program, Result, vcl};

use crate::devices::say;

const SIDE: usize = 256;

/// The product, split and then plainly.
fn both(device: &Device, a: &Matrix<f32>, b: &Matrix<f32>) -> Result<[Matrix<f32>; 2]> {
    let product = |is_split: bool| {
        device.allow_split_f32(is_split);
        let program = Program::parse("A * B", [("A", a.into()), ("B", b.into())])?;
        assert_eq!(program.source(Dialect::Cuda)?.contains("wgmma"), is_split);
        program.evaluate()?.remove(0).into_matrix()
    };
    Ok([product(true)?, product(false)?])
}

#[test]
#[ignore = "needs a CUDA GPU of sm_90"]
fn split_products_are_as_accurate_as_plain_ones() -> Result<()> {
    if !crate::devices::is_alone("products::split::split_products_are_as_accurate_as_plain_ones") {
        return Ok(());
    }
    let device = Device::open("cuda")?;
    for (depth, offset) in [(512usize, 0.0f32), (4096, 0.0), (4099, 0.0), (4096, 0.5)] {
        let (mut a, mut b) = (
            Matrix::<f32>::zeros(&device, 2048, depth)?,
            Matrix::<f32>::zeros(&device, depth, 2048)?,
        );
        vcl!(a = uniform(2048, depth, 1) - 0.5 + offset; b = uniform(depth, 2048, 2) - 0.5 + offset)?;
        let exact = vcl!((a as f64) * (b as f64))?;
        let error = |c: &Matrix<f32>| {
            vcl!(norm_frobenius((c as f64) - exact) / norm_frobenius(exact))?.get()
        };
        let [split, plain] = both(&device, &a, &b)?;
        let [split, plain] = [error(&split)?, error(&plain)?];
        say(&format!(
            "depth {depth}, offset {offset}: split {split:.1e}, plain {plain:.1e}"
        ));
        assert!(split <= plain, "{split} and {plain} at a depth of {depth}");
    }

    // One element of each row is special, and meets a power of two, a zero or another such element.
    let specials = [
        f32::INFINITY,
        f32::NEG_INFINITY,
        f32::NAN,
        f32::MAX,
        0.0,
        1e-30,
    ];
    let others = [0.5, -0.25, 0.0, f32::INFINITY, f32::NEG_INFINITY, 1.0];
    let (mut a, mut b) = (
        vec![0.0; 4 * SIDE * 2 * SIDE],
        vec![0.0; 2 * SIDE * 4 * SIDE],
    );
    for line in 0..4 * SIDE {
        (a[line * 2 * SIDE + 77], b[77 * 4 * SIDE + line]) = (specials[line % 6], others[line % 6]);
    }
    let a = Matrix::from_row_major(&device, 4 * SIDE, 2 * SIDE, &a)?;
    let b = Matrix::from_row_major(&device, 2 * SIDE, 4 * SIDE, &b)?;
    let [split, plain] = both(&device, &a, &b)?;
    for (at, (split, plain)) in split.to_vec()?.into_iter().zip(plain.to_vec()?).enumerate() {
        let is_near = split == plain || (split / plain - 1.0).abs() < 1e-6;
        assert!(
            is_near || split.is_nan() && plain.is_nan(),
            "{split} is not {plain} at {at}"
        );
    }
    Ok(())
}
