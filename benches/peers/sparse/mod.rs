//! Sparse products beside cuSPARSE or SciPy, by default and in each format that can be forced.
//!
//! A case is named `MATRIX TYPE WORK`, as in `sparse-large/cuda:0/R-MAT f32 product/vcl default`. Its
//! operands are not rotated: a large matrix overflows the caches, and a real one is meant to stay in them.

mod clock;
mod contest;
mod cusparse;
mod matrices;
mod scipy;
mod work;

use std::cell::LazyCell;

use regex::Regex;
use vcl::Device;

use self::contest::Contest;
use self::cusparse::Cusparse;
use self::matrices::Source;
use crate::Result;
use crate::harness::Harness;

/// Criterion's flags that take no value.
const SWITCHES: [&str; 4] = ["--bench", "--noplot", "--quiet", "--verbose"];

/// Criterion's filter, or `None` if it is only to list or test the benchmarks.
fn filter() -> Result<Option<Regex>> {
    let arguments = Vec::from_iter(std::env::args());
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    if !has("--bench") || has("--list") || has("--test") {
        return Ok(None);
    }
    let is_value_of = |before: &str| {
        before.starts_with('-') && !before.contains('=') && !SWITCHES.contains(&before)
    };
    let given = arguments
        .windows(2)
        .find(|pair| !pair[1].starts_with('-') && !is_value_of(&pair[0]));
    Ok(Some(Regex::new(given.map_or("", |pair| &pair[1]))?))
}

/// Times every device on one matrix before the next is made. Returns what vcl failed at.
pub fn run(harness: &mut Harness, devices: &[Device]) -> Result<Vec<String>> {
    let Some(filter) = filter()? else {
        return Ok(Vec::new());
    };
    let open = |device| {
        LazyCell::new(move || {
            Cusparse::open(device)
                .inspect_err(|error| eprintln!("skipped: cuSPARSE: {error}"))
                .ok()?
        })
    };
    let (peers, mut failures) = (Vec::from_iter(devices.iter().map(open)), Vec::new());
    for source in Source::all()? {
        let matrix = LazyCell::new(|| source.make().expect("the matrix can be read"));
        let mut contest = Contest {
            harness,
            filter: &filter,
            source: &source,
            failures: &mut failures,
        };
        let doubles = LazyCell::new(|| work::Host::new(matrix.clone()));
        let singles = LazyCell::new(|| work::Host::new(matrix.cast::<f32>()));
        for (device, peer) in devices.iter().zip(&peers) {
            contest.run(device, &|| peer.as_ref(), &|| &*doubles);
            contest.run(device, &|| peer.as_ref(), &|| &*singles);
        }
    }
    Ok(failures)
}
