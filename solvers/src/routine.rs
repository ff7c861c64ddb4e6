//! Joins a method's statements with those of its matrix and preconditioner.
//!
//! A method is text in vcl's language, in which these lines have a meaning of their own:
//!
//! | Line | Meaning |
//! |---|---|
//! | `y = A(x);` | The system's operator |
//! | `y = M(x);` | The preconditioner. If there is none, `y` is another name for `x` throughout |
//! | `s = dot(x, y);`, `s = norm_2(x);` | Taken over the rows of the whole team |
//! | `h = dots(V, x);` | `V * x`, likewise |
//!
//! Where the operators are statements too and one process has all the rows, the result is one
//! program. Otherwise the host acts between several, so no `let` may be used across such a line.
//! A sum may itself be a `let`, which saves a kernel argument; a team stores it in the scalar of that name.

use vcl::{Operand, Program};

use crate::error::Result;
use crate::operator::{Action, Function, Operator};
use crate::real::Real;
use crate::team::Team;
use crate::text::{call, rename, whole};
use crate::workspace::Workspace;

/// The two operators of a method.
#[derive(Clone, Copy)]
pub(crate) struct System<'a, T> {
    pub matrix: &'a Operator<T>,
    pub preconditioner: &'a Operator<T>,
}

/// A scalar or a vector of which each process has computed its share.
struct Share {
    name: String,
    is_norm: bool,
}

enum Part<T, P> {
    Statements(P),
    Call {
        function: Function<T>,
        from: String,
        to: String,
    },
    Totals(Vec<Share>),
}

/// Statements that are ready to run on a workspace.
pub(crate) struct Routine<T> {
    parts: Vec<Part<T, Program>>,
    /// The trips that the host must make, if it is a loop that the device cannot run alone.
    steered_trips: Option<usize>,
    team: Team,
}

impl<T: Real> Routine<T> {
    pub fn new(text: &str, system: System<'_, T>, workspace: &Workspace<T>) -> Result<Self> {
        Draft::of(text, system).bind(workspace, None)
    }

    /// Repeats statements at most `trips` times, until they leave the scalar `stop` other than 0.
    pub fn repeating(
        trips: usize,
        text: &str,
        system: System<'_, T>,
        workspace: &Workspace<T>,
    ) -> Result<Self> {
        let mut draft = Draft::of(text, system);
        let [Part::Statements(body)] = &mut draft.parts[..] else {
            return draft.bind(workspace, Some(trips));
        };
        *body = format!("for trip in 0..{trips} {{\n{body}if stop != 0 {{ break }}\n}}");
        draft.bind(workspace, None)
    }

    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        self.parts.iter().filter_map(|part| match part {
            Part::Statements(program) => Some(program),
            _ => None,
        })
    }

    pub fn run(&self, workspace: &mut Workspace<T>) -> Result<()> {
        let Some(trips) = self.steered_trips else {
            return self.run_once(workspace);
        };
        for _ in 0..trips {
            self.run_once(workspace)?;
            if self.team.leading(&workspace.read("stop")?) != [0.0] {
                break;
            }
        }
        Ok(())
    }

    fn run_once(&self, workspace: &mut Workspace<T>) -> Result<()> {
        self.parts.iter().try_for_each(|part| match part {
            Part::Statements(program) => Ok(program.run()?),
            Part::Call { function, from, to } => workspace.apply(function, from, to),
            Part::Totals(shares) => self.total(shares, workspace),
        })
    }

    /// Replaces shares by their totals, with one exchange for them all.
    fn total(&self, shares: &[Share], workspace: &mut Workspace<T>) -> Result<()> {
        let (mut values, mut is_norm, mut spans) = (Vec::new(), Vec::new(), Vec::new());
        for share in shares {
            values.extend(workspace.read(&share.name)?);
            spans.push(is_norm.len()..values.len());
            is_norm.resize(values.len(), share.is_norm);
        }
        let combine = |at: usize, a: f64, b| if is_norm[at] { a.hypot(b) } else { a + b };
        let totals = self.team.reduce(&values, combine);
        (shares.iter().zip(spans))
            .try_for_each(|(share, span)| workspace.write(&share.name, &totals[span]))
    }
}

