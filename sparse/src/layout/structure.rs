//! A pattern with all that has been worked out about it, which its matrices share.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock, OnceLock, Weak};

use super::choice::MOST_FILL;
use super::encoding::{Format, Table};
use super::features::Features;
use super::lengths::Lengths;
use super::remote::{Fetch, Remote};
use super::tables::{Layout, Unsuited};
use super::{diagonals, rows, sliced};
use crate::Pattern;

/// A pattern. Its features, its layouts and its transpose are each made when first needed.
pub struct Structure {
    shape: [usize; 2],
    entries: usize,
    /// It is known from the start unless it is `remote`, and `lengths` is if it is.
    pattern: OnceLock<Pattern>,
    lengths: OnceLock<Lengths>,
    remote: Option<Remote>,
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
        let blank = Self::blank([pattern.rows(), pattern.cols()], pattern.nnz());
        Arc::new(Self {
            pattern: pattern.into(),
            sources,
            ..blank
        })
    }

    /// One whose row pointers and columns are read only when they are needed. It chooses compressed rows,
    /// which are planned without its columns.
    pub fn remote(lengths: Lengths, [starts, columns]: [Fetch; 2]) -> Arc<Self> {
        Arc::new(Self {
            lengths: lengths.into(),
            chosen: lengths.compressed_format().into(),
            remote: Some(Remote {
                starts: LazyLock::new(starts),
                columns: LazyLock::new(columns),
            }),
            ..Self::blank(lengths.shape, lengths.entries)
        })
    }

    fn blank(shape: [usize; 2], entries: usize) -> Self {
        Self {
            shape,
            entries,
            pattern: OnceLock::new(),
            lengths: OnceLock::new(),
            remote: None,
            sources: Vec::new(),
            features: OnceLock::new(),
            layouts: Default::default(),
            chosen: OnceLock::new(),
            transposed: OnceLock::new(),
        }
    }

    /// The same pattern, free to choose among all formats.
    pub fn local(self: &Arc<Self>) -> Arc<Self> {
        match self.remote {
            Some(_) => Self::new(self.pattern().clone()),
            None => self.clone(),
        }
    }

    /// Its rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The number of its entries.
    pub fn entries(&self) -> usize {
        self.entries
    }

    /// The lengths of its rows.
    pub fn lengths(&self) -> &Lengths {
        cached(&self.lengths, || Lengths::of(self.starts(), self.shape[1]))
    }

    /// Where its entries are. This reads a remote one into host memory.
    pub fn pattern(&self) -> &Pattern {
        let fetch = || {
            self.remote
                .as_ref()
                .expect("any other has its pattern")
                .pattern(self.lengths())
        };
        cached(&self.pattern, fetch)
    }

    fn starts(&self) -> &[u32] {
        match &self.remote {
            Some(remote) => &remote.starts,
            None => self.pattern().starts(),
        }
    }

    /// Whether the two have their entries in the same places.
    pub fn has_pattern_of(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || (self.shape, self.entries) == (other.shape, other.entries)
                && self.pattern() == other.pattern()
    }

    /// The bytes of one of the tables of a format that suits it.
    pub fn table(&self, format: Format, table: Table) -> &[u8] {
        let layout = self.layout(format).expect("the format suits it");
        layout.table(table, || self.starts(), || self.pattern().columns())
    }

    /// How many bytes that table has.
    pub fn table_len(&self, format: Format, table: Table) -> usize {
        match table {
            Table::Starts => (self.shape[0] + 1) * size_of::<u32>(),
            Table::Columns => self.entries * size_of::<u32>(),
            _ => self.table(format, table).len(),
        }
    }

    /// For one that [`Structure::transposed`] gave, each entry's `u32` position in the original.
    pub fn sources(&self) -> &[u8] {
        bytemuck::cast_slice(&self.sources)
    }

    /// Its features.
    pub fn features(&self) -> &Features {
        cached(&self.features, || {
            Features::of(self.pattern(), self.lengths())
        })
    }

    /// Its transpose.
    pub fn transposed(&self) -> &Arc<Self> {
        cached(&self.transposed, || {
            let (pattern, sources) = self.pattern().transposed();
            Self::with_sources(pattern, sources)
        })
    }

    /// Itself, or its transpose.
    pub fn oriented(self: &Arc<Self>, transposed: bool) -> &Arc<Self> {
        if transposed { self.transposed() } else { self }
    }

    /// Its layout in a format. Compressed rows suit every pattern.
    pub fn layout(&self, format: Format) -> Result<&Layout, Unsuited> {
        let layout = cached(&self.layouts[format as usize], || match format {
            Format::Csr | Format::Balanced => {
                Ok(rows::layout(self.lengths(), || self.starts(), format))
            }
            Format::Sliced => sliced::layout(self.pattern(), 1),
            Format::Blocks => match self.features().block {
                1 => Err("no dense blocks of 2x2 to 5x5 tile it exactly"),
                side => sliced::layout(self.pattern(), side),
            },
            Format::Diagonals => diagonals::layout(self.pattern()),
        });
        layout.as_ref().map_err(|unsuited| *unsuited)
    }

    /// The format that its features choose for a GPU.
    pub fn chosen_format(&self) -> Format {
        // A sample can miss the rows that need the most padding.
        let is_compact = |&format: &Format| {
            let most = MOST_FILL * self.entries as f64;
            self.layout(format).is_ok_and(|it| it.slots as f64 <= most)
        };
        *cached(&self.chosen, || {
            let sliced = self
                .features()
                .sliced_formats()
                .into_iter()
                .find(is_compact);
            sliced.unwrap_or_else(|| self.lengths().compressed_format())
        })
    }

    /// The entries in each cell of a grid of `rows` by `cols` that is laid over it, row by row.
    pub fn density(&self, [rows, cols]: [usize; 2]) -> Vec<u32> {
        let (pattern, mut counts) = (self.pattern(), vec![0; rows * cols]);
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
        let ([rows, cols], entries) = (self.shape, self.entries);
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
