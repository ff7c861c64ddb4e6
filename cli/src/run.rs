//! `vcl run`: runs statements, and prints or saves what they assign.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use vcl_files::Replacement;
use vcl_files::arrays::write_npy;
use vcl_generator::{Elem, Shape, View};
use vcl_runtime::Buffer;

use crate::flags::DeviceArgs;
use crate::operand::{spell, zeroed};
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

    /// Write each target to DIR/NAME.npy instead of printing it
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// A target or a closing expression, read back from the device.
struct Outcome {
    name: String,
    view: View,
    bytes: Vec<u8>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let bound = args.statements.bind()?;
    for (name, _) in bound.results() {
        let clashes = |used: &vcl_syntax::OperandUse| used.written && used.name == name;
        ensure!(
            !bound.tree.operands.iter().any(clashes),
            "`{name}` is the closing expression's name, so a target cannot have it"
        );
    }
    let uploaded = bound.upload(&args.device.open()?)?;
    let results = uploaded.program.evaluate()?;
    let results = bound.results().zip(&results);
    let results = results.map(|((name, view), result)| (name, result.parts().0.clone(), view));
    let outcomes = uploaded.targets.into_iter().chain(results);
    let outcomes = outcomes.map(Outcome::read).collect::<Result<Vec<_>>>()?;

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
            let View {
                elem,
                shape,
                strides,
                ..
            } = outcome.view;
            let column_major = shape.rank() == 2 && strides[1] > 1;
            let extents = &shape.extents()[..shape.rank()];
            write_npy(&mut file, elem, extents, column_major, &outcome.bytes)?;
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
        let View { elem, shape, .. } = outcome.view;
        let (name, extents) = (json!(outcome.name), json!(shape.extents()[..shape.rank()]));
        let comma = if index == 0 { "" } else { "," };
        write!(
            out,
            "{comma}\n  {name}: {{\"type\": \"{elem}\", \"shape\": {extents}, "
        )?;
        if let Some(folder) = folder {
            write!(
                out,
                "\"path\": {}",
                json!(outcome.path(folder).to_string_lossy())
            )?;
        } else {
            write!(out, "\"values\": ")?;
            let element = |i, j| match outcome.spell(i, j) {
                text if elem != Elem::Bool && text.ends_with(['N', 'f']) => format!("\"{text}\""),
                text => text,
            };
            print_array(out, shape, false, ", ", &element)?;
        }
        write!(out, "}}")?;
    }
    writeln!(out, "\n}}")
}

impl Outcome {
    fn read((name, buffer, view): (String, Buffer, View)) -> Result<Self> {
        let mut bytes = zeroed(view.shape, view.elem)?;
        buffer.read(0, &mut bytes)?;
        Ok(Self { name, view, bytes })
    }

    fn path(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{}.npy", self.name))
    }

    fn spell(&self, i: usize, j: usize) -> String {
        let View { elem, strides, .. } = self.view;
        spell(
            elem,
            &self.bytes[(i * strides[0] + j * strides[1]) * elem.bytes()..],
        )
    }

    /// Prints `NAME = LITERAL`, with a line for each row of a matrix.
    fn print(&self, out: &mut dyn Write, terminal: bool) -> io::Result<()> {
        let shape = self.view.shape;
        let brief = terminal && shape.count() > MAX_SHOWN;
        let between_rows = format!(",\n{}", " ".repeat(self.name.chars().count() + 4));
        write!(out, "{} = ", self.name)?;
        print_array(out, shape, brief, &between_rows, &|i, j| self.spell(i, j))?;
        if brief {
            write!(out, "  ({}:{shape})", self.view.elem)?;
        }
        writeln!(out)
    }
}

fn print_array(
    out: &mut dyn Write,
    shape: Shape,
    brief: bool,
    between_rows: &str,
    element: &dyn Fn(usize, usize) -> String,
) -> io::Result<()> {
    let one = |out: &mut dyn Write, i, j| out.write_all(element(i, j).as_bytes());
    match shape {
        Shape::Scalar => one(out, 0, 0),
        Shape::Vector(len) => print_list(out, len, brief, ", ", &|out, i| one(out, i, 0)),
        Shape::Matrix(rows, cols) => print_list(out, rows, brief, between_rows, &|out, i| {
            print_list(out, cols, brief, ", ", &|out, j| one(out, i, j))
        }),
    }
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
