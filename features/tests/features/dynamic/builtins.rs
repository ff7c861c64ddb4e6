//! Built-ins in scalar and vector form, against PoCL's.

use vcl_features::Language;
use vcl_features::dynamic::{Argument, Launch, Settings};

use super::peers::Pocl;
use super::{compile, run_on_ints};

const UNARY: &str = "acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cosh cospi degrees erf erfc exp exp10 \
    exp2 expm1 fabs floor lgamma log log10 log1p log2 logb radians rint round rsqrt sign sinh sinpi sqrt tanh tgamma trunc";
const BINARY: &str = "atan2 atan2pi copysign fdim fmax fmin fmod hypot maxmag minmag nextafter pow powr remainder step";
const TESTS: &str = "isequal(x,y) isnotequal(x,y) isgreater(x,y) isgreaterequal(x,y) isless(x,y) islessequal(x,y) \
    islessgreater(x,y) isordered(x,y) isunordered(x,y) isfinite(x) isinf(x) isnan(x) isnormal(x) signbit(x)";
/// `x`, `y` and `z` take any value, `a`, `b` and `c` only moderate ones, and `n` is a small integer.
/// PoCL 3.1 gets the sine of a small lane wrong beside an infinite one, so that takes `a`.
const REAL: &str = "sin(a) cos(a) tan(a) fma(x,y,z) mad(a,b,c) mix(a,b,0.25f) clamp(a,-1.5f,2.0f) max(a,b) min(a,0.5f) smoothstep(-3.0f,4.0f,a) \
    ldexp(x,n) pown(x,n) rootn(x,n) tanpi(a/64) TO(ilogb(a)) (fract(a,&t)+2*t) (modf(a,&t)+2*t) (sincos(a,&t)+2*t) \
    frexp(a,&n) (frexp(a,&n),TO(n)) remquo(a,b,&n) (remquo(a,b,&n),TO(n%8)) lgamma_r(a,&n) bitselect(a,b,c) \
    select(a,b,isless(a,c)) dot(a,b) length(a) distance(a,b) normalize(a) TO(CAST(int,_rte)(a)) TO(CAST(int,_rtp)(a)) \
    TO(CAST(int,_rtn)(a)) TO(CAST(uchar,_sat)(40*a)) TO(CAST(short,_sat_rte)(9000*a))";
const INTEGER: &str = "TO(abs(x)) TO(abs_diff(x,y)) add_sat(x,y) sub_sat(x,y) hadd(x,y) rhadd(x,y) clamp(x,min(y,z),max(y,z)) \
    clz(x) popcount(x) mad_hi(x,y,z) mad_sat(x,y,z) mul_hi(x,y) rotate(x,y) bitselect(x,y,z) select(x,y,z) \
    TO(CAST(char,_sat)(x)) TO(CAST(uint,_sat)(x)) TO(CAST(ushort,)(x)) any(CAST(int,)(x)) all(CAST(int,)(x)) \
    TO(CAST(int,_sat)(CAST(float,)(x))) TO(upsample(CAST(char,)(x),CAST(uchar,)(y))) \
    TO(mad24(CAST(int,)(CAST(short,)(x)),(I)3,CAST(int,)(y)>>9)) TO(mul24(CAST(int,)(CAST(short,)(x)),(I)-5))";

const SPECIAL: [f64; 16] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.3,
    -0.7,
    0.5,
    2.5,
    -3.5,
    2.0,
    -3.0,
    17.25,
    1e-20,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];
const MODERATE: [f64; 8] = [0.375, -0.625, 1.5, -2.5, 2.75, -5.125, 0.5, 9.25];
/// Each work-item takes a different pair of 16 values.
const ITEMS: usize = 256;

/// A kernel that stores each expression, in the element type `scalar` with `lanes` lanes.
struct Sweep {
    scalar: &'static str,
    lanes: usize,
    bytes: usize,
    expressions: Vec<String>,
}

impl Sweep {
    fn is_real(&self) -> bool {
        matches!(self.scalar, "float" | "double")
    }

