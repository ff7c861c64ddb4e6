//! Every way to name an operand, an index and a result.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use half::f16;
use vcl::{Device, Element, Float, Matrix, Result, Scalar, Tensor, Vector, program, vcl};

fn vector<T: Element>(values: &[T]) -> Vector<T> {
    Vector::from_slice(&Device::host(), values).unwrap()
}

#[test]
fn operands_are_reborrowed_through_paths_and_pointers() -> Result<()> {
    struct Layer {
        w: Arc<Matrix<f32>>,
        pair: (Vector<f32>, (Vector<f32>,)),
    }
    let w = Matrix::from_row_major(&Device::host(), 2, 2, &[1.0, 2.0, 3.0, 4.0])?;
    let layer = &mut Layer {
        w: Arc::new(w),
        pair: (vector(&[1.0, 1.0]), (vector(&[0.0, 0.0]),)),
    };
    let named = HashMap::from([("a) /*", vector(&[10.0f32, 20.0]))]);
    vcl!(< layer.pair.1.0 = layer.w.t() * layer.pair.0 + {named["a) /*"]} >)?;
    let target = &mut layer.pair.1.0;
    let cell = RefCell::new(vector(&[2.0f32, 2.0]));
    vcl!(target ./= {cell.borrow()})?;
    vcl!(
        target -= {
            let one = 1.0;
            one + one
        }
    )?;
    assert_eq!(target.to_vec()?, [5.0, 11.0]);
    Ok(())
}

#[test]
fn borrows_calls_and_indexed_fields_are_rusts() -> Result<()> {
    #[derive(Clone, Debug)]
    struct Layer<T> {
        w: Matrix<T>,
        bias: Option<Vector<T>>,
    }
    let (w, bias) = (
        Matrix::full(&Device::host(), 2, 2, 1.0f32)?,
        Some(vector(&[1.0, 2.0])),
    );
    let (mut layers, x, scale) = (vec![Layer { w, bias }; 2], &mut vector(&[1.0, 3.0]), &2.0);
    vcl!(*x = *scale * &layers[0].w * &mut x / x.len() as f32 + layers[1].bias.as_ref().unwrap())?;
    assert_eq!(x.to_vec()?, [5.0, 6.0]);
    vcl!(layers[1].w.row_mut(0)?[1..] = x[..1] * f32::from_f64(0.5))?;
    assert_eq!(vcl!(layers[1].w.t()[1, ..])?.to_vec()?, [2.5, 1.0]);
    Ok(())
}

#[test]
fn a_function_may_be_generic_over_a_tensors_rank() -> Result<()> {
    fn centre<T: Float, const N: usize>(t: &mut Tensor<T, N>) -> Result<Tensor<T, N>> {
        vcl!(t -= mean(t); 2 * abs(t) .* t)
    }
    let mut t = Tensor::from_slice(&Device::host(), [1, 1, 1, 2], &[1.0f64, 5.0])?;
    assert_eq!(centre(&mut t)?.to_vec()?, [-8.0, 8.0]);
    Ok(())
}

#[test]
fn rust_expressions_run_once_and_in_order() -> Result<()> {
    let mut x = vector(&[0u64; 3]);
    let mut count = 0u64;
    let mut next = || {
        count += 1;
        count
    };
    vcl!(x[next()] += { next() } * 10 + { next() })?;
    assert_eq!((x.to_vec()?, count), (vec![0, 23, 0], 3));
    Ok(())
}

#[test]
fn numbers_take_their_types_from_the_statement() -> Result<()> {
    fn affine<T: Float>(x: &Vector<T>, n: usize) -> Result<Vector<T>> {
        vcl!(0.5 * x + n as T)
    }
    assert_eq!(affine(&vector(&[1.0f64]), 2)?.to_vec()?, [2.5]);
    assert_eq!(
        affine(&vector(&[f16::ONE]), 3)?.to_vec()?,
        [f16::from_f32(3.5)]
    );

    let (x, scale, negative) = (vector(&[3.0f32]), 2.0, -4i8);
    assert_eq!(vcl!(scale * x + negative as f32)?.to_vec()?, [2.0]);
    assert_eq!(size_of_val(&scale), 4);

    let (count, share, mask): (Scalar<i32>, Scalar<f32>, Vector<bool>) =
        vcl!((sum(select(x > 0, 7, 0)), sum(select(x > 0, 0.5, 0)), x > 0))?;
    assert_eq!(
        (count.get()?, share.get()?, mask.to_vec()?),
        (7, 0.5, vec![true])
    );
    Ok(())
}

