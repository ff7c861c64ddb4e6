//! `vcl devices`, on a machine of stub drivers.

#[path = "../../../tests/stubs/mod.rs"]
mod stubs;

use std::process::Command;

use serde_json::{Value, json};

use self::stubs::Machine;

#[test]
fn each_device_is_described_or_has_a_cause_and_a_remedy() {
    let machine = Machine {
        gpus: "61 130",
        driver: "13.0",
        nvrtc: &[],
        named_nvrtc: Some("13.0"),
        opencl: "oia",
    };
    let cache = tempfile::tempdir().unwrap();
    let devices = |flags: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_vcl"));
        machine.install(command.arg("devices").args(flags), cache.path());
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    };
    let text = devices(&[]);
    for expected in [
        "cuda:1    Stub 130 (default)",
        "translates PTX for compute_121",
        "Integrated GPU, 16 units",
        "cuda:0    Stub 61\n          not usable: ",
        "pip install -U nvidia-cuda-nvrtc-cu12",
        "not usable: it has only OpenCL 1.1",
    ] {
        assert!(text.contains(expected), "{expected}: {text}");
    }
    let listing: Value = serde_json::from_str(&devices(&["--json"])).unwrap();
    let column = |list: &str, key: &str| {
        Value::from_iter(
            listing[list]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it[key].clone()),
        )
    };
    assert_eq!(
        column("devices", "kind"),
        json!(["gpu", "gpu", "accelerator", "cpu"])
    );
    assert_eq!(column("unusable", "id"), json!(["cuda:0", "opencl:0"]));
    assert_eq!(listing["missing"], json!([]));
}
