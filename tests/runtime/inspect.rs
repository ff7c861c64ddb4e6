//! Outlines, arrays of any type, and the agreement of all the ways of looking at a program.

use std::fs;

use vcl::inspect::{Known, Placeholder, Statements, VirtualDevice};
use vcl::{
    ArrayType, Backend, Device, Dialect, DynArray, ElementType, Error, Layout, Tuning, internal,
};

use crate::support::{alone, compiling, devices};

fn floats(shape: &[usize], layout: Layout) -> ArrayType {
    ArrayType::new(ElementType::F32, shape, layout)
}

fn array(device: &Device, array_type: &ArrayType, elements: &[f32]) -> DynArray {
    let mut array = DynArray::zeros(device, array_type).unwrap();
    let bytes = Vec::from_iter(elements.iter().flat_map(|element| element.to_ne_bytes()));
    array.copy_from_bytes(&bytes).unwrap();
    array
}

/// The profiles that the headings of a source name.
fn profiles_in(source: &str) -> Vec<&str> {
    let lines = source.lines();
    Vec::from_iter(lines.filter_map(|line| line.get(line.find("template=")?..)))
}

#[test]
fn an_outline_is_inferred_and_then_run() -> vcl::Result<()> {
    let statements = Statements::parse("y = a * A[k.., ..] * x; sum(y)")?;
    let names = statements.operands().map(|used| (used.name, used.created));
    assert!(names.eq([("y", true), ("a", false), ("A", false), ("x", false)]));
    assert!(statements.indices().eq(["k"]));

    let untyped = |shape: &[usize]| Known::Untyped {
        shape: shape.to_vec(),
        fractional: false,
    };
    let matrix = Known::Typed(ElementType::F32, vec![3, 2]);
    let types = statements.infer(&[Known::Nothing, untyped(&[]), matrix, untyped(&[2])], &[1])?;
    assert_eq!(
        Vec::from_iter(types.iter().map(ToString::to_string)),
        ["f32:2", "f32", "f32:3x2", "f32:2"]
    );

    let (vector, matrix) = (&types[0], floats(&[3, 2], Layout::ColMajor));
    let placeholders = [
        vector.clone().into(),
        10.0f32.into(),
        matrix.clone().into(),
        vector.clone().into(),
    ];
    let outline = statements.outline(&placeholders, &[1])?;
    assert_eq!(
        outline.results(),
        [("result".into(), floats(&[], Layout::RowMajor))]
    );
    for device in devices() {
        let mut y = DynArray::zeros(device, vector)?;
        let A = array(device, &matrix, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
        let x = array(device, vector, &[1.0, 1.0]);
        assert_eq!(A.array_type(), matrix);
        let program = outline.program(device, [(&mut y).into(), (&A).into(), (&x).into()])?;
        assert_eq!(
            program.evaluate()?.remove(0).into_scalar::<f32>()?.get()?,
            160.0
        );
        assert_eq!(y.into_vector::<f32>()?.to_vec()?, [70.0, 90.0]);
    }
    Ok(())
}

#[test]
fn operands_that_do_not_match_are_refused() -> vcl::Result<()> {
    let (host, vector) = (Device::host(), floats(&[2], Layout::RowMajor));
    let statements = Statements::parse("x += 1")?;
    let outline = |operands: &[Placeholder]| statements.outline(operands, &[]);
    assert!(matches!(outline(&[]), Err(Error::Operand(_))));
    assert!(matches!(outline(&[1.0f32.into()]), Err(Error::Operand(_))));
    let huge = floats(&[usize::MAX, 2], Layout::ColMajor);
    assert!(outline(&[huge.clone().into()]).is_err());
    assert!(matches!(
        DynArray::zeros(&host, &huge),
        Err(Error::OutOfMemory(_))
    ));

    let (outline, mut x) = (
        outline(&[vector.clone().into()])?,
        DynArray::zeros(&host, &vector)?,
    );
    assert!(matches!(outline.kernels(&host), Err(Error::Unsupported(_))));
    for operands in [
        vec![],
        vec![(&x).into()],
        vec![(&mut x).into(), (&mut x).into()],
    ] {
        assert!(matches!(
            outline.program(&host, operands),
            Err(Error::Operand(_))
        ));
    }
    for device in compiling() {
        let elsewhere = outline.program(device, [(&mut x).into()]);
        assert!(matches!(elsewhere, Err(Error::DeviceMismatch(_))));
    }

    assert!(matches!(x.copy_from_bytes(&[0; 7]), Err(Error::Shape(_))));
    let mask = ArrayType::new(ElementType::Bool, &[2], Layout::RowMajor);
    let mut mask = DynArray::zeros(&host, &mask)?;
    assert!(matches!(mask.copy_from_bytes(&[1, 2]), Err(Error::Type(_))));
    assert_eq!(mask.to_bytes()?, [0, 0]);
    Ok(())
}

#[test]
fn a_virtual_device_takes_the_most_particular_forced_profile() -> vcl::Result<()> {
    let vector = floats(&[4096], Layout::RowMajor);
    let outline = Statements::parse("x += 1")?.outline(&[vector.into()], &[])?;
    let mut device = VirtualDevice::new(Dialect::Cuda);
    for profile in [
        "vector.lanes=128",
        "vector.lanes=64",
        "lanes=32",
        "rows.lanes=16",
    ] {
        device.force(profile.parse()?);
    }
    assert!(
        outline
            .kernels_for(&device)?
            .source()
            .contains(",lanes=64,")
    );
    device.force("vector.width=3".parse()?);
    assert!(matches!(
        outline.kernels_for(&device),
        Err(Error::Profile(_))
    ));
    Ok(())
}

#[test]
fn explaining_stores_nothing_and_tells_what_then_runs() {
    alone(|| {
        let (devices, cache) = (Vec::from_iter(compiling()), tempfile::tempdir().unwrap());
        vcl::set_cache_dir(cache.path());
        let store = || fs::read(cache.path().join("tuning.sqlite")).ok();
        let types = [&[16][..], &[4096, 16]].map(|shape| floats(shape, Layout::RowMajor));
        let statements = Statements::parse("x = A.t() * (A * x)").unwrap();
        let outline = statements
            .outline(&types.clone().map(Placeholder::from), &[])
            .unwrap();
        for device in devices {
            let dialect = match device.backend() {
                Backend::Cuda => Dialect::Cuda,
                _ => Dialect::OpenCl,
            };
            device.set_tuning(Tuning::Predict);
            for forced in [None, Some("template=stream,unroll=1")] {
                forced.inspect(|profile| device.force(profile.parse().unwrap()));
                let mut x = array(device, &types[0], &[1.0; 16]);
                let A = array(device, &types[1], &vec![1.0; 4096 * 16]);
                let program = outline
                    .program(device, [(&mut x).into(), (&A).into()])
                    .unwrap();

                let before = store();
                let (explained, kernels) = (program.explain().unwrap(), outline.kernels(device));
                let profiles = explained.profiles();
                assert!(!profiles.is_empty() && store() == before);
                assert_eq!(profiles_in(kernels.unwrap().source()), profiles);
                assert_eq!(outline.explain(device).unwrap().profiles(), profiles);

                program.run().unwrap();
                assert_eq!(store() == before, forced.is_some());
                assert_eq!(
                    x.into_vector::<f32>().unwrap().to_vec().unwrap(),
                    [65536.0; 16]
                );
                let launched = |decision: &vcl_tuner::Decision| {
                    let modules = decision.nests().filter_map(|(_, it)| it?.module.as_ref());
                    Vec::from_iter(modules.map(|module| module.source())).join("\n")
                };
                let launched = internal::with_decision(&program, launched).unwrap();
                assert_eq!(profiles_in(&launched), profiles);
                assert_eq!(program.source(dialect).unwrap(), launched);
                assert_eq!(program.explain().unwrap().profiles(), profiles);
            }
        }
    });
}
