//! Tables of numbers in text: CSV, TSV, and what `numpy.savetxt` writes.
//!
//! Only what cannot be data is skipped: comments, empty rows and margins, titles and headers above
//! the numbers, and a first column of labels whose header is empty. Anything else that is not a
//! number, or that could be two different numbers, is an error.

mod cell;
mod rows;

use anyhow::{Context, Result, bail, ensure};
use vcl_syntax::abbreviate;

use self::cell::{Mark, is_missing, is_name, is_number};
use self::rows::{Row, Rows};
use super::array::{Array, Elements, Entries};
use super::datum::Datum;
use super::format::Format;

/// The most numbers in a table.
const MAX_NUMBERS: usize = 1 << 27;

/// Where the numbers lie among the rows.
struct Table {
    rows: Rows,
    /// How many rows above the numbers are titles and headers.
    top: usize,
    /// How many columns to their left are empty, or are the labels.
    left: usize,
    /// Whether the last of those holds the rows' labels.
    has_labels: bool,
    /// The last row above the numbers.
    header: Option<Row>,
}

pub(super) fn parse(text: &str) -> Result<Array> {
    ensure!(!text.contains('\0'), "it is not text, or a known format");
    let table = Table::find(Rows::new(text))?;
    let first = table.body().next().context("it holds no numbers")?;
    let cols = first.cells.len().saturating_sub(table.left);
    let (count, mark) = (table.body().count(), table.decimal_mark()?);
    ensure!(
        count.saturating_mul(cols) <= MAX_NUMBERS,
        "it has {count} rows of {cols} numbers, and the limit is {MAX_NUMBERS} numbers; save it \
         as .npy"
    );
    let mut list = Vec::new();
    for (i, row) in table.body().enumerate() {
        table.check_label(&row, i, &first)?;
        for (j, cell) in row.cells.iter().skip(table.left).enumerate() {
            let number = mark.number(cell);
            let place = || table.place(&row, table.left + j);
            list.push((
                [i, j],
                number
                    .ok_or_else(|| refusal(cell, mark))
                    .with_context(place)?,
            ));
        }
        if row.cells.len() != first.cells.len() {
            return Err(table.ragged(&row, &first));
        }
    }
    table.check_commas_separate(cols)?;
    if cols == 1 {
        table.check_no_value_is_skipped(text)?;
    }
    Ok(Array {
        extents: vec![count, cols],
        elements: Elements::Entries(Entries::new(list)),
        format: Format::Table,
    })
}

/// Why a cell gives no number.
fn refusal(cell: &str, mark: Mark) -> anyhow::Error {
    let (quoted, mark) = (quote(cell), mark.name());
    anyhow::Error::msg(match Datum::parse(cell) {
        _ if cell.is_empty() => "the cell is empty; write nan for a missing value".to_owned(),
        _ if is_missing(cell) => format!("{quoted} is not a number; write nan for a missing value"),
        Err(error) if !is_number(cell) => error.to_string(),
        _ => format!("{quoted} is not written with a decimal {mark}, as earlier numbers are"),
    })
}

fn quote(cell: &str) -> String {
    format!("`{}`", abbreviate(cell, 40).escape_debug())
}

/// Whether a row above a table of `width` cells is a title or a header, and not a damaged row of it.
fn is_heading(row: &Row, width: usize) -> bool {
    if row.cells.len() == width {
        row.filled().any(is_name) && !row.filled().any(is_number)
    } else {
        let mut first = row.filled().take(1);
        first.all(|cell| !is_number(cell) && !is_missing(cell))
    }
}

/// How many rows are above a table of `width` cells.
fn count_headings(rows: &Rows, width: usize) -> usize {
    // All that is above a header is a title, even if it holds a number, as "Sales, 2024" does.
    let is_text = |row: &Row| !row.filled().take(1).any(is_number);
    let (text_rows, last) =
        (rows.iter().take_while(is_text)).fold((0, None), |(count, _), row| (count + 1, Some(row)));
    let is_header = |row: Row| row.cells.len() == width && is_heading(&row, width);
    if last.is_some_and(is_header) && rows.iter().nth(text_rows).is_some() {
        return text_rows;
    }
    rows.iter().take_while(|row| is_heading(row, width)).count()
}

impl Table {
    fn find(rows: Rows) -> Result<Self> {
        let sample = Vec::from_iter(rows.sample().filter(|row| row.filled().any(is_number)));
        let widths = Vec::from_iter(sample.iter().map(|row| row.cells.len()));
        let frequency = |width: &&usize| widths.iter().filter(|other| other == width).count();
        let Some(&width) = widths.iter().max_by_key(frequency) else {
            let first = rows
                .iter()
                .next()
                .and_then(|row| row.filled().next().map(quote));
            let start = first.map(|cell| format!("; it starts with {cell}"));
            bail!("it holds no numbers{}", start.unwrap_or_default());
        };
        let mut top = count_headings(&rows, width);
        let margin = |row: Row| row.cells.iter().take_while(|cell| cell.is_empty()).count();
        let left = rows.iter().skip(top).map(margin).min().unwrap_or(0);

        // pandas heads columns that have no names with 0, 1 and so on, after an empty corner.
        let has_corner = |row: &Row| row.cells.len() == width && row.cells.get(left) == Some("");
        let is_numbered = |row: &Row| {
            (0..)
                .zip(row.cells.iter().skip(left + 1))
                .all(|(n, cell)| cell.parse() == Ok(n))
        };
        let first = rows.iter().nth(top);
        top += usize::from(first.is_some_and(|row| has_corner(&row) && is_numbered(&row)));
        let header = rows.iter().take(top).last();
        let has_labels = header.as_ref().is_some_and(has_corner);
        Ok(Self {
            rows,
            top,
            left: left + usize::from(has_labels),
            has_labels,
            header,
        })
    }

