//! What the targets share. Their logic is in `refcube_conformance::targets`.

/// Failures go beside libFuzzer's own files, or into `REFCUBE_FUZZ_OUT`.
pub fn save_failures() {
    let folder = std::env::var_os("REFCUBE_FUZZ_OUT")
        .unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/artifacts").into());
    refcube_conformance::targets::save_failures_in(folder.into());
}
