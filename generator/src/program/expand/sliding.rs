//! Reads a value as a map of indices over a smaller source, so that a product can take it from there.

use crate::program::build::Builder;
use crate::program::number::Input;
use crate::program::shape::PerAxis;
use crate::program::unfolding::Form;
use crate::program::view::strides;
use crate::program::window::Window;
use crate::program::{Expr, Node, NodeId, Outside};
use crate::{Binary, Elem, Shape, Storage, Unary, View};

/// The most nodes of a factor that are searched for a sliding window, or of a subscript for its form.
const SEARCHED_NODES: usize = 64;

/// Each border costs a kernel some arguments and a register for each of its loads.
const MAX_BORDERS: usize = 3;

/// No subscript may stray further than this, so that no offset overflows.
const MAX_REACH: i128 = 1 << 40;

/// A value each of whose elements is one of a source's, or 0.
#[derive(Clone)]
pub(super) struct Sliding {
    pub source: NodeId,
    /// As in [`crate::program::unfolding::Unfolding`].
    pub subscripts: Vec<Form>,
    pub borders: Vec<(Form, usize)>,
}

impl Sliding {
    /// The same where each of its indices is a form over so many others.
    pub fn at(&self, forms: &[Form], indices: usize) -> Option<Self> {
        let border = |(form, extent): &(Form, usize)| Some((form.at(forms, indices)?, *extent));
        let subscripts = self.subscripts.iter().map(|form| form.at(forms, indices));
        Some(Self {
            source: self.source,
            subscripts: subscripts.collect::<Option<_>>()?,
            borders: self.borders.iter().map(border).collect::<Option<_>>()?,
        })
    }

    /// Whether an index moves no border, and takes no step backward.
    pub fn is_steady(&self, index: usize) -> bool {
        self.borders.iter().all(|(form, _)| form.steps[index] == 0)
            && self.subscripts.iter().all(|form| form.steps[index] >= 0)
    }

    /// The axis of the source that a steady index alone runs along, one element at a time.
    fn axis_of(&self, index: usize) -> Option<usize> {
        let own = Form::index(index, self.subscripts.first()?.steps.len()).steps;
        let mut moved =
            (0..self.subscripts.len()).filter(|&at| self.subscripts[at].steps[index] != 0);
        let axis = moved.next().filter(|_| moved.next().is_none())?;
        (self.subscripts[axis].steps == own && self.is_steady(index)).then_some(axis)
    }
}

/// The forms that pick these of so many indices.
pub(super) fn picked(places: &[usize], indices: usize) -> Vec<Form> {
    let pick = |&place: &usize| Form::index(place, indices);
    places.iter().map(pick).collect()
}

/// A window's subscripts, as forms over its own indices.
fn subscripts(window: &Window) -> Vec<Form> {
    let form = |(axis, &origin): (usize, &usize)| Form {
        constant: origin as i64,
        steps: window.steps.iter().map(|step| step[axis] as i64).collect(),
    };
    window.origin.iter().enumerate().map(form).collect()
}

/// A view of the same memory whose axes do not overlap, and the subscripts of it that give `view`.
fn folded(view: View) -> (View, Vec<Form>) {
    let (rank, extents) = (view.shape.rank(), view.shape.extents());
    let mut moving =
        PerAxis::from_iter((0..rank).filter(|&at| extents[at] > 1 && view.strides[at] > 0));
    moving.sort_by_key(|&axis| view.strides[axis]);
    // Each group has the distance that it covers, and its axes.
    let mut groups = Vec::<(usize, PerAxis)>::new();
    for axis in moving {
        let stride = view.strides[axis];
        if groups.last().is_none_or(|&(reach, _)| stride > reach) {
            groups.push((0, PerAxis::new()));
        }
        let (reach, axes) = groups.last_mut().expect("there is a group");
        *reach += (extents[axis] - 1) * stride;
        axes.push(axis);
    }
    let (mut shape, mut units, mut forms) = (PerAxis::new(), PerAxis::<usize>::new(), Vec::new());
    for (reach, axes) in groups.into_iter().rev() {
        let unit = axes
            .iter()
            .fold(0, |unit, &axis| num_integer::gcd(unit, view.strides[axis]));
        let mut form = Form::constant(0, rank);
        for axis in axes {
            form.steps[axis] = (view.strides[axis] / unit) as i64;
        }
        shape.push(reach / unit + 1);
        units.push(unit);
        forms.push(form);
    }
    let (shape, strides) = (Shape::of(&shape), strides(units));
    (
        View {
            shape,
            strides,
            ..view
        },
        forms,
    )
}

