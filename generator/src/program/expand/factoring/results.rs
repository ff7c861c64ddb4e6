//! What the user asked for, from one kernel or from a matrix's factors.

use super::Expansion;
use super::blocks::{self, padded, sides};
use super::reflection::{Level, UPPER};
use super::script::Script;
use crate::program::fault::Defect;
use crate::program::panel::{Method, Panel, SMALL, System, Triangle};
use crate::program::shape::PerAxis;
use crate::program::{Expr, Node, NodeId, Outside};
use crate::{Binary, Elem, Shape, Unary, View};

const LOWER: Triangle = UPPER.transposed();

/// A factorisation in blocks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Lu,
    Cholesky,
    Qr,
    QrOfTranspose,
}

/// The work matrices that a factorisation leaves. Only QR has more than one level.
pub(super) type Factors = Vec<Level>;

/// The columns of the right sides of a matrix; with none, of its inverse.
fn count_sides(matrix: Shape, right: Option<Shape>) -> usize {
    match right.unwrap_or(matrix) {
        right if right.rank() < matrix.rank() => 1,
        right => sides(right)[2],
    }
}

fn fits_one_kernel(matrix: Shape, right: Option<Shape>) -> bool {
    let [_, rows, cols] = sides(matrix);
    rows.max(cols).max(count_sides(matrix, right)) <= SMALL
}

/// What is wrong with a matrix of these sides whose rank is not full.
fn dependence(rows: usize, cols: usize) -> Defect {
    if rows < cols {
        Defect::DependentRows
    } else {
        Defect::DependentColumns
    }
}

impl Kind {
    /// The one that an operation on these shapes needs, if any.
    pub fn of(method: Method, matrix: Shape, right: Option<Shape>) -> Option<Self> {
        let [_, rows, cols] = sides(matrix);
        match method {
            _ if matrix.count() == 0 || fits_one_kernel(matrix, right) => None,
            Method::Solve(System::Triangular(_)) => None,
            Method::Solve(System::Spd) | Method::Cholesky => Some(Self::Cholesky),
            Method::LeastSquares if rows < cols => Some(Self::QrOfTranspose),
            _ if method.reflects() => Some(Self::Qr),
            _ => Some(Self::Lu),
        }
    }
}

/// What is wanted, in the user's shapes.
struct Wanted {
    panel: Panel<NodeId>,
    elem: Elem,
    batch: Shape,
    /// Those of the matrix.
    sides: [usize; 3],
    right_sides: usize,
    result: Shape,
}

impl Expansion<'_> {
    pub(super) fn result(&mut self, panel: Panel<NodeId>, node: &Node) -> NodeId {
        let Node { elem, shape, .. } = self.script.out[panel.matrix];
        let right = panel.right.map(|right| self.script.out[right].shape);
        let wanted = Wanted {
            panel,
            elem,
            batch: Shape::of(&shape.extents()[..shape.rank() - 2]),
            sides: sides(shape),
            right_sides: count_sides(shape, right),
            result: node.shape,
        };
        if shape.count() == 0 || node.shape.count() == 0 {
            let value = self
                .script
                .out
                .constant(node.elem, f64::from(panel.method == Method::Det));
            return self.script.out.broadcast(value, &[], node.shape);
        } else if fits_one_kernel(shape, right) {
            return self.script.in_one_kernel(&wanted, node.elem);
        }
        let Some(kind) = Kind::of(panel.method, shape, right) else {
            let memory = self
                .numbering
                .memory(panel.matrix, &self.script.out[panel.matrix]);
            self.script.begin();
            return self.script.triangular(&wanted, memory);
        };
        let levels = self.factors(kind, panel.matrix);
        self.script.begin();
        match kind {
            Kind::Lu => self.script.with_lu(&wanted, levels[0].matrix),
            Kind::Cholesky => self.script.with_cholesky(&wanted, levels[0].matrix),
            Kind::Qr | Kind::QrOfTranspose => self.script.with_qr(&wanted, &levels),
        }
    }
}

