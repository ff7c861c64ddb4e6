//! Known answers, through the public interface.
#![allow(non_snake_case)]

use vcl::{Csr, Device, Error, Matrix, Program, Result, SparseFormat, SparseMatrix, Vector, vcl};
use vcl_generator::Elem;
use vcl_sparse::layout::Format;

use super::operands::pattern;
use crate::case::Case;
use crate::devices;
use crate::runner::Runner;

/// The matrix of the elements that are not zero.
fn sparse(device: &Device, cols: usize, elements: &[f32]) -> Result<SparseMatrix<f32>> {
    let entries = elements
        .iter()
        .enumerate()
        .filter(|(_, value)| **value != 0.0);
    let triplets: Vec<_> = entries
        .map(|(at, &value)| (at / cols, at % cols, value))
        .collect();
    SparseMatrix::new(
        device,
        &Csr::from_triplets(elements.len() / cols, cols, &triplets)?,
    )
}

fn vector(device: &Device, elements: &[f32]) -> Result<Vector<f32>> {
    Vector::from_slice(device, elements)
}

/// Runs a test under each format that a device tells apart and that the matrix can take.
fn each_format(
    matrix: &mut SparseMatrix<f32>,
    mut test: impl FnMut(&mut SparseMatrix<f32>) -> Result<()>,
) -> Result<()> {
    let count = if devices::compiles(matrix.device()) {
        usize::MAX
    } else {
        1
    };
    for &format in SparseFormat::ALL.iter().take(count) {
        match matrix.set_format(Some(format)) {
            Err(Error::Unsupported(_)) if format == SparseFormat::Blocks => continue,
            outcome => outcome?,
        }
        println!("as {format}");
        test(matrix)?;
    }
    Ok(())
}

#[test]
fn entries_come_in_any_order_and_repeats_are_summed() {
    devices::each(|device| {
        let matrix = Csr::new(2, 3, [0, 3, 4], [2, 0, 2, 1], [1.0f32, 2.0, 4.0, 8.0])?;
        let (S, x) = (
            SparseMatrix::new(device, &matrix)?,
            vector(device, &[1.0, 10.0, 100.0])?,
        );
        assert_eq!((S.nnz(), vcl!(S * x)?.to_vec()?), (3, vec![502.0, 80.0]));
        Ok(())
    });
}

#[test]
fn a_matrix_with_no_entries_gives_zeros() {
    devices::each(|device| {
        for cols in [0, 2] {
            let mut S =
                SparseMatrix::new(device, &Csr::from_triplets(3, cols, [(0, 0, 0f32); 0])?)?;
            each_format(&mut S, |S| {
                let (x, mut y) = (Vector::zeros(device, cols)?, vector(device, &[9.0; 3])?);
                vcl!(y = S * x)?;
                assert_eq!(y.to_vec()?, [0.0; 3]);
                Ok(())
            })?;
        }
        Ok(())
    });
}

#[test]
fn a_matrix_need_not_be_square() {
    devices::each(|device| {
        let S = sparse(
            device,
            5,
            &[0.0, 0.0, 0.0, 0.0, 2.0, 1.0, 0.0, 3.0, 0.0, 0.0],
        )?;
        let x = vector(device, &[1.0, 2.0, 3.0, 4.0, 5.0])?;
        assert_eq!(vcl!(S * x)?.to_vec()?, [10.0, 10.0]);
        assert_eq!(vcl!(S.t() * x[..2])?.to_vec()?, [2.0, 0.0, 6.0, 0.0, 2.0]);
        Ok(())
    });
}

#[test]
fn rows_may_fill_a_slice_exactly_and_padding_meets_no_nan() {
    devices::each(|device| {
        for n in [32, 64, 128, 256] {
            let element = |at: usize| {
                [2.0, -1.0]
                    .get((at / n).abs_diff(at % n))
                    .copied()
                    .unwrap_or(0.0)
            };
            let mut S = sparse(device, n, &Vec::from_iter((0..n * n).map(element)))?;
            each_format(&mut S, |S| {
                let (mut x, mut ends) = (vec![1.0; n], vec![0.0; n]);
                (ends[0], ends[n - 1]) = (1.0, 1.0);
                assert_eq!(vcl!(S * { vector(device, &x)? })?.to_vec()?, ends);
                x[0] = f32::NAN;
                let y = vcl!(S * { vector(device, &x)? })?.to_vec()?;
                assert!(
                    y[0].is_nan() && y[1].is_nan() && y[2..] == ends[2..],
                    "{y:?}"
                );
                Ok(())
            })?;
        }
        Ok(())
    });
}

