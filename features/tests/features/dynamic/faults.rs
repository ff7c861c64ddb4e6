//! Kernels that go wrong, and launches that are refused.

use vcl_features::dynamic::{Argument, Launch, Program, Settings};
use vcl_features::{Error, Language};

use super::{as_ints, compile, run_on_ints};

const SOURCE: &str = r#"
    #define KERNEL(name) kernel void name(global int* x)
    #define ID get_global_id(0)
    int system(constant char*);
    int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
    KERNEL(past_end) { x[ID + 3] = 1; }
    KERNEL(before_start) { x[ID] = x[ID - 1]; }
    KERNEL(local_array) { local int tile[4]; tile[ID] = 1; barrier(CLK_LOCAL_MEM_FENCE); x[ID] = tile[0]; }
    KERNEL(private_array) { int own[2] = {x[0], x[1]}; x[ID] = own[ID]; }
    KERNEL(wild) { *(global int*)(0x7654321012345678 + x[0]) = 1; }
    KERNEL(null) { x[0] = *(global int*)(size_t)x[1]; }
    KERNEL(in_builtin) { x[0] = vload4(ID, x).x; }
    KERNEL(some_return) { if (ID != 6) barrier(CLK_LOCAL_MEM_FENCE); }
    KERNEL(uneven_loop) { for (int i = 0; i <= ID; i++) barrier(CLK_LOCAL_MEM_FENCE); }
    KERNEL(endless) { while (ID == 5) atomic_inc(x); }
    KERNEL(endless_barriers) { for (;;) barrier(CLK_LOCAL_MEM_FENCE); }
    KERNEL(endless_printf) { for (;;) printf("again\n"); }
    KERNEL(host) { x[0] = system("true"); }
    KERNEL(recursive) { x[0] = fibonacci(x[1]); }
    KERNEL(bad_format) { printf("%d %d", 1); }
    KERNEL(huge) { int own[1 << 28]; own[x[0]] = 1; x[1] = own[x[2]]; }
    KERNEL(says_first) { printf("group %d\n", (int)get_group_id(0)); x[get_group_id(0) > 0 ? 99 : 0] = 1; }
    kernel void picture(read_only image2d_t photo) {}
    __attribute__((reqd_work_group_size(2, 1, 1))) KERNEL(required) {}
"#;

#[test]
fn each_fault_names_its_kernel_and_its_cause() {
    let program = compile(SOURCE, Language::OpenCl);
    for (kernel, expected) in [
        (
            "past_end",
            "work-item (5, 0, 0) in group (1, 0, 0) writes 4 bytes out of bounds, at offset 32 of `x`, which has 32 bytes",
        ),
        (
            "before_start",
            "work-item (0, 0, 0) in group (0, 0, 0) reads 4 bytes out of bounds, at offset -4 of `x`",
        ),
        (
            "local_array",
            "(4, 0, 0) in group (1, 0, 0) writes 4 bytes out of bounds, at offset 16 of the local variable `local_array.tile`",
        ),
        (
            "private_array",
            "(2, 0, 0) in group (0, 0, 0) reads 4 bytes out of bounds, at offset 8 of the private variable `own`",
        ),
        ("wild", "at the wild address 0x7654321012345678"),
        ("null", "reads 4 bytes through a null pointer"),
        (
            "in_builtin",
            "(2, 0, 0) in group (0, 0, 0) reads 16 bytes out of bounds",
        ),
        (
            "some_return",
            "only some work-items reach: work-item (6, 0, 0) in group (1, 0, 0) has returned",
        ),
        (
            "uneven_loop",
            "(1, 0, 0) in group (0, 0, 0) waits at a barrier that only some",
        ),
        (
            "endless",
            "(5, 0, 0) in group (1, 0, 0) is still looping after its group has spent the budget of 200000",
        ),
        ("endless_barriers", "the budget"),
        ("endless_printf", "the budget"),
        ("host", "calls `system`, an unknown built-in"),
        ("recursive", "recursion in `fibonacci` is not supported"),
        (
            "bad_format",
            "\"%d %d\", which is malformed or lacks a value",
        ),
        ("huge", "more than 64 MiB of private memory"),
        (
            "picture",
            "images, samplers and pipes are not supported: `photo` has the type image2d_t",
        ),
        ("required", "requires groups of [2, 1, 1]"),
    ] {
        let error = run_on_ints(&program, kernel, [2, 4], 8)
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with(&format!("kernel `{kernel}`: ")) && error.contains(expected),
            "{error}"
        );
    }
    let Err(Error::Fault { printed, .. }) = run_on_ints(&program, "says_first", [9, 1], 8) else {
        panic!("no fault");
    };
    assert_eq!(printed, b"group 0\ngroup 1\n");
}

