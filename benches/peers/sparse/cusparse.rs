//! cuSPARSE's generic interface, loaded at run time if it is installed.

use std::cell::OnceCell;
use std::ffi::c_int;
use std::ptr::null_mut;

use libloading::Library;
use vcl::{Csr, Device, RawQueue, Vector};

use super::clock;
use super::work::{Host, Operands, Real, Work, compare};
use crate::Result;
use crate::blas::{Pointer, call, load};

const INDEX_32I: c_int = 2;
const BASE_ZERO: c_int = 0;
const ORDER_ROW: c_int = 2;

/// An algorithm whose single call takes this many times the best one's is not timed further.
const HOPELESS: f64 = 2.0;
/// More than a single call can lose to launching and waiting, in microseconds.
const LATENCY: f64 = 100.0;

#[derive(Clone, Copy, PartialEq)]
enum Storage {
    Csr,
    Coo,
}

/// An algorithm's storage, its name in the header after that, and its number.
type Algorithm = (Storage, &'static str, c_int);

const SPMV: &[Algorithm] = &[
    (Storage::Csr, "CSR_ALG1", 2),
    (Storage::Csr, "CSR_ALG2", 3),
    (Storage::Coo, "COO_ALG1", 1),
    (Storage::Coo, "COO_ALG2", 4),
];
const SPMM: &[Algorithm] = &[
    (Storage::Csr, "CSR_ALG2", 6),
    (Storage::Csr, "CSR_ALG3", 12),
    (Storage::Csr, "CSR_ALG1", 4),
    (Storage::Coo, "COO_ALG4", 5),
    (Storage::Coo, "COO_ALG1", 1),
    (Storage::Coo, "COO_ALG2", 2),
    (Storage::Coo, "COO_ALG3", 3),
];
const SDDMM: &[Algorithm] = &[(Storage::Csr, "CSR", 0)];

/// Like `call!`, but a missing function or a status other than success is an error.
macro_rules! attempt {
    ($peer:expr, $name:expr, $($value:expr => $ty:ty),* $(,)?) => {{
        let name: &str = &$name;
        // SAFETY: the signature is the one in the library's header, and memory is as large as the
        // descriptors say.
        let status = unsafe {
            let function = $peer.library.get::<unsafe extern "C" fn($($ty),*) -> c_int>(name.as_bytes());
            function.map(|function| function($($value),*))
        };
        match status {
            Ok(0) => Ok(()),
            other => Err(vcl::Error::Driver(format!("{name} gave {other:?}"))),
        }
    }};
}

pub struct Cusparse {
    library: &'static Library,
    device: Device,
    handle: Pointer,
}

/// A matrix on the device, as both CSR and COO.
struct Arrays<T: Real> {
    extents: [i64; 3],
    starts: Vector<u32>,
    rows: Vector<u32>,
    columns: Vector<u32>,
    values: Vector<T>,
}

impl<T: Real> Arrays<T> {
    fn new(device: &Device, matrix: &Csr<T>) -> vcl::Result<Self> {
        let rows = Vec::from_iter(matrix.triplets().map(|(row, ..)| row as u32));
        Ok(Self {
            extents: [matrix.rows(), matrix.cols(), matrix.nnz()].map(|extent| extent as i64),
            starts: Vector::from_slice(device, matrix.starts())?,
            rows: Vector::from_slice(device, &rows)?,
            columns: Vector::from_slice(device, matrix.columns())?,
            values: Vector::from_slice(device, matrix.values())?,
        })
    }
}

/// cuSPARSE's copies of a matrix and of its transpose, each made when it is first needed.
pub struct Copies<T: Real>([OnceCell<Arrays<T>>; 2]);

impl<T: Real> Copies<T> {
    pub fn new() -> Self {
        Self([OnceCell::new(), OnceCell::new()])
    }
}

/// A descriptor, and the function that destroys it.
struct Descriptor<'a>(&'a Cusparse, Pointer, &'static str);

impl Drop for Descriptor<'_> {
    fn drop(&mut self) {
        let _ = self
            .0
            .with_context(|| attempt!(self.0, self.2, self.1 => Pointer));
    }
}

/// One algorithm on one set of operands.
struct Routine<'a, T: Real> {
    peer: &'a Cusparse,
    name: &'static str,
    /// The `cusparseOperation_t` of the first factor, and of the second if it is a matrix.
    operations: (c_int, Option<c_int>),
    /// The two factors, and the result.
    descriptors: [Descriptor<'a>; 3],
    algorithm: c_int,
    /// `alpha` and `beta`.
    scales: [T; 2],
}

