//! `vcl solve`, alone and under `mpirun`.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::folder::{Folder, Run, has_opencl};

/// The side of the grid in `poisson.mtx`.
const SIDE: usize = 13;

/// A folder with the lower triangle of Poisson's matrix.
fn folder() -> Folder {
    let (rows, count) = (SIDE * SIDE, 3 * SIDE * SIDE - 2 * SIDE);
    let mut text =
        format!("%%MatrixMarket matrix coordinate real symmetric\n{rows} {rows} {count}\n");
    for row in 1..=rows {
        writeln!(text, "{row} {row} 4").unwrap();
        for (step, exists) in [(1, row % SIDE != 1), (SIDE, row > SIDE)] {
            if exists {
                writeln!(text, "{row} {} -1", row - step).unwrap();
            }
        }
    }
    Folder::with(&[("poisson.mtx", &text)])
}

fn solve(folder: &Folder, rest: &str) -> Run {
    let arguments = Vec::from_iter(["solve"].into_iter().chain(rest.split(' ')));
    folder.run_with(&[("VCL_DEVICE", "host")], &arguments)
}

#[track_caller]
fn report(folder: &Folder, rest: &str, code: i32) -> Value {
    let run = solve(folder, &format!("{rest} --json"));
    assert_eq!(run.code, code, "{}{}", run.out, run.err);
    run.out.parse().unwrap()
}

#[track_caller]
fn holds(folder: &Folder, file: &str, expected: &[f64]) {
    let found = Vec::from_iter(
        folder
            .read(file)
            .lines()
            .map(|line| line.parse::<f64>().unwrap()),
    );
    let is_close = found
        .iter()
        .zip(expected)
        .all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(found.len() == expected.len() && is_close, "{found:?}");
}

#[test]
fn a_dense_matrix_is_factored_unless_it_is_singular() {
    let table = |element: fn(usize, usize) -> usize| {
        let row = |i| Vec::from_iter((0..40).map(|j| element(i, j).to_string())).join(",") + "\n";
        String::from_iter((0..40).map(row))
    };
    let (regular, singular) = (table(|i, j| i.abs_diff(j) + i % 2 * j), table(|_, _| 1));
    let folder = Folder::with(&[("regular.csv", &regular), ("singular.csv", &singular)]);
    let direct = report(&folder, "regular.csv --out x.txt", 0);
    assert_eq!(
        (&direct["preconditioner"], &direct["iterations"]),
        (&json!("lu"), &json!(1))
    );
    holds(&folder, "x.txt", &[1.0; 40]);
    assert_ne!(report(&folder, "singular.csv", 0)["preconditioner"], "lu");
}

#[test]
fn with_no_flags_it_picks_and_says_why() {
    let folder = folder();
    let devices = ["host"]
        .into_iter()
        .chain(has_opencl().then_some("opencl:0"));
    for device in devices {
        let found = report(
            &folder,
            &format!("poisson.mtx --out x.txt --device {device}"),
            0,
        );
        holds(&folder, "x.txt", &[1.0; SIDE * SIDE]);
        let expected = json!({"converged": true, "method": "cg", "type": "f64", "entries": 793, "device": device});
        expected
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(field, value)| assert_eq!(&found[field], value));
        assert!(
            found["residual"].as_f64().unwrap() <= 1e-8 && found["iterations"].as_u64() > Some(0)
        );
        assert!(
            found["preconditioner"].is_string()
                && found["setup_seconds"].is_f64()
                && found["solve_seconds"].is_f64()
        );
    }
    let text = solve(&folder, "poisson.mtx").out;
    assert!(
        text.contains("symmetric") && text.contains("converged after"),
        "{text}"
    );
    assert_ne!(report(&folder, "[[4,1],[-2,3]]", 0)["method"], "cg");
}

