//! The element functions, within their documented bounds over their whole range.

use fastrand::Rng;
use vcl_generator::{Binary, Elem, Unary};

use crate::case::{Case, Fill};
use crate::devices;
use crate::plain::Cell;
use crate::plain::function::{binary_definition, definition, near, real_functions, within};
use crate::runner::Runner;

const EDGES: &[f64] = &[
    0.0,
    0.5,
    1.0,
    1.5,
    2.0,
    2.5,
    3.0,
    1e-40,
    1e-20,
    87.0,
    100.0,
    709.0,
    730.0,
    8_388_609.0,
    1e30,
    f64::INFINITY,
    f64::NAN,
];

/// Every pair of edges with both signs, and then random numbers of several kinds in turn.
fn argument(elem: Elem, seed: usize, at: usize, which: usize) -> Cell {
    let edges = 2 * EDGES.len();
    if at < edges * edges {
        let edge = [at % edges, at / edges][which];
        return Cell::real(EDGES[edge / 2] * [1.0, -1.0][edge % 2]);
    }
    let mut rng = Rng::with_seed((seed << 32 | (2 * at + which)) as u64);
    let unit = rng.f64() * 2.0 - 1.0;
    Cell::real(match (at % 8, which, elem) {
        (0, _, Elem::F32) => f32::from_bits(rng.u32(..)).into(),
        (0, ..) => f64::from_bits(rng.u64(..)),
        // These reach where exponentials overflow and underflow.
        (1, _, Elem::F32) => unit * 160.0,
        (1, ..) => unit * 1100.0,
        // Logarithms are small here, so a large power magnifies their errors.
        (2, 0, _) => 1.0 + unit * 2f64.powi(rng.i32(-30..0)),
        (2, ..) => unit * 2f64.powi(rng.i32(0..32)),
        // Sines and cosines cancel here.
        (3, 0, _) => (unit * 2f64.powi(rng.i32(1..50))).round() * std::f64::consts::FRAC_PI_2,
        (4, 1, _) => (unit * 40.0).round(),
        _ => unit * 2f64.powi(rng.i32(-6..7)),
    })
}

fn value(cell: Cell) -> f64 {
    match cell {
        Cell::Real(value, _) => value,
        _ => f64::NAN,
    }
}

/// Unlike the plain evaluator, this follows the signs of zeros and overflow, since each
/// function takes an operand straight from memory.
fn check_functions(elem: Elem, count: usize, seed: usize) {
    let unary = real_functions().map(|op| {
        let (f, ulps) = definition(op);
        let f: Box<dyn Fn(f64, f64) -> f64> = Box::new(move |x, _| f(x));
        (format!("{}(x)", op.name()), f, ulps)
    });
    let binary = Binary::ALL.iter().filter_map(|&op| {
        let (f, ulps) = binary_definition(op)?;
        Some((format!("{}(x, y)", op.name()), Box::new(f) as _, ulps))
    });
    let mut functions: Vec<_> = unary.chain(binary).collect();
    functions.push(("x ./ y".into(), Box::new(|x, y| x / y), 0.0));
    let calls: Vec<_> = functions.iter().map(|it| it.0.as_str()).collect();
    let operands = format!("x:{count} y:{count}");
    let case = Case::new(&format!("({})", calls.join(", ")), elem, &operands)
        .with("x", |at| argument(elem, seed, at, 0))
        .with("y", |at| argument(elem, seed, at, 1));

    devices::each(|device| {
        let outcome = Runner::generic(device).run(&case);
        let values = outcome.unwrap_or_else(|error| panic!("{error}")).values;
        for ((call, f, ulps), results) in functions.iter().zip(&values[2..]) {
            for (at, &found) in results.cells.iter().enumerate() {
                let [x, y] = [0, 1].map(|k| value(values[k].cells[at]));
                let exact = f(x, y);
                let rounded = Cell::real(exact).stored(elem);
                let near = match call.starts_with("lgamma") {
                    true => near(Unary::Lgamma, x, elem).stored(elem),
                    false => within(&[exact], *ulps, elem).stored(elem),
                };
                let is_near = *ulps > 0.0 && near != Cell::Unknown && near.admits(found);
                // `relu` and `sign` promise no sign for a zero.
                let keeps_zero = x == 0.0 && exact == 0.0 && *ulps > 0.0;
                let flipped = keeps_zero && value(found).to_bits() != exact.to_bits();
                assert!(
                    (found == rounded || is_near) && !flipped,
                    "{call} in {elem} is {found} at x = {x:e}, y = {y:e}, not {rounded}"
                );
            }
        }
        Ok(())
    });
}

