//! The emitted code, with no GPU.

use rayon::prelude::*;
use refcube_conformance::{generate, suite};
use refcube_gpu::Stage;
use refcube_ir::Document;

fn emit(document: &Document) -> refcube_gpu::Emitted {
    refcube_gpu::emit(document.module.kernel(&document.cases[0].kernel).unwrap())
}

#[test]
fn a_sample_reads_as_before() {
    let sample = [
        "control/collatz",
        "planes/paths_through_loops",
        "storage/float_atomics",
        "variables/slices",
        "matrices/arithmetic_and_casts",
    ];
    for entry in suite::entries().iter().filter(|entry| sample.contains(&&*entry.name)) {
        let source = emit(&entry.document(32).unwrap()).source;
        insta::assert_snapshot!(entry.name.replace('/', "-"), source[source.find("extern \"C\"").unwrap()..]);
    }
}

const AWKWARD: &str = r#"kernel größe(int: &mut [u32], threadIdx: u32, __x: u32) {
    let metadata = int[0];
    let e = threadIdx;
    printf("\"); asm(\"trap;\"); // %u\n", metadata + e + __x);
} launch größe {}"#;

#[test]
#[ignore = "needs NVRTC 13 on the library path"]
fn each_stage_finds_its_own_errors() {
    let accepts = |body: &str| {
        let source = format!("extern \"C\" __global__ void k() {{ {body} }}");
        [Stage::Ptx, Stage::Binary].map(|stage| refcube_gpu::check(&source, (9, 0), stage).is_ok())
    };
    assert_eq!(accepts(""), [true, true]);
    assert_eq!(accepts("undeclared();"), [false, false]);
    assert!(!accepts("asm volatile(\"unknown;\");")[1]);
}

#[test]
fn a_users_text_stays_text() {
    let source = emit(&Document::parse("k.cube", AWKWARD).unwrap()).source;
    assert!(source.is_ascii() && !source.contains("trap"), "{source}");
}

/// `STRIDE` takes a [`suite::sample`].
#[test]
#[ignore = "needs NVRTC 13 on the library path"]
fn nvrtc_compiles_the_suite() {
    let stride = std::env::var("STRIDE").map_or(std::num::NonZeroUsize::MIN, |text| text.parse().unwrap());
    let sample = |entries: Vec<suite::Entry>| -> Vec<_> {
        suite::sample(entries, stride).map(|entry| entry.document(32).unwrap()).collect()
    };
    // A swept case with literals has the op and types of its twin that loads them, and is four times as slow to assemble.
    let (twins, others) = suite::entries().into_iter().partition(|entry| entry.name.ends_with("/literal"));
    let [twins, mut documents] = [twins, others].map(sample);
    // Hopper has no such instruction, and the backend does not declare the op.
    documents.retain(|document| !document.cases[0].kernel.starts_with("scaled_"));
    documents.extend((0..200).map(|seed| generate::document(seed, false)));
    let together = |batch: &[Document], stage| {
        let kernels: Vec<_> = batch.iter().flat_map(|document| document.module.kernels()).collect();
        refcube_gpu::check(&refcube_gpu::emit_all(&kernels).0, (9, 0), stage).err()
    };
    let mut errors: Vec<_> = documents.par_chunks(64).filter_map(|it| together(it, Stage::Binary)).collect();
    errors.par_extend(twins.par_chunks(64).filter_map(|it| together(it, Stage::Ptx)));
    documents.extend(twins);
    // Alone, a kernel has only the helpers that it asks for.
    documents.push(Document::parse("k.cube", AWKWARD).unwrap());
    let alone = |document| refcube_gpu::compile(&emit(document).source, (9, 0)).err();
    errors.par_extend(documents.par_iter().rev().step_by(40).filter_map(alone));
    let first: Vec<_> = errors.iter().take(20).map(|why| why.message()).collect();
    assert!(errors.is_empty(), "{} do not compile:\n{}", errors.len(), first.join("\n"));
}
