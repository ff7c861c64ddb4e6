//! A program's kernels as one source, with all that another program needs to launch them.

use serde_json::{Value, json};
use vcl_generator::kernel::routine::{Arg, Kernel, Param, Size, TensorMap};
use vcl_generator::plan::Loop;
use vcl_generator::program::number::Input;
use vcl_generator::program::sparse::{Item, Part};
use vcl_generator::{Dialect, Elem, Nest, Number, Profile, Routine, Storage, View};
use vcl_tuner::Decision;

use crate::Result;

/// The version of the JSON. It rises when a field changes its meaning or goes away.
const FORMAT: u32 = 1;

/// The kernels of a program at fixed sizes, and how to launch them.
#[derive(Clone, Debug)]
pub struct Kernels {
    source: String,
    json: Value,
}

/// A nest with its code.
struct Emitted<'a> {
    nest: &'a Nest,
    profile: &'a Profile,
    routine: Routine,
}

impl Kernels {
    /// `arrays` are the operands and results, by name.
    pub(super) fn new(
        decision: &Decision,
        arrays: impl Iterator<Item = (String, View)>,
        numbers: &[Number],
    ) -> Result<Self> {
        let (target, routines) = (&decision.target, decision.routines()?);
        let has_several = routines.len() > 1;
        let mut buffers: Vec<_> = arrays.map(visible).collect();
        for (index, temporary) in decision.plan.temporaries.iter().enumerate() {
            let id = buffer_id(Storage::Temporary(index));
            buffers.push(buffer(&id, "temporary", temporary.elem, temporary.len));
        }
        let mut arrays = decision.nests().flat_map(|(nest, _)| &nest.arrays);
        if arrays.any(|array| array.storage == Storage::Fault) {
            buffers.push(buffer(&buffer_id(Storage::Fault), "fault", Elem::U64, 1));
        }
        for (storage, (elem, len)) in decision.plan.sparse_parts() {
            buffers.push(buffer(&buffer_id(storage), "sparse", elem, len));
        }
        // The position in `kernels` of each step's first, and then their number.
        let (mut sources, mut kernels, mut starts) = (Vec::new(), Vec::new(), vec![0]);
        for (index, (nest, profile, mut routine)) in routines.into_iter().enumerate() {
            // The steps' sources must compile as one file.
            for kernel in routine.kernels.iter_mut().filter(|_| has_several) {
                kernel.name += &format!("_{}", index + 1);
            }
            sources.push(vcl_generator::print(&routine, target));
            for (at, scratch) in routine.scratch.iter().enumerate() {
                let len = scratch.len.eval(nest);
                buffers.push(buffer(&scratch_id(index, at), "scratch", scratch.elem, len));
            }
            let step = Emitted {
                nest,
                profile,
                routine,
            };
            let launched = step.routine.kernels.iter();
            let launched = launched.filter(|kernel| kernel.groups.eval(nest) > 0);
            kernels.extend(launched.map(|kernel| launch(kernel, &step, index, numbers)));
            starts.push(kernels.len());
        }
        let source = sources.join("\n");
        let mut json = json!({
            "version": FORMAT,
            "dialect": if target.dialect == Dialect::Cuda { "cuda" } else { "opencl" },
            "architecture": target.capabilities.architecture(),
            "source": source,
            "buffers": buffers,
            "kernels": kernels,
        });
        let describe = |head: &Loop| {
            let kernels = [head.steps.start, head.steps.end].map(|step| starts[step]);
            let stop = head.stop.map(|flag| buffer_id(Storage::Temporary(flag)));
            json!({"kernels": kernels, "trips": head.trips, "stop": stop})
        };
        if !decision.plan.loops.is_empty() {
            json["loops"] = decision.plan.loops.iter().map(describe).collect();
        }
        Ok(Self { source, json })
    }

    /// All of the kernels, as one file that compiles.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The source, the buffers and the launches, as `vcl emit --json` prints them.
    pub fn to_json(&self) -> String {
        format!("{:#}", self.json)
    }
}

