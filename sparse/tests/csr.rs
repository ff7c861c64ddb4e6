//! Checks `Csr` against a map from places to values.

use std::collections::BTreeMap;

use half::{bf16, f16};
use vcl_sparse::{Csr, Error, LIMIT, Value};

type Triplets = Vec<(usize, usize, f64)>;

fn random(rows: usize, cols: usize, count: usize, seed: u64) -> Triplets {
    let mut random = fastrand::Rng::with_seed(seed);
    // Cubing makes the first rows long, and leaves some of the others empty.
    let mut entry = || {
        (
            (random.f64().powi(3) * rows as f64) as usize,
            random.usize(..cols),
            random.f64() - 0.5,
        )
    };
    (0..count).map(|_| entry()).collect()
}

fn summed(triplets: impl IntoIterator<Item = (usize, usize, f64)>) -> Triplets {
    let mut places = BTreeMap::new();
    for (row, col, value) in triplets {
        *places.entry((row, col)).or_insert(0.0) += value;
    }
    places
        .into_iter()
        .map(|((row, col), value)| (row, col, value))
        .collect()
}

#[test]
fn every_operation_gives_the_same_bits_as_the_map_on_any_number_of_threads() {
    for (rows, cols, count) in [
        (1, 1, 5),
        (7, 5, 0),
        (9, 4, 30),
        (40, 90_000, 300),
        (9_000, 8_000, 52_000),
    ] {
        let given = [
            random(rows, cols, count, 1),
            random(rows, cols, count / 2, 2),
            random(cols, cols, count / 4, 3),
        ];
        let [a, b, c] = given.clone().map(summed);
        let transpose = summed(a.iter().map(|&(row, col, value)| (col, row, value)));
        let sum = summed(a.iter().chain(&b).copied());
        let product = summed(a.iter().flat_map(|&(row, k, left)| {
            let terms = c[c.partition_point(|entry| entry.0 < k)..]
                .iter()
                .take_while(move |entry| entry.0 == k);
            terms.map(move |&(_, col, right)| (row, col, left * right))
        }));
        for threads in [1, 3] {
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap();
            pool.install(|| {
                let entries = |matrix: &Csr<f64>| matrix.triplets().collect::<Triplets>();
                let matrix = Csr::from_triplets(rows, cols, &given[0]).unwrap();
                let addend = Csr::from_triplets(rows, cols, &given[1]).unwrap();
                let factor = Csr::from_triplets(cols, cols, &given[2]).unwrap();
                assert!(entries(&matrix) == a);
                assert!(entries(&matrix.transpose()) == transpose);
                assert!(entries(&matrix.add(&addend).unwrap()) == sum);
                assert!(entries(&matrix.mul(&factor).unwrap()) == product);
            });
        }
    }
}

#[test]
fn repeats_are_summed_and_zeros_are_kept() {
    let matrix = Csr::new(
        2,
        3,
        [0, 3, 5],
        [2i64, 0, 2, 1, 0],
        [1.0f32, 2.0, 4.0, 8.0, 0.0],
    )
    .unwrap();
    assert_eq!(matrix.starts(), [0, 2, 4]);
    assert_eq!(matrix.columns(), [0, 2, 0, 1]);
    assert_eq!(matrix.values(), [2.0, 5.0, 0.0, 8.0]);
    assert_eq!(
        [matrix.get(1, 0), matrix.get(0, 1), matrix.get(2, 0)],
        [Some(0.0), None, None]
    );
    assert_eq!(
        Csr::new(2, 3, matrix.starts(), matrix.columns(), matrix.values()).as_ref(),
        Ok(&matrix)
    );
    assert_eq!(
        matrix.add(&matrix.map(|value| -value)).unwrap().values(),
        [0.0; 4]
    );
}

