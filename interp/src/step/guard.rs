//! Compares an affine value with a uniform one. In most cubes its least and greatest lane settle that for all.

use alloc::boxed::Box;
use core::cmp::Ordering;

use refcube_ir::Op;

use super::{Step, compute, spread, wide};
use crate::SimdLevel;
use crate::engine::{Class, Machine, Mask, Reg, Shape};
use crate::scalar::Func;

/// `args[side]` is the affine one. Where lanes differ, it is spelled out in `scratch`.
pub fn guard(
    func: Func,
    args: [Reg; 2],
    side: usize,
    scratch: Reg,
    out: Reg,
    level: SimdLevel,
) -> Box<dyn Step> {
    let mut spelled_out = args;
    spelled_out[side] = scratch;
    let by_lane = [
        spread(args[side], scratch, Class { shape: Shape::Varying, ..Class::of(func.ty) }, level),
        compute(func, &spelled_out, out, Class::MASK, Some(level)),
    ];
    wide!(level, |simd, m| match settle(func, args[side], side, m.registers.get(args[1 - side], 0), m) {
        Some(Verdict { holds, .. }) => m.registers.set_mask(out, if holds { m.everyone } else { Mask::NONE }),
        None => by_lane.iter().for_each(|step| step.run(m)),
    })
}

pub struct Verdict {
    pub holds: bool,
    /// How far all lanes could fall, or rise, and it would be the same.
    pub fall: u64,
    pub rise: u64,
}

/// Compares `affine`, as argument `side`, with the bits of `other`, if that comes out the same in every lane.
#[inline(always)]
pub fn settle(func: Func, affine: Reg, side: usize, other: u64, m: &Machine<'_>) -> Option<Verdict> {
    // With the sign bit flipped, signed values are in unsigned order.
    let limit = func.ty.mask();
    let bias = if func.ty.is_signed_int() { limit / 2 + 1 } else { 0 };
    let ((least, most), other) = (extremes(m, affine, bias, limit)?, other ^ bias);
    let [if_below, if_equal, if_above] = match func.op {
        Op::Eq => [false, true, false],
        Op::Ne => [true, false, true],
        op => [side == 0, op == Op::Le, side == 1],
    };
    let (holds, lowest, highest) = match least.cmp(&other) {
        Ordering::Less => (if_below, 0, other - u64::from(if_equal != if_below)),
        Ordering::Greater => (if_above, other + u64::from(if_equal != if_above), limit),
        Ordering::Equal => (
            if_equal,
            if if_below == if_equal { 0 } else { other },
            if if_above == if_equal { limit } else { other },
        ),
    };
    Some(Verdict { holds, fall: least - lowest, rise: highest.checked_sub(most)? })
}

/// Over all lanes, unless some wraps past 0 or `limit`.
#[inline(always)]
fn extremes(m: &Machine<'_>, affine: Reg, bias: u64, limit: u64) -> Option<(u64, u64)> {
    let (origin, steps) = m.registers.coefficients(affine);
    let (mut least, mut most) = (origin ^ bias, origin ^ bias);
    for (step, dim) in steps.into_iter().zip(m.geometry.dims) {
        let last = dim as u64 - 1;
        match step > limit / 2 {
            true => least = least.checked_sub((limit - step + 1).checked_mul(last)?)?,
            false => most = most.checked_add(step.checked_mul(last)?)?,
        }
    }
    (most <= limit).then_some((least, most))
}
