//! Reading PTX.

use vcl_features::{AddressSpace, Module, Signature};

use crate::assert_counts;

const WRITTEN: &str = include_str!("data/written.ptx");

#[test]
fn instructions_fall_into_the_original_columns() {
    let totals = Module::from_ptx(WRITTEN).unwrap().totals;
    assert_eq!(
        totals.columns().map(|column| column.1),
        [3, 4, 2, 0, 0, 0, 1, 2, 9, 14, 1, 1, 1]
    );
}

#[test]
fn a_loop_holds_its_callee() {
    let kernel = &Module::from_ptx(&WRITTEN.replace('\n', "\r\n"))
        .unwrap()
        .kernels[0];
    assert_eq!((kernel.name.as_str(), kernel.loops.len()), ("loop", 1));
    assert_eq!(
        (kernel.dependences, kernel.loops[0].dependences),
        (None, None)
    );
    assert_counts(
        &kernel.outside_loops,
        &[
            ("instructions", 4),
            ("local_store_bytes", 8),
            ("barriers", 1),
        ],
    );
    assert_counts(
        &kernel.loops[0].counts,
        &[
            ("instructions", 10),
            ("global_load_bytes", 16),
            ("private_store_bytes", 4),
            ("f16x2_ops", 1),
            ("f16_flops", 4),
            ("f32_flops", 1),
            ("matrix_flops", 128),
            ("branches", 1),
            ("calls", 1),
        ],
    );
}

#[test]
fn signatures_hold_what_ptx_keeps() {
    let kernel = &Signature::from_ptx(WRITTEN).unwrap()[0];
    assert_eq!(kernel.attributes, "__launch_bounds__(128,4)");
    assert_eq!(
        (kernel.local_bytes, kernel.private_bytes, kernel.dimensions),
        (512, 24, 2)
    );
    let args: Vec<_> = kernel
        .args
        .iter()
        .map(|arg| (&*arg.name, &*arg.type_name, arg.address_space))
        .collect();
    assert_eq!(
        args,
        [
            ("x", "u64", AddressSpace::Global),
            ("view", "b8[12]", AddressSpace::Private)
        ]
    );
}

#[test]
fn damage_is_refused() {
    for (text, reason) in [
        ("", ".version"),
        (&WRITTEN[..WRITTEN.len() - 10], "brace"),
        (&WRITTEN.replace("$L__loop:", ""), "no label `$L__loop`"),
    ] {
        assert!(
            Module::from_ptx(text)
                .unwrap_err()
                .to_string()
                .contains(reason)
        );
    }
}

#[test]
fn no_change_of_one_character_panics() {
    let mut refused = 0;
    for at in 0..WRITTEN.len() {
        let replacement = ["", "}", "{", ";", ":", "\"", "é", "(", "["][at % 9];
        let text = format!("{}{replacement}{}", &WRITTEN[..at], &WRITTEN[at + 1..]);
        refused +=
            usize::from(Module::from_ptx(&text).is_err() | Signature::from_ptx(&text).is_err());
    }
    assert!(refused > 0);
}

#[test]
fn the_ptx_of_nvrtc_is_read() {
    let nvrtc = crate::resources::nvrtc();
    let source = r#"extern "C" __global__ void scale(float4* x, float a, int n) {
        #pragma unroll 1
        for (int i = threadIdx.x; i < n; i += 128) {
            float4 v = x[i];
            x[i] = make_float4(a * v.x + 1, a * v.y + 1, a * v.z + 1, a * v.w + 1);
        }
    }"#;
    for options in [&[][..], &["--generate-line-info"]] {
        let ptx = nvrtc.compile(source, "sm_90", options).unwrap().ptx;
        let body = &Module::from_ptx(&ptx).unwrap().kernels[0].loops[0].counts;
        assert_counts(
            body,
            &[
                ("global_loads", 1),
                ("global_store_bytes", 16),
                ("float_fmas", 4),
            ],
        );
    }
}
