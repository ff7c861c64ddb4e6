//! The statements and operands that most commands take.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use vcl_generator::bind::{self, Described, Index};
use vcl_generator::{Elem, Number, Program, Shape, Storage, View};
use vcl_syntax::{Origin, Tree};

use crate::operand::{Datum, Given, Operand};

/// `STATEMENTS OPERAND...`, and the flags that say how to read them.
#[derive(clap::Args, Clone, Debug)]
pub struct StatementArgs {
    /// What to compute, such as 'y = A * x'
    pub statements: String,

    /// NAME=VALUE, where VALUE is a file (.npy, .npz, .safetensors, .mtx, .csv, .tsv or other text,
    /// or any of them as .gz), an array of an archive such as model.npz:w, a number, a literal such
    /// as [1,2] or u32:[1,2], or a shape to fill with noise, such as f32:4096 or f64:4096x1024:col
    #[arg(value_name = "OPERAND", value_parser = split_operand)]
    pub operands: Vec<(String, String)>,

    /// The type of untyped numbers, literals and text files [default: what their use demands,
    /// else f32]
    #[arg(long = "type", value_name = "TYPE", value_parser = parse_type)]
    pub elem: Option<Elem>,

    /// Fixes the noise in operands that are given by shape
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
}

fn split_operand(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() && !value.trim().is_empty() => {
            Ok((name.trim().into(), value.trim().into()))
        }
        _ => Err("expected NAME=VALUE, with the statements in one quoted argument before it"),
    }
}

fn parse_type(name: &str) -> Result<Elem, String> {
    let names = || Elem::NUMBERS.map(Elem::name).join(", ");
    Elem::from_name(name).ok_or_else(|| format!("expected one of {}", names()))
}

/// Statements that have been checked against their operands. No device is involved yet.
pub struct Bound {
    pub tree: Tree,
    pub program: Program,
    /// One for each of the tree's operands, created targets included.
    pub operands: Vec<Operand>,
    /// How the program reaches each of them.
    pub bindings: Vec<bind::Operand>,
    /// One for each of the tree's indices.
    pub indices: Vec<Index>,
    /// The value of each [`vcl_generator::program::number::Input::Given`].
    pub numbers: Vec<Number>,
}

impl StatementArgs {
    /// Parses the statements, reads the operands and checks them together.
    pub fn bind(&self) -> Result<Bound> {
        let tree = vcl_syntax::parse(&self.statements, Origin::Text)?;
        let mut given = self.read_operands(&tree)?;
        let indices = tree.indices.iter().map(|index| {
            let integer = given[index.name.as_str()].integer().map(Index::At);
            integer.with_context(|| format!("`{}` is an index, so it takes an integer", index.name))
        });
        let indices = indices.collect::<Result<Vec<_>>>()?;
        let inferred = self.infer(&tree, &mut given, &indices)?;

        let (mut operands, mut bindings, mut numbers) = (Vec::new(), Vec::new(), Vec::new());
        for (used, (elem, shape)) in tree.operands.iter().zip(inferred) {
            let given = given.remove(used.name.as_str());
            let given = given.unwrap_or_else(|| Given::zeros(shape));
            let operand = given.settle(&used.name, elem, self.seed);
            let operand = operand.with_context(|| format!("operand `{}`", used.name))?;
            bindings.push(if shape == Shape::Scalar && !used.written {
                numbers.push(match Datum::decode(elem, &operand.bytes()?) {
                    Datum::Integer(integer) => Number::from_i128(elem, integer),
                    real => Number::from_f64(elem, real.to_f64()),
                });
                bind::Operand::Number(elem)
            } else {
                let storage = Storage::Operand(operands.len() - numbers.len());
                bind::Operand::View(operand.view(storage))
            });
            operands.push(operand);
        }
        Ok(Bound {
            program: bind::bind(&tree, &bindings, &indices, &[])?,
            tree,
            operands,
            bindings,
            indices,
            numbers,
        })
    }

    /// Reads the operands, once their names are known to be just those that are needed.
    fn read_operands(&self, tree: &Tree) -> Result<HashMap<&str, Given>> {
        let operands = tree.operands.iter().map(|used| (&used.name, used.created));
        let indices = tree.indices.iter().map(|index| (&index.name, false));
        let used: Vec<_> = operands.chain(indices).collect();
        let mut values = HashMap::new();
        for (name, value) in &self.operands {
            if values.insert(name, value).is_some() {
                bail!("`{name}` is given twice");
            }
        }
        let missing = |(name, created): &&(&String, bool)| !created && !values.contains_key(name);
        if let Some((name, _)) = used.iter().find(missing) {
            bail!(
                "`{name}` has no value: add an operand such as {name}=1, {name}=[1,2] or {name}=file.npy"
            );
        }
        let mut given = HashMap::new();
        for (name, value) in &self.operands {
            if !used.iter().any(|(used, _)| *used == name) {
                eprintln!("warning: the statements do not use `{name}`");
                continue;
            }
            let operand = Given::parse(value).with_context(|| format!("operand `{name}`"))?;
            given.insert(name.as_str(), operand);
        }
        Ok(given)
    }

    /// Finds each operand's type and shape. A text file of one row or column is a vector or a
    /// matrix as the statements need, and one of integers is not rounded if they allow that.
    fn infer(
        &self,
        tree: &Tree,
        given: &mut HashMap<&str, Given>,
        indices: &[Index],
    ) -> Result<Vec<(Elem, Shape)>> {
        let attempt = |given: &HashMap<&str, Given>| {
            let describe = |name: &str| match given.get(name) {
                Some(given) => given.describe(self.elem),
                None => Described::Missing,
            };
            let described: Vec<_> = tree.operands.iter().map(|op| describe(&op.name)).collect();
            bind::infer(tree, &described, indices)
        };
        let read_as = |given: &mut HashMap<&str, Given>, rank: usize| {
            for given in given.values_mut() {
                given.shape = given
                    .readings
                    .map_or(given.shape, |shapes| shapes[rank - 1]);
            }
            attempt(given)
        };
        let inferred = attempt(given)
            .or_else(|_| read_as(given, 1))
            .or_else(|error| read_as(given, 2).map_err(|_| error))?;

        let mut widened = false;
        for (used, &(elem, _)) in tree.operands.iter().zip(&inferred) {
            if let Some(file) = given
                .get_mut(used.name.as_str())
                .filter(|_| self.elem.is_none())
                && let Some(wider) = file.wider_type(elem)
            {
                file.elem = Some(wider);
                widened = true;
            }
        }
        Ok(match widened {
            true => attempt(given).unwrap_or(inferred),
            false => inferred,
        })
    }
}

impl Bound {
    /// The closing expressions: `result`, or `result_0` and so on for a tuple.
    pub fn results(&self) -> impl Iterator<Item = (String, View)> {
        let targets = self.program.statements.iter().filter_map(|it| it.target);
        targets.filter_map(|view| match view.storage {
            Storage::Result(index) if self.tree.tuple => Some((format!("result_{index}"), view)),
            Storage::Result(_) => Some(("result".into(), view)),
            _ => None,
        })
    }

    /// The operand that is this [`Storage::Operand`].
    #[cfg(feature = "llvm")]
    pub fn storage(&self, index: usize) -> &Operand {
        let is_stored =
            |(_, binding): &(_, &bind::Operand)| matches!(binding, bind::Operand::View(_));
        let mut stored = self.operands.iter().zip(&self.bindings).filter(is_stored);
        stored.nth(index).expect("the program has this storage").0
    }
}