impl Script<'_> {
    pub(super) fn factor(&mut self, kind: Kind, matrix: NodeId) -> Factors {
        let whole = |matrix| vec![Level { matrix, blocks: 1 }];
        match kind {
            Kind::Lu => whole(self.lu(matrix)),
            Kind::Cholesky => whole(self.cholesky(matrix)),
            Kind::Qr => self.qr(matrix),
            Kind::QrOfTranspose => {
                let transpose = self.out.transpose(matrix);
                self.qr(transpose)
            }
        }
    }

    fn right_of(&mut self, wanted: &Wanted) -> NodeId {
        wanted
            .panel
            .right
            .unwrap_or_else(|| self.out.eye(wanted.elem, wanted.result))
    }

    fn in_one_kernel(&mut self, wanted: &Wanted, elem: Elem) -> NodeId {
        let (mut panel, [_, rows, cols]) = (wanted.panel, wanted.sides);
        let defect = match panel.method {
            Method::Solve(System::Triangular(Triangle { unit: true, .. })) => None,
            Method::Solve(System::Spd) | Method::Cholesky => Some(Defect::Indefinite),
            Method::Solve(_) => Some(Defect::Singular),
            Method::LeastSquares => Some(dependence(rows, cols)),
            _ => None,
        };
        panel.code = defect.map(|defect| self.code(defect, wanted.batch, rows.min(cols)));
        if panel.method == Method::LeastSquares {
            panel.matrix = self.out.transpose(panel.matrix);
            panel.method = if rows < cols {
                Method::LeastNorm
            } else {
                panel.method
            };
        }
        if let Method::Solve(system) = panel.method {
            panel.right = Some(self.right_of(wanted));
            if system == System::Spd {
                panel.matrix = self.out.symmetric(panel.matrix);
            }
        }
        self.out.push(Expr::Panel(panel), elem, wanted.result)
    }

    /// Right sides in a work matrix of so many rows.
    fn right_sides(&mut self, wanted: &Wanted, value: NodeId, rows: usize) -> View {
        let work = self.work_for_sides(wanted.elem, [wanted.sides[0], rows, wanted.right_sides]);
        self.place(work, value, [wanted.sides[1], wanted.right_sides]);
        work
    }

    /// The result that lies in the corner of a work matrix.
    fn corner(&mut self, wanted: &Wanted, work: View, [rows, cols]: [usize; 2]) -> NodeId {
        self.out
            .load(work.block(0..rows, 0..cols).like(wanted.result))
    }

    fn solution(&mut self, wanted: &Wanted, work: View) -> NodeId {
        self.corner(wanted, work, [wanted.sides[2], wanted.right_sides])
    }

    /// The diagonal of a factor, without its padding.
    fn pivots(&mut self, wanted: &Wanted, factor: View) -> NodeId {
        let count = wanted.sides[1].min(wanted.sides[2]);
        self.out.load(factor.block(0..count, 0..count).diagonal())
    }

    fn report_zero_pivot(&mut self, wanted: &Wanted, factor: View) {
        let pivots = self.pivots(wanted, factor);
        let is_zero = self.out.with_constant(Binary::Eq, pivots, 0.0);
        self.report(is_zero, Defect::Singular, wanted.batch);
    }

    /// Substitutes in the user's own `memory`, if the matrix lies in any that suits.
    fn triangular(&mut self, wanted: &Wanted, memory: Option<View>) -> NodeId {
        let memory = memory.and_then(|view| view.reshaped(blocks::shape(wanted.sides)));
        let matrix = memory.unwrap_or_else(|| {
            let copy = self.work(wanted.elem, wanted.sides);
            self.write(copy, wanted.panel.matrix);
            copy
        });
        let (triangle, right) = (wanted.panel.method.triangles()[0], self.right_of(wanted));
        let work = self.right_sides(wanted, right, wanted.sides[1]);
        if !triangle.unit {
            self.report_zero_pivot(wanted, matrix);
        }
        self.substitute_in_operand(triangle, matrix, work);
        self.solution(wanted, work)
    }

    fn with_cholesky(&mut self, wanted: &Wanted, factor: View) -> NodeId {
        let (n, pivots) = (wanted.sides[1], self.pivots(wanted, factor));
        let is_good = self.out.with_constant(Binary::Gt, pivots, 0.0);
        let is_bad = self.out.unary(Unary::Not, is_good);
        self.report(is_bad, Defect::Indefinite, wanted.batch);
        if wanted.panel.method == Method::Cholesky {
            let whole = self.corner(wanted, factor, [n, n]);
            return self.out.triangle(whole, LOWER);
        }
        let right = self.right_of(wanted);
        let work = self.right_sides(wanted, right, padded(n));
        self.substitute(LOWER, factor, work);
        self.substitute(UPPER, factor.turned(), work);
        self.solution(wanted, work)
    }

    fn with_lu(&mut self, wanted: &Wanted, work: View) -> NodeId {
        let (n, all) = (wanted.sides[1], padded(wanted.sides[1]));
        let (factors, origins) = (
            work.block(0..all, 0..all),
            work.block(0..n, all..all + 1).column(),
        );
        let vectors: Shape = wanted.batch.extents().into_iter().chain([n]).collect();
        let order = |script: &mut Self| {
            let origins = script.out.load(origins.like(vectors));
            script.out.cast(origins, Elem::U64)
        };
        let pivots = factors.block(0..n, 0..n).diagonal().like(vectors);
        match wanted.panel.method {
            Method::Lu => return self.corner(wanted, factors, [n, n]),
            Method::LuOrder => return order(self),
            Method::LogAbsDet | Method::Det => {
                let (pivots, order) = (self.out.load(pivots), order(self));
                let value = match wanted.panel.method {
                    Method::Det => self.out.det(pivots, order),
                    _ => self.out.log_abs_det(pivots),
                };
                let result = self.work(wanted.elem, [wanted.sides[0], 1, 1]);
                self.write(result, value);
                return self.corner(wanted, result, [1, 1]);
            }
            _ => self.report_zero_pivot(wanted, factors),
        }
        let matrices: Shape = vectors
            .extents()
            .into_iter()
            .chain([wanted.right_sides])
            .collect();
        let (order, leading) = (order(self), PerAxis::from_iter(0..vectors.rank()));
        let rows = self.out.broadcast(order, &leading, matrices);
        let right = match wanted.panel.right {
            Some(vector) if self.out[vector].shape == vectors => {
                let gather = Expr::Gather {
                    source: vector,
                    places: (0..vectors.rank() - 1).collect(),
                    indices: PerAxis::from_iter([order]),
                    outside: Outside::Never,
                };
                self.out.push(gather, wanted.elem, vectors)
            }
            Some(right) => self.picked_rows(right, rows),
            None => {
                let [_, cols] = self.out.places(matrices);
                let is_one = self.out.binary(Binary::Eq, rows, cols);
                self.out.cast(is_one, wanted.elem)
            }
        };
        let work = self.right_sides(wanted, right, all);
        for triangle in wanted.panel.method.triangles() {
            self.substitute(triangle, factors, work);
        }
        self.solution(wanted, work)
    }

    fn with_qr(&mut self, wanted: &Wanted, levels: &[Level]) -> NodeId {
        let ([members, rows, cols], last) = (wanted.sides, levels[levels.len() - 1].matrix);
        let (rank, [first_rows, last_rows]) = (
            rows.min(cols),
            [levels[0].matrix, last].map(|it| sides(it.shape)[1]),
        );
        let triangle = last.block(0..rank, 0..rank);
        match wanted.panel.method {
            Method::R => {
                let top = self.corner(wanted, last, [rank, cols]);
                let vectors = Shape::of(&wanted.result.extents()[..wanted.result.rank() - 1]);
                let pivots = self.out.load(triangle.diagonal().like(vectors));
                let pivots = self.out.repeat(pivots, wanted.result);
                let signed = self.with_sign_of(pivots, top);
                self.out.triangle(signed, UPPER)
            }
            Method::Q => {
                let work = self.work(wanted.elem, [members, last_rows, padded(rank)]);
                self.fill(work, 0.0);
                let (pivots, one) = (
                    self.pivots(wanted, last),
                    self.out.constant(wanted.elem, 1.0),
                );
                let signs = self.with_sign_of(pivots, one);
                self.assign(work.block(0..rank, 0..rank).diagonal(), signs);
                let work = self.spread(levels, work, true);
                self.corner(wanted, work, [rows, rank])
            }
            _ => {
                self.report_dependence(wanted, triangle);
                let right = self.right_of(wanted);
                let work = if rows < cols {
                    let work = self.right_sides(wanted, right, last_rows);
                    self.substitute(LOWER, triangle.turned(), work.band(0..rank));
                    self.spread(levels, work, false)
                } else {
                    let work = self.right_sides(wanted, right, first_rows);
                    let work = self.project(levels, work);
                    self.substitute(UPPER, triangle, work.band(0..rank));
                    work
                };
                self.solution(wanted, work)
            }
        }
    }

    /// A value, negated where a pivot is negative.
    fn with_sign_of(&mut self, pivots: NodeId, value: NodeId) -> NodeId {
        let is_negative = self.out.with_constant(Binary::Lt, pivots, 0.0);
        let negated = self.out.unary(Unary::Neg, value);
        self.out.select(is_negative, negated, value)
    }

    /// Reports a column of R of which those before it leave only what rounding would.
    fn report_dependence(&mut self, wanted: &Wanted, triangle: View) {
        let ([_, rows, cols], pivots) = (wanted.sides, self.pivots(wanted, triangle));
        let (out, shape) = (&mut self.out, triangle.diagonal().shape);
        let whole = out.load(triangle.turned());
        let columns = out.triangle(whole, LOWER);
        let norms = out.push(Expr::Norm(columns), wanted.elem, shape);
        let epsilon = if wanted.elem == Elem::F64 {
            f64::EPSILON
        } else {
            f32::EPSILON.into()
        };
        let roundings = out.size(wanted.elem, (2 + rows.max(cols).ilog2()).into());
        let tolerance = out.with_constant(Binary::Mul, roundings, epsilon);
        let (noise, sizes) = (
            out.binary(Binary::Mul, norms, tolerance),
            out.unary(Unary::Abs, pivots),
        );
        let (is_noise, is_finite) = (
            out.binary(Binary::Le, sizes, noise),
            out.unary(Unary::IsFinite, sizes),
        );
        let is_bad = out.binary(Binary::And, is_noise, is_finite);
        self.report(is_bad, dependence(rows, cols), wanted.batch);
    }
}
