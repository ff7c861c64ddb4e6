//! One lane computes a nest that holds only scalars.

use super::finish::Stages;
use crate::templates::profile::{Unfit, parameters};
use crate::templates::{Extra, Job, Template};
use crate::{Family, Routine, Workload};

parameters! {
    Scalar {}
}

impl Template for Scalar {
    const NAME: &'static str = "scalar";
    const HANDLES: &'static [Extra] = &[Extra::Indirection];

    fn serves(job: Job<'_>) -> bool {
        job.nest.body.family() == Family::Scalar
    }

    fn generic(_: Job<'_>) -> Vec<Self> {
        vec![Self {}]
    }

    fn check(&self, _: Job<'_>) -> Result<(), Unfit> {
        Ok(())
    }

    fn build(&self, job: Job<'_>) -> Routine {
        Stages::new(job).finish(None)
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let (bytes, access_bytes) = (job.nest.bytes(), job.nest.body.elem().bytes() as f64);
        Workload {
            launches: 1.0,
            groups: 1.0,
            group_size: 1.0,
            requested_bytes: bytes,
            access_bytes,
            run_bytes: access_bytes,
            bytes_in_flight: bytes,
            steps: 1.0,
            utilization: 1.0,
            ..Workload::default()
        }
    }
}
