//! Arrays whose type and rank are known only at run time.

use std::fmt;

use vcl_generator::Storage;

use crate::array::Array;
use crate::container::cloning;
use crate::handle::Handle;
use crate::{
    ArrayType, Device, ElementType, Error, Matrix, RawArray, Result, Scalar, Stored, Tensor, Vector,
};

/// A scalar, vector, matrix or tensor on a device, whose type and rank are known only at run time.
///
/// Its elements come and go as bytes, in its layout and the machine's byte order.
///
/// ```
/// use vcl::{ArrayType, Device, DynArray, ElementType, Layout, Program};
///
/// let array_type = ArrayType::new(ElementType::U32, &[1], Layout::RowMajor);
/// let mut x = DynArray::zeros(&Device::host(), &array_type)?;
/// x.copy_from_bytes(&7u32.to_ne_bytes())?;
/// Program::parse("x += 1", [("x", (&mut x).into())])?.run()?;
/// assert_eq!(x.into_vector::<u32>()?.to_vec()?, [8]);
/// # Ok::<(), vcl::Error>(())
/// ```
pub struct DynArray(pub(crate) Array);

/// A closing expression of [`Program::evaluate`](crate::Program::evaluate).
pub type Output = DynArray;

impl DynArray {
    /// An array of zeros.
    pub fn zeros(device: &Device, array_type: &ArrayType) -> Result<Self> {
        let array = Array::alloc(device, array_type.view(Storage::Operand(0))?)?;
        array
            .buffer
            .fill(&[0; 8][..array_type.element_type.bytes()])?;
        Ok(Self(array))
    }

    /// The device on which it lies.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// A copy, on the same device.
    pub fn try_clone(&self) -> Result<Self> {
        self.0.duplicate().map(Self)
    }

    /// A copy on a device, which may be its own. Between two devices it waits for both.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        self.0.part().to_device(device).map(Self)
    }

    /// Its element type, shape and layout.
    pub fn array_type(&self) -> ArrayType {
        ArrayType::of(&self.0.view)
    }

    /// The type of its elements.
    pub fn element_type(&self) -> ElementType {
        ElementType::of(self.0.view.elem)
    }

    /// The extent of each axis. A scalar has none.
    pub fn shape(&self) -> Vec<usize> {
        let shape = self.0.sparse.as_ref().map(|it| it.pattern.shape());
        shape.unwrap_or(self.0.view.shape).extents().to_vec()
    }

    /// Overwrites all of it, after the work that is enqueued. A mask's bytes must be 0 or 1.
    pub fn copy_from_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        let (array_type, given) = (self.array_type(), bytes.len());
        if given != array_type.bytes() {
            return Err(Error::Shape(format!(
                "{given} bytes are given for {array_type}"
            )));
        }
        if array_type.element_type == ElementType::Bool && bytes.iter().any(|&mask| mask > 1) {
            return Err(Error::Type("each byte of a mask must be 0 or 1".into()));
        }
        let written = self.0.buffer.write(0, bytes);
        self.0.sparse.iter().for_each(|sparse| sparse.touch());
        Ok(written?)
    }

    /// Waits for the work that is enqueued, and reads all of it.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let (len, mut bytes) = (self.array_type().bytes(), Vec::new());
        let no_room = |_| Error::OutOfMemory(format!("cannot allocate {len} bytes on the host"));
        bytes.try_reserve_exact(len).map_err(no_room)?;
        bytes.resize(len, 0);
        self.0.buffer.read(0, &mut bytes)?;
        self.0.device.report_fault()?;
        Ok(bytes)
    }

    /// Where its elements lie, for reading by your own code.
    pub fn raw(&self) -> RawArray<'_> {
        RawArray::of(self.0.part())
    }

    /// Where its elements lie, for writing by your own code.
    pub fn raw_mut(&mut self) -> RawArray<'_> {
        self.0.sparse.iter().for_each(|sparse| sparse.touch());
        self.raw()
    }

    /// The scalar, if that is what it is, and of this type.
    pub fn into_scalar<T: Stored>(self) -> Result<Scalar<T>> {
        self.expect::<T>(0).map(Scalar::from_handle)
    }

    /// The vector, if that is what it is, and of this type.
    pub fn into_vector<T: Stored>(self) -> Result<Vector<T>> {
        self.expect::<T>(1).map(Vector::from_handle)
    }

    /// The matrix, if that is what it is, and of this type.
    pub fn into_matrix<T: Stored>(self) -> Result<Matrix<T>> {
        self.expect::<T>(2).map(Matrix::from_handle)
    }

    /// The tensor, if that is what it is, and of this type and rank.
    pub fn into_tensor<T: Stored, const N: usize>(self) -> Result<Tensor<T, N>> {
        self.expect::<T>(N).map(Tensor::from_handle)
    }

    fn expect<T: Stored>(self, rank: usize) -> Result<Handle> {
        if (self.0.view.elem, self.0.view.shape.rank()) != (T::ELEM, rank)
            || self.0.sparse.is_some()
        {
            let (found, wanted) = match ["scalar", "vector", "matrix"].get(rank) {
                Some(&name) => (self.0.describe(), name.to_owned()),
                None => (self.0.describe(), format!("rank-{rank} tensor")),
            };
            let message = format!("the result is {found}, not a {wanted} of {}", T::TYPE);
            return Err(Error::Type(message));
        }
        Ok(self.0.into())
    }
}

cloning!([] DynArray);

impl fmt::Display for DynArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.part().display(f)
    }
}

impl fmt::Debug for DynArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.part().debug("DynArray", f)
    }
}
