//! The commonest transcendentals of f32, two blocks at a time. Tests hold them to the scalar functions.
//!
//! Each lane is estimated in f64. Where the estimate's error could change the rounding, which is rare, the scalar
//! function decides.

use core::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LN_2};

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8, mask32x16, u32x16};
use refcube_ir::Op;

use super::BLOCK;
use super::float::{through_f64, unary};

/// The bits that f64 has beyond f32's.
const EXTRA_BITS: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
/// Adding this rounds to an integer, and leaves that in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// An estimate is a long run of ops that wait for each other, so four go side by side.
type Halves<S> = [f64x8<S>; 4];

/// `[$body; 4]`, with `$at` as each position. A closure might not be inlined, and so not compiled for its SIMD level.
macro_rules! each {
    (|$at:ident| $body:expr) => {
        [
            {
                let $at = 0;
                $body
            },
            {
                let $at = 1;
                $body
            },
            {
                let $at = 2;
                $body
            },
            {
                let $at = 3;
                $body
            },
        ]
    };
}

/// `op` is `exp`, `tanh`, `ln`, `sin` or `cos`. Also returns a bit for each lane that [`settle`] must decide.
#[inline(always)]
pub fn estimate<S: Simd>(simd: S, op: Op, x: [[f32; BLOCK]; 2]) -> ([[f32; BLOCK]; 2], u64) {
    let given = [f32x16::load_array(simd, x[0]), f32x16::load_array(simd, x[1])];
    let ((a, b), (c, d)) =
        (within_reach(simd, op, given[0]).widen(), within_reach(simd, op, given[1]).widen());
    // With each, a bound on its distance from libm's result, in its own last places.
    let (estimates, error): (_, u32) = match op {
        Op::Exp => (exp(simd, [a, b, c, d]), 1 << 14),
        Op::Tanh => (tanh(simd, [a, b, c, d]), 1 << 17),
        Op::Ln => (ln(simd, [a, b, c, d]), 1 << 15),
        _ => (sin(simd, [a, b, c, d], op == Op::Cos), 1 << 15),
    };
    let (mut results, mut doubtful) = (x, 0);
    for block in 0..2 {
        let (own, first, second) = (given[block], estimates[2 * block], estimates[2 * block + 1]);
        let lanes = (near_ties(first, second, error) | beyond(op, own)).to_bitmask();
        let result = match op {
            Op::Tanh => first.narrow(second).copysign(own),
            Op::Sin => own.simd_eq(0.0).select(own, first.narrow(second)),
            _ => first.narrow(second),
        };
        (results[block], doubtful) = (result.to_array(), doubtful | lanes << (BLOCK * block));
    }
    (results, doubtful)
}

/// Further out, every result is 0, 1 or infinite.
#[inline(always)]
fn within_reach<S: Simd>(simd: S, op: Op, x: f32x16<S>) -> f32x16<S> {
    let reach = f32x16::splat(simd, if op == Op::Exp { 120.0 } else { 20.0 });
    if matches!(op, Op::Exp | Op::Tanh) { x.min(reach).max(-reach) } else { x }
}

/// The lanes that have no estimate.
#[inline(always)]
fn beyond<S: Simd>(op: Op, x: f32x16<S>) -> mask32x16<S> {
    match op {
        // From -104.5 to -87, results are subnormal and have their ties elsewhere.
        Op::Exp => !(x + 95.75).abs().simd_ge(8.75),
        Op::Tanh => x.is_nan(),
        Op::Ln => !(x.simd_gt(0.0) & x.simd_le(f32::MAX)),
        _ => !x.abs().simd_lt(32768.0),
    }
}

/// The lanes that are within `error` of half way between two f32s.
#[inline(always)]
fn near_ties<S: Simd>(first: f64x8<S>, second: f64x8<S>, error: u32) -> mask32x16<S> {
    let low_halves = first.bitcast::<u32x16<S>>().unzip_low(second.bitcast::<u32x16<S>>());
    let past_tie = low_halves + (error + (1 << (EXTRA_BITS - 1)));
    (past_tie & ((1 << EXTRA_BITS) - 2 * error)).simd_eq(0)
}

#[cold]
pub fn settle(op: Op, x: [[f32; BLOCK]; 2], lanes: u64, mut results: [[f32; BLOCK]; 2]) -> [[f32; BLOCK]; 2] {
    let f = unary(op).expect("it is computed in f64");
    for lane in crate::engine::ones(lanes) {
        results.as_flattened_mut()[lane] = through_f64(f, x.as_flattened()[lane]);
    }
    results
}

