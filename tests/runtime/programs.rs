//! Programs that are parsed, kept and run again.

use vcl::{Device, Dialect, ElementType, Error, Matrix, Operand, Program, Scalar, Vector};

use crate::support::devices;

#[test]
fn each_run_reads_what_the_operands_hold_then() -> vcl::Result<()> {
    for device in devices() {
        let mut x = Vector::from_slice(device, &[1.0f32, 2.0])?;
        let mut step = Scalar::new(device, 0.0f32)?;
        let program = vcl::program! {
            x += step * dot(x, x);
            x -= dot(x, x)
        }?;
        assert!(program.cost()?.launches >= 3, "too few to be replayed");
        let mut expected = [1.0f32, 2.0];
        for factor in [0.0, 0.25, 0.0, 0.5] {
            step.set(factor)?;
            x.copy_from_slice(&[1.0, 2.0])?;
            program.run()?;
            expected = [1.0, 2.0].map(|value| value + 5.0 * factor);
            let squares: f32 = expected.iter().map(|value| value * value).sum();
            expected = expected.map(|value| value - squares);
            assert_eq!(x.to_vec()?, expected);
        }
        drop(step);
        let _would_reuse_its_memory = Scalar::new(device, 100.0f32)?;
        x.copy_from_slice(&[1.0, 2.0])?;
        program.run()?;
        assert_eq!(x.to_vec()?, expected);
    }
    Ok(())
}

#[test]
fn closing_expressions_come_back_with_their_types() -> vcl::Result<()> {
    let A = Matrix::from_row_major(&Device::host(), 2, 2, &[1, 2, 3, 4])?;
    let operands = [
        ("A", (&A).into()),
        ("k", 1usize.into()),
        ("unused", true.into()),
    ];
    let program = Program::parse("(A[k, ..], sum(A), A > 2)", operands)?;
    let [row, total, mask] = program.evaluate()?.try_into().unwrap();
    assert_eq!(
        (mask.element_type(), mask.shape()),
        (ElementType::Bool, vec![2, 2])
    );
    assert_eq!(row.into_vector::<i32>()?.to_vec()?, [3, 4]);
    assert_eq!(
        mask.into_matrix::<bool>()?.to_vec()?,
        [false, false, true, true]
    );
    assert!(matches!(total.into_scalar::<f32>(), Err(Error::Type(_))));
    Ok(())
}

#[test]
fn bad_operands_are_named() -> vcl::Result<()> {
    let mut x = Vector::<f32>::zeros(&Device::host(), 2)?;
    let (shared, target) = (Operand::from(&x), Operand::from(&mut x));
    let cases = [
        ("x = 2 *", vec![], "2 *"),
        (
            "x = y",
            vec![("x", target.clone())],
            "no operand is given for `y`",
        ),
        ("x = 1", vec![("x", shared.clone())], "`x` is a target"),
        (
            "x",
            vec![("x", shared.clone()), ("x", target)],
            "`x` is given twice",
        ),
        (
            "x[k]",
            vec![("x", shared.clone()), ("k", 1.0.into())],
            "`k` is an index",
        ),
        ("a * x", vec![("x", shared), ("a", 1.0f64.into())], "f64"),
    ];
    for (text, operands, expected) in cases {
        let error = Program::parse(text, operands).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    Ok(())
}

#[test]
fn any_device_prints_both_dialects() -> vcl::Result<()> {
    for device in devices() {
        let mut x = Vector::from_slice(device, &[1.0f32])?;
        let program = vcl::program!(x = 2.0 * x)?;
        assert!(program.source(Dialect::Cuda)?.contains("__global__"));
        assert!(program.source(Dialect::OpenCl)?.contains("__kernel"));
        assert_eq!(x.to_vec()?, [1.0]);
    }
    Ok(())
}
