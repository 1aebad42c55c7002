//! `exp` and `tanh` of f32, a few blocks at a time. Tests hold them to the scalar functions.
//!
//! Each lane is estimated in f64. Where the estimate's error could change the rounding, which is rare, the scalar
//! function decides.

use core::f64::consts::{LN_2, LOG2_E};

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8};
use refcube_ir::Op;

use super::BLOCK;
use super::float::through_f64;

/// Each estimate is a long run of ops that wait for each other, so several go side by side.
pub const BLOCKS: usize = 2;
const HALVES: usize = 2 * BLOCKS;

/// The bits that f64 has beyond f32's.
const EXTRA_BITS: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
/// Over this many of its last places, no estimate is from libm's result: `exp`'s is within 2^-39 of it, and `tanh`'s
/// within 2^-36.
const fn error(op: Op) -> u64 {
    if matches!(op, Op::Exp) { 1 << 14 } else { 1 << 17 }
}

type Halves<S> = [f64x8<S>; HALVES];

#[inline(always)]
fn each<S: Simd>(f: impl Fn(usize) -> f64x8<S>) -> Halves<S> {
    [f(0), f(1), f(2), f(3)]
}

#[inline(always)]
pub fn transcendental<S: Simd>(simd: S, op: Op, x: [[f32; BLOCK]; BLOCKS]) -> [[f32; BLOCK]; BLOCKS] {
    // Past this, every result is 0, 1 or infinite. A NaN becomes a number here, and is doubted below.
    let reach = f32x16::splat(simd, if op == Op::Exp { 120.0 } else { 20.0 });
    let given = [f32x16::load_array(simd, x[0]), f32x16::load_array(simd, x[1])];
    let ((a, b), (c, d)) = (given[0].min(reach).max(-reach).widen(), given[1].min(reach).max(-reach).widen());
    let estimates = if op == Op::Exp { exp(simd, [a, b, c, d]) } else { tanh(simd, [a, b, c, d]) };
    let (mut results, mut doubtful) = (x, 0);
    for block in 0..BLOCKS {
        let (own, [first, second]) = (given[block], [estimates[2 * block], estimates[2 * block + 1]]);
        let is_near_tie = |half: f64x8<S>| {
            let past_tie = half.to_bits() + (error(op) + (1 << (EXTRA_BITS - 1)));
            (past_tie & ((1 << EXTRA_BITS) - 2 * error(op))).simd_eq(0).to_bitmask()
        };
        let mut lanes = is_near_tie(first) | is_near_tie(second) << 8 | own.is_nan().to_bitmask();
        let mut result = first.narrow(second);
        match op {
            // Subnormal results have their ties elsewhere.
            Op::Exp => lanes |= (own.simd_gt(-104.5) & own.simd_lt(-87.0)).to_bitmask(),
            _ => result = result.copysign(own),
        }
        (results[block], doubtful) = (result.to_array(), doubtful | lanes << (BLOCK * block));
    }
    if doubtful != 0 {
        settle(op, x.as_flattened(), doubtful, results.as_flattened_mut());
    }
    results
}

#[cold]
fn settle(op: Op, x: &[f32], lanes: u64, results: &mut [f32]) {
    let f = if op == Op::Exp { libm::exp } else { libm::tanh };
    crate::engine::ones(lanes).for_each(|lane| results[lane] = through_f64(f, x[lane]));
}

/// `(s, r)` with `x = unit * log2(s) + r`, where `s` is a power of two and `r` is at most half a `unit`.
#[inline(always)]
fn reduce<S: Simd>(x: Halves<S>, unit: f64) -> (Halves<S>, Halves<S>) {
    // Adding this rounds to an integer, and leaves that plus the exponent's bias in the low bits.
    const SHIFT: f64 = (3u64 << 51) as f64 + 1023.0;
    let shifted = each(
        #[inline(always)]
        |at| x[at].mul_add(LOG2_E * (LN_2 / unit), SHIFT),
    );
    (
        each(
            #[inline(always)]
            |at| f64x8::from_bits(shifted[at].to_bits() << 52),
        ),
        each(
            #[inline(always)]
            |at| (shifted[at] - SHIFT).mul_add(-unit, x[at]),
        ),
    )
}

#[inline(always)]
fn exp<S: Simd>(simd: S, x: Halves<S>) -> Halves<S> {
    /// The polynomial of degree 8 that meets `exp` at the Chebyshev points of ±1.001 ln(2) / 2, highest power first.
    const TERMS: [f64; 9] = [
        2.487581119083745e-5,
        1.9916014846676287e-4,
        1.388882256031638e-3,
        8.333265831403357e-3,
        4.166666688410495e-2,
        0.16666666892379278,
        0.49999999999814604,
        0.9999999999796253,
        1.0,
    ];
    let (scale, rest) = reduce(x, LN_2);
    let mut sum = [f64x8::splat(simd, TERMS[0]); HALVES];
    for term in &TERMS[1..] {
        sum = each(
            #[inline(always)]
            |at| sum[at].mul_add(rest[at], *term),
        );
    }
    each(
        #[inline(always)]
        |at| sum[at] * scale[at],
    )
}

/// With `exp(2x) = s (p + q) / (p - q)`, where `q / p` is a Padé approximant of `tanh(r)`, it takes one division.
#[inline(always)]
fn tanh<S: Simd>(simd: S, x: Halves<S>) -> Halves<S> {
    let (scale, rest) = reduce(x, LN_2 / 2.0);
    let square = each(
        #[inline(always)]
        |at| rest[at] * rest[at],
    );
    let p = each(
        #[inline(always)]
        |at| (square[at] + 45.0).mul_add(square[at], 105.0),
    );
    let q = each(
        #[inline(always)]
        |at| square[at].mul_add(f64x8::splat(simd, 10.0), 105.0) * rest[at],
    );
    // What the numerator and the denominator share. It is exactly 0 near 0, where they would lose their last places.
    let shared = each(
        #[inline(always)]
        |at| (scale[at] - 1.0) * (p[at] + q[at]),
    );
    each(
        #[inline(always)]
        |at| q[at].mul_add(2.0, shared[at]) / p[at].mul_add(2.0, shared[at]),
    )
}
