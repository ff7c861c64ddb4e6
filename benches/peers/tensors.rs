//! Contractions, convolutions, stencils, scans, scatters and sorts with their default profiles, beside
//! PyTorch on CUDA, and beside PyTorch and NumPy on CPUs: the suite `tensors`. The script compares a checksum of each result with its own.

use std::cell::LazyCell;

use vcl::{ArrayType, Device, DynArray, ElementType, Layout, Operand, Program};

use crate::Result;
use crate::contenders::{DEFAULT, choose_by_default, profiles_of};
use crate::harness::{Clock, Harness, Row, is_gpu};
use crate::script::time_torch;

const SUITE: &str = "tensors";
const PEERS: &str = include_str!("../tensor_peers.py");

/// On a CPU, `#` is this many times smaller.
const CPU_DIVISOR: usize = 32;

/// A name that the script knows, the float type, the extent that `#` stands for, the operands and the
/// statements. The first operand is the result. One that ends in `<N` has `i32`s below `N`.
type Case = (
    &'static str,
    &'static str,
    usize,
    &'static str,
    &'static str,
);

const BATCH: &str = "Y = A * B";
const CONVOLUTION: &str = "Y = |n, y in 0..28, x in 0..28, k| sum(|r, s, c| pad(X, 0)[n, y + r - 1, x + s - 1, c] * W[k, r, s, c])";

#[rustfmt::skip]
const CASES: [Case; 25] = [
    ("products-bf16", "bf16", 64, "Y:#x1024x1024 A:#x1024x128 B:#x128x1024", BATCH),
    ("products-128", "f32", 512, "Y:#x128x128 A:#x128x128 B:#x128x128", BATCH),
    ("products-4", "f32", 1 << 20, "Y:#x4x4 A:#x4x4 B:#x4x4", BATCH),
    ("contraction", "f32", 64, "Y:#x64x64x64 A:#x64x64x64 B:64x64x64x64",
        "Y = |a, b, c, d| sum(|e, f| A[a, e, b, f] * B[d, f, c, e])"),
    ("channels-last", "f32", 64, "Y:#x56x56x256 X:#x256x56x56", "Y = permute(X, 0, 2, 3, 1)"),
    ("depthwise-3", "f32", 32, "Y:#x256x96x96 X:#x256x96x96 W:256x3x3",
        "Y = |n, c, y in 0..96, x in 0..96| sum(|r, s| pad(X, 0)[n, c, y + r - 1, x + s - 1] * W[c, r, s])"),
    ("depthwise-7", "f32", 32, "Y:#x96x56x56 X:#x96x56x56 W:96x7x7",
        "Y = |n, c, y in 0..56, x in 0..56| sum(|r, s| pad(X, 0)[n, c, y + r - 3, x + s - 3] * W[c, r, s])"),
    ("depthwise-65", "f32", 256, "Y:1x#x96x96 X:1x#x96x96 W:#x65x65",
        "Y = |n, c, y in 0..96, x in 0..96| sum(|r, s| pad(X, 0)[n, c, y + r - 32, x + s - 32] * W[c, r, s])"),
    ("filter-5", "f32", 8192, "Y:#x8192 X:#x8192 W:5x5",
        "Y = |y in 0..#, x in 0..8192| sum(|r, s| pad(X, 0)[y + r - 2, x + s - 2] * W[r, s])"),
    ("convolution", "f32", 64, "Y:#x28x28x128 X:#x28x28x128 W:128x3x3x128", CONVOLUTION),
    ("convolution-bf16", "bf16", 64, "Y:#x28x28x128 X:#x28x28x128 W:128x3x3x128", CONVOLUTION),
    ("convolution-nchw", "f32", 32, "Y:#x64x56x56 X:#x64x56x56 W:64x64x3x3",
        "Y = |n, k, y in 0..56, x in 0..56| sum(|c, r, s| pad(X, 0)[n, c, y + r - 1, x + s - 1] * W[k, c, r, s])"),
    ("convolution-stride-2", "f32", 64, "Y:#x256x14x14 X:#x128x28x28 W:256x128x3x3",
        "Y = |n, k, y in 0..14, x in 0..14| sum(|c, r, s| pad(X, 0)[n, c, 2 * y + r - 1, 2 * x + s - 1] * W[k, c, r, s])"),
    ("convolution-relu", "f32", 64, "Y:#x28x28x128 X:#x28x28x128 W:128x3x3x128 b:128",
        "Y = |n, y in 0..28, x in 0..28, k| relu(sum(|r, s, c| pad(X, 0)[n, y + r - 1, x + s - 1, c] * W[k, r, s, c]) + b[k])"),
    ("stencil", "f32", 512, "Y:#x512x512 X:#x512x512",
        "let P = pad(X, 0); Y = |i, j, k| P[i - 1, j, k] + P[i + 1, j, k] + P[i, j - 1, k] + P[i, j + 1, k] \
         + P[i, j, k - 1] + P[i, j, k + 1] - 6 * P[i, j, k]"),
    ("cumsum", "f32", 1 << 26, "y:# x:#", "y = cumsum(x)"),
    ("cumsum-rows", "f32", 8192, "Y:#x8192 X:#x8192", "Y = row_cumsum(X)"),
    ("gather", "f32", 1 << 16, "Y:#x768 E:50257x768 ids:#<50257", "Y = E[ids, ..]"),
    ("gather-layer-norm", "f32", 1 << 16, "Y:#x768 E:50257x768 ids:#<50257 g:768 b:768",
        "let X = E[ids, ..]; let D = X - as_cols(row_mean(X)); \
         Y = D .* as_cols(rsqrt(row_mean(D .* D) + 1e-5)) .* as_rows(g) + as_rows(b)"),
    ("scatter-add", "f32", 1 << 20, "Y:1000x64 X:#x64 ids:#<1000", "Y = 0; Y[ids, ..] += X"),
    ("histogram", "f32", 1 << 26, "y:256<1 ids:#<256", "y = 0; y[ids] += 1"),
    ("normal", "f32", 1 << 26, "y:#", "y = normal(#, 1)"),
    ("dropout", "f32", 8192, "Y:#x8192 X:#x8192", "Y = select(uniform(#, 8192, 1) < 0.9, X * (1 / 0.9), 0)"),
    ("sort", "f32", 1 << 26, "y:# x:#", "y = sort(x)"),
    ("argsort", "f32", 1 << 26, "y:#<1 x:#", "y = argsort(x) as i32"),
];