/// Runs two groups of one work-item at once, on a buffer of one `int`.
fn run_two_groups(body: &str, budget: u64) -> vcl_features::Result<i32> {
    let source = format!("kernel void k(global volatile int* x) {{ {body} }}");
    let launch = Launch::new("k", [2, 1, 1], [1; 3], vec![Argument::Buffer(0)]);
    let (mut buffers, mut settings) = ([vec![0; 4]], Settings::default());
    (settings.threads, settings.budget) = (2.try_into().ok(), budget);
    compile(&source, Language::OpenCl).run(&launch, &mut buffers, &settings)?;
    Ok(as_ints(&buffers[0])[0])
}

#[test]
fn an_endless_loop_of_accesses_is_stopped_before_its_trace_outgrows_the_budget() {
    let error = run_two_groups("for (;;) *x = *x;", 8_000_000).unwrap_err();
    let expected = "group (0, 0, 0) is still looping after 1048576 accesses with no barrier";
    assert!(error.to_string().contains(expected), "{error}");
}

#[test]
fn a_group_that_waits_with_a_long_trace_leaves_atomics_to_the_others() {
    let body = "for (int i = 0; i < 600000; i++) atomic_inc(x);";
    assert_eq!(run_two_groups(body, 100_000_000).unwrap(), 1_200_000);
}

#[test]
fn ir_reaches_nothing_of_the_host() {
    for (declarations, body, expected) in [
        (
            "declare i32 @getpid()",
            "call i32 @getpid()",
            "`getpid`, an unknown built-in",
        ),
        (
            "declare i32 @getpid()",
            "store ptr @getpid, ptr addrspace(1) %x",
            "a pointer to the function `getpid`",
        ),
        (
            "@environ = external global ptr",
            "load ptr, ptr @environ",
            "`environ` is declared but never defined",
        ),
        (
            "",
            "call void inttoptr (i64 4096 to ptr)()",
            "a call through a pointer",
        ),
        ("", "call void asm \"nop\", \"\"()", "inline assembly"),
        (
            "declare ptr @llvm.frameaddress.p0(i32)",
            "call ptr @llvm.frameaddress.p0(i32 0)",
            "an unknown built-in",
        ),
        (
            "declare void @vcl.entry()",
            "call void @vcl.entry()",
            "reserved",
        ),
        (
            "declare float @sqrt()",
            "call float @sqrt()",
            "an unknown built-in",
        ),
        (
            "target triple = \"x86_64-pc-linux-gnu\"",
            "",
            "only IR for spir64 or nvptx64",
        ),
        ("", "unreachable\nlater:", "reaches a trap"),
        (
            "@table = constant i32 1",
            "store i32 2, ptr @table",
            "which is read-only",
        ),
    ] {
        let ir = format!(
            "{declarations}\ndefine spir_kernel void @k(ptr addrspace(1) %x) {{\n{body}\nret void\n}}"
        );
        let error = run_on_ints(&Program::from_ir(ir).unwrap(), "k", [1, 1], 8)
            .unwrap_err()
            .to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_launch_that_does_not_fit_its_kernel_is_refused() {
    use Argument::{Buffer, Local, ReadOnly, Value};
    let ir = "define spir_kernel void @k(ptr addrspace(1) %x, i32 %n) { store i32 %n, ptr addrspace(1) %x\nret void }";
    let program = Program::from_ir(ir).unwrap();
    let four = || Value(vec![0; 4]);
    for (kernel, groups, size, arguments, expected) in [
        (
            "other",
            1,
            1,
            vec![],
            "no kernel is called `other`; the program has k",
        ),
        ("k", 1, 1, vec![Buffer(0)], "takes 2 arguments, not 1"),
        (
            "k",
            1,
            1,
            vec![Buffer(1), four()],
            "buffer 1, which does not exist",
        ),
        ("k", 1, 1, vec![Local(4), four()], "`x` takes a buffer"),
        (
            "k",
            1,
            1,
            vec![Buffer(0), Value(vec![0; 8])],
            "`n` takes a value of 4 bytes",
        ),
        ("k", 1, 1, vec![ReadOnly(0), four()], "which is read-only"),
        ("k", 0, 1, vec![Buffer(0), four()], "a size is 0"),
        (
            "k",
            1,
            5000,
            vec![Buffer(0), four()],
            "past the limit of 4096",
        ),
        ("k", 1 << 40, 1, vec![Buffer(0), four()], "run a sample"),
    ] {
        let launch = Launch::new(kernel, [groups, 1, 1], [size, 1, 1], arguments);
        let error = program
            .run(&launch, &mut [vec![0; 4]], &Settings::default())
            .unwrap_err()
            .to_string();
        assert!(error.contains(expected), "{error}");
    }
}
