//! What an explanation says of a sparse matrix, and its picture.

use std::fmt::{self, Formatter};

use serde::Serialize;
use vcl_generator::Nest;

/// The most cells along each side of the picture.
const SIDE: usize = 96;

/// The shades of the picture, each of which is drawn as one path.
const SHADES: u32 = 8;

/// A sparse matrix's features, and the format that a step reads it in.
#[derive(Clone, Debug, Serialize)]
pub struct PatternReport {
    /// Its rows and columns, as the step takes it.
    pub shape: [usize; 2],
    /// Its entries.
    pub entries: usize,
    /// The mean entries of a row.
    pub mean_row: f64,
    /// The entries of the longest row.
    pub longest_row: usize,
    /// The standard deviation of the rows' lengths, over their mean.
    pub row_variation: f64,
    /// The greatest distance of an entry from the main diagonal.
    pub bandwidth: usize,
    /// The side of the dense blocks that tile it.
    pub block: usize,
    /// The entries of 32 consecutive rows for each sector of columns that they reach.
    pub column_reuse: f64,
    /// The values that sliced ELL would store for each entry, from a sample.
    pub sliced_fill: f64,
    /// The same for slices of diagonals.
    pub diagonal_fill: f64,
    /// The format.
    pub format: String,
    /// The values that the format stores for each entry.
    pub fill: f64,
    /// The rows and columns of a grid over the matrix, and the entries in each cell.
    #[serde(skip)]
    density: ([usize; 2], Vec<u32>),
}

impl PatternReport {
    /// `None` for a nest that is not sparse.
    pub(super) fn of(nest: &Nest) -> Option<Self> {
        let (structure, encoding) = (nest.pattern.as_ref()?.structure.get(), nest.body.pattern?);
        let (features, layout) = (
            structure.features(),
            structure.layout(encoding.format).ok()?,
        );
        let grid = features.shape.map(|extent| extent.min(SIDE));
        Some(Self {
            shape: features.shape,
            entries: features.entries,
            mean_row: features.mean(),
            longest_row: features.longest,
            row_variation: features.variation,
            bandwidth: features.bandwidth,
            block: features.block,
            column_reuse: features.reuse,
            sliced_fill: features.sliced_fill,
            diagonal_fill: features.diagonal_fill,
            format: encoding.to_string(),
            fill: layout.slots.max(1) as f64 / features.entries.max(1) as f64,
            density: (grid, structure.density(grid)),
        })
    }

    /// Draws where its entries are. A cell is darker by the logarithm of their number.
    pub(super) fn picture(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let ([rows, cols], counts) = (self.density.0, &self.density.1);
        let most = f64::from(counts.iter().copied().max().unwrap_or(0));
        let shade = |count: u32| {
            (f64::from(count).ln_1p() / most.ln_1p() * f64::from(SHADES)).ceil() as u32
        };
        write!(
            f,
            "<figure class=\"pattern\"><figcaption>Where the entries are</figcaption>\
             <svg viewBox=\"0 0 {cols} {rows}\" preserveAspectRatio=\"none\" role=\"img\" \
             aria-label=\"The pattern of the matrix\">"
        )?;
        for level in 1..=SHADES {
            let opacity = f64::from(level + 2) / f64::from(SHADES + 2);
            write!(f, "<path opacity=\"{opacity}\" d=\"")?;
            for at in (0..counts.len()).filter(|&at| shade(counts[at]) == level) {
                write!(f, "M{} {}h1v1h-1z", at % cols, at / cols)?;
            }
            f.write_str("\"/>")?;
        }
        f.write_str("</svg></figure>\n")
    }
}
