//! The ten rules of the language's meaning, through the public interface.

use vcl::{Error, Matrix, Scalar, Vector, f16, vcl};
use vcl_generator::Elem;

use crate::case::{Case, Fill};
use crate::devices::each;
use crate::runner::Runner;

const NAN: f32 = f32::NAN;

#[test]
fn statements_take_effect_in_order_and_lets_are_snapshots() {
    each(|device| {
        let mut x = Vector::from_slice(device, &[1, 2, 3])?;
        let mut y = Vector::from_slice(device, &[10, 20, 30])?;
        let old = vcl! { let old = x; x += y; y = 2 * x; swap(x, y); old }?;
        let all = [old.to_vec()?, x.to_vec()?, y.to_vec()?];
        assert_eq!(all, [[1, 2, 3], [22, 44, 66], [11, 22, 33]]);
        Ok(())
    });
}

#[test]
fn fusion_keeps_the_rounding_of_a_store_and_written_parentheses() {
    each(|device| {
        // 2049 lies between two halves.
        let big = Vector::full(device, 3, f16::from_f32(2048.0))?;
        let mut stored = Vector::<f16>::zeros(device, 3)?;
        let (through, held) = vcl! { stored = big + 1.0; (stored - big, big + 1.0 - big) }?;
        assert_eq!(
            [through.to_vec()?, held.to_vec()?],
            [[f16::ZERO; 3], [f16::ONE; 3]]
        );

        let (a, x) = (
            Matrix::full(device, 2, 2, 1e30f32)?,
            Vector::full(device, 2, 0.0)?,
        );
        assert!(vcl!((a * a) * x)?.to_vec()?[0].is_nan());
        assert_eq!(vcl!(a * (a * x))?.to_vec()?, [0.0; 2]);
        Ok(())
    });
}

#[test]
fn arithmetic_is_ieee() {
    each(|device| {
        let x = Vector::from_slice(device, &[NAN, f32::INFINITY, 1e-40, 2.5, -0.0])?;
        let results = vcl!((0.0 * x, x - x, x + 0.0, round(x), sign(x)))?;
        let (zeroed, cancelled, same, rounded, signs) = results;
        let shown = |it: Vector<f32>| it.to_vec().map(|values| format!("{values:?}"));
        assert_eq!(shown(zeroed)?, "[NaN, NaN, 0.0, 0.0, -0.0]");
        assert_eq!(shown(cancelled)?, "[NaN, NaN, 0.0, 0.0, 0.0]");
        assert_eq!(shown(same)?, "[NaN, inf, 1e-40, 2.5, 0.0]");
        assert_eq!(shown(rounded)?, "[NaN, inf, 0.0, 2.0, -0.0]");
        assert_eq!(signs.to_vec()?[1..], [1.0, 1.0, 1.0, 0.0]);
        Ok(())
    });
}

#[test]
fn relu_keeps_the_sign_of_zero() {
    each(|device| {
        let x = Vector::from_slice(device, &[-0.0f32, 0.0, -1.0])?;
        assert_eq!(
            vcl!(1 / relu(x))?.to_vec()?,
            [f32::NEG_INFINITY, f32::INFINITY, f32::INFINITY]
        );
        Ok(())
    });
}

#[test]
fn one_profile_gives_the_same_bits_on_every_run() {
    let text = "(A * x, A.t() * y, sum(A))";
    let case = Case::filled(text, Elem::F32, "A:150x521 x:521 y:150", Fill::Noise);
    each(|device| {
        let results = || {
            Runner::generic(device)
                .check(&case)
                .values
                .into_iter()
                .map(|it| it.cells)
        };
        let first: Vec<_> = results().collect();
        assert!((0..2).all(|_| results().eq(first.iter().cloned())));
        Ok(())
    });
}

#[test]
fn extremes_propagate_nan_and_index_into_the_view() {
    each(|device| {
        let x = Vector::from_slice(device, &[9.0, 1.0, NAN, 3.0, NAN])?;
        let (least, at, lesser, greater) = vcl!((
            min(x[1..]),
            argmin(x[1..]),
            min(x[1..], 2.0),
            max(2.0, x[1..])
        ))?;
        assert!(least.get()?.is_nan());
        assert_eq!(at.get()?, 1);
        let both = format!("{:?}", [lesser.to_vec()?, greater.to_vec()?]);
        assert_eq!(both, "[[1.0, NaN, 2.0, NaN], [2.0, NaN, 3.0, NaN]]");
        Ok(())
    });
}

