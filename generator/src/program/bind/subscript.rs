//! Views to windows, where their subscripts are affine, and to gathers where they are not.

use vcl_syntax::tree::{self, Border, Op};

use super::affine::Affine;
use super::error::{ErrorKind, Fault};
use super::frame::{Frame, Framed};
use super::lower::Lowering;
use super::select::{self, Selected};
use crate::program::shape::{MAX_AXES, PerAxis};
use crate::program::window::Window;
use crate::program::{Expr, NodeId, Outside, Repeats};
use crate::{Binary, Elem};

/// How one axis of a viewed value is indexed.
enum Subscript {
    /// With no negative step.
    Affine(Affine),
    Range {
        start: usize,
        len: usize,
        step: usize,
    },
    /// `i64` values that the program computes, and whether they are known to be in range.
    Data(Framed, bool),
}

impl Lowering<'_> {
    pub fn diagonal(&mut self, id: tree::NodeId, source: Framed) -> NodeId {
        let (own, outer) = (&self.checked.shapes.diagonals[&id], source.frame.len());
        let frame: PerAxis = source
            .frame
            .0
            .into_iter()
            .map(|(_, extent)| extent)
            .collect();
        let window = Window::leading(outer + 2, &frame)
            .with_axis(own.shape.count(), |axis| usize::from(axis >= outer));
        let origin: PerAxis = (0..outer).map(|_| 0).chain(own.origin).collect();
        self.out.window(source.id, window.starting_at(&origin))
    }

    /// A view whose value depends on the bound indices of `frame`.
    pub fn view(&mut self, id: tree::NodeId, frame: Frame) -> Result<NodeId, Fault> {
        let source = self.value(self.tree[id].args[0]);
        let framing = source.frame.0.into_iter();
        let mut subscripts: Vec<_> = framing
            .map(|(at, _)| Subscript::Affine(Affine::parameter(at, 0)))
            .collect();
        for (axis, &selected) in self.checked.shapes.views[&id].iter().enumerate() {
            subscripts.push(self.subscript(id, axis, selected, frame)?);
        }

        // The window has the bound indices that it uses, its ranges, and then the gathered axes.
        let (mut window, mut places) = (Window::corner(subscripts.len()), PerAxis::new());
        for (place, (parameter, extent)) in frame.0.into_iter().enumerate() {
            let step = |axis: usize| match &subscripts[axis] {
                Subscript::Affine(form) => form.steps.get(&parameter).map_or(0, |&it| it as usize),
                _ => 0,
            };
            if (0..subscripts.len()).any(|axis| step(axis) > 0) {
                window = window.with_axis(extent, step);
                places.push(place);
            }
        }
        let (mut origin, mut gathered, mut next) = (PerAxis::new(), Vec::new(), 0);
        for (axis, subscript) in subscripts.iter().enumerate() {
            origin.push(match *subscript {
                Subscript::Affine(ref form) => form.constant as usize,
                Subscript::Range { start, len, step } => {
                    window = window.along(axis, len, step);
                    places.push(frame.len() + next);
                    next += 1;
                    start
                }
                Subscript::Data(indices, is_inside) => {
                    let own = next..next + self.out.own(indices).len();
                    next = own.end;
                    gathered.push((axis, indices, own.collect::<PerAxis>(), is_inside));
                    0
                }
            });
        }
        if places.len() + gathered.len() > MAX_AXES {
            let problem =
                format!("has more than the limit of {MAX_AXES} axes and indices together");
            return Err(self.fault(ErrorKind::Shape, id, &problem));
        }
        let (extents, own) = (
            self.out[source.id].shape.extents(),
            self.checked.shapes.of_node[id.0].extents(),
        );
        for &(axis, ..) in &gathered {
            window = window.along(axis, extents[axis], 1);
        }
        let source = self.out.window(source.id, window.starting_at(&origin));
        if gathered.is_empty() {
            return Ok(self.out.broadcast(source, &places, frame.around(&own)));
        }
        let (border, mut indices, mut doubtful) = (self.border(id), PerAxis::new(), Vec::new());
        let mut repeats = None;
        for (axis, mut index, places, is_inside) in gathered {
            if let (&[axis], false) = (&places[..], is_inside) {
                repeats = Some(Repeats {
                    index: indices.len(),
                    axis,
                    sums: false,
                });
            }
            if let (Some(border @ (Border::Wrap | Border::Edge)), false) = (border, is_inside) {
                if extents[axis] == 0 && frame.around(&own).count() > 0 {
                    return Err(self.fault(ErrorKind::Range, id, "has no element to repeat"));
                }
                index.id = self.brought_inside(index.id, extents[axis].max(1), border);
            }
            indices.push(match places.is_empty() {
                true => self.out.align(index, frame, &own),
                false => self.out.lay(index, frame, &places, &own),
            });
            doubtful.extend((!is_inside).then(|| (indices[indices.len() - 1], extents[axis])));
        }
        let outside = match border {
            None if !doubtful.is_empty() => Outside::Fault,
            Some(Border::Pad) if !doubtful.is_empty() => Outside::Zero,
            _ => Outside::Never,
        };
        let gather = Expr::Gather {
            source,
            places,
            indices,
            outside,
        };
        let gather = self
            .out
            .push(gather, self.out[source].elem, frame.around(&own));
        self.repeating
            .extend(repeats.map(|repeats| (gather, repeats)));
        Ok(match outside {
            Outside::Zero => self.padded(id, gather, &doubtful, frame),
            _ => gather,
        })
    }

    /// What a view finds outside the value that it is taken of.
    fn border(&self, view: tree::NodeId) -> Option<Border> {
        match self.tree[self.tree.named(self.tree[view].args[0])].op {
            Op::Extend(border) => Some(border),
            _ => None,
        }
    }

    fn brought_inside(&mut self, index: NodeId, extent: usize, border: Border) -> NodeId {
        let out = &mut self.out;
        if border == Border::Edge {
            let last = out.size(Elem::I64, extent as i128 - 1);
            let raised = out.with_constant(Binary::Max, index, 0.0);
            return out.binary(Binary::Min, raised, last);
        }
        let extent = out.size(Elem::I64, extent as i128);
        let remainder = out.binary(Binary::Rem, index, extent);
        let is_negative = out.with_constant(Binary::Lt, remainder, 0.0);
        let raised = out.binary(Binary::Add, remainder, extent);
        out.select(is_negative, raised, remainder)
    }

    /// Puts the value of a `pad` where a gather has found zeros, since an index passed its extent.
    fn padded(
        &mut self,
        view: tree::NodeId,
        gather: NodeId,
        indices: &[(NodeId, usize)],
        frame: Frame,
    ) -> NodeId {
        let fill = self.value(self.tree[self.tree.named(self.tree[view].args[0])].args[1]);
        if matches!(self.out[fill.id].expr, Expr::Constant(number) if number.bits == 0) {
            return gather;
        }
        let (out, mut inside) = (&mut self.out, None);
        for &(index, extent) in indices {
            // A negative index becomes too large.
            let (index, extent) = (
                out.cast(index, Elem::U64),
                out.size(Elem::U64, extent as i128),
            );
            let holds = out.binary(Binary::Lt, index, extent);
            inside = Some(inside.map_or(holds, |others| out.binary(Binary::And, others, holds)));
        }
        let fill = out.align(fill, frame, &self.checked.shapes.of_node[view.0].extents());
        out.select(inside.expect("an index may be outside"), gather, fill)
    }

    /// A range as a window if it is one, and else as the vector of its indices.
    fn range(&mut self, [start, step]: [i64; 2], len: usize, extent: usize) -> Subscript {
        let last = start + step * (len as i64 - 1);
        let is_inside = len == 0
            || [start, last]
                .iter()
                .all(|end| (0..extent as i64).contains(end));
        if is_inside && step > 0 {
            let (start, step) = (start.max(0) as usize, step as usize);
            return Subscript::Range { start, len, step };
        }
        let out = &mut self.out;
        let positions = out.iota(len);
        let positions = out.cast(positions, Elem::I64);
        let [start, step] = [start, step].map(|number| out.size(Elem::I64, number.into()));
        let distances = out.binary(Binary::Mul, positions, step);
        let (id, frame) = (out.binary(Binary::Add, distances, start), Frame::default());
        Subscript::Data(Framed { id, frame }, is_inside)
    }

    /// Reads a subscript, and checks its range if it is affine.
    fn subscript(
        &mut self,
        view: tree::NodeId,
        axis: usize,
        selected: Selected,
        frame: Frame,
    ) -> Result<Subscript, Fault> {
        let shapes = &self.checked.shapes;
        let whole = shapes.of_node[self.tree[view].args[0].0];
        let extent = whole.extents()[axis];
        let unframed = |id| {
            Subscript::Data(
                Framed {
                    id,
                    frame: Frame::default(),
                },
                false,
            )
        };
        let node = match selected {
            Selected::At(at) if (0..extent as i64).contains(&at) => {
                return Ok(Subscript::Affine(Affine::constant(at)));
            }
            Selected::At(at) => return Ok(unframed(self.out.size(Elem::I64, at.into()))),
            Selected::Range { start, len, step } => {
                return Ok(self.range([start, step], len, extent));
            }
            Selected::Data(operand) => return Ok(unframed(self.data(operand))),
            Selected::Computed(node) => node,
        };
        let from_data = Subscript::Data(self.value(node), false);
        let Some(form) = self.affine.get(&node) else {
            return Ok(from_data);
        };
        let ends = form.range(|parameter| shapes.parameters[parameter].1);
        let period = extent as i128;
        let outside = ends
            .into_iter()
            .flatten()
            .find(|end| !(0..extent as i128).contains(end));
        match outside {
            // An index that is less than one period outside needs no division.
            Some(_)
                if self.border(view) == Some(Border::Wrap)
                    && ends
                        .into_iter()
                        .flatten()
                        .all(|end| (-period..2 * period).contains(&end)) =>
            {
                let (index, out) = (self.value(node), &mut self.out);
                let extent = out.size(Elem::I64, period);
                let [raised, lowered] =
                    [Binary::Add, Binary::Sub].map(|op| out.binary(op, index.id, extent));
                let is_low = out.with_constant(Binary::Lt, index.id, 0.0);
                let is_high = out.binary(Binary::Ge, index.id, extent);
                let unless_low = out.select(is_high, lowered, index.id);
                let id = out.select(is_low, raised, unless_low);
                Ok(Subscript::Data(Framed { id, ..index }, true))
            }
            Some(_) if self.border(view).is_some() => Ok(from_data),
            // Not every value of a segment's index need occur.
            Some(_) if frame.0.iter().any(|&(at, _)| self.segment(at).is_some()) => Ok(from_data),
            Some(index) => {
                let message = format!(
                    "cannot take {}: {} reaches {index}, which is outside the {extent} {}",
                    self.tree.quote(view),
                    self.tree.quote(node),
                    select::unit(whole.rank(), axis),
                );
                Err(Fault::new(ErrorKind::Range, self.tree[view].span, message))
            }
            None if ends.is_none() => Ok(from_data),
            None if form.steps.values().any(|&step| step < 0) => {
                Ok(Subscript::Data(self.value(node), true))
            }
            None => Ok(Subscript::Affine(form.clone())),
        }
    }
}
