//! What the conformance suite cannot reach through the language.

use std::mem::MaybeUninit;
use vcl_generator::plan::nest::{Array, ArrayType, Axis, Body, Level, Op, Store, Value, ValueId};
use vcl_generator::program::Reduction;
use vcl_generator::{Binary, Elem, Nest, Storage, Unary};

use crate::math::Function;

/// `y = A.t() * (A * x)`, with the sum of `A` as well.
fn atax(rows: usize, cols: usize) -> Nest {
    let sum = |value| Op::Reduce {
        op: Reduction::Sum,
        over: Level::Cell,
        value: ValueId(value),
    };
    let times_a = |value| Op::Binary(Binary::Mul, ValueId(0), ValueId(value));
    let values = [
        (Op::Load(0), Level::Cell),
        (Op::Load(1), Level::Col),
        (times_a(1), Level::Cell),
        (sum(2), Level::Row),
        (times_a(3), Level::Cell),
        (sum(4), Level::Col),
        (sum(0), Level::Uniform),
    ];
    let arrays = [
        (Level::Cell, [cols, 1]),
        (Level::Col, [0, 1]),
        (Level::Col, [0, 1]),
        (Level::Uniform, [0, 0]),
    ];
    let (elem, unit) = (Elem::F32, Some(Axis::Col));
    let store = |(array, value)| Store {
        array,
        value: ValueId(value),
        offset: None,
        guard: None,
    };
    let body = Body {
        rank: 2,
        arrays: Vec::from(arrays.map(|(level, _)| ArrayType { elem, level, unit })),
        values: Vec::from(values.map(|(op, level)| Value { op, elem, level })),
        stores: Vec::from([(2, 5), (3, 6)].map(store)),
        ..Body::default()
    };
    let array = |(index, (_, strides))| Array {
        storage: Storage::Operand(index),
        offset: 0,
        strides,
        batch_strides: Vec::new(),
        indexed: Vec::new(),
        name: "".into(),
    };
    Nest {
        pattern: None,
        body: body.validate().unwrap(),
        batch: Vec::new(),
        rows,
        cols,
        depth: 1,
        arrays: arrays.into_iter().enumerate().map(array).collect(),
        inputs: Vec::new(),
        statements: Vec::new(),
        suspects: Vec::new(),
    }
}

fn wave(len: usize) -> Vec<f32> {
    (0..len)
        .map(|k| (k * 7919 % 1009) as f32 / 1009.0)
        .collect()
}

fn run_atax(rows: usize, cols: usize, threads: usize) -> [Vec<f32>; 4] {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
    let mut data = [rows * cols, cols, cols, 1].map(wave);
    pool.build().unwrap().install(|| {
        let starts = data.each_mut().map(|array| array.as_mut_ptr().cast());
        // SAFETY: each vector has its array's type and size.
        unsafe { super::run(&atax(rows, cols), &starts, &[]) };
    });
    data
}

fn run_atax_briefly(rows: usize, cols: usize, threads: usize) -> [Vec<f32>; 4] {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
    let mut data = [rows * cols, cols, cols, 1].map(wave);
    let starts = data.each_mut().map(|array| array.as_mut_ptr().cast());
    // SAFETY: each vector has its array's type and size.
    unsafe { super::run_brief(&pool.build().unwrap(), 3, &atax(rows, cols), &starts, &[]) };
    data
}

#[test]
fn bits_do_not_depend_on_threads() {
    for (rows, cols) in [(301, 1031), (3, 70_001), (40_000, 7), (0, 5), (5, 0)] {
        let alone = run_atax(rows, cols, 1);
        assert_eq!(alone, run_atax(rows, cols, 5), "{rows}x{cols}");
        assert_eq!(alone, run_atax_briefly(rows, cols, 3), "{rows}x{cols}");

        let [a, x, y, total] = alone.map(|data| Vec::from_iter(data.into_iter().map(f64::from)));
        let mut expected = vec![0.0; cols];
        for row in a.chunks(cols.max(1)) {
            let dot: f64 = row.iter().zip(&x).map(|(a, x)| a * x).sum();
            (expected.iter_mut().zip(row)).for_each(|(sum, a)| *sum += a * dot);
        }
        expected.push(a.iter().sum());
        for (got, expected) in y.iter().chain(&total).zip(expected) {
            assert!((got - expected).abs() <= 2e-6 * expected, "{rows}x{cols}");
        }
    }
}

/// The conformance suite judges only the one of the two that this processor takes.
#[test]
fn the_library_agrees_with_the_vectorised_functions() {
    use Unary::*;
    let unary = [
        Exp, Exp2, Exp10, Expm1, Sigmoid, Log, Log2, Log10, Log1p, Sin, Cos, Tan, Asin, Acos, Atan,
        Sinh, Cosh, Tanh, Asinh, Acosh, Atanh, Erf, Erfc,
    ];
    let binary = [Binary::Pow, Binary::Atan2, Binary::Hypot].map(Function::Binary);
    let a = [-1e9, -3.5, -0.7, 0.0, 0.3, 1.9, 25.0, f64::NAN];
    let b = [2.0, 3.0, 0.5, -1.0, 0.1, -2.5, 7.0, 1.0];
    for (n, function) in unary
        .map(Function::Unary)
        .into_iter()
        .chain(binary)
        .enumerate()
    {
        let mut results = [MaybeUninit::uninit(); 8];
        function.apply(&a, &b, &mut results);
        for ((x, y), found) in a.into_iter().zip(b).zip(results) {
            // SAFETY: `apply` has filled them.
            let (found, expected) = (unsafe { found.assume_init() }, function.library(x, y));
            let near = (found / expected - 1.0).abs() < 2e-15;
            let same = found == expected || (found.is_nan() && expected.is_nan());
            assert!(same || near, "function {n} of {x} and {y} is {found}");
        }
    }
}
