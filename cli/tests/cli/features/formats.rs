//! Options and output formats.

use serde_json::json;
use vcl_features::{Language, Module, Options};

use super::{COPY, COPY_IR, COPY_ROW, Folder, HEADER, copies};

const SUM: &str = "kernel void sum(global float* x, int n) {
    _Pragma(\"nounroll\") for (int i = 1; i < 50; i++) x[0] += x[i * n];
}";

#[test]
fn the_original_flags_write_the_original_csv() {
    let folder = Folder::with(&[("k/b.cl", COPY), ("k/a/z.ll", COPY_IR), ("k/notes.txt", "")]);
    folder.output("features -f k/b.cl -o one.csv");
    assert_eq!(folder.read("one.csv"), format!("{HEADER}\n{COPY_ROW}\n"));
    let run = folder.run("features -d k -l /usr/lib/clc -o all.csv -v");
    assert_eq!((run.code, run.err.as_str()), (0, "k/a/z.ll\nk/b.cl\n"));
    assert_eq!(folder.read("all.csv"), copies(&["k/a/z.ll", "k/b.cl"]));
}

#[test]
fn rows_are_sorted_whichever_file_finishes_first() {
    let folder = Folder::with(&[("0.cl", COPY)]);
    let names: Vec<_> = (10..40).map(|number| format!("{number}.ll")).collect();
    names.iter().for_each(|name| folder.write(name, COPY_IR));
    let reversed = names.iter().rev().cloned().collect::<Vec<_>>().join(" ");
    let sorted: Vec<_> = ["0.cl"]
        .into_iter()
        .chain(names.iter().map(String::as_str))
        .collect();
    assert_eq!(
        folder.output(&format!("features --csv -j 3 {reversed} 0.cl 0.cl")),
        copies(&sorted)
    );
}

#[test]
fn compiler_options_reach_the_compiler() {
    let source = "#include \"type.h\"\nkernel void k(global T* x) { T* any = x; any[0] = any[1] * SCALE + SHIFT; }";
    let folder = Folder::with(&[
        ("k.cl", source),
        ("inc/type.h", "#define T double"),
        ("first.h", "#define SHIFT 1"),
    ]);
    let options = "k.cl -I inc -DSCALE=3 --include first.h --std 2.0 --json";
    let optimised = &folder.json(&format!("features {options}"))[0];
    assert_eq!(
        (&optimised["gMemAcc"], &optimised["pMemAcc"]),
        (&json!(2), &json!(0))
    );
    let plain = &folder.json(&format!("features -O0 {options}"))[0];
    assert_eq!(
        (&plain["gMemAcc"], &plain["pMemAcc"]),
        (&json!(2), &json!(5))
    );
    assert_eq!(
        folder.json(&format!("signature {options}"))[0]["args"][0]["type"],
        "double*"
    );
}

#[test]
fn each_kernel_gets_the_librarys_features_in_every_format() {
    let folder = Folder::with(&[("two.cl", &format!("{SUM}\n{COPY}"))]);
    let rows = folder.json("features --per-kernel --json two.cl");
    assert_eq!(
        (&rows[0]["kernel"], &rows[1]["kernel"]),
        (&json!("sum"), &json!("copy"))
    );
    assert_eq!(rows[0]["loops"][0]["trip_count"], 49);

    let csv = folder.output("features --per-kernel --csv two.cl");
    let lines: Vec<Vec<_>> = csv.lines().map(|line| line.split(',').collect()).collect();
    let module = Module::from_source(SUM, Language::OpenCl, &Options::default()).unwrap();
    for (name, value) in module.kernels[0].features().iter() {
        let column = lines[0]
            .iter()
            .position(|heading| *heading == name)
            .unwrap();
        assert_eq!(lines[1][column], value.to_string(), "{name}");
        assert_eq!(rows[0]["features"][name].as_f64(), Some(value), "{name}");
    }

    let table = folder.output("features --per-kernel two.cl");
    assert!(
        table.contains("sum (two.cl)") && table.contains("loop, 49 trips"),
        "{table}"
    );
}

#[test]
fn the_manual_defines_every_column() {
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/features.md"))
            .unwrap();
    let folder = Folder::with(&[("k.ll", COPY_IR)]);
    for line in [
        "features --csv k.ll",
        "features --resources --csv k.ll",
        "signature --csv k.ll",
    ] {
        for column in folder.output(line).lines().next().unwrap().split(',') {
            let in_family = |family: &str| match column.split_once('_') {
                Some((_, rest)) => manual.contains(&format!("`{family}_{rest}`")),
                None => false,
            };
            let is_shape =
                column.starts_with('f') && column.contains('x') && in_family("TYPExWIDTH");
            let is_pattern = match column.split('_').collect::<Vec<_>>()[..] {
                ["global" | "local", "item" | "trip", pattern] => {
                    manual.contains(&format!("| `{pattern}` |"))
                }
                _ => false,
            };
            assert!(
                manual.contains(&format!("`{column}`"))
                    || is_pattern
                    || in_family("SPACE")
                    || is_shape,
                "{column}"
            );
        }
    }
}

#[test]
fn resources_come_from_nvrtc_for_cuda_sources() {
    let source = "\u{feff}#include <stdint.h>\r\n#include \"size.h\"\r
        __global__ void __launch_bounds__(128) turn(uint32_t* x) {
            __shared__ uint32_t tile[SIZE];
            tile[x[0]] = x[threadIdx.x];
            __syncthreads();
            x[threadIdx.x] = tile[x[1]];
        }";
    let folder = Folder::with(&[
        ("src/a.cu", source),
        ("src/size.h", "#define SIZE (KIB * 256)"),
        ("src/b.ll", COPY_IR),
    ]);
    let rows = folder.json("features --resources --arch sm_90 -D KIB=40 --json src");
    let resources = &rows[0]["resources"];
    assert!(resources["registers"].as_u64().unwrap() > 0);
    let figures = [
        "shared_bytes",
        "spill_store_bytes",
        "group_size",
        "resident_groups",
        "occupancy",
        "limited_by",
    ];
    assert_eq!(
        json!(figures.map(|name| &resources[name])),
        json!([40960, 0, 128, 5, 0.3125, "shared"])
    );
    assert!(rows[1].get("resources").is_none());
}

#[test]
fn signatures_are_a_list_of_kernels() {
    let folder = Folder::with(&[
        ("k.cl", COPY),
        ("helpers.cl", "int one(void) { return 1; }"),
    ]);
    let argument = |name, space| json!({"name": name, "type": "int*", "base_type": "int*", "address_space": space, "access": "none", "qualifiers": []});
    let expected = json!([{
        "schema": 2, "file": "./k.cl", "name": "copy", "symbol": "copy", "attributes": "",
        "reqd_work_group_size": null, "work_group_size_hint": null, "vec_type_hint": null,
        "max_work_group_size": null, "local_bytes": 0, "private_bytes": 16, "dimensions": 1,
        "args": [argument("x", "global"), argument("y", "local")],
    }]);
    assert_eq!(folder.json("signature --json ."), expected);
    assert_eq!(folder.json("signature --json helpers.cl"), json!([]));
    assert!(folder.output("signature k.cl").contains("1  local int* y"));
}
