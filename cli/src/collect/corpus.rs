//! Programs to collect timings of, and the seeded shapes that they are tried at.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use vcl_generator::plan::Fusion;
use vcl_generator::{Group, Target, plan};

use crate::statements::StatementArgs;

const MAX_BYTES: u64 = 1 << 20;

/// The benchmarks' extents, in rising order, which training must not see.
const RESERVED: [[u64; 3]; 19] = [
    [1, 1, 1 << 24],
    [1, 1, 1 << 26],
    [1, 7, 1 << 22],
    [1, 64, 1 << 18],
    [1, 64, 1 << 20],
    [1, 256, 1 << 18],
    [1, 1024, 1024],
    [1, 2047, 2049],
    [1, 4096, 4096],
    [1, 4096, 11008],
    [1, 8191, 8193],
    [1, 8192, 8192],
    [16, 4096, 4096],
    [64, 64, 1 << 18],
    [64, 8192, 8192],
    [256, 256, 256],
    [1024, 1024, 1024],
    [4095, 4097, 4099],
    [4096, 4096, 4096],
];

pub struct Corpus {
    pub lines: Vec<Line>,
}

/// `STATEMENTS @ OPERAND...`, where a shape may have M, N and K for extents.
pub struct Line {
    /// Counting from 1.
    pub number: usize,
    pub statements: String,
    operands: Vec<(String, String)>,
}

impl Corpus {
    pub fn built_in() -> Result<Self> {
        Self::parse(include_str!("corpus.txt"))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let mut text = String::new();
            std::fs::File::open(path)?
                .take(MAX_BYTES + 1)
                .read_to_string(&mut text)?;
            ensure!(
                text.len() as u64 <= MAX_BYTES,
                "a corpus may have at most 1 MiB"
            );
            Self::parse(text.trim_start_matches('\u{feff}'))
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let numbered = (1..).zip(text.lines().map(str::trim));
        let programs = numbered.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let parse = |(number, line)| {
            Line::parse(number, line)
                .with_context(|| format!("line {number}: expected STATEMENTS @ NAME=VALUE..."))
        };
        let lines = programs.map(parse).collect::<Result<Vec<_>>>()?;
        ensure!(!lines.is_empty(), "there is no program in it");
        Ok(Self { lines })
    }
}

/// The pieces of an operand's value, with the separators of a shape after them.
fn pieces(value: &str) -> impl Iterator<Item = (&str, &str)> {
    value.split_inclusive([':', 'x']).map(|piece| {
        let word = piece.trim_end_matches([':', 'x']);
        (word, &piece[word.len()..])
    })
}

impl Line {
    fn parse(number: usize, line: &str) -> Option<Self> {
        let (statements, operands) = line.split_once('@')?;
        let operand = |text: &str| {
            text.split_once('=')
                .map(|(name, value)| (name.into(), value.into()))
        };
        Some(Self {
            number,
            statements: statements.trim().to_owned(),
            operands: operands
                .split_whitespace()
                .map(operand)
                .collect::<Option<_>>()?,
        })
    }

    /// The groups of its plans at each of `count` shapes.
    pub fn groups(&self, count: u32, seed: u64, target: &Target) -> Result<Vec<Group>> {
        let mut groups = Vec::new();
        for operands in self.draw(count, seed, target) {
            let statements = StatementArgs {
                statements: self.statements.clone(),
                operands,
                elem: None,
                seed: 0,
            };
            let bound = statements
                .bind()
                .with_context(|| format!("line {} of the corpus", self.number))?;
            let steps = plan(&bound.program, target, Fusion::Resident).steps;
            groups.extend(steps.into_iter().map(|step| step.group));
        }
        Ok(groups)
    }

    /// The operands at each of `count` shapes; once, if the line fixes its own.
    fn draw(&self, count: u32, seed: u64, target: &Target) -> Vec<Vec<(String, String)>> {
        let words = || self.operands.iter().flat_map(|(_, value)| pieces(value));
        let is_used = |letter: &&str| words().any(|(word, _)| word == *letter);
        let letters: Vec<_> = ["M", "N", "K"].into_iter().filter(is_used).collect();
        let mut random =
            Rng::with_seed(seed.wrapping_mul(1 << 20).wrapping_add(self.number as u64));
        let count = if letters.is_empty() { 1 } else { count };
        let operands = |turn: u32| {
            // Each shape has its own stretch of the range of sizes.
            let size = (f64::from(turn) + random.f64()) / f64::from(count);
            let extents = draw_extents(letters.len(), size, target, &mut random);
            let fill = |(word, separator): (&str, &str)| match letters
                .iter()
                .position(|each| *each == word)
            {
                Some(axis) => format!("{}{separator}", extents[axis]),
                None => format!("{word}{separator}"),
            };
            let operands = self.operands.iter();
            operands
                .map(|(name, value)| (name.clone(), pieces(value).map(fill).collect()))
                .collect()
        };
        (0..count).map(operands).collect()
    }
}

/// Extents for `rank` axes, whose product lies at `size`, from 0 to 1, in a range that suits the
/// device. Half are roughly square and the rest skinny; a third are odd and the rest round.
fn draw_extents(rank: usize, size: f64, target: &Target, random: &mut Rng) -> [u64; 3] {
    let (least, most) = match (rank, target.is_cpu()) {
        (3, true) => (20.0, 29.0),
        (3, false) => (22.0, 36.0),
        (_, true) => (15.0, 23.5),
        (_, false) => (14.0, 26.0),
    };
    let log_volume = least + size.powf(0.65) * (most - least);
    loop {
        let mut logs = vec![log_volume / rank.max(1) as f64; rank];
        if rank > 1 {
            let thinnest = if rank == 3 { 4.0 } else { 2.0 };
            let reach = if random.bool() {
                1.5
            } else {
                logs[0] - thinnest
            };
            let shift = random.f64() * reach;
            logs.iter_mut()
                .for_each(|log| *log += shift / (rank - 1) as f64);
            logs[0] -= shift * rank as f64 / (rank - 1) as f64;
            if rank == 3 {
                let skew = random.f64().powi(2) * (logs[1] - thinnest).min(4.0);
                (logs[1], logs[2]) = (logs[1] - skew, logs[2] + skew);
            }
            random.shuffle(&mut logs);
        }
        let odd = random.u8(..3) == 0;
        let mut extents = [1; 3];
        for (extent, log) in extents.iter_mut().zip(logs) {
            let step = 1 << (log as u32).saturating_sub(random.u32(..4)).max(2);
            let exact = log.exp2() as u64;
            *extent = if odd {
                exact | 1
            } else {
                (exact / step).max(1) * step
            };
        }
        let mut sorted = extents;
        sorted.sort_unstable();
        if !RESERVED.contains(&sorted) {
            return extents;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_programs_bind_and_reach_every_family_with_profiles() {
        let target = Target::cuda(90);
        let mut families = std::collections::BTreeSet::new();
        for line in Corpus::built_in().unwrap().lines {
            let draws = line.draw(2, 7, &target);
            assert_eq!(draws, line.draw(2, 7, &target));
            assert_ne!(draws, line.draw(2, 8, &target));
            let groups = line.groups(2, 7, &target).unwrap();
            families.extend(groups.iter().map(|group| group.body.family()));
        }
        families.remove(&vcl_generator::Family::Scalar);
        assert_eq!(families.len(), vcl_generator::Family::ALL.len() - 1);
    }
}