#[test]
fn in_single_precision() {
    check_functions(Elem::F32, 4001, 0);
}

#[test]
fn in_double_precision() {
    check_functions(Elem::F64, 4001, 0);
}

#[test]
#[ignore = "it takes minutes; `make accuracy` runs it"]
fn over_millions_of_arguments() {
    for seed in 1..=devices::setting("VCL_TEST_COUNT").unwrap_or(20) {
        check_functions(Elem::F32, 200_001, seed);
        check_functions(Elem::F64, 200_001, seed);
    }
}

#[test]
fn on_cpus_a_result_that_is_a_float_is_exact() {
    fn check<T: vcl::Float>(device: &vcl::Device) -> vcl::Result<()> {
        let vector = |f: fn(f64) -> f64| {
            let values = (0..=10).map(|n| T::from_f64(f(n.into())));
            vcl::Vector::from_slice(device, &Vec::from_iter(values))
        };
        let (n, twos) = (vector(|n| n)?, vector(|n| 2f64.powi(n as i32))?);
        let (threes, tens) = (
            vector(|n| 3f64.powi(n as i32))?,
            vector(|n| 10f64.powi(n as i32))?,
        );
        let exact = vcl::vcl!(all(
            (exp2(n) == twos) & (log2(twos) == n) & (exp10(n) == tens) & (log10(tens) == n)
                & (pow(3, n) == threes) & (pow(n .* n, 0.5) == n) & (hypot(3 * n, 4 * n) == 5 * n)
        ))?;
        assert!(exact.get()?);
        Ok(())
    }
    devices::each(|device| match Runner::generic(device).target.is_cpu() {
        true => check::<f32>(device).and_then(|()| check::<f64>(device)),
        false => Ok(()),
    });
}

#[test]
fn on_integers_of_every_type() {
    let all = |x: &str, y: &str| {
        format!(
            "{x} + {y}, {x} - {y}, {x} .* {y}, {x} ./ {y}, pow({x}, {y}), -{x}, abs({x}), \
             sign({x}), relu({x}), clamp({x}, 1, {y}), select({x} < {y}, {x}, 7), \
             {x} % {y}, {x} & {y}, {x} | {y}, {x} ^ {y}, !{x}, {x} << {y}, {x} >> {y}, is_finite({x})"
        )
    };
    let pairs = [("a", "b"), ("c", "d"), ("e", "f"), ("g", "h")];
    let text = format!("({})", pairs.map(|(x, y)| all(x, y)).join(", "));
    let operands = "a:4099:i32 b:4099:i32 c:4099:u32 d:4099:u32 \
                    e:4099:i64 f:4099:i64 g:4099:u64 h:4099:u64";
    let case = Case::filled(&text, Elem::I32, operands, Fill::Wild);
    devices::each(|device| {
        Runner::generic(device).check(&case);
        Ok(())
    });
}

#[test]
fn casts_between_all_types() {
    let from = |name: &str| {
        Elem::NUMBERS
            .map(|to| format!("{name}_ as {to}"))
            .join(", ")
    };
    let names = Elem::NUMBERS.map(Elem::name);
    let text = format!("({})", names.map(from).join(", "));
    let operands = names.map(|name| format!("{name}_:257:{name}")).join(" ");
    let mut case = Case::filled(&text, Elem::F32, &operands, Fill::Wild);
    let edges = [
        2.5,
        -2.5,
        0.75,
        2049.0,
        3e9,
        -3e9,
        1e19,
        -1e19,
        1e30,
        f64::NAN,
    ];
    for name in ["f32_", "bf16_"] {
        case = case.with(name, |at| Cell::real(edges[at % edges.len()]));
    }
    devices::each(|device| {
        Runner::generic(device).check(&case);
        Ok(())
    });
}

#[test]
fn a_large_angle_does_not_disturb_its_neighbours() {
    devices::each(|device| {
        let angles = [1e-3f32, 1e10, 1e-20, f32::INFINITY].repeat(16);
        let x = vcl::Vector::from_slice(device, &angles)?;
        let (sin, cos, tan) = vcl::vcl!((sin(x), cos(x), tan(x)))?;
        let functions: [fn(f32) -> f32; 3] = [f32::sin, f32::cos, f32::tan];
        for (results, function) in [sin, cos, tan].iter().zip(functions) {
            for (found, &angle) in results.to_vec()?.iter().zip(&angles).step_by(2) {
                assert!(
                    (found / function(angle) - 1.0).abs() < 1e-6,
                    "{angle}: {found}"
                );
            }
        }
        Ok(())
    });
}
