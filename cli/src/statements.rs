//! The statements and operands that most commands take.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use vcl::inspect::{Known, OperandUse, Outline, Placeholder, Statements};
use vcl::{ArrayType, Device, DynArray, Program, SparseFormat};
use vcl_syntax::Elem;

use crate::operand::{self, Given, HostOperand, elem_of};

/// `STATEMENTS OPERAND...`, and the flags that say how to read them.
#[derive(clap::Args, Clone, Debug)]
pub struct StatementArgs {
    /// What to compute, such as 'y = A * x'
    pub statements: String,

    /// NAME=VALUE, where VALUE is a file (.npy, .npz, .safetensors, .mtx, .csv, .tsv or other text,
    /// or any of them as .gz), an array of an archive such as model.npz:w, a number, a literal such
    /// as [1,2] or u32:[1,2], or a shape to fill with noise, such as f32:4096 or f64:4096x1024:col.
    /// A matrix with :sparse after it is kept sparse, as a file of SciPy's save_npz always is.
    /// f32:9000x9000:mesh:8 makes a sparse one of 8 entries a row; other patterns are stencil, blocks,
    /// scattered and graph
    #[arg(value_name = "OPERAND", value_parser = split_operand)]
    pub operands: Vec<(String, String)>,

    /// The type of untyped numbers, literals and text files [default: what their use demands,
    /// else f32]
    #[arg(long = "type", value_name = "TYPE", value_parser = parse_type)]
    pub elem: Option<Elem>,

    /// Fixes the noise in operands that are given by shape
    #[arg(long, default_value_t = 0)]
    pub seed: u64,

    /// Force a format on the sparse operands [default: what each one's features choose]
    #[arg(long, value_name = "FORMAT", value_parser = PossibleValuesParser::new(SparseFormat::ALL.iter().map(|it| it.name()))
        .map(|name| SparseFormat::from_name(&name).expect("it is one of them")))]
    pub sparse_format: Option<SparseFormat>,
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
    pub outline: Outline,
    /// The operands that take memory, created targets included, in the outline's order.
    pub arrays: Vec<NamedArray>,
}

/// An operand that is not a kernel's argument.
pub struct NamedArray {
    pub name: String,
    pub written: bool,
    pub value: HostOperand,
}

impl StatementArgs {
    /// Parses the statements, reads the operands and checks them together.
    pub fn bind(&self) -> Result<Bound> {
        let mut statements = Statements::parse(&self.statements)?;
        let mut given = self.read_operands(&statements)?;
        let arrays = statements
            .indices()
            .filter(|name| !given[name].shape.extents().is_empty());
        let arrays: Vec<_> = arrays.collect();
        if !arrays.is_empty() {
            statements = Statements::parse_with_data(&self.statements, &arrays)?;
        }
        let indices = statements.indices().map(|name| {
            let integer = given[name].integer();
            integer.with_context(|| format!("`{name}` is an index, so it takes an integer"))
        });
        let indices = indices.collect::<Result<Vec<_>>>()?;
        let inferred = self.infer_with_sparse(&statements, &mut given, &indices)?;
        let patterns = statements.infer_patterns(
            &self.describe(&statements, &given, Some(&inferred)),
            &indices,
        )?;

        let (mut arrays, mut placeholders) = (Vec::new(), Vec::<Placeholder>::new());
        for (OperandUse { name, written, .. }, (array_type, pattern)) in statements
            .operands()
            .zip(inferred.into_iter().zip(patterns))
        {
            let elem = elem_of(array_type.element_type);
            let value = match (given.remove(name), pattern) {
                (Some(given), _) => given.settle(name, elem, self.seed),
                (None, Some(pattern)) => Ok(HostOperand::sparse_zeros(elem, pattern)),
                (None, None) => Ok(HostOperand::zeros(array_type)),
            };
            let value = value.with_context(|| format!("operand `{name}`"))?;
            if value.array_type.shape.is_empty() && !written {
                placeholders.push(value.number()?);
            } else {
                placeholders.push(value.placeholder());
                arrays.push(NamedArray {
                    name: name.to_owned(),
                    written,
                    value,
                });
            }
        }
        let outline = statements.outline(&placeholders, &indices)?;
        Ok(Bound { outline, arrays })
    }

