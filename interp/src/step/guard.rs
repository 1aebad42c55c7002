//! Compares an affine value with a uniform one. In most cubes its least and greatest lane settle that for all.

use alloc::boxed::Box;

use refcube_ir::{ConstantScalarValue, Op};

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
    // With the sign bit flipped, signed values are in unsigned order.
    let bias = ConstantScalarValue::from_int(func.ty, *func.ty.int_range().start()).bits;
    let most = func.ty.mask();
    wide!(level, |simd, m| {
        let other = m.registers.get(args[1 - side], 0) ^ bias;
        let verdict = extremes(m, args[side], bias, most).and_then(|(least, most)| {
            let holds = |own: u64| {
                let (a, b) = if side == 0 { (own, other) } else { (other, own) };
                if func.op == Op::Lt { a < b } else { a <= b }
            };
            match func.op {
                Op::Lt | Op::Le => (holds(least) == holds(most)).then(|| holds(least)),
                op => (other < least || other > most).then_some(op == Op::Ne),
            }
        });
        match verdict {
            Some(holds) => m.registers.set_mask(out, if holds { m.everyone } else { Mask::NONE }),
            None => by_lane.iter().for_each(|step| step.run(m)),
        }
    })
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