/// A number in the fewest digits that give it back. NaN and the infinities are strings.
fn value(number: Number) -> Value {
    let text = match number.integer() {
        Some(integer) => integer.to_string(),
        None if number.elem == Elem::F64 => format!("{:?}", number.to_f64()),
        None => format!("{:?}", number.to_f64() as f32),
    };
    let text = text.strip_suffix(".0").unwrap_or(&text);
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

fn buffer_id(storage: Storage) -> String {
    match storage {
        Storage::Operand(index) => format!("operand{index}"),
        Storage::Result(index) => format!("result{index}"),
        Storage::Temporary(index) | Storage::Variable(index) | Storage::Work(index) => {
            format!("temporary{index}")
        }
        Storage::Fault => "fault".into(),
        Storage::Sparse(matrix, Part { transposed, item }) => {
            let name = match item {
                Item::Table(format, table) => format!("{format}.{}", table.name()),
                Item::Sources => "sources".into(),
                Item::Values(format) => format!("{format}.values"),
            };
            format!(
                "operand{matrix}{}.{name}",
                if transposed { ".t" } else { "" }
            )
        }
    }
}

fn scratch_id(step: usize, index: usize) -> String {
    format!("scratch{step}.{index}")
}

fn buffer(id: &str, role: &str, elem: Elem, len: usize) -> Value {
    json!({"id": id, "role": role, "type": elem.name(), "bytes": len.saturating_mul(elem.bytes())})
}

/// A buffer that the user fills or reads.
fn visible((name, view): (String, View)) -> Value {
    let is_result = matches!(view.storage, Storage::Result(_));
    let role = if is_result { "result" } else { "operand" };
    let mut buffer = buffer(
        &buffer_id(view.storage),
        role,
        view.elem,
        view.shape.count(),
    );
    let rank = view.shape.rank();
    buffer["name"] = json!(name);
    buffer["shape"] = json!(view.shape.extents()[..rank]);
    buffer["strides"] = json!(view.strides[..rank]);
    buffer
}

fn launch(kernel: &Kernel, step: &Emitted<'_>, index: usize, numbers: &[Number]) -> Value {
    let nest = step.nest;
    let argument = |param: &Param| {
        let name = &param.name;
        let pointer = |id| json!({"name": name, "buffer": id, "written": param.written});
        let number = match &param.arg {
            Arg::Array(array) => return pointer(buffer_id(nest.arrays[*array].storage)),
            Arg::Scratch(at) => return pointer(scratch_id(index, *at)),
            Arg::TensorMap(map) => {
                return json!({"name": name, "tensor_map": tensor_map(map, nest, index)});
            }
            Arg::Size(size) => Number::from_i128(Elem::I64, size.eval(nest) as i128),
            Arg::Input(input) => match nest.inputs[*input].0 {
                Input::Given(given) => numbers[given],
                Input::Derived(number) => number,
            },
        };
        // A mask is passed in four bytes.
        let is_mask = number.elem == Elem::Bool;
        let elem = if is_mask { Elem::U32 } else { number.elem };
        json!({"name": name, "type": elem.name(), "value": value(number)})
    };
    json!({
        "name": kernel.name,
        "family": nest.body.family().name(),
        "profile": step.profile.to_string(),
        "groups": kernel.groups.eval(nest),
        "group_size": kernel.group_size,
        "dynamic_shared_bytes": kernel.dynamic_shared_bytes,
        "arguments": Vec::from_iter(kernel.params.iter().map(argument)),
    })
}

/// What `cuTensorMapEncodeTiled` is to be told, in elements.
fn tensor_map(map: &TensorMap, nest: &Nest, step: usize) -> Value {
    let (buffer, offset) = match map.memory {
        Arg::Array(array) => (
            buffer_id(nest.arrays[array].storage),
            nest.arrays[array].offset,
        ),
        Arg::Scratch(at) => (scratch_id(step, at), 0),
        _ => unreachable!("a tensor map is over an array or scratch"),
    };
    let sizes = |axis: &[Size; 2]| axis.each_ref().map(|size| size.eval(nest));
    let ([lines, pitch], batch) = (sizes(&map.axes[0]), &map.axes[1..]);
    let mut described = json!({
        "buffer": buffer,
        "offset": offset,
        "type": map.elem.name(),
        "extents": [lines, map.len.eval(nest)],
        "pitch": pitch,
        "box": map.box_extents,
    });
    if !batch.is_empty() {
        described["batch"] = batch.iter().map(|axis| json!(sizes(axis))).collect();
    }
    described
}
