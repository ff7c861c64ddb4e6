//! Nearest neighbours, kernel products attention and tall or long statistics with their default plans, beside PyTorch on CUDA
//! and NumPy on CPUs: the suite `pairs`. The script compares a checksum of each result with its own.

use std::cell::LazyCell;

use vcl::Device;

use crate::Result;
use crate::contenders::{DEFAULT, profiles_of};
use crate::harness::{Clock, Harness, Row, is_gpu};
use crate::script::time_torch;
use crate::tensors::prepare;

const SUITE: &str = "pairs";
const PEERS: &str = include_str!("../pair_peers.py");

/// A name, whose first word the script knows; the float type; the extent that `#` stands for on a GPU
/// and on a CPU, which skips the case if it is 0; the operands, the result first; and the statements.
type Case = (
    &'static str,
    &'static str,
    [usize; 2],
    &'static str,
    &'static str,
);

const HEADS_64: &str = "Y:#x16x4096x64 Q:#x16x4096x64 K:#x16x4096x64 V:#x16x4096x64";
const HEADS_128: &str = "Y:#x16x4096x128 Q:#x16x4096x128 K:#x16x4096x128 V:#x16x4096x128";
const ATTENTION: &str = "Y = row_softmax(Q * K.t() * 0.125) * V";
const CAUSAL: &str = "let S = Q * K.t() * 0.125; Y = row_softmax(|b, h, i, j| select(j <= i, S[b, h, i, j], -1 / 0)) * V";

#[rustfmt::skip]
const CASES: [Case; 19] = [
    ("nearest", "f32", [1_000_000, 100_000], "y:# X:#x32 C:1000x32", "y = row_min(as_rows(row_sum(C .* C)) - 2 * X * C.t())"),
    ("kernel", "f32", [30_000, 10_000], "y:# X:#x16 Z:#x16 v:#", "y = exp(0.1 * (X * Z.t())) * v"),
    ("manhattan", "f32", [30_000, 0], "y:# X:#x16 Z:#x16", "y = row_min(|i, j| sum(|k| abs(X[i, k] - Z[j, k])))"),
    ("top", "f32", [30_000, 4000], "Y:#x10 X:#x32 Z:#x32", "Y = row_topk(X * Z.t(), 10)"),
    ("attention-one-head", "bf16", [16384, 0], "Y:#x64 Q:#x64 K:#x64 V:#x64", ATTENTION),
    ("attention-64", "bf16", [4, 0], HEADS_64, ATTENTION),
    ("causal-64", "bf16", [4, 0], HEADS_64, CAUSAL),
    ("attention-128", "bf16", [4, 0], HEADS_128, ATTENTION),
    ("causal-128", "bf16", [4, 0], HEADS_128, CAUSAL),
    ("attention-decoding", "bf16", [4, 0], "Y:#x8x4x128 Q:#x8x4x128 K:#x8x32768x128 V:#x8x32768x128", ATTENTION),
    ("attention-f32", "f32", [4, 0], HEADS_64, ATTENTION),
    ("attention-f32-small", "f32", [0, 2048], "Y:1x8x#x64 Q:1x8x#x64 K:1x8x#x64 V:1x8x#x64", ATTENTION),
    ("deep", "f32", [30_000, 4000], "y:# X:#x512 Z:#x512", "y = row_max(X * Z.t())"),
    ("gram", "f32", [20_000, 2000], "Y:2048x2048 X:#x2048", "Y = X.t() * X"),
    ("covariance", "f32", [1_000_000, 0], "Y:50x50 X:#x50", "let D = X - as_rows(col_mean(X)); Y = D.t() * D / 1000000"),
    ("softmax", "f32", [2048, 0], "Y:#x50257 X:#x50257", "Y = row_softmax(X)"),
    ("atax", "f64", [1500, 0], "y:40000 A:#x40000 x:40000", "y = A.t() * (A * x)"),
    ("standardised", "f32", [500_000, 0], "Y:#x100 X:#x100",
        "let D = X - as_rows(col_mean(X)); Y = D .* as_rows(rsqrt(col_mean(D .* D) + 1e-5))"),
    ("shifted", "f32", [8192, 0], "Y:8190x8190 X:#x#",
        "Y = X[..8190, 1..8191] + X[2.., 1..8191] + X[1..8191, ..8190] + X[1..8191, 2..] - 4 * X[1..8191, 1..8191]"),
];

pub fn run(harness: &mut Harness, device: &Device) -> Result {
    let mut measured = String::new();
    for (case, float, extents, operands, text) in CASES {
        let extent = extents[usize::from(!is_gpu(device))];
        let operands = operands.replace('#', &extent.to_string());
        let ready = LazyCell::new({
            let (operands, profiles) = (&operands, harness.profiles.clone());
            move || {
                let (program, checksum) =
                    prepare(device, float, operands, text).expect("the case is well formed");
                profiles.set(profiles_of(&program));
                (program, checksum)
            }
        });
        let (row, call) = (
            Row {
                suite: SUITE,
                device,
                case,
            },
            |_| ready.0.run().expect("it runs"),
        );
        if extent > 0 && harness.time(row, DEFAULT, Clock::Device(device), 1, call) {
            measured += &format!("{case} {float} {} {operands}\n", ready.1);
            harness.time_forced(row, std::slice::from_ref(&ready.0))?;
        }
    }
    time_torch(harness, device, SUITE, PEERS, &measured)
}