#[test]
fn a_dense_matrix_multiplies_from_either_side() {
    devices::each(|device| {
        let S = sparse(device, 3, &[0.0, 5.0, 0.0, 6.0, 0.0, 7.0])?;
        let B = Matrix::from_row_major(device, 2, 2, &[1.0f32, 2.0, 3.0, 4.0])?;
        assert_eq!(
            vcl!(B * S)?.to_row_major()?,
            [12.0, 5.0, 14.0, 24.0, 15.0, 28.0]
        );
        assert_eq!(
            vcl!(S.t() * B.t())?.to_row_major()?,
            [12.0, 24.0, 5.0, 15.0, 14.0, 28.0]
        );
        Ok(())
    });
}

#[test]
fn a_chain_with_a_tensor_is_multiplied_from_the_left() {
    devices::each(|device| {
        let (S, x) = (
            sparse(device, 2, &[1.0, 0.0, 0.0, 2.0])?,
            vector(device, &[1.0, 1.0])?,
        );
        let A = Matrix::from_row_major(device, 2, 2, &[1.0f32, 2.0, 3.0, 4.0])?;
        let T = vcl::Tensor::from_fn(device, [2, 2, 2], |[b, i, j]| {
            (4 * b + 2 * i + j + 1) as f32
        })?;
        assert_eq!(
            vcl!(S * A * T * x)?.to_row_major()?,
            [17.0, 74.0, 41.0, 186.0]
        );
        Ok(())
    });
}

#[test]
fn every_way_of_writing_values_reaches_the_copies() {
    devices::each(|device| {
        let mut S = sparse(device, 2, &[1.0, 2.0, 0.0, 3.0])?;
        S.set_format(Some(SparseFormat::Sliced))?;
        let (x, mut y) = (vector(device, &[1.0, 10.0])?, Vector::zeros(device, 2)?);
        let (both, double) = (
            vcl::program!(y = S * x + 100 * (x * S))?,
            vcl::program!(S *= 2)?,
        );
        let check = |scale: f32| {
            both.run()?;
            assert_eq!(y.to_vec()?, [121.0 * scale, 3230.0 * scale]);
            Result::Ok(())
        };
        check(1.0)?;
        double.run()?;
        check(2.0)?;
        S.set_values(&[3.0, 6.0, 9.0])?;
        check(3.0)?;
        // The programs keep the old format, and must still see writes in the new one.
        S.set_format(None)?;
        vcl!(values(S)[..] = values(S) / 3 * 4)?;
        check(4.0)
    });
}

#[test]
fn sparse_results_keep_the_pattern() {
    devices::each(|device| {
        let S = sparse(device, 3, &[0.0, 5.0, 0.0, -6.0, 0.0, 7.0])?;
        let x = vector(device, &[f32::INFINITY, 2.0, 3.0])?;
        let (T, mut U, off) = vcl!((abs(S) .* as_rows(x), S.t(), diag(S, -1)))?;
        assert_eq!(T.pattern(), S.pattern());
        assert_eq!(T.values()?, [10.0, f32::INFINITY, 21.0]);
        assert_eq!(U.to_csr()?, S.to_csr()?.transpose());
        assert_eq!(off.to_vec()?, [-6.0]);

        let mut R = sparse(device, 2, &[1.0, 2.0, 3.0, 4.0])?;
        vcl!(U = 2 * S.t(); R = R.t())?;
        assert_eq!(U.values()?, [-12.0, 10.0, 14.0]);
        assert_eq!(R.values()?, [1.0, 3.0, 2.0, 4.0]);
        Ok(())
    });
}

