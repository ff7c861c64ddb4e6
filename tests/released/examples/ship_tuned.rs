//! Tunes once, and ships the result with an application.
//!
//! `ship_tuned FILE` tunes and writes FILE if it does not exist, and otherwise starts tuned
//! from it. An application would embed the file with `include_str!`.

#![allow(non_snake_case)]

use std::error::Error;
use std::fs;
use std::path::Path;

use vcl::{Device, Effort, Matrix, Vector, program};

const N: usize = 512;

/// Runs `y = A.t() * x`, tuned now or from `file`, and gives the profiles that it ran with.
pub fn run(device: &Device, file: &Path) -> Result<String, Box<dyn Error>> {
    let A = Matrix::full(device, N, N, 0.5f32)?;
    let x = Vector::full(device, N, 2.0)?;
    let mut y = Vector::zeros(device, N)?;
    let program = program!(y = A.t() * x)?;

    if file.exists() {
        let count = device.import_tuning(&fs::read_to_string(file)?)?;
        println!("tuned results for this device: {count}");
    } else {
        program.tune(Effort::Quick)?;
        fs::write(file, device.export_tuning())?;
    }

    program.run()?;
    assert_eq!(y.to_vec()?, [N as f32; N]);
    Ok(program.explain()?.profiles().join(" + "))
}

fn main() -> Result<(), Box<dyn Error>> {
    let file = std::env::args_os().nth(1).ok_or("usage: ship_tuned FILE")?;
    let device = Device::best()?;
    if device == Device::host() {
        return Err("tuning needs a CUDA or OpenCL device".into());
    }
    println!("ran with {}", run(&device, Path::new(&file))?);
    Ok(())
}