struct Draft<T> {
    parts: Vec<Part<T, String>>,
    /// Those of the operators, under names that cannot clash.
    operands: Vec<(String, Operand)>,
    /// The shares that no statement has needed yet.
    pending: Vec<Share>,
    team: Team,
}

impl<T: Real> Draft<T> {
    fn of(text: &str, system: System<'_, T>) -> Self {
        let mut draft = Self {
            parts: Vec::new(),
            operands: Vec::new(),
            pending: Vec::new(),
            team: system.matrix.team.clone(),
        };
        for (role, operator) in [("A", system.matrix), ("M", system.preconditioner)] {
            if let Action::Statements(statements) = &operator.action {
                let operands = statements.operands.iter();
                draft.operands.extend(
                    operands.map(|(name, it)| {
                        (rename(name, |part| format!("{role}_{part}")), it.clone())
                    }),
                );
            }
        }
        let is_identity = matches!(system.preconditioner.action, Action::Identity);
        let calls = text.lines().filter_map(call);
        let aliases: Vec<_> = calls.filter(|call| is_identity && call.1 == "M").collect();
        let text = rename(text, |name| {
            let alias = aliases.iter().find(|(target, ..)| *target == name);
            alias.map_or(name, |&(.., source)| source).into()
        });
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            match call(line.trim_start_matches("let ")) {
                Some((to, role @ "A", from)) => draft.apply(role, system.matrix, from, to),
                Some((to, role @ "M", from)) => draft.apply(role, system.preconditioner, from, to),
                Some((to, "dot", _)) => draft.share(line, to, false),
                Some((to, "norm_2", _)) => draft.share(line, to, true),
                Some((to, "dots", factors)) => {
                    let (rows, vector) = factors.rsplit_once(", ").expect("it takes two");
                    draft.share(&format!("{to} = {rows} * {vector};"), to, false);
                }
                _ => {
                    draft.settle();
                    draft.push(line);
                }
            }
        }
        draft.settle();
        draft
    }

    fn push(&mut self, statements: &str) {
        match self.parts.last_mut() {
            Some(Part::Statements(text)) => text.extend([statements, "\n"]),
            _ => self.parts.push(Part::Statements(format!("{statements}\n"))),
        }
    }

    fn share(&mut self, statement: &str, target: &str, is_norm: bool) {
        if self.team.is_alone() {
            self.push(statement);
        } else {
            self.push(statement.trim_start_matches("let "));
            self.pending.push(Share {
                name: whole(target).into(),
                is_norm,
            });
        }
    }

    fn settle(&mut self) {
        if !self.pending.is_empty() {
            self.parts
                .push(Part::Totals(std::mem::take(&mut self.pending)));
        }
    }

    fn apply(&mut self, role: &str, operator: &Operator<T>, from: &str, to: &str) {
        self.settle();
        match &operator.action {
            Action::Identity => {}
            Action::Function(function) => self.parts.push(Part::Call {
                function: function.clone(),
                from: from.into(),
                to: to.into(),
            }),
            Action::Statements(statements) => {
                let text = rename(&statements.text, |name| match name {
                    "x" => from.into(),
                    "y" => to.into(),
                    _ => format!("{role}_{name}"),
                });
                self.push(&format!("{};", text.trim_end().trim_end_matches(';')));
            }
        }
    }

    fn bind(self, workspace: &Workspace<T>, steered_trips: Option<usize>) -> Result<Routine<T>> {
        let bind = |part| {
            Ok(match part {
                Part::<T, String>::Statements(text) => {
                    let own = self
                        .operands
                        .iter()
                        .map(|(name, it)| (name.as_str(), it.clone()));
                    Part::Statements(Program::parse(&text, workspace.operands().chain(own))?)
                }
                Part::Call { function, from, to } => Part::Call { function, from, to },
                Part::Totals(shares) => Part::Totals(shares),
            })
        };
        Ok(Routine {
            parts: self.parts.into_iter().map(bind).collect::<Result<_>>()?,
            steered_trips,
            team: self.team,
        })
    }
}