impl Builder {
    /// Whether a value may have many more elements than the memory that it is made from.
    pub(super) fn slides(&self, id: NodeId) -> bool {
        let (mut pending, mut searched) = (vec![id], 0);
        while let Some(id) = pending.pop() {
            let (node, count) = (&self[id], self[id].shape.count());
            let slides = match node.expr {
                Expr::Load(view) => count > 0 && count > folded(view).0.shape.count(),
                Expr::Window(source, _) | Expr::Gather { source, .. } => {
                    pending.push(source);
                    count > self[source].shape.count()
                }
                Expr::Unary(..)
                | Expr::Binary(..)
                | Expr::Select(..)
                | Expr::Cast(_)
                | Expr::Broadcast(..) => {
                    pending.extend(node.expr.operands());
                    searched += 1;
                    searched > SEARCHED_NODES
                }
                _ => false,
            };
            if slides {
                return true;
            }
        }
        false
    }

    /// A value as a map of its indices over a source that does not slide, if it is one.
    pub(super) fn sliding(&mut self, id: NodeId) -> Option<Sliding> {
        let (mut sliding, extents) = (
            self.mapped(id, &mut { SEARCHED_NODES })?,
            self[id].shape.extents(),
        );
        let is_passed = |(form, extent): &(Form, usize)| {
            let [least, greatest] = form.range(&extents);
            least < 0 || greatest >= *extent as i128
        };
        sliding.borders.retain(is_passed);
        let forms = sliding
            .subscripts
            .iter()
            .chain(sliding.borders.iter().map(|(form, _)| form));
        let strides = self.strides_of(sliding.source);
        let longest = strides.into_iter().max().unwrap_or(0).max(1) as i128;
        let is_near = forms
            .flat_map(|form| form.range(&extents))
            .all(|end| end.abs() < MAX_REACH.min(i128::from(i64::MAX) / 16 / longest));
        (is_near && sliding.borders.len() <= MAX_BORDERS && !self.slides(sliding.source))
            .then_some(sliding)
    }

    /// Follows maps of indices as far as they go. New nodes keep the statements of those that they
    /// stand for, and so see the same snapshots.
    fn mapped(&mut self, id: NodeId, budget: &mut usize) -> Option<Sliding> {
        let node = self[id].clone();
        let rank = node.shape.rank();
        *budget = budget.checked_sub(1).filter(|_| node.shape.count() > 0)?;
        let within = |source, subscripts| Sliding {
            source,
            subscripts,
            borders: Vec::new(),
        };
        match node.expr {
            Expr::Load(view) => {
                let (view, subscripts) = folded(view);
                let (expr, shape) = (Expr::Load(view), view.shape);
                Some(within(
                    self.add(Node {
                        expr,
                        shape,
                        ..node
                    }),
                    subscripts,
                ))
            }
            Expr::Window(source, window) => {
                self.mapped(source, budget)?.at(&subscripts(&window), rank)
            }
            Expr::Broadcast(source, places) => self
                .mapped(source, budget)?
                .at(&picked(&places, rank), rank),
            // A cast leaves the zeros outside a border as they are.
            Expr::Cast(a) if self.slides(a) => {
                let sliding = self.mapped(a, budget)?;
                let (expr, shape) = (Expr::Cast(sliding.source), self[sliding.source].shape);
                let source = self.add(Node {
                    expr,
                    shape,
                    ..node
                });
                Some(Sliding { source, ..sliding })
            }
            Expr::Gather {
                source,
                places,
                indices,
                outside: Outside::Zero | Outside::Never,
            } => {
                let indices = indices.iter().map(|&index| self.affine_form(index, rank));
                let Some(indices) = indices.collect::<Option<Vec<_>>>() else {
                    return Some(within(id, picked(&PerAxis::from_iter(0..rank), rank)));
                };
                let forms = [picked(&places, rank), indices.clone()].concat();
                let mut sliding = self.mapped(source, budget)?.at(&forms, rank)?;
                let extents = self[source].shape.extents().into_iter().skip(places.len());
                sliding.borders.extend(indices.into_iter().zip(extents));
                Some(sliding)
            }
            _ => Some(within(id, picked(&PerAxis::from_iter(0..rank), rank))),
        }
    }

