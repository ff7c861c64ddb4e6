//! Signatures against what PoCL reports for the same source.

use std::sync::OnceLock;

use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::kernel::{self, Kernel};
use opencl3::platform::get_platforms;
use opencl3::program::Program;
use vcl_features::{AddressSpace, Argument, Language};

use crate::signatures::{MIXED, signatures};

/// PoCL's device. While one thread first lists it, others would find none, or one with no memory.
pub fn pocl() -> Device {
    static DEVICE: OnceLock<Device> = OnceLock::new();
    *DEVICE.get_or_init(find_pocl)
}

fn find_pocl() -> Device {
    let platforms = get_platforms().unwrap_or_default();
    let platform = platforms
        .into_iter()
        .find(|each| {
            each.name()
                .is_ok_and(|name| name == "Portable Computing Language")
        })
        .expect("this test needs PoCL, which `scripts/install test` installs");
    Device::new(platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap()[0])
}

#[test]
fn signatures_agree_with_pocl() {
    let device = pocl();
    let context = Context::from_device(&device).unwrap();
    let program =
        Program::create_and_build_from_source(&context, MIXED, "-cl-kernel-arg-info").unwrap();
    let signatures = signatures(MIXED, Language::OpenCl);
    let names: Vec<_> = signatures
        .iter()
        .map(|signature| signature.name.as_str())
        .collect();
    assert_eq!(names.join(";"), program.kernel_names());

    for ours in &signatures {
        let theirs = Kernel::create(&program, &ours.name).unwrap();
        assert_eq!(
            ours.local_bytes,
            theirs.get_local_mem_size(device.id()).unwrap(),
            "{}",
            ours.name
        );
        let required = ours
            .reqd_work_group_size
            .unwrap_or_default()
            .map(|side| side as usize);
        assert_eq!(
            required[..],
            theirs.get_compile_work_group_size(device.id()).unwrap()
        );
        assert_eq!(ours.args.len() as u32, theirs.num_args().unwrap());
        for (argument, index) in ours.args.iter().zip(0..) {
            compare(argument, &theirs, index);
        }
    }
}

fn compare(ours: &Argument, theirs: &Kernel, index: u32) {
    assert_eq!(ours.name, theirs.get_arg_name(index).unwrap());
    assert_eq!(ours.type_name, theirs.get_arg_type_name(index).unwrap());
    let space = match theirs.get_arg_address_qualifier(index).unwrap() {
        kernel::CL_KERNEL_ARG_ADDRESS_GLOBAL => AddressSpace::Global,
        kernel::CL_KERNEL_ARG_ADDRESS_CONSTANT => AddressSpace::Constant,
        kernel::CL_KERNEL_ARG_ADDRESS_LOCAL => AddressSpace::Local,
        _ => AddressSpace::Private,
    };
    let access = match theirs.get_arg_access_qualifier(index).unwrap() {
        kernel::CL_KERNEL_ARG_ACCESS_READ_ONLY => "read_only",
        kernel::CL_KERNEL_ARG_ACCESS_WRITE_ONLY => "write_only",
        kernel::CL_KERNEL_ARG_ACCESS_READ_WRITE => "read_write",
        _ => "none",
    };
    assert_eq!(
        (ours.address_space, ours.access.as_str()),
        (space, access),
        "{}",
        ours.name
    );
    let bits = theirs.get_arg_type_qualifier(index).unwrap();
    let qualifiers = [
        (kernel::CL_KERNEL_ARG_TYPE_CONST, "const"),
        (kernel::CL_KERNEL_ARG_TYPE_RESTRICT, "restrict"),
        (kernel::CL_KERNEL_ARG_TYPE_VOLATILE, "volatile"),
    ];
    let qualifiers: Vec<_> = qualifiers
        .iter()
        .filter(|each| bits & u64::from(each.0) != 0)
        .map(|each| each.1)
        .collect();
    assert_eq!(ours.qualifiers, qualifiers, "{}", ours.name);
}
