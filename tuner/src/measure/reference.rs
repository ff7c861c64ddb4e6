//! The right answer for a nest, and the comparison of a candidate's with it.

use vcl_generator::plan::nest::{Array, ArrayType, Axis, Body, Level, Op, Store, Value, ValueId};
use vcl_generator::program::Reduction;
use vcl_generator::program::number::Input;
use vcl_generator::{Binary, Elem, Nest, Number, Storage, Target, Unary, templates};
use vcl_runtime::{Buffer, Device};

use super::compiler::compile;
use super::operands::{ScratchLaunches, ScratchOperands, Signs};
use crate::Result;

/// A GPU compares larger buffers itself, which costs a kernel and saves reading them back.
const MAX_READ_BACK: usize = 128 << 10;

/// What each buffer that a nest writes must hold afterwards, guard bands included.
pub(super) struct Reference {
    pub signs: Signs,
    outputs: Vec<Output>,
}

struct Output {
    array: usize,
    /// Lies where the comparison runs.
    expected: Buffer,
    /// Takes a copy of a candidate's buffer, if the comparison runs on the host.
    copy: Option<Buffer>,
    comparison: ScratchLaunches,
    verdict: Buffer,
}

/// The error allowed in an element `x` is `relative * |x| + absolute`.
#[derive(Clone, Copy, Default)]
struct Tolerance {
    relative: f64,
    absolute: f64,
}

impl Reference {
    pub fn new(operands: &ScratchOperands, device: &Device, target: &Target) -> Result<Self> {
        let mut signs = Signs::Mixed;
        let mut answers = answer(operands, signs, device, target)?;
        let mut sampled = answers.iter().flat_map(|(_, _, sample)| sample);
        if sampled.any(|value| !value.is_finite()) {
            signs = Signs::Positive;
            answers = answer(operands, signs, device, target)?;
        }
        let output = |(array, expected, sample): (usize, Buffer, Vec<f64>)| {
            let tolerance = Tolerance::of(operands, array, &sample);
            let nest = comparison(operands.elem(array), operands.bytes(array), tolerance);
            Output::new(array, expected, &nest, device, target)
        };
        let outputs = answers.into_iter().map(output).collect::<Result<_>>()?;
        Ok(Self { signs, outputs })
    }

    /// The first array of `buffers` that is not as it should be.
    pub fn mismatch(&self, buffers: &[Buffer]) -> Result<Option<usize>> {
        for output in &self.outputs {
            if !output.matches(&buffers[output.array])? {
                return Ok(Some(output.array));
            }
        }
        Ok(None)
    }
}

/// Runs the nest on the host, and gives each output with a sample of it if it holds floats. The host
/// has no fused formula over pairs, so for one of those the device runs the generic profile.
fn answer(
    operands: &ScratchOperands,
    signs: Signs,
    device: &Device,
    target: &Target,
) -> Result<Vec<(usize, Buffer, Vec<f64>)>> {
    let (host, nest) = (Device::host(), &operands.nest);
    let module = match nest.body.lines {
        Some(_) => Some(compile(
            device,
            &templates::generic(nest, target)?,
            nest,
            target,
        )?),
        None => None,
    };
    let place = if module.is_some() { device } else { &host };
    let buffers = operands.fresh(place, signs)?;
    operands.launches(place, module.as_ref())?.run(&buffers)?;
    let output = |&Store { array, .. }: &Store| {
        let mut result = buffers[array].clone();
        if module.is_some() {
            result = host.alloc(result.bytes())?;
            transfer(&buffers[array], &result)?;
        }
        let floats = operands.elem(array).is_float();
        let sample = floats
            .then(|| operands.sample(&result, array))
            .transpose()?;
        Ok((array, result, sample.unwrap_or_default()))
    };
    nest.body.stores.iter().map(output).collect()
}

impl Tolerance {
    /// Allows for the coarsest rounding in the body, at the size of the element, of a typical
    /// element, and of the noise in a long sum that cancels.
    fn of(operands: &ScratchOperands, array: usize, sample: &[f64]) -> Self {
        let nest = &operands.nest;
        let allowance = |elem| match elem {
            Elem::Bf16 => 2e-2,
            Elem::F16 => 3e-3,
            Elem::F32 => 1e-4,
            Elem::F64 => 1e-11,
            _ => 0.0,
        };
        let rounded_to = nest.body.values.iter().map(|value| match value.op {
            Op::Cast(elem, _) => elem,
            _ => value.elem,
        });
        let computed = rounded_to.map(allowance).fold(0.0, f64::max);
        let relative = computed.max(allowance(operands.elem(array)));
        let finite = sample.iter().filter(|value| value.is_finite());
        let typical = finite.map(|value| value.abs()).sum::<f64>() / sample.len().max(1) as f64;
        let [rows, cols] = nest.extents_of(array).map(|extent| extent.max(1) as f64);
        let terms = match &nest.pattern {
            Some(_) if nest.body.holds_entries(array) => nest.depth as f64,
            Some(pattern) if rows * cols > 1.0 => pattern.structure.get().features().longest as f64,
            Some(pattern) => pattern.entries as f64,
            None => nest.rows as f64 * nest.cols as f64 * nest.depth as f64 / (rows * cols),
        };
        Self {
            relative,
            absolute: relative * typical + 0.01 * computed * (terms - 1.0).max(0.0).sqrt(),
        }
    }
}