    /// A 64-bit integer as a form over its indices, of which a scalar is given so many.
    pub(super) fn affine_form(&self, id: NodeId, indices: usize) -> Option<Form> {
        self.form(id, indices, &mut { SEARCHED_NODES })
    }

    fn form(&self, id: NodeId, indices: usize, budget: &mut usize) -> Option<Form> {
        let node = &self[id];
        let is_index = matches!(node.elem, Elem::I64 | Elem::U64);
        *budget = budget.checked_sub(1).filter(|_| is_index)?;
        let (zero, mut form) = (Form::constant(0, indices), |id, indices| {
            self.form(id, indices, budget)
        });
        match node.expr {
            Expr::Constant(number) | Expr::Input(Input::Derived(number)) => {
                Some(Form::constant(number.bits as i64, indices))
            }
            Expr::Iota => Some(Form::index(0, 1)),
            Expr::Cast(a) => form(a, indices),
            Expr::Broadcast(a, places) => {
                form(a, places.len())?.at(&picked(&places, indices), indices)
            }
            Expr::Window(a, ref window) if window.shape.rank() == indices => {
                form(a, window.origin.len())?.at(&subscripts(window), indices)
            }
            Expr::Unary(Unary::Neg, a) => zero.plus(-1, &form(a, indices)?),
            Expr::Binary(op, a, b) => {
                let (a, b) = (form(a, indices)?, form(b, indices)?);
                match (op, a.as_constant(), b.as_constant()) {
                    (Binary::Add, ..) => a.plus(1, &b),
                    (Binary::Sub, ..) => a.plus(-1, &b),
                    (Binary::Mul, Some(factor), _) => zero.plus(factor, &b),
                    (Binary::Mul, _, Some(factor)) => zero.plus(factor, &a),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// The strides that a value has in memory, or will have once it is stored.
    pub(super) fn strides_of(&self, id: NodeId) -> PerAxis {
        let view = match self[id].expr {
            Expr::Load(view) => view,
            _ => View::dense(Storage::Temporary(0), self[id].elem, self[id].shape),
        };
        view.axes().map(|(_, stride)| stride).collect()
    }

    /// How far one step along an index moves through the source's memory.
    pub(super) fn distance(&self, sliding: &Sliding, index: usize) -> u64 {
        let axes = sliding
            .subscripts
            .iter()
            .zip(self.strides_of(sliding.source));
        let step = axes.map(|(form, stride)| form.steps[index].wrapping_mul(stride as i64));
        step.fold(0, i64::wrapping_add).unsigned_abs()
    }

    /// Tensor cores are fed 16-bit floats in aligned runs, which a sliding index does not have.
    /// Unless one of `innermost` or `depth` already runs along memory, this copies the source so that
    /// one of `depth` does, as when channels are moved last.
    pub(super) fn with_runs(
        &mut self,
        mut sliding: Sliding,
        innermost: usize,
        depth: &[usize],
    ) -> Sliding {
        let Node { elem, shape, .. } = self[sliding.source];
        let (strides, mut extents) = (self.strides_of(sliding.source), shape.extents());
        let even = |&index: &usize| {
            sliding
                .axis_of(index)
                .filter(|&axis| extents[axis] % 2 == 0)
        };
        let has_runs = depth
            .iter()
            .chain([&innermost])
            .filter_map(even)
            .any(|axis| strides[axis] == 1);
        let longest = depth
            .iter()
            .filter_map(even)
            .max_by_key(|&axis| extents[axis]);
        let Some(axis) = longest.filter(|_| elem.is_half() && !has_runs) else {
            return sliding;
        };
        let last = extents.len() - 1;
        let places = PerAxis::from_iter((0..axis).chain([last]).chain(axis..last));
        extents[axis..].rotate_left(1);
        sliding.subscripts[axis..].rotate_left(1);
        let turned = self.broadcast(sliding.source, &places, Shape::of(&extents));
        // A cast is not memory, so the planner stores it, in row-major order.
        sliding.source = self.cast(turned, elem);
        sliding
    }
}
