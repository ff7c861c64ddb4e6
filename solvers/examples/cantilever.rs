//! Bends a beam under its own weight, by finite elements, and draws its stress.
//!
//! The beam is in plane stress, clamped at its left end, and meshed with linear triangles. Multigrid
//! is given its three rigid motions. The argument, if any, is the SVG file to write.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;

use vcl::{Csr, Device, SparseMatrix, Vector};
use vcl_solvers::{Options, Solver};

/// The beam's length; its height, its Young's modulus and its weight for each unit of area are 1.
const LENGTH: usize = 8;
const POISSON_RATIO: f64 = 0.3;
/// The stresses xx, yy and xy that unit strains cause, but for a factor.
const ELASTICITY: [[f64; 3]; 3] = [
    [1.0, POISSON_RATIO, 0.0],
    [POISSON_RATIO, 1.0, 0.0],
    [0.0, 0.0, (1.0 - POISSON_RATIO) / 2.0],
];

/// A node's column and row.
type Node = [usize; 2];

/// Square cells, each cut in two, with this many across the beam.
#[derive(Clone, Copy)]
struct Mesh(usize);

impl Mesh {
    fn unknowns(self) -> usize {
        2 * LENGTH * self.0 * (self.0 + 1)
    }

    /// The unknown for a node's displacement along an axis, unless it is clamped.
    fn unknown(self, [column, row]: Node, axis: usize) -> Option<usize> {
        Some(2 * (column.checked_sub(1)? * (self.0 + 1) + row) + axis)
    }

    fn place(self, node: Node) -> [f64; 2] {
        node.map(|steps| steps as f64 / self.0 as f64)
    }

    fn triangles(self) -> impl Iterator<Item = [Node; 3]> {
        let cells = (0..LENGTH * self.0).flat_map(move |i| (0..self.0).map(move |j| (i, j)));
        cells.flat_map(|(i, j)| {
            [
                [[i, j], [i + 1, j], [i + 1, j + 1]],
                [[i, j], [i + 1, j + 1], [i, j + 1]],
            ]
        })
    }

    fn area(self) -> f64 {
        0.5 / (self.0 * self.0) as f64
    }

    /// A triangle's unknowns, each with the strain that a unit of it causes.
    fn strains(self, triangle: [Node; 3]) -> Vec<(usize, [f64; 3])> {
        let mut strains = Vec::new();
        for (corner, &node) in triangle.iter().enumerate() {
            let [next, last] = [1, 2].map(|step| self.place(triangle[(corner + step) % 3]));
            let [dx, dy] =
                [next[1] - last[1], last[0] - next[0]].map(|side| side / (2.0 * self.area()));
            strains.extend(
                self.unknown(node, 0)
                    .map(|unknown| (unknown, [dx, 0.0, dy])),
            );
            strains.extend(
                self.unknown(node, 1)
                    .map(|unknown| (unknown, [0.0, dy, dx])),
            );
        }
        strains
    }

    /// Two translations and a rotation.
    fn rigid_motions(self) -> Vec<Vec<f64>> {
        let mut motions = vec![vec![0.0; self.unknowns()]; 3];
        for node in self.triangles().flatten() {
            let ([x, y], Some(first)) = (self.place(node), self.unknown(node, 0)) else {
                continue;
            };
            for (motion, moved) in motions.iter_mut().zip([[1.0, 0.0], [0.0, 1.0], [-y, x]]) {
                motion[first..first + 2].copy_from_slice(&moved);
            }
        }
        motions
    }
}

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn stress(strain: [f64; 3]) -> [f64; 3] {
    ELASTICITY.map(|row| dot(row, strain) / (1.0 - POISSON_RATIO.powi(2)))
}

