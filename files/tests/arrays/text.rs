//! Tables and Matrix Market files.

use crate::{reads, refuses};

#[test]
fn a_table_reads_alike_however_it_was_saved() {
    let values = [1.5, -2.0, 3000.25, 4.0];
    for text in [
        "1.5,-2\n3000.25,4",
        "\u{feff}a,b\r\n1.5,-2\r\n3000.25,4\r\n",
        "1.5,-2\r3000.25,4\r",
        "Results, 2024,\n2024 run\n,,\n\na,b,\n1.5,-2,\n,,\n3000.25,4,\n\n",
        "\"first\nname\",\"b, c\"\n\"1.5\", -2\n\"3,000.25\",4\n",
        "Titel;\na;b\n1,5;-2\n3000,25;4\n",
        "1,500;\u{2212}2\n3.000,25;4\n",
        "1,5\t-2\n3\u{a0}000,25\t4\n",
        "\"1,5\",-2\n\"3000,25\",4\n",
        "sep=;\n1.5;-2\n3'000.25;4\n",
        "1.5|-2\n3000.25|4\n",
        "# a b\n1.500000e+00 -2.000000e+00\n3.000250e+03 4.000000e+00\n# end\n",
        "Run 3 of 4\n   1.5D0\t  -2\n3000.25     +4\n",
        "Title,,\n,a,b\n,1.5,-2\n,3000.25,4\n",
        ",a,b\n0,1.5,-2\n1,3000.25,4\n",
        ",0,1\n0,1.5,-2\n1,3000.25,4\n",
        "\"\",\"V1\",\"V2\"\n\"1\",1.5,-2\n\"2\",3000.25,4\n",
        "\ta\tb\nnorth\t1.5\t-2\nsouth\t3000.25\t4\n",
    ] {
        reads("a.csv", text, &[2, 2], &values);
    }
    let utf16 = "\u{feff}1.5\t-2\r\n3000.25\t4\r\n".encode_utf16();
    let utf16 = Vec::from_iter(utf16.flat_map(u16::to_le_bytes));
    reads("a.tsv", utf16, &[2, 2], &values);
    reads(
        "a.csv",
        b"Gr\xf6\xdfe;b\n1,5;-2\n3000,25;4",
        &[2, 2],
        &values,
    );
}

#[test]
fn one_column_is_told_from_two() {
    reads("a.csv", "x\n1.234\ninf\n", &[2, 1], &[1.234, f64::INFINITY]);
    reads("a.csv", "sep=;\nx\n1,5\n2\n", &[2, 1], &[1.5, 2.0]);
    reads("a.csv", "x,y\n1,5\n2,25\n", &[2, 2], &[1.0, 5.0, 2.0, 25.0]);
    reads("a.csv", "sep=,\n1,05\n", &[1, 2], &[1.0, 5.0]);
    reads("a.csv", "1,234;2\n", &[1, 2], &[1.234, 2.0]);
}

#[test]
fn what_is_ambiguous_or_is_no_number_is_named() {
    for (text, cause) in [
        ("", "no numbers"),
        ("a,b\n", "no numbers; it starts with `a,b`"),
        ("x\n1\n\"\"\n2\n", "line 3: the cell is empty"),
        ("x\nabout 1.5\n2\n", "line 2 is ambiguous"),
        (
            "1,2,3\r\n\r\n4,,6\r\n",
            "line 3, column 2: the cell is empty",
        ),
        (
            "1,2,3\n4,5\n",
            "line 2 ends at column 2, but line 1 at column 3",
        ),
        ("1,2,x\n4,5,6\n", "line 1, column 3: `x` is not a number"),
        ("NA,NA\n4,5\n", "write nan"),
        ("1,2\n#N/A,5\n", "line 2, column 1: `#N/A`"),
        ("1,2\n#DIV/0!,5\n", "line 2, column 1"),
        ("1O\n2\n", "`1O` is not a number"),
        ("5%,6%\n1,2\n", "`5%` is not a number"),
        ("a,b\n1,2\nTotal,2\n", "line 3, column 1: `Total`"),
        ("name,b\nnorth,2\n", "`north` is not a number"),
        (",a,b\n7,1,2\n3,4,5\n", "label or data"),
        ("1.234;5\n", "`1.234` is ambiguous"),
        ("1,234\t5\n", "`1,234` is ambiguous"),
        (
            "1.5;2\n2,5;3\n",
            "`2,5` is not written with a decimal point",
        ),
        ("x\n1,5\n2,25\n", "sep=;"),
        ("1,5\n2,05\n", "sep=;"),
        ("1,5\n2\n", "sep=;"),
        ("1,2\n3,1e999\n", "too large"),
        ("1\0\n", "not text"),
    ] {
        refuses("a.csv", text, cause);
    }
}

#[test]
fn matrix_market_with_more_than_its_form_calls_for() {
    let skew = [0.0, -5.0, 5.0, 0.0];
    for (rest, values) in [
        (
            "coordinate pattern general\n2 2 2\n1 1 5.5\n2 1",
            [1.0, 0.0, 1.0, 0.0],
        ),
        (
            "coordinate real skew-symmetric\n2 2 3\n1 1 0\n2 1 5\n2 2 0.0",
            skew,
        ),
        ("array real skew-symmetric\n2 2\n0\n5\n0", skew),
        ("array real skew-symmetric\n2 2\n5\n0", skew),
        ("array integer skew-symmetric\n2 2\n5.0", skew),
    ] {
        reads(
            "a.mm",
            format!("%%MatrixMarket matrix {rest}"),
            &[2, 2],
            &values,
        );
    }
    let diagonal = "%%MatrixMarket matrix array real skew-symmetric\n2 2\n1\n5\n0";
    refuses("a.mtx", diagonal, "zeros on its diagonal");
}
