//! What rustc says of wrong statements. trybuild checks all of a crate's dependencies anew, so this
//! lives in a crate that needs few.

use std::io::Write;
use std::process::Command;

/// The compiler whose wording is in `types.stderr`. `TRYBUILD=overwrite` records another's.
const RECORDED_WITH: &str = "rustc 1.95.";

#[test]
fn mistakes_are_compile_errors_on_their_token() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/compile_errors/syntax.rs");
    let version = Command::new("rustc").arg("--version").output();
    if version.is_ok_and(|version| version.stdout.starts_with(RECORDED_WITH.as_bytes())) {
        cases.compile_fail("tests/compile_errors/types.rs");
    } else {
        let _ = writeln!(
            std::io::stderr(),
            "skipped types.rs: its messages were recorded with {RECORDED_WITH}x"
        );
    }
}
