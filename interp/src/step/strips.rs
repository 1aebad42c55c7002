//! Turns short pieces of rows into columns.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use super::rows::read;
use super::vectors::deal;

/// The elements in a piece.
pub const STRIP: usize = 4;

/// The columns of as many rows as a vector has lanes.
#[inline(always)]
pub fn turn<S: Simd, V: SimdBase<S, Element: Pod>>(
    simd: S,
    row: impl Fn(usize) -> [V::Element; STRIP],
) -> [V; STRIP] {
    // As vectors, the compiler moves each whole.
    let (mut pieces, per_row) = ([u8x16::splat(simd, 0); 16], size_of::<V::Element>() / 4);
    for (at, piece) in pieces.iter_mut().enumerate().take(V::LEN * per_row) {
        *piece = u8x16::load_array(simd, read(bytemuck::bytes_of(&row(at / per_row)), 16 * (at % per_row)));
    }
    #[cfg(target_arch = "x86_64")]
    if const { V::LEN == 8 && size_of::<V>() == 32 }
        && let Some(avx2) = simd.level().as_avx2()
    {
        let [a, b, c, d, e, f, g, h, ..] = pieces;
        let rows = [
            a.combine(e).to_array(),
            b.combine(f).to_array(),
            c.combine(g).to_array(),
            d.combine(h).to_array(),
        ];
        return vectors(simd, turn_halves(avx2, rows).as_flattened());
    }
    let mut lines = [[0; 64]; STRIP];
    for (line, &[a, b, c, d]) in lines.iter_mut().zip(pieces.as_chunks().0) {
        *line = a.combine(b).combine(c.combine(d)).to_array();
    }
    deal(vectors(simd, lines.as_flattened()))
}

#[inline(always)]
fn vectors<S: Simd, V: SimdBase<S, Element: Pod>>(simd: S, bytes: &[u8]) -> [V; STRIP] {
    let mut parts = [V::splat(simd, Zeroable::zeroed()); STRIP];
    for (at, part) in parts.iter_mut().enumerate() {
        *part = V::from_bytes(SimdBase::from_slice(simd, &bytes[at * size_of::<V>()..][..size_of::<V>()]));
    }
    parts
}

// AVX2 is slow to move lanes between the halves of a register, as dealing does.
#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn turn_halves(avx2: Avx2, rows: [[u8; 32]; STRIP]) -> [[u8; 32]; STRIP] {
        use core::arch::x86_64::*;
        let [a, b, c, d] = bytemuck::cast(rows);
        let low = (_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d));
        let high = (_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d));
        bytemuck::cast([
            _mm256_unpacklo_epi64(low.0, low.1),
            _mm256_unpackhi_epi64(low.0, low.1),
            _mm256_unpacklo_epi64(high.0, high.1),
            _mm256_unpackhi_epi64(high.0, high.1),
        ])
    }
);