/// The stiffness matrix and the load. Entries that several triangles share are summed.
fn assemble(mesh: Mesh) -> vcl::Result<(Csr<f64>, Vec<f64>)> {
    let (n, mut entries) = (mesh.unknowns(), Vec::new());
    let mut load = vec![0.0; n];
    for triangle in mesh.triangles() {
        let strains = mesh.strains(triangle);
        for &(i, own) in &strains {
            entries.extend(
                strains
                    .iter()
                    .map(|&(j, other)| (i, j, mesh.area() * dot(own, stress(other)))),
            );
        }
        for unknown in triangle.iter().filter_map(|&node| mesh.unknown(node, 1)) {
            load[unknown] -= mesh.area() / 3.0;
        }
    }
    Ok((Csr::from_triplets(n, n, entries)?, load))
}

/// The bent beam, with its tip lowered by its height, in colours for von Mises' stress.
fn draw(mesh: Mesh, u: &[f64], sag: f64) -> Result<String, std::fmt::Error> {
    let mut svg =
        String::from("<svg xmlns='http://www.w3.org/2000/svg' viewBox='-0.3 -1.6 8.8 2.9'>\n");
    svg += "<rect x='-0.3' y='-1.6' width='8.8' height='2.9' fill='white'/>\n";
    svg += "<rect x='-0.15' y='-1.2' width='0.15' height='1.4' fill='grey'/>\n";
    // Beam theory's greatest stress, at the wall.
    let greatest = 3.0 * (LENGTH * LENGTH) as f64;
    for triangle in mesh.triangles() {
        let strains = mesh.strains(triangle);
        let strain = [0, 1, 2].map(|part| strains.iter().map(|(i, unit)| unit[part] * u[*i]).sum());
        let [xx, yy, xy] = stress(strain);
        let von_mises = (xx * xx - xx * yy + yy * yy + 3.0 * xy * xy).sqrt();
        let colour = format!(
            "hsl({:.0},80%,50%)",
            240.0 * (1.0 - von_mises / greatest).max(0.0)
        );
        write!(
            svg,
            "<polygon fill='{colour}' stroke='{colour}' stroke-width='0.01' points='"
        )?;
        for node in triangle {
            let moved = |axis| {
                mesh.place(node)[axis] + mesh.unknown(node, axis).map_or(0.0, |i| u[i] / sag)
            };
            write!(svg, "{:.3},{:.3} ", moved(0), -moved(1))?;
        }
        svg += "'/>\n";
    }
    svg += "<text x='0' y='-1.35' font-size='0.16' font-family='sans-serif'>";
    writeln!(
        svg,
        "Von Mises stress, from 0 (blue) to {greatest} (red)</text></svg>"
    )?;
    Ok(svg)
}

/// Solves with this many cells across the beam, checks the tip against beam theory, and draws it.
pub fn run(device: &Device, cells: usize, picture: &Path) -> Result<usize, Box<dyn Error>> {
    let mesh = Mesh(cells);
    let (stiffness, load) = assemble(mesh)?;
    let options = Options {
        block_size: Some(2),
        near_null: mesh.rigid_motions(),
        ..Options::default()
    };
    let mut solver = Solver::new(&SparseMatrix::new(device, &stiffness)?, options)?;
    let mut u = Vector::zeros(device, mesh.unknowns())?;
    let report = solver.solve(&Vector::from_slice(device, &load)?, &mut u)?;
    println!("{}\n{} unknowns: {report}", solver.reason(), u.len());
    assert!(report.converged());

    let (u, length) = (u.to_vec()?, LENGTH as f64);
    let sag = -u[mesh
        .unknown([LENGTH * cells, cells / 2], 1)
        .ok_or("the tip is clamped")?];
    let theory = 1.5 * length.powi(4) + 1.2 * (1.0 + POISSON_RATIO) * length.powi(2);
    println!("the tip sags by {sag:.0}, and Timoshenko's beam by {theory:.0}");
    assert!((sag / theory - 1.0).abs() < 0.05);
    std::fs::write(picture, draw(mesh, &u, sag)?)?;
    println!("drew {}", picture.display());
    Ok(report.iterations)
}

fn main() -> Result<(), Box<dyn Error>> {
    let picture = std::env::args_os()
        .nth(1)
        .unwrap_or("cantilever.svg".into());
    run(&Device::best()?, 32, Path::new(&picture)).map(drop)
}
