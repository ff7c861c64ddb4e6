//! SciPy, the peer on CPUs, in a Python process that reads the matrix from a file.

use std::process::Command;

use vcl_files::arrays;
use vcl_generator::Elem;

use super::work::{Host, Real, Work, along, compare};
use crate::Result;

/// The microseconds of SciPy's product, once it is seen to give the expected result.
pub fn time<T: Real>(host: &Host<T>, work: Work, expected: &[f64]) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    arrays::write_sparse(&folder.path().join("S.npz"), &host.matrix)?;
    let x = along::<T>(host.matrix.rows().max(host.matrix.cols()));
    let values = x.iter().map(|value| value.widen());
    let (elem, bytes): (_, Vec<u8>) = match size_of::<T>() {
        8 => (Elem::F64, values.flat_map(f64::to_ne_bytes).collect()),
        _ => (
            Elem::F32,
            values
                .flat_map(|value| (value as f32).to_ne_bytes())
                .collect(),
        ),
    };
    let mut file = Vec::new();
    arrays::write_npy(&mut file, elem, &[x.len()], false, &bytes)?;
    std::fs::write(folder.path().join("x.npy"), file)?;

    let ends = host
        .checked(work)
        .into_iter()
        .flat_map(|run| [run.start, run.end]);
    let output = Command::new(std::env::var_os("VCL_BENCH_PYTHON").unwrap_or("python3".into()))
        .args(["-c", include_str!("scipy_peer.py")])
        .arg(folder.path())
        .arg(work.to_string())
        .args(ends.map(|end| end.to_string()))
        .output()?;
    let numbers = str::from_utf8(&output.stdout)?
        .split_whitespace()
        .map(str::parse);
    let numbers = numbers.collect::<std::result::Result<Vec<f64>, _>>()?;
    let (time, found) = numbers
        .split_first()
        .ok_or("Python stopped: set VCL_BENCH_PYTHON to one with SciPy")?;
    compare(found, expected).map(|()| *time)
}
