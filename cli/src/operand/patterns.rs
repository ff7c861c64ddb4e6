//! Sparse matrices that are given by a shape, a kind of pattern and the mean length of a row.

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use rayon::prelude::*;
use vcl_files::arrays::Sparse;

use super::noise::parse_shape;

/// The most rows, columns and entries.
const MOST: usize = 1 << 28;

/// Gives the columns of a row. Its arguments are the row, the shape and the mean length.
type Kind = fn(usize, [usize; 2], usize) -> Vec<usize>;

const KINDS: [(&str, Kind); 5] = [
    ("stencil", stencil),
    ("mesh", mesh),
    ("blocks", blocks),
    ("scattered", scattered),
    ("graph", graph),
];

/// Reads `ROWSxCOLS:KIND:LENGTH`. Gives `None` for text that is not meant as that.
pub(super) fn parse(text: &str) -> Option<Result<Sparse>> {
    let [shape, kind, length] = Vec::from_iter(text.split(':')).try_into().ok()?;
    let shape = parse_shape(shape)?;
    Some(shape.and_then(|shape| generate(&shape.extents(), kind, length)))
}

fn generate(extents: &[usize], kind: &str, length: &str) -> Result<Sparse> {
    let &[rows, cols] = extents else {
        bail!("a sparse matrix has rows and columns");
    };
    let known = KINDS.iter().find(|(name, _)| *name == kind);
    let names = KINDS.map(|(name, _)| name).join(", ");
    let (_, kind) =
        known.with_context(|| format!("there is no pattern `{kind}`; there are {names}"))?;
    let length = length
        .parse()
        .ok()
        .filter(|length| (1..=cols).contains(length));
    let length =
        length.with_context(|| format!("a row's mean length is from 1 to the {cols} columns"))?;
    ensure!(
        cols <= MOST && rows.saturating_mul(length) <= MOST,
        "a generated matrix has at most 2^28 columns and entries"
    );
    let entries = |row| {
        let mut random = Rng::with_seed(!(row as u64));
        let columns = kind(row, [rows, cols], length).into_iter();
        columns.map(move |col| (row as u32, col as u32, 2.0 * random.f64() - 1.0))
    };
    let triplets = Vec::from_par_iter((0..rows).into_par_iter().flat_map_iter(entries));
    Ok(Sparse::from(vcl::Csr::from_triplets(rows, cols, triplets)?))
}

/// The column that lies `distance` from a row's place on the diagonal, if there is one.
fn near(row: usize, [rows, cols]: [usize; 2], distance: isize) -> Option<usize> {
    let col = (row * cols / rows).checked_add_signed(distance)?;
    (col < cols).then_some(col)
}

/// The neighbours in a grid of three dimensions, which lie on whole diagonals.
fn stencil(row: usize, shape: [usize; 2], length: usize) -> Vec<usize> {
    let side = (shape[1] as f64).cbrt() as isize + 2;
    let signed = |count: isize| {
        if count % 2 == 0 {
            count / 2
        } else {
            -1 - count / 2
        }
    };
    let distance =
        |nth: isize| signed(nth % 3) + side * (signed(nth / 3 % 3) + side * signed(nth / 9));
    (0..length as isize)
        .filter_map(|nth| near(row, shape, distance(nth)))
        .collect()
}

/// Rows of nearly one length, whose entries lie near the diagonal.
fn mesh(row: usize, shape: [usize; 2], length: usize) -> Vec<usize> {
    let mut random = Rng::with_seed(row as u64);
    let reach = (shape[1].isqrt() + 4 * length) as isize;
    let count = random.usize(length - length / 4..=length + length / 4);
    (0..count)
        .filter_map(|_| near(row, shape, random.isize(-reach..=reach)))
        .collect()
}

/// A mesh of dense blocks, whose side is the first of 3, 4 and 2 that divides the length and both extents.
fn blocks(row: usize, shape: [usize; 2], length: usize) -> Vec<usize> {
    let divides = |&side: &usize| {
        [length, shape[0], shape[1]]
            .iter()
            .all(|it| it.is_multiple_of(side))
    };
    let side = [3, 4, 2].into_iter().find(divides).unwrap_or(1);
    let coarse = mesh(row / side, shape.map(|extent| extent / side), length / side);
    coarse
        .into_iter()
        .flat_map(|col| col * side..(col + 1) * side)
        .collect()
}

/// Entries anywhere, in rows of a half to one and a half times the length.
fn scattered(row: usize, [_, cols]: [usize; 2], length: usize) -> Vec<usize> {
    let mut random = Rng::with_seed(row as u64);
    let count = random.usize(length - length / 2..=length + length / 2);
    (0..count).map(|_| random.usize(..cols)).collect()
}

/// The lengths of both rows and columns follow a power law.
fn graph(row: usize, [_, cols]: [usize; 2], length: usize) -> Vec<usize> {
    let mut random = Rng::with_seed(row as u64);
    let count = 0.4 * length as f64 * (1.0 - random.f64()).powf(-0.6) + random.f64();
    // Multiplying by a prime spreads the popular columns out.
    let col = |_| (random.f64().powi(3) * cols as f64) as usize * 1_000_003 % cols;
    (0..cols.min(count as usize)).map(col).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_has_about_its_length_and_only_a_graph_has_far_longer_rows() {
        for (kind, _) in KINDS {
            let matrix = parse(&format!("120000x120000:{kind}:12"))
                .unwrap()
                .unwrap()
                .matrix;
            assert!(
                (matrix.nnz() / 120_000).abs_diff(12) <= 1,
                "{kind}: {}",
                matrix.nnz()
            );
            let longest = matrix
                .starts()
                .windows(2)
                .map(|ends| ends[1] - ends[0])
                .max();
            assert_eq!(longest > Some(100), kind == "graph", "{kind}: {longest:?}");
        }
    }

    #[test]
    fn a_bad_description_is_named() {
        let error = |text| parse(text).unwrap().unwrap_err().to_string();
        assert!(error("9x9:ring:2").contains("there are stencil"));
        assert!(error("9x9:mesh:10").contains("from 1 to the 9 columns"));
        assert!(error("9:mesh:2").contains("rows and columns"));
        assert!(error("99999999x99999999:mesh:9").contains("2^28"));
        assert!(parse("model.npz:a:b").is_none());
    }
}
