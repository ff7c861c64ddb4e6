//! Sparse matrices from and to arrays, dense matrices, files and other crates.

use vcl::{Device, Error, Layout, Matrix, Result, SparseMatrix, Vector};

use crate::support::{compiling, devices};

#[path = "../../examples"]
mod examples {
    #![allow(dead_code, reason = "only the example calls its `main`")]

    pub mod graph_convolution;
    pub mod page_rank;
}

/// The matrix that the tests share, which has an explicit zero and an empty row.
const ENTRIES: [(usize, usize, f32); 4] = [(0, 1, 5.0), (2, 0, 6.0), (2, 2, 0.0), (2, 3, 7.0)];

fn sample(device: &Device) -> SparseMatrix<f32> {
    SparseMatrix::from_triplets(device, 3, 4, ENTRIES).unwrap()
}

fn entries(matrix: &SparseMatrix<f32>) -> Vec<(usize, usize, f32)> {
    matrix.to_csr().unwrap().triplets().collect()
}

#[track_caller]
fn is_sample(matrix: Result<SparseMatrix<f32>>) {
    let matrix = matrix.unwrap();
    assert_eq!(
        (matrix.rows(), matrix.cols(), entries(&matrix)),
        (3, 4, ENTRIES.into())
    );
}

#[test]
fn the_examples_reach_their_answers() -> Result<()> {
    devices().iter().try_for_each(examples::page_rank::run)?;
    devices()
        .iter()
        .try_for_each(examples::graph_convolution::run)
}

#[test]
fn arrays_and_dense_matrices_come_and_go() -> Result<()> {
    for device in devices() {
        let values = [5.0, 3.0, 0.0, 6.0, 4.0];
        is_sample(SparseMatrix::from_csr(
            device,
            3,
            4,
            [0u64, 1, 1, 5],
            [1, 3, 2, 0, 3],
            values,
        ));
        let (starts, values) = (
            Vector::from_slice(device, &[0i64, 1, 1, 5])?,
            Vector::from_slice(device, &values)?,
        );
        let on_device = |columns: [i32; 5]| {
            SparseMatrix::from_device_csr(
                3,
                4,
                &starts,
                &Vector::from_slice(device, &columns)?,
                &values,
            )
        };
        is_sample(on_device([1, 3, 2, 0, 3]));
        let (sorted, ones) = (
            on_device([1, 0, 1, 2, 3])?,
            Vector::from_slice(device, &[1.0; 4])?,
        );
        assert_eq!(vcl::vcl!(sorted * ones)?.to_vec()?, [5.0, 0.0, 13.0]);
        assert!(matches!(
            on_device([1, 0, 1, 2, -1]),
            Err(vcl::Error::Range(_))
        ));
        let dense = sample(device).to_dense()?;
        assert_eq!(
            dense.to_vec()?,
            [0., 5., 0., 0., 0., 0., 0., 0., 6., 0., 0., 7.]
        );
        let by_columns = Matrix::from_col_major(device, 3, 4, &dense.to_col_major()?)?;
        assert_eq!(
            entries(&SparseMatrix::from_dense(&by_columns)?),
            [ENTRIES[0], ENTRIES[1], ENTRIES[3]]
        );
        let empty = SparseMatrix::from_dense(&Matrix::<f32>::zeros_with_layout(
            device,
            3,
            0,
            Layout::ColMajor,
        )?)?;
        assert_eq!(
            (empty.rows(), empty.nnz(), empty.to_dense()?.len()),
            (3, 0, 0)
        );
    }
    let outside = SparseMatrix::from_triplets(&Device::host(), 3, 3, ENTRIES);
    assert!(matches!(outside, Err(Error::Range(message)) if message.contains("entry 3")));
    Ok(())
}