    /// Reads the operands, once their names are known to be just those that are needed.
    fn read_operands(&self, statements: &Statements) -> Result<HashMap<&str, Given>> {
        let operands = statements.operands().map(|used| (used.name, used.created));
        let indices = statements.indices().map(|name| (name, false));
        let used: Vec<_> = operands.chain(indices).collect();
        let mut values = HashMap::new();
        for (name, value) in &self.operands {
            if values.insert(name.as_str(), value).is_some() {
                bail!("`{name}` is given twice");
            }
        }
        let missing = |(name, created): &&(&str, bool)| !created && !values.contains_key(name);
        if let Some((name, _)) = used.iter().find(missing) {
            bail!(
                "`{name}` has no value: add an operand such as {name}=1, {name}=[1,2] or {name}=file.npy"
            );
        }
        let (mut given, mut is_forced) = (HashMap::new(), false);
        for (name, value) in &self.operands {
            if !used.iter().any(|(used, _)| *used == name) {
                eprintln!("warning: the statements do not use `{name}`");
                continue;
            }
            let place = || format!("operand `{name}`");
            let mut operand = operand::parse(value).with_context(place)?;
            if let Some(format) = self.sparse_format {
                is_forced |= operand.force_format(format).with_context(place)?;
            }
            given.insert(name.as_str(), operand);
        }
        if self.sparse_format.is_some() && !is_forced {
            eprintln!("warning: no operand is sparse, so --sparse-format changes nothing");
        }
        Ok(given)
    }

    /// What is known of each operand. A dense one that was given takes its `inferred` type.
    fn describe(
        &self,
        statements: &Statements,
        given: &HashMap<&str, Given>,
        inferred: Option<&[ArrayType]>,
    ) -> Vec<Known> {
        let describe = |(at, used): (usize, OperandUse<'_>)| match (
            given.get(used.name).map(|given| given.describe(self.elem)),
            inferred,
        ) {
            (None, _) => Known::Nothing,
            (Some(known @ Known::Sparse(..)), _) | (Some(known), None) => known,
            (Some(_), Some(types)) => Known::Typed(types[at].element_type, types[at].shape.clone()),
        };
        statements.operands().enumerate().map(describe).collect()
    }

    /// Like [`Self::infer`], but sparse matrices with no type take the first that the statements allow.
    fn infer_with_sparse(
        &self,
        statements: &Statements,
        given: &mut HashMap<&str, Given>,
        indices: &[i128],
    ) -> Result<Vec<ArrayType>> {
        let shapes = Vec::from_iter(given.values().map(|given| given.shape));
        let first = self.infer(statements, given, indices);
        if first.is_ok() || !given.values().any(Given::is_untyped_sparse) {
            return first;
        }
        let attempt = |elem| {
            for (given, shape) in given.values_mut().zip(&shapes) {
                given.shape = *shape;
                given.propose(elem);
            }
            self.infer(statements, given, indices).ok()
        };
        [Elem::F64, Elem::F32, Elem::F16, Elem::Bf16]
            .into_iter()
            .find_map(attempt)
            .map_or(first, Ok)
    }

    /// Finds each operand's type and shape. A text file of one row or column is a vector or a
    /// matrix as the statements need, and one of integers is not rounded if they allow that.
    fn infer(
        &self,
        statements: &Statements,
        given: &mut HashMap<&str, Given>,
        indices: &[i128],
    ) -> Result<Vec<ArrayType>> {
        let attempt = |given: &HashMap<&str, Given>| {
            statements.infer(&self.describe(statements, given, None), indices)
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
        for (used, array_type) in statements.operands().zip(&inferred) {
            if let Some(file) = given.get_mut(used.name).filter(|_| self.elem.is_none())
                && let Some(wider) = file.wider_type(elem_of(array_type.element_type))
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
    /// Puts the operands on a device. Returns the program, and the arrays that it writes by name.
    pub fn upload(&self, device: &Device) -> Result<(Program, Vec<(String, DynArray)>)> {
        let (mut operands, mut targets) = (Vec::new(), Vec::new());
        for NamedArray {
            name,
            written,
            value,
        } in &self.arrays
        {
            let mut array = value
                .upload(device)
                .with_context(|| format!("operand `{name}`"))?;
            operands.push((&mut array).into());
            if *written {
                targets.push((name.clone(), array));
            }
        }
        Ok((self.outline.program(device, operands)?, targets))
    }
}
