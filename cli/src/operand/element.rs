//! Single elements and their types.

use vcl::inspect::Placeholder;
use vcl::{ElementType, bf16, f16};
use vcl_files::arrays::Datum;
use vcl_syntax::Elem;

/// The library's name for a type of the language.
pub fn element_type(elem: Elem) -> ElementType {
    ElementType::from_name(elem.name()).expect("the library has every type of the language")
}

/// The language's name for a type of the library.
pub fn elem_of(element_type: ElementType) -> Elem {
    Elem::from_name(element_type.name()).unwrap_or(Elem::Bool)
}

/// The number at the start of `bytes`, as a kernel's argument.
pub fn number(elem: Elem, bytes: &[u8]) -> Placeholder {
    let datum = Datum::decode(elem, bytes);
    let integer = match datum {
        Datum::Integer(integer) => integer,
        _ => 0,
    };
    match elem {
        Elem::F16 => f16::from_f64(datum.to_f64()).into(),
        Elem::Bf16 => bf16::from_f64(datum.to_f64()).into(),
        Elem::F32 => (datum.to_f64() as f32).into(),
        Elem::F64 => datum.to_f64().into(),
        Elem::I32 => (integer as i32).into(),
        Elem::U32 => (integer as u32).into(),
        Elem::I64 => (integer as i64).into(),
        Elem::U64 => (integer as u64).into(),
        Elem::Bool => (integer != 0).into(),
    }
}

/// The element at the start of `bytes`, as text that reads back as the same value.
pub fn spell(elem: Elem, bytes: &[u8]) -> String {
    let text = match (Datum::decode(elem, bytes), elem) {
        (Datum::Integer(mask), Elem::Bool) => (mask != 0).to_string(),
        (Datum::Integer(integer), _) => integer.to_string(),
        (real, Elem::F64) => format!("{:?}", real.to_f64()),
        (real, _) => format!("{:?}", real.to_f64() as f32),
    };
    // Without its point, a negative zero would be read as an integer, and lose its sign.
    text.strip_suffix(".0")
        .filter(|whole| *whole != "-0")
        .map_or(text.clone(), str::to_owned)
}
