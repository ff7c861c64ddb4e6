//! A pattern with all that has been worked out about it, which its matrices share.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock, Weak};

use super::choice::MOST_FILL;
use super::encoding::Format;
use super::features::Features;
use super::tables::{Layout, Unsuited};
use super::{diagonals, rows, sliced};
use crate::Pattern;

/// A pattern. Its features, its layouts and its transpose are each made when first needed.
pub struct Structure {
    pattern: Pattern,
    /// If it was made as a transpose, the position of each entry in the original.
    sources: Vec<u32>,
    features: OnceLock<Features>,
    layouts: [OnceLock<Result<Layout, Unsuited>>; Format::ALL.len()],
    chosen: OnceLock<Format>,
    transposed: OnceLock<Arc<Self>>,
}

/// [`OnceLock::get_or_init`] with no lock held while `make` runs. A rayon thread that waits inside
/// `make` takes up other jobs meanwhile, and one of those may want the same cell.
fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let made = make();
        cell.get_or_init(|| made)
    })
}

impl Structure {
    /// Works out nothing yet.
    pub fn new(pattern: Pattern) -> Arc<Self> {
        Self::with_sources(pattern, Vec::new())
    }

    fn with_sources(pattern: Pattern, sources: Vec<u32>) -> Arc<Self> {
        Arc::new(Self {
            pattern,
            sources,
            features: OnceLock::new(),
            layouts: Default::default(),
            chosen: OnceLock::new(),
            transposed: OnceLock::new(),
        })
    }

    /// Where its entries are.
    pub fn pattern(&self) -> &Pattern {
        &self.pattern
    }

    /// For one that [`Structure::transposed`] gave, each entry's `u32` position in the original.
    pub fn sources(&self) -> &[u8] {
        bytemuck::cast_slice(&self.sources)
    }

    /// Its features.
    pub fn features(&self) -> &Features {
        cached(&self.features, || Features::of(&self.pattern))
    }

    /// Its transpose.
    pub fn transposed(&self) -> &Arc<Self> {
        cached(&self.transposed, || {
            let (pattern, sources) = self.pattern.transposed();
            Self::with_sources(pattern, sources)
        })
    }

    /// Itself, or its transpose.
    pub fn oriented(self: &Arc<Self>, transposed: bool) -> &Arc<Self> {
        if transposed { self.transposed() } else { self }
    }

    /// Its layout in a format. Compressed rows suit every pattern.
    pub fn layout(&self, format: Format) -> Result<&Layout, Unsuited> {
        let (pattern, cell) = (&self.pattern, &self.layouts[format as usize]);
        let layout = cached(cell, || match format {
            Format::Csr | Format::Balanced => Ok(rows::layout(pattern, format)),
            Format::Sliced => sliced::layout(pattern, 1),
            Format::Blocks => match self.features().block {
                1 => Err("no dense blocks of 2x2 to 5x5 tile it exactly"),
                side => sliced::layout(pattern, side),
            },
            Format::Diagonals => diagonals::layout(pattern),
        });
        layout.as_ref().map_err(|unsuited| *unsuited)
    }

    /// The format that its features choose for a GPU.
    pub fn chosen_format(&self) -> Format {
        // A sample can miss the rows that need the most padding.
        let is_compact = |&format: &Format| {
            let most = MOST_FILL * self.pattern.nnz() as f64;
            self.layout(format).is_ok_and(|it| it.slots as f64 <= most)
        };
        *cached(&self.chosen, || {
            let features = self.features();
            let sliced = features.sliced_formats().into_iter().find(is_compact);
            sliced.unwrap_or_else(|| features.compressed_format())
        })
    }

    /// The entries in each cell of a grid of `rows` by `cols` that is laid over it, row by row.
    pub fn density(&self, [rows, cols]: [usize; 2]) -> Vec<u32> {
        let (pattern, mut counts) = (&self.pattern, vec![0; rows * cols]);
        for row in 0..pattern.rows() {
            let cells = &mut counts[row * rows / pattern.rows() * cols..];
            for &col in pattern.row(row) {
                cells[col as usize * cols / pattern.cols()] += 1;
            }
        }
        counts
    }
}

impl fmt::Debug for Structure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rows, cols, entries) = (self.pattern.rows(), self.pattern.cols(), self.pattern.nnz());
        write!(f, "{rows}x{cols} with {entries} entries")
    }
}

/// Names a structure without keeping it, since plans are cached for longer than matrices live.
#[derive(Clone, Debug)]
pub struct StructureRef(Weak<Structure>);

impl StructureRef {
    /// Refers to a structure.
    pub fn to(structure: &Arc<Structure>) -> Self {
        Self(Arc::downgrade(structure))
    }

    /// The structure, which whoever plans or runs with it must be keeping.
    pub fn get(&self) -> Arc<Structure> {
        self.0.upgrade().expect("its matrix is an operand")
    }
}

impl PartialEq for StructureRef {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

impl Eq for StructureRef {}

impl Hash for StructureRef {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.as_ptr().hash(state);
    }
}
