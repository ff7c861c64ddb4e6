//! Vectors on a device, and views of them.

use std::ops::RangeBounds;

use vcl_generator::{Shape, View};

use crate::array::{Array, whole};
use crate::container::{common_methods, owner, views};
use crate::{Device, Layout, RawArray, Result, Stored};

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

common_methods!(Vector, VectorRef<'_>, VectorMut<'_>);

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
            /// Overwrites it with as many `elements`, after the work that is enqueued.
            pub fn copy_from_slice(&mut self, elements: &[T]) -> Result<()> {
                self.part().copy_from_slice(elements)
            }

            /// The elements in a range, to be written.
            pub fn view_mut(&mut self, range: impl RangeBounds<usize>) -> Result<VectorMut<'_, T>> {
                self.part().slice(range).map(VectorMut::of)
            }

            /// Where its elements lie, for writing by your own code.
            pub fn raw_mut(&mut self) -> RawArray<'_> {
                self.raw()
            }
        }
    )*};
}

writing!(Vector<T>, VectorMut<'_, T>);