/// `CUDA_R_32F` or `CUDA_R_64F`.
fn data_type<T>() -> c_int {
    c_int::from(size_of::<T>() == 8)
}

impl<T: Real> Routine<'_, T> {
    /// Calls the routine or one of its two helpers, which differ only in what `last` points to.
    fn call(&self, suffix: &str, last: Pointer) -> vcl::Result<()> {
        let (peer, name) = (self.peer, format!("cusparse{}{suffix}", self.name));
        let ([a, b, c], [alpha, beta]) = (self.descriptors.each_ref().map(|it| it.1), &self.scales);
        peer.with_context(|| match self.operations {
            (first, None) => attempt!(
                peer, name, peer.handle => Pointer, first => c_int, alpha => *const T, a => Pointer,
                b => Pointer, beta => *const T, c => Pointer, data_type::<T>() => c_int,
                self.algorithm => c_int, last => Pointer,
            ),
            (first, Some(second)) => attempt!(
                peer, name, peer.handle => Pointer, first => c_int, second => c_int, alpha => *const T,
                a => Pointer, b => Pointer, beta => *const T, c => Pointer, data_type::<T>() => c_int,
                self.algorithm => c_int, last => Pointer,
            ),
        })
    }

    /// Allocates its workspace, and preprocesses the matrix where the algorithm and the version can.
    fn prepare(&self) -> vcl::Result<Vector<u32>> {
        let mut bytes = 0usize;
        self.call("_bufferSize", (&raw mut bytes).cast())?;
        let workspace = Vector::zeros(&self.peer.device, bytes / 4 + 64)?;
        let _ = self.call("_preprocess", workspace.raw().memory());
        Ok(workspace)
    }
}

impl Cusparse {
    pub fn open(device: &Device) -> Result<Option<Self>> {
        let RawQueue::Cuda { stream, .. } = device.with_raw(|queue| queue)? else {
            return Ok(None);
        };
        let Some(library) = load("cusparse", &[12, 13]) else {
            return Ok(None);
        };
        let mut handle = null_mut();
        device.with_raw(|_| {
            call!(library, "cusparseCreate"(&raw mut handle => *mut Pointer));
            call!(library, "cusparseSetStream"(handle => Pointer, stream => Pointer));
        })?;
        Ok(Some(Self {
            library,
            device: device.clone(),
            handle,
        }))
    }

    fn with_context(&self, call: impl FnOnce() -> vcl::Result<()>) -> vcl::Result<()> {
        self.device.with_raw(|_| call())?
    }

    /// The microseconds of the fastest algorithm that gives the expected result, and each one's figure.
    pub fn best<T: Real>(
        &self,
        (host, copies): (&Host<T>, &Copies<T>),
        work: Work,
        operands: &mut Operands<T>,
        expected: &[f64],
    ) -> Result<(f64, String)> {
        // A transposed product is tried both on a transposed copy and through the operation's flag.
        let (algorithms, copied): (_, &[bool]) = match work {
            Work::Product => (SPMV, &[false]),
            Work::Transposed => (SPMV, &[true, false]),
            Work::Columns(_) => (SPMM, &[false]),
            Work::Sampled(_) => (SDDMM, &[false]),
        };
        let (mut best, mut notes) = (f64::INFINITY, Vec::new());
        for &is_copy in copied {
            let cell = &copies.0[usize::from(is_copy)];
            if cell.get().is_none() {
                let matrix = if is_copy {
                    host.transpose()
                } else {
                    &host.matrix
                };
                let _ = cell.set(Arrays::new(&self.device, matrix)?);
            }
            let arrays = cell.get().expect("it has been made");
            for &algorithm in algorithms {
                let mut time = || -> Result<f64> {
                    let as_run = if is_copy { Work::Product } else { work };
                    let routine = self.routine(arrays, as_run, algorithm, &operands.pointers())?;
                    let workspace = routine.prepare()?;
                    let run = || routine.call("", workspace.raw().memory());
                    let first = clock::once(&self.device, run)?;
                    let mut found = operands.take(host.checked(work))?;
                    if let Work::Sampled(_) = work {
                        // cuSPARSE leaves out the product with the matrix's own values.
                        found
                            .iter_mut()
                            .zip(host.checked_values(work))
                            .for_each(|(it, value)| *it *= value);
                    }
                    compare(&found, expected)?;
                    let single = first.min(clock::once(&self.device, run)?);
                    if single > HOPELESS * best + LATENCY {
                        return Ok(single);
                    }
                    let timed = clock::repeated(&self.device, run);
                    Ok(timed.or_else(|error| {
                        eprintln!(
                            "cuSPARSE's {} is timed by the wall clock: {error}",
                            algorithm.1
                        );
                        clock::repeated_by_wall(&self.device, run)
                    })?)
                };
                let (time, name) = (
                    time(),
                    format!("{}{}", algorithm.1, if is_copy { " on a copy" } else { "" }),
                );
                operands.take(host.checked(work))?;
                best = best.min(*time.as_ref().unwrap_or(&best));
                notes.push(match time {
                    Ok(time) => format!("{name} {time:.1}"),
                    Err(error) => format!("{name}: {error}"),
                });
            }
        }
        match best.is_finite() {
            true => Ok((best, notes.join("; "))),
            false => Err(notes.join("; ").into()),
        }
    }