#[test]
fn sums_products_and_transposes_have_new_patterns() -> Result<()> {
    for device in devices() {
        let S = sample(device);
        let square = S.mul(&S.transpose()?)?;
        assert_eq!(
            (square.device(), entries(&square)),
            (device, vec![(0, 0, 25.0), (2, 2, 85.0)])
        );
        let corner = SparseMatrix::from_triplets(device, 3, 3, [(0, 2, 1.0), (0, 0, 1.0)])?;
        assert_eq!(
            entries(&square.add(&corner)?),
            [(0, 0, 26.0), (0, 2, 1.0), (2, 2, 85.0)]
        );
        assert!(matches!(S.mul(&S), Err(Error::Shape(_))));
    }
    for device in compiling() {
        assert!(matches!(
            sample(device).add(&sample(&Device::host())),
            Err(Error::DeviceMismatch(_))
        ));
    }
    Ok(())
}

#[cfg(feature = "files")]
#[test]
fn files_come_and_go() -> Result<()> {
    let (host, folder) = (Device::host(), tempfile::tempdir().unwrap());
    for name in ["a.mtx", "a.mtx.gz", "a.npz"] {
        let path = folder.path().join(name);
        assert!(matches!(
            SparseMatrix::<f32>::read(&host, &path),
            Err(Error::File(_))
        ));
        sample(&host).write(&path)?;
        is_sample(SparseMatrix::read(&host, &path));
    }
    let dense = Matrix::<f32>::read(&host, folder.path().join("a.npz"));
    assert!(matches!(dense, Err(Error::File(message)) if message.contains("sparse")));
    Ok(())
}

#[cfg(feature = "sprs")]
#[test]
fn sprs_matrices_come_and_go() -> Result<()> {
    let host = Device::host();
    let theirs = sample(&host).to_sprs()?;
    assert!(
        theirs
            .iter()
            .map(|(&value, (i, j))| (i, j, value))
            .eq(ENTRIES)
    );
    is_sample(SparseMatrix::from_sprs(&host, theirs.view()));
    is_sample(SparseMatrix::from_sprs(
        &host,
        theirs.to_csc().to_other_types::<i32, f32, u64>().view(),
    ));
    let lower = SparseMatrix::from_sprs(&host, theirs.slice_outer(1..))?;
    assert_eq!(entries(&lower), [(1, 0, 6.0), (1, 2, 0.0), (1, 3, 7.0)]);
    Ok(())
}

#[cfg(feature = "nalgebra-sparse")]
#[test]
fn nalgebra_matrices_come_and_go() -> Result<()> {
    let host = Device::host();
    let theirs = sample(&host).to_nalgebra()?;
    assert!(
        theirs
            .triplet_iter()
            .map(|(i, j, &value)| (i, j, value))
            .eq(ENTRIES)
    );
    is_sample(SparseMatrix::from_nalgebra(&host, &theirs));
    is_sample(SparseMatrix::from_nalgebra_csc(&host, &(&theirs).into()));
    is_sample(SparseMatrix::from_nalgebra_coo(&host, &(&theirs).into()));
    Ok(())
}

#[cfg(feature = "faer")]
#[test]
fn faer_matrices_come_and_go() -> Result<()> {
    use faer::sparse::{SparseRowMat, SymbolicSparseRowMat};

    let host = Device::host();
    let theirs = sample(&host).to_faer()?;
    assert_eq!(
        (theirs.col_ptr(), theirs.val()),
        (&[0, 1, 2, 3, 4][..], &[6.0, 5.0, 0.0, 7.0][..])
    );
    is_sample(SparseMatrix::from_faer(&host, theirs.as_ref()));
    // The first row has room to spare, and the last is out of order.
    let (starts, lengths) = (vec![0u32, 2, 2, 5], Some(vec![1, 0, 3]));
    let pattern =
        SymbolicSparseRowMat::new_unsorted_checked(3, 4, starts, lengths, vec![1, 0, 3, 0, 2]);
    let by_rows = SparseRowMat::new(pattern, vec![5.0, 9.0, 7.0, 6.0, 0.0]);
    is_sample(SparseMatrix::from_faer_rows(&host, by_rows.as_ref()));
    Ok(())
}

