//! Seeded fuzzing of the readers. `VCL_TEST_COUNT` sets the number of inputs.

use fastrand::Rng;
use vcl_syntax::Elem;

use super::{Given, parse};

const FRAGMENTS: &[&str] = &[
    "0",
    "1",
    "-1",
    "7",
    "65536",
    "4294967296",
    "18446744073709551615",
    "1e999",
    "nan",
    "-inf",
    "170141183460469231731687303715884105727",
    "[",
    "]",
    "(",
    ")",
    ",",
    ":",
    "x",
    "%",
    "\n",
    "\r",
    " ",
    "'",
    "é",
    ".",
    "true",
    "bf16",
    "symmetric",
    "skew-symmetric",
    "pattern",
    "array",
    ";",
    "\"",
];

fn mutate(sample: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for _ in 0..rng.u8(1..4) {
        let start = rng.usize(..=bytes.len());
        let mut cut = start..bytes.len().min(start + rng.usize(..3));
        let new = match rng.u8(..10) {
            0 => vec![rng.u8(..)],
            1 => Vec::new(),
            2 => bytes[start..].to_vec(),
            3 => {
                cut.end = bytes.len();
                Vec::new()
            }
            _ => rng.choice(FRAGMENTS).unwrap().as_bytes().to_vec(),
        };
        bytes.splice(cut, new);
    }
    bytes
}

/// Each input must be refused, or give just as many bytes as its shape says.
fn fuzz(samples: &[&[u8]], read: impl Fn(&[u8]) -> anyhow::Result<Given>) {
    let count = std::env::var("VCL_TEST_COUNT").map_or(2000, |count| count.parse().unwrap());
    let (mut rng, mut accepted) = (Rng::with_seed(1), 0);
    for _ in 0..count {
        let input = mutate(samples[rng.usize(..samples.len())], &mut rng);
        let Ok(given) = read(&input) else { continue };
        let elem = given.elem.or(rng.choice(Elem::NUMBERS)).unwrap();
        if let Ok(operand) = given.settle("x", elem, 0)
            && operand.array_type.count() < 10_000
            && let Ok(bytes) = operand.bytes()
        {
            let expected = operand.array_type.count() * elem.bytes();
            assert_eq!(bytes.len(), expected, "{}", input.escape_ascii());
            accepted += 1;
        }
    }
    assert!((1..count).contains(&accepted), "{accepted} were accepted");
}

#[test]
fn mutated_literals_and_shapes_are_read_or_refused() {
    let samples: &[&[u8]] = &[
        b"[[1, 2.5], [3, -4]]:col",
        b"u32:[1,2]",
        b"f64:3x2:col",
        b"[[[1, 2]], [[3, 4]]]",
        b"2bf16",
    ];
    fuzz(samples, |bytes| parse(&String::from_utf8_lossy(bytes)));
}

#[test]
fn mutated_files_are_read_or_refused() {
    let mut npy = Vec::new();
    vcl_files::arrays::write_npy(&mut npy, Elem::I32, &[2, 3], false, &[1; 24]).unwrap();
    let header = br#"{"w":{"dtype":"I16","shape":[2,1],"data_offsets":[0,4]}}"#;
    let safetensors = [&header.len().to_le_bytes()[..], header, &[1; 4]].concat();
    let samples: &[&[u8]] = &[
        b"%%MatrixMarket matrix coordinate real general\n% c\n2 3 2\n1 1 1.5\n2 3 -2e3\n",
        b"%%MatrixMarket matrix coordinate integer skew-symmetric\n3 3 2\n2 1 1\n2 1 7\n",
        b"%%MatrixMarket matrix array integer symmetric\n2 2\n1\n2\n3\n",
        b"%%MatrixMarket matrix array real skew-symmetric\n2 2\n0\n2\n0\n",
        b"Title\r\n;a;b\r\n0;1,5;\"2\"\r\n1;1.000,5;-3\r\n",
        b"# c\n1,2\n3,4\n",
        &npy,
        &safetensors,
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    fuzz(samples, |bytes| {
        // Mending the header's length lets most mutations reach the text behind it.
        let mut bytes = bytes.to_vec();
        if let Some(len) = bytes.len().checked_sub(34).filter(|_| bytes[0] == 0x93) {
            bytes[8..10].copy_from_slice(&(len as u16).to_le_bytes());
        }
        std::fs::write(&file, bytes)?;
        parse(file.path().to_str().unwrap())
    });
}
