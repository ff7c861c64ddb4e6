//! Rewrites a program as more statements than it had.

use std::sync::Arc;

use crate::program::build::Builder;
use crate::program::{Action, Role, Statement};
use crate::{Elem, Program, Shape, Storage, View};

/// A program that is being written, by a stage that keeps a `State` of its own.
pub(super) struct Script<State> {
    pub out: Builder,
    /// The program so far, but for its nodes.
    pub outline: Program,
    /// That of the user's statement that the new ones serve.
    pub text: Arc<str>,
    pub state: State,
}

impl<State> Script<State> {
    /// One with the operands of a program, and no statements yet.
    pub fn new(program: &Program, state: State) -> Self {
        let outline = Program {
            nodes: Vec::new(),
            statements: Vec::new(),
            ..program.clone()
        };
        Self {
            out: Builder::default(),
            outline,
            text: "".into(),
            state,
        }
    }

    pub fn push(&mut self, action: Action, role: Role) {
        let text = self.text.clone();
        self.outline
            .statements
            .push(Statement { action, text, role });
        self.out.statement += 1;
    }

    /// New memory, with no contents.
    pub fn dense_work(&mut self, elem: Elem, shape: Shape) -> View {
        self.outline.work_lens.push(shape.count());
        View::dense(Storage::Work(self.outline.work_lens.len() - 1), elem, shape)
    }
}
