//! Files that are broken, and files that are only awkward.

use std::os::unix::fs::symlink;
use std::process::Command;

use super::{COPY, COPY_IR, Folder, copies};

#[test]
fn broken_files_are_named_and_the_sweep_goes_on() {
    let folder = Folder::with(&[
        ("a.ll", COPY_IR),
        ("b.cl", "kernel void k() { oops(); }"),
        ("c.bc", "not bitcode"),
        ("d.ptx", "not PTX"),
        // This overflows the stack of LLVM's parser.
        (
            "e.ll",
            &format!("@deep = global {}", "[1 x ".repeat(1_000_000)),
        ),
        ("f.ll", COPY_IR),
        ("g.txt", ""),
    ]);
    let run = folder.run("features --csv -j 1 a.ll b.cl c.bc d.ptx e.ll f.ll g.txt h.cl");
    assert_eq!((run.code, run.out), (1, copies(&["a.ll", "f.ll"])));
    for message in [
        "b.cl: does not compile",
        "undeclared identifier 'oops'",
        "c.bc: not valid LLVM",
        "d.ptx: damaged PTX",
        "e.ll: the worker process crashed",
        "g.txt: not a .cl",
        "cannot read h.cl",
        "6 of 8 files",
    ] {
        assert!(run.err.contains(message), "`{message}` in {}", run.err);
    }
}

#[test]
fn damaged_bitcode_gives_a_row_or_a_message() {
    let folder = Folder::with(&[("k.cl", COPY)]);
    let mut clang = Command::new(std::env::var_os("VCL_CLANG").unwrap_or("clang-19".into()));
    clang
        .current_dir(folder.path())
        .args("-target spir64 -O3 -emit-llvm -c k.cl -o -".split(' '));
    let bitcode = clang.output().unwrap().stdout;
    folder.write("bc/whole.bc", &bitcode);
    let mut names = Vec::new();
    for at in (0..bitcode.len()).step_by(bitcode.len() / 40) {
        let mut damaged = bitcode.clone();
        damaged[at] ^= 0x55;
        names.push(format!("bc/{at}.bc"));
        folder.write(&names[names.len() - 1], damaged);
    }
    let run = folder.run("features --csv bc");
    assert_eq!(run.code, 1);
    assert!(
        run.out
            .ends_with(copies(&["bc/whole.bc"]).split_once('\n').unwrap().1)
    );
    for name in names {
        assert!(
            run.out.contains(&name) != run.err.contains(&format!("error: {name}: ")),
            "{name}"
        );
    }
}

#[test]
fn a_compile_past_its_time_limit_is_stopped() {
    let doublings: String = (0..60)
        .map(|i| format!("#define M{i} M{0} M{0}\n", i + 1))
        .collect();
    let folder = Folder::with(&[
        ("endless.cl", &format!("{doublings}#define M60\nM0")),
        ("k.ll", COPY_IR),
    ]);
    let run = folder.run("features --csv --time-limit 0.2 endless.cl k.ll");
    assert_eq!((run.code, run.out), (1, copies(&["k.ll"])));
    assert!(
        run.err
            .contains("endless.cl: the compiler ran past its time limit"),
        "{}",
        run.err
    );
}

#[test]
fn missing_clang_is_reported_once_with_what_to_install() {
    let folder = Folder::with(&[("a.cl", COPY), ("b.cu", ""), ("old.csv", "kept")]);
    let run = folder.run_with(
        &[("PATH", "/nowhere"), ("VCL_CLANG", "")],
        &["features", ".", "-o", "old.csv"],
    );
    assert_eq!(
        (run.code, run.err.matches("apt install clang-19").count()),
        (1, 1),
        "{}",
        run.err
    );
    assert_eq!(folder.read("old.csv"), "kept");
}

#[test]
fn text_from_other_systems_compiles() {
    let folder = Folder::with(&[
        ("BOM.CL", &format!("\u{feff}{}", COPY.replace('\n', "\r\n"))),
        ("bom.Ll", &format!("\u{feff}{COPY_IR}")),
    ]);
    folder.write("latin.cl", [b"// caf\xe9\n", COPY.as_bytes()].concat());
    assert_eq!(
        folder.output("features --csv ."),
        copies(&["./BOM.CL", "./bom.Ll", "./latin.cl"])
    );
}

#[test]
fn paths_stay_text_for_the_compiler_and_for_spreadsheets() {
    let names = [
        "$(touch x) a,\"b\".cl",
        "-o.cl",
        "=1+1.ll",
        "@k.cl",
        "a;=b.ll",
    ];
    let folder = Folder::with(&[("k.cl", "--not-an-option")]);
    for name in names {
        folder.write(name, if name.ends_with(".cl") { COPY } else { COPY_IR });
    }
    let run = folder.run_with(&[], &[&["features", "--csv", "--"][..], &names].concat());
    let cells = [
        "\"$(touch x) a,\"\"b\"\".cl\"",
        "./-o.cl",
        "./=1+1.ll",
        "./@k.cl",
        "\"a;=b.ll\"",
    ];
    assert_eq!((run.code, run.out), (0, copies(&cells)), "{}", run.err);
    assert!(!folder.path().join("x").exists());
}

#[test]
fn a_folder_is_read_once_however_links_lead_to_it() {
    let folder = Folder::with(&[("k/real/a.ll", COPY_IR), ("outside/b.ll", COPY_IR)]);
    for (target, link) in [
        ("..", "k/real/up"),
        ("real", "k/alias"),
        ("self", "k/self"),
        ("../outside", "k/more"),
    ] {
        symlink(target, folder.path().join(link)).unwrap();
    }
    assert_eq!(
        folder.output("features --csv k"),
        copies(&["k/more/b.ll", "k/real/a.ll"])
    );
}

#[test]
fn mistakes_on_the_command_line_lose_nothing() {
    let folder = Folder::with(&[("k.cl", COPY), ("empty/notes.txt", "")]);
    for (line, message) in [
        ("features k.cl -o k.cl", "the name of a kernel file"),
        ("features k.cl -o nowhere/out.csv", "nowhere/out.csv"),
        ("features empty", "found no"),
        ("signature", "at least one"),
        ("features k.cl --arch gfx90a", "sm_90"),
    ] {
        let run = folder.run(line);
        assert!(
            run.code != 0 && run.err.contains(message),
            "{line}: {}",
            run.err
        );
    }
    assert_eq!(folder.read("k.cl"), COPY);
}
