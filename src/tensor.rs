//! Tensors on a device, and views of them.

use std::marker::PhantomData;
use std::ops::RangeBounds;

use vcl_generator::{Shape, View};
use vcl_syntax::MAX_RANK;

use crate::array::{Array, Part, whole};
use crate::container::{cloning, common_methods, overwriting, read_back};
use crate::handle::Handle;
use crate::{Device, Layout, MatrixMut, MatrixRef, Result, Stored};

/// Elements along `N` axes on a device, in row-major order. `N` is 3 to 6.
///
/// ```
/// use vcl::{Device, Tensor, vcl};
///
/// let T = Tensor::from_slice(&Device::host(), [2, 1, 2], &[1.0f32, 2.0, 3.0, 4.0])?;
/// let U = vcl!(|k, j, i| 10 * T[i, j, k])?;
/// assert_eq!(U.to_vec()?, [10.0, 30.0, 20.0, 40.0]);
/// assert_eq!(U.slice(2, 1..)?.at(1)?.to_vec()?, [40.0]);
/// # Ok::<(), vcl::Error>(())
/// ```
pub struct Tensor<T, const N: usize> {
    array: Array,
    element: PhantomData<T>,
}

/// Part of a tensor, to be read. Also made `From` a `&Tensor`.
#[derive(Clone, Copy)]
pub struct TensorRef<'a, T, const N: usize> {
    part: Part<'a>,
    borrow: PhantomData<&'a T>,
}

/// Part of a tensor, to be written. Also made `From` a `&mut Tensor`.
pub struct TensorMut<'a, T, const N: usize> {
    part: Part<'a>,
    borrow: PhantomData<&'a mut T>,
}

cloning!([T, const N: usize] Tensor<T, N>);
common_methods!(Tensor where N => Tensor, TensorRef<'_> where N => Tensor, TensorMut<'_> where N => Tensor);
read_back!(Tensor<T, N> where N, TensorRef<'_, T, N> where N, TensorMut<'_, T, N> where N);
overwriting!(Tensor<T, N> where N, TensorMut<'_, T, N> where N);

impl<T: Stored, const N: usize> Tensor<T, N> {
    /// A copy of `elements`, which are in row-major order.
    pub fn from_slice(device: &Device, shape: [usize; N], elements: &[T]) -> Result<Self> {
        Array::from_slice(device, Self::whole(shape), elements).map(Self::owning)
    }

    /// The tensor whose element at an index is `element(index)`, called in row-major order.
    pub fn from_fn(
        device: &Device,
        shape: [usize; N],
        mut element: impl FnMut([usize; N]) -> T,
    ) -> Result<Self> {
        let mut index = [0; N];
        let elements = std::iter::repeat_with(|| {
            let value = element(index);
            for axis in (0..N).rev() {
                index[axis] += 1;
                if index[axis] < shape[axis] {
                    break;
                }
                index[axis] = 0;
            }
            value
        });
        Array::from_iter(device, Self::whole(shape), elements).map(Self::owning)
    }

    /// All zeros.
    pub fn zeros(device: &Device, shape: [usize; N]) -> Result<Self> {
        Self::full(device, shape, T::default())
    }

    /// Copies of `value`.
    pub fn full(device: &Device, shape: [usize; N], value: T) -> Result<Self> {
        Array::full(device, Self::whole(shape), value).map(Self::owning)
    }

    fn whole(shape: [usize; N]) -> View {
        whole::<T>(Shape::of(&shape), Layout::RowMajor)
    }
}

impl<T, const N: usize> Tensor<T, N> {
    /// A copy, on the same device.
    pub fn try_clone(&self) -> Result<Self> {
        self.array.duplicate().map(Self::owning)
    }

    pub(crate) fn owning(array: Array) -> Self {
        const { assert!(2 < N && N <= MAX_RANK, "a tensor has 3 to 6 axes") };
        let element = PhantomData;
        Self { array, element }
    }

    pub(crate) fn from_handle(handle: Handle) -> Self {
        Self::owning(handle.into_array())
    }

    pub(crate) fn part(&self) -> Part<'_> {
        self.array.part()
    }
}

macro_rules! views {
    ($($view:ident: $($source:ty),*;)*) => {$(
        impl<'a, T, const N: usize> $view<'a, T, N> {
            /// A copy of its elements, on the same device.
            pub fn try_clone(&self) -> Result<Tensor<T, N>> {
                self.part.packed().map(Tensor::owning)
            }

            fn of(part: Part<'a>) -> Self {
                Self { part, borrow: PhantomData }
            }

            fn part(&self) -> Part<'a> {
                self.part
            }
        }

        $(impl<'a, T: Stored, const N: usize> From<$source> for $view<'a, T, N> {
            fn from(source: $source) -> Self {
                Self::of(source.part())
            }
        })*
    )*};
}

