//! Every product template, on ragged and empty shapes, against plain loops.

mod case;
mod split;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use vcl_generator::target::{MatrixUnits, Precision, Processor};
use vcl_generator::{Elem, Profile, Target, print, templates};
use vcl_runtime::{Device, Module};

use self::case::{Case, Form};
use crate::devices::{self, say};

/// Rows, columns and depth. The first chooses the profile, and the others run where it fits.
const RAGGED: &[[usize; 3]] = &[
    [131, 77, 203],
    [1, 1, 1],
    [5, 3, 0],
    [0, 4, 4],
    [3, 270, 9],
    [7, 9, 1500],
];
const ALIGNED: &[[usize; 3]] = &[
    [136, 264, 200],
    [8, 8, 8],
    [8, 8, 0],
    [264, 128, 64],
    [16, 24, 1504],
];

/// Deep enough to split, and to pass many times round a ring of shared tiles.
const DEEP_RAGGED: &[[usize; 3]] = &[[35, 21, 4099], [9, 5, 1031], [2, 3, 20]];
const DEEP_ALIGNED: &[[usize; 3]] = &[[40, 24, 4104], [8, 8, 1032], [136, 136, 1000]];

const NN: [bool; 2] = [false, false];
const NT: [bool; 2] = [false, true];
const TN: [bool; 2] = [true, false];
const TT: [bool; 2] = [true, true];

/// The GPUs that have these matrix units, of which there must be one.
fn gpus(units: MatrixUnits) -> Vec<Device> {
    let mut gpus = devices::compiling();
    gpus.retain(|device| {
        let target = &device.info().target;
        !target.is_cpu() && target.capabilities.matrix_units >= units
    });
    assert!(
        !gpus.is_empty(),
        "there is no GPU with matrix units of the kind {units:?}"
    );
    gpus
}

/// Some shapes of one form, on one device.
struct Trial {
    device: Device,
    target: Target,
    form: Form,
    cases: Vec<Case>,
}

impl Trial {
    /// The margin keeps aligned shapes aligned, and no others.
    fn new(
        device: &Device,
        target: Target,
        elem: Elem,
        transposed: [bool; 2],
        fused: bool,
        shapes: &[[usize; 3]],
    ) -> Self {
        let aligned = shapes[0].iter().all(|extent| extent.is_multiple_of(8));
        let form = Form {
            elem,
            transposed,
            margin: if aligned { 8 } else { 3 },
            fused,
        };
        let case = |&extents| Case::new(form, extents, target.precision == Precision::Tf32);
        Self {
            device: device.clone(),
            cases: shapes.iter().map(case).collect(),
            target,
            form,
        }
    }

    fn resolve(&self, settings: &str) -> Profile {
        let settings = settings.parse().unwrap();
        templates::resolve(&settings, &self.cases[0].nest, &self.target).unwrap()
    }

    /// Checks a profile on each shape that it fits.
    fn check(&self, profile: &Profile) {
        let mut modules = HashMap::<String, Arc<Module>>::new();
        for case in &self.cases {
            let Ok(routine) = templates::build(profile, &case.nest, &self.target) else {
                continue;
            };
            // SAFETY: the source is the print of the routine.
            let compile =
                |source: &String| unsafe { self.device.compile_source(&routine, source.clone()) };
            let module = modules
                .entry(print(&routine, &self.target))
                .or_insert_with_key(|source| compile(source).unwrap());
            if let Err(fault) = case.check(&self.device, module) {
                let extents = [case.nest.rows, case.nest.cols, case.nest.depth];
                let (device, form) = (&self.device, self.form);
                panic!("{device:?}, {profile}, {form:?}, {extents:?}: {fault}");
            }
        }
        assert!(!modules.is_empty(), "{profile} fits no shape");
    }

    /// Checks one profile of a template's space, chosen by the form alone. Says whether it has one.
    fn check_sample(&self, template: &str) -> bool {
        let mut space = templates::space(&self.cases[0].nest, &self.target);
        space.retain(|profile| profile.template == template);
        let seed = format!("{:?}", self.form)
            .bytes()
            .fold(0, |seed: u64, byte| seed.rotate_left(5) ^ u64::from(byte));
        let profile = fastrand::Rng::with_seed(seed).choice(&space);
        profile.inspect(|profile| self.check(profile)).is_some()
    }
}