pub fn run(harness: &mut Harness, device: &Device) -> Result {
    let mut measured = String::new();
    for (name, float, extent, operands, text) in CASES {
        let extent = if is_gpu(device) {
            extent
        } else {
            extent / CPU_DIVISOR
        };
        let [operands, text] = [operands, text].map(|it| it.replace('#', &extent.to_string()));
        let ready = LazyCell::new({
            let (operands, profiles) = (&operands, harness.profiles.clone());
            move || {
                let (program, result) =
                    prepare(device, float, operands, &text).expect("the case is well formed");
                profiles.set(profiles_of(&program));
                (program, result)
            }
        });
        let row = Row {
            suite: SUITE,
            device,
            case: name,
        };
        if harness.time(row, DEFAULT, Clock::Device(device), 1, |_| {
            ready.0.run().expect("it runs")
        }) {
            measured += &format!("{name} {float} {} {operands}\n", ready.1);
            harness.time_forced(row, std::slice::from_ref(&ready.0))?;
        }
    }
    time_torch(harness, device, SUITE, PEERS, &measured)
}

/// An expression of `count` integers below 2^31, which the script makes too.
fn noise(count: usize, salt: usize) -> String {
    format!(
        "(iota({count}) .* iota({count}) % 2147483647 * {} % 2147483647)",
        48271 + 1000 * salt
    )
}

/// The same as `f32`s between -1 and 1.
fn float_noise(count: usize, salt: usize) -> String {
    format!("(({} as f32) / 1073741824 - 1)", noise(count, salt))
}

/// Makes a case's operands and its program, and gives the result's checksum.
pub fn prepare(device: &Device, float: &str, operands: &str, text: &str) -> Result<(Program, f64)> {
    device.set_tuning(vcl::Tuning::Off);
    let mut arrays = Vec::new();
    for (salt, operand) in operands.split(' ').enumerate() {
        let (name, shape) = operand.split_once(':').ok_or("an operand is NAME:SHAPE")?;
        let (shape, bound) = shape
            .split_once('<')
            .map_or((shape, None), |(shape, bound)| (shape, Some(bound)));
        let extents = shape
            .split('x')
            .map(str::parse)
            .collect::<std::result::Result<Vec<usize>, _>>()?;
        let count = extents.iter().product();
        let (elem, value) = match bound {
            Some(bound) => ("i32", format!("({} % {bound})", noise(count, salt))),
            None => (float, float_noise(count, salt)),
        };
        let element_type = ElementType::from_name(elem).ok_or("no such type")?;
        let mut array = DynArray::zeros(
            device,
            &ArrayType::new(element_type, &extents, Layout::RowMajor),
        )?;
        Program::parse(
            &format!("flatten(X) = {value} as {elem}"),
            [("X", Operand::from(&mut array))],
        )?
        .run()?;
        arrays.push((name, array));
    }
    choose_by_default(device);
    let program = Program::parse(
        text,
        arrays
            .iter_mut()
            .map(|(name, array)| (*name, Operand::from(array))),
    )?;
    program.run()?;

    let result = &mut arrays[0].1;
    let weights = float_noise(result.shape().iter().product(), 0);
    let checksum = format!("dot(flatten(Y) as f64, {weights} as f64)");
    let mut outputs = Program::parse(&checksum, [("Y", Operand::from(result))])?.evaluate()?;
    Ok((program, outputs.remove(0).into_scalar::<f64>()?.get()?))
}
