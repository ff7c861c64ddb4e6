//! `.npy`, `.npz` and safetensors, laid out as their specifications say.

use std::io::{Cursor, Write};

use zip::CompressionMethod::{self, Deflated, Stored};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::{gzip, read, reads, refuses};

fn npy(descr: &str, order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    let len = (header.len() as u16).to_le_bytes();
    [b"\x93NUMPY\x01\x00", &len[..], header.as_bytes(), data].concat()
}

fn npz(method: CompressionMethod, members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        let options = SimpleFileOptions::default().compression_method(method);
        writer.start_file(format!("{name}.npy"), options).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn safetensors(header: &str, data: &[u8]) -> Vec<u8> {
    let len = (header.len() as u64).to_le_bytes();
    [&len[..], header.as_bytes(), data].concat()
}

#[test]
fn narrow_integers_are_widened_exactly_in_any_order() {
    let signed = [-32768i16, -1, 0, 32767];
    for (descr, data, values) in [
        ("|u1", vec![0, 127, 128, 255], [0.0, 127.0, 128.0, 255.0]),
        ("|i1", vec![0, 127, 128, 255], [0.0, 127.0, -128.0, -1.0]),
        (
            "<i2",
            signed.map(i16::to_le_bytes).concat(),
            signed.map(f64::from),
        ),
        (
            ">i2",
            signed.map(i16::to_be_bytes).concat(),
            signed.map(f64::from),
        ),
        (
            ">u2",
            signed.map(i16::to_be_bytes).concat(),
            [32768.0, 65535.0, 0.0, 32767.0],
        ),
    ] {
        let [a, b, c, d] = values;
        reads(
            "a.npy",
            npy(descr, "False", "(2, 2)", &data),
            &[2, 2],
            &values,
        );
        reads(
            "a.npy",
            npy(descr, "True", "(2, 2)", &data),
            &[2, 2],
            &[a, c, b, d],
        );
    }
}

#[test]
fn python_2_wrote_extents_as_long_integers() {
    let file = npy("|u1", "False", "(1L, 2L, 1L)", &[3, 4]);
    reads("a.npy", file, &[1, 2, 1], &[3.0, 4.0]);
}

#[test]
fn only_an_archive_of_several_arrays_needs_a_name() {
    let [x, y] = [1, 2].map(|value| npy("|u1", "False", "(1,)", &[value]));
    let tensors = r#"{"__metadata__":{"format":"pt"},
        "x":{"dtype":"U8","shape":[1],"data_offsets":[2,3]},
        "y":{"dtype":"F16","shape":[1],"data_offsets":[0,2]}}"#;
    let tensor = r#"{"x":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}"#;
    for (file, one, two) in [
        (
            "a.npz",
            npz(Stored, &[("x", &x)]),
            npz(Stored, &[("x", &x), ("y", &y)]),
        ),
        (
            "a.npz",
            npz(Deflated, &[("x", &x)]),
            npz(Deflated, &[("x", &x), ("y", &y)]),
        ),
        (
            "a.safetensors",
            safetensors(tensor, &[1]),
            safetensors(tensors, &[0, 0x40, 1]),
        ),
    ] {
        reads(file, one, &[1], &[1.0]);
        assert_eq!(read(file, &two, Some("x")), Ok((vec![1], vec![1.0])));
        assert_eq!(read(file, &two, Some("y")), Ok((vec![1], vec![2.0])));
        refuses(file, &two, "name one of `x`, `y`");
        assert!(
            read(file, &two, Some("z"))
                .unwrap_err()
                .contains("no array `z`")
        );
    }
    assert!(
        read("a.npy", &x, Some("x"))
            .unwrap_err()
            .contains("no name")
    );
}

#[test]
fn sizes_are_checked_before_memory_is_taken() {
    let huge = npy("<f8", "False", "(1000000000000,)", &[0; 8]);
    refuses("a.npy.gz", gzip(&huge), "holds 8");
    refuses("a.npz", npz(Deflated, &[("x", &huge)]), "holds 8");
    for method in [Stored, Deflated] {
        // The central directory has a member's expanded size 24 bytes after its signature.
        let mut archive = npz(method, &[("x", &huge)]);
        let entry = archive
            .windows(4)
            .position(|it| it == b"PK\x01\x02")
            .unwrap();
        archive[entry + 24..][..4].copy_from_slice(&4_000_000_000u32.to_le_bytes());
        refuses("a.npz", archive, "cannot hold");
    }
    refuses("a.safetensors", [0xff; 16], "limit is 100000000");
    refuses("a.safetensors", &safetensors("{}", &[])[..9], "ends inside");
    let header = r#"{"x":{"dtype":"U8","shape":[9999999999],"data_offsets":[0,9999999999]}}"#;
    refuses("a.safetensors", safetensors(header, &[1]), "holds 1");
    let header = r#"{"x":{"dtype":"F32","shape":[9],"data_offsets":[0,1]}}"#;
    refuses("a.safetensors", safetensors(header, &[1]), "damaged");
}

#[test]
fn damage_is_found_by_the_checksums() {
    let file = npy("|u1", "False", "(4,)", b"data");
    let mut archive = npz(Stored, &[("x", &file)]);
    let data = archive.windows(4).position(|it| it == b"data").unwrap();
    archive[data] ^= 1;
    refuses("a.npz", &archive, "checksum");
    refuses("a.npz", &archive[..data], "not a whole zip archive");
    let compressed = gzip(&file);
    refuses("a.npy.gz", &compressed[..compressed.len() - 2], "damaged");
}
