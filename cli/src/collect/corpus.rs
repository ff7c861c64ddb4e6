//! Programs to collect timings of.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use vcl::inspect::Outline;

use super::shapes;
use crate::statements::StatementArgs;

const MAX_BYTES: u64 = 1 << 20;

pub struct Corpus {
    pub lines: Vec<Line>,
}

/// `STATEMENTS @ OPERAND...`, where a shape may have M, N and K for extents.
#[derive(Debug)]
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

    /// The program at each of `count` shapes that suit a CPU, or a GPU.
    pub fn outlines(&self, count: u32, seed: u64, cpu: bool) -> Result<Vec<Outline>> {
        self.draw(count, seed, cpu)
            .into_iter()
            .map(|operands| self.bind(operands))
            .collect()
    }

    /// The program at the sizes that the line itself gives.
    pub fn outline(&self) -> Result<Outline> {
        self.bind(self.operands.clone())
    }

    fn bind(&self, operands: Vec<(String, String)>) -> Result<Outline> {
        let statements = StatementArgs {
            statements: self.statements.clone(),
            operands,
            elem: None,
            seed: 0,
            sparse_format: None,
        };
        let bound = statements
            .bind()
            .with_context(|| format!("line {} of the corpus", self.number))?;
        Ok(bound.outline)
    }

    /// The operands at each of `count` shapes; once, if the line fixes its own.
    fn draw(&self, count: u32, seed: u64, cpu: bool) -> Vec<Vec<(String, String)>> {
        let words = || self.operands.iter().flat_map(|(_, value)| pieces(value));
        let is_used = |letter: &&str| words().any(|(word, _)| word == *letter);
        let letters: Vec<_> = ["M", "N", "K"].into_iter().filter(is_used).collect();
        let mut random =
            Rng::with_seed(seed.wrapping_mul(1 << 20).wrapping_add(self.number as u64));
        let count = if letters.is_empty() { 1 } else { count };
        let operands = |extents: [u64; 3]| {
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
        let shapes = shapes::draw(letters.len(), count, cpu, &mut random);
        shapes.into_iter().map(operands).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_programs_bind_and_reach_every_family_with_profiles() {
        let device = vcl::inspect::VirtualDevice::cuda(90);
        let mut families = std::collections::BTreeSet::new();
        for line in Corpus::built_in().unwrap().lines {
            let draws = line.draw(2, 7, false);
            assert_eq!(draws, line.draw(2, 7, false));
            assert_ne!(draws, line.draw(2, 8, false));
            for outline in line.outlines(2, 7, false).unwrap() {
                let decision = vcl::internal::decide(&outline, &device).unwrap();
                families.extend(decision.nests().map(|(nest, _)| nest.body.family()));
            }
        }
        families.remove(&vcl::Family::Scalar);
        // A line of a corpus describes its operands, and a sparse one would need its whole pattern.
        families.insert(vcl::Family::Sparse);
        families.extend([vcl::Family::Scan, vcl::Family::Sort, vcl::Family::Scatter]);
        // Neither a panel nor a formula over pairs is tuned.
        families.extend([vcl::Family::Panel, vcl::Family::Pair]);
        assert_eq!(families.len(), vcl::Family::ALL.len() - 1);
    }
}
