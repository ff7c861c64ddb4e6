//! The table and the timeline of where the time goes.

use std::time::Duration;

use serde_json::Value;
use vcl::{Device, Matrix, Program, Trace, Vector, program, vcl};

use crate::support::{alone, child, devices, is_child, passed};

/// Runs statements of every kind, and checks the rows that they get.
fn check_rows(device: &Device) -> vcl::Result<()> {
    let (A, mut x) = (
        Matrix::<f32>::identity(device, 300)?,
        Vector::full(device, 300, 1.0f32)?,
    );
    let trace = Trace::start();
    let first = line!();
    let both = program! {
        x = A * x;
        x = x / max(x);
    }?;
    (0..3).try_for_each(|_| both.run())?;
    vcl!(for k in 0..100 {
        x += 1;
        if x[0] > 7.5 {
            break;
        }
    })?;
    Program::parse("x *= // a \"comment\"\n 2", [("x", (&mut x).into())])?.run()?;
    let timings = trace.finish()?;
    assert_eq!(x.get(0)?, 16.0);

    let rows = timings.statements();
    let row = |words: &str| {
        let found = rows
            .iter()
            .find(|row| row.text.contains(words))
            .expect(words);
        let (file, line) = found.line.unwrap();
        assert!(
            file.ends_with("traces.rs") && found.device == device.id(),
            "{found:?}"
        );
        (line - first, found.calls)
    };
    assert_eq!(
        [row("A * x"), row("x += 1"), row("x *=")],
        [(2, 3), (7, 7), (12, 1)],
        "{timings}"
    );
    assert!(
        rows.iter().any(|row| row.line.unwrap().1 == first + 3),
        "{timings}"
    );
    assert!(rows.is_sorted_by(|a, b| a.time >= b.time));
    assert!(
        rows.iter()
            .all(|row| row.time > Duration::ZERO && row.roofline_share() >= 0.0)
    );
    assert!(timings.compiling() > Duration::ZERO);
    Ok(())
}

#[test]
fn each_statement_has_its_line_and_its_calls() {
    alone(|| devices().iter().try_for_each(check_rows).unwrap());
}

#[test]
fn traces_overlap_and_leave_recorded_graphs_alone() {
    alone(|| {
        for device in devices() {
            let mut x = Vector::full(device, 8, 0).unwrap();
            let mut count = |calls| (0..calls).try_for_each(|_| vcl!(x += 1));
            let outer = Trace::start();
            count(3000).unwrap();
            let inner = Trace::start();
            count(2).unwrap();
            let calls = |trace: Trace| trace.finish().unwrap().statements()[0].calls;
            assert_eq!((calls(inner), calls(outer)), (2, 3002));
            let _on = Trace::start();
            assert_eq!(device.time(2, || count(1)).unwrap().len(), 2);
        }
    });
}

#[test]
fn the_variable_prints_a_table_and_writes_a_timeline_at_exit() {
    if is_child() {
        for device in devices() {
            let mut x = Vector::full(device, 8, 0).unwrap();
            (0..5)
                .try_for_each(|_| vcl!(x += { "1".parse::<i32>().unwrap() }))
                .unwrap();
        }
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    let printed = passed(child().env("VCL_TRACE", &path).output().unwrap());
    let rows = printed
        .lines()
        .filter(|line| line.contains("traces.rs:") && line.contains(" 5 "));
    assert_eq!(rows.count(), devices().len(), "{printed}");

    let trace: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let runs = Vec::from_iter(
        events
            .iter()
            .filter(|event| event["name"].as_str().unwrap().starts_with("x += { \"1\"")),
    );
    assert_eq!(runs.len(), 5 * devices().len());
    for pair in runs
        .windows(2)
        .filter(|pair| pair[0]["tid"] == pair[1]["tid"])
    {
        let [start, taken, next] =
            [&pair[0]["ts"], &pair[0]["dur"], &pair[1]["ts"]].map(|it| it.as_f64().unwrap());
        assert!(start + taken <= next + 1e-6, "{pair:?}");
    }

    let printed = passed(
        child()
            .env("VCL_TRACE", path.join("none"))
            .output()
            .unwrap(),
    );
    assert!(
        printed.contains("warning: VCL_TRACE: cannot write") && printed.contains("in all"),
        "{printed}"
    );
}
