//! Programs from text, and NVRTC.

use std::io::Write;

use vcl_features::Nvrtc;
use vcl_generator::bind::{self, Described, Operand};
use vcl_generator::plan::Fusion;
use vcl_generator::{Elem, Nest, Plan, Program, Shape, Storage, Target, View};
use vcl_syntax::Origin;

/// Binds statements to operands such as `A=f32:64x32:col x=f32:32 s=f32`.
/// Targets that are left out are created.
pub fn program(text: &str, operands: &str) -> Program {
    let tree = vcl_syntax::parse(text, Origin::Text).unwrap();
    let given = |name: &str| {
        operands
            .split_whitespace()
            .find_map(|operand| operand.strip_prefix(name)?.strip_prefix('='))
    };
    let describe = |name: &str| {
        let Some(description) = given(name) else {
            return Described::Missing;
        };
        let mut fields = description.split(':');
        let elem = Elem::from_name(fields.next().unwrap()).unwrap();
        let extents: Vec<_> = fields
            .next()
            .into_iter()
            .flat_map(|shape| shape.split('x'))
            .map(|n| n.parse().unwrap())
            .collect();
        Described::Typed(elem, Shape::of(&extents))
    };
    let described: Vec<_> = tree
        .operands
        .iter()
        .map(|operand| describe(&operand.name))
        .collect();
    let view = |(index, (elem, shape, _))| {
        let mut view = View::dense(Storage::Operand(index), elem, shape);
        if given(&tree.operands[index].name)
            .is_some_and(|description| description.ends_with(":col"))
        {
            view.strides[..2].copy_from_slice(&[1, view.shape.extents()[0]]);
        }
        Operand::View(view)
    };
    let views: Vec<_> = bind::infer(&tree, &described, &[])
        .unwrap()
        .into_iter()
        .enumerate()
        .map(view)
        .collect();
    bind::bind(&tree, &views, &[], &[]).unwrap()
}

pub fn plan(text: &str, operands: &str) -> Plan {
    vcl_generator::plan(
        &program(text, operands),
        &Target::opencl_gpu(),
        Fusion::Resident,
    )
}

/// The one nest of a program that fuses whole.
pub fn nest(text: &str, operands: &str) -> Nest {
    let mut plan = plan(text, operands);
    assert_eq!(plan.steps.len(), 1, "{text}");
    plan.steps.remove(0).nest
}

/// The nest that a program starts with.
pub fn first_nest(text: &str, operands: &str) -> Nest {
    plan(text, operands).steps.remove(0).nest
}

/// NVRTC, or `None` with a notice if it is missing and `VCL_NVRTC` does not promise it.
pub fn nvrtc() -> Option<Nvrtc> {
    match Nvrtc::load() {
        Ok(nvrtc) => Some(nvrtc),
        Err(error) if ["VCL_NVRTC", "VCL_REQUIRE"].map(std::env::var_os) == [None, None] => {
            let _ = writeln!(std::io::stderr(), "skipped: {error}");
            None
        }
        Err(error) => panic!("{error}"),
    }
}
