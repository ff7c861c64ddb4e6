//! The rules that the builder's types cannot enforce.

use super::code::{Code, Expr, Id, Stmt};

/// Checks that values and variables are used inside their scopes, and that every lane of a
/// group reaches each barrier.
pub(super) fn validate(code: &Code) -> Result<(), String> {
    let mut walk = Walk {
        code,
        visible: code
            .values
            .iter()
            .map(|value| value.expr.is_leaf())
            .collect(),
        declared: vec![false; code.variables.len()],
        divergent: vec![false; code.values.len()],
    };
    walk.block(&code.body, false)
}

struct Walk<'a> {
    code: &'a Code,
    visible: Vec<bool>,
    declared: Vec<bool>,
    /// Whether a value may differ between the lanes of a group.
    divergent: Vec<bool>,
}

impl Walk<'_> {
    fn block(&mut self, block: &[Stmt], diverged: bool) -> Result<(), String> {
        for statement in block {
            self.statement(statement, diverged)?;
        }
        for statement in block {
            match *statement {
                Stmt::Let(id) => self.visible[id] = false,
                Stmt::Declare(variable, _) => self.declared[variable] = false,
                _ => {}
            }
        }
        Ok(())
    }

    fn statement(&mut self, statement: &Stmt, diverged: bool) -> Result<(), String> {
        let divergent = self.uses(&statement.operands())?;
        match *statement {
            Stmt::Let(id) => {
                let expr = &self.code.values[id].expr;
                if let Expr::Get(variable) = *expr {
                    self.variable(variable)?;
                }
                self.divergent[id] =
                    self.uses(&expr.operands())? || matches!(expr, Expr::Lane | Expr::Get(_));
                self.visible[id] = true;
            }
            Stmt::Declare(variable, _) => self.declared[variable] = true,
            Stmt::Set(variable, _) => self.variable(variable)?,
            Stmt::Asm(ref asm) => asm
                .outputs
                .iter()
                .try_for_each(|&variable| self.variable(variable))?,
            Stmt::For {
                counter, ref body, ..
            } => {
                (self.visible[counter], self.divergent[counter]) = (true, divergent);
                self.block(body, diverged || divergent)?;
                self.visible[counter] = false;
            }
            Stmt::If {
                ref then,
                ref otherwise,
                ..
            } => {
                self.block(then, diverged || divergent)?;
                self.block(otherwise, diverged || divergent)?;
            }
            Stmt::Barrier if diverged => return Err("some lanes may miss a barrier".to_owned()),
            Stmt::Barrier
            | Stmt::AwaitLaunch { .. }
            | Stmt::Store(..)
            | Stmt::Add(..)
            | Stmt::Comment(_) => {}
        }
        Ok(())
    }

    /// Whether any of these values is divergent.
    fn uses(&self, ids: &[Id]) -> Result<bool, String> {
        match ids.iter().find(|&&id| !self.visible[id]) {
            Some(&id) => Err(format!(
                "{:?} is used outside its block",
                self.code.values[id]
            )),
            None => Ok(ids.iter().any(|&id| self.divergent[id])),
        }
    }

    fn variable(&self, variable: usize) -> Result<(), String> {
        if self.declared[variable] {
            return Ok(());
        }
        Err(format!(
            "`{}` is used outside its block",
            self.code.variables[variable].name
        ))
    }
}

#[cfg(test)]
mod tests {
    use crate::kernel::ir::Builder;
    use crate::{Elem, Target};

    #[test]
    #[should_panic(expected = "some lanes may miss a barrier")]
    fn refuses_a_divergent_barrier() {
        let k = Builder::new("test", 64, &Target::opencl_gpu());
        k.when(k.lane().lt(32), || k.barrier());
        k.finish(1.into());
    }

    #[test]
    #[should_panic(expected = "used outside its block")]
    fn refuses_a_value_that_escapes_its_block() {
        let k = Builder::new("test", 64, &Target::opencl_gpu());
        let tile = k.shared("tile", Elem::F32, 64);
        let mut escaped = None;
        k.when(k.lane().lt(32), || escaped = Some(tile.load(1)));
        tile.store(escaped.unwrap());
        k.finish(1.into());
    }
}
