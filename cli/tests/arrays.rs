//! Array files, written here byte by byte from their formats' descriptions.

mod common;

use common::Folder;
use serde_json::json;

fn copier(elem: &str) -> Folder {
    Folder::new(&format!(
        "kernel k(x: &[{elem}], out: &mut [{elem}]) {{ out[UNIT_POS] = x[UNIT_POS]; }} launch k(cube_dim = 6) {{ out = uninit(2, 3); }}"
    ))
}

fn npy(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn safetensors(name: &str, dtype: &str, data: &[u8]) -> Vec<u8> {
    let header = json!({name: {"dtype": dtype, "shape": [6], "data_offsets": [0, data.len()]}}).to_string();
    [&(header.len() as u64).to_le_bytes()[..], header.as_bytes(), data].concat()
}

const LITTLE: [u8; 12] = [1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0];

#[test]
fn every_layout_reads_the_same() {
    let folder = copier("u16");
    for (name, bytes) in [
        ("plain.npy", npy("<u2", "False", "(2, 3)", &LITTLE)),
        ("big.npy", npy(">u2", "False", "(2, 3)", &[0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6])),
        ("fortran.npy", npy("<u2", "True", "(2, 3)", &[1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6, 0])),
        ("x.safetensors", safetensors("x", "U16", &LITTLE)),
    ] {
        folder.write(name, bytes);
        assert_eq!(
            folder.refcube(&format!("run k.cube x={name} --json")).json()["outputs"]["out"],
            json!([1, 2, 3, 4, 5, 6]),
            "{name}"
        );
    }
}

#[test]
fn saved_buffers_keep_their_bits_and_shape() {
    for (elem, descr) in [("bf16", "'<u2'"), ("f16", "'<f2'"), ("i16", "'<i2'")] {
        let folder = copier(elem);
        folder.write("x.npy", npy(descr.trim_matches('\''), "False", "(6,)", &LITTLE));
        assert_eq!(
            folder.refcube("run k.cube x=x.npy --save out=out.npy --json").json()["outputs"],
            json!({})
        );
        let saved = folder.read("out.npy");
        let header = String::from_utf8_lossy(&saved);
        assert!(saved.ends_with(&LITTLE) && header.contains(descr) && header.contains("(2, 3"), "{header}");
    }
}

#[test]
fn a_saved_buffer_is_shown_only_if_some_of_it_is_unwritten() {
    let run = |units| {
        copier("u8").refcube(&format!("run k.cube x=range:6 --cube-dim {units} --save out=o.npy")).out
    };
    assert!(run(5).starts_with("out: u8[2, 3] = [0, 1, 2, 3, 4, _] (1 of 6 unwritten)\n"));
    assert!(run(6).starts_with("k: 1 cube"));
}

#[test]
fn wrong_and_cut_files_are_refused() {
    let folder = copier("i16");
    let (whole, tensors) = (npy("<i2", "False", "(6,)", &LITTLE), safetensors("x", "I16", &LITTLE));
    for (name, bytes, cause) in [
        ("a.npy", npy("<f2", "False", "(6,)", &LITTLE), "it holds f16, but `x` takes i16"),
        ("a.npy", npy("<c8", "False", "(1,)", &LITTLE[..8]), "`<c8`"),
        ("a.npy", npy("<i2", "False", "(4294967296, 4294967296, 9)", &LITTLE), "a.npy"),
        ("a.npy", whole[..whole.len() - 1].into(), "cut short"),
        ("a.npy", [&whole[..], &[0]].concat(), "too long"),
        ("a.npy", whole[..20].into(), "not a whole .npy"),
        ("a.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff".into(), "not a whole .npy"),
        ("a.npy", Vec::new(), "not a whole .npy"),
        ("a.safetensors", safetensors("y", "I16", &LITTLE), "no tensor `x`; it has: y"),
        ("a.safetensors", safetensors("x", "F16", &LITTLE), "it holds f16"),
        ("a.safetensors", tensors[..tensors.len() - 1].into(), "not a whole .safetensors"),
    ] {
        folder.write(name, bytes);
        folder.assert_refused(&format!("run k.cube x={name}"), 2, cause);
    }
}
