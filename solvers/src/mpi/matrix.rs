//! A sparse matrix whose rows are shared among processes.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use vcl::{Csr, Device, SparseMatrix, Vector, VectorMut, VectorRef, vcl};

use super::world::World;
use crate::entries::{check_finite, row};
use crate::error::{Error, Result};
use crate::linear::Linear;
use crate::operator::Operator;
use crate::real::{Real, narrow, widen};
use crate::team::{Collective, Team};

/// One process's rows of a square sparse matrix.
///
/// Preconditioners are made from its diagonal block, and so leave out what couples it to others.
#[derive(Debug)]
pub struct DistributedMatrix<T: Real> {
    block: Arc<SparseMatrix<T>>,
    operator: Operator<T>,
    /// The elements that a product sends, and that it receives.
    halo: [usize; 2],
}

/// What a product needs beyond the diagonal block.
struct Halo<T: Real> {
    world: World,
    /// The elements that others need, in the order of their ranks, and how many each needs.
    wanted: Vector<u32>,
    wanted_counts: Vec<usize>,
    /// The elements that this process needs from others, likewise.
    ghosts: Vector<T>,
    ghost_counts: Vec<usize>,
    /// The entries outside the diagonal block, with a column for each ghost.
    coupling: SparseMatrix<T>,
}

impl<T: Real> DistributedMatrix<T> {
    /// Takes this process's rows, whose columns are numbered as in the whole matrix. Every process
    /// must call it. Their rows follow each other in the order of their ranks, and may be few or none.
    pub fn new(world: &World, device: &Device, rows: &Csr<T>) -> Result<Self> {
        let mut starts = vec![0];
        for count in world.gather(&[rows.rows() as f64]) {
            starts.push(starts[starts.len() - 1] + count as usize);
        }
        let (own, n) = (
            starts[world.rank()]..starts[world.rank() + 1],
            starts[world.size()],
        );
        let team = Team {
            others: Some(Arc::new(world.clone())),
            rows: n,
            first_row: own.start,
        };
        team.agree(match rows.cols() {
            cols if cols == n => check_finite(rows, [own.start, 0]),
            cols => Err(Error::Input(format!(
                "the matrix is not square: it has {n} rows and {cols} columns"
            ))),
        })?;

        let is_foreign = |&j: &u32| !own.contains(&(j as usize));
        let mut ghosts: Vec<_> = rows
            .columns()
            .par_iter()
            .copied()
            .filter(is_foreign)
            .collect();
        ghosts.par_sort_unstable();
        ghosts.dedup();
        let before = |start: usize| ghosts.partition_point(|&j| (j as usize) < start);
        let ghost_counts: Vec<_> = starts
            .windows(2)
            .map(|run| before(run[1]) - before(run[0]))
            .collect();
        let wanted_counts = world.swap_counts(&ghost_counts);
        let mut wanted = vec![0u32; wanted_counts.iter().sum()];
        world.exchange(
            (&ghosts, &ghost_counts),
            (&mut wanted, &wanted_counts),
            || (),
        );
        wanted.iter_mut().for_each(|j| *j -= own.start as u32);

        let upload = || {
            let inside = part(rows, own.len(), |j| own.contains(&j).then(|| j - own.start))?;
            let outside = part(rows, ghosts.len(), |j| {
                (!own.contains(&j)).then(|| before(j))
            })?;
            let halo = Halo {
                world: world.clone(),
                wanted: Vector::from_slice(device, &wanted)?,
                wanted_counts,
                ghosts: Vector::zeros(device, ghosts.len())?,
                ghost_counts,
                coupling: SparseMatrix::new(device, &outside)?,
            };
            Ok((Arc::new(SparseMatrix::new(device, &inside)?), halo))
        };
        let (block, mut halo) = team.agree(upload())?;
        let mut operator = Operator::of_matrix(device, own.len(), (&*block).into());
        if world.size() > 1 {
            let block = block.clone();
            let product =
                Operator::from_fn(device, own.len(), move |x, y| halo.multiply(&block, x, y));
            (operator.action, operator.team) = (product.action, team);
        }
        Ok(Self {
            block,
            operator,
            halo: [wanted.len(), ghosts.len()],
        })
    }

    /// The rows that this process owns.
    pub fn rows(&self) -> Range<usize> {
        let first = self.operator.team.first_row;
        first..first + self.operator.rows
    }

    /// The elements that this process sends in each product, and those that it receives. Each
    /// travels as 8 bytes.
    pub fn halo(&self) -> [usize; 2] {
        self.halo
    }
}

/// The entries whose columns `renumber` keeps.
fn part<T: Real>(
    a: &Csr<T>,
    cols: usize,
    renumber: impl Fn(usize) -> Option<usize> + Sync,
) -> Result<Csr<T>, vcl::CsrError> {
    Csr::from_rows(a.rows(), cols, |i, entries| {
        entries.extend(row(a, i).filter_map(|(j, value)| Some((renumber(j)?, value))))
    })
}

impl<T: Real> Halo<T> {
    /// Multiplies by the diagonal block while the ghosts are under way.
    fn multiply(
        &mut self,
        block: &SparseMatrix<T>,
        x: VectorRef<'_, T>,
        mut y: VectorMut<'_, T>,
    ) -> vcl::Result<()> {
        let Self {
            wanted,
            ghosts,
            coupling,
            ..
        } = self;
        let (sent, mut received) = (widen(&vcl!(x[wanted])?.to_vec()?), vec![0.0; ghosts.len()]);
        self.world.exchange(
            (&sent, &self.wanted_counts),
            (&mut received, &self.ghost_counts),
            || vcl!(y = block * x),
        )?;
        ghosts.copy_from_slice(&narrow(&received))?;
        vcl!(y += coupling * ghosts)
    }
}

impl<T: Real> Linear<T> for DistributedMatrix<T> {
    fn operator(&self) -> Result<Operator<T>> {
        Ok(self.operator.clone())
    }

    fn entries(&self) -> Result<Option<Csr<T>>> {
        self.block.entries()
    }
}
