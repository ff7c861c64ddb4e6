//! The limits that every product's profiles keep.

use crate::Elem;
use crate::target::MatrixUnits;
use crate::templates::Job;
use crate::templates::profile::Unfit;

/// The most 4-byte registers that a GPU lane's sums may take.
pub(super) const MAX_SUM_REGISTERS: usize = 128;

/// Refuses unless every one of `values` is a power of two.
pub(super) fn powers_of_two(values: &[usize], reason: &'static str) -> Result<(), Unfit> {
    Unfit::unless(values.iter().all(|value| value.is_power_of_two()), reason)
}

/// Refuses a lane whose sums take this many registers, if that is too many.
pub(super) fn fits_lane(sum_registers: usize) -> Result<(), Unfit> {
    Unfit::unless(
        sum_registers <= MAX_SUM_REGISTERS,
        "a lane's sums outgrow its registers",
    )
}

/// The type in which a product is summed.
pub(super) fn sum_type(job: Job<'_>) -> Elem {
    job.nest.body.elem().accumulator()
}

/// Refuses a group that the device cannot hold.
pub(super) fn fits_device(job: Job<'_>, lanes: usize, shared_bytes: usize) -> Result<(), Unfit> {
    Unfit::unless(
        lanes <= job.target.max_group_size,
        "the group has more lanes than the device allows",
    )?;
    Unfit::unless(
        shared_bytes <= job.target.shared_bytes,
        "the tiles outgrow the device's shared memory",
    )
}

/// Whether this is a product whose factors the device's tensor cores take.
pub(super) fn suits_tensor_cores(job: Job<'_>) -> bool {
    let body = &job.nest.body;
    let suits = |[a, b]: [usize; 2]| match body.arrays[a].elem {
        elem if elem != body.arrays[b].elem => false,
        Elem::F32 => job.target.allows_tf32() && !body.is_step,
        elem => elem.is_float(),
    };
    job.target.capabilities.matrix_units >= MatrixUnits::Warp && body.factors().is_some_and(suits)
}