views! {
    TensorRef: &'a Tensor<T, N>, &'a mut Tensor<T, N>, TensorMut<'a, T, N>, &'a TensorMut<'_, T, N>;
    TensorMut: &'a mut Tensor<T, N>, &'a mut TensorMut<'_, T, N>;
}

/// `$borrow` is how long the views that it gives may live.
macro_rules! reading {
    ($($name:ident $(<$life:lifetime>)? => $borrow:lifetime),*) => {$(
        #[allow(clippy::extra_unused_lifetimes)]
        impl<'a, T: Stored, const N: usize> $name<$($life,)? T, N> {
            /// The extent of each axis.
            pub fn shape(&self) -> [usize; N] {
                let extents = self.part().view.shape.extents();
                std::array::from_fn(|axis| extents[axis])
            }

            /// The number of elements.
            pub fn len(&self) -> usize {
                self.part().view.shape.count()
            }

            /// Whether an axis has no positions.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Waits for the work that is enqueued, and reads the elements in row-major order.
            pub fn to_vec(&self) -> Result<Vec<T>> {
                self.part().to_vec()
            }

            /// Waits for the work that is enqueued, and reads one element.
            pub fn get(&self, index: [usize; N]) -> Result<T> {
                self.part().get(&index)
            }

            /// A range of one axis, and all of the others.
            pub fn slice(&self, axis: usize, range: impl RangeBounds<usize>) -> Result<TensorRef<$borrow, T, N>> {
                self.part().narrowed(axis, &range).map(TensorRef::of)
            }

            /// A range of each axis.
            pub fn view(&self, ranges: [impl RangeBounds<usize>; N]) -> Result<TensorRef<$borrow, T, N>> {
                self.part().within(&ranges).map(TensorRef::of)
            }

            /// The view whose axis `n` is this one's axis `axes[n]`.
            pub fn permute(&self, axes: [usize; N]) -> Result<TensorRef<$borrow, T, N>> {
                self.part().permuted(&axes).map(TensorRef::of)
            }
        }
    )*};
}

reading!(Tensor => '_, TensorRef<'a> => 'a, TensorMut<'a> => '_);

macro_rules! writing {
    ($($tensor:ty),*) => {$(
        impl<T: Stored, const N: usize> $tensor {
            /// Overwrites one element, after the work that is enqueued.
            pub fn set(&mut self, index: [usize; N], value: T) -> Result<()> {
                self.part().set(&index, value)
            }

            /// A range of one axis and all of the others, to be written.
            pub fn slice_mut(&mut self, axis: usize, range: impl RangeBounds<usize>) -> Result<TensorMut<'_, T, N>> {
                self.part().narrowed(axis, &range).map(TensorMut::of)
            }

            /// A range of each axis, to be written.
            pub fn view_mut(&mut self, ranges: [impl RangeBounds<usize>; N]) -> Result<TensorMut<'_, T, N>> {
                self.part().within(&ranges).map(TensorMut::of)
            }
        }
    )*};
}

writing!(Tensor<T, N>, TensorMut<'_, T, N>);

/// The methods that drop the first axis, whose results differ in type from rank to rank.
macro_rules! members {
    ($($rank:literal: $shared:ident, $mutable:ident $(, $lower:literal)?;)*) => {$(
        members!(@read Tensor<T, $rank> => $shared<'_, T $(, $lower)?>);
        members!(@read TensorRef<'a, T, $rank> => $shared<'a, T $(, $lower)?>);
        members!(@read TensorMut<'_, T, $rank> => $shared<'_, T $(, $lower)?>);
        members!(@write Tensor<T, $rank> => $mutable<'_, T $(, $lower)?>);
        members!(@write TensorMut<'_, T, $rank> => $mutable<'_, T $(, $lower)?>);
    )*};
    (@read $tensor:ty => $member:ty) => {
        #[allow(clippy::extra_unused_lifetimes)]
        impl<'a, T: Stored> $tensor {
            /// What lies at one position of the first axis.
            pub fn at(&self, position: usize) -> Result<$member> {
                self.part().member(position).map(<$member>::of)
            }
        }
    };
    (@write $tensor:ty => $member:ty) => {
        impl<T: Stored> $tensor {
            /// What lies at one position of the first axis, to be written.
            pub fn at_mut(&mut self, position: usize) -> Result<$member> {
                self.part().member(position).map(<$member>::of)
            }
        }
    };
}

members! {
    3: MatrixRef, MatrixMut;
    4: TensorRef, TensorMut, 3;
    5: TensorRef, TensorMut, 4;
    6: TensorRef, TensorMut, 5;
}
