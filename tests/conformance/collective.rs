//! Scans, sorts and scatters.

use vcl::{Device, Error, Matrix, Program, Vector, vcl};
use vcl_generator::Elem;

use crate::agree::{agree, agree_on};
use crate::case::{Case, Fill};
use crate::devices::{self, each};
use crate::plain::Cell;
use crate::runner::Runner;

/// Indices below `bins` that repeat unevenly: half of them are 3.
fn skewed(bins: usize) -> impl Fn(usize) -> Cell {
    move |at| Cell::Int(if at % 2 == 0 { 3 } else { at * at / 7 % bins } as i128)
}

#[test]
fn scans_agree_with_the_plain_evaluator() {
    agree_on(
        "x:70001 y:40000 A:37x300 B:20000x3 T:3x4x5",
        &[
            (Elem::F32, "x = cumsum(2 * x) - x"),
            (
                Elem::I64,
                "(cumprod(y | 1), cummin(x[..;-1]), cummax(y)[5..], cumsum(x[..0]), cumsum(x[..1]))",
            ),
            (
                Elem::F16,
                "A = row_cumsum(A); (col_cummax(A), col_cumsum(B), row_cummin(B), row_cumsum(as_cols(y[..37]) + A))",
            ),
            (
                Elem::F64,
                "(row_cumprod(T), col_cumsum(T), |i| sum(cumsum(A[i, ..])))",
            ),
        ],
    );
}

#[test]
fn sorts_agree_with_the_plain_evaluator() {
    let wild =
        |elem, text| Case::filled(text, elem, "x:20011 A:37x50 B:3x5000 T:3x4x5", Fill::Wild);
    agree([
        wild(Elem::F32, "A = row_sort(A) + row_argsort(-A) as f32"),
        wild(
            Elem::F32,
            "x = sort(x); (row_argsort(B), col_sort(A), sort(x[..0]), argsort(x[..1]))",
        ),
        wild(
            Elem::F64,
            "(argsort(x), row_sort(B[.., ..1500]), col_argsort(T))",
        ),
        wild(
            Elem::I32,
            "(sort(x), row_argsort(A as u64), argsort(x as i64 * 3))",
        ),
        wild(
            Elem::Bf16,
            "(row_topk(B, 3), row_argtopk(B, 7), argtopk(x, 40), col_topk(A, 37), topk(x, 0))",
        ),
        wild(Elem::U32, "(row_argtopk(B, 1), row_argtopk(A, 5))"),
    ]);
}

#[test]
fn scatters_agree_with_the_plain_evaluator() {
    let operands = "h:300 H:300x19 G:19x300 T:2x300x3 v:8257 V:8257x19 ids:8257:i32";
    let case = |elem, text| Case::new(text, elem, operands).with("ids", skewed(300));
    agree([
        case(Elem::I32, "h[ids] += 1"),
        case(Elem::F32, "H[ids, ..] -= V; h[ids] += v .* h[ids]"),
        case(
            Elem::F64,
            "h[ids] = v; G[..;-1, ids] = V.t(); h[ids[..9]] *= 2",
        ),
        case(
            Elem::Bf16,
            "h[ids] += 1; T[.., ids[..4160], 1..] += 0.5; h[ids[..0]] += 1",
        ),
        case(
            Elem::I64,
            "h[ids] -= v; let k = argmax(v) % 19; H[ids, k] += v; H[ids, ..] += V",
        ),
    ]);
}

/// A CPU would otherwise never run the code that lanes share, which needs barriers.
#[test]
fn the_templates_of_gpus_agree_too() {
    let scatter = |elem, text| {
        Case::new(text, elem, "H:300x3 V:8257x3 ids:8257:i32").with("ids", skewed(300))
    };
    let cases = [
        Case::new("cumsum(x)", Elem::F32, "x:70000"),
        Case::filled("row_sort(A)", Elem::F64, "A:37x50", Fill::Wild),
        scatter(Elem::F32, "H[ids, ..] += V"),
        scatter(Elem::U32, "H[ids, 1] += V[.., 0]"),
    ];
    each(|device| {
        let runner = Runner::generic(device);
        if devices::is_slow(device) {
            cases
                .iter()
                .for_each(|case| drop(runner.clone().like_a_gpu().check(case)));
        }
        Ok(())
    });
}

#[test]
fn a_scatter_reads_its_target_first() {
    each(|device| {
        let i = Vector::from_slice(device, &[1u32, 1, 2])?;
        let mut x = Vector::from_slice(device, &[1, 2, 3])?;
        vcl!(x[i] = x[i] + x[i])?;
        assert_eq!(x.to_vec()?, [1, 4, 6]);
        x.copy_from_slice(&[1, 2, 3])?;
        vcl!(x[i] += x[i])?;
        assert_eq!(x.to_vec()?, [1, 6, 6]);
        Ok(())
    });
}

