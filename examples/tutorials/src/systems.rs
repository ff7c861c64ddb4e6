//! Devices, threads, memory of your own, and statements that are made at run time.

use std::thread;

use anyhow::Result;
use vcl::{Device, Program, Vector, assert_close, vcl};
use vcl_solvers::{Options, Solver};

use crate::iterative::{check, laplacian};

pub fn info(device: &Device) -> Result<()> {
    let all = Device::list();
    all.iter().for_each(|each| println!("{:#?}", each.info()));
    assert!(all.contains(device));
    Ok(())
}

/// Runs a job on this device and on the host at once.
fn side_by_side(device: &Device, job: fn(&Device) -> Result<()>) -> Result<()> {
    thread::scope(|scope| {
        let other = scope.spawn(|| job(&Device::host()));
        job(device).and(other.join().expect("the job does not panic"))
    })
}

pub fn threads(device: &Device) -> Result<()> {
    side_by_side(device, |device| {
        let (mut u, v) = (
            Vector::full(device, 100, 1.0f32)?,
            Vector::full(device, 100, 2.0)?,
        );
        assert_close!(vcl!(u += v; norm_2(u))?, 30.0);
        Ok(())
    })
}

pub fn solves_in_threads(device: &Device) -> Result<()> {
    side_by_side(device, |device| {
        let A = laplacian(device, 12)?;
        check(Solver::new(&A, Options::default())?, &A).map(drop)
    })
}

pub fn statements_at_run_time(device: &Device) -> Result<()> {
    let (mut x, y) = (
        Vector::full(device, 2, 1.0f32)?,
        Vector::from_slice(device, &[2.0f32, 3.0])?,
    );
    let text = format!("x = {}", ["x", "y", "y"].join(" + "));
    Program::parse(&text, [("x", (&mut x).into()), ("y", (&y).into())])?.run()?;
    assert_close!(x, [5.0, 7.0]);
    Ok(())
}

pub fn wrap_host_buffer(host: &Device) -> Result<()> {
    let mut ours = vec![1.0f64, 2.0, 3.0];
    // SAFETY: `ours` holds three elements, and is not used while the vector lives.
    let mut x = unsafe { Vector::<f64>::from_raw(host, ours.as_mut_ptr().cast(), 3)? };
    vcl!(x += x)?;
    drop(x);
    assert_eq!(ours, [2.0, 4.0, 6.0]);
    Ok(())
}
