//! `vcl run`: runs statements, and prints or saves what they assign.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use vcl::{ArrayType, Csr, DynArray, Layout};
use vcl_files::Replacement;
use vcl_files::arrays::{Datum, write_market, write_npy};
use vcl_syntax::Elem;

use crate::flags::DeviceArgs;
use crate::operand::{elem_of, spell};
use crate::output;
use crate::statements::StatementArgs;

/// A terminal is shown only the ends of the axes of an array with more elements than this.
const MAX_SHOWN: usize = 1000;
/// The elements shown at each end of such an axis.
const EDGE: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    statements: StatementArgs,

    #[command(flatten)]
    device: DeviceArgs,

    /// Write each target to DIR/NAME.npy, or NAME.mtx if it is sparse, instead of printing it
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// A target or a closing expression, read back from the device.
struct Outcome {
    name: String,
    elem: Elem,
    array_type: ArrayType,
    bytes: Vec<u8>,
    /// The matrix, if it is sparse. The other fields are then those of the vector of its entries.
    sparse: Option<Csr<f64>>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let bound = args.statements.bind()?;
    let names = Vec::from_iter(bound.outline.results().into_iter().map(|(name, _)| name));
    for target in bound.arrays.iter().filter(|array| array.written) {
        let name = &target.name;
        ensure!(
            !names.contains(name),
            "`{name}` is the closing expression's name, so a target cannot have it"
        );
    }
    let (program, targets) = bound.upload(&args.device.open()?)?;
    let results = names.into_iter().zip(program.evaluate()?);
    let outcomes = targets.into_iter().chain(results).map(Outcome::read);
    let outcomes = outcomes.collect::<Result<Vec<_>>>()?;

