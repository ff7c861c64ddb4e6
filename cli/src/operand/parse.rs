//! Tells which form the value of an operand has.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use vcl::{ArrayType, Layout};
use vcl_files::arrays::Format;
use vcl_syntax::Elem;

use super::given::{Contents, Given};
use super::{file, literal, noise, patterns, sparse};

/// Reads `[TYPE:]VALUE[:LAYOUT]` or `[TYPE:]ARCHIVE:NAME`, or either with `:sparse` and no layout,
/// or `TYPE:ROWSxCOLS:KIND:LENGTH`.
pub fn parse(text: &str) -> Result<Given> {
    let typed = text.split_once(':').and_then(|(name, rest)| {
        let elem = Elem::from_name(name).or((name == "bool").then_some(Elem::Bool));
        elem.map(|elem| (Some(elem), rest))
    });
    let (elem, text) = typed.unwrap_or((None, text));
    if let Some(matrix) = elem.and_then(|_| patterns::parse(text)) {
        return Given::sparse(matrix?, elem);
    }
    let Some(matrix) = text
        .strip_suffix(":sparse")
        .filter(|_| !Path::new(text).exists())
    else {
        return parse_plain(text, elem);
    };
    // An array of an archive may be called `sparse`.
    if file::split_name(text).is_some()
        && let Ok(array) = parse_plain(text, elem)
    {
        return Ok(array);
    }
    ensure!(
        ![":row", ":col"]
            .iter()
            .any(|layout| matrix.ends_with(layout)),
        "a sparse matrix has no layout"
    );
    ensure!(
        noise::parse_shape(matrix).is_none() || Path::new(matrix).exists(),
        "a shape does not say where its entries lie: give a file, a literal, or a pattern such as f32:{matrix}:mesh:8"
    );
    Given::sparse(sparse::read(matrix, &|rows| 0..rows)?.0, elem)
}

fn parse_plain(text: &str, elem: Option<Elem>) -> Result<Given> {
    let member = file::split_name(text);
    let (text, layout) = match text.rsplit_once(':').filter(|_| member.is_none()) {
        Some((rest, "row")) => (rest, Some(Layout::RowMajor)),
        Some((rest, "col")) => (rest, Some(Layout::ColMajor)),
        _ => (text, None),
    };
    let path = Path::new(text);
    let mut given = if let Some((path, name)) = member {
        file::read(path, Some(name), elem, layout)?
    } else if Format::of_name(path).is_some() {
        file::read(text, None, elem, layout)?
    } else if let Some(shape) = elem.and_then(|_| noise::parse_shape(text)) {
        Given::new(elem, shape?, Contents::Noise)
    } else {
        match literal::parse(text) {
            Err(_) if path.exists() => file::read(text, None, elem, layout)?,
            literal => literal?,
        }
    };
    if let Some((asked, own)) = elem.zip(given.elem).filter(|(asked, own)| asked != own) {
        bail!("it holds {own}, not {asked}; convert it in the statement with `as {asked}`");
    }
    ensure!(
        matches!(given.contents, Contents::Sparse(_))
            || given.shape.count() as u64 <= ArrayType::MAX_ELEMENTS,
        "{} is too large: the limit is {} elements",
        given.shape,
        ArrayType::MAX_ELEMENTS
    );
    ensure!(
        layout != Some(Layout::ColMajor) || given.shape.extents().len() <= 2,
        "a tensor is in row-major order"
    );
    given.elem = given.elem.or(elem);
    given.layout = layout.unwrap_or(given.layout);
    Ok(given)
}