#[test]
fn scans_keep_a_nan_and_an_infinity() {
    each(|device| {
        let x = Vector::from_slice(device, &[2.0, f32::NAN, 7.0, 1.0])?;
        let greatest = vcl!(cummax(x))?.to_vec()?;
        assert!(greatest[0] == 2.0 && greatest[1..].iter().all(|it| it.is_nan()));
        let x = Vector::from_slice(device, &[3e38f32, 3e38, 1.0, 1.0])?;
        assert_eq!(
            vcl!(cumsum(x))?.to_vec()?,
            [3e38, f32::INFINITY, f32::INFINITY, f32::INFINITY]
        );
        Ok(())
    });
}

#[test]
fn order_is_stable_with_nan_last() {
    each(|device| {
        let a =
            Matrix::from_row_major(device, 1, 5, &[0.0, f32::NAN, -0.0, f32::NEG_INFINITY, 0.0])?;
        let (sorted, top) = vcl!((row_sort(a), row_argtopk(a, 5)))?;
        let bits = Vec::from_iter(sorted.to_vec()?.into_iter().map(f32::to_bits));
        assert_eq!(
            bits[..4],
            [f32::NEG_INFINITY, 0.0, -0.0, 0.0].map(f32::to_bits)
        );
        assert_eq!(top.to_vec()?, [0, 2, 4, 3, 1]);
        Ok(())
    });
    // Blocks of NaN alone come after one whose only number is minus infinity.
    let sparse = |at| {
        Cell::real(if at % 1000 == 990 {
            f64::NEG_INFINITY
        } else {
            f64::NAN
        })
    };
    Runner::generic(&Device::host())
        .check(&Case::new("argtopk(x, 5)", Elem::F32, "x:3001").with("x", sparse));
}

#[test]
fn top_k_sorts_a_small_part_of_a_long_row() {
    let plan =
        Runner::generic(&Device::host()).plan(&Case::new("row_topk(A, 8)", Elem::F32, "A:2x50257"));
    let sorts = plan
        .steps
        .iter()
        .filter(|step| step.nest.body.line_op().is_some());
    assert!((1..2000).contains(&sorts.map(|step| step.nest.cols).sum::<usize>()));
}

#[test]
#[ignore = "it takes a minute without optimisation; `make tensors` runs it"]
fn long_sums_agree_with_exact_ones() {
    const LEN: usize = 20_000_000;
    each(|device| {
        let (x, ids) = (
            Vector::full(device, LEN, 0.1f32)?,
            Vector::<u32>::zeros(device, LEN)?,
        );
        let mut h = Vector::<f32>::zeros(device, 2)?;
        let last = vcl!(h[ids] += x; cumsum(x)[LEN - 1])?.get()?;
        for sum in [last, h.to_vec()?[0]] {
            assert!((sum / 2e6 - 1.0).abs() < 1e-5, "{sum}");
        }
        Ok(())
    });
}

#[test]
fn a_scatter_drops_what_is_out_of_range_and_reports_it_once() {
    if !devices::is_alone("collective::a_scatter_drops_what_is_out_of_range_and_reports_it_once") {
        return;
    }
    each(|device| {
        let ids = Vector::from_slice(device, &[2i64, -1, 3, 2, 1 << 32, 0])?;
        let (mut counts, mut sums) = (
            Vector::<i32>::zeros(device, 3)?,
            Vector::<f32>::zeros(device, 3)?,
        );
        vcl!(counts[ids] += 1)?;
        assert!(
            matches!(device.sync(), Err(Error::Range(message)) if message.contains("counts[ids] += 1"))
        );
        assert_eq!(counts.to_vec()?, [1, 0, 2]);
        vcl!(sums[ids] += 1)?;
        assert!(matches!(device.sync(), Err(Error::Range(_))));
        assert_eq!(sums.to_vec()?, [1.0, 0.0, 2.0]);
        Ok(())
    });
}

#[test]
fn mistakes_in_orders_are_found_before_launch() -> vcl::Result<()> {
    let a = Matrix::<f32>::zeros(&Device::host(), 2, 3)?;
    for (text, expected) in [
        ("col_topk(A, 3)", "there are only 2 to take from"),
        ("row_topk(A, -1)", "-1 is not a length"),
        ("sort(A)", "takes a vector"),
        ("row_cumsum(A > 0)", "takes a number"),
    ] {
        let message = Program::parse(text, [("A", (&a).into())])
            .unwrap_err()
            .to_string();
        assert!(message.contains(expected), "{text}: {message}");
    }
    Ok(())
}
