//! Operands that are read from files.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use vcl::Layout;
use vcl_files::arrays::{self, Array, Elements, Format};
use vcl_syntax::Elem;

use super::given::{Contents, Given};
use super::shape::Shape;

/// Splits `ARCHIVE:NAME`. Both the path and the name may have colons of their own.
pub(super) fn split_name(text: &str) -> Option<(&str, &str)> {
    let colons = text.match_indices(':');
    let mut splits = colons.map(|(at, _)| (&text[..at], &text[at + 1..]));
    splits.find(|(path, _)| Format::of_name(Path::new(path)).is_some_and(Format::is_archive))
}

/// Reads an array. `elem` and `layout` are what the user asked for, if anything.
pub(super) fn read(
    path: &str,
    name: Option<&str>,
    elem: Option<Elem>,
    layout: Option<Layout>,
) -> Result<Given> {
    let read = || {
        let contents =
            arrays::read_either(Path::new(path), name).map_err(|error| match error
                .is::<arrays::NameNeeded>(
            ) {
                true => anyhow::anyhow!("{error}, as {path}:NAME"),
                false => error,
            })?;
        let array = match contents {
            arrays::Contents::Dense(array) => array,
            arrays::Contents::Sparse(_) if layout.is_some() => {
                bail!("a sparse matrix has no layout")
            }
            arrays::Contents::Sparse(matrix) => return Given::sparse(matrix, elem),
        };
        let is_stored = matches!(array.elements, Elements::Stored(_));
        ensure!(!is_stored || layout.is_none(), "it has a layout of its own");
        given(array, elem)
    };
    read().with_context(|| format!("cannot read {path}"))
}

fn given(
    Array {
        extents,
        elements,
        format,
    }: Array,
    elem: Option<Elem>,
) -> Result<Given> {
    let shape = Shape::of(&extents)?;
    match elements {
        Elements::Stored(stored) => {
            let mut stored = stored.row_major_if_tensor(&extents)?;
            if let Some(elem) = elem.filter(|_| stored.widened) {
                stored = stored.convert(elem)?;
            }
            Ok(Given {
                layout: match stored.column_major {
                    true => Layout::ColMajor,
                    false => Layout::RowMajor,
                },
                ..Given::new(Some(stored.elem), shape, Contents::Bytes(stored.bytes))
            })
        }
        Elements::Entries(entries) => {
            let vector = Shape::Vector(shape.count());
            let is_line = match format {
                Format::Table => extents.contains(&1),
                _ => extents[1] == 1,
            };
            // `numpy.savetxt` writes a vector as a column, and `loadtxt` reads a line as a vector.
            let likelier = if is_line && format == Format::Table {
                vector
            } else {
                shape
            };
            Ok(Given {
                readings: is_line.then_some([vector, shape]),
                is_text_file: true,
                ..Given::new(None, likelier, Contents::Entries(entries))
            })
        }
    }
}
