//! Prints routines as OpenCL C or CUDA: one printer, and a table of spellings for each.

mod cuda;
mod expression;
mod inlining;
mod opencl;
mod spellings;
mod statement;

use crate::kernel::legalise::legalise;
use crate::kernel::routine::{Arg, Kernel};
use crate::{Dialect, Elem, Routine, Target};

/// Statements in the heading are cut to this many characters, and to this many lines.
const HEADING_WIDTH: usize = 200;
const HEADING_LINES: usize = 32;

/// The source of all of a routine's kernels, for the target that it was built for.
pub fn print(routine: &Routine, target: &Target) -> String {
    let spellings = match target.dialect {
        Dialect::OpenCl => &opencl::SPELLINGS,
        Dialect::Cuda => &cuda::SPELLINGS,
    };
    let skipped = routine.heading.len().saturating_sub(HEADING_LINES);
    let mut source: String = routine.heading[skipped..]
        .iter()
        .map(|line| comment(line))
        .collect();
    let uses_f64 = |kernel: &Kernel| {
        let values = kernel.code.values.iter().map(|value| value.ty.elem);
        values
            .chain(kernel.params.iter().map(|param| param.elem))
            .any(|elem| elem == Elem::F64)
    };
    if routine.kernels.iter().any(uses_f64) {
        source += spellings.enable_f64;
    }
    source += spellings.no_contraction;
    let mut params = routine.kernels.iter().flat_map(|kernel| &kernel.params);
    if params.any(|param| matches!(param.arg, Arg::TensorMap(_))) {
        source += spellings.ptx().tensor_map;
    }
    let mut printed = std::collections::HashSet::new();
    for kernel in routine.kernels.iter().filter(|it| printed.insert(&it.name)) {
        source.push('\n');
        source += &statement::kernel(&legalise(kernel, target), spellings);
    }
    source
}

/// A line comment that no text can escape from, by a line break, a backslash or a trigraph.
fn comment(text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().collect();
    let safe = |c: char| {
        if (c.is_ascii_graphic() || c == ' ') && !matches!(c, '\\' | '?') {
            c
        } else {
            '_'
        }
    };
    let line: String = words
        .join(" ")
        .chars()
        .map(safe)
        .take(HEADING_WIDTH)
        .collect();
    format!("// {line}\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_stays_inside_its_comment() {
        assert_eq!(
            super::comment("y = α\n#error ??/ \\"),
            "// y = _ #error __/ _\n"
        );
    }
}
