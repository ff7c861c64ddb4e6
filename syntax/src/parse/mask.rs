//! Tells a subscript that is a mask, as in `y[y < 0] = 0`, from one that is an integer.

use super::Parser;
use super::scope::Local;
use crate::tree::{NodeId, Op};
use crate::{Binary, Unary};

impl Parser<'_> {
    /// Whether the next `len` tokens are plainly a mask. Rust takes none as an index.
    pub(super) fn is_mask(&self, len: usize) -> bool {
        if self.peek() == "!" && len == self.after_tree(1) && self.spelling(1) != "(" {
            return true;
        }
        let (mut start, mut end) = (0, len);
        loop {
            start += (start..end)
                .take_while(|&at| self.spelling(at) == "!")
                .count();
            let trees = std::iter::successors(Some(start), |&at| Some(self.after_tree(at)));
            let words =
                Vec::from_iter(trees.take_while(|&at| at < end).map(|at| self.spelling(at)));
            let compares = |word: &&str| matches!(*word, "<" | "<=" | ">" | ">=" | "==" | "!=");
            match words[..] {
                // These hold comparisons or angle brackets, and are Rust's.
                [] | ["if" | "match" | "<", ..] => return false,
                _ if words.windows(2).any(|pair| pair == ["::", "<"]) => return false,
                _ if words.iter().any(compares) => return true,
                _ if words.contains(&"as") => return false,
                ["is_nan" | "is_finite", "(", ..] => return true,
                ["("] | ["(", "&" | "|" | "^", ..] => {
                    (start, end) = (start + 1, self.after_tree(start) - 1);
                }
                [name, ..] => {
                    return matches!(
                        self.scope.get(name),
                        Some(Local::Value(id) | Local::Variable(_, id)) if self.gives_mask(id)
                    );
                }
            }
        }
    }

    fn gives_mask(&self, mut id: NodeId) -> bool {
        loop {
            match self.tree[id].op {
                Op::Unary(Unary::IsNan | Unary::IsFinite) => return true,
                Op::Binary(op) if op.compares() => return true,
                Op::Unary(Unary::Not)
                | Op::Binary(Binary::And | Binary::Or | Binary::Xor)
                | Op::Local
                | Op::Variable(_)
                | Op::View(_)
                | Op::Transpose
                | Op::Closure(_) => id = self.tree[id].args[0],
                _ => return false,
            }
        }
    }
}