#[test]
fn a_matrix_may_have_no_rows_or_columns() {
    let tall = Csr::<f32>::from_triplets::<u32>(3, 0, []).unwrap();
    assert_eq!(tall.transpose().starts(), [0]);
    let square = tall.mul(&tall.transpose()).unwrap();
    assert_eq!((square.rows(), square.cols(), square.nnz()), (3, 3, 0));
}

#[test]
fn bad_arrays_are_refused_with_their_place() {
    let message = |starts: &[i32], columns: &[i32]| {
        Csr::new(2, 3, starts, columns, [1.0; 3])
            .unwrap_err()
            .to_string()
    };
    for (message, expected) in [
        (
            message(&[0, 1, 3], &[0, 1]),
            "2 column indices but 3 values",
        ),
        (message(&[0, 3], &[0, 1, 2]), "2 rows need 3 pointers"),
        (message(&[1, 2, 4], &[0, 1, 2]), "pointer 0 is 1"),
        (
            message(&[0, 3, 2], &[0, 1, 2]),
            "pointer 1 is 3 and pointer 2 is 2",
        ),
        (message(&[0, -1, 3], &[0, 1, 2]), "pointer 1 is -1"),
        (message(&[0, 1, 2], &[0, 1, 2]), "pointer 2, the last, is 2"),
        (
            message(&[0, 1, 3], &[0, 1, 3]),
            "entry 2 is at row 1, column 3",
        ),
        (
            message(&[0, 0, 3], &[-1, 1, 2]),
            "entry 0 is at row 1, column -1",
        ),
    ] {
        assert!(message.contains(expected), "{message}");
    }
    let wraps = Csr::from_triplets(2, 2, [(0, 0, 1.0), (1u64 << 32, 0, 1.0)]);
    assert!(
        matches!(wraps, Err(Error::Range(message)) if message.contains("entry 1 is at row 4294967296"))
    );
    assert!(matches!(
        Csr::from_coo(2, 2, [0], [0, 1], [1.0]),
        Err(Error::Shape(_))
    ));
    let wide = Csr::from_triplets(1, 2, [(0, 0, 1.0)]).unwrap();
    assert!(matches!(wide.mul(&wide), Err(Error::Shape(_))));
    assert!(matches!(wide.add(&wide.transpose()), Err(Error::Shape(_))));
}

#[test]
fn sizes_past_the_limit_are_refused_and_those_at_it_take_no_memory() {
    assert!(matches!(
        Csr::from_triplets(LIMIT + 1, 1, [(0, 0, 1.0)]),
        Err(Error::TooLarge(_))
    ));
    assert!(matches!(
        Csr::new(usize::MAX, 1, [0], [0], [1.0]),
        Err(Error::TooLarge(_))
    ));
    let column = Csr::from_triplets(
        50_000,
        1,
        Vec::from_iter((0..50_000).map(|row| (row, 0, 1.0))),
    )
    .unwrap();
    assert!(matches!(
        column.mul(&column.transpose()),
        Err(Error::TooLarge(_))
    ));

    let wide = Csr::from_triplets(1, LIMIT, [(0, LIMIT - 1, 2.0), (0, 5, 3.0)]).unwrap();
    let product = Csr::from_triplets(1, 1, [(0, 0, 2.0)])
        .unwrap()
        .mul(&wide)
        .unwrap();
    assert_eq!(product, wide.add(&wide).unwrap());
}

#[test]
fn sixteen_bit_values_are_rounded_once() {
    assert_eq!(f16::narrow(1.000_488_281_250_01).widen(), 1.000_976_562_5);
    assert_eq!(f16::narrow(65519.999), f16::MAX);
    assert_eq!(bf16::narrow(-1.003_906_250_000_1).widen(), -1.007_812_5);
    assert_eq!(
        [bf16::narrow(1e300), bf16::narrow(1e-300)],
        [bf16::INFINITY, bf16::ZERO]
    );
    let ones = Csr::from_triplets(1, 1, [(0, 0, bf16::ONE); 512]).unwrap();
    assert_eq!(ones.values()[0].widen(), 512.0);
}
