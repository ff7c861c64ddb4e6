//! Views to windows, where their subscripts are affine, and to gathers where they are not.

use vcl_syntax::tree;

use super::affine::Affine;
use super::error::{ErrorKind, Fault};
use super::frame::{Frame, Framed};
use super::lower::Lowering;
use super::select::{self, Selected};
use crate::program::shape::{MAX_AXES, PerAxis};
use crate::program::window::Window;
use crate::program::{Expr, NodeId};

/// How one axis of a viewed value is indexed.
enum Subscript {
    /// With no negative step.
    Affine(Affine),
    Range {
        start: usize,
        len: usize,
        step: usize,
    },
    Data(Framed),
}

impl Lowering<'_> {
    pub fn diagonal(&mut self, id: tree::NodeId, source: Framed) -> NodeId {
        let (own, outer) = (&self.checked.shapes.diagonals[&id], source.frame.len());
        let mut window = Window::corner(outer + 2);
        for (axis, (_, extent)) in source.frame.0.into_iter().enumerate() {
            window = window.along(axis, extent, 1);
        }
        window = window.with_axis(own.shape.count(), |axis| usize::from(axis >= outer));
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
                Subscript::Data(indices) => {
                    let own = next..next + self.out.own(indices).len();
                    next = own.end;
                    gathered.push((axis, indices, own.collect::<PerAxis>()));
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
        let lay = |(_, indices, places): (_, Framed, PerAxis)| match places.is_empty() {
            true => self.out.align(indices, frame, &own),
            false => self.out.lay(indices, frame, &places, &own),
        };
        let indices = gathered.into_iter().map(lay).collect();
        let gather = Expr::Gather {
            source,
            places,
            indices,
        };
        Ok(self
            .out
            .push(gather, self.out[source].elem, frame.around(&own)))
    }

    /// Reads a subscript, and checks its range if it is affine.
    fn subscript(
        &mut self,
        view: tree::NodeId,
        axis: usize,
        selected: Selected,
        frame: Frame,
    ) -> Result<Subscript, Fault> {
        let node = match selected {
            Selected::At(at) => return Ok(Subscript::Affine(Affine::constant(at as i64))),
            Selected::Range { start, len, step } => {
                return Ok(Subscript::Range { start, len, step });
            }
            Selected::Data(operand) => {
                let (id, frame) = (self.data(operand), Frame::default());
                return Ok(Subscript::Data(Framed { id, frame }));
            }
            Selected::Computed(node) => node,
        };
        let (shapes, from_data) = (&self.checked.shapes, Subscript::Data(self.value(node)));
        let Some(form) = self.affine.get(&node) else {
            return Ok(from_data);
        };
        let whole = shapes.of_node[self.tree[view].args[0].0];
        let extent = whole.extents()[axis];
        let ends = form.range(|parameter| shapes.parameters[parameter].1);
        let outside = ends
            .into_iter()
            .flatten()
            .find(|end| !(0..extent as i128).contains(end));
        match outside {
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
            None if ends.is_none() || form.steps.values().any(|&step| step < 0) => Ok(from_data),
            None => Ok(Subscript::Affine(form.clone())),
        }
    }
}