impl Output {
    fn new(
        array: usize,
        mut expected: Buffer,
        nest: &Nest,
        device: &Device,
        target: &Target,
    ) -> Result<Self> {
        let (host, bytes) = (Device::host(), expected.bytes());
        let on_host = bytes <= MAX_READ_BACK || target.is_cpu();
        let place = if on_host { &host } else { device };
        let mut module = None;
        if !on_host {
            let generic = templates::generic(nest, target)?;
            module = Some(compile(device, &generic, nest, target)?);
            let uploaded = device.alloc(bytes)?;
            transfer(&expected, &uploaded)?;
            expected = uploaded;
        }
        Ok(Self {
            array,
            expected,
            copy: on_host.then(|| host.alloc(bytes)).transpose()?,
            comparison: ScratchLaunches::new(place, module.as_ref(), nest, &[])?,
            verdict: place.alloc(4)?,
        })
    }

    fn matches(&self, actual: &Buffer) -> Result<bool> {
        if let Some(copy) = &self.copy {
            transfer(actual, copy)?;
        }
        let actual = self.copy.as_ref().unwrap_or(actual);
        let buffers = [actual, &self.expected, &self.verdict].map(Buffer::clone);
        let mut verdict = [1; 4];
        self.verdict.write(0, &verdict)?;
        self.comparison.run(&buffers)?;
        self.verdict.read(0, &mut verdict)?;
        Ok(verdict == [0; 4])
    }
}

/// Copies between devices.
fn transfer(from: &Buffer, to: &Buffer) -> Result<()> {
    let mut piece = vec![0; from.bytes().min(4 << 20)];
    for offset in (0..from.bytes()).step_by(piece.len()) {
        piece.truncate(from.bytes() - offset);
        from.read(offset, &mut piece)?;
        to.write(offset, &piece)?;
    }
    Ok(())
}

/// A nest that reads `bytes` of operands 0 and 1, and stores in operand 2 a `u32` that is 0 if
/// they agree. Anything but floats is compared word by word.
fn comparison(elem: Elem, bytes: usize, tolerance: Tolerance) -> Nest {
    let stored = if elem.is_float() { elem } else { Elem::U32 };
    let array = |index, strides| Array {
        storage: Storage::Operand(index),
        offset: 0,
        strides,
        batch_strides: Vec::new(),
        indexed: Vec::new(),
        name: ["actual", "expected", "differs"][index].into(),
    };
    let input = |value, name: &str| (Input::Derived(Number::from_f64(stored, value)), name.into());
    Nest {
        body: comparison_body(stored)
            .validate()
            .expect("it is a plain reduction"),
        batch: Vec::new(),
        rows: 1,
        cols: bytes / stored.bytes(),
        depth: 1,
        pattern: None,
        arrays: vec![array(0, [0, 1]), array(1, [0, 1]), array(2, [0, 0])],
        inputs: match stored.is_float() {
            true => vec![
                input(tolerance.relative, "relative"),
                input(tolerance.absolute, "absolute"),
            ],
            false => Vec::new(),
        },
        statements: vec!["the tuner's check of a candidate".into()],
        suspects: Vec::new(),
    }
}

fn comparison_body(stored: Elem) -> Body {
    let (number, mask) = (stored.compute(), Elem::Bool);
    let mut values: Vec<Value> = Vec::new();
    let mut push = |op, elem| {
        let level = match op {
            Op::Input(_) | Op::Constant(_) | Op::Reduce { .. } => Level::Uniform,
            _ => Level::Cell,
        };
        values.push(Value { op, elem, level });
        ValueId(values.len() - 1)
    };
    let [actual, expected] = [0, 1].map(|array| push(Op::Load(array), number));
    let mut agree = push(Op::Binary(Binary::Eq, actual, expected), mask);
    if stored.is_float() {
        let [relative, absolute] = [0, 1].map(|input| push(Op::Input(input), number));
        let error = push(Op::Binary(Binary::Sub, actual, expected), number);
        let [error, size] = [error, expected].map(|id| push(Op::Unary(Unary::Abs, id), number));
        let allowed = push(Op::Binary(Binary::Mul, relative, size), number);
        let allowed = push(Op::Binary(Binary::Add, allowed, absolute), number);
        let close = push(Op::Binary(Binary::Lt, error, allowed), mask);
        let [a, b] = [actual, expected].map(|id| push(Op::Unary(Unary::IsNan, id), mask));
        let both_nan = push(Op::Binary(Binary::And, a, b), mask);
        for reason in [close, both_nan] {
            agree = push(Op::Binary(Binary::Or, agree, reason), mask);
        }
    }
    let constants = [0, 1].map(|value| Op::Constant(Number::from_i128(Elem::U32, value)));
    let [zero, one] = constants.map(|op| push(op, Elem::U32));
    let value = push(Op::Select(agree, zero, one), Elem::U32);
    let (op, over) = (Reduction::Max, Level::Cell);
    let value = push(Op::Reduce { op, over, value }, Elem::U32);
    let array = |elem, level, unit| ArrayType { elem, level, unit };
    let input = array(stored, Level::Cell, Some(Axis::Col));
    Body {
        rank: 1,
        arrays: vec![input, input, array(Elem::U32, Level::Uniform, None)],
        values,
        stores: vec![Store {
            array: 2,
            value,
            offset: None,
            guard: None,
        }],
        ..Body::default()
    }
}
