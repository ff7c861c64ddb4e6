//! `vcl emit`: the kernels of some statements, and all that it takes to launch them.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use vcl_generator::kernel::routine::{Arg, Kernel, Param, TensorMap};
use vcl_generator::plan::Fusion;
use vcl_generator::program::number::Input;
use vcl_generator::{
    Dialect, Elem, Nest, Number, Plan, Profile, Routine, Storage, Target, View, templates,
};
use vcl_runtime::{Backend, Device};

use crate::flags::{ProfileArgs, parse_device};
use crate::operand::spell;
use crate::output;
use crate::statements::{Bound, StatementArgs};

/// The version of the JSON. It rises when a field changes its meaning or goes away.
const FORMAT: u32 = 1;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Language {
    Opencl,
    Cuda,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    statements: StatementArgs,

    /// The language to print
    #[arg(long, required_unless_present = "device")]
    dialect: Option<Language>,

    /// Generate for this CUDA architecture, such as sm_90 [default: sm_75]
    #[arg(long, value_name = "SM", value_parser = parse_architecture, conflicts_with = "device")]
    arch: Option<u32>,

    /// Generate for this device, and not for any GPU: cuda[:N] or opencl[:N]
    #[arg(long, value_parser = parse_device)]
    device: Option<String>,

    #[command(flatten)]
    profile: ProfileArgs,

    /// Print JSON, with each kernel's arguments, scratch memory and launch geometry
    #[arg(long)]
    json: bool,
}

fn parse_architecture(text: &str) -> Result<u32, &'static str> {
    let digits = text.trim_start_matches("sm_").trim_end_matches('a');
    let sm = digits.parse().ok().filter(|sm| (50..1000).contains(sm));
    sm.ok_or("expected sm_50 or later, such as sm_90")
}

/// A group with its code.
struct Emitted<'a> {
    nest: &'a Nest,
    profile: Profile,
    routine: Routine,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let bound = args.statements.bind()?;
    let target = target(
        args.dialect,
        args.arch,
        args.device.as_deref(),
        &args.profile,
    )?;
    let plan = vcl_generator::plan(&bound.program, &target, Fusion::Resident);
    let mut steps = Vec::new();
    for (index, step) in plan.steps.iter().enumerate() {
        let nest = &step.nest;
        let profile = args.profile.choose(nest, &target)?;
        let mut routine = templates::build(&profile, nest, &target)?;
        if plan.steps.len() > 1 {
            // The steps' sources must compile as one file.
            for kernel in &mut routine.kernels {
                kernel.name += &format!("_{}", index + 1);
            }
        }
        steps.push(Emitted {
            nest,
            profile,
            routine,
        });
    }
    let print = |step: &Emitted<'_>| vcl_generator::print(&step.routine, &target);
    let source = Vec::from_iter(steps.iter().map(print)).join("\n");
    if args.json {
        output::json(&describe(&bound, &plan, &steps, &target, &source))?;
    } else {
        output::text(&source)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// What to generate for: a device, else an architecture, else any GPU that takes the dialect.
pub fn target(
    dialect: Option<Language>,
    arch: Option<u32>,
    device: Option<&str>,
    profile: &ProfileArgs,
) -> Result<Target> {
    let dialect = dialect.map(|language| match language {
        Language::Opencl => Dialect::OpenCl,
        Language::Cuda => Dialect::Cuda,
    });
    let device = device.map(Device::open).transpose()?;
    let compiled = device.filter(|device| device.info().backend != Backend::Host);
    let mut target = match (compiled, arch, dialect) {
        (Some(device), ..) => device.info().target.clone(),
        (_, Some(sm), _) => Target::cuda(sm),
        (.., Some(dialect)) => Target::portable(dialect),
        _ => anyhow::bail!("the host runs no kernels, so --dialect must name a language"),
    };
    ensure!(
        dialect.is_none_or(|dialect| dialect == target.dialect),
        "--dialect is not the language of that device or architecture"
    );
    target.tf32 = profile.tf32;
    Ok(target)
}

fn describe(
    bound: &Bound,
    plan: &Plan,
    steps: &[Emitted<'_>],
    target: &Target,
    source: &str,
) -> Value {
    let stored = bound.operands.iter().zip(&bound.bindings);
    let operands = stored.filter_map(|(operand, binding)| match binding {
        vcl_generator::bind::Operand::View(view) => Some((operand.name.clone(), *view)),
        vcl_generator::bind::Operand::Number(_) => None,
    });
    let mut buffers: Vec<_> = operands.chain(bound.results()).map(visible).collect();
    for (index, temporary) in plan.temporaries.iter().enumerate() {
        let id = buffer_id(Storage::Temporary(index));
        buffers.push(buffer(&id, "temporary", temporary.elem, temporary.len));
    }
    let mut kernels = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        for (at, scratch) in step.routine.scratch.iter().enumerate() {
            let len = scratch.len.eval(step.nest);
            buffers.push(buffer(&scratch_id(index, at), "scratch", scratch.elem, len));
        }
        let launched = step.routine.kernels.iter();
        let launched = launched.filter(|kernel| kernel.groups.eval(step.nest) > 0);
        kernels.extend(launched.map(|kernel| launch(kernel, step, index, &bound.numbers)));
    }
    let is_cuda = target.dialect == Dialect::Cuda;
    json!({
        "version": FORMAT,
        "dialect": if is_cuda { "cuda" } else { "opencl" },
        "architecture": target.capabilities.architecture(),
        "source": source,
        "buffers": buffers,
        "kernels": kernels,
    })
}

fn buffer_id(storage: Storage) -> String {
    match storage {
        Storage::Operand(index) => format!("operand{index}"),
        Storage::Result(index) => format!("result{index}"),
        Storage::Temporary(index) => format!("temporary{index}"),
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
        let text = spell(elem, &number.bits.to_le_bytes());
        let value = serde_json::from_str(&text).unwrap_or(Value::String(text));
        json!({"name": name, "type": elem.name(), "value": value})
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
    json!({
        "buffer": buffer,
        "offset": offset,
        "type": map.elem.name(),
        "extents": map.extents.each_ref().map(|extent| extent.eval(nest)),
        "pitch": map.pitch.eval(nest),
        "box": map.box_extents,
    })
}
