//! Other libraries' arrays and files, each behind the cargo feature of its name.

mod adopt;
#[cfg(feature = "faer")]
mod faer;
#[cfg(feature = "files")]
mod files;
#[cfg(feature = "nalgebra")]
mod nalgebra;
#[cfg(feature = "ndarray")]
mod ndarray;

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
