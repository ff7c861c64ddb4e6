//! Solves and factorisations by default, beside cuSOLVER and cuBLAS on CUDA and beside SciPy on CPUs:
//! the suites `factorisations`, `triangular`, `small-solves` and `first-solve`.
//!
//! Both sides are timed by the wall clock, and leave their operands as they were. So a peer that works in place first copies.

mod nvidia;

use std::cell::LazyCell;
use std::time::Instant;

use vcl::{ArrayType, Device, DynArray, ElementType, Layout, Operand, Program};

use self::nvidia::Nvidia;
use crate::Result;
use crate::blas::Peer;
use crate::contenders::{DEFAULT, choose_by_default};
use crate::harness::{Clock, Harness, Row, is_gpu};
use crate::script::time_script;

const PEERS: &str = include_str!("../../factorisation_peers.py");

#[derive(Clone, Copy, PartialEq)]
enum Work {
    Cholesky,
    Lu,
    /// Without Q.
    Qr,
    Triangular,
    Solves,
}

/// `A` has `members` matrices of `rows` by `cols`, and `B` so many right sides for each.
#[derive(Clone, Copy)]
struct Case {
    work: Work,
    elem: ElementType,
    members: usize,
    rows: usize,
    cols: usize,
    sides: usize,
}

impl Work {
    /// Its suite, its name, its statements, and the error of their result over the size of what it is compared with.
    const fn texts(self) -> [&'static str; 4] {
        match self {
            Self::Cholesky => [
                "factorisations",
                "cholesky",
                "F = cholesky(A)",
                "norm_2(F * (F.t() * v) - A * v) / norm_2(A * v)",
            ],
            Self::Lu => [
                "factorisations",
                "lu",
                "let (factors, order) = lu(A); F = factors; p = order",
                "norm_2(unit_lower(F) * (upper(F) * v) - (A * v)[p]) / norm_2(A * v)",
            ],
            Self::Qr => [
                "factorisations",
                "qr",
                "let (Q, R) = qr(A); F = R",
                "norm_2(F.t() * (F * v) - A.t() * (A * v)) / norm_2(A.t() * (A * v))",
            ],
            Self::Triangular => [
                "triangular",
                "lower",
                "X = solve(lower(A), B)",
                "norm_2(flatten(lower(A) * X - B)) / norm_2(flatten(B))",
            ],
            Self::Solves => [
                "small-solves",
                "solve",
                "X = solve(A, B)",
                "sum(abs((|m, i| dot(A[m, i, ..], X[m, ..])) - B)) / sum(abs(X))",
            ],
        }
    }
}

fn cases(device: &Device) -> Vec<Case> {
    let mut cases = Vec::new();
    for elem in [ElementType::F64, ElementType::F32] {
        let square = |work, n, sides| Case {
            work,
            elem,
            members: 1,
            rows: n,
            cols: n,
            sides,
        };
        for &n in if is_gpu(device) {
            &[512, 2048, 8192][..]
        } else {
            &[2048]
        } {
            cases.extend([Work::Cholesky, Work::Lu, Work::Qr].map(|work| square(work, n, 1)));
            cases.extend([n, 1].map(|sides| square(Work::Triangular, n, sides)));
        }
        if is_gpu(device) {
            cases.push(Case {
                rows: 1 << 20,
                ..square(Work::Qr, 64, 1)
            });
            cases.extend(
                [4, 16, 32]
                    .into_iter()
                    .zip([20, 16, 14])
                    .map(|(n, log2)| Case {
                        members: 1 << log2,
                        ..square(Work::Solves, n, 1)
                    }),
            );
        }
    }
    cases
}

