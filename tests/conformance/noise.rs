//! `uniform` and `normal`.

use vcl::{Device, Vector, vcl};
use vcl_generator::plan::Fusion;
use vcl_generator::program::Expr;
use vcl_generator::{Binary, Elem, Number, Storage, Target, bind, plan};
use vcl_runtime::Launches;
use vcl_syntax::Origin;

use crate::agree::agree;
use crate::case::Case;
use crate::devices::each;

#[test]
fn random_numbers_agree_with_the_plain_evaluator() {
    let text = "(uniform(5, 7, seed) + A, uniform(35, 1) as f64, uniform(35, 2) as f16, normal(35, seed), \
                    normal(35, 3) as f64, normal(35, 4) as bf16, |i in 0..3| uniform(seed + i as u64))";
    agree([Case::new(text, Elem::F32, "A:5x7 seed:number:u64")]);
}

#[test]
fn the_seed_zero_starts_with_the_published_block() {
    each(|device| {
        let mut x = Vector::<f32>::zeros(device, 4)?;
        vcl!(x = uniform(4, 0))?;
        let words = [0x6627_e8d5u32, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8];
        assert_eq!(
            x.to_vec()?,
            words.map(|word| (word >> 8) as f32 / 16_777_216.0)
        );
        Ok(())
    });
}

#[test]
fn a_random_value_is_the_same_in_all_its_uses() {
    let texts = [
        "let r = uniform(3, 7); (r - r, A + as_rows(r))",
        "let r = uniform(3, 7); (A * r, r[1..], r[..;-1], reshape(r, 1, 3))",
    ];
    agree(texts.map(|text| Case::new(text, Elem::F32, "A:40x3")));
}

#[test]
fn the_moments_are_right() {
    each(|device| {
        let (mut z, seed) = (Vector::<f32>::zeros(device, 100_000)?, 11);
        let (mean, variance, tail, flat) = vcl! {
            z = normal(100_000, seed);
            (mean(z), var(z), mean((z > 1.96) as f32), var(uniform(100_000, seed)))
        }?;
        // Each bound is about four standard errors.
        assert!(mean.get()?.abs() < 0.013);
        assert!((variance.get()? - 1.0).abs() < 0.018);
        assert!((tail.get()? - 0.025).abs() < 0.002);
        assert!((flat.get()? - 1.0 / 12.0).abs() < 0.001);
        Ok(())
    });
}

/// No seed is known to give these bits, so they are put in the generator's place.
#[test]
fn the_extreme_bits_give_values_in_range() -> Result<(), Box<dyn std::error::Error>> {
    let host = Device::host();
    for (elem, bits) in ["f16", "bf16", "f32", "f64"]
        .into_iter()
        .flat_map(|it| [(it, 0), (it, -1)])
    {
        let text = format!(
            "let u = uniform(1, 0) as {elem}; \
             all((u >= 0) & (u < 1)) & all(is_finite(normal(2, 0) as {elem}))"
        );
        let mut program = bind::bind(&vcl_syntax::parse(&text, Origin::Text)?, &[], &[], &[])?;
        for node in &mut program.nodes {
            if let Expr::Binary(Binary::Philox, ..) = node.expr {
                node.expr = Expr::Constant(Number::from_i128(Elem::U64, bits));
            }
        }
        let plan = plan(&program, &Target::opencl_gpu(), Fusion::Resident);
        let mut launches = Launches::new(host.runtime(), &plan.temporaries);
        // SAFETY: the nests are the planner's.
        launches.push_steps(&plan, |it, step| unsafe {
            it.push_host(&plan.steps[step].nest)
        })?;
        let (result, mut holds) = (host.runtime().alloc(1)?, [0]);
        // SAFETY: the result is the only storage.
        unsafe { launches.enqueue(|_: Storage| &result, &[]) }?;
        result.read(0, &mut holds)?;
        assert_eq!(holds, [1], "{elem} from the bits {bits}");
    }
    Ok(())
}
