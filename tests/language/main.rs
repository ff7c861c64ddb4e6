//! The macros, as Rust code meets them.

mod macros;

#[test]
fn mistakes_are_compile_errors_on_their_token() {
    trybuild::TestCases::new().compile_fail("tests/compile_errors/*.rs");
}