#[test]
fn any_integer_or_range_is_an_index() -> Result<()> {
    let x = vector(&[0, 1, 2, 3, 4, 5]);
    let (range, tail, at, all) = (1..=4u8, 4.., &2usize, ..);
    assert_eq!(vcl!(x[range;3] + x[tail] + x[at])?.to_vec()?, [7, 11]);
    assert_eq!(vcl!(x[all][x.len() - 2..][..1])?.to_vec()?, [4]);
    let (last,) = vcl!((x[x.len() - 1],))?;
    assert_eq!(last.get()?, 5);
    Ok(())
}

#[test]
fn fragments_of_other_macros_keep_their_grouping_and_hygiene() -> Result<()> {
    macro_rules! doubled {
        ($value:expr, $other:ident, $to:ty) => {{
            let x = vector(&[100]);
            vcl!(($value * 2 + $other + x) as $to)
        }};
    }
    macro_rules! forwarded {
        ($statement:expr) => {
            vcl!($statement)
        };
    }
    let mut x = vector(&[1]);
    forwarded!(x = x + 1)?;
    assert_eq!(doubled!(x + 1, x, f64)?.to_vec()?, [108.0]);
    Ok(())
}

#[test]
fn every_spelling_works_inside_other_macros() -> Result<()> {
    macro_rules! written {
        ($x:ident, $y:expr, $two:literal, $range:expr, $($op:tt)*) => {
            vcl!(<
                $x .*= $y;
                $x ./= $two;
                let z = $x.*$y ./ $y .* -$y./$two;
                $x[$range] += ($two .* z $($op)* $y)[..=1];
                $x[0..;1] -= select(($x <= $y) | !($x >= $y) & ($x != $y), 0, $two.*$y);
            >)
        };
    }
    macro_rules! passed_on {
        ($($token:tt)*) => { vcl!($($token)*) };
    }
    macro_rules! applied {
        ($a:tt $dot:tt $op:tt $b:tt) => { vcl!($a $dot $op $b) };
    }
    let (mut x, y) = (vector(&[2.0f32, 4.0]), vector(&[2.0f32, 4.0]));
    written!(x, y, 2, 0..=1, ./)?;
    assert_eq!(x.to_vec()?, [0.0, 0.0]);
    passed_on!(x += y .* y; x ./= y; x .*= y ./ 2)?;
    assert_eq!(applied!(x .* y)?.to_vec()?, [4.0, 32.0]);
    let end = &1;
    assert_eq!(passed_on!(x[..*end])?.to_vec()?, [2.0]);
    Ok(())
}

#[test]
fn a_program_runs_when_asked() -> Result<()> {
    let mut x = vector(&[1]);
    let program = program!(x *= 3)?;
    assert_eq!(x.to_vec()?, [1]);
    program.run()?;
    program.run()?;
    assert_eq!(x.to_vec()?, [9]);
    Ok(())
}

#[test]
fn six_hundred_terms_compile() -> Result<()> {
    macro_rules! repeated {
        ([] $($terms:tt)*) => { vcl!(0 $($terms)*) };
        ([$step:tt $($steps:tt)*] $($terms:tt)*) => { repeated!([$($steps)*] $($terms)* $($terms)*) };
    }
    let x = vector(&[1.0f32]);
    assert_eq!(
        repeated!([1 2 3 4 5 6 7] + x + x + x + x + x)?.to_vec()?,
        [640.0]
    );
    Ok(())
}

#[test]
fn the_euclidean_norm_spans_the_whole_range() -> Result<()> {
    // 3, 4, 5 triangles, with sides on either side of each threshold between scalings.
    for exponent in -1074..1021 {
        let unit = (0..exponent + 1074).fold(f64::from_bits(1), |unit, _| unit * 2.0);
        let x = vector(&[3.0 * unit, -4.0 * unit]);
        assert_eq!(vcl!(norm_2(x))?.get()?, 5.0 * unit, "f64, 2^{exponent}");
        if (-149..125).contains(&exponent) {
            let norm = vcl!(norm_2(x as f32))?.get()?;
            assert_eq!(norm, 5.0 * unit as f32, "f32, 2^{exponent}");
        }
    }
    let norm = |values: &[f32]| vcl!(norm_2({ vector(values) }))?.get();
    assert_eq!(norm(&[])?, 0.0);
    assert_eq!(norm(&[1.0, f32::NEG_INFINITY])?, f32::INFINITY);
    for other in [1e-30, 1.0, 1e30, f32::INFINITY] {
        assert!(norm(&[other, f32::NAN])?.is_nan());
    }
    Ok(())
}
