//! The matrices: six large ones that are generated, and real ones that are read from a folder.

use std::path::PathBuf;

use rayon::prelude::*;
use vcl::Csr;
use vcl_files::arrays::{self, Format};

use crate::Result;

const GRAPH_ROWS: usize = 1 << 21;
const GRAPH_DEGREE: usize = 16;
/// The chances that an edge of R-MAT falls in the first one, two and three of the four quadrants.
const QUADRANTS: [f64; 3] = [0.57, 0.76, 0.95];

/// A matrix that has not been made yet.
pub struct Source {
    pub name: String,
    origin: Origin,
}

enum Origin {
    Generated(fn() -> Result<Csr<f64>>),
    File(PathBuf),
}

impl Source {
    /// The generated matrices, and then those in the folder that `VCL_BENCH_MATRICES` names.
    pub fn all() -> Result<Vec<Self>> {
        let generated = |name: &str, make| Self {
            name: name.to_owned(),
            origin: Origin::Generated(make),
        };
        let mut sources = vec![
            generated("5-point", || stencil([1, 2048, 2048], 1, 1)),
            generated("7-point", || stencil([160; 3], 1, 1)),
            generated("27-point", || stencil([100; 3], 3, 1)),
            generated("blocks", || stencil([48; 3], 3, 3)),
            generated("uniform", uniform),
            generated("R-MAT", recursive),
        ];
        let Some(folder) = std::env::var_os("VCL_BENCH_MATRICES") else {
            return Ok(sources);
        };
        let entries =
            std::fs::read_dir(folder).map_err(|error| format!("VCL_BENCH_MATRICES: {error}"))?;
        let mut paths = entries
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<Vec<_>>>()?;
        paths.retain(|path| {
            matches!(
                Format::of_name(path),
                Some(Format::MatrixMarket | Format::Npz)
            )
        });
        paths.sort();
        for path in paths {
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            let file = file.trim_end_matches(".gz");
            let name = file
                .rsplit_once('.')
                .map_or(file, |(stem, _)| stem)
                .to_owned();
            sources.push(Self {
                name,
                origin: Origin::File(path),
            });
        }
        Ok(sources)
    }

    pub fn is_real(&self) -> bool {
        matches!(self.origin, Origin::File(_))
    }

    pub fn make(&self) -> Result<Csr<f64>> {
        match &self.origin {
            Origin::Generated(make) => make(),
            Origin::File(path) => Ok(arrays::read_sparse(path, None)?.matrix),
        }
    }
}

/// A number in [0, 1) that depends only on its stream and its index.
pub fn noise(stream: u64, index: usize) -> f64 {
    let mut bits = index as u64 + (stream << 40);
    for _ in 0..3 {
        bits = bits.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        bits ^= bits >> 32;
    }
    (bits >> 11) as f64 / (1u64 << 53) as f64
}

fn values(count: usize) -> Vec<f64> {
    (0..count)
        .into_par_iter()
        .map(|at| 2.0 * noise(1, at) - 1.0)
        .collect()
}

/// Couples each point of a grid to the neighbours that differ by one in at most `reach` axes, through
/// square blocks of `block` unknowns.
fn stencil([depth, height, width]: [usize; 3], reach: usize, block: usize) -> Result<Csr<f64>> {
    let steps = (0..27isize).map(|at| [at / 9 - 1, at / 3 % 3 - 1, at % 3 - 1]);
    let steps = Vec::from_iter(
        steps.filter(|step| step.iter().filter(|&&along| along != 0).count() <= reach),
    );
    let neighbours = |row: usize| {
        let point = row / block;
        let [z, y, x] = [
            point / width / height,
            point / width % height,
            point % width,
        ];
        let inside =
            |at: usize, step, extent| at.checked_add_signed(step).filter(|&to| to < extent);
        steps.iter().filter_map(move |&[dz, dy, dx]| {
            Some(
                (inside(z, dz, depth)? * height + inside(y, dy, height)?) * width
                    + inside(x, dx, width)?,
            )
        })
    };
    let rows = depth * height * width * block;
    let length = |end: usize| {
        end.checked_sub(1)
            .map_or(0, |row| block * neighbours(row).count())
    };
    let mut starts: Vec<usize> = (0..rows + 1).into_par_iter().map(length).collect();
    (1..=rows).for_each(|row| starts[row] += starts[row - 1]);
    let row = |row| {
        neighbours(row).flat_map(|point| (point * block) as u32..((point + 1) * block) as u32)
    };
    let columns: Vec<u32> = (0..rows).into_par_iter().flat_map_iter(row).collect();
    Ok(Csr::new(
        rows,
        rows,
        starts,
        &columns,
        values(columns.len()),
    )?)
}

fn uniform() -> Result<Csr<f64>> {
    let count = GRAPH_ROWS * GRAPH_DEGREE;
    let starts = Vec::from_iter((0..=count).step_by(GRAPH_DEGREE));
    let column = |at| (noise(2, at) * GRAPH_ROWS as f64) as u32;
    let columns: Vec<u32> = (0..count).into_par_iter().map(column).collect();
    Ok(Csr::new(
        GRAPH_ROWS,
        GRAPH_ROWS,
        starts,
        columns,
        values(count),
    )?)
}

/// An R-MAT graph, whose vertices are not shuffled.
fn recursive() -> Result<Csr<f64>> {
    let edge = |at: usize| {
        (0..GRAPH_ROWS.ilog2()).fold((0, 0), |(row, col), level| {
            let chance = noise(8 + u64::from(level), at);
            let quadrant: u32 = QUADRANTS
                .iter()
                .map(|&bound| u32::from(chance >= bound))
                .sum();
            (2 * row + quadrant / 2, 2 * col + quadrant % 2)
        })
    };
    let count = GRAPH_ROWS * GRAPH_DEGREE;
    let (rows, cols): (Vec<u32>, Vec<u32>) = (0..count).into_par_iter().map(edge).unzip();
    Ok(Csr::from_coo(
        GRAPH_ROWS,
        GRAPH_ROWS,
        rows,
        cols,
        values(count),
    )?)
}
