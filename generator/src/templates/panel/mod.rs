//! Solves and factorisations of small matrices, and the panels of large ones.
//!
//! Their time goes on a chain of dependent steps, one for each column. So each keeps its matrix in
//! registers or shared memory, has one profile for a size, and is never tuned.

mod chain;
mod eliminate;
mod least_squares;
mod line;
mod member;
mod powers;
mod reflect;
mod search;
mod serial;
mod substitute;

pub(super) use self::chain::Chain;
pub(super) use self::eliminate::Eliminate;
pub(super) use self::reflect::Reflect;
pub(super) use self::serial::Serial;
pub(super) use self::substitute::Substitute;
use std::ops::Range;

use super::profile::Unfit;
use super::{Extra, Job};
use crate::kernel::ir::{Unroll, Val};
use crate::kernel::routine::Size;
use crate::plan::nest::Axis;
use crate::program::panel::{Capacity, Method};
use crate::target::ACCESS_BYTES;
use crate::{Elem, Workload};

const HANDLES: &[Extra] = &[Extra::Panel, Extra::Batch, Extra::Indirection];

/// Small matrices share a group of this many lanes, so that a unit holds as many lanes as it can.
const SMALL_GROUP: usize = 64;

impl Job<'_> {
    /// What its first part gives, which tells how all of them are computed.
    fn method(self) -> Method {
        self.nest.body.panel().expect("it is a panel").0.method
    }

    /// The rows and columns of the matrix that is factored.
    fn factored_sides(self) -> [Size; 2] {
        match self.method() {
            Method::LeastSquares => [Size::Depth, Size::Extent(Axis::Row)],
            Method::Q | Method::R => Axis::BOTH.map(Size::Extent),
            _ => [Size::Extent(Axis::Row), Size::Depth],
        }
    }

    fn has_part(self, method: Method) -> bool {
        self.nest.body.panel_parts().any(|(_, part)| part == method)
    }

    fn panel_elem(self) -> Elem {
        self.nest.body.elem()
    }

    fn capacity(self) -> Capacity {
        Capacity::of(self.target, self.panel_elem())
    }

    /// Its method, if it is a panel on a device whose groups have many lanes.
    fn method_for_lanes(self) -> Option<Method> {
        let (panel, _) = self.nest.body.panel()?;
        (self.capacity().lanes > 1).then_some(panel.method)
    }

    /// The most elements of a row of the matrix, or of a factor of it, that a lane can move at once.
    fn widest_in_row(self) -> usize {
        let (body, nest) = (&self.nest.body, self.nest);
        let has_sides = !self.method().triangles().is_empty();
        let rows = (0..body.arrays.len()).filter(|array| {
            body.arrays[*array].unit == Some(Axis::Col)
                && (!has_sides || body.inner_arrays.contains(array))
        });
        let limit = (ACCESS_BYTES / self.panel_elem().bytes()) | nest.depth;
        1 << rows
            .fold(limit, |bits, array| bits | nest.alignment_of(array))
            .trailing_zeros()
    }

    /// The rules of every panel's launch.
    fn check_panel(
        self,
        values: &[usize],
        group_size: usize,
        shared_len: usize,
        groups: usize,
    ) -> Result<(), Unfit> {
        Unfit::unless(
            values.iter().all(|value| value.is_power_of_two()),
            "every parameter is a power of two",
        )?;
        Unfit::unless(
            group_size == 1
                || (self.target.shuffle_lanes..=self.target.max_group_size).contains(&group_size),
            "the group has under a warp of lanes, or more than the device allows",
        )?;
        Unfit::unless(
            shared_len * self.panel_elem().bytes() <= self.target.shared_bytes,
            "the group needs more shared memory than the device has",
        )?;
        let counts = [groups, self.nest.members(), self.nest.rows, self.nest.cols];
        Unfit::unless(
            counts.iter().all(|&count| count < 1 << 30),
            "the matrices are too many or too large for one grid",
        )
    }

    fn check_cluster(self, cluster: usize, teams: usize) -> Result<(), Unfit> {
        Unfit::unless(
            cluster == 1 || teams == 1 && cluster <= self.capacity().groups,
            "a cluster takes sm_90, one team in a group, and at most 8 groups",
        )
    }

    /// The workload of a grid with so many groups, each of whose lanes holds so many elements.
    fn panel_workload(
        self,
        groups: usize,
        group_size: usize,
        shared_len: usize,
        held: usize,
    ) -> Workload {
        let (nest, bytes) = (self.nest, self.panel_elem().bytes());
        Workload {
            launches: 1.0,
            groups: groups as f64 / nest.members() as f64,
            group_size: group_size as f64,
            shared_bytes: (shared_len * bytes) as f64,
            registers: (32 + held * bytes / 4) as f64,
            requested_bytes: nest.member_bytes(),
            access_bytes: bytes as f64,
            run_bytes: (nest.depth * bytes) as f64,
            bytes_in_flight: (held.max(1) * bytes) as f64,
            steps: nest.depth as f64,
            barriers: if group_size > 1 {
                nest.depth as f64
            } else {
                0.0
            },
            utilization: 1.0,
            ..Workload::default()
        }
    }
}

/// Runs `body` on each index of a range, in a loop that is left as it is written.
fn each<'k>(name: &'static str, range: Range<Val<'k>>, body: impl FnOnce(Val<'k>)) {
    range
        .start
        .builder()
        .for_unrolled(name, range, 1, Unroll::By(1), body);
}
