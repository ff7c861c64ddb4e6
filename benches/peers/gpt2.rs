//! The example's GPT-2, at the published model's sizes and with noise for weights, beside PyTorch: the
//! suite `gpt2`. All times are on the wall clock. The script compares some of the logits with its own.

#[path = "../../examples/gpt2/src/model.rs"]
mod model;

use std::cell::{LazyCell, RefCell};
use std::time::Instant;

use vcl::{Backend, Device, Float, Matrix, Trace, Tuning, Vector, bf16, vcl};

use self::model::{Checkpoint, Config, Gpt2};
use crate::Result;
use crate::contenders::{DEFAULT, choose_by_default};
use crate::harness::{Harness, Row, is_gpu};
use crate::script::time_torch;

const SUITE: &str = "gpt2";
const PEERS: &str = include_str!("../gpt2_peers.py");

const CONFIG: Config = Config {
    layers: 12,
    heads: 12,
    width: 768,
    inner: 3072,
    positions: 1024,
    vocabulary: 50257,
    epsilon: 1e-5,
};

/// Tokens are timed after a prompt of so many, and so many at a time. The script has the same figures.
const CONTEXT: usize = 384;
const STEPS: usize = 32;
/// The tokens that a first run generates.
const FIRST_RUN: usize = 500;

/// Weights within 0.04 of 0, or of 1 for a norm's gains.
struct Noise;

impl Checkpoint for Noise {
    fn matrix(
        &self,
        device: &Device,
        name: &str,
        [rows, cols]: [usize; 2],
    ) -> vcl::Result<Matrix<f32>> {
        vcl!(reshape(
            { self.vector(device, name, rows * cols)? },
            rows,
            cols
        ))
    }

    fn vector(&self, device: &Device, name: &str, len: usize) -> vcl::Result<Vector<f32>> {
        let salt = name
            .bytes()
            .fold(0, |salt, byte| (31 * salt + u64::from(byte)) % 9973);
        let centre = f32::from(name.contains("ln_") && name.ends_with("weight"));
        let (mut weights, factor) = (Vector::zeros(device, len)?, 48271 + 1000 * salt);
        vcl! {
            let noise = iota(len) .* iota(len) % 2147483647 * factor % 2147483647;
            weights = centre + 0.04 * (noise as f32 / 1073741824 - 1);
        }?;
        Ok(weights)
    }
}

fn load<T: Float>(device: &Device) -> Gpt2<T> {
    device.set_tuning(Tuning::Off);
    let model = Gpt2::load(device, CONFIG, &Noise).expect("the model fits");
    choose_by_default(device);
    model
}

fn prompt(len: usize) -> Vec<u32> {
    Vec::from_iter((0..len).map(|at| (at * 7919 % CONFIG.vocabulary) as u32))
}

/// Reads a prompt and then so many tokens, and gives the seconds for the one and for each of the others.
fn generate<T: Float>(model: &mut Gpt2<T>, context: usize, steps: usize) -> vcl::Result<[f64; 2]> {
    let (prompt, start) = (prompt(context), Instant::now());
    model.read_prompt(&prompt)?;
    model.next_token()?;
    let read = start.elapsed();
    for _ in 0..steps {
        model.step()?;
        model.next_token()?;
    }
    Ok([read, (start.elapsed() - read) / steps.max(1) as u32].map(|time| time.as_secs_f64()))
}

/// Times one type's cases, and gives the script's input for those that the filter let run.
fn cases<T: Float>(harness: &mut Harness, device: &Device) -> Result<String> {
    let (model, mut measured) = (
        LazyCell::new(|| RefCell::new(load::<T>(device))),
        String::new(),
    );
    let cases = [("token", CONTEXT, STEPS), ("prompt", CONFIG.positions, 0)];
    for (kind, context, steps) in &cases[..if is_gpu(device) { 2 } else { 1 }] {
        let case = &format!("{kind}-{}", T::TYPE);
        let run = || {
            generate(&mut model.borrow_mut(), *context, *steps).expect("it runs")
                [usize::from(*steps > 0)]
        };
        let warm = LazyCell::new(run);
        let timed = |_| {
            LazyCell::force(&warm);
            vec![run()]
        };
        if harness.sample(
            Row {
                suite: SUITE,
                device,
                case,
            },
            DEFAULT,
            timed,
        ) {
            generate(&mut model.borrow_mut(), *context, 0)?;
            let logits = model.borrow().logits().to_vec()?;
            let sampled = Vec::from_iter(logits.iter().step_by(1000).map(f32::to_string));
            measured += &format!("{case} {context} {steps} {}\n", sampled.join(" "));
        }
    }
    Ok(measured)
}

/// The seconds of planning and compiling in a first run, with no kernel in vcl's cache. The drivers keep
/// their own, so point `POCL_CACHE_DIR` and `CUDA_CACHE_PATH` at an empty folder.
fn first_run(device: &Device) -> vcl::Result<f64> {
    let (kept, empty) = (
        vcl::cache_dir(),
        tempfile::tempdir().expect("there is a temporary folder"),
    );
    vcl::set_cache_dir(empty.path());
    choose_by_default(device);
    let trace = Trace::start();
    generate(
        &mut Gpt2::<f32>::load(device, CONFIG, &Noise)?,
        8,
        FIRST_RUN,
    )?;
    kept.into_iter().for_each(vcl::set_cache_dir);
    Ok(trace.finish()?.compiling().as_secs_f64())
}

pub fn run(harness: &mut Harness, device: &Device) -> Result {
    let (case, compiling) = (
        "compiling",
        LazyCell::new(|| first_run(device).expect("it runs")),
    );
    if device.backend() != Backend::Host {
        harness.sample(
            Row {
                suite: SUITE,
                device,
                case,
            },
            DEFAULT,
            |_| vec![*compiling],
        );
    }
    let mut measured = cases::<f32>(harness, device)?;
    if is_gpu(device) {
        measured += &cases::<bf16>(harness, device)?;
    }
    time_torch(harness, device, SUITE, PEERS, &measured)
}