#[test]
fn flags_choose_the_method_the_preconditioner_and_the_type() {
    let folder = folder();
    for (method, preconditioner) in [
        ("cg", "ic0"),
        ("cg", "amg"),
        ("cg", "chebyshev"),
        ("minres", "jacobi"),
        ("bicgstab", "ilu0"),
        ("gmres", "block-jacobi"),
        ("gmres", "none"),
    ] {
        let flags = format!(
            "--method {method} --preconditioner {preconditioner} --type f32 --tolerance 1e-4"
        );
        let found = report(&folder, &format!("poisson.mtx {flags}"), 0);
        assert_eq!(
            [&found["method"], &found["preconditioner"], &found["type"]],
            [method, preconditioner, "f32"]
        );
    }
}

#[test]
fn right_sides_and_solutions_pass_through_each_kind_of_file() {
    let (folder, matrix) = (folder(), "[[4,1],[2,3]]");
    folder.write(
        "b.mtx",
        "%%MatrixMarket matrix array real general\n2 1\n6\n8\n",
    );
    folder.write("b.csv", "6,8\n");
    folder.output("run b=a a=f32:[6,8] --device host --out .");
    for right_side in ["[6,8]", "b.mtx", "b.mtx:sparse", "b.csv", "b.npy"] {
        report(&folder, &format!("{matrix} {right_side} --out x.txt"), 0);
        holds(&folder, "x.txt", &[1.0, 2.0]);
    }
    for file in ["x.npy", "x.mtx", "x.csv"] {
        report(&folder, &format!("{matrix} [6,8] --out {file}"), 0);
        assert_eq!(
            report(&folder, &format!("{matrix} [6,8] --guess {file}"), 0)["iterations"],
            0
        );
    }
}

#[test]
fn a_solve_that_does_not_converge_fails_but_keeps_its_report_and_its_best_iterate() {
    let folder = folder();
    let found = report(
        &folder,
        "poisson.mtx --preconditioner none --max-iterations 3 --out x.txt",
        1,
    );
    assert_eq!(
        [&found["converged"], &found["iterations"], &found["outcome"]],
        [&json!(false), &json!(3), &json!("iteration-limit")]
    );
    assert_eq!(folder.read("x.txt").lines().count(), SIDE * SIDE);

    let shift =
        "[[0,0,0,1],[1,0,0,0],[0,1,0,0],[0,0,1,0]] [1,0,0,0] --method gmres --preconditioner none";
    assert_eq!(
        report(&folder, &format!("{shift} --restart 2"), 1)["converged"],
        false
    );
    report(&folder, &format!("{shift} --restart 4 --out x.txt"), 0);
    holds(&folder, "x.txt", &[0.0, 0.0, 0.0, 1.0]);
}

#[test]
fn bad_input_is_refused_with_its_place_and_replaces_no_file() {
    let folder = folder();
    folder.write("x.npy", "old");
    for (rest, code, cause) in [
        ("[[1,2,3],[4,5,6]]", 1, "2 rows and 3 columns"),
        (
            "poisson.mtx [1,2]",
            1,
            "the right side has 2 elements, and the matrix has 169 rows",
        ),
        ("[[1,0],[0,1]] [[1,2],[3,4]]", 1, "must be one vector"),
        ("[[1,0],[nan,1]]", 1, "row 1"),
        ("[[1,0],[0,1]] [1,nan]", 1, "row 1"),
        (
            "[[1,0],[0,1]] f64:[1,1e300] --type f32",
            1,
            "row 1 does not fit in f32",
        ),
        ("[[1,0],[0,1]] --guess [1]", 1, "the guess has 1 elements"),
        ("[[2,1],[4,0]] --preconditioner jacobi", 1, "row 1"),
        ("missing.mtx", 1, "cannot read missing.mtx"),
        (
            "poisson.mtx --html missing/a.html",
            1,
            "cannot write missing/a.html",
        ),
        ("poisson.mtx --method sor", 2, "bicgstab"),
        ("poisson.mtx --tolerance nan", 2, "not negative"),
    ] {
        let run = solve(&folder, &format!("{rest} --out x.npy"));
        assert!(
            run.code == code && run.err.contains(cause) && run.out.is_empty(),
            "{rest}: {}",
            run.err
        );
        assert_eq!(folder.read("x.npy"), "old");
    }
}

