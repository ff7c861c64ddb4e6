//! What one cell of a table holds.

use std::borrow::Cow;

use crate::arrays::datum::Datum;

/// What programs write where a value is missing.
const MISSING: [&str; 7] = ["NA", "N/A", "n/a", "null", "NULL", "None", "missing"];
/// What separates thousands whatever the decimal mark is: spaces, and Switzerland's apostrophes.
const GROUPING: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];

/// What separates a number's fraction from its whole part. The other one may separate thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mark {
    Point,
    Comma,
}

impl Mark {
    pub const BOTH: [Self; 2] = [Self::Point, Self::Comma];

    pub fn name(self) -> &'static str {
        match self {
            Self::Point => "point",
            Self::Comma => "comma",
        }
    }

    /// The cell's number, if it is one under this mark.
    pub fn number(self, cell: &str) -> Option<Datum> {
        Datum::parse_fortran(&self.plain(cell)?).ok()
    }

    /// The cell with a decimal point and no separators of thousands, if those were in their places.
    fn plain(self, cell: &str) -> Option<Cow<'_, str>> {
        let (mark, other) = match self {
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
        };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '-' | '.');
        if cell.chars().all(|c| is_plain(c) && c != other) {
            return Some(cell.into());
        }
        let cell = cell.replace('\u{2212}', "-");
        let unsigned = cell.strip_prefix(['+', '-']).unwrap_or(&cell);
        let (whole, fraction) = unsigned.split_once(mark).unwrap_or((unsigned, ""));
        let groups = Vec::from_iter(whole.split(|c| c == other || GROUPING.contains(&c)));
        if let [first, rest @ ..] = &groups[..]
            && !rest.is_empty()
        {
            let is_grouped = (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && rest.iter().all(|group| group.len() == 3)
                && groups.concat().bytes().all(|byte| byte.is_ascii_digit());
            is_grouped.then_some(())?;
        }
        let sign = &cell[..cell.len() - unsigned.len()];
        let point = if whole.len() < unsigned.len() {
            "."
        } else {
            ""
        };
        Some(format!("{sign}{}{point}{fraction}", groups.concat()).into())
    }
}

/// Whether it is a number under either mark.
pub(super) fn is_number(cell: &str) -> bool {
    Mark::BOTH.iter().any(|mark| mark.number(cell).is_some())
}

/// Whether it stands for a missing value, as `NA` and a spreadsheet's `#DIV/0!` do.
pub(super) fn is_missing(cell: &str) -> bool {
    MISSING.contains(&cell) || starts_with_error_value(cell)
}

/// Whether text starts with what a spreadsheet shows for a failed formula.
pub(super) fn starts_with_error_value(text: &str) -> bool {
    let first = text.split([',', ';', '\t', ' ']).next().unwrap_or_default();
    let Some(name) = first.strip_prefix('#') else {
        return false;
    };
    let is_error_name = name.ends_with(['!', '?']) && !name.contains(char::is_lowercase);
    is_error_name || matches!(name, "N/A" | "NV" | "N/D" | "N/B")
}

/// Whether it could be the name of a row or a column, and not a mistyped number.
pub(super) fn is_name(cell: &str) -> bool {
    let is_like_number = cell.starts_with(|c: char| c.is_ascii_digit()) && !cell.contains(' ');
    cell.contains(char::is_alphabetic) && !is_like_number && !is_number(cell) && !is_missing(cell)
}