    fn source(&self) -> String {
        let width = if self.lanes == 1 {
            String::new()
        } else {
            self.lanes.to_string()
        };
        let pasted = if self.lanes == 1 {
            String::new()
        } else {
            format!("{width}##")
        };
        let stores = self
            .expressions
            .iter()
            .enumerate()
            .map(|(k, each)| format!("n = m; out[{k} * {ITEMS} + i] = (T)({each});\n"));
        format!(
            "#define CAST(type, mode) convert_##type##{pasted}mode
            #define TO convert_{scalar}{width}
            typedef {scalar}{width} T;
            typedef int{width} I;
            kernel void sweep(global const T* in, global T* out) {{
                int i = get_global_id(0);
                in += 6 * i;
                T x = in[0], y = in[1], z = in[2], a = in[3], b = in[4], c = in[5], t;
                I m = (I)(i / 16 - 8), n;
                {stores}
            }}",
            scalar = self.scalar,
            stores = stores.collect::<String>(),
        )
    }

    fn input(&self) -> Vec<u8> {
        let top = 1u64 << (8 * self.bytes - 1);
        let element = |index: usize| {
            let (lane, operand, item) = (
                index % self.lanes,
                index / self.lanes % 6,
                index / self.lanes / 6,
            );
            let pick = [item, item / 16, item * 7 + item / 16][operand % 3] + lane;
            let real = if operand < 3 {
                SPECIAL[pick % 16]
            } else {
                MODERATE[pick % 8]
            };
            let edges = [0, 1, 2, !0, top, top - 1, top + 1, 100];
            let bits = match self.scalar {
                "float" => (real as f32).to_bits().into(),
                "double" => real.to_bits(),
                _ => *edges
                    .get(pick % 16)
                    .unwrap_or(&(pick as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)),
            };
            bits.to_le_bytes().into_iter().take(self.bytes)
        };
        (0..ITEMS * 6 * self.lanes).flat_map(element).collect()
    }

    /// OpenCL allows its loosest functions 16 units in the last place; near a zero, the error is absolute.
    fn agree(&self, ours: &[u8], theirs: &[u8]) -> Result<(), String> {
        let (read, epsilon): (fn(&[u8]) -> f64, f64) = match self.bytes {
            _ if !self.is_real() => {
                return (ours == theirs)
                    .then_some(())
                    .ok_or_else(|| format!("{ours:x?}, not {theirs:x?}"));
            }
            4 => (
                |bytes| f32::from_le_bytes(bytes.try_into().unwrap()).into(),
                f32::EPSILON.into(),
            ),
            _ => (
                |bytes| f64::from_le_bytes(bytes.try_into().unwrap()),
                f64::EPSILON,
            ),
        };
        let (a, b) = (read(ours), read(theirs));
        let close = b.is_finite() && (a - b).abs() <= 16.0 * epsilon * b.abs().max(1.0);
        (a == b || a.is_nan() && b.is_nan() || close)
            .then_some(())
            .ok_or_else(|| format!("{a}, not {b}"))
    }

    fn differences(&self) -> Vec<String> {
        let source = self.source();
        let pocl = Pocl::build(&source);
        let launch = Launch::new(
            "sweep",
            [ITEMS as u64, 1, 1],
            [1; 3],
            vec![Argument::Buffer(0), Argument::Buffer(1)],
        );
        let row = ITEMS * self.lanes * self.bytes;
        let mut buffers = vec![self.input(), vec![0; self.expressions.len() * row]];
        let theirs = pocl.run(&launch, buffers.clone());
        compile(&source, Language::OpenCl)
            .run(&launch, &mut buffers, &Settings::default())
            .unwrap();
        let rows = self
            .expressions
            .iter()
            .zip(buffers[1].chunks(row).zip(theirs[1].chunks(row)));
        let first_difference = |(expression, (ours, theirs)): (&String, (&[u8], &[u8]))| {
            let mut pairs = ours
                .chunks(self.bytes)
                .zip(theirs.chunks(self.bytes))
                .enumerate();
            let (index, problem) =
                pairs.find_map(|(index, (a, b))| Some((index, self.agree(a, b).err()?)))?;
            Some(format!(
                "{}{} {expression} at element {index}: {problem}",
                self.scalar, self.lanes
            ))
        };
        rows.filter_map(first_difference).collect()
    }
}