/// The highest power's term is first.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(simd: S, terms: [f64; N], x: Halves<S>) -> Halves<S> {
    let mut sum = [f64x8::splat(simd, terms[0]); 4];
    for &term in &terms[1..] {
        sum = each!(|at| sum[at].mul_add(x[at], term));
    }
    sum
}

/// `(s, r)` with `x = unit * log2(s) + r`, where `s` is a power of two and `r` is at most half a `unit`.
#[inline(always)]
fn reduce<S: Simd>(x: Halves<S>, unit: f64) -> (Halves<S>, Halves<S>) {
    const BIASED: f64 = ROUNDER + 1023.0;
    let rounded = each!(|at| x[at].mul_add(1.0 / unit, BIASED));
    (
        each!(|at| f64x8::from_bits(rounded[at].to_bits() << 52)),
        each!(|at| (rounded[at] - BIASED).mul_add(-unit, x[at])),
    )
}

#[inline(always)]
fn exp<S: Simd>(simd: S, x: Halves<S>) -> Halves<S> {
    /// It meets `exp` at the nine Chebyshev points of ±1.001 ln(2) / 2, and is within 2^-39 of it there.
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
    let sum = polynomial(simd, TERMS, rest);
    each!(|at| sum[at] * scale[at])
}

/// With `exp(2x) = s (p + q) / (p - q)`, where `q / p` is a Padé approximant within 2^-36 of `tanh(r)`.
#[inline(always)]
fn tanh<S: Simd>(simd: S, x: Halves<S>) -> Halves<S> {
    let (scale, rest) = reduce(x, LN_2 / 2.0);
    let square = each!(|at| rest[at] * rest[at]);
    let (p, q) = (polynomial(simd, [1.0, 45.0, 105.0], square), polynomial(simd, [10.0, 105.0], square));
    let q = each!(|at| q[at] * rest[at]);
    // What the numerator and the denominator share. It is exactly 0 near 0, where they would lose their last places.
    let shared = each!(|at| (scale[at] - 1.0) * (p[at] + q[at]));
    each!(|at| q[at].mul_add(2.0, shared[at]) / p[at].mul_add(2.0, shared[at]))
}

/// With `x = 2^k m` and `m` between the roots of a half and of two, `ln(m)` is `2 atanh((m - 1) / (m + 1))`.
#[inline(always)]
fn ln<S: Simd>(simd: S, x: Halves<S>) -> Halves<S> {
    const TERMS: [f64; 7] = [2.0 / 13.0, 2.0 / 11.0, 2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0];
    const ONE: u64 = 1f64.to_bits();
    let biased = each!(|at| (x[at].to_bits() + (ONE - FRAC_1_SQRT_2.to_bits())) >> 52);
    let m = each!(|at| f64x8::from_bits(x[at].to_bits() + ONE - (biased[at] << 52)));
    let k = each!(|at| f64x8::from_bits(biased[at] | ROUNDER.to_bits()) - (ROUNDER + 1023.0));
    let ratio = each!(|at| (m[at] - 1.0) / (m[at] + 1.0));
    let sum = polynomial(simd, TERMS, each!(|at| ratio[at] * ratio[at]));
    each!(|at| sum[at].mul_add(ratio[at], k[at] * LN_2))
}

/// The series of `sin`, of `x` less the nearest zero of the function.
#[inline(always)]
fn sin<S: Simd>(simd: S, x: Halves<S>, is_cos: bool) -> Halves<S> {
    /// The first has 33 bits, so its products are exact.
    const PI: [f64; 2] =
        [(core::f64::consts::PI * 2147483648.0) as u64 as f64 / 2147483648.0, 1.2154201013012384e-10];
    const TERMS: [f64; 9] = {
        let (mut terms, mut at) = ([1.0; 9], 1);
        while at < 9 {
            terms[8 - at] = -terms[9 - at] / (2 * at * (2 * at + 1)) as f64;
            at += 1;
        }
        terms
    };
    let half = if is_cos { 0.5 } else { 0.0 };
    let rounded = each!(|at| x[at].mul_add(FRAC_1_PI, half) + ROUNDER);
    let turns = each!(|at| rounded[at] - ROUNDER - half);
    let rest = each!(|at| turns[at].mul_add(-PI[1], turns[at].mul_add(-PI[0], x[at])));
    let sum = polynomial(simd, TERMS, each!(|at| rest[at] * rest[at]));
    each!(|at| f64x8::from_bits((sum[at] * rest[at]).to_bits() ^ (rounded[at].to_bits() << 63)))
}
