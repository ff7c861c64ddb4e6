//! A dense conjugate-gradient iteration on small vectors, which launches bound: the suite
//! `solver`, by the wall clock.

use std::cell::Cell;

use vcl::{Backend, Device, Matrix, Scalar, Vector, program, vcl};

use crate::harness::{Clock, Harness, Row, TUNED};
use crate::{Result, blas};

const N: usize = 1024;

/// Iterations between restarts, which come long before the residual vanishes.
const ITERATIONS: usize = 50;

pub fn run(harness: &mut Harness, device: &Device) -> Result {
    if device.backend() != Backend::Cuda {
        return Ok(());
    }
    let a = Matrix::from_fn(device, N, N, |i, j| 0.9f32.powi(i.abs_diff(j) as i32))?;
    let b = Vector::from_fn(device, N, |i| (i * i % 17) as f32 - 8.0)?;
    let (mut x, mut r, mut p, q) = (
        b.try_clone()?,
        b.try_clone()?,
        b.try_clone()?,
        b.try_clone()?,
    );
    let mut rr = Scalar::new(device, 0.0f32)?;
    let restart = program! { x = 0.0; r = b; p = b; rr = dot(b, b); }?;
    let iteration = program! {
        let q = a * p;
        let alpha = rr / dot(p, q);
        x += alpha * p;
        r -= alpha * q;
        let next = dot(r, r);
        p = r + next / rr * p;
        rr = next;
    }?;
    device.set_tuning(harness.tuning);
    let first_rr = vcl!(dot(b, b))?.get()?;
    let start = |step: usize| (step == 0).then(|| restart.run().expect("it runs"));

    let peers = blas::peers(device)?;
    for (case, watches) in [
        ("CG iteration", false),
        ("CG iteration, reading the residual", true),
    ] {
        let row = Row {
            suite: "solver",
            device,
            case,
        };
        let ran = harness.time(row, TUNED, Clock::Wall(device), ITERATIONS, |step| {
            start(step);
            iteration.run().expect("it runs");
            watches.then(|| rr.get().expect("it reads"));
        });
        let ours = x.to_vec()?;
        for peer in &peers {
            let residual = Cell::new(first_rr);
            let [a, x_memory, r, p, q] =
                [a.raw(), x.raw(), r.raw(), p.raw(), q.raw()].map(|raw| raw.memory());
            let dot = |x, y| {
                let mut dot = 0.0f32;
                peer.cublas_dot(N, x, y, (&raw mut dot).cast());
                dot
            };
            let iterate = || {
                peer.gemv(false, [N, N], a, p, q);
                let alpha = residual.get() / dot(p, q);
                peer.axpy(N, alpha, p, x_memory);
                peer.axpy(N, -alpha, q, r);
                let before = residual.replace(dot(r, r));
                peer.cublas_scal(N, residual.get() / before, p);
                peer.axpy(N, 1.0, r, p);
            };
            let both_ran = ran
                & harness.time(row, peer.name, Clock::Wall(device), ITERATIONS, |step| {
                    start(step).inspect(|()| residual.set(first_rr));
                    device.with_raw(|_| iterate()).expect("the device works");
                });
            let largest = ours
                .iter()
                .fold(0.0f32, |largest, value| largest.max(value.abs()));
            let agree = ours
                .iter()
                .zip(x.to_vec()?)
                .all(|(ours, theirs)| (ours - theirs).abs() < 0.01 * largest);
            if both_ran && !agree {
                return Err(format!("{} and vcl reach different solutions", peer.name).into());
            }
        }
    }
    Ok(())
}