#[test]
fn the_page_draws_every_iteration_and_keeps_names_as_text() {
    let folder = folder();
    folder.write("a&b.mtx", folder.read("poisson.mtx"));
    let iterations = report(&folder, "a&b.mtx --html a.html", 0)["iterations"]
        .as_u64()
        .unwrap();
    let page = folder.read("a.html");
    let points = page
        .split("points=\"")
        .nth(1)
        .and_then(|rest| rest.split('"').next());
    assert_eq!(points.unwrap().split(' ').count() as u64, iterations + 1);
    assert!(page.contains("a&amp;b.mtx") && !page.contains("a&b"));

    report(
        &folder,
        "[[1,0],[0,1]] [0,0] --tolerance 0 --html a.html",
        0,
    );
    assert!(!folder.read("a.html").contains("NaN"));
}

/// Runs a job on this machine, over shared memory alone. `mpirun` ends one that hangs.
#[cfg(feature = "mpi")]
fn job(folder: &Folder, ranks: usize, rest: &str) -> Run {
    let output = std::process::Command::new("mpirun")
        .args([
            "-n",
            &ranks.to_string(),
            env!("CARGO_BIN_EXE_vcl"),
            "solve",
            "--device",
            "host",
        ])
        .args(rest.split(' '))
        .current_dir(folder.path())
        .envs([
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
            ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
            ("OMPI_MCA_mpi_yield_when_idle", "1"),
            ("OMPI_MCA_pml", "ob1"),
            ("OMPI_MCA_btl", "self,vader"),
            ("OMPI_MCA_btl_vader_single_copy_mechanism", "none"),
            ("OMPI_MCA_oob_tcp_if_include", "lo"),
            ("OMPI_MCA_plm_rsh_agent", "false"),
            ("MPIEXEC_TIMEOUT", "120"),
        ])
        .stdin(std::process::Stdio::null())
        .output()
        .expect("`scripts/install test` installs mpirun");
    let [out, err] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Run {
        code: output.status.code().unwrap(),
        out,
        err,
    }
}

#[cfg(feature = "mpi")]
#[test]
fn the_ranks_of_a_job_share_one_solve() {
    let folder = folder();
    let expected = Vec::from_iter((0..SIDE * SIDE).map(|row| row as f64 / 100.0));
    folder.write(
        "x.csv",
        Vec::from_iter(expected.iter().map(f64::to_string)).join("\n"),
    );
    folder.output("run b=A*x A=poisson.mtx:sparse x=f64:x.csv --device host --out .");
    for ranks in 1..=3 {
        let run = job(
            &folder,
            ranks,
            &format!("poisson.mtx b.npy --json --out x{ranks}.txt"),
        );
        assert_eq!(run.code, 0, "{}", run.err);
        let found: Value = run.out.parse().unwrap();
        assert_eq!([&found["ranks"], &found["entries"]], [ranks, 793]);
        holds(&folder, &format!("x{ranks}.txt"), &expected);
    }
    let limited = job(&folder, 2, "poisson.mtx --max-iterations 1");
    assert!(
        limited.code == 1 && limited.out.contains("limit"),
        "{}",
        limited.err
    );
    // Only the last rank holds the value that does not fit.
    let failed = job(&folder, 3, "[[1,0,0],[0,1,0],[0,0,1e300]] --type f32");
    assert!(
        failed.code == 1 && failed.err.contains("rank 2") && failed.err.contains("row 2"),
        "{}",
        failed.err
    );
}

#[test]
fn a_diagonal_with_no_finite_reciprocal_rules_out_jacobi() {
    let printed = Folder::with(&[]).output("solve [[1e-40,1],[1,1]] --type f32 --device host");
    assert!(printed.contains("converged"), "{printed}");
}