/// Elements, transposes, whether the epilogue is fused, shapes, and settings.
type Row = (Elem, [bool; 2], bool, &'static [[usize; 3]], &'static str);

fn check_rows(device: &Device, target: &Target, rows: &[Row]) {
    for &(elem, transposed, fused, shapes, settings) in rows {
        if elem != Elem::F64 || target.fp64 {
            let trial = Trial::new(device, target.clone(), elem, transposed, fused, shapes);
            trial.check(&trial.resolve(settings));
        }
    }
}

#[test]
fn panels_multiply_on_cpus() {
    let rows: [Row; 5] = [
        (
            Elem::F32,
            NN,
            true,
            RAGGED,
            "tile_rows=64,tile_cols=64,tile_depth=32,splits=1",
        ),
        (
            Elem::F64,
            TT,
            false,
            RAGGED,
            "tile_rows=20,tile_cols=24,tile_depth=50,panel_rows=3,panel_vectors=3,width=4,splits=1",
        ),
        (Elem::Bf16, NT, true, DEEP_RAGGED, "tile_depth=64,splits=5"),
        (Elem::I32, TN, false, RAGGED, "splits=1"),
        (Elem::U64, NN, false, DEEP_ALIGNED, "tile_depth=64,splits=2"),
    ];
    let mut cpus = devices::compiling();
    cpus.retain(|device| device.info().target.is_cpu());
    devices::expect_opencl(!cpus.is_empty(), "a CPU under OpenCL");
    for device in &cpus {
        check_rows(device, &device.info().target, &rows);
    }
}

/// A CPU runs these kernels too, though slowly.
#[test]
fn simt_multiplies_on_any_device() {
    let rows: [Row; 5] = [
        (
            Elem::F32,
            NN,
            true,
            ALIGNED,
            "tile_rows=32,tile_cols=32,tile_depth=8,lane_rows=4,lane_cols=4,splits=1",
        ),
        (
            Elem::F32,
            TT,
            false,
            RAGGED,
            "tile_rows=64,tile_cols=16,tile_depth=4,lane_rows=8,lane_cols=2,splits=1",
        ),
        (
            Elem::F64,
            NT,
            true,
            DEEP_RAGGED,
            "tile_rows=16,tile_cols=16,tile_depth=8,lane_rows=2,lane_cols=2,splits=37",
        ),
        (
            Elem::F16,
            TN,
            false,
            DEEP_ALIGNED,
            "tile_rows=32,tile_cols=4,tile_depth=8,lane_rows=2,lane_cols=1,splits=3",
        ),
        (
            Elem::I64,
            NN,
            false,
            RAGGED,
            "tile_rows=16,tile_cols=32,tile_depth=4,lane_rows=2,lane_cols=4,splits=1,repack_left=1,repack_right=1",
        ),
    ];
    let compiling = devices::compiling();
    devices::expect_opencl(!compiling.is_empty(), "a device that compiles kernels");
    for device in compiling {
        let target = Target {
            processor: Processor::Gpu,
            vector_bytes: 16,
            ..device.info().target.clone()
        };
        check_rows(&device, &target, &rows);
    }
}

/// Samples a template's space on each GPU that it serves, for every layout and kind of shape.
fn sample_on_gpus(template: &str, units: MatrixUnits, elem: Elem, tf32: bool) {
    let kinds = [RAGGED, ALIGNED, DEEP_RAGGED, DEEP_ALIGNED];
    let checked = AtomicUsize::new(0);
    for device in gpus(units) {
        let target = Target {
            precision: Precision::allowing(tf32, false),
            ..device.info().target.clone()
        };
        if elem == Elem::F64 && !target.fp64 {
            say(&format!("skipping {template} on {elem} for {device:?}"));
            continue;
        }
        std::thread::scope(|scope| {
            for (n, transposed) in [NN, NT, TN, TT].into_iter().enumerate() {
                for (kind, shapes) in kinds.into_iter().enumerate() {
                    let fused = elem.is_float() && (n + kind) % 2 == 0;
                    let (device, target, checked) = (&device, target.clone(), &checked);
                    scope.spawn(move || {
                        let trial = Trial::new(device, target, elem, transposed, fused, shapes);
                        checked.fetch_add(trial.check_sample(template).into(), Ordering::Relaxed)
                    });
                }
            }
        });
    }
    assert!(
        checked.into_inner() > 0,
        "no GPU has a profile of {template} for {elem}"
    );
}