#[test]
fn what_would_fill_a_matrix_in_is_refused() {
    let device = &Device::host();
    let mut S = sparse(device, 2, &[1.0, 2.0, 0.0, 3.0]).unwrap();
    let mut A = Matrix::<f32>::zeros(device, 2, 2).unwrap();
    for (text, advice) in [
        ("exp(S)", "`dense(S)`"),
        ("S + A", "`dense(S)`"),
        ("A ./ S", "`dense(S)`"),
        ("S[0, 0]", "`dense(S)`"),
        ("row_max(S)", "`dense(S)`"),
        ("A = S", "`dense`"),
        ("S = A", "keeps its pattern"),
        ("S = S.t()", "has another"),
        ("S .* S.t()", "one pattern"),
        ("S * S", "`SparseMatrix::mul`"),
        ("(S * S) * A", "`SparseMatrix::mul`"),
        ("values(A)", "takes a sparse matrix"),
        ("values(S.t()) = 0", "assigned whole"),
        ("S as i32", "must hold floats"),
        ("swap(S, A)", "cannot swap"),
        ("|i| sum(S * A[.., i])", "no bound index"),
    ] {
        let operands = [("S", (&mut S).into()), ("A", (&mut A).into())];
        let error = Program::parse(text, operands).unwrap_err().to_string();
        assert!(error.contains(advice), "{text}: {error}");
    }
}

#[test]
fn time_and_memory_follow_the_entries() {
    devices::each(|device| {
        let n = 1 << 18;
        let triplets = [(0, n - 1, 2.0f32), (n - 1, 1, 3.0)];
        let S = SparseMatrix::new(device, &Csr::from_triplets(n, n, triplets)?)?;
        let x = vector(device, &Vec::from_iter((0..n).map(|at| at as f32)))?;
        let U = vcl!(|i, k in 0..2| select(k == 0, x[i], 1))?;
        let (T, s) = vcl!((S .* (U * U.t() - outer(x, x)), sum(S * x)))?;
        assert_eq!(T.values()?[0], 2.0);
        assert_eq!(s.get()?, 2.0 * (n - 1) as f32 + 3.0);
        Ok(())
    });
}

#[test]
fn products_fuse_with_the_work_around_them() {
    let structure = pattern(40, 40, |row, col| row.abs_diff(col) < 2);
    for text in [
        "q = S * p; s = dot(p, q)",
        "q = p - S * r; s = norm_2(q)",
        "q = S * p + 2 * abs(S) * r",
        "G = relu(S * H)",
        "S = S .* outer(p, q)",
        "G = S.t() * H + G",
        "S = S .* relu(G * H.t())",
    ] {
        let case = Case::new(
            text,
            Elem::F32,
            "S:40x40 p:40 q:40 r:40 s:scalar G:40x8 H:40x8",
        );
        let plan = Runner::generic(&Device::host()).plan(&case.sparse("S", &structure, None));
        assert_eq!(plan.steps.len(), 1, "{text}");
    }
}

/// With the longest row, every template of compressed rows takes it in pieces.
#[test]
fn every_template_takes_a_huge_row_and_far_columns() {
    let cols = 70_000;
    let structure = pattern(3, cols, |row, col| {
        row == 1 && col % 23 > 0 || row == 2 && col + 1 == cols
    });
    let operands = format!("S:3x{cols} x:{cols} y:3 s:scalar B:{cols}x2 C:3x2");
    devices::each(|device| {
        for (text, format) in [
            ("y = S * x; s = dot(y, y)", Format::Csr),
            ("y = S * x; s = dot(y, y)", Format::Balanced),
            ("y = S * x", Format::Sliced),
            ("C = S * B", Format::Csr),
        ] {
            let case = Case::new(text, Elem::F32, &operands).sparse("S", &structure, Some(format));
            Runner::generic(device).like_a_gpu().check(&case);
        }
        Ok(())
    });
}

#[test]
fn a_cpu_divides_uneven_rows_by_their_entries() {
    // One row outweighs several groups' shares, and empty rows lie at both ends.
    let structure = pattern(300, 1500, |row, col| {
        row == 40 || (20..280).contains(&row) && col % 150 == row % 7 && col < 150 * (row % 11)
    });
    devices::each(|device| {
        let (text, operands) = (
            "y += S * x; s = dot(y, y)",
            "S:300x1500 x:1500 y:300 s:scalar",
        );
        let case = Case::new(text, Elem::F32, operands).sparse("S", &structure, Some(Format::Csr));
        Runner::generic(device).check(&case);
        Ok(())
    });
}