type Arrays = Vec<(&'static str, DynArray)>;

fn program(text: &str, arrays: &mut Arrays) -> vcl::Result<Program> {
    Program::parse(
        text,
        arrays
            .iter_mut()
            .map(|(name, array)| (*name, Operand::from(array))),
    )
}

impl Case {
    fn name(self) -> String {
        let Self {
            members,
            rows,
            cols,
            sides,
            ..
        } = self;
        format!(
            "{}-{}-{members}x{rows}x{cols}-{sides}",
            self.work.texts()[1],
            self.elem.name()
        )
    }

    /// `W` and `X` are also where a peer works.
    fn arrays(self, device: &Device) -> Result<Arrays> {
        let Self {
            elem,
            members,
            rows,
            cols,
            sides,
            ..
        } = self;
        let batch = Vec::from_iter((members > 1).then_some(members));
        let (matrix, right) = (
            [&batch[..], &[rows, cols]].concat(),
            [&batch[..], &[rows, sides][..sides.min(2)]].concat(),
        );
        let shapes = [
            ("A", &matrix),
            ("W", &matrix),
            ("F", &vec![cols, cols]),
            ("B", &right),
            ("X", &right),
            ("v", &vec![cols]),
            ("p", &vec![rows]),
        ];
        let mut arrays = Vec::new();
        for (name, shape) in shapes {
            let ty = ArrayType::new(
                if name == "p" { ElementType::U64 } else { elem },
                shape,
                Layout::RowMajor,
            );
            arrays.push((name, DynArray::zeros(device, &ty)?));
        }
        let counts = [&matrix, &right].map(|shape| shape.iter().product::<usize>());
        let mut fill = format!(
            "flatten(A) = normal({}, 1); flatten(B) = normal({}, 2); v = normal({cols}, 3);",
            counts[0], counts[1]
        );
        if matches!(self.work, Work::Cholesky | Work::Triangular) {
            fill += &format!("A = A + A.t() + {} * eye({rows});", 8 * rows.isqrt());
        }
        device.set_tuning(vcl::Tuning::Off);
        program(&fill, &mut arrays)?.run()?;
        Ok(arrays)
    }

    /// Our program, which has been run and checked.
    fn ours(self, device: &Device) -> Result<Program> {
        let ([_, _, text, error], mut arrays) = (self.work.texts(), self.arrays(device)?);
        choose_by_default(device);
        let ours = program(text, &mut arrays)?;
        ours.run()?;
        device.set_tuning(vcl::Tuning::Off);
        let error = program(&format!("({error}) as f64"), &mut arrays)?
            .evaluate()?
            .remove(0)
            .into_scalar::<f64>()?
            .get()?;
        choose_by_default(device);
        match error
            < if self.elem == ElementType::F64 {
                1e-11
            } else {
                1e-3
            } {
            true => Ok(ours),
            false => Err(format!("{} has the error {error:.1e}", self.name()).into()),
        }
    }
}

/// Times the first call at one size and then at another. With an empty cache, the first has all the compiling.
fn time_first_solves(harness: &mut Harness, device: &Device) {
    for n in [2000, 1500] {
        let (case, name) = (
            Case {
                work: Work::Solves,
                elem: ElementType::F64,
                members: 1,
                rows: n,
                cols: n,
                sides: 1,
            },
            format!("first call at {n}"),
        );
        let seconds = LazyCell::new(|| {
            let mut arrays = case.arrays(device).expect("the operands fit");
            device.sync().expect("the device works");
            device.set_tuning(vcl::Tuning::Predict);
            let start = Instant::now();
            let outcome = program(case.work.texts()[2], &mut arrays).and_then(|it| it.run());
            outcome.and_then(|()| device.sync()).expect("it is solved");
            start.elapsed().as_secs_f64()
        });
        harness.sample(
            Row {
                suite: "first-solve",
                device,
                case: &name,
            },
            DEFAULT,
            |_| vec![*seconds],
        );
    }
}

pub fn run(harness: &mut Harness, device: &Device, peers: &[Peer]) -> Result {
    time_first_solves(harness, device);
    let nvidia = LazyCell::new(|| Nvidia::load(peers));
    for case in cases(device) {
        let (suite, name) = (case.work.texts()[0], case.name());
        let row = Row {
            suite,
            device,
            case: &name,
        };
        let ours = LazyCell::new(|| case.ours(device).expect("the case is solved"));
        if !harness.time(row, DEFAULT, Clock::Wall(device), 1, |_| {
            ours.run().expect("it runs")
        }) {
            continue;
        }
        harness.time_forced(row, std::slice::from_ref(&ours))?;
        drop(ours);
        if let Some(nvidia) = &*nvidia {
            let theirs = LazyCell::new(|| nvidia.prepare(case).expect("the peer takes the case"));
            harness.time(row, "NVIDIA", Clock::Wall(device), 1, |_| theirs());
        } else if !is_gpu(device) {
            time_script(harness, device, suite, PEERS, &name, "")?;
        }
    }
    Ok(())
}
