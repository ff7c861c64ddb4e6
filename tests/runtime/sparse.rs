//! What sparse matrices take on a device, and how their statements are tuned and explained.

use vcl::{Csr, Effort, Result, SparseFormat, SparseMatrix, Vector, vcl};

use crate::support::{alone, compiling};

/// A matrix of ones, with five entries at scattered columns in each row.
fn scattered(n: usize) -> Result<Csr<f32>> {
    let entry = |at: usize| (at / 5, (at / 5 * 7919 + at % 5 * (n / 5)) % n, 1.0);
    Ok(Csr::from_triplets(
        n,
        n,
        Vec::from_iter((0..5 * n).map(entry)),
    )?)
}

#[test]
fn a_matrix_and_its_copies_take_memory_in_proportion_to_its_entries() -> Result<()> {
    for device in compiling() {
        for n in [20_000, 200_000] {
            let (host, x) = (scattered(n)?, Vector::from_fn(device, n, |_| 1.0f32)?);
            let csr_bytes = (8 * host.nnz() + 4 * (n + 1)) as f64;
            let mut matrix = SparseMatrix::new(device, &host)?;
            matrix.set_format(Some(SparseFormat::Sliced))?;
            assert_eq!(vcl!(sum(matrix * x))?.get()?, (5 * n) as f32);
            assert!(matrix.device_bytes() as f64 <= 2.2 * csr_bytes);
            assert_eq!(vcl!(sum(x * matrix))?.get()?, (5 * n) as f32);
            assert!(matrix.device_bytes() as f64 <= 4.4 * csr_bytes);
        }
    }
    Ok(())
}

#[test]
fn tuning_verifies_variants_on_the_real_pattern() {
    let check = |device| -> Result<()> {
        vcl::internal::use_empty_store(device);
        let mut matrix = SparseMatrix::new(device, &scattered(3000)?)?;
        matrix.set_format(Some(SparseFormat::Sliced))?;
        let (x, mut y) = (
            Vector::from_fn(device, 3000, |_| 1.0f32)?,
            Vector::zeros(device, 3000)?,
        );
        let program = vcl::program!(y = matrix.t() * x)?;
        let explanation = program.tune(Effort::Quick)?;
        let (text, page) = (explanation.to_string(), explanation.to_html());
        for part in [
            "tuned: template=slices",
            "0 failed",
            "3000x3000 with 15000 entries",
            "format: sliced",
        ] {
            assert!(text.contains(part), "{part} in {text}");
        }
        assert!(page.contains("Where the entries are") && page.contains("h1v1h-1z"));
        program.run()?;
        assert_eq!(y.to_vec()?, [5.0; 3000]);
        Ok(())
    };
    alone(|| compiling().try_for_each(check).unwrap());
}
