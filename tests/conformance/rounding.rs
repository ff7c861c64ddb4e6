//! One value has one rounding, in all its uses.

use vcl::{Device, Element, Float, Matrix, Program, Vector, bf16, f16, vcl};
use vcl_generator::Elem;

use crate::case::{Case, Fill};
use crate::devices::{self, each};
use crate::plain::Cell;
use crate::runner::Runner;

/// Enough for whole vectors of every width, and some elements after them.
const LEN: usize = 3 * 37;

fn repeated<T: Element>(device: &Device, values: &[T]) -> vcl::Result<Vector<T>> {
    Vector::from_slice(device, &values.repeat(37))
}

fn widened<T: Element>(vector: Vector<T>) -> vcl::Result<Vec<f64>> {
    Ok(vector.to_vec()?.into_iter().map(T::to_f64).collect())
}

#[test]
fn a_softmax_of_scaled_scores_subtracts_the_same_product() {
    each(|device| {
        let a = Matrix::from_row_major(device, 1, 3, &[0.3f32, 0.7, 0.1])?;
        for s in [1e7f32, 1e12] {
            let p = vcl! {
                let scores = a * s;
                let e = exp(scores - as_cols(row_max(scores)));
                e ./ as_cols(row_sum(e))
            }?;
            assert_eq!(p.to_row_major()?, [0.0, 1.0, 0.0]);
        }
        Ok(())
    });
}

#[test]
fn equal_products_cancel() {
    fn check<T: Float>(device: &Device) -> vcl::Result<()> {
        let values = [0.1, 0.3, 0.7].map(T::from_f64);
        let (x, y) = (repeated(device, &values)?, repeated(device, &values)?);
        let (roots, squares, total) = vcl!((
            sqrt(x .* x - y .* y),
            pow(x, 2) - y .* y,
            sum(abs(exp(x) .* x - exp(y) .* y))
        ))?;
        assert_eq!([widened(roots)?, widened(squares)?], [[0.0; LEN]; 2]);
        assert_eq!(total.get()?.to_f64(), 0.0);
        Ok(())
    }
    each(|device| check::<f32>(device).and_then(|()| check::<f64>(device)));
}

#[test]
fn a_product_that_is_also_stored_is_summed_as_stored() {
    each(|device| {
        // In whichever order they are added, the rounded products cancel. Unrounded, they do not.
        let mut a = vec![0.0f32; 4096];
        (a[0], a[1], a[2048], a[2049]) = (0.1, 0.1, -0.1, -0.1);
        for values in [[0, 2048].map(|at| a[at]).to_vec(), a] {
            let x = Vector::from_slice(device, &values)?;
            let (_, total) = vcl! { let p = x .* abs(x); (p, sum(p)) }?;
            assert_eq!(total.get()?, 0.0);
        }
        Ok(())
    });
}

#[test]
fn an_epilogue_is_not_contracted() {
    each(|device| {
        let a = Matrix::full(device, 19, 1, 0.1f32)?;
        let b = Matrix::full(device, 1, 19, 1.0f32)?;
        let c = Matrix::full(device, 19, 19, 0.1f32)?;
        assert_eq!(vcl!((a * b) .* c - c .* c)?.to_row_major()?, [0.0; 361]);
        Ok(())
    });
}

#[test]
fn doubles_round_once_to_16_bits() {
    let (tiny, inf) = (2f64.powi(-25), f64::INFINITY);
    let to_f16 = [
        (1.00048828125001, 1.0009765625),
        (1.00048828125, 1.0),
        (-1.00146484374999, -1.0009765625),
        (65519.999, 65504.0),
        (65520.0, inf),
        (-1e300, -inf),
        (tiny.next_up(), 2.0 * tiny),
        (1e-300, 0.0),
    ];
    let (tie, tiny) = (2f64.powi(128) - 2f64.powi(119), 2f64.powi(-134));
    let to_bf16 = [
        (1.00390625000001, 1.0078125),
        (1.00390625, 1.0),
        (-1.01171874999999, -1.0078125),
        (tie.next_down(), bf16::MAX.into()),
        (tie, inf),
        (tiny.next_up(), 2.0 * tiny),
    ];
    fn check<T: Float>(device: &Device, pairs: &[(f64, f64)]) -> vcl::Result<()> {
        let (wide, expected): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        let x = repeated(device, &wide)?;
        assert_eq!(widened(vcl!(x as T)?)?, expected.repeat(37));
        for &(number, expected) in pairs {
            assert_eq!(T::from_f64(number).to_f64(), expected);
            let mut y = Vector::<T>::zeros(device, 1)?;
            vcl!(y = number as T)?;
            assert_eq!(widened(y)?, [expected]);
        }
        let nan = Vector::full(device, LEN, f64::NAN)?;
        assert!(vcl!(all(is_nan(nan as T)))?.get()?);
        Ok(())
    }
    each(|device| check::<f16>(device, &to_f16).and_then(|()| check::<bf16>(device, &to_bf16)));
}

