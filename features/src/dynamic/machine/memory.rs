//! The kernel's address space.
//!
//! A kernel never holds a host address. Its pointers carry a region's number above an offset, in
//! every address space, so each access can be checked and a generic pointer needs no tracing.

use super::bytes::CheckedBytes;
use super::pages::Pages;
use crate::dynamic::trace::Direction;

const OFFSET_BITS: u32 = 48;

/// The top bit of an address stays clear, so that a trace can pack a direction beside it.
pub const MAX_REGIONS: usize = 1 << (63 - OFFSET_BITS);

/// The address of the first byte of a region. Region 0 is empty, and null points to it.
pub fn address_of(region: usize) -> u64 {
    (region as u64) << OFFSET_BITS
}

/// The first three are numbered as in `Totals::accesses`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Local,
    Constant,
    Private,
}

/// Where a region's bytes are kept.
#[derive(Clone, Copy)]
pub enum Location {
    /// In one place for the whole launch, at this host address.
    Host(usize),
    /// In the buffer of the launch's [`Pages`] that has this index.
    Paged(usize),
    /// At this offset in the group's local memory.
    Group(usize),
    /// At this offset in each work-item's frame.
    Frame(usize),
}

/// A buffer or a variable.
#[derive(Clone)]
pub struct Region {
    /// What messages call it.
    pub name: String,
    pub space: Space,
    pub location: Location,
    pub bytes: u64,
    /// Whether it may be read, and written.
    pub allows: [bool; 2],
}

impl Region {
    pub fn new(name: String, space: Space, location: Location, bytes: u64) -> Self {
        let allows = [true, space != Space::Constant];
        Self {
            name,
            space,
            location,
            bytes,
            allows,
        }
    }
}

/// A load or store that a kernel asks for.
#[derive(Clone, Copy)]
pub struct Access {
    pub address: u64,
    pub bytes: u64,
    /// A power of two.
    pub alignment: u64,
    pub direction: Direction,
}

/// The regions as one thread sees them.
pub struct AddressSpaces<'a> {
    regions: &'a [Region],
    pages: Option<&'a Pages<'a>>,
    pub local: Vec<u8>,
    /// Each work-item's frame, in words so that it is aligned.
    pub frames: Vec<u64>,
    /// The offset in bytes of the running work-item's frame.
    pub frame: usize,
}

impl<'a> AddressSpaces<'a> {
    /// The caller has made sure that the regions lie within the given sizes.
    pub fn new(
        regions: &'a [Region],
        pages: Option<&'a Pages<'a>>,
        local_bytes: usize,
        frame_words: usize,
    ) -> Self {
        Self {
            regions,
            pages,
            local: vec![0; local_bytes],
            frames: vec![0; frame_words],
            frame: 0,
        }
    }

    /// Keeps one group's leftovers from the next, which may run on any thread.
    pub fn clear(&mut self) {
        self.local.fill(0);
        self.frames.fill(0);
    }

    pub fn space(&self, address: u64) -> Option<Space> {
        let region = self.regions.get((address >> OFFSET_BITS) as usize)?;
        Some(region.space)
    }

    /// The bytes of a valid access. They may be used until the running group ends.
    #[inline(always)]
    pub fn translate(&mut self, access: Access) -> Option<(CheckedBytes, Space)> {
        let region = self.regions.get((access.address >> OFFSET_BITS) as usize)?;
        let offset = access.address & (address_of(1) - 1);
        let valid = offset.saturating_add(access.bytes) <= region.bytes
            && offset & (access.alignment - 1) == 0
            && region.allows[access.direction as usize];
        valid.then_some(())?;
        let start = match region.location {
            Location::Paged(index) => {
                self.pages?
                    .require(index, offset as usize, access.bytes as usize)?
            }
            Location::Host(address) => std::ptr::with_exposed_provenance_mut(address),
            Location::Group(at) => self.local.as_mut_ptr().wrapping_add(at),
            Location::Frame(at) => self
                .frames
                .as_mut_ptr()
                .cast::<u8>()
                .wrapping_add(self.frame + at),
        };
        let start = start.wrapping_add(offset as usize);
        // SAFETY: a valid range lies within its region, which the launch keeps borrowed.
        let bytes = unsafe { CheckedBytes::new(start, access.bytes as usize) };
        Some((bytes, region.space))
    }

    /// Why `translate` refused an access.
    #[cold]
    pub fn explain(&self, access: Access) -> String {
        let Access {
            address,
            bytes,
            alignment,
            direction,
        } = access;
        let action = format!("{} {bytes} bytes", ["reads", "writes"][direction as usize]);
        let nearest = (address.wrapping_add(address_of(1) / 2) >> OFFSET_BITS) as usize;
        let offset = i128::from(address.wrapping_sub(address_of(nearest)) as i64);
        let region = match self.regions.get(nearest) {
            Some(_) if nearest == 0 => return format!("{action} through a null pointer"),
            Some(region) => region,
            None => return format!("{action} out of bounds, at the wild address {address:#x}"),
        };
        let place = format!("at offset {offset} of {}", region.name);
        if offset < 0 || offset + i128::from(bytes) > i128::from(region.bytes) {
            format!(
                "{action} out of bounds, {place}, which has {} bytes",
                region.bytes
            )
        } else if !region.allows[direction as usize] {
            let only = ["write-only", "read-only"][direction as usize];
            format!("{action} {place}, which is {only}")
        } else {
            format!("{action} {place}, which is not aligned to {alignment} bytes")
        }
    }
}
