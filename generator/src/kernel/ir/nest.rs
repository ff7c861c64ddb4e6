//! What every kernel of a nest does around its template's code: it does nothing once its loop has
//! stopped, and in a batch it works on one member as if there were no others.

use super::builder::Builder;
use super::code::{Expr, Stmt};
use super::val::Val;
use crate::kernel::signature::Arg;
use crate::kernel::size::Size;
use crate::{Elem, Nest, Target};

impl Builder {
    /// Starts one of the kernels of a nest.
    pub fn for_nest(name: &str, group_size: usize, nest: &Nest, target: &Target) -> Self {
        let k = Self::new(name, group_size, target);
        if nest.body.guards > 0 {
            k.follow_launch();
            let stopped =
                |array: usize| k.array(&nest.arrays[array].name, array, Elem::Bool).load(1);
            let running = nest
                .body
                .guard_arrays()
                .fold(k.always(), |all, array| all & !stopped(array));
            k.state.borrow_mut().running = Some(running.id);
            k.open_block();
        }
        k.state.borrow_mut().batch = nest.body.batch;
        k
    }

    /// Ends what [`Builder::for_nest`] began, and gives the groups of the whole grid.
    pub(super) fn close_nest(&self, member_groups: Size) -> Size {
        let running = self.state.borrow_mut().running.take();
        if let Some(condition) = running {
            self.push(Stmt::If {
                condition,
                then: self.close_block(),
                otherwise: Vec::new(),
            });
        }
        let state = &mut *self.state.borrow_mut();
        for param in &mut state.params {
            if param.arg == Arg::Size(Size::MemberGroups) {
                param.arg = Arg::Size(member_groups.clone());
            }
        }
        match state.deals_members {
            true => member_groups,
            false => member_groups.times(Size::members(state.batch)),
        }
    }

    /// Keeps the grid from being repeated for each member of the batch. The kernel then reaches memory
    /// only [`Builder::in_member`].
    pub fn deal_members(&self) {
        self.state.borrow_mut().deals_members = true;
    }

    /// Runs `body` on the arrays and the scratch of the member with this `i32` number.
    pub fn in_member(&self, member: Val<'_>, body: impl FnOnce()) {
        self.state.borrow_mut().member = Some(member.id);
        body();
        self.state.borrow_mut().member = None;
    }

    /// This group's number in the whole grid, and the groups that each member of the batch has.
    fn place_in_grid(&self) -> (Val<'_>, Option<Val<'_>>) {
        let batched = self.state.borrow().batch > 0 && !self.state.borrow().deals_members;
        let groups = || {
            self.size("member_groups", &Size::MemberGroups)
                .convert(Elem::I32)
        };
        (
            self.define(Expr::GroupId, Elem::I32.into()),
            batched.then(groups),
        )
    }

    /// This group's number among those of its member of the batch, as an `i32`.
    pub fn group_id(&self) -> Val<'_> {
        let (group, groups) = self.place_in_grid();
        groups.map_or(group, |groups| group % groups).named("group")
    }

    /// The number of this group's member, if there is a batch.
    pub(super) fn member(&self) -> Option<Val<'_>> {
        let batched = self.state.borrow().batch > 0;
        let (group, groups) = batched.then(|| self.place_in_grid())?;
        let dealt = || {
            group.sibling(
                self.state
                    .borrow()
                    .member
                    .expect("a member is being worked on"),
            )
        };
        Some(
            groups
                .map_or_else(dealt, |groups| group / groups)
                .named("member"),
        )
    }

    /// That member's value of each batch index.
    pub fn batch_indices(&self) -> Vec<Val<'_>> {
        let Some(mut rest) = self.member() else {
            return Vec::new();
        };
        let (count, mut indices) = (self.state.borrow().batch, Vec::new());
        for at in (1..count).rev() {
            let extent = self.size("batch", &Size::Batch(at)).convert(Elem::I32);
            indices.push(rest % extent);
            rest = rest / extent;
        }
        indices.push(rest);
        indices.reverse();
        indices
    }
}
