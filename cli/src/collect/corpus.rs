//! Programs to collect timings of.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use vcl::inspect::Outline;

use super::shapes::{self, Range};
use crate::statements::StatementArgs;

const MAX_BYTES: u64 = 1 << 20;

pub struct Corpus {
    pub lines: Vec<Line>,
}

/// `STATEMENTS @ OPERAND... RANGE...`, where a shape may have M, N and K for extents, or any letter
/// that a range such as `B~8..64/8` gives.
#[derive(Debug)]
pub struct Line {
    /// Counting from 1.
    pub number: usize,
    pub statements: String,
    operands: Operands,
    ranges: Vec<(String, Range)>,
}

/// Names and their values.
pub type Operands = Vec<(String, String)>;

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

    pub fn parse(text: &str) -> Result<Self> {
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
        let range = |text: &str| {
            let (letter, range) = text.split_once('~')?;
            Some((letter.to_owned(), Range::parse(range)?))
        };
        let (operands, ranges): (Vec<_>, Vec<_>) = operands
            .split_whitespace()
            .partition(|word| word.contains('='));
        Some(Self {
            number,
            statements: statements.trim().to_owned(),
            operands: operands.into_iter().map(operand).collect::<Option<_>>()?,
            ranges: ranges.into_iter().map(range).collect::<Option<_>>()?,
        })
    }

    /// Whether an operand is a generated sparse matrix, which takes a while to make.
    #[cfg(any(test, feature = "llvm"))]
    pub fn generates_pattern(&self) -> bool {
        self.operands
            .iter()
            .any(|(_, value)| value.split(':').count() == 4)
    }

    /// The program at the sizes that the line itself gives.
    pub fn outline(&self) -> Result<Outline> {
        self.bind(self.operands.clone())
    }

    /// The program on some of the operands that [`Self::draw`] gives.
    pub fn bind(&self, operands: Operands) -> Result<Outline> {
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

    /// The operands at each of `count` shapes that suit a CPU, or a GPU; once, if the line fixes its own.
    pub fn draw(&self, count: u32, seed: u64, cpu: bool) -> Vec<Operands> {
        let words = || self.operands.iter().flat_map(|(_, value)| pieces(value));
        let is_used = |letter: &&str| words().any(|(word, _)| word == *letter);
        let mut random =
            Rng::with_seed(seed.wrapping_mul(1 << 20).wrapping_add(self.number as u64));
        let (mut letters, ranges): (Vec<_>, Vec<_>) = self
            .ranges
            .iter()
            .map(|(letter, range)| (letter.as_str(), *range))
            .unzip();
        let shapes = if letters.is_empty() {
            letters.extend(["M", "N", "K"].into_iter().filter(is_used));
            let count = if letters.is_empty() { 1 } else { count };
            shapes::draw(letters.len(), count, cpu, &mut random)
                .into_iter()
                .map(Vec::from)
                .collect()
        } else {
            shapes::draw_within(&ranges, count, cpu, &mut random)
        };
        let operands = |extents: Vec<u64>| {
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
        shapes.into_iter().map(operands).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use vcl::Family;

    use super::*;

    #[test]
    fn the_built_in_programs_bind_and_reach_every_family_with_profiles() {
        let device = vcl::inspect::VirtualDevice::cuda(90);
        let mut families = BTreeSet::from([Family::Scalar, Family::Scatter, Family::Panel]);
        for line in Corpus::built_in().unwrap().lines {
            assert_eq!(line.draw(4, 7, false), line.draw(4, 7, false));
            assert_ne!(line.draw(4, 7, false), line.draw(4, 8, false));
            // A CPU's shapes are smaller, and so a sparse one is sooner made.
            let outline = line
                .bind(line.draw(1, 7, line.generates_pattern()).remove(0))
                .unwrap();
            let decision = vcl::internal::decide(&outline, &device).unwrap();
            families.extend(decision.nests().map(|(nest, _)| nest.body.family()));
        }
        assert_eq!(Vec::from_iter(families), Family::ALL);
    }

    #[test]
    fn a_letter_is_drawn_from_its_range() {
        let corpus = Corpus::parse("y = x @ x=f32:BxH B~100..4000/4 H~3..5").unwrap();
        for operands in corpus.lines[0].draw(60, 0, false) {
            let (rows, cols) = operands[0].1["f32:".len()..].split_once('x').unwrap();
            let [rows, cols] = [rows, cols].map(|text| text.parse::<u64>().unwrap());
            assert!(
                (100..=4000).contains(&rows) && rows % 4 == 0 && (3..=5).contains(&cols),
                "{operands:?}"
            );
        }
        for bad in ["B~9..3", "B~0..3", "B~1..3/0", "B~5", "B~5..7/4"] {
            assert!(
                Corpus::parse(&format!("y = x @ x=f32:B {bad}")).is_err(),
                "{bad}"
            );
        }
    }
}
