//! Named values, as a JSON object or as a line of a table.

use serde::{Serialize, Serializer};

/// Named values that serialise as an object, in their order.
pub struct Object<T, N = &'static str>(pub Vec<(N, T)>);

impl<T: Serialize, N: Serialize> Serialize for Object<T, N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

/// A line of a table: cells set right under their headings, then a label of any length.
pub fn table_line(cells: impl IntoIterator<Item = (&'static str, String)>, label: &str) -> String {
    let cells = cells
        .into_iter()
        .map(|(heading, cell)| format!("{cell:>0$} ", heading.len().max(5)));
    format!("{} {label}", cells.collect::<String>())
}
