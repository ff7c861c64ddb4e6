//! Splitting text into rows of cells, and finding the separator that does it.

use csv::{ReaderBuilder, StringRecord};

use super::cell::{is_number, starts_with_error_value};

/// The separators that are tried. Of two that fit equally well the earlier is taken, because
/// commas and spaces also occur inside numbers. A space stands for any run of spaces and tabs.
const SEPARATORS: [u8; 5] = *b"\t;|, ";
/// How many rows decide the separator and the table's width.
const SAMPLE_ROWS: usize = 100;

/// A row that is not empty.
pub(super) struct Row {
    /// Trimmed, and without the empty ones at the end.
    pub cells: StringRecord,
    /// How many cells it has with those.
    pub padded_len: usize,
    /// Where it starts in the text, or the empty lines before it do.
    start: usize,
}

impl Row {
    /// The cells that are not empty.
    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().filter(|cell| !cell.is_empty())
    }
}

/// The text of a table.
pub(super) struct Rows {
    /// Each line ends in LF, and a comment's line is empty.
    text: String,
    pub separator: u8,
    /// Whether the file names its separator in a first line such as `sep=;`, as Excel allows.
    pub is_declared: bool,
}

impl Rows {
    pub fn new(original: &str) -> Self {
        let (mut text, mut declared) = (String::with_capacity(original.len() + 1), None);
        for line in original.lines().flat_map(|line| line.split('\r')) {
            let content = line.trim_start();
            match line.strip_prefix("sep=").map(str::as_bytes) {
                Some(&[separator]) if text.is_empty() => declared = Some(separator),
                _ if content.starts_with('#') && !starts_with_error_value(content) => {}
                _ => text.push_str(line),
            }
            text.push('\n');
        }
        let mut rows = Self {
            text,
            separator: declared.unwrap_or_default(),
            is_declared: declared.is_some(),
        };
        if !rows.is_declared {
            // Of equals, `max_by_key` takes the last.
            let best = SEPARATORS.into_iter().rev().max_by_key(|&separator| {
                rows.separator = separator;
                rows.fit()
            });
            rows.separator = best.unwrap_or_default();
        }
        rows
    }

    /// How well the separator fits: the rows that it splits into nothing but numbers, and if there
    /// are none, all the numbers that it finds.
    fn fit(&self) -> (usize, usize) {
        let (mut whole_rows, mut numbers) = (0, 0);
        for row in self.sample() {
            let found = row.filled().filter(|cell| is_number(cell)).count();
            whole_rows += usize::from(found > 1 && found == row.filled().count());
            numbers += found;
        }
        (whole_rows, if whole_rows == 0 { numbers } else { 0 })
    }

    /// The first rows that hold a digit, or anything else that is a number.
    pub fn sample(&self) -> impl Iterator<Item = Row> {
        let is_of_interest = |cell: &str| cell.contains(char::is_numeric) || is_number(cell);
        let rows = self.iter();
        rows.filter(move |row| row.filled().any(is_of_interest))
            .take(SAMPLE_ROWS)
    }

    pub fn iter(&self) -> impl Iterator<Item = Row> {
        let by_spaces = self.separator == b' ';
        let reader = ReaderBuilder::new()
            .delimiter(self.separator)
            .quoting(!by_spaces)
            .has_headers(false)
            .flexible(true)
            .from_reader(self.text.as_bytes());
        // The text is in memory and is UTF-8, and the separator is ASCII, so no record can fail.
        let rows = reader.into_records().flatten().map(move |record| {
            let mut cells: StringRecord = match by_spaces {
                true => record
                    .iter()
                    .flat_map(str::split_ascii_whitespace)
                    .collect(),
                false => record.iter().map(str::trim).collect(),
            };
            let padded_len = cells.len();
            let padding = cells.iter().rev().take_while(|cell| cell.is_empty());
            cells.truncate(padded_len - padding.count());
            Row {
                cells,
                padded_len,
                start: record.position().map_or(0, |at| at.byte() as usize),
            }
        });
        rows.filter(|row| !row.cells.is_empty())
    }

    /// The line on which a row starts, from 1.
    pub fn line(&self, row: &Row) -> usize {
        let (before, after) = self.text.as_bytes().split_at(row.start);
        let empty_lines = after.iter().take_while(|&&byte| byte == b'\n').count();
        1 + before.iter().filter(|&&byte| byte == b'\n').count() + empty_lines
    }
}
