//! Copies of 64 MB between the host and a GPU, on the wall clock, beside PyTorch's: the suite `transfers`.

use std::cell::{LazyCell, RefCell};

use vcl::{Backend, Device, Pinned, Vector, vcl};

use crate::Result;
use crate::contenders::DEFAULT;
use crate::harness::{Clock, Harness, Row, is_gpu};
use crate::script::time_script;

const SUITE: &str = "transfers";
const PEERS: &str = include_str!("../transfer_peers.py");
const LEN: usize = 16 << 20;

struct Memory {
    device: Vector<f32>,
    /// What statements work on during a transfer.
    other: Vector<f32>,
    pinned: Pinned<f32>,
    pageable: Vec<f32>,
}

impl Memory {
    fn new(device: &Device) -> vcl::Result<Self> {
        Ok(Self {
            device: Vector::zeros(device, LEN)?,
            other: Vector::zeros(device, LEN)?,
            pinned: Pinned::zeros(device, LEN)?,
            pageable: vec![1.0; LEN],
        })
    }
}

/// Statements that take about as long as a transfer on an H100.
fn work(x: &mut Vector<f32>) -> vcl::Result<()> {
    (0..24).try_for_each(|_| vcl!(x += 1))
}

type Case = (&'static str, fn(&mut Memory) -> vcl::Result<()>);

const CASES: [Case; 6] = [
    ("upload-pinned", |it| {
        it.device.upload(&mut it.pinned)?.wait()
    }),
    ("download-pinned", |it| {
        it.device.download(&mut it.pinned)?.wait()
    }),
    ("upload-pageable", |it| {
        it.device.copy_from_slice(&it.pageable)
    }),
    ("download-pageable", |it| {
        it.device.copy_to_slice(&mut it.pageable)
    }),
    ("statements", |it| work(&mut it.other)),
    ("upload-beside-statements", |it| {
        let transfer = it.device.upload(&mut it.pinned)?;
        work(&mut it.other).and(transfer.wait())
    }),
];

pub fn run(harness: &mut Harness, device: &Device) -> Result {
    if !is_gpu(device) {
        return Ok(());
    }
    let memory = LazyCell::new(|| RefCell::new(Memory::new(device).expect("there is room")));
    let mut measured = String::new();
    for (case, call) in CASES {
        let call = |_| call(&mut memory.borrow_mut()).expect("it runs");
        let row = Row {
            suite: SUITE,
            device,
            case,
        };
        if harness.time(row, DEFAULT, Clock::Wall(device), 1, call) && !case.contains("statements")
        {
            measured += &format!("{case} {LEN}\n");
        }
    }
    match measured.is_empty() || device.backend() != Backend::Cuda {
        true => Ok(()),
        false => time_script(harness, device, SUITE, PEERS, "cuda", &measured),
    }
}
