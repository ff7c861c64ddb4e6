//! Scalars on a device.

use vcl_generator::Shape;

use crate::array::{Array, whole};
use crate::container::{common_methods, owner};
use crate::element::bytes_of;
use crate::{Device, Layout, RawArray, Result, Stored};

owner! {
    /// One value on a device. Statements use it there, so only [`Scalar::get`] waits for it.
    Scalar
}

common_methods!(Scalar => Scalar);

impl<T: Stored> Scalar<T> {
    /// A scalar that holds `value`.
    pub fn new(device: &Device, value: T) -> Result<Self> {
        let view = whole::<T>(Shape::Scalar, Layout::RowMajor);
        Array::full(device, view, value).map(Self::owning)
    }

    /// Waits for the work that is enqueued, and reads the value.
    pub fn get(&self) -> Result<T> {
        self.part().get(&[])
    }

    /// Enqueues a change of the value.
    pub fn set(&mut self, value: T) -> Result<()> {
        Ok(self.array.buffer.fill(bytes_of(&[value]))?)
    }

    /// Where it lies, for writing by your own code.
    pub fn raw_mut(&mut self) -> RawArray<'_> {
        self.raw()
    }
}