#[test]
fn integers_round_once_to_16_bits() {
    // Each number is 1 from a tie of `bf16`, on the side of the odd neighbour.
    macro_rules! check {
        ($device:expr, $ty:ty, $top:expr, $sign:expr) => {
            let (power, half): ($ty, $ty) = (1 << $top, 1 << ($top - 8));
            let numbers = [power + half + 1, power + 3 * half - 1, <$ty>::MAX];
            let x = repeated($device, &numbers.map(|n| n.wrapping_mul($sign)))?;
            let odd = (power + 2 * half) as f64;
            let greatest = (<$ty>::MAX as f32).into();
            let expected = [odd, odd, greatest].map(|n| n * f64::from($sign as i8));
            assert_eq!(widened(vcl!(x as bf16)?)?, expected.repeat(37));
        };
    }
    each(|device| {
        check!(device, i32, 30, -1);
        check!(device, u32, 31, 1);
        check!(device, i64, 62, -1);
        check!(device, u64, 63, 1);
        Ok(())
    });
}

#[test]
fn literals_round_once_to_16_bits() {
    fn read<T: Float>(device: &Device, literal: &str) -> vcl::Result<f64> {
        let mut y = Vector::<T>::zeros(device, 1)?;
        Program::parse(&format!("y = {literal}"), [("y", (&mut y).into())])?.run()?;
        Ok(widened(y)?[0])
    }
    each(|device| {
        for suffix in ["", "f16", " as f16"] {
            for (digits, expected) in [
                ("1.00048828125001", 1.0009765625),
                ("-1.000488281250000000000001", -1.0009765625),
                ("65519.999", 65504.0),
            ] {
                assert_eq!(read::<f16>(device, &format!("{digits}{suffix}"))?, expected);
            }
        }
        for suffix in ["", "bf16", " as bf16"] {
            let found = read::<bf16>(device, &format!("9259400833873739777{suffix}"))?;
            assert_eq!(found, 2f64.powi(63) + 2f64.powi(56));
        }
        Ok(())
    });
}

#[test]
fn functions_reach_their_limits() {
    let calls = "(tanh(x), erf(x), erfc(x), sigmoid(x), expm1(-abs(x)), exp(-abs(x)), atan(x .* x .* x .* x .* x))";
    let quarter_turn = std::f64::consts::FRAC_PI_2;
    for elem in [Elem::F32, Elem::F64] {
        let least = if elem == Elem::F32 { 10.0 } else { 20.0 };
        let large = [least, 30.0, 1e4, 1e10, 3e38, f64::INFINITY];
        let argument = |at: usize| large[at / 2 % large.len()] * [1.0, -1.0][at % 2];
        let case = Case::new(calls, elem, &format!("x:{LEN}"));
        let case = case.with("x", |at| Cell::real(argument(at)));
        each_runner(|runner| {
            let values = runner.run(&case).unwrap().values;
            for at in 0..LEN {
                let (sign, far) = (argument(at).signum(), argument(at).abs() >= 1e4);
                let limits = [
                    Some(sign),
                    Some(sign),
                    (far || sign < 0.0).then_some(1.0 - sign),
                    far.then_some(sign.max(0.0)),
                    far.then_some(-1.0),
                    far.then_some(0.0),
                    far.then_some(sign * quarter_turn),
                ];
                for (n, limit) in limits.into_iter().enumerate() {
                    let found = values[1 + n].cells[at];
                    let expected = limit.map_or(found, |limit| Cell::real(limit).stored(elem));
                    assert_eq!(found, expected, "{n} of {calls} at {}", argument(at));
                }
            }
        });
    }
}

/// Runs a test with each device's own templates, and on a CPU also with a GPU's.
fn each_runner(test: impl Fn(Runner)) {
    each(|device| {
        let runner = Runner::generic(device);
        if devices::is_slow(device) {
            test(runner.clone().like_a_gpu());
        }
        test(runner);
        Ok(())
    });
}

/// The first column is in a whole vector, and the last comes after them all.
#[test]
fn a_function_has_the_same_bits_in_a_vector_and_after_it() {
    const COLS: usize = 17;
    let mut calls: Vec<_> = crate::plain::function::real_functions()
        .map(|op| format!("{}(A[.., 1..])", op.name()))
        .collect();
    calls.extend(["pow", "atan2", "hypot"].map(|f| format!("{f}(A[.., 1..], 0.3 * A[.., 1..])")));
    let text = format!("({})", calls.join(", "));
    for elem in [Elem::F32, Elem::F64] {
        let case = Case::filled(&text, elem, &format!("A:200x{}", COLS + 1), Fill::Noise);
        let row = |at: usize| (at / (COLS + 1)) as f64;
        let case = case.with("A", |at| Cell::real((row(at) - 70.3).powi(3) / 9e4));
        each(|device| {
            let values = Runner::generic(device).run(&case).unwrap().values;
            for (call, results) in calls.iter().zip(&values[1..]) {
                for row in results.cells.chunks(COLS) {
                    assert_eq!(row[0], row[COLS - 1], "{call} in {elem}");
                }
            }
            Ok(())
        });
    }
}
