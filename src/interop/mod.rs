//! Other libraries' arrays and files, each behind the cargo feature of its name.

mod adopt;
#[cfg(feature = "faer")]
mod faer;
#[cfg(feature = "files")]
mod files;
#[cfg(feature = "nalgebra")]
mod nalgebra;
#[cfg(feature = "nalgebra-sparse")]
mod nalgebra_sparse;
#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(feature = "files")]
mod sparse_files;
#[cfg(feature = "sprs")]
mod sprs;

#[cfg(any(feature = "faer", feature = "nalgebra", feature = "ndarray"))]
impl<T: crate::Stored> crate::Matrix<T> {
    /// A copy of a strided matrix on the host, in the layout that is nearer to its own.
    fn from_strided(
        device: &crate::Device,
        [rows, cols]: [usize; 2],
        [down, across]: [usize; 2],
        element: impl Fn(usize, usize) -> T,
    ) -> crate::Result<Self> {
        if across <= down {
            return Self::from_fn(device, rows, cols, element);
        }
        let cells = (0..cols).flat_map(|j| (0..rows).map(move |i| (i, j)));
        let view = Self::whole(rows, cols, crate::Layout::ColMajor);
        let elements = cells.map(|(i, j)| element(i, j));
        crate::array::Array::from_iter(device, view, elements).map(Self::owning)
    }
}

/// The pointers, indices and values of a matrix, with the indices that other crates use.
#[cfg(any(feature = "faer", feature = "nalgebra-sparse", feature = "sprs"))]
fn widened<T>(matrix: crate::Csr<T>) -> (Vec<usize>, Vec<usize>, Vec<T>) {
    let widen = |indices: &[u32]| indices.iter().map(|&index| index as usize).collect();
    (
        widen(matrix.starts()),
        widen(matrix.columns()),
        matrix.into_parts().1,
    )
}
