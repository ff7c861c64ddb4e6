//! Programs at the stated limits run, and print, on a thread's default stack.

use vcl::{Device, Dialect, Program, Vector};

/// The one element of a program's result, where each name is a distinct vector of one 1.
fn evaluate(text: String, names: Vec<String>) -> f32 {
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    let result = thread.spawn(move || {
        let mut operands = Vec::new();
        for name in &names {
            let ones = Vector::from_slice(&Device::host(), &[1.0f32])?;
            operands.push((name.as_str(), (&ones).into()));
        }
        let program = Program::parse(&text, operands)?;
        assert!(program.source(Dialect::OpenCl)?.contains("kernel"));
        program.evaluate()?.remove(0).into_vector()?.to_vec()
    });
    result.unwrap().join().unwrap().unwrap()[0]
}

#[test]
fn the_most_operands() {
    let names: Vec<_> = (0..4096).map(|n| format!("x{n}")).collect();
    assert_eq!(evaluate(names.join(" + "), names), 4096.0);
}

#[test]
fn the_most_terms() {
    let text = ["x"; 10_000].join(" + ");
    assert_eq!(evaluate(text, vec!["x".into()]), 10_000.0);
}

#[test]
fn the_deepest_brackets() {
    let text = format!("{}x{}", "x + abs(".repeat(256), ")".repeat(256));
    assert_eq!(evaluate(text, vec!["x".into()]), 257.0);
}
