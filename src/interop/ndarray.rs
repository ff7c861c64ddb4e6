//! Copies to and from `ndarray`.

use ndarray::{
    Array, Array1, Array2, ArrayRef, ArrayRef1, ArrayRef2, Dim, Dimension, ShapeBuilder,
};
use vcl_generator::Shape;

use crate::array::{self, whole};
use crate::{Device, Error, Layout, Matrix, Result, Stored, Tensor, Vector};

impl<T: Stored> Vector<T> {
    /// A copy of an `ndarray` array or view, with any stride.
    pub fn from_ndarray(device: &Device, source: &ArrayRef1<T>) -> Result<Self> {
        match source.as_slice() {
            Some(elements) => Self::from_slice(device, elements),
            None => Self::from_fn(device, source.len(), |i| source[i]),
        }
    }

    /// Waits for the work that is enqueued, and reads it into an `ndarray` array.
    pub fn to_ndarray(&self) -> Result<Array1<T>> {
        self.to_vec().map(Array1::from_vec)
    }
}

impl<T: Stored> Matrix<T> {
    /// A copy of an `ndarray` array or view, with any strides, in the nearer layout.
    pub fn from_ndarray(device: &Device, source: &ArrayRef2<T>) -> Result<Self> {
        let (rows, cols) = source.dim();
        if let Some(elements) = source.as_slice() {
            return Self::from_row_major(device, rows, cols, elements);
        }
        let strides = [0, 1].map(|axis| source.strides()[axis].unsigned_abs());
        Self::from_strided(device, [rows, cols], strides, |i, j| source[(i, j)])
    }

    /// Waits for the work that is enqueued, and reads it into an `ndarray` array of its layout.
    pub fn to_ndarray(&self) -> Result<Array2<T>> {
        let shape = (self.rows(), self.cols());
        let array = match self.layout() {
            Layout::RowMajor => Array2::from_shape_vec(shape, self.to_row_major()?),
            Layout::ColMajor => Array2::from_shape_vec(shape.f(), self.to_col_major()?),
        };
        array.map_err(|error| Error::Shape(error.to_string()))
    }
}

impl<T: Stored, const N: usize> Tensor<T, N>
where
    Dim<[usize; N]>: Dimension,
{
    /// A row-major copy of an `ndarray` array or view, with any strides.
    pub fn from_ndarray(device: &Device, source: &ArrayRef<T, Dim<[usize; N]>>) -> Result<Self> {
        let view = whole::<T>(Shape::of(source.shape()), Layout::RowMajor);
        let copy = match source.as_slice() {
            Some(elements) => array::Array::from_slice(device, view, elements),
            None => array::Array::from_iter(device, view, source.iter().copied()),
        };
        copy.map(Self::owning)
    }

    /// Waits for the work that is enqueued, and reads it into an `ndarray` array.
    pub fn to_ndarray(&self) -> Result<Array<T, Dim<[usize; N]>>> {
        Array::from_shape_vec(&self.shape()[..], self.to_vec()?)
            .and_then(Array::into_dimensionality)
            .map_err(|error| Error::Shape(error.to_string()))
    }
}
