//! A dense conjugate-gradient iteration on small vectors, which launches bound: the suite
//! `solver`, by the wall clock.

use std::cell::{Cell, LazyCell, RefCell};

use vcl::{Backend, Device, Matrix, Program, Scalar, Vector, program};

use crate::Result;
use crate::blas::Peer;
use crate::contenders::{DEFAULT, TUNED, choose_by_default, choose_by_tuning};
use crate::harness::{Clock, Harness, Row};

const N: usize = 1024;

/// Iterations between restarts, which come long before the residual vanishes.
const ITERATIONS: usize = 50;

/// The tuned iteration as a call of `vcl!`, which is not replayed as a `Program` is.
const MACRO: &str = "vcl!";

struct Solver {
    a: Matrix<f32>,
    b: Vector<f32>,
    x: Vector<f32>,
    r: Vector<f32>,
    p: Vector<f32>,
    rr: Scalar<f32>,
}

/// One iteration on a [`Solver`], through `vcl!` or `program!`.
macro_rules! iteration {
    ($form:ident, $solver:expr) => {{
        let Solver { a, x, r, p, rr, .. } = $solver;
        vcl::$form! {
            let q = a * p;
            let alpha = rr / dot(p, q);
            x += alpha * p;
            r -= alpha * q;
            let next = dot(r, r);
            p = r + next / rr * p;
            rr = next;
        }
    }};
}

impl Solver {
    fn new(device: &Device) -> Result<Self> {
        let b = Vector::from_fn(device, N, |i| (i * i % 17) as f32 - 8.0)?;
        Ok(Self {
            a: Matrix::from_fn(device, N, N, |i, j| 0.9f32.powi(i.abs_diff(j) as i32))?,
            x: b.try_clone()?,
            r: b.try_clone()?,
            p: b.try_clone()?,
            rr: Scalar::new(device, 0.0)?,
            b,
        })
    }

    fn restart(&mut self) -> vcl::Result<Program> {
        let Self { b, x, r, p, rr, .. } = self;
        program! { x = 0.0; r = b; p = b; rr = dot(b, b); }
    }

    /// One iteration in seven calls, from the squared residual to the next.
    fn iterate_with(&self, peer: &Peer, q: &Vector<f32>, rr: f32) -> f32 {
        let [x, r, p, q] = [&self.x, &self.r, &self.p, q].map(|vector| vector.raw().memory());
        let dot = |x, y| {
            let mut dot = 0.0f32;
            peer.cublas_dot(N, x, y, (&raw mut dot).cast());
            dot
        };
        peer.gemv(false, [N, N], self.a.raw().memory(), p, q);
        let alpha = rr / dot(p, q);
        peer.axpy(N, alpha, p, x);
        peer.axpy(N, -alpha, q, r);
        let next = dot(r, r);
        peer.cublas_scal(N, next / rr, p);
        peer.axpy(N, 1.0, r, p);
        next
    }
}

pub fn run(harness: &mut Harness, device: &Device, peers: &[Peer]) -> Result {
    if device.backend() != Backend::Cuda {
        return Ok(());
    }
    for (case, watches) in [
        ("CG iteration", false),
        ("CG iteration, reading the residual", true),
    ] {
        let row = Row {
            suite: "solver",
            device,
            case,
        };
        let mut solver = Solver::new(device)?;
        let ours = time_ours(harness, row, &mut solver, watches)?;
        for peer in peers {
            let theirs = time_peer(harness, row, &mut solver, peer)?;
            if let Some((ours, theirs)) = ours.as_ref().zip(theirs)
                && !agree(ours, &theirs)
            {
                return Err(format!("{} and vcl reach different solutions", peer.name).into());
            }
        }
    }
    Ok(())
}

/// Gives the solution, if the filter let any contender run.
fn time_ours(
    harness: &mut Harness,
    row: Row<'_>,
    solver: &mut Solver,
    watches: bool,
) -> Result<Option<Vec<f32>>> {
    let (restart, iteration) = (solver.restart()?, iteration!(program, &mut *solver)?);
    let (device, tuning, solver) = (row.device, harness.tuning, RefCell::new(solver));
    let mut ran = false;
    for contender in [DEFAULT, TUNED, MACRO] {
        let chosen = LazyCell::new(|| match contender {
            DEFAULT => choose_by_default(device),
            _ => choose_by_tuning(device, tuning),
        });
        ran |= harness.time(row, contender, Clock::Wall(device), ITERATIONS, |step| {
            LazyCell::force(&chosen);
            let solver = &mut **solver.borrow_mut();
            if step == 0 {
                restart.run().expect("it runs");
            }
            match contender {
                MACRO => iteration!(vcl, &mut *solver).expect("it runs"),
                _ => iteration.run().expect("it runs"),
            }
            if watches {
                solver.rr.get().expect("it reads");
            }
        });
    }
    Ok(ran.then(|| solver.into_inner().x.to_vec()).transpose()?)
}

/// Gives the solution, if the filter let the peer run.
fn time_peer(
    harness: &mut Harness,
    row: Row<'_>,
    solver: &mut Solver,
    peer: &Peer,
) -> Result<Option<Vec<f32>>> {
    let (device, restart, q) = (row.device, solver.restart()?, solver.b.try_clone()?);
    let first_rr = solver.b.to_vec()?.iter().map(|value| value * value).sum();
    let rr = Cell::new(first_rr);
    let ran = harness.time(row, peer.name, Clock::Wall(device), ITERATIONS, |step| {
        if step == 0 {
            restart.run().expect("it runs");
            rr.set(first_rr);
        }
        let next = device.with_raw(|_| solver.iterate_with(peer, &q, rr.get()));
        rr.set(next.expect("the device works"));
    });
    Ok(ran.then(|| solver.x.to_vec()).transpose()?)
}

fn agree(ours: &[f32], theirs: &[f32]) -> bool {
    let largest = ours.iter().map(|value| value.abs()).fold(0.0, f32::max);
    let near = |(ours, theirs): (&f32, &f32)| (ours - theirs).abs() < 0.01 * largest;
    ours.iter().zip(theirs).all(near)
}
