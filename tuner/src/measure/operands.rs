//! Scratch operands that stand in for a nest's arrays.
//!
//! Each array gets a buffer of its own, with a guard band at either end. Inputs are eighths,
//! so that sums of their products are exact in any order and in any type, and subscripts are spread
//! over what they gather from. The bands of an input are NaN, which spoils any result that reads
//! them. Outputs and their bands start as a finite poison, which any write changes.

use std::sync::Arc;

use half::{bf16, f16};
use vcl_generator::plan::nest::{Array, Level, Op, Value};
use vcl_generator::program::number::Input;
use vcl_generator::program::sparse::Item;
use vcl_generator::{Elem, Nest, Number, Storage};
use vcl_runtime::{Buffer, Device, Launches, Module};

use crate::Result;

const GUARD_BYTES: usize = 16 << 10;
const NOT_A_NUMBER: u8 = 0xff;
const POISON: u8 = 0x5a;
/// Inputs repeat after this many elements. It is prime, so no tile or pitch lines up with it.
const PERIOD: usize = 262_139;

/// The signs of the inputs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Signs {
    /// Sums then stay small enough to show one missing term.
    Mixed,
    /// For statements that take roots or logarithms.
    Positive,
}

/// A nest moved onto scratch buffers: array `n` lies in `Storage::Operand(n)`.
pub(crate) struct ScratchOperands {
    pub nest: Nest,
    /// A value for each of the call's numbers.
    pub numbers: Vec<Number>,
    /// For each array, the indices of the nest's pattern that it holds. Noise is no valid index.
    items: Vec<Option<Item>>,
}

impl ScratchOperands {
    pub fn of(original: &Nest) -> Self {
        let mut nest = original.clone();
        for (index, array) in nest.arrays.iter_mut().enumerate() {
            let bytes = original.body.arrays[index].elem.bytes();
            *array = Array {
                storage: Storage::Operand(index),
                offset: GUARD_BYTES / bytes + array.offset % (256 / bytes),
                ..array.clone()
            };
        }
        let mut numbers = Vec::new();
        for value in &nest.body.values {
            if let Op::Input(input) = value.op
                && let Input::Given(given) = nest.inputs[input].0
            {
                let number = if value.elem.is_float() { 0.75 } else { 3.0 };
                let number = Number::from_f64(value.elem, number);
                numbers.resize(numbers.len().max(given + 1), number);
                numbers[given] = number;
            }
        }
        let item = |array: &Array| match array.storage {
            Storage::Sparse(_, part) => Some(part.item),
            _ => None,
        };
        let items = original.arrays.iter().map(item).collect();
        Self {
            nest,
            numbers,
            items,
        }
    }

    pub fn elem(&self, array: usize) -> Elem {
        self.nest.body.arrays[array].elem
    }

    /// The size of an array's buffer.
    pub fn bytes(&self, array: usize) -> usize {
        let end = self.nest.arrays[array].offset + self.nest.span(array);
        (end * self.elem(array).bytes() + GUARD_BYTES).next_multiple_of(256)
    }

    /// A buffer for each array, as it must be before a launch.
    pub(super) fn fresh(&self, device: &Device, signs: Signs) -> Result<Vec<Buffer>> {
        let fresh = |array| {
            let buffer = device.alloc(self.bytes(array))?;
            self.fill(&buffer, array, signs)?;
            Ok(buffer)
        };
        (0..self.nest.arrays.len()).map(fresh).collect()
    }

    /// The launches of the nest by a module that was built for it, or with none by the host.
    pub(super) fn launches(
        &self,
        device: &Device,
        module: Option<&Arc<Module>>,
    ) -> Result<ScratchLaunches> {
        ScratchLaunches::new(device, module, &self.nest, &self.numbers)
    }

    fn fill(&self, buffer: &Buffer, array: usize, signs: Signs) -> Result<()> {
        let body = &self.nest.body;
        let band = if body.writes(array) {
            POISON
        } else {
            NOT_A_NUMBER
        };
        let structure = self.nest.pattern.as_ref().map(|it| it.structure.get());
        let indices = self.items[array].zip(structure.as_ref());
        // A loop over panels counts from 0, and the offsets that follow from its counter are not checked.
        let is_counter = body.is_indirect()
            && body.arrays[array].level == Level::Uniform
            && self.elem(array) == Elem::U64;
        if let Some(indices) = indices.and_then(|(item, structure)| item.indices(structure)) {
            let start = self.nest.arrays[array].offset * self.elem(array).bytes();
            buffer.fill(&[0])?;
            return Ok(buffer.write(start, indices)?);
        } else if body.guard_arrays().contains(&array) || is_counter {
            return Ok(buffer.fill(&[0])?);
        } else if !body.reads(array) {
            return Ok(buffer.fill(&[band])?);
        }
        let (elem, span) = (self.elem(array), self.nest.span(array));
        let start = self.nest.arrays[array].offset * elem.bytes();
        let end = start + span * elem.bytes();
        buffer.write(0, &vec![band; start])?;
        buffer.write(end, &vec![band; self.bytes(array) - end])?;
        let noise = match self.gathered_extent(array) {
            Some(extent) => subscripts(elem, span.min(PERIOD), array as u64, extent),
            None => noise(elem, span.min(PERIOD), array as u64, signs),
        };
        let noise = noise.repeat(span.div_ceil(PERIOD).min(8));
        for offset in (start..end).step_by(noise.len().max(1)) {
            buffer.write(offset, &noise[..noise.len().min(end - offset)])?;
        }
        Ok(())
    }

