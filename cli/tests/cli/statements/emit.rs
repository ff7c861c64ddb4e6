//! `vcl emit`.

use std::collections::HashMap;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;
use serde_json::Value;

use super::has_opencl;
use crate::folder::Folder;

#[test]
fn both_dialects_need_no_device_and_no_memory() {
    let folder = Folder::with(&[]);
    let emit = "emit y=A*x A=f32:1000000x1000000 x=f32:1000000";
    let opencl = folder.output(&format!("{emit} --dialect opencl"));
    assert!(opencl.starts_with("// y=A*x\n") && opencl.contains("get_local_id"));
    let cuda = folder.output(&format!("{emit} --dialect cuda --profile rows.lanes=64"));
    assert!(cuda.contains("__global__") && cuda.contains("lanes=64"));
    assert_eq!(folder.run(emit).code, 2);
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn size(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

/// Does what the JSON says with another OpenCL binding, and gives the `f32` result.
fn launch(emitted: &Value, operand: impl Fn(&str, usize) -> f32) -> opencl3::Result<Vec<f32>> {
    let context = Context::from_device(&get_all_devices(CL_DEVICE_TYPE_ALL)?[0].into())?;
    #[allow(deprecated)]
    let queue = CommandQueue::create_default(&context, 0)?;
    let source = text(&emitted["source"]);
    let program = Program::create_and_build_from_source(&context, source, "").unwrap();

    let (mut buffers, mut result) = (HashMap::new(), None);
    for wanted in emitted["buffers"].as_array().unwrap() {
        let element = |at| match text(&wanted["role"]) {
            "operand" => operand(text(&wanted["name"]), at),
            _ => f32::NAN,
        };
        let data: Vec<_> = (0..size(&wanted["bytes"]).div_ceil(4).max(1))
            .map(element)
            .collect();
        // SAFETY: no host pointer is given, and the write blocks and fills just the buffer.
        unsafe {
            let none = std::ptr::null_mut();
            let mut buffer = Buffer::create(&context, CL_MEM_READ_WRITE, data.len(), none)?;
            queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, &data, &[])?;
            buffers.insert(text(&wanted["id"]), buffer);
        }
        if wanted["role"] == "result" {
            result = Some((text(&wanted["id"]), data));
        }
    }
    for wanted in emitted["kernels"].as_array().unwrap() {
        let kernel = Kernel::create(&program, text(&wanted["name"]))?;
        let (mut launch, lanes) = (ExecuteKernel::new(&kernel), size(&wanted["group_size"]));
        launch.set_local_work_size(lanes);
        launch.set_global_work_size(lanes * size(&wanted["groups"]));
        // SAFETY: the arguments are those that the JSON gives the kernel, which is the test.
        unsafe {
            for argument in wanted["arguments"].as_array().unwrap() {
                let value = &argument["value"];
                match argument["type"].as_str() {
                    None => launch.set_arg(&buffers[text(&argument["buffer"])]),
                    Some("i64") => launch.set_arg(&value.as_i64().unwrap()),
                    Some("f32") => launch.set_arg(&(value.as_f64().unwrap() as f32)),
                    Some(other) => panic!("an argument of type {other}"),
                };
            }
            launch.enqueue_nd_range(&queue)?;
        }
    }
    let (id, mut data) = result.unwrap();
    // SAFETY: the read blocks, and `data` is as long as the buffer.
    unsafe { queue.enqueue_read_buffer(&buffers[id], CL_BLOCKING, 0, &mut data, &[])? };
    Ok(data)
}

#[test]
fn kernels_can_be_launched_from_the_json_alone() {
    let (folder, rows, cols) = (Folder::with(&[]), 3001, 5);
    if !has_opencl() {
        return;
    }
    let emitted = folder.json(&format!(
        "emit a*(x*A)-max(x) A=f32:{rows}x{cols} x=f32:{rows} a=0.5 --dialect opencl --json"
    ));
    let roles = emitted["buffers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| text(&it["role"]));
    let roles: Vec<_> = roles.collect();
    assert!(
        roles.contains(&"scratch") && roles.contains(&"temporary"),
        "{roles:?}"
    );

    let operand = |name: &str, at: usize| (at % if name == "A" { 7 } else { 3 }) as f32;
    let column = |j| (0..rows).map(move |i| operand("x", i) * operand("A", i * cols + j));
    let expected: Vec<_> = (0..cols)
        .map(|j| 0.5 * column(j).sum::<f32>() - 2.0)
        .collect();
    assert_eq!(launch(&emitted, operand).unwrap(), expected);
}