#[test]
fn empty_sums_are_zero_and_empty_extremes_are_errors() {
    each(|device| {
        let x = Vector::<f32>::zeros(device, 0)?;
        let (a, b, c, d, e) = vcl!((sum(x), dot(x, x), norm_1(x), norm_2(x), norm_inf(x)))?;
        assert_eq!([a.get()?, b.get()?, c.get()?, d.get()?, e.get()?], [0.0; 5]);

        let (a, b) = (
            Matrix::<f32>::zeros(device, 2, 0)?,
            Matrix::zeros(device, 0, 3)?,
        );
        let (mut c, mut y) = (
            Matrix::full(device, 2, 3, NAN)?,
            Vector::full(device, 2, NAN)?,
        );
        vcl! { c = a * b; y = a * x }?;
        assert_eq!(
            (c.to_row_major()?, y.to_vec()?),
            (vec![0.0; 6], vec![0.0; 2])
        );

        assert!(matches!(vcl!(max(x)), Err(Error::Shape(_))));
        assert!(matches!(vcl!(argmin(x)), Err(Error::Shape(_))));
        assert!(matches!(vcl!(row_min(a)), Err(Error::Shape(_))));
        vcl!(y += 1.0)?;
        assert_eq!(y.to_vec()?, [1.0; 2]);
        Ok(())
    });
}

#[test]
fn norms_neither_overflow_nor_underflow() {
    each(|device| {
        for (x, norm) in [
            ([1e20f32, 1.0, 1.0], 1e20),
            ([3e-30, 4e-30, 0.0], 5e-30),
            ([1.5e38, 0.0, -2e38], 2.5e38),
        ] {
            let x = Vector::from_slice(device, &x)?;
            let found = vcl!(norm_2(x))?.get()?;
            assert!((found / norm - 1.0).abs() < 3e-7, "{found}, not {norm}");
        }
        let a = Matrix::from_col_major(device, 2, 2, &[3e200f64, 0.0, 1e-200, 4e200])?;
        assert!((vcl!(norm_frobenius(a))?.get()? / 5e200 - 1.0).abs() < 5e-16);
        Ok(())
    });
}

#[test]
fn long_sums_are_blocked() {
    each(|device| {
        let x = Vector::full(device, 100_000_000, 0.1f32)?;
        let sum = vcl!(sum(x))?.get()?;
        assert!((sum / 1e7 - 1.0).abs() < 1e-5, "{sum}");
        drop(x);

        for (rows, cols) in [(2, 2_000_000), (2_000_000, 2)] {
            let a = Matrix::full(device, rows, cols, 0.1f32)?;
            let sums = if rows < cols {
                vcl!(row_sum(a))
            } else {
                vcl!(col_sum(a))
            };
            let sum = sums?.to_vec()?[1];
            assert!((sum / 2e5 - 1.0).abs() < 1e-5, "{sum} in {rows}x{cols}");
        }
        Ok(())
    });
}

#[test]
fn integers_wrap_and_casts_saturate() {
    const MIN: i32 = i32::MIN;
    const MAX: i32 = i32::MAX;
    each(|device| {
        let x = Vector::from_slice(device, &[MAX, MIN, -7, 5, -1])?;
        let y = Vector::from_slice(device, &[1, -1, 2, 0, -3])?;
        let z = Vector::from_slice(device, &[1e20, -1e20, NAN, -2.9, 2.9])?;
        let (sum, quotient, power, cast) = vcl!((x + y, x ./ y, pow(x, y), z as i32))?;
        assert_eq!(sum.to_vec()?, [MIN, MAX, -5, 5, -4]);
        assert_eq!(quotient.to_vec()?, [MAX, MIN, -3, 0, 0]);
        assert_eq!(power.to_vec()?, [MAX, 0, 49, 1, -1]);
        assert_eq!(cast.to_vec()?, [MAX, MIN, 0, -2, 2]);
        Ok(())
    });
}

#[test]
fn a_bad_range_is_an_error_and_nothing_is_written() {
    each(|device| {
        let mut x = Vector::from_slice(device, &[1, 2, 3, 4])?;
        let mut s = Scalar::new(device, 7)?;
        let (one, three, zero) = (1, 3, 0);
        for outcome in [
            vcl! { s = 0; x[4] = 0 },
            vcl! { s = 0; x[..5] = 0 },
            vcl! { s = 0; x[three..one] = 0 },
            vcl! { s = 0; x[..;zero] = 0 },
            vcl! { s = 0; swap(x[..2], x[1..3]) },
        ] {
            assert!(matches!(outcome, Err(Error::Range(_))), "{outcome:?}");
        }
        assert!(matches!(vcl! { s = 0; x = x[1..] }, Err(Error::Shape(_))));
        vcl! { x[4..] = 0; swap(x[1..], x[1..]) }?;
        assert_eq!((x.to_vec()?, s.get()?), (vec![1, 2, 3, 4], 7));
        Ok(())
    });
}

#[test]
#[ignore = "takes 16 GiB"]
fn sizes_over_two_to_the_31_work_or_name_the_limit() {
    each(|device| {
        let mut x = match Vector::full(device, 1 << 32, 1.0f32) {
            Err(Error::OutOfMemory(message)) => {
                assert!(message.contains("bytes"), "{message}");
                crate::devices::say(&format!("skipping {device}: {message}"));
                return Ok(());
            }
            outcome => outcome?,
        };
        assert_eq!(vcl!(norm_2(x))?.get()?, 65536.0);
        let last = (1u64 << 32) - 1;
        assert_eq!(vcl! { x += x; x[last] = 3.0; argmax(x) }?.get()?, last);
        Ok(())
    });
}