    /// If an array holds the subscripts of gathers, the least extent among the outermost axes that those index.
    fn gathered_extent(&self, array: usize) -> Option<usize> {
        let body = &self.nest.body;
        let is_loaded = |(value, &is_source): (&Value, &bool)| {
            is_source && !value.elem.is_float() && value.op == Op::Load(array)
        };
        let extents = body.values.iter().filter_map(|value| match value.op {
            Op::Gather { array, offset, .. }
                if body
                    .values
                    .iter()
                    .zip(&body.sources([offset]))
                    .any(is_loaded) =>
            {
                let axes = self.nest.arrays[array].indexed.iter();
                axes.max_by_key(|(_, stride)| stride).map(|axis| axis.0)
            }
            _ => None,
        });
        extents.min().filter(|_| self.elem(array) != Elem::Bool)
    }

    /// Some of an array's elements, spread evenly, from a buffer of floats.
    pub fn sample(&self, buffer: &Buffer, array: usize) -> Result<Vec<f64>> {
        const SAMPLES: usize = 251;
        let Array {
            offset, strides, ..
        } = &self.nest.arrays[array];
        let ([rows, cols], elem) = (self.nest.extents_of(array), self.elem(array));
        let count = rows * cols;
        let read = |index: usize| {
            let position = offset + index / cols * strides[0] + index % cols * strides[1];
            let mut bytes = [0; 8];
            buffer.read(position * elem.bytes(), &mut bytes[..elem.bytes()])?;
            Ok(decode(elem, u64::from_le_bytes(bytes)))
        };
        (0..count)
            .step_by((count / SAMPLES) | 1)
            .map(read)
            .collect()
    }
}

/// The launches of one nest whose array `n` lies in `Storage::Operand(n)`.
pub(super) struct ScratchLaunches {
    launches: Launches,
    numbers: Vec<Number>,
}

impl ScratchLaunches {
    /// `module` must have been built for `nest`. With none, the device must be the host.
    pub fn new(
        device: &Device,
        module: Option<&Arc<Module>>,
        nest: &Nest,
        numbers: &[Number],
    ) -> Result<Self> {
        let mut launches = Launches::new(device, &[]);
        // SAFETY: this module's callers pass a planned nest that was moved onto scratch with its
        // alignment kept, or the tuner's own comparison, and a module that a template built for it.
        unsafe {
            match module {
                Some(module) => launches.push(module, nest)?,
                None => launches.push_host(nest)?,
            }
        }
        let numbers = numbers.to_vec();
        Ok(Self { launches, numbers })
    }

    /// Enqueues them on a distinct buffer for each array.
    pub fn run(&self, buffers: &[Buffer]) -> Result<()> {
        let buffer = |storage| match storage {
            Storage::Operand(index) => &buffers[index],
            _ => unreachable!("each array is an operand of its own"),
        };
        // SAFETY: the tuner allocates each of the buffers separately.
        Ok(unsafe { self.launches.enqueue(buffer, &self.numbers) }?)
    }
}

fn noise(elem: Elem, len: usize, seed: u64, signs: Signs) -> Vec<u8> {
    let values: [_; 16] = std::array::from_fn(|index| {
        let size = index as i32 / 2 + 1;
        let negative = index % 2 == 1 && signs == Signs::Mixed;
        encode(elem, if negative { -size } else { size }).to_le_bytes()
    });
    let mut random = fastrand::Rng::with_seed(seed);
    let mut bytes = vec![0; len * elem.bytes()];
    for element in bytes.chunks_exact_mut(elem.bytes()) {
        element.copy_from_slice(&values[usize::from(random.u8(..) % 16)][..element.len()]);
    }
    bytes
}

/// Integers that are drawn evenly from below `extent`.
fn subscripts(elem: Elem, len: usize, seed: u64, extent: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    let end = extent.clamp(1, i32::MAX as usize) as u64;
    let draw = |_| {
        random
            .u64(..end)
            .to_le_bytes()
            .into_iter()
            .take(elem.bytes())
    };
    (0..len).flat_map(draw).collect()
}

/// The bits of `whole` eighths in a float, or of `whole` in an integer.
fn encode(elem: Elem, whole: i32) -> u64 {
    let eighths = whole as f32 / 8.0;
    match elem {
        Elem::F16 => f16::from_f32(eighths).to_bits().into(),
        Elem::Bf16 => bf16::from_f32(eighths).to_bits().into(),
        Elem::F32 | Elem::F64 => Number::from_f64(elem, eighths.into()).bits,
        Elem::I32 | Elem::I64 => Number::from_i128(elem, whole.into()).bits,
        Elem::U32 | Elem::U64 => whole.unsigned_abs().into(),
        Elem::Bool => u64::from(whole % 2 == 0),
    }
}

fn decode(elem: Elem, bits: u64) -> f64 {
    match elem {
        Elem::F16 => f16::from_bits(bits as u16).to_f64(),
        Elem::Bf16 => bf16::from_bits(bits as u16).to_f64(),
        _ => Number { elem, bits }.to_f64(),
    }
}