    /// The rows of numbers.
    fn body(&self) -> impl Iterator<Item = Row> {
        self.rows.iter().skip(self.top)
    }

    fn place(&self, row: &Row, column: usize) -> String {
        format!("line {}, column {}", self.rows.line(row), column + 1)
    }

    /// The mark that the first number to tell them apart is written with.
    fn decimal_mark(&self) -> Result<Mark> {
        // The first cell that is two different numbers, of those with a comma and those with a point.
        let (mut with_comma, mut with_point) = (None, None);
        for row in self.body() {
            let cells = row.cells.iter().enumerate().skip(self.left);
            for (column, cell) in cells.filter(|(_, cell)| cell.contains(['.', ','])) {
                let first = match Mark::BOTH.map(|mark| mark.number(cell).is_some()) {
                    [true, false] => return Ok(Mark::Point),
                    [false, true] => return Ok(Mark::Comma),
                    [false, false] => continue,
                    [true, true] if cell.contains(',') => &mut with_comma,
                    [true, true] => &mut with_point,
                };
                first.get_or_insert_with(|| (self.place(&row, column), quote(cell)));
            }
        }
        // Spreadsheets separate with semicolons where the comma is the decimal mark.
        match (self.rows.separator == b';', with_comma, with_point) {
            (true, Some(_), _) => Ok(Mark::Comma),
            (true, None, Some((place, cell))) | (false, Some((place, cell)), _) => bail!(
                "{place}: {cell} is ambiguous, since no number shows whether that is a decimal \
                 mark or separates thousands; save the file without separators of thousands, or \
                 with other than three decimals"
            ),
            _ => Ok(Mark::Point),
        }
    }

    /// Refuses a label that could be data. Labels are names, or count the rows from 0 or 1.
    fn check_label(&self, row: &Row, index: usize, first: &Row) -> Result<()> {
        if !self.has_labels {
            return Ok(());
        }
        let column = self.left - 1;
        let [label, origin] = [row, first].map(|row| row.cells.get(column).unwrap_or_default());
        ensure!(
            is_name(label) || label.parse() == Ok(index + usize::from(origin == "1")),
            "{}: the column has no header, so {} could be the row's label or data; remove the \
             column (in pandas, save with index=False), or name it",
            self.place(row, column),
            quote(label)
        );
        Ok(())
    }

    fn ragged(&self, row: &Row, first: &Row) -> anyhow::Error {
        let [(line, len), (first_line, first_len)] =
            [row, first].map(|row| (self.rows.line(row), row.cells.len()));
        let hint = match self.rows.separator {
            b',' if len.max(first_len) == 2 => {
                ". If it is one column with decimal commas, make `sep=;` the first line"
            }
            _ => "",
        };
        anyhow::anyhow!(
            "line {line} ends at column {len}, but line {first_line} at column {first_len}{hint}"
        )
    }

    /// In a single column, a missing value looks like an empty row, and a mistyped first one like a
    /// header. This refuses those that can be told apart.
    fn check_no_value_is_skipped(&self, text: &str) -> Result<()> {
        // pandas writes a missing value in this way, and not as an empty line.
        if let Some(index) = text.lines().position(|line| line == "\"\"") {
            bail!("line {}: {}", index + 1, refusal("", Mark::Point));
        }
        let is_fraction = |word: &str| word.contains(['.', ',']) && is_number(word);
        if let Some(header) = self.header.as_ref().filter(|_| self.top > 1)
            && header
                .filled()
                .flat_map(str::split_whitespace)
                .any(is_fraction)
        {
            let line = self.rows.line(header);
            bail!("line {line} is ambiguous: a second header, or a number with words beside it");
        }
        Ok(())
    }

    /// Refuses two columns of integers that show signs of being one column with decimal commas.
    fn check_commas_separate(&self, cols: usize) -> Result<()> {
        if (self.rows.separator, self.left, cols) != (b',', 0, 2) || self.rows.is_declared {
            return Ok(());
        }
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let mut is_suspect = self.header.as_ref().is_some_and(|row| row.padded_len == 1);
        for Row { cells, .. } in self.body() {
            let (whole, fraction) = (&cells[0], &cells[1]);
            if !is_digits(whole.trim_start_matches('-')) || !is_digits(fraction) {
                return Ok(());
            }
            is_suspect |= whole == "-0" || (fraction.len() > 1 && fraction.starts_with('0'));
        }
        ensure!(
            !is_suspect,
            "it is ambiguous: two columns of integers, or one with decimal commas. Make the first \
             line `sep=,` for two columns, or `sep=;` for one"
        );
        Ok(())
    }
}
