//! Tensors on a device.

use std::fmt;
use std::marker::PhantomData;

use vcl_generator::{Shape, View};
use vcl_syntax::MAX_RANK;

use crate::array::{Array, whole};
use crate::handle::Handle;
use crate::{Device, Layout, Result, Stored};

/// Elements along `N` axes on a device, in row-major order. `N` is 3 to 6.
///
/// ```
/// use vcl::{Device, Tensor, vcl};
///
/// let T = Tensor::from_slice(&Device::host(), [2, 1, 2], &[1.0f32, 2.0, 3.0, 4.0])?;
/// let U = vcl!(|k, j, i| 10 * T[i, j, k])?;
/// assert_eq!(U.to_vec()?, [10.0, 30.0, 20.0, 40.0]);
/// # Ok::<(), vcl::Error>(())
/// ```
pub struct Tensor<T, const N: usize> {
    array: Array,
    element: PhantomData<T>,
}

impl<T: Stored, const N: usize> Tensor<T, N> {
    /// A copy of `elements`, which are in row-major order.
    pub fn from_slice(device: &Device, shape: [usize; N], elements: &[T]) -> Result<Self> {
        Array::from_slice(device, Self::whole(shape), elements).map(Self::owning)
    }

    /// All zeros.
    pub fn zeros(device: &Device, shape: [usize; N]) -> Result<Self> {
        Self::full(device, shape, T::default())
    }

    /// Copies of `value`.
    pub fn full(device: &Device, shape: [usize; N], value: T) -> Result<Self> {
        Array::full(device, Self::whole(shape), value).map(Self::owning)
    }

    /// A copy, on the same device.
    pub fn try_clone(&self) -> Result<Self> {
        self.array.duplicate().map(Self::owning)
    }

    /// The device on which it lies.
    pub fn device(&self) -> &Device {
        &self.array.device
    }

    /// The extent of each axis.
    pub fn shape(&self) -> [usize; N] {
        let extents = self.array.view.shape.extents();
        std::array::from_fn(|axis| extents[axis])
    }

    /// Waits for the work that is enqueued, and reads the elements in row-major order.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.array.part().to_vec()
    }

    /// Overwrites it with as many `elements`, after the work that is enqueued.
    pub fn copy_from_slice(&mut self, elements: &[T]) -> Result<()> {
        self.array.part().copy_from_slice(elements)
    }

    fn whole(shape: [usize; N]) -> View {
        whole::<T>(Shape::of(&shape), Layout::RowMajor)
    }

    fn owning(array: Array) -> Self {
        const { assert!(2 < N && N <= MAX_RANK, "a tensor has 3 to 6 axes") };
        let element = PhantomData;
        Self { array, element }
    }

    pub(crate) fn from_handle(handle: Handle) -> Self {
        Self::owning(handle.into_array())
    }

    pub(crate) fn handle(&self) -> Handle {
        self.array.part().handle()
    }
}

impl<T: Stored, const N: usize> fmt::Debug for Tensor<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.array.part().debug("Tensor", f)
    }
}
