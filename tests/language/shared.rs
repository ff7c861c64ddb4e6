//! Functions that are defined once, for any program.

use vcl::{Device, Program, Result, Vector, program, vcl};

mod first {
    vcl::define! {
        fn helper(x) { x + 1 }
        /// Twice one more than `x`.
        pub fn apply(x) { 2 * helper(x) }
    }
}

mod second {
    use super::first::apply as inner;

    vcl::define! {
        // The name of the other module's private function means something else here.
        fn helper(x) { x .* x }
        pub(crate) fn apply(x, y) {
            let z = inner!(helper(x));
            (z, z + y)
        }
    }
}

#[test]
fn shared_functions_follow_rusts_paths() -> Result<()> {
    vcl::define!(fn negated(x) { -x });
    let mut x = Vector::from_slice(&Device::host(), &[0.5f32, -1.0])?;
    let (z, w) = vcl! {
        fn helper(x) { 100 * x }
        let (z, _) = second::apply!(x, 1);
        (z, helper(self::first::apply!(negated!(x))))
    }?;
    assert_eq!(
        (z.to_vec()?, w.to_vec()?),
        (vec![2.5, 4.0], vec![100.0, 400.0])
    );
    program!(< x = first::apply!(x) >)?.run()?;
    assert_eq!(x.to_vec()?, [3.0, 0.0]);
    Ok(())
}

#[test]
fn a_shared_function_gives_its_text() -> Result<()> {
    let mut x = Vector::from_slice(&Device::host(), &[1.0f32])?;
    let text = concat!(second::apply!(), "let (z, _) = apply(x, 0); x = z");
    Program::parse(text, [("x", (&mut x).into())])?.run()?;
    assert_eq!(x.to_vec()?, [4.0]);
    Ok(())
}
