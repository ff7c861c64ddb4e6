//! Numbers, and arrays written out in brackets.

use anyhow::{Context, Result, bail, ensure};
use vcl_files::arrays::{Datum, Entries};
use vcl_syntax::{Elem, MAX_RANK};

use super::given::{Contents, Given};
use super::shape::Shape;

/// Reads `2.5`, `7u32`, `true`, `[1, 2]` `[[1, 2], [3, 4]]`, or more brackets.
pub(super) fn parse(text: &str) -> Result<Given> {
    let text = text.trim();
    let (shape, rows) = match inside_brackets(text) {
        None if text.starts_with('[') => bail!("a `[` is not closed"),
        None => return scalar(text),
        Some(inside) if inside.starts_with('[') => {
            let mut rows = Vec::new();
            (Shape::of(&nested(inside, 1, &mut rows)?)?, rows)
        }
        Some(inside) => {
            let column: Vec<_> = items(inside).into_iter().map(|item| vec![item]).collect();
            (Shape::Vector(column.len()), column)
        }
    };
    let is_mask = |item: &&str| matches!(*item, "true" | "false");
    let masks = rows.iter().flatten().next().is_some_and(is_mask);
    let mut entries = Vec::new();
    for (i, row) in rows.iter().enumerate() {
        for (j, item) in row.iter().enumerate() {
            ensure!(!item.is_empty(), "a number is missing before a comma");
            ensure!(is_mask(item) == masks, "masks and numbers are mixed");
            let datum = match *item {
                "true" | "false" => Datum::Integer((*item == "true").into()),
                _ => Datum::parse(item).context("write numbers with commas between them")?,
            };
            entries.push(([i, j], datum));
        }
    }
    let elem = masks.then_some(Elem::Bool);
    Ok(Given::new(
        elem,
        shape,
        Contents::Entries(Entries::new(entries)),
    ))
}

fn scalar(text: &str) -> Result<Given> {
    // `bf16` ends in `f16`, so the longest suffix counts.
    let suffixed = |elem: &Elem| text.ends_with(elem.name());
    let elem = Elem::NUMBERS.into_iter().rfind(suffixed);
    let (elem, datum) = match text {
        "true" | "false" => (Some(Elem::Bool), Datum::Integer((text == "true").into())),
        _ => {
            let digits = &text[..text.len() - elem.map_or(0, |elem| elem.name().len())];
            let datum = Datum::parse(digits).context(
                "expected a file that exists, a number, a literal such as [1,2], \
                 or a shape such as f32:64x64",
            )?;
            (elem, datum)
        }
    };
    let contents = Contents::Entries(Entries::new(vec![([0, 0], datum)]));
    Ok(Given::new(elem, Shape::Scalar, contents))
}

/// Reads what lies inside brackets at this depth. Gives its extents, and appends its rows.
fn nested<'t>(mut text: &'t str, depth: usize, rows: &mut Vec<Vec<&'t str>>) -> Result<Vec<usize>> {
    if !text.starts_with('[') {
        ensure!(!text.contains('['), "numbers and brackets are mixed");
        rows.push(items(text));
        return Ok(vec![rows[rows.len() - 1].len()]);
    }
    ensure!(
        depth < MAX_RANK,
        "a literal has at most {MAX_RANK} dimensions"
    );
    let (mut count, mut first) = (0, None);
    while !text.is_empty() {
        let (part, rest) = split_brackets(text).context("each row of a matrix is in brackets")?;
        let extents = nested(part.trim(), depth + 1, rows)?;
        count += 1;
        match (
            &first.get_or_insert_with(|| extents.clone())[..],
            &extents[..],
        ) {
            (first, own) if first == own => {}
            ([cols], [last]) => bail!("row {count} has {last} elements, but row 1 has {cols}"),
            _ => bail!("part {count} has another shape than part 1"),
        }
        let rest = rest.trim_start();
        let after_comma = rest.strip_prefix(',').or(rest.is_empty().then_some(rest));
        text = after_comma.context("rows need commas between them")?.trim();
    }
    Ok([count]
        .into_iter()
        .chain(first.into_iter().flatten())
        .collect())
}

/// What the brackets at the start of a text hold, and what follows them.
fn split_brackets(text: &str) -> Option<(&str, &str)> {
    let (inside, mut depth) = (text.strip_prefix('[')?, 1);
    let close = inside.find(|c| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        depth == 0
    })?;
    Some((&inside[..close], &inside[close + 1..]))
}

fn inside_brackets(text: &str) -> Option<&str> {
    Some(text.strip_prefix('[')?.strip_suffix(']')?.trim())
}

/// What lies between commas. A last comma is allowed.
fn items(text: &str) -> Vec<&str> {
    text.split_terminator(',').map(str::trim).collect()
}
