//! What a sparse matrix keeps on its device besides its values. Each part is made when a program
//! first needs it.
//!
//! No lock is held while the device is used, so two threads may both make a part. They make the
//! same, and the first to finish is kept.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use vcl_generator::Elem;
use vcl_generator::program::sparse::{Item, Part};
use vcl_runtime::Buffer;
use vcl_sparse::layout::{Format, Table};

use super::SparsePattern;
use crate::{Backend, Device, Result};

type Parts<T> = Mutex<BTreeMap<Part, T>>;

/// All of a sparse matrix but its values.
#[derive(Debug)]
pub(crate) struct Sparse {
    pub pattern: SparsePattern,
    /// Shared with the matrices that were computed on the same pattern.
    indices: Arc<Parts<Buffer>>,
    copies: Parts<Arc<Arranged>>,
    /// Counts the writes of the values, from 1. It is shared with the same matrix in other formats,
    /// which programs may still hold.
    version: Arc<AtomicU64>,
}

/// The values in another order.
#[derive(Debug)]
pub(crate) struct Arranged {
    pub buffer: Buffer,
    /// The version that it holds; 0 for none.
    version: AtomicU64,
}

fn kept<T: Clone>(parts: &Parts<T>, part: Part, make: impl FnOnce() -> Result<T>) -> Result<T> {
    if let Some(known) = parts.lock().get(&part) {
        return Ok(known.clone());
    }
    let made = make()?;
    let kept = parts.lock().entry(part).or_insert(made.clone()).clone();
    Ok(kept)
}

impl Sparse {
    pub fn new(pattern: SparsePattern) -> Self {
        Self {
            pattern,
            indices: Arc::default(),
            copies: Parts::default(),
            version: Arc::new(1.into()),
        }
    }

    /// One whose row pointers and columns are on its device already.
    pub fn with_compressed_rows(pattern: SparsePattern, arrays: [Buffer; 2]) -> Self {
        let part = |table| Part {
            transposed: false,
            item: Item::table(Format::Csr, table),
        };
        let sparse = Self::new(pattern);
        sparse.indices.lock().extend(
            [Table::Starts, Table::Columns]
                .map(part)
                .into_iter()
                .zip(arrays),
        );
        sparse
    }

    /// That of another matrix on the same device, with this pattern or its transpose.
    pub fn alike(&self, transposed: bool) -> Self {
        let fresh = Self::new(self.pattern.oriented(transposed));
        match transposed {
            true => fresh,
            false => Self {
                indices: self.indices.clone(),
                ..fresh
            },
        }
    }

    /// That of the same matrix in another format, with nothing on the device yet.
    pub fn reformatted(&self, pattern: SparsePattern) -> Self {
        Self {
            version: self.version.clone(),
            ..Self::new(pattern)
        }
    }

    pub fn version(&self) -> u64 {
        self.version.load(Ordering::Acquire)
    }

    /// Notes that a write of the values has been enqueued.
    pub fn touch(&self) {
        self.version.fetch_add(1, Ordering::AcqRel);
    }

    /// Sends the tables that its products with vectors take. The host needs none.
    pub fn send_indices(&self, device: &Device) -> Result<()> {
        if device.backend() == Backend::Host {
            return Ok(());
        }
        let format = self.pattern.format_on(device);
        let layout = self.pattern.structure.layout(format);
        for table in layout
            .into_iter()
            .flat_map(|layout| layout.encoding.tables())
        {
            let (transposed, item) = (false, Item::table(format, table));
            self.indices(device, Part { transposed, item })?;
        }
        Ok(())
    }

    /// A part that holds indices.
    pub fn indices(&self, device: &Device, part: Part) -> Result<Buffer> {
        kept(&self.indices, part, || {
            let structure = self.pattern.structure.oriented(part.transposed);
            let bytes = part.item.indices(structure).expect("it holds no values");
            let buffer = device.runtime().alloc(bytes.len())?;
            buffer.write(0, bytes)?;
            Ok(buffer)
        })
    }

    /// A part that holds values, which may be out of date.
    pub fn copy(&self, device: &Device, part: Part, elem: Elem) -> Result<Arc<Arranged>> {
        kept(&self.copies, part, || {
            let Item::Values(format) = part.item else {
                unreachable!("it holds values");
            };
            let layout = self
                .pattern
                .structure
                .oriented(part.transposed)
                .layout(format);
            let slots = layout.expect("it has been planned with").slots;
            let buffer = device.runtime().alloc(slots * elem.bytes())?;
            // Padding is multiplied and then dropped, and a CPU would be slow on subnormal leftovers.
            buffer.fill(&[0; 8][..elem.bytes()])?;
            Ok(Arc::new(Arranged {
                buffer,
                version: 0.into(),
            }))
        })
    }

    /// The bytes of its parts on the device.
    pub fn bytes(&self) -> usize {
        let indices: usize = self.indices.lock().values().map(Buffer::bytes).sum();
        indices
            + self
                .copies
                .lock()
                .values()
                .map(|copy| copy.buffer.bytes())
                .sum::<usize>()
    }
}

impl Arranged {
    pub fn version(&self) -> Option<u64> {
        Some(self.version.load(Ordering::Acquire)).filter(|&version| version > 0)
    }

    pub fn set_version(&self, version: u64) {
        self.version.fetch_max(version, Ordering::AcqRel);
    }
}
