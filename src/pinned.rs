//! Page-locked host memory, and the transfers that run beside statements.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::{fmt, slice};

use vcl_runtime::Direction;

use crate::array::{Part, check_len};
use crate::element::validate;
use crate::{Device, Error, Result, Stored};

/// Elements in page-locked host memory, which a GPU copies at the full speed of its bus. It is used as a slice.
///
/// Making one is slow, and the system cannot page it out, so keep a few and use them again.
///
/// ```
/// use vcl::{Device, Pinned, Vector, vcl};
///
/// let device = Device::host();
/// let mut batch = Pinned::from_slice(&device, &[3.0f32, 4.0])?;
/// let (current, mut next) = (Vector::full(&device, 2, 1.0f32)?, Vector::zeros(&device, 2)?);
///
/// let arriving = next.upload(&mut batch)?;
/// let total = vcl!(sum(current))?;         // runs while `next` arrives
/// arriving.wait()?;
/// assert_eq!(vcl!(total + sum(next))?.get()?, 9.0);
/// # Ok::<(), vcl::Error>(())
/// ```
pub struct Pinned<T> {
    /// A [`Transfer`] takes it meanwhile, so forgetting that one leaves nothing to race with.
    memory: Option<vcl_runtime::Pinned>,
    element: PhantomData<T>,
}

impl<T: Stored> Pinned<T> {
    /// `len` zeros, for transfers to and from a device.
    pub fn zeros(device: &Device, len: usize) -> Result<Self> {
        Ok(Self {
            memory: Some(device.runtime().pin(len.saturating_mul(size_of::<T>()))?),
            element: PhantomData,
        })
    }

    /// A copy of `elements`, for transfers to and from a device.
    pub fn from_slice(device: &Device, elements: &[T]) -> Result<Self> {
        let mut pinned = Self::zeros(device, elements.len())?;
        pinned.copy_from_slice(elements);
        Ok(pinned)
    }
}

impl<T: Stored> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.memory.as_ref().map_or(&[], |memory| {
            let bytes = memory.bytes();
            // SAFETY: the memory is aligned, and holds valid elements whenever no transfer has it.
            unsafe { slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len() / size_of::<T>()) }
        })
    }
}

impl<T: Stored> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.memory.as_mut().map_or(&mut [], |memory| {
            let bytes = memory.bytes_mut();
            // SAFETY: as for `deref`.
            unsafe {
                slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), bytes.len() / size_of::<T>())
            }
        })
    }
}

impl<T: Stored> fmt::Debug for Pinned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pinned<{}>({})", T::TYPE, self.len())
    }
}

/// A copy between an array and [`Pinned`] memory, which `upload` or `download` has started.
///
/// It follows the statements that were enqueued before it, and on a GPU it runs beside later ones. It borrows
/// both sides until it is waited for or dropped. A [`Program`](crate::Program) borrows nothing, so take
/// care that none uses the array meanwhile.
#[must_use = "dropping a transfer waits for it"]
pub struct Transfer<'a, T: Stored> {
    copy: vcl_runtime::Transfer,
    /// The device whose faults a download reports.
    source: Option<&'a Device>,
    memory: Option<vcl_runtime::Pinned>,
    host: &'a mut Pinned<T>,
}

impl<'a, T: Stored> Transfer<'a, T> {
    pub(crate) fn start(
        part: Part<'a>,
        direction: Direction,
        host: &'a mut Pinned<T>,
    ) -> Result<Self> {
        check_len(part.view.shape, host.len())?;
        if !part.is_dense() {
            let rule = "`upload` and `download` take a row-major array with no gaps: use `copy_from_slice` or `copy_to_slice`";
            return Err(Error::Unsupported(rule.into()));
        }
        let device = &part.owner.device;
        let memory = match &mut host.memory {
            Some(memory) => memory,
            forgotten => forgotten.insert(device.runtime().pin(0)?),
        };
        let offset = part.view.offset * size_of::<T>();
        Ok(Self {
            // SAFETY: the memory is taken from its owner until the copy has ended.
            copy: unsafe { part.owner.buffer.transfer(direction, offset, memory) }?,
            source: (direction == Direction::ToHost).then_some(device),
            memory: host.memory.take(),
            host,
        })
    }

    /// Waits for the copy. A download reports faults as any read-back does, so if a statement could
    /// have met one, it also waits for the later statements.
    pub fn wait(mut self) -> Result<()> {
        self.copy.wait()?;
        self.source.map_or(Ok(()), Device::report_fault)
    }
}

impl<T: Stored> Drop for Transfer<'_, T> {
    fn drop(&mut self) {
        // A device that fails says so again at its next use.
        let _ = self.copy.wait();
        if let Some(memory) = &mut self.memory {
            validate::<T>(memory.bytes_mut());
        }
        self.host.memory = self.memory.take();
    }
}

impl<T: Stored> fmt::Debug for Transfer<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Transfer<{}>", T::TYPE)
    }
}
