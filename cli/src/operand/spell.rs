//! Single elements as text.

use vcl_files::arrays::Datum;
use vcl_generator::Elem;

/// The element at the start of `bytes`, as text that reads back as the same value.
pub fn spell(elem: Elem, bytes: &[u8]) -> String {
    let text = match (Datum::decode(elem, bytes), elem) {
        (Datum::Integer(mask), Elem::Bool) => (mask != 0).to_string(),
        (Datum::Integer(integer), _) => integer.to_string(),
        (real, Elem::F64) => format!("{:?}", real.to_f64()),
        (real, _) => format!("{:?}", real.to_f64() as f32),
    };
    text.strip_suffix(".0").map_or(text.clone(), str::to_owned)
}