    fn routine<T: Real>(
        &self,
        arrays: &Arrays<T>,
        work: Work,
        (storage, _, algorithm): Algorithm,
        pointers: &[Pointer],
    ) -> vcl::Result<Routine<'_, T>> {
        let ([rows, cols, _], result) = (arrays.extents, pointers[0]);
        let own = || self.sparse(arrays, storage, arrays.values.raw().memory());
        let vector = |len, values| self.vector::<T>(len, values);
        let matrix = |rows, cols: usize, values| self.matrix::<T>(rows, cols as i64, values);
        let (name, operations, descriptors) = match work {
            Work::Product => (
                "SpMV",
                (0, None),
                [own()?, vector(cols, pointers[1])?, vector(rows, result)?],
            ),
            Work::Transposed => (
                "SpMV",
                (1, None),
                [own()?, vector(rows, pointers[1])?, vector(cols, result)?],
            ),
            Work::Columns(count) => (
                "SpMM",
                (0, Some(0)),
                [
                    own()?,
                    matrix(cols, count, pointers[1])?,
                    matrix(rows, count, result)?,
                ],
            ),
            Work::Sampled(depth) => {
                let (u, v) = (
                    matrix(rows, depth, pointers[1])?,
                    matrix(cols, depth, pointers[2])?,
                );
                (
                    "SDDMM",
                    (0, Some(1)),
                    [u, v, self.sparse(arrays, storage, result)?],
                )
            }
        };
        Ok(Routine {
            peer: self,
            name,
            operations,
            descriptors,
            algorithm,
            scales: [1.0, 0.0].map(T::narrow),
        })
    }

    fn describe(
        &self,
        destructor: &'static str,
        create: impl FnOnce(*mut Pointer) -> vcl::Result<()>,
    ) -> vcl::Result<Descriptor<'_>> {
        let mut descriptor = null_mut();
        self.with_context(|| create(&raw mut descriptor))?;
        Ok(Descriptor(self, descriptor, destructor))
    }

    fn sparse<T: Real>(
        &self,
        arrays: &Arrays<T>,
        storage: Storage,
        values: Pointer,
    ) -> vcl::Result<Descriptor<'_>> {
        let ([rows, cols, count], columns) = (arrays.extents, arrays.columns.raw().memory());
        self.describe("cusparseDestroySpMat", |out| match storage {
            Storage::Csr => attempt!(
                self, "cusparseCreateCsr", out => *mut Pointer, rows => i64, cols => i64, count => i64,
                arrays.starts.raw().memory() => Pointer, columns => Pointer, values => Pointer,
                INDEX_32I => c_int, INDEX_32I => c_int, BASE_ZERO => c_int, data_type::<T>() => c_int,
            ),
            Storage::Coo => attempt!(
                self, "cusparseCreateCoo", out => *mut Pointer, rows => i64, cols => i64, count => i64,
                arrays.rows.raw().memory() => Pointer, columns => Pointer, values => Pointer,
                INDEX_32I => c_int, BASE_ZERO => c_int, data_type::<T>() => c_int,
            ),
        })
    }

    fn vector<T>(&self, len: i64, values: Pointer) -> vcl::Result<Descriptor<'_>> {
        self.describe("cusparseDestroyDnVec", |out| {
            attempt!(
                self, "cusparseCreateDnVec", out => *mut Pointer, len => i64, values => Pointer,
                data_type::<T>() => c_int,
            )
        })
    }

    fn matrix<T>(&self, rows: i64, cols: i64, values: Pointer) -> vcl::Result<Descriptor<'_>> {
        self.describe("cusparseDestroyDnMat", |out| {
            attempt!(
                self, "cusparseCreateDnMat", out => *mut Pointer, rows => i64, cols => i64, cols => i64,
                values => Pointer, data_type::<T>() => c_int, ORDER_ROW => c_int,
            )
        })
    }
}
