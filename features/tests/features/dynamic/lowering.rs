//! The printed work-group functions.

use vcl_features::dynamic::Program;
use vcl_features::{Language, Module};

use super::{compile, data};

#[test]
fn a_local_array_becomes_an_argument_and_each_region_gets_its_loops() {
    let text = Program::from_file(data("aiwc/transpose.ll"), &Program::options())
        .unwrap()
        .lower("transpose")
        .unwrap();
    let header = "define void @transpose.workgroup(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %n, \
        ptr addrspace(3) %transpose.tile, ptr %group, ptr %frames)";
    for part in [
        header,
        "; %transpose.tile is a buffer of 288 bytes.",
        "region.0.x:",
        "region.1.x:",
    ] {
        assert!(text.contains(part), "no {part} in {text}");
    }
    for part in ["call ", "addrspace(3) global", "region.2"] {
        assert!(!text.contains(part), "{part} in {text}");
    }
}

#[test]
fn every_kernel_lowers_to_one_valid_function_without_barriers() {
    let program = compile(include_str!("../data/peers.cl"), Language::OpenCl);
    for kernel in program.kernels() {
        let text = program.lower(kernel).unwrap();
        Module::from_ir(text.as_bytes()).unwrap();
        assert_eq!(text.matches("\ndefine ").count(), 1, "{text}");
        assert!(
            !["barrier", "get_local_id", "@vcl."]
                .iter()
                .any(|part| text.contains(part)),
            "{text}"
        );
    }
}