#[test]
fn the_check_on_a_device_passes_just_what_the_hosts_does() -> vcl::Result<()> {
    let mut random = fastrand::Rng::with_seed(5);
    let (rows, cols, mut passed) = (6, 5, 0);
    for round in 0..3000 {
        let (mut starts, mut columns) = (vec![0i64], Vec::new());
        for _ in 0..rows {
            columns.extend((0..cols as i32).filter(|_| random.u8(..3) == 0));
            starts.push(columns.len() as i64);
        }
        if columns.len() < 2 {
            continue;
        }
        let (pointer, entry) = (random.usize(..=rows), random.usize(..columns.len()));
        match round % 4 {
            0 => starts[pointer] += [-1, 1, 1 << 32, i64::MIN][random.usize(..4)],
            1 => columns[entry] = random.i32(-1..=cols as i32),
            2 => columns.swap(entry, entry.saturating_sub(1)),
            _ => {}
        }
        let values = Vec::from_iter((0..columns.len()).map(|at| at as f32));
        let canonical = vcl::Csr::new(rows, cols, &starts, &columns, &values).ok();
        let canonical = canonical.filter(|it| {
            it.values() == values
                && it
                    .columns()
                    .iter()
                    .map(|&col| col as i32)
                    .eq(columns.clone())
        });
        // A CPU's OpenCL is slow to launch.
        for device in devices()
            .iter()
            .filter(|it| round < 200 || **it == Device::host())
        {
            let (starts, columns) = (
                Vector::from_slice(device, &starts)?,
                Vector::from_slice(device, &columns)?,
            );
            let made = SparseMatrix::checked_on_device(
                rows,
                cols,
                &starts,
                &columns,
                &Vector::from_slice(device, &values)?,
            )?;
            assert_eq!(
                made.map(|it| it.to_csr()).transpose()?,
                canonical,
                "{starts} {columns}"
            );
        }
        passed += usize::from(canonical.is_some());
    }
    assert!((800..2000).contains(&passed), "{passed}");
    Ok(())
}

#[test]
fn a_large_matrix_from_a_device_serves_as_any_other() -> vcl::Result<()> {
    let n = 1 << 18;
    // A band, and the same with one full row.
    for long in [0, n] {
        let csr = vcl::Csr::<f32>::from_rows(n, n, |i, row| {
            let columns = if i == 7 && long > 0 {
                0..long
            } else {
                i.saturating_sub(2)..n.min(i + 3)
            };
            row.extend(columns.map(|j| (j, ((i + 2 * j) % 5) as f64)));
        })?;
        for device in crate::support::quick_devices() {
            let [starts, columns] =
                [csr.starts(), csr.columns()].map(|it| Vector::from_slice(device, it).unwrap());
            let values = Vector::from_slice(device, csr.values())?;
            let mut S = match device.info().kind.is_gpu() {
                true => SparseMatrix::from_device_csr(n, n, &starts, &columns, &values)?,
                false => {
                    SparseMatrix::checked_on_device(n, n, &starts, &columns, &values)?.unwrap()
                }
            };
            drop((starts, columns, values));
            let (plain, x) = (
                SparseMatrix::new(device, &csr)?,
                Vector::from_fn(device, n, |i| (i % 3) as f32)?,
            );
            assert!(S.format().is_compressed_rows());
            assert_eq!(vcl::vcl!(S * x)?.to_vec()?, vcl::vcl!(plain * x)?.to_vec()?);
            assert!(vcl::vcl!(all(S * x == plain * x) & all(x * S == x * plain))?.get()?);
            S.set_format(None)?;
            assert_eq!(S.format(), plain.format());
            assert!(vcl::vcl!(all(S * x == plain * x))?.get()? && S.to_csr()? == csr);
        }
    }
    Ok(())
}