#[test]
#[ignore = "needs a GPU"]
fn simt_multiplies_on_gpus() {
    for elem in [Elem::F32, Elem::F64, Elem::I32] {
        sample_on_gpus("simt", MatrixUnits::None, elem, false);
    }
}

#[test]
#[ignore = "needs a CUDA GPU of sm_80 or later"]
fn mma_multiplies_on_gpus() {
    for elem in [Elem::F64, Elem::F32, Elem::F16, Elem::Bf16] {
        sample_on_gpus("mma", MatrixUnits::Warp, elem, elem == Elem::F32);
    }
}

#[test]
#[ignore = "needs a CUDA GPU of sm_90"]
fn wgmma_multiplies_on_gpus() {
    for elem in [Elem::F32, Elem::F16, Elem::Bf16] {
        sample_on_gpus("wgmma", MatrixUnits::Warpgroup, elem, elem == Elem::F32);
    }
}

/// With few units, each group of the persistent grid takes many pieces.
#[test]
#[ignore = "needs a CUDA GPU of sm_90"]
fn wgmma_groups_take_pieces_in_turn() {
    let rows: [Row; 4] = [
        (
            Elem::Bf16,
            NN,
            true,
            ALIGNED,
            "template=wgmma,tile_rows=64,tile_cols=64,consumers=1,stages=2,cluster=1,splits=1",
        ),
        (
            Elem::F16,
            TT,
            false,
            ALIGNED,
            "template=wgmma,tile_rows=64,tile_cols=128,consumers=1,stages=3,cluster=2,splits=1",
        ),
        (
            Elem::Bf16,
            TN,
            true,
            DEEP_ALIGNED,
            "template=wgmma,tile_rows=128,tile_cols=256,consumers=2,stages=4,cluster=2,splits=23",
        ),
        (
            Elem::F16,
            NT,
            true,
            RAGGED,
            "template=wgmma,tile_rows=256,tile_cols=128,consumers=2,stages=4,cluster=1,splits=1",
        ),
    ];
    for device in &gpus(MatrixUnits::Warpgroup) {
        let target = Target {
            units: 2,
            ..device.info().target.clone()
        };
        check_rows(device, &target, &rows);
    }
}

/// On six units these shapes narrow their tiles to many widths, and 16-bit results leave in whole boxes and in parts.
#[test]
#[ignore = "needs a CUDA GPU of sm_90"]
fn wgmma_tiles_narrow_to_fill_the_last_wave() {
    const SHAPES: &[[usize; 3]] = &[
        [200, 408, 264],
        [256, 472, 320],
        [130, 600, 272],
        [250, 712, 264],
        [256, 1000, 264],
    ];
    let rows: [Row; 4] = [
        (
            Elem::F16,
            NT,
            false,
            SHAPES,
            "template=wgmma,tile_rows=128,tile_cols=256,consumers=2,stages=4,cluster=2,splits=1",
        ),
        (
            Elem::Bf16,
            NT,
            true,
            SHAPES,
            "template=wgmma,tile_rows=128,tile_cols=256,consumers=2,stages=4,cluster=1,splits=1",
        ),
        (
            Elem::Bf16,
            TN,
            false,
            SHAPES,
            "template=wgmma,tile_rows=256,tile_cols=128,consumers=2,stages=3,cluster=1,splits=1",
        ),
        (
            Elem::F16,
            TT,
            false,
            SHAPES,
            "template=wgmma,tile_rows=128,tile_cols=192,consumers=2,stages=4,cluster=2,splits=1",
        ),
    ];
    for device in &gpus(MatrixUnits::Warpgroup) {
        let target = Target {
            units: 6,
            ..device.info().target.clone()
        };
        check_rows(device, &target, &rows);
    }
}
