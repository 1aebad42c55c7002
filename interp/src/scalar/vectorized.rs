//! Hand-vectorised forms of scalar functions that compilers leave scalar. Tests hold each to its original.

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8, u8x16, u16x16, u32x16, u64x8};
use num_traits::Zero;
use num_traits::float::FloatCore;
use refcube_ir::Op;

use super::BLOCK;
use super::float::Float;

#[inline(always)]
pub fn fma<S: Simd, F: SimdFloat<S>>(a: F, b: F, c: F) -> F {
    /// Without the instruction it is long, and every level that lacks it is its target's baseline.
    #[inline(never)]
    fn emulated<S: Simd, F: SimdFloat<S>>(a: F, b: F, c: F) -> F {
        a.mul_add_precise(b, c)
    }
    if const { S::u32s::LEN >= 8 || cfg!(target_arch = "aarch64") } {
        a.mul_add_precise(b, c)
    } else {
        emulated(a, b, c)
    }
}

/// `select` on the bits of blocks of any size.
#[inline(always)]
pub fn select<S: Simd, B: Pod>(simd: S, condition: u16, then: B, otherwise: B) -> B {
    #[inline(always)]
    fn blend<S: Simd, V: SimdBase<S, Element: Pod>, B: Pod>(
        simd: S,
        bits: u16,
        then: B,
        mut otherwise: B,
    ) -> B {
        let then: &[V::Element] = bytemuck::cast_slice(core::slice::from_ref(&then));
        let lanes: &mut [V::Element] = bytemuck::cast_slice_mut(core::slice::from_mut(&mut otherwise));
        for start in (0..BLOCK).step_by(V::LEN) {
            let (then, lanes) = (&then[start..start + V::LEN], &mut lanes[start..start + V::LEN]);
            V::Mask::from_bitmask(simd, u64::from(bits >> start))
                .select(V::from_slice(simd, then), V::from_slice(simd, lanes))
                .store_slice(lanes);
        }
        otherwise
    }
    match size_of::<B>() / BLOCK {
        1 => blend::<S, u8x16<S>, B>(simd, condition, then, otherwise),
        2 => blend::<S, u16x16<S>, B>(simd, condition, then, otherwise),
        4 => blend::<S, u32x16<S>, B>(simd, condition, then, otherwise),
        _ => blend::<S, u64x8<S>, B>(simd, condition, then, otherwise),
    }
}

/// A divisor, and 2^64 over it rounded up. The top half of a u32 times that is the exact quotient: see Lemire, Kaser
/// and Kurz, "Faster Remainder by Direct Computation".
#[derive(Clone, Copy)]
pub struct Reciprocal {
    divisor: u32,
    halves: [u32; 2],
}

impl Reciprocal {
    #[inline(always)]
    pub fn of(divisor: u32) -> Option<Self> {
        let whole = u64::MAX.checked_div(divisor.into())?.checked_add(1)?;
        Some(Self { divisor, halves: [whole as u32, (whole >> 32) as u32] })
    }

    #[inline(always)]
    pub fn quotient(self, dividend: u32) -> u32 {
        let times = |half: u32| u64::from(half) * u64::from(dividend);
        ((times(self.halves[1]) + (times(self.halves[0]) >> 32)) >> 32) as u32
    }

    #[inline(always)]
    pub fn remainder(self, dividend: u32) -> u32 {
        dividend - self.quotient(dividend) * self.divisor
    }
}

/// A float whose blocks the SIMD library can work on.
pub trait Blocks: Float<Block = [Self; BLOCK]> + Pod {
    /// `op` is `fma`, `sqrt`, or a rounding other than `round`.
    fn exact<S: Simd>(simd: S, op: Op, operands: [[Self; BLOCK]; 3]) -> [Self; BLOCK];
}

#[inline(always)]
fn exact<S: Simd, V: SimdFloat<S, Element: Float>>(simd: S, op: Op, a: V, b: V, c: V) -> V {
    let [zero, nan] = [V::splat(simd, Zero::zero()), V::splat(simd, FloatCore::nan())];
    match op {
        Op::Fma => a.mul_add_precise(b, c),
        // Given `a.sqrt()`, LLVM drops the step that makes its NaN canonical, and leaves the processor's own.
        Op::Sqrt => a.simd_lt(zero).select(nan, a.abs().sqrt().copysign(a)),
        Op::Floor => a.floor(),
        Op::Ceil => a.ceil(),
        Op::Trunc => a.trunc(),
        _ => a.round_ties_even(),
    }
}

#[inline(always)]
fn canonical<T: Float>(mut lanes: [T; BLOCK]) -> [T; BLOCK] {
    for lane in &mut lanes {
        *lane = lane.canonical();
    }
    lanes
}

impl Blocks for f32 {
    #[inline(always)]
    fn exact<S: Simd>(simd: S, op: Op, [a, b, c]: [[f32; BLOCK]; 3]) -> [f32; BLOCK] {
        let (a, b, c) =
            (f32x16::load_array(simd, a), f32x16::load_array(simd, b), f32x16::load_array(simd, c));
        canonical(exact(simd, op, a, b, c).to_array())
    }
}

impl Blocks for f64 {
    #[inline(always)]
    fn exact<S: Simd>(simd: S, op: Op, [a, b, c]: [[f64; BLOCK]; 3]) -> [f64; BLOCK] {
        let mut lanes = [0.0; BLOCK];
        for half in [0..8, 8..BLOCK] {
            let (a, b) =
                (f64x8::from_slice(simd, &a[half.clone()]), f64x8::from_slice(simd, &b[half.clone()]));
            exact(simd, op, a, b, f64x8::from_slice(simd, &c[half.clone()])).store_slice(&mut lanes[half]);
        }
        canonical(lanes)
    }
}
