//! Vectors on a device, and views of them.

use std::ops::RangeBounds;

use vcl_generator::{Shape, View};

use crate::array::{Array, whole};
use crate::container::{common_methods, overwriting, owner, read_back, views};
use crate::{Device, Float, Layout, Result, Stored};

owner! {
    /// A vector on a device.
    ///
    /// ```
    /// use vcl::{Device, Vector};
    ///
    /// let mut x = Vector::from_fn(&Device::host(), 4, |i| i as f32)?;
    /// x.view_mut(..2)?.copy_from_slice(&[8.0, 9.0])?;
    /// assert_eq!(x.to_vec()?, [8.0, 9.0, 2.0, 3.0]);
    /// # Ok::<(), vcl::Error>(())
    /// ```
    Vector
}

views! {
    Vector;
    /// Elements of a vector or a matrix, to be read. Also made `From` a `&Vector`.
    VectorRef;
    /// Elements of a vector or a matrix, to be written. Also made `From` a `&mut Vector`.
    VectorMut;
}

common_methods!(Vector => Vector, VectorRef<'_> => Vector, VectorMut<'_> => Vector);
read_back!(Vector<T>, VectorRef<'_, T>, VectorMut<'_, T>);
overwriting!(Vector<T>, VectorMut<'_, T>);

impl<T: Stored> Vector<T> {
    /// A copy of `elements`.
    pub fn from_slice(device: &Device, elements: &[T]) -> Result<Self> {
        Array::from_slice(device, Self::whole(elements.len()), elements).map(Self::owning)
    }

    /// The vector whose element `i` is `element(i)`, called in order.
    pub fn from_fn(device: &Device, len: usize, element: impl FnMut(usize) -> T) -> Result<Self> {
        Array::from_iter(device, Self::whole(len), (0..len).map(element)).map(Self::owning)
    }

    /// `len` zeros.
    pub fn zeros(device: &Device, len: usize) -> Result<Self> {
        Self::full(device, len, T::default())
    }

    /// `len` copies of `value`.
    pub fn full(device: &Device, len: usize, value: T) -> Result<Self> {
        Array::full(device, Self::whole(len), value).map(Self::owning)
    }

    pub(crate) fn whole(len: usize) -> View {
        whole::<T>(Shape::Vector(len), Layout::RowMajor)
    }
}

impl<T: Float> Vector<T> {
    /// `len` evenly spaced values from `first` to `last`, both included.
    pub fn linspace(device: &Device, first: T, last: T, len: usize) -> Result<Self> {
        let (steps, [start, end]) = (len.max(2) - 1, [first, last].map(T::to_f64));
        // Halves, since the difference of two finite ends may overflow.
        let half_step = (end / 2.0 - start / 2.0) / steps as f64;
        Self::from_fn(device, len, |i| match i {
            0 => first,
            _ if i == steps => last,
            _ => T::from_f64(2.0 * (start / 2.0 + i as f64 * half_step)),
        })
    }
}

/// `$borrow` is how long the views that it gives may live.
macro_rules! reading {
    ($($vector:ty => $borrow:lifetime),*) => {$(
        #[allow(clippy::extra_unused_lifetimes)]
        impl<'a, T: Stored> $vector {
            /// The number of elements.
            pub fn len(&self) -> usize {
                self.part().view.shape.count()
            }

            /// Whether it has no elements.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Waits for the work that is enqueued, and reads the elements.
            pub fn to_vec(&self) -> Result<Vec<T>> {
                self.part().to_vec()
            }

            /// Waits for the work that is enqueued, and reads one element.
            pub fn get(&self, index: usize) -> Result<T> {
                self.part().get(&[index])
            }

            /// The elements in a range.
            pub fn view(&self, range: impl RangeBounds<usize>) -> Result<VectorRef<$borrow, T>> {
                self.part().slice(range).map(VectorRef::of)
            }
        }
    )*};
}

reading!(Vector<T> => '_, VectorRef<'a, T> => 'a, VectorMut<'_, T> => '_);

macro_rules! writing {
    ($($vector:ty),*) => {$(
        impl<T: Stored> $vector {
            /// Overwrites one element, after the work that is enqueued.
            pub fn set(&mut self, index: usize, value: T) -> Result<()> {
                self.part().set(&[index], value)
            }

            /// The elements in a range, to be written.
            pub fn view_mut(&mut self, range: impl RangeBounds<usize>) -> Result<VectorMut<'_, T>> {
                self.part().slice(range).map(VectorMut::of)
            }
        }
    )*};
}

writing!(Vector<T>, VectorMut<'_, T>);