fn check(types: &[(&'static str, usize, usize)], expressions: &[String]) {
    let sweep = |&(scalar, lanes, bytes)| {
        Sweep {
            scalar,
            lanes,
            bytes,
            expressions: expressions.to_vec(),
        }
        .differences()
    };
    let differences: Vec<_> = types.iter().flat_map(sweep).collect();
    assert!(differences.is_empty(), "{differences:#?}");
}

fn each(list: &str, pattern: &str) -> Vec<String> {
    list.split_whitespace()
        .map(|word| pattern.replace('@', word))
        .collect()
}

#[test]
fn real_functions_agree_with_pocl() {
    let expressions = [
        each(UNARY, "@(x)"),
        each(BINARY, "@(x,y)"),
        each(TESTS, "TO(@)"),
        each(REAL, "@"),
    ]
    .concat();
    check(
        &[("float", 1, 4), ("float", 4, 4), ("double", 2, 8)],
        &expressions,
    );
}

#[test]
fn integer_functions_agree_with_pocl() {
    check(
        &[
            ("char", 1, 1),
            ("ushort", 8, 2),
            ("int", 4, 4),
            ("uint", 1, 4),
            ("long", 1, 8),
            ("ulong", 2, 8),
        ],
        &each(INTEGER, "@"),
    );
}

#[test]
fn lanes_shuffle_and_division_never_traps() {
    let source = "kernel void k(global int* x) {
        int4 v = (int4)(10, 11, 12, 13) + x[0];
        vstore2(shuffle(v, (uint2)(7, 0)), 1, x);
        vstore2(shuffle2(v, 2 * v, (uint2)(5, 10)), 2, x);
        x[6] = 7 / x[0], x[7] = (INT_MIN + x[0]) / (x[1] - 1), x[8] = ((int2)(7, 7) % (int2)(x[0], 4)).y;
        x[9] = get_global_size(x[0] + 5) + get_local_id(x[0] + 3) + native_divide(6.0f, x[0] + 3) + half_recip(x[0] + 0.25f);
    }";
    let (_, out) = run_on_ints(&compile(source, Language::OpenCl), "k", [1, 1], 10).unwrap();
    assert_eq!(out[2..], [13, 10, 22, 12, 0, i32::MIN, 3, 7]);
}

#[test]
fn lengths_hold_where_their_squares_are_out_of_range() {
    let source = "kernel void k(global int* x) {
        float2 sides = (float2)(3, 4) + x[0];
        double2 wide = convert_double2(sides);
        x[1] = length(sides * 0x1p100f) * 0x1p-100f, x[2] = length(sides * 0x1p-100f) * 0x1p100f;
        x[3] = length(wide * 0x1p900) * 0x1p-900, x[4] = length(wide * 0x1p-900) * 0x1p900;
        x[5] = isinf(length((float2)(NAN, INFINITY) + x[0]));
    }";
    let (_, out) = run_on_ints(&compile(source, Language::OpenCl), "k", [1, 1], 6).unwrap();
    assert_eq!(out[1..], [5, 5, 5, 5, 1]);
}

#[test]
fn printf_follows_c() {
    let source = r#"kernel void k(global int* x) {
        printf("%5d|%-5d|%05d|%+d|%.3u|%#x|%#o|%X|%hhd|%ld|%%|%c|%6.2s|\n", 42, 42, -42, 42, 7, 255, 8, 255, 200, -1L << 40, 'A', "text");
        printf("%f|%8.2f|%e|%G|%g|%#g|%a|%.1a|%f\n", 1.5f, -3.14159f, 12345.678, 1e-10, 100000.0, 1.0, 0.1, 1.96875, -INFINITY);
        printf("%v4hld|%#v2hhx|%.1v2hlf\n", (int4)(1, -2, 3, 4), (uchar2)(250, 1), (float2)(0.25f, 2));
    }"#;
    let (run, _) = run_on_ints(&compile(source, Language::OpenCl), "k", [1, 1], 1).unwrap();
    let expected = "   42|42   |-0042|+42|007|0xff|010|FF|-56|-1099511627776|%|A|    te|\n\
        1.500000|   -3.14|1.234568e+04|1E-10|100000|1.00000|0x1.999999999999ap-4|0x2.0p+0|-inf\n\
        1,-2,3,4|0xfa,0x1|0.2,2.0\n";
    assert_eq!(String::from_utf8_lossy(&run.printed), expected);
}
