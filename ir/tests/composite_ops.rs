//! What the verifier refuses of barriers, copies, tensor maps, clusters and matrices in registers.

use refcube_ir::Document;

/// `statement` follows some declarations, on the fourth line.
#[track_caller]
fn assert_refused(statement: &str, cause: &str) {
    let text = format!(
        "kernel k(x: &[f32], out: &mut [u32], sums: &mut [atomic<f32>], n: u32) {{
         shared bar: [barrier; 1]; shared tile: [f32; 64]; local own: [f32; 64];
         #[map(tile = [2, 4])] let map = tensor_map(x, n, 4, 4); let phase = barrier_arrive(bar, 0, 1);
         {statement} }}"
    );
    let error = Document::parse("bad.cube", &text).expect_err(statement);
    assert!(error.message().contains(cause), "{error}");
    assert_eq!(error.spot().map(|spot| spot.line), Some(4), "{error}");
}

#[test]
fn handles_keep_their_bits_to_themselves() {
    for (statement, cause) in [
        ("let a = bar[0];", "takes values, not `barrier`"),
        ("let a = view<u64>(bar);", "takes values, not `barrier`"),
        ("let a = len(map);", "not `tensor_map`"),
        ("let a = reinterpret<u64>(phase);", "not `token`"),
        ("let a = [1u64, phase];", "must be a scalar or vector"),
        ("printf(\"%u\", phase);", "must be a scalar or vector"),
        ("local a: [barrier; 1];", "cannot make a `barrier`"),
        ("shared a: [token; 1];", "cannot make a `token`"),
        ("let mut a: barrier;", "cannot make a `barrier`"),
        ("let a = view::<barrier>(tile);", "cannot make a `barrier`"),
        ("barrier_wait(bar, 0, n);", "must be `token`"),
        ("barrier_wait(bar, 0, 0);", "`token`"),
        ("barrier_init(out, 0, 1);", "an array of `barrier`"),
    ] {
        assert_refused(statement, cause);
    }
    let error = refcube_ir::parse("kernel k(bars: &mut [barrier]) {}").unwrap_err();
    assert!(error.message().contains("cannot hold a `barrier`"), "{error}");
}

#[test]
fn ops_keep_to_what_the_hardware_has() {
    for (statement, cause) in [
        ("cluster_dim(3, 3, 1);", "1 to 8 cubes"),
        ("cluster_dim(n, 1, 1);", "literals"),
        ("cluster_dim(1, 1, 1); cluster_dim(2, 1, 1);", "only once"),
        ("if n > 0 { cluster_dim(2, 1, 1); }", "inside `if`"),
        ("atomic_add_vector(sums, 0, [1.0f32; 8]);", "at most 16 bytes"),
        ("atomic_add_vector(sums, 0, [1.0f16; 2]);", "of its array's"),
        ("let a = ldmatrix<u16>(tile, 0);", "4, 8 or 16 bytes"),
        ("let a = ldmatrix<u32>(slice(own, 0, 8), 0);", "in shared memory"),
        ("stmatrix(out, 0, n);", "in shared memory"),
        ("let a = mma([1.0f16; 8], [1.0f16; 2], [0.0f32; 4]);", "k / 2, k / 4"),
        ("let a = mma([1.0f32; 4], [1.0f32; 2], [0.0f32; 4]);", "types of a `matrix_mma`"),
        ("let a = mma_scaled([1.0_e4m3; 16], [1.0_e4m3; 8], [0.0f32; 4], 1.0, 1.0);", "one ue8m0 scale"),
        ("copy_async(tile, 0, x, 0, 3, 3);", "4, 8 or 16 bytes"),
        ("copy_async(tile, 0, x, 0, n, n);", "a literal count"),
        ("copy_async(tile, 0, own, 0, 4, 4);", "source in a buffer"),
        ("barrier_copy_bulk(bar, 0, own, 0, x, 0, 4);", "in shared memory"),
        ("barrier_copy(bar, 0, x, 0, tile, 0, 4);", "`x` is read-only"),
        ("tensor_load(bar, 0, tile, 0, map, 0);", "an integer for each axis"),
        ("tensor_load(bar, 0, tile, 0, map, 0, 0.5);", "an integer for each axis"),
        ("tensor_load(bar, 0, tile, 0, x, 0, 0);", "a tensor map"),
        ("tensor_store(tile, 0, map, 0, 0);", "`map` is read-only"),
        ("tensor_wait(n);", "a literal"),
        ("let a = tensor_map(x, 4);", "needs a format"),
    ] {
        assert_refused(statement, cause);
    }
}

#[test]
fn tensor_maps_keep_to_the_drivers_limits() {
    for (format, numbers, cause) in [
        ("tile = [4]", "4, 4", "one stride fewer"),
        ("tile = [4]", "n + 1", "literals or parameters"),
        ("tile = [4]", "4, 4, 4", "along each axis"),
        ("tile = [260]", "4", "1 to 256"),
        ("tile = [3]", "4", "multiple of 16 bytes"),
        ("tile = [4], steps = [2]", "4", "1 for the last"),
        ("tile = [16], swizzle = 32", "4", "swizzle"),
        ("tile = [4], swizzle = 16", "4", "swizzle"),
        ("tile = [4, 4], lower = [0]", "1, 4, 4, 16, 4", "corners for all axes"),
        ("tile = [4, 4], lower = [0, 128], upper = [0, 0]", "1, 1, 4, 4, 16, 16, 4", "8 or 5 bits"),
        ("tile = [4], lower = [0], upper = [0]", "1, 4, 4, 16, 4", "pixels"),
        ("size = [4]", "4", "expected `tile`"),
    ] {
        assert_refused(&format!("#[map({format})] let a = tensor_map(x, {numbers});"), cause);
    }
    assert_refused("#[map(tile = [4], fill = NaN)] let a = tensor_map(out, 4);", "floats");
}
