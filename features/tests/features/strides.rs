//! The strides of loads and stores.

use vcl_features::{Access, Language, Module, Optimization, Options, Stride};

fn accesses(source: &str, language: Language, optimization: Optimization) -> Vec<Access> {
    let mut options = Options::default();
    (options.access_patterns, options.optimization) = (true, optimization);
    let module =
        Module::from_source(source, language, &options).unwrap_or_else(|error| panic!("{error}"));
    module
        .kernels
        .into_iter()
        .flat_map(|kernel| kernel.accesses.unwrap())
        .collect()
}

/// Such as `constant 8`, with `~` after a piecewise stride.
fn describe(stride: Stride) -> String {
    let bytes = stride
        .bytes
        .filter(|bytes| *bytes != 0)
        .map(|bytes| format!(" {bytes}"));
    let mark = if stride.piecewise { "~" } else { "" };
    format!(
        "{}{}{mark}",
        stride.pattern.name(),
        bytes.unwrap_or_default()
    )
}

/// Each case is a kernel's body, in which one access has two bytes, and what is expected of that.
#[track_caller]
fn check(cases: &[(&str, &str)], stride: fn(&Access) -> Stride) {
    let kernels = cases.iter().enumerate().map(|(number, (body, _))| {
        format!("kernel void k{number}(global short* a, global const int* index, int n) {{ int i = get_global_id(0); {body} }}\n")
    });
    let source = "int twice(int x) { return 2 * x; } ".to_owned() + &kernels.collect::<String>();
    for optimization in [Optimization::O0, Optimization::O3] {
        let accesses = accesses(&source, Language::OpenCl, optimization);
        let found = cases.iter().zip(1..).map(|((body, _), line)| {
            let access = accesses
                .iter()
                .find(|access| access.bytes == 2 && access.line == Some(line));
            (
                *body,
                access
                    .map(|access| describe(stride(access)))
                    .unwrap_or_default(),
            )
        });
        let wrong: Vec<_> = found
            .zip(cases)
            .filter(|(found, case)| found.1 != case.1)
            .map(|pair| pair.0)
            .collect();
        assert!(wrong.is_empty(), "{optimization:?}: {wrong:#?}");
    }
}

#[test]
fn strides_across_work_items() {
    let cases = [
        ("a[n] = 1;", "uniform"),
        ("a[get_global_id(1) + get_group_id(0)] = 1;", "uniform"),
        ("a[i] = 1;", "unit 2"),
        ("a[n - i] = 1;", "unit -2"),
        (
            "a[index[0] + get_group_id(0) * n + get_local_id(0)] = 1;",
            "unit 2",
        ),
        ("a[4 * i + 1] = 1;", "constant 8"),
        ("a[twice(i)] = 1;", "constant 4"),
        ("a[mad24(i, 3, n)] = 1;", "constant 6"),
        (
            "((global struct { int x[2]; short y; }*)a)[i].y = 1;",
            "constant 12",
        ),
        ("vstore_half(1.0f, i, (global half*)a);", "unit 2"),
        ("int2 p = (int2)(i, n); a[p.y * n + p.x] = 1;", "unit 2"),
        (
            "int2 p = (int2)(i) * 3 + (int2)(n, 1); a[p.y] = 1;",
            "constant 6",
        ),
        ("a[i * n] = 1;", "symbolic"),
        ("a[i << n] = 1;", "symbolic"),
        ("a[(uint)i / 16 * n + (uint)i % 16] = 1;", "unit 2~"),
        ("a[i % n * n + i / n] = 1;", "symbolic~"),
        ("a[i >> 5] = 1;", "uniform~"),
        ("a[clamp(i - 1, 0, n)] = 1;", "unit 2~"),
        ("a[i > 0 ? i - 1 : n] = 1;", "unit 2~"),
        ("a[i * i] = 1;", "irregular"),
        ("a[i ^ 1] = 1;", "irregular"),
        ("a[i & 1 ? 0 : n] = 1;", "irregular"),
        ("a[index[i]] = 1;", "data"),
        ("a[index[i] > 0 ? 5 : n] = 1;", "data"),
        ("int j = 0; while (index[j] < i) j++; a[j] = 1;", "uniform~"),
        (
            "int j = 0; while (index[j] < index[i]) j++; a[j] = 1;",
            "data",
        ),
        (
            "for (int j = i; j < n; j += get_global_size(0)) a[j] = j;",
            "unit 2",
        ),
    ];
    check(&cases, |access| access.across_items);
}

#[test]
fn strides_across_trips() {
    let cases = [
        ("for (int j = 0; j < n; j++) a[i * n + j] = j;", "unit 2"),
        ("for (int j = 0; j < n; j++) a[j * n + i] = j;", "symbolic"),
        (
            r#"_Pragma("clang loop vectorize(disable)") for (int j = n; j > 0; j -= 3) a[j] = j;"#,
            "constant -6",
        ),
        (
            "for (int j = i; j < n; j += get_global_size(0)) a[j] = j;",
            "symbolic",
        ),
        (
            "for (int j = 0; j < n; j++) { *a = j; a += 2; }",
            "constant 4",
        ),
        (
            "for (int j = 0; j < n; j++) ((global volatile short*)a)[i] = j;",
            "uniform",
        ),
        (
            "for (int k = 0; k < n; k++) for (int j = 0; j < n; j++) a[7 * k + j] = j;",
            "unit 2",
        ),
        ("for (int j = 1; j < n; j *= 2) a[j] = j;", "irregular"),
        ("for (int j = 0; j < n; j++) a[index[j]] = j;", "data"),
        ("for (int j = i; j > 0; j = index[j]) a[j] = j;", "data"),
        ("for (int j = 0; j < n; j += index[j]) a[j] = j;", "data"),
    ];
    check(&cases, |access| access.across_trips.unwrap());
}

#[test]
fn an_unrolled_cuda_loop_keeps_its_unit_stride_and_its_lines() {
    let source = "__global__ void rows(const float* a, float* y, int n) {
        __shared__ float tile[32][33];
        int i = blockIdx.x * blockDim.x + threadIdx.x; float s = 0;
        for (int j = 0; j < n; j++) s += a[i * n + j];
        tile[threadIdx.x][threadIdx.y] = s; __syncthreads();
        atomicAdd(y, tile[threadIdx.y][threadIdx.x]);
    }";
    let accesses = accesses(source, Language::Cuda, Optimization::O3);
    let mut found: Vec<_> = accesses
        .iter()
        .map(|access| {
            let trips = access
                .across_trips
                .map_or("none", |stride| stride.pattern.name());
            format!(
                "{:?} {:?} {:?}: {}, {trips}",
                access.line.unwrap(),
                access.space,
                access.operation,
                describe(access.across_items)
            )
        })
        .collect();
    found.dedup();
    let expected = [
        "4 Global Load: symbolic, unit",
        "5 Local Store: constant 132, none",
        "6 Local Load: unit 4, none",
        "6 Global Atomic: uniform, none",
    ];
    assert_eq!(found, expected);
}