    if let Some(folder) = &args.out {
        save(&outcomes, folder)?;
    }
    if args.json {
        output::with(|out| print_json(out, &outcomes, args.out.as_deref()))?;
    } else if args.out.is_none() {
        let terminal = io::stdout().is_terminal();
        output::with(|out| outcomes.iter().try_for_each(|it| it.print(out, terminal)))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Replaces no file until all have been written.
fn save(outcomes: &[Outcome], folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let failure = |outcome: &Outcome| format!("cannot write {}", outcome.path(folder).display());
    let mut files = Vec::new();
    for outcome in outcomes {
        let written = Replacement::begin(&outcome.path(folder)).and_then(|mut file| {
            let ArrayType { shape, layout, .. } = &outcome.array_type;
            let column_major = *layout == Layout::ColMajor;
            match &outcome.sparse {
                Some(matrix) if outcome.elem == Elem::F64 => write_market(&mut file, matrix)?,
                Some(matrix) => write_market(&mut file, &matrix.cast::<f32>())?,
                None => write_npy(&mut file, outcome.elem, shape, column_major, &outcome.bytes)?,
            }
            file.flush().map(|()| file)
        });
        files.push(written.with_context(|| failure(outcome))?);
    }
    (files.into_iter().zip(outcomes))
        .try_for_each(|(file, outcome)| file.commit().with_context(|| failure(outcome)))
}

/// Prints an object with a member for each outcome, without building it in memory.
fn print_json(out: &mut dyn Write, outcomes: &[Outcome], folder: Option<&Path>) -> io::Result<()> {
    use serde_json::json;
    write!(out, "{{")?;
    for (index, outcome) in outcomes.iter().enumerate() {
        let elem = outcome.elem;
        let (name, extents) = (json!(outcome.name), json!(outcome.shape()));
        let comma = if index == 0 { "" } else { "," };
        write!(
            out,
            "{comma}\n  {name}: {{\"type\": \"{elem}\", \"shape\": {extents}, "
        )?;
        if let Some(matrix) = &outcome.sparse {
            write!(out, "\"sparse\": true, ")?;
            if folder.is_none() {
                for (field, indices) in [("starts", matrix.starts()), ("columns", matrix.columns())]
                {
                    write!(out, "\"{field}\": ")?;
                    print_list(out, indices.len(), false, ", ", &|out, at| {
                        write!(out, "{}", indices[at])
                    })?;
                    write!(out, ", ")?;
                }
            }
        }
        if let Some(folder) = folder {
            write!(
                out,
                "\"path\": {}",
                json!(outcome.path(folder).to_string_lossy())
            )?;
        } else {
            write!(out, "\"values\": ")?;
            let element = |position| match outcome.spell(position) {
                text if elem != Elem::Bool && text.ends_with(['N', 'f']) => format!("\"{text}\""),
                text => text,
            };
            let style = Style {
                brief: false,
                margin: None,
            };
            print_array(out, &outcome.axes(), 0, style, &element)?;
        }
        write!(out, "}}")?;
    }
    writeln!(out, "\n}}")
}

impl Outcome {
    fn read((name, array): (String, DynArray)) -> Result<Self> {
        let array_type = array.array_type();
        let (elem, bytes) = (elem_of(array_type.element_type), array.to_bytes()?);
        let values = || {
            bytes
                .chunks_exact(elem.bytes())
                .map(|it| Datum::decode(elem, it).to_f64())
        };
        let sparse = array
            .pattern()
            .map(|pattern| pattern.with_values(values().collect()));
        Ok(Self {
            name,
            elem,
            array_type,
            sparse: sparse.transpose()?,
            bytes,
        })
    }

    fn shape(&self) -> Vec<usize> {
        match &self.sparse {
            Some(matrix) => vec![matrix.rows(), matrix.cols()],
            None => self.array_type.shape.clone(),
        }
    }

    fn path(&self, folder: &Path) -> PathBuf {
        let extension = if self.sparse.is_some() { "mtx" } else { "npy" };
        folder.join(format!("{}.{extension}", self.name))
    }

    /// The element at a position in memory.
    fn spell(&self, position: usize) -> String {
        spell(self.elem, &self.bytes[position * self.elem.bytes()..])
    }

    /// The extent and the stride of each axis.
    fn axes(&self) -> Vec<(usize, usize)> {
        let extents = self.array_type.shape.iter().copied();
        extents.zip(self.array_type.strides()).collect()
    }

    /// Prints `NAME = LITERAL`, with a line for each row of a matrix, or each entry of a sparse one.
    fn print(&self, out: &mut dyn Write, terminal: bool) -> io::Result<()> {
        let style = Style {
            brief: terminal && self.array_type.count() > MAX_SHOWN,
            margin: Some(self.name.chars().count() + " = ".len()),
        };
        write!(out, "{} = ", self.name)?;
        if let Some(matrix) = &self.sparse {
            let separator = format!(",\n{}", " ".repeat(style.margin.unwrap_or(0) + 1));
            print_list(out, matrix.nnz(), style.brief, &separator, &|out, at| {
                let row = matrix
                    .starts()
                    .partition_point(|&start| start as usize <= at)
                    - 1;
                write!(out, "({row}, {}, {})", matrix.columns()[at], self.spell(at))
            })?;
            return writeln!(
                out,
                "  ({}:{}x{}:sparse)",
                self.elem,
                matrix.rows(),
                matrix.cols()
            );
        }
        print_array(out, &self.axes(), 0, style, &|position| {
            self.spell(position)
        })?;
        if style.brief {
            write!(out, "  ({})", self.array_type)?;
        }
        writeln!(out)
    }
}

/// How an array is printed.
#[derive(Clone, Copy)]
struct Style {
    /// Whether only the ends of long axes are shown.
    brief: bool,
    /// The column at which its bracket opens, if each of its rows takes a line.
    margin: Option<usize>,
}

/// Prints the part of an array that starts at `position` and has these extents and strides.
fn print_array(
    out: &mut dyn Write,
    axes: &[(usize, usize)],
    position: usize,
    style: Style,
    element: &dyn Fn(usize) -> String,
) -> io::Result<()> {
    let Some((&(extent, stride), inner)) = axes.split_first() else {
        return out.write_all(element(position).as_bytes());
    };
    let margin = style.margin.map(|margin| margin + 1);
    let separator = match margin.filter(|_| !inner.is_empty()) {
        Some(margin) => format!(",\n{}", " ".repeat(margin)),
        None => ", ".to_owned(),
    };
    print_list(out, extent, style.brief, &separator, &|out, index| {
        print_array(
            out,
            inner,
            position + index * stride,
            Style { margin, ..style },
            element,
        )
    })
}

fn print_list(
    out: &mut dyn Write,
    len: usize,
    brief: bool,
    separator: &str,
    item: &dyn Fn(&mut dyn Write, usize) -> io::Result<()>,
) -> io::Result<()> {
    let skips = brief && len > 2 * EDGE + 1;
    let (head, tail) = if skips {
        (EDGE, len - EDGE)
    } else {
        (len, len)
    };
    write!(out, "[")?;
    for index in (0..head).chain(tail..len) {
        if index == tail {
            write!(out, "{separator}...")?;
        }
        if index > 0 {
            write!(out, "{separator}")?;
        }
        item(out, index)?;
    }
    write!(out, "]")
}
